"""Imported tables that only count their neighbors, said as a person would say them."""

from dataclasses import replace

import numpy as np

from cadsl.model.arrays import find_unique_rows
from cadsl.model.core.reduction import find_ranges, test_membership
from cadsl.model.errors import LimitError
from cadsl.model.expr import SELF, Cell, Count, State, Table
from cadsl.model.neighborhood import Neighborhood
from cadsl.model.rule import Clause, Rule
from cadsl.model.states import States
from cadsl.model.verify import is_same_rule

_MOST_STATES = 32
"""A guess tries every three states, so its cost grows with the cube of their number."""


def restate_by_counts(rule: Rule, states: States, dims: int) -> Rule:
    """A table of cells as clauses in which each state makes one count, or else the rule itself.

    The clauses are guessed from neighborhoods of two states, then proved equal to the table.
    """
    match rule.clauses:
        case [Clause(None, Table(inputs) as table, None)] if SELF in inputs:
            places = [c.offset for c in inputs if isinstance(c, Cell) and c.plane == "state"]
        case _:
            return rule
    has_every_state = set(table.diagram.arities) == {len(states)} and states.are_indices
    if not (
        has_every_state and 1 < len(set(places)) == len(inputs) and len(states) <= _MOST_STATES
    ):
        return rule
    around = Neighborhood.of(set(places) - {SELF.offset})
    for shape in (Neighborhood(kind, dims, 1) for kind in ("box", "diamond")):
        around = shape if shape.weights == around.weights else around
    guesses = (_write_clauses_from(own, table, around) for own in states.values)
    guess = replace(rule, clauses=tuple(clause for listed in guesses for clause in listed))
    try:
        return guess if is_same_rule(guess, rule, states, dims) else rule
    except LimitError:
        return rule


def _write_clauses_from(own: int, table: Table, around: Neighborhood) -> list[Clause]:
    """The clauses for one state, supposing that it tells only two kinds of neighbor apart."""
    k = table.diagram.arities[0]
    some, number, others = np.indices((k, around.size + 1, k))
    cells = [np.where(i < number, some, others) for i in range(around.size)]
    cells.insert(table.inputs.index(SELF), np.array(own))
    outcomes = table.diagram(*cells)
    _, kinds = find_unique_rows(outcomes.reshape(k, -1))
    counted = np.flatnonzero(kinds != kinds[0]).tolist()
    by_number = outcomes[counted[0] if counted else 0, :, 0]
    count, clauses = Count(tuple(map(State, counted)), around), []
    for new in sorted(set(by_number.tolist()) - {own}):
        runs = find_ranges(np.flatnonzero(by_number == new).tolist())
        clauses.append(
            Clause((own,), State(new), test_membership(count, runs) if counted else None)
        )
    return clauses

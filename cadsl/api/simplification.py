"""A rule that is a bare table, put as a person would write it."""

from dataclasses import replace

import numpy as np

from cadsl.discovery.budget import Budget
from cadsl.discovery.synthesis.selection import fit_best_rule
from cadsl.discovery.tables.cases import Cases
from cadsl.formats.rules.naming import find_usual_name
from cadsl.formats.rules.reader import read_rule
from cadsl.model.automaton import Automaton
from cadsl.model.core.listed import evaluate_on_cells
from cadsl.model.core.reduction import expand_counts
from cadsl.model.core.relabel import relabel
from cadsl.model.expr import SELF, Cell, Total
from cadsl.model.program import lower_transition
from cadsl.model.rule import Rule
from cadsl.model.verify import is_same_rule

_CASES = 1 << 14
"""Random neighborhoods to fit on: a few of each rare count, in a fraction of a second."""


def simplify_rule(rule: Rule, automaton: Automaton) -> Rule:
    """An equal rule: by its usual name, or in the clauses that discovery finds, or as it is."""
    states, dims = automaton.states, automaton.grid.dims
    if name := find_usual_name(rule, states, dims):
        return replace(read_rule(name, dims=dims).fit_to(states, dims), name=rule.name)
    fitted = fit_best_rule(_draw_cases(rule, automaton), Budget())
    found = replace(relabel(fitted.rule, states), name=rule.name)
    return found if is_same_rule(found, rule, states, dims) else rule


def _draw_cases(rule: Rule, automaton: Automaton) -> Cases:
    """What a deterministic rule makes of random neighborhoods of all densities."""
    count, dims = len(automaton.states), automaton.grid.dims
    lowered = lower_transition(rule, automaton.states, dims)
    totals = [read for read in lowered.reads if isinstance(read, Total)]
    window = [Cell(place, total.plane) for total in totals for place in total.neighborhood.weights]
    rng = np.random.default_rng(0)
    cuts = rng.dirichlet(np.ones(count), _CASES).cumsum(axis=1)[:, :-1]
    columns = {
        cell: (cuts < rng.random((_CASES, 1))).sum(axis=1, dtype=np.uint8)
        for cell in dict.fromkeys([SELF, *window])
    }
    (outcomes,) = evaluate_on_cells(expand_counts(lowered.outcomes, automaton.states), columns)
    return Cases(columns, outcomes.astype(np.uint8), count, dims)

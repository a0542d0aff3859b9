"""Choosing the conditions of a random rule by the length of its clauses rather than its table.

A table pays for a probability at every level of a count. Where chances change smoothly with the
count, as in most measured data, a few ranges will do, and wider neighborhoods become worth having.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from cadsl.discovery.budget import Budget
from cadsl.discovery.checks.verdict import passes_for_chance
from cadsl.discovery.conditions.catalog import make_count
from cadsl.discovery.conditions.scoring import Conditions
from cadsl.discovery.data.crops import take_first_steps
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.data.windows import charge_unexplained, list_radii, tabulate
from cadsl.discovery.explanation import Explanation, Start
from cadsl.discovery.fitting.single_rule import explain_by_table, is_sayable
from cadsl.discovery.mdl import count_condition_bits, count_table_bits
from cadsl.model.expr import SELF, Count, Sum
from cadsl.model.neighborhood import Neighborhood, Shape

_CELLS_WEIGHED = 400_000
"""The first steps of so many cells are enough to tell conditions apart."""

_STATES_COUNTED, _MOST_CONDITIONS, _WORTH_BITS = 4, 4, 8
"""These bound the moves of the climb, each of which writes a whole rule."""

_SHORT_CLAUSES = 16
"""A longer rule takes seconds to write, so its moves are weighed by their tables alone."""

_SHAPES: tuple[Shape, ...] = ("box", "disc")


def applies(start: Start, best: Explanation | None) -> bool:
    """Where the best is one rule that is plainly stochastic, or that noise does not save."""
    if best is None or not start.leads_to(best) or best.allocation or best.fits:
        return False
    is_open = start.observations.gap == 1 and start.observations.scheme.allows_chance
    return is_open and (best.clean is None or bool(best.failed))


def revise(start: Start, best: Explanation | None, budget: Budget) -> Iterator[Explanation]:
    """A shorter explanation by hill climbing from the rule's conditions, if there is one."""
    assert best is not None
    if passes_for_chance(best, budget):
        return
    part = take_first_steps(best.observations, _CELLS_WEIGHED, 2)

    @cache
    def measure(conditions: Conditions) -> float:
        budget.announce("Fitting probabilities")
        if len(best.rules[0].rule.clauses) > _SHORT_CLAUSES:
            return _count_bits(part, conditions)
        found = _explain(part, conditions)
        return float("inf") if found is None else found.bits

    now = first = start.hints[0] if best.clean else best.rules[0].conditions
    while (
        measure(move := min(_list_moves(now, part, budget), key=measure))
        < measure(now) - _WORTH_BITS
    ):
        now = move
    if now != first and (found := _explain(best.observations, now)) and is_sayable(found):
        yield found


def _count_bits(observations: Observations, conditions: Conditions) -> float:
    if (table := tabulate(observations, conditions)) is None:
        return float("inf")
    naming = count_condition_bits(conditions, len(observations.states), observations.dims)
    return naming + count_table_bits(table.counts) + charge_unexplained(observations, table.cases)


def _explain(observations: Observations, conditions: Conditions) -> Explanation | None:
    table = tabulate(observations, conditions)
    return None if table is None else explain_by_table(observations, table)


def _list_moves(
    conditions: Conditions, observations: Observations, budget: Budget
) -> Iterator[Conditions]:
    """The conditions with one of them added, dropped, or given another neighborhood."""
    dims, states = observations.dims, len(observations.states)
    shapes = [
        Neighborhood(s, dims, r)
        for r in list_radii(dims, budget.radius)
        for s in _SHAPES[: 1 + (dims == 2 and r > 1)]
    ]
    yield conditions if SELF in conditions else (SELF, *conditions)
    for i, condition in enumerate(conditions):
        yield conditions[:i] + conditions[i + 1 :]
        if isinstance(condition, Count | Sum):
            for other in (replace(condition, neighborhood=shape) for shape in shapes):
                yield tuple(dict.fromkeys((*conditions[:i], other, *conditions[i + 1 :])))
    if len(conditions) < _MOST_CONDITIONS:
        for state in range(states == 2, min(states, _STATES_COUNTED)):
            for shape in (shapes[0], shapes[len(shapes) // 2]):
                yield tuple(dict.fromkeys((*conditions, make_count(state, shape))))

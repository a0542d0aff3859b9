"""Choosing the conditions of a random rule by the length of its clauses rather than its table.

A table pays for a probability at every level of a count. Where chances change smoothly with the
count, as in most measured data, a few ranges will do, and wider neighborhoods become worth having.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from cadsl.discovery.budget import Search
from cadsl.discovery.conditions.catalog import make_count
from cadsl.discovery.conditions.scoring import Conditions
from cadsl.discovery.data.contingency import tabulate
from cadsl.discovery.data.observations import Observations, ObservedRun
from cadsl.discovery.explanation import Explanation, FittedRule
from cadsl.discovery.synthesis.selection import write_rule
from cadsl.discovery.window_search import build_explanation, list_radii
from cadsl.model.expr import SELF, Count, Sum
from cadsl.model.neighborhood import Neighborhood, Shape

_CELLS_WEIGHED = 400_000
_STATES_COUNTED = 4
_MOST_CONDITIONS = 4
_WORTH_BITS = 8
_SHAPES: tuple[Shape, ...] = ("box", "disc")


def smoothed(found: Explanation, search: Search) -> Explanation | None:
    """A shorter explanation by hill climbing from a random law's conditions, if there is one."""
    observations = found.observations
    part = observations.with_runs([_early(observations.runs[0])])

    @cache
    def bits(conditions: Conditions) -> float:
        search.tick("Fitting probabilities")
        law = _law(part, conditions)
        return float("inf") if law is None else build_explanation(part, law).bits

    start = best = found.laws[0].conditions
    while bits(step := min(_steps(best, part, search), key=bits)) < bits(best) - _WORTH_BITS:
        best = step
    law = None if best == start else _law(observations, best)
    return replace(build_explanation(observations, law), doubts=found.doubts) if law else None


def _law(observations: Observations, conditions: Conditions) -> FittedRule | None:
    counted = tabulate(observations, conditions)
    return None if counted is None else write_rule(counted)


def _early(run: ObservedRun) -> ObservedRun:
    """The first steps of the first samples, enough to tell conditions apart."""
    frames = max(1, _CELLS_WEIGHED // run.cells[0, 0].size)
    box = slice(max(1, frames // run.steps)), slice(frames + 1)
    return ObservedRun(run.cells[box], None if run.seen is None else run.seen[box])


def _steps(
    conditions: Conditions, observations: Observations, search: Search
) -> Iterator[Conditions]:
    """The conditions with one of them added, dropped, or given another neighborhood."""
    dims, states = observations.dims, len(observations.states)
    shapes = [
        Neighborhood(s, dims, r)
        for r in list_radii(dims, search)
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

"""Conditions that no other proposer finds, by genetic programming from the best so far."""

from collections.abc import Iterator
from dataclasses import replace

from cadsl.discovery.budget import Budget
from cadsl.discovery.checks.verdict import passes_for_chance
from cadsl.discovery.conditions.proposals import EVOLVING
from cadsl.discovery.conditions.scoring import Scorer
from cadsl.discovery.data.sampling import find_cases_where, sample_cases
from cadsl.discovery.data.windows import make_window
from cadsl.discovery.explanation import Explanation, Start
from cadsl.discovery.fitting.single_rule import SAMPLE, fit_conditions, fit_exactly
from cadsl.discovery.fitting.window_search import choose_roomy_radius, make_room
from cadsl.discovery.tables.cases import find_window, join_cases

_LEAST_BITS = 200.0
"""In less data, evolved conditions take too many bits for their rule to be convincing."""


def applies(start: Start, best: Explanation | None) -> bool:
    """Where no rule fits and there is a slope to climb, under the schemes that are likely."""
    observations = start.observations
    if observations.gap > 1 or observations.scheme.list_fixed_conditions(observations.dims):
        return False
    is_likely = start.is_favored and (start.rank == 0 or not observations.scheme.bits)
    is_likely &= observations.census.baseline_bits > _LEAST_BITS
    return is_likely and start.has_signal and not (best and best.is_convincing)


def revise(start: Start, best: Explanation | None, budget: Budget) -> Iterator[Explanation]:
    """An exact rule, or else a better fit.

    Cases that the best rule so far leaves to chance get more than their share of the sample.
    """
    if not budget.evaluations or budget.population != "seeded" or passes_for_chance(best, budget):
        return
    start = replace(start, hints=start.list_hints(best), fit=None)
    radius = choose_roomy_radius(start, budget)
    view = make_room(start.observations, radius)
    cases = sample_cases(view, make_window(view, radius), SAMPLE, budget.rng)
    if best and start.leads_to(best) and best.is_random and not best.allocation:
        (fitted,) = best.rules
        if set(find_window(fitted.conditions, view.dims)) <= set(cases.window):
            hard = find_cases_where(view, cases.window, fitted.find_random, SAMPLE, budget.rng)
            cases = join_cases([cases.select(~fitted.find_random(cases)), hard])
    if not len(cases):
        return
    evolved = fit_exactly(start, view, Scorer(cases, budget), EVOLVING)
    if evolved.fit:
        yield evolved.fit
    elif evolved.hints[0] != start.hints[0] and (found := fit_conditions(evolved, cases)):
        yield found

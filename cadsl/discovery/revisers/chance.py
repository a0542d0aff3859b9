"""A stochastic rule, for frames that are taken as they stand."""

from collections.abc import Iterator

from cadsl.discovery.budget import Budget
from cadsl.discovery.conditions.proposals import INEXACT, run_proposers
from cadsl.discovery.conditions.scoring import Scorer
from cadsl.discovery.data.sampling import sample_cases
from cadsl.discovery.data.windows import make_window, tabulate
from cadsl.discovery.explanation import Explanation, Start
from cadsl.discovery.fitting.single_rule import add_hints, fit_all_data, fit_conditions
from cadsl.discovery.fitting.window_search import choose_roomy_radius, find_hinted_radius, make_room
from cadsl.discovery.tables.cases import expand_weights
from cadsl.model.expr import SELF

_SAMPLE = 40_000
"""Probabilities need more cases than exact rules do."""


def applies(start: Start, best: Explanation | None) -> bool:
    """Under the likeliest reading, unless a rule fits."""
    observations = start.observations
    is_open = observations.gap == 1 and not (best and best.is_convincing)
    return is_open and start.is_favored and start.has_signal and observations.scheme.allows_chance


def revise(start: Start, best: Explanation | None, budget: Budget) -> Iterator[Explanation]:
    """The best rule in a roomy window or, if edges and holes leave too few, in a narrower one.

    Beside it comes a Markov chain on each cell's own state, which a rule on neighbors has to beat.
    """
    budget.announce("Weighing inexact rules")
    observations, least = start.observations, find_hinted_radius(start)
    ample = min(observations.census.targets, _SAMPLE) / 3
    for radius in sorted({choose_roomy_radius(start, budget), least}, reverse=True):
        view = make_room(observations, radius)
        cases = sample_cases(view, make_window(view, radius), _SAMPLE, budget.rng)
        if len(cases) and (radius == least or expand_weights(cases).sum() >= ample):
            scorer = run_proposers(Scorer(cases, budget), start.hints, INEXACT)
            if found := fit_conditions(add_hints(start, scorer), cases):
                yield found
            break
    own = None if observations.scheme.bits else tabulate(observations, (SELF,))
    if own and own.conflicts and (chain := fit_all_data(observations, own)):
        yield chain

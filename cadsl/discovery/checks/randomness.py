"""Whether what looks like chance is chance, or a rule that the search has missed."""

from collections.abc import Iterator
from math import inf, sqrt

import numpy as np

from cadsl.discovery.budget import Budget
from cadsl.discovery.checks.residuals import read_residuals
from cadsl.discovery.data.sampling import sample_cases
from cadsl.discovery.data.windows import list_radii, make_window
from cadsl.discovery.explanation import Explanation
from cadsl.discovery.remarks import Check, Remark, remark
from cadsl.discovery.tables.cases import Window, find_window
from cadsl.discovery.tables.contingency import tabulate_cases
from cadsl.scoring.probabilities import has_closed_form

_SAMPLE = 20_000
_TELLING_CONFLICTS = 12
"""Where fewer repeated windows should conflict, their agreement proves nothing."""

_MISREAD_WINDOW = 50
"""About the most cells in a rule that can be inferred through noise."""

_FEW_CASES = 1000
"""In fewer cases, a rule on a few more cells would pass for chance."""

FEW_EXCEPTIONS = 300
"""If fewer cells miss their likeliest state, the checks could overlook a cause of that."""


def check_randomness(found: Explanation, budget: Budget) -> Iterator[Check]:
    """Whether equal neighborhoods have different outcomes as often as a stochastic rule says."""
    if not found.is_random or found.noise or found.allocation:
        return
    observations = found.observations
    doubts: list[Remark] = []
    needed = find_window(found.rules[0].conditions, observations.dims)
    for radius in list_radii(observations.dims, budget.radius):
        window = make_window(observations, radius)
        if not set(needed) <= set(window):
            continue
        expected, observed = _count_conflicts(found, window, budget)
        if expected >= _TELLING_CONFLICTS and observed < expected / 4:
            doubts.insert(0, remark("missed-rule", radius=radius))
        elif observed < expected - 5 * sqrt(expected):
            doubts.append(remark("unanimous", radius=radius, seen=observed, expected=expected))
    yield Check("randomness", next(iter(doubts), None))


def doubt_chance(found: Explanation) -> Remark | None:
    """What the checks of a stochastic rule had no power to tell."""
    if not found.is_random:
        return None
    observations = found.observations
    if (cases := observations.census.targets) < _FEW_CASES:
        return remark("few-cases", cases=cases)
    if (exceptions := _count_exceptions(found)) < FEW_EXCEPTIONS:
        return remark("little-chance", cells=exceptions)
    is_driven = observations.layers or observations.times
    if observations.has_single_steps and not is_driven:
        return remark("single-step")
    is_wide = found.has_trees and len(found.window) > _MISREAD_WINDOW and not found.noise
    return remark("wide-window") if is_wide else None


def _count_exceptions(found: Explanation) -> float:
    """The cells that missed their likeliest state, counted until they are no longer few."""
    if found.has_trees and found.clean:  # the table is that of the inferred frames
        return sum(fitted.table.conflicts for fitted in found.rules)
    if not found.has_trees and not has_closed_form(found.automaton):
        return inf
    exceptions = 0
    for residuals in read_residuals(found):
        exceptions += int(np.count_nonzero(residuals.missed))
        if exceptions >= FEW_EXCEPTIONS:
            break
    return exceptions


def _count_conflicts(found: Explanation, window: Window, budget: Budget) -> tuple[float, int]:
    """How many windows that occur twice or more should have several outcomes, and how many do."""
    cases = sample_cases(found.observations, window, _SAMPLE, budget.rng)
    if not len(cases):
        return 0, 0
    windows = tabulate_cases(cases, window)
    repeats = windows.counts.sum(axis=1, keepdims=True)
    unanimous = (found.rules[0].compute_chances(windows.examples) ** repeats).sum(axis=1)
    conflicts = int((np.count_nonzero(windows.counts, axis=1) > 1).sum())
    return max(0.0, float((1 - unanimous).sum())), conflicts

"""Whether what looks like chance is chance, or a rule that the search has missed."""

from math import sqrt

import numpy as np

from cadsl.discovery.budget import Budget
from cadsl.discovery.data.sampling import sample_cases
from cadsl.discovery.data.windows import list_radii, make_window
from cadsl.discovery.explanation import Explanation
from cadsl.discovery.remarks import Check, Remark, remark
from cadsl.discovery.tables.cases import Window, find_window
from cadsl.discovery.tables.contingency import tabulate_cases

_SAMPLE = 20_000
_TELLING_CONFLICTS = 12
"""Where fewer repeated windows should conflict, their agreement proves nothing."""

_MISREAD_WINDOW = 50
"""About the most cells in a rule that can be inferred through noise."""


def check_randomness(found: Explanation, budget: Budget) -> Check | None:
    """Whether equal neighborhoods have different outcomes as often as a stochastic rule says."""
    if found.fits or found.noise:
        return None
    return Check("randomness", _find_doubt(found, budget))


def _find_doubt(found: Explanation, budget: Budget) -> Remark | None:
    if len(found.window) > _MISREAD_WINDOW:
        return remark("wide-window")
    observations, proven = found.observations, 0
    needed = find_window(found.rules[0].conditions, observations.dims)
    radii = list_radii(observations.dims, budget.radius)
    for radius in radii:
        window = make_window(observations, radius)
        if not set(needed) <= set(window) or found.allocation:
            continue
        expected, observed = _count_conflicts(found, window, budget)
        if expected < _TELLING_CONFLICTS:
            break
        if observed < expected / 4:
            return remark("missed-rule", radius=radius)
        if observed < expected - 4 * sqrt(expected):
            return remark("unused-cells", radius=radius)
        proven = radius
    if proven == radii[-1] and budget.radius is None:
        return None
    return remark("far-cause", radius=proven) if proven else remark("intricate-cause")


def _count_conflicts(found: Explanation, window: Window, budget: Budget) -> tuple[float, int]:
    """How many windows that occur twice or more should have several outcomes, and how many do."""
    cases = sample_cases(found.observations, window, _SAMPLE, budget.rng)
    if not len(cases):
        return 0, 0
    windows = tabulate_cases(cases, window)
    repeats = windows.counts.sum(axis=1, keepdims=True)
    unanimous = (found.rules[0].compute_chances(windows.examples) ** repeats).sum(axis=1)
    return float((1 - unanimous).sum()), int((np.count_nonzero(windows.counts, axis=1) > 1).sum())

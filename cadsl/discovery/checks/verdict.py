"""The verdict on the best explanation, and the doubts that the data leaves about it."""

from collections.abc import Iterator
from math import sqrt
from typing import Literal

import numpy as np

from cadsl.discovery.budget import Search
from cadsl.discovery.data.cases import find_window
from cadsl.discovery.data.contingency import tabulate_cases
from cadsl.discovery.data.sampling import sample_cases
from cadsl.discovery.explanation import Explanation, FittedRule
from cadsl.discovery.window_search import WindowSearch, list_radii
from cadsl.model.expr import SELF

Verdict = Literal["exact", "noisy", "stochastic", "undecided", "no-rule"]

_SAMPLE = 20_000
_TELLING_CONFLICTS = 12
_MISREAD_WINDOW = 50
_CASES_PER_BIT = 12
_ENOUGH_COVERED = 0.9


def judge(found: Explanation | None, search: Search) -> tuple[Verdict, list[str]]:
    """The verdict, given that a rule that fits also replays, and the doubts that go with it."""
    cut = "interrupted" if search.interrupted else "out of evaluations" * search.exhausted
    if found is None:
        return "undecided" if cut else "no-rule", []
    doubts = list(found.doubts)
    if cut and not (found.is_convincing or found.noise):
        doubts.append(f"The search was cut short ({cut}); this is the best rule so far.")
        return "undecided", doubts
    if not found.settled:
        return "undecided", doubts
    if found.is_convincing:
        return "exact", doubts + list(_find_thin_evidence(found, search))
    if found.bits >= found.observations.census.baseline_bits:
        return "no-rule", []
    if found.fits:
        doubts.append("The rule fits, but is not much shorter than the data. More data would tell.")
        return "undecided", doubts
    if found.noise:
        verdict: Verdict = "stochastic" if found.laws[0].is_random else "noisy"
        return verdict, doubts + list(_find_thin_evidence(found, search))
    if len(found.window) > _MISREAD_WINDOW:
        doubts.append(
            "Misread cells would look the same, and are not tested for so many neighbors."
        )
    is_chance, doubt = _chance_or_ignorance(found, search)
    return "stochastic" if is_chance else "undecided", doubts + [doubt] * bool(doubt)


def _find_thin_evidence(found: Explanation, search: Search) -> Iterator[str]:
    """Doubts if the data may have given the true rule no occasion to show what it reacts to."""
    observations, law = found.observations, found.laws[0]
    if set(found.window) <= {SELF}:
        yield "No neighbor matters in these frames, though some might in others."
        return
    if found.allocation or found.cleaned or observations.scheme == "margolus":
        return
    near = WindowSearch(observations, search).window(1)
    window = find_window([*near, *law.conditions], observations.dims)
    possible = len(observations.states) ** len(window)
    enough = min(_ENOUGH_COVERED * possible, max(512, _CASES_PER_BIT * law.model_bits))
    if set(window) == set(law.conditions):
        return
    shown = len(sample_cases(observations, window, 2 * round(enough), search.rng))
    if shown < enough:
        yield (
            f"The data shows only about {shown:,} different arrangements of the {len(window)} "
            "cells nearby; the rule is assumed to treat the others by the same conditions."
        )


def _chance_or_ignorance(found: Explanation, search: Search) -> tuple[bool, str]:
    """Whether equal neighborhoods have different outcomes as often as a random law says.

    If they do not, what looks like chance is a rule that the search has missed.
    """
    ladder, proven = WindowSearch(found.observations, search), 0
    needed = find_window(found.laws[0].conditions, found.observations.dims)
    steps = list_radii(found.observations.dims, search)
    for radius in steps:
        window = ladder.window(radius)
        if not set(needed) <= set(window) or found.allocation:
            continue
        expected, observed = _count_conflicts(found.laws[0], ladder, radius)
        if expected < _TELLING_CONFLICTS:
            break
        if observed < expected / 4:
            return False, (
                f"Equal neighborhoods of radius {radius} lead to the same state far more often "
                "than these chances allow, so there is a rule that the search has not found."
            )
        if observed < expected - 4 * sqrt(expected):
            return True, f"The cells within radius {radius} tell more than this rule makes of them."
        proven = radius
    if proven == steps[-1] and search.radius is None:
        return True, ""
    beyond = f" beyond radius {proven}" if proven else " more intricate than the search could find"
    return (
        True,
        f"Chance is the shortest explanation, but the data cannot rule out a cause{beyond}.",
    )


def _count_conflicts(law: FittedRule, ladder: WindowSearch, radius: int) -> tuple[float, int]:
    """How many windows that occur twice or more should have several outcomes, and how many do."""
    window = ladder.window(radius)
    cases = sample_cases(ladder.observations, window, _SAMPLE, ladder.search.rng)
    if not len(cases):
        return 0, 0
    windows = tabulate_cases(cases, window)
    repeats = windows.counts.sum(axis=1, keepdims=True)
    unanimous = (law.chances(windows.examples) ** repeats).sum(axis=1)
    return float((1 - unanimous).sum()), int((np.count_nonzero(windows.counts, axis=1) > 1).sum())

"""Collecting a workable number of distinct cases from any amount of data.

Cases are picked by where they lie and what their window holds, never by their outcome, so the
probabilities of a random rule are the same in the sample as in the whole.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cadsl.discovery.data.observations import Observations
from cadsl.discovery.data.windows import StepSpan, read_slab, split_spans
from cadsl.discovery.tables.cases import Cases, Window, expand_weights, join_cases
from cadsl.discovery.tables.contingency import encode_rows, pick_one_of_each, refine_codes

_SPANS_READ, _MOST_DRAWS = 6, 1 << 18
"""These bound the cost of a sample, whatever the size of the data."""

_HASH = np.uint64(0x9E3779B97F4A7C15)


def sample_cases(
    observations: Observations, window: Window, limit: int, rng: np.random.Generator
) -> Cases:
    """About `limit` distinct complete cases at most, each weighted by how often it was drawn.

    Early frames get more than their share, since most rules soon leave few arrangements.
    """
    pieces = split_spans(observations)
    if len(pieces) > _SPANS_READ and not observations.has_holes:
        later = rng.choice(np.arange(1, len(pieces)), _SPANS_READ - 1, replace=False)
        pieces = [pieces[i] for i in (0, *sorted(later))]
    draws = limit
    while True:
        parts = [
            _draw_cases(observations, span, window, -(-draws // len(pieces)), rng)
            for span in pieces
        ]
        drawn = join_cases(parts)
        cases = merge_equal_cases(drawn)
        if len(drawn) < draws / 2 or len(cases) > limit / 2 or draws >= _MOST_DRAWS:
            return _thin(cases, limit)
        draws *= 8


def _draw_cases(
    observations: Observations, span: StepSpan, window: Window, size: int, rng: np.random.Generator
) -> Cases:
    cases, complete = read_slab(observations, span, window)
    places = np.flatnonzero(complete)
    if len(places) > size:
        first = np.zeros(0, int)
        if span.times.start == 0:
            first = np.flatnonzero(
                complete & (np.arange(complete.shape[1]) == 0)[:, None, None, None]
            )
        picked = np.zeros(complete.size, bool)
        picked[_draw_some(places, size, rng)] = True
        picked[_draw_some(first, size // 2, rng)] = True
        places = np.flatnonzero(picked)
    return cases.gather(places)


def _draw_some(places: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    return places if len(places) <= size else places[rng.integers(len(places), size=size)]


def _hash_windows(cases: Cases) -> np.ndarray:
    """A 64-bit hash of each case's window."""
    keys = np.zeros(len(cases), np.uint64)
    for column in cases.columns.values():
        keys += column
        keys *= _HASH
        keys ^= keys >> np.uint64(29)
    return keys


def merge_equal_cases(cases: Cases) -> Cases:
    """Equal cases as one, with the sum of their weights."""
    if cases.states ** (len(cases.window) + 1) < len(cases):  # counting is quicker than sorting
        codes, size = refine_codes(*encode_rows(cases, cases.window), cases.outcomes)
        weights = np.bincount(codes, expand_weights(cases))
        filled = np.flatnonzero(weights)
        cases = replace(
            cases.select(pick_one_of_each(codes, size)[filled]), weights=weights[filled]
        )
    keys = _hash_windows(cases) + cases.outcomes
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return replace(cases.select(first), weights=np.bincount(inverse, expand_weights(cases)))


def _thin(cases: Cases, limit: int) -> Cases:
    if len(cases) <= 2 * limit:
        return cases
    keys = _hash_windows(cases)
    return cases.select(keys <= np.partition(keys, 2 * limit)[2 * limit])


def find_cases_where(
    observations: Observations,
    window: Window,
    wanted: Callable[[Cases], np.ndarray],
    limit: int,
    rng: np.random.Generator,
) -> Cases:
    """Up to about `limit` distinct complete cases that `wanted` marks."""
    parts: list[Cases] = []
    for span in split_spans(observations):
        cases, complete = read_slab(observations, span, window)
        parts.append(cases.gather(_draw_some(np.flatnonzero(complete & wanted(cases)), limit, rng)))
        if sum(map(len, parts)) >= limit:
            break
    return merge_equal_cases(join_cases(parts))

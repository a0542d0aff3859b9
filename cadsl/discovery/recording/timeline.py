"""Putting frames in order, dropping repeats, and splitting runs where a step is not a step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import log2

import numpy as np

from cadsl.discovery.data.crops import take_excerpt
from cadsl.discovery.data.faults import Fault, FaultKind
from cadsl.discovery.data.observations import Observations, ObservedRun, Recording
from cadsl.discovery.explanation import Start
from cadsl.discovery.fitting.window_search import find_hinted_radius, make_room
from cadsl.discovery.recording.breaks import (
    Breaks,
    count_pairs,
    find_breaks,
    find_repeats,
    looks_back,
)
from cadsl.discovery.schemes.synchronous import Synchronous
from cadsl.model.expr import PREVIOUS

_CELLS, _LEAST_FRAME = 300_000, 1024
"""The cells that are read of all frames together, and of each at least."""

_MOST_SAMPLES, _MOST_FRAMES = 64, 20_000
"""Beyond these, testing each pair of frames would cost more than the search."""

Orders = list[np.ndarray]
"""For each sample, the frames that are kept, in the order in which they happened."""


@dataclass(frozen=True, eq=False)
class Timeline:
    """An order of the frames, the faults that were mended to get it, and the breaks left in it."""

    orders: Orders
    faults: tuple[Fault, ...]
    breaks: Breaks


def mend_timeline(starts: Sequence[Start], is_strict: bool) -> Observations | None:
    """Runs whose frames are all one step apart, under the start that explains most, if any differ.

    `is_strict` splits a run at every error.
    """
    observations = starts[0].observations
    recording = observations.recording or Recording(observations, ())
    samples = recording.given.list_samples()
    frames = sum(sample.steps + 1 for sample in samples)
    if len(samples) > _MOST_SAMPLES or not 2 * len(samples) < frames <= _MOST_FRAMES:
        return None
    area = max(_LEAST_FRAME, _CELLS // frames)
    crops = [_crop(recording.given, sample, area) for sample in samples]
    best: Timeline | None = None
    for orders, faults in _list_orders(samples):
        orders, repeats = _drop_repeats(starts[0], samples, crops, orders)
        kept = [it.take_frames(at) for it, at in zip(crops, orders, strict=True) if len(at) > 1]
        for start in starts:
            # A lost frame swaps the phases of a scheme that has them, so it may have ranked low.
            is_broken = best is not None and best.breaks.is_broken.any()
            if not (start.is_favored or (is_broken and start.observations.scheme.period > 1)):
                continue
            breaks = _find_breaks(start, kept, is_strict)
            if breaks and (best is None or _is_better(breaks, best.breaks)):
                best = Timeline(orders, (*faults, *repeats), breaks)
        if best is None or not best.breaks.is_broken.any():
            break
    return _split_runs(recording, samples, best) if best else None


def _is_better(breaks: Breaks, best: Breaks) -> bool:
    """One vague table for all pairs may be shorter than many breaks, but it explains no step."""
    return breaks.bits < best.bits and breaks.usual_error <= 1.25 * best.usual_error + 0.01


def _crop(given: Observations, sample: ObservedRun, area: int) -> ObservedRun:
    frames = sample.steps + 1
    return take_excerpt(given.with_runs([sample]), area * frames, frames).runs[0]


def _list_orders(samples: list[ObservedRun]) -> Iterator[tuple[Orders, tuple[Fault, ...]]]:
    """The order as given, and those behind file names that count from 0 or 1 with no padding."""
    yield [np.arange(sample.steps + 1) for sample in samples], ()
    for first in (0, 1):
        names = [sorted(range(first, first + it.steps + 1), key=str) for it in samples]
        if any(it != sorted(it) for it in names):
            yield list(map(np.argsort, names)), (Fault("lexical-order"),)


def _drop_repeats(
    start: Start, samples: list[ObservedRun], crops: list[ObservedRun], orders: Orders
) -> tuple[Orders, list[Fault]]:
    pairs = [(run, a, b) for run, order in enumerate(orders) for a, b in pairwise(order.tolist())]
    is_equal = np.array([_are_equal(samples[run], a, b) for run, a, b in pairs])
    if not is_equal.any() or start.observations.scheme.period > 1:
        return orders, []
    view = make_room(start.observations.with_scheme(Synchronous()), find_hinted_radius(start))
    runs = [crop.take_frames(order) for crop, order in zip(crops, orders, strict=True)]
    counts = count_pairs(view, runs, tuple(c for c in start.hints[0] if c is not PREVIOUS))
    repeats = [pairs[i] for i in np.flatnonzero(find_repeats(counts, is_equal))] if counts else []
    dropped = [[b for its, _, b in repeats if its == run] for run in range(len(orders))]
    kept = [order[~np.isin(order, it)] for order, it in zip(orders, dropped, strict=True)]
    return kept, [Fault("repeat", run, (a, b), 0) for run, a, b in repeats]


def _are_equal(sample: ObservedRun, a: int, b: int) -> bool:
    seen = sample.seen
    is_shown = seen is None or (seen[0, a].any() and np.array_equal(seen[0, a], seen[0, b]))
    return bool(is_shown) and np.array_equal(sample.cells[0, a], sample.cells[0, b])


def _find_breaks(start: Start, runs: list[ObservedRun], is_strict: bool) -> Breaks | None:
    """Bits are for each cell, since a wider window leaves out more of the rim.

    A rule that looks back leaves out the first steps, whose cells then cost their full length.
    """
    view = make_room(start.observations, find_hinted_radius(start))
    if not runs or not (counts := count_pairs(view, runs, start.hints[0])):
        return None
    breaks = find_breaks(counts, is_strict)
    bits = (breaks.bits + view.scheme.bits) * counts.phases / counts.counts.sum()
    if looks_back(view, start.hints[0]):
        bits += (log2(len(view.states)) - bits) * len(runs) / counts.pairs
        for pair in range(1, counts.pairs):
            breaks.is_broken[pair] &= ~breaks.is_broken[pair - 1]
    return replace(breaks, bits=bits)


def _split_runs(
    recording: Recording, samples: list[ObservedRun], timeline: Timeline
) -> Observations | None:
    """A run for each stretch between breaks. One that has a law of its own is no `cut`."""
    breaks, faults, first = timeline.breaks, list(timeline.faults), 0
    runs, sources = [], []
    is_swapped = breaks.phases != breaks.phases[~breaks.is_broken][0]
    for run, order in enumerate(timeline.orders):
        broken = np.flatnonzero(breaks.is_broken[first : first + len(order) - 1])
        for at in broken:
            kind: FaultKind = "break" if breaks.is_lawful[first + at] else "cut"
            faults.append(Fault(kind, run, tuple(order[at : at + 2].tolist())))
        for begin, end in pairwise([0, *(broken + 1), len(order)]):
            if end - begin > 1:
                step = begin + is_swapped[first + begin]
                runs.append(samples[run].take_frames(order[begin:end], int(step)))
                sources.append((run, order[begin:end]))
        first += len(order) - 1
    if not faults or not runs:
        return None
    mended = Recording(
        recording.given, (*recording.lasting, *faults), (*sources,), (*breaks.errors.tolist(),)
    )
    return replace(recording.given, runs=tuple(runs), recording=mended)

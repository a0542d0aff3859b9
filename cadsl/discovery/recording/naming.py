"""Saying what happened at each break, by running the rule that was found across it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from cadsl.discovery.budget import check_time
from cadsl.discovery.data.faults import Fault, FaultKind, Place, list_places
from cadsl.discovery.data.observations import ObservedRun, Recording
from cadsl.discovery.data.stepping import record_steps, start_world
from cadsl.discovery.explanation import Explanation
from cadsl.discovery.mdl import count_entropy_bits, count_integer_bits
from cadsl.discovery.recording.breaks import FAULT_BITS
from cadsl.discovery.tables.cases import find_reach

_MOST_STEPS, _MOST_SHIFT = 8, 3
"""How many steps a gap may hide, and how many cells the camera may move along each axis."""

_MOST_SET = 12
"""More wrong cells than these are no longer a few that were set from outside."""

_CLEAR_LEAD = 0.8
"""Through noise, the best account must have at most this share of the usual one's errors."""


def name_breaks(found: Explanation, recording: Recording) -> Iterator[Fault]:
    """The faults of a recording, with each break that the rule bridges called by its name."""
    samples, mended = recording.given.list_samples(), found.observations
    if found.noise and found.clean and recording.has_breaks and not found.is_random:
        mended = found.clean()
    ends = {
        (sample, int(frames[-1])): run
        for (sample, frames), run in zip(recording.sources, mended.runs, strict=False)
    }
    for fault in recording.faults:
        if fault.kind in ("cut", "break") and not found.is_random:
            pair = samples[fault.run].take_frames(np.array(fault.frames))
            before = ends.get((fault.run, fault.frames[0]), pair.crop(np.s_[:, :1]))
            fault = _bridge(found, before, pair, fault)
        yield fault


def _bridge(found: Explanation, before: ObservedRun, pair: ObservedRun, fault: Fault) -> Fault:
    """The shortest account of the second frame of a pair, whose first ends the run `before`."""
    dims, target = found.observations.dims, pair.cells[0, 1]
    states, reach = len(found.observations.states), find_reach(found.window)
    known = pair.mark_known(0, slice(None), states).all(axis=0)
    began = start_world(found.automaton, before.cells, before.origin[0] + before.steps, _MOST_STEPS)
    future, still = record_steps(*began, _MOST_STEPS)[0], (0,) * dims
    shifts = product(range(-_MOST_SHIFT, _MOST_SHIFT + 1), repeat=dims)
    options = [(n, still) for n in range(len(future))] + [(1, it) for it in shifts if any(it)]

    def compare(steps: int, shift: Place) -> tuple[np.ndarray, np.ndarray]:
        """The frame that would be seen, and the cells of it that can be told."""
        check_time()
        told = np.roll(known, shift, range(-1, -1 - dims, -1)) & known
        for axis, edge in enumerate(found.observations.edges):
            if margin := (0 if edge else reach[axis] * steps) + abs(shift[axis]):
                along = np.moveaxis(told, -1 - axis, 0)
                along[:margin] = along[-margin:] = False
        return np.roll(future[steps], shift, range(-1, -1 - dims, -1)), told

    def measure(steps: int, shift: Place) -> float:
        frame, told = compare(steps, shift)
        return float(np.mean(frame[told] != target[told])) if 4 * told.sum() > known.sum() else 1

    errors = [measure(*option) for option in options]
    prices = [sum(map(count_integer_bits, (n - 1, *shift))) for n, shift in options]
    best = int(np.argmin(np.multiply(errors, known.sum() * FAULT_BITS) + prices))
    (steps, shift), (frame, told) = options[best], compare(*options[best])
    if options[best] == (1, still):
        cells = list_places(told & (frame != target), dims)
        is_few = 0 < len(cells) <= min(_MOST_SET, told.sum() / 16) and not found.noise
        return replace(fault, kind="set", steps=1, cells=cells) if is_few else fault
    table = np.zeros((states + 1, states))
    np.add.at(table, (frame[told], target[told]), 1)
    saved = count_entropy_bits(table.sum(axis=0)) - count_entropy_bits(table)
    is_blurred = found.noise > 0 or found.observations.has_holes
    is_clear = errors[best] <= is_blurred * _CLEAR_LEAD * np.median(errors[: len(future)])
    if not is_clear or saved < FAULT_BITS + prices[best]:
        return fault
    kind: FaultKind = "drift" if any(shift) else "gap" if steps else "repeat"
    return replace(fault, kind=kind, steps=steps, shift=shift if any(shift) else ())

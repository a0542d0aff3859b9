"""The cycle in which a run ends: its transient, period and displacement.

One pass gives every frame a key that no move changes: a hash, or for a large grid the counts of its
states. Keys propose a period, and a few frames, fetched again, prove it; so no history is held.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from math import gcd, isqrt, lcm
from typing import TypeGuard

import numpy as np

from cadsl.analysis import readings
from cadsl.analysis.frames import PlacedFrame, find_displacement, is_moved, list_other_axes
from cadsl.analysis.runs import Runs, Simulated
from cadsl.engine.allocation import find_allocation_period
from cadsl.model import limits
from cadsl.model.grid import Edge
from cadsl.model.neighborhood import Offset, make_offset
from cadsl.model.program import lower

_MULTIPLIER = np.uint32(0x9E3779B1)

_FIRST_TRY, _TRY_GROWTH = 64, 4
"""A simulation never leaves a cycle, so one is sought early: after 64 steps, 4 times that, …"""


@dataclass(frozen=True)
class Cycle:
    """From step `transient` on, each frame comes back `period` steps later, moved (x first).

    `period_in_place` is how long it takes to come back unmoved, which needs a periodic grid.
    """

    transient: int
    period: int
    displacement: tuple[int, ...]
    period_in_place: int | None


@dataclass(frozen=True)
class _Dynamics:
    """What else must come back for the future to repeat.

    Nothing may move along an axis whose edge is fixed here. `depth` frames fix the next one, and
    `clock` is the allocation's period.
    """

    edges: tuple[Edge, ...]
    depth: int = 2
    clock: int = 1
    scheme: str = "synchronous"

    def allows(self, period: int, moved: Offset) -> bool:
        parts = moved[: len(self.edges)]
        if any(part and e.kind == "fixed" for part, e in zip(parts, self.edges, strict=True)):
            return False
        phases = {"margolus": parts, "checkerboard": [sum(parts)]}.get(self.scheme, [])
        return not any((part + period) % 2 for part in phases)


def find_cycles(
    runs: Runs, on_frames: Callable[[int], object] = lambda count: None
) -> list[Cycle | None] | None:
    """Each sample's cycle, if its last frame has occurred before; None for a stochastic rule,
    or one with layers.

    `on_frames` is told how many more steps have been looked at.
    """
    if (dynamics := _find_dynamics(runs)) is None:
        return None
    whole = range(runs.times[-1] + 1)
    limits.MEASURED_FRAMES.check(len(whole))
    runs = runs if runs.times == whole else replace(runs, times=whole)
    if _is_unbounded(runs) and len(whole) > _FIRST_TRY and not _may_repeat(runs, dynamics.edges):
        return [None]
    is_counted = len(runs.samples) == 1 and readings.can_count(runs)
    searches = [_CycleSearch(runs, n, dynamics, is_counted) for n in range(len(runs.samples))]
    keys, found = [], list[Cycle | None]()
    done, next_try = 0, _FIRST_TRY
    for piece in _stream_keys(runs, dynamics, is_counted):
        keys.append(piece)
        on_frames(piece.shape[1])
        done += piece.shape[1]
        if isinstance(runs, Simulated) and next_try <= done < len(whole):
            keys, next_try = [np.concatenate(keys, axis=1)], _TRY_GROWTH * done
            while cycle := searches[len(found)].find_cycle(keys[0][len(found)]):
                found.append(cycle)
                if len(found) == len(searches):
                    return found
    rest = zip(searches[len(found) :], np.concatenate(keys, axis=1)[len(found) :], strict=True)
    return found + [search.find_cycle(row) for search, row in rest]


def is_stochastic(runs: Runs) -> bool:
    """Whether the runs draw random numbers, for their rule or for its allocation."""
    if isinstance(runs, Simulated) and (program := lower(runs.spec.automaton)).is_layered:
        return program.is_random
    return _find_dynamics(runs) is None


def _stream_keys(runs: Runs, dynamics: _Dynamics, is_counted: bool) -> Iterator[np.ndarray]:
    """The key of each frame, in pieces `[s, t]`."""
    if _is_unbounded(runs):
        return _hash_live_cells(runs, runs.times, dynamics.edges)
    if isinstance(runs, Simulated) and is_counted:
        factors = np.cumprod(np.full(len(runs.states.labels), _MULTIPLIER, np.uint64))
        return (counts.astype(np.uint64) @ factors for counts in readings.stream_counts(runs))
    return (_hash_frames(piece, dynamics.edges) for piece in runs.pieces())


def _is_unbounded(runs: Runs) -> TypeGuard[Simulated]:
    return isinstance(runs, Simulated) and runs.spec.automaton.grid.is_infinite


def _may_repeat(runs: Simulated, edges: tuple[Edge, ...]) -> bool:
    """False if the last frame is surely new, from about twice the root of the frames.

    These are Shanks's giant and baby steps. If the last frame came a period earlier, then the next
    multiple of the stride after that comes back within a stride from the last.
    """
    last = runs.times[-1]
    stride, seen = isqrt(last), set()
    steps = chain(range(0, last, stride), range(last, last + stride))
    for key in map(np.ndarray.item, _hash_live_cells(runs, steps, edges)):
        if key in seen:
            return True
        seen.add(key)
    return False


def _find_dynamics(runs: Runs) -> _Dynamics | None:
    edges = tuple(Edge("fixed") if edge.kind == "reflect" else edge for edge in runs.edges)
    if not isinstance(runs, Simulated):
        return _Dynamics(edges)
    program = lower(runs.spec.automaton)
    if program.is_layered:  # Its frames are not all that the future depends on.
        return None
    clock = find_allocation_period(runs.spec.automaton) if program.is_allocated else 1
    if program.is_random or clock is None:
        return None
    if program.is_allocated or program.is_sweep:
        edges = (Edge("fixed"),) * len(edges)
    return _Dynamics(edges, 2 if "previous" in program.planes else 1, clock, program.scheme)


def _hash_frames(frames: np.ndarray, edges: tuple[Edge, ...]) -> np.ndarray:
    """A hash `[s, t]` of each frame's projections on its axes, taken as rings where it may move."""
    keys = np.zeros(frames.shape[:2], np.uint64)
    for axis, edge in enumerate(edges):
        ring = frames.sum(axis=tuple(2 + other for other in list_other_axes(axis)), dtype=np.uint32)
        length = ring.shape[-1]
        if edge.kind == "fixed":
            ring += np.arange(length, dtype=np.uint32) << 12
        for doubling in range(length.bit_length()):
            ring *= _MULTIPLIER
            ring ^= ring >> 15
            ring += np.roll(ring, 1 << doubling, axis=-1) * np.uint32(2 * doubling + 3)
        keys = keys * _MULTIPLIER + (ring ^ ring >> 13).sum(axis=-1, dtype=np.uint64)
    return keys


def _hash_live_cells(
    runs: Simulated, steps: Iterable[int], edges: tuple[Edge, ...]
) -> Iterator[np.ndarray]:
    """The same for one sample on an infinite grid, at a cost that empty space does not raise."""
    simulation = runs.begin()
    for step in steps:
        simulation.advance_to(step)
        places, indices = simulation.list_live_cells()
        mixed = indices.astype(np.uint32)
        for edge, along in zip(edges, places.T, strict=False):
            if edge.kind != "periodic" and len(along):
                mixed *= _MULTIPLIER
                mixed += (along - along.min() * (edge.kind == "infinite")).astype(np.uint32)
                mixed *= _MULTIPLIER
                mixed ^= mixed >> 15
        yield np.full((1, 1), mixed.sum(dtype=np.uint64))


@dataclass(frozen=True)
class _CycleSearch:
    runs: Runs
    sample: int
    dynamics: _Dynamics
    is_counted: bool

    def find_cycle(self, keys: np.ndarray) -> Cycle | None:
        last, depth = len(keys) - 1, self.dynamics.depth
        periods = (np.flatnonzero(keys[:-1][::-1] == keys[-1]) + 1).tolist()
        for period in self._screen(periods, last) if self.is_counted else periods:
            if period % self.dynamics.clock or last - period < depth - 1:
                continue
            moved = find_displacement(self._fetch_frame(last - period), self._fetch_frame(last))
            if moved is None or not self.dynamics.allows(period, moved):
                continue
            transient = self._find_transient(keys, period, moved)
            if last - period - transient >= depth - 1:
                in_place = self._find_period_in_place(self._fetch_frame(last), period, moved)
                return Cycle(transient, period, moved[: len(self.dynamics.edges)], in_place)
        return None

    def _screen(self, periods: list[int], last: int) -> Iterator[int]:
        """Counts propose too many periods. Hashes test ever more of them, in one run each time."""
        assert isinstance(self.runs, Simulated)
        size = _FIRST_TRY
        while periods:
            some, periods, size = periods[:size], periods[size:], _TRY_GROWTH * size
            simulation, hashes = self.runs.begin(), {}
            for period in (*reversed(some), 0):
                simulation.advance_to(last - period)
                hashes[period] = _hash_frames(simulation.cells[:, None], self.dynamics.edges)
            yield from (period for period in some if hashes[period] == hashes[0])

    def _fetch_frame(self, step: int) -> PlacedFrame:
        frame = self.runs.frame(self.sample, step)
        pairs = zip(frame.edges, self.dynamics.edges, strict=True)
        return replace(frame, edges=tuple(own if own.kind == "infinite" else e for own, e in pairs))

    def _find_transient(self, keys: np.ndarray, period: int, moved: Offset) -> int:
        """Keys give a bound below it, which is nearly always the answer unless they are counts."""

        def repeats(step: int) -> bool:
            return is_moved(self._fetch_frame(step), self._fetch_frame(step + period), moved)

        earliest = int(np.flatnonzero(keys[period:] != keys[:-period]).max(initial=-1)) + 1
        if repeats(earliest):
            return earliest
        return bisect_left(range(len(keys) - period), True, earliest, key=repeats)

    def _find_period_in_place(self, frame: PlacedFrame, period: int, moved: Offset) -> int | None:
        if any(part and e.kind != "periodic" for part, e in zip(moved, frame.edges, strict=False)):
            return None
        sides = frame.cells.shape[::-1]
        laps = lcm(*(side // gcd(side, part) for side, part in zip(sides, moved, strict=True)))
        divisors = (n for n in range(1, laps + 1) if laps % n == 0)
        return period * next(
            n for n in divisors if is_moved(frame, frame, make_offset(*np.multiply(moved, n)))
        )

"""Batches of runs that measures can go through, as often as they need, in bounded memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import ceil, prod

import numpy as np

from cadsl.analysis.aggregates import find_margin
from cadsl.analysis.frames import PlacedFrame, widen_box
from cadsl.engine.families import begin_family
from cadsl.engine.simulation import Simulation
from cadsl.engine.snapshot import Snapshot
from cadsl.engine.start import size_grid
from cadsl.engine.world import Backend, Tap
from cadsl.model.arrays import FrozenArray
from cadsl.model.cells.history import History
from cadsl.model.family import RuleFamily
from cadsl.model.grid import Box, Edge
from cadsl.model.spec import Spec
from cadsl.model.states import States

BATCH_CELLS = 1 << 22
"""A batch of several samples has at most this many cells in all its frames."""

_WINDOW_CELLS = 1 << 30
"""The cells in all frames of a window on an infinite grid that take some seconds to measure."""

_GLIMPSES = 16
"""The frames from which a run's window is guessed."""


def split_samples(samples: int, size: int) -> Iterator[range]:
    """Consecutive sample numbers, `size` at a time."""
    return (range(samples)[first : first + size] for first in range(0, samples, size))


def choose_batch_size(spec: Spec, frames: int) -> int:
    """How many of the spec's samples to run together. On infinite grids each has its own window."""
    grid, states = size_grid(spec), spec.automaton.states
    return 1 if grid.is_infinite else count_samples_that_fit(states, frames, grid.size)


def count_samples_that_fit(states: States, frames: int, size: tuple[int, ...]) -> int:
    """A cell takes a byte in each frame, and a counter for each pair of states."""
    return max(1, BATCH_CELLS // (prod(size) * max(frames, len(states.labels) ** 2)))


def _slice_frames(frames: np.ndarray) -> Iterator[np.ndarray]:
    length = max(1, BATCH_CELLS // frames[:, 0].size)
    return (frames[:, first : first + length] for first in range(0, frames.shape[1], length))


@dataclass(frozen=True, eq=False)
class Observed:
    """The frames at `times` of some samples of a history without holes, on a periodic grid."""

    history: History
    samples: range
    times: range

    @property
    def states(self) -> States:
        """The states that the frames show."""
        return self.history.states

    @property
    def edges(self) -> tuple[Edge, ...]:
        """The grid's edges."""
        return (Edge(),) * self.history.dims

    @property
    def box(self) -> Box:
        """What the frames cover."""
        return Box.of_shape(self.history.cells.shape)

    def pieces(self) -> Iterator[np.ndarray]:
        """The frames in order, a few at a time."""
        samples, times = (slice(r.start, r.stop, r.step) for r in (self.samples, self.times))
        return _slice_frames(self.history.cells[samples, times])

    def frame(self, sample: int, step: int) -> PlacedFrame:
        """One of the frames."""
        return PlacedFrame(self.history.cells[self.samples[sample], step], self.edges)


@dataclass(frozen=True, eq=False)
class Simulated:
    """The frames at `times` of a spec's samples, which are simulated again unless they are few.

    A `tap` takes readings of them, on the native back end.
    """

    spec: Spec
    samples: range
    times: range
    backend: Backend | None = None
    previous: FrozenArray | None = None
    on_step: Callable[[int], object] | None = None
    tap: Tap | None = None

    @property
    def states(self) -> States:
        """The automaton's states."""
        return self.spec.automaton.states

    @property
    def edges(self) -> tuple[Edge, ...]:
        """The grid's edges."""
        return self.spec.automaton.grid.edges

    @cached_property
    def box(self) -> Box:
        """What the frames cover: a finite grid, or the window that holds every live cell."""
        grid = size_grid(self.spec)
        if not grid.is_infinite:
            return Box.of_shape(grid.volume)
        margin = find_margin([expr for _, expr in self.spec.measures], self.states, grid.dims)
        return widen_box(self.extent(self.begin()), self.edges, margin)

    def begin(self, resume: Snapshot | None = None) -> Simulation:
        """A simulation of the samples at step 0."""
        count, first = len(self.samples), self.samples.start
        previous = None if self.previous is None else self.previous.array
        backend = self.backend
        if self.tap:
            from cadsl.engine.native.backend import advance_tapped

            backend = partial(advance_tapped, self.tap)
        simulation = Simulation(self.spec, count, first, backend, previous, resume)
        simulation.on_step = self.on_step
        return simulation

    def pieces(self) -> Iterator[np.ndarray]:
        """The frames in order, a few at a time."""
        if self._held is not None:
            return iter([self._held])
        return (
            part for chunk in self._chunks(self.begin(), self.box) for part in _slice_frames(chunk)
        )

    def frame(self, sample: int, step: int) -> PlacedFrame:
        """One of the frames. That of an infinite grid has a box of its own."""
        if not self.spec.automaton.grid.is_infinite and self._held is not None:
            return PlacedFrame(self._held[sample, self.times.index(step)], self.edges)
        alone = replace(self, samples=self.samples[sample : sample + 1]).begin()
        alone.advance(step)
        return PlacedFrame.of(alone)

    def thin(self) -> "Simulated":
        """These runs with no more frames than can soon be measured. The last frame stays."""
        glimpses = self.times[:: -max(1, len(self.times) // _GLIMPSES)][::-1]
        window = replace(self, samples=self.samples[:1], times=glimpses).box
        every = ceil(len(self.times) * prod(window.size) / _WINDOW_CELLS)
        return replace(self, times=self.times[::-every][::-1])

    def extent(self, simulation: Simulation) -> Box:
        """The box around the frames at `times` of a simulation, which is left at the first."""
        simulation.advance(self.times[0])
        return simulation.extent(self.times[-1] - self.times[0], self.times.step)

    @cached_property
    def _held(self) -> np.ndarray | None:
        if len(self.samples) * len(self.times) * prod(self.box.size) > BATCH_CELLS:
            return None
        simulation = self.begin()
        if self.times.start or self.spec.automaton.grid.is_infinite:
            return np.concatenate(list(self._chunks(simulation, self.box)), axis=1)
        return simulation.record(self.times[-1], self.times.step)

    def _chunks(self, simulation: Simulation, box: Box) -> Iterator[np.ndarray]:
        simulation.advance(self.times[0])
        return simulation.chunks(self.times[-1] - self.times[0], self.times.step, box)


@dataclass(frozen=True, eq=False, kw_only=True)
class FamilyRuns(Simulated):
    """Runs of the spec under each rule of a family: run n is sample n % `each` of rule n // `each`.

    `samples` are all the runs of some rules, or a single run.
    """

    family: RuleFamily
    each: int

    def begin(self, resume: Snapshot | None = None) -> Simulation:
        """A simulation of the runs at step 0."""
        rule, sample = divmod(self.samples.start, self.each)
        rules = self.family.select(rule, ceil(len(self.samples) / self.each))
        samples = range(sample, sample + min(self.each, len(self.samples)))
        simulation = begin_family(self.spec, rules, samples, self.backend, resume, self.tap)
        simulation.on_step = self.on_step
        return simulation


Runs = Observed | Simulated

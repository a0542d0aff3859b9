"""What was observed: runs of frames of state indices, some of whose cells were not seen."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from cadsl.discovery.data.faults import Fault
from cadsl.discovery.data.scheme import Coordinates, UpdateScheme
from cadsl.discovery.mdl import count_entropy_bits
from cadsl.discovery.tables.cases import Window
from cadsl.model.expr import PREVIOUS
from cadsl.model.grid import Edge, Grid
from cadsl.model.layer import Layer
from cadsl.model.states import States

Edges = tuple[Edge | None, ...]
"""An edge for each axis, x first. None says that what lies past it is unknown, as in a crop."""

Box = tuple[slice, ...]
"""A range along each of the axes `[s, t, z, y, x]`, or of the first few."""

_LARGE_FRAME = 1024
"""From so many cells on, frames are counted one by one rather than all at once."""


@dataclass(frozen=True, eq=False)
class ObservedRun:
    """A batch of runs on grids of one size. Arrays are `[s, t, z, y, x]` and never written to.

    - `cells`: uint8 state indices. An outside cell has the index after the last state's.
    - `seen`: false where a cell exists but was not observed; its index is then meaningless.
    - `chosen`: the cells whose arrival is to be explained, if not all. The others still serve as
      neighbors. It need only broadcast against `cells`.
    - `origin`: the t, z, y and x that the first cell has in the user's frames.
    """

    cells: np.ndarray
    seen: np.ndarray | None = None
    chosen: np.ndarray | None = None
    origin: tuple[int, ...] = (0, 0, 0, 0)

    @property
    def steps(self) -> int:
        """The number of frames after the first."""
        return self.cells.shape[1] - 1

    def crop(self, box: Box) -> "ObservedRun":
        """A box of the run."""
        seen = None if self.seen is None else self.seen[box]
        chosen = (
            None if self.chosen is None else np.broadcast_to(self.chosen, self.cells.shape)[box]
        )
        starts = [*(span.start or 0 for span in box[1:]), 0, 0, 0, 0]
        origin = tuple(int(a + b) for a, b in zip(self.origin, starts, strict=False))
        return ObservedRun(self.cells[box], seen, chosen, origin)

    def take_frames(self, frames: np.ndarray, step: int = 0) -> "ObservedRun":
        """Some frames in any order, as a run whose first is at a step."""
        cells, seen, chosen = (
            array if array is None else np.broadcast_to(array, self.cells.shape).take(frames, 1)
            for array in (self.cells, self.seen, self.chosen)
        )
        assert cells is not None
        return ObservedRun(cells, seen, chosen, (step, *self.origin[1:]))

    def align(self, period: int) -> "ObservedRun":
        """The run after enough unseen frames that its first step is a multiple of a period."""
        if not (extra := self.origin[0] % period):
            return self
        run = self.take_frames(np.arange(-extra, self.steps + 1).clip(0), self.origin[0] - extra)
        seen = run.mark_seen()
        seen[:, :extra] = False
        return replace(run, seen=seen)

    def find_coordinates(self, times: slice) -> Coordinates:
        """Where the updates that leave some frames lie in the user's frames."""
        spans = [np.arange(times.start, times.stop), *map(np.arange, self.cells.shape[2:])]
        return np.ix_(*(span + first for span, first in zip(spans, self.origin, strict=True)))

    def mark_seen(self) -> np.ndarray:
        """`seen`, even if all cells were."""
        return np.ones(self.cells.shape, bool) if self.seen is None else self.seen

    def mark_known(self, sample: int | slice, time: int | slice, states: int) -> np.ndarray:
        """Which cells of some frames are seen, chosen and in the world."""
        known = self.cells[sample, time] <= states - 1
        for mask in (self.seen, self.chosen):
            if mask is not None:
                known &= np.broadcast_to(mask, self.cells.shape)[sample, time]
        return known

    @cached_property
    def frequencies(self) -> np.ndarray:
        """How many of the seen and chosen cells hold each index, as `[s, t, index]`."""
        samples, frames = self.cells.shape[:2]
        kinds = int(self.cells.max()) + 1
        counts = np.zeros((samples, frames, kinds), np.int64)
        if self.cells[0, 0].size >= _LARGE_FRAME:
            for s, t in np.ndindex(samples, frames):
                cells, whole = self.cells[s, t], self.seen is None and self.chosen is None
                counts[s, t] = _count_histogram(
                    cells if whole else cells[self.mark_known(s, t, kinds)], kinds
                )
            return counts
        starts = np.arange(frames).reshape(-1, 1, 1, 1) * kinds
        for s in range(samples):
            codes = (self.cells[s] + starts)[self.mark_known(s, slice(None), kinds)]
            counts[s].flat = np.bincount(codes, minlength=frames * kinds)
        return counts


@dataclass(frozen=True, eq=False)
class Observations:
    """Runs of one automaton, and the edges and update scheme under which they are being read.

    Frames are `gap` steps apart. With `from_start`, a rule that looks back takes the first frame
    for the one before it, as a run does; otherwise its first step says nothing. Runs that were
    mended have the `recording` that they came from. Given `layers` and the frames' `times` belong
    to the runs as the user gave them, and only layered explanations read them.
    """

    states: States
    runs: tuple[ObservedRun, ...]
    edges: Edges
    scheme: UpdateScheme = field(default_factory=UpdateScheme)
    gap: int = 1
    from_start: bool = False
    recording: "Recording | None" = None
    layers: tuple[Layer, ...] = ()
    times: tuple[float, ...] | None = None

    @property
    def dims(self) -> int:
        """The number of axes of a frame."""
        return len(self.edges)

    @property
    def grid(self) -> Grid:
        """The first run's grid. An unknown edge is taken to be the commonest that is possible."""
        size = self.runs[0].cells.shape[::-1][: self.dims]
        return Grid(size, tuple(e or self.list_edges(axis)[0] for axis, e in enumerate(self.edges)))

    def list_edges(self, axis: int) -> list[Edge]:
        """Every edge that an axis can have, the likeliest first. Past a map lies more outside."""
        first, *others = (Edge("fixed", value) for value in self.states.values)
        outside = [] if self.states.outside is None else [Edge("fixed", self.states.outside)]
        is_tiled = not any(run.cells.shape[-1 - axis] % self.scheme.period for run in self.runs)
        return [
            *outside,
            *([Edge("periodic")] if is_tiled else []),
            first,
            Edge("reflect"),
            *others,
        ]

    @property
    def has_holes(self) -> bool:
        """Whether any cell was not seen."""
        return any(run.seen is not None for run in self.runs)

    @property
    def has_single_steps(self) -> bool:
        """Whether every run has just two frames."""
        return all(run.steps == 1 for run in self.runs)

    @property
    def has_pause(self) -> bool:
        """Whether the first run has two equal frames in a row, and changes after them."""
        is_equal = [np.array_equal(a, b) for a, b in pairwise(self.runs[0].cells[0])]
        return (True, False) in pairwise(is_equal)

    @property
    def as_given(self) -> "Observations":
        """The observations before any mending."""
        return self if self.recording is None else self.recording.given

    def looks_back(self, window: Window) -> bool:
        """Whether a rule on a window needs the frame before the one that it updates."""
        return PREVIOUS in self.scheme.find_footprint(window, self.dims)

    def list_samples(self) -> list[ObservedRun]:
        """Each run of each batch by itself."""
        return [run.crop(np.s_[s : s + 1,]) for run in self.runs for s in range(len(run.cells))]

    def with_runs(self, runs: Iterable[ObservedRun]) -> "Observations":
        """Other runs, read in the same way."""
        return replace(self, runs=tuple(runs))

    def with_edges(self, edges: Iterable[Edge | None]) -> "Observations":
        """The same runs, read with other edges."""
        return replace(self, edges=tuple(edges))

    def with_scheme(self, scheme: UpdateScheme) -> "Observations":
        """The same runs, read under another update scheme."""
        return replace(self, scheme=scheme)

    def wrap(self) -> "Observations":
        """The same runs, with every unknown edge taken as `grid` has it."""
        return self.with_edges(self.grid.edges)

    def forget_edges(self) -> "Observations":
        """The same runs, with every edge unknown."""
        return self.with_edges([None] * self.dims)

    def count_states(self) -> np.ndarray:
        """How many known cells of all frames are in each state."""
        totals = np.zeros(len(self.states) + 1)
        for run in self.runs:
            totals[: run.frequencies.shape[-1]] += run.frequencies.sum(axis=(0, 1))
        return totals[:-1]

    @cached_property
    def census(self) -> "Census":
        """How many cells there are, and what they cost without any rule."""
        counts = [run.frequencies[..., : len(self.states)] for run in self.runs]
        return Census(
            targets=sum(int(c[:, 1:].sum()) for c in counts),
            baseline_bits=sum(count_entropy_bits(c[:, 1:]) for c in counts),
            first_frame_bits=sum(count_entropy_bits(c[:, 0]) for c in counts),
        )


@dataclass(frozen=True, eq=False)
class Recording:
    """The observations as `given`, and the faults that lie between those and the mended runs.

    - `sources`: for each mended run, its sample among all those given, and its frames of that.
    - `errors`: the share of cells that went against the rule at each step, before mending.
    """

    given: Observations
    faults: tuple[Fault, ...]
    sources: tuple[tuple[int, np.ndarray], ...] = ()
    errors: tuple[float, ...] = ()

    def restore(self, mended: Observations) -> Observations:
        """The frames as they were given, with the cells that mended runs have for them."""
        if not self.sources:
            return mended
        whole = self.given.with_runs(
            ObservedRun(run.cells.copy(), None if run.seen is None else run.seen.copy())
            for run in self.given.runs
        )
        samples = whole.list_samples()
        copies = [(*source, run) for source, run in zip(self.sources, mended.runs, strict=True)]
        copies += [
            (it.run, np.array(it.frames[1:]), samples[it.run].crop(np.s_[:, a : a + 1]))
            for it in self.faults
            for a in it.frames[: it.kind == "repeat"]
        ]
        for sample, frames, run in copies:
            samples[sample].cells[:, frames] = run.cells
            if (seen := samples[sample].seen) is not None:
                seen[:, frames] = True
        return whole.with_runs(
            ObservedRun(run.cells) if np.all(run.seen) else run for run in whole.runs
        )

    @property
    def lasting(self) -> tuple[Fault, ...]:
        """The faults that concern all frames, and are already mended in those `given`."""
        return tuple(fault for fault in self.faults if fault.kind in ("time-last", "stuck"))

    @property
    def has_breaks(self) -> bool:
        """Whether any run was split."""
        return any(fault.frames and fault.kind != "repeat" for fault in self.faults)


@dataclass(frozen=True)
class Census:
    """The known cells after each run's first frame, which are what a rule has to explain.

    `baseline_bits` codes them by each frame's own state frequencies, given free. An explanation
    that takes more is no explanation. `first_frame_bits` codes the first frames likewise.
    """

    targets: int
    baseline_bits: float
    first_frame_bits: float


def _count_histogram(cells: np.ndarray, kinds: int) -> np.ndarray:
    if kinds <= 8:
        return np.array([np.count_nonzero(cells == index) for index in range(kinds)])
    return np.bincount(cells.ravel(), minlength=kinds)

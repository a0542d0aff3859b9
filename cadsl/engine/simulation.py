"""The run loop: a spec's automaton stepped from its start, on a finite or an infinite grid."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cache
from math import prod
from time import perf_counter

import numpy as np

from cadsl.engine.allocation import find_allocation_period, make_allocation_planes
from cadsl.engine.fallback import find_fallback
from cadsl.engine.finite import FiniteGrid
from cadsl.engine.infinite.grid import InfiniteGrid
from cadsl.engine.layered.values import measure_world
from cadsl.engine.rounding import round_down_to_power
from cadsl.engine.snapshot import Snapshot
from cadsl.engine.start import make_first_snapshot, size_grid
from cadsl.engine.world import Backend, World, make_sample_places
from cadsl.model import limits
from cadsl.model.automaton import SWEEPS
from cadsl.model.cells.pattern import Pattern
from cadsl.model.cells.quadtree import Quadtree
from cadsl.model.errors import CadslError
from cadsl.model.expr import Expr
from cadsl.model.grid import Box, Grid, format_size
from cadsl.model.neighborhood import CENTRE, Offset
from cadsl.model.program import lower
from cadsl.model.rule import find_layered_measure
from cadsl.model.spec import PatternStart, Spec

_CHUNK_BYTES = 1 << 24
"""The frames that are recorded at a time, where a run is streamed."""
_FIRST_STRETCH_CELLS = 1 << 30
_STRETCH_SECONDS = 0.5
"""A stretch cannot be interrupted. The first is sized by its updates, and later ones by time."""
_CELL_SECONDS = 8e-9
"""A stretch lasts at least this long for each cell, so that packing the grid is a small part."""


@cache
def _load_native() -> Backend:
    from cadsl.engine.native.backend import advance

    return advance


class Simulation:
    """A run in progress. Cells are state indices `[s, z, y, x]`, and frames `[s, t, z, y, x]`.

    `samples` defaults to as many as the start has, and `backend` to the native one. `previous` is
    the frame before the start, for rules that read it. A run given `resume` ignores the start.
    `on_step` is told the step whenever a stretch of work ends, which is about twice a second.
    """

    def __init__(
        self,
        spec: Spec,
        samples: int | None = None,
        first_sample: int = 0,
        backend: Backend | None = None,
        previous: np.ndarray | None = None,
        resume: Snapshot | None = None,
    ) -> None:
        automaton, grid = spec.automaton, size_grid(spec)
        if resume is None:
            numbers = range(first_sample, first_sample + (samples or spec.samples))
            resume = make_first_snapshot(spec, grid, numbers, previous)
        elif isinstance(resume.cells, tuple):
            grid = Grid(resume.cells[0].shape[::-1][: grid.dims], grid.edges)
        self.automaton = automaton if grid is automaton.grid else replace(automaton, grid=grid)
        check_scheme_fits(automaton.update.scheme, grid)
        self.seed, self.samples = resume.seed, resume.samples
        self.on_step: Callable[[int], object] | None = None
        is_measured = bool(spec.measures or spec.expectations) and not grid.is_infinite
        self._keeps_previous = is_measured and spec.measures_change
        self._previous: np.ndarray | None = None
        self._kept: dict[int, tuple[Snapshot, np.ndarray | None]] = {}
        backend = backend or find_fallback()
        self._start, self._backend = spec.start, backend or _load_native()
        self._grid = self._open_grid(resume)
        slow = automaton.update.scheme in SWEEPS or automaton.layered_feature or backend is not None
        self._has_estimate = not (slow or grid.is_infinite)
        cells = len(self.samples) * prod(grid.size)
        self._stretch = max(1, _FIRST_STRETCH_CELLS // (cells * (1 if self._has_estimate else 256)))
        self._seconds = max(_STRETCH_SECONDS, cells * _CELL_SECONDS)

    def _open_grid(self, snapshot: Snapshot) -> FiniteGrid | InfiniteGrid:
        kind = InfiniteGrid if self.automaton.grid.is_infinite else FiniteGrid
        return kind(self.automaton, self._backend, snapshot)

    @property
    def step(self) -> int:
        """The steps taken since the start."""
        return self._grid.step

    @property
    def box(self) -> Box:
        """What `cells` covers: a finite grid whole, or the live part of an infinite one."""
        return self._find_occupied() or self._grid.least_box()

    @property
    def origin(self) -> Offset:
        """The x, y and z of the first of `cells`."""
        return self.box.corner

    @property
    def background(self) -> int:
        """The state index beyond `box`."""
        return self._grid.store.background[0] if isinstance(self._grid, InfiniteGrid) else 0

    @property
    def cells(self) -> np.ndarray:
        """The current frame. Do not write to it."""
        return self._grid.cells(self.box)

    @property
    def layers(self) -> Mapping[str, np.ndarray]:
        """The variable layers as they stand, each `[s, z, y, x]`. Do not write to them."""
        return self.snapshot().layers if self.automaton.layers else {}

    @property
    def world(self) -> World:
        """A finite grid as a back end takes it for the coming step."""
        assert isinstance(self._grid, FiniteGrid)
        planes = self.allocation()
        return replace(self._grid.world, allocation=None if planes is None else planes[None])

    def measure(self, measures: Sequence[Expr]) -> list[np.ndarray]:
        """Any of the spec's measures now, for each sample. Until a step, `previous` is `cells`."""
        if not isinstance(self._grid, FiniteGrid):
            raise CadslError(f"an infinite grid cannot hold {find_layered_measure(measures)}")
        previous = self.cells if self._previous is None else self._previous
        return measure_world(self.automaton, measures, replace(self._grid.world, previous=previous))

    @property
    def allocation_period(self) -> int | None:
        """The steps after which the allocation repeats, or None if it has no short cycle."""
        return find_allocation_period(self.automaton)

    def snapshot(self) -> Snapshot:
        """All that another `Simulation` needs to go on from here."""
        return self._grid.snapshot()

    def fork(self) -> "Simulation":
        """A twin that goes on from here by itself."""
        twin = copy(self)
        twin._grid, twin._kept = self._open_grid(self.snapshot()), dict(self._kept)
        return twin

    def keep_frame_of(self, twin: "Simulation") -> None:
        """Remember where a twin has got to, so that advancing to just that step takes no work."""
        self._kept[twin.step] = twin.snapshot(), twin._previous

    def pattern(self, sample: int = 0) -> Pattern:
        """The live cells of one sample of the batch, placed by their corner on the grid."""
        if isinstance(self._grid, FiniteGrid):
            return Pattern.of_array(self.cells[sample], CENTRE)
        self._check_finite_pattern()
        return Pattern.of_cells(*self.list_live_cells(sample), CENTRE, CENTRE).crop()

    def list_live_cells(self, sample: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """The x, y and z of the cells that differ from an infinite background, and their states."""
        assert isinstance(self._grid, InfiniteGrid)
        cells = self._grid.store.cells()
        live = cells.indices[:, 0] != cells.background[0]
        live &= cells.places[:, 0] == self.samples[sample]
        return cells.places[live, 1:], cells.indices[live, 0]

    def make_tree(self) -> Quadtree:
        """The live cells of a lone sample of 1 or 2 dimensions. HashLife's are not expanded."""
        self._check_finite_pattern()
        if isinstance(self._grid, InfiniteGrid) and (tree := self._grid.make_tree()):
            return tree
        pattern = self.pattern()
        places = pattern.places.array + (pattern.corner or CENTRE)
        return Quadtree.of_cells(places[:, :2], pattern.indices.array)

    def _check_finite_pattern(self) -> None:
        if self.background:
            raise CadslError(
                f"at step {self.step} the infinite background is not in the first state, "
                "so the live cells make no finite pattern"
            )

    def allocation(self, box: Box | None = None, step: int | None = None) -> np.ndarray | None:
        """Rule indices `[s or 1, z, y, x]`, by default those of `cells` for the coming step."""
        if not lower(self.automaton).is_allocated:
            return None
        box, step = box or self.box, self.step if step is None else step
        places = make_sample_places(len(self.samples), self.samples.start) + np.r_[0, box.corner]
        times = range(step, step + 1)
        return make_allocation_planes(self.automaton, self.seed, places, box.size[::-1], times)[0]

    def advance(self, steps: int) -> None:
        """Step on, in stretches short enough to be interrupted and to show progress."""
        if steps and (kept := self._kept.pop(self.step + steps, None)):
            self._grid, self._previous = self._open_grid(kept[0]), kept[1]
            return None
        if isinstance(self._grid, InfiniteGrid):
            return self._grid.advance(steps, self.on_step)
        end = self.step + steps
        if steps > self._stretch and self._has_estimate:
            self._stretch, self._has_estimate = self._estimate_stretch(steps), False
        while self.step < end:
            stretch, began = min(self._stretch, end - self.step), perf_counter()
            if self._keeps_previous:
                self._grid.advance(stretch - 1)
                self._previous = self.cells
            self._grid.advance(1 if self._keeps_previous else stretch)
            if stretch == self._stretch:
                pace = stretch * self._seconds / (perf_counter() - began)
                self._stretch = max(1, round_down_to_power(pace))
            if self.on_step:
                self.on_step(self.step)
        return None

    def advance_to(self, step: int) -> None:
        """Step on until so many steps have been taken since the start."""
        self.advance(step - self.step)

    def _estimate_stretch(self, steps: int) -> int:
        """The steps that the native back end expects to take in the time of one stretch."""
        from cadsl.engine.native.backend import estimate_step_seconds

        assert isinstance(self._grid, FiniteGrid)
        seconds = estimate_step_seconds(lower(self.automaton), self._grid.world, steps)
        return max(1, int(self._seconds / seconds)) if seconds else 1

    def extent(self, steps: int, every: int = 1) -> Box:
        """The box around the frames of the coming steps. An infinite grid runs ahead to find it."""
        if isinstance(self._grid, FiniteGrid):
            return self.box
        scout, box = self._open_grid(self.snapshot()), self._find_occupied()
        for _ in range(steps // every):
            scout.advance(every)
            box = box.join(scout.box()) if box else scout.box()
        return box or scout.least_box()

    def record(self, steps: int, every: int = 1) -> np.ndarray:
        """Step on, and return the current frame and each `every`-th after it."""
        count, grid = steps // every + 1, self._grid
        if isinstance(grid, FiniteGrid) and self._records_whole(every) and steps <= self._stretch:
            limits.HISTORY_BYTES.check(grid.world.cells.size * count)
            return grid.record(steps)
        box = self.extent(steps, every)
        limits.HISTORY_BYTES.check(len(self.samples) * count * prod(box.size))
        frames, done = np.empty((len(self.samples), count, *box.size[::-1]), np.uint8), 0
        for chunk in self.chunks(steps, every, box):
            frames[:, done : done + chunk.shape[1]] = chunk
            done += chunk.shape[1]
        return frames

    def chunks(self, steps: int, every: int = 1, box: Box | None = None) -> Iterator[np.ndarray]:
        """What `record` returns, in pieces of bounded size. `box` is `extent`'s, if known."""
        box, end = box or self.extent(steps, every), self.step + steps
        per_chunk = max(1, _CHUNK_BYTES // (len(self.samples) * prod(box.size)))
        yield self._grid.cells(box)[:, None]
        while count := min(per_chunk, self._stretch // every + 1, (end - self.step) // every):
            if isinstance(self._grid, FiniteGrid) and self._records_whole(every):
                yield self._grid.record(count)[:, 1:]
            else:
                yield np.stack([self._take_frame_after(every, box) for _ in range(count)], axis=1)
            if self.on_step:
                self.on_step(self.step)
        self.advance_to(end)

    def _records_whole(self, every: int) -> bool:
        """Whether the back end may record a stretch of frames in one call."""
        return every == 1 and not self._keeps_previous and self.step + 1 not in self._kept

    def _take_frame_after(self, steps: int, box: Box) -> np.ndarray:
        self.advance(steps)
        return self._grid.cells(box)

    def _find_occupied(self) -> Box | None:
        """The live part of the grid and, at the start, all of the array that was given or drawn."""
        box = self._grid.box()
        if self.step or isinstance(self._grid, FiniteGrid) or isinstance(self._start, PatternStart):
            return box
        return Box.of_shape(self.automaton.grid.volume).join(box)


def check_scheme_fits(scheme: str, grid: Grid) -> None:
    """Refuse blocks or a checkerboard on a ring or torus with an odd side."""
    tiles = {"margolus": "Margolus blocks", "checkerboard": "a checkerboard"}.get(scheme)
    axes = zip(grid.size, grid.edges, strict=True)
    if tiles and any(side % 2 and edge.kind == "periodic" for side, edge in axes):
        raise CadslError(
            f"{tiles} cannot tile a periodic grid of {format_size(grid.size)}; make its sides even"
        )

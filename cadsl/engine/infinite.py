"""Infinite grids, and the choice among three ways to step them.

Sparse blocks serve every rule, and only those near a change are stepped. A lone pattern may also
be stepped densely while it is busy all over, or by HashLife while that is ahead.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from math import inf, prod
from time import thread_time
from typing import TYPE_CHECKING, Protocol

import numpy as np

from cadsl.engine import dense
from cadsl.engine.background import Background, advance_background, join_frames
from cadsl.engine.blocks import Blocks
from cadsl.engine.dense import DenseCells
from cadsl.engine.hashlife.handover import Handover
from cadsl.engine.hashlife.tree_cells import TreeCells
from cadsl.engine.snapshot import LiveCells, Snapshot
from cadsl.engine.stepper import Stepper
from cadsl.engine.windows import WindowRounds
from cadsl.engine.world import Backend
from cadsl.model import limits
from cadsl.model.automaton import Automaton
from cadsl.model.errors import CadslError, LimitError
from cadsl.model.grid import Box, Edge, Grid
from cadsl.model.neighborhood import CENTRE, make_offset
from cadsl.model.program import Program, lower
from cadsl.model.quadtree import Quadtree

if TYPE_CHECKING:
    from cadsl.engine.hashlife.universe import Universe

Store = Blocks | DenseCells | TreeCells

_FIRST_STRETCH = 256
"""A stretch is at most four times as long as the last, since the pattern may have grown."""

_STRETCH_SECONDS = 0.01, 0.5
"""Blocks are stepped in stretches that grow between these times. Each is a chance to hand over."""

_STRETCH_CELL_SECONDS = 3e-8
"""A stretch lasts at least this long for each stored cell, so that packing is a small part."""


class Rounds(Protocol):
    """A way to step blocks of `size` (x, y, z) cells, `round_steps` at a time."""

    size: np.ndarray
    round_steps: int

    def estimate_pace(self, cells: int) -> float:
        """A guess at the seconds for a step, if blocks of so many cells are all awake."""

    def advance(self, blocks: Blocks, step: int, steps: int) -> None:
        """Take some steps from time `step`."""


class InfiniteGrid:
    """A batch of grids, unbounded along at least one axis, that hold finitely many live cells."""

    def __init__(self, automaton: Automaton, backend: Backend, snapshot: Snapshot) -> None:
        grid, cells = automaton.grid, snapshot.cells
        background = cells.background if isinstance(cells, LiveCells) else (0,) * len(cells)
        closed = tuple(Edge() if edge.kind == "infinite" else edge for edge in grid.edges)
        self.program = lower(replace(automaton, grid=replace(grid, edges=closed)))
        _check_unbounded(self.program, grid, background)
        self.step, self.seed, self.samples = snapshot.step, snapshot.seed, snapshot.samples
        self._start, self._stepper = snapshot, Stepper(automaton, self.program, backend)
        self._infinite = np.array([e.kind == "infinite" for e in (*grid.edges, Edge(), Edge())][:3])
        self._volume, self._frames = grid.volume[::-1], len(background)
        self._is_on_zeros = not any(background)
        self._is_flat = grid.dims == self._infinite.sum() <= 2 and len(self.samples) == 1
        self._may_memoise = self._is_flat and _is_native(backend) and _is_memoisable(self.program)
        self._may_be_dense = self._may_memoise and _suits_dense_steps(self.program, background)
        self._handover, self._stretch, self._stretches = Handover(pace=0), _FIRST_STRETCH, 0
        self._is_memoising, self._known_cells, self._next_probe = False, 0, 0
        self._held: Store | None = self._hold(snapshot)

    def _hold(self, snapshot: Snapshot) -> Store:
        """The start as blocks, unless it has a better form already or lies too far out for them."""
        first = snapshot.cells[0] if isinstance(snapshot.cells, tuple) else None
        if self._may_be_dense and first is not None and first.size >= dense.LEAST_CELLS:
            return DenseCells(first[0, 0], (0, 0), self.samples.start)
        if snapshot.tree:
            return TreeCells(snapshot.tree, self.samples.start, self._frames)
        try:
            return Blocks(self._rounds.size, self._infinite, snapshot)
        except LimitError:
            if not (self._may_memoise and isinstance(cells := snapshot.cells, LiveCells)):
                raise
        background = int(join_frames(np.array(cells.background, np.uint8)))
        places, dims = cells.places[:, 1:3], self.program.dims
        limits.TREE_SIDE.check(2 * int(np.abs(places).max()))
        tree = Quadtree.of_cells(places, join_frames(cells.indices), dims, background)
        return TreeCells(tree, self.samples.start, self._frames)

    @cached_property
    def _rounds(self) -> Rounds:
        is_plane = self.program.dims == self._infinite.sum() == 2
        if is_plane and self._is_on_zeros and _is_native(self._stepper.backend):
            from cadsl.engine.native.sparse import make_packed_rounds
            from cadsl.engine.native.target import detect_host

            if rounds := make_packed_rounds(self.program, detect_host()):
                return rounds
        return WindowRounds(self._stepper, self.seed, self._infinite, self._volume)

    @cached_property
    def _universe(self) -> "Universe | None":
        from cadsl.engine.hashlife.universe import make_universe

        return make_universe(self.program)

    @property
    def store(self) -> Store:
        """The cells. Taking them out of HashLife's tables counts towards its time."""
        if self._held is None:
            assert self._universe
            began = thread_time()
            self._held = TreeCells(self._universe.export(), self.samples.start, self._frames)
            self._known_cells = self._held.stored_cells
            self._handover.record_hashlife(thread_time() - began)
        return self._held

    def advance(self, steps: int, on_step: Callable[[int], object] | None = None) -> None:
        """Step on in whichever way is ahead. `on_step` is told the step after each stretch."""
        end = self.step + steps
        if steps and not self._is_memoising:
            self._guess_pace()
        while self.step < end:
            if self._is_memoising:
                self._jump(end - self.step, steps)
            elif self._may_memoise and self._is_time_to_take_over(steps):
                self._take_over()
            else:
                self._take_stretch(end - self.step)
            if on_step:
                on_step(self.step)

    def _is_time_to_take_over(self, job: int) -> bool:
        cells = self.store.stored_cells
        if self._stretches != 1 and self._handover.is_time_to_take_over(job, cells):
            return self._handover.is_measured or not self._is_busy_start()
        if not isinstance(self.store, TreeCells):
            return False
        return not (self._handover.is_expansion_cheap(cells) and self._hand_back())

    def _is_busy_start(self) -> bool:
        """Whether the run starts as a soup, whose pace is cheaper to measure than to lose to."""
        if isinstance(self.store, TreeCells) or not (busy := self._make_dense()):
            return False
        self._held = busy
        return True

    def _take_over(self) -> None:
        universe, began = self._universe, thread_time()
        try:
            if universe:
                universe.load(self.store.make_tree())
        except LimitError:
            universe = None
        self._may_memoise = self._is_memoising = universe is not None
        self._known_cells = self.store.stored_cells
        self._handover.record_hashlife(thread_time() - began)

    def _guess_pace(self) -> None:
        if not self._handover.is_measured:
            self._handover.pace = self._rounds.estimate_pace(self.store.stored_cells)

    def _jump(self, most: int, job: int) -> None:
        """One jump of HashLife, unless it falls too far behind."""
        universe, handover = self._universe, self._handover
        assert universe
        steps, began = universe.choose_jump(self.step, most), thread_time()

        def is_behind(seconds: float) -> bool:
            return handover.is_time_to_hand_back(job, self._known_cells, steps, seconds)

        try:
            while not is_behind(thread_time() - began):
                if later := universe.work(self.step, steps):
                    universe.root, self._held, self.step = later, None, self.step + steps
                    return handover.record_hashlife(thread_time() - began, steps)
        except LimitError:
            self._may_memoise = False
            if not self._hand_back():
                raise
            return None
        seconds, cells = thread_time() - began, self._known_cells
        if (
            self.store.stored_cells > 2 * cells
        ):  # The pattern has grown, and blocks would be slower.
            self._guess_pace()
            if not is_behind(seconds):
                return handover.record_hashlife(seconds)
        handover.record_hashlife(seconds)
        if not self._hand_back():
            handover.pace = inf
        return None

    def _hand_back(self) -> bool:
        """Go on with blocks, if they can hold the pattern."""
        try:
            self._held = self._make_blocks()
        except LimitError:
            return False
        self._is_memoising, self._stretches = False, 0
        return True

    def _make_blocks(self) -> Blocks:
        if isinstance(store := self.store, Blocks):
            return store
        return Blocks(
            self._rounds.size, self._infinite, replace(self._start, tree=store.make_tree())
        )

    def _take_stretch(self, most: int) -> None:
        """Some steps without HashLife."""
        busy = self._make_dense()
        self._held = held = busy or self._make_blocks()
        steps = min(most, self._choose_stretch())
        began, end = thread_time(), self.step + steps
        if isinstance(held, Blocks):
            self._rounds.advance(held, self.step, steps)
            self.step = end
        while busy and self.step < end:
            busy, taken = busy.step_leg(self.program, end - self.step)
            self._held, self.step = busy, self.step + taken
        self._stretches += 1
        self._handover.record_blocks(max(thread_time() - began, 1e-6), steps)

    def _choose_stretch(self) -> int:
        """A power of 2, so that HashLife finds the times aligned if it takes over again."""
        handover, cells = self._handover, self.store.stored_cells
        shortest, longest = _STRETCH_SECONDS
        seconds = min(max(shortest, handover.block_seconds / 2), longest)
        seconds = max(seconds, cells * _STRETCH_CELL_SECONDS)
        fitting = int(min(seconds / handover.pace, 4 * self._stretch))
        self._stretch = max(1 << fitting.bit_length() >> 1, self._rounds.round_steps)
        return self._stretch

    def _make_dense(self) -> DenseCells | None:
        """The pattern's box, if most of it is busy."""
        store = self.store
        if not self._may_be_dense or store.stored_cells < dense.LEAST_CELLS:
            return None
        if self.step < self._next_probe:
            return store if isinstance(store, DenseCells) else None
        self._next_probe = self.step + dense.STEPS_PER_PROBE
        if not isinstance(store, DenseCells):
            box = self.box()
            most = min(dense.MOST_CELLS, store.stored_cells / dense.LEAST_SHARE)
            if box is None or prod(box.size) > most:
                return None
            cells = store.dense(box, self.samples)[0, 0]
            store = DenseCells(cells, box.corner[:2], self.samples.start)
        return (
            store if store.array.size <= dense.MOST_CELLS and store.is_busy(self.program) else None
        )

    def box(self) -> Box | None:
        """The smallest box around the live cells that spans the finite axes, if there are any."""
        if (extent := self.store.extent()) is None:
            return None
        low, high = extent
        size = np.where(self._infinite, high - low + 1, self._volume)
        return Box(make_offset(*(low * self._infinite)), make_offset(*size))

    def least_box(self) -> Box:
        """The box that stands for a grid with no live cells."""
        return Box(CENTRE, make_offset(*np.where(self._infinite, 1, self._volume)))

    def cells(self, box: Box) -> np.ndarray:
        """State indices `[s, z, y, x]` in a box that holds every live cell."""
        try:
            limits.CELLS.check(len(self.samples) * prod(box.size))
        except CadslError as error:
            error.message += (
                "; a pattern this spread out can be written with -o FILE.rle or FILE.mc"
            )
            raise
        return self.store.dense(box, self.samples)

    def make_tree(self) -> Quadtree | None:
        """The current frame of a lone sample as a tree, if every axis is infinite."""
        if not self._is_flat:
            return None
        tree = self.store.make_tree()
        return Quadtree.of_levels(tree.leaves.astype(np.uint8), tree.branches, tree.corner)

    def snapshot(self) -> Snapshot:
        """All that the run needs to go on."""
        return Snapshot(self.store.cells(), self.samples, self.step, self.seed)


def _is_native(backend: Backend) -> bool:
    from cadsl.engine.native.backend import advance

    return backend is advance


def _is_memoisable(program: Program) -> bool:
    """Whether equal squares have equal futures, wherever and whenever they occur."""
    is_uniform = not (program.is_random or program.is_allocated)
    return is_uniform and program.planes <= {"state", "previous", "phase"}


def _suits_dense_steps(program: Program, background: Background) -> bool:
    is_plain = program.dims == 2 and program.planes <= {"state"}
    is_empty = not any((*background, *advance_background(program, background, 1)))
    return is_plain and is_empty and max(program.reach) <= dense.LONGEST_REACH


def _check_unbounded(program: Program, grid: Grid, background: Background) -> None:
    if program.is_sweep:
        raise CadslError(f"`update {program.scheme}` visits every cell, so it needs a finite grid")
    walls = {program.states.index(edge.state or 0) for edge in grid.edges if edge.kind == "fixed"}
    if walls and (any(walls) or any(advance_background(program, background, 1))):
        raise CadslError(
            "beside an infinite axis, a fixed edge must hold the first state, "
            "and a region of that state must stay as it is"
        )

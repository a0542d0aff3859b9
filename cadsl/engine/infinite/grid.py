"""Infinite grids, which take turns between direct steps and HashLife."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from math import inf, prod
from time import thread_time
from typing import TYPE_CHECKING

import numpy as np

from cadsl.engine.background import Background, advance_background
from cadsl.engine.hashlife.handover import Handover
from cadsl.engine.infinite.blocks import Blocks
from cadsl.engine.infinite.dense import DenseCells
from cadsl.engine.infinite.direct import CellStore, DirectSteps, is_native
from cadsl.engine.infinite.tree_cells import TreeCells
from cadsl.engine.snapshot import LiveCells, Snapshot
from cadsl.engine.stepper import Stepper
from cadsl.engine.world import Backend
from cadsl.model import limits
from cadsl.model.automaton import Automaton
from cadsl.model.cells.quadtree import Quadtree
from cadsl.model.errors import CadslError, LimitError
from cadsl.model.grid import Box, Edge, Grid, list_edge_indices, mark_axes
from cadsl.model.neighborhood import CENTRE, make_offset
from cadsl.model.program import Program, lower

if TYPE_CHECKING:
    from cadsl.engine.hashlife.universe import Universe


class InfiniteGrid:
    """A batch of grids, unbounded along at least one axis, that hold finitely many live cells."""

    def __init__(self, automaton: Automaton, backend: Backend, snapshot: Snapshot) -> None:
        grid, cells = automaton.grid, snapshot.cells
        background = cells.background if isinstance(cells, LiveCells) else (0,) * len(cells)
        closed = tuple(Edge() if edge.kind == "infinite" else edge for edge in grid.edges)
        self.program = lower(replace(automaton, grid=replace(grid, edges=closed)))
        _check_unbounded(self.program, grid, background)
        self.step, self.seed, self.samples = snapshot.step, snapshot.seed, snapshot.samples
        self._infinite = np.array(mark_axes(grid.edges, "infinite"), bool)
        self._volume, self._frames = grid.volume[::-1], len(background)
        stepper = Stepper(automaton, self.program, backend)
        self._direct = DirectSteps(stepper, self._infinite, snapshot, background)
        self._fits_tree = grid.dims == self._infinite.sum() <= 2 and len(self.samples) == 1
        self._may_memoise = self._fits_tree and is_native(backend) and self.program.is_uniform
        self._handover, self._is_memoising = Handover(), False
        self._held: CellStore | None = self._hold(snapshot)
        """The cells, or None if only HashLife's universe has them."""

    def _hold(self, start: Snapshot) -> CellStore:
        if start.tree:
            return TreeCells(start.tree, self.samples.start, self._frames)
        try:
            return self._direct.hold(start)
        except LimitError:  # The cells may lie too far out for blocks.
            if self._may_memoise and isinstance(start.cells, LiveCells):
                return TreeCells.of_cells(start.cells, self.program.dims)
            raise

    @cached_property
    def _universe(self) -> "Universe | None":
        from cadsl.engine.hashlife.universe import make_universe

        return make_universe(self.program)

    @property
    def store(self) -> CellStore:
        """The cells. Taking them out of the universe counts towards HashLife's time."""
        if self._held is None:
            assert self._universe
            began = thread_time()
            self._held = TreeCells(self._universe.make_tree(), self.samples.start, self._frames)
            self._handover.record_hashlife(thread_time() - began)
        return self._held

    def advance(self, steps: int, on_step: Callable[[int], object] | None = None) -> None:
        """Step on in whichever way is ahead. `on_step` is told the step after each stretch."""
        end, self._handover.job = self.step + steps, steps
        while self.step < end:
            if self._is_memoising:
                self._jump(end - self.step)
            else:
                self._note_size()
                if not (self._may_memoise and self._is_hashlife_due() and self._take_over()):
                    self._take_stretch(end - self.step)
            if on_step:
                on_step(self.step)

    def _note_size(self) -> None:
        store = self.store
        guess, is_busy = self._direct.estimate_pace(store), isinstance(store, DenseCells)
        self._handover.record_size(store.stored_cells, guess, is_busy)

    def _is_hashlife_due(self) -> bool:
        handover = self._handover
        if isinstance(self.store, TreeCells):
            stays = handover.is_time_to_take_over() or not handover.is_expansion_cheap()
            return stays or not self._hand_back()
        if not handover.is_time_to_take_over():
            return False
        if not handover.is_measured and (busy := self._direct.find_busy_box(self.store, self.step)):
            self._held = busy  # A soup's pace is cheaper to measure than to lose to.
            return False
        return True

    def _take_over(self) -> bool:
        """Go on with HashLife, if it can hold the rule and the pattern."""
        try:
            if universe := self._universe:
                began = thread_time()
                universe.load(self.store.make_tree(), self._handover.choose_first_jump())
                self._handover.record_hashlife(thread_time() - began)
        except (LimitError, MemoryError):
            universe = None
        self._may_memoise = self._is_memoising = universe is not None
        return self._is_memoising

    def _hand_back(self) -> bool:
        """Go on with blocks, if they can hold the pattern."""
        try:
            self._held = self._direct.make_blocks(self.store)
        except LimitError:
            return False
        self._is_memoising = False
        return True

    def _jump(self, most: int) -> None:
        """One jump of HashLife, unless it falls too far behind or outgrows its memory."""
        universe, handover = self._universe, self._handover
        assert universe
        steps, began = universe.choose_jump(self.step, most), thread_time()
        try:
            while not self._is_behind(steps, thread_time() - began):
                if later := universe.work(self.step, steps):
                    universe.root, self._held, self.step = later, None, self.step + steps
                    handover.record_hashlife(thread_time() - began, steps)
                    return
        except (LimitError, MemoryError):
            if not self._hand_back():
                raise
            self._may_memoise = False
            del self._universe
            return
        handover.record_hashlife(thread_time() - began)
        if not self._hand_back():
            handover.pace = inf

    def _is_behind(self, steps: int, seconds: float) -> bool:
        """Whether to give up a jump, once it is known how large the pattern has grown."""
        if not self._handover.is_time_to_hand_back(steps, seconds):
            return False
        self._note_size()
        return self._handover.is_time_to_hand_back(steps, seconds)

    def _take_stretch(self, most: int) -> None:
        """Some direct steps."""
        direct = self._direct
        busy = direct.find_busy_box(self.store, self.step)
        self._held = held = busy or direct.make_blocks(self.store)
        steps = min(most, max(self._handover.choose_stretch(), direct.rounds.round_steps))
        began, end = thread_time(), self.step + steps
        if isinstance(held, Blocks):
            direct.rounds.advance(held, self.step, steps)
            self.step = end
        while busy and self.step < end:
            busy, taken = busy.advance_in_margin(self.program, end - self.step)
            self._held, self.step = busy, self.step + taken
        self._handover.record_stretch(thread_time() - began, steps)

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
            error.message += "; a pattern this spread out can be written as RLE or macrocell "
            error.message += "(-o FILE.rle, -o FILE.mc)"
            raise
        return self.store.dense(box, self.samples)

    def make_tree(self) -> Quadtree | None:
        """The current frame of a lone sample as a tree, if every axis is infinite."""
        if not self._fits_tree:
            return None
        tree = self.store.make_tree()
        return Quadtree.of_levels(tree.leaves.astype(np.uint8), tree.branches, tree.corner)

    def snapshot(self) -> Snapshot:
        """All that the run needs to go on."""
        return Snapshot(self.store.cells(), self.samples, self.step, self.seed)


def _check_unbounded(program: Program, grid: Grid, background: Background) -> None:
    if program.is_sweep:
        raise CadslError(f"`update {program.scheme}` visits every cell, so it needs a finite grid")
    walls = list_edge_indices([edge for edge in grid.edges if edge.kind == "fixed"], program.states)
    if walls and (any(walls) or any(advance_background(program, background, 1))):
        raise CadslError(
            "beside an infinite axis, a fixed edge must hold the first state, "
            "and a region of that state must stay as it is"
        )

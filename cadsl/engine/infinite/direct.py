"""Stepping an infinite grid without memoising: in blocks, or densely while it is busy all over."""

from functools import cached_property
from math import prod
from typing import Protocol

import numpy as np

from cadsl.engine.background import Background, advance_background
from cadsl.engine.infinite import dense
from cadsl.engine.infinite.blocks import Blocks
from cadsl.engine.infinite.dense import DenseCells
from cadsl.engine.infinite.tree_cells import TreeCells
from cadsl.engine.infinite.windows import WindowRounds
from cadsl.engine.snapshot import Snapshot
from cadsl.engine.stepper import Stepper
from cadsl.engine.world import Backend
from cadsl.model.grid import Box
from cadsl.model.neighborhood import make_offset
from cadsl.model.program import Program

CellStore = Blocks | DenseCells | TreeCells
"""The forms in which an infinite grid holds its cells. All are read in the same way."""


class Rounds(Protocol):
    """A way to step blocks of `size` (x, y, z) cells, `round_steps` at a time."""

    size: np.ndarray
    round_steps: int

    def estimate_pace(self, cells: int) -> float:
        """A guess at the seconds for a step, if blocks of so many cells are all awake."""

    def advance(self, blocks: Blocks, step: int, steps: int) -> None:
        """Take some steps from time `step`."""


class DirectSteps:
    """Puts the cells of one run in the form that suits them. `infinite` marks x, y and z."""

    def __init__(
        self, stepper: Stepper, infinite: np.ndarray, start: Snapshot, background: Background
    ) -> None:
        self._stepper, self._infinite, program = stepper, infinite, stepper.program
        self._seed, self._samples = start.seed, start.samples
        is_plane = program.dims == infinite.sum() == 2 and is_native(stepper.backend)
        self._may_be_packed = is_plane and not any(background) and _is_plain(program)
        is_near = max(program.reach) <= dense.LONGEST_REACH
        self._may_be_dense = self._may_be_packed and len(start.samples) == 1 and is_near
        self._next_probe = 0

    @cached_property
    def rounds(self) -> Rounds:
        """Rounds in generated code if the program has them, or else in windows."""
        if self._may_be_packed:
            from cadsl.engine.infinite.packed import make_packed_rounds
            from cadsl.engine.native.target import detect_host

            if rounds := make_packed_rounds(self._stepper.program, detect_host()):
                return rounds
        volume = self._stepper.automaton.grid.volume[::-1]
        return WindowRounds(self._stepper, self._seed, self._infinite, volume)

    def estimate_pace(self, store: CellStore) -> float:
        """A guess at the seconds for a step, if all the cells that are stored are awake."""
        share = dense.LEAST_SHARE if isinstance(store, DenseCells) else 1
        return share * self.rounds.estimate_pace(store.stored_cells)

    def hold(self, start: Snapshot) -> Blocks | DenseCells:
        """A start as blocks or, if it is a large array, as it is."""
        cells = start.cells
        if self._may_be_dense and isinstance(cells, tuple) and cells[0].size >= dense.LEAST_CELLS:
            return DenseCells(cells[0][0, 0], (0, 0), self._samples.start)
        return Blocks(self.rounds.size, self._infinite, self._samples, cells)

    def make_blocks(self, store: CellStore) -> Blocks:
        """The same cells as blocks. A pattern that is too large or too far out is refused."""
        if isinstance(store, Blocks):
            return store
        cells = TreeCells(store.make_tree(), self._samples.start, len(store.background))
        return Blocks(self.rounds.size, self._infinite, self._samples, cells)

    def find_busy_box(self, store: CellStore, step: int) -> DenseCells | None:
        """The box around the cells, if most of it is busy."""
        if not self._may_be_dense or store.stored_cells < dense.LEAST_CELLS:
            return None
        if step < self._next_probe:
            return store if isinstance(store, DenseCells) else None
        self._next_probe = step + dense.STEPS_PER_PROBE
        if not isinstance(store, DenseCells):
            if (extent := store.extent()) is None:
                return None
            box = Box(make_offset(*extent[0]), make_offset(*(extent[1] - extent[0] + 1)))
            if prod(box.size) > min(dense.MOST_CELLS, store.stored_cells / dense.LEAST_SHARE):
                return None
            cells = store.dense(box, self._samples)[0, 0]
            store = DenseCells(cells, box.corner[:2], self._samples.start)
        is_small = store.stored_cells <= dense.MOST_CELLS
        return store if is_small and store.is_busy(self._stepper.program) else None


def is_native(backend: Backend) -> bool:
    """Whether a run may use generated code."""
    from cadsl.engine.native.backend import advance

    return backend is advance


def _is_plain(program: Program) -> bool:
    """Whether a program reads only states, and leaves empty space empty."""
    if not program.is_uniform or not program.planes <= {"state"}:
        return False
    return not any(advance_background(program, (0,), 1))

"""Infinite grids: sparse blocks of cells, of which only those near a change are stepped."""

from dataclasses import replace
from math import prod
from typing import Protocol

import numpy as np

from cadsl.engine.background import Background, advance_background
from cadsl.engine.blocks import Blocks
from cadsl.engine.snapshot import LiveCells, Snapshot
from cadsl.engine.stepper import Stepper
from cadsl.engine.windows import WindowRounds
from cadsl.engine.world import Backend
from cadsl.model import limits
from cadsl.model.automaton import Automaton
from cadsl.model.errors import CadslError
from cadsl.model.grid import Box, Edge, Grid
from cadsl.model.neighborhood import CENTRE, make_offset
from cadsl.model.program import Program, lower


class Rounds(Protocol):
    """A way to step blocks of `size` (x, y, z) cells."""

    size: np.ndarray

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
        infinite = np.array([edge.kind == "infinite" for edge in (*grid.edges, Edge(), Edge())][:3])
        rounds = None
        if grid.dims == infinite.sum() == 2 and not any(background):
            rounds = _make_native_rounds(self.program, backend)
        stepper = Stepper(automaton, self.program, backend)
        self._rounds = rounds or WindowRounds(stepper, self.seed, infinite, grid.volume[::-1])
        self.blocks = Blocks(self._rounds.size, infinite, snapshot)

    def advance(self, steps: int) -> None:
        """Step on."""
        self._rounds.advance(self.blocks, self.step, steps)
        self.step += steps

    def box(self) -> Box | None:
        """The smallest box around the live cells that spans the finite axes, if there are any."""
        blocks = self.blocks
        if (extent := blocks.extent()) is None:
            return None
        low, high = extent
        size = np.where(blocks.infinite, high - low + 1, blocks.size)
        return Box(make_offset(*(low * blocks.infinite)), make_offset(*size))

    def least_box(self) -> Box:
        """The box that stands for a grid with no live cells."""
        return Box(CENTRE, make_offset(*np.where(self.blocks.infinite, 1, self.blocks.size)))

    def cells(self, box: Box) -> np.ndarray:
        """State indices `[s, z, y, x]` in a box that holds every live cell."""
        try:
            limits.CELLS.check(len(self.samples) * prod(box.size))
        except CadslError as error:
            error.message += "; a pattern this spread out can be written as RLE (-o FILE.rle)"
            raise
        return self.blocks.dense(box, self.samples)

    def snapshot(self) -> Snapshot:
        """All that the run needs to go on."""
        return Snapshot(self.blocks.cells(), self.samples, self.step, self.seed)


def _make_native_rounds(program: Program, backend: Backend) -> Rounds | None:
    """Rounds in generated code, if that is the back end and it has them for this 2-D program."""
    from cadsl.engine.native.backend import advance
    from cadsl.engine.native.sparse import make_packed_rounds
    from cadsl.engine.native.target import detect_host

    return make_packed_rounds(program, detect_host()) if backend is advance else None


def _check_unbounded(program: Program, grid: Grid, background: Background) -> None:
    if program.is_sweep:
        raise CadslError(f"`update {program.scheme}` visits every cell, so it needs a finite grid")
    walls = {program.states.index(edge.state or 0) for edge in grid.edges if edge.kind == "fixed"}
    if walls and (any(walls) or any(advance_background(program, background, 1))):
        raise CadslError(
            "beside an infinite axis, a fixed edge must hold the first state, "
            "and a region of that state must stay as it is"
        )

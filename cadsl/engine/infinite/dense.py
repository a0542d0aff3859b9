"""A pattern that is busy nearly all over its box, stepped as a finite grid around that box.

Blocks pay for their margins and run on one thread. They win only by what they can skip.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cadsl.engine import reference
from cadsl.engine.infinite.tree_cells import TreeCells
from cadsl.engine.snapshot import LiveCells
from cadsl.engine.world import World
from cadsl.model.cells.quadtree import Quadtree, split_squares
from cadsl.model.grid import Box
from cadsl.model.program import Program

LEAST_CELLS, MOST_CELLS = 1 << 18, 1 << 28
"""In a smaller box the margins and calls outweigh the gain. A larger is not worth its copies."""

LEAST_SHARE = 0.4
"""About what a cell costs on a finite grid, against one in a block that is awake."""

LONGEST_REACH = 16
"""A wider rule would take too long to probe."""

STEPS_PER_PROBE = 128
"""A probe costs as much as tens of steps, so short jobs go on in the form that they are in."""

_SQUARE = 32
_PROBES = 4
"""So many squares along each axis are stepped on trial, to tell how much of a box is busy."""

_MARGIN_SHARE = 1 / 24
"""The margin, against the side of the box. It weighs idle cells against repacking."""

_CALL_SECONDS = 0.3
"""The steps within one margin cannot be interrupted."""


@dataclass(frozen=True, eq=False)
class DenseCells:
    """State indices `[y, x]` of one `sample` from `corner` (x, y), on a plane of the first state.

    They are read as those of `Blocks` are.
    """

    array: np.ndarray
    corner: tuple[int, int]
    sample: int
    background = (0,)

    @property
    def stored_cells(self) -> int:
        """The cells in the array."""
        return self.array.size

    def extent(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The least and the greatest x, y and z of the live cells."""
        x, y = (np.flatnonzero(self.array.max(axis=axis)) + self.corner[axis] for axis in (0, 1))
        return (np.array([x[0], y[0], 0]), np.array([x[-1], y[-1], 0])) if len(x) else None

    def dense(self, box: Box, samples: range) -> np.ndarray:
        """The states in a box, as `[s, z, y, x]`."""
        return self._cut(np.array(box.corner[:2]), np.array(box.size[:2]))[None, None]

    def _cut(self, corner: np.ndarray, size: np.ndarray) -> np.ndarray:
        """Only the rim is cleared, since memory that comes as zeros is slow to touch."""
        cut, first = np.empty(size[::-1], np.uint8), (corner - self.corner)[::-1]
        low, high = (-first).clip(0, cut.shape), (self.array.shape - first).clip(0, cut.shape)
        cut[: low[0]] = cut[high[0] :] = cut[:, : low[1]] = cut[:, high[1] :] = 0
        if (low < high).all():
            cut[*map(slice, low, high)] = self.array[*map(slice, low + first, high + first)]
        return cut

    def make_tree(self) -> Quadtree:
        """The same cells as a tree."""
        first = np.array(self.corner) // _SQUARE
        counts = -(-np.add(self.corner, self.array.shape[::-1]) // _SQUARE) - first
        squares = split_squares(self._cut(first * _SQUARE, counts * _SQUARE)[None], _SQUARE)
        places = np.indices(counts[::-1])[::-1].reshape(2, -1).T + first
        return Quadtree.of_leaves(places, squares.reshape(-1, _SQUARE, _SQUARE))

    def cells(self) -> LiveCells:
        """Every live cell."""
        return TreeCells(self.make_tree(), self.sample, frames=1).cells()

    def is_busy(self, program: Program) -> bool:
        """Whether enough of the array changes within two steps, which leaves most ash as it was."""
        rim = 2 * max(program.reach)
        side = _SQUARE + 2 * rim
        if min(self.array.shape) < _PROBES * side:
            return False
        rows, columns = (
            (np.arange(_PROBES) * 2 + 1) * (length - side) // (2 * _PROBES)
            for length in self.array.shape
        )
        squares = sliding_window_view(self.array, (side, side))[np.ix_(rows, columns)]
        before = squares.reshape(-1, 1, side, side)
        after = reference.advance(program, World(before), 2)[0].cells
        changes = (before != after)[:, 0, rim : side - rim, rim : side - rim]
        return changes.any(axis=(1, 2)).mean() > LEAST_SHARE

    def advance_in_margin(self, program: Program, most: int) -> tuple["DenseCells", int]:
        """The cells after as many steps as a fresh margin allows, and the number of those."""
        from cadsl.engine.native import backend

        if (extent := self.extent()) is None:
            return self, most
        low, high = (end[:2] for end in extent)
        size, reach = high - low + 1, np.array(program.reach[:2])
        if seconds := backend.estimate_step_seconds(program, World(self.array[None, None]), most):
            most = max(1, min(most, int(_CALL_SECONDS / seconds)))
        safe = min(most, max(8, int(size.min() * _MARGIN_SHARE / max(1, *reach))))
        corner = low - safe * reach
        cells = self._cut(corner, size + 2 * safe * reach)
        world = backend.advance_surrounded(program, World(cells[None, None]), safe, most)
        x, y = corner.tolist()
        return DenseCells(world.cells[0, 0], (x, y), self.sample), world.step

"""The cells of a quadtree, read as those of `Blocks` are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cadsl.engine.background import Background, join_frames, split_frames
from cadsl.engine.snapshot import LiveCells
from cadsl.model import limits
from cadsl.model.cells.quadtree import Quadtree
from cadsl.model.grid import Box

_BLOCK_SIDE = 32


@dataclass(frozen=True)
class TreeCells:
    """The tree of one `sample`, whose cells hold so many `frames`."""

    tree: Quadtree
    sample: int
    frames: int

    @classmethod
    def of_cells(cls, cells: LiveCells, dims: int) -> "TreeCells":
        """The tree of a lone sample's cells, of which there is at least one."""
        places, background = cells.places[:, 1:3], join_frames(cells.background)
        limits.TREE_SIDE.check(2 * int(np.maximum(places, ~places).max()))
        tree = Quadtree.of_cells(places, join_frames(cells.indices), dims, int(background))
        return cls(tree, int(cells.places[0, 0]), len(cells.background))

    @property
    def background(self) -> Background:
        """The state index of each frame beyond the live cells."""
        return tuple(split_frames(np.array(self.tree.background), self.frames).tolist())

    @cached_property
    def stored_cells(self) -> int:
        """About the cells that blocks would store."""
        side = max(_BLOCK_SIDE, self.tree.leaf_side)
        return self.tree.count_squares(side) * side ** self.tree.branches[0].shape[1]

    def make_tree(self) -> Quadtree:
        """The tree."""
        return self.tree

    def cells(self) -> LiveCells:
        """Every cell that differs from the background."""
        limits.LISTED_CELLS.check(self.tree.population)
        places, cells = self.tree.list_cells()
        places = np.insert(places, 0, self.sample, axis=1)
        return LiveCells(places, split_frames(cells, self.frames), self.background)

    def extent(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The least and the greatest x, y and z of the cells not in the background's state."""
        return self.tree.find_extent(self.tree.leaves.astype(np.uint8) != self.background[0])

    def dense(self, box: Box, samples: range) -> np.ndarray:
        """The states in a box that holds every live cell, as `[s, z, y, x]`."""
        tree, states = self.tree, self.tree.leaves.astype(np.uint8)
        _, rows, side = states.shape
        first, (left, top) = np.divmod(np.subtract(box.corner[:2], tree.corner), side)
        width, height, _ = box.size
        counts = -(-(left + width) // side), -(-(top + height) // rows)
        places, leaves = tree.list_leaves()
        places -= first
        inside = ((places >= 0) & (places < counts)).all(axis=1)
        canvas = np.full((counts[1], rows, counts[0], side), self.background[0], np.uint8)
        canvas[places[inside, 1], :, places[inside, 0]] = states[leaves[inside]]
        cells = canvas.reshape(len(samples), 1, counts[1] * rows, -1)
        return np.ascontiguousarray(cells[..., top : top + height, left : left + width])

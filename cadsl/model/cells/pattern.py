"""Patterns: a few live cells in a box that may be far too large to store."""

from dataclasses import dataclass, field, replace
from functools import partial
from math import prod

import numpy as np

from cadsl.model import limits
from cadsl.model.arrays import DeferredArray, FrozenArray
from cadsl.model.cells.quadtree import Quadtree
from cadsl.model.grid import pad_shape
from cadsl.model.neighborhood import CENTRE, Offset, make_offset


@dataclass(frozen=True)
class Pattern:
    """The cells of a box of `size` (x, y, z) that are not in the first state.

    `places` is `[n, 3]`: x, y and z from the box's first corner. `indices` is `[n]`: their state
    indices. `corner` is where the box lies on the grid, or None to centre it. A pattern with a
    `tree`, which is placed from the same first corner, lists its cells only if they are asked for.
    """

    size: Offset
    places: FrozenArray
    indices: FrozenArray
    corner: Offset | None = None
    tree: Quadtree | None = field(default=None, compare=False)

    @classmethod
    def of_tree(cls, tree: Quadtree) -> "Pattern":
        """The live cells of a tree in their smallest box, where the tree has them."""
        if (extent := tree.find_extent()) is None:
            return cls.of_cells(np.zeros((0, 3)), np.zeros(0), (0, 0, 1), CENTRE)
        low, high = extent
        tree = tree.move(-low[0], -low[1])
        places, indices = (DeferredArray(partial(_list_cells, tree, part)) for part in (0, 1))
        return cls(make_offset(*(high - low + 1)), places, indices, make_offset(*low), tree)

    @classmethod
    def of_cells(
        cls, places: np.ndarray, indices: np.ndarray, size: Offset, corner: Offset | None = None
    ) -> "Pattern":
        """The pattern with these live cells."""
        limits.PATTERN_CELLS.check(len(indices))
        cells = FrozenArray(np.asarray(places, np.int64).reshape(-1, 3))
        return cls(size, cells, FrozenArray(np.asarray(indices, np.uint8)), corner)

    @classmethod
    def of_array(cls, indices: np.ndarray, corner: Offset | None = None) -> "Pattern":
        """The pattern in a frame of state indices with 1 to 3 axes."""
        box = indices.reshape(pad_shape(indices.shape))
        limits.PATTERN_CELLS.check(int(np.count_nonzero(box)))
        live = np.nonzero(box)
        return cls.of_cells(
            np.column_stack(live[::-1]), box[live], make_offset(*box.shape[::-1]), corner
        )

    @property
    def population(self) -> int:
        """The number of live cells."""
        return self.tree.population if self.tree else len(self.indices.array)

    @property
    def highest_index(self) -> int:
        """The last state that any cell is in."""
        return int((self.tree.leaves if self.tree else self.indices.array).max(initial=0))

    def dense(self) -> np.ndarray:
        """The whole box as state indices, `[z, y, x]`."""
        limits.CELLS.check(prod(self.size))
        box = np.zeros(self.size[::-1], np.uint8)
        box[tuple(self.places.array.T[::-1])] = self.indices.array
        return box

    def fill_box(self) -> "Pattern":
        """The pattern with the other cells of its box listed too, so that they cover a soup."""
        limits.PATTERN_CELLS.check(prod(self.size))
        places = np.indices(self.size[::-1]).reshape(3, -1)[::-1].T
        return Pattern.of_cells(places, self.dense().ravel(), self.size, self.corner)

    def crop(self) -> "Pattern":
        """The live cells in reading order in their smallest box, with the corner moved to suit."""
        if not self.population:
            return replace(self, size=(0, 0, 0))
        places = self.places.array
        low, high, order = places.min(axis=0), places.max(axis=0), np.lexsort(places.T)
        corner = self.corner and make_offset(*(low + self.corner))
        size = make_offset(*(high - low + 1))
        return Pattern.of_cells(places[order] - low, self.indices.array[order], size, corner)


def _list_cells(tree: Quadtree, part: int) -> np.ndarray:
    limits.PATTERN_CELLS.check(tree.population)
    return tree.list_cells()[part]

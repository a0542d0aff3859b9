"""Patterns: a few live cells in a box that may be far too large to store."""

from dataclasses import dataclass, replace
from math import prod

import numpy as np

from cadsl.model import limits
from cadsl.model.arrays import FrozenArray
from cadsl.model.neighborhood import Offset, make_offset


@dataclass(frozen=True)
class Pattern:
    """The cells of a box of `size` (x, y, z) that are not in the first state.

    `places` is `[n, 3]`: x, y and z from the box's first corner. `indices` is `[n]`: their state
    indices. `corner` is where the box lies on the grid, or None to centre it.
    """

    size: Offset
    places: FrozenArray
    indices: FrozenArray
    corner: Offset | None = None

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
        box = indices.reshape((1,) * (3 - indices.ndim) + indices.shape)
        limits.PATTERN_CELLS.check(int(np.count_nonzero(box)))
        live = np.nonzero(box)
        return cls.of_cells(
            np.column_stack(live[::-1]), box[live], make_offset(*box.shape[::-1]), corner
        )

    @property
    def population(self) -> int:
        """The number of live cells."""
        return len(self.indices.array)

    def dense(self) -> np.ndarray:
        """The whole box as state indices, `[z, y, x]`."""
        limits.CELLS.check(prod(self.size))
        box = np.zeros(self.size[::-1], np.uint8)
        box[tuple(self.places.array.T[::-1])] = self.indices.array
        return box

    def filled(self) -> "Pattern":
        """The pattern with the other cells of its box listed too, so that they cover a soup."""
        limits.PATTERN_CELLS.check(prod(self.size))
        places = np.indices(self.size[::-1]).reshape(3, -1)[::-1].T
        return Pattern.of_cells(places, self.dense().ravel(), self.size, self.corner)

    def cropped(self) -> "Pattern":
        """The live cells in reading order in their smallest box, with the corner moved to suit."""
        if not self.population:
            return replace(self, size=(0, 0, 0))
        places = self.places.array
        low, high, order = places.min(axis=0), places.max(axis=0), np.lexsort(places.T)
        corner = self.corner and make_offset(*(low + self.corner))
        size = make_offset(*(high - low + 1))
        return Pattern.of_cells(places[order] - low, self.indices.array[order], size, corner)

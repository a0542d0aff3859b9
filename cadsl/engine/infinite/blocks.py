"""Sparse storage for infinite grids: equal blocks of cells, found by one integer key."""

from math import prod

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cadsl.engine.background import Background, join_frames, split_frames
from cadsl.engine.infinite.tree_cells import TreeCells
from cadsl.engine.snapshot import LiveCells
from cadsl.model import limits
from cadsl.model.cells.quadtree import Quadtree, split_squares
from cadsl.model.errors import LimitError
from cadsl.model.grid import Box

_LEAF_SIDE = 16
"""Blocks and trees are exchanged in squares of this side, which divides that of any block."""


class Blocks:
    """Blocks of `size` (x, y, z) cells, which span the whole of each finite axis.

    A key packs a block's sample and its coordinates on the infinite axes into bit fields, so the
    keys of neighboring blocks differ by constants. Slot 0 of `pool` holds the background, which
    stands for every block that is not stored.
    """

    def __init__(
        self,
        size: np.ndarray,
        infinite: np.ndarray,
        samples: range,
        cells: tuple[np.ndarray, ...] | LiveCells | TreeCells,
    ) -> None:
        self.size, self.infinite = size, infinite
        self._bits = min(40, (62 - samples.stop.bit_length()) // int(infinite.sum()))
        self._shifts = np.array([infinite.sum(), *(np.cumsum(infinite) - 1).clip(0)]) * self._bits
        self._bias = np.array([0, *infinite]) << (self._bits - 1)
        self.strides = np.array([1, *infinite]) << self._shifts
        if isinstance(cells, TreeCells):
            self._expand(cells)
        elif isinstance(cells, LiveCells):
            self._scatter(cells)
        else:
            self._lay(cells, samples.start)

    def _lay(self, frames: tuple[np.ndarray, ...], first_sample: int) -> None:
        """Cut up planes `[s, z, y, x]` that lie at the origin, on the first state."""
        self.background = (0,) * len(frames)
        samples, *volume = frames[0].shape
        z, y, x = size = self.size[::-1]
        nz, ny, nx = counts = -(-np.array(volume) // size)
        limits.CELLS.check(samples * prod((counts * size).tolist()))
        padded = np.zeros((len(frames), samples, *(counts * size)), np.uint8)
        for plane, frame in zip(padded, frames, strict=True):
            plane[:, *map(slice, volume)] = frame
        blocks = padded.reshape(-1, samples, nz, z, ny, y, nx, x).transpose(1, 6, 4, 2, 0, 3, 5, 7)
        alive = blocks.any(axis=(4, 5, 6, 7))
        coordinates = np.argwhere(alive) + np.array([first_sample, 0, 0, 0])
        self.replace(self.keys_of(coordinates), blocks[alive])

    def _scatter(self, cells: LiveCells) -> None:
        self.background = cells.background
        coordinates, within = np.divmod(cells.places, [1, *self.size])
        slots = self._make_slots(coordinates)
        self.pool[slots, :, within[:, 3], within[:, 2], within[:, 1]] = cells.indices

    def _expand(self, source: TreeCells) -> None:
        self.background, frames, sample = source.background, source.frames, source.sample
        tree = source.tree.resize_leaves(_LEAF_SIDE)
        limits.CELLS.check(tree.count_squares(_LEAF_SIDE) * tree.leaves[0].size)
        tree = tree.centre_on(*(at - at % _LEAF_SIDE for at in tree.centre))
        places, leaves = tree.list_leaves()
        rows = tree.leaves.shape[1]
        counts = self.size[:2] // (_LEAF_SIDE, rows)
        places, within = np.divmod(places + np.array(tree.corner) // _LEAF_SIDE, counts)
        slots = self._make_slots(np.insert(places, [0, 2], [sample, 0], axis=1))
        squares = self.pool.reshape(-1, frames, counts[1], rows, counts[0], _LEAF_SIDE)
        cells = np.moveaxis(split_frames(tree.leaves, frames), -1, 1)
        squares[slots, :, within[:, 1], :, within[:, 0]] = cells[leaves]

    def _make_slots(self, coordinates: np.ndarray) -> np.ndarray:
        """Start with blank blocks at these coordinates, which may repeat, and give each's slot."""
        self.check_range(coordinates)
        self.keys, inverse = np.unique(self.keys_of(coordinates), return_inverse=True)
        self.slots = np.arange(1, len(self.keys) + 1)
        self.pool = self._make_blank(len(self.keys) + 1)
        return inverse + 1

    @property
    def stored_cells(self) -> int:
        """The cells in all blocks."""
        return len(self.keys) * prod(self.size.tolist())

    def make_tree(self) -> Quadtree:
        """The tree of a lone sample on a line or a plane that is infinite throughout."""
        cells = join_frames(np.moveaxis(self.pool[self.slots, :, 0], 1, -1))
        squares = split_squares(cells, _LEAF_SIDE)
        rows, columns = squares.shape[1:3]
        within = np.indices((rows, columns))[::-1].reshape(2, -1).T
        places = self.coordinates_of(self.keys)[:, None, 1:3] * (columns, rows) + within
        background = int(join_frames(self.background))
        leaves = squares.reshape(-1, *squares.shape[3:])
        return Quadtree.of_leaves(places.reshape(-1, 2), leaves, background)

    def keys_of(self, coordinates: np.ndarray) -> np.ndarray:
        """Keys for rows of (sample, x, y, z), counted in blocks."""
        return (coordinates + self._bias) @ self.strides

    def coordinates_of(self, keys: np.ndarray) -> np.ndarray:
        """The inverse of `keys_of`."""
        masks = np.array([-1, *(self.infinite * ((1 << self._bits) - 1))])
        return ((keys[:, None] >> self._shifts) & masks) - self._bias

    def check_range(self, coordinates: np.ndarray) -> None:
        """Refuse blocks so far out that their keys, or their neighbors' keys, could overflow."""
        if len(coordinates) and np.abs(coordinates[:, 1:]).max() >= 1 << (self._bits - 2):
            reach = int(self.size[self.infinite].min()) << (self._bits - 2)
            raise LimitError(f"this infinite grid ends {reach:,} cells from its origin")

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The slot of each key, or 0 where no block is stored."""
        if not len(self.keys):
            return np.zeros(keys.shape, np.int64)
        places = self.keys.searchsorted(keys)
        return self.slots.take(places, mode="clip") * (self.keys.take(places, mode="clip") == keys)

    def store(self, keys: np.ndarray, slots: np.ndarray, blocks: np.ndarray) -> None:
        """Write blocks to the slots that `find` gave for their keys."""
        fresh = np.flatnonzero(slots == 0)
        if len(self.keys) + len(fresh) >= len(self.pool):
            self._repack(len(fresh) + len(self.keys) // 2 + 64, keep=slots)
            return self.store(keys, self.find(keys), blocks)
        if len(fresh):
            slots[fresh] = np.arange(len(self.keys) + 1, len(self.keys) + 1 + len(fresh))
            every = np.concatenate([self.keys, keys[fresh]])
            order = every.argsort(kind="stable")
            self.keys, self.slots = every[order], np.concatenate([self.slots, slots[fresh]])[order]
        self.pool[slots] = blocks
        return None

    def replace(self, keys: np.ndarray, blocks: np.ndarray) -> None:
        """Keep these blocks, and no others."""
        self.check_range(self.coordinates_of(keys))
        order = keys.argsort()
        self.keys, self.slots = keys[order], order + 1
        self.pool = self._make_blank(len(keys) + 1)
        self.pool[1:] = blocks

    def reset(self, background: Background) -> None:
        """Forget every block, and take a new background."""
        self.background = background
        self.keys = self.slots = np.zeros(0, np.int64)
        self.pool[0] = self._make_blank(1)

    def live(self) -> tuple[np.ndarray, np.ndarray]:
        """The keys and slots of the blocks that differ from the background."""
        alive = compare_blocks(self.pool[: len(self.keys) + 1], self.pool[:1])[self.slots]
        return self.keys[alive], self.slots[alive]

    def cells(self) -> LiveCells:
        """Every cell that differs from the background."""
        keys, slots = self.live()
        blocks = self.pool[slots]
        block, z, y, x = np.nonzero((blocks != self.pool[0]).any(axis=1))
        places = self.coordinates_of(keys)[block] * [1, *self.size]
        places[:, 1:] += np.column_stack([x, y, z])
        return LiveCells(places, blocks[block, :, z, y, x], self.background)

    def extent(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The least and the greatest x, y and z of the cells not in the background's state."""
        alive = self.pool[self.slots, 0] != self.background[0]
        corners = self.coordinates_of(self.keys)[:, 1:] * self.size
        ends = []
        for axis, others in enumerate([(1, 2), (1, 3), (2, 3)]):
            block, along = np.nonzero(alive.any(axis=others))
            if not len(block):
                return None
            along += corners[block, axis]
            ends.append((along.min(), along.max()))
        low, high = np.array(ends).T
        return low, high

    def dense(self, box: Box, samples: range) -> np.ndarray:
        """The states in a box that holds every live cell, as `[s, z, y, x]`."""
        cells = np.zeros((len(samples), *box.size[::-1]), np.uint8)
        if self.background[0]:
            cells[:] = self.background[0]
        size, limit = self.size[::-1], np.array(box.size[::-1])
        sample, x, y, z = (self.coordinates_of(self.keys) * [1, *self.size]).T
        sample, starts = sample - samples.start, np.column_stack([z, y, x]) - box.corner[::-1]
        inside = ((starts >= 0) & (starts + size <= limit)).all(axis=1)
        if inside.any():
            windows = sliding_window_view(cells, size, axis=(1, 2, 3), writeable=True)
            windows[sample[inside], *starts[inside].T] = self.pool[self.slots[inside], 0]
        low, high = starts.clip(0, limit), (starts + size).clip(0, limit)
        first, end = low - starts, high - starts
        for i in np.flatnonzero(~inside & (low < high).all(axis=1)):
            part = self.pool[self.slots[i], 0, *map(slice, first[i], end[i])]
            cells[sample[i], *map(slice, low[i], high[i])] = part
        return cells

    def _repack(self, room: int, keep: np.ndarray) -> None:
        """Drop the blocks that have died out, but for those in `keep`, and make room for more."""
        wanted = compare_blocks(self.pool[: len(self.keys) + 1], self.pool[:1])
        wanted[keep] = True
        kept = wanted[self.slots]
        self.keys, blocks = self.keys[kept], self.pool[self.slots[kept]]
        self.check_range(self.coordinates_of(self.keys))
        self.slots = np.arange(1, len(blocks) + 1)
        self.pool = self._make_blank(1 + len(blocks) + room)
        self.pool[1 : len(blocks) + 1] = blocks

    def _make_blank(self, count: int) -> np.ndarray:
        limits.CELLS.check(count * prod(self.size.tolist()))
        blocks = np.empty((count, len(self.background), *self.size[::-1]), np.uint8)
        blocks[:] = np.reshape(self.background, (-1, 1, 1, 1))
        return blocks


def compare_blocks(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Which blocks of `a` differ from their counterparts in `b`, compared eight cells at a time."""
    words = [blocks.reshape(len(blocks), -1).view(np.uint64) for blocks in (a, b)]
    return (words[0] != words[1]).any(axis=1)

"""Cells as a quadtree with shared nodes, which may hold far more than could be listed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cadsl.model import limits
from cadsl.model.arrays import find_unique_rows

LEAF_SIDE = 8


@dataclass(frozen=True, eq=False)
class Quadtree:
    """A square of cells whose first cell is at `corner` (x, y), on a uniform background.

    `leaves` is `[n, y, x]`, in cells. Each level of `branches` is `[n, 2, 2]`, in nodes of the
    level below it, and the lowest in leaves. Node 0 of every level, and no other, holds only the
    background. The root is the last node of the last level. The tree of a 1-D grid is binary: its
    leaves and branches have one row.
    """

    leaves: np.ndarray
    branches: tuple[np.ndarray, ...]
    corner: tuple[int, int]

    @classmethod
    def of_levels(
        cls, leaves: np.ndarray, branches: Sequence[np.ndarray], corner: tuple[int, int]
    ) -> "Quadtree":
        """The tree of levels in which other nodes than 0 may be empty too."""
        leaves, numbers = _drop_uniform(leaves, leaves[0, 0, 0])
        kept = []
        for level in branches:
            level, numbers = _drop_uniform(numbers[level])
            kept.append(level)
        return cls(leaves, tuple(kept), corner)

    @classmethod
    def of_leaves(cls, places: np.ndarray, cells: np.ndarray, background: int = 0) -> "Quadtree":
        """The tree, centred on the origin, of squares `[n, y, x]` at places counted in squares."""
        leaves, nodes = _drop_uniform(cells, background)
        places, nodes = places[nodes != 0], nodes[nodes != 0]
        depth = 1 + int(np.maximum(places, ~places).max(initial=0)).bit_length()
        rows = min(2, cells.shape[1])
        first = np.array([1, rows - 1]) << depth - 1
        places, branches = places + first, []
        for _ in range(depth):
            parents, inverse = _group_places(places >> 1)
            level = np.zeros((len(parents) + 1, rows, 2), np.int32)
            level[inverse + 1, places[:, 1] & 1, places[:, 0] & 1] = nodes
            places, nodes = parents, np.arange(1, len(level))
            branches.append(level)
        x, y = (-first * cells.shape[2]).tolist()
        return cls(leaves, tuple(branches), (x, y))

    @classmethod
    def of_cells(
        cls, places: np.ndarray, cells: np.ndarray, dims: int = 2, background: int = 0
    ) -> "Quadtree":
        """The tree, centred on the origin, of some cells at `places` (x, y)."""
        squares, inverse = _group_places(places // LEAF_SIDE)
        shape = len(squares), LEAF_SIDE ** (dims - 1), LEAF_SIDE
        leaves = np.full(shape, background, cells.dtype)
        leaves[inverse, *(places % LEAF_SIDE).T[::-1]] = cells
        return cls.of_leaves(squares, leaves, background)

    @property
    def background(self) -> int:
        """The cell that fills the grid beyond the tree."""
        return int(self.leaves[0, 0, 0])

    @property
    def leaf_side(self) -> int:
        """The cells along a leaf."""
        return self.leaves.shape[2]

    @property
    def side(self) -> int:
        """The cells along the root."""
        return self.leaf_side << len(self.branches)

    @property
    def centre(self) -> tuple[int, int]:
        """The first cell of the root's last child."""
        half, rows = self.side // 2, self.branches[0].shape[1]
        return self.corner[0] + half, self.corner[1] + half * (rows - 1)

    @cached_property
    def population(self) -> int:
        """The number of cells that differ from the background."""
        return self._add_up(np.count_nonzero(self.leaves != self.background, axis=(1, 2)))

    def count_squares(self, side: int) -> int:
        """The number of places that have a node of this side, or the root, that is not empty."""
        height = min((side // self.leaf_side).bit_length() - 1, len(self.branches))
        nodes = (self.leaves, *self.branches)[height]
        return self._add_up(np.arange(len(nodes)).clip(max=1), height)

    def _add_up(self, counts: np.ndarray, height: int = 0) -> int:
        for level in self.branches[height:]:
            counts = counts.astype(object) if counts.max() >> 60 else counts
            counts = counts[level].sum(axis=(1, 2))
        return int(counts[-1])

    def find_extent(self, live: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray] | None:
        """The least and the greatest x, y and z of the cells of `leaves` that are `live`, if any.

        By default those are the cells that differ from the background.
        """
        live = self.leaves != self.background if live is None else live
        columns, rows = live.any(axis=1), live.any(axis=2)
        far, ends = 4 * self.side, []
        for sign in (1, -1):
            for axis, marks in enumerate((columns, rows)):
                least = np.where(marks, sign * np.arange(marks.shape[1]), far).min(axis=1)
                for height, level in enumerate(self.branches):
                    shifts = np.indices(level.shape[1:])[1 - axis] * (self.leaf_side << height)
                    least = (least[level] + sign * shifts).min(axis=(1, 2))
                if least[-1] >= self.side:
                    return None
                ends.append(self.corner[axis] + sign * int(least[-1]))
        return np.array([*ends[:2], 0]), np.array([*ends[2:], 0])

    def list_leaves(self) -> tuple[np.ndarray, np.ndarray]:
        """The x and y, in leaves from the corner, and the number of every leaf other than 0."""
        nodes, places = np.array([len(self.branches[-1]) - 1]), np.zeros((1, 2), np.int64)
        for level in reversed(self.branches):
            children = level[nodes]
            parent, y, x = np.nonzero(children)
            nodes, places = children[parent, y, x], 2 * places[parent] + np.column_stack([x, y])
        return places, nodes

    def list_cells(self) -> tuple[np.ndarray, np.ndarray]:
        """The x, y and z of every cell that differs from the background, and those cells."""
        squares, nodes = self.list_leaves()
        leaf, y, x = np.nonzero(self.leaves != self.background)
        sizes = np.bincount(leaf, minlength=len(self.leaves))
        counts = sizes[nodes]
        chosen = np.repeat(np.cumsum(sizes)[nodes] - np.cumsum(counts), counts)
        chosen += np.arange(len(chosen))
        places = np.zeros((len(chosen), 3), np.int64)
        for axis, within in enumerate((x, y)):
            firsts = squares[:, axis] * self.leaf_side + self.corner[axis]
            places[:, axis] = np.repeat(firsts, counts) + within[chosen]
        return places, self.leaves[leaf, y, x][chosen]

    def move(self, x: int, y: int) -> "Quadtree":
        """The same tree, so many cells further on."""
        return replace(self, corner=(self.corner[0] + int(x), self.corner[1] + int(y)))

    def pad(self) -> "Quadtree":
        """The same cells in the middle of a root of twice the side."""
        limits.TREE_SIDE.check(2 * self.side)
        *lower, top = self.branches
        rows = top.shape[1]
        grid = np.pad(top[-1:], ((0, 0), (rows - 1, rows - 1), (1, 1)))
        level, children = _drop_uniform(split_squares(grid, 2).reshape(-1, rows, 2))
        root, _ = _drop_uniform(children.reshape(1, rows, 2))
        padded = Quadtree(self.leaves, (*lower, level, root), self.corner)
        return padded.move(-self.side // 2, -self.side // 2 * (rows - 1))

    def resize_leaves(self, side: int) -> "Quadtree":
        """The same cells in leaves of another side, which is a power of 2."""
        tree = self
        while tree.leaf_side < side:
            tree = tree if len(tree.branches) > 1 else tree.pad()
            lowest, *upper = tree.branches
            tree = Quadtree(join_squares(tree.leaves[lowest]), tuple(upper), tree.corner)
        while tree.leaf_side > side:
            parts = split_squares(tree.leaves, tree.leaf_side // 2)
            leaves, nodes = _drop_uniform(parts.reshape(-1, *parts.shape[3:]), tree.background)
            tree = Quadtree(leaves, (nodes.reshape(parts.shape[:3]), *tree.branches), tree.corner)
        return tree

    def share_nodes(self) -> "Quadtree":
        """The same tree with equal nodes merged."""
        leaves, numbers = _merge_equal(self.leaves, self.background)
        branches = []
        for level in self.branches:
            merged, numbers = _merge_equal(numbers[level])
            branches.append(merged)
        return Quadtree(leaves, tuple(branches), self.corner)

    def centre_on(self, x: int, y: int) -> "Quadtree":
        """The same cells in a tree whose last quarter starts at (x, y).

        Each new node lies across 2 × 2 old ones, at an offset that is the same throughout a level.
        So the work goes with the number of nodes, and not of cells.
        """
        rows, tree = self.branches[0].shape[1], self
        dx, dy = x - self.centre[0], (y - self.centre[1]) * (rows - 1)
        if not (dx or dy):
            return self
        while tree.side < self.side + 2 * max(abs(dx), abs(dy)):
            tree = tree.pad()
        blocks = np.zeros((2, rows, 2), np.int32)
        blocks[1, int(dy < 0), int(dx < 0)] = len(tree.branches[-1]) - 1
        branches, side = [], tree.side
        for level in reversed(tree.branches):
            side //= 2
            grid = join_squares(level[blocks])[:, dy // side % 2 :, dx // side % 2 :]
            parts = [grid[:, i : i + rows, j : j + 2] for i in range(rows) for j in range(2)]
            blocks, numbers = _merge_equal(np.stack(parts, axis=1).reshape(-1, rows, 2))
            branches.append(numbers.reshape(-1, rows, 2))
        cells = join_squares(tree.leaves[blocks])[:, dy % side :, dx % side :]
        leaves = cells[:, : tree.leaves.shape[1], :side]
        return Quadtree.of_levels(leaves, branches[::-1], tree.corner).move(dx, dy)

    def lay_in_plane(self) -> "Quadtree":
        """The tree of a line as that of the plane's row 0. Any other tree stays as it is."""
        if self.branches[0].shape[1] == 2:
            return self
        leaves = np.pad(self.leaves, ((0, 0), (0, self.leaf_side - 1), (0, 0)))
        branches = tuple(np.pad(level, ((0, 0), (0, 1), (0, 0))) for level in self.branches)
        return Quadtree(leaves, branches, self.corner)


def join_squares(parts: np.ndarray) -> np.ndarray:
    """Grids of squares `[n, row, column, y, x]` as whole squares `[n, y, x]`."""
    count, rows, columns, height, width = parts.shape
    return parts.swapaxes(2, 3).reshape(count, rows * height, columns * width)


def split_squares(squares: np.ndarray, side: int) -> np.ndarray:
    """The inverse of `join_squares`, for parts of this side."""
    count, height, width = squares.shape
    rows = max(1, height // side)
    return squares.reshape(count, rows, height // rows, width // side, side).swapaxes(2, 3)


def _drop_uniform(nodes: np.ndarray, background: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """A level of the empty node and those that differ from it, and each node's number there."""
    kept = (nodes != background).any(axis=(1, 2))
    empty = np.full((1, *nodes.shape[1:]), background, nodes.dtype)
    return np.concatenate([empty, nodes[kept]]), np.cumsum(kept, dtype=np.int32) * kept


def _merge_equal(nodes: np.ndarray, background: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """`_drop_uniform`, with equal nodes made one."""
    distinct, inverse = find_unique_rows(nodes.reshape(len(nodes), -1))
    level, numbers = _drop_uniform(distinct.reshape(-1, *nodes.shape[1:]), background)
    return level, numbers[inverse]


def _group_places(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`find_unique_rows` for rows of x and y, which sorts them much sooner as numbers."""
    order = np.lexsort(places.T)
    ranked = places[order]
    is_new = np.ones(len(places), bool)
    is_new[1:] = (ranked[1:, 0] != ranked[:-1, 0]) | (ranked[1:, 1] != ranked[:-1, 1])
    inverse = np.empty(len(places), np.int64)
    inverse[order] = np.cumsum(is_new) - 1
    return ranked[is_new], inverse

"""Layered decision diagrams with shared nodes."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from cadsl.model import limits
from cadsl.model.arrays import find_unique_rows


class Diagram:
    """A function of several small integers, read one to a level.

    `levels[i][node, value]` is a node of the next level or, on the last level, the result. The
    root is node 0 of level 0. A diagram of one level is a plain look-up table.
    """

    def __init__(self, levels: Iterable[ArrayLike]) -> None:
        self.levels = tuple(np.array(level, np.int64, order="C") for level in levels)
        limits.DIAGRAM_ENTRIES.check(self.entries)
        for level in self.levels:
            level.flags.writeable = False

    @classmethod
    def of_table(cls, table: ArrayLike) -> "Diagram":
        """The smallest diagram of a table that has one axis for each input."""
        below = np.asarray(table, np.int64)
        levels: list[np.ndarray] = []
        for arity in reversed(below.shape):
            level, below = find_unique_rows(below.reshape(-1, arity))
            levels.insert(0, level)
        return cls(levels)

    @property
    def arities(self) -> tuple[int, ...]:
        """How many values each input takes."""
        return tuple(level.shape[1] for level in self.levels)

    @property
    def nodes(self) -> int:
        """The number of nodes on all levels."""
        return sum(len(level) for level in self.levels)

    @property
    def entries(self) -> int:
        """The number of branches of all nodes."""
        return sum(level.size for level in self.levels)

    def __call__(self, *inputs: ArrayLike) -> np.ndarray:
        """The results for arrays of inputs. An input out of range counts as the nearest in it."""
        node = np.zeros((), np.int64)
        for level, value in zip(self.levels, inputs, strict=True):
            node = descend(level, node, value)
        return node

    def table(self) -> np.ndarray:
        """Every result, with one axis for each input. Check first that this is small."""
        return self(*np.indices(self.arities, sparse=True))

    def reduce(self, results: np.ndarray | None = None) -> "Diagram":
        """This diagram with equal nodes merged, after replacing each result r by `results[r]`."""
        levels: list[np.ndarray] = []
        for level in reversed(self.levels):
            merged, results = find_unique_rows(level if results is None else results[level])
            levels.insert(0, merged)
        return Diagram(levels)

    @cached_property
    def _key(self) -> tuple[tuple[tuple[int, ...], bytes], ...]:
        return tuple((level.shape, level.tobytes()) for level in self.levels)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Diagram) and self._key == other._key

    def __repr__(self) -> str:
        return f"Diagram(arities={self.arities}, nodes={self.nodes})"


def descend(level: np.ndarray, nodes: np.ndarray, values: ArrayLike) -> np.ndarray:
    """Where the branches for `values` lead from `nodes` of one level."""
    return level[nodes, np.clip(values, 0, level.shape[1] - 1).astype(np.int64)]


def join_diagrams(diagrams: Sequence[Diagram]) -> tuple[Diagram, np.ndarray]:
    """One diagram that follows several over the same inputs at once.

    Its results are rows of the matrix returned with it, which has the results of the originals.
    """
    whole, *others = diagrams
    values, inverse = np.unique(whole.levels[-1], return_inverse=True)
    whole = Diagram([*whole.levels[:-1], inverse.reshape(whole.levels[-1].shape)])
    rows = values[:, None]
    for other in others:
        whole, left, right = _pair(whole, other)
        rows = np.column_stack([rows[left], right])
    return whole, rows


def _pair(a: Diagram, b: Diagram) -> tuple[Diagram, np.ndarray, np.ndarray]:
    left = right = np.zeros(1, np.int64)
    levels, entries = [], 0
    for level_a, level_b in zip(a.levels, b.levels, strict=True):
        entries += len(left) * level_a.shape[1]
        limits.DIAGRAM_ENTRIES.check(entries)
        width = level_b.max() + 1
        pairs, inverse = np.unique(level_a[left] * width + level_b[right], return_inverse=True)
        levels.append(inverse.reshape(len(left), -1))
        left, right = np.divmod(pairs, width)
    return Diagram(levels), left, right

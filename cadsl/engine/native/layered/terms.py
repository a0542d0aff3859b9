"""What is known of a pass's expressions before any code is written: types, precision and cost."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from cadsl.model.arrays import find_integer_type
from cadsl.model.evaluate import REAL, TESTS, find_bounds
from cadsl.model.expr import Apply, Const, Convolve, Draw, Expr, Table, walk
from cadsl.model.passes import Buffer

_FEWEST_LANES = 8
_LONG_OPERATION = 10
"""About how many instructions a draw, a look-up or a function such as `exp` takes."""

_SHORT_OPERATIONS = frozenset(["+", "-", "*", "neg", "abs", "min", "max", "if", *TESTS])


class Terms:
    """The nodes beneath some values, each with the plane that it is stored in, or else None.

    A real node is `sharp` if its last bit may decide a whole number, as in a comparison. It is then
    computed just as the reference does. A probability is not sharp.
    """

    def __init__(self, values: Sequence[tuple[Buffer | None, Expr]]) -> None:
        self.bounds: Mapping[Expr, tuple[int, int]] = find_bounds([value for _, value in values])
        deciding = [value for buffer, value in values if not (buffer and buffer.layer)]
        for node in self.bounds:
            if not self.is_real(node) and getattr(node, "op", "") != "threshold":
                deciding += node.children
        wholes = {node for node in self.bounds if not self.is_real(node)}
        self.sharp = frozenset(walk(deciding, wholes))
        self.streams = [node.stream for node in self.bounds if isinstance(node, Draw)]

    def is_real(self, node: Expr) -> bool:
        """Whether a node is no whole number."""
        return self.bounds[node] == REAL

    def find_type(self, *nodes: Expr) -> np.dtype:
        """The narrowest type that holds the values of all of some nodes."""
        if any(map(self.is_real, nodes)):
            return np.dtype(np.float64)
        lows, highs = zip(*(self.bounds[node] for node in nodes), strict=True)
        return find_integer_type(min(lows), max(highs))

    def estimate_cost(self, roots: Iterable[Expr], is_scalar: bool = False) -> int:
        """Roughly the instructions for one cell, or for as many as a vector has bytes."""
        return sum(
            _count_instructions(node) * (1 if is_scalar else self._measure_width(node))
            for node in walk(roots)
        )

    def choose_lanes(self, roots: Sequence[Expr], vector: int, most: int) -> int:
        """So many cells that a typical value fills a register or two, and few are spilled."""
        width = self.estimate_cost(roots) / max(self.estimate_cost(roots, is_scalar=True), 1)
        lanes = vector // (1 if width < 2.5 else 2 if width < 5 else 4)
        return min(max(lanes, _FEWEST_LANES), most)

    def _measure_width(self, node: Expr) -> int:
        return max(self.find_type(one).itemsize for one in (node, *node.children))


def count_most_lanes(width: int, vector: int) -> int:
    """The most cells that are worth computing at once in rows of some width."""
    return min(max(1 << (width - 1).bit_length(), _FEWEST_LANES), vector)


def _count_instructions(node: Expr) -> int:
    if isinstance(node, Const):
        return 0
    if isinstance(node, Convolve):
        return node.neighborhood.size
    is_long = isinstance(node, Apply) and node.op not in _SHORT_OPERATIONS
    return _LONG_OPERATION if is_long or isinstance(node, Draw) else 1 + isinstance(node, Table)

"""What is known of a pass's expressions before any code is written: types, precision and cost."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from cadsl.engine.rounding import round_up_to_power
from cadsl.model.arrays import find_integer_type
from cadsl.model.core.evaluate import REAL, TESTS, find_bounds
from cadsl.model.expr import Apply, Const, Convolve, Draw, Expr, Read, Table, walk
from cadsl.model.layered.passes import Buffer

_FEWEST_LANES = 8
_LONG_OPERATION = 10
"""About how many instructions a draw, a look-up or a function such as `exp` takes."""

_SHORT_OPERATIONS = frozenset(["+", "-", "*", "neg", "abs", "min", "max", "if", *TESTS])


_ROUGH_OPERATIONS = frozenset(["+", "-", "*", "neg", "abs", "min", "max", "if", "exp"])
"""These do not magnify small errors beyond the size of their terms, as a division may."""

_ROUGH_RANGE = (1e-20, 1e20)
"""Constants between these are safe in float32, and so are their reciprocals."""

HIGHEST_PRODUCT = 8
"""Whole powers up to this are multiplied out."""


class Terms:
    """The nodes beneath some values, each with the plane that it is stored in, or else None.

    A real node is `sharp` if its last bit may decide a whole number, as in a comparison. It is then
    computed just as the reference does. One that lies on the way from real layers to real layers,
    through tame operations alone, is `rough`, and takes float32. All others take float64.

    For a cell on its own, `is_scalar`, whole numbers have at least 32 bits.
    """

    def __init__(
        self, values: Sequence[tuple[Buffer | None, Expr]], is_scalar: bool = False
    ) -> None:
        self.is_scalar = is_scalar
        self.bounds: Mapping[Expr, tuple[int, int]] = find_bounds([value for _, value in values])
        self.streams = [node.stream for node in self.bounds if isinstance(node, Draw)]
        wholes = {node for node in self.bounds if not self.is_real(node)}
        deciding = [value for buffer, value in values if not (buffer and buffer.layer)]
        precise: list[Expr] = []
        for node in self.bounds:
            if node in wholes and getattr(node, "op", "") != "threshold":
                deciding += node.children
            elif getattr(node, "op", "") == "if":
                deciding.append(node.children[0])
            elif not _is_tame(node):
                precise += node.children
        self.sharp = frozenset(walk(deciding, wholes))
        barred = wholes.union(self.sharp, walk(precise, wholes))
        self.rough: set[Expr] = set()
        for node in self.bounds:
            is_fed = _reads_layer(node) or not self.rough.isdisjoint(node.children)
            if is_fed and node not in barred and _is_tame(node):
                self.rough.add(node)

    def is_real(self, node: Expr) -> bool:
        """Whether a node is no whole number."""
        return self.bounds[node] == REAL

    def find_type(self, *nodes: Expr) -> np.dtype:
        """The narrowest type that holds the values of all of some nodes."""
        if any(map(self.is_real, nodes)):
            return np.dtype(np.float32 if self.rough.issuperset(nodes) else np.float64)
        lows, highs = zip(*(self.bounds[node] for node in nodes), strict=True)
        dtype = find_integer_type(min(lows), max(highs))
        return np.dtype(np.int32) if self.is_scalar and dtype.itemsize < 4 else dtype

    def is_all_rough(self) -> bool:
        """Whether there are rough nodes, and no real ones that must be precise."""
        computed = (n for n in self.bounds if self.is_real(n) and not isinstance(n, Const))
        return bool(self.rough) and all(node in self.rough for node in computed)

    def estimate_cost(self, roots: Iterable[Expr], is_scalar: bool = False) -> int:
        """Roughly the instructions for one cell, or for as many as a vector has bytes."""
        return sum(
            _count_instructions(node) * (1 if is_scalar else self._measure_width(node))
            for node in walk(roots)
        )

    def choose_lanes(self, roots: Sequence[Expr], vector: int, most: int) -> int:
        """So many cells that a typical value fills a register or two, and few are spilled."""
        width = self.estimate_cost(roots) / max(self.estimate_cost(roots, is_scalar=True), 1)
        lanes = vector // (1 if width < 2 else 2 if width < 5 else 4)
        return min(max(lanes, _FEWEST_LANES), most)

    def _measure_width(self, node: Expr) -> int:
        nodes = [node] if node in self.rough else [node, *node.children]
        return max(self.find_type(one).itemsize for one in nodes)


def count_most_lanes(width: int, vector: int) -> int:
    """The most cells that are worth computing at once in rows of some width."""
    return min(max(round_up_to_power(width), _FEWEST_LANES), vector)


def _reads_layer(node: Expr) -> bool:
    return isinstance(node, Read | Convolve) and not (node.bounds or node.plane.startswith("@"))


def _is_tame(node: Expr) -> bool:
    """Whether float32 would do for an operation, if it does for its operands."""
    low, high = _ROUGH_RANGE
    if isinstance(node, Convolve):
        return low < max(map(abs, node.neighborhood.weight_range)) < high
    if not isinstance(node, Apply):
        return True
    constants = [arg.value for arg in node.args if isinstance(arg, Const)]
    if not all(low < abs(value) < high for value in constants if value):
        return False
    known = constants[-1] if isinstance(node.args[-1], Const) else 0
    if node.op == "^":
        return known in range(1, HIGHEST_PRODUCT + 1)
    return node.op in _ROUGH_OPERATIONS or (node.op == "/" and known != 0)


def _count_instructions(node: Expr) -> int:
    if isinstance(node, Const):
        return 0
    if isinstance(node, Convolve):
        return node.neighborhood.size
    is_long = isinstance(node, Apply) and node.op not in _SHORT_OPERATIONS
    return _LONG_OPERATION if is_long or isinstance(node, Draw) else 1 + isinstance(node, Table)

"""What core expressions mean: their values on NumPy arrays, and bounds on those values."""

from collections import Counter
from collections.abc import Callable, Container, Sequence
from itertools import product
from math import inf
from typing import Any

import numpy as np

from cadsl.model import limits
from cadsl.model.expr import (
    Apply,
    Const,
    Convolve,
    Coordinate,
    Count,
    Draw,
    Expr,
    Read,
    Table,
    Total,
    walk,
)
from cadsl.model.neighborhood import Neighborhood

DRAWS = 1 << 32
"""Random numbers are integers below this."""


def _wrap_truth(test: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args: np.asarray(test(*args), np.int64)


def _compute_threshold(probability: np.ndarray) -> np.ndarray:
    return np.rint(np.clip(np.nan_to_num(probability), 0, 1) * float(DRAWS)).astype(np.int64)


def _wrap_rounding(rounding: Callable[..., Any]) -> Callable[..., Any]:
    def round_to_whole(value: np.ndarray) -> np.ndarray:
        if value.dtype.kind != "f":
            return value
        return np.clip(np.nan_to_num(rounding(value)), -ROUNDED, ROUNDED).astype(np.int64)

    return round_to_whole


ROUNDED = (1 << 31) - 1
"""Rounding a real number gives no more than this, either way."""

ROUNDINGS: dict[str, Callable[..., Any]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round": lambda value: np.floor(value + 0.5),
}
COMPARISONS = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
TESTS = {**COMPARISONS, "and": np.logical_and, "or": np.logical_or, "not": np.logical_not}
REAL_OPERATIONS: dict[str, Callable[..., Any]] = {
    "/": np.true_divide,
    "^": np.float_power,
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "tanh": np.tanh,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "atan2": np.arctan2,
}
OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "//": np.floor_divide,
    "%": np.mod,
    "neg": np.negative,
    "abs": np.abs,
    "min": np.minimum,
    "max": np.maximum,
    "if": np.where,
    "threshold": _compute_threshold,
    **{op: _wrap_truth(test) for op, test in TESTS.items()},
    **{op: _wrap_rounding(rounding) for op, rounding in ROUNDINGS.items()},
    **REAL_OPERATIONS,
}
"""Both sides of an `if` are computed, so nothing here fails: an integer `// 0` or `% 0` is 0."""


def operate(node: Expr, args: Sequence[np.ndarray]) -> np.ndarray:
    """The value of a `Const`, `Apply` or `Table`, given the values of its children."""
    if isinstance(node, Const):
        limits.MAGNITUDE.check(abs(node.value) if isinstance(node.value, int) else 0)
        return np.asarray(node.value)
    if isinstance(node, Table):
        return node.diagram(*args)
    assert isinstance(node, Apply), node
    with np.errstate(all="ignore"):
        return np.asarray(OPERATIONS[node.op](*args))


def evaluate(
    roots: Sequence[Expr], read: Callable[[Any], np.ndarray], leaves: Container[Expr] = ()
) -> list[np.ndarray]:
    """The values of core expressions, as arrays that broadcast against each other.

    `read` supplies int64 values for the `leaves` and for whatever else is no operation.
    """
    nodes = walk(roots, leaves)
    uses = Counter([*roots, *(c for node in nodes if node not in leaves for c in node.children)])
    values: dict[Expr, np.ndarray] = {}
    for node in nodes:
        if node in leaves or not isinstance(node, Const | Apply | Table):
            values[node] = read(node)
            continue
        values[node] = operate(node, [values[child] for child in node.children])
        for child in node.children:
            uses[child] -= 1
            if not uses[child]:
                del values[child]
    return [values[root] for root in roots]


Bounds = tuple[Any, Any]
REAL: Bounds = (-inf, inf)
_RISING = ("exp", "log", "sqrt", "tanh")
_PARTIAL = ("log", "sqrt", "^", "/", "//", "%")


def find_bounds(roots: Sequence[Expr]) -> dict[Expr, Bounds]:
    """Integers between which each node of core expressions stays, or `REAL` for real numbers."""
    found: dict[Expr, Bounds] = {}
    for node in walk(roots):
        found[node] = low, high = _find_bounds(node, [found[child] for child in node.children])
        if high != inf:
            limits.MAGNITUDE.check(max(-low, high))
    return found


def find_total_bounds(total: Total) -> tuple[int, int]:
    """The least and the greatest value of a total."""
    return _find_weighted_bounds(total.neighborhood, min(total.scores), max(total.scores))


def _find_weighted_bounds(cells: Neighborhood, low: int, high: int) -> tuple[int, int]:
    negative, positive = cells.weight_range
    return positive * low + negative * high, positive * high + negative * low


def _find_bounds(node: Expr, args: list[Bounds]) -> Bounds:
    match node:
        case Const(value):
            return (value, value) if isinstance(value, int) else REAL
        case Total():
            return find_total_bounds(node)
        case Count(_, neighborhood):
            return neighborhood.weight_range
        case Table(_, diagram):
            return int(diagram.levels[-1].min()), int(diagram.levels[-1].max())
        case Coordinate(axis):
            return 0, DRAWS if axis == "t" else limits.GRID_SIDE.most
        case Apply(op, (value,)) if op in ROUNDINGS:
            return args[0] if args[0] != REAL else _find_rounded_bounds(op, value)
        case Read(_, bounds):
            return bounds or REAL
        case Convolve(_, (low, high), cells) if not cells.is_real:
            return _find_weighted_bounds(cells, low, high)
        case Draw():
            return 0, DRAWS - 1
    if not isinstance(node, Apply) or node.op not in OPERATIONS:
        return REAL
    if node.op in TESTS:
        return 0, 1
    if node.op == "threshold":
        return 0, DRAWS
    operands = args[1:] if node.op == "if" else args
    if node.op in REAL_OPERATIONS or REAL in operands:
        return REAL
    ends = _find_extremes(node.op, *operands[0], *operands[-1])
    return min(ends), max(ends)


def _find_rounded_bounds(op: str, value: Expr) -> Bounds:
    """Interval arithmetic through the real numbers beneath a rounding, which takes NaN to 0."""
    found: dict[Expr, Bounds] = {}
    for node in walk([value]):
        args = [found[child] for child in node.children]
        found[node] = find_interval(node, args)
    low, high = OPERATIONS[op](np.array(found[value], float)).tolist()
    if any(getattr(node, "op", None) in _PARTIAL and found[node] == REAL for node in found):
        return min(low, 0), max(high, 0)
    return low, high


def find_interval(node: Expr, args: list[Bounds]) -> Bounds:
    """Bounds on a node, whole or real, given those of its children. Only whole ones are ints."""
    if isinstance(node, Const):
        return node.value, node.value
    if isinstance(node, Apply) and node.op in ("sin", "cos"):
        return -1.0, 1.0
    if not isinstance(node, Apply) or node.op not in OPERATIONS or node.op in (*TESTS, "threshold"):
        return _find_bounds(node, args)
    op, operands = node.op, args[1:] if node.op == "if" else args
    (a, b), (c, d) = operands[0], operands[-1]
    is_whole = all(isinstance(end, int) for end in (a, b, c, d))
    if is_whole and op in ROUNDINGS:
        return a, b
    is_monotone = (op == "/" and not c <= 0 <= d) or (op == "^" and a >= 0)
    if op in _RISING or op in ROUNDINGS:
        ends = operate(node, [np.array([a, b], float)]).tolist()
    elif is_monotone:
        ends = operate(node, list(np.array([[a, a, b, b], [c, d, c, d]], float))).tolist()
    elif op in REAL_OPERATIONS or (op in ("//", "%") and not is_whole):
        return REAL
    else:
        ends = _find_extremes(op, a, b, c, d)
    if any(end != end for end in ends):
        return REAL
    stays_whole = is_whole or op in ROUNDINGS
    return (min(ends), max(ends)) if stays_whole else (float(min(ends)), float(max(ends)))


def _find_extremes(op: str, a: int, b: int, c: int, d: int) -> list[int]:
    """Values among which are the extremes of `op` on a..b and, if it is binary, c..d."""
    match op:
        case "+":
            return [a + c, b + d]
        case "-":
            return [a - d, b - c]
        case "*":
            return [a * c, a * d, b * c, b * d]
        case "//":
            divisors = [v for v in (c, d, -1, 0, 1) if c <= v <= d]
            return [u // v if v else 0 for u, v in product((a, b), divisors)]
        case "%":
            return [min(0, c + 1), max(0, d - 1)]
        case "neg":
            return [-a, -b]
        case "abs":
            return [abs(a), abs(b), max(a, -b, 0)]
        case "min":
            return [min(a, c), min(b, d)]
        case "max":
            return [max(a, c), max(b, d)]
    return [a, b, c, d]

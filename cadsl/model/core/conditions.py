"""Conditions: the weighted sums that are all a rule needs to know of a neighborhood."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import gcd, prod
from typing import NamedTuple

import numpy as np

from cadsl.model.core.evaluate import find_total_bounds
from cadsl.model.expr import Apply, Const, Expr, Plane, Total, walk
from cadsl.model.neighborhood import Offset

_CELLS_WORTH_TRACKING = 4096
"""Following each cell of a larger neighborhood would take longer than the run."""


@dataclass(frozen=True)
class Condition:
    """The sum of `factor * total` over its terms. Its *level* is that sum less `low`."""

    terms: tuple[tuple[int, Total], ...]

    @cached_property
    def low(self) -> int:
        """A bound below the sum."""
        return sum(min(f * end for end in find_total_bounds(total)) for f, total in self.terms)

    @cached_property
    def size(self) -> int:
        """The number of levels."""
        high = sum(max(f * end for end in find_total_bounds(total)) for f, total in self.terms)
        return high - self.low + 1

    def scores(self) -> dict[tuple[Plane, Offset], np.ndarray]:
        """For each cell read, what each index there adds to the sum."""
        found: dict[tuple[Plane, Offset], np.ndarray] = {}
        for factor, total in self.terms:
            for place, weight in total.neighborhood.weights.items():
                added = np.array(total.scores, np.int64) * (factor * weight)
                found[total.plane, place] = found.get((total.plane, place), 0) + added
        return found


class ConditionRead(NamedTuple):
    """How a node's value follows from a condition: `factor * sum + plus`."""

    condition: Condition
    factor: int = 1
    plus: int = 0

    def values(self) -> np.ndarray:
        """The node's value at each level of the condition."""
        return (np.arange(self.condition.size) + self.condition.low) * self.factor + self.plus


def find_readings(roots: Sequence[Expr]) -> dict[Expr, ConditionRead]:
    """The nodes at which core expressions read the grid, in order of first use.

    A sum of totals becomes one condition when that makes the table over all conditions smaller.
    """
    nodes = walk(roots)
    forms = _find_linear_forms(nodes)
    merged = {node: _make_reading(*forms[node]) for node in walk(roots, forms) if node in forms}
    return min(
        read_apart(nodes), merged, key=lambda found: prod(c.size for c in find_conditions(found))
    )


def read_apart(nodes: Sequence[Expr]) -> dict[Expr, ConditionRead]:
    """Each total among some nodes as a condition of its own."""
    return {n: ConditionRead(Condition(((1, n),))) for n in nodes if isinstance(n, Total)}


def find_conditions(found: dict[Expr, ConditionRead]) -> tuple[Condition, ...]:
    """The distinct conditions behind some readings."""
    return tuple(dict.fromkeys(reading.condition for reading in found.values()))


def count_table_entries(roots: Sequence[Expr]) -> int:
    """The size of a table of core expressions over their conditions."""
    return prod(condition.size for condition in find_conditions(find_readings(roots)))


_Linear = tuple[dict[Total, int], int]


def _find_linear_forms(nodes: list[Expr]) -> dict[Expr, _Linear]:
    """The nodes that are sums of multiples of totals plus a constant."""
    forms: dict[Expr, _Linear] = {}
    for node in nodes:
        match node:
            case Const(int(value)):
                forms[node] = {}, value
            case Total():
                forms[node] = {node: 1}, 0
            case Apply("+" | "-" | "neg" | "*", args) if all(arg in forms for arg in args):
                if (form := _combine(node.op, [forms[arg] for arg in args])) is not None:
                    forms[node] = form
    return {node: form for node, form in forms.items() if form[0]}


def _combine(op: str, args: list[_Linear]) -> _Linear | None:
    if op == "*":
        constant, other = sorted(args, key=lambda form: len(form[0]))
        if constant[0]:
            return None
        parts = [(constant[1], other)]
    else:
        parts = list(zip({"+": (1, 1), "-": (1, -1), "neg": (-1,)}[op], args, strict=True))
    if sum(len(terms) for _, (terms, _) in parts) > _CELLS_WORTH_TRACKING // 8:
        return None
    factors: dict[Total, int] = defaultdict(int)
    for sign, (terms, _) in parts:
        for total, factor in terms.items():
            factors[total] += sign * factor
    return {t: f for t, f in factors.items() if f}, sum(sign * plus for sign, (_, plus) in parts)


def _make_reading(terms: dict[Total, int], plus: int) -> ConditionRead:
    common = gcd(*terms.values()) * (1 if next(iter(terms.values())) > 0 else -1)
    return ConditionRead(Condition(tuple((f // common, t) for t, f in terms.items())), common, plus)


def compute_table_moves(
    conditions: Sequence[Condition],
) -> tuple[int, dict[tuple[Plane, Offset], np.ndarray]]:
    """A flat position in the conditions' table, as a start plus a move for each cell's index."""
    moves: dict[tuple[Plane, Offset], np.ndarray] = {}
    start = 0
    for axis, condition in enumerate(conditions):
        stride = prod(later.size for later in conditions[axis + 1 :])
        start -= stride * condition.low
        for cell, scores in condition.scores().items():
            moves[cell] = moves.get(cell, 0) + stride * scores
    return start, moves


def find_possible_levels(conditions: Sequence[Condition]) -> np.ndarray:
    """Which levels of the conditions can occur together, with one axis for each condition.

    Cells are added one at a time to the set of reachable table positions, which is held as the
    bits of one integer. Neighborhoods of thousands of cells are taken to reach every position.
    """
    shape = [condition.size for condition in conditions]
    totals = [total for condition in conditions for _, total in condition.terms]
    if any(total.neighborhood.size > _CELLS_WORTH_TRACKING for total in totals):
        return np.ones(shape, bool)
    start, moves = compute_table_moves(conditions)
    reached = 1
    for options in moves.values():
        least = int(options.min())
        start += least
        before, reached = reached, 0
        for move in set(options.tolist()):
            reached |= before << (move - least)
    packed = np.frombuffer((reached << start).to_bytes(prod(shape) // 8 + 1, "little"), np.uint8)
    return np.unpackbits(packed, count=prod(shape), bitorder="little").view(bool).reshape(shape)

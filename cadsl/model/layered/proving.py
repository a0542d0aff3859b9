"""Proving that a test on layers never holds: by narrowing intervals, or else by a table."""

from collections.abc import Sequence
from math import inf, nextafter

import numpy as np

from cadsl.model.core.decision import list_possible_values
from cadsl.model.core.evaluate import COMPARISONS, REAL, Bounds, find_bounds, find_interval
from cadsl.model.core.reduction import make_unknown
from cadsl.model.errors import LimitError
from cadsl.model.expr import Apply, Const, Count, Expr, Table, Total, walk
from cadsl.model.states import States

_ROUNDS = 3
"""Passes up and down an expression; further ones seldom narrow anything."""
_SPLITS = 6
"""How many `if`s deep a proof tries both branches."""
_MOST_VALUES = 1 << 12
"""A whole number with more values than this is not tabulated."""

_OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_NO, _YES, _MAYBE = (0, 0), (1, 1), (0, 1)


def is_impossible(test: Expr, states: States) -> bool:
    """Whether a core truth value is shown to be 0 whatever the planes hold."""
    if _refute(_Intervals(test), {test: _YES}, _SPLITS):
        return True
    rows = list_possible_rows([test], states)
    return rows is not None and not rows.any()


def list_possible_rows(roots: Sequence[Expr], states: States) -> np.ndarray | None:
    """Rows that include all the values that whole core expressions take, if they are few enough.

    Each reading of a layer varies freely, and so does each test on numbers too many to list.
    """
    bounds = find_bounds(roots)
    new: dict[Expr, Expr | None] = {}
    unknowns = 0
    for node, (low, high) in bounds.items():
        children = [new[child] for child in node.children]
        if isinstance(node, Const | Apply | Table | Total | Count) and None not in children:
            new[node] = node.with_children(list(filter(None, children)))
        elif high - low < _MOST_VALUES:
            unknowns += 1
            new[node] = make_unknown(unknowns, low, high)
        else:
            new[node] = None
    listed = list(filter(None, (new[root] for root in roots)))
    try:
        return list_possible_values(listed, states) if len(listed) == len(roots) else None
    except LimitError:
        return None


class _Intervals:
    """Bounds on each node of a test, narrowed from the leaves up and from the root down."""

    def __init__(self, test: Expr) -> None:
        self.nodes = walk([test])
        self.wholes = {node for node, bounds in find_bounds([test]).items() if bounds != REAL}
        self.known: dict[Expr, Bounds] = {}

    def narrow(self, assumed: dict[Expr, Bounds]) -> bool:
        """Work out the bounds under some assumptions. False means that those cannot all hold."""
        self.known = dict(assumed)
        for _ in range(_ROUNDS):
            for node in self.nodes:
                self._limit(node, *self._compute(node))
            for node in reversed(self.nodes):
                if isinstance(node, Apply):
                    self._pass_down(node)
            if any(low > high for low, high in self.known.values()):
                return False
        return True

    def _limit(self, node: Expr, low: float, high: float) -> None:
        before = self.known.get(node, REAL)
        if node not in self.wholes:
            low, high = float(low), float(high)
        self.known[node] = max(low, before[0]), min(high, before[1])

    def _compute(self, node: Expr) -> Bounds:
        args = [self.known[child] for child in node.children]
        if any(low > high for low, high in args):
            return REAL
        op = node.op if isinstance(node, Apply) else None
        truths = [_get_truth(arg) for arg in args]
        if op == "if" and truths[0] != _MAYBE:
            return args[1] if truths[0] == _YES else args[2]
        if op in ("and", "or"):
            return (min if op == "and" else max)(truths)
        if op == "not":
            return 1 - truths[0][1], 1 - truths[0][0]
        if op in COMPARISONS:
            return int(not _can_hold(_OPPOSITES[op], *args)), int(_can_hold(op, *args))
        return find_interval(node, args)

    def _pass_down(self, node: Apply) -> None:
        (low, high), first, last = self.known[node], node.args[0], node.args[-1]
        (a, b), (c, d), truth = self.known[first], self.known[last], _get_truth(self.known[node])
        if node.op in COMPARISONS and truth != _MAYBE:
            self._assume(node.op if truth == _YES else _OPPOSITES[node.op], first, last)
        elif node.op == "not" and truth != _MAYBE:
            self._assume_truth(first, truth == _NO)
        elif node.op in ("and", "or") and truth != _MAYBE:
            for one, other in ((first, last), (last, first)):
                neutral = _YES if node.op == "and" else _NO
                if neutral in (truth, _get_truth(self.known[other])):
                    self._assume_truth(one, truth == _YES)
        elif node.op == "if" and _get_truth((a, b)) != _MAYBE:
            self._limit(node.args[1 if _get_truth((a, b)) == _YES else 2], low, high)
        elif node.op == "+" and node in self.wholes:
            self._limit(first, low - d, high - c)
            self._limit(last, low - b, high - a)
        elif node.op == "-" and node in self.wholes:
            self._limit(first, low + c, high + d)
            self._limit(last, a - high, b - low)

    def _assume_truth(self, node: Expr, holds: bool) -> None:
        self._assume("!=" if holds else "==", node, Const(0))

    def _assume(self, op: str, left: Expr, right: Expr) -> None:
        if op in (">", ">="):
            op, left, right = op.replace(">", "<"), right, left
        ends = [self.known.get(node) or find_interval(node, []) for node in (left, right)]
        for node, (low, high), is_left in ((left, ends[1], True), (right, ends[0], False)):
            own = ends[not is_left]
            if op == "==":
                self._limit_within(node, low, high, strictly=False)
            elif op != "!=":
                low, high = (-inf, high) if is_left else (low, inf)
                self._limit_within(node, low, high, strictly=op == "<")
            elif low == high == own[0]:
                self._limit_within(node, low, inf, strictly=True)
            elif low == high == own[1]:
                self._limit_within(node, -inf, high, strictly=True)

    def _limit_within(self, node: Expr, low: float, high: float, strictly: bool) -> None:
        if node not in self.wholes:
            inward = (nextafter(low, inf), nextafter(high, -inf))
            self._limit(node, *(inward if strictly else (low, high)))
            return
        if abs(low) != inf:
            low = int(low // 1) + 1 if strictly else -int(-low // 1)
        if abs(high) != inf:
            high = -int(-high // 1) - 1 if strictly else int(high // 1)
        self._limit(node, low, high)


def _refute(intervals: _Intervals, assumed: dict[Expr, Bounds], splits: int) -> bool:
    """Whether the assumptions fail, if need be on each side of an open choice."""
    if not intervals.narrow(assumed):
        return True
    known = intervals.known
    choices = (
        node.args[0]
        for node in reversed(intervals.nodes)
        if isinstance(node, Apply) and (node.op == "if" or (node.op, known[node]) == ("or", _YES))
    )
    choice = next((c for c in choices if known[c] == _MAYBE and c in intervals.wholes), None)
    if choice is None or not splits:
        return False
    return all(_refute(intervals, assumed | {choice: side}, splits - 1) for side in (_NO, _YES))


def _get_truth(bounds: Bounds) -> tuple[int, int]:
    return _NO if bounds == _NO else _MAYBE if bounds[0] <= 0 <= bounds[1] else _YES


def _can_hold(op: str, left: Bounds, right: Bounds) -> bool:
    (a, b), (c, d) = left, right
    if op in ("==", "!="):
        return (a <= d and c <= b) if op == "==" else not a == b == c == d
    return {"<": a < d, "<=": a <= d, ">": b > c, ">=": b >= c}[op]

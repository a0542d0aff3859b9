"""Quotients of whole numbers, compared and rounded exactly by whole arithmetic alone."""

from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

from cadsl.model.core.evaluate import COMPARISONS, REAL, ROUNDINGS, find_bounds
from cadsl.model.core.reduction import fold, reduce_node
from cadsl.model.errors import LimitError
from cadsl.model.expr import TRUE, Apply, Const, Expr, Let, walk
from cadsl.model.states import States

_LARGEST_DENOMINATOR = 10**6
"""A real constant beside a quotient is read as a fraction if it has about six decimals or fewer."""


class _Ratio(NamedTuple):
    """Two whole core expressions, of which the lower is never negative."""

    above: Expr
    below: Expr


def to_exact_core(roots: Sequence[Expr], states: States, dims: int) -> list[Expr]:
    """As `to_core`, but `a / b < c / d` becomes `a * d < c * b`, and `floor(a / b)` is `a // b`.

    Where the products could overflow, the real division stays.
    """
    core: dict[Expr, Expr] = {}
    ratios: dict[Expr, _Ratio] = {}
    for node in walk(roots):
        children = [core[child] for child in node.children]
        core[node] = reduce_node(node.with_children(children), states, dims)
        if isinstance(node, Let) and node.body in ratios:
            ratios[node] = ratios[node.body]
        if not isinstance(node, Apply):
            continue
        has_quotient = any(arg in ratios for arg in node.args)
        if not has_quotient and node.op != "/":
            continue
        with suppress(LimitError):
            parts = [ratios.get(arg) or _make_ratio(core[arg], has_quotient) for arg in node.args]
            exact = None if None in parts else _operate(node.op, *filter(None, parts))
            if isinstance(exact, _Ratio):
                ratios[node] = exact
            elif exact is not None:
                find_bounds([exact])
                core[node] = exact
    return [core[root] for root in roots]


def _make_ratio(core: Expr, takes_decimals: bool) -> _Ratio | None:
    if isinstance(core, Const) and takes_decimals and abs(core.value) < _LARGEST_DENOMINATOR:
        fraction = Fraction(core.value).limit_denominator(_LARGEST_DENOMINATOR)
        if float(fraction) == core.value:
            return _Ratio(Const(fraction.numerator), Const(fraction.denominator))
    return None if find_bounds([core])[core] == REAL else _Ratio(core, TRUE)


def _operate(op: str, *args: _Ratio) -> _Ratio | Expr | None:
    """A ratio, a whole expression, or None for an operation that leaves the fractions."""
    (a, b), (c, d) = args[-2:][0], args[-1]
    if op in ("neg", "abs"):
        return _Ratio(fold(op, a), b)
    if op in ROUNDINGS:
        return _round(op, a, b)
    if op == "*":
        return _Ratio(_multiply(a, c), _multiply(b, d))
    if op == "if":
        test = args[0].above
        return _Ratio(fold("if", test, a, c), fold("if", test, b, d))
    left, right = (a, c) if b is d else (_multiply(a, d), _multiply(c, b))
    if op in COMPARISONS or op == "//":
        return fold(op, left, right)
    if op in ("+", "-", "min", "max"):
        return _Ratio(fold(op, left, right), b if b is d else _multiply(b, d))
    if op != "/":
        return None
    if find_bounds([right])[right][0] >= 0:
        return _Ratio(left, right)
    return _Ratio(fold("if", fold("<", right, 0), fold("neg", left), left), fold("abs", right))


def _round(op: str, above: Expr, below: Expr) -> Expr:
    if op == "floor":
        return fold("//", above, below)
    if op == "ceil":
        return fold("neg", fold("//", fold("neg", above), below))
    return fold("//", fold("+", fold("*", above, 2), below), fold("*", below, 2))


def _multiply(a: Expr, b: Expr) -> Expr:
    return b if a is TRUE else fold("*", a, b)

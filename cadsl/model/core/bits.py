"""Bit operators, reduced to the arithmetic that every back end has."""

from cadsl.model import limits
from cadsl.model.core.evaluate import REAL, find_bounds
from cadsl.model.expr import Const, Expr, apply, chain, lookup

BIT_OPERATORS = ("&", "|", "xor", "<<", ">>")

_ON_ONE_BIT = {"&": "min", "|": "max", "xor": "!="}
HIGHEST_POWER = limits.MAGNITUDE.most.bit_length() - 1
"""The highest power of 2 that a value may be."""


def spell_bit_operation(op: str, a: Expr, b: Expr) -> Expr:
    """`a op b` on whole core expressions in two's complement, still to be folded."""
    bounds = find_bounds([a, b])
    if REAL in (bounds[a], bounds[b]):
        return apply(op, a, b)
    if op not in _ON_ONE_BIT:
        powers = [1 << i for i in range(min(max(bounds[b][1], 0), HIGHEST_POWER) + 1)]
        return apply("*" if op == "<<" else "//", a, lookup(powers, b))
    widths = [max(high, ~low).bit_length() for low, high in (bounds[a], bounds[b])]
    unsigned = [width for width, x in zip(widths, (a, b), strict=True) if bounds[x][0] >= 0]
    is_masked = op == "&" and bool(unsigned)
    terms = []
    for i in range(min(unsigned) if is_masked else max(widths)):
        if not (op == "&" and isinstance(b, Const) and not int(b.value) >> i & 1):
            bits = (apply("%", apply("//", x, 1 << i) if i else x, 2) for x in (a, b))
            terms.append(apply("*", apply(_ON_ONE_BIT[op], *bits), 1 << i))
    if len(unsigned) < 2 and not is_masked:
        sign = apply(_ON_ONE_BIT[op], apply("<", a, 0), apply("<", b, 0))
        terms.append(apply("*", sign, -1 << max(widths)))
    return chain("+", terms)

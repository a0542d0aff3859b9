"""The forms of an expression that need no scope: numbers, lists and operators."""

import math
from collections.abc import Iterable, Iterator
from itertools import pairwise

from cadsl.formats.text import quote
from cadsl.language.syntax.source import Syntax
from cadsl.model import limits
from cadsl.model.errors import CadslError
from cadsl.model.expr import Const, Expr, apply, chain


def read_literal(digits: str) -> int | float:
    """The value of a number as the grammar spells it."""
    limits.LITERAL_DIGITS.check(len(digits))
    if not set(digits) & set(".eE"):
        return int(digits)
    if math.isinf(value := float(digits)):
        raise CadslError(f"{quote(digits)} is too large for a real number")
    return value


def list_items(trees: Iterable[Syntax]) -> Iterator[Syntax]:
    """The items of a list, whichever brackets and separators it was written with."""
    stack = list(trees)[::-1]
    while stack:
        tree = stack.pop()
        if tree.data in ("choice", "bit_or", "disjunction", "tuple", "braces", "slice", "row"):
            stack += reversed(tree.children)
        elif tree.data in ("entry", "picture") and tree.children[-1] is None:
            stack += reversed(tree.children[:-1])
        elif tree.data == "entry":
            raise CadslError("a plain list belongs here, with no `:`")
        else:
            yield tree


def read_operation(kind: str, operands: list[Expr], symbols: list[str]) -> Expr:
    """The operands joined as a node of this kind joins them, with any symbols between."""
    first = operands[0]
    match kind:
        case "negative":
            return Const(-first.value) if isinstance(first, Const) else apply("neg", first)
        case "inverse":
            return apply("not", first)
        case "bit_or":
            return chain("|", operands)
        case "power":
            return apply("^", *operands)
        case "comparison":
            pairs = zip(symbols, pairwise(operands), strict=True)
            return chain("and", [apply(symbol, *pair) for symbol, pair in pairs])
        case "conditional":
            result = operands.pop()
            while operands:
                condition = operands.pop()
                result = apply("if", condition, operands.pop(), result)
            return result
    for symbol, operand in zip(symbols, operands[1:], strict=True):
        first = apply(symbol, first, operand)
    return first

"""Choosing first and computing once.

A move has the same expression for each neighbor, and then picks one. Where both sides of an `if`
have one form, the choice is pushed down to where they differ, which is mostly where they read.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

from cadsl.engine.native.layered.padding import Padding
from cadsl.model.core.evaluate import REAL, find_bounds
from cadsl.model.errors import LimitError
from cadsl.model.expr import FALSE, Apply, Const, Expr, Read, Table, apply, is_choice, rewrite

_DEEPEST = 100
"""Forms are compared no deeper than this, which keeps clear of Python's limit on recursion."""


@dataclass(frozen=True, eq=False)
class Fetch(Read):
    """A `Read` that lies a varying `distance` further on in a padded plane."""

    distance: Expr = FALSE

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.distance,)

    def with_children(self, children: Sequence[Expr]) -> Expr:
        return replace(self, distance=children[0])


def merge_branches(roots: Sequence[Expr], padding: Padding | None = None) -> tuple[Expr, ...]:
    """Equal expressions with their choices pushed down. Those of real numbers stay as they are.

    Given the `padding`, which takes a cell on its own, a choice between reads becomes a `Fetch`.
    """
    bounds = find_bounds(roots)
    if REAL in bounds.values():
        return tuple(roots)
    tests = (node for node in bounds if isinstance(node, Apply) and node.op == "<")
    sure = {test for test in tests if bounds[test.args[0]][1] < bounds[test.args[1]][0]}

    @cache
    def merge(test: Expr, a: Expr, b: Expr, depth: int) -> Expr:
        if a is b:
            return a
        if padding and isinstance(a, Read) and isinstance(b, Read) and a.plane == b.plane:
            apart = Const(padding.measure(a.offset) - padding.measure(b.offset))
            first = apply("+", a.distance, apart) if isinstance(a, Fetch) else apart
            second = b.distance if isinstance(b, Fetch) else FALSE
            return Fetch(b.plane, b.bounds, b.offset, apply("if", test, first, second))
        if depth < _DEEPEST and _have_one_form(a, b):
            pairs = zip(a.children, b.children, strict=True)
            return a.with_children([merge(test, *pair, depth + 1) for pair in pairs])
        return apply("if", test, a, b)

    def change(node: Expr) -> Expr:
        if not is_choice(node):
            return node
        test, then, otherwise = node.children
        return then if test in sure else merge(test, then, otherwise, 0)

    merged = tuple(rewrite(roots, change))
    with suppress(LimitError):  # A product of choices has wider bounds than a choice of products.
        if len(find_bounds(merged)) < len(bounds):
            return merged
    return tuple(roots)


def _have_one_form(a: Expr, b: Expr) -> bool:
    if isinstance(a, Table) and isinstance(b, Table):
        return a.diagram == b.diagram
    return isinstance(a, Apply) and isinstance(b, Apply) and a.op == b.op

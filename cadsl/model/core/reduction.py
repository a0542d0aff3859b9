"""Expressions as written, reduced to the core form that back ends read.

In core form constants are folded, names are gone, and every reading of the grid is a `Total`
over state indices.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from math import gcd

import numpy as np

from cadsl.model import limits
from cadsl.model.core.bits import BIT_OPERATORS, spell_bit_operation
from cadsl.model.core.evaluate import OPERATIONS, REAL, ROUNDINGS, TESTS, find_bounds, operate
from cadsl.model.expr import (
    FALSE,
    TRUE,
    Apply,
    Cell,
    Const,
    Count,
    Expr,
    Let,
    Match,
    Member,
    Param,
    Plane,
    State,
    Sum,
    Table,
    Total,
    apply,
    chain,
    lookup,
    rewrite,
)
from cadsl.model.neighborhood import CENTRE, Neighborhood, Offset, list_images, make_offset
from cadsl.model.states import States

_DENSE_LOOKUP = 1 << 12
"""Values that span less than this find their index in a table, and others by comparisons."""


def to_core(roots: Sequence[Expr], states: States, dims: int) -> list[Expr]:
    """The core form of each expression. Expressions in core form already pass through."""
    return rewrite(roots, lambda node: reduce_node(node, states, dims))


def reduce_node(node: Expr, states: States, dims: int) -> Expr:
    """The core form of a node whose children are in core form."""
    match node:
        case State(value) | Param(_, value):
            return Const(value)
        case Let(_, body):
            return body
        case Cell(place, plane):
            return select_value(read_cell_index(place, len(states.labels), plane), states.labels)
        case Sum(neighborhood):
            return _make_total(neighborhood, states.values, states)
        case Count(targets, neighborhood) if all(isinstance(t, Const) for t in targets):
            wanted = {t.value for t in targets if isinstance(t, Const)}
            return _make_total(neighborhood, [int(v in wanted) for v in states.values], states)
        case Member(value, ranges):
            return test_any([_test_within(value, low, high) for low, high in ranges])
        case Match():
            return _lower_match(node, states, dims)
        case Apply("logistic", (value,)):
            return fold("/", 1, fold("+", 1, fold("exp", fold("neg", value))))
        case Apply("clamp", (value, low, high)):
            return fold("min", fold("max", value, low), high)
        case Apply(op, (left, right)) if op in BIT_OPERATORS:
            return rewrite([spell_bit_operation(op, left, right)], fold_node)[0]
    return fold_node(node)


def read_cell_index(place: Offset, arity: int, plane: Plane = "state") -> Total:
    """The index that one cell of a plane holds."""
    return Total(Neighborhood.of([place]), tuple(range(arity)), plane)


def make_unknown(number: int, low: int, high: int) -> Expr:
    """For proofs: a value in a range, which varies apart from the cells and from other numbers'."""
    place = make_offset(*divmod(number, limits.RADIUS.most))
    return scale(read_cell_index(place, high - low + 1, "random"), 1, low)


def select_value(index: Expr, values: Sequence[int]) -> Expr:
    """`values[index]`, as arithmetic where the values are evenly spaced."""
    step = _find_spacing(values)
    return fold_node(lookup(values, index)) if step is None else scale(index, step, values[0])


def find_index(value: Expr, values: Sequence[int]) -> Expr:
    """The place of `value` among `values`, given that it is one of them."""
    step, low = _find_spacing(values), min(values)
    if step is not None:
        distance = fold("-", value, values[0])
        return distance if step == 1 else fold("//", distance, step)
    if max(values) - low < _DENSE_LOOKUP:
        places = np.zeros(max(values) - low + 1, np.int64)
        places[np.array(values) - low] = range(len(values))
        return fold_node(lookup(places.tolist(), fold("-", value, low)))
    return chain("+", (scale(fold("==", value, v), i) for i, v in enumerate(values) if i))


def _find_spacing(values: Sequence[int]) -> int | None:
    steps = {b - a for a, b in pairwise(values)} or {1}
    return steps.pop() if len(steps) == 1 else None


def scale(term: Expr, factor: int, plus: int = 0) -> Expr:
    """`term * factor + plus`, without the parts that change nothing."""
    product = fold("*", term, factor)
    return fold("-", product, -plus) if plus < 0 else fold("+", product, plus)


def fold(op: str, *args: Expr | int | float) -> Expr:
    """An operation, worked out as far as its constant arguments allow."""
    return fold_node(apply(op, *args))


def fold_node(node: Expr) -> Expr:
    """A node, or something simpler that its constant children make it equal to."""
    if not (isinstance(node, Table) or (isinstance(node, Apply) and node.op in OPERATIONS)):
        return node
    args = node.children
    if all(isinstance(arg, Const) for arg in args) and not _is_undefined(node):
        constants = [operate(arg, ()) for arg in args]
        if getattr(node, "op", "") == "*" and all(c.dtype.kind == "i" for c in constants):
            limits.MAGNITUDE.check(abs(constants[0].item() * constants[1].item()))
        return Const(operate(node, constants).item())
    match node:
        case Apply(op, (value,)) if op in ROUNDINGS and find_bounds([value])[value] != REAL:
            return value
        case Apply("if", (Const(condition), then, otherwise)):
            return then if condition else otherwise
        case Apply("if", (_, then, otherwise)) if then is otherwise:
            return then
        case Apply("+" | "-", (left, right)) if right is FALSE:
            return left
        case Apply("*", (left, right)) if right is TRUE:
            return left
        case Apply("and", (Const(0), _) | (_, Const(0))):
            return FALSE
    return node


def _is_undefined(node: Apply | Table) -> bool:
    """Whether an operation on constants has no value. It is left for the verifier to find."""
    values = [arg.value for arg in node.children if isinstance(arg, Const)]
    if isinstance(node, Table):
        return not all(
            0 <= v < arity for v, arity in zip(values, node.diagram.arities, strict=True)
        )
    return node.op in ("//", "%", "/") and values[1] == 0


def make_truth(test: Expr) -> Expr:
    """1 where an expression counts as true, and 0 elsewhere."""
    return test if getattr(test, "op", None) in TESTS else fold("!=", test, 0)


def test_any(tests: Sequence[Expr]) -> Expr:
    """Whether any of the truth values holds."""
    return TRUE if TRUE in tests else chain("or", [t for t in tests if t is not FALSE])


def test_all(tests: Sequence[Expr]) -> Expr:
    """Whether all of the truth values hold."""
    return FALSE if FALSE in tests else chain("and", [t for t in tests if t is not TRUE], TRUE)


def find_ranges(numbers: Iterable[int]) -> list[tuple[int, int]]:
    """The runs of consecutive numbers, each as its first and its last."""
    runs: list[tuple[int, int]] = []
    for number in sorted(set(numbers)):
        first = runs.pop()[0] if runs and runs[-1][1] == number - 1 else number
        runs.append((first, number))
    return runs


def test_membership(
    value: Expr, ranges: Sequence[tuple[int, int]], constant: Callable[[int], Expr] = Const
) -> Expr:
    """Whether a value lies in any of some inclusive ranges, as a person would write it."""
    if len(ranges) == 1 and ranges[0][0] == ranges[0][1]:
        return apply("==", value, constant(ranges[0][0]))
    return Member(value, tuple((constant(low), constant(high)) for low, high in ranges))


def test_among(value: Expr, values: Sequence[int]) -> Expr:
    """Whether an integer is one of `values`, tested run by run."""
    return test_any(
        [_test_within(value, Const(low), Const(high)) for low, high in find_ranges(values)]
    )


def _test_within(value: Expr, low: Expr, high: Expr) -> Expr:
    if low is high:
        return fold("==", value, low)
    return test_all([fold(">=", value, low), fold("<=", value, high)])


def _make_total(neighborhood: Neighborhood, scores: Sequence[int], states: States) -> Expr:
    """A total whose scores start at 0 and share no factor, scaled back to the scores given."""
    scores = [*scores, 0][: len(states.labels)]
    base = min(scores)
    step = gcd(*(score - base for score in scores))
    constant = base * sum(neighborhood.weight_range)
    if not step or not neighborhood.size:
        return Const(constant)
    return scale(Total(neighborhood, tuple((s - base) // step for s in scores)), step, constant)


def _lower_match(pattern: Match, states: States, dims: int) -> Expr:
    allowed = [[states.index(value) for value in values] for _, values in pattern.cells]
    tests: dict[Expr, None] = {}
    for image in list_images((place for place, _ in pattern.cells), pattern.symmetry, dims):
        cells = sorted(zip(image, allowed, strict=True))
        tests[
            test_all([test_among(read_cell_index(p, len(states.labels)), ok) for p, ok in cells])
        ] = None
    return test_any(list(tests))


def expand_counts(roots: Sequence[Expr], states: States) -> list[Expr]:
    """Core expressions in which a count of a varying state chooses among one total per state."""

    return rewrite(
        roots, lambda n: chain("+", list_count_terms(n, states)) if isinstance(n, Count) else n
    )


def list_count_terms(count: Count, states: States) -> list[Expr]:
    """For each state, what it adds to a count of varying states."""
    terms = []
    for value in states.values:
        total = _make_total(count.neighborhood, [int(v == value) for v in states.values], states)
        terms.append(fold("if", _test_target(count, Const(value)), total, 0))
    return terms


def list_cell_terms(count: Count, states: States) -> list[Expr]:
    """For each neighbor, what it adds to a count of varying states."""
    terms = []
    for place, weight in count.neighborhood.weights.items():
        index = read_cell_index(place, len(states.labels))
        is_target = _test_target(count, select_value(index, states.labels))
        terms.append(scale(test_all([is_target, test_in_world(states, place)]), weight))
    return terms


def _test_target(count: Count, value: Expr) -> Expr:
    return test_any([fold("==", value, target) for target in count.states])


def test_in_world(states: States, place: Offset = CENTRE) -> Expr:
    """Whether the cell at an offset is not outside."""
    index = read_cell_index(place, len(states.labels))
    return TRUE if states.outside is None else fold("<", index, len(states))

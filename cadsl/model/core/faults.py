"""The ways in which core expressions can go wrong, each as a message and a test for when."""

from collections.abc import Iterable, Iterator, Sequence

from cadsl.model.core.evaluate import REAL, Bounds, find_bounds
from cadsl.model.core.reduction import fold, test_all, test_any
from cadsl.model.errors import CadslError
from cadsl.model.expr import FALSE, Apply, Coordinate, Count, Expr, Table, Total, chain, walk

ROUNDING = 1e-9
"""How far a probability may be off before that is a fault."""


def check_reads_fit(roots: Iterable[Expr], dims: int) -> None:
    """Refuse readings along an axis that the grid lacks."""
    for node in walk(roots):
        if isinstance(node, Total | Count) and any(node.neighborhood.reach[dims:]):
            raise CadslError(f"this reads along an axis that a {dims}-D grid lacks")
        if isinstance(node, Coordinate) and node.axis in "xyz"[dims:]:
            raise CadslError(f"a {dims}-D grid has no `{node.axis}`")


def list_undefined(
    guard: Expr, parts: Sequence[Expr], whole_only: bool = False
) -> Iterator[tuple[str, Expr]]:
    """When a guard, or a part that it lets through, divides by zero or misses its table.

    `whole_only` passes over real divisors.
    """
    ranges = find_bounds([guard, *parts])
    for message, broken in (
        ("a divisor can be zero here; guard it with `when` or `if`", _find_zero_divisor),
        ("an index can lie outside its table here", _find_stray_index),
    ):
        faults = {node: broken(node, ranges) for node in ranges}
        if whole_only:
            faults |= {n: FALSE for n in ranges if n.children and ranges[n.children[-1]] == REAL}
        when = _find_reach_conditions([guard, *parts], faults)
        yield (
            message,
            test_any([when[guard], test_all([guard, test_any([when[p] for p in parts])])]),
        )


def list_bad_chances(chances: Sequence[Expr]) -> Iterator[tuple[str, Expr]]:
    """When the probabilities of one clause are no probabilities."""
    sound = test_all([fold(">=", p, -ROUNDING) for p in chances])
    yield "a probability can be negative or undefined", fold("not", sound)
    yield (
        "the probabilities can add up to more than 1",
        fold(">", chain("+", chances), 1 + ROUNDING),
    )


def _find_zero_divisor(node: Expr, ranges: dict[Expr, Bounds]) -> Expr:
    if isinstance(node, Apply) and node.op in ("//", "%", "/"):
        low, high = ranges[node.args[1]]
        if low <= 0 <= high:
            return fold("==", node.args[1], 0)
    return FALSE


def _find_stray_index(node: Expr, ranges: dict[Expr, Bounds]) -> Expr:
    if not isinstance(node, Table):
        return FALSE
    return test_any(
        [
            test_any([fold("<", index, 0), fold(">=", index, arity)])
            for index, arity in zip(node.inputs, node.diagram.arities, strict=True)
            if not 0 <= ranges[index][0] <= ranges[index][1] < arity
        ]
    )


def _find_reach_conditions(roots: list[Expr], faults: dict[Expr, Expr]) -> dict[Expr, Expr]:
    """For each node, when a fault within it matters, given that `if`, `and` and `or` are lazy."""
    when: dict[Expr, Expr] = {}
    for node in walk(roots):
        within = [when[child] for child in node.children]
        if isinstance(node, Apply) and any(fault is not FALSE for fault in within[1:]):
            test = node.args[0]
            if node.op == "if":
                within[1:] = [fold("if", test, *within[1:])]
            elif node.op in ("and", "or"):
                within[1] = fold("and", test if node.op == "and" else fold("not", test), within[1])
        when[node] = test_any([*dict.fromkeys(within), faults[node]])
    return when

"""Which expressions are whole numbers, and what follows for `/` and `^`."""

from typing import NamedTuple

from cadsl.model.core.bits import BIT_OPERATORS, HIGHEST_POWER
from cadsl.model.core.evaluate import REAL_OPERATIONS, ROUNDINGS, TESTS
from cadsl.model.errors import CadslError
from cadsl.model.expr import (
    TRUE,
    Aggregate,
    Apply,
    Clusters,
    Const,
    Count,
    Distance,
    Expr,
    Member,
    Param,
    Random,
    Read,
    Reduce,
    State,
    Table,
    Toward,
    chain,
    rebuild,
    walk,
)

_WHOLE_OPERANDS = {op: f"`{op}`" for op in ("%", "==", "!=", "not")}


def describe_quotient(place: str) -> str:
    """The message for a `/` where only a whole number will do."""
    return f"{place} needs a whole number, and `/` gives a fraction; write `//` to round down"


class Meanings(NamedTuple):
    """One written expression as it is read in each setting.

    - `whole`: in guards and outcomes, where a whole number to a constant power is multiplied out.
    - `chance`: in probabilities. A power is real, but tests and states within are `whole`.
    - `measure`: in measures and expectations. A power is real, but states within are `whole`.

    `has_reals` says that a real number takes part, and `has_quotient` that a `/` of whole numbers
    does. `misuse` names an operation within that is given such a quotient and, in a rule, must not.
    """

    whole: Expr
    chance: Expr
    measure: Expr
    has_reals: bool = False
    has_quotient: bool = False
    misuse: str | None = None

    @property
    def is_real(self) -> bool:
        """Whether the value may be no whole number."""
        return self.has_reals or self.has_quotient

    @property
    def is_mere_value(self) -> bool:
        """Whether this is a number or a state's name, which nobody means as a condition."""
        return self.is_real or isinstance(self.whole, Const | State)


class Interpreter:
    """Reads written expressions, visiting each node once however many clauses share it."""

    def __init__(self) -> None:
        self._known: dict[Expr, Meanings] = {}

    def interpret(self, written: Expr) -> Meanings:
        """The expression in each setting."""
        for node in walk([written], self._known):
            if node not in self._known:
                self._known[node] = _interpret(node, [self._known[c] for c in node.children])
        return self._known[written]


def _interpret(node: Expr, children: list[Meanings]) -> Meanings:
    if not children:
        return Meanings(node, node, node, _brings_reals(node))
    wholes, chances, measures, reals, quotients, misuses = map(list, zip(*children, strict=True))
    whole, measure = rebuild(node, wholes), rebuild(node, measures)
    op = node.op if isinstance(node, Apply) else ""
    misuse = next(filter(None, misuses), None)
    _check_operands(node, any(reals), any(quotients))
    if any(quotients):
        misuse = misuse or ("`in`" if isinstance(node, Member) else _WHOLE_OPERANDS.get(op))
    if isinstance(node, Count | Table):
        return Meanings(whole, whole, whole, misuse=misuse)
    if isinstance(node, Member) or op in TESTS or op in ROUNDINGS or _counts(node):
        return Meanings(whole, whole, measure, misuse=misuse)
    if op == "if":
        misuse = misuse or ("`if`" if quotients[0] else None)
        chances[0], reals[0], quotients[0] = wholes[0], False, False
    if isinstance(node, Reduce):
        del reals[1:], quotients[1:]
    has_reals = any(reals) or _brings_reals(node)
    has_quotient = (op == "/" and not has_reals) or (any(quotients) and op != "//")
    exponent = _get_constant(wholes[-1])
    if op == "^" and not has_reals and exponent in range(HIGHEST_POWER + 1):
        whole = _multiply_out(wholes[0], int(exponent or 0))
    elif op in (*REAL_OPERATIONS, "logistic") and op != "/":
        has_reals = True
    return Meanings(whole, rebuild(node, chances), measure, has_reals, has_quotient, misuse)


def _check_operands(node: Expr, has_reals: bool, has_quotient: bool) -> None:
    if has_quotient and isinstance(node, Count | Table):
        raise CadslError(describe_quotient("an index" if isinstance(node, Table) else "a state"))
    if isinstance(node, Apply) and node.op in BIT_OPERATORS and (has_reals or has_quotient):
        raise CadslError(f"`{node.op}` works on whole numbers; round with `floor` or `//`")
    if has_reals and isinstance(node, Table):
        raise CadslError("an index is a whole number; round with `floor`")


def _counts(node: Expr) -> bool:
    """Whether a node's value is a number of cells, whatever is within it."""
    is_count = isinstance(node, Reduce) and node.op == "count" and not node.neighborhood.is_real
    return is_count or isinstance(node, Clusters)


def _brings_reals(node: Expr) -> bool:
    """Whether a node is real even if all that is within it is whole."""
    match node:
        case Const(value) | Param(_, value):
            return isinstance(value, float)
        case Read(_, bounds):
            return bounds is None
        case Reduce("sum" | "count", _, cells):
            return cells.is_real
        case Reduce("mean") | Aggregate("mean") | Toward("r") | Distance() | Random():
            return True
    return False


def _multiply_out(base: Expr, exponent: int) -> Expr:
    """A power as a product, by repeated squaring."""
    if exponent < 2:
        return base if exponent else TRUE
    root = _multiply_out(base, exponent // 2)
    return chain("*", [root, root, *[base] * (exponent % 2)])


def _get_constant(node: Expr) -> int | float | None:
    return node.value if isinstance(node, Const | Param) else None

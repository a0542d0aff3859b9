"""Functions over neighbors, such as `mean(other.heat)` and `best(other, other.payoff)`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from cadsl.language.reading.expressions.neighborhoods import SHAPES, read_region
from cadsl.language.reading.expressions.operands import OperandReader
from cadsl.language.syntax.source import Syntax
from cadsl.model.core.evaluate import TESTS
from cadsl.model.errors import CadslError
from cadsl.model.expr import (
    OTHER,
    Aggregate,
    Apply,
    At,
    Count,
    Distance,
    Expr,
    Let,
    Match,
    Member,
    Other,
    Random,
    Read,
    Reduce,
    Reduction,
    Sum,
    chain,
    needs_neighbor,
    rewrite,
    walk,
)
from cadsl.model.rule import find_layered_feature

REDUCTIONS = get_args(Reduction)


def reads_neighbor(expr: Expr) -> bool:
    """Whether an expression has an `other`, or an offset to it, that no function within binds."""
    closed = {node for node in walk([expr]) if isinstance(node, Reduce)}
    return any(map(needs_neighbor, walk([expr], closed)))


def read_reduction(
    op: Reduction, values: list[Expr], region: Syntax | None, reader: OperandReader
) -> Expr:
    """A function over the neighbors. An argument with no `other` is read wholly at the neighbor."""
    if len(values) != 1 + (op == "best"):
        wanted = "a value and a score" if op == "best" else "one expression"
        raise CadslError(f"over neighbors, `{op}` takes {wanted}")
    cells = read_region(region, reader)
    if not cells.size or (op == "mean" and not sum(cells.weight_range)):
        raise CadslError(f"`{op}` needs neighbors whose weights do not add up to 0")
    args = [_draw_per_neighbor(v if reads_neighbor(v) else Other(v)) for v in values]
    if op == "pick":
        if cells.is_real or cells.weight_range[0]:
            raise CadslError("`pick` needs weights that are whole and positive")
        args.append(reader.scope.make_random("pick"))
    return Reduce(op, tuple(args), cells)


def _draw_per_neighbor(value: Expr) -> Expr:
    """An argument whose draws are made for each neighbor, but for those of a cell's own `let`."""
    nodes = walk([value])
    if not any(isinstance(node, Random) for node in nodes):
        return value
    kept = {
        node
        for node in nodes
        if isinstance(node, Reduce | At | Aggregate | Distance)
        or (isinstance(node, Let) and not reads_neighbor(node))
    }
    return rewrite(
        [value], lambda n: replace(n, per_neighbor=True) if isinstance(n, Random) else n, kept
    )[0]


def read_sum(region: Syntax | None, reader: OperandReader) -> Expr:
    """`sum(CELLS)`, or `sum(NAME)` of a layer or a `let`."""
    if region is not None and region.data == "shape" and region.children[1:] == [None, None]:
        name, scope = region.children[0], reader.scope
        if name not in (*SHAPES, *scope.neighborhoods) and (name in scope.names or name == "other"):
            value = reader.written(Syntax("name", [name], region.meta))
            return read_reduction("sum", [value], None, reader)
    cells = read_region(region, reader)
    return Reduce("sum", (OTHER,), cells) if cells.is_real else Sum(cells)


def read_count(states: list[Syntax], region: Syntax | None, reader: OperandReader) -> Expr:
    """The weight of the neighbors in some states, or of those for which a named condition holds."""
    targets = reader.targets(states)
    if condition := find_condition(targets):
        if not find_layered_feature([condition]):
            raise CadslError(
                "this is a condition where a state belongs; write `count(other.NAME)` for the "
                "neighbors at which it holds, or `count(other == NAME)` to take it as a state"
            )
        return read_reduction("count", [condition], region, reader)
    cells = read_region(region, reader)
    if not cells.is_real:
        return Count(targets, cells)
    return Reduce("count", (Member(OTHER, tuple((one, one) for one in targets)),), cells)


def find_condition(targets: Sequence[Expr]) -> Expr | None:
    """The condition that a list of states turns out to be once its names are read, if it is one."""
    tests = []
    for target in targets:
        while isinstance(target, Let | At):
            target = target.body
        if isinstance(target, Read):
            name = target.plane
            raise CadslError(f"`{name}` is a layer, not a state; compare it, as in `{name} > 0`")
        is_test = isinstance(target, Apply) and target.op in TESTS
        tests.append(is_test or isinstance(target, Member | Match | Other))
    if any(tests) and not all(tests):
        raise CadslError("this lists both states and conditions; join conditions with `or`")
    return chain("or", targets) if any(tests) else None

"""Functions over neighbors, such as `mean(other.heat)` and `best(other, other.payoff)`."""

from typing import get_args

from cadsl.language.reading.operands import OperandReader
from cadsl.language.reading.regions import SHAPES, read_region
from cadsl.language.syntax.source import Syntax
from cadsl.model.errors import CadslError
from cadsl.model.expr import OTHER, Count, Expr, Member, Other, Reduce, Reduction, Sum, Toward, walk
from cadsl.model.neighborhood import Neighborhood

REDUCTIONS = get_args(Reduction)


def reads_neighbor(expr: Expr) -> bool:
    """Whether an expression has an `other`, or an offset to it, that no function within binds."""
    closed = {node for node in walk([expr]) if isinstance(node, Reduce)}
    return any(isinstance(node, Other | Toward) for node in walk([expr], closed))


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
    args = [value if reads_neighbor(value) else Other(value) for value in values]
    if op == "pick":
        if cells.is_real or cells.weight_range[0]:
            raise CadslError("`pick` needs weights that are whole and positive")
        args.append(reader.scope.make_random("pick"))
    return Reduce(op, tuple(args), cells)


def read_sum(region: Syntax | None, reader: OperandReader) -> Expr:
    """`sum(CELLS)`, or `sum(NAME)` of a layer or a `let`."""
    if region is not None and region.data == "shape" and region.children[1:] == [None, None]:
        name, scope = region.children[0], reader.scope
        if name not in (*SHAPES, *scope.neighborhoods) and (name in scope.names or name == "other"):
            value = reader.written(Syntax("name", [name], region.meta))
            return read_reduction("sum", [value], None, reader)
    cells = read_region(region, reader)
    return Reduce("sum", (OTHER,), cells) if cells.is_real else Sum(cells)


def make_count(targets: tuple[Expr, ...], cells: Neighborhood) -> Expr:
    """The weight of the neighbors in some states."""
    if not cells.is_real:
        return Count(targets, cells)
    return Reduce("count", (Member(OTHER, tuple((one, one) for one in targets)),), cells)

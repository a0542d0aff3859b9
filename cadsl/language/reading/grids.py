"""The `grid` statement, and how many axes a spec has if it does not say."""

import re

from lark import Token

from cadsl.formats.text import parse_integer
from cadsl.language.reading.expressions.reader import Expressions
from cadsl.language.reading.statements import Statements
from cadsl.language.syntax.source import Syntax
from cadsl.model.errors import CadslError
from cadsl.model.grid import Edge, Grid

_TIMES = re.compile("[xX×]")


def read_dims(statements: Statements) -> int | None:
    """The number of axes that the grid states or that the spec's offsets imply, if any."""
    return statements.one("grid", _find_stated_dims) or _infer_implied_dims(statements)


def _find_stated_dims(statement: Syntax) -> int | None:
    extent, edges = statement.children
    if extent is None:
        dims = len(edges.children) if edges and len(edges.children) > 1 else None
    elif not isinstance(first := extent.children[0], Token):
        dims = len(extent.children)
    else:
        dims = int(first[0]) if first.type == "DIMENSIONS" else len(_TIMES.split(first))
    if dims and dims > 3:
        raise CadslError(f"a grid has 1 to 3 dimensions, not {dims}")
    return dims


def _infer_implied_dims(statements: Statements) -> int | None:
    for call in statements.tree.find("call"):
        if call.children[0] in ("cell", "previous") and 1 < len(call.children) <= 4:
            return len(call.children) - 1
    if not statements["neighborhood"]:
        return None
    region = statements["neighborhood"][0].children[1]
    if region.data == "braces" and region.children:
        where = region.children[0].children[0]
        return min(3, len(where.children)) if where.data == "tuple" else 1
    has_code = any(rule.children[1].data == "code" for rule in statements["rule"])
    return 1 if has_code and region.children[:1] == ["radius"] else 2


def read_grid(statement: Syntax, reader: Expressions) -> Grid:
    """The grid. One edge serves for all axes, and a size that is left open is 0."""
    extent, edges = statement.children
    dims = reader.scope.dims
    size = read_size(extent.children, reader) if extent else ()
    listed = tuple(_read_edge(edge, reader) for edge in edges.children) if edges else (Edge(),)
    return Grid(size or (0,) * dims, listed * dims if len(listed) == 1 else listed)


def read_size(parts: list, reader: Expressions) -> tuple[int, ...]:
    """The sides in an extent such as `64 x 32`; none for `2d`."""
    sides: list[int | None]
    if not isinstance(parts[0], Token):
        sides = [None if part.data == "any" else reader.integer(part) for part in parts]
    elif parts[0].type == "SIZE":
        sides = [parse_integer(side) for side in _TIMES.split(parts[0])]
    else:
        return ()
    if any(side is not None and side < 1 for side in sides):
        raise CadslError("a grid is at least 1 cell wide; to leave a size open, write `_`")
    return tuple(side or 0 for side in sides)


def _read_edge(tree: Syntax, reader: Expressions) -> Edge:
    kind, *state = tree.children
    if kind != "fixed":
        return Edge(kind.value)
    return Edge("fixed", reader.state(state[0]) if state else reader.scope.states.values[0])

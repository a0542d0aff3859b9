"""The functions that an expression may call."""

from typing import Any

from lark import Token

from cadsl.formats.text import quote
from cadsl.language.numbers import read_array, read_diagram, read_list
from cadsl.language.reading.expressions.neighborhoods import read_region
from cadsl.language.reading.expressions.neighbors import (
    REDUCTIONS,
    find_condition,
    read_count,
    read_reduction,
    reads_neighbor,
)
from cadsl.language.reading.expressions.operands import OperandReader
from cadsl.language.reading.expressions.scope import Macro
from cadsl.language.syntax.source import Syntax, unquote
from cadsl.language.syntax.words import ARITIES, FUNCTIONS
from cadsl.model import limits
from cadsl.model.diagram import Diagram
from cadsl.model.errors import CadslError, suggest_spelling
from cadsl.model.expr import (
    OTHER,
    SELF,
    Aggregate,
    At,
    Cell,
    Clusters,
    Distance,
    Expr,
    Let,
    Member,
    Read,
    State,
    Table,
    apply,
    chain,
)
from cadsl.model.neighborhood import Offset

_LOOKUPS = ("table", "diagram")
_OF_STATES = ("population", "density", "distance", "clusters", "largest_cluster")
_TESTS = ("comparison", "conjunction", "inside", "not_inside", "neighbor")
_NUMBERS = ("no number", "one number", "two numbers", "three numbers")


def read_call(tree: Syntax, reader: OperandReader) -> Expr:
    """A call: its name, its arguments, any `over CELLS` and, for a look-up, its entries."""
    name, *arguments = tree.children
    text = arguments.pop() if arguments and isinstance(arguments[-1], Token) else None
    region = arguments.pop().children[0] if arguments and arguments[-1].data == "over" else None
    if text is not None and name not in _LOOKUPS:
        raise reader.source.error(text, "text follows only `table(…)` and `diagram(…)`")
    if region is not None and name not in (*REDUCTIONS, "clusters", "largest_cluster"):
        raise CadslError(f"`over` goes with {', '.join(REDUCTIONS)} and clusters")
    # A layer may be called `distance`. Its offsets are never conditions.
    is_layer = isinstance(reader.scope.names.get(name), Read)
    if name not in FUNCTIONS or (is_layer and not any(map(_is_condition, arguments))):
        return _call_own(tree, arguments, reader)
    if name in ("cell", "previous"):
        return Cell(_read_place(tree, arguments, reader), "state" if name == "cell" else "previous")
    if name in _OF_STATES:
        return _read_of_states(name.value, arguments, region, reader)
    if name in ("count", "sum") and not arguments:
        raise CadslError(f"keep `{name}` and its opening bracket on one line")
    if name == "count" and not any(map(_is_condition, arguments)):
        return read_count(arguments, region, reader)
    values = [reader.written(argument) for argument in arguments]
    if name in ("random", "normal") and values in ([], [OTHER]):
        return reader.scope.make_random(name.value, per_neighbor=bool(values))
    is_whole_grid = len(values) == 1 and region is None and not reads_neighbor(values[0])
    if name in ("mean", "max", "min", "total") and is_whole_grid:
        return Aggregate(name.value, values[0])
    if name in REDUCTIONS and (name not in ("min", "max") or region or len(values) == 1):
        return read_reduction(name.value, values, region, reader)
    return _apply_function(name.value, values, text)


def _is_condition(tree: Syntax) -> bool:
    """Whether an argument is a test, and not states such as `not empty` or `red or blue`."""
    if tree.data in ("disjunction", "inverse"):
        return any(map(_is_condition, tree.children))
    return tree.data in _TESTS


def _call_own(tree: Syntax, arguments: list[Syntax], reader: OperandReader) -> Expr:
    """A function of the spec's own, or a layer or a `let` at an offset."""
    name = tree.children[0]
    meaning = reader.scope.names.get(name)
    if isinstance(meaning, Macro):
        return reader.call(meaning, tuple(reader.written(argument) for argument in arguments))
    if isinstance(meaning, Read):
        return Read(meaning.plane, meaning.bounds, _read_place(tree, arguments, reader))
    if isinstance(meaning, Let):
        return At(meaning, _read_place(tree, arguments, reader))
    raise CadslError(_describe_unknown(name, reader))


def _read_place(tree: Syntax, arguments: list[Syntax], reader: OperandReader) -> Offset:
    place = reader.offset(tree, arguments)
    limits.RADIUS.check(max(map(abs, place)))
    return place


def _describe_unknown(name: str, reader: OperandReader) -> str:
    if name in reader.scope.states.names:
        return f"{quote(name)} is a state, not a function; is `when` missing after it?"
    if name in ("any", "near", "neighbors", "neighbours"):
        return f"no function {quote(name)}; to look at the neighbors write `count(STATE) > 0`"
    hint = suggest_spelling(name, [*FUNCTIONS, *reader.scope.layers])
    return (
        f"no function {quote(name)}{hint or '; the functions are ' + ', '.join(sorted(FUNCTIONS))}"
    )


def _apply_function(name: str, values: list[Expr], text: Token | None) -> Expr:
    if name in _LOOKUPS:
        if text is None or not values:
            raise CadslError(f'write the inputs and then the entries: {name}(self) "1 0"')
        return Table(tuple(values), _read_diagram(name, unquote(text), len(values)))
    if name in ("min", "max") and values:
        return chain(name, values)
    if name == "total" and len(values) == 1:
        return Aggregate("total", values[0])
    if len(values) != (wanted := ARITIES.get(name, 1)):
        raise CadslError(f"`{name}` takes {_NUMBERS[wanted]}, not {len(values)}")
    return apply(name, *values)


def _read_of_states(
    name: Any, states: list[Syntax], region: Syntax | None, reader: OperandReader
) -> Expr:
    """A function of the cells in some states, or of those at which a condition holds."""
    if not states:
        test = apply("!=", SELF, State(reader.scope.states.values[0]))
    elif len(states) == 1 and _is_condition(states[0]):
        test = reader.written(states[0])
    else:
        targets = reader.targets(states)
        test = find_condition(targets) or Member(SELF, tuple((one, one) for one in targets))
    if name in ("population", "density"):
        return Aggregate("total" if name == "population" else "mean", test)
    return (
        Distance(test) if name == "distance" else Clusters(test, name, read_region(region, reader))
    )


def _read_diagram(form: str, text: str, inputs: int) -> Diagram:
    if form == "diagram":
        return read_diagram(text, inputs)
    if inputs == 1:
        return Diagram([read_list(text)[None]])
    table = read_array(text)
    if table.ndim != inputs:
        raise CadslError(f"a table has an axis for each input; this has {table.ndim} for {inputs}")
    return Diagram.of_table(table)

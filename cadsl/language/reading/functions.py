"""The functions that an expression may call."""

from lark import Token

from cadsl.formats.text import quote
from cadsl.language.numbers import read_array, read_diagram, read_list
from cadsl.language.reading.operands import OperandReader
from cadsl.language.syntax.source import Syntax, unquote
from cadsl.model import limits
from cadsl.model.diagram import Diagram
from cadsl.model.errors import CadslError, suggest_spelling
from cadsl.model.expr import SELF, Aggregate, Cell, Expr, Member, State, Table, apply, chain

_OF_ONE = ("abs", "exp", "log", "sqrt", "tanh", "floor", "ceil", "round", "mean", "total")
_LOOKUPS = ("table", "diagram")
_OF_THE_GRID = ("cell", "previous", "count", "sum", "population", "density")
FUNCTIONS = (*_OF_ONE, *_LOOKUPS, *_OF_THE_GRID, "min", "max")


def read_call(tree: Syntax, reader: OperandReader) -> Expr:
    """A call: its name, then its arguments and, for a look-up, the text of its entries."""
    name, *arguments = tree.children
    text = arguments.pop() if arguments and isinstance(arguments[-1], Token) else None
    if name not in FUNCTIONS:
        raise CadslError(_describe_unknown(name, reader.scope.states.names))
    if text is not None and name not in _LOOKUPS:
        raise reader.source.error(text, "text follows only `table(…)` and `diagram(…)`")
    if name in ("count", "sum"):
        raise CadslError(f"keep `{name}` and its opening bracket on one line")
    if name in ("cell", "previous"):
        place = reader.offset(tree, arguments)
        limits.RADIUS.check(max(map(abs, place)))
        return Cell(place, "state" if name == "cell" else "previous")
    if name in ("population", "density"):
        return Aggregate("total" if name == "population" else "mean", _is_among(arguments, reader))
    return _apply_function(name.value, [reader.written(argument) for argument in arguments], text)


def _describe_unknown(name: str, state_names: tuple[str, ...]) -> str:
    if name in state_names:
        return f"{quote(name)} is a state, not a function; is `when` missing after it?"
    if name in ("random", "rand"):
        return "a rule draws no numbers; give a chance as an outcome, `{STATE: 0.3}`"
    if name in ("any", "near", "neighbors", "neighbours"):
        return f"no function {quote(name)}; to look at the neighbors write `count(STATE) > 0`"
    hint = (
        suggest_spelling(name, FUNCTIONS) or f"; the functions are {', '.join(sorted(FUNCTIONS))}"
    )
    return f"no function {quote(name)}{hint}"


def _apply_function(name: str, values: list[Expr], text: Token | None) -> Expr:
    if name in _LOOKUPS:
        if text is None or not values:
            raise CadslError(f'write the inputs and then the entries: {name}(self) "1 0"')
        return Table(tuple(values), _read_diagram(name, unquote(text), len(values)))
    if name in ("min", "max"):
        if len(values) < 2:
            raise CadslError(f"`{name}` takes two numbers or more")
        return chain(name, values)
    if len(values) != 1:
        raise CadslError(f"`{name}` takes one number, not {len(values)}")
    if name in ("mean", "total"):
        return Aggregate("mean" if name == "mean" else "total", values[0])
    return apply(name, values[0])


def _is_among(states: list[Syntax], reader: OperandReader) -> Expr:
    """Whether the cell is in one of the states or, if none is given, in any but the first."""
    if not states:
        return apply("!=", SELF, State(reader.scope.states.values[0]))
    return Member(SELF, tuple((target, target) for target in reader.targets(states)))


def _read_diagram(form: str, text: str, inputs: int) -> Diagram:
    if form == "diagram":
        return read_diagram(text, inputs)
    if inputs == 1:
        return Diagram([read_list(text)[None]])
    table = read_array(text)
    if table.ndim != inputs:
        raise CadslError(f"a table has an axis for each input; this has {table.ndim} for {inputs}")
    return Diagram.of_table(table)

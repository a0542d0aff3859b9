"""The `states` statement."""

from lark import Token

from cadsl.formats.text import quote
from cadsl.language.reading.expressions.reader import Expressions
from cadsl.language.syntax.source import Syntax
from cadsl.model import limits
from cadsl.model.errors import CadslError
from cadsl.model.states import States


def read_states(statement: Syntax, reader: Expressions) -> tuple[States, dict[Token, int]]:
    """The states, and the value of each name. A state with no value follows the one before."""
    items = statement.children
    for number in statement.find("number"):
        if isinstance(reader.number(number), float):
            message = "states are whole numbers; for a real quantity write `layer NAME real`"
            raise reader.source.error(number, message)
    if len(items) == 1 and _is_number(items[0], reader):
        count = reader.integer(items[0])
        if count < 1:
            raise CadslError("an automaton needs at least one state")
        return States.numbered(count), {}
    values: list[int] = []
    named: dict[Token, int] = {}
    for item in items:
        if item.data not in ("name", "valued"):
            numbers = reader.integers(item)
            limits.STATES.check(len(values) + len(numbers))
            values += numbers
            continue
        name, *given = item.children
        if name in named:
            raise reader.source.error(name, f"the state {quote(name)} is listed twice")
        values.append(reader.integer(given[0]) if given else values[-1] + 1 if values else 0)
        named[name] = values[-1]
    spelled = {value: name.value for name, value in named.items()}
    names = tuple(spelled.get(value, str(value)) for value in values) if named else ()
    return States(tuple(values), names), named


def _is_number(item: Syntax, reader: Expressions) -> bool:
    if item.data == "name":
        return item.children[0] in reader.scope.names
    return item.data not in ("valued", "range")

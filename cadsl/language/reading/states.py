"""The `states` statement, and the colours and glyphs that go with it."""

import re
from collections.abc import Callable
from dataclasses import replace

from lark import Token

from cadsl.formats.text import quote
from cadsl.language.reading.expressions import Expressions
from cadsl.language.syntax.source import Syntax, unquote
from cadsl.model import limits
from cadsl.model.errors import CadslError, suggest_spelling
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


def with_colors(statement: Syntax, reader: Expressions) -> States:
    """The states with the colours that a statement gives them."""
    states = reader.scope.states
    return replace(states, colors=_read_looks(statement, reader, states.colors, _read_color))


def with_glyphs(statement: Syntax, reader: Expressions) -> States:
    """The states with the characters that a statement gives them."""
    states = reader.scope.states
    glyphs = _read_looks(statement, reader, states.glyphs, _read_glyph)
    given = [glyph for glyph in glyphs if glyph]
    if len(set(given)) < len(given):
        raise CadslError("two states have the same glyph")
    return replace(states, glyphs=glyphs)


def _read_looks(
    statement: Syntax,
    reader: Expressions,
    before: tuple[str | None, ...],
    read: Callable[[str], str],
) -> tuple[str | None, ...]:
    """A text for each state, from a list in the states' order or from `{STATE: TEXT}`."""
    states, items = reader.scope.states, statement.children
    looks = list(before or [None] * len(states))
    if [item.data for item in items] == ["braces"]:
        if any(entry.children[1] is None for entry in items[0].children):
            raise CadslError(f"in braces, give each state its own: `{statement.data} {{STATE: …}}`")
        entries = (entry.children for entry in items[0].children)
        pairs = [(value, look) for which, look in entries for value in reader.states([which])]
    elif len(items) == len(states):
        pairs = list(zip(states.values, items, strict=True))
    else:
        raise CadslError(f"there are {len(states)} states, but {len(items)} {statement.data}")
    for value, look in pairs:
        with reader.source.blaming(look):
            if value == states.outside or look.data not in ("quoted", "name"):
                raise CadslError(f"{statement.data} are texts in quotes, for states only")
            (word,) = look.children
            looks[states.index(value)] = read(unquote(word) if look.data == "quoted" else word)
    return tuple(looks)


def _read_color(text: str) -> str:
    text = text.strip().lower()
    if re.fullmatch("#[0-9a-f]{6}", text):
        return text
    from PIL import ImageColor

    try:
        return "#{:02x}{:02x}{:02x}".format(*(min(255, part) for part in ImageColor.getrgb(text)))
    except ValueError:
        hint = suggest_spelling(text, ImageColor.colormap) or '; use a CSS name or "#rrggbb"'
        raise CadslError(f"no colour {quote(text)}{hint}") from None


def _read_glyph(text: str) -> str:
    if len(text) != 1 or not text.isprintable():
        raise CadslError(f"a glyph is one printable character, not {quote(text)}")
    return str(text)

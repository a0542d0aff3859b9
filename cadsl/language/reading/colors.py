"""The `colors` and `glyphs` statements: how states and layers are drawn."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from cadsl.formats.text import quote
from cadsl.language.reading.expressions.reader import Expressions
from cadsl.language.syntax.source import Syntax, unquote
from cadsl.model.cells.ramp import Ramp, list_ramp_names
from cadsl.model.errors import CadslError, suggest_spelling
from cadsl.model.states import States

_Entry = tuple[Sequence[int], Syntax]
"""Some state values, and what says how they look."""


def with_colors(statement: Syntax, reader: Expressions, layers: Collection[str]) -> States:
    """The states with the colours that a statement gives them, one by one or along a ramp."""
    states, items = reader.scope.states, statement.children
    if _is_for_all_layers(statement, states, layers):
        return states
    if len(items) == 1 and items[0].data != "braces" and _is_ramp(items[0]):
        entries: list[_Entry] = [(states.values, items[0])]
    else:
        entries = _list_entries(statement, reader, layers)
    colors = _read_looks(entries, reader, states.colors, _read_colors)
    return replace(states, colors=colors, has_ramp=any(_is_ramp(look) for _, look in entries))


def with_glyphs(statement: Syntax, reader: Expressions) -> States:
    """The states with the characters that a statement gives them."""
    states = reader.scope.states
    glyphs = _read_looks(_list_entries(statement, reader), reader, states.glyphs, _read_glyphs)
    given = [glyph for glyph in glyphs if glyph]
    if len(set(given)) < len(given):
        raise CadslError("two states have the same glyph")
    return replace(states, glyphs=glyphs)


def read_layer_ramps(statement: Syntax, reader: Expressions) -> dict[str, Ramp]:
    """The ramps that a `colors` statement gives layers, by their names."""
    layers, (first, *_) = reader.scope.layers, statement.children
    if _is_for_all_layers(statement, reader.scope.states, layers):
        return dict.fromkeys(layers, _read_ramp(first))
    ramps = {}
    for key, look in (entry.children for entry in first.children if first.data == "braces"):
        if name := _find_layer(key, layers):
            with reader.source.blame(look):
                ramps[name] = replace(_read_ramp(look), span=_read_span(key, reader))
    return ramps


def _is_for_all_layers(statement: Syntax, states: States, layers: Collection[str]) -> bool:
    first, *others = statement.children
    return len(states) == 1 and bool(layers) and not others and first.data != "braces"


def _find_layer(key: Syntax, layers: Collection[str]) -> str | None:
    """The layer in `NAME` or `NAME in LOW..HIGH`."""
    named = key.children[0] if key.data == "inside" else key
    return named.children[0].value if named.data == "name" and named.children[0] in layers else None


def _read_span(key: Syntax, reader: Expressions) -> tuple[float, float] | None:
    if key.data != "inside":
        return None
    ends = [
        reader.number(end) for end in key.children[1].children if key.children[1].data == "range"
    ]
    if len(key.children) != 2 or len(ends) != 2 or ends[0] >= ends[1]:
        raise reader.source.error(key, "write the ends of a ramp as `LAYER in LOW..HIGH`")
    return ends[0], ends[1]


def _list_entries(
    statement: Syntax, reader: Expressions, layers: Collection[str] = ()
) -> list[_Entry]:
    """Those of a list in the states' order, or of `{STATES: LOOK}`."""
    states, items = reader.scope.states, statement.children
    if [item.data for item in items] == ["braces"]:
        pairs = [entry.children for entry in items[0].children]
        if any(look is None for _, look in pairs):
            raise CadslError(f"in braces, give each state its own: `{statement.data} {{STATE: …}}`")
        return [(reader.states([key]), look) for key, look in pairs if not _find_layer(key, layers)]
    if len(items) != len(states):
        raise CadslError(f"there are {len(states)} states, but {len(items)} {statement.data}")
    return [([value], look) for value, look in zip(states.values, items, strict=True)]


def _read_looks(
    entries: list[_Entry],
    reader: Expressions,
    before: tuple[str | None, ...],
    read: Callable[[Syntax, int], Sequence[str]],
) -> tuple[str | None, ...]:
    """A text for each state."""
    states = reader.scope.states
    looks = list(before or [None] * len(states))
    for values, look in entries:
        with reader.source.blame(look):
            if states.outside in values:
                raise CadslError("colors and glyphs are for states only")
            for value, text in zip(sorted(values), read(look, len(values)), strict=True):
                looks[states.index(value)] = text
    return tuple(looks)


def _read_text(look: Syntax) -> str:
    if look.data not in ("quoted", "name"):
        raise CadslError("colors and glyphs are texts in quotes")
    return unquote(look.children[0]) if look.data == "quoted" else look.children[0].value


def _is_ramp(look: Syntax) -> bool:
    """Whether this is no single colour, so that it can only be meant as a ramp."""
    return look.data == "range" or _find_color(_read_text(look)) is None


def _read_colors(look: Syntax, count: int) -> Sequence[str]:
    if count > 1 and _is_ramp(look):
        return _read_ramp(look).sample(count)
    return [_read_color(_read_text(look))] * count


def _read_ramp(look: Syntax) -> Ramp:
    from PIL import ImageColor

    if look.data == "range":
        first, last = (_read_color(_read_text(end)) for end in look.children)
        return Ramp((first, last))
    text, names = _read_text(look), list_ramp_names()
    for name in (text, *(name for name in names if name.lower() == text.lower())):
        if name in names:
            return Ramp(name)
    if _find_color(text):
        raise CadslError("a layer takes a ramp, such as `viridis` or `white..red`, not one colour")
    hint = suggest_spelling(text, [*names, *ImageColor.colormap])
    raise CadslError(
        f"no colour or ramp {quote(text)}{hint or '; a ramp is `viridis` or `white..red`'}"
    )


def _find_color(text: str) -> str | None:
    text = text.strip().lower()
    if re.fullmatch("#[0-9a-f]{6}", text):
        return text
    from PIL import ImageColor

    try:
        return "#{:02x}{:02x}{:02x}".format(*(min(255, part) for part in ImageColor.getrgb(text)))
    except ValueError:
        return None


def _read_color(text: str) -> str:
    if color := _find_color(text):
        return color
    from PIL import ImageColor

    hint = suggest_spelling(text.lower(), ImageColor.colormap) or '; use a CSS name or "#rrggbb"'
    raise CadslError(f"no colour {quote(text)}{hint}")


def _read_glyphs(look: Syntax, count: int) -> Sequence[str]:
    text = _read_text(look)
    if len(text) != 1 or not text.isprintable():
        raise CadslError(f"a glyph is one printable character, not {quote(text)}")
    return [text] * count

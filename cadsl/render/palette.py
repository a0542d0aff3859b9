"""The colours and glyphs of states."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from rich.cells import cell_len, set_cell_size

from cadsl.model.states import States

WHITE, BLACK, GREY = "#ffffff", "#000000", "#8c8c8c"

BLUE, ORANGE, GREEN, RED, PURPLE = "#2f81f7", "#e8710a", "#2da44e", "#e5484d", "#a371f7"
GOLD, TEAL, PINK, BROWN, OLIVE = "#b8960c", "#12a5b0", "#e255a1", "#9c6b4e", "#7a9a1e"

HUES = (BLUE, ORANGE, GREEN, RED, PURPLE, GOLD, TEAL, PINK, BROWN, OLIVE)
"""Of middling lightness, so that each stands out from both black and white."""

_NAMED = {
    "blue": BLUE, "orange": ORANGE, "green": GREEN, "red": RED, "purple": PURPLE, "yellow": GOLD,
    "pink": PINK, "brown": BROWN,
}  # fmt: skip
_SPECTRUM = (PURPLE, BLUE, TEAL, GREEN, GOLD, ORANGE, RED, PINK)
_MARKS = ".123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"


@dataclass(frozen=True)
class Palette:
    """A colour and a glyph for each index. The glyphs are equally wide.

    A colour of None is the medium's own: its paper at index 0 and its ink at index 1.
    """

    colors: tuple[str | None, ...]
    glyphs: tuple[str, ...]


@lru_cache(maxsize=64)
def make_state_palette(states: States, ascii_only: bool = False) -> Palette:
    """The spec's colours and glyphs, with defaults for the rest. Outside cells are grey."""
    count, outside = len(states), states.outside is not None
    colors = _choose_default_colors(states)
    for i, color in enumerate(states.colors[:count]):
        colors[i] = color or colors[i]
    glyphs = _choose_default_glyphs(states.values)
    if not ascii_only or all(glyph.isascii() for glyph in states.glyphs if glyph):
        for i, glyph in enumerate(states.glyphs[:count]):
            glyphs[i] = glyph if glyph and glyph.isprintable() else glyphs[i]
    return Palette((*colors, *[GREY] * outside), _equalize_widths([*glyphs, *" " * outside]))


def make_rule_states(names: tuple[str, ...]) -> States:
    """Stand-in states under which an allocation can be drawn like any frame."""
    indices = range(len(names))
    marks = "0" + _MARKS[1:]
    glyphs = marks[: len(names)] if len(names) <= len(marks) else ""
    return States(tuple(indices), names, tuple(choose_distinct_hues(len(names))), tuple(glyphs))


def choose_distinct_hues(count: int) -> list[str]:
    """Colours that are easy to tell apart or, if there are too many for that, a spectrum."""
    if count <= len(HUES):
        return list(HUES[:count])
    stops = np.array([list(bytes.fromhex(color[1:])) for color in _SPECTRUM])
    places = np.linspace(0, len(stops) - 1, count)
    channels = [np.interp(places, range(len(stops)), channel) for channel in stops.T]
    return ["#" + shade.tobytes().hex() for shade in np.column_stack(channels).astype(np.uint8)]


def choose_state_colors(states: States) -> list[str]:
    """A `#rrggbb` for each index, for files: black on white unless the spec says otherwise.

    No two are equal, so a picture always tells its states apart, if only by one shade of blue.
    """
    first, *others = make_state_palette(states).colors
    on_black = any(color and min(bytes.fromhex(color[1:])) > 0xE0 for color in others)
    taken: dict[int, None] = {}
    for color in (first or (BLACK if on_black else WHITE), *others):
        wanted = int((color or BLACK)[1:], 16)
        taken[next(wanted ^ flip for flip in range(256) if wanted ^ flip not in taken)] = None
    return [f"#{color:06x}" for color in taken]


def is_faint(color: str | None) -> bool:
    """Whether a colour is so dark or so light that it is lost on some terminal's background."""
    channels = bytes.fromhex((color or WHITE)[1:])
    return max(channels) < 0x50 or min(channels) > 0xC0


def _choose_default_colors(states: States) -> list[str | None]:
    """A state named `red` is red. Black and white count only if the ground is one of them."""
    names = [states.name(value).lower() for value in states.values]
    known = _NAMED | ({"black": BLACK, "white": WHITE} if names[0] in ("black", "white") else {})
    named = [known.get(name) for name in names]
    if len(states.labels) == len(states) == 2 and not any([*named, *states.colors]):
        return [None, None]
    spare = (
        hue for hue in choose_distinct_hues(len(states) - 1 + bool(named[0])) if hue not in named
    )
    return [named[0], *(color or next(spare) for color in named[1:])]


def _choose_default_glyphs(values: tuple[int, ...]) -> list[str]:
    if len(values) == 2:
        return [".", "#"]
    if all(0 <= value < len(_MARKS) for value in values):
        return [_MARKS[value] for value in values]
    if len(values) <= len(_MARKS):
        return list(_MARKS[: len(values)])
    return ["..", *(f"{i:02x}" for i in range(1, len(values)))]


def _equalize_widths(glyphs: list[str]) -> tuple[str, ...]:
    width = max(1, *map(cell_len, glyphs))
    return tuple(set_cell_size(glyph, width) for glyph in glyphs)

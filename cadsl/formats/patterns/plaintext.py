"""Patterns drawn with a character to a cell (`.cells`, Life 1.05) or listed (Life 1.06)."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cadsl.formats.patterns.pattern_file import PatternFile, make_flat_pattern
from cadsl.formats.text import blame_file, locate_line, parse_integer, quote
from cadsl.model import limits
from cadsl.model.cells.pattern import Pattern
from cadsl.model.errors import CadslError, Location
from cadsl.model.neighborhood import make_offset

GLYPHS = {
    **dict.fromkeys("._ ", 0),
    **dict.fromkeys("Oo*#Xx", 1),
    **{str(state): state for state in range(10)},
}
"""The state index that each character of a picture stands for."""

_BLOCK = re.compile(r"^#P[ \t]*(?:([-+]?[0-9]+)[ \t]+([-+]?[0-9]+))?[ \t]*$\n?", re.MULTILINE)
_LIFE_RULE = re.compile(r"^#R[ \t]+(\S+)", re.MULTILINE)
_COORDINATE_LINES = re.compile(
    r"(?:[ \t]*+(?:[-+]?[0-9]{1,18}+[ \t]++[-+]?[0-9]{1,18}+[ \t]*+|#[^\n]*+)?(?:\n|\Z))*+"
)


def parse_picture(
    text: str, glyphs: Mapping[str, int] | None = None, name: str = "picture"
) -> Pattern:
    """The pattern in rows of characters. Rows may be ragged, and an empty one is dead."""
    with blame_file(name):
        return _parse_picture(text, 0, len(text), {**GLYPHS, **(glyphs or {})}, name)


def parse_cells(text: str, name: str) -> PatternFile:
    """The pattern in a `.cells` file, whose comments start with `!`."""
    with blame_file(name):
        pattern = _parse_picture(text, 0, len(text), GLYPHS, name, comment="!")
        if not pattern.size[0]:
            raise CadslError("this holds no cells")
        return PatternFile(pattern, None, Location(name))


def parse_life_105(text: str, name: str) -> PatternFile:
    """The pattern in a Life 1.05 file: pictures, each placed by a `#P x y` line."""
    with blame_file(name):
        limits.TEXT_LINES.check(text.count("\n"))
        places, population = [], 0
        start, corner = 0, (0, 0)
        for block in [*_BLOCK.finditer(text), None]:
            end = block.start() if block else len(text)
            picture = _parse_picture(text, start, end, {".": 0, " ": 0, "*": 1, "O": 1}, name, "#")
            population += picture.population
            limits.PATTERN_CELLS.check(population)
            limits.MAGNITUDE.check(max(map(abs, corner)))
            places.append(picture.places.array[:, :2] + corner)
            if block:
                start, corner = (
                    block.end(),
                    (parse_integer(block[1] or "0"), parse_integer(block[2] or "0")),
                )
        return _parse_life_file(np.concatenate(places), text, name)


def parse_life_106(text: str, name: str) -> PatternFile:
    """The pattern in a Life 1.06 file: a line `x y` for each live cell."""
    with blame_file(name):
        valid = _COORDINATE_LINES.match(text)
        if valid and valid.end() < len(text):
            message = "each line of Life 1.06 is a live cell's `x y`"
            raise CadslError(message, locate_line(name, text, valid.end()))
        numbers = re.sub("#[^\n]*", "", text).strip()
        return _parse_life_file(
            np.fromstring(numbers, np.int64, sep=" ").reshape(-1, 2), text, name
        )


def _parse_life_file(places: np.ndarray, text: str, name: str) -> PatternFile:
    if not len(places):
        raise CadslError("this holds no cells")
    limits.PATTERN_CELLS.check(len(places))
    left, top = places.min(axis=0).tolist()
    right, bottom = places.max(axis=0).tolist()
    limits.GRID_SIDE.check(max(right - left, bottom - top) + 1)
    width = right - left + 1
    y, x = np.divmod(np.unique((places[:, 1] - top) * width + (places[:, 0] - left)), width)
    pattern = make_flat_pattern(x, y, np.ones(len(x), np.uint8))
    read = PatternFile(pattern, None, Location(name), make_offset(left, top))
    if rule := _LIFE_RULE.search(text):
        return replace(read, rule=rule[1], location=locate_line(name, text, rule.start(1)))
    return read


def _parse_picture(
    text: str, start: int, end: int, glyphs: Mapping[str, int], name: str, comment: str = ""
) -> Pattern:
    """The picture between two positions. Lines that start with `comment` are no rows."""
    drawn = rf"[\n{re.escape(''.join(glyphs))}]++|\t++(?=\n)"
    remark = f"{comment}(?<![^\\n]{comment})[^\\n]*+" if comment else "(?!)"
    valid = re.compile(f"(?:{remark}|{drawn})*+").match(text, start, end)
    if valid and valid.end() < end:
        raise CadslError(
            f"{quote(text[valid.end()])} stands for no state; a picture has "
            + " ".join(glyph for glyph in glyphs if glyph != " "),
            locate_line(name, text, valid.end()),
        )
    rows = re.sub(rf"{remark}\n?", "", text[start:end]) if comment else text[start:end]
    rows = rows.translate({**{ord(g): chr(1 + i) for g, i in glyphs.items()}, 10: 0, 9: None})
    return _decode_rows(rows.rstrip("\0") + "\0")


def _decode_rows(rows: str) -> Pattern:
    """The pattern in rows that each end in character 0, with character i + 1 for state i."""
    limits.PATTERN_CELLS.check(len(rows) - rows.count("\0") - rows.count("\1"))
    limits.GRID_SIDE.check(rows.count("\0"))
    codes = np.frombuffer(rows.encode("utf-16-le"), np.uint16)
    starts = np.flatnonzero(np.append(True, codes == 0))
    live = np.flatnonzero(codes > 1)
    y = np.searchsorted(starts, live, side="right") - 1
    size = int(np.diff(starts).max()) - 1, len(starts) - 1
    return make_flat_pattern(live - starts[y], y, codes[live] - 1, size)

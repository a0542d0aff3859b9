"""Frames as text: CSV, numbers between blanks, or rows of digits.

Lines that hold no cells (titles, headers, blank lines) part one frame from the next.
"""

import json
import re
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cadsl.formats.arrays.spreadsheet import drop_sides, has_header, is_numbering, narrow_type
from cadsl.formats.stored_frames import Frames, Headers
from cadsl.formats.text import blame_file, quote
from cadsl.model import limits
from cadsl.model.errors import CadslError, Location

_WORDS = {"true": "1", "false": "0", "n/a": "nan", "#n/a": "nan", "na": "nan", "?": "nan"}
_WORD = re.compile(r"(?i)(?<![\w/])(?:true|false|#?n/a|na|\?)(?![\w/])")
_TYPOGRAPHY = str.maketrans({'"': None, "\N{MINUS SIGN}": "-", "\N{NO-BREAK SPACE}": " "})
_NUMBER = r"(?:[-+]?+(?:[0-9]++[.]?+[0-9]*+|[.][0-9]++)(?:[eE][-+]?+[0-9]++)?+|(?i:nan))"
_FIELD = re.compile(rf" *+{_NUMBER}?+ *+")
_FIELDS = re.compile(rf"{_FIELD.pattern}(?:,{_FIELD.pattern})*+")
_TAIL = 1 << 16
"""The characters at the end of a text in which its separator is sought."""

_HEADER_LINES = 3
"""How many lines above the cells may head their columns: a group, a name and a unit."""


class _NumberLine(NamedTuple):
    """A line as written, and with commas between its fields."""

    number: int
    text: str
    fields: str

    def locate(self, name: str, column: int = 1) -> Location:
        return Location(name, self.number, column, self.text)


@dataclass
class _TextLayout:
    """The rows of each frame without their labels, and the other lines that are not blank."""

    frames: list[list[_NumberLine]] = field(default_factory=list)
    titles: list[_NumberLine] = field(default_factory=list)
    has_labels: bool = False


def parse_numbers(text: str, name: str, headers: Headers | None = None) -> Frames:
    """The cells in a text: `[frame, row, column]`, less the leading axes of length 1."""
    with blame_file(name):
        limits.TEXT_LINES.check(text.count("\n"))
        if re.match(r"\s*+[\[{]\s*+[\[{][^,]*+,", text):
            return Frames(_parse_nested_lists(text), name)
        separator = _find_separator(text)
        lines = [
            _NumberLine(number, line, _separate_by_commas(line, separator))
            for number, line in enumerate(text.split("\n"), start=1)
        ]
        layout = _find_layout([line for line in lines if line.fields.strip(", ")], name)
        notes = ["the first column holds labels, and is skipped"] if layout.has_labels else []
        if layout.titles:
            notes.append(f"lines of text such as {quote(layout.titles[0].text)} are skipped")
        above = [line for line in layout.titles if line.number < layout.frames[0][0].number]
        titles = [line.fields.split(",") for line in above[-_HEADER_LINES:]]
        cells, has_corner = _stack_frames(layout, titles, name, headers, notes)
        if has_corner:
            titles.append(["", *map(str, range(1, cells.shape[2]))])
        if layout.has_labels:
            titles, headers = [], "none"
        cells = drop_sides(cells, titles, headers, notes)
        while cells.ndim > 1 and len(cells) == 1:
            cells = cells[0]
        return Frames(cells, name, list(dict.fromkeys(notes)))


def _parse_nested_lists(text: str) -> np.ndarray:
    """Lists as Mathematica, JSON and Python write them."""
    try:
        return narrow_type(np.array(json.loads(text.replace("{", "[").replace("}", "]")), float))
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise CadslError("these nested lists are unclosed, ragged or not all numbers") from error


def _find_separator(text: str) -> str:
    """What parts the fields of most of the last lines that have digits."""
    tail = [line.strip() for line in text[-_TAIL:].split("\n") if re.search("[0-9]", line)][-9:]
    tail = tail or [text[-_TAIL:]]
    marks = (mark for mark in ";\t|," if 2 * sum(mark in line for line in tail) > len(tail))
    return next(marks, " ")


def _separate_by_commas(line: str, separator: str) -> str:
    limits.TEXT_COLUMNS.check(line.count(separator))
    if line.encode().translate(None, b"0123456789,;|\t .-+"):
        line = _WORD.sub(lambda word: _WORDS[word[0].lower()], line).translate(_TYPOGRAPHY)
    if separator == " ":
        return ",".join(line.strip("[] \t").split())
    if separator != ",":
        line = line.replace(",", ".").replace(separator, ",")
    return line.replace("\t", " ").strip(" ")


def _is_numeric(fields: str) -> bool:
    is_plain = not fields.encode().translate(None, b"0123456789,")
    return bool(fields.strip(", ") and (is_plain or _FIELDS.fullmatch(fields)))


def _find_layout(lines: list[_NumberLine], name: str) -> _TextLayout:
    plain = [line for line in lines if _is_numeric(line.fields)]
    labelled = [
        line._replace(fields=rest)
        for line in sorted(set(lines) - set(plain))
        if _is_numeric(rest := line.fields.partition(",")[2]) and "," in rest
    ]
    layout = _TextLayout(has_labels=len(labelled) > len(plain))
    rows = labelled if layout.has_labels else plain
    if not rows:
        for line in lines[-1:]:
            _check_title(line, line.fields, name)
        raise CadslError("this holds no rows of numbers")
    if any("," in row.fields for row in rows):  # A lone number is then a title, or a cut-off row.
        rows = [row for row in rows if "," in row.fields or row.number == lines[-1].number]
    for before, row in zip([None, *rows], rows, strict=False):
        if before is None or row.number > before.number + 1:
            layout.frames.append([])
        layout.frames[-1].append(row)
    taken = {row.number for row in rows}
    layout.titles = [line for line in lines if line.number not in taken]
    for title in layout.titles:
        _check_title(title, rows[0].fields, name)
    return layout


def _check_title(line: _NumberLine, example: str, name: str) -> None:
    """Refuse to skip a line that looks like a row of cells with a slip in it."""
    parts, usual = (text.split(",") if "," in example else text for text in (line.fields, example))
    strangers = [part.strip() for part in parts if not _FIELD.fullmatch(part)]
    numbers = [float(part) for part in parts if part.strip() and _FIELD.fullmatch(part)]
    is_header = re.match("#[ ,0-9]", line.fields) or is_numbering(np.array(numbers))
    if strangers and not is_header and len(numbers) > max(len(strangers), len(usual) / 2):
        location = line.locate(name, line.text.find(strangers[0]) + 1)
        raise CadslError(f"{quote(strangers[0])} is no number", location)


def _stack_frames(
    layout: _TextLayout,
    titles: list[list[str]],
    name: str,
    headers: Headers | None,
    notes: list[str],
) -> tuple[np.ndarray, bool]:
    """The cells as `[frame, row, column]`, and whether a header left their first column unnamed."""
    blocks = layout.frames
    cells = _parse_cells([row for block in blocks for row in block], name)
    width = cells.shape[1] + layout.has_labels
    is_worded = any(len(line) == width and all(line[1:]) for line in titles)
    is_stated = headers in ("row", "both") and not is_worded and len(cells) > 1

    def drop_header(frame: np.ndarray) -> np.ndarray:
        """The header that the user states is the first row, wherever that heads a frame."""
        is_first = is_stated and np.array_equal(frame[0], cells[0], equal_nan=True)
        if not (has_header(frame) if headers is None else is_first):
            return frame
        notes.append("the first row numbers the columns, and is skipped")
        return frame[1:]

    ends = np.cumsum([len(block) for block in blocks[:-1]], dtype=int)
    frames = [drop_header(frame) for frame in np.split(cells, ends)]
    heights = [len(frame) for frame in frames]
    is_titled = any(blocks[0][0].number < t.number < blocks[-1][0].number for t in layout.titles)
    has_no_frame_height = len(set(heights)) == len(heights) and sum(heights) % max(heights)
    if len(frames) > 1 and (max(heights) == 1 or (has_no_frame_height and not is_titled)):
        notes.append("the gaps between rows part no frames of one height, and are skipped")
        whole = np.concatenate(frames)
        frames = [drop_header(whole) if len(whole) == len(cells) else whole]
    for block, height in zip(blocks, map(len, frames), strict=False):
        if height != len(frames[0]):
            raise CadslError(
                f"this frame has {height} rows, and the first has {heights[0]}; "
                "blank lines and titles part frames, so take out any that are inside one",
                block[0].locate(name),
            )
    return np.stack(frames), sum(map(len, frames)) < len(cells) and bool(np.isnan(cells[0, 0]))


def _parse_cells(rows: list[_NumberLine], name: str) -> np.ndarray:
    lines = [row.fields for row in rows]
    digits = _list_digits(lines)
    widths = list(map(len, digits)) or [line.count(",") + 1 for line in lines]
    limits.TEXT_COLUMNS.check(max(widths))
    for row, width in zip(rows, widths, strict=True):
        if width != widths[0]:
            message = f"this row has {width} cells, and the first has {widths[0]}"
            raise CadslError(message, row.locate(name))
    if digits:
        return np.frombuffer("".join(digits).encode(), np.uint8).reshape(len(rows), -1) - ord("0")
    return np.loadtxt(map(_fill_blanks, lines), delimiter=",", ndmin=2)


def _list_digits(lines: list[str]) -> list[str]:
    """The rows without their commas if each cell is one digit, or else none."""
    if all(len(line) % 2 and line[1::2] == "," * (len(line) // 2) for line in lines):
        lines = [line[::2] for line in lines]
    return lines if all(line.encode().isdigit() for line in lines) else []


def _fill_blanks(fields: str) -> str:
    """NaN in each empty field. Neighboring ones share a comma, so this takes two passes."""
    return f",{fields.replace(' ', '')},".replace(",,", ",nan,").replace(",,", ",nan,")[1:-1]

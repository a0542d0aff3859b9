"""How the printer spells names, texts, offsets and neighborhoods."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from itertools import groupby, product
from math import prod
from textwrap import indent

from cadsl.language.syntax.words import RESERVED
from cadsl.model.neighborhood import Neighborhood, Offset, find_reach, make_offset

EXPECT_WORDS = ("period", "frame", "same", "conserved")
"""Names that would be taken for keywords after `expect`."""

_SHAPE_WORDS = {"box": "moore", "diamond": "von_neumann", "disc": "disc", "hex": "hex"}
_WIDTH = 72


class Namer:
    """Hands out legal names, each once."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = {*RESERVED, "self", "_", *taken}
        self._numbers: dict[str, int] = {}

    def fresh(self, wanted: str) -> str:
        """`wanted` if it is legal and free, or else something like it."""
        stem = re.sub(r"\W+", "_", unicodedata.normalize("NFC", wanted)) or "unnamed"
        name = stem = f"_{stem}" if stem[0].isdecimal() else stem
        while name in self.taken:
            self._numbers[stem] = self._numbers.get(stem, 1) + 1
            name = f"{stem}_{self._numbers[stem]}"
        self.taken.add(name)
        return name


def format_string(text: str) -> str:
    """A text in whichever quotes can hold it. One of several lines is indented between them."""
    if "\n" in text:
        return f'"""\n{indent(text, "  ")}\n"""'
    mark = next((it for it in "\"'" if it not in text), '"""')
    return mark + text + mark


def format_offset(place: Offset, dims: int) -> str:
    """`(dx, dy)`, or the bare number in 1-D."""
    return str(place[0]) if dims == 1 else f"({', '.join(map(str, place[:dims]))})"


def wrap_items(items: Iterable[str]) -> str:
    """Items with commas between, on further lines if there are many."""
    lines = [""]
    for item in items:
        if lines[-1] and len(lines[-1]) + len(item) > _WIDTH:
            lines.append("")
        lines[-1] += f"{item}, "
    return "\n  ".join(line.rstrip() for line in lines).removesuffix(",")


def find_box_around(places: Iterable[Offset]) -> list[range]:
    """The offsets along x, y and z of the smallest box with the centre in its middle."""
    return [range(-far, far + 1) for far in find_reach(places)]


def format_picture(entries: Mapping[Offset, str], box: list[range], tall: bool = False) -> str:
    """A picture with `_` where there is no entry: on one line or, if `tall`, a row to a line."""
    width = max(map(len, entries.values())) if tall else 0
    slices = [
        [" ".join(entries.get((x, y, z), "_").rjust(width) for x in box[0]) for y in box[1]]
        for z in box[2]
    ]
    if tall:
        return "[\n  " + " ;;\n  ".join("\n  ".join(rows) for rows in slices) + "\n]"
    return "[" + " ;; ".join("; ".join(rows) for rows in slices) + "]"


def format_neighborhood(cells: Neighborhood, dims: int, one_line: bool = False) -> str:
    """A shape by its name, a dense mask as a picture, and other cells as a list."""
    if cells.shape != "cells" and cells.dims == dims:
        word = "radius" if (dims, cells.shape) == (1, "box") else _SHAPE_WORDS[cells.shape]
        radius = f" {cells.radius}" if cells.radius != 1 or dims == 1 else ""
        return word + radius + (" with self" if cells.centre else "")
    box = find_box_around([cells.reach])
    if dims > 1 and cells.size > 5 and prod(map(len, box)) <= 4 * cells.size <= 4_000:
        weights = {
            make_offset(*p): str(cells.weights.get(make_offset(*p), 0)) for p in product(*box)
        }
        return format_picture(weights, box, tall=len(box[1]) > 3 and not one_line)
    join = ", ".join if one_line else wrap_items
    return f"{{ {join(_list_cells(cells, dims))} }}"


def _list_cells(cells: Neighborhood, dims: int) -> Iterable[str]:
    """Offsets with their weights. Three or more alike along x make a range."""
    runs = groupby(
        enumerate(cells.weights.items()),
        key=lambda item: (item[1][0][0] - item[0], item[1][0][1:], item[1][1]),
    )
    for (_, rest, weight), run in runs:
        along = [str(place[0]) for _, (place, _) in run]
        for dx in [f"{along[0]}..{along[-1]}"] if len(along) > 2 else along:
            where = dx if dims == 1 else f"({', '.join([dx, *map(str, rest[: dims - 1])])})"
            yield where if weight == 1 else f"{where}: {weight}"

"""Borders around lines of segments, and blocks of lines set side by side."""

from collections.abc import Mapping, Sequence

import numpy as np
from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from cadsl.render.palette import GREY
from cadsl.render.terminal.lines import Line, make_ink, measure_length, measure_width

DIM = Style(dim=True)
BOLD = Style(bold=True)


def draw_top_border(width: int, title: str = "") -> Line:
    """The line above a picture `width` columns wide, with the title if that fits."""
    label = f" {title} " if title and cell_len(title) + 2 <= width else title
    label = label if cell_len(label) <= width else ""
    rest = "─" * (width - cell_len(label))
    return [Segment("╭", DIM), Segment(label), Segment(f"{rest}╮", DIM)]


def add_sides(line: Line) -> Line:
    """A line of a picture between the two sides of its border."""
    side = Segment("│", DIM)
    return [side, *line, side]


def draw_bottom_border(width: int) -> Line:
    """The line below a picture `width` columns wide."""
    return [Segment(f"╰{'─' * width}╯", DIM)]


def add_border(lines: Sequence[Line], title: str = "") -> list[Line]:
    """Equally wide lines in a border, which shows where a mostly empty grid ends."""
    width = measure_width(lines[:1])
    return [draw_top_border(width, title), *map(add_sides, lines), draw_bottom_border(width)]


def add_caption(lines: Sequence[Line], title: str) -> list[Line]:
    """Lines under a title."""
    return [[Segment(title, DIM)], *lines]


def place_beside(blocks: Sequence[Sequence[Line]], gap: int = 1) -> list[Line]:
    """Blocks of lines from left to right, aligned at the top."""
    rows: list[Line] = [[] for _ in range(max(map(len, blocks)))]
    for block in blocks[:-1]:
        width = measure_width(block) + gap
        for i, row in enumerate(rows):
            line = block[i] if i < len(block) else []
            row += _pad(line, width)
    for row, line in zip(rows, blocks[-1], strict=False):
        row += line
    return rows


def tile_blocks(blocks: Sequence[Sequence[Line]], columns: int, gap: int = 1) -> list[list[Line]]:
    """Blocks in reading order, as rows that are at most `columns` wide."""
    width = max(map(measure_width, blocks))
    even = [[_pad(block[0], width), *block[1:]] for block in blocks]
    per_row = max(1, (columns + gap) // (width + gap))
    return [
        place_beside(even[first : first + per_row], gap) for first in range(0, len(even), per_row)
    ]


def draw_lattice(
    box: np.ndarray,
    marks: Mapping[int, Segment],
    centre: tuple[int, ...] | None = None,
    is_hexagonal: bool = False,
) -> list[Line]:
    """A small box `[z, y, x]` as spaced marks, its slices side by side and its centre bracketed.

    On a hexagonal lattice each row lies half a cell to the left of the one above.
    """
    width = max(mark.cell_length for mark in marks.values())
    paper = next(iter(marks.values())).style
    paper = paper and paper.background_style
    slices = []
    for z, plane in enumerate(box.tolist()):
        lines = []
        for y, row in enumerate(plane):
            gaps = [" "] * (len(row) + 1)
            if centre and centre[:2] == (z, y):
                gaps[centre[2] : centre[2] + 2] = "[]"
            indent = (len(plane) - 1 - y) * (width + 1) // 2
            line: Line = [Segment(" " * indent)] if is_hexagonal else []
            for gap, key in zip(gaps, row, strict=False):
                mark = marks.get(key, Segment(""))
                padding = " " * (width - mark.cell_length)
                line += [Segment(gap + padding, make_ink(GREY) + paper), mark]
            lines.append([*line, Segment(gaps[-1], make_ink(GREY) + paper)])
        slices.append(lines)
    return place_beside(slices)


def _pad(line: Line, width: int) -> Line:
    return [*line, Segment(" " * (width - measure_length(line)))]

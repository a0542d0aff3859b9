"""A neighborhood drawn with an arrow to its outcome."""

from collections.abc import Sequence

import numpy as np
from rich.console import Console
from rich.segment import Segment

from cadsl.model.grid import pad_shape
from cadsl.render.pictures import make_swatches
from cadsl.render.rules.patches import Option, PatchBatch
from cadsl.render.terminal.layout import DIM, draw_lattice, place_beside
from cadsl.render.terminal.lines import Line

WIDEST = 31
"""The most cells along one axis of a neighborhood that is drawn cell by cell."""


def draw_card(
    patches: PatchBatch, row: int, options: Sequence[Option], console: Console, is_hexagonal: bool
) -> list[Line]:
    """One patch and its outcomes. A rule with memory has the frame before on the left.

    A row of cells with one certain outcome has it underneath, as Wolfram draws them.
    """
    marks = dict(enumerate(make_swatches(patches.states, console)))
    box, centre = patches.make_box(row, "state")
    is_block = any(len(news) > 1 for news, _ in options)
    has_memory = len(patches.sites.list_columns("previous")) > 0
    is_certain = len(options) == 1 and options[0][1] >= 1
    if patches.dims == 1 and is_certain and not (is_block or has_memory):
        below = np.full_like(box, -1)
        below[centre] = patches.states.index(options[0][0][0])
        return draw_lattice(np.concatenate([box, below], axis=1), marks)
    before = draw_lattice(box, marks, None if is_block else centre, is_hexagonal)
    if has_memory:
        earlier, middle = patches.make_box(row, "previous")
        before = place_beside(
            [
                draw_lattice(earlier, marks, middle, is_hexagonal),
                _centre_vertically([[Segment("then", DIM)]], before),
                before,
            ]
        )
    after: list[Line] = []
    for news, chance in options:
        shape = pad_shape((2,) * patches.dims) if is_block else (1, 1, 1)
        lines = draw_lattice(np.reshape([patches.states.index(new) for new in news], shape), marks)
        after += lines if is_certain else [[*lines[0], Segment(format_percent(chance), DIM)]]
    arrow: list[Line] = [[Segment("->" if console.options.ascii_only else "→", DIM)]]
    after = after or [[Segment("stays", DIM)]]
    return place_beside(
        [
            before,
            _centre_vertically(arrow, before),
            _centre_vertically(after, before),
            [[Segment(" ")]],
        ],
        gap=0,
    )


def _centre_vertically(lines: list[Line], other: list[Line]) -> list[Line]:
    """Lines moved down to the middle of a taller block."""
    return [*[[]] * ((len(other) - len(lines)) // 2), *lines]


def format_percent(chance: float) -> str:
    """A probability, cut off as a run cuts it off."""
    return f"{100 * min(max(0, chance), 1):.3g}%"

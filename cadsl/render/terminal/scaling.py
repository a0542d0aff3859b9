"""Fitting a plane of cells into a window of characters."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from math import ceil

import numpy as np
from rich.console import Console

from cadsl.model.states import States
from cadsl.render.palette import make_state_palette
from cadsl.render.terminal.console import is_plain
from cadsl.render.terminal.lines import Line
from cadsl.render.terminal.pens import Braille, Glyphs, HalfBlocks, Pen

_SHRINKS = (1, 1.25, 1.5, 2, 2.5, *(n << power for power in range(48) for n in (3, 4, 5)))


@dataclass(frozen=True, eq=False)
class Scale:
    """A pen, and how many cells along each axis one of its marks stands for."""

    pen: Pen
    factor: float = 1

    @property
    def note(self) -> str:
        """What the reader must be told: nothing, unless cells are left out."""
        return f"scaled 1:{self.factor:.12g}" if self.factor > 1 else ""

    def extent(self, height: int, width: int) -> tuple[int, int]:
        """The rows and columns that so many cells take."""
        return (
            ceil(ceil(height / self.factor) / self.pen.down),
            ceil(ceil(width / self.factor) / self.pen.across),
        )

    def count_cells(self, rows: int, columns: int) -> tuple[int, int]:
        """The height and width in cells that so many characters show."""
        return (
            max(1, int(rows * self.pen.down * self.factor)),
            max(1, int(int(columns * self.pen.across) * self.factor)),
        )

    def draw(self, cells: np.ndarray, is_hexagonal: bool = False) -> list[Line]:
        """Lines for indices `[y, x]`."""
        marks = resample(cells, self.factor, self.factor)
        return self.pen.draw(shear(marks) if is_hexagonal else marks)


def list_scales(states: States, console: Console, dots: bool = True) -> tuple[Scale, ...]:
    """The scales at which a console can show these states, from the closest to the farthest.

    Two states are drawn in braille where half blocks are too large, unless `dots` is false.
    """
    return _list_scales(states, is_plain(console), console.options.ascii_only, dots)


def fit_scale(
    scales: tuple[Scale, ...], shape: tuple[int, ...], rows: int, columns: int, enlarge: bool
) -> Scale:
    """The closest scale that shows all of `shape` (height, width).

    If `enlarge`, that may be larger than life, provided that ample room is left around it.
    """
    for scale in scales:
        tall, wide = scale.extent(*shape)
        spare = 4 if scale.factor < 1 else 0
        if tall + spare <= rows and wide + spare <= columns and (enlarge or not spare):
            return scale
    return scales[-1]


def resample(cells: np.ndarray, down: float, across: float) -> np.ndarray:
    """One index for each block of `down` by `across` cells; fractions of 1 repeat cells.

    A sparse plane keeps the highest index in each block, so that a lone glider stays in sight. That
    would turn a busy plane solid, so there each block shows its first cell.
    """
    if down == across == 1:
        return cells
    ys, xs = (
        (np.arange(ceil(length / factor)) * factor).astype(np.int64)
        for length, factor in zip(cells.shape, (down, across), strict=True)
    )
    if across < 1 or np.count_nonzero(cells) * down * across > cells.size / 2:
        return cells[np.ix_(ys, xs)]
    bands = [cells[top:bottom].max(axis=0) for top, bottom in pairwise([*ys, len(cells)])]
    return np.maximum.reduceat(bands, xs, axis=1)


def shear(marks: np.ndarray) -> np.ndarray:
    """Each row half a mark to the left of the one above, as on a hexagonal lattice.

    The middle row stays, and what leaves at one side comes back at the other.
    """
    height, width = marks.shape
    rows = np.arange(height)[:, None]
    return marks[rows, (np.arange(width) + rows // 2 - height // 4) % width]


@lru_cache(maxsize=64)
def _list_scales(states: States, plain: bool, ascii_only: bool, dots: bool) -> tuple[Scale, ...]:
    palette = make_state_palette(states, ascii_only)
    if plain:
        glyphs = Glyphs(palette)
        return tuple(Scale(glyphs, factor) for factor in _SHRINKS)
    blocks = HalfBlocks(palette)
    close = [Scale(blocks, 0.5)]
    if len(palette.colors) != 2 or not dots:
        return (*close, *(Scale(blocks, factor) for factor in _SHRINKS))
    braille = Braille(palette)
    return (*close, Scale(blocks), *(Scale(braille, factor) for factor in _SHRINKS))

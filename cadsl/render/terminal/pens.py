"""Three ways to turn a plane of indices into lines of text."""

from typing import Protocol

import numpy as np
from rich.cells import cell_len
from rich.segment import Segment

from cadsl.render.palette import Palette
from cadsl.render.terminal.lines import Line, Stripe, make_ink

_BARE = -1
"""In place of an index: the terminal's own background."""

_HALVES = np.array([ord(char) for char in " ▀▄█"], "<u4")
_DOTS = np.array([[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]], "<u4")
_BRAILLE = 0x2800


class Pen(Protocol):
    """Draws `across` by `down` cells with each character."""

    across: float
    down: int

    def draw(self, cells: np.ndarray) -> list[Line]:
        """Equally wide lines for indices `[y, x]`."""


class Glyphs:
    """A glyph for each cell and no colour."""

    down = 1

    def __init__(self, palette: Palette) -> None:
        self.glyphs = np.array(palette.glyphs, object)
        self.across = 1 / cell_len(palette.glyphs[0])

    def draw(self, cells: np.ndarray) -> list[Line]:
        return [[Segment("".join(row))] for row in self.glyphs[cells].tolist()]


class HalfBlocks:
    """Two cells to a character, one above the other, which makes them about square.

    The higher index of the two is always the foreground. Neighboring characters then share a style
    far more often, and a line of two states needs only one.
    """

    across, down = 1.0, 2

    def __init__(self, palette: Palette) -> None:
        self.colors = np.array([*palette.colors, None], object)
        self.paper = _BARE if palette.colors[0] is None else 0

    def draw(self, cells: np.ndarray) -> list[Line]:
        rows = np.full((len(cells) + len(cells) % 2, cells.shape[1]), _BARE, np.int32)
        rows[: len(cells)] = cells
        rows[rows == 0] = self.paper
        upper, lower = rows[::2], rows[1::2]
        front, back = np.maximum(upper, lower), np.minimum(upper, lower)
        back[front == back] = self.paper
        front[front == back] = 1
        texts = _make_texts(_HALVES[(upper == front) + 2 * (lower == front)])
        fronts, backs = self.colors[front].tolist(), self.colors[back].tolist()
        return [[stripe] for stripe in map(Stripe, texts, fronts, backs)]


class Braille:
    """Eight cells to a character, for two states."""

    across, down = 2.0, 4

    def __init__(self, palette: Palette) -> None:
        self.style = make_ink(palette.colors[1], palette.colors[0])

    def draw(self, cells: np.ndarray) -> list[Line]:
        height, width = cells.shape
        dots = np.pad(cells, ((0, -height % 4), (0, width % 2)))
        codes = np.einsum("yixj,ij->yx", dots.reshape(len(dots) // 4, 4, -1, 2), _DOTS)
        codes = np.where(codes, _BRAILLE + codes, ord(" "))
        return [[Segment(text, self.style)] for text in _make_texts(codes)]


def _make_texts(codes: np.ndarray) -> list[str]:
    return [row.tobytes().decode("utf-32-le") for row in codes.astype("<u4")]

"""What befell a figure after it was drawn, undone: a dense screen's doubling, and dithering."""

import numpy as np
from scipy import ndimage

from cadsl.formats.pictures.colors import pack_colors

_FEWEST_ROWS = 16
"""Fewer rows with a strong edge than this may have all their edges in step by chance."""

_LEAST_SPECKLED = 0.01
"""The share of lone pixels in a dithered frame. Lettering and smoothed edges have fewer."""


def is_dithered(frame: np.ndarray) -> bool:
    """Whether a frame has a palette's worth of colours, and many pixels unlike their neighbors."""
    colors = pack_colors(frame)
    sides = colors[:-2, 1:-1], colors[2:, 1:-1], colors[1:-1, :-2], colors[1:-1, 2:]
    is_lone = np.all([side != colors[1:-1, 1:-1] for side in sides], axis=0)
    return is_lone.sum() > _LEAST_SPECKLED * colors.size and len(np.unique(colors)) <= 256


def undo_dithering(frame: np.ndarray) -> np.ndarray:
    """Each pixel blended with its neighbors, by the weights that cancel a checkerboard."""
    pixels = frame.astype(np.float32)
    for axis in (0, 1):
        pixels = ndimage.convolve1d(pixels, [0.25, 0.5, 0.25], axis)
    return pixels.round().astype(np.uint8)


def find_doubling(frame: np.ndarray) -> list[int] | None:
    """The first row and column of the pairs of pixels, if the picture is made of such.

    A screenshot from a dense screen has two smoothed pixels for each of the figure's.
    Cells of an even size are not: they are not smoothed, or lettering is out of step with them.
    """
    gray, starts = frame[..., 1], []
    for rows in (gray.T, gray):
        edges = np.subtract(rows[:, 1:], rows[:, :-1], dtype=np.float32)
        edges *= edges
        even, odd = edges[:, ::2].sum(axis=1), edges[:, 1::2].sum(axis=1)
        is_shifted, is_drawn = even.sum() > odd.sum(), even + odd > 255**2
        stray = (odd if is_shifted else even)[is_drawn] / (even + odd)[is_drawn]
        if len(stray) < _FEWEST_ROWS or np.mean(stray > 0.2) > 0.05 or np.mean(stray > 0) < 0.5:
            return None
        starts.append(int(is_shifted))
    return starts


def undo_doubling(frame: np.ndarray, starts: list[int]) -> np.ndarray:
    """One pixel for each pair, less the share of the next pair that smoothing mixed into it."""
    pixels = frame.astype(np.float32)
    for start in starts:
        second = pixels[start + 1 :: 2]
        first = pixels[start::2][: len(second)]
        jumps = first[1:] - second[:-1]
        around = jumps[1:] + jumps[:-1]
        first[1:] += jumps * np.vdot((second - first)[1:-1], around) / (np.vdot(around, around) + 1)
        pixels = first.swapaxes(0, 1)
    return pixels.round().clip(0, 255).astype(np.uint8)

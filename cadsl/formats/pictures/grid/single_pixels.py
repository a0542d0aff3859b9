"""Whether a picture in which no larger cells were found plainly has one to a pixel."""

import numpy as np

from cadsl.formats.pictures.colors import list_shades
from cadsl.formats.pictures.grid.areas import Area

FEW_COLORS = 16
"""A picture with no more colours than this has no blends."""

_ICON_SIDE = 64
"""A picture no larger than this has no room for axes or titles."""

_FEWEST_BEATS = 8
"""Edges that recur fewer times across a picture are its shape, and no rhythm."""


def shows_pixels(frames: np.ndarray, boxes: list[Area], is_lossy: bool) -> bool:
    """Whether each pixel is plainly a cell: the picture is small, or changes at every pixel."""
    shades = list_shades(frames)
    indices, colors = shades.indices, len(shades.palette)
    if colors == 1 or (max(indices.shape[1:]) <= _ICON_SIDE and colors <= FEW_COLORS):
        return True
    is_fine, is_rhythmic = [], []
    for axis in (1, 2):
        steps = np.moveaxis(np.diff(frames.sum(axis=3, dtype=np.float32), axis=axis), axis, 0)
        edges = np.square(steps).sum(axis=(1, 2))
        in_a_row = np.minimum.reduce([edges[2:], edges[1:-1], edges[:-2]]).sum()
        is_rough = (steps[1:] * steps[:-1]).sum() < -0.1 * edges.sum()
        is_plain = colors <= FEW_COLORS and not is_lossy
        is_fine.append(in_a_row > 0.15 * edges.sum() and (is_plain or is_rough))
        is_rhythmic.append(_has_rhythm(edges))
    if all(is_rhythmic):
        return False
    if colors <= FEW_COLORS:
        return any(is_fine) and not boxes
    return all(is_fine) and not boxes and _is_busy(indices)


def _has_rhythm(profile: np.ndarray) -> bool:
    """Whether edges recur every few pixels, as those of dots, hexagons or dithered cells do."""
    spectrum = np.abs(np.fft.rfft(profile - profile.mean(), 8 * len(profile)))
    return bool(
        spectrum[8 * _FEWEST_BEATS : 2 * len(profile) + 1].max(initial=0) > 0.22 * profile.sum()
    )


def _is_busy(indices: np.ndarray) -> bool:
    """Whether much of the picture changes from pixel to pixel, unlike lettering on paper."""
    return bool(np.mean(indices[..., 1:] != indices[..., :-1]) > 0.25)

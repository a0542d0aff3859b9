"""Colour maps, undone.

matplotlib smooths values and then colours them, so the blends in its plots are blends only as
levels along the map.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from cadsl.formats.pictures.colors import find_nearest, list_shades

_COLORS_COMPARED, _RAMPS_TRIED = 200, 2
"""The sample by which maps are ranked, and how many of the best get a search for a grid."""

_FARTHEST_IF_LOSSY = 14
"""Levels of 255 by which the colours of a JPEG lie off its colour map, on average."""


def propose_ramps(frames: np.ndarray, is_lossy: bool) -> Iterator[np.ndarray | None]:
    """The maps `[256, rgb]` on which the colours of frames `[t, y, x, rgb]` lie, closest first.

    None stands for no map. It comes first unless the colours are exactly those of one.
    """
    is_exact = not is_lossy and bool(np.ptp(frames[-1, ::3, ::3], axis=2).any())
    if not is_exact:
        yield None
    yield from _match_ramps(frames, is_lossy)
    if is_exact:
        yield None


def _match_ramps(frames: np.ndarray, is_lossy: bool) -> Iterator[np.ndarray]:
    colors = list_shades(frames[-1:, ::3, ::3])
    if len(colors.palette) < 32:
        return
    rng = np.random.default_rng(0)
    weights = np.sqrt(np.bincount(colors.indices.ravel()))
    some = rng.choice(colors.palette, _COLORS_COMPARED, p=weights / weights.sum()).astype(float)
    ramps = [
        it for it in _load_ramps() if np.ptp(some, axis=1).any() or not np.ptp(it, axis=1).any()
    ]
    errors = [np.abs(some - ramp[find_nearest(some, ramp)]).max(axis=1).mean() for ramp in ramps]
    for number in np.argsort(errors, kind="stable")[:_RAMPS_TRIED]:
        if errors[number] <= (_FARTHEST_IF_LOSSY if is_lossy else 0.5):
            yield ramps[number]


def undo_ramp(rgb: np.ndarray, ramp: np.ndarray) -> np.ndarray:
    """How far along the ramp each colour is, on a last axis of length 1."""
    shades = list_shades(rgb.reshape(1, -1, rgb.shape[-2], 3))
    levels = find_nearest(shades.palette, ramp).astype(np.uint8)
    return levels[shades.indices].reshape(*rgb.shape[:-1], 1)


@cache
def _load_ramps() -> list[np.ndarray]:
    """matplotlib's smooth maps, but for even grays, which need no undoing."""
    from matplotlib import colormaps

    names = [name for name in colormaps if not name.endswith("_r") and colormaps[name].N >= 256]
    ramps = [colormaps[name](np.linspace(0, 1, 256), bytes=True)[:, :3] for name in names]
    evenness = np.arange(256)[:, None]
    uneven = [it for it in ramps if np.abs(np.sort(it, axis=0) - evenness).max() > 1]
    return list({ramp.tobytes(): ramp for ramp in uneven}.values())

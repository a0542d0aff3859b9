"""Telling a TIFF of numbers from one that is a picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import rasterio
from rasterio.enums import ColorInterp
from rasterio.windows import Window

from cadsl.formats.rasters.geotiff import SOFTWARE, is_map, list_pages, open_page
from cadsl.formats.text import blame_file

_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

_SAMPLE_SIDE = 2048
"""How much of the middle of an image is looked at: all of most figures, and little of a map."""

_BLACK, _DARK = 32, 128
"""Levels below which a colour cannot be told from black, and a picture has nothing light in it."""

_MOST_CLASSES = 64
"""More levels than this, some of them next to one another, are shading and not codes."""

_REPEATED_ROWS = 0.4
"""The least share of rows that repeat the one above, where cells are two pixels high or more."""


def hold_numbers(paths: Sequence[Path], trusts_looks: bool) -> bool:
    """Whether TIFFs that were given together are rasters, as they all are if one is.

    Unless it `trusts_looks`, an image of bytes that says nothing of itself is a picture.
    """
    return all(map(_is_tiff, paths)) and any(_holds_numbers(path, trusts_looks) for path in paths)


def _is_tiff(path: Path) -> bool:
    with blame_file(path), path.open("rb") as file:
        return file.read(4) in _MAGIC


def _holds_numbers(path: Path, trusts_looks: bool) -> bool:
    with open_page(path) as first:
        is_color = not {ColorInterp.red, ColorInterp.cyan}.isdisjoint(first.colorinterp)
        if first.tags().get("TIFFTAG_SOFTWARE") == SOFTWARE or (is_map(first) and not is_color):
            return True
        if first.dtypes[0] not in ("uint8", "uint16"):
            return True
        if not is_color and first.count > 1 and ColorInterp.alpha not in first.colorinterp:
            return True
        if not (trusts_looks or is_map(first)):
            return False
        if _looks_like_codes(first, is_color):
            return True
        for page in list_pages(first)[-1:]:  # A run may start empty.
            with open_page(path, page) as last:
                return _looks_like_codes(last, is_color)
    return False


def _looks_like_codes(page: rasterio.DatasetReader, is_color: bool) -> bool:
    """Whether nobody would have drawn these levels. Writers call any three bands of bytes RGB."""
    rows, columns = (min(side, _SAMPLE_SIDE) for side in page.shape)
    window = Window((page.width - columns) // 2, (page.height - rows) // 2, columns, rows)
    sample = page.read(page.indexes[: 3 if is_color else 1], window=window)
    levels = np.flatnonzero(np.bincount(sample.ravel()))
    levels = levels[levels != page.nodata]
    highest = levels.max(initial=0)
    if is_color:
        if is_map(page) and highest < 255 and _share_classes(sample):
            return True
        return 0 < highest < (_DARK if is_map(page) else _BLACK)
    if page.colorinterp[0] == ColorInterp.palette:
        colors = np.array([color[:3] for color in page.colormap(1).values()])[levels]
        return bool(np.ptp(colors, axis=1).any()) and not _is_enlarged(sample[0])
    if sample.dtype == np.uint16:
        return not set(levels.tolist()) <= {0, 0xFFFF}
    return 0 < highest < _DARK or (len(levels) <= _MOST_CLASSES and 1 in np.diff(levels))


def _share_classes(bands: np.ndarray) -> bool:
    """Whether bands differ, but have mostly the same few values, as the dates of one legend do."""
    shown = [set(np.unique(band).tolist()) for band in bands]
    common, every = set.intersection(*shown), set.union(*shown)
    return len(every) <= min(_MOST_CLASSES, 2 * len(common) - 1) and bool((bands != bands[0]).any())


def _is_enlarged(image: np.ndarray) -> bool:
    is_busy = np.ptp(image[1:], axis=1) > 0
    repeats = (image[1:] == image[:-1]).all(axis=1)
    return (repeats & is_busy).sum() > _REPEATED_ROWS * is_busy.sum()

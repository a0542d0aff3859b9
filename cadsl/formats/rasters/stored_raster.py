"""A raster whose header has been read, and whose cells come a strip at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cadsl.model import limits
from cadsl.model.cells.raster import RasterProfile

STRIP_CELLS = 1 << 21
"""The cells that are decoded at once, which bounds the memory spent beside the result."""


class Strip(NamedTuple):
    """Values `[t, y, x]` from some frame and row on, and which of them are nodata."""

    frame: int
    row: int
    values: np.ndarray
    holes: np.ndarray


@dataclass(frozen=True, eq=False)
class StoredRaster:
    """`count` frames on one grid. One that declares too many cells cannot be made.

    Unless it `is_map`, its rows may as well be the steps of a run on a line.
    """

    name: str
    profile: RasterProfile
    count: int
    read_strips: Callable[[], Iterator[Strip]]
    is_map: bool = True

    def __post_init__(self) -> None:
        rows, columns = self.profile.shape
        limits.CELLS.check(rows * columns)
        size = np.dtype(self.profile.dtype).itemsize
        limits.DECODED_BYTES.check(self.count * rows * columns * size)


def find_holes(values: np.ndarray, nodata: float | None) -> np.ndarray:
    """Where values are NaN or nodata."""
    if values.dtype.kind != "f":
        return np.zeros(values.shape, bool) if nodata is None else values == nodata
    holes = np.isnan(values)
    if nodata is not None:
        # Headers state the lowest float32, which is the usual nodata, to as few as six digits.
        is_extreme = abs(nodata) > 1e38
        holes |= np.abs(values) > 1e38 if is_extreme else values == values.dtype.type(nodata)
    return holes

"""What a raster's file says of it besides its cells: where they lie, and how they are stored."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class RasterProfile:
    """All that it takes to write a map that a GIS lays on this one.

    `shape` is rows and columns. `transform` is the affine map a, b, c, d, e, f from a column and a
    row to coordinates in `crs`, which is well-known text. `legend` has the `#rrggbb` of each code.
    """

    shape: tuple[int, int]
    dtype: str
    transform: tuple[float, ...] | None = None
    crs: str | None = None
    nodata: float | None = None
    legend: Mapping[int, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Raster:
    """Values `[..., y, x]` on their own grid, and which of them are nodata. Those hold 0."""

    values: np.ndarray
    holes: np.ndarray | None
    profile: RasterProfile

    def fill_holes(self, value: int) -> np.ndarray:
        """The values, with this one for nodata."""
        if self.holes is None or not value:
            return self.values
        return np.where(self.holes, np.int64(value), self.values)

"""Cells along one axis of a picture: how they are drawn as pixels, and solved for from pixels."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solveh_banded
from scipy.sparse import csc_array

SHARP = ("nearest", "antialiased")
TRUE_TO_MIDDLES = ("bilinear", "bicubic", "Lanczos")
SMOOTH: dict[str, tuple[int, Callable[[np.ndarray], np.ndarray]]] = {
    "bilinear": (1, lambda d: 1 - d),
    "Hann": (1, lambda d: 1 + np.cos(np.pi * d)),
    "B-spline": (2, lambda d: (2 - d) ** 3 - 4 * np.maximum(1 - d, 0) ** 3),
    "bicubic": (2, lambda d: (1 - d) * np.where(d < 1, 2 + (2 - 3 * d) * d, (d - 2) ** 2)),
    "Lanczos": (3, lambda d: np.sinc(d) * np.sinc(d / 3)),
}
"""Each smooth enlargement's reach in cells, and a cell's weight by its distance."""


@dataclass(frozen=True)
class Lattice:
    """`count` cells from `start` to `end`, enlarged by a `kernel`, and lines on their borders."""

    start: float
    end: float
    count: int
    kernel: str = "antialiased"
    line: float = 0

    @property
    def pitch(self) -> float:
        return (self.end - self.start) / self.count

    @property
    def is_sharp(self) -> bool:
        return self.kernel in SHARP

    def locate(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cell of each pixel, and how many pixels its middle lies inside that cell's lines."""
        places = (pixels + 0.5 - self.start) / self.pitch + 1e-9
        cells = places.astype(int).clip(0, self.count - 1)
        return cells, (0.5 - np.abs(places - cells - 0.5)) * self.pitch - self.line / 2

    def weigh(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cells `[pixel, k]` that colour each pixel, and their shares. Lines have the rest."""
        if self.kernel == "nearest":
            return self.locate(pixels)[0][:, None], np.ones((len(pixels), 1))
        places = ((pixels + 0.5 - self.start) / self.pitch - 0.5)[:, None]
        reach, weigh = SMOOTH.get(self.kernel, (1, None))
        cells = np.floor(places).astype(int) + np.arange(1 - reach, reach + 1)
        distances, inside = np.abs(places - cells), cells.clip(0, self.count - 1)
        if weigh is None:
            return inside, ((0.5 - distances) * self.pitch - self.line / 2 + 0.5).clip(0, 1)
        shares = weigh(distances)
        if self.kernel != "B-spline":  # Pillow leaves out cells past the end; matplotlib mirrors.
            shares = shares * (cells == inside) + 1e-9
        return inside, shares / shares.sum(axis=1, keepdims=True)


class Enlargement:
    """The linear map from a lattice's cells to some pixels, each weighted by its `trust`."""

    def __init__(self, lattice: Lattice, pixels: np.ndarray, trust: np.ndarray | None = None):
        cells, shares = lattice.weigh(pixels)
        trusted = shares if trust is None else shares * trust[:, None]
        count, taps = lattice.count, cells.shape[1]
        starts = np.arange(0, cells.size + 1, taps, dtype=np.int32)
        self.coverage = shares.sum(axis=1)
        self._parts, self._shares = (cells.ravel().astype(np.int32), starts), shares
        self._shape = count, len(pixels)
        self._gather = self._build(trusted)
        apart = cells[:, :, None] - cells[:, None]
        products = trusted[:, :, None] * shares[:, None] * (apart >= 0)
        places = np.abs(apart) * count + cells[:, None]
        bands = np.bincount(places.ravel(), products.ravel(), taps * count)
        self._bands = bands.reshape(taps, count)[:count]
        self._bands[0] += 1e-6 * self._bands[0] + 1e-30

    def _build(self, shares: np.ndarray) -> csc_array:
        return csc_array((shares.ravel().astype(np.float32), *self._parts), self._shape)

    def project(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cells that redraw `[pixel, n]` with the least squared error, and their sums."""
        sums = self._gather @ pixels
        return solveh_banded(self._bands, sums, lower=True, check_finite=False), sums

    def solve(self, pixels: np.ndarray) -> np.ndarray:
        """The cells `[cell, ...]` that best redraw `[pixel, ...]`."""
        cells = self.project(pixels.reshape(len(pixels), -1))[0]
        return cells.astype(np.float32).reshape(-1, *pixels.shape[1:])

    def draw(self, cells: np.ndarray) -> np.ndarray:
        """The pixels `[pixel, ...]` of cells `[cell, ...]`."""
        drawn = self._build(self._shares).T @ cells.reshape(len(cells), -1)
        return np.asarray(drawn).reshape(-1, *cells.shape[1:])

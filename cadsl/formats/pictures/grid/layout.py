"""Where the cells of a picture lie, their colours, and the pixels that those fail to redraw."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from cadsl.formats.pictures.colors import list_shades
from cadsl.formats.pictures.grid.areas import Area, Extent
from cadsl.formats.pictures.grid.lattice import TRUE_TO_MIDDLES, Enlargement, Lattice
from cadsl.formats.pictures.grid.ramps import undo_ramp

_FAINT = 1e-3
"""The trust in a pixel that a frame, a line or the next cell may have tinted."""

_ROWS_COMPARED = 300
"""Enough rows to tell a line from a column of cells."""

_THINNEST_SEEN, _WIDEST_RULE = 3, 4
"""In pixels: the least cell that a frame cannot hide, and the widest line from a tick."""

_LABEL_MARGIN = 6
"""Pixels round the strokes of a label that its box may cover."""


@dataclass(frozen=True, eq=False)
class GridAxis:
    """A lattice, the `pixels` that show it, and the `trust` in each, 1 or more if it is clean."""

    lattice: Lattice
    pixels: np.ndarray
    trust: np.ndarray

    @classmethod
    def lay(cls, lattice: Lattice, extent: Extent, rows: np.ndarray, is_lossy: bool) -> "GridAxis":
        """The lattice on an extent, whose clear pixels are `rows[n, x, channel]`."""
        rim = int(extent.hidden > 0)
        gaps = lattice.start - extent.start + 0.5, extent.end - 0.5 - lattice.end
        if rim and (pitch := lattice.pitch) < _THINNEST_SEEN:  # A frame may hide a whole row.
            before, after = (int(gap > max(1, pitch / 2)) for gap in gaps)
            ends = lattice.start - before * pitch, lattice.end + after * pitch
            lattice = Lattice(*ends, lattice.count + before + after, lattice.kernel, lattice.line)
        pixels = np.arange(extent.clear.start - rim, extent.clear.stop + rim)
        trust = np.pad(np.ones(rows.shape[1]), rim, constant_values=_FAINT)
        if lattice.is_sharp:
            depth, room = lattice.locate(pixels)[1], (lattice.pitch - lattice.line) / 2
            is_whole = abs(lattice.pitch - round(lattice.pitch)) * lattice.count < 0.5
            spare = 1.6 if is_lossy and is_whole else 0.75  # Noise calls for more pixels.
            is_inner = depth >= min(1 + room / 8, max(room - spare, min(0.3, room - 0.75)))
            trust *= np.where(is_inner, 1, _FAINT * np.exp(4 * (depth - room) / room))
            if not lattice.line:
                signs = np.pad(_find_rules(rows, lattice.pitch), rim)
                trust *= 0.02 ** (2.0 * signs + ndimage.binary_dilation(signs))
            lattice = replace(lattice, kernel="nearest")
        elif lattice.kernel in TRUE_TO_MIDDLES:  # Clipping and colour maps spoil the rest.
            aside = lattice.pitch / 2 - lattice.locate(pixels)[1]
            reach = max(0.5, lattice.pitch * (0.2 if is_lossy else 0.07))
            trust[trust == 1] += 300 * np.exp(-np.square(aside[trust == 1] / reach))
        return cls(lattice, pixels, trust)

    @cached_property
    def enlargement(self) -> Enlargement:
        return Enlargement(self.lattice, self.pixels, self.trust)

    @cached_property
    def picks(self) -> np.ndarray:
        """The best pixel of each cell, and the next best if that is clean: `[2, cell]`."""
        cells, depth = self.lattice.locate(self.pixels)
        order = np.lexsort((-depth, -self.trust, cells))
        first = np.searchsorted(cells[order], np.arange(self.lattice.count)).clip(0, len(cells) - 1)
        best, second = order[first], order[np.minimum(first + 1, len(cells) - 1)]
        is_usable = (cells[second] == cells[best]) & (self.trust[second] == 1)
        return self.pixels[[best, np.where(is_usable, second, best)]]

    def find_cells(self, trust: float) -> np.ndarray:
        """Which cells have a pixel of this much trust."""
        cells = self.lattice.locate(self.pixels)[0]
        return np.bincount(cells[self.trust >= trust], minlength=self.lattice.count) > 0


@dataclass(frozen=True, eq=False)
class Layout:
    """The cells of an area. A cell's colour is that of one pixel if the layout `is_flat`.

    With a `ramp`, colours are first made levels on it. `covered` marks the cells under labels.
    The shades of cells that are not flat fall into so many `colors`, about which they `spread`.
    """

    area: Area
    down: GridAxis
    across: GridAxis
    ramp: np.ndarray | None = None
    is_flat: bool = False
    covered: np.ndarray | None = None
    colors: int = 0
    spread: float = 0

    @property
    def shape(self) -> tuple[int, int]:
        return self.down.lattice.count, self.across.lattice.count

    @property
    def is_ruled(self) -> bool:
        """Whether grid lines part the cells."""
        return bool(self.down.lattice.line)

    @property
    def holes(self) -> np.ndarray:
        """The cells that a label or a frame hides."""
        unseen = ~np.outer(self.down.find_cells(0), self.across.find_cells(0))
        return unseen if self.covered is None else unseen | self.covered

    @property
    def clean(self) -> np.ndarray:
        """The cells whose colours nothing has tinted."""
        return np.outer(self.down.find_cells(1), self.across.find_cells(1)) & ~self.holes

    def sample(self, frame: np.ndarray, pick: int = 0) -> np.ndarray:
        """The colours of the cells in a frame `[y, x, rgb]`."""
        if self.is_flat:
            return frame[self.down.picks[pick]][:, self.across.picks[pick]]
        channels = [self._solve(seen).round().clip(0, 255) for seen in self._cut_channels(frame)]
        return np.dstack(channels * (3 // len(channels))).astype(np.uint8)

    def measure_errors(self, frame: np.ndarray) -> np.ndarray:
        """By how much the cells miss each clean pixel of a frame when they are drawn again."""
        worst = np.zeros((len(self.down.pixels), len(self.across.pixels)), np.float32)
        for seen in self._cut_channels(frame):
            errors = self._draw(self._solve(seen))
            np.subtract(errors.clip(0, 255, out=errors), seen, out=errors)
            np.maximum(worst, np.abs(errors, out=errors), out=worst)
            del errors
        worst[self.down.trust < 1] = worst[:, self.across.trust < 1] = 0
        return worst

    def cover(self, is_wrong: np.ndarray, cells: np.ndarray) -> tuple["Layout", int]:
        """The layout without the cells in boxes round some pixels, and the number of boxes.

        Colours of `cells` that are found only there are those of a legend's translucent ground.
        """
        boxes = ndimage.find_objects(
            ndimage.label(ndimage.maximum_filter(is_wrong, 2 * _LABEL_MARGIN + 1))[0]
        )
        covered = np.zeros(self.shape, bool)
        ys, xs = (it.lattice.locate(it.pixels)[0] for it in (self.down, self.across))
        for rows, columns in boxes:
            covered[np.ix_(np.unique(ys[rows]), np.unique(xs[columns]))] = True
        labels = covered.copy()
        for box in ndimage.find_objects(list_shades(cells[None] // 8).indices[0].astype(int) + 1):
            if labels[box].any() and labels[box].size < labels.size / 4:
                covered[tuple(slice(max(0, it.start - 1), it.stop + 1) for it in box)] = True
        return replace(self, covered=covered), len(boxes)

    def _cut_channels(self, frame: np.ndarray) -> np.ndarray:
        """The area's pixels `[channel, y, x]`. As reals, all channels at once take much room."""
        rows, columns = (slice(it.pixels[0], it.pixels[-1] + 1) for it in (self.down, self.across))
        seen = frame[rows, columns]
        return np.moveaxis(seen if self.ramp is None else undo_ramp(seen, self.ramp), 2, 0)

    def _solve(self, seen: np.ndarray) -> np.ndarray:
        rows = self.down.enlargement.solve(seen.astype(np.float32))
        return self.across.enlargement.solve(rows.swapaxes(0, 1)).swapaxes(0, 1)

    def _draw(self, cells: np.ndarray) -> np.ndarray:
        rows = self.across.enlargement.draw(cells.swapaxes(0, 1))
        return self.down.enlargement.draw(rows.swapaxes(0, 1))


def _find_rules(rows: np.ndarray, pitch: float) -> np.ndarray:
    """The signs that each column of `rows[n, x, channel]` is under a line, as from a tick.

    A line is thinner than a cell, and varies less than its two sides or stands out in colour.
    """
    rows = rows[:: len(rows) // _ROWS_COMPARED + 1].astype(np.float32)
    spreads, means = rows.std(axis=0).sum(axis=1), rows.mean(axis=0)
    size = (min(_WIDEST_RULE + 1, max(1, int(pitch))), 1)
    around = ndimage.grey_closing(spreads, size[0])
    ridges = np.maximum(ndimage.white_tophat(means, size), ndimage.black_tophat(means, size))
    is_tinted = ridges.max(axis=1) > 8 + spreads / 3
    return np.add(spreads < 0.85 * around - 2, spreads < 0.6 * around - 2, dtype=int) + is_tinted

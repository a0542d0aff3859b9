"""Planes with margins, in which a neighbor is always a fixed distance away in memory."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from cadsl.engine.native.codegen.assembler import Function, Value
from cadsl.engine.neighbors import fold_positions, pad_plane
from cadsl.engine.rounding import round_up
from cadsl.model.arrays import find_integer_type
from cadsl.model.grid import Edge
from cadsl.model.layered.passes import Buffer
from cadsl.model.neighborhood import Offset

_ALIGNED_CELLS = 8
"""Rows start at multiples of this, so that vectors of reals do not straddle cache lines."""

_LONGEST_RUN = 16
"""The most cells of a margin that one instruction renews."""


def find_dtype(buffer: Buffer) -> np.dtype:
    """The type in which a plane is held."""
    if buffer.layer:
        return buffer.layer.dtype
    return find_integer_type(*buffer.bounds) if buffer.bounds else np.dtype(np.float64)


@dataclass(frozen=True)
class Padding:
    """How one sample of any plane is laid out. Triples are for x, y and z.

    The grid has `reach` more cells on each side, which show what lies past its edges. A row also
    has room for the last of its vectors, of up to `lanes` cells, to overshoot.
    """

    size: Offset
    reach: Offset
    edges: tuple[Edge, ...]
    lanes: int

    @property
    def _alignment(self) -> int:
        """Rows start at whole vectors of bytes too, where that wastes little."""
        return self.lanes if self.size[0] >= _ALIGNED_CELLS * self.lanes else _ALIGNED_CELLS

    @cached_property
    def corner(self) -> Offset:
        """Where the grid's first cell lies."""
        return round_up(self.reach[0], self._alignment), self.reach[1], self.reach[2]

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        """The lengths of z, y and x with their margins."""
        (width, height, depth), (dx, dy, dz) = self.size, self.reach
        pitch = self.corner[0] + round_up(width, self.lanes) + dx
        return depth + 2 * dz, height + 2 * dy, round_up(pitch, self._alignment)

    @cached_property
    def volume(self) -> int:
        """The cells from one sample to the next."""
        return prod(self.shape)

    def measure(self, offset: Offset) -> int:
        """The cells from one to another that lies at an offset."""
        return offset[0] + self.shape[2] * (offset[1] + self.shape[1] * offset[2])

    def crop(self, padded: np.ndarray) -> np.ndarray:
        """The view `[s, z, y, x]` of the grid itself within a flat array of samples."""
        window = (slice(at, at + side) for at, side in zip(self.corner, self.size, strict=True))
        return padded.reshape(-1, *self.shape)[:, *reversed(list(window))]

    def link_images(self) -> np.ndarray:
        """For each place, the next in a ring of all those that show the same cell."""
        places = np.arange(self.volume, dtype=np.int32)
        shown = pad_plane(self.crop(places)[0], self.reach, self.edges, [-1] * 3)
        shows = places.reshape(self.shape)[..., self.corner[0] - self.reach[0] :]
        shows = shows[..., : shown.shape[2]]
        is_image = (shown != shows) & (shown >= 0)
        cells, images = shown[is_image], shows[is_image]
        order = cells.argsort(kind="stable")
        cells, images = cells[order], images[order]
        is_first, is_last = np.diff(cells, prepend=-1) > 0, np.diff(cells, append=-1) != 0
        places[images] = np.where(is_last, cells, np.roll(images, -1))
        places[cells[is_first]] = images[is_first]
        return places

    def list_margin(self, axis: int) -> list[tuple[int, int]]:
        """Each coordinate of an axis's margins, with the one that it shows or else -1."""
        reach, side = self.reach[axis], self.size[axis]
        if not reach:
            return []
        outside = np.r_[-reach:0, side : side + reach]
        shown = fold_positions(outside, side, self.edges[axis])
        return list(zip(outside.tolist(), shown.tolist(), strict=True))


def write_renewal(padding: Padding, dtype: np.dtype, fills: tuple[float, ...]) -> Function:
    """Renew the margins of a plane, given its address and the number of its samples."""
    code, size = Function(2), dtype.itemsize
    plane, samples = code.parameters
    _, height, depth = padding.size
    _, lines, pitch = (length * size for length in padding.shape)
    slab = lines * padding.shape[2]
    patterns = np.array([*fills, 0, 0]).astype(dtype).view(f"u{size}").tolist()

    def renew_blocks(axis: int, first: Value, length: int) -> None:
        for to, source in padding.list_margin(axis):
            if source >= 0:
                code.move(first + to * length, first + source * length, code.constant(length))
                continue
            fill = code.constant(patterns[axis], 8 * size, _ALIGNED_CELLS)
            with code.loop(0, length, _ALIGNED_CELLS * size) as at:
                (first + to * length + at.index).store(fill)

    with code.loop(0, samples) as sample:
        first_slab = plane + sample.index * (padding.volume * size) + padding.corner[2] * slab
        with code.loop(0, depth) as z:
            first_row = first_slab + z.index * slab + padding.corner[1] * pitch
            with code.loop(0, height) as y:
                row = first_row + y.index * pitch + padding.corner[0] * size
                for to, source, count in _join_runs(padding.list_margin(0)):
                    (row + to * size).store(
                        (row + source * size).load(8 * size, count)
                        if source >= 0
                        else code.constant(patterns[0], 8 * size, count)
                    )
            renew_blocks(1, first_row, pitch)
        renew_blocks(2, first_slab, slab)
    return code


def _join_runs(margin: list[tuple[int, int]]) -> list[list[int]]:
    """The first coordinate, its source and the length of each run that is copied or filled."""
    runs: list[list[int]] = []
    for to, source in margin:
        first, origin, count = runs[-1] if runs else (0, 0, _LONGEST_RUN)
        follows = source == (origin + count if origin >= 0 else -1)
        if follows and to == first + count and count < _LONGEST_RUN:
            runs[-1][2] += 1
        else:
            runs.append([to, source, 1])
    return runs

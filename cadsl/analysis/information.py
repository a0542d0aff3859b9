"""How much information frames hold: block entropy, entropy over time, and compressed size.

A cell that is outside the world, or unseen, has the index after the last state. Blocks and pairs
that hold one are left out.
"""

import zlib
from math import ceil

import numpy as np

from cadsl.analysis.counting import compute_entropy, count_codes
from cadsl.model.errors import CadslError
from cadsl.model.grid import Edge
from cadsl.model.states import States

DEFAULT_BLOCK = {1: 4, 2: 2, 3: 2}
"""The side of a block, by the number of dimensions."""

_CODE_BITS = 64
_PAIR_COUNTERS = 1 << 24
_FEW_PAIRS = 25
_ZLIB_LEVEL = 1


def compute_block_entropy(
    frames: np.ndarray, states: States, edges: tuple[Edge, ...], side: int
) -> np.ndarray:
    """The entropy of each frame's overlapping blocks, in bits per cell, as `[s, t]`."""
    cells, base = side ** len(edges), len(states)
    if cells * np.log2(max(2, base)) >= _CODE_BITS - 1:
        raise CadslError(f"a block of {cells:,} cells has too many forms; give a smaller --block")
    bins = base**cells
    codes = _encode_blocks(frames.astype(np.min_scalar_type(bins), copy=False), base, edges, side)
    if states.outside is not None:
        gaps = _encode_blocks((frames == base).astype(np.uint8), 1, edges, side)
        codes = np.where(gaps, np.array(bins, codes.dtype), codes)
    if not codes.size:
        return np.full(frames.shape[:2], np.nan)
    if bins <= max(16, codes[0, 0].size):
        return (
            compute_entropy(count_codes(codes, bins + (states.outside is not None))[..., :bins])
            / cells
        )
    rows = codes.reshape(*codes.shape[:2], -1)
    return compute_entropy(_count_run_lengths(np.sort(rows, kind="stable"), left_out=bins)) / cells


def _encode_blocks(codes: np.ndarray, base: int, edges: tuple[Edge, ...], side: int) -> np.ndarray:
    """The digits of each block as one number. Blocks wrap around periodic edges."""
    for axis, edge in enumerate(edges):
        line = np.moveaxis(codes, -1 - axis, 0)
        if edge.kind == "periodic":
            wrapped = codes.take(range(side - 1), axis=-1 - axis, mode="wrap")
            line = np.moveaxis(np.concatenate([codes, wrapped], axis=-1 - axis), -1 - axis, 0)
        length = max(0, len(line) - side + 1)
        joined = line[:length].copy(order="K")
        for shift in range(1, side):
            joined *= base
            joined += line[shift : shift + length]
        codes, base = np.moveaxis(joined, 0, -1 - axis), base**side
    return codes


def _count_run_lengths(rows: np.ndarray, left_out: int) -> np.ndarray:
    """The count of each code in sorted rows, at its first place, with zeros elsewhere."""
    starts = np.ones(rows.shape, bool)
    starts[..., 1:] = rows[..., 1:] != rows[..., :-1]
    lengths = np.zeros(rows.shape, np.int64)
    lengths[starts] = np.diff(np.flatnonzero(starts), append=rows.size)
    return lengths * (rows != left_out)


class CellHistories:
    """Counts, for each cell, its pairs of states in consecutive frames.

    Where that would take too many counters, it follows evenly spaced cells.
    """

    def __init__(self, states: States, size: tuple[int, ...]) -> None:
        self._count, self._labels = len(states), len(states.labels)
        cells = int(np.prod(size))
        self._stride = ceil(cells * self._labels**2 / _PAIR_COUNTERS)
        while np.gcd(self._stride, cells) > 1:  # Or the cells followed might share a column.
            self._stride += 1
        self._pairs = self._last = np.zeros(0, np.uint32)

    def add(self, frames: np.ndarray) -> None:
        """Count the next frames, `[s, t, z, y, x]`."""
        cells = frames.reshape(*frames.shape[:2], -1)[..., :: self._stride]
        if self._last.size:
            cells = np.concatenate([self._last[:, None], cells], axis=1)
        else:
            self._pairs = np.zeros((self._labels**2, *cells[:, 0].shape), np.uint32)
        self._last = cells[:, -1]
        codes = cells[:, :-1].astype(np.min_scalar_type(len(self._pairs))) * self._labels
        codes += cells[:, 1:]
        if len(self._pairs) <= _FEW_PAIRS:
            narrow = np.min_scalar_type(codes.shape[1])
            for code, counts in enumerate(self._pairs):
                counts += (codes == code).view(np.uint8).sum(axis=1, dtype=narrow)
        else:
            places = np.arange(self._last.size).reshape(len(cells), 1, -1)
            counters = codes * np.int64(self._last.size) + places
            np.add.at(self._pairs.ravel(), counters.ravel(), np.uint32(1))

    def cell_entropy(self) -> np.ndarray:
        """For each sample, the mean over cells of the entropy of a cell's states over time."""
        counts = self._table().sum(axis=1, dtype=np.uint32)
        counts += self._last == np.arange(self._labels)[:, None, None]
        return _average_over_cells(compute_entropy(counts[: self._count], axis=0))

    def mutual_information(self) -> np.ndarray:
        """For each sample, the mean over cells of what a cell's state tells of its next."""
        pairs = self._table()[: self._count, : self._count]
        apart = compute_entropy(pairs.sum(axis=0), axis=0) + compute_entropy(
            pairs.sum(axis=1), axis=0
        )
        return _average_over_cells(np.maximum(apart - compute_entropy(pairs, axis=(0, 1)), 0))

    def _table(self) -> np.ndarray:
        return self._pairs.reshape(self._labels, self._labels, *self._last.shape)


def _average_over_cells(values: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=-1) / np.isfinite(values).sum(axis=-1)


class CompressedSize:
    """The bytes that zlib makes of each sample's frames, given a bit or a byte for each cell."""

    def __init__(self, states: States, frames: int) -> None:
        self._is_binary, self._frames_left = len(states.labels) <= 2, frames
        self._streams: dict[int, zlib._Compress] = {}
        self.sizes = np.zeros(0, np.int64)

    def add(self, frames: np.ndarray) -> None:
        """Compress the next frames, `[s, t, z, y, x]`. Streams are large, so they end at once."""
        rows = frames.reshape(*frames.shape[:2], -1)
        rows = np.packbits(rows, axis=-1) if self._is_binary else rows
        self._frames_left -= frames.shape[1]
        if not self.sizes.size:
            self.sizes = np.zeros(len(frames), np.int64)
        for sample, part in enumerate(rows):
            stream = self._streams.pop(sample, None) or zlib.compressobj(_ZLIB_LEVEL)
            self.sizes[sample] += len(stream.compress(np.ascontiguousarray(part).data))
            if self._frames_left:
                self._streams[sample] = stream
            else:
                self.sizes[sample] += len(stream.flush())

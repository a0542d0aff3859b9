"""How much information frames hold: block entropy, entropy over time, and compressed size.

A cell that is outside the world, or unseen, has the index after the last state. Blocks and pairs
that hold one are left out.
"""

import zlib
from collections.abc import Iterable, Sequence
from math import ceil, prod

import numpy as np

from cadsl.analysis.statistics.bits import (
    MOST_BLOCK_CELLS,
    BitCounters,
    count_blocks,
    pack_rows,
    unpack_rows,
)
from cadsl.analysis.statistics.counting import compute_entropy, count_codes, is_worth_compiling
from cadsl.model.errors import CadslError
from cadsl.model.grid import Edge
from cadsl.model.states import States

DEFAULT_BLOCK = {1: 4, 2: 2, 3: 2}
"""The side of a block, by the number of dimensions."""

_CODE_BITS = 64
_PAIR_COUNTERS = 1 << 24
"""The most counters for one sample, which take 64 MB."""
_COUNTERS_AT_ONCE = 1 << 16
"""Entropies are worked out for so many counters at a time, which stay in the cache."""

_FEW_PAIRS = 25
"""Up to five states, a comparison for each pair of them beats scattered additions."""
_ZLIB_LEVEL = 1
_UNPACKED_WORDS = 1 << 14
"""So many words are unpacked at a time, which then stay in the cache."""


def compute_block_entropy(
    frames: np.ndarray, states: States, edges: tuple[Edge, ...], side: int
) -> np.ndarray:
    """The entropy of each frame's overlapping blocks, in bits per cell, as `[s, t]`."""
    cells, base = side ** len(edges), len(states)
    check_block_forms(states, cells)
    if len(states.labels) == base == 2 and cells <= MOST_BLOCK_CELLS:
        return compute_bit_block_entropy(pack_rows(frames), frames.shape[-1], edges, side)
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


def compute_bit_block_entropy(
    words: np.ndarray, width: int, edges: tuple[Edge, ...], side: int
) -> np.ndarray:
    """The same for packed frames of two states, and a block of at most `MOST_BLOCK_CELLS`."""
    return compute_entropy(count_blocks(words, width, edges, side)) / side ** len(edges)


def check_block_forms(states: States, cells: int) -> None:
    """Refuse blocks whose forms cannot be numbered within a word."""
    if cells * np.log2(max(2, len(states))) >= _CODE_BITS - 1:
        raise CadslError(f"a block of {cells:,} cells has too many forms; give a smaller --block")


def _encode_blocks(codes: np.ndarray, base: int, edges: tuple[Edge, ...], side: int) -> np.ndarray:
    """The digits of each block as one number. Blocks wrap around periodic edges."""
    for axis, edge in enumerate(edges):
        if edge.kind == "periodic":
            wrapped = codes.take(range(side - 1), axis=-1 - axis, mode="wrap")
            codes = np.concatenate([codes, wrapped], axis=-1 - axis)
        line = np.moveaxis(codes, -1 - axis, 0)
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

    Where that would take too many counters, it follows every `stride`-th cell. Means are over
    cells, with any `weights`.
    """

    def __init__(
        self, states: States, size: tuple[int, ...], weights: np.ndarray | None = None
    ) -> None:
        self._count, self._labels, self._weights = len(states), len(states.labels), weights
        self.stride = ceil(prod(size) * self._labels**2 / _PAIR_COUNTERS)
        while np.gcd(self.stride, prod(size)) > 1:  # Or the cells followed might share a column.
            self.stride += 1
        self._pairs = _BitPairs() if self._labels == 2 else _BytePairs(self._labels)

    def add(self, frames: np.ndarray) -> None:
        """Count the next frames, `[s, t, ...]`."""
        self._pairs.add(frames.reshape(*frames.shape[:2], -1)[..., :: self.stride])

    def add_bits(self, words: np.ndarray, width: int) -> None:
        """Count the next frames of two states, which are packed."""
        if self.stride == 1 and isinstance(self._pairs, _BitPairs):
            self._pairs.add_bits(words, width)
        else:
            self.add(unpack_rows(words, width))

    def finish(self) -> dict[str, np.ndarray]:
        """Each sample's `cell_entropy` over time, and `mutual_information` from frame to frame."""
        pairs, last = self._pairs.tabulate()
        own, shared = np.empty((2, *last.shape))
        together = ceil(_COUNTERS_AT_ONCE / pairs[..., 0].size)
        for part in (slice(n, n + together) for n in range(0, last.shape[1], together)):
            own[:, part], shared[:, part] = self._measure_cells(pairs[..., part], last[:, part])
        return {"cell_entropy": self._average(own), "mutual_information": self._average(shared)}

    def _measure_cells(self, pairs: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        alone, count = pairs.sum(axis=1, dtype=np.uint32), self._count
        alone += last == np.arange(self._labels)[:, None, None]
        pairs = pairs[:count, :count]
        before, after = (pairs.sum(axis=axis, dtype=np.uint32) for axis in (1, 0))
        apart = compute_entropy(after, axis=0) + compute_entropy(before, axis=0)
        shared = np.maximum(apart - compute_entropy(pairs, axis=(0, 1)), 0)
        return compute_entropy(alone[:count], axis=0), shared

    def _average(self, values: np.ndarray) -> np.ndarray:
        if self._weights is not None:
            return np.average(values, axis=-1, weights=self._weights)
        with np.errstate(invalid="ignore"):
            return np.nansum(values, axis=-1) / np.isfinite(values).sum(axis=-1)


class _BytePairs:
    """A counter for each pair of indices and each cell."""

    def __init__(self, labels: int) -> None:
        self._labels = labels
        self._pairs = self._last = np.zeros(0, np.uint32)

    def add(self, cells: np.ndarray) -> None:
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
        elif is_worth_compiling(codes):
            from cadsl.engine.native.tallies import add_ones

            for counters, own in zip(self._pairs.transpose(1, 2, 0), codes, strict=True):
                add_ones(np.broadcast_to(counters, (len(own), *counters.shape)), own)
        else:
            places = np.arange(self._last.size).reshape(len(cells), 1, -1)
            counters = codes * np.int64(self._last.size) + places
            np.add.at(self._pairs.ravel(), counters.ravel(), np.uint32(1))

    def tabulate(self) -> tuple[np.ndarray, np.ndarray]:
        """The counts as `[earlier, later, s, cell]`, and the last frame."""
        return self._pairs.reshape(self._labels, self._labels, *self._last.shape), self._last


class _BitPairs:
    """The same for two indices. It counts packed 1s and pairs of 1s, from which the rest follow."""

    def __init__(self) -> None:
        self._ones, self._twos, self._frames, self._width = BitCounters(), BitCounters(), 0, 0
        self._first = self._last = np.zeros(0, np.uint64)

    def add(self, cells: np.ndarray) -> None:
        self.add_bits(pack_rows(cells), cells.shape[-1])

    def add_bits(self, words: np.ndarray, width: int) -> None:
        frames = words.swapaxes(0, 1)
        if not self._frames:
            self._first, self._last, self._width = frames[0].copy(), np.zeros_like(frames[0]), width
        twice = np.empty_like(frames)
        np.bitwise_and(frames[0], self._last, out=twice[0])
        np.bitwise_and(frames[1:], frames[:-1], out=twice[1:])
        self._ones.add(frames)
        self._twos.add(twice)
        self._last, self._frames = frames[-1], self._frames + len(frames)

    def tabulate(self) -> tuple[np.ndarray, np.ndarray]:
        ends = (unpack_rows(words, self._width) for words in (self._first, self._last))
        totals = (counters.total(self._width) for counters in (self._ones, self._twos))
        first, last, ones, twos = (a.reshape(len(a), -1) for a in (*ends, *totals))
        rises, falls = ones - twos - first, ones - twos - last
        return np.array([[self._frames - 1 - rises - falls - twos, rises], [falls, twos]]), last


class CompressedSize:
    """The bytes that zlib makes of each sample's frames, given a bit or a byte for each cell."""

    def __init__(self, states: States, frames: int) -> None:
        self.is_binary, self._frames_left = len(states.labels) <= 2, frames
        self._streams: dict[int, zlib._Compress] = {}
        self.sizes = np.zeros(0, np.int64)

    def add(self, frames: np.ndarray) -> None:
        """Compress the next frames, `[s, t, z, y, x]`."""
        rows = frames.reshape(*frames.shape[:2], -1)
        rows = np.packbits(rows, axis=-1) if self.is_binary else rows
        self._compress([[np.ascontiguousarray(part)] for part in rows], frames.shape[1])

    def add_bits(self, words: np.ndarray, width: int) -> None:
        """Compress the next frames of two states, which are packed."""
        for frames in np.array_split(
            words, min(words.shape[1], ceil(words.size / _UNPACKED_WORDS)), axis=1
        ):
            self.add(unpack_rows(frames, width))

    def add_in_parts(self, parts: Iterable[np.ndarray]) -> None:
        """Compress the next frame of a lone sample, from pieces of its bytes."""
        self._compress([parts], 1)

    def _compress(self, samples: Sequence[Iterable[np.ndarray]], frames: int) -> None:
        """Streams are large, so each ends as soon as it can."""
        self._frames_left -= frames
        if not self.sizes.size:
            self.sizes = np.zeros(len(samples), np.int64)
        for sample, parts in enumerate(samples):
            stream = self._streams.pop(sample, None) or zlib.compressobj(_ZLIB_LEVEL)
            self.sizes[sample] += sum(len(stream.compress(part.data)) for part in parts)
            if self._frames_left:
                self._streams[sample] = stream
            else:
                self.sizes[sample] += len(stream.flush())

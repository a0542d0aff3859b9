"""Counting in frames of two states, which are packed 64 cells to a word."""

from functools import cache, reduce
from itertools import product
from math import prod

import numpy as np

from cadsl.engine.fallback import may_run_generated_code
from cadsl.model.grid import Edge

MOST_BLOCK_CELLS = 4
"""Blocks are counted with a pass for each subset of their cells, so only small ones are."""

_WORD = 64

_WORDS_WORTH_COMPILING = 1 << 15
"""Arrays of this size are counted by generated code. They seldom come alone."""

_BLOCK_BYTES = 1 << 16
"""`BitCounters` adds small arrays in blocks of up to this size, which stay in the cache."""


def pack_rows(cells: np.ndarray) -> np.ndarray:
    """Cells `[..., x]` as words `[..., x // 64]`, the first in the lowest bit and 0s at the end."""
    *rows, width = cells.shape
    if width % _WORD:
        padded = np.zeros((*rows, width + -width % _WORD), np.uint8)
        padded[..., :width], cells = cells, padded
    packed = np.packbits(cells.reshape(*rows[:1], -1), axis=-1, bitorder="little")
    return np.ascontiguousarray(packed).view("<u8").reshape(*rows, -1)


def unpack_rows(words: np.ndarray, width: int) -> np.ndarray:
    """Undo `pack_rows`."""
    cells = np.unpackbits(np.ascontiguousarray(words).view(np.uint8).ravel(), bitorder="little")
    return cells.reshape(*words.shape[:-1], -1)[..., :width]


def count_ones(words: np.ndarray) -> np.ndarray:
    """The bits that are set in each frame of `[..., z, y, word]`."""
    return _count_common([words], (1,))[0]


def _count_common(views: list[np.ndarray], subsets: tuple[int, ...]) -> np.ndarray:
    """For each subset of some arrays of frames, the bits that are set in all of them."""
    shape = views[0].shape[:-3]
    rows = [view.reshape(prod(shape), -1) for view in views]
    if rows[0].size >= _WORDS_WORTH_COMPILING and may_run_generated_code():
        from cadsl.engine.native.tallies import count_common_bits

        return count_common_bits(rows, subsets).reshape(-1, *shape)
    common = (
        reduce(np.bitwise_and, [r for i, r in enumerate(rows) if s >> i & 1]) for s in subsets
    )
    counts = [np.bitwise_count(words).sum(axis=1, dtype=np.int64) for words in common]
    return np.reshape(counts, (-1, *shape))


def count_blocks(words: np.ndarray, width: int, edges: tuple[Edge, ...], side: int) -> np.ndarray:
    """How often each form of a block occurs in frames `[s, t, z, y, word]`, as `[s, t, form]`.

    For each subset of a block's cells it counts the places where all are set, and the forms follow
    by inclusion and exclusion. A form's digits are its cells in reading order.
    """
    views = [words]
    for axis, edge in enumerate(edges):
        moved = [views]
        for _ in range(side - 1):
            moved.append([_move_back(view, axis, width) for view in moved[-1]])
        views = [view for row in moved for view in row]
        if edge.kind != "periodic":
            views = [_drop_end(view, axis, width, side - 1) for view in views]
    lengths = zip((width, *words.shape[-2:-4:-1]), edges, strict=False)
    places = np.prod([max(0, n - (side - 1) * (edge.kind != "periodic")) for n, edge in lengths])
    counts = np.zeros((1 << len(views), *words.shape[:2]), np.int64)
    counts[0] = places
    if places:
        likes = _match_subsets(edges, side)[1:]
        distinct = tuple(dict.fromkeys(likes))
        counts[1:] = _count_common(views[::-1], distinct)[list(map(distinct.index, likes))]
    for bit in range(len(views)):
        halves = counts.reshape(-1, 2, 1 << bit, *words.shape[:2])
        halves[:, 0] -= halves[:, 1]
    return np.ascontiguousarray(np.moveaxis(counts, 0, -1))


@cache
def _match_subsets(edges: tuple[Edge, ...], side: int) -> list[int]:
    """For each subset of a block's cells, the first that is the same but moved along a ring."""
    cells = np.array(list(product(range(side), repeat=len(edges))))[::-1, ::-1]
    wraps = [edge.kind == "periodic" for edge in edges]
    first: dict[bytes, int] = {}
    matches = []
    for subset in range(1 << len(cells)):
        chosen = cells[subset >> np.arange(len(cells)) & 1 == 1]
        shape = chosen - chosen.min(axis=0, initial=side) * wraps
        matches.append(first.setdefault(shape.tobytes(), subset))
    return matches


def _move_back(words: np.ndarray, axis: int, width: int) -> np.ndarray:
    """Each cell takes the place of the one before it along an axis, as on a ring."""
    if axis:
        return np.roll(words, -1, axis=-1 - axis)
    flat = words.ravel()
    moved = flat >> 1
    moved[:-1] |= flat[1:] << _WORD - 1
    moved = moved.reshape(words.shape)
    moved[..., -1] = words[..., -1] >> 1 | (words[..., 0] & 1) << (width - 1) % _WORD
    return moved


def _drop_end(words: np.ndarray, axis: int, width: int, count: int) -> np.ndarray:
    """Frames without their last cells along an axis."""
    if axis:
        return words.take(range(words.shape[-1 - axis] - count), axis=-1 - axis)
    return words & pack_rows(np.arange(width)[None] < width - count)[0]


class BitCounters:
    """For each bit of some words, how often it has been set, by Harley and Seal's adders.

    Level i has a block of sums of weight 2^i, and perhaps a block that waits for a partner.
    """

    def __init__(self) -> None:
        self._sums: list[np.ndarray] = []
        self._waiting: dict[int, np.ndarray] = {}
        self._together = 0

    def add(self, words: np.ndarray) -> None:
        """Count the bits of `[n, ...]`."""
        self._together = self._together or max(1, min(_BLOCK_BYTES // words[0].nbytes, 64))
        for first in range(0, len(words), self._together):
            block = np.zeros((self._together, *words.shape[1:]), words.dtype)
            block[: len(words) - first] = words[first : first + self._together]
            self._carry(block)

    def _carry(self, block: np.ndarray) -> None:
        level = 0
        while (other := self._waiting.pop(level, None)) is not None:
            if level == len(self._sums):
                self._sums.append(np.zeros_like(block))
            sums, level = self._sums[level], level + 1
            other ^= sums
            sums ^= block
            block ^= other  # The sum of the three.
            other |= sums
            other ^= block  # Their majority, which is carried.
            self._sums[level - 1], block = block, other
        self._waiting[level] = block

    def total(self, width: int) -> np.ndarray:
        """The counts, for rows of so many bits."""
        top = max(self._waiting)
        counts = np.zeros((), np.min_scalar_type(self._together << top + 1))
        for level in range(top, -1, -1):
            counts = counts + counts
            for block in (*self._sums[level : level + 1], self._waiting.get(level)):
                if block is not None:
                    counts = counts + unpack_rows(block, width)
        return counts.sum(axis=0, dtype=np.uint32)

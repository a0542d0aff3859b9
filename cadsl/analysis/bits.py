"""Counting in frames of two states, which are packed 64 cells to a word."""

from functools import cache
from itertools import product

import numpy as np

from cadsl.model.grid import Edge

MOST_BLOCK_CELLS = 4
"""Blocks are counted with a pass for each subset of their cells, so only small ones are."""

_WORD = 64


def pack_rows(cells: np.ndarray) -> np.ndarray:
    """Cells `[..., x]` as words `[..., x // 64]`, the first in the lowest bit and 0s at the end."""
    *rows, width = cells.shape
    if width % _WORD:
        padded = np.zeros((*rows, width + -width % _WORD), np.uint8)
        padded[..., :width], cells = cells, padded
    packed = np.packbits(cells.reshape(*rows[:1], -1), axis=-1, bitorder="little")
    return np.ascontiguousarray(packed).view("<u8").reshape(*rows, -1)


def count_ones(words: np.ndarray) -> np.ndarray:
    """The bits that are set in each frame of `[..., z, y, word]`."""
    ones = np.bitwise_count(words).reshape(*words.shape[:-3], -1)
    if ones.shape[-1] % 8:
        return ones.sum(axis=-1, dtype=np.int64)
    # Eight counts of up to 64 are added within a word: in pairs, and then by a multiplication.
    eights = ones.view(np.uint64)
    eights += eights >> 8
    eights &= 0x00FF00FF00FF00FF
    eights *= 0x0001000100010001
    eights >>= 48
    return eights.view(np.int64).sum(axis=-1)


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
    for subset, like in enumerate(_match_subsets(edges, side) if places else ()):
        if like < subset:
            counts[subset] = counts[like]
        elif subset:
            first, *others = (v for bit, v in enumerate(views[::-1]) if subset >> bit & 1)
            for other in others:
                first = first & other
            counts[subset] = count_ones(first)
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
    """For each bit of an array of bytes, how often it has been set, in carry-save form."""

    def __init__(self) -> None:
        self._levels: list[np.ndarray] = []

    def add(self, arrays: np.ndarray) -> None:
        """Count the bits of `[n, ...]`. Full adders turn three arrays into a sum and a carry."""
        level = 0
        while len(arrays):
            if level == len(self._levels):
                self._levels.append(arrays[:0])
            held, carries = np.concatenate([self._levels[level], arrays]), [arrays[:0]]
            while third := len(held) // 3:
                a, b, c = held[: 3 * third].reshape(3, third, *held.shape[1:])
                either = a ^ b
                carries.append(a & b | either & c)
                np.bitwise_xor(either, c, out=c)
                held = held[2 * third :]
            self._levels[level], arrays = held, np.concatenate(carries)
            level += 1

    def total(self, shape: tuple[int, ...]) -> np.ndarray:
        """The counts as an array of `shape`, which was packed along its last axis."""
        counts = np.zeros(shape, np.uint32)
        for held in reversed(self._levels):
            counts += counts
            for array in held:
                counts += np.unpackbits(array, axis=-1, count=shape[-1])
        return counts

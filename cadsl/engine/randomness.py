"""The one source of random numbers: a hash of seed, stream, step, sample and cell.

Nothing is carried from one draw to the next, so a run does not depend on the back end, the
threads, the size of the batch or where it was resumed. Each row gets a 64-bit key from the
SplitMix64 finaliser; each cell then needs only 32-bit arithmetic, which suits SIMD lanes.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import Any, TypeVar

import numpy as np

from cadsl.model.core.evaluate import DRAWS

START, ALLOCATION, DENSITY = -1, -2, -3
"""Streams of their own. Stage i draws outcomes from stream 2i and its order from 2i + 1."""

GOLDEN64 = 0x9E3779B97F4A7C15
_MIX64 = (30, 0xBF58476D1CE4E5B9, 27, 0x94D049BB133111EB, 31)
SAMPLE_STRIDE, Y_STRIDE, Z_STRIDE = 0xD1B54A32D192ED03, 0xAEF17502108EF2D9, 0xF1357AEA2E62A9C5
GOLDEN32 = 0x9E3779B9
MIX32 = (16, 0x21F0AAAD, 15, 0x735A2D97, 15)

_BLOCK_CELLS = 1 << 16
_Words = TypeVar("_Words", bound=Any)


def mix64(key: _Words) -> _Words:
    """The hash that makes the keys of streams, steps and rows, in NumPy or in generated code."""
    a, first, b, second, c = _MIX64
    key = (key ^ (key >> a)) * first
    key = (key ^ (key >> b)) * second
    return key ^ (key >> c)


def _make_word(number: int) -> np.ndarray:
    return np.array([number % (1 << 64)], np.uint64)


@lru_cache(maxsize=256)
def derive_stream_key(seed: int, stream: int) -> int:
    """The 64-bit key of a stream, the same at every step."""
    return int(mix64(mix64(_make_word(seed + GOLDEN64)) + _make_word(stream * GOLDEN64))[0])


def draw_numbers(
    seed: int, stream: int, step: int, places: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """Uniform uint32 numbers `[s, z, y, x]` for grids of `shape` (z, y, x) at `World.places`."""
    sample, x0, y0, z0 = places.T[:, :, None, None, None]
    z, y, x = np.indices(shape, sparse=True)
    row = mix64(
        mix64(_make_word(derive_stream_key(seed, stream) + step * GOLDEN64))
        + sample.astype(np.uint64) * SAMPLE_STRIDE
        + (y0 + y).astype(np.uint64) * Y_STRIDE
        + (z0 + z).astype(np.uint64) * Z_STRIDE
    )
    a, first, b, second, c = MIX32
    bits = (x0 + x).astype(np.uint32) * GOLDEN32 + row.astype(np.uint32)
    bits ^= bits >> a
    bits *= first
    bits ^= (row >> 32).astype(np.uint32)
    bits ^= bits >> b
    bits *= second
    bits ^= bits >> c
    return bits


def draw_choices(
    seed: int,
    stream: int,
    step: int,
    places: np.ndarray,
    shape: tuple[int, ...],
    chances: np.ndarray,
) -> np.ndarray:
    """Byte indices `[s, z, y, x]`, drawn with one row of `chances` for all samples or one each."""
    thresholds = np.rint(np.cumsum(np.atleast_2d(chances), axis=1)[:, :-1] * DRAWS).astype(np.int64)
    thresholds = np.broadcast_to(thresholds, (len(places), thresholds.shape[1]))
    chosen = np.zeros((len(places), *shape), np.uint8)
    for block in _split_blocks(chosen.shape):
        samples, z, y, x = block
        part = chosen[block]
        corners = places[samples] + (0, x.start, y.start, z.start)
        numbers = draw_numbers(seed, stream, step, corners, part.shape[1:])
        for column in thresholds[samples].T[:, :, None, None, None]:
            part += numbers >= column
    return chosen


def _split_blocks(shape: tuple[int, ...]) -> Iterator[tuple[slice, ...]]:
    """Slices that cover an array in pieces small enough to stay in cache."""
    axes, room = [], _BLOCK_CELLS
    for length in reversed(shape):
        axes.append([slice(start, start + room) for start in range(0, length, room)])
        room = max(1, room // length)
    return product(*reversed(axes))

"""The buffers that generated code writes to."""

import threading

import numpy as np

from cadsl.engine.rounding import round_up

_ALIGNMENT = 64
_LARGEST_KEPT = 16 << 20
"""The most bytes of scratch that a thread holds on to between calls."""
_kept = threading.local()


def get_address(array: np.ndarray) -> int:
    """Where an array starts."""
    return array.ctypes.data


def allocate(shape: int | tuple[int, ...]) -> np.ndarray:
    """Bytes of any content."""
    return np.empty(shape, np.uint8)


def allocate_zeros(*shape: int) -> np.ndarray:
    """Words that are 0."""
    return np.zeros(shape, np.int64)


def get_scratch(size: int) -> tuple[np.ndarray, int]:
    """This thread's working memory, of any content, and an aligned address within it.

    It is kept between calls unless it is large, since fresh pages are slow to touch.
    """
    found: tuple[np.ndarray, int] | None = getattr(_kept, "scratch", None)
    if found is None or len(found[0]) < size + _ALIGNMENT:
        buffer = allocate(size + _ALIGNMENT)
        found = buffer, round_up(get_address(buffer), _ALIGNMENT)
        if size <= _LARGEST_KEPT:
            _kept.scratch = found
    return found

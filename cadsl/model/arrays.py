"""Arrays as values: read-only, hashable and compared by content."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

_INTEGER_TYPES = (np.uint8, np.int8, np.uint16, np.int16, np.uint32, np.int32, np.int64)


class FrozenArray:
    """A read-only array, fit to be a field of a frozen value.

    Pass `copy=False` only for an array that nobody will change while this is in use.
    """

    def __init__(self, array: ArrayLike, copy: bool = True) -> None:
        self.array = np.array(array, order="C", copy=copy or None).view()
        self.array.flags.writeable = False

    def __hash__(self) -> int:
        return hash(self.array.shape)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FrozenArray) and np.array_equal(self.array, other.array)

    def __repr__(self) -> str:
        return f"FrozenArray(shape={self.array.shape})"


class DeferredArray(FrozenArray):
    """A `FrozenArray` that is made when it is first read."""

    def __init__(self, make: Callable[[], np.ndarray]) -> None:
        self._make = make

    @cached_property
    def array(self) -> np.ndarray:  # type: ignore[override]
        """What `make` gives."""
        return FrozenArray(self._make(), copy=False).array

    def __repr__(self) -> str:
        return "DeferredArray()"


def find_unique_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows of a matrix, and for each original row its index among them."""
    rows = np.ascontiguousarray(rows)
    keys = rows[:, 0] if rows.shape[1] == 1 else rows.view(f"V{rows[0].nbytes}").ravel()
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return rows[first], inverse


def has_fractions(values: np.ndarray) -> bool:
    """Whether these are measurements, and not whole numbers. NaN counts as a fraction."""
    return values.dtype.kind == "f" and bool((values != np.floor(values)).any())


def find_integer_type(low: int, high: int) -> np.dtype:
    """The smallest integer type that holds a range."""
    return next(
        np.dtype(t) for t in _INTEGER_TYPES if np.iinfo(t).min <= low <= high <= np.iinfo(t).max
    )

"""A convolution of whole numbers as a few shifted additions, in NumPy or TensorFlow."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np

CUMSUM_COST = 24
"""What a running sum along one axis costs, in shifted additions."""


def correlate(planes: Sequence[Any], kernel: np.ndarray, xp: Any) -> Any:
    """The sum over padded planes `[sample, *grid]` under a kernel `[*window, plane]`.

    `xp` is the array library of the planes. Their integer type may wrap around on the way, which
    does no harm if it holds the result.
    """
    sizes = [int(n) - w + 1 for n, w in zip(planes[0].shape[1:], kernel.shape[:-1], strict=True)]
    terms = []
    for plane, weights in zip(planes, np.moveaxis(kernel, -1, 0), strict=True):
        plane, weights = _take_differences(plane, weights, xp)
        for weight in np.unique(weights[weights != 0]):
            shifted = (
                plane[:, *(slice(at, at + size) for at, size in zip(place, sizes, strict=True))]
                for place in np.argwhere(weights == weight).tolist()
            )
            terms.append((int(weight), reduce(add, shifted)))
    total = xp.zeros_like(planes[0][:, *map(slice, sizes)])
    for weight, term in terms:
        total = total + term * weight if weight > 0 else total - term * -weight
    return total


def _take_differences(plane: Any, weights: np.ndarray, xp: Any) -> tuple[Any, np.ndarray]:
    """Running sums of the plane and differences of the weights, on the axes where that pays.

    The differences of a box are zero but at its corners, whatever its radius.
    """
    for axis in range(-1, -weights.ndim - 1, -1):
        steps = -np.diff(weights, axis=axis, prepend=0, append=0)
        if np.count_nonzero(steps) + CUMSUM_COST < np.count_nonzero(weights):
            margins = np.zeros((weights.ndim + 1, 2), int)
            margins[axis, 0] = 1
            plane, weights = xp.cumsum(xp.pad(plane, margins), axis=axis), steps
    return plane, weights

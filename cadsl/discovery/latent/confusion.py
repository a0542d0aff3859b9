"""Misreading that differs by state: a matrix of the chances that each state is read as each."""

from collections.abc import Sequence

import numpy as np

from cadsl.discovery.mdl import count_probability_bits

_STEPS = 6
"""The EM steps for each sweep of the inference."""

_LEAST = 1e-4
"""The least chance of any reading, from which EM can still recover."""

_BITS_PER_MISREADING = 0.15
"""What a matrix must save besides its own cost, since loops in the beliefs feign a slight bias."""

_NAMED = 3
"""The misreadings that fit in one sentence of a report."""


def fit_confusion(
    foretold: np.ndarray, seen: np.ndarray, noise: float, known: np.ndarray | None
) -> np.ndarray | None:
    """The matrix `[true, read]`, if it codes the cells `seen` in fewer bits than one rate does.

    `foretold` is `[state, cell]`: what all the other cells say of each. EM goes on from `known`.
    """
    states = len(foretold)
    price = (states * (states - 1) - 1) * count_probability_bits(len(seen))
    if noise * len(seen) < price:
        return None
    even = np.where(np.eye(states), 1 - noise, noise / (states - 1)).astype(np.float32)
    groups = [foretold[:, seen == state] for state in range(states)]
    matrix = even if known is None else known
    for _ in range(_STEPS):
        pulls = [
            group @ (1 / (matrix[:, read] @ group + 1e-20)) for read, group in enumerate(groups)
        ]
        counts = matrix * np.stack(pulls, axis=1) + even
        matrix = np.maximum(counts / counts.sum(axis=1, keepdims=True), _LEAST)
    saved = sum(
        float(np.log2((matrix[:, read] @ group + 1e-20) / (even[:, read] @ group + 1e-20)).sum())
        for read, group in enumerate(groups)
    )
    is_worthwhile = saved > 2 * price + _BITS_PER_MISREADING * noise * len(seen)
    return matrix if is_worthwhile and matrix.diagonal().min() > 0.5 else None


def list_misreadings(confusion: np.ndarray, values: Sequence[int]) -> list[tuple[int, int, float]]:
    """The likeliest few, each as the true value, the value read, and its chance."""
    pairs = [(values[a], values[b], float(p)) for (a, b), p in np.ndenumerate(confusion) if a != b]
    return sorted(pairs, key=lambda pair: -pair[2])[:_NAMED]

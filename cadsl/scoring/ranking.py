"""From chances to whole cells: how many, and which."""

import numpy as np


def pick_highest(values: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The places of the `count` highest values. Ties are drawn, so that no part of a map wins."""
    if not 0 < count < len(values):
        return np.arange(min(count, len(values)))
    least = np.partition(values, -count)[-count]
    above, tied = np.flatnonzero(values > least), np.flatnonzero(values == least)
    return np.concatenate([above, rng.choice(tied, count - len(above), replace=False)])


def round_counts(expected: np.ndarray) -> np.ndarray:
    """Whole numbers with the same total, by the method of largest remainders."""
    whole = np.floor(expected).astype(np.int64)
    whole[np.argsort(whole - expected, kind="stable")[: round((expected - whole).sum())]] += 1
    return whole

"""How far counts of events are from what an explanation expects, in nats.

A surprise of s has a probability below exp(-s) if the explanation is true. The bounds hold although
frames depend on one another, since each event is judged by its chance given all that came before.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from math import log

import numpy as np

from cadsl.discovery.remarks import Check, Remark

DAMNING = 12.0
"""The surprise that fails a check. Even a hundred tests reach it by luck once in 1,600 times."""

_ROUGHLY_NORMAL = 10.0
"""The variance from which a count may join a chi-squared sum."""


def measure_surprise(excess: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Bennett's bound for sums of independent terms, each within 1 of its mean."""
    size, variance = np.abs(excess), np.maximum(variance, 1e-3)
    return (variance + size) * np.log1p(size / variance) - size


def measure_dispersion(squares: float, freedom: int) -> float:
    """Chernoff's bound for a chi-squared sum."""
    return (squares - freedom * (1 + log(squares / freedom))) / 2 if squares > freedom > 0 else 0.0


def check_worst(name: str, doubts: Iterable[tuple[float, Remark]]) -> Check:
    """A check that fails with the most surprising of some doubts, if that is damning."""
    surprise, worst = max(doubts, key=lambda pair: pair[0], default=(0.0, None))
    return Check(name, worst if surprise > DAMNING else None)


@dataclass(eq=False)
class Tally:
    """Counts of events in numbered groups: `sums[seen, expected or variance, event, group]`."""

    sums: np.ndarray = field(default_factory=lambda: np.zeros((3, 1, 0)))

    def add(self, groups: np.ndarray, terms: np.ndarray) -> None:
        """Count some updates, given the group of each and `terms[3, event, update]`."""
        size = max(self.sums.shape[-1], int(groups.max()) + 1)
        more = np.array([[np.bincount(groups, row, size) for row in rows] for rows in terms])
        more[..., : self.sums.shape[-1]] += self.sums
        self.sums = more

    def find_worst(self, slack: float = 0.0) -> tuple[float, int, int]:
        """The surprise of the worst group or of all together, and the worst event and group.

        `slack` is the standard error of the log odds, if they were fitted to just a sample.
        """
        seen, expected, variance = self.sums
        variance = variance + (slack * variance) ** 2
        each = measure_surprise(seen - expected, variance)
        event, group = np.unravel_index(each.argmax(), each.shape)
        surprise = each.max() - log(2 * max(1, int(np.count_nonzero(variance[event]))))
        is_large = variance > _ROUGHLY_NORMAL
        squares = np.where(is_large, (seen - expected) ** 2 / np.maximum(variance, 1), 0)
        together = max(map(measure_dispersion, squares.sum(axis=1), is_large.sum(axis=1)))
        return max(float(surprise), together), int(event), int(group)

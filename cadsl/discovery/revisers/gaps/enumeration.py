"""Search by simulation: every table of a small case space is run at once, one to a bit."""

import numpy as np

from cadsl.discovery.latent.light_cones import FREE, LightCones

MOST_TABLES = 1 << 20
"""Up to so many tables, running them all is quicker than a SAT solver."""

_BYTES_AT_ONCE = 1 << 17
"""Updates times bytes of tables in one simulation."""

_BYTES_PER_EFFORT = 8000
"""The bytes simulated in one unit of effort, which is about a microsecond."""

_MOST_RACING_BYTES = 1 << 24
"""Updates times bytes of tables in one lap of a race, which bounds its time."""


class Enumeration:
    """The tables, as `[case, table]`, that agree with a partial one and with all that is asked.

    `effort` is what is left of the budget. Once it is gone, no more tables are proposed.
    """

    def __init__(self, cones: LightCones, partial: np.ndarray, effort: int) -> None:
        self._cones, self.effort = cones, effort
        self._tables = _list_completions(partial, cones.space.states)

    def propose(self) -> np.ndarray | None:
        """A table that is left, if any is."""
        return self._tables[:, 0].astype(int) if self._tables.size and self.effort > 0 else None

    def require(self, targets: np.ndarray) -> None:
        """Drop the tables that fail the first few targets; the fewer tables, the more targets."""
        size = _count_bytes_for_one(self._cones, self._tables, targets)
        taken = targets[: max(1, _BYTES_AT_ONCE // size)]
        self.effort -= size * len(taken) * self._cones.space.diagram.entries // _BYTES_PER_EFFORT
        if self.effort > 0:
            self._tables = self._tables.compress(
                _count_misses(self._cones, self._tables, taken) == 0, 1
            )

    def exclude(self, partial: np.ndarray) -> None:
        """Drop the tables that agree with a partial one."""
        fixed = partial != FREE
        differs = (self._tables[fixed] != partial[fixed, None]).any(axis=0)
        self._tables = self._tables.compress(differs, axis=1)


def find_nearest_table(cones: LightCones, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """The table that misses fewest targets, and its share of misses.

    Tables race over more and more targets, and after each lap only the best eighth go on.
    """
    tables = _list_completions(np.full(cones.space.size, FREE), cones.space.states)
    while True:
        count = np.clip(
            _MOST_RACING_BYTES
            // _count_bytes_for_one(cones, tables, cones.targets[len(cones.targets) // 2 :]),
            1,
            2000,
        )
        targets = rng.permutation(cones.targets)[:count]
        misses = _count_misses(cones, tables, targets)
        if len(misses) <= 64:
            return tables[:, misses.argmin()], misses.min() / len(targets)
        tables = tables[:, np.argsort(misses, kind="stable")[: max(64, len(misses) // 8)]]


def _list_completions(partial: np.ndarray, states: int) -> np.ndarray:
    free = np.flatnonzero(partial == FREE)
    tables = np.repeat(partial.astype(np.int8)[:, None], states ** len(free), axis=1)
    tables[free] = np.indices((states,) * len(free), np.int8).reshape(-1, tables.shape[1])
    return tables


def _count_bytes_for_one(cones: LightCones, tables: np.ndarray, targets: np.ndarray) -> int:
    """The updates in the cone of one target, times the bytes that hold a bit for each table."""
    return sum(map(len, cones.trace_back(targets[:1]))) * -(-tables.shape[1] // 8)


def _count_misses(cones: LightCones, tables: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """How many of the targets each table cannot give."""
    states = np.arange(cones.space.states, dtype=np.int8)[:, None]
    bits = np.packbits(tables[:, None] == states, axis=-1)
    steps = cones.trace_back(targets)
    width = max(16, _BYTES_AT_ONCE // max(map(len, steps)))
    met = [
        cones.test_tables(bits[..., at : at + width], steps)
        for at in range(0, bits.shape[-1], width)
    ]
    return np.unpackbits(~np.hstack(met), axis=1, count=tables.shape[1]).sum(0, dtype=np.int16)

"""Belief propagation over a wiring: what each cell truly held, given a table and misreadings.

Each update is a factor that ties a cell to the cells it read a step before. A factor is summed
over its inputs along the diagram that sorts neighborhoods into cases, forward and then backward,
so a count over n cells costs n^2 and not 2^n. Arrays have the state first and the cell or update
last, so that every operation runs along contiguous memory.
"""

from typing import Any

import numpy as np

from cadsl.discovery.latent.factor_graph import FactorGraph
from cadsl.model.diagram import Diagram

_FLOOR = np.float32(1e-7)
"""No message calls a state less likely than this, so that a mistake can be taken back."""

_ECHO = 1e-10
"""The strongest odds that all the updates reading a cell may lay against a state, together.

Neighboring updates share most of their inputs. Unchecked, they repeat each other's guesses until
these harden into contradictions, which would pass for randomness in the rule.
"""

_VOICES = 9
"""Where more updates than this read a cell, they say much the same, and count as only so many."""

_LONGEST_STRIDE, _SHORTEST_STRIDE = 2 / 3, 0.4
"""How far a message moves toward its new value in a sweep; less once sweeps begin to overshoot."""

_CHUNK_VALUES = 1 << 19
"""Branches times updates that are worked on at once, to stay in the cache."""


class Beliefs:
    """The messages between updates and cells, which `sweep` improves.

    A `table` is `[case, state]`, the chance of each outcome. `evidence` is `[state, cell]`, the
    likelihood of what was seen, with a prior on the cells that no update explains.

    With several rules, the cases of each follow those of the one before, and `shares`
    (`[rule, update]`) is the chance that an update follows each.

    After a sweep, `cases` (`[case, update]`) and `outcomes` (`[state, update]`) hold what the
    rest of the data says of each update, leaving out the update itself.
    """

    def __init__(self, wiring: FactorGraph, diagram: Diagram, rules: int) -> None:
        self.wiring, self._levels = wiring, diagram.levels
        self._merges = [_merge(level) for level in diagram.levels]
        self._chunk = max(256, _CHUNK_VALUES // diagram.entries)
        self._ends = np.vstack([wiring.inputs, wiring.outputs])
        labels, updates = diagram.arities[0], len(wiring.outputs)
        self._least = np.float32(np.log(_ECHO) / min(len(self._levels), _VOICES))
        self._voice = np.float32(min(1, _VOICES / len(self._levels)))
        self._stride, self._history = _LONGEST_STRIDE, list[float]()
        self._log_messages = np.zeros((labels, *self._ends.shape), np.float32)
        self.heard = np.zeros((labels, len(wiring.seen)), np.float32)
        self.cases = np.zeros((rules * self._merges[-1].shape[0], updates), np.float32)
        self.shares = np.ones((rules, updates), np.float32)
        self.outcomes = np.zeros((labels, updates), np.float32)

    def cells(self, evidence: np.ndarray) -> tuple[np.ndarray, float]:
        """The chance of each state at each cell, and the log of the weight divided out of it."""
        with np.errstate(divide="ignore"):
            logs = np.log(evidence) + self.heard
        top = logs.max(axis=0)
        chances = np.exp(logs - top)
        total = _normalize(chances)
        return chances, _sum_logs(total) + float(top.sum(dtype=np.float64))

    def sweep(self, table: np.ndarray, evidence: np.ndarray) -> float:
        """Renew every message, and return the bits of all seen cells by Bethe's approximation."""
        chances, nats = self.cells(evidence)
        for start in range(0, len(self.wiring.outputs), self._chunk):
            nats += self._renew(slice(start, start + self._chunk), table, chances)
        ends = self._ends.ravel()
        for heard, messages in zip(self.heard, self._log_messages, strict=True):
            heard[:] = np.bincount(ends, messages.ravel(), len(heard))
        if len(self._history) > 3 and nats < self._history[-1]:
            self._stride = max(_SHORTEST_STRIDE, 0.8 * self._stride)
        self._history.append(nats)
        return -nats / np.log(2)

    def _renew(self, part: slice, table: np.ndarray, chances: np.ndarray) -> float:
        """Renew the messages of some updates, and return their share of the likelihood."""
        old = self._log_messages[:, :, part]
        given = chances.take(self._ends[:, part], axis=1)
        given /= np.exp(old)
        nats = _sum_logs(_normalize(given))
        reached = [np.ones((1, given.shape[-1]), np.float32)]
        for cell, merge in enumerate(self._merges):
            branches = reached[-1][:, None] * given[:, cell]
            reached.append(merge @ branches.reshape(-1, given.shape[-1]))
        shares = self.shares[:, part]
        cases = (shares[:, None] * reached[-1]).reshape(len(table), -1)
        self.cases[:, part], self.outcomes[:, part] = cases, given[:, -1]

        new = np.empty_like(given)
        new[:, -1] = table.T @ cases
        by_rule = (table @ given[:, -1]).reshape(-1, *reached[-1].shape)
        ahead = np.einsum("ru,rcu->cu", shares, by_rule)
        for cell, level in reversed(list(enumerate(self._levels))):
            branches = ahead[level]
            np.einsum("bu,bsu->su", reached[cell], branches, out=new[:, cell])
            ahead = np.einsum("su,bsu->bu", given[:, cell], branches)
        new += _FLOOR**3
        new /= new.max(axis=0)
        new = np.log(new + _FLOOR)
        np.maximum(new[:, :-1] * self._voice, self._least, out=new[:, :-1])
        old += np.float32(self._stride) * (new - old)
        return nats + _sum_logs(ahead + _FLOOR**3)


def _merge(level: np.ndarray) -> Any:
    """The sparse matrix that adds up the branches leading to each node of the next level."""
    from scipy.sparse import csr_array

    return csr_array((np.ones(level.size, np.float32), (level.ravel(), np.arange(level.size))))


def _normalize(weights: np.ndarray) -> np.ndarray:
    """Scale the weights to sum to 1 along the first axis, in place, and return the old sums."""
    total = weights.sum(axis=0)
    weights /= total
    return total


def _sum_logs(values: np.ndarray) -> float:
    return float(np.log(values).sum(dtype=np.float64))

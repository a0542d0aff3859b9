"""Belief propagation over a factor graph: what each cell truly held, given a table and misreadings.

Each update is a factor that ties a cell to the cells it read a step before. A factor is summed
over its inputs along the diagram that sorts neighborhoods into cases, forward and then backward,
so a count over n cells costs n^2 and not 2^n. Arrays have the state first and the cell or update
last, so that every operation runs along contiguous memory.
"""

from typing import Any

import numpy as np

from cadsl.discovery.budget import check_time
from cadsl.discovery.latent.factor_graph import FactorGraph
from cadsl.model.diagram import Diagram

_FLOOR = np.float32(1e-7)
"""No message calls a state less likely than this, so that a mistake can be taken back."""

_STRONGEST_ODDS = 1e-10
"""The strongest odds that all the updates reading a cell may lay against a state, together.

Neighboring updates share most of their inputs. Unchecked, they repeat each other's guesses until
these harden into contradictions, which would pass for randomness in the rule.
"""

_INDEPENDENT_READERS = 9
"""Where more updates than this read a cell, they say much the same, and count as only so many."""

_LONGEST_STEP, _SHORTEST_STEP = 2 / 3, 0.4
"""Damping: how far a message moves toward its new value; less once sweeps begin to overshoot."""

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

    def __init__(self, graph: FactorGraph, diagram: Diagram, rules: int) -> None:
        self.graph, self._levels = graph, diagram.levels
        self._merges = [_build_merger(level) for level in diagram.levels]
        self._chunk = max(256, _CHUNK_VALUES // diagram.entries)
        self._ends = np.vstack([graph.inputs, graph.outputs])
        labels, updates = diagram.arities[0], len(graph.outputs)
        self._least = np.float32(
            np.log(_STRONGEST_ODDS) / min(len(self._levels), _INDEPENDENT_READERS)
        )
        self._discount = np.float32(min(1, _INDEPENDENT_READERS / len(self._levels)))
        self._step, self._history = _LONGEST_STEP, list[float]()
        self._log_messages = np.zeros((labels, *self._ends.shape), np.float32)
        self.incoming = np.zeros((labels, len(graph.seen)), np.float32)
        self.cases = np.zeros((rules * self._merges[-1].shape[0], updates), np.float32)
        self.shares = np.ones((rules, updates), np.float32)
        self.outcomes = np.zeros((labels, updates), np.float32)

    def lift_limits(self) -> None:
        """Let one update overrule what was seen, which is safe only if few are in doubt."""
        self._least, self._discount = np.log(_FLOOR), np.float32(1)

    def compute_marginals(self, evidence: np.ndarray) -> tuple[np.ndarray, float]:
        """The chance of each state at each cell, and the log of the weight divided out of it."""
        with np.errstate(divide="ignore"):
            logs = np.log(evidence) + self.incoming
        top = logs.max(axis=0)
        chances = np.exp(logs - top)
        total = _normalize(chances)
        return chances, _sum_logs(total) + float(top.sum(dtype=np.float64))

    def sweep(self, table: np.ndarray, evidence: np.ndarray) -> float:
        """Renew every message, and return the bits of all seen cells by Bethe's approximation."""
        check_time()
        chances, nats = self.compute_marginals(evidence)
        for start in range(0, len(self.graph.outputs), self._chunk):
            nats += self._renew(slice(start, start + self._chunk), table, chances)
        ends = self._ends.ravel()
        for incoming, messages in zip(self.incoming, self._log_messages, strict=True):
            incoming[:] = np.bincount(ends, messages.ravel(), len(incoming))
        if len(self._history) > 3 and nats < self._history[-1]:
            self._step = max(_SHORTEST_STEP, 0.8 * self._step)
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
        new = np.zeros_like(given)
        outcomes = self._pass_outcomes(table.T @ cases, given, new)
        self.cases[:, part], self.outcomes[:, part] = cases, outcomes
        by_rule = (table @ outcomes).reshape(-1, *reached[-1].shape)
        ahead = np.einsum("ru,rcu->cu", shares, by_rule)
        for cell, level in reversed(list(enumerate(self._levels))):
            branches = ahead[level]
            np.einsum("bu,bsu->su", reached[cell], branches, out=new[:, cell])
            ahead = np.einsum("su,bsu->bu", given[:, cell], branches)
        new += _FLOOR**3
        new /= new.max(axis=0)
        new = np.log(new + _FLOOR)
        window = new[:, : len(self._levels)]
        np.maximum(window * self._discount, self._least, out=window)
        old += np.float32(self._step) * (new - old)
        return nats + _sum_logs(ahead + _FLOOR**3)

    def _pass_outcomes(self, made: np.ndarray, given: np.ndarray, new: np.ndarray) -> np.ndarray:
        """Send the outcomes `made` on to the written cells and any operands, in `new`.

        The result is what those cells, as `given`, say of the outcomes.
        """
        if self.graph.needed is None:
            new[:, -1] = made
            return given[:, -1]
        outcomes = np.zeros_like(made)
        for (state, operand), outcome in np.ndenumerate(self.graph.needed):
            outcomes[outcome] += given[state, -1] * given[operand, -2]
            new[state, -1] += made[outcome] * given[operand, -2]
            new[operand, -2] += made[outcome] * given[state, -1]
        return outcomes


def _build_merger(level: np.ndarray) -> Any:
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

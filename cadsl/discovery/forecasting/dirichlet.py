"""A table of outcome probabilities that is integrated out, rather than fitted.

Each row has a Dirichlet prior about a base distribution, which is learnt in its turn from the
rows: a hierarchical Dirichlet model, in the approximation of MacKay and Peto where each row counts
once for each outcome that it has had. A row never seen gets the base.
"""

from dataclasses import dataclass
from math import log, log2

import numpy as np

from cadsl.discovery.mdl import log_rising
from cadsl.discovery.tables.cases import Cases
from cadsl.discovery.tables.contingency import ContingencyTable, find_rows
from cadsl.model.expr import SELF

_CONCENTRATIONS = np.array([1e-7, 0.25, 2.0, 32.0])
_CONCENTRATION_PRIOR = np.array([0.85, 0.05, 0.05, 0.05])
"""From a deterministic rule, which most automata have, to rows that are all alike."""

_BASE_WEIGHT = 0.5
"""Jeffreys' prior for the base: so many rows are imagined for each outcome."""


@dataclass(frozen=True, eq=False)
class TablePosterior:
    """`chances[row, outcome]` for the rows of a table, and the `bits` of its outcomes.

    A row for each own state follows them, for the cases that the table lacks.
    """

    table: ContingencyTable
    chances: np.ndarray
    bits: float

    def forecast(self, cases: Cases) -> np.ndarray:
        """`[case, outcome]`."""
        rows = find_rows(self.table, cases)
        unseen = len(self.table) + (
            cases.columns[SELF] if SELF in self.table.conditions else 0
        ) * np.intp(1)
        return np.asarray(self.chances.take(np.where(rows < 0, unseen, rows), axis=0))


def infer_table(table: ContingencyTable) -> TablePosterior:
    """The average over the concentrations, and over one base or one for each own state."""
    states = table.counts.shape[1]
    groupings = [np.zeros(len(table) + states, np.intp)]
    if SELF in table.conditions:
        groupings.append(np.concatenate([table.examples.columns[SELF], np.arange(states)]))
    counts = np.concatenate([table.counts, np.zeros((states, states))])
    fits = [_infer_with_bases(counts, groups) for groups in groupings]
    shares, bits = weigh_by_bits(np.array([bits for _, bits in fits]) + log2(len(fits)))
    return TablePosterior(table, np.einsum("f,fro->ro", shares, [it for it, _ in fits]), bits)


def _infer_with_bases(counts: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, float]:
    """The chances and the bits, if the rows of each group share a base."""
    states, totals = counts.shape[1], counts.sum(axis=1)
    rows, outcomes = np.nonzero(counts)
    votes = np.bincount(groups[rows] * states + outcomes, minlength=states**2).reshape(states, -1)
    voters = votes.sum(axis=1, keepdims=True)
    bases = ((votes + _BASE_WEIGHT) / (voters + _BASE_WEIGHT * states))[groups]
    weights = _CONCENTRATIONS[:, None]
    nats = log_rising(weights + 1, totals[totals > 0] - 1).sum(axis=1)
    nats -= log_rising(weights * bases[rows, outcomes] + 1, counts[rows, outcomes] - 1).sum(axis=1)
    nats -= np.log(_CONCENTRATIONS) * (len(rows) - np.count_nonzero(totals))
    nats += log_rising(np.array(_BASE_WEIGHT * states), voters).sum()
    nats -= log_rising(np.array(_BASE_WEIGHT), votes).sum()
    shares, bits = weigh_by_bits(nats / log(2) - np.log2(_CONCENTRATION_PRIOR))
    trust = (shares @ (totals / (totals + weights)))[:, None]
    return trust * counts / np.maximum(totals, 1)[:, None] + (1 - trust) * bases, bits


def weigh_by_bits(bits: np.ndarray) -> tuple[np.ndarray, float]:
    """The posterior of some models with these code lengths, and the length under their mixture."""
    weights = np.exp2(bits.min() - bits)
    return weights / weights.sum(), float(bits.min() - log2(weights.sum()))

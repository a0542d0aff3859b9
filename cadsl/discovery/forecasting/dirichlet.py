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

_LOPSIDED, _EVEN = 0.5, 50.0
"""The rows imagined for each outcome of a base: Jeffreys' prior, or enough to keep it even."""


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
    """The average over the concentrations, and over an even base, a learnt one or one a state."""
    states = table.counts.shape[1]
    counts = np.concatenate([table.counts, np.zeros((states, states))])
    together = np.zeros(len(counts), np.intp)
    priors = [(together, _EVEN), (together, _LOPSIDED)]
    if SELF in table.conditions:
        priors.append((np.append(table.examples.columns[SELF], np.arange(states)), _LOPSIDED))
    totals, (rows, outcomes) = counts.sum(axis=1), np.nonzero(counts)
    bases, nats = _infer_bases(priors, rows, outcomes, states)
    weights = _CONCENTRATIONS[:, None]
    seen = log_rising(weights * bases[:, None, rows, outcomes] + 1, counts[rows, outcomes] - 1)
    nats = nats[:, None] - seen.sum(axis=2)
    nats += log_rising(weights + 1, totals[totals > 0] - 1).sum(axis=1)
    nats -= np.log(_CONCENTRATIONS) * (len(rows) - np.count_nonzero(totals))
    shares, bits = weigh_by_bits(nats / log(2) - np.log2(_CONCENTRATION_PRIOR / len(priors)))
    trust = totals / (totals + weights)
    chances = (shares.sum(axis=0) @ trust / np.maximum(totals, 1))[:, None] * counts
    chances += np.einsum("pr,pro->ro", shares @ (1 - trust), bases)
    return TablePosterior(table, chances, bits)


def _infer_bases(
    priors: list[tuple[np.ndarray, float]], rows: np.ndarray, outcomes: np.ndarray, states: int
) -> tuple[np.ndarray, np.ndarray]:
    """`[prior, row, outcome]`, and under each prior the nats of the outcomes that rows have had.

    A prior has the group of each row, in which a base is shared, and the rows that it imagines.
    """
    groups, imagined = (np.array(part) for part in zip(*priors, strict=True))
    numbers, imagined = np.arange(len(priors))[:, None], imagined[:, None, None]
    votes = np.zeros((len(priors), states, states))
    np.add.at(votes, (numbers, groups[:, rows], outcomes), 1)
    voters = votes.sum(axis=2, keepdims=True)
    nats = log_rising(imagined * states, voters).sum(axis=(1, 2))
    nats -= log_rising(imagined, votes).sum(axis=(1, 2))
    return ((votes + imagined) / (voters + imagined * states))[numbers, groups], nats


def weigh_by_bits(bits: np.ndarray) -> tuple[np.ndarray, float]:
    """The posterior of some models with these code lengths, and the length under their mixture."""
    weights = np.exp2(bits.min() - bits)
    return weights / weights.sum(), float(bits.min() - log2(weights.sum()))

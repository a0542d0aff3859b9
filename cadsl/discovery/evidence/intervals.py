"""The cases that share one fitted chance, each with an interval of its own."""

from typing import NamedTuple

import numpy as np

from cadsl.discovery.synthesis.fitted_rule import Estimate, FittedRule
from cadsl.discovery.synthesis.probabilities import estimate_proportion


class CaseEstimate(NamedTuple):
    """A row of a rule's table, the chance that it alone gives, and the 95% interval of that."""

    row: int
    value: float
    low: float
    high: float


def list_pooled_rows(fitted: FittedRule, estimate: Estimate) -> np.ndarray:
    """The rows of the table behind a plain probability, commonest first, if there are several."""
    own = np.flatnonzero(fitted.row_clauses == estimate.clause)
    cases = fitted.table.counts[own].sum(axis=1)
    rows = own[np.argsort(-cases, kind="stable")][: np.count_nonzero(cases)]
    return rows if len(rows) > 1 and not isinstance(estimate.meaning, str) else rows[:0]


def estimate_rows(fitted: FittedRule, estimate: Estimate, rows: np.ndarray) -> list[CaseEstimate]:
    """What each of some pooled rows says of a probability."""
    return [
        CaseEstimate(row, *estimate_proportion(counts[int(estimate.meaning)], counts.sum()))
        for row, counts in zip(rows.tolist(), fitted.table.counts[rows], strict=True)
    ]

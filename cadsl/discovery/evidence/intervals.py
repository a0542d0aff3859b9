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


def list_pooled_cases(fitted: FittedRule, estimate: Estimate) -> list[CaseEstimate]:
    """The cases behind a plain probability, commonest first, if there are several."""
    if isinstance(estimate.meaning, str):
        return []
    counts = fitted.table.counts
    own = np.flatnonzero(fitted.find_clauses(fitted.table.examples) == estimate.clause)
    rows = sorted((row for row in own if counts[row].any()), key=lambda row: -counts[row].sum())
    return [
        CaseEstimate(int(r), *estimate_proportion(counts[r, estimate.meaning], counts[r].sum()))
        for r in (rows if rows[1:] else ())
    ]

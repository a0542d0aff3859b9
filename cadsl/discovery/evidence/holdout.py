"""Testing a rule on cells that its decision was not fitted to."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cadsl.discovery.data.observations import ObservedRun
from cadsl.discovery.data.windows import tabulate
from cadsl.discovery.explanation import Explanation
from cadsl.discovery.synthesis.selection import write_rule
from cadsl.discovery.tables.contingency import ContingencyTable, merge_tables

_SHARE = 5
"""One part in so many is held out."""


class Holdout(NamedTuple):
    """How many cells were held out, the share of them foretold, and the bits for each."""

    cells: int
    accuracy: float
    bits: float


def score_held_out(found: Explanation) -> Holdout | None:
    """The last fifth of the steps under clauses written for the same conditions without them.

    Of a single step, the last fifth of the columns is held out. There is no such test of
    several rules, block rules, or inferred frames.
    """
    observations, fitted = found.observations, found.rules[0]
    if (
        found.clean
        or found.allocation
        or observations.gap > 1
        or found.written.rules != found.rules
    ):
        return None
    held = tabulate(
        observations.with_runs(map(_take_last_part, observations.runs)), fitted.conditions
    )
    # A stochastic rule's table may have been taken through a wider window, which fewer cells fill.
    whole = tabulate(observations, fitted.conditions) if fitted.is_random else fitted.table
    if held is None or whole is None:
        return None
    rest = merge_tables([whole, replace(held, counts=-held.counts)])
    rows = np.flatnonzero(rest.counts.any(axis=1))
    if not len(rows) or (rest.counts < 0).any():  # the rule was fitted to other cases than these
        return None
    if fitted.is_random or len(rows) < len(fitted.table):
        fitted = write_rule(
            ContingencyTable(fitted.conditions, rest.examples.select(rows), rest.counts[rows]),
            may_skip=observations.scheme.allows_skipping,
        )
    chances = fitted.forecast(held.examples)
    right = held.counts[np.arange(len(held)), chances.argmax(axis=1)].sum()
    bits = -(held.counts * np.log2(np.maximum(chances, 1 / (rest.cases + 2)))).sum()
    return Holdout(round(held.cases), float(right / held.cases), float(bits / held.cases))


def _take_last_part(run: ObservedRun) -> ObservedRun:
    if run.steps == 1:
        width = run.cells.shape[-1]
        chosen = np.arange(width) >= width - max(1, width // _SHARE)
    else:
        run = run.crop(np.s_[:, max(0, run.steps - max(1, run.steps // _SHARE) - 1) :])
        chosen = np.arange(run.steps + 1)[:, None, None, None] > 1
    return replace(run, chosen=chosen if run.chosen is None else chosen & run.chosen)

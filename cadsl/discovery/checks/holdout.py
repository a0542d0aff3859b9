"""Testing a law on cells that its decision was not fitted to."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cadsl.discovery.data.contingency import ContingencyTable, merge_tables, tabulate
from cadsl.discovery.data.observations import ObservedRun
from cadsl.discovery.explanation import Explanation
from cadsl.discovery.synthesis.selection import write_rule

_SHARE = 5


class Holdout(NamedTuple):
    """How many cells were held out, the share of them foretold, and the bits for each."""

    cells: int
    accuracy: float
    bits: float


def score_held_out(found: Explanation) -> Holdout | None:
    """The last fifth of the steps under clauses written for the same conditions without them.

    Of a single step, the last fifth of the columns is held out. There is no such test of an
    explanation with several rules, with steps that alternate, or with frames that were inferred.
    """
    observations, law = found.observations, found.laws[0]
    inferred = found.cleaned or found.allocation or found.gap > 1
    if inferred or observations.scheme in ("margolus", "checkerboard"):
        return None
    held = tabulate(observations.with_runs(map(_take_last_part, observations.runs)), law.conditions)
    # A random law's own tally may have been taken through a wider window, which fewer cells fill.
    whole = tabulate(observations, law.conditions) if law.is_random else law.tally
    if held is None or whole is None:
        return None
    rest = merge_tables([whole, replace(held, counts=-held.counts)])
    rows = np.flatnonzero(rest.counts.any(axis=1))
    if not len(rows):
        return None
    if law.is_random or len(rows) < len(law.tally):
        law = write_rule(
            ContingencyTable(law.conditions, rest.examples.where(rows), rest.counts[rows])
        )
    chances = law.forecast(held.examples)
    right = held.counts[np.arange(len(held)), chances.argmax(axis=1)].sum()
    bits = -(held.counts * np.log2(np.maximum(chances, 1 / (rest.cases + 2)))).sum()
    return Holdout(round(held.cases), float(right / held.cases), float(bits / held.cases))


def _take_last_part(run: ObservedRun) -> ObservedRun:
    if run.steps == 1:
        width = run.cells.shape[-1]
        return replace(run, chosen=np.arange(width) >= width - max(1, width // _SHARE))
    first = max(0, run.steps - max(1, run.steps // _SHARE) - 1)
    seen = None if run.seen is None else run.seen[:, first:]
    chosen = np.arange(run.steps + 1 - first)[:, None, None, None] > 1
    return ObservedRun(run.cells[:, first:], seen, chosen)

"""One rule for all cells, from conditions that did well on a sample of cases.

A rule that explains the sample is put to all the data, and the cases that it gets wrong join the
sample.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from math import inf

import numpy as np

from cadsl.discovery.conditions.proposals import Proposer, run_proposers
from cadsl.discovery.conditions.scoring import Scorer
from cadsl.discovery.data.boundaries import (
    choose_edges,
    select_rim,
    wrap_if_narrow,
)
from cadsl.discovery.data.observations import Edges, Observations
from cadsl.discovery.data.sampling import find_cases_where, merge_equal_cases
from cadsl.discovery.data.windows import charge_unexplained, count_resting, tabulate
from cadsl.discovery.evidence.rivals import find_rivals
from cadsl.discovery.explanation import Explanation, Start
from cadsl.discovery.mdl import count_table_bits
from cadsl.discovery.remarks import Remark
from cadsl.discovery.synthesis.fitted_rule import FittedRule
from cadsl.discovery.synthesis.selection import write_finalists, write_rule
from cadsl.discovery.tables.cases import Cases, find_reach, find_window, join_cases
from cadsl.discovery.tables.contingency import ContingencyTable, merge_tables, tabulate_cases
from cadsl.model.expr import PREVIOUS
from cadsl.model.neighborhood import Offset

SAMPLE = 3000
"""The distinct cases that conditions are scored on: a millisecond for each set of conditions."""

_ROUNDS = 8
"""How often a sample may grow by the cases that its rule got wrong."""

_HINTS = 3
"""The best sets of conditions that each window passes on to later searches."""

_EDGE_BITS = 2.0
"""Naming one of the four or so kinds of edge."""


def fit_exactly(
    start: Start, view: Observations, scorer: Scorer, proposers: Sequence[Proposer]
) -> Start:
    """The start with better hints, and any rule found that fits all the data.

    The scorer's cases come from a `view` of the data, which may assume edges.
    """
    cases, budget = scorer.cases, scorer.budget
    for _ in range(_ROUNDS):
        start = add_hints(start, run_proposers(scorer, start.hints, proposers))
        if not scorer.solved:
            break
        fitted, *others = write_finalists(scorer)
        found = fit_all_data(start.observations, fitted.table, fitted)
        if found is not None and found.fits:
            rivals = find_rivals(found, others, scorer) if found.is_convincing else ()
            return add_fit(start, replace(found, rivals=rivals))
        if found is not None:  # a rule that does not look back was tried on the first step too
            view = replace(found.observations, from_start=PREVIOUS not in found.window)
        missed = find_cases_where(view, cases.window, fitted.find_errors, SAMPLE // 4, budget.rng)
        if not len(missed):
            break
        cases = merge_equal_cases(join_cases([cases, missed]))
        scorer = Scorer(cases, budget)
    return start


def add_hints(start: Start, scorer: Scorer) -> Start:
    """The start with a scorer's best conditions ahead of its hints."""
    best = [candidate.conditions for candidate in scorer.rank()[:_HINTS]]
    hints = tuple(dict.fromkeys([*best, *start.hints]))
    has_signal = start.has_signal or scorer.has_signal
    return replace(
        start, hints=hints, has_signal=has_signal, proposers={**scorer.proposers, **start.proposers}
    )


def add_fit(start: Start, found: Explanation) -> Start:
    """The start with an exact rule, unless it has a better one."""
    fits = filter(None, (start.fit, credit_proposers(found, start)))
    return replace(start, fit=min(fits, key=lambda it: (not it.is_convincing, it.bits)))


def credit_proposers(found: Explanation, start: Start) -> Explanation:
    """The explanation with the proposers that first found its conditions, on any sample."""
    rules = (replace(it, proposers={**it.proposers, **start.proposers}) for it in found.rules)
    return replace(found, rules=tuple(rules))


def fit_conditions(start: Start, cases: Cases) -> Explanation | None:
    """The rule, exact or not, that all the data gives to the start's best conditions."""
    inner = tabulate_cases(cases, start.hints[0])
    found = None if inner.conflicts else fit_all_data(start.observations, inner, write_rule(inner))
    if not (found and found.fits):
        found = fit_all_data(start.observations, inner)
    return credit_proposers(found, start) if found and is_sayable(found) else None


def is_sayable(found: Explanation) -> bool:
    """Whether the scheme allows the rules, and anything accounts for cells that changed at rest."""
    observations = found.observations
    if found.is_random and not observations.scheme.allows_chance:
        return False
    return found.noise > 0 or not count_resting(observations)[1]


def fit_all_data(
    observations: Observations, inner: ContingencyTable, known: FittedRule | None = None
) -> Explanation | None:
    """The edges and the rule that all the data gives to the conditions of a sample's table.

    The sample's rule, if `known`, stands unless there are new rows and no conflicts.
    """
    dims = observations.dims
    footprint = observations.scheme.find_footprint(find_window(inner.conditions, dims), dims)
    edges, doubts = fit_edges(observations, find_reach(footprint), inner, known)
    observations = observations.with_edges(edges)
    whole = tabulate(observations, inner.conditions)
    if whole is None:
        return None
    if not whole.conflicts and PREVIOUS in footprint:
        # If the frames may be a run's very first, its first step has cases to add.
        begun = replace(observations, from_start=True)
        if (more := tabulate(begun, inner.conditions)) and not more.conflicts:
            observations, whole = begun, more
    if known and (whole.conflicts or len(whole) == len(inner)):
        return replace(explain_by_rule(observations, replace(known, table=whole)), doubts=doubts)
    return replace(explain_by_table(observations, whole), doubts=doubts)


def explain_by_table(observations: Observations, table: ContingencyTable) -> Explanation:
    """The shortest rule for a table of all the data, stochastic if its cases conflict."""
    fitted = write_rule(table, may_skip=observations.scheme.allows_skipping)
    return explain_by_rule(observations, fitted)


def explain_by_rule(observations: Observations, fitted: FittedRule) -> Explanation:
    """One rule for all cells, with nothing hidden."""
    data_bits = fitted.data_bits + charge_unexplained(observations, fitted.table.cases)
    fits = not (fitted.table.conflicts or fitted.is_random or count_resting(observations)[1])
    model_bits = fitted.model_bits + _EDGE_BITS
    return Explanation(observations, (fitted,), model_bits, data_bits, fits)


def fit_edges(
    observations: Observations, reach: Offset, inner: ContingencyTable, known: FittedRule | None
) -> tuple[Edges, tuple[Remark, ...]]:
    """The edges under which the cells near them best follow a table of the others.

    Given the table's deterministic rule, an edge must bring no conflicts, or it stays unknown.
    """
    select = cache(lambda axis: select_rim(observations, axis, reach[axis]).runs)

    def measure(view: Observations, axis: int) -> float:
        if view.edges[axis] is None:
            return inf
        near = tabulate(wrap_if_narrow(view, reach).with_runs(select(axis)), inner.conditions)
        whole = inner if near is None else merge_tables([inner, near])
        if known is None:
            return count_table_bits(whole.counts)
        if whole.conflicts:
            return inf
        return int(np.count_nonzero(known.predict(whole.examples) != whole.counts.argmax(axis=1)))

    if known is None:
        return choose_edges(observations, reach, measure, 4)[0], ()
    return choose_edges(observations, reach, measure, 1, None)

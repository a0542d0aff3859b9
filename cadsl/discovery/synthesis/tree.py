"""A tally as Maeda and Sakama's layered tree, and groups of cases as clauses, for reports."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from cadsl.discovery.conditions.relevant_cells import find_symmetry
from cadsl.discovery.data.cases import Cases
from cadsl.discovery.data.contingency import ContingencyTable
from cadsl.discovery.explanation import FittedRule
from cadsl.discovery.synthesis.features import negate, test_any_pattern, test_membership
from cadsl.model.core import find_ranges
from cadsl.model.evaluate import TESTS
from cadsl.model.expr import SELF, Apply, Cell, Const, Expr, State, chain
from cadsl.model.rule import Clause, Outcome


@dataclass(frozen=True)
class TreeNode:
    """Cases that pass a test on one layer's condition take `state`, but for the `exceptions`."""

    test: Expr | None
    state: int
    cases: int
    exceptions: tuple["TreeNode", ...] = ()


def build_layered_tree(tally: ContingencyTable) -> TreeNode:
    """The tree with a layer for each condition. Values that lead to the same share a node."""
    return _build_node(tally, None, np.arange(len(tally)), 0)


def _build_node(
    tally: ContingencyTable, test: Expr | None, rows: np.ndarray, layer: int
) -> TreeNode:
    outcomes = tally.counts[rows].argmax(axis=1)
    default, cases = int(np.bincount(outcomes).argmax()), round(tally.counts[rows].sum())
    if (outcomes == default).all():
        return TreeNode(test, default, cases)
    condition = tally.conditions[layer]
    values = tally.examples.values(condition)[rows]
    later = [tally.examples.values(c)[rows] for c in tally.conditions[layer + 1 :]]
    fates = np.column_stack([*later, outcomes])
    groups: dict[int | bytes, list[int]] = defaultdict(list)
    for value in np.unique(values).tolist():
        here = fates[values == value]
        is_settled = (here[:, -1] == here[0, -1]).all()
        groups[int(here[0, -1]) if is_settled else np.unique(here, axis=0).tobytes()].append(value)
    if len(groups) == 1:
        return _build_node(tally, test, rows, layer + 1)
    if layer or len(tally.conditions) == 1:
        groups.pop(default, None)
    exceptions = [
        _build_node(
            tally,
            has_value(condition, group, tally.examples),
            rows[np.isin(values, group)],
            layer + 1,
        )
        for group in groups.values()
    ]
    return TreeNode(test, default, cases, tuple(exceptions))


def has_value(condition: Expr, values: Sequence[int], cases: Cases) -> Expr:
    """Whether a condition has one of some ascending values."""
    if classes := find_symmetry(condition, cases.states, cases.dims):
        return test_any_pattern(values, *classes, cases.states)
    values = [int(value) for value in values]
    if isinstance(condition, Apply) and condition.op in TESTS and len(values) == 1:
        return condition if values[0] else negate(condition)
    if isinstance(condition, Cell):
        if values[-1] == cases.states:
            others = [(state, state) for state in range(cases.states) if state not in values]
            return test_membership(condition, others, True, State) if others else Const(1)
        return test_membership(condition, [(value, value) for value in values], False, State)
    return test_membership(condition, find_ranges(values), False, Const)


def write_case_clauses(law: FittedRule, cases: Cases) -> list[Clause]:
    """What a law does in some cases. Those that differ only in the last condition share a line."""
    outcomes = [*(clause.outcome for clause in law.rule.clauses), SELF]
    if law.is_random or law.rule.is_block:
        made = [outcomes[number] for number in law.fired(cases)]
    else:
        made = [State(state) for state in law.predicted(cases).tolist()]
    levels = np.column_stack([cases.values(condition) for condition in law.conditions]).tolist()
    groups: dict[tuple[Outcome, tuple[int, ...]], list[int]] = defaultdict(list)
    for (*earlier, last), outcome in sorted(zip(levels, made, strict=True), key=itemgetter(0)):
        groups[outcome, tuple(earlier)].append(last)
    clauses = []
    for (outcome, shared), lasts in groups.items():
        values = dict(zip(law.conditions, [*([value] for value in shared), lasts], strict=True))
        sources = tuple(values.pop(SELF)) if SELF in values else None
        tests = [has_value(condition, listed, cases) for condition, listed in values.items()]
        clauses.append(Clause(sources, outcome, chain("and", tests) if tests else None))
    return clauses

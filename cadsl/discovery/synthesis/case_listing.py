"""Groups of cases written as clauses, so that a report can list them."""

from collections import defaultdict
from collections.abc import Sequence
from operator import itemgetter

import numpy as np

from cadsl.discovery.conditions.arrangements import find_symmetry
from cadsl.discovery.synthesis.features import negate, test_any_pattern
from cadsl.discovery.synthesis.fitted_rule import FittedRule
from cadsl.discovery.tables.cases import Cases
from cadsl.model.core.evaluate import TESTS
from cadsl.model.core.reduction import find_ranges, test_membership
from cadsl.model.expr import SELF, Apply, Cell, Const, Expr, State, chain
from cadsl.model.rule import Clause, Outcome


def _test_values(condition: Expr, values: Sequence[int], cases: Cases) -> Expr:
    """Whether a condition has one of some ascending values."""
    if classes := find_symmetry(condition, cases.states, cases.dims):
        return test_any_pattern(values, *classes, cases.states)
    values = [int(value) for value in values]
    if isinstance(condition, Apply) and condition.op in TESTS and len(values) == 1:
        return condition if values[0] else negate(condition)
    if isinstance(condition, Cell):
        if values[-1] == cases.states:
            others = [(state, state) for state in range(cases.states) if state not in values]
            return negate(test_membership(condition, others, State)) if others else Const(1)
        return test_membership(condition, [(value, value) for value in values], State)
    return test_membership(condition, find_ranges(values))


def write_case_clauses(fitted: FittedRule, cases: Cases, most: int) -> tuple[list[Clause], int]:
    """The first clauses for what a rule does in some cases, and how many more there are.

    Cases that differ only in the last condition share a clause.
    """
    outcomes = [*(clause.outcome for clause in fitted.rule.clauses), SELF]
    if fitted.is_random or fitted.rule.is_block:
        made = [outcomes[number] for number in fitted.find_clauses(cases)]
    else:
        made = [State(state) for state in fitted.predict(cases).tolist()]
    levels = np.column_stack(
        [cases.evaluate(condition) for condition in fitted.conditions]
    ).tolist()
    groups: dict[tuple[Outcome, tuple[int, ...]], list[int]] = defaultdict(list)
    for (*earlier, last), outcome in sorted(zip(levels, made, strict=True), key=itemgetter(0)):
        groups[outcome, tuple(earlier)].append(last)
    clauses = []
    for (outcome, shared), lasts in list(groups.items())[:most]:
        values = dict(zip(fitted.conditions, [*([value] for value in shared), lasts], strict=True))
        sources = tuple(values.pop(SELF)) if SELF in values else None
        tests = [_test_values(condition, listed, cases) for condition, listed in values.items()]
        clauses.append(Clause(sources, outcome, chain("and", tests) if tests else None))
    return clauses, len(groups) - len(clauses)

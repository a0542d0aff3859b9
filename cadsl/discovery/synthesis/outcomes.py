"""What a clause may give as the next state: a constant, a cell, or a little arithmetic."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cadsl.discovery.synthesis.features import Rows, count_mention_tokens, pack_rows
from cadsl.discovery.synthesis.lookup_tables import find_value_range
from cadsl.discovery.tables.contingency import ContingencyTable
from cadsl.model.core.evaluate import TESTS
from cadsl.model.core.reduction import scale
from cadsl.model.expr import SELF, Apply, Cell, Const, Expr, State, Table, apply, chain
from cadsl.model.rule import Outcome

_FEW_CELLS = 5
"""With more cells among the conditions, copying one of them is not tried as an outcome."""


class Result(NamedTuple):
    """An outcome, the rows for which it is right, and its length.

    Arithmetic on counts is `bare`: it is right under some guard by mere chance so often that it
    is only worth writing without one.
    """

    outcome: Outcome
    right: Rows
    tokens: float
    bare: bool = False


def list_constants(targets: np.ndarray) -> list[Result]:
    """Each state that some row leads to."""
    return [Result(State(s), pack_rows(targets == s), 1) for s in np.unique(targets).tolist()]


def list_formulas(table: ContingencyTable, targets: np.ndarray) -> list[Result]:
    """Expressions in the conditions that may be right for many rows."""
    cases = table.examples
    results: dict[Rows, Result] = {}
    for expr, tokens, bare in sorted(_list_formulas(table, targets), key=lambda option: option[1]):
        right = pack_rows(cases.evaluate_outcome(expr) == targets)
        if right.bit_count() > 1:
            results.setdefault(right, Result(expr, right, tokens, bare))
    return list(results.values())


def _list_formulas(
    table: ContingencyTable, targets: np.ndarray
) -> Iterator[tuple[Expr, int, bool]]:
    cases, k = table.examples, table.examples.states
    cells = [c for c in table.conditions if isinstance(c, Cell)]
    if k > 2 and len(table.conditions) == (k - 1).bit_length():
        digits = [scale(condition, 1 << i) for i, condition in enumerate(table.conditions)]
        if (cases.evaluate(chain("+", digits)) == targets).all():
            yield chain("+", digits), 4 * len(digits) - 3, True
    if len(cells) > _FEW_CELLS:
        cells = []
    for cell in cells:
        tokens = count_mention_tokens(cell, cases.dims)
        if k > 2 or cell is not SELF:
            yield cell, tokens, False
        if k == 2:
            yield apply("-", 1, cell), tokens + 2, False
    for base, tokens in _list_bases(table):
        values = cases.evaluate(base).astype(np.int64)
        for factor in {1, -1 % k}:
            shifts = np.bincount((targets - factor * values) % k)
            for shift in np.argsort(-shifts, kind="stable")[:2].tolist():
                extra = 2 + 4 * bool(shift) + 2 * (factor != 1)
                term = scale(base, 1, shift) if factor == 1 else apply("-", shift, base)
                yield apply("%", term, k), tokens + extra, base is not SELF
        for divisor in {max(1, round(values.max() / (k - 1)) + extra) for extra in (0, 1)}:
            quotient = base if divisor == 1 else apply("//", base, divisor)
            low, high = find_value_range(quotient, cases)
            if low < 0 or k == 2:
                continue
            usual = int(np.bincount((targets - values // divisor).clip(0)).argmax())
            for plus in dict.fromkeys([0, usual]):
                total = scale(quotient, 1, plus)
                capped = apply("min", total, k - 1) if high + plus >= k else total
                yield capped, tokens + 7 + 2 * bool(plus), True


def _list_bases(table: ContingencyTable) -> Iterator[tuple[Expr, int]]:
    """The numbers that an outcome may be worked out from, with their lengths."""
    k, dims = table.examples.states, table.examples.dims
    for condition in table.conditions:
        is_test = isinstance(condition, Apply) and condition.op in TESTS
        if is_test or isinstance(condition, Table) or (isinstance(condition, Cell) and k == 2):
            continue
        if isinstance(condition, Apply) and condition.op == "%" and condition.args[1] is Const(k):
            condition = condition.args[0]
        yield condition, count_mention_tokens(condition, dims)
        if condition is not SELF and SELF in table.conditions:
            yield apply("+", SELF, condition), count_mention_tokens(condition, dims) + 4

"""Additive and quadratic rules, found by elimination modulo the number of states.

No single cell of a parity rule says anything of the outcome, so no search could climb to it.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, combinations_with_replacement
from math import gcd

import numpy as np

from cadsl.discovery.budget import check_time
from cadsl.discovery.conditions.linear import make_weighted_sum
from cadsl.discovery.conditions.relevant_cells import sort_nearest_first
from cadsl.discovery.conditions.scoring import Conditions
from cadsl.discovery.tables.cases import Cases
from cadsl.model.core.reduction import scale
from cadsl.model.expr import SELF, TRUE, Expr, apply, chain

_EQUATIONS_PER_UNKNOWN = 3
_MOST_EQUATIONS = 512
"""Enough equations that a solution is seldom luck. The scorer tries it on all cases."""


def find_additive_rules(cases: Cases, rng: np.random.Generator) -> Iterator[Conditions]:
    """Weighted sums whose remainder gives every outcome, or those of the cells in one state."""
    cells = [cell for cell in sort_nearest_first(cases.window) if cell.plane == "state"]
    parts: list[tuple[Conditions, np.ndarray]] = [((), np.arange(len(cases)))]
    if SELF in cases.columns and cases.states == 2:
        parts += [((SELF,), np.flatnonzero(cases.columns[SELF] == state)) for state in (0, 1)]
    for given, rows in parts:
        some = cases.select(rng.permutation(rows)[: _EQUATIONS_PER_UNKNOWN * len(cells) + 32])
        solution = _solve(some, [TRUE, *cells])
        if weights := {cell: solution[cell] for cell in cells if solution.get(cell)}:
            yield (*given, apply("%", make_weighted_sum(weights, cases), cases.states))


def find_polynomial(conditions: Sequence[Expr], cases: Cases) -> Expr | None:
    """Conditions and their products in pairs whose sum's remainder is each outcome, if any are."""
    pairs = combinations if cases.states == 2 else combinations_with_replacement
    terms = [*conditions, *(apply("*", a, b) for a, b in pairs(conditions, 2))]
    weights = _solve(cases.select(slice(_MOST_EQUATIONS)), [TRUE, *terms])
    written = [
        term if weights[term] == 1 else apply("*", weights[term], term)
        for term in terms
        if weights.get(term)
    ]
    if not written:
        return None
    return apply("%", scale(chain("+", written), 1, weights.get(TRUE, 0)), cases.states)


def _solve(cases: Cases, terms: Sequence[Expr]) -> dict[Expr, int]:
    """Weights on the earliest terms that will do to give the outcomes, or nothing if none will."""
    modulus = cases.states
    columns = np.broadcast_arrays(*map(cases.evaluate, terms), cases.outcomes)
    system = np.column_stack(columns).astype(np.int32) % modulus
    units = np.array([gcd(value, modulus) == 1 for value in range(modulus)])
    free = np.ones(len(system), bool)
    pivots = {}
    for column in range(len(terms)):
        check_time()
        usable = np.flatnonzero(free & units[system[:, column]])
        if len(usable):
            row = pivots[column] = usable[0]
            free[row] = False
            pivot = system[row, column:] * pow(int(system[row, column]), -1, modulus) % modulus
            rest = system[:, column:]
            rest -= np.outer(rest[:, 0], pivot)
            rest -= rest // modulus * modulus
            rest[row] = pivot
    if system[free, -1].any():
        return {}
    return {terms[column]: int(system[row, -1]) for column, row in pivots.items()}

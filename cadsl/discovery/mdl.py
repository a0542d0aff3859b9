"""Code lengths, in bits. Explanations compete by their sum over the model and the data."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise
from math import lgamma, log, log2

import numpy as np

from cadsl.model.expr import SELF, Apply, Cell, Const, Count, Expr, Let, State, Sum, Table, walk
from cadsl.model.neighborhood import CENTRE, Neighborhood

OPERATOR_BITS = 4.0
TOKEN_BITS = 2.5
"""One of some sixteen operators, and one word of a clause, which its context mostly gives."""

_UNEVEN_BITS = 16
"""A charge on masks with several weights, which can mimic any two conditions."""

_CONCENTRATIONS = np.array([1e-3, 0.25, 2.0, 32.0])[:, None]
"""Dirichlet priors, from rows that are certain to rows that are all alike."""


def count_integer_bits(number: int) -> float:
    """A universal code for a whole number of either sign, shortest near zero."""
    return 1 + 2 * log2(abs(number) + 1)


def count_choice_bits(total: int, chosen: int) -> float:
    """How many of `total` things are chosen, and which."""
    ways = lgamma(total + 1) - lgamma(chosen + 1) - lgamma(total - chosen + 1)
    return log2(total + 1) + ways / log(2)


def count_probability_bits(cases: float) -> float:
    """One probability, stated as precisely as that many cases warrant."""
    return 0.5 * log2(cases + 1) + 1


def count_entropy_bits(counts: np.ndarray) -> float:
    """Outcomes coded by their own frequencies, separately for each row of `[..., outcome]`."""
    return float(count_row_entropy_bits(counts).sum())


def count_error_bits(wrong: float, cases: float, states: int) -> float:
    """Which of some cases are wrong, and which other state each of those has."""
    return count_entropy_bits(np.array([wrong, cases - wrong])) + wrong * log2(states - 1 or 1)


def count_row_entropy_bits(counts: np.ndarray) -> np.ndarray:
    """As `count_entropy_bits`, for each row."""
    return _n_log_n(counts.sum(axis=-1)) - _n_log_n(counts).sum(axis=-1)


def _n_log_n(counts: np.ndarray) -> np.ndarray:
    return counts * np.log2(np.maximum(counts, 1e-300))


def count_table_bits(counts: np.ndarray) -> float:
    """A table of outcome probabilities and the outcomes under it, from `counts[row, outcome]`.

    This is the marginal likelihood under a Dirichlet prior about the overall frequencies, at the
    best of a few concentrations. The least of them makes a row without conflicts cost what one
    outcome does, however many cases it holds; so deterministic and random rules share one scale,
    and a table whose rows hold one case each saves nothing. No table costs more than the overall
    frequencies alone.
    """
    rows, outcomes = np.nonzero(counts)
    return count_sparse_table_bits(rows, outcomes, counts[rows, outcomes])


def count_sparse_table_bits(rows: np.ndarray, outcomes: np.ndarray, entries: np.ndarray) -> float:
    """`count_table_bits` from the places and values of the counts that are not 0."""
    totals = np.bincount(rows, entries)
    totals = totals[totals > 0]
    if len(entries) == len(totals):
        return count_entropy_bits(np.bincount(outcomes))
    shares = np.bincount(outcomes, entries) / entries.sum()
    # Most counts of a large table are 1, where the rising factorial is just its start.
    once, alone = entries == 1, totals == 1
    singles = np.bincount(outcomes[once], minlength=len(shares))
    nats = log_rising(_CONCENTRATIONS, totals[~alone]).sum(axis=1)
    nats -= log_rising(_CONCENTRATIONS * shares[outcomes[~once]], entries[~once]).sum(axis=1)
    nats += np.log(_CONCENTRATIONS[:, 0]) * (alone.sum() - once.sum())
    nats = nats.min() - singles[singles > 0] @ np.log(shares[singles > 0])
    return float(min(nats / log(2) + 2, count_entropy_bits(np.bincount(outcomes, entries))))


def log_rising(start: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The natural logarithm of the rising factorial."""
    return _log_gamma(start + steps) - _log_gamma(start)


def _log_gamma(x: np.ndarray) -> np.ndarray:
    """Stirling's series less its constant, which cancels. SciPy's takes 0.3 s to import."""
    far = x + 2
    return (far - 0.5) * np.log(far) - far + 1 / (12 * far) - np.log(x * (x + 1))


def count_condition_bits(conditions: Iterable[Expr], states: int, dims: int) -> float:
    """Naming some conditions. A part that is used twice is paid for once."""
    nodes = walk(conditions)
    shapes = {node.neighborhood for node in nodes if isinstance(node, Count | Sum)}
    return sum(_count_node_bits(node, states, dims) for node in nodes) + sum(
        count_neighborhood_bits(shape, dims) for shape in shapes
    )


def _count_node_bits(node: Expr, states: int, dims: int) -> float:
    match node:
        case Cell(place, plane):
            where = 0 if node is SELF else sum(map(count_integer_bits, place[:dims])) - dims
            return 2 + where + OPERATOR_BITS * (plane != "state")
        case State():
            return log2(states - 1 or 1)
        case Const(value):
            return count_integer_bits(int(value))
        case Count() | Sum():
            return 2
        case Let():
            return 0
    return OPERATOR_BITS if isinstance(node, Apply | Table) else 2 * OPERATOR_BITS


@lru_cache(maxsize=4096)
def count_neighborhood_bits(neighborhood: Neighborhood, dims: int) -> float:
    """A named shape and its radius, or else which cells of a box have which weights."""
    if neighborhood.shape != "cells":
        return (
            1
            + (neighborhood.shape != "box")
            + neighborhood.centre
            + count_integer_bits(neighborhood.radius - 1)
        )
    reach = neighborhood.reach[:dims]
    box = int(np.prod([2 * r + 1 for r in reach]))
    weights = [weight for place, weight in neighborhood.cells if place != CENTRE or weight != 1]
    spread = max(weights, default=1) - min(weights, default=1)
    if len(weights) > 2 and len({a / b for a, b in pairwise(weights)}) == 1:
        spread = 0  # the digits of a number
    return (
        2
        + sum(map(count_integer_bits, reach))
        + count_choice_bits(box, neighborhood.size)
        + len(weights) * log2(spread + 1)
        + _UNEVEN_BITS * bool(spread)
    )

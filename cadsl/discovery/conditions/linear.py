"""Weighted masks, found by linear separation and rounded to the smallest whole numbers."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import permutations, product
from typing import Any

import numpy as np

from cadsl.discovery.budget import check_time
from cadsl.discovery.conditions.catalog import Catalog, make_total, name_neighborhood
from cadsl.discovery.conditions.relevant_cells import sort_nearest_first
from cadsl.discovery.conditions.scoring import Conditions, Scorer
from cadsl.discovery.tables.cases import Cases, list_cells
from cadsl.model.core.reduction import scale
from cadsl.model.expr import SELF, Cell, Count, Expr, State, Sum, apply, rewrite, walk
from cadsl.model.neighborhood import Neighborhood

_SMALL_WEIGHTS = np.arange(1, 12.5, 0.5)
_LARGE_WEIGHTS = np.r_[13:41, 40 * 1.2 ** np.arange(1, 19)]
"""The largest weight of each rounding tried. Large ones need a perfect separation."""

_RATIOS = ((1, 1), (2, 1), (1, 2), (3, 1), (3, 2), (4, 1))
"""The multiples in which two conditions are added."""

_NEWTON_STEPS, _RIDGE = 24, 1e-4
"""The ridge keeps the weights finite on cases that can be parted."""


def try_weighted_sums(scorer: Scorer, catalog: Catalog) -> None:
    """Score sums along the directions that best separate the outcomes."""
    cases = scorer.cases
    cells = [cell for cell in cases.window if cell.plane == "state"]
    inputs = np.column_stack([cases.columns[cell] for cell in cells]).astype(np.float32)
    inputs[inputs == cases.states] = 0
    for given, rows in _split_parts(cases):
        outcomes = cases.outcomes[rows]
        high = outcomes > min(np.median(outcomes), int(outcomes.max()) - 1)
        if high.all() or (given and scorer.solved):
            continue
        direction, separable = _fit_logistic(inputs[rows], high)
        scales = np.r_[_SMALL_WEIGHTS, _LARGE_WEIGHTS] if separable else _SMALL_WEIGHTS[:9]
        for weights in _list_roundings(direction, scales):
            mask = make_weighted_sum(dict(zip(cells, weights, strict=True)), cases)
            if scorer((*given, mask)).consistent:
                if max(map(abs, weights)) > _SMALL_WEIGHTS[-1]:
                    scorer((*given, _find_threshold(cases.select(rows), mask, high)))
                break


def _find_threshold(cases: Cases, mask: Expr, high: np.ndarray) -> Expr:
    """The test that parts the cases, for a sum with too many values to pay for a table."""
    sums = cases.evaluate(mask)
    return apply(">=", mask, int(max(sums[high].min(), sums[~high].min())))


def _split_parts(cases: Cases) -> Iterator[tuple[Conditions, np.ndarray]]:
    """All cases, then those of each of the first two states, whose thresholds may differ."""
    yield (), np.arange(len(cases))
    if SELF not in cases.columns:
        return
    for state in (0, 1):
        rows = np.flatnonzero(cases.columns[SELF] == state)
        if len(rows) > len(cases.window):
            yield (SELF,), rows


def _fit_logistic(inputs: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, bool]:
    """Logistic regression by Newton's method, and whether it parts the cases without fault.

    On cases that can be parted it tends to the widest margin, which whole weights make exact.
    """
    design = np.column_stack([inputs - inputs.mean(axis=0), np.ones(len(inputs), np.float32)])
    signs = np.where(high, 1, -1).astype(np.float32)
    ridge = _RIDGE * np.eye(design.shape[1])
    weights, margins = np.zeros(design.shape[1]), np.zeros(len(design), np.float32)
    loss = np.inf
    for _ in range(_NEWTON_STEPS):
        check_time()
        near = margins < 16
        wrong = 1 / (1 + np.exp(np.maximum(margins[near], -30)))
        rows = design[near]
        curvature = (rows.T * (wrong * (1 - wrong))) @ rows + ridge
        step = np.linalg.solve(curvature, (signs[near] * wrong) @ rows - _RIDGE * weights)
        margins = signs * (design @ (weights + step).astype(np.float32))
        before, loss = loss, np.logaddexp(0, -margins).sum() + _RIDGE * weights @ weights / 2
        if loss > before:
            break
        weights += step
        if loss > 0.995 * before:
            break
    return weights[:-1], bool((signs * (design @ weights) > 0).all())


def _list_roundings(direction: np.ndarray, scales: np.ndarray) -> Iterator[list[int]]:
    """Whole weights along a direction, the largest of them being each scale in turn."""
    if np.abs(direction).max() > 1e-9:
        unit = direction / np.abs(direction).max() * (1 if direction.sum() >= 0 else -1)
        for largest in scales:
            weights = np.rint(unit * largest).astype(int)
            yield (weights // np.gcd.reduce(weights)).tolist()


def make_weighted_sum(weights: dict[Cell, int], cases: Cases) -> Count | Sum:
    """The condition that adds up cells with these weights."""
    shape = Neighborhood.of({cell.offset: weight for cell, weight in weights.items()})
    return make_total(name_neighborhood(shape, cases.dims), cases.states)


def find_linear_weights(condition: Expr, states: int) -> dict[Cell, int]:
    """The weight of each cell if a condition is a weighted sum of indices, or else nothing."""
    match condition:
        case Cell(_, "state"):
            return {condition: 1}
        case Sum(shape) | Count((State(1),), shape) if states == 2 or isinstance(condition, Sum):
            return dict(zip(list_cells(shape), shape.weights.values(), strict=True))
    return {}


def split_by_weight(condition: Expr, cases: Cases) -> list[Expr]:
    """A mask as a plain total for each of its weights, or else the condition itself.

    Rings that nest are given whole, since named shapes are shorter than the rings between them.
    """
    weights = {
        c: w for c, w in find_linear_weights(condition, cases.states).items() if c is not SELF
    }
    distinct = dict.fromkeys(weights[cell] for cell in sort_nearest_first(list(weights)))
    if len(distinct) < 2:
        return [condition]
    parts = [make_weighted_sum({c: 1 for c in weights if weights[c] == w}, cases) for w in distinct]
    whole = make_weighted_sum(dict.fromkeys(weights, 1), cases)
    if all(part.neighborhood.shape != "cells" for part in (parts[0], whole)):
        parts[-1] = whole
    return [*parts, SELF] if SELF in find_linear_weights(condition, cases.states) else [*parts]


def add_conditions(a: Expr, b: Expr, factors: tuple[int, int], cases: Cases) -> Expr:
    """A sum of multiples of two conditions. Sums of cells merge into one mask."""
    ours, theirs = find_linear_weights(a, cases.states), find_linear_weights(b, cases.states)
    weights = {
        c: factors[0] * ours.get(c, 0) + factors[1] * theirs.get(c, 0) for c in ours | theirs
    }
    if ours and theirs and any(weights.values()):
        return make_weighted_sum(weights, cases)
    return _spell_out(a, b, factors)


def _spell_out(a: Expr, b: Expr, factors: tuple[int, int]) -> Expr:
    return apply("+" if factors[1] > 0 else "-", scale(a, factors[0]), scale(b, abs(factors[1])))


def list_fusions(a: Expr, b: Expr, cases: Cases) -> Iterator[Expr]:
    """Ways to make one condition of two. Named shapes are shorter apart than as one mask."""
    are_named = all(isinstance(c, Count | Sum) and c.neighborhood.shape != "cells" for c in (a, b))
    for (p, q), sign in product(_RATIOS, (1, -1)):
        factors = p, sign * q
        yield _spell_out(a, b, factors) if are_named else add_conditions(a, b, factors, cases)
    yield from (apply(op, a, b) for op in ("*", "min", "max"))
    yield apply("abs", add_conditions(a, b, (1, -1), cases))


def vary_weights(conditions: Conditions, cases: Cases) -> Iterator[Conditions]:
    """Conditions with one weight of one mask moved by one, or a cell handed from mask to mask."""
    masks = [node for node in walk(conditions) if isinstance(node, Count | Sum)]
    cells = [cell for cell in cases.window if cell.plane == "state"]
    moves = [{mask: (cell, sign)} for mask, cell, sign in product(masks, cells, (1, -1))]
    for giver, taker in permutations(masks, 2):
        moves += [{giver: (c, -1), taker: (c, 1)} for c in list_cells(giver.neighborhood)]
    for move in moves:
        changed = {mask: _nudge(mask, *how, cases.dims) for mask, how in move.items()}
        yield _substitute(conditions, changed)


def _nudge(mask: Count | Sum, cell: Cell, change: int, dims: int) -> Expr:
    weights = mask.neighborhood.weights
    shape = Neighborhood.of({**weights, cell.offset: weights.get(cell.offset, 0) + change})
    return replace(mask, neighborhood=name_neighborhood(shape, dims)) if shape.size else mask


def _substitute(conditions: Conditions, changed: Mapping[Any, Expr]) -> Conditions:
    return tuple(rewrite(conditions, lambda node: changed.get(node, node)))

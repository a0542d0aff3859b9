"""The likeliest map that has a demanded number of cells in some states.

This is a transportation problem, from cells to states, with the logarithms of the chances as gains.
Prices on the states, as in an auction, bring the counts close and so rule out most cells. A linear
program places the few that are left.
"""

from collections.abc import Mapping
from itertools import permutations

import numpy as np

from cadsl.model.errors import CadslError
from cadsl.model.states import States
from cadsl.scoring.ranking import pick_highest, round_counts

_FEW_CELLS = 2000
"""A linear program of this size takes a few hundredths of a second."""

_MOST_ROUNDS = 200
"""Prices usually settle within ten rounds. After this many, the linear program takes the rest."""

_JITTER = 1e-9
"""Added to gains, so that a price can part cells of equal chance. Far below float32's steps."""

_NO_MAP = "no map meets the whole demand with changes to which the rule gives a chance"


def meet_demand(
    chances: np.ndarray, demand: Mapping[int, int], states: States, seed: int
) -> np.ndarray:
    """A state index for each cell, given chances `[index, cell]` and counts for some indices."""
    _check_demand(chances, demand, states)
    named = list(demand)
    free = [index for index in range(len(chances)) if index not in demand]
    # The states that are not named make one class, in which a cell takes its likeliest.
    merged = np.zeros((len(named) + 1, chances.shape[1]), np.float32)
    likeliest_free = np.zeros(chances.shape[1], np.uint8)
    for row, index in enumerate(named):
        merged[row] = chances[index]
    for index in free:
        likeliest_free[chances[index] > merged[-1]] = index
        np.maximum(merged[-1], chances[index], out=merged[-1])
    quotas = np.array([*demand.values(), chances.shape[1] - sum(demand.values())])
    classes = _fill_quotas(merged, quotas, np.random.default_rng(seed))
    return np.where(classes < len(named), np.array([*named, 0], np.uint8)[classes], likeliest_free)


def sum_transitions(chances: np.ndarray, start: np.ndarray, states: int) -> np.ndarray:
    """The expected number of cells `[from, to]`, given chances `[index, cell]`."""
    sums = [chances[:states].compress(start == i, axis=1).sum(1, np.float64) for i in range(states)]
    return np.array(sums)


def meet_transitions(
    chances: np.ndarray, start: np.ndarray, expected: np.ndarray, seed: int
) -> np.ndarray:
    """As `meet_demand`, for the `expected` number of each transition `[from, to]`."""
    cells, rng = start.copy(), np.random.default_rng(seed)
    for state, row in enumerate(expected):
        here, quotas = start == state, round_counts(row)
        if quotas.any():
            cells[here] = _fill_quotas(chances[: len(row)].compress(here, axis=1), quotas, rng)
    return cells


def find_likeliest(chances: np.ndarray, preferred: np.ndarray | None = None) -> np.ndarray:
    """Each cell's highest row of `[row, cell]`. A tie goes to the `preferred` one, or the first."""
    best, rows = chances.max(axis=0), np.zeros(chances.shape[1], np.uint8)
    for row in reversed(range(len(chances))):
        rows[chances[row] == best] = row
    if preferred is not None:
        for row, values in enumerate(chances):
            rows[(preferred == row) & (values == best)] = row
    return rows


def _check_demand(chances: np.ndarray, demand: Mapping[int, int], states: States) -> None:
    inside = int(np.count_nonzero(chances[: len(states)].any(axis=0)))
    total, is_whole = sum(demand.values()), len(demand) == len(states)
    if total > inside or (is_whole and total < inside):
        hint = "; leave out a state, and it takes the rest" if is_whole else ""
        raise CadslError(f"the demand adds up to {total:,} cells, but the map has {inside:,}{hint}")
    has_one_outcome = (chances > 0).sum(axis=0, dtype=np.uint16) == 1
    for index, count in demand.items():
        possible = chances[index] > 0
        least, most = np.count_nonzero(possible & has_one_outcome), np.count_nonzero(possible)
        if not least <= count <= most:
            raise CadslError(
                f"the demand for `{states.name(states.values[index])}` is {count:,} cells, "
                f"but the forecast gives a chance only to counts from {least:,} to {most:,}"
            )


def _fill_quotas(chances: np.ndarray, quotas: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The likeliest classes that fill the quotas. The chances `[class, cell]` are overwritten."""
    with np.errstate(divide="ignore"):
        gains = np.log(chances, out=chances)
    classes = find_likeliest(gains)
    current, cells = classes, None
    for turn in range(_MOST_ROUNDS):
        excess = np.array([np.count_nonzero(current == c) for c in range(len(gains))]) - quotas
        if not excess.any():
            return classes
        kept = _list_movable(gains, current, int(excess[excess > 0].sum()), rng)
        gains, current = gains[:, kept], current[kept]
        quotas = np.bincount(current, minlength=len(gains)) - excess
        if cells is None:
            gains = gains + _JITTER * rng.random(gains.shape)
        cells = kept if cells is None else cells[kept]
        if len(cells) <= _FEW_CELLS:
            break
        # In every other round the classes that are just full bid too, so that they pass cells on.
        bidding = excess <= 0 if turn % 2 else excess < 0
        gains[bidding] += _find_price(gains, bidding, int(quotas[bidding].sum()))
        classes[cells] = current = find_likeliest(gains)
    classes[cells] = _solve_transport(gains, quotas)
    return classes


def _list_movable(
    gains: np.ndarray, classes: np.ndarray, misplaced: int, rng: np.random.Generator
) -> np.ndarray:
    """The cells that may yet move: no more than `misplaced` leave a class, the cheapest first."""
    is_movable = np.zeros(len(classes), bool)
    for source, target in permutations(range(len(gains)), 2):
        here = (classes == source) & (gains[target] > -np.inf)
        picked = pick_highest(gains[target][here] - gains[source][here], misplaced, rng)
        is_movable[np.flatnonzero(here)[picked]] = True
    return np.flatnonzero(is_movable)


def _find_price(gains: np.ndarray, bidding: np.ndarray, wanted: int) -> float:
    """What the bidding classes must add to their gains to hold `wanted` cells between them."""
    gaps = gains[~bidding].max(axis=0) - gains[bidding].max(axis=0)
    if wanted > np.count_nonzero(gaps < np.inf):
        raise CadslError(_NO_MAP)
    last, following = np.partition(np.append(gaps, np.inf), [wanted - 1, wanted])[wanted - 1 :][:2]
    return float(last + min(following - last, 1) / 2)


def _solve_transport(gains: np.ndarray, quotas: np.ndarray) -> np.ndarray:
    """The same by the simplex method, whose solutions of such a problem are whole."""
    from scipy.optimize import linprog
    from scipy.sparse import coo_array

    count = gains.shape[1]
    classes, cells = np.nonzero(gains > -np.inf)
    if count:
        rows, columns = np.concatenate([cells, count + classes]), np.tile(np.arange(len(cells)), 2)
        sums = coo_array((np.ones(len(rows)), (rows, columns)), (count + len(gains), len(cells)))
        totals = np.concatenate([np.ones(count), quotas])
        found = linprog(-gains[classes, cells], A_eq=sums, b_eq=totals, method="highs-ds")
    if not (count and found.success):
        raise CadslError(_NO_MAP)
    chosen = np.zeros(count, np.uint8)
    chosen[cells[found.x > 0.5]] = classes[found.x > 0.5]
    return chosen

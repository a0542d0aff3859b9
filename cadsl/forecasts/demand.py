"""The likeliest map that has a demanded number of cells in some states.

This is a transportation problem, from cells to states, with the logarithms of the chances as gains.
It is solved by cancelling cycles with capacity scaling: groups of cells are passed round among the
states while that gains anything, and the groups then shrink. With single cells, the end is optimal.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from cadsl.model.errors import CadslError
from cadsl.model.states import States
from cadsl.scoring.ranking import pick_highest, round_counts

_SHRINKING = 4
"""Each group size takes a pass over the cells, and leaves about this many groups to the next."""

_SHORTLIST = 16
"""How many groups' worth of each move's best cells are considered between two passes."""

_QUOTA_GAIN = 1e6
"""Coming closer to the quotas outweighs any chain of moves, each of which costs under 104."""

_LEAST_GAIN = 1e-9
"""A cycle that gains less than this is rounding error."""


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
    excess = np.array([np.count_nonzero(classes == c) for c in range(len(gains))]) - quotas
    size = int(excess[excess > 0].sum())
    # No more cells need leave a class than there are in excess, which rules out most of them.
    cells = _list_movable(gains, classes, size, rng) if size else np.arange(0)
    gains, current = gains[:, cells], classes[cells]
    while size:
        near = _list_movable(gains, current, _SHORTLIST * size, rng)
        moved = _cancel_cycles(gains[:, near].astype(float), current[near], excess, size, rng)
        changed, current[near] = np.count_nonzero(moved != current[near]), moved
        if size == 1 and not changed:
            break
        if changed < _SHORTLIST * size / 2:  # Or else the shortlist may have run out.
            size = max(1, size // _SHRINKING)
    if excess.any():
        raise CadslError("no map meets the whole demand with changes that have a chance")
    classes[cells] = current
    return classes


def _list_movable(
    gains: np.ndarray, classes: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """For each move from one class to another, the `count` cells that lose least by it."""
    is_listed = np.zeros(len(classes), bool)
    for source in range(len(gains)):
        for cells, _ in _rank_moves(gains, classes, source, count, rng):
            is_listed[cells] = True
    return np.flatnonzero(is_listed)


def _rank_moves(
    gains: np.ndarray, classes: np.ndarray, source: int, count: int, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, float]]:
    """For each target, up to `count` of a class's cells that can best go there, and their gain."""
    members = np.flatnonzero(classes == source)
    own = gains[source, members]
    for target, row in enumerate(gains):
        changes = row[members] - own
        picked = pick_highest(changes, 0 if target == source else count, rng)
        picked = picked[changes[picked] > -np.inf]
        yield members[picked], float(changes[picked].sum())


def _cancel_cycles(
    gains: np.ndarray, classes: np.ndarray, excess: np.ndarray, size: int, rng: np.random.Generator
) -> np.ndarray:
    """The classes once no cycle of moves of `size` cells gains anything. `excess` is kept up.

    A last node closes each path from a class in excess to one that lacks cells into a cycle. The
    best cycles that share no class are then an assignment of a target to each node.
    """
    from scipy.optimize import linear_sum_assignment

    count, groups = len(gains), {}
    arcs, stale = np.zeros((count + 1, count + 1)), list(range(count))
    while True:
        for source in stale:
            for target, (cells, gain) in enumerate(_rank_moves(gains, classes, source, size, rng)):
                groups[source, target] = cells
                arcs[source, target] = gain / size if len(cells) == size else -np.inf
        arcs[-1, :-1] = np.where(excess >= size, _QUOTA_GAIN, -np.inf)
        arcs[:-1, -1] = np.where(excess <= -size, 0, -np.inf)
        np.fill_diagonal(arcs, 0)
        nodes, targets = linear_sum_assignment(arcs, maximize=True)
        if arcs[nodes, targets].sum() < _LEAST_GAIN:
            return classes
        stale = [node for node in range(count) if targets[node] != node]
        for source in stale:
            if (target := targets[source]) < count:
                classes[groups[source, target]] = target
                excess[[source, target]] += -size, size

"""Cases whose windows hold unseen cells, written out in each way that they could be filled."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import log

import numpy as np

from cadsl.discovery.data.observations import Observations, ObservedRun
from cadsl.discovery.data.windows import StepSpan, read_cells, read_seen
from cadsl.discovery.tables.cases import Cases, Window, expand_weights, join_cases

_MOST_FILLINGS, _LEAST_FILLINGS, _FILLED_VALUES = 256, 8, 1 << 25
"""The fillings of one case. They are fewer where all together would hold more cells than that."""

_IMAGINED_PAIRS = 20
"""So many pairs of independent neighbors are added to those seen, which in a short row are few."""


@dataclass(frozen=True, eq=False)
class Completions:
    """Filled `cases`, each weighted by its chance, and the flat positions that they stand for.

    The first `whole` of them had nothing to fill. `size` bounds the `places`.
    """

    cases: Cases
    places: np.ndarray
    whole: int
    size: int

    def average(self, values: np.ndarray) -> np.ndarray:
        """`[place, column]` from `[case, column]`, with 0 where there is no case."""
        means = np.zeros((self.size, values.shape[1]))
        means[self.places[: self.whole]] = values[: self.whole]
        if self.whole < len(self.places):
            weights, places = expand_weights(self.cases)[self.whole :], self.places[self.whole :]
            for mean, column in zip(means.T, values[self.whole :].T, strict=True):
                mean += np.bincount(places, column * weights, self.size)
        return means


def complete_cases(
    observations: Observations, span: StepSpan, window: Window, wanted: np.ndarray
) -> Completions:
    """The updates of a span that a mask marks, with holes and cells past unknown edges filled."""
    run, states = span.run, len(observations.states)
    outcomes = run.cells[span.samples, span.times.start + 1 : span.times.stop + 1]
    slab = Cases(
        read_cells(observations, span, window, run.cells), outcomes, states, observations.dims
    )
    is_whole, seen = wanted, {}
    if run.seen is not None or None in observations.edges:
        seen = read_seen(observations, span, window)
        is_whole = np.logical_and.reduce([wanted, *seen.values()])
    places = [np.flatnonzero(is_whole)]
    parts = [slab.gather(places[0])]
    if len(open_places := np.flatnonzero(wanted & ~is_whole)):
        unseen = ~np.array([seen[cell].ravel()[open_places] for cell in window])
        shares = estimate_shares(run, states)
        likeness = _measure_likeness(span, states)
        for numbers, filled in _fill_cases(slab.gather(open_places), unseen, shares, likeness):
            places.append(open_places[numbers])
            parts.append(filled)
    return Completions(join_cases(parts), np.concatenate(places), len(places[0]), wanted.size)


def estimate_shares(run: ObservedRun, states: int) -> np.ndarray:
    """How common each state is in a run. None is ruled out."""
    counts = np.full(states, 0.5)
    found = run.frequencies.sum(axis=(0, 1))[:states]
    counts[: len(found)] += found
    return np.asarray(counts / counts.sum())


def _measure_likeness(span: StepSpan, states: int) -> float:
    """How much more often than by chance a cell is like the next, from 0 to nearly 1."""
    run, box = span.run, (span.samples, span.times)
    cells, known = run.cells[box], run.mark_known(*box, states)
    pairs = known[..., 1:] & known[..., :-1]
    unlike = np.count_nonzero((cells[..., 1:] != cells[..., :-1]) & pairs)
    by_chance = 1 - np.square(estimate_shares(run, states)).sum()
    share = (unlike / by_chance + _IMAGINED_PAIRS) / (np.count_nonzero(pairs) + _IMAGINED_PAIRS)
    return max(0.0, float(1 - share))


def _fill_cases(
    cases: Cases, unseen: np.ndarray, shares: np.ndarray, likeness: float
) -> Iterator[tuple[np.ndarray, Cases]]:
    """Fillings for `unseen[cell, case]`, and the case behind each: all if few, or else a draw.

    With the chance `likeness` an unseen cell copies one of its window; else it follows `shares`.
    """
    states, rng = cases.states, np.random.default_rng(0)
    cells = np.array(list(cases.columns.values()))
    near = np.array([((cells == state) & ~unseen).sum(axis=0) for state in range(states)]).T
    chances = likeness * near / near.sum(axis=1, keepdims=True).clip(1) + (1 - likeness) * shares
    chances /= chances.sum(axis=1, keepdims=True)
    most = int(np.clip(_FILLED_VALUES // cells.size, _LEAST_FILLINGS, _MOST_FILLINGS))
    holes = unseen.sum(axis=0)
    for count in np.unique(holes).tolist():
        is_listed = count * log(states) <= log(most)
        ways = states**count if is_listed else most // 2
        numbers = np.flatnonzero(holes == count).repeat(ways)
        if is_listed:
            fills = np.arange(len(numbers))[:, None] // states ** np.arange(count) % states
            weights = chances[numbers[:, None], fills].prod(axis=1)
        else:
            draws = rng.random((len(numbers), count))
            fills = sum(draws > bound[numbers, None] for bound in chances.cumsum(axis=1).T[:-1])
            weights = np.full(len(numbers), 1 / ways)
        filled = cells.T[numbers]
        filled[unseen.T[numbers]] = np.ravel(fills)
        columns = dict(zip(cases.window, np.ascontiguousarray(filled.T), strict=True))
        yield numbers, Cases(columns, cases.outcomes[numbers], states, cases.dims, weights)

"""How well chances forecast what was seen, in the measures of land-change modelling.

All is added up piece by piece, in tables whose size does not depend on the data's.
"""

from dataclasses import dataclass
from itertools import pairwise
from math import log, log2, nan

import numpy as np
from numpy.typing import ArrayLike

from cadsl.model.core.evaluate import DRAWS
from cadsl.scoring.ranking import pick_highest, round_counts

SIGMAS = 6
"""How far a count may stray by chance. The margin is wide because neighbors' draws are linked."""

_BINS = 1 << 14
"""Chances of change are tallied by their odds, in steps of 0.3%. The AUC takes a step as a tie."""

_LOG_ODDS = log(DRAWS)
_CALIBRATION_EDGES = (0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1)
"""Fine near 0, since on most maps change is rare."""


@dataclass(frozen=True)
class Merit:
    """Placed changes against the observed ones, after Pontius and others (2008).

    A hit changed as placed, a wrong hit to another state. A miss changed but was not placed, and a
    false alarm was placed but stayed.
    """

    hits: int
    misses: int
    wrong_hits: int
    false_alarms: int


@dataclass(frozen=True)
class CalibrationBin:
    """The `cells` whose chance of change is from `low` to `high`, and how many of them changed."""

    low: float
    high: float
    cells: int
    expected: float
    observed: int


@dataclass(frozen=True, eq=False)
class Validation:
    """A stochastic rule's skill beside that of two baselines, which are fitted to the same data.

    `persistence` has one chance of change, shared evenly by the other states, and `markov` has one
    for each transition. What is undefined, such as an AUC where no cell changed, is NaN.

    - `bits`: the cost of a cell under the `rule` and each baseline.
    - `figure_of_merit`: hits over all four counts of `merit`, where the observed number of each
      transition goes to the cells with the highest chance of it.
    - `auc`: the area under the ROC curve, for change against no change.
    - `transitions`, `expected_transitions`: cells `[from, to]`, by state index.
    - `confusion`: cells `[forecast, observed]`, where the expected numbers are placed likewise.
    - `quantity_disagreement`, `allocation_disagreement`: its two kinds of error, as shares of all
      cells (Pontius and Millones, 2011). Persistence is the map before the step.
    """

    bits: dict[str, float]
    figure_of_merit: dict[str, float]
    merit: Merit
    auc: dict[str, float]
    quantity_disagreement: dict[str, float]
    allocation_disagreement: dict[str, float]
    transitions: np.ndarray
    expected_transitions: np.ndarray
    confusion: np.ndarray
    calibration: tuple[CalibrationBin, ...]

    @property
    def saves_bits(self) -> bool:
        """Whether the rule costs less than the best Markov chain, and so than persistence."""
        return self.bits["rule"] < self.bits["markov"]

    @property
    def ranks_better(self) -> bool:
        """Whether the rule tells better than a Markov chain where change is, if not how much."""
        return all(one["rule"] > one["markov"] for one in (self.auc, self.figure_of_merit))

    @property
    def has_skill(self) -> bool:
        """Whether the rule beats a Markov chain in either way."""
        return self.saves_bits or self.ranks_better


class ValidationTally:
    """The sums behind a `Validation`. An outcome with no chance is charged as `least_chance`."""

    def __init__(self, states: int, least_chance: float) -> None:
        self.states, self.least_chance = states, least_chance
        self.bits, self.merit = 0.0, np.zeros(4, np.int64)
        self.transitions, self.confusion = np.zeros((2, states, states), np.int64)
        self.expected = np.zeros((states, states))
        self.cells, self.changed, self.changing = np.zeros((3, _BINS))
        self._rng = np.random.default_rng(0)

    def add_cells(self, seen: np.ndarray, changing: np.ndarray, has_changed: np.ndarray) -> None:
        """Count cells, each with the chance of what was `seen` and that of `changing` at all."""
        self.bits -= float(np.log2(np.maximum(seen, self.least_chance)).sum())
        bins = _find_bins(changing)
        self.cells += np.bincount(bins, minlength=_BINS)
        self.changed += np.bincount(bins[has_changed], minlength=_BINS)
        self.changing += np.bincount(bins, changing, _BINS)

    def add_map(
        self, chances: np.ndarray, before: np.ndarray, after: np.ndarray, scored: np.ndarray
    ) -> None:
        """Place changes among the scored cells of one step, given chances `[index, cell]`."""
        for state in range(self.states):
            here = scored & (before == state)
            if not here.any():
                continue
            own, outcomes = chances[: self.states].compress(here, axis=1), after[here]
            observed = np.bincount(outcomes, minlength=self.states)
            expected = own.sum(axis=1, dtype=np.float64)
            self.transitions[state] += observed
            self.expected[state] += expected
            placed = self._place(own, state, observed)
            is_placed, has_changed = placed != state, outcomes != state
            hits = np.count_nonzero(is_placed & (placed == outcomes))
            both, total = np.count_nonzero(is_placed & has_changed), np.count_nonzero(has_changed)
            self.merit += hits, total - both, both - hits, total - both
            placed = self._place(own, state, round_counts(expected))
            pairs = placed.astype(np.uint16) * self.states + outcomes
            self.confusion += np.bincount(pairs, minlength=self.states**2).reshape(self.states, -1)

    def _place(self, chances: np.ndarray, state: int, counts: np.ndarray) -> np.ndarray:
        """New states for the cells in one state. The commoner transitions choose first."""
        placed = np.full(chances.shape[1], state, np.uint8)
        for target in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
            if target != state:
                free = np.where(placed == state, chances[target], np.float32(-1))
                placed[pick_highest(free, counts[target], self._rng)] = target
        return placed

    @property
    def is_calibrated(self) -> bool:
        """Whether each transition, and each range of chances, has about the count expected."""
        cells, changing, changed = self._sum_ranges()
        sizes = self.transitions.sum(axis=1, keepdims=True)
        return all(
            is_plausible(seen, expected, expected * (1 - expected / total.clip(1)))
            for seen, expected, total in [
                (changed, changing, cells),
                (self.transitions, self.expected, sizes),
            ]
        )

    def _sum_ranges(self) -> np.ndarray:
        """The cells, their chances and their changes, in each range of the calibration."""
        starts = _find_bins(np.array(_CALIBRATION_EDGES[:-1], np.float32))
        return np.add.reduceat([self.cells, self.changing, self.changed], starts, axis=1)

    def summarize(self) -> Validation:
        """The measures of all that has been added."""
        counts, total = self.transitions, int(self.transitions.sum())
        sizes, stayed = counts.sum(axis=1), counts.diagonal()
        changes, rates = sizes - stayed, (sizes - stayed) / np.maximum(sizes, 1)
        persistence = _count_bits(np.array([[stayed.sum(), changes.sum()]]))
        persistence += changes.sum() * log2(max(self.states - 1, 1))
        bits = {"rule": self.bits, "markov": _count_bits(counts), "persistence": persistence}
        # A Markov chain ranks no cell above another, so these are the means of placing at random.
        hits = ((counts**2.0).sum(axis=1) - stayed**2.0) @ (1 / np.maximum(sizes, 1))
        merits = {
            "rule": _divide(self.merit[0], self.merit.sum()),
            "markov": _divide(hits, changes @ (2 - rates)),
            "persistence": _divide(0, changes.sum()),
        }
        ranks = np.unique(rates, return_inverse=True)[1]
        aucs = {
            "rule": _measure_auc(self.changed, self.cells - self.changed),
            "markov": _measure_auc(np.bincount(ranks, changes), np.bincount(ranks, stayed)),
            "persistence": _measure_auc(changes.sum(keepdims=True), stayed.sum(keepdims=True)),
        }
        at_random = counts.T @ (counts / np.maximum(sizes, 1)[:, None])
        maps = {"rule": self.confusion, "markov": at_random, "persistence": counts}
        quantity = {n: abs(m.sum(axis=0) - m.sum(axis=1)).sum() / 2 for n, m in maps.items()}
        allocation = {name: total - m.trace() - quantity[name] for name, m in maps.items()}

        def share(amounts: dict[str, float]) -> dict[str, float]:
            return {name: _divide(amount, total) for name, amount in amounts.items()}

        return Validation(
            share(bits), merits, Merit(*self.merit.tolist()), aucs, share(quantity),
            share(allocation), counts, self.expected, self.confusion, self._list_calibration(),
        )  # fmt: skip

    def _list_calibration(self) -> tuple[CalibrationBin, ...]:
        return tuple(
            CalibrationBin(low, high, int(cells), float(expected), int(observed))
            for (low, high), (cells, expected, observed) in zip(
                pairwise(_CALIBRATION_EDGES), self._sum_ranges().T, strict=True
            )
            if cells
        )


def is_plausible(seen: ArrayLike, expected: ArrayLike, variance: ArrayLike) -> bool:
    """Whether some counts are all within `SIGMAS` of what was expected."""
    margin = SIGMAS * (np.sqrt(np.maximum(variance, 0)) + 1)
    return bool(np.all(np.abs(np.subtract(seen, expected)) <= margin))


def _find_bins(chances: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        log_odds = np.log(chances / (1 - chances))
    return ((log_odds / _LOG_ODDS + 1) * (_BINS / 2)).clip(0, _BINS - 1).astype(np.intp)


def _count_bits(counts: np.ndarray) -> float:
    """The cost of each row's outcomes, coded by their own frequencies."""
    return float(
        (counts * np.log2(counts.sum(axis=1, keepdims=True).clip(1) / counts.clip(1))).sum()
    )


def _measure_auc(positives: np.ndarray, negatives: np.ndarray) -> float:
    """The chance that a positive outranks a negative, given their counts by ascending rank."""
    below = np.cumsum(negatives) - negatives / 2
    return _divide(positives @ below, float(positives.sum()) * negatives.sum())


def _divide(part: float, whole: float) -> float:
    return float(part / whole) if whole else nan

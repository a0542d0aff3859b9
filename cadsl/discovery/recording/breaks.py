"""Finding the pairs of frames that are not one step apart, before the rule is known.

One table is fitted to the pairs that agree with one another. A pair breaks with it if its errors
are far more than the table expects, or far less likely, by enough bits to name the pair.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import log2

import numpy as np

from cadsl.discovery.budget import check_time
from cadsl.discovery.conditions.scoring import Conditions
from cadsl.discovery.data.observations import Observations, ObservedRun
from cadsl.discovery.data.windows import StepSpan, read_slab
from cadsl.discovery.tables.cases import find_window, join_cases
from cadsl.discovery.tables.contingency import encode_rows
from cadsl.model.expr import SELF

FAULT_BITS = 8.0
"""The cost of a fault, besides saying where it is."""

_WRONG_CHANGES = 0.25
"""A break gets this share of the changes wrong at least. A misread cell gets far fewer wrong."""

_BLUR = 0.25
"""A pair is weighed against the table with this share of random outcomes, which rules none out."""

_ROUNDS = 4
_SEED_SHARES = (1.0, 0.34, 0.1)
"""The shares of the pairs, tidiest first, from which a table is begun."""


@dataclass(frozen=True, eq=False)
class PairCounts:
    """The contingency table of every pair of frames, under each phase of the update scheme.

    `tables`, `rows`, `outcomes` and `counts` list the entries, where a table's number is
    `phase * pairs + pair`. `stays` marks the entries whose cells kept their state.
    """

    tables: np.ndarray
    rows: np.ndarray
    outcomes: np.ndarray
    stays: np.ndarray
    counts: np.ndarray
    phases: int
    pairs: int

    def add_up(self, values: np.ndarray | float) -> np.ndarray:
        """The sum over each table's cells of a value for each entry, as `[phase, pair]`."""
        sums = np.bincount(self.tables, self.counts * values, self.phases * self.pairs)
        return sums.reshape(self.phases, self.pairs)

    @cached_property
    def _kinds(self) -> np.ndarray:
        """A number for each entry's row and outcome."""
        keys = self.rows * (self.outcomes.max() + 1) + self.outcomes
        return np.unique(keys, return_inverse=True)[1]

    def pool(self, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One table for all that a mask `[phase, pair]` marks.

        For each entry, it gives the count of its outcome, of its row, and of the row's commonest.
        """
        check_time()
        weights = self.counts * wanted.ravel()[self.tables]
        alike, totals = (np.bincount(it, weights)[it] for it in (self._kinds, self.rows))
        most = np.zeros(self.rows.max() + 1)
        np.maximum.at(most, self.rows, alike)
        return alike, totals, most[self.rows]

    def select(self, wanted: np.ndarray) -> "PairCounts":
        """The tables of just the pairs that a mask marks."""
        is_table = np.tile(wanted, self.phases)
        numbers, kept = np.cumsum(is_table) - 1, is_table[self.tables]
        rows, outcomes, stays, counts = (
            it[kept] for it in (self.rows, self.outcomes, self.stays, self.counts)
        )
        tables, pairs = numbers[self.tables[kept]], int(wanted.sum())
        return PairCounts(tables, rows, outcomes, stays, counts, self.phases, pairs)

    def measure_alone(self) -> tuple[np.ndarray, np.ndarray]:
        """As `[phase, pair]`, the conflicts in each table by itself, and its length in bits."""
        keys = self.tables * (self.rows.max() + 1) + self.rows
        groups = np.unique(keys, return_inverse=True)[1]
        most, totals = np.zeros(groups.max() + 1), np.bincount(groups, self.counts)[groups]
        np.maximum.at(most, groups, self.counts)
        bits = np.log2(totals / self.counts) + (1 + np.log2(totals) / 2) / self.counts
        return self.add_up(1 - most[groups] / totals), self.add_up(bits)


@dataclass(frozen=True, eq=False)
class Breaks:
    """For each pair: whether it `is_broken`, its phase, and its share of wrong cells.

    A pair `is_lawful` if by itself it follows some table as closely as the others follow theirs.
    """

    is_broken: np.ndarray
    is_lawful: np.ndarray
    phases: np.ndarray
    errors: np.ndarray
    bits: float

    @property
    def usual_error(self) -> float:
        """The share of wrong cells in the pairs that are not broken."""
        return float(np.mean(self.errors[~self.is_broken]))


def count_pairs(
    observations: Observations, samples: Sequence[ObservedRun], conditions: Conditions
) -> PairCounts | None:
    """The tables of the steps of some single runs, in a row, if they have any complete case."""
    scheme, states = observations.scheme, len(observations.states)
    window, pairs = find_window([SELF, *conditions], observations.dims), 0
    total = sum(sample.steps for sample in samples)
    parts, tables, resting = [], [], []
    for sample in samples:
        for phase in range(scheme.period):
            run = replace(sample, origin=(phase, *sample.origin[1:]))
            span = StepSpan(run, slice(None), slice(0, run.steps))
            cases, complete = read_slab(observations, span, window)
            first = phase * total + pairs
            parts.append(cases.gather(np.flatnonzero(complete)))
            tables.append(first + np.nonzero(complete)[1])
            if (updated := scheme.mark_updated(run.find_coordinates(span.times))) is not None:
                known = run.mark_known(slice(None), slice(None), states)
                at_rest = known[:, 1:] & known[:, :-1] & ~updated
                old, new = run.cells[:, :-1][at_rest], run.cells[:, 1:][at_rest]
                resting.append((first + np.nonzero(at_rest)[1], old, new))
        pairs += sample.steps
    cases = join_cases(parts)
    if not len(cases):
        return None
    codes, size = encode_rows(cases, conditions)
    columns = [(np.concatenate(tables), codes, cases.outcomes, cases.columns[SELF])]
    columns += [(table, size + old.astype(int), new, old) for table, old, new in resting]
    table, row, new, old = (np.concatenate(it).astype(int) for it in zip(*columns, strict=True))
    shape = (scheme.period * total, size + states, states, 2)
    keys = np.ravel_multi_index((table, row, new, new == old), shape)
    keys, counts = np.unique(keys, return_counts=True)
    table, row, new, stays = np.unravel_index(keys, shape)
    return PairCounts(table, row, new, stays == 1, counts, scheme.period, total)


def find_repeats(counts: PairCounts, is_equal: np.ndarray) -> np.ndarray:
    """Which pairs of equal frames should have differed, by the table of the others but breaks."""
    is_step = ~is_equal
    if is_step[counts.tables].any():
        is_step[is_step] = ~find_breaks(counts.select(is_step), is_strict=False).is_broken
    alike, totals, _ = counts.pool(is_step[None])
    return is_equal & (counts.add_up(_count_bits(alike, totals))[0] > FAULT_BITS)


def _count_bits(alike: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """What an outcome costs that was seen so often among so many."""
    return np.log2((totals + 0.5) / (alike + 0.5))


def find_breaks(counts: PairCounts, is_strict: bool) -> Breaks:
    """The shortest division into pairs that follow one table, and pairs that have their own.

    If `is_strict`, any error is a break.
    """
    conflicts, alone = counts.measure_alone()
    cells, changes = counts.add_up(1).clip(1), counts.add_up(~counts.stays)
    pairs, price = np.arange(counts.pairs), FAULT_BITS + log2(counts.pairs)
    all_phases = np.arange(counts.phases)[:, None]
    untidiness = (conflicts + 0.5) / (changes + 1)
    tidiest = np.argsort(untidiness.min(axis=0), kind="stable")

    def refine(share: float) -> Breaks:
        phases, is_broken = untidiness.argmin(axis=0), np.ones(counts.pairs, bool)
        is_broken[tidiest[: max(1, round(share * counts.pairs))]] = False
        if counts.phases > 1:  # a block rule fits either phase by itself, but with other tables
            phases[:] = phases[tidiest[0]]
        for _ in range(_ROUNDS):
            alike, totals, most = counts.pool((all_phases == phases) & ~is_broken)
            wrong = counts.add_up(alike < most)
            expected = counts.add_up((totals - most) / totals.clip(1)) + 0.05
            phases = np.where(wrong.min(axis=0) < wrong[phases, pairs], wrong.argmin(0), phases)
            wrong, expected = wrong[phases, pairs], expected[phases, pairs]
            excess = (wrong - expected).clip(0)
            surprise = (wrong * np.log1p(excess / expected) - excess) / np.log(2)
            odds = _BLUR / (counts.outcomes.max() + 1) * 2 ** _count_bits(alike, totals)
            saving = counts.add_up(np.log2(1 - _BLUR + odds))[phases, pairs]
            is_gross = excess > _WRONG_CHANGES * (changes[phases, pairs] - expected)
            is_broken = wrong > 0 if is_strict else is_gross & (np.fmax(surprise, saving) > price)
            is_broken[np.argmin(wrong / expected)] = False
        alike, totals, _ = counts.pool((all_phases == phases) & ~is_broken)
        each = np.log2(totals.clip(1) / alike.clip(1)) + 1 / alike.clip(1)
        bits = counts.add_up(each)[phases, pairs][~is_broken].sum()
        bits += (alone[phases, pairs] + price)[is_broken].sum()
        is_lawful = conflicts[phases, pairs] < 1.25 * expected
        return Breaks(is_broken, is_lawful, phases, wrong / cells[phases, pairs], float(bits))

    return min(map(refine, _SEED_SHARES), key=lambda breaks: breaks.bits)


def looks_back(observations: Observations, conditions: Conditions) -> bool:
    """Whether a step reads the frame before, and so is spoiled by a break before it."""
    dims = observations.dims
    return observations.looks_back(find_window(conditions, dims))

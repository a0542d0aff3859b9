"""Contingency tables: the cases that conditions tell apart, with counts of their outcomes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cadsl.discovery.tables.cases import Cases, join_cases
from cadsl.model.expr import Expr

_DENSE = 1 << 16
"""Row codes below this fit 16 bits, and are counted without being renumbered."""


@dataclass(frozen=True, eq=False)
class ContingencyTable:
    """A row for each combination of the conditions' values that occurs.

    `examples` has one case for each row, on which any function of the conditions can be
    evaluated. `counts` is `[row, outcome]`.
    """

    conditions: tuple[Expr, ...]
    examples: Cases
    counts: np.ndarray

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def cases(self) -> float:
        """The number of observations."""
        return float(self.counts.sum())

    @cached_property
    def conflicts(self) -> float:
        """The observations that differ from the commonest outcome of their row."""
        return count_conflicts(self.counts)


def count_conflicts(counts: np.ndarray) -> float:
    """The observations in `counts[..., outcome]` that go against the commonest of their row."""
    return float((counts.sum(axis=-1) - counts.max(axis=-1)).sum())


def encode_rows(
    cases: Cases, conditions: Sequence[Expr], within: tuple[np.ndarray, int] | None = None
) -> tuple[np.ndarray, int]:
    """For each case a number that is equal where the conditions are, and a bound above them.

    The rows may lie `within` those of an earlier result.
    """
    codes, size = within or (np.zeros(cases.outcomes.shape, np.uint8), 1)
    for condition in conditions:
        codes, size = refine_codes(codes, size, cases.evaluate(condition))
    return codes, size


def refine_codes(codes: np.ndarray, size: int, values: np.ndarray) -> tuple[np.ndarray, int]:
    """Row codes that also tell `values` apart. They stay below 2^16 or the number of cases."""
    values = values.view(np.uint8) if values.dtype == bool else values
    low = int(values.min())
    span = int(values.max()) - low + 1
    size *= span
    kind = np.uint16 if size < _DENSE and values.itemsize == 1 else np.int64
    codes = np.multiply(codes, span, dtype=kind, casting="unsafe") + (
        values - low if low else values
    )
    if size <= min(_DENSE, 4 * codes.size + 256):
        return codes, size
    if size > 16 * codes.size:
        distinct, ranks = np.unique(codes, return_inverse=True)
        return ranks.reshape(codes.shape), len(distinct)
    occurs = np.zeros(size, bool)
    occurs[codes] = True
    ranks = np.cumsum(occurs)
    return (ranks - 1)[codes], int(ranks[-1])


def count_outcomes(cases: Cases, codes: np.ndarray, size: int) -> np.ndarray:
    """`counts[code, outcome]`."""
    entries = codes.astype(np.intp) * cases.states + cases.outcomes
    counts = np.bincount(entries, cases.weights, minlength=size * cases.states)
    return counts.reshape(size, cases.states)


def count_sparsely(cases: Cases, codes: np.ndarray, size: int) -> tuple[np.ndarray, ...]:
    """The rows, outcomes and values of the counts that are not 0, in ascending order."""
    places = codes.astype(np.intp) * cases.states + cases.outcomes
    if size * cases.states <= 8 * len(cases):
        counts = np.bincount(places, cases.weights)
        filled = np.flatnonzero(counts)
        return *np.divmod(filled, cases.states), counts[filled]
    if cases.weights is None or (cases.weights == 1).all():  # sorting beats ranking severalfold
        narrow = places.astype(np.min_scalar_type(max(size * cases.states, _DENSE)))
        filled, counts = np.unique(narrow, return_counts=True)
        return *np.divmod(filled.astype(np.intp), cases.states), counts
    filled, inverse = np.unique(places, return_inverse=True)
    return *np.divmod(filled, cases.states), np.bincount(inverse, cases.weights)


def tabulate_cases(cases: Cases, conditions: Sequence[Expr]) -> ContingencyTable:
    """The table of a list of cases, of which there is at least one."""
    codes, size = encode_rows(cases, conditions)
    counts = count_outcomes(cases, codes, size)
    rows = np.flatnonzero(counts.any(axis=1))
    return ContingencyTable(
        tuple(conditions), cases.select(pick_one_of_each(codes, size)[rows]), counts[rows]
    )


def tabulate_slab(
    cases: Cases, complete: np.ndarray, conditions: Sequence[Expr]
) -> ContingencyTable:
    """The table of the cases of a slab that a mask marks, of which there is at least one."""
    codes, size = encode_rows(cases, conditions)
    entries = (codes.astype(np.intp) * cases.states + cases.outcomes).ravel()
    spare = size * cases.states
    if not complete.all():
        entries[~complete.ravel()] = spare
    counts = np.bincount(entries, minlength=spare + 1)[:spare].reshape(size, cases.states)
    rows = np.flatnonzero(counts.any(axis=1))
    places = pick_one_of_each(entries, spare + 1)[rows * cases.states + counts[rows].argmax(axis=1)]
    return ContingencyTable(tuple(conditions), cases.gather(places), counts[rows])


def pick_one_of_each(codes: np.ndarray, size: int) -> np.ndarray:
    """For each code, some position where it stands."""
    places = np.zeros(size, np.intp)
    places[codes] = np.arange(len(codes))
    return places


def merge_tables(
    tables: Iterable[ContingencyTable], conditions: Sequence[Expr] | None = None
) -> ContingencyTable:
    """The sum of tables, by their own conditions or by others that follow from those."""
    parts = list(tables)
    conditions = parts[0].conditions if conditions is None else tuple(conditions)
    examples = join_cases([part.examples for part in parts])
    codes, _ = encode_rows(examples, conditions)
    _, first, rows = np.unique(codes, return_index=True, return_inverse=True)
    every = np.concatenate([part.counts for part in parts])
    counts = np.zeros((len(first), examples.states), every.dtype)
    np.add.at(counts, rows, every)
    return ContingencyTable(conditions, examples.select(first), counts)


def list_distinct_cases(cases: Cases, conditions: Sequence[Expr]) -> tuple[Cases, np.ndarray]:
    """One case for each row that a list of cases has, and the number of each case's row."""
    codes, size = encode_rows(cases, conditions)
    occurs = np.zeros(size, bool)
    occurs[codes] = True
    return cases.select(pick_one_of_each(codes, size)[occurs]), (np.cumsum(occurs) - 1)[codes]


def find_rows(table: ContingencyTable, cases: Cases) -> np.ndarray:
    """The row of a table that each of a list of cases falls in, or -1."""
    codes, size = np.zeros(len(table) + len(cases), np.uint8), 1
    for condition in table.conditions:
        values = [it.evaluate(condition) for it in (table.examples, cases)]
        codes, size = refine_codes(codes, size, np.concatenate(values))
    rows = np.full(size, -1)
    rows[codes[: len(table)]] = np.arange(len(table))
    return np.asarray(rows[codes[len(table) :]])

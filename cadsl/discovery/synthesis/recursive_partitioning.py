"""Splitting a table into parts with one distribution each, by growing a tree and pruning it."""

from dataclasses import dataclass
from math import log2

import numpy as np

from cadsl.discovery.budget import check_time
from cadsl.discovery.mdl import count_entropy_bits, count_row_entropy_bits
from cadsl.discovery.synthesis.probabilities import (
    FittedOutcome,
    fit_curves,
    fit_frequencies,
    fits_as_well,
)
from cadsl.discovery.tables.contingency import ContingencyTable
from cadsl.model.core.decision import list_possible_values
from cadsl.model.core.evaluate import TESTS
from cadsl.model.core.reduction import to_core
from cadsl.model.expr import SELF, Apply, Cell, Count, Expr, State, Sum, apply
from cadsl.model.rule import Chance
from cadsl.model.states import States

MOST_LEAVES = 24
"""The clauses that a large table may be split into, so that its rule fits a screen."""

SIGNIFICANT_BITS = 4.5
"""What a difference between two distributions must save: about two and a half standard errors."""

_DEEPEST = 12
_SMALL_TABLE = 512
"""Up to so many rows, weak splits and curves are tried too, and the leaves are not capped."""


@dataclass(frozen=True)
class Step:
    """A test on the way to a leaf: a condition equals, or is at least, a value."""

    condition: Expr
    op: str
    value: int

    @property
    def test(self) -> Expr:
        """The test as an expression. A comparison is its own."""
        if isinstance(self.condition, Apply) and self.condition.op in TESTS:
            return self.condition
        bound = State(self.value) if isinstance(self.condition, Cell) else self.value
        return apply(self.op, self.condition, bound)


@dataclass(frozen=True, eq=False)
class Leaf:
    """The rows that pass some tests and reach no earlier leaf, and their distribution."""

    steps: tuple[Step, ...]
    rows: np.ndarray
    odds: FittedOutcome


@dataclass(frozen=True, eq=False)
class _SplitNode:
    rows: np.ndarray
    odds: FittedOutcome
    step: Step | None = None
    branches: tuple["_SplitNode", ...] = ()


class TreeGrower:
    """The tree of a table. Its first tests are on the cell's own state, if that is a condition."""

    def __init__(self, table: ContingencyTable) -> None:
        self.table = table
        self.values = {c: table.examples.evaluate(c).astype(np.int64) for c in table.conditions}
        tests = sum(len(np.unique(values)) - 1 for values in self.values.values())
        self.split_bits = log2(max(tests, 1)) + SIGNIFICANT_BITS
        self.root = self._grow(np.arange(len(table)), 0)

    def list_leaves(self) -> list[Leaf]:
        """The leaves in the order of their clauses, pruned harder until they are few."""
        price = self.split_bits
        while len(found := self._prune(self.root, (), price)[0]) > self._count_room():
            check_time()
            price *= 1.15
        return found

    def _count_room(self) -> int:
        return (
            _SMALL_TABLE
            if len(self.table) <= _SMALL_TABLE
            else max(MOST_LEAVES, self.table.examples.states)
        )

    def _prune(
        self, node: _SplitNode, steps: tuple[Step, ...], price: float
    ) -> tuple[list[Leaf], float]:
        alone = [Leaf(steps, node.rows, node.odds)], node.odds.data_bits
        if node.step is None:
            return alone
        passing, passing_bits = self._prune(node.branches[0], (*steps, node.step), price)
        failing, failing_bits = self._prune(node.branches[1], steps, price)
        bits = passing_bits + failing_bits + price
        return (passing + failing, bits) if bits < alone[1] else alone

    def _grow(self, rows: np.ndarray, depth: int) -> _SplitNode:
        check_time()
        counts = self.table.counts[rows]
        odds = fit_frequencies(counts.sum(axis=0), self.find_own_state(rows))
        if odds.data_bits - count_entropy_bits(counts) < self.split_bits or depth > _DEEPEST:
            return _SplitNode(rows, odds)
        gain, step = max(self._list_steps(rows), key=lambda option: option[0])
        if gain < self.split_bits / 2 and len(self.table) > _SMALL_TABLE:
            return _SplitNode(rows, odds)
        values = self.values[step.condition][rows]
        passes = values == step.value if step.op == "==" else values >= step.value
        deeper = depth + (step.condition is not SELF)
        if not depth and len(self.table) <= _SMALL_TABLE:
            curve = self._fit_curve(rows)
            if curve and curve.data_bits < odds.data_bits - 2 * self.split_bits:
                odds = curve
        branches = self._grow(rows[passes], deeper), self._grow(rows[~passes], deeper)
        return _SplitNode(rows, odds, step, branches)

    def find_own_state(self, rows: np.ndarray) -> int | None:
        """The state of the cell itself, if it is the same in all these rows."""
        own = np.unique(self.values[SELF][rows]).tolist() if SELF in self.values else []
        return own[0] if len(own) == 1 else None

    def _list_steps(self, rows: np.ndarray) -> list[tuple[float, Step]]:
        """The best test on each condition that varies, with the bits that it saves."""
        counts, options = self.table.counts[rows], []
        whole = counts.sum(axis=0)
        for condition, values in self.values.items():
            levels, by_level = _group_by_level(values[rows], counts)
            if len(levels) < 2:
                continue
            if isinstance(condition, Cell):
                usable = levels < self.table.examples.states
                op, levels, passing = "==", levels[usable], by_level[usable]
            else:
                op, levels, passing = ">=", levels[1:], whole - np.cumsum(by_level, axis=0)[:-1]
            rest = np.maximum(whole - passing, 0)
            gains = (
                count_entropy_bits(whole)
                - count_row_entropy_bits(passing)
                - count_row_entropy_bits(rest)
            )
            options.append((float(gains.max()), Step(condition, op, int(levels[gains.argmax()]))))
        own = [o for o in options if o[1].condition is SELF and o[0] > self.split_bits]
        return own or options

    def _fit_curve(self, rows: np.ndarray) -> FittedOutcome | None:
        """A formula in one count that fits these rows as well as a probability for each would."""
        counts, cases = self.table.counts[rows], self.table.examples
        outcomes, own = np.flatnonzero(counts.any(axis=0)).tolist(), self.find_own_state(rows)
        mixed = np.count_nonzero(count_row_entropy_bits(counts) > 0)
        if len(outcomes) != 2 or mixed < 3:
            return None
        other, new = outcomes[::-1] if outcomes[1] == own else outcomes
        hits, misses = counts[:, new], counts[:, other]
        found = []
        for count in (c for c in self.values if isinstance(c, Count | Sum)):
            levels, by_level = _group_by_level(self.values[count][rows], counts)
            if np.count_nonzero(count_row_entropy_bits(by_level) > 0) < 2:
                continue
            for chance, intervals in fit_curves(
                count, levels, by_level[:, new], by_level.sum(axis=1)
            ):
                shares = cases.evaluate(chance)[rows]
                with np.errstate(all="ignore"):
                    costs = np.where(hits, hits * np.log2(shares), 0)
                    bits = -float((costs + np.where(misses, misses * np.log2(1 - shares), 0)).sum())
                if fits_as_well(bits, counts, len(intervals)) and self._is_probability(chance):
                    options = [(State(new), chance), (State(other), apply("-", 1, chance))]
                    stated = Chance(tuple(options[:1] if other == own else options))
                    found.append(FittedOutcome(stated, intervals, bits))
        return min(found, key=_count_bits, default=None)

    def _is_probability(self, chance: Expr) -> bool:
        """Whether a formula stays within 0 and 1 on any neighborhood."""
        cases = self.table.examples
        states = States.numbered(cases.states)
        sound = apply("and", apply(">=", chance, 0), apply("<=", chance, 1))
        return bool(list_possible_values(to_core([sound], states, cases.dims), states).all())


def _count_bits(odds: FittedOutcome) -> float:
    return odds.data_bits + SIGNIFICANT_BITS * len(odds.intervals)


def _group_by_level(values: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    levels, places = np.unique(values, return_inverse=True)
    return levels, np.column_stack([np.bincount(places, column) for column in counts.T])

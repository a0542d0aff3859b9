"""Splitting a tally into parts that each have one lottery, by growing a tree and pruning it."""

from dataclasses import dataclass
from math import log2

import numpy as np

from cadsl.discovery.data.contingency import ContingencyTable
from cadsl.discovery.mdl import count_entropy_bits, count_row_entropy_bits
from cadsl.discovery.synthesis.probabilities import (
    FittedOutcome,
    fit_curves,
    fit_frequencies,
    fits_as_well,
)
from cadsl.model.core import to_core
from cadsl.model.decision import list_possible_values
from cadsl.model.expr import SELF, Cell, Count, Expr, State, Sum, apply
from cadsl.model.rule import Chance
from cadsl.model.states import States

MOST_LEAVES = 24
SIGNIFICANT_BITS = 4.5
"""What a difference between two lotteries must save: about two and a half standard errors."""

_DEEPEST = 12
_SMALL_TALLY = 512


@dataclass(frozen=True)
class Step:
    """A test on the way to a leaf: a condition equals, or is at least, a value."""

    condition: Expr
    op: str
    value: int


@dataclass(frozen=True, eq=False)
class Leaf:
    """The rows that pass some tests and reach no earlier leaf, and their lottery."""

    steps: tuple[Step, ...]
    rows: np.ndarray
    lottery: FittedOutcome


@dataclass(frozen=True, eq=False)
class _SplitNode:
    rows: np.ndarray
    lottery: FittedOutcome
    step: Step | None = None
    branches: tuple["_SplitNode", ...] = ()


class TreeGrower:
    """The tree of a tally. Its first tests are on the cell's own state, if that is a condition."""

    def __init__(self, tally: ContingencyTable) -> None:
        self.tally = tally
        self.values = {c: tally.examples.values(c).astype(np.int64) for c in tally.conditions}
        tests = sum(len(np.unique(values)) - 1 for values in self.values.values())
        self.split_bits = log2(max(tests, 1)) + SIGNIFICANT_BITS
        self.root = self._grown(np.arange(len(tally)), 0)

    def leaves(self) -> list[Leaf]:
        """The leaves in the order of their clauses, pruned harder until they are few."""
        price = self.split_bits
        while len(found := self._pruned(self.root, (), price)[0]) > self._room():
            price *= 1.15
        return found

    def _room(self) -> int:
        return (
            _SMALL_TALLY
            if len(self.tally) <= _SMALL_TALLY
            else max(MOST_LEAVES, self.tally.examples.states)
        )

    def _pruned(
        self, node: _SplitNode, steps: tuple[Step, ...], price: float
    ) -> tuple[list[Leaf], float]:
        alone = [Leaf(steps, node.rows, node.lottery)], node.lottery.data_bits
        if node.step is None:
            return alone
        passing, passing_bits = self._pruned(node.branches[0], (*steps, node.step), price)
        failing, failing_bits = self._pruned(node.branches[1], steps, price)
        bits = passing_bits + failing_bits + price
        return (passing + failing, bits) if bits < alone[1] else alone

    def _grown(self, rows: np.ndarray, depth: int) -> _SplitNode:
        counts = self.tally.counts[rows]
        lottery = fit_frequencies(counts.sum(axis=0), self.own_state(rows))
        if lottery.data_bits - count_entropy_bits(counts) < self.split_bits or depth > _DEEPEST:
            return _SplitNode(rows, lottery)
        gain, step = max(self._steps(rows), key=lambda option: option[0])
        if gain < self.split_bits / 2 and len(self.tally) > _SMALL_TALLY:
            return _SplitNode(rows, lottery)
        values = self.values[step.condition][rows]
        passes = values == step.value if step.op == "==" else values >= step.value
        deeper = depth + (step.condition is not SELF)
        if not depth and len(self.tally) <= _SMALL_TALLY:
            curve = self._curve(rows)
            if curve and curve.data_bits < lottery.data_bits - 2 * self.split_bits:
                lottery = curve
        branches = self._grown(rows[passes], deeper), self._grown(rows[~passes], deeper)
        return _SplitNode(rows, lottery, step, branches)

    def own_state(self, rows: np.ndarray) -> int | None:
        """The state of the cell itself, if it is the same in all these rows."""
        own = np.unique(self.values[SELF][rows]).tolist() if SELF in self.values else []
        return own[0] if len(own) == 1 else None

    def _steps(self, rows: np.ndarray) -> list[tuple[float, Step]]:
        """The best test on each condition that varies, with the bits that it saves."""
        counts, options = self.tally.counts[rows], []
        whole = counts.sum(axis=0)
        for condition, values in self.values.items():
            levels, by_level = _group_by_level(values[rows], counts)
            if len(levels) < 2:
                continue
            if isinstance(condition, Cell):
                usable = levels < self.tally.examples.states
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

    def _curve(self, rows: np.ndarray) -> FittedOutcome | None:
        """A formula in one count that fits these rows as well as a probability for each would."""
        counts, cases = self.tally.counts[rows], self.tally.examples
        outcomes, own = np.flatnonzero(counts.any(axis=0)).tolist(), self.own_state(rows)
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
                shares = cases.values(chance)[rows]
                with np.errstate(all="ignore"):
                    costs = np.where(hits, hits * np.log2(shares), 0)
                    bits = -float((costs + np.where(misses, misses * np.log2(1 - shares), 0)).sum())
                if fits_as_well(bits, counts, len(intervals)) and self._is_probability(chance):
                    options = [(State(new), chance), (State(other), apply("-", 1, chance))]
                    stated = Chance(tuple(options[:1] if other == own else options))
                    found.append(FittedOutcome(stated, intervals, bits))
        return min(found, key=_with_numbers, default=None)

    def _is_probability(self, chance: Expr) -> bool:
        """Whether a formula stays within 0 and 1 on any neighborhood."""
        cases = self.tally.examples
        states = States.numbered(cases.states)
        sound = apply("and", apply(">=", chance, 0), apply("<=", chance, 1))
        return bool(list_possible_values(to_core([sound], states, cases.dims), states).all())


def _with_numbers(lottery: FittedOutcome) -> float:
    return lottery.data_bits + SIGNIFICANT_BITS * len(lottery.intervals)


def _group_by_level(values: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    levels, places = np.unique(values, return_inverse=True)
    return levels, np.column_stack([np.bincount(places, column) for column in counts.T])

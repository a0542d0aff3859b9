"""Hill climbing over conditions on planes: thresholds, and whole planes with few levels."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from cadsl.discovery.budget import Budget, check_time
from cadsl.discovery.conditions.proposals import NATURAL_FIRST, run_proposers
from cadsl.discovery.conditions.scoring import Candidate, Conditions, Scorer
from cadsl.discovery.tables.cases import Cases
from cadsl.discovery.tables.contingency import encode_rows
from cadsl.model.expr import Apply, Count, Expr, Param, Read, apply, walk

_MOST_CONDITIONS = 9
"""More make a table, not a rule that anyone would read."""

_CLASSES, _CODES = 24, 4096
"""A whole plane is tried as categories if it has so few values, within so small a range."""


def is_cut(condition: Expr) -> bool:
    """Whether a condition is `subject >= threshold`, as this module makes them."""
    return isinstance(condition, Apply) and isinstance(condition.args[-1], Param)


def get_threshold(cut: Expr) -> float:
    """The least value that passes a cut."""
    param = cut.children[1]
    assert isinstance(param, Param)
    return param.value


def list_reads(conditions: Conditions) -> list[Read]:
    """The planes that some conditions read."""
    return [node for node in walk(conditions) if isinstance(node, Read)]


def _order(candidate: Candidate) -> tuple[bool, float]:
    return not candidate.consistent, candidate.bits


class Climber:
    """Improves conditions for one list of cases, by steps that each save a `gain` of the bits.

    Thresholds are put on each plane, and on each of the `layers` against a count. Only the
    planes in `classes` are also tried as categories.
    """

    def __init__(
        self, cases: Cases, layers: list[Read], classes: list[Read], gain: float, budget: Budget
    ) -> None:
        self.cases, self.layers, self._enough = cases, layers, 1 - gain
        self.scorer = Scorer(cases, budget)
        self.classes = [read for read in classes if self._has_classes(read)]
        self._orders: dict[Expr, tuple[np.ndarray, np.ndarray]] = {}
        sizes = np.arange(len(cases) + 1)
        self._growth = np.diff(sizes * np.log2(np.maximum(sizes, 1)))

    def climb(self, *bases: Conditions) -> Candidate:
        """The best of some conditions, with more on planes for as long as those pay."""
        bases = tuple(
            self._settle(self.scorer(it)).conditions if list_reads(it) else it for it in bases
        )
        best = self.scorer.pick_best(bases)
        while not best.consistent and len(best.conditions) < _MOST_CONDITIONS:
            grown = self.scorer.pick_best(it for base in bases for it in self._extend(base, False))
            if grown.bits > self._enough * best.bits:
                break
            best = self._settle(grown)
            bases = (best.conditions,)
        return best

    def polish(self, conditions: Conditions) -> Candidate:
        """As `climb`, but any condition may give way to another and, once all fits, two to one."""
        best = self.climb(conditions)
        while True:
            now = min(best, self._choose_cells(best), key=lambda it: it.bits)
            on_planes = [it for it in now.conditions if list_reads((it,))]
            for spared in (*combinations(on_planes, 1), *combinations(on_planes, 2), ()):
                if len(spared) == 1 or now.consistent == bool(spared):
                    rest = tuple(it for it in now.conditions if it not in spared)
                    other = self.scorer.pick_best(self._extend(rest, True))
                    is_better = other.bits < (now.bits - 1 if spared else now.bits * self._enough)
                    now = self._settle(other) if is_better else now
            now = self.climb(now.conditions)
            if now.bits >= best.bits / 2:
                return self._take_apart(now)
            best = now

    def _take_apart(self, best: Candidate) -> Candidate:
        """A threshold on one layer reads better than one on a formula, even with more rows."""
        for cut in filter(is_cut, best.conditions):
            subject, rest = cut.children[0], [it for it in best.conditions if it is not cut]
            counts = [node for node in walk([subject]) if isinstance(node, Count)]
            for read in (it for it in list_reads((subject,)) if it is not subject):
                plain = self._place_cut(read, *encode_rows(self.cases, [*rest, *counts]))
                if (simpler := self.scorer((*rest, *counts, *plain))).consistent:
                    best = min(simpler, self._choose_cells(simpler), key=_order)
                    break
        return best

    def _choose_cells(self, best: Candidate) -> Candidate:
        """The best conditions on the window, beside those on planes."""
        given = tuple(it for it in best.conditions if list_reads((it,)))
        scorer = run_proposers(Scorer(self.cases, self.scorer.budget, given), (), NATURAL_FIRST)
        return self.scorer((*scorer.best.conditions, *given))

    def _settle(self, best: Candidate) -> Candidate:
        """Each threshold moved to its best place given the others, and idle conditions dropped."""
        while True:
            now = best
            for cut in filter(is_cut, best.conditions):
                rest = tuple(it for it in now.conditions if it is not cut)
                moved = self._place_cut(cut.children[0], *encode_rows(self.cases, rest))
                now = self.scorer.pick_best([now.conditions, (*rest, *moved)])
            now = self.scorer.prune(now.conditions)
            if now.bits > best.bits - 1:
                return now
            best = now

    def _extend(self, conditions: Conditions, is_thorough: bool) -> Iterator[Conditions]:
        """The conditions with each one more that is worth scoring."""
        subjects: list[Expr] = list(self.cases.planes)
        for count in (node for node in walk(conditions) if isinstance(node, Count)):
            share = apply("/", count, count.neighborhood.size)
            for layer in self.layers:
                subjects.append(apply("-", count, layer))
                if is_thorough or not layer.bounds:
                    subjects += [apply("-", share, layer), apply("*", count, layer)]
        if is_thorough:
            subjects += [apply(op, *two) for two in combinations(self.layers, 2) for op in "-+"]
        rows = encode_rows(self.cases, conditions)
        yield from ((*conditions, *self._place_cut(subject, *rows)) for subject in subjects)
        yield from ((*conditions, read) for read in self.classes)

    def _place_cut(self, subject: Expr, rows: np.ndarray, size: int) -> Conditions:
        """The threshold that leaves the purest rows, found in one sweep; none for a constant."""
        check_time()
        if subject not in self._orders:
            values = self.cases.evaluate(subject)
            order = np.argsort(values)
            self._orders[subject] = order, np.flatnonzero(np.diff(values[order]))
        order, gaps = self._orders[subject]
        if not len(gaps):
            return ()
        states, rows = self.cases.states, rows[order].astype(np.intp)
        pairs = rows * states + self.cases.outcomes[order]
        bits = (self._sweep(rows, size) - self._sweep(pairs, size * states))[gaps]
        ties = gaps[bits < bits.min() + 1e-6]
        value = self.cases.evaluate(subject)[order[ties[len(ties) // 2] + 1]]
        return (apply(">=", subject, Param("cut", value.item())),)

    def _sweep(self, groups: np.ndarray, size: int) -> np.ndarray:
        """How Σ n log n over the groups' two parts changes, as each item in turn changes parts."""
        order = np.argsort(groups.astype(np.min_scalar_type(size)), kind="stable")
        totals = np.bincount(groups)
        before = np.empty_like(order)
        before[order] = np.arange(len(order)) - np.repeat(np.cumsum(totals) - totals, totals)
        return np.cumsum(self._growth[before] - self._growth[totals[groups] - 1 - before])

    def _has_classes(self, read: Read) -> bool:
        is_narrow = read.bounds is not None and read.bounds[1] - read.bounds[0] < _CODES
        return is_narrow and 1 < len(np.unique(self.cases.planes[read])) <= _CLASSES

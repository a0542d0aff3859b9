"""A tree over planes as well as the window, where those settle what the window leaves open.

Conditions are climbed on a sample. A rule that explains it is put to all the data, and the cases
that it gets wrong join the sample.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import inf

import numpy as np

from cadsl.discovery.budget import Budget
from cadsl.discovery.checks.verdict import is_law
from cadsl.discovery.conditions.catalog import list_usual_conditions
from cadsl.discovery.conditions.scoring import Candidate, Conditions
from cadsl.discovery.data.boundaries import choose_edges
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.data.windows import make_window
from cadsl.discovery.explanation import Explanation, Start
from cadsl.discovery.mdl import count_table_bits
from cadsl.discovery.remarks import Remark
from cadsl.discovery.revisers.thresholds import planes as kinds
from cadsl.discovery.revisers.thresholds.climbing import Climber, get_threshold, is_cut, list_reads
from cadsl.discovery.revisers.thresholds.planes import Plane, Timer
from cadsl.discovery.revisers.thresholds.reading import (
    choose_spans,
    draw_cases,
    find_misses,
    tabulate_planes,
)
from cadsl.discovery.revisers.thresholds.writing import explain_by_chance, explain_exactly
from cadsl.discovery.synthesis.selection import write_rule
from cadsl.discovery.tables.cases import find_reach, find_window, join_cases
from cadsl.discovery.tables.contingency import tabulate_cases
from cadsl.model.expr import SELF, Distance, Reduce, walk

_RADIUS = {1: 3, 2: 2, 3: 1}
"""The window, by the number of dimensions. Wider counts come as planes."""

_GAIN, _GAIN_BY_CHANCE = 0.1, 0.01
"""The share of the bits that each further condition must save, in an exact and a random rule."""

_PROMISING, _CONVERGING = 0.75, 0.25
"""The share of the bits that the planes may leave after a first climb, and after any closer look.

Measured data seldom gets below either, and so costs little time.
"""

_ROUNDS = 20
"""How often the sample may be polished, or grow."""

_LARGE_FRAME = 1 << 20
"""In frames with more cells, planes that read neighbors take too long to try on the off chance."""


def applies(start: Start, best: Explanation | None) -> bool:
    """Early for exact rules, and late for a stochastic one that lacks a timer; at even steps."""
    observations = start.observations
    if len(set(np.diff(observations.times or ()))) > 1:
        return False
    if best is not None:
        return best.is_random and not observations.has_holes
    return bool(observations.layers) or not observations.has_holes


def revise(start: Start, best: Explanation | None, budget: Budget) -> Iterator[Explanation]:
    """Timers are tried apart from other planes, since only some cases tell them."""
    observations = start.observations
    given = kinds.list_given(observations)
    timers = [] if observations.has_holes else kinds.list_timers(observations)
    if best is not None:
        searches = [_PlaneSearch(start, timers, True, budget)] if timers else []
    else:
        pools = [given + _list_surroundings(observations, budget), timers and given + timers]
        searches = [_PlaneSearch(start, pool, False, budget) for pool in pools if pool]
    for search in sorted(searches, key=lambda search: search.left):
        if found := search.fit_chances() if search.is_random else search.fit_exactly():
            yield found


def _list_surroundings(observations: Observations, budget: Budget) -> list[Plane]:
    if observations.has_holes:
        return []
    found = kinds.list_densities(observations)
    if observations.runs[0].cells[0, 0].size <= _LARGE_FRAME:
        found += kinds.list_shares(observations, budget.radius)
        found += kinds.list_slopes(observations)
    return found


class _PlaneSearch:
    """The best conditions so far over some planes. A first climb has `left` a share of the bits."""

    def __init__(self, start: Start, planes: list[Plane], is_random: bool, budget: Budget) -> None:
        budget.announce("Trying layers, timers and wide windows")
        self.given = self.view = start.observations
        self.planes, self.is_random, self.budget = planes, is_random, budget
        dims, radius = self.given.dims, _RADIUS[self.given.dims]
        self.window = make_window(self.given, min(radius, budget.radius or radius))
        self.cases = draw_cases(self.view, self.window, planes, is_random, budget.rng)
        self._edges: dict[Conditions, tuple[Observations, tuple[Remark, ...]]] = {}
        self.best, self.left = Candidate((), inf, False), 1.0
        if len(self.cases):
            usual = list_usual_conditions(len(self.given.states), dims, 1)
            options = [(SELF, *it) for it in (*start.hints, *usual, ())]
            options = [it for it in options if set(find_window(it, dims)) <= set(self.window)]
            climber = self._make_climber()
            ranked = sorted(dict.fromkeys(map(climber.scorer, options)), key=lambda it: it.bits)
            self.best = climber.climb(*(it.conditions for it in ranked[:2]))
            self.plain = ranked[0].conditions
            self.left = self._measure_left(climber)

    def fit_exactly(self) -> Explanation | None:
        """A rule that all the data follows, if the climb ends in one."""
        is_polished = False
        for _ in range(_ROUNDS if self.left < _PROMISING else 0):
            if self._list_used() and self._look_closer():
                is_polished = False
            if self._list_used() and not is_polished:
                climber = self._make_climber()
                self.best, is_polished = climber.polish(self.best.conditions), True
                if self._measure_left(climber) > _CONVERGING:
                    break
            elif not self.best.consistent:
                break
            elif self._add_misses():
                before, self.best = self.best, self._make_climber().climb(self.best.conditions)
                is_polished = self.best.consistent and self.best.bits < before.bits + 1
            else:
                return self._explain()
        return None

    def fit_chances(self) -> Explanation | None:
        """A stochastic rule with timers, if it passes every check."""
        if not self._list_used():
            return None
        self._look_closer()
        self.best = self._make_climber().polish(self.best.conditions)
        observations, doubts = self._choose_edges()
        table = tabulate_planes(observations, self.best.conditions, timers := self._list_used())
        if not (timers and table and table.conflicts):
            return None
        found = replace(explain_by_chance(observations, write_rule(table), timers), doubts=doubts)
        return found if is_law(found, self.budget) else None

    def _measure_left(self, climber: Climber) -> float:
        """The share of the bits under the best `plain` conditions that the planes leave."""
        return 0 if self.best.consistent else self.best.bits / climber.scorer(self.plain).bits

    def _make_climber(self) -> Climber:
        layers = [plane.read for plane in self.planes if plane.is_given]
        classes = [plane.read for plane in self.planes if not isinstance(plane, Timer)]
        gain = _GAIN_BY_CHANCE if self.is_random else _GAIN
        return Climber(self.cases, layers, classes, gain, self.budget)

    def _list_used(self) -> list[Plane]:
        """The planes that the best conditions read. A timer counts up to its last threshold."""
        conditions, used = self.best.conditions, []
        for plane in (it for it in self.planes if it.read in list_reads(conditions)):
            cuts = (it for it in filter(is_cut, conditions) if it.children[0] is plane.read)
            cap = int(max(map(get_threshold, cuts), default=0))
            used.append(plane.with_cap(cap) if isinstance(plane, Timer) else plane)
        return used

    def _look_closer(self) -> bool:
        """Whether the best conditions call for other edges or planes, and so for a new sample.

        Timers count one step further than those conditions need, which leaves most cases known.
        """
        view, used = self._choose_edges()[0], self._list_used()
        planes = {plane.read: plane for plane in self.planes}
        if self.best.consistent:  # slopes are many and dear, and the sample has done without these
            planes = {read: it for read, it in planes.items() if it.kind != "slope" or it in used}
        for plane in used:
            planes |= {it.read: it for it in kinds.list_relatives(plane, view, self.budget.radius)}
        if caps := [plane.cap for plane in used if isinstance(plane, Timer)]:
            timers = (plane for plane in self.planes if isinstance(plane, Timer))
            planes |= {it.read: it.with_cap(min(max(caps) + 1, it.longest)) for it in timers}
        if view.edges == self.view.edges and list(planes.values()) == self.planes:
            return False
        self.view, self.planes = view, list(planes.values())
        self.cases = draw_cases(view, self.window, self.planes, self.is_random, self.budget.rng)
        return True

    def _choose_edges(self) -> tuple[Observations, tuple[Remark, ...]]:
        """The data under the edges that suit the best conditions, and doubts of those."""
        if (conditions := self.best.conditions) in self._edges:
            return self._edges[conditions]
        used, spans = self._list_used(), choose_spans(self.given)

        def measure(view: Observations, axis: int) -> float:
            table = view.edges[axis] and tabulate_planes(view, conditions, used, spans)
            return count_table_bits(table.counts) if table else inf

        nodes = walk([*conditions, *(plane.expr for plane in used)])
        is_wide = any(isinstance(node, Distance | Reduce) for node in nodes)
        reach = (1, 1, 1) if is_wide else find_reach(find_window(nodes, self.given.dims))
        edges, doubts = choose_edges(self.given, reach, measure, 4)
        return self._edges.setdefault(conditions, (self.given.with_edges(edges).wrap(), doubts))

    def _add_misses(self) -> bool:
        """Add cases that the sample's rule gets wrong, and say whether there were any."""
        fitted = write_rule(tabulate_cases(self.cases, self.best.conditions))
        used, rng = self._list_used(), self.budget.rng
        if misses := find_misses(self.view, fitted, used, self.window, self.planes, rng):
            self.cases = join_cases([self.cases, *misses])
        return bool(misses)

    def _explain(self) -> Explanation | None:
        (observations, doubts), used = self._choose_edges(), self._list_used()
        table = tabulate_planes(observations, self.best.conditions, used)
        if not used or table is None or table.conflicts:
            return None
        found = explain_exactly(observations, write_rule(table), used, self.budget)
        return found and replace(found, doubts=(*doubts, *found.doubts))

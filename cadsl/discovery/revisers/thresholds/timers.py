"""Timers as variable layers: the clauses that keep them, and their values in the first frames."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from cadsl.discovery.budget import check_time
from cadsl.discovery.data.observations import Observations, ObservedRun
from cadsl.discovery.data.planes import LayerValues
from cadsl.discovery.data.windows import StepSpan, read_slab
from cadsl.discovery.revisers.thresholds.planes import Plane, Timer
from cadsl.discovery.revisers.thresholds.reading import read_cases
from cadsl.discovery.synthesis.fitted_rule import FittedRule
from cadsl.discovery.synthesis.selection import write_rule
from cadsl.discovery.tables.cases import Cases, find_window
from cadsl.discovery.tables.contingency import ContingencyTable, merge_tables, tabulate_slab
from cadsl.model.expr import SELF, Const, Expr, Let, State, apply, chain
from cadsl.model.layer import Layer
from cadsl.model.rule import Assignment, Chance, Clause, Rule
from cadsl.model.states import States


def add_ticks(rule: Rule, timers: Sequence[Timer], states: States) -> Rule:
    """The rule, over labels, with the timers set anew whatever becomes of a cell."""
    if not timers:
        return rule
    ticks = tuple(_write_tick(timer, states) for timer in timers)
    clauses = list(rule.clauses)
    settled = {s for it in clauses if it.guard is None for s in it.sources or states.values}
    if settled != set(states.values):
        clauses.append(Clause(None, SELF))
    for number, clause in enumerate(clauses):
        if isinstance(clause.outcome, Chance):  # what a chance leaves over would assign nothing
            rest = chain("-", [Const(1), *(chance for _, chance in clause.options)])
            clause = replace(clause, outcome=Chance((*clause.options, (SELF, rest))))
        clauses[number] = replace(clause, assignments=ticks)
    return replace(rule, clauses=tuple(clauses))


def _write_tick(timer: Timer, states: States) -> Assignment:
    later = apply("min", apply("+", timer.expr, 1), timer.cap)
    others = [i for i in range(len(states)) if i not in timer.resets]
    if len(others) == 1:
        value = apply("if", apply("==", SELF, State(states.values[others[0]])), later, 0)
    else:
        value = apply("if", apply("==", SELF, State(states.values[timer.resets[0]])), 0, later)
    return Assignment(timer.read.plane, Let(f"next_{timer.read.plane}", value))


class FirstSteps:
    """The steps in which timers still depend on how they started, under each of some `starts`.

    The starts are `[start, timer]`, and the first is `Timer.settled`.
    """

    def __init__(
        self, observations: Observations, conditions: Sequence[Expr], planes: Sequence[Plane]
    ) -> None:
        self.observations = observations
        self.timers = [plane for plane in planes if isinstance(plane, Timer)]
        caps = np.array([timer.cap for timer in self.timers])
        alike = (np.minimum(caps, start) for start in range(caps.max() + 1))
        self.starts = np.array([[timer.settled for timer in self.timers], *alike])
        window, self._slabs = find_window([SELF, *conditions], observations.dims), []
        for run in observations.runs:
            span = StepSpan(run, slice(None), slice(0, min(caps.max(), run.steps)))
            cases, known = read_cases(observations, span, window, planes)
            self._slabs.append((cases, read_slab(observations, span, window)[1] & ~known))

    def refit(self, fitted: FittedRule) -> FittedRule:
        """The rule with what these steps add, since a random start shows the rarest cases.

        The cells that begin in one state all count if one start suits them. Beyond those, a case
        counts if the rule gets it wrong from the start that suits its cell best.
        """
        table, errors = fitted.table, self._find_errors(fitted)
        for state in range(len(self.observations.states)):
            begins = [cases.columns[SELF][:, :1] == state for cases, _ in self._slabs]
            pairs = zip(errors, begins, strict=True)
            best = np.argmin(sum((it & ok).reshape(len(it), -1).sum(axis=1) for it, ok in pairs))
            table = self._add_cases(table, [(best, ok) for ok in begins])
        errors = self._find_errors(fitted := write_rule(table))
        bests = [it.sum(axis=2, keepdims=True).argmin(axis=0) for it in errors]
        wrong = (np.take_along_axis(a, b[None], 0)[0] for a, b in zip(errors, bests, strict=True))
        return write_rule(self._add_cases(table, zip(bests, wrong, strict=True)))

    def infer(self, fitted: FittedRule) -> tuple[np.ndarray, list[np.ndarray]] | None:
        """The usual start of each state, and for each run one that suits each cell, if any does."""
        suits = [np.asarray(~it.any(axis=2, keepdims=True)) for it in self._find_errors(fitted)]
        if not all(it.any(axis=0).all() for it in suits):
            return None
        firsts = [run.cells[:, :1] for run in self.observations.runs]
        suits_all = np.ones((len(self.starts), len(self.observations.states) + 1), bool)
        for suited, first in zip(suits, firsts, strict=True):
            for row, ok in zip(suits_all, suited, strict=True):
                row[first[~ok]] = False
        usual = (suits_all * suits_all.sum(axis=1, keepdims=True)).argmax(axis=0)
        chosen = [
            (it * (1 + np.equal.outer(range(len(it)), usual[first]))).argmax(axis=0)
            for it, first in zip(suits, firsts, strict=True)
        ]
        return self.starts[usual], [self.starts[it] for it in chosen]

    def _add_cases(
        self, table: ContingencyTable, choices: Iterable[tuple[np.ndarray | np.integer, np.ndarray]]
    ) -> ContingencyTable:
        """The table with some cases of each run, from some start, unless those conflict."""
        parts = [
            tabulate_slab(self._start(cases, self.starts[start]), mask & chosen, table.conditions)
            for (cases, mask), (start, chosen) in zip(self._slabs, choices, strict=True)
            if (mask & chosen).any()
        ]
        merged = merge_tables([table, *parts])
        return table if merged.conflicts else merged

    def _find_errors(self, fitted: FittedRule) -> list[np.ndarray]:
        """For each run, `[start, s, t, z, y, x]`."""
        return [
            np.array([fitted.find_errors(self._start(cases, it)) & mask for it in self.starts])
            for cases, mask in self._slabs
        ]

    def _start(self, cases: Cases, starts: np.ndarray) -> Cases:
        check_time()
        pairs = zip(self.timers, np.moveaxis(starts, -1, 0), strict=True)
        waits = {it.read: _start_at(cases.planes[it.read], it, start) for it, start in pairs}
        return replace(cases, planes={**cases.planes, **waits})


def write_layer(timer: Timer, starts: Sequence[int], states: States) -> Layer:
    """A timer as a layer, with a start for the cells in each state."""
    initial: Expr = Const(starts[0])
    for value, start in zip(states.values, starts, strict=False):
        if start != starts[0]:
            initial = apply("if", apply("==", SELF, State(value)), start, initial)
    return Layer(timer.read.plane, (0, timer.cap), initial=None if initial is Const(0) else initial)


def fill_timers(run: ObservedRun, timers: Sequence[Timer], starts: np.ndarray) -> LayerValues:
    """The timers in every frame of a run, from their values `[..., timer]` in the first."""
    span = StepSpan(run, slice(None), slice(0, run.steps + 1))
    return {
        timer.read.plane: _start_at(timer.count_waits(span), timer, starts[..., i])
        for i, timer in enumerate(timers)
    }


def _start_at(waits: np.ndarray, timer: Timer, start: np.ndarray) -> np.ndarray:
    known = timer.mark_known(waits, slice(0, waits.shape[1]))
    return np.where(known, waits, np.minimum(waits + start, timer.cap)).astype(np.uint8)

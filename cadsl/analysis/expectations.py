"""Running a spec's `expect` lines."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from cadsl.analysis.aggregates import FrameBatch, evaluate_measure, find_margin
from cadsl.analysis.frames import PlacedFrame, find_displacement, is_moved
from cadsl.engine.simulation import Simulation
from cadsl.engine.world import Backend
from cadsl.model.cells.pattern import Pattern
from cadsl.model.errors import blame
from cadsl.model.expr import Aggregate, Clusters, Expr, Let, walk
from cadsl.model.layered.conservation import is_conserved
from cadsl.model.neighborhood import CENTRE, Offset
from cadsl.model.rule import find_layered_measure
from cadsl.model.spec import (
    Claim,
    Conserves,
    Expectation,
    Holds,
    PatternStart,
    Repeats,
    SameRule,
    Shows,
    Spec,
)
from cadsl.model.verify import is_same_rule


@dataclass(frozen=True)
class ExpectationResult:
    """An `expect` line and, if it does not hold, what happened instead."""

    expectation: Expectation
    failure: str | None = None

    @property
    def passed(self) -> bool:
        """Whether the line holds."""
        return self.failure is None


def run_expectations(
    spec: Spec,
    last_step: int,
    spell: Callable[[Expr], str],
    backend: Backend | None = None,
) -> list[ExpectationResult]:
    """The findings in the order written, from one run. `spell` writes an expression as DSL."""

    def step_of(expectation: Expectation) -> int:
        step = getattr(expectation.claim, "step", 0)
        return last_step if step is None else step

    if not spec.expectations:
        return []
    judge = _Judge(spec, spell, backend)
    failures = {}
    for expectation in sorted(spec.expectations, key=step_of):
        judge.simulation.advance_to(step_of(expectation))
        with blame(expectation.location):
            failures[expectation] = judge.find_failure(expectation.claim)
    return [
        ExpectationResult(expectation, failures[expectation]) for expectation in spec.expectations
    ]


class _Judge:
    """Tests claims on the current frame of a run of the spec's first sample."""

    def __init__(self, spec: Spec, spell: Callable[[Expr], str], backend: Backend | None) -> None:
        self.simulation = Simulation(spec, samples=1, backend=backend)
        self.spec = replace(spec, automaton=self.simulation.automaton)
        self.states, self.dims = spec.automaton.states, spec.automaton.grid.dims
        self.spell, self.backend = spell, backend

    def find_failure(self, claim: Claim) -> str | None:
        if isinstance(claim, Conserves):
            proved = is_conserved(self.spec.automaton, claim.total)
            return None if proved else f"no proof that {self.spell(claim.total)} is conserved"
        if isinstance(claim, SameRule):
            rule = self.spec.automaton.rules[claim.rule]
            same = is_same_rule(rule, claim.other, self.states, self.dims)
            return None if same else "the rules differ on some neighborhood"
        if isinstance(claim, Repeats):
            return self._check_repeats(claim)
        seen = self._check_holds(claim) if isinstance(claim, Holds) else self._check_shows(claim)
        return seen and f"at step {self.simulation.step:,}, {seen}"

    def _measure(self, parts: list[Expr]) -> list[float]:
        """Values on the current frame."""
        if find_layered_measure(parts):
            return [value.item() for value in self.simulation.measure(parts)]
        batch = FrameBatch.of(self.simulation, find_margin(parts, self.states, self.dims))
        return [evaluate_measure(part, batch).item() for part in parts]

    def _check_holds(self, claim: Holds) -> str | None:
        parts = _find_quantities(claim.test)
        holds, *found = self._measure([claim.test, *parts])
        values = dict(zip(parts, found, strict=True))
        if undefined := [part for part, value in values.items() if np.isnan(value)]:
            where = " on an infinite grid" if self.spec.automaton.grid.is_infinite else ""
            return f"{self.spell(undefined[0])} is undefined{where}"
        if holds:
            return None
        seen = (f"{self.spell(part)} is {value:.10g}" for part, value in values.items())
        return " and ".join(seen) or "this is false"

    def _check_shows(self, claim: Shows) -> str | None:
        """Outside cells are not live, in the pattern or in the frame."""
        given, inside = claim.pattern, claim.pattern.indices.array < len(self.states)
        cells = given.places.array[inside], given.indices.array[inside]
        pattern = Pattern.of_cells(*cells, given.size, given.corner)
        shown = replace(self.spec, start=PatternStart((pattern,)))
        wanted, frame = (
            PlacedFrame.of(Simulation(shown, backend=self.backend)),
            PlacedFrame.of(self.simulation),
        )
        frame = replace(frame, cells=frame.cells * (frame.cells < len(self.states)))
        moved = find_displacement(wanted, frame)
        if moved is None:
            population = np.count_nonzero(frame.cells != frame.background)
            return f"the {population:,} live cells are not the pattern's {pattern.population:,}"
        if pattern.corner is not None and moved != CENTRE:
            return f"the pattern lies {self._format_move(moved)} from that place"
        return None

    def _check_repeats(self, claim: Repeats) -> str | None:
        """A claim with no displacement is of the first return in place; any other, anywhere."""
        ahead = self.simulation.fork()
        start, first_return = PlacedFrame.of(ahead), None
        for period in range(1, claim.period + 1):
            ahead.advance(1)
            frame = PlacedFrame.of(ahead)
            moved = find_displacement(start, frame)
            if moved is None or not self._have_layers_returned(ahead, moved):
                continue
            if period == claim.period and is_moved(start, frame, claim.displacement):
                return None
            how = "in place" if moved == CENTRE else f"moved by {self._format_move(moved)}"
            seen = f"the frame comes back at step {ahead.step:,}, {how}"
            if moved == CENTRE or claim.displacement != CENTRE:
                return seen
            first_return = first_return or seen
        return first_return or f"the frame has not come back by step {ahead.step:,}"

    def _have_layers_returned(self, ahead: Simulation, moved: Offset) -> bool:
        pairs = zip(self.simulation.layers.values(), ahead.layers.values(), strict=True)
        return all(np.array_equal(np.roll(a, moved, axis=(3, 2, 1)), b) for a, b in pairs)

    def _format_move(self, by: Offset) -> str:
        return f"({', '.join(map(str, by[: self.dims]))})"


def _find_quantities(test: Expr) -> list[Expr]:
    """The outermost aggregates of a test, under their names where they have them."""
    holding: set[Expr] = set()
    for node in walk([test]):
        if isinstance(node, Aggregate | Clusters) or holding.intersection(node.children):
            holding.add(node)
    named = {node for node in holding if isinstance(node, Aggregate | Clusters | Let)}
    return [node for node in walk([test], named) if node in named]

"""Which cells' next states are left open by the holes in observed frames."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from cadsl.engine.neighbors import compute_total_over
from cadsl.engine.planes import make_phase_plane
from cadsl.engine.world import Backend, World
from cadsl.model.core.conditions import Condition
from cadsl.model.core.decision import Decision, decide_by_cell
from cadsl.model.core.reduction import fold, test_any
from cadsl.model.diagram import Diagram
from cadsl.model.errors import LimitError
from cadsl.model.expr import Total
from cadsl.model.grid import Edge
from cadsl.model.neighborhood import CENTRE, Neighborhood
from cadsl.model.program import Program, Stage, Transition
from cadsl.model.states import States
from cadsl.scoring.probabilities import draw_trials

_SEEN_OR_HIDDEN = States.numbered(2)
_FRAMES = {"state": "cells", "previous": "previous"}
_FEW_CELLS, _MOST_ENTRIES = 32, 1 << 15
_BYTES_AT_ONCE = 1 << 24


class Holes:
    """Judges holes for a program. What lies past an infinite one of `edges` is a hole too."""

    def __init__(self, program: Program, edges: tuple[Edge, ...], backend: Backend) -> None:
        self._program, self._backend = program, backend
        self._edges, self._edges_of_holes = edges, tuple(map(_mask_hidden, edges))
        stage, *later = program.stages
        is_look_up = not later and not program.is_sweep
        self._rules = stage.transitions if is_look_up else ()

    def find_undetermined(self, world: World, hidden: World) -> np.ndarray:
        """The cells that are hidden, or whose next state may depend on one that is.

        `world` has index 0 in its holes. `hidden` has 1 there and 0 elsewhere.
        """
        if not self._decisions:
            return self._spread(hidden)
        unknown = hidden.cells.ravel() != 0
        rules = world.allocation
        for number, decision in enumerate(self._decisions):
            here = True if rules is None else rules[world.step % len(rules)].ravel() == number
            options = [
                self._list_levels(condition, world, hidden) for condition in decision.conditions
            ]
            bits = _reach_several_leaves(decision.diagram, options)
            unknown |= here & np.unpackbits(bits, count=len(unknown)).view(bool)
        return unknown.reshape(hidden.cells.shape)

    @cached_property
    def _decisions(self) -> list[Decision]:
        """Each rule's diagram, if a step is one look-up and all are small enough to follow."""
        with suppress(LimitError):
            found = list(map(_find_finest_decision, self._rules))
            if all(map(_can_be_followed, found)):
                return found
        return []

    def _list_levels(self, condition: Condition, world: World, hidden: World) -> np.ndarray:
        """For each level of a condition, a bit for each cell that its holes could bring there."""
        program, shape = self._program, world.cells.shape
        low = high = np.full(shape, -condition.low)
        for factor, total in condition.terms:
            if total.plane == "phase":
                phases = make_phase_plane(program, shape[1:], world.step)
                seen, holes = np.array(total.scores)[phases], np.zeros(1, np.int64)
            else:
                cells, gaps = (getattr(w, _FRAMES[total.plane]) for w in (world, hidden))
                seen = compute_total_over(total, cells, self._edges, program.states)
                counted = replace(total, scores=(0, 1))
                holes = compute_total_over(counted, gaps, self._edges_of_holes, _SEEN_OR_HIDDEN)
            changes = factor * (np.array(total.scores) - total.scores[0])
            low = low + factor * seen + holes * changes.min()
            high = high + factor * seen + holes * changes.max()
        narrow = np.min_scalar_type(condition.size)
        low, high = low.astype(narrow), high.astype(narrow)
        return np.array([np.packbits((low <= v) & (v <= high)) for v in range(condition.size)])

    def _spread(self, hidden: World) -> np.ndarray:
        """Failing that, being hidden is an automaton that spreads along all that the rules read."""
        program = self._program
        spreading = Program(
            _SEEN_OR_HIDDEN,
            self._edges_of_holes,
            tuple(Stage(tuple(map(_spread_holes, stage.transitions))) for stage in program.stages),
            program.scheme if program.is_sweep else "synchronous",
        )
        reached = np.zeros(hidden.cells.shape, np.uint8)
        for trial in draw_trials(hidden) if spreading.is_random else [hidden]:
            reached |= self._backend(spreading, trial, 1)[0].cells
        return reached.view(bool)


def _find_finest_decision(rule: Transition) -> Decision:
    """A level for each cell tells exactly what holes can do. Over many cells, sums bound it."""
    if all(read.neighborhood.size <= _FEW_CELLS for read in rule.reads):
        return decide_by_cell(rule.expressions, rule.states, ())
    return rule.decision


def _can_be_followed(decision: Decision) -> bool:
    totals = (total for condition in decision.conditions for _, total in condition.terms)
    has_negative_weights = any(total.neighborhood.weight_range[0] for total in totals)
    return decision.diagram.entries <= _MOST_ENTRIES and not has_negative_weights


def _reach_several_leaves(diagram: Diagram, options: list[np.ndarray]) -> np.ndarray:
    """Send a bit for each cell down every path that `options[level][value]` opens to it."""
    width, parts = _BYTES_AT_ONCE // max(level.size for level in diagram.levels), []
    for first in range(0, options[0].shape[1], width):
        allowed = [bits[:, first : first + width] for bits in options]
        reached = np.full_like(allowed[0][:1], 0xFF)
        for level, bits in zip(diagram.levels, allowed, strict=True):
            below = np.zeros((level.max() + 1, reached.shape[1]), np.uint8)
            for (node, value), child in np.ndenumerate(level):
                below[child] |= reached[node] & bits[value]
            reached = below
        earlier = np.bitwise_or.accumulate(reached)[:-1]
        parts.append(np.bitwise_or.reduce(earlier & reached[1:], initial=0))
    return np.concatenate(parts)


def _mask_hidden(edge: Edge) -> Edge:
    if edge.kind in ("periodic", "reflect"):
        return edge
    return Edge("fixed", int(edge.kind == "infinite"))


def _spread_holes(transition: Transition) -> Transition:
    totals = [Total(Neighborhood.of([CENTRE]), (0, 1))]
    for read in transition.reads:
        around, plane = read.neighborhood, read.plane if isinstance(read, Total) else "state"
        if plane != "phase":
            unweighted = Neighborhood.of(list(around.weights)) if around.cells else around
            totals.append(Total(unweighted, (0, 1), plane))
    tests = [fold(">", total, 0) for total in dict.fromkeys(totals)]
    return Transition(_SEEN_OR_HIDDEN, (test_any(tests),))

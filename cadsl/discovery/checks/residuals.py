"""What an explanation expects of each update, beside what happened."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cadsl.discovery.data.planes import map_worlds
from cadsl.discovery.data.stepping import choose_backend
from cadsl.discovery.data.windows import StepSpan, read_slab, split_spans
from cadsl.discovery.explanation import Explanation
from cadsl.discovery.layered_explanation import LayeredExplanation
from cadsl.discovery.tables.cases import find_window
from cadsl.discovery.tables.contingency import encode_rows
from cadsl.engine.allocation import make_allocation_planes
from cadsl.engine.world import World, make_sample_places
from cadsl.model.expr import SELF, TIME
from cadsl.scoring.probabilities import predict_probabilities

_BAND_CELLS = 1 << 20
"""The most updates that the checks hold at once, which bounds their memory."""

_ODDS = 4
"""The levels of a formula's odds that are told apart, lest errors of both signs cancel out."""


@dataclass(frozen=True, eq=False)
class Residuals:
    """The complete updates of a span, which `complete[s, t, z, y, x]` marks.

    The other arrays list them: the cell's `own` state, its `outcomes`, the number of the deciding
    clause among all the rules' `clauses`, and their `rows` in `chances[row, outcome]`.
    """

    span: StepSpan
    complete: np.ndarray
    own: np.ndarray
    outcomes: np.ndarray
    clauses: np.ndarray
    rows: np.ndarray
    chances: np.ndarray

    @property
    def likeliest(self) -> np.ndarray:
        """The outcome that each update was most likely to have."""
        return self.chances.argmax(axis=1)[self.rows]

    @property
    def missed(self) -> np.ndarray:
        """Which updates had another outcome than their likeliest."""
        return np.asarray(self.outcomes != self.likeliest)

    def pick(self, values: np.ndarray) -> np.ndarray:
        """The list of some values that broadcast against the span."""
        return np.broadcast_to(values, self.complete.shape)[self.complete]

    def get_frames(self, later: int = 0) -> np.ndarray:
        """The frames that the updates leave, or later ones. Frame 0 is its own previous."""
        times = np.arange(self.span.times.start, self.span.times.stop) + later
        return self.span.run.cells[self.span.samples][:, times.clip(0)]


def read_residuals(found: Explanation) -> Iterator[Residuals]:
    """Every complete update of the frames as they stand, a span at a time."""
    return _read_layered(found) if isinstance(found, LayeredExplanation) else _read_trees(found)


def _read_layered(found: LayeredExplanation) -> Iterator[Residuals]:
    """A cell's own state and rough odds stand for its clause. Large frames are cut into bands."""
    observations = found.observations
    for span in split_spans(observations):
        chances, run = compute_chances(found, span), span.run
        rows = max(1, _BAND_CELLS * run.cells.shape[3] // chances[..., 0].size)
        for top in range(0, run.cells.shape[3], rows):
            band = np.s_[:, :, :, top : top + rows]
            part = replace(span, run=run.crop(band))
            slab, complete = read_slab(
                observations, part, found.window if run.seen is not None else (SELF,)
            )
            if complete.any():
                own, listed = slab.columns[SELF][complete], chances[band][complete]
                outcomes, numbers = slab.outcomes[complete], np.arange(len(own))
                stays = listed[numbers, own].clip(1e-6, 1 - 1e-6)
                odds = np.floor(np.log(stays / (1 - stays))).astype(int) % _ODDS
                clauses = own.astype(int) * _ODDS + odds
                yield Residuals(part, complete, own, outcomes, clauses, numbers, listed)


def compute_chances(found: LayeredExplanation, span: StepSpan) -> np.ndarray:
    """The chance of each outcome in a span, as `[s, t, z, y, x, state]`."""
    times, states = found.observations.times, len(found.observations.states)

    def compute(world: World) -> list[np.ndarray]:
        automaton = found.automaton
        if times:
            automaton = found.set_duration(times[world.step + 1] - times[world.step])
        chances = predict_probabilities(automaton, world, choose_backend(world.cells.size))
        return [chances[:, :states].reshape(*world.cells.shape, states)]

    exprs = [*found.expressions, *([TIME] if times else [])]
    return map_worlds(compute, span, found.automaton, exprs, found.get_hidden(span.run))[0]


def _read_trees(found: Explanation) -> Iterator[Residuals]:
    observations = found.observations
    conditions = [*dict.fromkeys([SELF, *(c for rule in found.rules for c in rule.conditions)])]
    window = find_window(conditions, observations.dims)
    firsts = np.cumsum([0, *(len(fitted.rule.clauses) + 1 for fitted in found.rules)])
    for span in split_spans(observations):
        slab, complete = read_slab(observations, span, window)
        if not complete.any():
            continue
        rules = np.broadcast_to(list_allocated(found, span), complete.shape)[complete]
        codes = encode_rows(slab, conditions)[0][complete].astype(np.intp)
        _, first, rows = np.unique(
            codes * len(found.rules) + rules, return_index=True, return_inverse=True
        )
        examples = slab.gather(np.flatnonzero(complete)[first])
        own_rule = rules[first], np.arange(len(first))
        chances = np.array([fitted.compute_chances(examples) for fitted in found.rules])[own_rule]
        clauses = np.array([fitted.find_clauses(examples) for fitted in found.rules])[own_rule]
        own, outcomes = slab.columns[SELF][complete], slab.outcomes[complete]
        clauses += firsts[rules[first]]
        yield Residuals(span, complete, own, outcomes, clauses[rows], rows, chances)


def list_allocated(found: Explanation, span: StepSpan) -> np.ndarray:
    """The rule of each update of a span, which broadcasts against `[s, t, z, y, x]`."""
    if found.allocation is None:
        return np.zeros((1,) * 5, np.uint8)
    run, start = span.run, span.run.origin[0]
    automaton = replace(found.automaton, allocation=found.allocation)
    places = make_sample_places(len(run.cells))[span.samples]
    times = range(start + span.times.start, start + span.times.stop)
    return make_allocation_planes(automaton, 0, places, run.cells.shape[2:], times).swapaxes(0, 1)

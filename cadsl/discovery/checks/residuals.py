"""What an explanation expects of each update, beside what happened."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cadsl.discovery.data.windows import StepSpan, read_slab, split_spans
from cadsl.discovery.explanation import Explanation
from cadsl.discovery.tables.cases import find_window
from cadsl.discovery.tables.contingency import encode_rows
from cadsl.engine.allocation import make_allocation_planes
from cadsl.engine.world import make_sample_places
from cadsl.model.expr import SELF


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

    def pick(self, values: np.ndarray) -> np.ndarray:
        """The list of some values that broadcast against the span."""
        return np.broadcast_to(values, self.complete.shape)[self.complete]

    def get_frames(self, later: int = 0) -> np.ndarray:
        """The frames that the updates leave, or later ones. Frame 0 is its own previous."""
        times = np.arange(self.span.times.start, self.span.times.stop) + later
        return self.span.run.cells[self.span.samples][:, times.clip(0)]


def read_residuals(found: Explanation) -> Iterator[Residuals]:
    """Every complete update of the frames as they stand, a span at a time."""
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

"""Evaluating a rule on chosen neighborhoods, to learn what it does."""

from collections.abc import Callable, Sequence

import numpy as np

from cadsl.model.core.evaluate import evaluate
from cadsl.model.core.listed import evaluate_on_cells
from cadsl.model.core.reduction import expand_counts
from cadsl.model.expr import Cell, Total
from cadsl.model.neighborhood import CENTRE, Neighborhood, Offset
from cadsl.model.program import Transition, lower_transition
from cadsl.model.rule import Rule
from cadsl.model.states import States


class Probe:
    """Asks a transition for its outcome on chosen neighborhoods. Other cells are in state 0."""

    def __init__(self, step: Transition, dims: int) -> None:
        self.step, self.dims, self.k = step, dims, len(step.states)
        self.roots = expand_counts(step.outcomes, step.states)

    @classmethod
    def of(cls, rule: Rule, states: States, dims: int) -> "Probe":
        """The probe of a deterministic rule that reads only the current frame."""
        return cls(lower_transition(rule, states, dims), dims)

    def _compute_outcomes(
        self, gains: Callable[[Total], np.ndarray], shape: tuple[int, ...]
    ) -> np.ndarray:
        def read(total: Total) -> np.ndarray:
            return gains(total) + total.scores[0] * sum(total.neighborhood.weight_range)

        return np.broadcast_to(evaluate(self.roots, read)[0], shape)

    def evaluate(self, places: Sequence[Offset], cells: np.ndarray) -> np.ndarray:
        """The outcome for each column of `cells`, which has a row for each of `places`."""
        return evaluate_on_cells(self.roots, dict(zip(map(Cell, places), cells, strict=True)))[0]

    def evaluate_uniform(self, state: int) -> int:
        """The outcome where every cell is in one state."""

        def gains(total: Total) -> np.ndarray:
            rise = total.scores[state] - total.scores[0]
            return np.array(rise * sum(total.neighborhood.weight_range))

        return int(self._compute_outcomes(gains, ()))

    def tabulate(self, places: Sequence[Offset], k: int) -> np.ndarray:
        """The outcome for each way to fill `places` with the first k states, in Wolfram order."""
        return self.evaluate(places, np.indices((k,) * len(places)).reshape(len(places), -1))

    def tabulate_sums(self, around: Neighborhood, k: int, centre: int = 0) -> np.ndarray:
        """The outcomes as the cells `around` rise, one by one, through the first k states."""

        def gains(total: Total) -> np.ndarray:
            weights = total.neighborhood.weights
            rises = np.outer([weights.get(p, 0) for p in around.weights], np.diff(total.scores[:k]))
            own = weights.get(CENTRE, 0) * (total.scores[centre] - total.scores[0])
            return np.cumsum(np.append(own, rises))

        return self._compute_outcomes(gains, (around.size * (k - 1) + 1,))

    def list_live_counts(self, around: Neighborhood) -> list[list[int]]:
        """The weights of live neighbors that give birth, and those that let a cell survive.

        Each weight from 0 up is tried on one choice of cells that has it, if there is any.
        """
        if set(around.weights.values()) == {1}:
            return [
                np.flatnonzero(self.tabulate_sums(around, 2, own) == 1).tolist() for own in (0, 1)
            ]
        places = [place for place in around.weights if place != CENTRE]
        choices = {0: 0}
        for cell, place in enumerate(places):
            weight = around.weights[place]
            choices |= {total + weight: bits | 1 << cell for total, bits in choices.items()}
        cells = np.array([[bits >> i & 1 for bits in choices.values()] for i in range(len(places))])
        counts = []
        for own in (0, 1):
            totals = np.array(list(choices)) + own * around.weights.get(CENTRE, 0)
            outcomes = self.evaluate(
                [*places, CENTRE], np.vstack([cells, np.full(len(totals), own)])
            )
            counts.append(totals[(outcomes == 1) & (totals >= 0)].tolist())
        return counts

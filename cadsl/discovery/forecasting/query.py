"""The frames from which a forecast is asked."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from cadsl.discovery.data.observations import Observations, ObservedRun
from cadsl.discovery.data.windows import StepSpan
from cadsl.discovery.forecasting.completions import Completions, complete_cases
from cadsl.discovery.tables.cases import Window

_WHOLE_WORLD = 0.15
"""The chance that a new frame is a whole world, with the commonest edge, if the data was a crop."""


@dataclass(frozen=True, eq=False)
class Query:
    """A `run` of the frame before, the frame at `step` and a stand-in for the next.

    `wanted` marks the cells `[s, 1, z, y, x]` to forecast.
    """

    run: ObservedRun
    step: int
    wanted: np.ndarray
    _completed: dict[object, Completions] = field(default_factory=dict, init=False)

    @property
    def span(self) -> StepSpan:
        """The step to forecast."""
        return StepSpan(self.run, slice(None), slice(1, 2))

    def complete(self, view: Observations, window: Window) -> Completions:
        """The wanted cells' cases, under the edges and the scheme of a view."""
        key = view.edges, view.scheme, window
        if key not in self._completed:
            self._completed[key] = complete_cases(view, self.span, window, self.wanted)
        return self._completed[key]

    def average(
        self, view: Observations, window: Window, predict: Callable[[Completions], np.ndarray]
    ) -> np.ndarray:
        """`[cell, state]`: the chances that `predict` gives, over all that was not seen."""
        views = [(1.0, view)]
        if None in view.edges:
            views = [(1 - _WHOLE_WORLD, view), (_WHOLE_WORLD, view.wrap())]
        filled = [(share, self.complete(it, window)) for share, it in views]
        return np.asarray(sum(share * it.average(predict(it)) for share, it in filled))


def make_query(history: ObservedRun, step: int, states: int) -> Query:
    """The query for every cell of the world, after two frames of which the second is at `step`."""
    seen = None if history.seen is None else history.seen[:, [0, 1, 1]]
    run = replace(history, cells=history.cells[:, [0, 1, 1]], seen=seen, origin=(step - 1, 0, 0, 0))
    return Query(run, step, run.cells[:, 1:2] <= states - 1)

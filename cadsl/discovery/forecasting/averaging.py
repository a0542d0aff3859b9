"""Bayesian model averaging: each explanation and each table has a say of two to minus its bits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from cadsl.discovery.data.observations import Observations, ObservedRun
from cadsl.discovery.explanation import Explanation
from cadsl.discovery.forecasting.dirichlet import weigh_by_bits
from cadsl.discovery.forecasting.families import fit_tables
from cadsl.discovery.forecasting.query import Query, make_query
from cadsl.discovery.forecasting.rules import forecast_by_rules
from cadsl.discovery.schemes.synchronous import Synchronous

_NEGLIGIBLE = 1e-3
"""Models with less of the posterior than this are not asked."""

_SURE = 1 - 1e-6
"""Only a certain clause of a stochastic rule, which leaves 1e-7 to other states, is above this."""

Model = Callable[[Query], np.ndarray]


@dataclass(frozen=True, eq=False)
class Forecaster:
    """What some observations say of the step after any frame.

    `explanations` come best first, and `is_law` says that the best passed its checks. Tables look
    no further than `radius`. Nothing is fitted until a forecast needs it.
    """

    observations: Observations
    explanations: Sequence[Explanation] = ()
    is_law: bool = False
    radius: int | None = None

    def forecast(self, history: ObservedRun, step: int) -> np.ndarray:
        """`[cell, state]` after the two frames of `history`, the second being at `step`.

        Cells outside the world get NaN.
        """
        states = len(self.observations.states)
        query = make_query(history, step, states)
        is_open = query.wanted.ravel()
        if states == 1:
            return np.where(is_open[:, None], 1.0, np.nan)
        chances = np.zeros((is_open.size, states))
        if self.is_law:
            chances = self._forecast_sure_cells(query)
            is_open = is_open & (chances @ np.ones(states) == 0)
        if is_open.any():
            rest = replace(query, wanted=is_open.reshape(query.wanted.shape))
            chances += sum(share * model(rest) for share, model in self._models)
        chances[~query.wanted.ravel()] = np.nan
        return chances

    def _forecast_sure_cells(self, query: Query) -> np.ndarray:
        """The law's chances where it is sure of the state, whatever is in doubt, and else 0."""
        best = self.explanations[0]
        view = best.observations
        if any(doubt.topic == "edges" for doubt in best.doubts):
            view = view.forget_edges()
        chances = forecast_by_rules(best, query, view)
        if best.is_random:
            return np.asarray(chances * (chances.max(axis=1, keepdims=True) > _SURE))
        return (chances > 1 - 1e-12).astype(float)

    @cached_property
    def _models(self) -> list[tuple[float, Model]]:
        """The models that matter, each with its share of the posterior."""
        data = self.explanations[0].observations if self.explanations else self.observations
        shape = data.runs[0].cells.shape[2:]
        found = [it for it in self.explanations if it.observations.runs[0].cells.shape[2:] == shape]
        models: list[tuple[float, Model]] = [
            (it.bits, partial(forecast_by_rules, it, view=it.observations)) for it in found
        ]
        # A table leads from frame to frame, which is more than a step if there are gaps.
        if data.gap == 1 or not found:
            hints = dict.fromkeys(
                it.rules[0].conditions for it in found if not it.observations.scheme.bits
            )
            tables = fit_tables(data.with_scheme(Synchronous()), hints, self.radius)
            models += [(table.bits, table.forecast) for table in tables]
        shares, _ = weigh_by_bits(np.array([bits for bits, _ in models]))
        shares[shares < _NEGLIGIBLE * shares.max()] = 0
        pairs = zip(shares / shares.sum(), models, strict=True)
        return [(share, model) for share, (_, model) in pairs if share]

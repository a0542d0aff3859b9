"""Tables over the usual families, windows and edges, each with the bits that it gives the data."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from math import log2

import numpy as np

from cadsl.discovery.conditions.catalog import list_forecast_families, list_usual_shapes
from cadsl.discovery.conditions.scoring import Conditions
from cadsl.discovery.data.crops import take_excerpt
from cadsl.discovery.data.observations import Edges, Observations
from cadsl.discovery.data.windows import charge_unexplained, read_slab, split_spans, tabulate
from cadsl.discovery.forecasting.completions import Completions, complete_cases
from cadsl.discovery.forecasting.dirichlet import TablePosterior, infer_table
from cadsl.discovery.forecasting.query import Query
from cadsl.discovery.mdl import count_condition_bits, count_integer_bits
from cadsl.discovery.tables.cases import Cases, Window, find_window, join_cases
from cadsl.discovery.tables.contingency import ContingencyTable, tabulate_cases
from cadsl.model.expr import SELF

_SCREENED_CELLS, _SCREENED_FRAMES = 6_000, 3
"""The excerpt on which every family is weighed."""

_RECOUNTED = 3
"""How many tables are counted again on all the data, where the excerpt is not all of it."""

_PARTIAL_CASES = 200
"""So many cases with unseen cells are scored in each span, and stand for all that it has."""

_EDGES_TRIED = 4
"""Wrapping, reflecting, and fixed at either of the first two states."""

_HOPELESS_BITS = 12.0
"""A family this far behind the best, with its edges unknown, is not tried with any."""


@dataclass(frozen=True, eq=False)
class TableModel:
    """A posterior over tables, read from a `window` under the edges of a `view` of the data."""

    view: Observations
    window: Window
    posterior: TablePosterior
    model_bits: float
    data_bits: float

    @property
    def bits(self) -> float:
        """The length of the model and all the data."""
        return self.model_bits + self.data_bits

    def forecast(self, query: Query) -> np.ndarray:
        """`[cell, state]`."""
        return query.average(self.view, self.window, lambda it: self.posterior.forecast(it.cases))


@dataclass(frozen=True, eq=False)
class _Sample:
    """The `whole` cases of a window, and for each span the others and how many each stands for."""

    whole: Cases
    partial: list[tuple[Completions, float]]


def fit_tables(
    observations: Observations, hints: Iterable[Conditions], radius: int | None
) -> list[TableModel]:
    """The tables worth weighing: the usual ones within a radius, and those over some hints."""
    unbounded = observations.forget_edges()
    excerpt = take_excerpt(unbounded, _SCREENED_CELLS, _SCREENED_FRAMES)

    @cache
    def read(edges: Edges, window: Window) -> _Sample:
        return _read_sample(excerpt.with_edges(edges), window)

    def fit(edges: Edges, window: Window, conditions: Conditions, bits: float) -> TableModel:
        posterior, data_bits = _fit_sample(read(edges, window), conditions)
        return TableModel(observations.with_edges(edges), window, posterior, bits, data_bits)

    families = _list_families(observations, hints, radius)
    models = sorted((fit(unbounded.edges, *it) for it in families), key=lambda it: it.bits)
    if excerpt is not unbounded:
        return list(filter(None, (_recount(it, observations) for it in models[:_RECOUNTED])))
    options = [(edge,) * observations.dims for edge in observations.list_edges(0)[:_EDGES_TRIED]]
    options = list(dict.fromkeys([*options, observations.grid.edges]))
    return models + [
        fit(edges, it.window, it.posterior.table.conditions, it.model_bits + rank)
        for it in models
        if it.bits < models[0].bits + _HOPELESS_BITS
        for rank, edges in enumerate(options, start=1)
    ]


def _list_families(
    observations: Observations, hints: Iterable[Conditions], radius: int | None
) -> Iterator[tuple[Window, Conditions, float]]:
    """Conditions, a window that holds them, and their bits, in which a shape's families tie."""
    states, dims = len(observations.states), observations.dims
    yield (SELF,), (), 4.0
    yield (SELF,), (SELF,), 4.0
    for rank, shape in enumerate(list_usual_shapes(dims, radius)):
        families = list_forecast_families(shape, states)
        window = find_window([SELF, *(c for family in families for c in family)], dims)
        for family in families:
            yield window, family, count_integer_bits(rank) + log2(len(families))
    for hint in hints:
        window = find_window([SELF, *hint], dims)
        if all(cell.plane == "state" for cell in window):
            yield window, hint, 4 + count_condition_bits(hint, states, dims)


def _read_sample(view: Observations, window: Window) -> _Sample:
    states, whole, partial = len(view.states), [], []
    for span in split_spans(view):
        later = slice(span.times.start + 1, span.times.stop + 1)
        targets = span.run.mark_known(span.samples, later, states)
        targets &= span.run.cells[span.samples, span.times] <= states - 1
        cases, is_whole = read_slab(view, span, window)
        whole.append(cases.gather(np.flatnonzero(is_whole)))
        if len(places := np.flatnonzero(targets & ~is_whole)):
            picked = np.zeros(targets.shape, bool)
            picked.flat[places[:: -(-len(places) // _PARTIAL_CASES)]] = True
            filled = complete_cases(view, span, window, picked)
            partial.append((filled, len(places) / int(picked.sum())))
    return _Sample(join_cases(whole), partial)


def _fit_sample(sample: _Sample, conditions: Conditions) -> tuple[TablePosterior, float]:
    """The posterior from the whole cases, and the bits of those and then of the others."""
    whole = sample.whole
    empty = ContingencyTable(conditions, whole, np.zeros((0, whole.states)))
    posterior = infer_table(tabulate_cases(whole, conditions) if len(whole) else empty)
    bits = posterior.bits
    for filled, scale in sample.partial:
        cases = filled.cases
        given = posterior.forecast(cases)[np.arange(len(cases)), cases.outcomes, None]
        chances = filled.average(given)
        bits -= scale * np.log2(chances[chances > 0]).sum()
    return posterior, bits


def _recount(model: TableModel, observations: Observations) -> TableModel | None:
    """The model of all the data, whose cases with unseen cells cost what they do a rule."""
    table = tabulate(observations, model.posterior.table.conditions)
    if table is None:
        return None
    posterior = infer_table(table)
    data_bits = posterior.bits + charge_unexplained(observations, table.cases)
    window = find_window([SELF, *table.conditions], observations.dims)
    return TableModel(observations, window, posterior, model.model_bits, data_bits)

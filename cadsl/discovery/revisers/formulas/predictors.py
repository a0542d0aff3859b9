"""The catalog of what a chance may depend on, and of the ways in which it may bend."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import log2

import numpy as np

from cadsl.discovery.data.observations import Observations
from cadsl.model.expr import (
    OTHER,
    PREVIOUS,
    SELF,
    Aggregate,
    Cell,
    Distance,
    Expr,
    Other,
    Read,
    Reduce,
    State,
    Toward,
    apply,
    walk,
)
from cadsl.model.layer import Layer
from cadsl.model.neighborhood import CENTRE, Neighborhood, make_offset

RADII = (1, 2, 3, 5, 10)
"""The windows of shares. What lies further off shows in the distances."""

_STATES, _CLASSES = 8, 16
"""The commonest states that get predictors, and the most values that a layer of classes has."""

_STRETCH = 3
"""On a line, so many cells in a row make a predictor, wherever in the widest window they lie."""

_FRAMES_FOR_DENSITY = 10
"""In fewer frames, the density of the whole grid would only stand in for the date."""

_KNOTS = (0.1, 0.3, 0.5, 0.7, 0.9)
"""The quantiles of a predictor, among the cells that changed, at which it may bend."""


@dataclass(frozen=True)
class Term:
    """An expression that a coefficient multiplies, its predictor, and the bits that name it."""

    expr: Expr
    predictor: Expr
    bits: float
    proposer: str = "catalog"

    @cached_property
    def names_cause(self) -> bool:
        """Whether it reads a layer or the whole grid, which varies too slowly to err by cell."""
        return any(isinstance(node, Read | Aggregate) for node in walk([self.expr]))


def list_predictors(observations: Observations, radius: int | None, is_ordered: bool) -> list[Expr]:
    """Layers first, then what the cells around and the whole grid show.

    If the states are levels of one quantity, `is_ordered`, their values count too.
    """
    radii = [it for it in RADII if radius is None or it <= radius]
    windows = [Neighborhood("box", observations.dims, it) for it in radii]
    states = _list_common_states(observations)
    shown = states[-1:] if len(observations.states) == 2 else states
    found = [it for layer in observations.layers for it in _read_layer(layer, shown, windows[0])]
    for state in shown:
        found += _look_around(apply("==", OTHER, state), windows)
    if observations.dims == 1:
        found += _look_along(shown, max(radii), is_ordered)
    if is_ordered:
        found += _look_around(OTHER, windows)
    if radius is None:
        found += [Distance(apply("==", SELF, state)) for state in states]
    if max(run.steps for run in observations.runs) > 2:
        changed = apply("!=", SELF, PREVIOUS)
        found += [changed, *(Reduce("mean", (Other(changed),), it) for it in windows[::2])]
        found += [Distance(changed)] if radius is None else []
        found += [PREVIOUS] if is_ordered else []
    if sum(len(run.cells) * run.steps for run in observations.runs) >= _FRAMES_FOR_DENSITY:
        found += [Aggregate("mean", apply("==", SELF, state)) for state in shown]
    return found


def _list_common_states(observations: Observations) -> list[State]:
    values = observations.states.values
    counts = observations.count_states()
    return [State(values[index]) for index in sorted(np.argsort(-counts)[:_STATES])]


def _read_layer(layer: Layer, states: list[State], nearest: Neighborhood) -> Iterator[Expr]:
    """A layer's value; each of its classes, or else how far it rises from neighbors in a state."""
    assert layer.values is not None
    yield layer.read
    values = layer.values.array.ravel()
    classes = np.unique(values[:: max(1, values.size >> 18)]) if layer.bounds else None
    if classes is not None and len(classes) <= _CLASSES:
        yield from (apply("==", layer.read, int(it)) for it in classes if len(classes) > 2)
        return
    for state in states:
        rise = apply("*", apply("==", OTHER, state), apply("-", layer.read, Other(layer.read)))
        yield Reduce("mean", (rise,), nearest)


def _look_around(value: Expr, windows: list[Neighborhood]) -> Iterator[Expr]:
    """A mean over each window, and how it leans along each axis, as a wind would make it."""
    dims = windows[0].dims
    if dims > 1:
        yield Reduce("mean", (value,), Neighborhood("diamond", dims, 1))
    for window in windows:
        yield Reduce("mean", (value,), window)
    for window in windows[:3:2]:
        for axis in (Toward("dx"), Toward("dy"), Toward("dz"))[:dims]:
            yield Reduce("mean", (apply("*", value, axis),), window)


def _look_along(states: list[State], radius: int, is_ordered: bool) -> Iterator[Expr]:
    """On a line: each cell, and each short stretch of cells."""
    places = [make_offset(step) for step in range(-radius, radius + 1)]
    cells = [Cell(it) for it in places if it != CENTRE]
    if is_ordered or not states[1:]:
        yield from cells
        for first in range(0, len(places) - _STRETCH + 1, _STRETCH - 1):
            yield Reduce("mean", (OTHER,), Neighborhood.of(places[first : first + _STRETCH]))
    if states[1:]:
        near = (it for it in cells if abs(it.offset[0]) <= (1 if is_ordered else _STRETCH))
        yield from (apply("==", cell, state) for cell in near for state in states)


def list_terms(
    predictor: Expr, values: np.ndarray, has_changed: np.ndarray, bits: float
) -> list[Term]:
    """A predictor as it stands, and bent. `bits` name the predictor."""
    low, high = values.min(), values.max()
    if low == high:
        return []
    terms = [Term(predictor, predictor, bits)]
    if np.isin(values, (low, high)).all():
        return terms
    curves = [apply("^", predictor, 2)]
    if low >= 0:
        scale = round_to_figures(float(np.median(values[values > 0])) / 10, 1)
        is_distance = isinstance(predictor, Distance)
        floor = (
            predictor if isinstance(predictor, Distance | Reduce) else apply("max", predictor, 0)
        )
        curves = [
            apply("log", apply("+", floor, 1 if is_distance else scale)),
            apply("sqrt", floor),
            *curves[is_distance:],
        ]
    knots = dict.fromkeys(
        round_to_figures(it, 2) for it in np.quantile(values[has_changed], _KNOTS).tolist()
    )
    hinges = [apply(op, predictor, it) for it in knots if low < it < high for op in ("min", "max")]
    for bends in (curves, hinges):
        terms += [Term(it, predictor, bits + 1 + log2(len(bends))) for it in bends]
    return terms


def round_to_figures(value: float, figures: int) -> int | float:
    """A number to so many significant figures, and whole if it is."""
    rounded = float(f"{value:.{figures}g}")
    return int(rounded) if rounded.is_integer() and abs(rounded) < 1e9 else rounded

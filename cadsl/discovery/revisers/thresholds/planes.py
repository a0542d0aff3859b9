"""What a rule may know of a cell beyond its window. Each such plane is one more column of cases."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from cadsl.discovery.conditions.catalog import list_standard_neighborhoods, make_count
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.data.planes import compute_planes
from cadsl.discovery.data.windows import StepSpan, read_cells
from cadsl.discovery.tables.cases import list_cells, make_box_window
from cadsl.engine.neighbors import compute_total_over, pad_plane
from cadsl.model.core.reduction import to_core
from cadsl.model.expr import (
    OTHER,
    SELF,
    Aggregate,
    Count,
    Distance,
    Expr,
    Member,
    Other,
    Read,
    Reduce,
    State,
    Total,
    apply,
)
from cadsl.model.layer import Layer
from cadsl.model.neighborhood import Neighborhood, Shape

_STATES = 5
"""How many states, the first ones, get planes of their own."""

_RADII = {1: (4, 7, 12, 20, 32), 2: (3, 5, 8, 12), 3: (2, 4)}
"""Windows so close in size that any between them shares most of its cells with one."""

_SHAPES: tuple[Shape, ...] = ("box", "disc", "diamond")

_COMPARISONS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}

_LONGEST_WAIT = 64
"""The most steps that a timer counts."""

_PATIENCE = 3
"""Until a timer's length is known, one that has run from the start for so long counts as full."""


@dataclass(frozen=True)
class Plane:
    """An expression over the data's labels, the name that conditions `read`, and its kind."""

    read: Read
    expr: Expr
    kind: str

    def compute(self, observations: Observations, span: StepSpan) -> np.ndarray:
        """Values that broadcast against the frames that a span leaves."""
        return compute_planes(observations, span, [self.expr])[0]

    def list_relatives(self, observations: Observations, most: int | None) -> Iterator["Plane"]:
        """Planes too many to try at first, for which this one may stand in."""
        return iter(())


@dataclass(frozen=True)
class GivenPlane(Plane):
    """A layer that came with the frames."""

    layer: Layer

    def compute(self, observations: Observations, span: StepSpan) -> np.ndarray:
        assert self.layer.values is not None
        values = self.layer.values.array
        times = span.run.origin[0] + _list_steps(span.times).ravel()
        return values if len(values) == 1 else values[times % len(values)]


@dataclass(frozen=True)
class Density(Plane):
    """The share of all cells that are in the state with some index."""

    state: int

    def compute(self, observations: Observations, span: StepSpan) -> np.ndarray:
        counts = span.run.frequencies[span.samples, span.times, : len(observations.states)]
        chosen = counts[..., self.state : self.state + 1].sum(axis=-1)
        return np.asarray(chosen / counts.sum(axis=-1))[..., None, None, None]


@dataclass(frozen=True)
class Share(Plane):
    """The share of a wide window that is in one state. Running sums make it quick to try many."""

    count: Count

    def compute(self, observations: Observations, span: StepSpan) -> np.ndarray:
        states, frames = observations.states, span.run.cells[span.samples, span.times]
        (total,) = to_core([self.count], states, observations.dims)
        assert isinstance(total, Total)
        counts = compute_total_over(total, frames, observations.grid.edges, states)
        return counts / self.count.neighborhood.size

    def list_relatives(self, observations: Observations, most: int | None) -> Iterator[Plane]:
        """Distances, and windows of about its size in any shape, up to a radius."""
        (state,), dims = self.count.states, observations.dims
        assert isinstance(state, State)
        values, radius = observations.states.values, self.count.neighborhood.radius
        for value in values if len(values) == 2 else [state.value]:
            yield Plane(Read(f"distance {value}", None), Distance(_test(value)), "distance")
        radii = range(max(2, 2 * radius // 3), min(3 * radius // 2, most or 2 * radius) + 1)
        for r, shape, centre in product(radii, _SHAPES if dims > 1 else _SHAPES[:1], (False, True)):
            if _fits(observations, r):
                yield _make_share(state.value, Neighborhood(shape, dims, r, centre))


@dataclass(frozen=True)
class Slope(Plane):
    """The neighbors in a state at which a given layer stands in some relation to the cell's own."""

    height: GivenPlane
    state: int
    op: str
    cells: Neighborhood

    def compute(self, observations: Observations, span: StepSpan) -> np.ndarray:
        """By hand, since the engine takes ten times as long, and there are many to try."""
        window, reach = list_cells(self.cells), self.cells.reach
        here, wanted = (
            self.height.compute(observations, span),
            observations.states.values.index(self.state),
        )
        around = pad_plane(here, reach, observations.grid.edges, [self.height.layer.rest] * 3)
        counts = np.zeros(span.run.cells[span.samples, span.times].shape, np.uint8)
        for cell, states in read_cells(observations.wrap(), span, window, span.run.cells).items():
            corner = np.add(cell.offset, reach)[::-1]
            there = around[:, *map(slice, corner, corner + here.shape[1:])]
            counts += (states == wanted) & _COMPARISONS[self.op](there, here)
        return counts

    def list_relatives(self, observations: Observations, most: int | None) -> Iterator[Plane]:
        """With level ground included, and over each of the smallest neighborhoods."""
        dims = observations.dims
        shapes = list_standard_neighborhoods(make_box_window(1, dims), dims)
        for op, cells in product((self.op[0], self.op[0] + "="), shapes):
            yield _make_slope(self.height, self.state, op, cells)


@dataclass(frozen=True)
class Timer(Plane):
    """For how many frames on end before this one a cell was in none of the `resets`, up to `cap`.

    What came before a run is unknown. A timer that was never reset is taken to be full after
    `patience` steps, which is certain if those are as many as the cap.
    """

    resets: tuple[int, ...]
    cap: int
    patience: int

    def compute(self, observations: Observations, span: StepSpan) -> np.ndarray:
        first = max(0, span.times.start - self.cap)
        frames = span.run.cells[span.samples, first : span.times.stop]
        runs_on = np.isin(np.arange(256), self.resets, invert=True)
        waits = np.zeros(frames.shape, np.uint8)
        for t in range(1, frames.shape[1]):
            waits[:, t] = np.minimum(waits[:, t - 1] + 1, self.cap) * runs_on[frames[:, t - 1]]
        waits, steps = waits[:, span.times.start - first :], _list_steps(span.times)
        return np.where((waits == steps) & (steps >= self.patience), np.uint8(self.cap), waits)

    @property
    def longest(self) -> int:
        """The highest cap that the runs are long enough for."""
        return self.read.bounds[1] if self.read.bounds else 0

    @property
    def settled(self) -> int:
        """Its start in a world that has long been in the first state."""
        return 0 if 0 in self.resets else self.cap

    def mark_known(self, waits: np.ndarray, times: slice) -> np.ndarray:
        """Where the values of some frames do not depend on what came before the run."""
        steps = _list_steps(times)
        return (waits < steps) | (steps >= self.patience)

    def with_cap(self, cap: int) -> "Timer":
        """The same timer, counting no further than this, and with no guesses."""
        return replace(self, expr=Read(self.read.plane, (0, cap)), cap=cap, patience=cap)


def list_given(observations: Observations) -> list[GivenPlane]:
    """The layers."""
    return [GivenPlane(it.read, it.read, "given layer", it) for it in observations.layers]


def list_densities(observations: Observations) -> list[Plane]:
    """The density of each state."""
    return [
        Density(Read(f"density {value}", None), Aggregate("mean", _test(value)), "density", index)
        for index, value in _list_states(observations)
    ]


def list_timers(observations: Observations) -> list[Plane]:
    """A cell's age in each state and, where that differs, the time since it was in each."""
    values, taken = observations.states.values, {layer.name for layer in observations.layers}
    cap = min(_LONGEST_WAIT, 2 * max(run.steps for run in observations.runs) // 3)
    found: dict[tuple[int, ...], Plane] = {}
    for stem, index in product(("age", "since"), range(min(len(values), _STATES))):
        resets = tuple(i for i in range(len(values)) if (i == index) == (stem == "since"))
        read = Read(f"{stem}_{values[index]}".replace("-", "minus_"), (0, cap))
        if resets and cap and read.plane not in taken:
            found.setdefault(resets, Timer(read, read, "timer", resets, cap, min(cap, _PATIENCE)))
    return list(found.values())


def list_shares(observations: Observations, most: int | None) -> list[Plane]:
    """The share of each state in a few boxes, up to a radius that the user gave."""
    dims = observations.dims
    radii = {min(radius, most or radius) for radius in _RADII[dims]}
    return [
        _make_share(value, Neighborhood("box", dims, radius))
        for (_, value), radius in product(_list_states(observations), sorted(radii))
        if _fits(observations, radius)
    ]


def list_slopes(observations: Observations) -> list[Plane]:
    """The counts of a state's neighbors at which a layer is lower than here, or higher."""
    cells = Neighborhood("box", observations.dims, 1)
    options = product(list_given(observations), _list_states(observations), "<>")
    return [_make_slope(layer, value, op, cells) for layer, (_, value), op in options]


def _list_states(observations: Observations) -> list[tuple[int, int]]:
    """Indices and values. Of two states, one says it all."""
    values = observations.states.values
    return list(enumerate(values))[len(values) <= 2 : _STATES]


def _list_steps(times: slice) -> np.ndarray:
    return np.arange(times.start, times.stop).reshape(-1, 1, 1, 1)


def _fits(observations: Observations, radius: int) -> bool:
    sides = (side for run in observations.runs for side in run.cells.shape[-observations.dims :])
    return 2 * radius < min(sides)


def _test(value: int) -> Expr:
    return Member(SELF, ((State(value), State(value)),))


def _make_share(value: int, cells: Neighborhood) -> Share:
    count = make_count(value, cells)
    read = Read(f"share {value} {cells.shape} {cells.radius} {cells.centre}", None)
    return Share(read, apply("/", count, cells.size), "wide window", count)


def _make_slope(height: GivenPlane, value: int, op: str, cells: Neighborhood) -> Slope:
    layer = height.read
    test = apply("and", apply("==", OTHER, State(value)), apply(op, Other(layer), layer))
    read = Read(f"slope {layer.plane} {op} {value} {cells.shape}", (0, cells.size))
    return Slope(read, Reduce("count", (test,), cells), "slope", height, value, op, cells)

"""What a rule may know of a cell beyond its window. Each such plane is one more column of cases."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from cadsl.discovery.conditions.catalog import list_standard_neighborhoods, make_count
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.data.params import ParamTable
from cadsl.discovery.data.windows import StepSpan
from cadsl.discovery.tables.cases import make_box_window
from cadsl.model.expr import (
    OTHER,
    SELF,
    Aggregate,
    Apply,
    Count,
    Distance,
    Expr,
    Member,
    Other,
    Read,
    Reduce,
    State,
    apply,
)
from cadsl.model.neighborhood import Neighborhood, Shape

_STATES = 5
"""How many states, the first ones, get planes of their own."""

_RADII = {1: (4, 7, 12, 20, 32), 2: (3, 5, 8, 12), 3: (2, 4)}
"""Windows so close in size that any between them shares most of its cells with one."""

_SHAPES: tuple[Shape, ...] = ("box", "disc", "diamond")

_GIVEN = "given layer"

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

    @property
    def is_given(self) -> bool:
        """Whether it is a layer that came with the frames."""
        return self.kind == _GIVEN


@dataclass(frozen=True)
class Timer(Plane):
    """For how many frames on end before this one a cell was in none of the `resets`, up to `cap`.

    What came before a run is unknown. A timer that was never reset is taken to be full after
    `patience` steps, which is certain if those are as many as the cap.
    """

    resets: tuple[int, ...]
    cap: int
    patience: int

    def count_waits(self, span: StepSpan) -> np.ndarray:
        """Its values in the frames that a span leaves."""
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


def list_given(observations: Observations) -> list[Plane]:
    """The layers."""
    return [Plane(it.read, it.read, _GIVEN) for it in observations.layers]


def list_densities(observations: Observations) -> list[Plane]:
    """The density of each state, unless one frame is all that a rule ever read."""
    if sum(len(run.cells) * run.steps for run in observations.runs) == 1:
        return []
    return [
        Plane(Read(f"density {value}", None), Aggregate("mean", _test(value)), "density")
        for value in _list_states(observations)
    ]


def list_timers(observations: Observations) -> list[Plane]:
    """A cell's age in each state and, where that differs, the time since it was in each."""
    values, names = observations.states.values, ParamTable(observations)
    cap = min(_LONGEST_WAIT, 2 * max(run.steps for run in observations.runs) // 3)
    found: dict[tuple[int, ...], Plane] = {}
    for stem, index in product(("age", "since"), range(min(len(values), _STATES))):
        resets = tuple(i for i in range(len(values)) if (i == index) == (stem == "since"))
        read = Read(names.take_name(f"{stem}_{values[index]}"), (0, cap))
        if resets and cap:
            found.setdefault(resets, Timer(read, read, "timer", resets, cap, min(cap, _PATIENCE)))
    return list(found.values())


def list_shares(observations: Observations, most: int | None) -> list[Plane]:
    """The share of each state in a few boxes, up to a radius that the user gave."""
    dims = observations.dims
    radii = {min(radius, most or radius) for radius in _RADII[dims]}
    return [
        _make_share(value, Neighborhood("box", dims, radius))
        for value, radius in product(_list_states(observations), sorted(radii))
        if _fits(observations, radius)
    ]


def list_slopes(observations: Observations) -> list[Plane]:
    """The counts of a state's neighbors at which a layer is lower than here, or higher."""
    cells = Neighborhood("box", observations.dims, 1)
    options = product(observations.layers, _list_states(observations), "<>")
    return [_make_slope(layer.read, value, op, cells) for layer, value, op in options]


def list_relatives(plane: Plane, observations: Observations, most: int | None) -> Iterator[Plane]:
    """Planes too many to try at first, for which one may stand in.

    A share's are distances, and windows of about its size in any shape, up to a radius. A slope's
    may include level ground, and are over each of the smallest neighborhoods.
    """
    dims, values = observations.dims, observations.states.values
    match plane.expr:
        case Apply("/", (Count((State(value),), Neighborhood(radius=radius)), _)):
            for it in values if len(values) == 2 else [value]:
                yield Plane(Read(f"distance {it}", None), Distance(_test(it)), "distance")
            radii = range(max(2, 2 * radius // 3), min(3 * radius // 2, most or 2 * radius) + 1)
            shapes = _SHAPES if dims > 1 else _SHAPES[:1]
            for r, shape, centre in product(radii, shapes, (False, True)):
                if _fits(observations, r):
                    yield _make_share(value, Neighborhood(shape, dims, r, centre))
        case Reduce(_, (Apply("and", (Apply(_, (_, State(value))), Apply(op, (_, height)))),)):
            assert isinstance(height, Read)
            smallest = list_standard_neighborhoods(make_box_window(1, dims), dims)
            for relation, cells in product((op[0], op[0] + "="), smallest):
                yield _make_slope(height, value, relation, cells)


def _list_states(observations: Observations) -> tuple[int, ...]:
    """Of two states, one says it all."""
    values = observations.states.values
    return values[len(values) <= 2 : _STATES]


def _list_steps(times: slice) -> np.ndarray:
    return np.arange(times.start, times.stop).reshape(-1, 1, 1, 1)


def _fits(observations: Observations, radius: int) -> bool:
    sides = (side for run in observations.runs for side in run.cells.shape[-observations.dims :])
    return 2 * radius < min(sides)


def _test(value: int) -> Expr:
    return Member(SELF, ((State(value), State(value)),))


def _make_share(value: int, cells: Neighborhood) -> Plane:
    """The share of a wide window that is in one state."""
    read = Read(f"share {value} {cells.shape} {cells.radius} {cells.centre}", None)
    return Plane(read, apply("/", make_count(value, cells), cells.size), "wide window")


def _make_slope(height: Read, value: int, op: str, cells: Neighborhood) -> Plane:
    """The neighbors in a state at which a given layer stands in some relation to the cell's own."""
    test = apply("and", apply("==", OTHER, State(value)), apply(op, Other(height), height))
    read = Read(f"slope {height.plane} {op} {value} {cells.shape}", (0, cells.size))
    return Plane(read, Reduce("count", (test,), cells), "slope")

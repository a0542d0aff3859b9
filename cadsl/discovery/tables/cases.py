"""Cases: a cell's surroundings paired with its next state, and conditions evaluated on them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache, reduce

import numpy as np
from numpy.lib.stride_tricks import as_strided

from cadsl.model.core.evaluate import operate
from cadsl.model.expr import (
    Apply,
    Cell,
    Count,
    Expr,
    Let,
    Match,
    Member,
    Param,
    Read,
    State,
    Sum,
    walk,
)
from cadsl.model.neighborhood import Neighborhood, Offset, list_images, make_offset

Window = tuple[Cell, ...]
"""The cells that a case records."""

_CACHED_VALUES = 1 << 26
"""The values of conditions kept for one list of cases, which bounds their memory."""

_COPIES_PER_PICK = 16
"""So many cells of a view are copied in the time that it takes to locate one."""


@dataclass(frozen=True, eq=False)
class Cases:
    """State indices in each cell of a window, and the index that the centre took next.

    All arrays have one shape. `weights` says how many observations each case stands for, if not
    one. Conditions are expressions over indices, and `states` is the number of states. They may
    also read `planes`, which hold whatever else is known of each centre, such as a layer.
    """

    columns: Mapping[Cell, np.ndarray]
    outcomes: np.ndarray
    states: int
    dims: int
    weights: np.ndarray | None = None
    planes: Mapping[Read, np.ndarray] = field(default_factory=dict)
    _values: dict[Expr, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return self.outcomes.size

    @property
    def window(self) -> Window:
        """The cells recorded."""
        return tuple(self.columns)

    def select(self, selection: np.ndarray | slice | tuple[np.ndarray, ...]) -> "Cases":
        """The cases that a mask or an index picks."""
        return Cases(
            {cell: column[selection] for cell, column in self.columns.items()},
            self.outcomes[selection],
            self.states,
            self.dims,
            None if self.weights is None else self.weights[selection],
            {read: plane[selection] for read, plane in self.planes.items()},
        )

    def gather(self, places: np.ndarray) -> "Cases":
        """The list of the cases of a slab at some flat positions."""
        if len(places) * _COPIES_PER_PICK > len(self):
            return self._take(lambda view: view.ravel().take(places))
        index = np.unravel_index(places, self.outcomes.shape)

        @cache
        def measure_distances(strides: tuple[int, ...]) -> np.ndarray:
            return reduce(np.add, map(np.multiply, index, strides))

        def pick(view: np.ndarray) -> np.ndarray:
            """One index into the view's memory is several times faster than five."""
            extent = 1 + np.dot(np.subtract(view.shape, 1), view.strides)
            return as_strided(view, (extent,), (1,))[measure_distances(view.strides)]

        return self._take(lambda view: pick(view) if view.itemsize == 1 else view[index])

    def _take(self, pick: Callable[[np.ndarray], np.ndarray]) -> "Cases":
        columns = {cell: pick(column) for cell, column in self.columns.items()}
        planes = {read: pick(plane) for read, plane in self.planes.items()}
        return Cases(columns, pick(self.outcomes), self.states, self.dims, planes=planes)

    def evaluate(self, expr: Expr) -> np.ndarray:
        """An expression's value in each case; a constant has no axes."""
        if expr not in self._values:
            if len(self._values) * len(self) > _CACHED_VALUES:
                self._values.clear()
            self._values[expr] = self._compute(expr)
        return self._values[expr]

    def evaluate_outcome(self, outcome: Expr) -> np.ndarray:
        """The state that a clause's outcome gives in each case. An outside cell gives the first."""
        values = self.evaluate(outcome)
        return self._zero_outside(values) if isinstance(outcome, Cell) else values

    def _compute(self, expr: Expr) -> np.ndarray:
        match expr:
            case Cell():
                return self.columns[expr]
            case Read():
                return self.planes[expr]
            case State(value) | Param(_, value):
                return np.asarray(value)
            case Let(_, body):
                return self.evaluate(body)
            case Sum(cells):
                return self._add_up(cells, self.states - 1, self._zero_outside)
            case Count(targets, cells):
                wanted = [self.evaluate(target).astype(np.uint8) for target in targets]
                return self._add_up(cells, 1, lambda column: _is_any(column, wanted))
            case Member(value, ranges):
                level = self.evaluate(value)
                return _any(
                    [(self.evaluate(a) <= level) & (level <= self.evaluate(b)) for a, b in ranges]
                )
            case Match():
                return self._match(expr)
        compares = isinstance(expr, Apply) and expr.op in ("==", "!=")
        return operate(expr, [self._evaluate_operand(child, compares) for child in expr.children])

    def _evaluate_operand(self, expr: Expr, compares: bool) -> np.ndarray:
        """As `relabel` has it, an outside cell equals no state and is 0 in arithmetic."""
        values = self.evaluate(expr) if compares else self.evaluate_outcome(expr)
        if values.dtype == np.float32:  # the engine widens a real layer too
            return values.astype(np.float64)
        return values.astype(np.int32) if values.itemsize < 4 else values

    def _zero_outside(self, column: np.ndarray) -> np.ndarray:
        """Indices, with 0 for outside cells."""
        return column if self.states > 255 else column * (column < self.states)

    def _add_up(
        self, cells: Neighborhood, top: int, score: Callable[[np.ndarray], np.ndarray]
    ) -> np.ndarray:
        low, high = cells.weight_range
        narrow = np.uint8 if low == 0 and high * top < 256 else np.int32
        total = np.zeros(self.outcomes.shape, narrow)
        for cell, weight in zip(list_cells(cells), cells.weights.values(), strict=True):
            scores = score(self.columns[cell]).view(np.uint8)
            total += scores if weight == 1 else scores * narrow(weight)
        return total

    def _match(self, pattern: Match) -> np.ndarray:
        found = np.zeros(self.outcomes.shape, bool)
        for image in list_images(
            (place for place, _ in pattern.cells), pattern.symmetry, self.dims
        ):
            pairs = zip(image, pattern.cells, strict=True)
            found |= np.all([_is_any(self.columns[Cell(p)], ok) for p, (_, ok) in pairs], axis=0)
        return found


def _any(tests: Sequence[np.ndarray]) -> np.ndarray:
    return tests[0] if len(tests) == 1 else np.any(tests, axis=0)


def _is_any(column: np.ndarray, wanted: Sequence[np.ndarray | int]) -> np.ndarray:
    return _any([column == state for state in wanted])


def join_cases(parts: Sequence[Cases]) -> Cases:
    """Several lists of cases as one, over the cells that they all record."""
    first = parts[0]
    if len(parts) == 1:
        return first
    weights = None
    if any(part.weights is not None for part in parts):
        weights = np.concatenate([expand_weights(part) for part in parts])
    shared = [cell for cell in first.columns if all(cell in part.columns for part in parts)]
    columns = {cell: np.concatenate([part.columns[cell] for part in parts]) for cell in shared}
    outcomes = np.concatenate([part.outcomes for part in parts])
    planes = {read: np.concatenate([part.planes[read] for part in parts]) for read in first.planes}
    return Cases(columns, outcomes, first.states, first.dims, weights, planes)


def expand_weights(cases: Cases) -> np.ndarray:
    """Each case's weight, spelled out."""
    return np.ones(cases.outcomes.shape) if cases.weights is None else cases.weights


@lru_cache(maxsize=1024)
def list_cells(neighborhood: Neighborhood) -> Window:
    """The cells of a neighborhood, in reading order."""
    return tuple(Cell(place) for place in neighborhood.weights)


def make_box_window(radius: int, dims: int) -> Window:
    """Every cell within `radius` of the centre along each axis."""
    return list_cells(Neighborhood("box", dims, radius, centre=True))


def find_window(exprs: Sequence[Expr], dims: int) -> Window:
    """The cells that expressions read, in reading order, with those of earlier frames last."""
    cells: set[Cell] = set()
    for node in walk(exprs):
        match node:
            case Cell():
                cells.add(node)
            case Count(_, neighborhood) | Sum(neighborhood):
                cells.update(list_cells(neighborhood))
            case Match(listed, symmetry):
                for image in list_images((place for place, _ in listed), symmetry, dims):
                    cells.update(map(Cell, image))
    return tuple(sorted(cells, key=lambda cell: (cell.plane != "state", cell.offset[::-1])))


def find_reach(window: Window) -> Offset:
    """How far a window looks along each axis."""
    return make_offset(*(max((abs(c.offset[a]) for c in window), default=0) for a in range(3)))

"""The conditions that people write: counts and sums over natural neighborhoods.

`Catalog` offers those that suit some cases. `list_usual_conditions` has the families of rules that
people study, for when noise, holes or gaps keep the conditions from being read off the data.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import combinations, product

import numpy as np

from cadsl.discovery.conditions.arrangements import make_arrangement_class
from cadsl.discovery.conditions.scoring import Conditions, Scorer
from cadsl.discovery.tables.cases import Window, list_cells
from cadsl.model.expr import SELF, Cell, Count, Expr, State, Sum, apply
from cadsl.model.neighborhood import CENTRE, Neighborhood, Offset, Shape, list_images, make_offset

_STATES_COUNTED, _STATES_POOLED, _STATES_TRIED = 4, 10, 16
"""How many states get a count of their own, are tried in sets, and are tried at all."""

_FAMILY_STATES, _FAMILY_PATTERNS = 8, 256
"""In the usual families: the states that are counted, and the arrangements that are listed."""

_SHAPES: tuple[Shape, ...] = ("box", "diamond", "disc", "hex")


@lru_cache(maxsize=64)
def list_standard_neighborhoods(window: Window, dims: int) -> tuple[Neighborhood, ...]:
    """The distinct named shapes that fit in a window, smallest radius first, centre left out."""
    shapes = _SHAPES if dims == 2 else _SHAPES[:2]
    radii = range(1, _find_radius(window) + 1)
    return _drop_duplicates(window, [Neighborhood(s, dims, r) for r, s in product(radii, shapes)])


@lru_cache(maxsize=64)
def list_other_neighborhoods(window: Window, dims: int) -> tuple[Neighborhood, ...]:
    """Orbits under the lattice's symmetries, rings, rows, crosses and one-sided blocks."""
    places = [cell.offset for cell in window if cell.plane == "state" and cell.offset != CENTRE]
    groups: list[Sequence[Offset]] = []
    for r in range(1, _find_radius(window) + 1):
        near = [p for p in places if max(map(abs, p)) <= r]
        ring = [p for p in near if max(map(abs, p)) == r]
        groups.append(ring)
        groups.append([p for p in near if p.count(0) == 2])
        groups.append([p for p in near if len(set(map(abs, p[:dims]))) == 1])
        groups.append([p for p in near if abs(p[0] + p[1]) <= r])
        for axis in range(dims):
            groups.append([p for p in near if p[axis] and p.count(0) == 2])
            if r == 1 or dims == 1:
                groups += [[p for p in near if p[axis] * side > 0] for side in (-1, 1)]
        if r <= 2:
            groups += [[image[0] for image in list_images([p], "isotropic", dims)] for p in ring]
    standard = list_standard_neighborhoods(window, dims)
    listed = [Neighborhood.of(group) for group in groups if len(group) > 1]
    return _drop_duplicates(window, [*standard, *listed])[len(standard) :]


def _find_radius(window: Window) -> int:
    return max(abs(part) for cell in window for part in cell.offset)


def _drop_duplicates(window: Window, shapes: Sequence[Neighborhood]) -> tuple[Neighborhood, ...]:
    found: dict[Window, Neighborhood] = {}
    for shape in shapes:
        found.setdefault(list_cells(shape), shape)
    inside = set(window)
    return tuple(shape for cells, shape in found.items() if inside.issuperset(cells))


def name_neighborhood(neighborhood: Neighborhood, dims: int) -> Neighborhood:
    """The named shape with just these cells and weights, or else the neighborhood itself."""
    radius, centre = max(neighborhood.reach), CENTRE in neighborhood.weights
    if radius and all(weight == 1 for weight in neighborhood.weights.values()):
        for shape in _SHAPES if dims == 2 else _SHAPES[:2]:
            standard = Neighborhood(shape, dims, radius, centre)
            if standard.size == neighborhood.size and standard.weights == neighborhood.weights:
                return standard
    return neighborhood


def with_centre(neighborhood: Neighborhood, dims: int) -> Neighborhood:
    """The same cells and the centre."""
    return name_neighborhood(Neighborhood.of({**neighborhood.weights, make_offset(): 1}), dims)


def make_total(neighborhood: Neighborhood, states: int) -> Count | Sum:
    """The sum of the indices, which with two states and no weights reads better as a count."""
    is_count = states == 2 and all(weight == 1 for _, weight in neighborhood.cells)
    return make_count(1, neighborhood) if is_count else Sum(neighborhood)


def make_count(state: int, neighborhood: Neighborhood) -> Count:
    """The neighbors in one state."""
    return Count((State(state),), neighborhood)


class Catalog:
    """The natural conditions for a list of cases."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer
        cases = scorer.cases
        self.own: Conditions = (SELF,) if SELF in cases.columns else ()
        self.standard = list_standard_neighborhoods(cases.window, cases.dims)
        self.other = list_other_neighborhoods(cases.window, cases.dims)
        self.targets = self._choose_targets()

    def _choose_targets(self) -> list[tuple[Expr, ...]]:
        """What is worth counting: a state, a set of states, or one next to the cell's own.

        Those that tell most in the smallest neighborhood are kept.
        """
        k = self.scorer.cases.states
        shapes = self.standard or self.other
        if k == 2 or not shapes:
            return []

        def bits(states: tuple[Expr, ...]) -> float:
            return self.scorer((*self.own, Count(states, shapes[0]))).bits

        def as_set(states: Iterable[int]) -> tuple[Expr, ...]:
            return tuple(map(State, sorted(states)))

        def set_bits(states: set[int]) -> float:
            return bits(as_set(states))

        cases = self.scorer.cases
        common = np.argsort(-np.bincount(cases.outcomes, minlength=k), kind="stable").tolist()
        tried = list(dict.fromkeys([*range(1, min(k, _STATES_POOLED)), 0, *common]))
        ranked = sorted(tried[:_STATES_TRIED], key=lambda state: bits((State(state),)))
        self.scorer(self.own)
        if k > _STATES_TRIED and not self.scorer.has_signal:
            return [(State(ranked[0]),), *([(_step_state("+", k),)] if self.own else [])]
        spans = combinations([*range(1, min(k, _STATES_POOLED)), k], 2)
        chosen = min((set(range(*span)) for span in spans), key=set_bits)
        for state in (state for state in ranked[:_STATES_POOLED] if state):
            chosen = min(chosen, chosen ^ {state} or chosen, key=set_bits)
        targets = [*((State(state),) for state in ranked[:_STATES_COUNTED]), as_set(chosen)]
        if self.own:
            targets += [(SELF,), *((_step_state(op, k),) for op in "+-")]
        return sorted(dict.fromkeys(targets), key=bits)[:_STATES_COUNTED]

    def list_totals(self, neighborhood: Neighborhood) -> list[Expr]:
        """The sum and the counts of one neighborhood."""
        counts = [Count(states, neighborhood) for states in self.targets]
        return [make_total(neighborhood, self.scorer.cases.states), *counts]

    def list_conditions(self) -> list[Expr]:
        """Every natural condition."""
        return [
            *self.own,
            *(c for shape in self.standard + self.other for c in self.list_totals(shape)),
        ]

    def list_rules(self, neighborhood: Neighborhood) -> Iterator[Conditions]:
        """The totalistic and outer-totalistic sets of conditions of one neighborhood."""
        cases = self.scorer.cases
        for condition in self.list_totals(neighborhood):
            yield (*self.own, condition)
        if self.own:
            yield (make_total(with_centre(neighborhood, cases.dims), cases.states),)
        if 2 < cases.states <= 6:
            yield (
                *self.own,
                *(make_count(state, neighborhood) for state in range(1, cases.states)),
            )


def _step_state(op: str, states: int) -> Expr:
    """The state after the cell's own in a cycle, or the one before."""
    return apply("%", apply(op, SELF, 1), states)


def list_usual_shapes(dims: int, radius: int | None = None) -> list[Neighborhood]:
    """The neighborhoods of the usual families, smallest first, within a radius if one is given."""
    named: dict[int, list[tuple[Shape, int]]] = {
        1: [("box", 1), ("box", 2), ("box", 3)],
        2: [("diamond", 1), ("box", 1), ("hex", 1), ("diamond", 2), ("box", 2)],
        3: [("diamond", 1), ("box", 1)],
    }
    return [Neighborhood(shape, dims, r) for shape, r in named[dims] if r <= (radius or r)]


def list_usual_conditions(states: int, dims: int, radius: int | None = None) -> list[Conditions]:
    """Counts, sums and whole patterns over the usual shapes, the smallest shape first."""
    return [c for shape in list_usual_shapes(dims, radius) for c in _list_families(shape, states)]


def list_gap_conditions(states: int, dims: int, radius: int | None = None) -> list[Conditions]:
    """The usual ones, plain totals and, on a line, every window that holds the cell itself."""
    options = list_usual_conditions(states, dims, radius)
    if states > 2:
        options += [(Sum(with_centre(shape, dims)),) for shape in list_usual_shapes(dims, radius)]
    for width in range(2 if states > 2 else 3, 9):
        if dims == 1 and states**width <= _FAMILY_PATTERNS:
            starts = [x for x in range(1 - width, 1) if max(-x, x + width - 1) <= (radius or width)]
            options += [tuple(Cell(make_offset(x + i)) for i in range(width)) for x in starts]
    return options


def list_forecast_families(shape: Neighborhood, states: int) -> list[Conditions]:
    """The usual families of a shape, and those that only a few examples leave worth weighing."""
    whole = with_centre(shape, shape.dims)
    families = [*_list_families(shape, states), (make_total(whole, states),)]
    families.append((SELF, make_total(shape, states)))
    if states > 2:
        families.append((apply("%", Sum(whole), states),))
        families += [(make_count(state, whole),) for state in range(min(states, _FAMILY_STATES))]
    if shape.dims == 1:
        families.append((SELF, *list_cells(shape)))
    return list(dict.fromkeys(families))


def _list_families(shape: Neighborhood, states: int) -> Iterator[Conditions]:
    counts = [make_count(state, shape) for state in range(min(states, _FAMILY_STATES))]
    if (states, shape.size) != (2, 2):
        yield SELF, counts[1]
    if states > 2:
        yield from ((SELF, other) for other in (counts[0], *counts[2:]))
        yield SELF, Sum(shape)
        yield SELF, Count((_step_state("+", states),), shape)
        yield SELF, *counts[1:]
    if states ** (shape.size + 1) <= _FAMILY_PATTERNS:
        yield SELF, *list_cells(shape)
    elif states == 2 and shape == Neighborhood("box", 2, 1):
        yield SELF, make_arrangement_class(tuple(shape.weights), "isotropic", 2, 2)

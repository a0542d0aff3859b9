"""The conditions and edges of the families of rules that people study.

They are where a search starts when noise, holes or gaps keep the conditions from being read off
the data.
"""

from collections.abc import Iterator, Mapping

from cadsl.discovery.conditions.catalog import make_count, with_centre
from cadsl.discovery.conditions.relevant_cells import make_arrangement_class
from cadsl.discovery.conditions.scoring import Conditions
from cadsl.discovery.data.boundaries import format_edge
from cadsl.discovery.data.cases import list_cells
from cadsl.discovery.data.observations import Observations
from cadsl.model.expr import SELF, Cell, Count, Sum, apply
from cadsl.model.grid import Edge
from cadsl.model.neighborhood import Neighborhood, make_offset

_MOST_COUNTED_STATES = 8
_MOST_PATTERNS = 256
_NEAR_BITS = 10.0


def list_usual_conditions(observations: Observations) -> list[Conditions]:
    """Counts, sums and whole patterns of the named shapes, the smallest shape first."""
    states = len(observations.states)
    return [c for shape in _list_shapes(observations.dims) for c in _list_conditions(shape, states)]


def list_gap_conditions(observations: Observations) -> list[Conditions]:
    """The usual ones, plain totals and, on a line, every window that holds the cell itself."""
    states, dims = len(observations.states), observations.dims
    options = list_usual_conditions(observations)
    if states > 2:
        options += [(Sum(with_centre(shape, dims)),) for shape in _list_shapes(dims)]
    for width in range(2 if states > 2 else 3, 9):
        if dims == 1 and states**width <= _MOST_PATTERNS:
            options += [
                tuple(Cell(make_offset(x + i)) for i in range(width)) for x in range(1 - width, 1)
            ]
    return options


def _list_shapes(dims: int) -> list[Neighborhood]:
    if dims == 1:
        return [Neighborhood("box", 1, radius) for radius in (1, 2, 3)]
    shapes = [Neighborhood("diamond", dims, 1), Neighborhood("box", dims, 1)]
    if dims == 2:
        shapes += [Neighborhood("hex", 2, 1)]
        shapes += [Neighborhood("diamond", 2, 2), Neighborhood("box", 2, 2)]
    return shapes


def _list_conditions(shape: Neighborhood, states: int) -> Iterator[Conditions]:
    counts = [make_count(state, shape) for state in range(min(states, _MOST_COUNTED_STATES))]
    if (states, shape.size) != (2, 2):
        yield SELF, counts[1]
    if states > 2:
        yield from ((SELF, other) for other in (counts[0], *counts[2:]))
        yield SELF, Sum(shape)
        yield SELF, Count((apply("%", apply("+", SELF, 1), states),), shape)
        yield SELF, *counts[1:]
    if states ** (shape.size + 1) <= _MOST_PATTERNS:
        yield SELF, *list_cells(shape)
    elif states == 2 and shape == Neighborhood("box", 2, 1):
        yield SELF, make_arrangement_class(tuple(shape.weights), "isotropic", 2, 2)


def choose_usual_edge(
    bits: Mapping[Edge | None, float], axis: int
) -> tuple[Edge | None, list[str]]:
    """The first edge that comes near the fewest bits, and a doubt if others do too.

    None, which stands for a crop, is taken only if no edge comes near it.
    """
    near = [edge for edge in bits if edge and bits[edge] < min(bits.values()) + _NEAR_BITS]
    if len(near) < 2:
        return next(iter(near), None), []
    taken, *others = map(format_edge, near)
    doubt = f"The edges along {'xyz'[axis]} are taken as {taken}, but {', '.join(others)} would do."
    return near[0], [doubt]

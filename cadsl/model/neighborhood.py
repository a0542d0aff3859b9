"""Sets of offsets with weights, and the symmetries of the lattice.

An offset is always `(dx, dy, dz)`, with zeros on the axes that a grid lacks. x grows rightward
and y downward.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations, product
from math import isqrt
from operator import itemgetter
from typing import Any, Literal, NamedTuple

from cadsl.model import limits

Offset = tuple[int, int, int]
Shape = Literal["box", "diamond", "disc", "hex", "cells"]
Weight = Any
"""A whole number or, in a kernel that only layered programs read, a real one."""
CENTRE: Offset = (0, 0, 0)
ELEMENTARY_CELLS: list[Offset] = [(-1, 0, 0), CENTRE, (1, 0, 0)]


def make_offset(*parts: int) -> Offset:
    """The offset with these leading components."""
    dx, dy, dz = (*map(int, parts), 0, 0, 0)[:3]
    return dx, dy, dz


def negate_offset(place: Offset) -> Offset:
    """The offset that leads back."""
    return make_offset(*(-part for part in place))


def add_offsets(place: Offset, by: Offset) -> Offset:
    """The sum of two offsets."""
    return place[0] + by[0], place[1] + by[1], place[2] + by[2]


def find_reach(places: Iterable[Offset]) -> Offset:
    """The greatest distance from the centre along each axis."""
    listed = [CENTRE, *places]
    return make_offset(*(max(map(abs, set(map(itemgetter(axis), listed)))) for axis in range(3)))


def reading_order(place: Offset) -> Offset:
    """A sort key that puts offsets slice by slice, row by row, left to right."""
    return place[2], place[1], place[0]


class Span(NamedTuple):
    """The cells from `first` to `last` inclusive along x in one row, all of one weight."""

    first: int
    last: int
    dy: int
    dz: int
    weight: int


@dataclass(frozen=True)
class Neighborhood:
    """A shape of some radius, or listed `cells` with weights.

    Shapes stay shapes so that a radius of 500 costs no more than its rows. `box` is Moore's,
    `diamond` is von Neumann's, `disc` holds the cells within radius + 1/2, and `hex` is the box
    without its north-east and south-west corners.
    """

    shape: Shape
    dims: int = 0
    radius: int = 0
    centre: bool = False
    cells: tuple[tuple[Offset, Weight], ...] = ()

    def __post_init__(self) -> None:
        limits.RADIUS.check(max(self.reach))
        limits.NEIGHBORS.check((2 * self.radius + 1) ** self.dims)

    @classmethod
    def of(cls, cells: Iterable[Offset] | Mapping[Offset, Weight]) -> "Neighborhood":
        """Listed offsets, each of weight 1 unless a mapping says otherwise."""
        weights = cells if isinstance(cells, Mapping) else dict.fromkeys(cells, 1)
        listed = [(place, _simplify(weight)) for place, weight in weights.items() if weight]
        return cls("cells", cells=tuple(sorted(listed, key=lambda cell: reading_order(cell[0]))))

    def __hash__(self) -> int:
        """Of a sample of the cells, since every node that holds a large kernel is hashed."""
        return hash((self.shape, self.radius, self.cells[:: len(self.cells) // 256 + 1]))

    @cached_property
    def reach(self) -> Offset:
        """The greatest distance from the centre along each axis."""
        if self.shape != "cells":
            return make_offset(*[self.radius] * self.dims)
        return find_reach(self.weights)

    @cached_property
    def spans(self) -> tuple[Span, ...]:
        """The cells as runs along x, in reading order."""
        if self.shape == "cells":
            return tuple(Span(dx, dx, dy, dz, weight) for (dx, dy, dz), weight in self.cells)
        _, ry, rz = self.reach
        spans = []
        for dz, dy in product(range(-rz, rz + 1), range(-ry, ry + 1)):
            first, last = self._find_row_ends(dy, dz)
            parts = [(first, last)] if self.centre or dy or dz else [(first, -1), (1, last)]
            spans += [Span(a, b, dy, dz, 1) for a, b in parts if a <= b]
        return tuple(spans)

    def _find_row_ends(self, dy: int, dz: int) -> tuple[int, int]:
        r = half = self.radius
        if self.shape == "hex":
            return max(-r, dy - r), min(r, dy + r)
        if self.shape == "diamond":
            half = r - abs(dy) - abs(dz)
        elif self.shape == "disc":
            room = r * r + r - dy * dy - dz * dz
            half = isqrt(room) if room >= 0 else -1
        return -half, half

    @cached_property
    def weights(self) -> dict[Offset, int]:
        """Every offset with its weight, in reading order."""
        if self.shape == "cells":
            return dict(self.cells)
        return {
            (dx, span.dy, span.dz): span.weight
            for span in self.spans
            for dx in range(span.first, span.last + 1)
        }

    @cached_property
    def size(self) -> int:
        """The number of cells."""
        return len(self.cells) or sum(span.last - span.first + 1 for span in self.spans)

    @cached_property
    def weight_range(self) -> tuple[int, int]:
        """The sum of the negative weights and the sum of the positive ones."""
        totals = [weight for _, weight in self.cells] or [self.size]
        return sum(t for t in totals if t < 0), sum(t for t in totals if t > 0)

    @cached_property
    def is_real(self) -> bool:
        """Whether some weight is no whole number."""
        return any(isinstance(weight, float) for _, weight in self.cells)

    def shift(self, by: Offset) -> "Neighborhood":
        """The same cells, moved."""
        return Neighborhood.of({add_offsets(place, by): w for place, w in self.weights.items()})


def _simplify(weight: Weight) -> Weight:
    return int(weight) if weight == int(weight) else float(weight)


Symmetry = Literal["none", "mirror", "rotate", "isotropic"]


def list_images(
    places: Iterable[Offset], symmetry: Symmetry, dims: int
) -> list[tuple[Offset, ...]]:
    """The distinct images of a list of offsets under a symmetry group, the list itself first.

    `mirror` swaps left and right, `rotate` has the quarter turns, and `isotropic` has every
    rotation and reflection of the square or cubic lattice.
    """
    places = tuple(places)
    found: dict[tuple[Offset, ...], None] = {}
    for axes, signs in product(permutations(range(dims)), product((1, -1), repeat=dims)):
        swaps = sum(a > b for i, a in enumerate(axes) for b in axes[i + 1 :])
        allowed = {
            "none": not swaps and -1 not in signs,
            "mirror": not swaps and -1 not in signs[1:],
            "rotate": (swaps + signs.count(-1)) % 2 == 0,
            "isotropic": True,
        }
        if allowed[symmetry]:
            moves = list(zip(axes, signs, strict=True))
            found[tuple(make_offset(*(p[a] * sign for a, sign in moves)) for p in places)] = None
    return list(found)

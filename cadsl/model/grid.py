"""Grids and their edges."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Literal

from cadsl.model import limits
from cadsl.model.errors import CadslError
from cadsl.model.neighborhood import CENTRE, Offset, make_offset
from cadsl.model.states import States


@dataclass(frozen=True)
class Edge:
    """What lies past both ends of an axis. `state` is the value there if the edge is fixed.

    `reflect` mirrors the grid, repeating the edge cell. Past a corner of two fixed edges, the
    later axis decides.
    """

    kind: Literal["periodic", "fixed", "reflect", "infinite"] = "periodic"
    state: int | None = None


@dataclass(frozen=True)
class Grid:
    """A size and an edge for each axis, x first. A size of 0 is left to the start or a default."""

    size: tuple[int, ...]
    edges: tuple[Edge, ...]

    def __post_init__(self) -> None:
        if not 1 <= len(self.size) <= 3:
            raise CadslError(f"a grid has 1 to 3 dimensions, not {len(self.size)}")
        if len(self.edges) != len(self.size):
            raise CadslError(f"a grid of {len(self.size)} axes cannot have {len(self.edges)} edges")
        limits.GRID_SIDE.check(max(self.size))
        limits.CELLS.check(prod(self.size))

    @classmethod
    def periodic(cls, *size: int) -> "Grid":
        """A ring or torus."""
        return cls(size, (Edge(),) * len(size))

    @property
    def dims(self) -> int:
        """The number of axes."""
        return len(self.size)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one frame as users see it: `[x]`, `[y, x]` or `[z, y, x]`."""
        return self.size[::-1]

    @property
    def volume(self) -> tuple[int, ...]:
        """The shape of one frame as engines see it: `[z, y, x]`."""
        return pad_shape(self.shape)

    @cached_property
    def is_infinite(self) -> bool:
        """Whether any axis is unbounded."""
        return any(edge.kind == "infinite" for edge in self.edges)


@dataclass(frozen=True)
class Box:
    """A part of a grid: the x, y and z of its first cell, and its size along each."""

    corner: Offset
    size: Offset

    @classmethod
    def of_shape(cls, shape: Sequence[int]) -> "Box":
        """The box at the origin that an array `[..., z, y, x]` fills."""
        return cls(CENTRE, make_offset(*shape[::-1]))

    def join(self, other: "Box | None") -> "Box":
        """The smallest box around both."""
        boxes = (self, other or self)
        low = [min(box.corner[axis] for box in boxes) for axis in range(3)]
        high = [max(box.corner[axis] + box.size[axis] for box in boxes) for axis in range(3)]
        return Box(make_offset(*low), make_offset(*(b - a for a, b in zip(low, high, strict=True))))


def mark_axes(edges: Sequence[Edge], kind: str) -> Offset:
    """For x, y and z, 1 if the grid has that axis with this kind of edge, and otherwise 0."""
    return make_offset(*(edge.kind == kind for edge in edges))


def list_edge_indices(edges: Sequence[Edge], states: States) -> tuple[int, ...]:
    """The state index past each edge, where that shows no cell of the grid."""
    return tuple(0 if edge.state is None else states.index(edge.state) for edge in edges)


def pad_shape(shape: Sequence[int]) -> tuple[int, ...]:
    """The shape of a frame of 1 to 3 axes as `[z, y, x]`, with 1 for each axis that it lacks."""
    return (1, 1, *shape)[-3:]


def format_size(size: Sequence[int]) -> str:
    """A size as users write it, such as `64x32`."""
    return "x".join(map(str, size))

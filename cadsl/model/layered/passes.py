"""What a back end executes for a layered program: passes over named planes.

Expressions in a pass hold only `Const`, `Apply`, `Table`, `Read`, `Convolve`, `Coordinate` and
`Draw`. `find_bounds` says which nodes are whole, and how large they get. Whole nodes are exact on
every back end. The reference computes real ones in float64, and rounds to float32 when it stores a
layer. `cadsl.engine.layered.execution` is the definition.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from cadsl.model.expr import FALSE, Convolve, Draw, Expr, Read, walk
from cadsl.model.layer import Layer
from cadsl.model.neighborhood import Offset

STATE, PREVIOUS_STATE, ALLOCATION = "@state", "@previous", "@allocation"
"""The planes of state indices, of those a step before, and of rule indices."""

CHANCE = "@chance{}"
"""The layer in which `lower_chances` leaves the chance of a state index."""

FAR = (1 << 31) - 1
"""The squared distance to a cell that is nowhere."""

Writes = tuple[tuple[str, Expr], ...]
"""New values, by the name of their plane."""


@dataclass(frozen=True)
class Buffer:
    """A plane: a number for each cell, whole within `bounds` or else real.

    Past a fixed edge of axis i it holds `fills[i]`, the later axis deciding at a corner. A plane is
    one of the three above, or a `layer`, or scratch, which each step writes before it reads. A
    `uniform` plane has one value for each sample.
    """

    name: str
    bounds: tuple[int, int] | None
    fills: tuple[int | float, ...]
    layer: Layer | None = None
    uniform: bool = False

    @property
    def read(self) -> Read:
        """The plane's value at the cell itself."""
        return Read(self.name, self.bounds)


@dataclass(frozen=True)
class Assign:
    """All cells at once compute new values from the planes as they stand, then store them."""

    writes: Writes


Gathering = Literal["total", "max", "min", "argmax", "distance", "clusters", "largest_cluster"]


@dataclass(frozen=True)
class Gather:
    """A scratch plane that depends on the whole of each sample's `source` plane.

    - `total`, `max`, `min`: the sum, the greatest or the least value, as a uniform plane.
    - `argmax`: 1 at the first cell in reading order that has the greatest value, and 0 elsewhere.
    - `distance`: the squared Euclidean distance to the nearest cell that is not 0, across periodic
      edges too, and at most `FAR`.
    - `clusters`, `largest_cluster`: how many groups of such cells are joined by `offsets`, and the
      size of the largest, as a uniform plane. Only measures have these two.
    """

    target: str
    op: Gathering
    source: str
    offsets: tuple[Offset, ...] = ()


@dataclass(frozen=True)
class SweepPass:
    """Cells take turns, in the order that `draw_sweep_order` gives for `stage`.

    Each computes all its values from the planes as they then stand, and stores `writes`. If its
    `direction` is i > 0, it then stores `sent` in the cell at `offsets[i - 1]`, which is on the
    grid once periodic axes wrap.
    """

    stage: int
    writes: Writes
    direction: Expr = FALSE
    offsets: tuple[Offset, ...] = ()
    sent: Writes = ()


@dataclass(frozen=True)
class Repeat:
    """Passes taken again until a round leaves all `watched` planes of a sample as they were.

    In round n, counted from 0, a `Draw` takes its numbers from `stream + (n << 32)`. A sample that
    has come to rest stays so. `rule` is the name to blame if one never does.
    """

    passes: tuple["Pass", ...]
    watched: tuple[str, ...]
    rule: str


Pass = Assign | Gather | SweepPass | Repeat


@dataclass(frozen=True, eq=False)
class Procedure:
    """One step: the passes in order, and every plane that they name."""

    buffers: dict[str, Buffer]
    passes: tuple[Pass, ...]

    @cached_property
    def nodes(self) -> list[Expr]:
        """Every distinct node of every expression."""
        return walk(list_expressions(self.passes))

    @cached_property
    def inputs(self) -> frozenset[str]:
        """The planes that some expression reads."""
        return frozenset(node.plane for node in self.nodes if isinstance(node, Read | Convolve))

    @cached_property
    def is_random(self) -> bool:
        """Whether some expression draws random numbers."""
        return any(isinstance(node, Draw) for node in self.nodes)


def list_passes(passes: Sequence[Pass]) -> Iterator[Assign | Gather | SweepPass]:
    """Some passes, with those within a `Repeat` in its place."""
    for one in passes:
        yield from list_passes(one.passes) if isinstance(one, Repeat) else [one]


def list_expressions(passes: Sequence[Pass]) -> Iterator[Expr]:
    """The expressions of some passes, those within a `Repeat` included."""
    for one in list_passes(passes):
        match one:
            case Assign(writes):
                yield from (value for _, value in writes)
            case SweepPass(_, writes, direction, _, sent):
                yield from (direction, *(value for _, value in writes + sent))

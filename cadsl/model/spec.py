"""A spec: one automaton with its start, its tasks and what is expected of it."""

from dataclasses import dataclass, field

from cadsl.model.arrays import FrozenArray
from cadsl.model.automaton import Automaton
from cadsl.model.cells.pattern import Pattern
from cadsl.model.cells.raster import RasterProfile
from cadsl.model.errors import Location
from cadsl.model.expr import Expr, reads_previous
from cadsl.model.neighborhood import CENTRE, Offset
from cadsl.model.rule import Rule


@dataclass(frozen=True)
class PatternStart:
    """Patterns laid in order on a grid in the first state. A single cell is a pattern too."""

    patterns: tuple[Pattern, ...]
    location: Location | None = field(default=None, compare=False)


@dataclass(frozen=True)
class RandomStart:
    """Cells drawn with a density for each state index; the densities sum to 1.

    `exact` deals the nearest whole number of cells to each state. With `up_to`, each sample takes
    its own densities from a random point on the line between `densities` and those. The patterns
    of `overlay` then replace all cells of their boxes. With a `box`, only its cells are drawn, and
    the others are in the first state; it lies in the middle unless it has a `corner`.
    """

    densities: tuple[float, ...]
    exact: bool = False
    up_to: tuple[float, ...] | None = None
    overlay: PatternStart | None = None
    box: Offset | None = None
    corner: Offset | None = None


@dataclass(frozen=True)
class ArrayStart:
    """State indices as `[s, z, y, x]`, which set the size of the grid."""

    cells: FrozenArray


Start = RandomStart | PatternStart | ArrayStart


@dataclass(frozen=True)
class Holds:
    """An expression over `Aggregate`s is true of the frame at `step`."""

    test: Expr
    step: int | None = None


@dataclass(frozen=True)
class Repeats:
    """The frame at `step` first comes back `period` steps later, moved by `displacement`."""

    period: int
    displacement: Offset = CENTRE
    step: int = 0


@dataclass(frozen=True)
class Shows:
    """The live cells at `step` are the pattern's: anywhere, unless it has a corner."""

    pattern: Pattern
    step: int | None = None


@dataclass(frozen=True)
class SameRule:
    """The automaton's rule with index `rule` acts as `other` does on every neighborhood."""

    rule: int
    other: Rule


@dataclass(frozen=True)
class Conserves:
    """No step, from any start, changes a total such as `population(car)`."""

    total: Expr


Claim = Holds | Repeats | Shows | SameRule | Conserves


@dataclass(frozen=True)
class Expectation:
    """One `expect` line. A step of None is the spec's last."""

    claim: Claim
    location: Location | None = field(default=None, compare=False)


@dataclass(frozen=True)
class DiscoveryTask:
    """Files of frames, as paths from the spec's folder, and keywords for `cadsl.discover`."""

    sources: tuple[str, ...]
    options: tuple[tuple[str, int | float | str | bool], ...] = ()
    location: Location | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Spec:
    """What a `.ca` file holds, and the other `files` that were read for it.

    The automaton has no rules if there is only a discovery task. `raster` is the profile of the
    map that the start came from.
    """

    automaton: Automaton
    start: Start | None = None
    seed: int = 0
    steps: int | None = None
    params: tuple[tuple[str, int | float], ...] = ()
    measures: tuple[tuple[str, Expr], ...] = ()
    expectations: tuple[Expectation, ...] = ()
    task: DiscoveryTask | None = None
    files: tuple[str, ...] = field(default=(), compare=False)
    raster: RasterProfile | None = field(default=None, compare=False)

    @property
    def measures_change(self) -> bool:
        """Whether a measure or an expectation reads `previous`."""
        tests = (e.claim.test for e in self.expectations if isinstance(e.claim, Holds))
        return reads_previous([*tests, *(body for _, body in self.measures)])

    @property
    def length(self) -> int:
        """The steps of a run: those stated, or else a hundred."""
        return 100 if self.steps is None else self.steps

    @property
    def samples(self) -> int:
        """How many samples the start holds, in its cells or in a variable layer."""
        most = len(self.start.cells.array) if isinstance(self.start, ArrayStart) else 1
        for layer in self.automaton.variable_layers:
            most = max(most, len(layer.values.array) if layer.values else 1)
        return most

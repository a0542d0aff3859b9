"""The interface of an update scheme: which cells an update reads, and which cells are updated.

Everything else reads frames through it, so a scheme combines with every reviser. The defaults are
those of synchronous updates.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from cadsl.discovery.conditions.scoring import Conditions
from cadsl.discovery.remarks import Remark
from cadsl.discovery.synthesis.fitted_rule import FittedRule
from cadsl.discovery.tables.cases import Window
from cadsl.engine.neighbors import fold_positions, pad_cells
from cadsl.model.automaton import Allocation, Scheme
from cadsl.model.expr import Cell
from cadsl.model.grid import Edge
from cadsl.model.neighborhood import Offset
from cadsl.model.states import States

Coordinates = Sequence[np.ndarray]
"""The t, z, y and x of some updates, as arrays that broadcast to `[t, z, y, x]`."""


@dataclass(frozen=True, eq=False)
class FrameReader:
    """Views of `frames[s, t, z, y, x]` for the updates that leave the frames at `times`.

    The array may hold states, marks of what was seen, or the numbers of cells in a factor graph.
    """

    frames: np.ndarray
    times: slice
    coordinates: Coordinates
    reach: Offset
    edges: Sequence[Edge]
    states: States
    _padded: dict[int, np.ndarray] = field(default_factory=dict)

    def shift(self, offset: Offset, later: int = 0) -> np.ndarray:
        """Each cell's neighbor, in a frame `later` by -1, 0 or 1. Frame 0 is its own previous."""
        if later not in self._padded:
            start, stop = self.times.start + later, self.times.stop + later
            times = slice(start, stop) if start >= 0 else np.arange(start, stop).clip(0)
            frames = self.frames[:, times]
            self._padded[later] = pad_cells(frames, self.reach, self.edges, self.states)
        spans = zip(self.reach, offset, self.frames.shape[:1:-1], strict=True)
        x, y, z = (slice(r + d, r + d + n) for r, d, n in spans)
        return self._padded[later][..., z, y, x]

    def locate(self, offset: Offset) -> np.ndarray:
        """As `[z, y, x]`, where each cell's neighbor comes in reading order."""
        shape = self.frames.shape[2:]
        axes: list[np.ndarray] = [*np.ix_(*map(np.arange, shape))]
        for axis, edge in enumerate(self.edges):
            moved = fold_positions(axes[2 - axis] + offset[axis], shape[2 - axis], edge)
            axes[2 - axis] = moved
        return (axes[0] * shape[1] + axes[1]) * shape[2] + axes[2]


@dataclass(frozen=True)
class WrittenRules:
    """Rules as the language states them, with the `update` line and allocation that they need."""

    rules: tuple[FittedRule, ...]
    scheme: Scheme
    allocation: Allocation | None
    notes: tuple[Remark, ...] = ()


@dataclass(frozen=True)
class UpdateScheme:
    """One way for a rule to turn a frame into the next."""

    name: ClassVar[Scheme] = "synchronous"

    bits: ClassVar[float] = 4.0
    """The cost of naming the scheme."""

    allows_chance: ClassVar[bool] = False
    """Whether stochastic rules are sought. Reading a second frame can mimic correlated noise."""

    allows_skipping: ClassVar[bool] = False
    """Whether the language can add that each cell is updated only at some rate."""

    is_in_place: ClassVar[bool] = False
    """Whether an update reads cells of the frame that it helps to write."""

    period: ClassVar[int] = 1
    """The sides of a ring or torus must be multiples of this."""

    context: ClassVar[Window] = ()
    """Cells that a rule may read besides its neighborhood."""

    operand: ClassVar[Cell | None] = None
    """A cell that `find_outcomes` needs besides the new state."""

    def list_fixed_conditions(self, dims: int) -> Conditions:
        """The conditions of every rule, if the scheme leaves no choice of them."""
        return ()

    def is_possible(self, states: States, dims: int, steps: int) -> bool:
        """Whether runs of so many steps at most could show the scheme."""
        return True

    @property
    def allows_mixtures(self) -> bool:
        """Whether the language can allocate several rules under the scheme."""
        return True

    def read(self, frames: FrameReader, cell: Cell) -> np.ndarray:
        """What each update finds in one cell of its window."""
        return frames.shift(cell.offset, -1 if cell.plane == "previous" else 0)

    def find_footprint(self, window: Window, dims: int) -> Window:
        """The cells around an updated one that `read` may look at for a window."""
        return window if self.operand is None else (*window, self.operand)

    def mark_updated(self, coordinates: Coordinates) -> np.ndarray | None:
        """Which cells are updated, if not all. The others keep their state."""
        return None

    def find_outcomes(self, new: np.ndarray, operand: np.ndarray, states: int) -> np.ndarray:
        """What the rule must give for cells to take their new states."""
        return new

    def write(self, rules: tuple[FittedRule, ...], allocation: Allocation | None) -> WrittenRules:
        """Rules over the cells that `read` gives, in the form that the language has for them."""
        return WrittenRules(rules, self.name, allocation)

"""All that a run needs to go on exactly."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from cadsl.engine.background import Background
from cadsl.model import limits
from cadsl.model.cells.quadtree import Quadtree


@dataclass(frozen=True, eq=False)
class LiveCells:
    """The cells of an infinite grid that differ from its background.

    `places` is `[n, 4]`: sample, x, y and z. `indices` is `[n, planes]`, with a column for each
    entry of the background.
    """

    places: np.ndarray
    indices: np.ndarray
    background: Background

    @classmethod
    def of_frames(cls, frames: tuple[np.ndarray, ...], first_sample: int) -> "LiveCells":
        """The cells of planes `[s, z, y, x]` laid at the origin, on the first state."""
        stacked = np.stack(frames, axis=-1)
        alive = stacked.any(axis=-1)
        limits.PATTERN_CELLS.check(int(np.count_nonzero(alive)))
        s, z, y, x = np.nonzero(alive)
        return cls(np.column_stack([s + first_sample, x, y, z]), stacked[alive], (0,) * len(frames))


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A run at one step.

    A finite grid's `cells` are the current frame and, if the rule reads it, the one before, each
    as state indices `[s, z, y, x]`. An infinite grid may start from such frames at its origin,
    or from a `tree`, beside which `cells` gives only the background.
    `layers` holds the variable layers, as `World.layers` does.
    """

    cells: tuple[np.ndarray, ...] | LiveCells
    samples: range
    step: int
    seed: int
    tree: Quadtree | None = None
    layers: Mapping[str, np.ndarray] = field(default_factory=dict)

    @property
    def planes(self) -> int:
        """How many frames it holds."""
        return len(self.cells.background if isinstance(self.cells, LiveCells) else self.cells)

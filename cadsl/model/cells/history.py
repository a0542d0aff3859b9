"""Frames that were observed, not simulated."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from cadsl.model.states import States


@dataclass(frozen=True, eq=False)
class History:
    """State indices `[s, t, z, y, x]` on a grid of `dims` axes, with notes on how they were read.

    `hidden` marks the holes, if there are any. They hold index 0. `layers` are the variable layers
    that were recorded too, in the shape of `cells`.
    """

    name: str
    cells: np.ndarray
    hidden: np.ndarray | None
    states: States
    dims: int
    notes: tuple[str, ...] = ()
    layers: Mapping[str, np.ndarray] = field(default_factory=dict)

    def without_holes(self) -> "History":
        """The same frames with each hole an outside cell, which is drawn grey and never counted."""
        if self.hidden is None:
            return self
        states = replace(self.states, outside=min(self.states.labels) - 1)
        return replace(
            self,
            cells=np.where(self.hidden, np.uint8(len(self.states)), self.cells),
            hidden=None,
            states=states,
            notes=(*self.notes, "missing cells count as outside"),
        )

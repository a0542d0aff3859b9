"""An array of cells as a file or a caller gave it, before its states and axes are known."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from cadsl.model.states import States

Crop = tuple[int, int, int, int]
"""The left, top, right and bottom of part of a picture, in pixels. The last two are left out."""

Headers = Literal["none", "row", "column", "both"]
"""Which of a table's first row and first column number the cells, and are none themselves."""


@dataclass(frozen=True, eq=False)
class Frames:
    """Cell values, and what the user should be told of how they were read.

    A reader gives a blank cell as NaN, or marks it in `hidden`. For pictures, `colors[v]` is the
    colour of the v-th lowest value, and `reduced` says that several pixels made each cell.
    """

    array: np.ndarray
    name: str
    notes: list[str] = field(default_factory=list)
    colors: tuple[str, ...] = ()
    reduced: bool = False
    hidden: np.ndarray | None = None

    def select_seen(self) -> np.ndarray:
        """The values but for the holes, in any shape."""
        return self.array if self.hidden is None else self.array[~self.hidden]

    def drop_channel(self) -> "Frames":
        """These frames without a last axis of length 1, which Keras gives them."""
        if self.array.ndim < 3 or self.array.shape[-1] > 1:
            return self
        hidden = None if self.hidden is None else self.hidden[..., 0]
        return replace(self, array=self.array[..., 0], hidden=hidden)

    def match_colors(self, states: States) -> "Frames":
        """These frames with a state's value in place of each number that a colour was given."""
        if self.colors and self.array.max() < len(states):
            return replace(self, array=states.decode(self.array))
        return self

"""What reading frames gives."""

from dataclasses import dataclass, field

import numpy as np

Crop = tuple[int, int, int, int]
"""The left, top, right and bottom of part of a picture, in pixels. The last two are left out."""


@dataclass(frozen=True, eq=False)
class Frames:
    """One array of cell values as stored, NaN for a blank, and what the user should be told of it.

    For pictures, `colors[v]` is the colour of the v-th lowest value, and `reduced` says that
    several pixels made each cell.
    """

    array: np.ndarray
    name: str
    notes: list[str] = field(default_factory=list)
    colors: tuple[str, ...] = ()
    reduced: bool = False

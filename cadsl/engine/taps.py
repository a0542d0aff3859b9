"""Readings that the native back end takes of every step where the cells are, with no frames."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

Reading = Literal["counts", "bits"]
"""How many cells hold each index, `[s, t, index]`; or cells of two states packed along x into
words, `[s, t, z, y, word]`, with the first in the lowest bit and 0s at the end."""


@dataclass(eq=False)
class Tap:
    """A tapped back end adds to `parts` the readings after each of its steps.

    A program that does not run in tiles has its frames recorded, and read by `of_frames`.
    """

    reading: Reading
    of_frames: Callable[[np.ndarray], np.ndarray]
    parts: list[np.ndarray] = field(default_factory=list)

"""What can be wrong with a recording, apart from misread cells."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

FaultKind = Literal[
    "time-last", "lexical-order", "stuck", "repeat", "gap", "drift", "set", "cut", "break"
]  # fmt: skip
"""A `break` is two frames that are not one step apart, where the rule cannot say more."""

Place = tuple[int, ...]
"""A cell's coordinates, x first."""


@dataclass(frozen=True)
class Fault:
    """One fault, between two `frames` of a `run` unless it concerns them all.

    Runs and frames are numbered from 0 as the user gave them. `steps` lie between the two frames,
    `shift` is how far the picture moved, and `cells` were set from outside or are stuck.
    """

    kind: FaultKind
    run: int = 0
    frames: tuple[int, ...] = ()
    steps: int | None = None
    shift: Place = ()
    cells: tuple[Place, ...] = ()


def list_places(marked: np.ndarray, dims: int) -> tuple[Place, ...]:
    """The cells that a mask `[z, y, x]` marks."""
    return tuple(map(tuple, np.argwhere(marked)[:, ::-1][:, :dims].tolist()))

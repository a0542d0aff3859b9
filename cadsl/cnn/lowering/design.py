"""The choices that an automaton leaves open when it becomes a network."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

Layout = Literal["staged", "fused", "lookup"]
Selector = Literal["local", "dense", "input"]


@dataclass(frozen=True, eq=False)
class NetworkDesign:
    """A layout and a selector.

    `allocation` holds rule indices `[*grid]` for the `local` and `dense` selectors to keep in
    their weights. A `trainable` network keeps its whole table, with state values as entries.
    """

    layout: Layout = "staged"
    selector: Selector = "input"
    allocation: np.ndarray | None = None
    trainable: bool = False


def choose_layout(dims: int, trainable: bool) -> Layout:
    """The paper's layers for its own case, a line of cells, and for training; else the quickest.

    On a plane, writing out a channel for each code and cell takes most of a step.
    """
    return "staged" if dims == 1 or trainable else "lookup"

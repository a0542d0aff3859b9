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

"""The layers by which each cell follows the rule that is allocated to it."""

from collections.abc import Sequence

import numpy as np

from cadsl.cnn.graph.layers import (
    Boundary,
    DenseSelector,
    InputSelector,
    LocalSelector,
    NetworkLayer,
    Shift,
    make_operation,
)
from cadsl.cnn.lowering.design import NetworkDesign, Selector
from cadsl.cnn.lowering.encoder import StageInputs
from cadsl.model import limits
from cadsl.model.errors import LimitError
from cadsl.model.grid import Edge
from cadsl.model.neighborhood import make_offset


def check_selector(selector: Selector, cells: int, rules: int) -> None:
    """Refuse a selector that would be too large, before its allocation is worked out."""
    try:
        limits.NETWORK_WEIGHTS.check(rules * cells * (cells if selector == "dense" else 1))
    except LimitError as error:
        raise LimitError(f"{error.message}; `--selector input` needs none for any grid") from None


def select_outcome(
    options: NetworkLayer, design: NetworkDesign, inputs: StageInputs
) -> NetworkLayer:
    """The channel of `options` that is allocated to each cell."""
    if design.allocation is None:
        return InputSelector("selector", (options, inputs.planes["allocation"]))
    picks = np.eye(options.channels, dtype=np.float32)[design.allocation]
    if design.selector == "local":
        return LocalSelector("selector", (options,), picks[..., None])
    cells = np.arange(design.allocation.size)
    kernel = np.zeros((picks.size, len(cells)), np.float32)
    kernel[np.flatnonzero(picks), cells] = 1
    return DenseSelector("selector", (options,), kernel)


def share_within_blocks(
    allocation: NetworkLayer, is_second: Sequence[NetworkLayer], edges: Sequence[Edge]
) -> NetworkLayer:
    """An allocation in which all cells of a Margolus block have the rule of its first cell.

    `is_second` says for each axis, x first, whether a cell is the later of its block's two.
    """
    walls = tuple(edge if edge.kind == "periodic" else Edge("reflect") for edge in edges)
    for axis, test in enumerate(is_second):
        steps = [int(other == axis) for other in range(len(edges))]
        padded = Boundary(
            "block_edge", (allocation,), make_offset(*steps), walls, (0,) * len(edges)
        )
        before = Shift("shift", (padded,), tuple((0, 2 * step) for step in reversed(steps)))
        allocation = make_operation("if", test, before, allocation)
    return allocation

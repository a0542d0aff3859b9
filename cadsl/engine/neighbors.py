"""Reading a cell's surroundings with plain NumPy, edges included."""

from collections.abc import Sequence

import numpy as np

from cadsl.model.expr import Total
from cadsl.model.grid import Edge
from cadsl.model.neighborhood import Neighborhood, Offset
from cadsl.model.states import States


def fold_positions(positions: np.ndarray, length: int, edge: Edge) -> np.ndarray:
    """The cell that each position along an axis shows, or -1 past a fixed or infinite edge."""
    if edge.kind == "periodic":
        return positions % length
    if edge.kind == "reflect":
        turned = positions % (2 * length)
        return np.minimum(turned, 2 * length - 1 - turned)
    return np.where((positions >= 0) & (positions < length), positions, -1)


def find_edge_index(edge: Edge, states: States) -> int:
    """The state index past an edge that shows no cell of the grid."""
    return 0 if edge.state is None else states.index(edge.state)


def pad_cells(
    cells: np.ndarray, reach: Offset, edges: Sequence[Edge], states: States
) -> np.ndarray:
    """Indices `[..., z, y, x]` with `reach` more cells on both sides of each axis."""
    return pad_plane(cells, reach, edges, [find_edge_index(edge, states) for edge in edges])


def pad_plane(
    cells: np.ndarray, reach: Offset, edges: Sequence[Edge], fills: Sequence[float]
) -> np.ndarray:
    """The same for any plane, which holds `fills[i]` past a fixed edge of axis i."""
    for axis, (edge, margin) in enumerate(zip(edges, reach, strict=False), start=1):
        if margin:
            length = cells.shape[-axis]
            sources = fold_positions(np.arange(-margin, length + margin), length, edge)
            cells = cells.take(sources, axis=-axis)
            np.moveaxis(cells, -axis, 0)[sources < 0] = fills[axis - 1]
    return cells


def compute_total_over(
    total: Total, cells: np.ndarray, edges: Sequence[Edge], states: States
) -> np.ndarray:
    """A total's value at every cell of `[..., z, y, x]`."""
    padded = pad_cells(cells, total.neighborhood.reach, edges, states)
    return sum_neighbors(np.array(total.scores, np.int64)[padded], total.neighborhood)


def sum_neighbors(padded: np.ndarray, cells: Neighborhood) -> np.ndarray:
    """Weighted sums of whole numbers padded by a neighborhood's reach, by running sums along x."""
    rx, ry, rz = cells.reach
    depth, height, width = np.subtract(padded.shape[-3:], (2 * rz, 2 * ry, 2 * rx))
    running = np.zeros((*padded.shape[:-1], padded.shape[-1] + 1), np.int64)
    np.cumsum(padded, axis=-1, out=running[..., 1:])
    result = np.zeros((*padded.shape[:-3], depth, height, width), np.int64)
    for first, last, dy, dz, weight in cells.spans:
        row = running[..., rz + dz : rz + dz + depth, ry + dy : ry + dy + height, :]
        end, start = rx + last + 1, rx + first
        result += weight * (row[..., end : end + width] - row[..., start : start + width])
    return result

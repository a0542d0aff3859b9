"""Reading a cell's surroundings with plain NumPy, edges included."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cadsl.model.expr import Total
from cadsl.model.grid import Edge, list_edge_indices
from cadsl.model.neighborhood import Neighborhood, Offset
from cadsl.model.states import States

Cells = tuple[Any, ...]
"""Some cells, as an array of indices for each of s, z, y and x."""


def fold_positions(positions: np.ndarray, length: int, edge: Edge) -> np.ndarray:
    """The cell that each position along an axis shows, or -1 past a fixed or infinite edge."""
    if edge.kind == "periodic":
        return positions % length
    if edge.kind == "reflect":
        turned = positions % (2 * length)
        return np.minimum(turned, 2 * length - 1 - turned)
    return np.where((positions >= 0) & (positions < length), positions, -1)


def pad_cells(
    cells: np.ndarray, reach: Offset, edges: Sequence[Edge], states: States
) -> np.ndarray:
    """Indices `[..., z, y, x]` with `reach` more cells on both sides of each axis."""
    return pad_plane(cells, reach, edges, list_edge_indices(edges, states))


def pad_plane(
    cells: np.ndarray, reach: Offset, edges: Sequence[Edge], fills: Sequence[float]
) -> np.ndarray:
    """The same for any plane, which holds `fills[i]` past a fixed edge of axis i."""
    return _extend(cells, [(-margin, margin) for margin in reach], edges, fills)


def shift_plane(
    cells: np.ndarray, offsets: Collection[Offset], edges: Sequence[Edge], fills: Sequence[float]
) -> Iterator[np.ndarray]:
    """What all cells of `[..., z, y, x]` see at each offset in turn."""
    ends = [(min(parts), max(parts)) for parts in zip(*offsets, strict=True)]
    extended, (depth, height, width) = _extend(cells, ends, edges, fills), cells.shape[-3:]
    for place in offsets:
        x, y, z = (part - least for part, (least, _) in zip(place, ends, strict=True))
        yield extended[..., z : z + depth, y : y + height, x : x + width]


def _extend(
    cells: np.ndarray, ends: list[tuple[int, int]], edges: Sequence[Edge], fills: Sequence[float]
) -> np.ndarray:
    """A plane with the two ends of each axis moved by so many cells."""
    for axis, (edge, (first, last)) in enumerate(zip(edges, ends, strict=False), start=1):
        if first or last:
            length = cells.shape[-axis]
            sources = fold_positions(np.arange(first, length + last), length, edge)
            cells = cells.take(sources, axis=-axis)
            np.moveaxis(cells, -axis, 0)[sources < 0] = fills[axis - 1]
    return cells


def locate_neighbors(
    cells: Cells, offsets: np.ndarray, shape: tuple[int, ...], edges: Sequence[Edge]
) -> Cells:
    """The cells at offsets from others, with -1 on an axis whose fixed edge lies between."""
    index = list(cells)
    for axis, edge in enumerate(edges, start=1):
        index[-axis] = fold_positions(index[-axis] + offsets[:, axis - 1], shape[-axis], edge)
    return tuple(index)


def read_neighbors(
    plane: np.ndarray, cells: Cells, offsets: ArrayLike, edges: Sequence[Edge], fills: Sequence
) -> np.ndarray:
    """What some cells see at some offsets, as `[cell, offset]`."""
    columns = tuple(axis[:, None] for axis in cells)
    index = locate_neighbors(columns, np.array(offsets, int).reshape(-1, 3), plane.shape, edges)
    seen = plane[index]
    for axis, fill in enumerate(fills, start=1):
        seen[index[-axis] < 0] = fill
    return seen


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

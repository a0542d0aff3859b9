"""The passes that depend on a whole grid: sums, extremes, distances and clusters."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from cadsl.engine.neighbors import shift_plane
from cadsl.model.grid import Edge, mark_axes
from cadsl.model.layered.passes import FAR, Gather
from cadsl.model.neighborhood import Offset

_SPACE = (1, 2, 3)
_LINKS = 1 << 22
"""Clusters are merged after about so many links, which bounds memory for a wide neighborhood."""


def gather(how: Gather, source: np.ndarray, edges: Sequence[Edge]) -> np.ndarray:
    """The result for a plane `[s, z, y, x]`, as an array that broadcasts against it."""
    if how.op in ("total", "max", "min"):
        return getattr(source, "sum" if how.op == "total" else how.op)(_SPACE, keepdims=True)
    if how.op == "argmax":
        flat = source.reshape(len(source), -1)
        return (np.arange(flat.shape[1]) == flat.argmax(axis=1)[:, None]).reshape(source.shape)
    if how.op == "distance":
        return np.stack([_measure_squared_distances(frame != 0, edges) for frame in source])
    sizes = [_measure_clusters(frame != 0, how.offsets, edges) for frame in source]
    found = [len(some) if how.op == "clusters" else some.max(initial=0) for some in sizes]
    return np.reshape(found, (-1, 1, 1, 1))


def _measure_squared_distances(marked: np.ndarray, edges: Sequence[Edge]) -> np.ndarray:
    from scipy.ndimage import distance_transform_edt

    if not marked.any():
        return np.full(marked.shape, FAR)
    wraps = mark_axes(edges, "periodic")[::-1]
    margins = [side // 2 * wrap for side, wrap in zip(marked.shape, wraps, strict=True)]
    distances = distance_transform_edt(~np.pad(marked, [(m, m) for m in margins], mode="wrap"))
    window = tuple(slice(m, m + side) for m, side in zip(margins, marked.shape, strict=True))
    return np.rint(distances[window] ** 2).clip(max=FAR).astype(np.int64)


def _measure_clusters(
    marked: np.ndarray, offsets: Sequence[Offset], edges: Sequence[Edge]
) -> np.ndarray:
    """The size of each group of marked cells that the offsets join."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count = int(marked.sum())
    numbers = np.where(marked, marked.cumsum().reshape(marked.shape) - 1, -1)
    walls = [edge if edge.kind == "periodic" else Edge("fixed") for edge in edges]
    seen, groups = shift_plane(numbers, offsets, walls, [-1] * len(edges)), np.arange(count)
    while some := [others[marked] for others in islice(seen, max(8, _LINKS // marked.size))]:
        others = np.array(some)
        joined = others >= 0
        ends = np.broadcast_to(groups, others.shape)[joined], groups[others[joined]]
        graph = coo_array((np.ones(len(ends[0]), bool), ends), shape=(count, count))
        groups = connected_components(graph, directed=False)[1][groups]
    sizes = np.bincount(groups)
    return sizes[sizes > 0]

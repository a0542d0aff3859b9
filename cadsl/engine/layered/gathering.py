"""The passes that depend on a whole grid: sums, extremes, distances and clusters."""

from collections.abc import Sequence

import numpy as np

from cadsl.engine.neighbors import pad_plane
from cadsl.model.grid import Edge
from cadsl.model.layered.passes import FAR, Gather
from cadsl.model.neighborhood import Neighborhood, Offset

_SPACE = (1, 2, 3)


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
    wraps = [False] * (3 - len(edges)) + [edge.kind == "periodic" for edge in reversed(edges)]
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

    count, reach = int(marked.sum()), Neighborhood.of(offsets).reach
    numbers = np.where(marked, marked.cumsum().reshape(marked.shape) - 1, -1)
    walls = [edge if edge.kind == "periodic" else Edge("fixed") for edge in edges]
    padded = pad_plane(numbers, reach, walls, [-1] * len(edges))
    links = [np.zeros((2, 0), np.int64)]
    for place in offsets:
        starts = np.add(place, reach)[::-1]
        others = padded[*map(slice, starts, starts + marked.shape)]
        joined = marked & (others >= 0)
        links.append(np.stack([numbers[joined], others[joined]]))
    ends = np.concatenate(links, axis=1)
    graph = coo_array((np.ones(ends.shape[1], bool), tuple(ends)), shape=(count, count))
    return np.bincount(connected_components(graph, directed=False)[1])

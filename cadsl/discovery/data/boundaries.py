"""Choosing what lies past the edges of the frames, by whatever measure a fit has."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from math import inf

import numpy as np

from cadsl.discovery.budget import check_time
from cadsl.discovery.data.observations import Edges, Observations, ObservedRun
from cadsl.discovery.remarks import Remark, remark
from cadsl.model.grid import Edge
from cadsl.model.neighborhood import Offset

_RIM_CELLS = 1 << 18
"""The cells near an edge that are read to choose it."""

INEXACT_CHOICES = 8
"""The edges tried where each takes a fit of its own, however many states there are."""


def choose_edges(
    observations: Observations,
    reach: Offset,
    measure: Callable[[Observations, int], float],
    tolerance: float,
    most: int | None = INEXACT_CHOICES,
) -> tuple[Edges, tuple[Remark, ...]]:
    """For each unknown axis the commonest edge that costs about least, and doubts of the choice.

    `measure` gives the cost of the observations with an edge on the axis given, or with None
    there, which stands for a crop. A crop is chosen only if no edge comes within `tolerance`.
    """
    edges = list(observations.edges)
    open_axes: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for axis in range(observations.dims):
        if edges[axis] is not None or not reach[axis]:
            continue
        usual = sorted(observations.list_edges(axis), key=lambda edge: edge not in edges)
        costs = {}
        for edges[axis] in [*usual[:most], None]:
            check_time()
            costs[edges[axis]] = measure(observations.with_edges(edges), axis)
        bound = min(costs.values()) + tolerance
        near = [edge for edge, cost in costs.items() if edge and cost < bound and cost < inf]
        edges[axis] = next(iter(near), None)
        if near[1:]:
            open_axes[tuple(map(format_edge, near[:4]))].append("xyz"[axis])
    common = next(filter(None, edges), observations.list_edges(0)[0])
    doubts = (remark("edges", axes=a, taken=e[0], others=e[1:]) for e, a in open_axes.items())
    return tuple(e if r else e or common for e, r in zip(edges, reach, strict=False)), (*doubts,)


def select_rim(observations: Observations, axis: int, margin: int) -> Observations:
    """Just the cells within a margin of both ends of an axis, and as many again as neighbors.

    An even number is cut from the middle, so that each cell keeps its parity.
    """
    runs = []
    for run in observations.runs:
        length = run.cells.shape[-1 - axis]
        kept = np.arange(length)
        kept = kept[(kept < 2 * margin + length % 2) | (kept >= length - 2 * margin)]
        near = (np.minimum(kept, length - 1 - kept) < margin).reshape(-1, *(1,) * axis)
        frames = max(3, _RIM_CELLS * length // (run.cells[:, 0].size * len(kept)))
        first = run.crop(np.s_[:, :frames])
        seen, chosen = (
            a if a is None else a.take(kept, -1 - axis) for a in (first.seen, first.chosen)
        )
        cells = first.cells.take(kept, -1 - axis)
        runs.append(ObservedRun(cells, seen, near if chosen is None else near & chosen, run.origin))
    return observations.with_runs(runs)


def wrap_if_narrow(observations: Observations, reach: Offset) -> Observations:
    """Periodic for now on each axis along which no cell has all of a window inside the frame."""
    sizes = np.max([run.cells.shape[:1:-1] for run in observations.runs], axis=0)
    sides = zip(observations.edges, sizes, reach, strict=False)
    return replace(
        observations, edges=tuple(e or (Edge() if n <= 2 * r else None) for e, n, r in sides)
    )


def format_edge(edge: Edge | None) -> str:
    """An edge as a spec writes it."""
    if edge is None:
        return "unknown"
    return edge.kind if edge.state is None else f"{edge.kind} {edge.state}"

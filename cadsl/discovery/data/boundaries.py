"""Finding what lies past the edges of the frames, given the conditions of a rule."""

from collections import defaultdict
from dataclasses import replace
from math import inf

import numpy as np

from cadsl.discovery.data.cases import Window, find_window
from cadsl.discovery.data.contingency import ContingencyTable, merge_tables, tabulate
from cadsl.discovery.data.observations import Edges, Observations, ObservedRun
from cadsl.discovery.explanation import FittedRule
from cadsl.discovery.mdl import count_table_bits
from cadsl.model.grid import Edge
from cadsl.model.states import States

_RIM_CELLS = 1 << 18
_CLEAR_BITS = 4
_INEXACT_CHOICES = 8


def list_edge_choices(states: States) -> list[Edge]:
    """Every edge that a finite grid can have, the commonest first."""
    fixed = [Edge("fixed", label) for label in states.labels]
    return [Edge("periodic"), fixed[0], Edge("reflect"), *fixed[1:]]


def find_reach(window: Window, axis: int) -> int:
    """How far a window looks along an axis."""
    return max((abs(cell.offset[axis]) for cell in window), default=0)


def fit_edges(
    observations: Observations, inner: ContingencyTable, law: FittedRule | None = None
) -> tuple[Edges, list[str]]:
    """The edges under which cells near them best follow a tally of others, and doubts of them.

    Given the tally's deterministic `law`, an edge must bring no conflicts, or it stays unknown.
    """
    window = find_window(inner.conditions, observations.dims)
    edges = list(observations.edges)
    open_axes: dict[str, list[str]] = defaultdict(list)
    for axis in (
        axis for axis, edge in enumerate(edges) if edge is None and find_reach(window, axis)
    ):
        wrapped = _wrap_if_narrow(observations.with_edges(edges), window)
        near_edge = select_rim(wrapped, axis, find_reach(window, axis))
        usual = dict.fromkeys([*filter(None, edges), *list_edge_choices(observations.states)])
        choices = list(usual)[: None if law else _INEXACT_CHOICES]
        costs = {c: _compute_cost(with_edge(near_edge, axis, c), inner, law) for c in choices}
        bound = min(costs.values()) + (_CLEAR_BITS if law is None else 1)
        fitting = [choice for choice in choices if costs[choice] < bound]
        edges[axis], others = next(iter(fitting), None), fitting[1:]
        if others and law is not None:
            listed = ", ".join(map(format_edge, others[:3]))
            doubt = f"{format_edge(edges[axis])}, but {listed} would fit too"
            open_axes[doubt].append("xyz"[axis])
    for axis in (axis for axis in range(len(edges)) if not find_reach(window, axis)):
        edges[axis] = edges[axis] or next(filter(None, edges), Edge())
    doubts = [f"The edges along {' and '.join(a)} are taken as {d}." for d, a in open_axes.items()]
    return tuple(edges), doubts


def _compute_cost(
    near_edge: Observations, inner: ContingencyTable, law: FittedRule | None
) -> float:
    """The bits of all cases or, given a law, how many cases it would have to be changed for."""
    near = tabulate(near_edge, inner.conditions)
    whole = inner if near is None else merge_tables([inner, near])
    if law is None:
        return count_table_bits(whole.counts)
    if whole.conflicts:
        return inf
    return int(np.count_nonzero(law.predicted(whole.examples) != whole.counts.argmax(axis=1)))


def with_edge(observations: Observations, axis: int, edge: Edge) -> Observations:
    """The same runs, with another edge on one axis."""
    edges = observations.edges
    return replace(observations, edges=(*edges[:axis], edge, *edges[axis + 1 :]))


def select_rim(observations: Observations, axis: int, margin: int) -> Observations:
    """Just the cells within a margin of both ends of an axis, and as many again as neighbors."""
    runs = []
    for run in observations.runs:
        length = run.cells.shape[-1 - axis]
        kept = np.arange(length)
        kept = kept[np.minimum(kept, length - 1 - kept) < 2 * margin]
        near = (np.minimum(kept, length - 1 - kept) < margin).reshape(-1, *(1,) * axis)
        frames = max(3, _RIM_CELLS * length // (run.cells[:, 0].size * len(kept)))
        cells, seen, chosen = (
            a
            if a is None
            else np.broadcast_to(a, run.cells.shape)[:, :frames].take(kept, -1 - axis)
            for a in (run.cells, run.seen, run.chosen)
        )
        assert cells is not None
        runs.append(ObservedRun(cells, seen, near if chosen is None else near & chosen))
    return observations.with_runs(runs)


def _wrap_if_narrow(observations: Observations, window: Window) -> Observations:
    """Periodic for now on each axis along which no cell has all of a window inside the frame."""
    edges = list(observations.edges)
    for axis, edge in enumerate(edges):
        if max(run.cells.shape[-1 - axis] for run in observations.runs) <= 2 * find_reach(
            window, axis
        ):
            edges[axis] = edge or Edge()
    return observations.with_edges(edges)


def format_edge(edge: Edge | None) -> str:
    """An edge as a spec writes it."""
    if edge is None:
        return "unknown"
    return edge.kind if edge.state is None else f"{edge.kind} {edge.state}"

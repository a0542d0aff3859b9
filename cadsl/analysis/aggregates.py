"""The values of `measure` and `expect` expressions, which hold `mean` and `total`, on frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import prod

import numpy as np

from cadsl.analysis.frames import PlacedFrame
from cadsl.analysis.statistics.counting import count_codes
from cadsl.engine.neighbors import compute_total_over, shift_plane
from cadsl.engine.simulation import Simulation
from cadsl.model.core.evaluate import evaluate, find_total_bounds
from cadsl.model.core.reduction import expand_counts, read_cell_index, to_core
from cadsl.model.expr import Aggregate, Coordinate, Count, Expr, Total, walk
from cadsl.model.grid import Edge, list_edge_indices, mark_axes
from cadsl.model.neighborhood import CENTRE, Offset
from cadsl.model.states import States

_SPACE = (2, 3, 4)
_CELLS_WORTH_ADDING = 128
_CASES_WORTH_COUNTING = 1 << 12
"""Past these, adding cell by cell loses to running sums, and a histogram outgrows the cache."""


@dataclass(frozen=True, eq=False)
class FrameBatch:
    """Frames of state indices `[s, t, z, y, x]`, their steps, and where they lie on the grid.

    Along an infinite axis they include `find_margin` cells of background at both ends.
    """

    cells: np.ndarray
    times: Sequence[int]
    states: States
    edges: tuple[Edge, ...]
    corner: Offset = CENTRE

    @classmethod
    def of(cls, simulation: Simulation, margin: int) -> "FrameBatch":
        """The first sample's current frame, with `margin` cells of any infinite background."""
        frame, states = PlacedFrame.of(simulation, margin), simulation.automaton.states
        return cls(frame.cells[None, None], [simulation.step], states, frame.edges, frame.corner)

    @cached_property
    def counts(self) -> np.ndarray:
        """How many cells hold each index, as `[s, t, index]`."""
        return count_codes(self.cells, len(self.states.labels))

    @property
    def window_edges(self) -> list[Edge]:
        """Edges past which a window shows more of its background."""
        return [Edge("reflect") if edge.kind == "infinite" else edge for edge in self.edges]


def find_margin(expressions: Sequence[Expr], states: States, dims: int) -> int:
    """How much background a window needs for its corner to be out of the pattern's sight."""
    reads = [n for n in walk(to_core(expressions, states, dims)) if isinstance(n, Total | Count)]
    return 1 + max((max(read.neighborhood.reach) for read in reads), default=0)


def evaluate_measure(expression: Expr, batch: FrameBatch) -> np.ndarray:
    """The expression's value for each frame, as `[s, t]`."""
    value = _evaluate(lower_measure(expression, batch.states, len(batch.edges)), batch)
    return np.broadcast_to(value, (*batch.cells.shape[:2], 1, 1, 1))[..., 0, 0, 0]


@lru_cache(maxsize=256)
def lower_measure(expression: Expr, states: States, dims: int) -> Expr:
    """A measure in core form."""
    return expand_counts(to_core([expression], states, dims), states)[0]


def _evaluate(core: Expr, batch: FrameBatch) -> np.ndarray:
    """A core expression as an array that broadcasts against the frames."""

    def read(node: Aggregate | Coordinate | Total) -> np.ndarray:
        if isinstance(node, Aggregate):
            return _aggregate(node, batch)[..., None, None, None]
        if isinstance(node, Total):
            return compute_total_over(node, batch.cells, batch.window_edges, batch.states)
        if node.axis == "t":
            return np.reshape(batch.times, (-1, 1, 1, 1))
        axis = "xyz".index(node.axis)
        return np.add(np.indices(batch.cells.shape, sparse=True)[-1 - axis], batch.corner[axis])

    return evaluate([core], read, {n for n in walk([core]) if isinstance(n, Aggregate)})[0]


def _aggregate(node: Aggregate, batch: FrameBatch) -> np.ndarray:
    """On an infinite grid no mean is defined, and no total to which the background adds."""
    totals, cells = _sum_by_case(node.body, batch) or _sum_by_cell(node.body, batch)
    if not any(mark_axes(batch.edges, "infinite")):
        with np.errstate(invalid="ignore"):
            return totals / cells if node.op == "mean" else totals
    far = replace(batch, cells=batch.cells[..., :1, :1, :1])
    undefined = (_sum_by_cell(node.body, far)[0] != 0) | (node.op == "mean")
    return np.where(undefined, np.nan, totals) if undefined.any() else totals


def _sum_by_cell(body: Expr, batch: FrameBatch) -> tuple[np.ndarray, np.ndarray]:
    """The body's sum over each frame, and the number of cells summed."""
    inside = batch.cells < len(batch.states)
    return np.where(inside, _evaluate(body, batch), 0).sum(axis=_SPACE), inside.sum(axis=_SPACE)


def _sum_by_case(body: Expr, batch: FrameBatch) -> tuple[np.ndarray, np.ndarray] | None:
    """The same, many times faster, where the body tells apart only a few cases: count those."""
    nodes, own = walk([body]), read_cell_index(CENTRE, len(batch.states.labels))
    totals = list(dict.fromkeys([own, *(node for node in nodes if isinstance(node, Total))]))
    ranges = [range(low, high + 1) for low, high in map(find_total_bounds, totals)]
    sizes = list(map(len, ranges))
    if (
        any(isinstance(node, Aggregate | Coordinate) for node in nodes)
        or sum(total.neighborhood.size for total in totals) > _CELLS_WORTH_ADDING
        or prod(sizes) > min(_CASES_WORTH_COUNTING, 4 * batch.cells[0, 0].size)
    ):
        return None
    cases = batch.cells.astype(np.min_scalar_type(prod(sizes)), copy=False)
    for total, levels in zip(totals[1:], ranges[1:], strict=True):
        cases = cases * len(levels)
        _add_level(cases, total, levels.start, batch)
    ranges[0] = range(len(batch.states))
    grids = dict(zip(totals, np.meshgrid(*ranges, indexing="ij"), strict=True))
    values = np.broadcast_to(evaluate([body], grids.__getitem__)[0], grids[own].shape).ravel()
    counts = (count_codes(cases, prod(sizes)) if totals[1:] else batch.counts)[..., : len(values)]
    return (counts * np.where(counts, values, 0)).sum(axis=-1), counts.sum(axis=-1)


def _add_level(cases: np.ndarray, total: Total, low: int, batch: FrameBatch) -> None:
    """Add a total, less `low`, to narrow unsigned integers, in which wrapping does no harm."""
    scores, edges, weights = batch.cells, batch.window_edges, total.neighborhood.weights
    table = np.array(total.scores).astype(cases.dtype)
    if not total.adds_indices:
        scores = table[scores]
    fills = [table[index] for index in list_edge_indices(edges, batch.states)]
    cases -= np.array(low).astype(cases.dtype)
    for weight, term in zip(
        weights.values(), shift_plane(scores, weights, edges, fills), strict=True
    ):
        cases += term if weight == 1 else term * np.array(weight).astype(cases.dtype)

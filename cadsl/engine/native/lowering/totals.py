"""Sums over neighborhoods in byte lanes: cell by cell, or from a few reads of running sums."""

from collections import Counter, defaultdict
from dataclasses import replace
from math import gcd

import numpy as np

from cadsl.engine.native.lowering.graph import Lookup, Ref, RunningSum, Taps, put_in_walk_order
from cadsl.engine.native.lowering.numbers import LaneArithmetic, Number, choose_lane_bits
from cadsl.model.core.evaluate import find_total_bounds
from cadsl.model.expr import Total
from cadsl.model.neighborhood import CENTRE, Neighborhood, Offset

Weights = dict[Offset, int]

_MOST_UNROLLED = 64
"""Sums of more terms than this are taken in a loop, so that they compile quickly."""

RUNNING_SUM_COST = 24
"""Filling a plane of running sums, in vector instructions for each register of it."""


def with_centre(neighborhood: Neighborhood) -> Neighborhood:
    """A box with its hole filled, so that all its rows are alike; or else the neighborhood."""
    if neighborhood.shape == "box" and (neighborhood.dims > 1 or neighborhood.radius > 2):
        return replace(neighborhood, centre=True)
    return neighborhood


def split_rows(neighborhood: Neighborhood, dims: int) -> list[Weights]:
    """The weights of each row of a neighborhood, with offsets in walk order."""
    rows: dict[int, Weights] = defaultdict(dict)
    for place, weight in neighborhood.weights.items():
        moved = put_in_walk_order(place, dims)
        rows[moved[2]][moved] = weight
    return list(rows.values())


def _find_corners(neighborhood: Neighborhood, dims: int, order: int) -> Weights:
    """The weights that give a neighborhood's sum from running sums of this order."""
    corners: Counter[Offset] = Counter()
    for first, last, dy, dz, weight in neighborhood.spans:
        _, line, row = put_in_walk_order((0, dy, dz), dims)
        for back, sign in ((0, weight), (1, -weight))[:order]:
            corners[last, line, row - back] += sign
            corners[first - 1, line, row - back] -= sign
    return {place: weight for place, weight in corners.items() if weight}


class Totals:
    """Reads of the grid. Cells that change `in_place` can have no running sums."""

    def __init__(self, arithmetic: LaneArithmetic, dims: int) -> None:
        self.math, self.graph = arithmetic, arithmetic.graph
        self.dims, self.in_place = dims, arithmetic.in_place

    def cell(self, plane: str, place: Offset, arity: int) -> Number:
        """The index in a cell, at an offset in walk order."""
        return Number(self.graph.read(plane, 8, place), 0, arity - 1)

    def total(self, total: Total) -> Number:
        """A total, by the cheapest means."""
        filled = with_centre(total.neighborhood)
        if filled != total.neighborhood and not self.in_place:
            whole = self.total(Total(filled, total.scores, total.plane))
            return self.math.subtract(whole, self._score(total, CENTRE), *find_total_bounds(total))
        if running := self._add_from_running_sums(total):
            return running
        if total.neighborhood.size > _MOST_UNROLLED:
            weights, scores = self._list_weights(total.neighborhood), self._store_scores(total)
            return self._add_in_loop(total.plane, weights, find_total_bounds(total), scores)
        rows = split_rows(total.neighborhood, self.dims)
        return self.math.total(self._add_row(total, row) for row in rows)

    def matches(self, neighborhood: Neighborhood, wanted: Number) -> Number:
        """The weight of the neighbors whose index is `wanted`, which differs from cell to cell."""
        math, weights = self.math, self._list_weights(neighborhood)
        if len(weights) > _MOST_UNROLLED:
            state = math.lanes(wanted, 0, 8)
            return self._add_in_loop("state", weights, neighborhood.weight_range, None, state)
        return math.total(
            math.scale(math.compare("==", self.cell("state", place, 256), wanted), weight)
            for place, weight in weights.items()
        )

    def _list_weights(self, neighborhood: Neighborhood) -> Weights:
        return {put_in_walk_order(p, self.dims): w for p, w in neighborhood.weights.items()}

    def _store_scores(self, total: Total) -> Lookup | None:
        """The table of a total's scores, unless each is its own index."""
        if total.adds_indices:
            return None
        return self.graph.table(
            np.array(total.scores), choose_lane_bits(max(total.scores)), shared=True
        )

    def _score(self, total: Total, place: Offset) -> Number:
        scores = total.scores
        index = self.cell(total.plane, place, len(scores))
        if total.adds_indices:
            return index
        if len(scores) > self.graph.target.shuffle and scores.count(0) + 1 == len(scores):
            is_it = self.math.compare("==", index, self.math.constant(scores.index(max(scores))))
            return self.math.scale(is_it, max(scores))
        return self.math.look_up(np.array(scores), index, min(scores), max(scores), shared=True)

    def _add_row(self, total: Total, row: Weights) -> Number:
        """Rows whose weights differ by a factor share all but the last multiplication."""
        common = gcd(*row.values())
        alike: dict[int, list[Number]] = defaultdict(list)
        for place, weight in row.items():
            alike[weight // common].append(self._score(total, place))
        terms = (self.math.scale(self.math.total(cells), w) for w, cells in alike.items())
        return self.math.scale(self.math.total(terms), common)

    def _estimate_direct_cost(self, neighborhood: Neighborhood) -> int:
        if neighborhood.size > _MOST_UNROLLED:
            return 4 * neighborhood.size
        rows = split_rows(neighborhood, self.dims)
        distinct = {tuple((p[:2], weight) for p, weight in row.items()) for row in rows}
        return 2 * sum(map(len, distinct)) + 2 * len(rows)

    def _add_from_running_sums(self, total: Total) -> Number | None:
        """The total from a plane of running sums, if that is cheaper than cell by cell."""
        around, graph = total.neighborhood, self.graph
        if self.in_place or 2 * around.size < RUNNING_SUM_COST:
            return None
        options = {order: _find_corners(around, self.dims, order) for order in (1, 2)[: self.dims]}
        order, corners = min(options.items(), key=lambda option: len(option[1]))
        if RUNNING_SUM_COST + 2 * len(corners) >= self._estimate_direct_cost(around):
            return None
        low, high = find_total_bounds(total)
        bits = choose_lane_bits(high - low)
        plane = RunningSum(total.plane, self._store_scores(total), bits, order)
        if len(corners) > _MOST_UNROLLED:
            return self._add_in_loop(plane, corners, (low, high), None)
        ref = graph.constant(-low, bits)
        for place, weight in corners.items():
            term = self.math.times(graph.read(plane, bits, place), abs(weight))
            ref = graph.add("add" if weight > 0 else "sub", bits, ref, term)
        return Number(ref, low, high)

    def _add_in_loop(
        self,
        plane: str | RunningSum,
        weights: Weights,
        bounds: tuple[int, int],
        scores: Lookup | None,
        *wanted: Ref,
    ) -> Number:
        places = self.graph.table(np.array([(*p, w) for p, w in weights.items()]), 64, shared=True)
        stored = plane.bits if isinstance(plane, RunningSum) else 8
        (low, high), taps = bounds, Taps(plane, stored, places, scores)
        ref = self.graph.add("taps", choose_lane_bits(high - low), *wanted, detail=taps)
        return Number(self.math.plus(ref, -low), low, high)

"""Decision diagrams in byte lanes: one look-up for each level, after merging levels that pay."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from cadsl.engine.native.lowering.graph import estimate_lookup_cost
from cadsl.engine.native.lowering.numbers import LaneArithmetic, Number, choose_lane_bits
from cadsl.engine.native.target import Target

_LARGEST_MERGED = 1 << 20
"""The most entries in a table of merged levels. A larger would miss the cache."""


class ResultColumn(NamedTuple):
    """A value for each result of a diagram, and bounds on those values."""

    values: np.ndarray
    low: int
    high: int


def follow(
    math: LaneArithmetic,
    levels: Sequence[np.ndarray],
    inputs: Sequence[Number],
    columns: Sequence[ResultColumn],
    flat: bool = False,
) -> list[Number]:
    """Each column's value at the result that the inputs lead to.

    A `flat` diagram becomes one table, so that the code does not depend on its nodes.
    """
    ends = [len(levels)] if flat else _find_cheapest_merging(levels, math.graph.target)
    node, start = math.constant(0), 0
    for end in ends:
        table, index = levels[start].ravel(), math.constant(0)
        for level in levels[start + 1 : end]:
            table = level[table].ravel()
        for level, value in zip(levels[start:end], inputs[start:end], strict=True):
            arity = level.shape[1]
            index = math.add(math.scale(index, arity), math.clip(value, 0, arity - 1))
        index = math.add(math.scale(node, len(table) // len(levels[start])), index)
        if end < len(levels):
            node = math.look_up(table, index, 0, len(levels[end]) - 1)
        start = end
    return [math.look_up(values[table], index, low, high) for values, low, high in columns]


def _find_cheapest_merging(levels: Sequence[np.ndarray], target: Target) -> list[int]:
    """Where each run of levels that becomes one table ends."""
    best: list[tuple[float, list[int]]] = [(0, [])]
    for end in range(1, len(levels) + 1):
        bits = choose_lane_bits(len(levels[end]) - 1) if end < len(levels) else 8
        options: list[tuple[float, list[int]]] = []
        for start in reversed(range(end)):
            size = len(levels[start]) * prod(level.shape[1] for level in levels[start:end])
            if options and size > _LARGEST_MERGED:
                break
            indexing = 3 * (end - start) * choose_lane_bits(size - 1) / 8
            cost, ends = best[start]
            options.append(
                (cost + indexing + estimate_lookup_cost(size, bits, target), [*ends, end])
            )
        best.append(min(options))
    return best[-1][1]

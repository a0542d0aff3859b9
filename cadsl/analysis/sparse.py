"""Measures of a large window on an infinite grid, at a cost set by the live cells in it.

They equal those of the window's frames. Only the compressed size has to pass over empty space.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from cadsl.analysis.aggregates import FrameBatch, evaluate_measure, find_margin
from cadsl.analysis.damage import make_twin_start
from cadsl.analysis.runs import BATCH_CELLS, Simulated
from cadsl.analysis.statistics.counting import compute_entropy
from cadsl.analysis.statistics.information import CellHistories, CompressedSize, check_block_forms
from cadsl.engine.simulation import Simulation
from cadsl.model import limits
from cadsl.model.arrays import find_unique_rows
from cadsl.model.expr import Expr
from cadsl.model.grid import Box
from cadsl.model.states import States

_FEWEST_CELLS = 1 << 17
"""A smaller window is measured whole in the time that it takes to list its live cells."""

_CELLS_FOR_A_LIVE_ONE = 200
"""About how many cells of a frame are measured in the time of one live cell of a list."""


class _SparseFrame(NamedTuple):
    """The `places` (x, y, z) and `indices` of the cells that are not in the `background` state."""

    places: np.ndarray
    indices: np.ndarray
    background: int

    @classmethod
    def of(cls, simulation: Simulation) -> "_SparseFrame":
        return cls(*simulation.list_live_cells(), simulation.background)

    def locate(self, box: Box) -> np.ndarray:
        """Where the cells come in the reading order of a box."""
        return np.ravel_multi_index(tuple((self.places - box.corner).T[::-1]), box.size[::-1])


def is_sparse(runs: Simulated) -> bool:
    """Whether this is one run on a grid with no finite axis, in a window that is nearly empty."""
    if any(edge.kind != "infinite" for edge in runs.edges):
        return False
    cells = prod(runs.box.size)
    if len(runs.samples) > 1 or runs.states.outside is not None:
        return False
    if cells < _FEWEST_CELLS:  # A lone frame's window says nothing of how far off its twin is.
        return len(runs.times) == 1
    simulation = runs.begin()
    simulation.advance(runs.times[-1])
    return len(_SparseFrame.of(simulation).indices) * _CELLS_FOR_A_LIVE_ONE < cells


def measure_sparse(
    runs: Simulated, names: Collection[str], own: Mapping[str, Expr], side: int,
    on_frames: Callable[[int], object],
) -> tuple[np.ndarray, dict[str, np.ndarray]]:  # fmt: skip
    """The counts `[1, t, index]`, and those of the measures that do not follow from them."""
    box, states, dims = runs.box, runs.states, len(runs.edges)
    limits.CELLS.check(prod(box.size))
    simulation = runs.begin()
    twin = runs.begin(make_twin_start(runs)) if "damage" in names else None
    margin = find_margin(list(own.values()), states, dims)
    series: dict[str, list[np.ndarray | float]] = {name: [] for name in own}
    histories, compressed = _SparseHistories(states, box), CompressedSize(states, len(runs.times))
    has_histories = "cell_entropy" in names or "mutual_information" in names
    counts = np.zeros((1, len(runs.times), len(states)), np.int64)
    for number, step in enumerate(runs.times):
        simulation.advance_to(step)
        frame = _SparseFrame.of(simulation)
        counts[0, number] = np.bincount(frame.indices, minlength=len(states))
        counts[0, number, frame.background] = prod(box.size) - len(frame.indices)
        if "block_entropy" in names:
            entropy = _compute_block_entropy(frame, box, states, dims, side)
            series.setdefault("block_entropy", []).append(entropy)
        if twin:
            twin.advance_to(step)
            series.setdefault("damage", []).append(_count_damage(frame, _SparseFrame.of(twin)))
        if own:
            batch = FrameBatch.of(simulation, margin)
            for name, expression in own.items():
                series[name].append(evaluate_measure(expression, batch)[0, 0])
        if "compressed_size" in names:
            compressed.add_in_parts(_spell_out(frame, box, compressed.is_binary))
        if has_histories:
            histories.add(frame)
        on_frames(1)
    found = {name: np.array([values]) for name, values in series.items()}
    if has_histories:
        found = histories.finish() | found
    return counts, {"compressed_size": compressed.sizes} | found


def _compute_block_entropy(
    frame: _SparseFrame, box: Box, states: States, dims: int, side: int
) -> float:
    """Each live cell adds its digit to the blocks that hold it. All others are background."""
    check_block_forms(states, side**dims)
    anchors = np.subtract(box.size[:dims], side - 1)
    if anchors.min() <= 0:
        return np.nan
    shifts = np.array(list(product(range(side), repeat=dims)))
    corners = (frame.places - box.corner)[:, None, :dims] - shifts
    digits = (frame.indices.astype(np.int64) - frame.background) % len(states)
    digits = digits[:, None] * len(states) ** np.arange(len(shifts))
    is_inside = ((corners >= 0) & (corners < anchors)).all(axis=-1)
    places = np.ravel_multi_index(tuple(corners[is_inside].T), anchors)
    blocks, block = np.unique(places, return_inverse=True)
    forms = np.zeros(len(blocks), np.int64)
    np.add.at(forms, block, digits[is_inside])
    counts = [anchors.prod() - len(blocks), *np.unique(forms, return_counts=True)[1]]
    return float(compute_entropy(np.array(counts))) / side**dims


def _count_damage(frame: _SparseFrame, twin: _SparseFrame) -> int:
    """The cells that differ between two frames with one background."""
    places = np.concatenate([frame.places, twin.places])
    if not len(places):
        return 0
    distinct, cell = find_unique_rows(places)
    both = np.full((2, len(distinct)), frame.background)
    both[0, cell[: len(frame.places)]] = frame.indices
    both[1, cell[len(frame.places) :]] = twin.indices
    return int(np.count_nonzero(both[0] != both[1]))


def _spell_out(frame: _SparseFrame, box: Box, is_binary: bool) -> Iterator[np.ndarray]:
    """The bytes of a whole frame, with a bit or a byte for each cell, a part at a time."""
    cells, places = prod(box.size), frame.locate(box)
    per_byte, blank = (8, 0xFF * frame.background) if is_binary else (1, frame.background)
    changes = 0x80 >> places % 8 if is_binary else frame.indices ^ blank
    places, size = places // per_byte, -(-cells // per_byte)
    for first in range(0, size, BATCH_CELLS):
        part = np.full(min(BATCH_CELLS, size - first), blank, np.uint8)
        chosen = (first <= places) & (places < first + len(part))
        np.bitwise_xor.at(part, places[chosen] - first, changes[chosen].astype(np.uint8))
        if first + len(part) == size:
            part[-1] &= 0xFF << -cells % per_byte & 0xFF
        yield part


class _SparseHistories:
    """`CellHistories` of the cells that are ever live, and of one that stands for all others."""

    def __init__(self, states: States, box: Box) -> None:
        self._states, self._box = states, box
        self._stride = CellHistories(states, box.size).stride
        self._frames: list[tuple[np.ndarray, np.ndarray, int]] = []

    def add(self, frame: _SparseFrame) -> None:
        places = frame.locate(self._box)
        is_followed = places % self._stride == 0
        self._frames.append((places[is_followed], frame.indices[is_followed], frame.background))

    def finish(self) -> dict[str, np.ndarray]:
        seen = np.unique(np.concatenate([places for places, _, _ in self._frames]))
        weights = np.ones(len(seen) + 1)
        weights[-1] = -(-prod(self._box.size) // self._stride) - len(seen)
        histories = CellHistories(self._states, (1,), weights)
        for places, indices, background in self._frames:
            cells = np.full(len(weights), background, np.uint8)
            cells[seen.searchsorted(places)] = indices
            histories.add(cells[None, None])
        return histories.finish()

"""Where the cells of a tile lie: in the world, and in a thread's scratch memory.

Triples are in walk order: x, line, row. Local coordinates start at a tile's first computed cell.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cadsl.engine.neighbors import fold_positions
from cadsl.engine.rounding import round_up
from cadsl.model.grid import Edge
from cadsl.model.neighborhood import Offset

NARROW_PATCH = 4
"""The bytes in a patch of the edges, where a whole vector would hold too few of them."""


@dataclass(frozen=True)
class TileLayout:
    """A tile of `size` cells within a `halo`, for several `samples`, measured in cells.

    The samples lie side by side on each line, so that a batch of narrow grids fills vectors as a
    wide grid does. Rows are `pitch` apart, and their first computed cell is aligned to a vector.
    Kernels start to read `run_up` rows early.
    """

    size: Offset
    halo: Offset
    samples: int
    per_byte: int
    vector: int
    run_up: int

    @cached_property
    def sample(self) -> int:
        """From one sample to the next."""
        return self.size[0] + 2 * self.halo[0]

    @cached_property
    def pad(self) -> int:
        """From the start of a line, which is that of a byte, to its first computed cell."""
        return round_up(self.halo[0], self.per_byte)

    @cached_property
    def line(self) -> int:
        """From one line to the next."""
        return round_up(self.pad - self.halo[0] + self.samples * self.sample, self.per_byte)

    @cached_property
    def lead(self) -> int:
        """From the start of a row to its first computed cell."""
        return self.halo[1] * self.line + self.pad

    @cached_property
    def pitch(self) -> int:
        """From one row to the next."""
        return round_up((self.size[1] + 2 * self.halo[1]) * self.line, self.vector * self.per_byte)

    @cached_property
    def width(self) -> int:
        """The whole vectors that cover the computed cells of a row."""
        cells = (self.size[1] - 1) * self.line + (self.samples - 1) * self.sample + self.size[0]
        return round_up(cells, self.vector * self.per_byte)

    @cached_property
    def overhang(self) -> int:
        """Whole vectors that reach from a row's first computed cell to before its start."""
        return round_up(self.lead + 1, self.vector * self.per_byte)

    @cached_property
    def origin(self) -> int:
        """From the start of a plane to its first computed cell."""
        return self._margin + self.run_up * self.pitch

    @cached_property
    def _margin(self) -> int:
        """The halo, and room for stray reads."""
        rows = self.halo[2] + 1 if self.halo[2] else 0
        return rows * self.pitch + self.overhang + self.vector * self.per_byte

    @cached_property
    def plane(self) -> int:
        """The cells in a plane."""
        return self.origin + self.size[2] * self.pitch + self._margin


class Stretch(NamedTuple):
    """Local cells from `start` that show others from `source` on, in steps of 1, -1 or 0."""

    start: int
    length: int
    source: int
    step: int = 1

    @property
    def cells(self) -> range:
        """The local coordinates."""
        return range(self.start, self.start + self.length)


class AxisPiece(NamedTuple):
    """A tile's part of one axis. Pieces of equal shape are equal wherever they are.

    It computes `length` cells, and keeps those of `own`; the rest are ghosts that go stale. Its
    `loads` come from the world, counted from its first cell. After each stage its `edges` are
    copied from its own cells, or set to the fixed state where their step is 0.
    """

    length: int
    own: Stretch
    loads: tuple[Stretch, ...]
    edges: tuple[Stretch, ...]

    @property
    def loaded(self) -> range:
        """The local coordinates that show cells of the world."""
        return range(self.loads[0].start, self.loads[-1].cells.stop)

    @property
    def computed(self) -> list[Stretch]:
        """The loads without the halo."""
        spans = ((run, max(run.start, 0), min(run.cells.stop, self.length)) for run in self.loads)
        return [Stretch(a, b - a, run.source + a - run.start) for run, a, b in spans if a < b]


TileShape = tuple[AxisPiece, ...]
"""A tile's piece of each axis."""


def split_pieces(
    length: int, edge: Edge, count: int, ghosts: int, halo: int
) -> list[tuple[int, AxisPiece]]:
    """An axis in about `count` pieces, each with the coordinate of its first computed cell."""
    share = -(-length // count)
    wraps = edge.kind == "periodic" and share < length
    found = []
    for start in range(0, length, share):
        stop = min(start + share, length)
        low, high = start - ghosts, stop + ghosts
        if wraps:
            loads, edges = _wrap(low - halo, high + halo, low, length), []
        else:
            low, high = max(low, 0), min(high, length)
            first, end = max(low - halo, 0), min(high + halo, length)
            loads = _wrap(first, end, low, length)
            past = [*range(low - halo, first), *range(end, high + halo)]
            edges = _fold(past, low, length, edge) if past else []
        own = Stretch(start - low, stop - start, start - low)
        found.append((low, AxisPiece(high - low, own, tuple(loads), tuple(edges))))
    return found


def _wrap(first: int, end: int, origin: int, length: int) -> list[Stretch]:
    runs = []
    while first < end:
        cells = min(end - first, length - first % length)
        runs.append(Stretch(first - origin, cells, first % length - origin))
        first += cells
    return runs


def _fold(positions: list[int], origin: int, length: int, edge: Edge) -> list[Stretch]:
    """Runs for positions past the ends of an axis."""
    runs: list[Stretch] = []
    sources = fold_positions(np.array(positions), length, edge).tolist()
    for position, source in zip(positions, sources, strict=True):
        step = 0 if source < 0 else -1 if edge.kind == "reflect" and position // length % 2 else 1
        run = Stretch(position - origin, 1, source - origin, step)
        if runs and run == _find_continuation(runs[-1]):
            runs[-1] = runs[-1]._replace(length=runs[-1].length + 1)
        else:
            runs.append(run)
    return runs


def _find_continuation(run: Stretch) -> Stretch:
    return Stretch(run.start + run.length, 1, run.source + run.length * run.step, run.step)


def build_patches(layout: TileLayout, along: AxisPiece, lines: range) -> tuple[int, np.ndarray]:
    """The size and the table for `primitives.patch` that renew the ends of every line and sample.

    Edge cells that share an aligned stretch of a row, and lie equally far from their sources,
    make one patch. Fixed edges are read from offset 0.
    """
    per_byte, is_fixed = layout.per_byte, along.edges[0].step == 0
    ends_in_vector = min(layout.vector * per_byte // layout.sample, layout.samples * len(lines))
    size = layout.vector if ends_in_vector >= 3 else NARROW_PATCH
    places, distances = _find_edge_cells(layout, along, lines)
    stretch, lane = np.divmod(places, size * per_byte)
    # This order keeps a patch from reading what the one before it has just written.
    keys = (distances << 32) + np.where(distances < 0, -stretch, stretch)
    _, first, patch = np.unique(keys, return_index=True, return_inverse=True)
    chosen = np.zeros((len(first), size * per_byte), np.uint8)
    chosen[patch, lane] = 0xFF
    masks = np.packbits(chosen, axis=1, bitorder="little") if per_byte == 8 else chosen

    to = stretch[first] * size
    source = np.zeros_like(to) if is_fixed else to * per_byte + distances[first]
    # A narrow patch reads from its first cell on, lest it wait for the write to the row before.
    skipped = chosen.argmax(axis=1) if size == NARROW_PATCH else 0
    byte, bit = np.divmod(source + skipped, per_byte)
    shift = (bit - skipped * 8 // per_byte) % 64
    return size, np.column_stack([to, byte, shift, masks.view(f"<i{min(size, 8)}")])


def _find_edge_cells(
    layout: TileLayout, along: AxisPiece, lines: range
) -> tuple[np.ndarray, np.ndarray]:
    """Where in a row the cells past the ends of lines are, and how far their sources are."""
    starts = np.add.outer(np.array(lines) * layout.line, np.arange(layout.samples) * layout.sample)
    xs = [x for run in along.edges for x in run.cells]
    distances = [
        run.source + i * run.step - x if run.step else 0
        for run in along.edges
        for i, x in enumerate(run.cells)
    ]
    return np.add.outer(starts, xs).ravel(), np.tile(distances, starts.size)

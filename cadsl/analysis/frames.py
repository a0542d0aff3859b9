"""Frames with their place on the grid, and whether one is another moved."""

from dataclasses import dataclass

import numpy as np

from cadsl.engine.simulation import Simulation
from cadsl.model.grid import Box, Edge, mark_axes
from cadsl.model.neighborhood import CENTRE, Offset, make_offset


@dataclass(frozen=True, eq=False)
class PlacedFrame:
    """State indices `[z, y, x]` from `corner`. Along an infinite axis, both ends are background."""

    cells: np.ndarray
    edges: tuple[Edge, ...]
    corner: Offset = CENTRE

    @classmethod
    def of(cls, simulation: Simulation, margin: int = 1) -> "PlacedFrame":
        """The first sample's current frame, with `margin` cells of any infinite background."""
        edges = simulation.automaton.grid.edges
        box = widen_box(simulation.box, edges, margin)
        return cls(next(simulation.chunks(0, box=box))[0, 0], edges, box.corner)

    @property
    def background(self) -> int:
        """The state index that surrounds the live cells."""
        return int(self.cells.flat[0]) if any(e.kind == "infinite" for e in self.edges) else 0

    def trim(self) -> "PlacedFrame":
        """This frame without the background at the ends of the axes that do not wrap."""
        live = self.cells != self.background
        cuts, corner = [slice(None)] * 3, list(self.corner)
        for axis, edge in enumerate(self.edges):
            if edge.kind != "periodic":
                occupied = np.flatnonzero(live.any(axis=list_other_axes(axis)))
                first, last = (occupied[0], occupied[-1]) if len(occupied) else (0, -1)
                cuts[2 - axis] = slice(first, last + 1)
                corner[axis] = corner[axis] + first if len(occupied) else 0
        return PlacedFrame(self.cells[tuple(cuts)], self.edges, make_offset(*corner))


def list_other_axes(axis: int) -> tuple[int, ...]:
    """The axes of `[z, y, x]` other than the grid's `axis`, which counts from x."""
    return tuple(other for other in range(3) if other != 2 - axis)


def widen_box(box: Box, edges: tuple[Edge, ...], margin: int) -> Box:
    """A box with `margin` more cells at both ends of each infinite axis."""
    more = margin * np.array(mark_axes(edges, "infinite"))
    return Box(make_offset(*(box.corner - more)), make_offset(*(box.size + 2 * more)))


def is_moved(before: PlacedFrame, after: PlacedFrame, by: Offset) -> bool:
    """Whether `after` is `before` moved by this much."""
    if before.background != after.background:
        return False
    before, after = before.trim(), after.trim()
    if not before.cells.size:
        return not after.cells.size
    turns = np.subtract(by, after.corner) + before.corner
    if np.where(mark_axes(before.edges, "periodic"), 0, turns).any():
        return False
    return np.array_equal(np.roll(before.cells, make_offset(*turns), axis=(2, 1, 0)), after.cells)


def find_displacement(before: PlacedFrame, after: PlacedFrame) -> Offset | None:
    """The shortest move that turns one frame into the other, if any does."""
    if before.background != after.background:
        return None
    before, after = before.trim(), after.trim()
    a, b = before.cells, after.cells
    moved = np.subtract(after.corner, before.corner)
    if np.array_equal(a, b):
        return make_offset(*moved)
    wrapped = [2 - axis for axis, edge in enumerate(before.edges) if edge.kind == "periodic"]
    if not wrapped or a.shape != b.shape or np.count_nonzero(a) != np.count_nonzero(b):
        return None
    turns = _find_roll(a.astype(float), b.astype(float), wrapped)
    return None if turns is None else make_offset(*(moved + turns[::-1]))


def _find_roll(a: np.ndarray, b: np.ndarray, axes: list[int]) -> np.ndarray | None:
    """The shortest roll along `axes` that makes `a` equal `b`, found by cross-correlation."""
    spectrum = np.fft.rfftn(b, axes=axes) * np.fft.rfftn(a, axes=axes).conj()
    overlap = np.fft.irfftn(spectrum, [a.shape[axis] for axis in axes], axes)
    overlap = overlap.sum(axis=tuple({0, 1, 2} - set(axes)), keepdims=True)
    rolls = np.argwhere(np.vdot(a, a) + np.vdot(b, b) - 2 * overlap < 0.5)
    rolls = np.where(2 * rolls > a.shape, rolls - a.shape, rolls)
    return rolls[abs(rolls).sum(axis=1).argmin()] if len(rolls) else None

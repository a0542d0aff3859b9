"""Reading all the cases of the observations, a cache-sized piece at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod

import numpy as np

from cadsl.discovery.data.cases import Cases, Window
from cadsl.discovery.data.observations import Edges, Observations, ObservedRun
from cadsl.engine.neighbors import pad_cells
from cadsl.model.expr import PREVIOUS, Cell
from cadsl.model.grid import Edge
from cadsl.model.neighborhood import make_offset
from cadsl.model.states import States

_SLAB_CELLS = 1 << 19


@dataclass(frozen=True)
class StepSpan:
    """The steps of some samples of one run: frames `times` and the frames after them."""

    run: ObservedRun
    samples: slice
    times: slice

    @property
    def size(self) -> int:
        """The number of cells that arrive."""
        return self.run.cells[self.samples, self.times].size


def split_spans(observations: Observations) -> list[StepSpan]:
    """All steps, in pieces that fit the cache or else hold one frame."""
    found = []
    for run in observations.runs:
        frames = max(1, _SLAB_CELLS // prod(run.cells.shape[2:]))
        samples = max(1, frames // run.steps)
        for s in range(0, len(run.cells), samples):
            for t in range(0, run.steps, frames):
                found.append(
                    StepSpan(run, slice(s, s + samples), slice(t, min(t + frames, run.steps)))
                )
    return found


def read_slab(
    observations: Observations, span: StepSpan, window: Window
) -> tuple[Cases, np.ndarray]:
    """The cases of a span as `[s, t, z, y, x]` views, and a mask of those that are complete.

    A case is complete if its outcome and all of its window are known. Under the second-order
    scheme the outcome is the one that the rule has to give.
    """
    run, states = span.run, len(observations.states)
    later = slice(span.times.start + 1, span.times.stop + 1)
    outcomes, complete = run.cells[span.samples, later], run.known(span.samples, later, states)
    second_order = observations.scheme == "second_order"
    read = (*window, PREVIOUS) if second_order else window
    columns, known = read_windows(observations, span, read)
    complete &= known
    if second_order:
        outcomes = ((outcomes.astype(np.uint16) + columns[PREVIOUS]) % states).astype(np.uint8)
    return Cases({c: columns[c] for c in window}, outcomes, states, observations.dims), complete


def read_windows(
    observations: Observations, span: StepSpan, window: Window
) -> tuple[dict[Cell, np.ndarray], np.ndarray]:
    """A view of a span's frames for each cell of a window, and where all of those are known."""
    run, states, edges = span.run, observations.states, observations.edges
    known = run.cells[span.samples, span.times] <= len(states) - 1
    if run.seen is not None:
        shown = tuple(Edge("fixed", 1) if e and e.kind == "fixed" else e for e in edges)
        for seen in _shift_frames(run.seen, span, window, shown, States.numbered(2)).values():
            known &= seen
    _clear_margins(known, window, edges)
    if PREVIOUS in window and span.times.start == 0:
        known[:, 0] = False
    return _shift_frames(run.cells, span, window, edges, states), known


def read_slabs(observations: Observations, window: Window) -> Iterator[tuple[Cases, np.ndarray]]:
    """`slab` for every span."""
    return (read_slab(observations, span, window) for span in split_spans(observations))


def _shift_frames(
    frames: np.ndarray, span: StepSpan, window: Window, edges: Edges, states: States
) -> dict[Cell, np.ndarray]:
    """A view of the span's frames for each cell of the window."""
    reach = make_offset(*(max((abs(c.offset[a]) for c in window), default=0) for a in range(3)))
    planes = {"state": frames[span.samples, span.times]}
    if any(cell.plane == "previous" for cell in window):
        before = np.arange(span.times.start, span.times.stop) - 1
        planes["previous"] = frames[span.samples, np.maximum(before, 0)]
    known = [edge or Edge() for edge in edges]
    wide = {name: pad_cells(plane, reach, known, states) for name, plane in planes.items()}
    size = frames.shape[:1:-1]
    views = {}
    for cell in window:
        x, y, z = (
            slice(r + d, r + d + n) for r, d, n in zip(reach, cell.offset, size, strict=True)
        )
        views[cell] = wide[cell.plane][..., z, y, x]
    return views


def _clear_margins(complete: np.ndarray, window: Window, edges: Edges) -> None:
    """Unmark the cells whose window crosses an unknown edge."""
    for axis, edge in enumerate(edges):
        if edge is None:
            steps = [0, *(cell.offset[axis] for cell in window)]
            along = np.moveaxis(complete, -1 - axis, 0)
            along[: -min(steps)] = False
            along[max(0, len(along) - max(steps)) :] = False

"""Reading all the cases of the observations, a cache-sized piece at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from cadsl.discovery.budget import check_time
from cadsl.discovery.conditions.scoring import Conditions
from cadsl.discovery.data.observations import Observations, ObservedRun
from cadsl.discovery.data.scheme import FrameReader
from cadsl.discovery.mdl import count_error_bits
from cadsl.discovery.tables.cases import Cases, Window, find_reach, find_window, make_box_window
from cadsl.discovery.tables.contingency import ContingencyTable, merge_tables, tabulate_slab
from cadsl.model.expr import PREVIOUS, SELF, Cell, Expr
from cadsl.model.grid import Edge
from cadsl.model.states import States

_SLAB_CELLS = 1 << 19
"""The cells read at once, few enough for their conditions to stay in the cache."""

_RADII = {1: (1, 2, 3, 5, 8), 2: (1, 2, 3, 5), 3: (1, 2)}
"""The windows searched, by the number of dimensions. The widest holds about 125 cells."""


def list_radii(dims: int, most: int | None) -> list[int]:
    """The radii of the windows to try, in order, up to one that the user gave."""
    return list(_RADII[dims]) if most is None else [*(r for r in _RADII[dims] if r < most), most]


def make_window(observations: Observations, radius: int) -> Window:
    """What a rule may read within a radius under the scheme, but no wider than the frames."""
    size = np.max([run.cells.shape[:1:-1] for run in observations.runs], axis=0)
    box = make_box_window(radius, observations.dims)
    cells = tuple(cell for cell in box if (2 * np.abs(cell.offset) <= size).all())
    return find_window(adapt_conditions([cells], observations)[0], observations.dims)


@dataclass(frozen=True)
class StepSpan:
    """The steps of some samples of one run: frames `times` and the frames after them."""

    run: ObservedRun
    samples: slice
    times: slice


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
    """The cases of a span as `[s, t, z, y, x]` arrays, and a mask of those that are complete.

    A case is complete if its cell is updated, and its outcome and all of its window are known.
    """
    check_time()
    run, scheme, states = span.run, observations.scheme, len(observations.states)
    later = slice(span.times.start + 1, span.times.stop + 1)
    read = window if scheme.operand is None else (*window, scheme.operand)
    outcomes = run.cells[span.samples, later]
    complete = run.mark_known(span.samples, later, states)
    complete &= run.cells[span.samples, span.times] <= states - 1
    complete &= mark_readable(observations, span, window)
    if run.seen is not None:
        for seen in read_seen(observations, span, read).values():
            complete &= seen
    columns = read_cells(observations, span, read, run.cells)
    if scheme.operand is not None:
        outcomes = scheme.find_outcomes(outcomes, columns[scheme.operand], states)
    return Cases({c: columns[c] for c in window}, outcomes, states, observations.dims), complete


def read_slabs(observations: Observations, window: Window) -> Iterator[tuple[Cases, np.ndarray]]:
    """`read_slab` for every span."""
    return (read_slab(observations, span, window) for span in split_spans(observations))


def read_cells(
    observations: Observations, span: StepSpan, window: Window, frames: np.ndarray
) -> dict[Cell, np.ndarray]:
    """What each update of a span finds in each cell of a window, in an array shaped as its run."""
    scheme = observations.scheme
    reader = FrameReader(
        frames[span.samples],
        span.times,
        span.run.find_coordinates(span.times),
        find_reach(scheme.find_footprint(window, observations.dims)),
        [edge or Edge() for edge in observations.edges],
        observations.states,
    )
    return {cell: scheme.read(reader, cell) for cell in window}


def read_seen(observations: Observations, span: StepSpan, window: Window) -> dict[Cell, np.ndarray]:
    """Whether each update saw each cell of a window. Those past an unknown edge were not seen."""
    edges = (
        Edge("fixed", int(edge is not None)) if edge is None or edge.kind == "fixed" else edge
        for edge in observations.edges
    )
    marks = replace(observations, edges=tuple(edges), states=States.numbered(2))
    seen = read_cells(marks, span, window, span.run.mark_seen())
    return {c: np.ones(it.shape, bool) if c.plane == "phase" else it for c, it in seen.items()}


def mark_readable(observations: Observations, span: StepSpan, window: Window) -> np.ndarray:
    """The updates `[t, z, y, x]` that read nothing past an unknown edge or before the run."""
    run, scheme = span.run, observations.scheme
    marked = np.ones(run.cells[0, span.times].shape, bool)
    if (updated := scheme.mark_updated(run.find_coordinates(span.times))) is not None:
        marked &= updated
    footprint = scheme.find_footprint(window, observations.dims)
    for axis, edge in enumerate(observations.edges):
        if edge is None:
            steps = [0, *(cell.offset[axis] for cell in footprint)]
            along = np.moveaxis(marked, -1 - axis, 0)
            along[: -min(steps)] = False
            along[max(0, len(along) - max(steps)) :] = False
    is_start = observations.from_start and not run.origin[0]
    if PREVIOUS in footprint and span.times.start == 0 and not is_start:
        marked[0] = False
    return marked


def tabulate(observations: Observations, conditions: Sequence[Expr]) -> ContingencyTable | None:
    """The table of every case whose conditions are known, or None if there is none."""
    window = find_window(conditions, observations.dims) or (SELF,)
    found = None
    for cases, complete in read_slabs(observations, window):
        if complete.any():
            part = tabulate_slab(cases, complete, conditions)
            found = part if found is None else merge_tables([found, part])
    return found


def count_resting(observations: Observations) -> tuple[int, int]:
    """How many known cells the scheme leaves as they were, and how many of those changed."""
    resting, changed = np.intp(0), np.intp(0)
    for span in split_spans(observations):
        run, samples, times = span.run, span.samples, span.times
        updated = observations.scheme.mark_updated(run.find_coordinates(times))
        if updated is None:
            break
        check_time()
        later = slice(times.start + 1, times.stop + 1)
        known = run.mark_known(samples, later, len(observations.states)) & ~updated
        if run.seen is not None:
            known &= run.seen[samples, times]
        resting += np.count_nonzero(known)
        changed += np.count_nonzero(
            known & (run.cells[samples, times] != run.cells[samples, later])
        )
    return int(resting), int(changed)


def charge_unexplained(observations: Observations, counted: float) -> float:
    """The bits of all targets but so many that a rule accounts for.

    Cells at rest are coded by how seldom they changed, and the others by the baseline.
    """
    census, (resting, changed) = observations.census, count_resting(observations)
    left = max(0, 1 - (counted + resting) / max(1, census.targets))
    return census.baseline_bits * left + count_error_bits(
        changed, resting, len(observations.states)
    )


def adapt_conditions(options: Iterable[Conditions], observations: Observations) -> list[Conditions]:
    """Sets of conditions with the cells that the scheme adds, or else the one that it fixes."""
    scheme = observations.scheme
    if fixed := scheme.list_fixed_conditions(observations.dims):
        return [fixed]
    return list(dict.fromkeys(tuple(dict.fromkeys((*it, *scheme.context))) for it in options))

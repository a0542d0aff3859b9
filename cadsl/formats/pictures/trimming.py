"""What a picture shows besides its run: margins, spacing, and a diagram's unfinished stages."""

from dataclasses import replace
from operator import itemgetter

import numpy as np
from scipy import ndimage

from cadsl.formats.stored_frames import Frames

_WIDEST_RIM, _LEAST_BLOCK = 2, 16
"""In cells: the blank rim that a pattern is often given, and a block too large for a pattern."""

_FULL_SIDE, _BUSY_SIDE = 0.1, 0.25
"""The shares of a row that are drawn on, or that ever change, where a soup meets the paper.

A pattern on a wide ground touches its bounding box with fewer cells.
"""

_FEWEST_STAGES = 4
"""Fewer heights of a drawing than this may be a pattern that happens to grow downwards."""

_FEWEST_SPACED = 8
"""Fewer rows that change than this may be evenly spaced by chance."""


def weigh_margins(still: Frames, pitch: float) -> Frames:
    """A still with and without blank margins that are a whole number of cells wide.

    They are likelier paper if even and wide, or round a full block of cells of no whole size.
    """
    is_drawn = still.array[0] != still.array[0, 0, 0]
    if not is_drawn.any():
        return still
    (box,) = ndimage.find_objects(is_drawn.view(np.uint8))
    block = is_drawn[box]
    margins = np.array([(it.start, n - it.stop) for it, n in zip(box, is_drawn.shape, strict=True)])
    sides = block[0], block[-1], block[:, 0], block[:, -1]
    is_even = not np.ptp(margins) and margins.max() < min(is_drawn.shape) / 6
    is_full = min(block.shape) > _LEAST_BLOCK and all(side.mean() > _FULL_SIDE for side in sides)
    if not margins.all() or not (is_even or is_full):
        return still
    cut = _cut_margins(still, *box)
    is_paper = abs(pitch - round(pitch)) > 0.01 or (is_even and margins.max() > _WIDEST_RIM)
    return replace(cut, rivals=(still,)) if is_paper else replace(still, rivals=(cut,))


def drop_margins(run: Frames) -> Frames:
    """An animation without the blank bands, captions and all, into which it never spills."""
    first, changes = run.array[0], run.array.min(axis=0) != run.array.max(axis=0)
    holes = np.zeros(first.shape, bool) if run.hidden is None else run.hidden.max(axis=0)
    rows = _find_busy_rows(first, changes, holes)
    columns = _find_busy_rows(first[rows].T, changes[rows].T, holes[rows].T)
    shape = first[rows, columns].shape
    if shape == first.shape or min(shape) <= _LEAST_BLOCK:
        return run
    return _cut_margins(run, rows, columns)


def drop_spacing(run: Frames) -> Frames | None:
    """An animation without the blanks or marks that a terminal prints between cells, if any."""
    changes = run.array.min(axis=0) != run.array.max(axis=0)
    rows = _find_spaced_rows(run.array, changes)
    columns = _find_spaced_rows(run.array.swapaxes(1, 2), changes.T)
    if not (rows.step or columns.step):
        return None
    height, width = run.array[0, rows, columns].shape
    note = f"blanks or marks between the cells are left out, which leaves {width}x{height} cells"
    return _keep_cells(run, np.s_[:, rows, columns], note)


def _find_spaced_rows(cells: np.ndarray, changes: np.ndarray) -> slice:
    """One row for each band of equal rows that change, if the bands lie apart on a lattice."""
    bands = [it for (it,) in ndimage.find_objects(ndimage.label(changes.any(axis=1))[0])]
    if len(bands) < _FEWEST_SPACED or any(np.ptp(cells[:, it], axis=1).any() for it in bands):
        return slice(None)
    step = int(np.gcd.reduce(np.diff([it.start for it in bands])))
    return slice(bands[0].start % step, None, step) if step > 1 else slice(None)


def finish_diagram(run: Frames) -> Frames:
    """The last frame alone, if the others show only its first rows."""
    last, blank, heights = run.array[-1], run.array[0, -1, -1], set()
    for frame in run.array:
        height = np.append((frame == last).all(axis=1), False).argmin()
        if (frame[height:] != blank).any():
            return run
        heights.add(height)
    if len(heights) < _FEWEST_STAGES:
        return run
    return _keep_cells(run, np.s_[-1:], "the frames draw one diagram row by row; the last is read")


def _find_busy_rows(first: np.ndarray, changes: np.ndarray, holes: np.ndarray) -> slice:
    """All rows but the blank ones at an end where the next is drawn on from the start, and busy."""
    is_edge = (np.ptp(first, axis=1) > 0) & (changes.mean(axis=1) > _BUSY_SIDE)
    is_drawn = np.ma.masked_array(first, holes).ptp(axis=1).filled(0) > 0
    used = np.flatnonzero(is_edge | is_drawn | (changes & ~holes).any(axis=1))
    if not used.size:
        return slice(None)
    top, bottom = used[0], used[-1]
    return slice(top if is_edge[top] else None, bottom + 1 if is_edge[bottom] else None)


def _cut_margins(run: Frames, rows: slice, columns: slice) -> Frames:
    height, width = run.array[0, rows, columns].shape
    note = f"blank margins are left out, which leaves {width}x{height} cells"
    return _keep_cells(run, np.s_[:, rows, columns], note)


def _keep_cells(run: Frames, part: slice | tuple[slice, ...], note: str) -> Frames:
    """Part of a run, with only the colours and holes that it has."""
    run = run.map_arrays(itemgetter(part))
    is_used = np.isin(np.arange(len(run.colors)), run.array)
    return replace(
        run,
        array=(is_used.cumsum() - 1).astype(np.uint8)[run.array],
        colors=tuple(color for color, used in zip(run.colors, is_used, strict=True) if used),
        hidden=run.hidden if run.hidden is not None and run.hidden.any() else None,
        notes=[*run.notes, note],
    )

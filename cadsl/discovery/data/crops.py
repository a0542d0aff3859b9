"""Parts of the observations that are small enough for inference over every cell."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, product
from math import prod

import numpy as np

from cadsl.discovery.data.observations import Box, Observations, ObservedRun
from cadsl.model.neighborhood import Offset


def take_excerpt(observations: Observations, cells: int, frames: int) -> Observations:
    """About so many cells, from the first frames, since a random start shows the rarest cases.

    Frames are cropped, around their busiest part, only to leave room for so many `frames`. If
    everything fits, the observations themselves come back.
    """
    if sum(run.cells.size for run in observations.runs) <= cells:
        return observations
    runs, edges = [], observations.edges
    for run in observations.runs:
        shape = _fit_shape(run.cells.shape, cells, frames)
        corner = (0, 0, *_find_busiest(run.cells[0, : shape[1]], shape[2:]))
        piece = crop_run(replace(observations, edges=edges), run, _make_box(corner, shape))
        runs.append(piece.runs[0])
        edges, cells = piece.edges, cells - prod(shape)
        if cells < prod(shape) // 2:
            break
    return replace(observations, runs=tuple(runs), edges=edges)


def crop_run(observations: Observations, run: ObservedRun, box: Box) -> Observations:
    """A box of one run. The edges that it cuts off are unknown."""
    piece = run.crop(box)
    whole = [a == b for a, b in zip(piece.cells.shape, run.cells.shape, strict=True)][::-1]
    edges = tuple(e if kept else None for e, kept in zip(observations.edges, whole, strict=False))
    return replace(observations, runs=(piece,), edges=edges)


def widen_runs(observations: Observations, reach: Offset) -> Observations:
    """The runs with `reach` unseen cells past each unknown edge, for the cells there to read."""
    margins = [r * (edge is None) for r, edge in zip(reach, observations.edges, strict=False)]
    if not any(margins):
        return observations
    widths = [(m, m) for m in (*margins, 0, 0, 0, 0)[4::-1]]

    def widen(run: ObservedRun) -> ObservedRun:
        seen, chosen = (
            np.pad(np.broadcast_to(True if mask is None else mask, run.cells.shape), widths)
            for mask in (run.seen, run.chosen)
        )
        origin = tuple(first - m for first, (m, _) in zip(run.origin, widths[1:], strict=True))
        return ObservedRun(np.pad(run.cells, widths), seen, chosen, origin)

    return observations.with_runs(map(widen, observations.runs))


def take_first_steps(observations: Observations, cells: int, least: int) -> Observations:
    """About so many cells of the first run in whole frames, of which there are at `least` some."""
    run = observations.runs[0]
    frames = max(least, cells // run.cells[0, 0].size)
    return observations.with_runs([run.crop(np.s_[: max(1, frames // (run.steps + 1)), :frames])])


def find_box_around(place: np.ndarray, size: tuple[int, ...], run: ObservedRun) -> Box:
    """A box of a size with a place `[s, t, z, y, x]` as near its middle as the run allows."""
    shape = np.minimum(size, run.cells.shape)
    return _make_box(tuple(np.clip(place - shape // 2, 0, run.cells.shape - shape)), tuple(shape))


def split_tiles(run: ObservedRun, cells: int, margin: int) -> Iterator[tuple[Box, Box]]:
    """Boxes of about so many cells that cover a run, each with one that is `margin` wider."""
    shape = _fit_shape(run.cells.shape, cells, 4 * margin)
    margins = (0, *[margin] * 4)
    for corner in product(*(range(0, n, m) for n, m in zip(run.cells.shape, shape, strict=True))):
        box = _make_box(corner, shape)
        pairs = zip(box, margins, strict=True)
        yield box, tuple(slice(max(0, span.start - m), span.stop + m) for span, m in pairs)


def _make_box(corner: tuple[int, ...], shape: tuple[int, ...]) -> Box:
    return tuple(slice(start, start + n) for start, n in zip(corner, shape, strict=True))


def _fit_shape(shape: tuple[int, ...], cells: int, frames: int) -> tuple[int, ...]:
    """A shape within another that has about so many cells, and at least `frames` if it can."""
    samples, times, *space = shape
    frames = min(frames, times)
    while prod(space) * frames > cells and max(space) > 1:
        longest = int(np.argmax(space))
        space[longest] = space[longest] * 7 // 8
    times = min(times, max(frames, cells // (prod(space) * samples)))
    return max(1, min(samples, cells // (prod(space) * times))), times, *space


def _find_busiest(frames: np.ndarray, size: tuple[int, ...]) -> list[int]:
    """The corner of a box of `[z, y, x]` in which many cells change."""
    changes = np.zeros(frames.shape[1:], np.uint8)
    for before, after in pairwise(frames[:8]):
        changes += before != after
    corner = []
    for axis, length in enumerate(size):
        along = changes.sum(axis=tuple(other for other in range(3) if other != axis))
        running = np.concatenate([[0], np.cumsum(along, dtype=np.int64)])
        corner.append(int((running[length:] - running[:-length]).argmax()))
    return corner


def insert_hidden_frames(observations: Observations) -> Observations:
    """The runs with unseen frames between those seen, so that frames are one step apart."""
    gap, runs = observations.gap, []
    if gap == 1:
        return observations
    for run in observations.runs:
        cells = np.repeat(run.cells, gap, axis=1)[:, : run.steps * gap + 1]
        seen = cells == len(observations.states)
        seen[:, ::gap] = True if run.seen is None else run.seen
        runs.append(ObservedRun(cells, seen, origin=(run.origin[0] * gap, *run.origin[1:])))
    return replace(observations, runs=tuple(runs), gap=1, from_start=True)

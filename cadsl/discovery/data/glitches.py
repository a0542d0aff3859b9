"""Errors so rare that an excerpt from the first frames may hold none of them."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from cadsl.discovery.data.crops import Box, crop_run
from cadsl.discovery.data.observations import Observations, ObservedRun
from cadsl.discovery.data.windows import read_slab, split_spans
from cadsl.discovery.latent.case_space import CaseSpace
from cadsl.discovery.revisers.mixtures.sites import pool_counts

_MOST_GLITCHES = 2
_FRAMES_AROUND = 2


def with_glitches(
    frames: Observations, observations: Observations, layout: CaseSpace
) -> Observations:
    """An excerpt and, if none of its cases conflict, pieces of the observations where some do."""
    if frames is observations or np.count_nonzero(pool_counts(frames, layout), axis=1).max() > 1:
        return frames
    size = frames.runs[0].cells.shape[2:]
    for run, place in islice(_exceptions(observations, layout), _MOST_GLITCHES):
        piece = crop_run(observations.with_edges(frames.edges), run, _around(place, size, run))
        frames = piece.with_runs([*frames.runs, *piece.runs])
    return frames


def _exceptions(
    observations: Observations, layout: CaseSpace
) -> Iterator[tuple[ObservedRun, np.ndarray]]:
    """From each span that has any, the first cell `[s, t, z, y, x]` to go against its case."""
    commonest = pool_counts(observations, layout).argmax(axis=1)
    for span in split_spans(observations):
        cases, complete = read_slab(observations, span, layout.window)
        expected = commonest[layout.cases([cases.columns[cell] for cell in layout.window])]
        for place in np.argwhere(complete & (expected != cases.outcomes))[:1]:
            yield span.run, place + np.array([span.samples.start, span.times.start + 1, 0, 0, 0])


def _around(place: np.ndarray, size: tuple[int, ...], run: ObservedRun) -> Box:
    """A few frames of a size, with a place as near their middle as the run allows."""
    shape = np.minimum((1, 2 * _FRAMES_AROUND + 1, *size), run.cells.shape)
    corner = np.clip(place - shape // 2, 0, run.cells.shape - shape)
    return tuple(map(slice, corner, corner + shape))

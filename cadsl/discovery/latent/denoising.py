"""The most likely true frames, given a rule: misread cells put right, and holes filled."""

import numpy as np
from threadpoolctl import threadpool_limits

from cadsl.discovery.data.crops import crop_run, insert_hidden_frames, split_tiles
from cadsl.discovery.data.observations import Observations, ObservedRun
from cadsl.discovery.latent.case_space import CaseSpace
from cadsl.discovery.latent.em import Inference, count_affordable_cells
from cadsl.discovery.latent.factor_graph import UNSEEN
from cadsl.discovery.latent.light_cones import LightCones

_MARGIN, _MOST_SWEEPS = 8, 60
"""The overlap of tiles, past which beliefs hardly depend on cells, and the sweeps for each."""


def denoise(
    observations: Observations, space: CaseSpace, table: np.ndarray, noise: float = 0.0
) -> Observations:
    """Every cell's likeliest state. Large runs are worked through in overlapping tiles."""
    runs = []
    for run in observations.runs:
        cells = np.empty_like(run.cells)
        for box, wider in split_tiles(run, count_affordable_cells(space), _MARGIN):
            inference = Inference(crop_run(observations, run, wider), space, table, noise)
            with threadpool_limits(1, "blas"):
                inference.settle(_MOST_SWEEPS)
            inner = tuple(
                slice(span.start - around.start, span.stop - around.start)
                for span, around in zip(box, wider, strict=True)
            )
            cells[box] = inference.infer_frames().runs[0].cells[inner]
        runs.append(ObservedRun(cells, origin=run.origin))
    return observations.with_runs(runs)


def fill_gaps(observations: Observations, space: CaseSpace, table: np.ndarray) -> Observations:
    """The runs with their gaps replayed, and inferred where holes leave that open."""
    frames, gap = insert_hidden_frames(observations), observations.gap
    for run in frames.runs:
        assert run.seen is not None
        steps = run.steps if frames.looks_back(space.window) else gap
        for start in range(0, run.steps, steps):
            box = np.s_[:, start : start + steps + 1]
            piece = crop_run(frames, run, box)
            cones = LightCones(piece, space, gap)
            (cells,) = cones.graph.fold(cones.replay(table.argmax(axis=1)).cells, piece)
            run.cells[box], run.seen[box] = cells.clip(0), cells != UNSEEN
    if all(run.seen is None or run.seen.all() for run in frames.runs):
        return frames.with_runs([ObservedRun(run.cells) for run in frames.runs])
    return denoise(frames, space, table)

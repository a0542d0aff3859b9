"""Runs as a graph: which cells each update reads, and which cell it writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from cadsl.discovery.data.observations import Observations
from cadsl.engine.neighbors import find_edge_index, fold_positions
from cadsl.model.grid import Edge
from cadsl.model.neighborhood import Offset

UNSEEN = -1


@dataclass(frozen=True, eq=False)
class FactorGraph:
    """Cells of all runs and frames in one row, and the updates between them.

    The row begins with a cell for each state and for the outside, which fixed edges show. Updates
    that would read past an unknown edge, or write a cell outside or not chosen, are left out.

    - `seen`: `[cell]`, a state index or `UNSEEN`.
    - `steps`: `[cell]`, the frame that a cell is in, or -1 for those leading cells.
    - `inputs`: `[offset, update]`, and `outputs`: `[update]`, which are places in the row.
    """

    seen: np.ndarray
    steps: np.ndarray
    inputs: np.ndarray
    outputs: np.ndarray

    def frames(self, row: np.ndarray, like: Observations) -> list[np.ndarray]:
        """A value for each cell, folded back into the shapes of the runs that were wired."""
        shapes = [run.cells.shape for run in like.runs]
        pieces = np.split(row[self.steps >= 0], np.cumsum([prod(shape) for shape in shapes])[:-1])
        return [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]


def build_factor_graph(observations: Observations, offsets: Sequence[Offset]) -> FactorGraph:
    """The wiring of a rule that reads the cells at these offsets."""
    states, labels = len(observations.states), len(observations.states.labels)
    seen, steps = [np.arange(labels, dtype=np.int16)], [np.full(labels, -1, np.int32)]
    inputs, outputs = [], []
    for run in observations.runs:
        cells = run.cells.astype(np.int16)
        if run.seen is not None:
            cells[~run.seen] = UNSEEN
        places = sum(map(len, seen)) + np.arange(cells.size).reshape(cells.shape)
        read = np.stack(
            [_locate_neighbors(places[:, :-1], place, observations) for place in offsets]
        )
        kept = (read >= 0).all(axis=0) & (cells[:, 1:] != states)
        if run.chosen is not None:
            kept &= np.broadcast_to(run.chosen, cells.shape)[:, 1:]
        inputs.append(np.compress(kept.ravel(), read.reshape(len(offsets), -1), axis=1))
        outputs.append(places[:, 1:][kept])
        seen.append(cells.ravel())
        times = np.arange(run.steps + 1, dtype=np.int32).reshape(-1, 1, 1, 1)
        steps.append(np.broadcast_to(times, cells.shape).ravel())
    return FactorGraph(
        *(np.concatenate(parts, axis=-1) for parts in (seen, steps, inputs, outputs))
    )


def _locate_neighbors(places: np.ndarray, by: Offset, observations: Observations) -> np.ndarray:
    """The place of each cell's neighbor at an offset, or -1 past an unknown edge."""
    for axis, (edge, distance) in enumerate(zip(observations.edges, by, strict=False), start=1):
        length = places.shape[-axis]
        sources = fold_positions(np.arange(length) + distance, length, edge or Edge("fixed"))
        places = places.take(sources, axis=-axis)
        beyond = find_edge_index(edge, observations.states) if edge else -1
        np.moveaxis(places, -axis, 0)[sources < 0] = beyond
    return places

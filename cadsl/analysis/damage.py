"""Damage spreading: how far the change of one cell in the start reaches."""

from dataclasses import replace
from math import prod

import numpy as np

from cadsl.analysis.aggregates import FrameBatch
from cadsl.analysis.runs import Simulated
from cadsl.analysis.statistics.counting import count_codes
from cadsl.engine.snapshot import LiveCells, Snapshot
from cadsl.model import limits


class Twins:
    """Runs with the same random numbers as the given ones, whose middle cell began one state on."""

    def __init__(self, runs: Simulated) -> None:
        self._simulation = runs.begin(make_twin_start(runs))
        self._every, self._box = runs.times.step, runs.box.join(runs.extent(self._simulation))
        limits.CELLS.check(prod(self._box.size))
        before = np.subtract(runs.box.corner, self._box.corner)
        after = np.subtract(self._box.size, runs.box.size) - before
        self._margins = np.column_stack([(0, 0, *before[::-1]), (0, 0, *after[::-1])])

    def damage(self, batch: FrameBatch) -> np.ndarray:
        """How many cells of each of the next frames differ from their twins', as `[s, t]`."""
        self._simulation.advance_to(batch.times[0])
        chunks = self._simulation.chunks(batch.times[-1] - batch.times[0], self._every, self._box)
        # Twins may spread past the window, whose rim is background.
        cells = np.pad(batch.cells, self._margins, "edge") if self._margins.any() else batch.cells
        counts = []
        for chunk in chunks:
            own, cells = np.split(cells, [chunk.shape[1]], axis=1)
            counts.append(count_codes((own != chunk).view(np.uint8), 2)[..., 1])
        return np.concatenate(counts, axis=1)


def make_twin_start(runs: Simulated) -> Snapshot:
    """The start of the runs' twins."""
    simulation = runs.begin()
    start, cells = simulation.snapshot(), simulation.cells.copy()
    middle = (slice(None), *(side // 2 for side in cells.shape[1:]))
    count = len(simulation.automaton.states)
    cells[middle] = np.array([*range(1, count), 0, count])[cells[middle]]
    if not isinstance(start.cells, LiveCells):
        return replace(start, cells=(cells, *start.cells[1:]))
    planes = (cells, simulation.cells)[: start.planes]
    live = LiveCells.of_frames(planes, simulation.samples.start)
    places = live.places + np.array([0, *simulation.origin])
    return replace(start, cells=replace(live, places=places))

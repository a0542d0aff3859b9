"""Runs as a factor graph: which cells each update reads, and which cell it writes."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from cadsl.discovery.data.observations import Observations, ObservedRun
from cadsl.discovery.data.windows import StepSpan, mark_readable, read_cells
from cadsl.discovery.tables.cases import Window

UNSEEN = -1


@dataclass(frozen=True, eq=False)
class FactorGraph:
    """Cells of all runs and frames in one row, and the updates between them, in time order.

    The row begins with a cell for each state and for the outside, which fixed edges show. Updates
    that would read past an unknown edge, or write a cell outside or not chosen, are left out.

    - `seen`: `[cell]`, a state index or `UNSEEN`.
    - `steps`: `[cell]`, the frame that a cell is in, or -1 for those leading cells.
    - `variables`: `[cell]`, the cell itself or, if it was at rest, the earlier one that it repeats.
    - `inputs`: `[cell of the window, update]`, and `outputs`: `[update]`, which are variables.
    - `needed`: `[new state, operand]`, the rule's outcome, if the scheme has an operand. That is
      then one more row of `inputs`.
    """

    seen: np.ndarray
    steps: np.ndarray
    variables: np.ndarray
    inputs: np.ndarray
    outputs: np.ndarray
    needed: np.ndarray | None

    @cached_property
    def repeats(self) -> np.ndarray:
        """The cells that are a second look at an earlier one."""
        return np.flatnonzero(self.variables != np.arange(len(self.variables)))

    def fold(self, row: np.ndarray, like: Observations) -> list[np.ndarray]:
        """A value for each cell, folded back into the shapes of the runs."""
        shapes = [run.cells.shape for run in like.runs]
        pieces = np.split(row[self.steps >= 0], np.cumsum([prod(shape) for shape in shapes])[:-1])
        return [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]


def build_factor_graph(observations: Observations, window: Window) -> FactorGraph:
    """The graph of a rule that reads a window, under the observations' edges and scheme."""
    scheme, states = observations.scheme, len(observations.states)
    leading = np.arange(len(observations.states.labels))
    seen, steps = [leading.astype(np.int16)], [np.full(len(leading), -1, np.int32)]
    variables, inputs, outputs = [leading], [], []
    read = window if scheme.operand is None else (*window, scheme.operand)
    for run in observations.runs:
        cells = run.cells.astype(np.int16)
        if run.seen is not None:
            cells[~run.seen] = UNSEEN
        span = StepSpan(run, slice(None), slice(0, run.steps))
        numbers = _number_variables(observations, run, sum(map(len, seen)))
        kept = mark_readable(observations, span, window) & (cells[:, 1:] != states)
        if run.chosen is not None:
            kept &= np.broadcast_to(run.chosen, cells.shape)[:, 1:]
        columns = read_cells(observations, span, read, numbers)
        inputs.append(np.stack([columns[cell][kept] for cell in read]))
        outputs.append(numbers[:, 1:][kept])
        seen.append(cells.ravel())
        variables.append(numbers.ravel())
        times = np.arange(run.steps + 1, dtype=np.int32).reshape(-1, 1, 1, 1)
        steps.append(np.broadcast_to(times, cells.shape).ravel())
    needed = None
    if scheme.operand is not None:
        new, operand = np.indices((states, states))
        needed = scheme.find_outcomes(new, operand, states)
    rows = [np.concatenate(parts, axis=-1) for parts in (seen, steps, variables, inputs, outputs)]
    return FactorGraph(rows[0], rows[1], rows[2], rows[3], rows[4], needed)


def _number_variables(observations: Observations, run: ObservedRun, first: int) -> np.ndarray:
    numbers = first + np.arange(run.cells.size).reshape(run.cells.shape)
    updated = observations.scheme.mark_updated(run.find_coordinates(slice(0, run.steps)))
    if updated is not None:
        for t, marked in enumerate(updated):
            np.copyto(numbers[:, t + 1], numbers[:, t], where=~marked)
    return numbers

"""Measures that need only the number of cells in each state, which the engine counts in place."""

from collections.abc import Iterator
from dataclasses import replace
from math import prod

import numpy as np

from cadsl.analysis.counting import count_codes
from cadsl.analysis.runs import Runs, Simulated
from cadsl.engine.fallback import may_run_generated_code
from cadsl.engine.world import World
from cadsl.model.evaluate import evaluate
from cadsl.model.expr import Aggregate, Apply, Const, Coordinate, Expr, Table, Total, walk
from cadsl.model.neighborhood import CENTRE
from cadsl.model.program import Program
from cadsl.model.states import States

_FEWEST_CELLS, _FEWEST_UPDATES = 1 << 10, 1 << 24
"""Smaller grids are quicker side by side, and shorter runs do not pay for compiling the count."""

_MOST_INDICES = 16
"""Each index takes a pass over the cells."""

_MOST_UNSEEN = 32
"""If frames are further apart than this, it is quicker to fetch those than to count all."""

_PIECE_COUNTS = 1 << 20


def suits_census(runs: Runs) -> bool:
    """Whether counting within the engine is possible, and quicker than looking at frames."""
    if type(runs) is not Simulated or runs.backend or runs.spec.automaton.grid.is_infinite:
        return False
    cells = prod(runs.box.size)
    return (
        cells >= _FEWEST_CELLS
        and cells * len(runs.samples) * len(runs.times) >= _FEWEST_UPDATES
        and len(runs.states.labels) <= _MOST_INDICES
        and runs.times.step <= _MOST_UNSEEN
        and may_run_generated_code()
    )


def stream_counts(runs: Simulated) -> Iterator[np.ndarray]:
    """How many cells hold each index in the frames of some runs, in pieces `[s, t, index]`."""
    counter, times = _CountingBackend(), runs.times
    simulation = replace(runs, backend=counter).begin()
    simulation.advance(times[0])
    indices = len(runs.states.labels)
    yield count_codes(simulation.cells, indices)[:, None]
    if times[0]:  # The steps that were skipped say nothing of the pace of counting.
        simulation = replace(runs, backend=counter).begin(simulation.snapshot())
    counter.parts, piece = [], 1 << 10
    while left := (times[-1] - simulation.step) // times.step:
        simulation.advance(min(piece, left) * times.step)
        yield np.concatenate(counter.parts, axis=1)[:, times.step - 1 :: times.step].copy()
        counter.parts.clear()
        piece = max(1, min(4 * piece, _PIECE_COUNTS // (len(runs.samples) * indices)))


class _CountingBackend:
    """The native back end. Given a list of `parts`, it adds the counts after each step."""

    def __init__(self) -> None:
        self.parts: list[np.ndarray] | None = None

    def __call__(
        self, program: Program, world: World, steps: int, record: bool = False
    ) -> tuple[World, np.ndarray | None]:
        from cadsl.engine.native.backend import advance, count_states

        if self.parts is None:
            return advance(program, world, steps, record)
        if (counted := count_states(program, world, steps)) is None:
            later, frames = advance(program, world, steps, record=True)
            assert frames is not None
            counted = later, count_codes(frames, len(program.states.labels))
        self.parts.append(counted[1][:, 1:])
        return counted[0], None


def follows_from_counts(core: Expr) -> bool:
    """Whether a measure in core form asks of each cell only its state."""
    return all(
        isinstance(node, Const | Apply | Table)
        or (isinstance(node, Aggregate) and node.op in ("mean", "total"))
        or (isinstance(node, Coordinate) and node.axis == "t")
        or (isinstance(node, Total) and _reads_own_state(node))
        for node in walk([core])
    )


def _reads_own_state(total: Total) -> bool:
    around = total.neighborhood
    return total.plane == "state" and around.size == 1 and around.weights == {CENTRE: 1}


def evaluate_on_counts(core: Expr, counts: np.ndarray, times: range, states: States) -> np.ndarray:
    """Such a measure for counts `[s, t, index]`, as `[s, t]`."""
    counts = counts[..., : len(states)]

    def read(node: Aggregate | Coordinate | Total) -> np.ndarray:
        if isinstance(node, Total):
            return np.array(node.scores[: len(states)], np.int64)
        if isinstance(node, Coordinate):
            return np.array(times)[:, None]
        totals = (counts * np.where(counts, value(node.body), 0)).sum(axis=-1, keepdims=True)
        with np.errstate(invalid="ignore"):
            return totals / counts.sum(axis=-1, keepdims=True) if node.op == "mean" else totals

    def value(expr: Expr) -> np.ndarray:
        return evaluate([expr], read, {n for n in walk([expr]) if isinstance(n, Aggregate)})[0]

    return np.broadcast_to(value(core), (*counts.shape[:2], 1))[..., 0]

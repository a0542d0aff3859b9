"""The chances that a stochastic program gives each cell of observed frames."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cadsl.engine.neighbors import evaluate_over
from cadsl.engine.planes import make_phase_plane
from cadsl.engine.world import Backend, World
from cadsl.model.program import Program

TRIALS = 128
"""How often a step is repeated where its chances have no closed form."""


def needs_trials(program: Program) -> bool:
    """Whether the step's chances depend on draws made earlier in the same step."""
    return program.is_random and (program.is_sweep or len(program.stages) > 1)


def predict_probabilities(program: Program, world: World, backend: Backend) -> np.ndarray:
    """Each state index's probability after one step, as `[cell, index]` with cells flattened."""
    if needs_trials(program):
        return estimate_probabilities(program, world, backend)
    cells = world.cells
    chances = np.zeros((cells.size, len(program.states.labels)))
    planes = {"state": cells, "phase": make_phase_plane(program, cells.shape[1:], world.step)}
    if world.previous is not None:
        planes["previous"] = world.previous
    for number, transition in enumerate(program.stages[0].transitions):
        here = slice(None) if world.allocation is None else world.allocation.ravel() == number
        values = evaluate_over(transition.expressions, planes, program.edges, program.states)
        columns = [np.broadcast_to(value, cells.shape).ravel()[here] for value in values]
        chances[here] = transition.chances(np.column_stack(columns))
    return chances


def estimate_probabilities(
    program: Program,
    world: World,
    backend: Backend,
    on_trial: Callable[[np.ndarray], object] = lambda cells: None,
) -> np.ndarray:
    """The same probabilities, as the shares of some trials. `on_trial` is shown each outcome."""
    chances = np.zeros((world.cells.size, len(program.states.labels)))
    rows = np.arange(world.cells.size) * chances.shape[1]
    for trial in draw_trials(world):
        cells = backend(program, trial, 1)[0].cells
        chances.ravel()[rows + cells.ravel()] += 1 / TRIALS
        on_trial(cells)
    return chances


def draw_trials(world: World) -> list[World]:
    """The world under other seeds, none of which is likely to be the seed that made the data."""
    return [replace(world, seed=(1 << 62) + trial) for trial in range(TRIALS)]

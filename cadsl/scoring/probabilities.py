"""The chances that an automaton gives each cell for its next state."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cadsl.engine.world import Backend, World
from cadsl.model.automaton import Automaton
from cadsl.model.layered.passes import CHANCE
from cadsl.model.program import Program, lower, lower_to_chances

TRIALS = 128
"""How often a step is repeated where its chances have no closed form."""


def has_closed_form(automaton: Automaton) -> bool:
    """Whether a step's chances can be computed, and need no trials.

    A random step must apply one rule to each cell, all at once, whose only draw is its outcome.
    """
    program = lower(automaton)
    if not program.is_random:
        return True
    clauses = (clause for rule in automaton.rules for clause in rule.clauses)
    are_linked = program.is_sweep or any(clause.partner or clause.is_block for clause in clauses)
    if are_linked or automaton.manners or len(automaton.phases) > 1:
        return False
    return not lower_to_chances(automaton).is_random


def predict_probabilities(automaton: Automaton, world: World, backend: Backend) -> np.ndarray:
    """Each state index's probability after one step, as float32 `[cell, index]`, cells flattened.

    They are those of the engine's own draws if the automaton `has_closed_form`, and otherwise the
    shares of `TRIALS` steps.
    """
    program = lower(automaton)
    indices = range(len(program.states.labels))
    if not program.is_random:
        return np.eye(len(indices), dtype=np.float32)[backend(program, world, 1)[0].cells.ravel()]
    if not has_closed_form(automaton):
        return estimate_probabilities(program, world, backend)
    names, blank = [*map(CHANCE.format, indices)], np.broadcast_to(np.float32(0), world.cells.shape)
    world = replace(world, layers={**world.layers, **dict.fromkeys(names, blank)})
    layers = backend(lower_to_chances(automaton), world, 1)[0].layers
    return np.stack([layers[name].ravel() for name in names]).T


def estimate_probabilities(
    program: Program,
    world: World,
    backend: Backend,
    on_trial: Callable[[np.ndarray], object] = lambda cells: None,
) -> np.ndarray:
    """The same probabilities, as the shares of some trials. `on_trial` is shown each outcome."""
    chances = np.zeros((world.cells.size, len(program.states.labels)), np.float32)
    rows = np.arange(world.cells.size) * chances.shape[1]
    for trial in draw_trials(world):
        cells = backend(program, trial, 1)[0].cells
        chances.ravel()[rows + cells.ravel()] += 1 / TRIALS
        on_trial(cells)
    return chances


def draw_trials(world: World) -> list[World]:
    """The world under other seeds, none of which is likely to be the seed that made the data."""
    return [replace(world, seed=(1 << 62) + trial) for trial in range(TRIALS)]

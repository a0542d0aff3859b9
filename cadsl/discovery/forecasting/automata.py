"""Forecasts by an automaton with layers, moves or formulas, which the engine steps."""

from dataclasses import replace

import numpy as np

from cadsl.discovery.data.observations import ObservedRun
from cadsl.discovery.data.stepping import start_world
from cadsl.engine.layered.values import make_start_layers
from cadsl.model.automaton import Automaton
from cadsl.scoring.probabilities import TRIALS, has_closed_form, predict_probabilities


def forecast_by_automaton(
    automaton: Automaton, history: ObservedRun, step: int, updates: int
) -> np.ndarray | None:
    """`[cell, state]` after the second of two frames, or None if a variable layer has no values.

    Cells outside the world get NaN. No outcome of a stochastic rule gets less than half a chance in
    the `updates` that it was fitted to.
    """
    if any(layer.values is None for layer in automaton.variable_layers):
        return None
    trials, states = 1 if has_closed_form(automaton) else TRIALS, len(automaton.states)
    stepper, world = start_world(automaton, history.cells, step, trials)
    automaton, cells = stepper.automaton, world.cells
    world = replace(world, layers={**world.layers, **make_start_layers(automaton, world)})
    chances = predict_probabilities(automaton, world, stepper.backend)[:, :states]
    floor = 0.5 * stepper.program.is_random / (updates if trials == 1 else trials * states)
    chances = (chances.astype(float) + floor) / (1 + floor * states)
    chances[cells.ravel() >= states] = np.nan
    return chances

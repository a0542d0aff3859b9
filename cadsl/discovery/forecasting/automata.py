"""Forecasts by an automaton with layers, moves or formulas, which the engine steps."""

from dataclasses import replace

import numpy as np

from cadsl.discovery.checks.replay import choose_backend
from cadsl.discovery.data.observations import ObservedRun
from cadsl.engine.layered.values import collect_given_layers, make_start_layers
from cadsl.engine.world import World
from cadsl.model.automaton import Automaton
from cadsl.model.grid import Grid
from cadsl.model.program import lower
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
    previous, cells = (np.ascontiguousarray(history.cells[:, at]) for at in (0, 1))
    grid = Grid(cells.shape[::-1][: automaton.grid.dims], automaton.grid.edges)
    automaton, states = replace(automaton, grid=grid), len(automaton.states)
    program = lower(automaton)
    world = World(cells, step, 0, previous if "previous" in program.planes else None)
    layers = collect_given_layers(automaton, cells.shape[1:]) | make_start_layers(automaton, world)
    backend = choose_backend(cells.size * (1 if has_closed_form(automaton) else TRIALS))
    chances = predict_probabilities(automaton, replace(world, layers=layers), backend)[:, :states]
    floor = 0.5 * program.is_random / (updates if has_closed_form(automaton) else TRIALS * states)
    chances = (chances.astype(float) + floor) / (1 + floor * states)
    chances[cells.ravel() >= states] = np.nan
    return chances

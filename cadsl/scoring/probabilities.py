"""The chances that a stochastic program gives each cell of observed frames."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cadsl.engine.layers import execute_procedure
from cadsl.engine.neighbors import evaluate_over
from cadsl.engine.planes import make_phase_plane
from cadsl.engine.world import Backend, World
from cadsl.model.automaton import Automaton
from cadsl.model.layered.probing import draws_numbers, lower_probes
from cadsl.model.program import Program, lower
from cadsl.model.rule import Rule

TRIALS = 128
"""How often a step is repeated where its chances have no closed form."""


def has_closed_form(automaton: Automaton) -> bool:
    """Whether a step's chances can be computed: none depends on a draw made earlier in the step.

    With layers, that takes one synchronous rule of single cells whose only draw is its outcome.
    """
    program = lower(automaton)
    if not program.is_random:
        return True
    if not program.is_layered:
        return not program.is_sweep and len(program.stages) == 1
    if automaton.allocation or automaton.manners or len(automaton.phases) > 1:
        return False
    rule = _get_only_rule(automaton)
    has_moves = any(clause.partner for clause in rule.clauses)
    is_plain = automaton.update.scheme == "synchronous" and not has_moves
    return is_plain and not draws_numbers(rule.expressions())


def predict_probabilities(automaton: Automaton, world: World, backend: Backend) -> np.ndarray:
    """Each state index's probability after one step, as `[cell, index]` with cells flattened.

    They are exact if the automaton `has_closed_form`, and otherwise the shares of `TRIALS` steps.
    """
    program = lower(automaton)
    if not program.is_random:
        return np.eye(len(program.states.labels))[backend(program, world, 1)[0].cells.ravel()]
    if not has_closed_form(automaton):
        return estimate_probabilities(program, world, backend)
    if program.is_layered:
        return _compute_layered(automaton, world)
    return _compute_plain(program, world)


def _get_only_rule(automaton: Automaton) -> Rule:
    return automaton.rules[automaton.phases[0] if automaton.phases else 0]


def _compute_layered(automaton: Automaton, world: World) -> np.ndarray:
    cells = np.arange(world.cells.size)
    procedure, probes = lower_probes(automaton, _get_only_rule(automaton))
    planes = execute_procedure(automaton, procedure, world)
    chances = np.zeros((len(cells), len(automaton.states.labels)))
    undecided, spent = np.ones(len(cells), bool), np.zeros(len(cells))
    for probe in probes:
        here = np.flatnonzero(undecided & (planes[probe.guard].ravel() != 0))
        undecided[here], total = False, np.zeros(len(here))
        for chance, outcome in zip(probe.chances, probe.outcomes, strict=True):
            total = total + planes[chance].ravel()[here]
            reached = np.maximum(np.nan_to_num(total).clip(0, 1), spent[here])
            chances[here, planes[outcome].ravel()[here]] += reached - spent[here]
            spent[here] = reached
    chances[cells, world.cells.ravel()] += 1 - spent
    return chances


def _compute_plain(program: Program, world: World) -> np.ndarray:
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

"""A spec whose rule is the one that its discovery task finds."""

from dataclasses import replace

from cadsl.api.inputs.overrides import apply_overrides
from cadsl.api.inputs.setup import Setup
from cadsl.model.spec import Spec


def solve_task(setup: Setup) -> Setup:
    """The setup or, if it has a task and no rule, the one that the task discovers."""
    if setup.spec.automaton.rules:
        return setup
    from cadsl.api.discovery.search import prepare_search, run_search

    return adopt_rules(setup, run_search(prepare_search(setup, {})).setup_of_rule.spec)


def adopt_rules(setup: Setup, found: Spec) -> Setup:
    """What was `found` for a spec's task, with the spec's own start, size and requests."""
    spec, own, automaton = setup.spec, setup.spec.automaton.grid, found.automaton
    if all(own.size) and own.dims == automaton.grid.dims:
        automaton = replace(automaton, grid=replace(automaton.grid, size=own.size))
    steps = found.steps if spec.steps is None else spec.steps
    spec = replace(spec, automaton=automaton, start=spec.start or found.start, steps=steps)
    solved = replace(setup, spec=spec, reread=None, history=())
    for options in setup.history:
        solved = apply_overrides(solved, **options)
    return solved

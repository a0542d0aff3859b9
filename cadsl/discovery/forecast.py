"""The probabilities that an explanation gives to the next frame."""

from dataclasses import replace

import numpy as np

from cadsl.discovery.checks.replay import choose_backend
from cadsl.discovery.data.observations import Observations, ObservedRun
from cadsl.discovery.data.windows import StepSpan, read_slab
from cadsl.discovery.explanation import Explanation
from cadsl.engine.stepper import Stepper
from cadsl.engine.world import World
from cadsl.model.automaton import Automaton
from cadsl.model.grid import Grid
from cadsl.model.program import lower


def forecast(
    found: Explanation, automaton: Automaton, history: ObservedRun, step: int
) -> np.ndarray:
    """`[s, z, y, x, state]` after the two frames of `history`, the second being at `step`.

    A cell gets NaN if it is outside the world, or if any cell that matters to it was not seen.
    Under a noisy explanation these are the chances of what will be read.
    """
    states = automaton.states
    before, now = (np.ascontiguousarray(history.cells[:, t]) for t in (0, 1))
    seen = None if history.seen is None else history.seen[:, [0, 1, 1]]
    run = ObservedRun(history.cells[:, [0, 1, 1]], seen)
    observations = Observations(states, (run,), automaton.grid.edges)
    cases, known = read_slab(observations, StepSpan(run, slice(None), slice(1, 2)), found.window)
    grid = Grid(now.shape[::-1][: automaton.grid.dims], automaton.grid.edges)
    stepper = Stepper(replace(automaton, grid=grid), lower(automaton), choose_backend(now.size))
    previous = before if "previous" in stepper.program.planes else None
    world = stepper.allocated(World(now, step, previous=previous))
    if found.is_random:
        listed = cases.gather(np.flatnonzero(known))
        chances = np.full((*known.shape, len(states)), np.nan)
        by_rule = np.array([fitted.forecast(listed) for fitted in found.rules])
        rules = 0 if world.allocation is None else world.allocation[step % len(world.allocation)]
        chances[known] = by_rule[np.broadcast_to(rules, now.shape)[known[:, 0]], range(len(listed))]
        updated = found.observations.scheme.mark_updated(
            run.find_coordinates(slice(step, step + 1))
        )
        if updated is not None:
            resting = known & ~updated
            chances[resting] = now[resting[:, 0], None] == np.arange(len(states))
        return chances[:, 0]
    certain = stepper(world, 1)[0].cells[..., None] == np.arange(len(states))
    read = np.where(certain, 1 - found.noise, found.noise / (len(states) - 1))
    return np.where(known[:, 0, ..., None], read, np.nan)

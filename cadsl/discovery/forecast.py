"""The probabilities that an explanation gives to the next frame."""

import numpy as np

from cadsl.discovery.checks.replay import make_stepper
from cadsl.discovery.data.observations import Observations, ObservedRun
from cadsl.discovery.data.windows import StepSpan, read_slab
from cadsl.discovery.explanation import Explanation
from cadsl.engine.world import World
from cadsl.model.automaton import Automaton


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
    stepper = make_stepper(automaton, now.shape, now.size)
    previous = before if "previous" in stepper.program.planes else None
    world = stepper.allocated(World(now, step, previous=previous))
    if any(law.is_random for law in found.laws):
        listed = cases.at(np.flatnonzero(known))
        chances = np.full((*known.shape, len(states)), np.nan)
        by_law = np.array([law.forecast(listed) for law in found.laws])
        rules = 0 if world.allocation is None else world.allocation[step % len(world.allocation)]
        chances[known] = by_law[np.broadcast_to(rules, now.shape)[known[:, 0]], range(len(listed))]
        return chances[:, 0]
    certain = stepper(world, 1)[0].cells[..., None] == np.arange(len(states))
    read = np.where(certain, 1 - found.noise, found.noise / (len(states) - 1))
    return np.where(known[:, 0, ..., None], read, np.nan)

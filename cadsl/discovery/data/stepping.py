"""Running an automaton that was found from some of the frames, on the back end that suits."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cadsl.engine import reference
from cadsl.engine.fallback import find_fallback
from cadsl.engine.layered.values import collect_given_layers
from cadsl.engine.stepper import Stepper
from cadsl.engine.world import Backend, World
from cadsl.model.automaton import Automaton
from cadsl.model.grid import Grid
from cadsl.model.layered.passes import SweepPass
from cadsl.model.program import Program, lower

_WORTH_COMPILING = 1 << 21
"""The updates from which a native kernel repays the time that it takes to compile."""


def choose_backend(updates: int) -> Backend:
    """The back end that makes so many updates soonest. On the reference, any sweep is slow."""

    def advance(
        program: Program, world: World, steps: int, record: bool = False
    ) -> tuple[World, np.ndarray | None]:
        passes = program.procedure.passes if program.procedure else ()
        is_sweep = program.is_sweep or any(isinstance(it, SweepPass) for it in passes)
        if updates < _WORTH_COMPILING and not is_sweep:
            return reference.advance(program, world, steps, record)
        from cadsl.engine.native import backend

        return (find_fallback() or backend.advance)(program, world, steps, record)

    return advance


def start_world(
    automaton: Automaton,
    frames: np.ndarray,
    step: int,
    steps: int = 1,
    variables: Mapping[str, np.ndarray] | None = None,
) -> tuple[Stepper, World]:
    """The world at the last of `frames[s, t, z, y, x]`, and a stepper that suits so many `steps`.

    The automaton is put on a grid of their size. A lone frame is its own previous.
    """
    now, before = (frames[:, t].copy() for t in (-1, -min(2, frames.shape[1])))
    grid = Grid(now.shape[::-1][: automaton.grid.dims], automaton.grid.edges)
    automaton = replace(automaton, grid=grid)
    stepper = Stepper(automaton, lower(automaton), choose_backend(now.size * steps))
    previous = before if "previous" in stepper.program.planes else None
    layers = collect_given_layers(automaton, now.shape[1:]) | dict(variables or {})
    return stepper, World(now, step, 0, previous, layers=layers)


def record_steps(stepper: Stepper, world: World, steps: int) -> np.ndarray:
    """The world's frame and those that follow it, as `[s, t, z, y, x]`."""
    frames = stepper(world, steps, record=True)[1]
    assert frames is not None
    return frames

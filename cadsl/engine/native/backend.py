"""The native back end."""

import numpy as np

from cadsl.engine import reference
from cadsl.engine.native.short_jobs import ShortJobs
from cadsl.engine.native.strategy import Choice, Job, strategy_for
from cadsl.engine.native.sweeps import advance_sweeps
from cadsl.engine.native.target import detect_host
from cadsl.engine.native.tiles.margins import advance_within_margins
from cadsl.engine.native.tiles.skipping import advance_skipping, is_worth_watching
from cadsl.engine.native.tiles.stepping import advance_tiled, tap_tiled
from cadsl.engine.native.tiles.tiling import TILE_STEP_SECONDS
from cadsl.engine.world import Tap, World
from cadsl.model.program import Program

_short_jobs = ShortJobs()

_SLOWEST_CORE = 4
"""How many times the kernels' estimates an older core with narrower vectors may take."""


def advance(
    program: Program, world: World, steps: int, record: bool = False
) -> tuple[World, np.ndarray | None]:
    """The `Backend` that runs code generated for the host."""
    if program.is_layered:
        from cadsl.engine.native.layered.stepping import advance_layered

        return advance_layered(program, world, steps, record)
    if done := _short_jobs.advance(program, world, steps, record):
        return done
    choice = _choose(program, world, steps, record)
    if choice is None:
        return reference.advance(program, world, steps, record)
    return advance_with(choice, program, world, steps, record)


def estimate_step_seconds(program: Program, world: World, steps: int) -> float | None:
    """A high estimate of each of some steps to come, whose kernel is chosen for all of them now."""
    choice = None if program.is_sweep else _choose(program, world, steps, record=False)
    if choice is None:
        return None
    seconds = choice.seconds(Job.of(program, world.cells, steps)) / steps
    return _SLOWEST_CORE * (seconds + TILE_STEP_SECONDS)


def _choose(program: Program, world: World, steps: int, record: bool) -> Choice | None:
    if program.is_layered or not world.cells.size * steps:
        return None
    return strategy_for(program, detect_host()).choose(Job.of(program, world.cells, steps, record))


def advance_with(
    choice: Choice, program: Program, world: World, steps: int, record: bool
) -> tuple[World, np.ndarray | None]:
    """At least one step with a given choice of kernels."""
    job = program, choice.design, choice.data, _conform_world(program, world), steps
    if program.is_sweep:
        return advance_sweeps(*job, record)
    if not record and is_worth_watching(choice.design, world, steps):
        return advance_skipping(*job), None
    return advance_tiled(*job, record)


def advance_surrounded(program: Program, world: World, safe: int, most: int) -> World:
    """A pattern whose empty margins are `safe` for some steps, after those or up to `most`."""
    if choice := _choose(program, world, most, record=False):
        return advance_within_margins(program, choice, world, safe, most)
    return reference.advance(program, world, safe)[0]


def advance_tapped(
    tap: Tap, program: Program, world: World, steps: int, record: bool = False
) -> tuple[World, np.ndarray | None]:
    """With a tap, the `Backend` that fills it."""
    if not (record or program.is_sweep) and (choice := _choose(program, world, steps, False)):
        return tap_tiled(program, *choice, _conform_world(program, world), steps, tap), None
    later, frames = advance(program, world, steps, record=True)
    assert frames is not None
    tap.parts.append(tap.of_frames(frames[:, 1:]))
    return later, frames if record else None


def _conform_world(program: Program, world: World) -> World:
    """The world with arrays of just the shapes and types that generated code takes for granted."""
    shape = world.cells.shape
    previous, allocation, places = world.previous, world.allocation, world.places
    if previous is not None:
        previous = _fill_shape(previous, shape)
    if program.is_allocated:
        assert allocation is not None
        period, samples = allocation.shape[:2]
        allocation = _fill_shape(allocation, (period, shape[0] if samples > 1 else 1, *shape[1:]))
    if places is not None:
        places = _fill_shape(places, (shape[0], 4), np.int64)
    return World(
        _fill_shape(world.cells, shape), world.step, world.seed, previous, allocation, places
    )


def _fill_shape(array: np.ndarray, shape: tuple[int, ...], dtype: type = np.uint8) -> np.ndarray:
    whole = array if array.shape == shape else np.broadcast_to(array, shape)
    return np.ascontiguousarray(whole, dtype)

"""The inputs of a network, from the engine's world."""

from collections.abc import Callable, Iterable

import numpy as np

from cadsl.cnn.lowering.blueprint import list_thresholds
from cadsl.cnn.lowering.chance import Thresholds
from cadsl.engine.planes import draw_random_plane, make_phase_plane
from cadsl.engine.world import World
from cadsl.model.program import Program

TIMED = ("random", "phase", "allocation")
"""The inputs that follow from the step's number and not from the frames."""


def make_engine_planes(
    program: Program,
    world: World,
    name: str,
    step: int,
    drawn: Callable[[Thresholds, np.ndarray], np.ndarray] = Thresholds.ranks,
) -> np.ndarray:
    """One of the `TIMED` inputs as `[s or 1, *grid, channel]`.

    `drawn` turns the engine's random integers into what the network reads.
    """
    if name == "random":
        stages = list_thresholds(program).items()
        channels = [drawn(lottery, draw_random_plane(world, i, step)) for i, lottery in stages]
    elif name == "phase":
        channels = [make_phase_plane(program, world.cells.shape[1:], step)]
    else:
        assert world.allocation is not None
        channels = [world.allocation[step % len(world.allocation)]]
    return np.stack([_drop_unused_axes(plane, program) for plane in channels], axis=-1)


def make_value_planes(program: Program, world: World, name: str, steps: range) -> np.ndarray:
    """One of the `TIMED` inputs of a `value_network`, as float32 `[step, s, *grid, channel]`."""
    channels = len(list_thresholds(program)) if name == "random" else 1
    planes = np.empty(
        (len(steps), *_drop_unused_axes(world.cells, program).shape, channels), np.float32
    )
    for plane, step in zip(planes, steps, strict=True):
        plane[:] = make_engine_planes(program, world, name, step, Thresholds.uniform)
    return planes


def make_value_inputs(
    program: Program, world: World, names: Iterable[str]
) -> dict[str, np.ndarray]:
    """The named inputs of a `value_network` for the step that leaves the world."""
    inputs = {}
    for name in names:
        if name in TIMED:
            (inputs[name],) = make_value_planes(
                program, world, name, range(world.step, world.step + 1)
            )
        else:
            indices = world.cells if name == "state" else world.previous
            assert indices is not None
            values = program.states.decode(_drop_unused_axes(indices, program))
            inputs[name] = values[..., None].astype(np.float32)
    return inputs


def _drop_unused_axes(plane: np.ndarray, program: Program) -> np.ndarray:
    return plane.reshape(len(plane), *plane.shape[-program.dims :])

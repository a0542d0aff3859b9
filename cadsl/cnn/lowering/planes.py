"""The inputs of a network, from the engine's world."""

from collections.abc import Callable, Mapping

import numpy as np

from cadsl.cnn.graph.layers import Input
from cadsl.cnn.lowering.blueprint import list_thresholds
from cadsl.cnn.lowering.chance import Thresholds
from cadsl.cnn.lowering.channels import HALF_DRAW, list_streams, name_layers
from cadsl.engine.planes import draw_random_plane, make_phase_plane
from cadsl.engine.randomness import draw_numbers
from cadsl.engine.world import World
from cadsl.model.program import Program


def get_carried_planes(program: Program, world: World) -> dict[str, np.ndarray]:
    """The state indices, those before them, and the variable layers, as `[s, *grid]`."""
    planes = {"state": world.cells, "previous": world.previous}
    for name, layer in name_layers(program).items():
        planes[name] = None if layer.is_given else world.layers[layer.name]
    return {
        name: _drop_unused_axes(plane, program)
        for name, plane in planes.items()
        if plane is not None
    }


def find_period(program: Program, world: World, name: str) -> int | None:
    """The steps after which one of a network's `timed` inputs repeats, if it ever does."""
    if layer := name_layers(program).get(name):
        return len(world.layers[layer.name])
    if name == "allocation" and world.allocation is not None:
        return len(world.allocation)
    return 2 if name == "phase" else None


def make_engine_planes(
    program: Program,
    world: World,
    name: str,
    step: int,
    drawn: Callable[[Thresholds, np.ndarray], np.ndarray] = Thresholds.ranks,
) -> np.ndarray:
    """One of a network's `timed` inputs, which broadcasts to `[s, *grid, channel]`.

    `drawn` turns the engine's random integers into what a plain program's network reads.
    """
    volume = world.cells.shape[1:]
    if layer := name_layers(program).get(name):
        cycle = world.layers[layer.name]
        channels = [cycle[None, step % len(cycle)]]
    elif name == "random" and program.is_layered:
        streams = list_streams(program)
        channels = [
            draw_numbers(world.seed, s, step, world.resolve_places(), volume) for s in streams
        ]
    elif name == "random":
        stages = list_thresholds(program).items()
        channels = [drawn(own, draw_random_plane(world, i, step)) for i, own in stages]
    elif name == "phase":
        channels = [make_phase_plane(program, volume, step)]
    elif name == "t":
        channels = [np.full((1, 1, 1, 1), step)]
    else:
        assert world.allocation is not None
        channels = [world.allocation[step % len(world.allocation)]]
    return np.stack([_drop_unused_axes(plane, program) for plane in channels], axis=-1)


def make_value_planes(program: Program, world: World, timed: Input, steps: range) -> np.ndarray:
    """One of the `timed` inputs of a value network, as `[step, s, *grid, channel]`."""
    shape = _drop_unused_axes(world.cells, program).shape
    planes = np.empty((len(steps), *shape, timed.channels), timed.dtype)
    for plane, step in zip(planes, steps, strict=True):
        values = make_engine_planes(program, world, timed.name, step, Thresholds.uniform)
        if timed.name == "random" and program.is_layered:
            values = np.stack(np.divmod(values, HALF_DRAW), -1).reshape(plane.shape) / HALF_DRAW
        plane[:] = values
    return planes


def make_value_inputs(
    program: Program, world: World, wanted: Mapping[str, Input]
) -> dict[str, np.ndarray]:
    """The `inputs` of a value network for the step that leaves the world."""
    inputs, carried = {}, get_carried_planes(program, world)
    for name, layer in wanted.items():
        if name in carried:
            holds_states = name in ("state", "previous")
            values = program.states.decode(carried[name]) if holds_states else carried[name]
            inputs[name] = values[..., None].astype(layer.dtype)
        else:
            now = range(world.step, world.step + 1)
            (inputs[name],) = make_value_planes(program, world, layer, now)
    return inputs


def _drop_unused_axes(plane: np.ndarray, program: Program) -> np.ndarray:
    return plane.reshape(len(plane), *plane.shape[-program.dims :])

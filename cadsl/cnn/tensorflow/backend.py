"""The `tf` back end: the network's weights, with the whole time loop compiled by XLA."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from cadsl.cnn.graph.network import Network
from cadsl.cnn.lowering.blueprint import build_index_network
from cadsl.cnn.lowering.channels import name_layers
from cadsl.cnn.lowering.planes import find_period, get_carried_planes, make_engine_planes
from cadsl.engine.layered.execution import encode_variables
from cadsl.engine.rounding import round_up_to_power
from cadsl.engine.world import World
from cadsl.model.program import Program

_CHUNK_CELLS = 1 << 24
"""How many cells of recorded frames or of random planes one call of the loop may hold."""

_SHORT_CYCLE = 64
"""An input that repeats within this many steps goes in whole, so all runs share its shape."""

_network = lru_cache(maxsize=32)(build_index_network)


def advance(
    program: Program, world: World, steps: int, record: bool = False
) -> tuple[World, np.ndarray | None]:
    """The `Backend` that runs the compiled network."""
    network = _network(program)
    # A power of two, so that runs of many lengths share a few compiled loops.
    chunk = min(round_up_to_power(steps), 1 << 30)
    fresh = [
        network.inputs[n].channels for n in network.timed if not find_period(program, world, n)
    ]
    if record or fresh:
        chunk = min(chunk, max(1, _CHUNK_CELLS // (world.cells.size * max(fresh, default=1))))
    frames = None
    if record:
        frames = np.empty((len(world.cells), steps + 1, *world.cells.shape[1:]), np.uint8)
        frames[:, 0] = world.cells
    for done in range(0, steps, chunk):
        count = min(chunk, steps - done)
        world, history = _run(program, network, world, count, chunk, record)
        if frames is not None:
            frames[:, 1 + done : 1 + done + count] = history[:count].swapaxes(0, 1)
    return world, frames


def _run(
    program: Program, network: Network, world: World, steps: int, room: int, record: bool
) -> tuple[World, Any]:
    """The world after one call of the loop, and its frames as `[room, s, z, y, x]` if recorded."""
    from cadsl.cnn.tensorflow.loop import run_loop

    inputs = get_carried_planes(program, world)
    for name in network.timed:
        period = find_period(program, world, name)
        length = room if period is None or period > max(room, _SHORT_CYCLE) else period
        times = range(world.step, world.step + min(length, steps))
        planes = [make_engine_planes(program, world, name, t) for t in times]
        # The planes fill their room, since each length of input would be compiled anew.
        inputs[name] = np.stack(planes + planes[:1] * (length - len(planes)))
    taken, carried, history = run_loop(network, inputs, steps, room if record else 0)
    after = {name: plane.reshape(world.cells.shape) for name, plane in carried.items()}
    world = replace(world, step=world.step + taken)
    if named := name_layers(program):
        variables = {named[name].name: after[name] for name in named if name in after}
        encoded = encode_variables(program, variables, world.step)
        world = replace(world, layers={**world.layers, **encoded})
    moved = replace(world, cells=after["state"], previous=after.get("previous"))
    return moved, history.reshape(-1, *world.cells.shape)

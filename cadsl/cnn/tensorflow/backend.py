"""The `tf` back end: the network's weights, with the whole time loop compiled by XLA."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from cadsl.cnn.graph.network import Network
from cadsl.cnn.lowering.blueprint import build_index_network
from cadsl.cnn.lowering.planes import TIMED, make_engine_planes
from cadsl.engine.world import World
from cadsl.model.program import Program

_CHUNK_CELLS = 1 << 24
"""How many cells of recorded frames or of random planes one call of the loop may hold."""

_network = lru_cache(maxsize=32)(build_index_network)


def advance(
    program: Program, world: World, steps: int, record: bool = False
) -> tuple[World, np.ndarray | None]:
    """The `Backend` that runs the compiled network."""
    program.require_plain("the tf back end")
    network = _network(program)
    chunk = min(steps, 1 << 30)
    if record or "random" in network.inputs:
        # A power of two, so that runs of many lengths share a few compiled loops.
        chunk = min(1 << (steps - 1).bit_length(), max(1, _CHUNK_CELLS // world.cells.size))
    frames = None
    if record:
        frames = np.empty((len(world.cells), steps + 1, *world.cells.shape[1:]), np.uint8)
        frames[:, 0] = world.cells
    for done in range(0, steps, max(1, chunk)):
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

    shape = (len(world.cells), *world.cells.shape[-program.dims :])
    periods = {"phase": 2, "allocation": 0 if world.allocation is None else len(world.allocation)}
    cycles = {}
    for name in network.inputs.keys() & TIMED:
        times = range(world.step, world.step + periods.get(name, steps))
        planes = [make_engine_planes(program, world, name, t) for t in times]
        # Random planes fill their room, since each length of input would be compiled anew.
        cycles[name] = np.stack(planes + planes[:1] * (room - steps if name == "random" else 0))
    frames = [frame.reshape(shape) for frame in (world.cells, world.previous) if frame is not None]
    frames, history = run_loop(network, frames, cycles, steps, room if record else 0)
    cells, previous, *_ = *(frame.reshape(world.cells.shape) for frame in frames), None
    moved = replace(world, cells=cells, previous=previous, step=world.step + steps)
    return moved, history.reshape(-1, *world.cells.shape)

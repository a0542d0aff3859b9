"""The input planes that update schemes add to a step."""

import numpy as np

from cadsl.engine.randomness import draw_numbers
from cadsl.engine.world import World
from cadsl.model.program import Program


def make_phase_plane(program: Program, shape: tuple[int, ...], step: int) -> np.ndarray:
    """The phase of each cell of a grid of `shape` (z, y, x), as uint8 `[1, z, y, x]`."""
    axes = [axis.astype(np.uint8) for axis in np.indices(shape, sparse=True)[::-1]]
    phase: np.ndarray | int
    if program.scheme == "margolus":
        phase = sum(((axis + step % 2) & 1) << i for i, axis in enumerate(axes[: program.dims]))
    else:
        phase = (sum(axes) + step % 2) & 1
    return np.ascontiguousarray(np.broadcast_to(phase, (1, *shape)), np.uint8)


def draw_random_plane(world: World, stage: int, step: int) -> np.ndarray:
    """Each cell's random number for one stage of the step that leaves time `step`."""
    return draw_numbers(world.seed, 2 * stage, step, world.resolve_places(), world.cells.shape[1:])


def draw_sweep_order(program: Program, world: World, stage: int, step: int) -> np.ndarray:
    """The flat positions of each sample's cells in the order that a sweep visits them."""
    samples, shape = len(world.cells), world.cells.shape[1:]
    positions = np.arange(world.cells[0].size, dtype=np.uint64)
    if program.scheme == "sequential":
        return np.broadcast_to(positions.astype(np.int64), (samples, len(positions)))
    keys = draw_numbers(world.seed, 2 * stage + 1, step, world.resolve_places(), shape).reshape(
        samples, -1
    )
    ranked = np.sort(keys.astype(np.uint64) << 32 | positions)
    return (ranked & 0xFFFFFFFF).astype(np.int64)

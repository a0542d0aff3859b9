"""The reference back end: slow, plain NumPy, and the definition of right."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from cadsl.engine.layered.execution import step_layered
from cadsl.engine.neighbors import Cells, compute_total_over, read_neighbors
from cadsl.engine.planes import draw_random_plane, draw_sweep_order, make_phase_plane
from cadsl.engine.world import World
from cadsl.model.core.evaluate import evaluate
from cadsl.model.core.reduction import expand_counts
from cadsl.model.expr import Total
from cadsl.model.grid import list_edge_indices
from cadsl.model.program import Program, Stage

Planes = dict[str, np.ndarray]


def advance(
    program: Program, world: World, steps: int, record: bool = False
) -> tuple[World, np.ndarray | None]:
    """The `Backend` that evaluates the rules' expressions as they stand."""
    frames = [world.cells]
    for _ in range(steps):
        world = step_layered(program, world) if program.is_layered else _step(program, world)
        if record:
            frames.append(world.cells)
    return world, np.stack(frames, axis=1) if record else None


def _step(program: Program, world: World) -> World:
    cells = world.cells
    for number, stage in enumerate(program.stages):
        planes = _collect_planes(program, world, number) | {"state": cells}
        if program.is_sweep:
            order = draw_sweep_order(program, world, number, world.step)
            cells = _sweep(program, stage, planes, order)
        else:
            new = _choose(stage, planes, partial(_compute_total, program, planes))
            cells = np.ascontiguousarray(np.broadcast_to(new, cells.shape), np.uint8)
    previous = None if world.previous is None else world.cells
    return replace(world, cells=cells, previous=previous, step=world.step + 1)


def _collect_planes(program: Program, world: World, stage: int) -> Planes:
    planes = {}
    if world.previous is not None:
        planes["previous"] = world.previous
    if world.allocation is not None:
        planes["allocation"] = world.allocation[world.step % len(world.allocation)]
    if "phase" in program.planes:
        planes["phase"] = make_phase_plane(program, world.cells.shape[1:], world.step)
    if program.stages[stage].is_random:
        planes["random"] = draw_random_plane(world, stage, world.step)
    return planes


def _compute_total(program: Program, planes: Planes, total: Total) -> np.ndarray:
    return compute_total_over(total, planes[total.plane], program.edges, program.states)


def _choose(stage: Stage, planes: Planes, read: Callable[[Total], np.ndarray]) -> np.ndarray:
    """New indices: each transition's draw among its outcomes, where it is allocated."""
    chosen = np.zeros((), np.int64)
    for number, transition in enumerate(stage.transitions):
        values = evaluate(expand_counts(transition.expressions, transition.states), read)
        new, *later = values[: len(transition.outcomes)]
        for outcome, threshold in zip(later, values[len(transition.outcomes) :], strict=True):
            new = np.where(threshold <= planes["random"], outcome, new)
        chosen = np.where(planes["allocation"] == number, new, chosen) if number else new
    return chosen


def _sweep(program: Program, stage: Stage, planes: Planes, order: np.ndarray) -> np.ndarray:
    """Update one cell of every sample at a time, in place."""
    cells = planes["state"].copy()
    planes = {name: np.broadcast_to(plane, cells.shape) for name, plane in planes.items()}
    planes["state"] = cells
    for positions in order.T:
        where: Cells = np.arange(len(cells)), *np.unravel_index(positions, cells.shape[1:])
        here = {name: plane[where] for name, plane in planes.items()}
        cells[where] = _choose(stage, here, partial(_compute_total_at, program, planes, where))
    return cells


def _compute_total_at(program: Program, planes: Planes, where: Cells, total: Total) -> np.ndarray:
    """A total at one cell of each sample."""
    weights, fills = total.neighborhood.weights, list_edge_indices(program.edges, program.states)
    seen = read_neighbors(planes[total.plane], where, list(weights), program.edges, fills)
    return np.array(total.scores)[seen] @ np.array(list(weights.values()))

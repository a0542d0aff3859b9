"""The reference for layered programs: each pass in plain NumPy."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from cadsl.engine.layered.gathering import gather
from cadsl.engine.neighbors import (
    Cells,
    locate_neighbors,
    pad_plane,
    read_neighbors,
    shift_plane,
    sum_neighbors,
)
from cadsl.engine.planes import draw_sweep_order
from cadsl.engine.randomness import draw_numbers
from cadsl.engine.world import World
from cadsl.model import limits
from cadsl.model.core.evaluate import evaluate
from cadsl.model.errors import LimitError, blame
from cadsl.model.expr import Convolve, Coordinate, Draw, Expr, Read, walk
from cadsl.model.layered.passes import (
    ALLOCATION,
    PREVIOUS_STATE,
    STATE,
    Assign,
    Gather,
    Pass,
    Repeat,
    SweepPass,
    list_expressions,
)
from cadsl.model.neighborhood import CENTRE, Offset, find_reach
from cadsl.model.program import Program


def step_layered(program: Program, world: World) -> World:
    """The world one step later."""
    step = Execution(program, world)
    return replace(
        world,
        cells=np.ascontiguousarray(step.planes[STATE], np.uint8),
        previous=None if world.previous is None else world.cells,
        layers=step.collect_layers(),
        step=world.step + 1,
    )


def encode_variables(
    program: Program, planes: Mapping[str, np.ndarray], step: int
) -> dict[str, np.ndarray]:
    """The variable layers among the planes after a step, refused if one has overflowed."""
    assert program.procedure is not None
    layers = (buffer.layer for buffer in program.procedure.buffers.values())
    variables = [layer for layer in layers if layer and not layer.is_given]
    with blame(None, f"after step {step:,}, "):
        return {one.name: one.encode(planes[one.name], program.dims) for one in variables}


def make_unstable_error(loop: Repeat, step: int) -> LimitError:
    """What to raise when a step's rounds have reached their limit."""
    return LimitError(
        f"in step {step:,}, the rule `{loop.rule}` is not stable "
        f"after {limits.ROUNDS.most:,} rounds"
    )


class Execution:
    """A program's procedure carried out once on a world, leaving `planes` of int64 or float64."""

    def __init__(self, program: Program, world: World) -> None:
        assert program.procedure is not None
        self.program, self.world, self.buffers = program, world, program.procedure.buffers
        self.shape, self.round = world.cells.shape, 0
        self.planes: dict[str, np.ndarray] = {}
        self._draws: dict[int, np.ndarray] = {}
        self._put(STATE, world.cells)
        if world.previous is not None:
            self._put(PREVIOUS_STATE, world.previous)
        if world.allocation is not None:
            self._put(ALLOCATION, world.allocation[world.step % len(world.allocation)])
        for name, values in world.layers.items():
            layer = self.buffers[name].layer
            self._put(
                name, values[world.step % len(values)] if layer and layer.is_given else values
            )
        self._run(program.procedure.passes)

    def collect_layers(self) -> dict[str, np.ndarray]:
        """The world's layers as they now stand. A real one that has overflowed is refused."""
        encoded = encode_variables(self.program, self.planes, self.world.step + 1)
        return {**self.world.layers, **encoded}

    def _put(self, name: str, values: np.ndarray) -> None:
        self.planes[name] = np.broadcast_to(self._convert(name, values), self.shape)

    def _convert(self, name: str, values: np.ndarray) -> np.ndarray:
        buffer = self.buffers[name]
        if buffer.bounds is not None:
            return values.astype(np.int64, copy=False)
        with np.errstate(over="ignore"):
            return (values.astype(np.float32) if buffer.layer else values).astype(np.float64)

    def _run(self, passes: Sequence[Pass]) -> None:
        for one in passes:
            match one:
                case Assign(writes):
                    values = evaluate([value for _, value in writes], self._read)
                    for (name, _), value in zip(writes, values, strict=True):
                        self._put(name, value)
                case Gather(target, _, source):
                    self._put(target, gather(one, self.planes[source], self.program.edges))
                case SweepPass():
                    self._sweep(one)
                case Repeat():
                    self._repeat(one)

    def _repeat(self, loop: Repeat) -> None:
        resting = np.zeros((self.shape[0], 1, 1, 1), bool)
        for self.round in range(limits.ROUNDS.most):
            before = {name: self.planes[name] for name in loop.watched}
            self._draws.clear()
            self._run(loop.passes)
            is_same = np.ones_like(resting)
            for name, old in before.items():
                new = self.planes[name] = np.where(resting, old, self.planes[name])
                is_same &= ((new == old) | (new != new)).all(axis=(1, 2, 3), keepdims=True)
            if (resting := is_same).all():
                self.round = 0
                return
        raise make_unstable_error(loop, self.world.step + 1)

    def _read(self, node: Expr) -> np.ndarray:
        """A leaf's value at every cell."""
        match node:
            case Coordinate("t"):
                return np.asarray(self.world.step)
            case Coordinate(axis):
                return np.indices(self.shape, sparse=True)[-1 - "xyz".index(axis)]
            case Draw(stream):
                return self._draw(stream + (self.round << 32))
            case Read(plane, _, place) if place == CENTRE:
                return self.planes[plane]
        assert isinstance(node, Read | Convolve), node
        cells, edges = self.planes[node.plane], self.program.edges
        fills = self.buffers[node.plane].fills
        if isinstance(node, Convolve) and node.bounds and node.neighborhood.shape != "cells":
            padded = pad_plane(cells, node.neighborhood.reach, edges, fills)
            return sum_neighbors(padded, node.neighborhood)
        weights, total = _list_weights(node), np.zeros((), cells.dtype)
        windows = shift_plane(cells, weights, edges, fills)
        for weight, window in zip(weights.values(), windows, strict=True):
            with np.errstate(all="ignore"):
                total = total + (window if weight == 1 else weight * window)
        return total

    def _draw(self, stream: int) -> np.ndarray:
        if stream not in self._draws:
            world = self.world
            numbers = draw_numbers(
                world.seed, stream, world.step, world.resolve_places(), self.shape[1:]
            )
            self._draws[stream] = numbers.astype(np.int64)
        return self._draws[stream]

    def _sweep(self, sweep: SweepPass) -> None:
        """Cells in their turn. Those that cannot see or touch one another go at the same time."""
        from scipy.ndimage import minimum_filter

        order = draw_sweep_order(self.program, self.world, sweep.stage, self.world.step)
        turns, done = order.argsort(axis=1).reshape(self.shape), order.shape[1]
        roots = list(list_expressions([sweep]))
        reads = [node for node in walk(roots) if isinstance(node, Read | Convolve)]
        touched = find_reach(sweep.offsets)
        seen = find_reach([touched, *(place for node in reads for place in _list_weights(node))])
        window = (1, *(2 * np.add(seen, touched)[::-1] + 1))
        for name, _ in sweep.writes:
            self.planes[name] = self.planes[name].copy()
        while (waiting := turns < done).any():
            cells = np.nonzero(waiting & (turns == minimum_filter(turns, window, mode="wrap")))
            turns[cells] = done
            found = evaluate(roots, partial(self._read_at, cells))
            direction, *values = (np.broadcast_to(value, cells[0].shape) for value in found)
            for (name, _), value in zip(sweep.writes, values, strict=False):
                self.planes[name][cells] = self._convert(name, value)
            moves = direction > 0
            places = np.array([CENTRE, *sweep.offsets])[direction[moves]]
            movers = tuple(axis[moves] for axis in cells)
            targets = locate_neighbors(movers, places, self.shape, self.program.edges)
            for (name, _), value in zip(sweep.sent, values[len(sweep.writes) :], strict=True):
                self.planes[name][targets] = self._convert(name, value[moves])

    def _read_at(self, cells: Cells, node: Expr) -> np.ndarray:
        """A leaf's value at some cells."""
        if not isinstance(node, Read | Convolve):
            return np.broadcast_to(self._read(node), self.shape)[cells]
        plane, weights, edges = self.planes[node.plane], _list_weights(node), self.program.edges
        values = read_neighbors(plane, cells, list(weights), edges, self.buffers[node.plane].fills)
        return values @ np.array(list(weights.values()), None if weights else np.int64)


def _list_weights(node: Read | Convolve) -> dict[Offset, Any]:
    return {node.offset: 1} if isinstance(node, Read) else node.neighborhood.weights

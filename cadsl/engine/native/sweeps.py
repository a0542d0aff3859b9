"""Sequential and random-order updates: the same kernels, one cell at a time and in place."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from operator import add

import numpy as np

from cadsl.engine.native.codegen import jit, memory, threads
from cadsl.engine.native.codegen.assembler import Function, Value
from cadsl.engine.native.codegen.instructions import Access, Instructions
from cadsl.engine.native.design import Design
from cadsl.engine.native.lowering.graph import (
    Kernel,
    RunningSum,
    order_walk_axes,
    put_in_walk_order,
)
from cadsl.engine.neighbors import fold_positions
from cadsl.engine.planes import draw_random_plane, draw_sweep_order
from cadsl.engine.world import World
from cadsl.model.program import Program

_PAST_EDGE = -(1 << 40)
"""Stands for a fixed edge. It keeps a place negative whatever the other axes add."""
_CELLS_WORTH_A_THREAD = 1 << 15


def advance_sweeps(
    program: Program, design: Design, data: np.ndarray, world: World, steps: int, record: bool
) -> tuple[World, np.ndarray | None]:
    """`Backend` for at least one step, given a design of the program and its tables."""
    cells = memory.allocate(world.cells.shape)
    cells[:] = world.cells
    frames = memory.allocate((len(cells), steps + 1, *cells.shape[1:])) if record else None
    sweeper = _Sweeper(program, design, data, world)
    previous = world.previous
    for turn in range(steps):
        if frames is not None:
            frames[:, turn] = cells
        before = None if previous is None else cells.copy()
        for stage in range(len(design.stages)):
            sweeper.sweep(stage, world.step + turn, cells, previous)
        previous = before
    if frames is not None:
        frames[:, -1] = cells
    return replace(world, cells=cells, previous=previous, step=world.step + steps), frames


class _Sweeper:
    def __init__(self, program: Program, design: Design, data: np.ndarray, world: World) -> None:
        self.program, self.design, self.data, self.world = program, design, data, world
        self.size = put_in_walk_order(world.cells.shape[:0:-1], design.dims)
        self.folds = list(self._list_folds())
        self.order: np.ndarray | None = None
        worth = min(len(world.cells), world.cells.size // _CELLS_WORTH_A_THREAD)
        self.threads = max(1, min(threads.count_threads(), worth))

    def _list_folds(self) -> Iterator[np.ndarray]:
        """For each axis, what each coordinate adds to a cell's place in its grid."""
        stride = 1
        for length, edge, halo in zip(self.size, self.design.edges, self.design.halo, strict=True):
            shown = fold_positions(np.arange(-halo, length + halo, dtype=np.int64), length, edge)
            yield np.where(shown < 0, _PAST_EDGE, shown * stride)[halo:]
            stride *= length

    def sweep(self, stage: int, step: int, cells: np.ndarray, previous: np.ndarray | None) -> None:
        design, world, (kernel, _, offset) = self.design, self.world, self.design.stages[stage]
        if self.order is None or self.program.scheme == "random_order":
            self.order = draw_sweep_order(self.program, world, stage, step)
        planes = {"state": cells} if previous is None else {"state": cells, "previous": previous}
        if world.allocation is not None:
            planes["allocation"] = world.allocation[step % len(world.allocation)]
        if "random" in kernel.planes:
            planes["random"] = draw_random_plane(world, stage, step)
        arrays = [self.order, cells, *(planes[str(plane)] for plane in kernel.planes)]
        words = [0, len(cells), *self.size, memory.get_address(self.data) + offset]
        words += map(memory.get_address, self.folds)
        for array in arrays:
            words += memory.get_address(array), array.strides[0] * (len(array) > 1)
        routine = jit.routine(design.target, write_sweep, kernel, design)
        work = partial(self._work, routine, np.array(words, np.int64), arrays)
        threads.run_together(work, self.threads)

    def _work(self, routine: jit.Routine, words: np.ndarray, _held: list[np.ndarray]) -> None:
        """Its arguments keep all that the routine touches alive, even if the caller has left."""
        routine.call(memory.get_address(words))


def write_sweep(kernel: Kernel, design: Design) -> Function:
    """Sweep samples until none is left.

    Its words: the next sample and their number; the grid's size; the data; the folds of each axis;
    and an address and a sample's stride for the order, the cells and each of `kernel.planes`.
    """
    code = Function(1)
    words = code.parameters[0].words()
    _, samples, width, lines, rows, data, *folds = (next(words) for _ in range(9))
    arrays = [(next(words), next(words)) for _ in range(2 + len(kernel.planes))]
    with code.jobs(code.parameters[0], samples) as sample:
        order, cells, *planes = (start + sample * stride for start, stride in arrays)
        with code.loop(0, width * lines * rows) as turn:
            place = order.word(turn.index)
            line = _divide(place, width)
            row = _divide(line, lines) if design.dims == 3 else line
            at = place - line * width, line - row * lines, row
            read = partial(_read, design, dict(zip(kernel.planes, planes, strict=True)), folds, at)
            (cells + place).store(*Instructions(code, design.target, 1, data).outputs(kernel, read))
    return code


def _divide(a: Value, b: Value) -> Value:
    return (a.resize(32) // b.resize(32)).resize(64)


def _read(
    design: Design,
    planes: dict[str | RunningSum, Value],
    folds: list[Value],
    coordinates: tuple[Value, ...],
    access: Access,
) -> Value:
    """A cell near the one being updated. Coordinates are in walk order."""
    axes = zip(folds, coordinates, (access.dx, access.line, access.row), strict=True)
    parts = [fold.word(coordinate + distance) for fold, coordinate, distance in axes]
    used = order_walk_axes(design.dims)[: design.dims]
    fixed = [axis for axis in used if design.edges[axis].kind in ("fixed", "infinite")]
    place = reduce(add, (parts[axis] for axis in used))
    if fixed:
        place = place.binary("smax", 0)
    value = (planes[access.plane] + place * (access.bits // 8)).load(access.bits)
    for axis in fixed:
        value = parts[axis].compare("sge", 0).select(value, design.fills[axis])
    return value

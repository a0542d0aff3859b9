"""Plans: the tiles of a grid, each with the schedule that loads, steps and stores it."""

from functools import lru_cache
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from cadsl.engine.native.codegen import jit
from cadsl.engine.native.codegen.memory import get_address
from cadsl.engine.native.design import Design, StageDesign
from cadsl.engine.native.layout import Shape, split_pieces
from cadsl.engine.native.lowering.graph import RunningSum
from cadsl.engine.native.routines import primitives
from cadsl.engine.native.routines.kernels import fill_running_sums, step_rows
from cadsl.engine.native.routines.runner import (
    Command,
    Cursor,
    Operand,
    Pass,
    Schedule,
    Section,
    Slot,
    run_jobs,
)
from cadsl.engine.native.tiles.tile import PlaneView, Tile
from cadsl.engine.native.tiles.tiling import Tiling, stays_packed
from cadsl.model.neighborhood import Offset, make_offset

_NEVER = 1 << 62
_LONGEST_RESIDENT_PERIOD = 2
_FEWEST_ROWS = 8
"""A kernel starts each block of rows afresh, so blocks are no shorter than this."""


class Inputs(NamedTuple):
    """The arrays of a call: the grid's `size` in walk order, and the `frames` to record, or 0.

    `allocation` has that array's period and its samples. If it is static, 2 stands for several.
    """

    size: Offset
    frames: int
    has_previous: bool
    allocation: tuple[int, int]


def _list_placed_shapes(design: Design, size: Offset, tiling: Tiling) -> list[tuple[Offset, Shape]]:
    """The place of each tile's first computed cell, and its shape."""
    axes = map(
        split_pieces, size, design.edges, tiling.cuts, design.ghosts(tiling.steps), design.halo
    )
    return [
        (make_offset(*(low for low, _ in parts)), tuple(piece for _, piece in parts))
        for parts in product(*axes)
    ]


class Plan:
    """What the runner takes at `address`, and the bytes of `scratch` that a thread needs.

    Between legs the world takes `suspended` bytes for each sample, or if that is 0 its usual form.
    """

    def __init__(self, design: Design, inputs: Inputs, tiling: Tiling) -> None:
        placed = _list_placed_shapes(design, inputs.size, tiling)
        tiles = {shape: Tile(design, shape, tiling.samples) for shape in {s for _, s in placed}}
        sections = {shape: _Scheduler(t, inputs, tiling).sections() for shape, t in tiles.items()}
        passes = (p for parts in sections.values() for section in parts.values() for p in section)
        needed = [command.routine for p in passes for command in p.commands]
        jit.load([*primitives.list_common_routines(design.target), *needed])
        self.runner = jit.routine(design.target, run_jobs)

        schedules = {shape: Schedule(parts) for shape, parts in sections.items()}
        words, (width, lines, rows) = [tiling.samples, len(placed)], inputs.size
        for (x, line, row), shape in placed:
            words += schedules[shape].address, (row * lines + line) * width + x, x, line, row
        table = np.array(words, np.int64)
        self._held = table, schedules, tiles
        self.address = get_address(table)
        self.scratch = max(tile.scratch for tile in tiles.values())
        row_bytes = max(tile.layout.pitch for tile in tiles.values()) // 8 * design.depth("state")
        self.suspended = rows * row_bytes if stays_packed(design, tiling.cuts) else 0


plan_for = lru_cache(maxsize=128)(Plan)


class _Scheduler:
    """Gathers the passes for one shape of tile."""

    def __init__(self, tile: Tile, inputs: Inputs, tiling: Tiling) -> None:
        self.tile, self.design, self.inputs, self.tiling = tile, tile.design, inputs, tiling
        self.passes: dict[Section, list[Pass]] = {section: [] for section in Section}
        self.step = self.passes[Section.STEP]
        self.views: dict[str | RunningSum, PlaneView] = {}

    def sections(self) -> dict[Section, list[Pass]]:
        tile, design, inputs = self.tile, self.design, self.inputs
        depth = design.depth("state")
        state, following, *previous = tile.buffers(depth, period=3 if inputs.has_previous else 2)
        self._states(state, Slot.CELLS, Slot.NEW_CELLS)
        if previous:
            self.views["previous"] = previous[0]
            self._states(previous[0], Slot.PREVIOUS, Slot.NEW_PREVIOUS)
        if "allocation" in design.planes:
            self._input("allocation", Slot.ALLOCATION, *inputs.allocation)
        if "phase" in design.planes:
            self._input("phase", Slot.PHASE, period=2, samples=1)
        if inputs.frames:
            frames = self._world(Slot.FRAMES, inputs.frames, 1, _NEVER)
            self.step.append(tile.store(frames, state))
        between = [tile.buffers(depth)[0] for _ in design.stages[1:3]]
        for number, stage in enumerate(design.stages):
            new = following if number == len(design.stages) - 1 else between[number % 2]
            self.views["state"], state = state, new
            self._stage(number, stage, new)
        return self.passes

    def _world(
        self, slot: Slot, sample: int = 1, tick: int = 0, period: int = 1, lead: int = 0
    ) -> PlaneView:
        """An array with so many frames from one `sample` to the next, and so many to a `tick`."""
        width, lines, _ = self.inputs.size
        frame = prod(self.inputs.size)
        cursor = Cursor(slot, lead, period, tick * frame, sample * frame, cell=1)
        return PlaneView(cursor, 0, lines * width, width, sample * frame)

    def _states(self, view: PlaneView, source: Slot, result: Slot) -> None:
        tile = self.tile
        reload = load = tile.load(view, self._world(source))
        suspend = store = tile.store(self._world(result), view)
        if stays_packed(self.design, self.tiling.cuts):
            reload, suspend = tile.exchange(view, source, result, self.inputs.size[2])
        edges = Pass(tile.edges_within_rows(view)), tile.edge_rows(view)
        self.passes[Section.LOAD] += load, *edges
        self.passes[Section.RELOAD] += reload, *edges
        self.passes[Section.SUSPEND].append(suspend)
        self.passes[Section.STORE].append(store)

    def _input(self, plane: str, slot: Slot, period: int, samples: int) -> None:
        """A plane that cycles in time stays in the tile if its period is short."""
        depth, is_resident = self.design.depth(plane), period <= _LONGEST_RESIDENT_PERIOD
        views = self.tile.buffers(depth, period if is_resident else 1)
        for lead, view in enumerate(views):
            world = self._world(slot, samples > 1, samples, period, lead)
            load = self.tile.load(view, world)
            for section in (Section.LOAD, Section.RELOAD) if is_resident else (Section.STEP,):
                self.passes[section].append(load)
        self.views[plane] = views[0]

    def _stage(self, number: int, stage: StageDesign, new: PlaneView) -> None:
        tile, layout, kernel = self.tile, self.tile.layout, stage.kernel
        data = Operand(Cursor(Slot.DATA), stage.data)
        is_random = "random" in kernel.planes
        block = max(tile.block(4 if is_random else 1 / layout.per_byte), _FEWEST_ROWS)
        commands = []
        if is_random:
            self.views["random"] = tile.transient(4, min(block, len(tile.pieces[2].loaded)))
            commands += tile.draws(self.views["random"], number)
        for plane in kernel.planes:
            if isinstance(plane, RunningSum):
                self.step.append(self._running_sums(plane, data))
        operands = [new.operand(), data, *(self.views[plane].operand() for plane in kernel.planes)]
        args: list[Operand | int] = [
            *operands,
            layout.width // layout.per_byte,
            new.line,
            tile.apart,
        ]
        commands.append(Command(tile.routine(step_rows, kernel), range(layout.size[2]), args))
        self.step += [
            Pass(commands + tile.edges_within_rows(new), block, self._trim()),
            tile.edge_rows(new),
        ]

    def _trim(self) -> tuple[int, int]:
        """The ghost rows that go stale in a step. Those that end at the world's edge never do."""
        rows, reach = self.tile.pieces[2], self.design.reach[2]
        top, bottom = rows.own.start, rows.length - rows.own.cells.stop
        ghosts = self.design.ghosts(self.tiling.steps)[2]
        return reach * (top == ghosts > 0), reach * (bottom == ghosts > 0)

    def _running_sums(self, sums: RunningSum, data: Operand) -> Pass:
        tile, layout = self.tile, self.tile.layout
        (self.views[sums],) = tile.buffers(1, size=sums.bits // 8)
        start = -layout.overhang, 0, -layout.halo[2]
        cells = layout.overhang + (layout.size[2] + 2 * layout.halo[2]) * layout.pitch
        args = self.views[sums].operand(*start), self.views[sums.plane].operand(*start), data, cells
        return Pass(
            [Command(tile.routine(fill_running_sums, sums, self.design.target), range(1), args)]
        )

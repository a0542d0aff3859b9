"""Plans: the tiles of a grid, each with the schedule that loads, steps and stores it."""

from functools import lru_cache
from itertools import product
from math import lcm, prod
from typing import NamedTuple

import numpy as np

from cadsl.engine.native.codegen import jit
from cadsl.engine.native.codegen.assembler import WORD
from cadsl.engine.native.codegen.memory import get_address
from cadsl.engine.native.design import Design, StageDesign
from cadsl.engine.native.layout import TileShape, split_pieces
from cadsl.engine.native.lowering.graph import RunningSum
from cadsl.engine.native.routines import activity, observers, primitives
from cadsl.engine.native.routines.kernels import fill_running_sums, step_rows
from cadsl.engine.native.routines.runner import (
    Argument,
    Command,
    CommandPass,
    Cursor,
    Operand,
    Schedule,
    Section,
    Slot,
    run_jobs,
)
from cadsl.engine.native.tiles.patches import divide_into_patches, link_columns
from cadsl.engine.native.tiles.tile import PlaneView, Tile
from cadsl.engine.native.tiles.tiling import Tiling, stays_packed
from cadsl.model.neighborhood import Offset, make_offset

_NEVER = 1 << 62
"""The period of a cursor that does not come round."""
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


class Extras(NamedTuple):
    """What a plan does besides stepping every cell by one rule.

    - `counts`: the samples and the indices in an array `[t, s, index]` to count the states in.
    - `records_bits`: frames are recorded as the bits of a tap, the last frame included.
    - `tables`: the bytes of data for each rule of a family.
    - `skips_cycles`: a tile that is a whole grid leaves out whole periods once it repeats.
    - `sleeps`: such a tile steps only its active patches.
    """

    counts: tuple[int, int] | None = None
    records_bits: bool = False
    tables: int = 0
    skips_cycles: bool = False
    sleeps: bool = False


def find_clock(inputs: Inputs) -> int:
    """The steps after which a tile's buffers, the phase and the allocation all come round."""
    return lcm(2, 3 if inputs.has_previous else 1, inputs.allocation[0])


def _list_placed_shapes(
    design: Design, size: Offset, tiling: Tiling
) -> list[tuple[Offset, TileShape]]:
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
    In a row of the former, `mask` has the bits of the world's cells set.
    """

    def __init__(self, design: Design, inputs: Inputs, tiling: Tiling, extras: Extras) -> None:
        placed = _list_placed_shapes(design, inputs.size, tiling)
        tiles = {shape: Tile(design, shape, tiling.samples) for shape in {s for _, s in placed}}
        sections = {
            s: _Scheduler(t, inputs, tiling, extras).list_sections() for s, t in tiles.items()
        }
        passes = (p for parts in sections.values() for section in parts.values() for p in section)
        named = (part for p in passes for c in p.commands for part in (c.routine, *c.args))
        needed = [part for part in named if isinstance(part, jit.Routine)]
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
        first = tiles[placed[0][1]]
        self.mask = np.roll(first.mask, first.layout.lead // 8) if self.suspended else None


plan_for = lru_cache(maxsize=128)(Plan)


class _Scheduler:
    """Gathers the passes for one shape of tile."""

    def __init__(self, tile: Tile, inputs: Inputs, tiling: Tiling, extras: Extras) -> None:
        self.extras = extras
        self.tile, self.design, self.inputs, self.tiling = tile, tile.design, inputs, tiling
        self.passes: dict[Section, list[CommandPass]] = {section: [] for section in Section}
        self.step = self.passes[Section.STEP]
        self.views: dict[str | RunningSum, PlaneView] = {}

    def list_sections(self) -> dict[Section, list[CommandPass]]:
        tile, design, inputs = self.tile, self.design, self.inputs
        depth = design.depth("state")
        state, following, *previous = tile.buffers(depth, period=3 if inputs.has_previous else 2)
        self._schedule_states(state, Slot.CELLS, Slot.NEW_CELLS)
        if previous:
            self.views["previous"] = previous[0]
            self._schedule_states(previous[0], Slot.PREVIOUS, Slot.NEW_PREVIOUS)
        if "allocation" in design.planes:
            self._schedule_input("allocation", Slot.ALLOCATION, *inputs.allocation)
        if "phase" in design.planes:
            self._schedule_input("phase", Slot.PHASE, period=2, samples=1)
        if inputs.frames and not self.extras.records_bits:
            frames = self._view_world(Slot.FRAMES, inputs.frames, 1, _NEVER)
            self.step.append(tile.store(frames, state))
        if (counts := self.extras.counts) or self.extras.records_bits:
            tap = self._count(state, *counts) if counts else self._store_bits(state)
            self.step.append(tap)
            self.passes[Section.STORE].append(tap)
        if self.extras.skips_cycles:
            self.step.append(self._skip_cycles([state, *previous]))
        between = [tile.buffers(depth)[0] for _ in design.stages[1:3]]
        for number, stage in enumerate(design.stages):
            new = following if number == len(design.stages) - 1 else between[number % 2]
            self.views["state"], state = state, new
            self._schedule_stage(number, stage, new)
        return self.passes

    def _count(self, state: PlaneView, samples: int, indices: int) -> CommandPass:
        tile, layout = self.tile, self.tile.layout
        counters = Cursor(Slot.COUNTS, 0, _NEVER, samples * indices * WORD, indices * WORD)
        width = layout.width // layout.per_byte
        args = Operand(counters), state.operand(), tile.mask, width, tile.apart, indices
        options = layout.vector, state.depth, layout.per_byte == 8
        routine = tile.routine(observers.count_states, *options)
        return CommandPass([Command(routine, tile.pieces[2].own.cells, args)])

    def _store_bits(self, state: PlaneView) -> CommandPass:
        tile, layout, (width, lines, rows) = self.tile, self.tile.layout, self.inputs.size
        row = lines * -(-width // (8 * WORD)) * WORD
        frame, sample = rows * row, rows * row * self.inputs.frames
        to = Operand(Cursor(Slot.FRAMES, 0, _NEVER, frame, sample, row=row), 0, row)
        args = to, sample, state.operand(), layout.line, layout.sample, width, lines
        tile.memory(8 * WORD)  # The last word of a line is read whole.
        routine = tile.routine(observers.store_bits, layout.per_byte == 8)
        return CommandPass([Command(routine, tile.pieces[2].own.cells, args)])

    def _skip_cycles(self, views: list[PlaneView]) -> CommandPass:
        tile, rows = self.tile, self.tile.layout.size[2]
        planes = [plane.operand() for view in views for plane in view.planes(tile.apart)]
        (memory,) = tile.memory(observers.WATCH_BYTES + len(planes) * rows * views[0].row)
        args: list[Argument] = [memory, tile.mask, find_clock(self.inputs), *planes]
        routine = tile.routine(observers.skip_cycles, tile.layout.vector, len(planes))
        return CommandPass([Command(routine, range(rows), args)])

    def _step_active(self, kernel: Command) -> Command:
        """The command that applies a kernel, one vector wide, to the patches that are awake."""
        tile, design = self.tile, self.design
        patches = divide_into_patches(design, self.inputs.size)
        assert patches is not None
        links = link_columns(design, patches, self.inputs.size[0])
        flags, account = tile.memory(patches.total, period=2), Operand(Cursor(Slot.ACCOUNT))
        sizes = patches.columns, patches.bands, max(1, design.reach[2]), tile.apart
        options = tile.layout.vector, design.depth("state"), patches.height, links.shape[1]
        args = *flags, account, links, *sizes, kernel.routine, *kernel.args
        return Command(tile.routine(activity.step_active, *options), kernel.rows, args)

    def _view_world(
        self, slot: Slot, sample: int = 1, tick: int = 0, period: int = 1, lead: int = 0
    ) -> PlaneView:
        """An array with so many frames from one `sample` to the next, and so many to a `tick`."""
        width, lines, _ = self.inputs.size
        frame = prod(self.inputs.size)
        cursor = Cursor(slot, lead, period, tick * frame, sample * frame, cell=1)
        return PlaneView(cursor, 0, lines * width, width, sample * frame)

    def _schedule_states(self, view: PlaneView, source: Slot, result: Slot) -> None:
        tile = self.tile
        reload = load = tile.load(view, self._view_world(source))
        suspend = store = tile.store(self._view_world(result), view)
        if stays_packed(self.design, self.tiling.cuts):
            reload, suspend = tile.exchange(view, source, result, self.inputs.size[2])
        edges = CommandPass(tile.renew_line_ends(view)), tile.renew_edge_rows(view)
        self.passes[Section.LOAD] += load, *edges
        self.passes[Section.RELOAD] += reload, *edges
        self.passes[Section.SUSPEND].append(suspend)
        self.passes[Section.STORE].append(store)

    def _schedule_input(self, plane: str, slot: Slot, period: int, samples: int) -> None:
        """A plane that cycles in time stays in the tile if its period is short."""
        depth, is_resident = self.design.depth(plane), period <= _LONGEST_RESIDENT_PERIOD
        views = self.tile.buffers(depth, period if is_resident else 1)
        for lead, view in enumerate(views):
            world = self._view_world(slot, samples > 1, samples, period, lead)
            load = self.tile.load(view, world)
            for section in (Section.LOAD, Section.RELOAD) if is_resident else (Section.STEP,):
                self.passes[section].append(load)
        self.views[plane] = views[0]

    def _schedule_stage(self, number: int, stage: StageDesign, new: PlaneView) -> None:
        tile, layout, kernel = self.tile, self.tile.layout, stage.kernel
        data = Operand(Cursor(Slot.DATA, member=self.extras.tables), stage.data)
        is_random = "random" in kernel.planes
        block = max(tile.block(4 if is_random else 1 / layout.per_byte), _FEWEST_ROWS)
        commands = []
        if is_random:
            self.views["random"] = tile.transient(4, min(block, len(tile.pieces[2].loaded)))
            commands += tile.draws(self.views["random"], number)
        for plane in kernel.planes:
            if isinstance(plane, RunningSum):
                self.step.append(self._fill_running_sums(plane, data))
        operands = [new.operand(), data, *(self.views[plane].operand() for plane in kernel.planes)]
        width = layout.vector if self.extras.sleeps else layout.width // layout.per_byte
        args: list[Argument] = [*operands, width, new.line, tile.apart]
        commands.append(Command(tile.routine(step_rows, kernel), range(layout.size[2]), args))
        if self.extras.sleeps:
            self.step.append(CommandPass([self._step_active(commands.pop())]))
        self.step += [
            CommandPass(commands + tile.renew_line_ends(new), block, self._count_stale_rows()),
            tile.renew_edge_rows(new),
        ]

    def _count_stale_rows(self) -> tuple[int, int]:
        """The ghost rows that go stale in a step. Those that end at the world's edge never do."""
        rows, reach = self.tile.pieces[2], self.design.reach[2]
        top, bottom = rows.own.start, rows.length - rows.own.cells.stop
        ghosts = self.design.ghosts(self.tiling.steps)[2]
        return reach * (top == ghosts > 0), reach * (bottom == ghosts > 0)

    def _fill_running_sums(self, sums: RunningSum, data: Operand) -> CommandPass:
        tile, layout = self.tile, self.tile.layout
        (self.views[sums],) = tile.buffers(1, size=sums.bits // 8)
        start = -layout.overhang, 0, -layout.halo[2]
        cells = layout.overhang + (layout.size[2] + 2 * layout.halo[2]) * layout.pitch
        args = self.views[sums].operand(*start), self.views[sums.plane].operand(*start), data, cells
        return CommandPass(
            [Command(tile.routine(fill_running_sums, sums, self.design.target), range(1), args)]
        )

"""Commands on one tile: moving cells between it and the world, and renewing its edges."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from cadsl.engine.native.codegen import jit
from cadsl.engine.native.codegen.assembler import WORD, Function
from cadsl.engine.native.codegen.memory import get_address
from cadsl.engine.native.design import Design
from cadsl.engine.native.layout import Stretch, TileShape, build_patches
from cadsl.engine.native.routines import primitives
from cadsl.engine.native.routines.runner import Command, CommandPass, Cursor, Operand, Slot
from cadsl.engine.rounding import round_up
from cadsl.model.neighborhood import make_offset

_BLOCK_BYTES = 12 << 10
"""How much of a plane the commands of a pass handle in turn: a part of the first-level cache."""


class PlaneView(NamedTuple):
    """`depth` planes of cells of `size` bytes, with the strides of rows, lines and samples."""

    cursor: Cursor
    offset: int
    row: int
    line: int = 0
    sample: int = 0
    size: int = 1
    depth: int = 1
    transient: bool = False

    def operand(self, x: int = 0, line: int = 0, row: int = 0) -> Operand:
        """The rows of the view, moved."""
        start = self.offset + x * self.size + line * self.line + row * self.row
        return Operand(self.cursor, start, self.row, self.transient)

    def planes(self, apart: int) -> list["PlaneView"]:
        """Each plane by itself."""
        return [self._replace(offset=self.offset + bit * apart) for bit in range(self.depth)]


class Tile:
    """A tile of some shape, and the bytes of `scratch` memory that have been set aside for it."""

    def __init__(self, design: Design, pieces: TileShape, samples: int) -> None:
        self.design, self.pieces = design, pieces
        size, per_byte = make_offset(*(piece.length for piece in pieces)), design.per_byte
        self.layout = layout = design.layout(size, samples)
        self.apart = layout.plane // per_byte
        self.scratch = 0
        self._staging = self.transient(1, self.block(1)) if per_byte == 8 else None
        self._constants: list[np.ndarray] = []
        self._row_bytes = _in_place(-layout.lead // per_byte, layout.pitch // per_byte)
        self._line_bytes = _in_place(-layout.pad // per_byte, layout.line // per_byte)

    def routine(self, write: Callable[..., Function], *options: Hashable) -> jit.Routine:
        """A routine for this tile's processor."""
        return jit.routine(self.design.target, write, *options)

    def block(self, cell_bytes: float) -> int:
        """The rows to handle in turn, if each cell takes so many bytes."""
        return max(1, int(_BLOCK_BYTES / (self.layout.pitch * cell_bytes)))

    def _reserve(self, size: int) -> int:
        start, self.scratch = self.scratch, self.scratch + round_up(size, 64)
        return start

    def buffers(self, depth: int, period: int = 1, size: int = 1) -> list[PlaneView]:
        """Buffers for the whole tile that take turns: at each step, view i + 1 becomes view i."""
        layout, per_byte, tick = self.layout, self.design.per_byte, depth * self.apart * size
        start = self._reserve(period * tick) + layout.origin * size // per_byte
        row, line, sample = (
            n * size // per_byte for n in (layout.pitch, layout.line, layout.sample)
        )
        turns = [Cursor(Slot.SCRATCH, lead, period, tick * (period > 1)) for lead in range(period)]
        return [PlaneView(cursor, start, row, line, sample, size, depth) for cursor in turns]

    def memory(self, size: int, period: int = 1) -> list[Operand]:
        """Bytes of any content for a routine's own use, in sets that take turns like `buffers`."""
        tick = round_up(size, 64)
        start = self._reserve(period * tick)
        return [Operand(Cursor(Slot.SCRATCH, lead, period, tick), start) for lead in range(period)]

    @cached_property
    def mask(self) -> np.ndarray:
        """A row from its first computed cell on, with the bits of the tile's own cells set."""
        layout, (along, lines, _) = self.layout, self.pieces
        starts = np.array(lines.own.cells)[:, None] * layout.line
        starts = starts + np.arange(layout.samples) * layout.sample + along.own.start
        chosen = np.zeros(layout.pitch, bool)
        for start in starts.ravel().tolist():
            chosen[start : start + along.own.length] = True
        return self.design.encode_mask(chosen)

    def transient(self, size: int, rows: int) -> PlaneView:
        """A buffer of unpacked cells for one block of rows."""
        layout = self.layout
        before = round_up(layout.lead, 64)
        start = self._reserve((before + rows * layout.pitch) * size) + before * size
        row, line, sample = (n * size for n in (layout.pitch, layout.line, layout.sample))
        return PlaneView(Cursor(Slot.SCRATCH), start, row, line, sample, size, transient=True)

    def _copy(
        self, to: PlaneView, source: PlaneView, box: Iterable[Stretch], samples: int = 1
    ) -> Command:
        """Copy to the cells of a run along each axis from their sources."""
        x, line, row = box
        source = source._replace(
            offset=source.operand(x.source, line.source, row.source - row.start * row.step).offset,
            row=source.row * row.step,
        )
        written = to.operand(x.start, line.start), to.line, to.sample
        read = source.operand(), source.line * line.step, source.sample
        args = *written, *read, x.length, line.length, samples
        return Command(self.routine(primitives.copy), row.cells, args)

    def _copy_rows(self, to: PlaneView, source: PlaneView, rows: Stretch) -> Command:
        return self._copy(to, source, (self._row_bytes, _in_place(0, 1), rows))

    def _pack_rows(
        self, write: Callable[..., Function], view: PlaneView, rows: range
    ) -> list[Command]:
        """Pack or unpack whole rows, if the tile is packed."""
        if self._staging is None:
            return []
        routine, cells = self.routine(write), self._staging.operand(-self.layout.lead)
        return [
            Command(routine, rows, (plane.operand(self._row_bytes.start), cells, 1 << bit))
            for bit, plane in enumerate(view.planes(self.apart))
        ]

    def load(self, to: PlaneView, world: PlaneView) -> CommandPass:
        """Bring the tile and its halo in from the world."""
        boxes = product(*(piece.loads for piece in self.pieces))
        copies = [self._copy(self._staging or to, world, box, self.layout.samples) for box in boxes]
        packing = self._pack_rows(primitives.pack, to, self.pieces[2].loaded)
        return CommandPass(copies + packing, self.block(1))

    def store(self, world: PlaneView, source: PlaneView) -> CommandPass:
        """Write the tile's own cells to the world."""
        own = [piece.own for piece in self.pieces]
        copy = self._copy(world, self._staging or source, own, self.layout.samples)
        return CommandPass(
            [*self._pack_rows(primitives.unpack, source, own[2].cells), copy], self.block(1)
        )

    def exchange(
        self, view: PlaneView, source: Slot, result: Slot, rows: int
    ) -> tuple[CommandPass, CommandPass]:
        """`load` and `store` for a world of `[sample, row, plane]` rows like the tile's own."""
        stride, down, loads, stores = view.depth * view.row, self.pieces[2], [], []
        for bit, plane in enumerate(view.planes(self.apart)):
            cursors = (Cursor(slot, sample=rows * stride, row=stride) for slot in (source, result))
            old, new = (
                PlaneView(c, bit * view.row - self._row_bytes.start, stride) for c in cursors
            )
            loads += [self._copy_rows(plane, old, run) for run in down.loads]
            stores.append(self._copy_rows(new, plane, down.own))
        return CommandPass(loads), CommandPass(stores)

    def _list_edge_sources(
        self, view: PlaneView, axis: int
    ) -> Iterator[tuple[PlaneView, PlaneView]]:
        """Each plane of states that has edges on an axis, and what they are copied from."""
        edges, fill, row = self.pieces[axis].edges, self.design.fills[axis], self._row_bytes
        for bit, plane in enumerate(view.planes(self.apart) if edges else ()):
            if edges[0].step:
                yield plane, plane
            else:
                byte = fill if self.design.per_byte == 1 else 0xFF * (fill >> bit & 1)
                self._constants.append(np.full(row.length - row.start + WORD, byte, np.uint8))
                yield (
                    plane,
                    PlaneView(Cursor(Slot.ZERO), get_address(self._constants[-1]) - row.start, 0),
                )

    def renew_line_ends(self, view: PlaneView) -> list[Command]:
        """Renew the ends of each line, and then the lines at both ends of each row."""
        (along, lines, rows), commands = self.pieces, []
        for plane, source in self._list_edge_sources(view, 0):
            size, table = build_patches(self.layout, along, lines.loaded)
            args = plane.operand(), source.operand(), table, table.nbytes
            commands.append(Command(self.routine(primitives.patch, size), rows.loaded, args))
        loaded = _in_place(rows.loaded.start, len(rows.loaded))
        for plane, source in self._list_edge_sources(view, 1):
            commands += [
                self._copy(plane, source, (self._line_bytes, run, loaded)) for run in lines.edges
            ]
        return commands

    def renew_edge_rows(self, view: PlaneView) -> CommandPass:
        """Renew the rows at both ends of the tile."""
        pairs = product(self._list_edge_sources(view, 2), self.pieces[2].edges)
        return CommandPass([self._copy_rows(plane, source, run) for (plane, source), run in pairs])

    def draws(self, to: PlaneView, stage: int) -> list[Command]:
        """Fill a transient buffer with a stage's random numbers for the computed cells."""
        keys = (
            Operand(Cursor(Slot.PLACES, sample=4 * WORD)),
            Operand(Cursor(Slot.KEYS), stage * WORD),
        )
        commands = []
        for x, line, row in product(*(piece.computed for piece in self.pieces)):
            written = to.operand(x.start, line.start), to.line, to.sample
            box = x.length, line.length, x.source, line.source, row.source - row.start
            chunk = primitives.choose_chunk(x.length, self.layout.vector // 2)
            routine = self.routine(primitives.draw, chunk, self.design.dims)
            commands.append(Command(routine, row.cells, (*written, *keys, *box)))
        return commands


def _in_place(start: int, length: int) -> Stretch:
    return Stretch(start, length, start)

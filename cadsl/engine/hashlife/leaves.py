"""The base of the recursion: 2 × 2 leaves make a window, which the rule's kernel steps."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial

import numpy as np

from cadsl.engine.hashlife.recursion import BATCH, LEAF, Shared, StepWriter
from cadsl.engine.hashlife.tables import NUMBER, Field, call_intern
from cadsl.engine.native.codegen.assembler import WORD, Function, Value
from cadsl.engine.native.codegen.instructions import Access, Instructions, shift_within_words
from cadsl.engine.native.design import Design, StageDesign
from cadsl.engine.native.lowering.graph import RunningSum
from cadsl.engine.native.strategy import (
    Choice,
    choose_cheapest_in_lanes,
    find_small_circuit,
    make_choice,
)
from cadsl.engine.native.target import Target
from cadsl.engine.planes import make_phase_plane
from cadsl.engine.rounding import round_down_to_power, round_up_to_power
from cadsl.model.program import Program

_LINE_LEAF, _PACKED_LEAF, _BYTE_LEAF = 32, 16, 4
"""The least side of a leaf. Smaller ones recur more often, but each takes nodes to reach."""

_LARGEST_LEAF = 64
"""The side of the largest square leaf. Larger ones would hardly ever recur."""
_PACKED_ROW = 64
"""A row of a packed window lies within one word, so that a shift brings a cell its neighbors."""

_PIECE_BYTES = 32
"""Leaves are copied into a window, and out of it, so many bytes at a time or else row by row."""


@dataclass(frozen=True)
class LeafLayout:
    """Leaves of `side` cells along each axis, as the kernels of a design want them.

    A leaf or a window has planes of rows: those of the state, then any of the previous frame. In
    a `Quadtree`, the previous frame is the high byte of each cell.
    """

    design: Design
    side: int
    frames: int

    @cached_property
    def depth(self) -> int:
        """The planes of one frame."""
        return self.design.depth("state")

    @property
    def rows(self) -> int:
        """The rows of a leaf."""
        return self.side ** (self.design.dims - 1)

    @property
    def row_bytes(self) -> int:
        """The size of a leaf's row."""
        return self.side // self.design.per_byte

    @property
    def plane_bytes(self) -> int:
        """The size of a leaf's plane."""
        return self.rows * self.row_bytes

    @property
    def size(self) -> int:
        """The bytes of a leaf."""
        return self.frames * self.depth * self.plane_bytes

    @property
    def window_plane_bytes(self) -> int:
        """The size of a window's plane."""
        return self.plane_bytes << self.design.dims

    @property
    def window_bytes(self) -> int:
        """The size of a window."""
        return self.size << self.design.dims

    @property
    def buffer_bytes(self) -> int:
        """The size of a batch of windows, with room for vectors that overhang the last."""
        return (BATCH + 1) * self.window_bytes + 2 * self.design.target.vector

    @property
    def steps(self) -> int:
        """The most steps, as a power of 2, for which a window's rim shields its middle."""
        return round_down_to_power(self.side // 2 // max(1, *self.design.reach))

    def pack(self, cells: np.ndarray, depth: int | None = None) -> np.ndarray:
        """Squares `[n, y, x]` as bytes `[n, plane, y, x]`, with `depth` planes for each frame."""
        frames = np.moveaxis(np.ascontiguousarray(cells)[..., None].view(np.uint8), -1, 1)
        if self.design.per_byte == 1:
            return frames
        bits = [frames & 1 << bit for bit in range(depth or self.depth)]
        packed = np.packbits(np.stack(bits, axis=2), bitorder="little")
        return packed.reshape(len(cells), -1, cells.shape[1], cells.shape[2] // 8)

    def unpack(self, leaves: np.ndarray) -> np.ndarray:
        """The cells `[n, y, x]` of leaves `[n, byte]`."""
        if self.design.per_byte == 8:
            leaves = np.unpackbits(leaves, bitorder="little")
        planes = leaves.reshape(-1, self.frames, self.depth, self.rows, self.side)
        cells = np.zeros((len(planes), self.rows, self.side), f"<u{self.frames}")
        for frame, bit in np.ndindex(self.frames, self.depth):
            cells += planes[:, frame, bit] * cells.dtype.type(1 << 8 * frame + bit)
        return cells

    def make_phases(self, program: Program) -> np.ndarray:
        """A window's phase planes at an even and an odd time, in a buffer like that of windows."""
        shape = 1, 2 * self.rows if program.dims == 2 else 1, 2 * self.side
        phases = np.concatenate([make_phase_plane(program, shape, step)[0] for step in (0, 1)])
        return np.pad(self.pack(phases, self.design.depth("phase")).ravel(), self.buffer_bytes)


@lru_cache(maxsize=256)
def choose_layout(program: Program, target: Target) -> tuple[LeafLayout, np.ndarray] | None:
    """The leaves of a deterministic program and its kernels' data, unless it reaches too far."""
    steps = 2 if "phase" in program.planes else 1  # A full result then keeps the time's parity.
    frames = 1 + ("previous" in program.planes)
    least = round_up_to_power(2 * steps * max(1, *program.reach))
    may_be_packed = program.dims == 2 and 2 * least <= _PACKED_ROW
    if may_be_packed and (choice := find_small_circuit(program, target)):
        return LeafLayout(choice.design, max(least, _PACKED_LEAF), frames), choice.data
    if least**program.dims > _LARGEST_LEAF**2 or not (choice := _choose_lanes(program, target)):
        return None
    usual = _BYTE_LEAF if program.dims == 2 else _LINE_LEAF
    return LeafLayout(choice.design, max(least, usual), frames), choice.data


def _choose_lanes(program: Program, target: Target) -> Choice | None:
    """Byte kernels that read only cells. Those for sweeps do without planes of running sums."""
    choice = make_choice(program, target, choose_cheapest_in_lanes)
    if choice and any(isinstance(plane, RunningSum) for plane in choice.design.planes):
        return make_choice(replace(program, scheme="sequential"), target, choose_cheapest_in_lanes)
    return choice


def step_leaves(layout: LeafLayout) -> Function:
    """The routine for nodes of height 0.

    The windows have a buffer for each stage, and one more, with an unused one at either end.
    """
    return _LeafWriter(layout).write()


class _LeafWriter(StepWriter):
    def __init__(self, layout: LeafLayout) -> None:
        super().__init__()
        self.layout, self.design = layout, layout.design
        self.leaves = self.shared.word(Shared.LEAVES)
        self.pitch = 2 * layout.row_bytes
        self.piece = max(layout.row_bytes, min(layout.plane_bytes, _PIECE_BYTES))

    def work_out(self, count: Value) -> Value:
        code, layout = self.code, self.layout
        windows = self.shared.word(Shared.WINDOWS) + layout.buffer_bytes
        with code.loop(0, count) as each:
            record = self.find_record(self.missing + each.index * NUMBER)
            self._fill_window(windows + each.index * layout.window_bytes, record)
        with code.when(self.steps.compare("ne", 0)):
            self._step_windows(windows, count)
        with code.loop(0, count) as each:
            window = windows + (self.steps & 1) * layout.buffer_bytes
            window += each.index * layout.window_bytes
            self._cut_middle(window, self.keys + each.index * layout.size)
        call_intern(self.leaves, self.keys, layout.size, count, self.found)
        return code.constant(1, bits=1)

    def _loop_over_pieces(self) -> Iterator[tuple[Value, Value]]:
        """Write a loop over the pieces of a leaf. Gives where each is in a leaf and in a window."""
        layout = self.layout
        with self.code.loop(0, layout.size, self.piece) as loop:
            within = loop.index % layout.plane_bytes
            yield loop.index, (loop.index - within << self.design.dims) + within * 2

    def _fill_window(self, window: Value, record: Value) -> None:
        layout, records = self.layout, self.leaves.word(Field.RECORDS)
        numbers = ((record + i * NUMBER).load(32) ^ LEAF for i in range(2**self.design.dims))
        leaves = [records + number.resize(64) * layout.size for number in numbers]
        bits = 8 * min(layout.row_bytes, WORD)
        lanes, row = 8 * self.piece // bits, 8 * layout.row_bytes // bits
        order = np.arange(2 * lanes).reshape(2, -1, row).swapaxes(0, 1).ravel().tolist()
        for in_leaf, in_window in self._loop_over_pieces():
            for half, pair in enumerate(zip(leaves[::2], leaves[1::2], strict=True)):
                left, right = ((leaf + in_leaf).load(bits, lanes) for leaf in pair)
                to = window + in_window + half * 2 * layout.plane_bytes
                to.store(left.shuffle(order, right))

    def _cut_middle(self, window: Value, leaf: Value) -> None:
        layout, bits = self.layout, 8 * min(self.layout.row_bytes, WORD)
        lanes, row = 8 * self.piece // bits, 8 * layout.row_bytes // bits
        order = np.arange(2 * lanes).reshape(-1, 2, row)[:, 0].ravel().tolist()
        middle = window + (layout.rows // 2 * self.pitch + layout.row_bytes // 2)
        for in_leaf, in_window in self._loop_over_pieces():
            (leaf + in_leaf).store((middle + in_window).load(bits, 2 * lanes).shuffle(order))

    def _step_windows(self, windows: Value, count: Value) -> None:
        """Steps alternate between two buffers, and leave out rows that no longer matter."""
        code, layout, stages = self.code, self.layout, self.design.stages
        vector, rim = self.design.target.vector, layout.rows // 2 * self.pitch
        reach, other = self.design.reach[2] * self.pitch, windows + layout.buffer_bytes
        with code.loop(0, self.steps) as step:
            old, new = step.variable(windows), step.variable(other)
            step.next[old], step.next[new] = new, old
            first = (step.index + 1 - self.steps) * reach + rim
            source, later = old, reach
            for i, stage in enumerate(stages, start=1):
                result = new if i == len(stages) else windows + (i + 1) * layout.buffer_bytes
                later -= stage.reach[2] * self.pitch
                with (
                    code.loop(0, count * layout.window_bytes, layout.window_bytes) as window,
                    code.loop(
                        first - later, first.like(layout.window_plane_bytes + later) - first, vector
                    ) as rows,
                ):
                    at = window.index + rows.index
                    planes = self._locate_planes(source + at, old + at, rows.index, step.index)
                    self._apply(stage, planes, result + at, old + at)
                source = result

    def _locate_planes(self, state: Value, old: Value, rows: Value, step: Value) -> dict:
        layout = self.layout
        planes = {"state": state, "previous": old + layout.depth * layout.window_plane_bytes}
        if "phase" in self.design.planes:
            parity = step + self.shared.word(Shared.IS_ODD) & 1
            later = parity * (self.design.depth("phase") * layout.window_plane_bytes)
            planes["phase"] = self.shared.word(Shared.PHASES) + layout.buffer_bytes + later + rows
        return planes

    def _apply(self, stage: StageDesign, planes: dict, new: Value, old: Value) -> None:
        kernel, layout = stage.kernel, self.layout
        lanes = kernel.target.vector // (WORD if kernel.is_packed else 1)
        data = self.shared.word(Shared.DATA) + stage.data
        instructions = Instructions(self.code, kernel.target, lanes, data)
        outputs = instructions.outputs(kernel, partial(self._read, planes, lanes))
        if layout.frames == 2 and stage is self.design.stages[-1]:
            firsts = (old + bit * layout.window_plane_bytes for bit in range(layout.depth))
            outputs += [first.load(8, kernel.target.vector) for first in firsts]
        for plane, cells in enumerate(outputs):
            (new + plane * layout.window_plane_bytes).store(cells)

    def _read(self, planes: dict, lanes: int, access: Access) -> Value:
        """What spills over from one row into the next reaches only cells of the rim."""
        row = planes[access.plane] + access.row * self.pitch
        if self.design.per_byte == 1:
            return (row + access.dx).load(8, lanes)
        words = (row + access.bit * self.layout.window_plane_bytes).load(64, lanes)
        return shift_within_words(words, access)

"""The instructions for each operation of a graph."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from cadsl.engine.native.codegen.assembler import WORD, Function, Value
from cadsl.engine.native.lowering.graph import (
    Kernel,
    Lookup,
    Node,
    Ref,
    RunningSum,
    Taps,
    build_timetable,
    count_shuffles,
)
from cadsl.engine.native.target import Target


class Access(NamedTuple):
    """A read of a plane whose cells have `bits` bits: an offset in walk order, and a bit plane."""

    plane: str | RunningSum
    bits: int
    dx: Value | int
    line: Value | int
    row: Value | int
    bit: int = 0


Reader = Callable[[Access], Value]

_UNROLLED_LANES = 8


@dataclass
class Instructions:
    """Writes operations on `lanes` lanes. `data` is the address of the kernel's tables."""

    code: Function
    target: Target
    lanes: int
    data: Value

    def compute(
        self, nodes: Sequence[Node], refs: Iterable[Ref], read: Reader, values: dict[Ref, Value]
    ) -> None:
        """Add the values of `refs`, which come after their arguments, to those at hand."""
        for ref in refs:
            node = nodes[ref.node]
            args = [values[Ref(arg.node, arg.shift + ref.shift)] for arg in node.args]
            if node.op == "read":
                plane, dx, line, bit = node.detail
                values[ref] = read(Access(plane, node.bits, dx, line, ref.shift, bit))
            elif node.op == "taps":
                values[ref] = self._write_taps(node.detail, node.bits, ref.shift, read, *args)
            else:
                values[ref] = self._write_operation(node, args)

    def outputs(self, kernel: Kernel, read: Reader) -> list[Value]:
        """A kernel's outputs, with nothing kept from earlier rows."""
        values: dict[Ref, Value] = {}
        timetable = build_timetable(kernel.nodes, kernel.outputs, keep=False)
        self.compute(kernel.nodes, timetable.computed, read, values)
        return [values[output] for output in kernel.outputs]

    def _write_operation(self, node: Node, args: list[Value]) -> Value:
        match node.op:
            case "const":
                return self.code.constant(node.detail, node.bits, self.lanes)
            case "datum":
                return (self.data + node.detail.offset).load(node.bits).splat(self.lanes)
            case "resize":
                return args[0].resize(node.bits)
            case "compare":
                return args[0].compare(node.detail, args[1])
            case "select":
                return args[0].select(args[1], args[2])
            case "ternary":
                table = self.code.constant(node.detail, 32)
                return self.code.intrinsic("x86.avx512.pternlog.q.512", *args[::-1], table)
            case "and not":
                return args[0] & (args[1] ^ -1)
            case "palette":
                return self._lay_out_palette(*args)
            case "pick":
                place = (self.data + node.detail).load(8).resize(64)
                return (args[0] + place * WORD).load(64, self.lanes)
            case "lookup":
                return self.look_up(node.detail, args[0])
            case "join":
                return _join_bytes(args)
            case "quotient":
                return args[0].quotient(args[1])
            case "//" | "%":
                return self._apply_by_lane(partial(divide_flooring, node.op), 64, *args)
        return args[0].binary(node.op, args[1])

    def _lay_out_palette(self, a: Value, b: Value) -> Value:
        """The address of all functions of two wires. Bit 2a + b of its number is one's value."""
        functions = [a.like(0)]
        for case in ((a | b) ^ -1, b & (a ^ -1), a & (b ^ -1), a & b):
            functions += [case, *(function | case for function in functions[1:])]
        palette = self.code.stack(len(functions) * self.lanes * WORD)
        for number, function in enumerate(functions):
            (palette + number * self.lanes * WORD).store(function)
        return palette

    def score(self, cells: Value, scores: Lookup | None, bits: int) -> Value:
        """The scores of some cells. With no table, each index is its own score."""
        if scores is None:
            return cells.resize(bits)
        return self.look_up(scores, cells).resize(bits)

    def _write_taps(self, taps: Taps, bits: int, shift: int, read: Reader, *wanted: Value) -> Value:
        first = self.data + taps.places.offset
        with self.code.loop(first, first + taps.places.size * WORD, 4 * WORD) as loop:
            dx, line, row, weight = (loop.index.word(i) for i in range(4))
            cells = read(Access(taps.plane, taps.bits, dx, line, row + shift))
            term = self.score(cells.compare("eq", *wanted) if wanted else cells, taps.scores, bits)
            total = loop.variable(term.like(0))
            loop.next[total] = result = total + term * weight.resize(bits)
        return result

    def look_up(self, table: Lookup, index: Value) -> Value:
        """Entries of a table. An index past its end reads nothing outside it."""
        count = count_shuffles(table.size, self.target) if table.bits == 8 and self.lanes > 1 else 0
        start = self.data + table.offset
        if not count:
            return self._apply_by_lane(
                lambda at: (start + at.resize(64) * (table.bits // 8)).load(table.bits),
                table.bits,
                index.binary("umin", table.size - 1),
            )
        step = self.target.shuffle
        low = index.resize(8) & (step - 1) if step == 16 and count > 1 else index.resize(8)
        parts = [
            self._shuffle(start + at, low, table.size - at) for at in range(0, table.size, step)
        ]
        while len(parts) > 1:
            is_odd = ((index if step > 128 else index.resize(8)) & step).compare("ne", 0)
            pairs = zip(parts[::2], parts[1::2], strict=False)
            parts = [is_odd.select(odd, even) for even, odd in pairs] + parts[len(parts) & ~1 :]
            step *= 2
        return parts[0]

    def _shuffle(self, table: Value, index: Value, size: int) -> Value:
        code, vector = self.code, self.target.vector
        if self.target.shuffle == 128:
            if size <= 64:
                return code.intrinsic("x86.avx512.permvar.qi.512", table.load(8, 64), index)
            halves = table.load(8, 64), index, (table + 64).load(8, 64)
            return code.intrinsic("x86.avx512.vpermi2var.qi.512", *halves)
        names = {16: "x86.ssse3.pshuf.b.128", 32: "x86.avx2.pshuf.b", 64: "x86.avx512.pshuf.b.512"}
        name = "aarch64.neon.tbl1.v16i8" if self.target.is_arm else names[vector]
        return code.intrinsic(name, table.load(8, 16).shuffle(i % 16 for i in range(vector)), index)

    def _apply_by_lane(self, operation: Callable[..., Value], bits: int, *args: Value) -> Value:
        """A scalar operation on each lane, by way of memory. This beats gather instructions."""
        if self.lanes == 1:
            return operation(*args)
        *sources, results = (self.code.stack(self.lanes * WORD) for _ in range(len(args) + 1))
        for source, arg in zip(sources, args, strict=True):
            source.store(arg)
        with self.code.loop(0, self.lanes, _UNROLLED_LANES) as loop:
            for lane in (loop.index + i for i in range(_UNROLLED_LANES)):
                pairs = zip(sources, args, strict=True)
                operands = [
                    (source + lane * (arg.bits // 8)).load(arg.bits) for source, arg in pairs
                ]
                (results + lane * (bits // 8)).store(operation(*operands))
        return results.load(bits, self.lanes)


def load_shifted_bits(address: Value, shift: Value | int, lanes: int) -> Value:
    """Words that start `shift` bits, fewer than 64, past an address."""
    low = address.load(64, lanes)
    return (address + WORD).load(64, lanes).intrinsic("fshr", low, low.like(shift))


def shift_within_words(words: Value, access: Access) -> Value:
    """What each cell reads along x, if each packed row is within one word."""
    assert isinstance(access.dx, int)
    return words >> access.dx if access.dx >= 0 else words << -access.dx


def _join_bytes(parts: list[Value]) -> Value:
    """Wide lanes from their bytes, the lowest first."""
    while len(parts) > 1:
        lanes, bits = parts[0].lanes, 2 * parts[0].bits
        order = [lane + half for lane in range(lanes) for half in (0, lanes)]
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [low.shuffle(order, high).cast(bits) for low, high in pairs]
    return parts[0]


def divide_flooring(op: str, a: Value, b: Value) -> Value:
    """Signed `//` or `%` that floors and never traps. Both give 0 for a divisor of 0."""
    is_unsafe = (b + 1).compare("ule", 1)
    divisor = is_unsafe.select(b.like(1), b)
    rest = a.binary("srem", divisor)
    rounds_down = rest.compare("ne", 0) & (rest ^ divisor).compare("slt", 0)
    if op == "%":
        return rounds_down.select(rest + divisor, rest)
    return is_unsafe.select(a * b, a.binary("sdiv", divisor) - rounds_down.resize(a.bits))

"""Boolean circuits for truth tables that have don't-cares."""

from collections import defaultdict
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from cadsl.engine.native.lowering.graph import Graph, Ref


class Wire(NamedTuple):
    """One bit for each cell: a value of the graph or, with no `ref`, 0; perhaps `inverted`."""

    ref: Ref | None = None
    inverted: bool = False

    def __invert__(self) -> "Wire":
        return Wire(self.ref, not self.inverted)


ZERO = Wire()

# Bit i of a gate's table is its output when input j is bit j of i.
XOR3, MAJORITY, CHOICE, TOGGLE, XOR = 0x96, 0xE8, 0xCA, 0x6A, 0x6
"""`CHOICE` is `b if c else a`, and `TOGGLE` is `a ^ (b & c)`."""


class Gates:
    """Functions of up to three wires, in the instructions that the processor has."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def ref(self, wire: Wire) -> Ref:
        """A wire as a value of the graph."""
        ones = self.graph.constant(-1, 64)
        if wire.ref is None:
            return ones if wire.inverted else self.graph.constant(0, 64)
        return self.graph.add("xor", 64, wire.ref, ones) if wire.inverted else wire.ref

    def gate(self, table: int, *wires: Wire) -> Wire:
        """The function of some wires that a table gives."""
        refs = list(dict.fromkeys(wire.ref for wire in wires if wire.ref is not None))
        full = (1 << (1 << len(refs))) - 1
        columns = dict(zip(refs, (0xAA, 0xCC, 0xF0), strict=False))
        terms = [full * (table >> i & 1) for i in range(1 << len(wires))]
        for wire in wires:
            column = (0 if wire.ref is None else columns[wire.ref]) ^ -wire.inverted
            terms = [a & ~column | b & column for a, b in zip(terms[::2], terms[1::2], strict=True)]
        return self._build_function(terms[0] & full, refs)

    def _build_function(self, table: int, refs: list[Ref]) -> Wire:
        """A function of distinct values."""
        if not refs:
            return Wire(None, bool(table))
        half, last = 1 << len(refs) - 1, Wire(refs[-1])
        full = (1 << half) - 1
        off, on = table & full, table >> half
        if off == on:
            return self._build_function(off, refs[:-1])
        needs_three = len(refs) == 3 and _needs(table, 0xAA, 1) and _needs(table, 0xCC, 2)
        if needs_three and self.graph.target.has_ternary:
            return Wire(self.graph.add("ternary", 64, *refs, detail=table))
        if off ^ on == full:
            return self._xor(self._build_function(off, refs[:-1]), last)
        for constant, other, chosen in ((off, on, last), (on, off, ~last)):
            if constant in (0, full):
                both = self._and(self._build_function(other ^ constant, refs[:-1]), chosen)
                return ~both if constant else both
        change = self._and(self._build_function(off ^ on, refs[:-1]), last)
        return self._xor(self._build_function(off, refs[:-1]), change)

    def _xor(self, a: Wire, b: Wire) -> Wire:
        assert b.ref is not None
        ref = b.ref if a.ref is None else self.graph.add("xor", 64, a.ref, b.ref)
        return Wire(ref, a.inverted != b.inverted)

    def _and(self, a: Wire, b: Wire) -> Wire:
        assert a.ref is not None and b.ref is not None
        if a.inverted and b.inverted:
            return ~Wire(self.graph.add("or", 64, a.ref, b.ref))
        if a.inverted or b.inverted:
            pair = (a.ref, b.ref) if b.inverted else (b.ref, a.ref)
            return Wire(self.graph.add("and not", 64, *pair))
        return Wire(self.graph.add("and", 64, a.ref, b.ref))


def _needs(table: int, column: int, distance: int) -> bool:
    """Whether a table of three inputs depends on one of them."""
    return (table & column) >> distance != table & ~column


def synthesize(
    gates: Gates, wires: Sequence[Wire], tables: np.ndarray, care: np.ndarray, tries: int = 1
) -> list[Wire]:
    """A circuit for each of `tables`, which like `care` have an axis of length 2 for each wire.

    The cheapest is taken of some tries, which differ in the order of the wires and in how they
    split a function.
    """
    count, rng = len(wires), Random(0)
    best: tuple[float, list[Wire]] | None = None
    for attempt in range(tries):
        order = list(range(count))[:: -1 if attempt & 2 else 1]
        if attempt >= 4:
            rng.shuffle(order)
        splitter = _Decomposer(gates, [wires[i] for i in order], by_difference=bool(attempt & 1))
        cared = _pack_table(care.transpose(order))
        outputs = [splitter.build(0, _pack_table(t.transpose(order)), cared)[0] for t in tables]
        cost = gates.graph.cost(map(gates.ref, outputs)) if tries > 1 else 0
        if best is None or cost < best[0]:
            best = cost, outputs
    assert best is not None
    return best[1]


def convert_to_normal_form(tables: np.ndarray) -> None:
    """Turn contiguous truth tables `[..., entry]` into their algebraic normal form, in place."""
    for bit in range(tables.shape[-1].bit_length() - 1):
        halves = tables.reshape(-1, 2, 1 << bit)
        halves[:, 1] ^= halves[:, 0]


def _pack_table(table: np.ndarray) -> int:
    return int.from_bytes(np.packbits(table.ravel(), bitorder="little").tobytes(), "little")


class _Decomposer:
    """Splits functions on one wire after another, and reuses the parts that it has built.

    A function at `level` is a truth table over the wires from there on, as the bits of a number.
    It is the choice between its halves or, `by_difference`, the first half toggled.
    """

    def __init__(self, gates: Gates, wires: list[Wire], by_difference: bool) -> None:
        self.gates, self.wires, self.by_difference = gates, wires, by_difference
        self.built: dict[int, list[tuple[Wire, int]]] = defaultdict(list)

    def build(self, level: int, wanted: int, care: int) -> tuple[Wire, int]:
        """A wire that has the wanted values where they matter, and the table that it really has."""
        full = (1 << (1 << len(self.wires) - level)) - 1
        for wire, table in ((ZERO, 0), *self.built[level]):
            wrong = (table ^ wanted) & care
            if wrong in (0, care):
                return (~wire, table ^ full) if wrong else (wire, table)
        wire, table = self._split(level, wanted, care)
        self.built[level].append((wire, table))
        return wire, table

    def _split(self, level: int, wanted: int, care: int) -> tuple[Wire, int]:
        half = 1 << len(self.wires) - level - 1
        full, wire = (1 << half) - 1, self.wires[level]
        off, on, care_off, care_on = wanted & full, wanted >> half, care & full, care >> half
        for flip in (0, full):
            if not (off ^ on ^ flip) & care_off & care_on:
                merged = off & care_off | (on ^ flip) & care_on
                low, table = self.build(level + 1, merged, care_off | care_on)
                result = self.gates.gate(XOR, low, wire) if flip else low
                return self._fuse(level, result, table | (table ^ flip) << half)
        low, off = self.build(level + 1, off, care_off)
        if self.by_difference:
            change, table = self.build(level + 1, on ^ off, care_on)
            result, on = self.gates.gate(TOGGLE, low, change, wire), table ^ off
        else:
            high, on = self.build(level + 1, on, care_on)
            result = self.gates.gate(CHOICE, low, high, wire)
        return self._fuse(level, result, off | on << half)

    def _fuse(self, level: int, wire: Wire, table: int) -> tuple[Wire, int]:
        """A function of the last three wires is a single gate, where there are such gates."""
        if len(self.wires) - level == 3 and self.gates.graph.target.has_ternary:
            return self.gates.gate(table, *self.wires[level:][::-1]), table
        return wire, table

"""Integer arithmetic on graphs, in the narrowest lanes that each value's range allows."""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from cadsl.engine.native.lowering.graph import Graph, Ref, count_shuffles

_PREDICATES = {"==": "eq", "!=": "ne", "<": "ult", "<=": "ule", ">": "ugt", ">=": "uge"}
_EXACT_IN_FLOATS = 1 << 23


def choose_lane_bits(greatest: int) -> int:
    """The size of the narrowest lanes that hold the numbers from 0 to `greatest`."""
    return next((bits for bits in (8, 16, 32) if greatest < 1 << bits), 64)


class Number(NamedTuple):
    """An integer from `low` to `high` for each cell. The lanes of `ref` hold it less `low`."""

    ref: Ref
    low: int
    high: int

    @property
    def span(self) -> int:
        """The most that a lane holds."""
        return self.high - self.low


class LaneArithmetic:
    """Operations on `Number`s. Those that take `low` and `high` are told their result's range.

    Cells that change `in_place` are computed one at a time, and so without shuffles.
    """

    def __init__(self, graph: Graph, in_place: bool) -> None:
        self.graph, self.in_place = graph, in_place

    def constant(self, value: int) -> Number:
        """The same number for every cell."""
        return Number(self.graph.constant(0, 8), value, value)

    def lanes(self, number: Number, base: int, bits: int) -> Ref:
        """Lanes that hold `number - base`, modulo their size."""
        if not number.span:
            return self.graph.constant(number.low - base, bits)
        ref = number.ref
        if self.graph.bits(ref) != bits:
            ref = self.graph.add("resize", bits, ref)
        return self.plus(ref, number.low - base)

    def plus(self, ref: Ref, amount: int) -> Ref:
        """Lanes with a constant added."""
        bits = self.graph.bits(ref)
        if not amount % (1 << bits):
            return ref
        return self.graph.add("add", bits, ref, self.graph.constant(amount, bits))

    def times(self, ref: Ref, factor: int) -> Ref:
        """Lanes multiplied by a constant."""
        bits = self.graph.bits(ref)
        if factor in (1, 2):
            return ref if factor == 1 else self.graph.add("add", bits, ref, ref)
        return self.graph.add("mul", bits, ref, self.graph.constant(factor, bits))

    def within(self, number: Number, low: int, high: int) -> Number:
        """A number that is known to stay within other bounds."""
        return Number(self.lanes(number, low, choose_lane_bits(high - low)), low, high)

    def add(self, a: Number, b: Number) -> Number:
        """`a + b`."""
        ref = a.ref if a.span else b.ref
        if a.span and b.span:
            bits = choose_lane_bits(a.span + b.span)
            ref = self.graph.add("add", bits, *(self.lanes(n, n.low, bits) for n in (a, b)))
        return Number(ref, a.low + b.low, a.high + b.high)

    def total(self, terms: Iterable[Number]) -> Number:
        """The sum of any number of terms."""
        return reduce(self.add, terms, self.constant(0))

    def subtract(self, a: Number, b: Number, low: int, high: int) -> Number:
        """`a - b`."""
        bits = choose_lane_bits(high - low)
        ref = self.graph.add("sub", bits, *(self.lanes(n, n.low, bits) for n in (a, b)))
        return Number(self.plus(ref, a.low - b.low - low), low, high)

    def scale(self, number: Number, factor: int) -> Number:
        """`number * factor`."""
        if factor < 0:
            bits = choose_lane_bits(number.span)
            top = self.graph.constant(number.span, bits)
            turned = self.graph.add("sub", bits, top, self.lanes(number, number.low, bits))
            return self.scale(Number(turned, -number.high, -number.low), -factor)
        ref = self.lanes(number, number.low, choose_lane_bits(number.span * factor))
        return Number(self.times(ref, factor), number.low * factor, number.high * factor)

    def multiply(self, a: Number, b: Number, low: int, high: int) -> Number:
        """`a * b`."""
        if not (a.span and b.span):
            return self.scale(a, b.low) if a.span else self.scale(b, a.low)
        bits = choose_lane_bits(high - low)
        ref = self.graph.add("mul", bits, self.lanes(a, 0, bits), self.lanes(b, 0, bits))
        return Number(self.plus(ref, -low), low, high)

    def divide(self, op: str, a: Number, b: Number, low: int, high: int) -> Number:
        """`a // b` or `a % b`, as in Python, but 0 where `b` is."""
        if b.span and min(a.low, b.low) >= 0 and a.high + b.high < _EXACT_IN_FLOATS:
            return self.within(self._divide_as_floats(op, a, b), low, high)
        if b.span or b.low <= 0:
            ref = self.graph.add(op, 64, self.lanes(a, 0, 64), self.lanes(b, 0, 64))
            return self.within(Number(self.plus(ref, -low), low, high), low, high)
        divisor, base = b.low, a.low - a.low % b.low
        bits = choose_lane_bits(max(a.high - base, divisor))
        ref = self.lanes(a, base, bits)
        if op == "%" and a.high - base < 2 * divisor:
            ref = self.graph.add("umin", bits, ref, self.plus(ref, -divisor))
        else:
            instruction = "urem" if op == "%" else "udiv"
            ref = self.graph.add(instruction, bits, ref, self.graph.constant(divisor, bits))
        least, most = (0, divisor - 1) if op == "%" else (base // divisor, a.high // divisor)
        return self.within(Number(ref, least, most), low, high)

    def _divide_as_floats(self, op: str, a: Number, b: Number) -> Number:
        """Vectors cannot divide integers, but small ones lose nothing as real numbers."""
        graph, dividend = self.graph, self.lanes(a, 0, 32)
        divisor = self.lanes(self.clip(b, 1, b.high), 0, 32)
        ref = graph.add("quotient", 32, dividend, divisor)
        if op == "%":
            ref = graph.add("sub", 32, dividend, graph.add("mul", 32, ref, divisor))
        result = Number(ref, 0, a.high)
        return result if b.low else self.select(b, result, self.constant(0))

    def _align(self, a: Number, b: Number) -> tuple[Ref, Ref, int, int]:
        """Two numbers in lanes of one size and from one base; and the range that covers both."""
        low, high = min(a.low, b.low), max(a.high, b.high)
        bits = choose_lane_bits(high - low)
        return self.lanes(a, low, bits), self.lanes(b, low, bits), low, high

    def compare(self, op: str, a: Number, b: Number) -> Number:
        """1 where a comparison holds, and 0 elsewhere."""
        left, right, _, _ = self._align(a, b)
        return Number(self.graph.add("compare", 1, left, right, detail=_PREDICATES[op]), 0, 1)

    def truth(self, number: Number) -> Ref:
        """One bit to a lane, set where the number is not 0."""
        if self.graph.bits(number.ref) == 1 and number.low == 0:
            return number.ref
        return self.compare("!=", number, self.constant(0)).ref

    def logic(self, op: str, a: Number, b: Number) -> Number:
        """`and`, `or` or `xor` of two truths."""
        return Number(self.graph.add(op, 1, self.truth(a), self.truth(b)), 0, 1)

    def extreme(self, op: str, a: Number, b: Number, low: int, high: int) -> Number:
        """`min` or `max`."""
        left, right, base, top = self._align(a, b)
        ref = self.graph.add("u" + op, self.graph.bits(left), left, right)
        return self.within(Number(ref, base, top), low, high)

    def select(self, condition: Number, then: Number, otherwise: Number) -> Number:
        """`then` where the condition is true."""
        left, right, low, high = self._align(then, otherwise)
        ref = self.graph.add("select", self.graph.bits(left), self.truth(condition), left, right)
        return Number(ref, low, high)

    def clip(self, number: Number, low: int, high: int) -> Number:
        """The nearest number from `low` to `high`."""
        if number.low < low:
            number = self.extreme("max", number, self.constant(low), low, max(number.high, low))
        if number.high > high:
            number = self.extreme("min", number, self.constant(high), min(number.low, high), high)
        return number

    def look_up(
        self, table: np.ndarray, index: Number, low: int, high: int, shared: bool = False
    ) -> Number:
        """`table[index]`, with the table as data."""
        graph, bits, entries = self.graph, choose_lane_bits(high - low), table - low
        at = self.lanes(index, 0, choose_lane_bits(len(table) - 1))
        if bits == 8 or self.in_place or not count_shuffles(len(table), graph.target):
            ref = graph.add("lookup", bits, at, detail=graph.table(entries, bits, shared))
            return Number(ref, low, high)
        parts = [graph.table(entries >> shift, 8, shared) for shift in range(0, bits, 8)]
        ref = graph.add("join", bits, *(graph.add("lookup", 8, at, detail=p) for p in parts))
        return Number(ref, low, high)

"""Floating-point values for the assembler, whose operations mean what NumPy's do."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partialmethod
from math import factorial, log
from typing import NamedTuple

import numpy as np

from cadsl.engine.native.codegen.assembler import Function, Value

_ROUNDER = 1.5 * 2**52
"""Adding this to a float64 of less than 2^51 leaves the nearest integer in its low bits."""


class _Precision(NamedTuple):
    """What `exp` needs to know of a type of float.

    The logarithm of 2 is in two parts, of which the first has exact multiples (Cody and Waite).
    `terms` of the series reach full precision near 0. Beyond `reach`, the result is 0 or infinite.
    """

    mantissa: int
    bias: int
    log2: tuple[float, float]
    terms: int
    reach: float


_PRECISIONS = {
    32: _Precision(23, 127, (0.693359375, -2.12194440e-4), 8, 105.0),
    64: _Precision(52, 1023, (0.693147180369123816490, 1.90821492927058770002e-10), 14, 750.0),
}

_FLUSH_BITS = 0x8040
"""The bits of x86's MXCSR by which numbers too small to be normal count as 0."""


class Real(Value):
    """`lanes` floats of 32 or 64 bits. Comparisons take LLVM's predicates, such as `olt`."""

    __slots__ = ()
    letter = "f"

    @property
    def type(self) -> str:
        """The type as LLVM spells it."""
        name = "float" if self.bits == 32 else "double"
        return name if self.lanes == 1 else f"<{self.lanes} x {name}>"

    def like(self, other: Value | float) -> Value:
        """A number, or a scalar, in as many lanes as this value has."""
        if isinstance(other, Value):
            return other.splat(self.lanes)
        return make_real(self.code, other, self.bits, self.lanes)

    def binary(self, op: str, other: Value | float) -> Value:
        """One of LLVM's instructions on two floats."""
        return self.derive(f"{op} {self}, {self.like(other).name}")

    __add__ = __radd__ = partialmethod(binary, "fadd")
    __mul__ = __rmul__ = partialmethod(binary, "fmul")
    __sub__ = partialmethod(binary, "fsub")

    def compare(self, predicate: str, other: Value | float) -> Value:
        """One bit to a lane."""
        return self.code.value(f"fcmp {predicate} {self}, {self.like(other).name}", 1, self.lanes)

    def resize(self, bits: int, is_signed: bool = True) -> Value:
        """Each lane rounded to fewer bits, or widened."""
        if bits == self.bits:
            return self
        return _convert("fpext" if bits > self.bits else "fptrunc", self, bits)


def make_real(code: Function, number: float, bits: int = 64, lanes: int = 1) -> Value:
    """The nearest float to a number, in every lane."""
    text = "0x" + struct.pack(">d", np.float32(number) if bits == 32 else number).hex()
    scalar = Real(code, text, bits)
    return scalar if lanes == 1 else Real(code, f"splat ({scalar})", bits, lanes)


def load_typed(address: Value, dtype: np.dtype, lanes: int = 1) -> Value:
    """Numbers of one of NumPy's types."""
    found = address.load(8 * dtype.itemsize, lanes)
    return _convert("bitcast", found, found.bits) if dtype.kind == "f" else found


def convert_to_real(whole: Value, is_signed: bool, bits: int = 64) -> Value:
    """The nearest floats to some integers."""
    if whole.bits < 32:
        whole, is_signed = whole.resize(32, is_signed), True
    return _convert("sitofp" if is_signed else "uitofp", whole, bits)


def _convert(op: str, value: Value, bits: int) -> Value:
    kind = Real(value.code, "", bits, value.lanes)
    return kind.derive(f"{op} {value} to {kind.type}")


def round_to_whole(real: Value) -> Value:
    """The nearest 64-bit integers, with ties to even, to float64s of less than 2^51."""
    rounder = real.like(_ROUNDER)
    return (real + rounder).cast(64) - rounder.cast(64)


def clip(real: Value, low: float, high: float) -> Value:
    """The nearest numbers in a range. NaN stays."""
    least, most = real.like(low), real.like(high)
    raised = least.compare("ogt", real).select(least, real)
    return most.compare("olt", raised).select(most, raised)


def divide_with_rest(a: Value, b: Value) -> tuple[Value, Value]:
    """`a // b` and `a % b`."""
    rest = a.binary("frem", b)
    quotient = (a - rest).binary("fdiv", b)
    is_off = rest.compare("une", 0) & (b.compare("olt", 0) ^ rest.compare("olt", 0))
    quotient = is_off.select(quotient - 1, quotient)
    floor = quotient.intrinsic("floor")
    floor = (quotient - floor).compare("ogt", a.like(0.5)).select(floor + 1, floor)
    return b.compare("oeq", 0).select(a.binary("fdiv", b), floor), is_off.select(rest + b, rest)


@contextmanager
def flush_subnormals(code: Function) -> Iterator[None]:
    """Instructions for x86 that take tiny numbers for 0. Some cores are 50 times slower on them."""
    before, during = code.stack(4), code.stack(4)
    code.write(f"call void @llvm.x86.sse.stmxcsr(ptr {before.pointer})")
    during.store(before.load(32) | _FLUSH_BITS)
    code.write(f"call void @llvm.x86.sse.ldmxcsr(ptr {during.pointer})")
    yield
    code.write(f"call void @llvm.x86.sse.ldmxcsr(ptr {before.pointer})")


def exponentiate(real: Value) -> Value:
    """`exp` in vector instructions, to within two units in the last place."""
    kind = _PRECISIONS[real.bits]
    x = clip(real, -kind.reach, kind.reach)
    rounder = x.like(1.5 * 2**kind.mantissa)
    shifted = x.intrinsic("fmuladd", x.like(1 / log(2)), rounder)
    power, rest = shifted - rounder, x
    for part in kind.log2:
        rest = power.intrinsic("fmuladd", x.like(-part), rest)
    # Estrin's scheme: the terms are joined in pairs, which do not wait for one another.
    terms, factor = [x.like(1 / factorial(n)) for n in range(kind.terms)], rest
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        joined = [odd.intrinsic("fmuladd", factor, even) for even, odd in pairs]
        terms, factor = joined + terms[len(terms) & ~1 :], factor * factor
    # The power of 2 comes in two halves, so that each is a normal number.
    biased = shifted.cast(x.bits) + 2 * kind.bias
    first, second = (
        _convert("bitcast", half >> 1 << kind.mantissa, x.bits) for half in (biased, biased + 1)
    )
    return terms[0] * first * second

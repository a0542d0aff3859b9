"""A thin typed layer that writes one LLVM function as text.

Every value is an unsigned integer or a vector of them, and an address is a 64-bit integer;
`reals` adds floating point.
Writing text, already in SSA form, spares the time of llvmlite's IR objects and of LLVM's passes.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partialmethod
from itertools import count

WORD = 8
"""The bytes in an address, and in each entry of the tables that are passed to generated code."""


def _format_type(bits: int, lanes: int) -> str:
    return f"i{bits}" if lanes == 1 else f"<{lanes} x i{bits}>"


@dataclass(eq=False, slots=True)
class Value:
    """`lanes` integers of `bits` bits each. Operators add instructions to `code`."""

    code: "Function"
    name: str
    bits: int
    lanes: int = 1
    letter = "i"

    @property
    def type(self) -> str:
        """The type as LLVM spells it."""
        return _format_type(self.bits, self.lanes)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def derive(self, instruction: str, lanes: int | None = None) -> "Value":
        """Add an instruction whose result has lanes of this value's kind."""
        name = self.code.value(instruction, self.bits).name
        return type(self)(self.code, name, self.bits, lanes or self.lanes)

    def like(self, other: "Value | float") -> "Value":
        """A number, or a scalar, in as many lanes as this value has."""
        if isinstance(other, Value):
            return other.splat(self.lanes)
        return self.code.constant(int(other), self.bits, self.lanes)

    def binary(self, op: str, other: "Value | int") -> "Value":
        """One of LLVM's instructions on two operands, or `umin`, `umax`, `smin` or `smax`."""
        if op.endswith(("min", "max")):
            return self.intrinsic(op, self.like(other))
        return self.code.value(f"{op} {self}, {self.like(other).name}", self.bits, self.lanes)

    __add__ = __radd__ = partialmethod(binary, "add")
    __mul__ = __rmul__ = partialmethod(binary, "mul")
    __sub__ = partialmethod(binary, "sub")
    __floordiv__ = partialmethod(binary, "udiv")
    __mod__ = partialmethod(binary, "urem")
    __and__ = partialmethod(binary, "and")
    __or__ = partialmethod(binary, "or")
    __xor__ = partialmethod(binary, "xor")
    __lshift__ = partialmethod(binary, "shl")
    __rshift__ = partialmethod(binary, "lshr")

    def intrinsic(self, name: str, *others: "Value") -> "Value":
        """A portable intrinsic whose operands and result all have this value's type."""
        lanes = "" if self.lanes == 1 else f"v{self.lanes}"
        return self.code.intrinsic(f"{name}.{lanes}{self.letter}{self.bits}", self, *others)

    def quotient(self, other: "Value") -> "Value":
        """The whole part of a division in 32-bit floats."""
        code, real = self.code, self.type.replace(f"i{self.bits}", "float")
        a, b = (code.value(f"sitofp {value} to {real}", 32).name for value in (self, other))
        ratio = code.value(f"fdiv {real} {a}, {b}", 32).name
        return code.value(f"fptosi {real} {ratio} to {self.type}", self.bits, self.lanes)

    def compare(self, predicate: str, other: "Value | int") -> "Value":
        """One bit to a lane, by a predicate such as `eq`, `ult` or `slt`."""
        return self.code.value(f"icmp {predicate} {self}, {self.like(other).name}", 1, self.lanes)

    def select(self, then: "Value", otherwise: "Value | int") -> "Value":
        """`then` in the lanes where this bit is set."""
        return then.derive(f"select {self}, {then}, {then.like(otherwise)}")

    def resize(self, bits: int, is_signed: bool = False) -> "Value":
        """Each lane cut down, or padded with zeros or with its sign."""
        if bits == self.bits:
            return self
        op = "trunc" if bits < self.bits else "sext" if is_signed else "zext"
        return self.code.value(f"{op} {self} to {_format_type(bits, self.lanes)}", bits, self.lanes)

    def cast(self, bits: int) -> "Value":
        """The same bits, divided into lanes of another size."""
        lanes = self.bits * self.lanes // bits
        return self.code.value(f"bitcast {self} to {_format_type(bits, lanes)}", bits, lanes)

    def shuffle(self, order: Iterable[int], other: "Value | int" = 0) -> "Value":
        """Lanes picked from this vector followed by `other`."""
        picks = [f"i32 {lane}" for lane in order]
        mask = f"<{len(picks)} x i32> <{', '.join(picks)}>"
        text = f"shufflevector {self}, {self.like(other)}, {mask}"
        return self.code.value(text, self.bits, len(picks))

    def reduce(self, op: str) -> "Value":
        """The lanes joined by an operation such as `or` or `add`."""
        if self.lanes == 1:
            return self
        name = f"llvm.vector.reduce.{op}.v{self.lanes}i{self.bits}"
        return self.code.value(f"call i{self.bits} @{name}({self})", self.bits)

    def test_any(self) -> "Value":
        """Whether this bit is set in any lane."""
        return self if self.lanes == 1 else self.cast(self.lanes).compare("ne", 0)

    def splat(self, lanes: int) -> "Value":
        """A scalar in every lane."""
        if lanes == self.lanes:
            return self
        wide = f"<{lanes} x {self.type}>"
        first = self.derive(f"insertelement {wide} poison, {self}, i32 0", lanes)
        text = f"shufflevector {first}, {wide} poison, <{lanes} x i32> zeroinitializer"
        return self.derive(text, lanes)

    @property
    def pointer(self) -> str:
        """This address as an operand."""
        return self.code.value(f"inttoptr {self} to ptr", 64).name

    def load(self, bits: int = 64, lanes: int = 1) -> "Value":
        """What is at this address, which need not be aligned."""
        return self.code.value(
            f"load {_format_type(bits, lanes)}, ptr {self.pointer}, align 1", bits, lanes
        )

    def store(self, value: "Value") -> None:
        """Write to this address."""
        self.code.write(f"store {value}, ptr {self.pointer}, align 1")

    def word(self, index: "Value | int") -> "Value":
        """An entry of the table of words at this address."""
        return (self + index * WORD).load()

    def words(self) -> Iterator["Value"]:
        """The entries of the table of words at this address, one after another."""
        return map(self.word, count())


class Loop:
    """The body of a loop, and the values that one turn hands to the next."""

    def __init__(self, code: "Function", start: Value) -> None:
        self._code = code
        self.initial: dict[Value, Value] = {}
        self.next: dict[Value, Value] = {}
        self.index = self.variable(start)
        self.again = code.constant(0, bits=1)

    def variable(self, initial: Value) -> Value:
        """A value that starts as `initial`, and whose successor is to be put in `next`."""
        variable = replace(initial, name="%" + self._code.fresh())
        self.initial[variable], self.next[variable] = initial, variable
        return variable


class Function:
    """A function that takes some words and returns nothing."""

    def __init__(self, parameters: int) -> None:
        self._names = count()
        self._stack: list[str] = []
        self._lines: list[str] = []
        self._block = "entry"
        self.parameters = [Value(self, "%" + self.fresh(), 64) for _ in range(parameters)]

    def text(self, name: str) -> str:
        """The function's definition."""
        head = f"define void @{name}({', '.join(map(str, self.parameters))}) nounwind {{"
        return "\n".join([head, "entry:", *self._stack, *self._lines, "ret void", "}"])

    def fresh(self) -> str:
        """An unused name."""
        return f"v{next(self._names)}"

    def write(self, instruction: str) -> None:
        """Add an instruction that has no result."""
        self._lines.append(instruction)

    def value(self, instruction: str, bits: int, lanes: int = 1) -> Value:
        """Add an instruction, and name its result."""
        name = "%" + self.fresh()
        self._lines.append(f"{name} = {instruction}")
        return Value(self, name, bits, lanes)

    def constant(self, number: int, bits: int = 64, lanes: int = 1) -> Value:
        """A number, modulo the size of a lane, in every lane."""
        text = str(number % (1 << bits))
        return Value(self, text if lanes == 1 else f"splat (i{bits} {text})", bits, lanes)

    def vector(self, numbers: Iterable[int], bits: int) -> Value:
        """A different number in each lane."""
        lanes = [self.constant(number, bits) for number in numbers]
        if len(lanes) == 1:
            return lanes[0]
        return Value(self, f"<{', '.join(map(str, lanes))}>", bits, len(lanes))

    def intrinsic(self, name: str, *args: Value) -> Value:
        """Call an intrinsic whose result has the type of its first operand."""
        text = f"call {args[0].type} @llvm.{name}({', '.join(map(str, args))})"
        return args[0].derive(text)

    def call(self, address: Value, *args: Value) -> None:
        """Call the function at an address."""
        self.write(f"call void {address.pointer}({', '.join(map(str, args))})")

    def move(self, to: Value, source: Value, size: Value) -> None:
        """Copy bytes with the C library's `memmove`."""
        operands = f"ptr {to.pointer}, ptr {source.pointer}, {size}"
        self.write(f"call void @llvm.memmove.p0.p0.i64({operands}, i1 false)")

    def prefetch(self, address: Value) -> None:
        """Start to bring some memory into the cache."""
        self.write(f"call void @llvm.prefetch.p0(ptr {address.pointer}, i32 0, i32 3, i32 1)")

    def stack(self, size: int) -> Value:
        """The address of some bytes of the function's own."""
        name = "%" + self.fresh()
        self._stack.append(f"{name} = alloca [{size} x i8], align 64")
        return self.value(f"ptrtoint ptr {name} to i64", 64)

    def hide(self, word: Value) -> Value:
        """A word that LLVM cannot see through, so that addresses near it share its register."""
        slot = self.stack(WORD).pointer
        self.write(f"store volatile {word}, ptr {slot}")
        return self.value(f"load volatile i64, ptr {slot}", 64)

    def _enter(self, block: str) -> None:
        self.write(f"{block}:")
        self._block = block

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        """Instructions that run only if a bit is set."""
        then, after = self.fresh(), self.fresh()
        self.write(f"br {condition}, label %{then}, label %{after}")
        self._enter(then)
        yield
        self.write(f"br label %{after}")
        self._enter(after)

    @contextmanager
    def repeat(self, start: Value) -> Iterator[Loop]:
        """Instructions that run once, and then for as long as they set the loop's `again`."""
        before, body, after = self._block, self.fresh(), self.fresh()
        self.write(f"br label %{body}")
        self._enter(body)
        top, loop = len(self._lines), Loop(self, start)
        yield loop
        self.write(f"br {loop.again}, label %{body}, label %{after}")
        self._lines[top:top] = [
            f"{variable.name} = phi {variable.type} [{initial.name}, %{before}],"
            f" [{loop.next[variable].name}, %{self._block}]"
            for variable, initial in loop.initial.items()
        ]
        self._enter(after)

    @contextmanager
    def loop(self, start: Value | int, stop: Value | int, step: Value | int = 1) -> Iterator[Loop]:
        """Instructions that run for each index in `range(start, stop, step)`, and at least once."""
        with self.repeat(start if isinstance(start, Value) else self.constant(start)) as loop:
            yield loop
            loop.next[loop.index] = following = loop.index + step
            loop.again = following.compare("slt", stop)

    def increment(self, counter: Value, amount: Value | int = 1) -> Value:
        """Add to a word that threads share, and give what it held before."""
        added = counter.like(amount)
        return self.value(f"atomicrmw add ptr {counter.pointer}, {added} acq_rel", 64)

    def wait(self, counter: Value, least: Value, idle: Value) -> None:
        """Call the function at `idle` until other threads have counted up to `least`."""
        with self.repeat(counter) as loop:
            count = self.value(f"load atomic i64, ptr {counter.pointer} acquire, align 8", 64)
            loop.again = count.compare("slt", least)
            with self.when(loop.again):
                self.call(idle)

    @contextmanager
    def jobs(self, counter: Value, total: Value) -> Iterator[Value]:
        """Instructions that run for each number below `total` that no other thread has taken."""
        with self.repeat(counter) as loop:
            job = self.increment(counter)
            loop.again = job.compare("slt", total)
            with self.when(loop.again):
                yield job

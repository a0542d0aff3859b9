"""The instructions for expressions: whole numbers in their narrowest lanes, and reals."""

from collections.abc import Mapping
from math import frexp

import numpy as np

from cadsl.engine.native.codegen import reals
from cadsl.engine.native.codegen.assembler import WORD, Value
from cadsl.engine.native.codegen.instructions import Instructions, divide_flooring
from cadsl.engine.native.layered.convolution import Columns, convolve
from cadsl.engine.native.layered.merging import Fetch
from cadsl.engine.native.layered.sites import RunWord, Site
from cadsl.engine.native.layered.terms import HIGHEST_PRODUCT, Terms
from cadsl.engine.native.lowering.graph import Lookup, count_shuffles
from cadsl.model.arrays import find_integer_type
from cadsl.model.core.evaluate import DRAWS, ROUNDED, ROUNDINGS, TESTS
from cadsl.model.expr import Apply, Const, Convolve, Coordinate, Draw, Expr, Read, Table, walk

_PREDICATES = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_ARITHMETIC = {"+": "add", "-": "sub", "*": "mul"}
_SAFE_DIVISORS = (1e-300, 1e300)
"""Between these, a number's reciprocal loses no precision."""

_EXACT_IN_FLOAT = 1 << 22
"""Below this, dividing in float32 gives the right whole part."""


class Evaluator:
    """Writes the values of `terms` at one site, each once. A truth has one bit to a lane."""

    def __init__(self, terms: Terms, site: Site, columns: Mapping[Expr, Columns]) -> None:
        self.terms, self.site, self.columns = terms, site, columns
        self.code, self.storage, self.lanes = site.sample.code, site.sample.storage, site.lanes
        self._values: dict[Expr, Value] = {}

    def branch(self) -> "Evaluator":
        """An evaluator for instructions that may be skipped, whose values must not outlive them."""
        inner = Evaluator(self.terms, self.site, self.columns)
        inner._values.update(self._values)
        return inner

    def test(self, node: Expr) -> Value:
        """Whether a node is not 0."""
        value = self._compute(node)
        if value.bits == 1:
            return value
        return value.compare("une" if self.terms.is_real(node) else "ne", 0)

    def convert(self, node: Expr, dtype: np.dtype) -> Value:
        """A node in some type. A whole number that does not fit wraps around."""
        value, bits = self._compute(node), 8 * dtype.itemsize
        if self.terms.is_real(node):
            if dtype.kind == "f":
                return value.resize(bits)
            return reals.round_to_whole(value.intrinsic("trunc")).resize(bits)
        is_signed = self.terms.bounds[node][0] < 0
        if dtype.kind == "f":
            is_signed |= self.terms.bounds[node][1] < 1 << 31 and value.bits == 32
            return reals.convert_to_real(value, is_signed, bits)
        return value.resize(bits, is_signed)

    def encode(self, plane: str, node: Expr) -> Value:
        """A node as a plane holds it. A real layer that is not finite is reported to the run."""
        value = self.convert(node, self.storage.dtypes[plane])
        if isinstance(value, reals.Real) and value.bits == 32:
            is_wrong = value.intrinsic("fabs").compare("ueq", value.like(np.inf))
            with self.code.when(is_wrong.test_any()):
                is_wrong &= self.site.test_on_grid()
                with self.code.when(is_wrong.test_any()):
                    flag = self.site.sample.words + RunWord.OVERFLOW * WORD
                    flag.store(self.code.constant(1))
        return value

    def _compute(self, root: Expr) -> Value:
        if root not in self._values:
            for node in walk([root], self._values):
                if node not in self._values:
                    self._values[node] = self._write(node, self.terms.find_type(node))
        return self._values[root]

    def _write(self, node: Expr, dtype: np.dtype) -> Value:
        """A node whose children are at hand."""
        site, bits = self.site, 8 * dtype.itemsize
        match node:
            case Const(int() as number):
                return self.code.constant(number, bits, self.lanes)
            case Const(number):
                return reals.make_real(self.code, number, bits, self.lanes)
            case Read(plane, _, offset):
                if isinstance(node, Fetch):
                    site = site.move(self.convert(node.distance, np.dtype(np.int64)), self.lanes)
                value, kind = site.read(plane, offset), self.storage.dtypes[plane].kind
                return value if kind == "f" else value.resize(bits, kind == "i")
            case Convolve() if node in self.columns:
                return self.columns[node].add_up(site, bits)
            case Convolve():
                return convolve(node, site, dtype, in_order=node in self.terms.sharp)
            case Coordinate("x"):
                return site.list_xs()
            case Coordinate(axis):
                scalar = (*site.coordinates, site.sample.step)["xyzt".index(axis)]
                return scalar.resize(bits).splat(self.lanes)
            case Draw(stream):
                return site.draw(stream)
            case Table():
                return self._descend(node)
        assert isinstance(node, Apply), node
        if node.op in TESTS:
            return self._decide(node)
        if node.op == "if":
            then, otherwise = (self.convert(arg, dtype) for arg in node.args[1:])
            return self.test(node.args[0]).select(then, otherwise)
        if dtype.kind == "f":
            return self._compute_real(node, *(self.convert(arg, dtype) for arg in node.args))
        return self._compute_whole(node, dtype).resize(bits)

    def _decide(self, node: Apply) -> Value:
        if node.op == "not":
            return self.test(node.args[0]) ^ 1
        if node.op in ("and", "or"):
            return self.test(node.args[0]).binary(node.op, self.test(node.args[1]))
        shared, predicate = self.terms.find_type(*node.args), _PREDICATES[node.op]
        if shared.kind == "f":
            predicate = "une" if predicate == "ne" else "o" + predicate
        elif predicate not in ("eq", "ne"):
            # Most processors compare only signed lanes in one instruction.
            highest = max(self.terms.bounds[arg][1] for arg in node.args)
            predicate = ("u" if highest >> 8 * shared.itemsize - 1 > 0 else "s") + predicate
        a, b = (self.convert(arg, shared) for arg in node.args)
        return a.compare(predicate, b)

    def _compute_whole(self, node: Apply, dtype: np.dtype) -> Value:
        """A whole result, in lanes at least as wide as its type's."""
        op, first = node.op, node.args[0]
        if op == "threshold" or (op in ROUNDINGS and self.terms.is_real(first)):
            return _round(op, self.convert(first, np.dtype(np.float64)))
        if op in ROUNDINGS:
            return self.convert(first, dtype)
        if op == "neg":
            return (a := self.convert(first, dtype)).like(0) - a
        if op in _ARITHMETIC:
            a, b = (self.convert(arg, dtype) for arg in node.args)
            return a.binary(_ARITHMETIC[op], b)
        shared = self.terms.find_type(node, *node.args)
        a, b = self.convert(first, shared), self.convert(node.args[-1], shared)
        if op == "abs":
            return a.binary("smax", a.like(0) - a) if shared.kind == "i" else a
        if op in ("min", "max"):
            return a.binary(("s" if shared.kind == "i" else "u") + op, b)
        return self._divide(node, a, b, shared.kind == "i")

    def _divide(self, node: Apply, a: Value, b: Value, is_signed: bool) -> Value:
        (low, high), (least, most) = (self.terms.bounds[arg] for arg in node.args)
        if least == most > 0 and least.bit_count() == 1:
            shift = "ashr" if is_signed else "lshr"
            return a & least - 1 if node.op == "%" else a.binary(shift, least.bit_length() - 1)
        if min(low, least) < 0:
            return divide_flooring(node.op, a, b)
        divisor = b if least else b.binary("umax", 1)
        if least < most and max(high, most) < _EXACT_IN_FLOAT and self.lanes > 1:
            quotient = a.resize(32).quotient(divisor.resize(32)).resize(a.bits)
        else:
            quotient = a // divisor
        if node.op == "%":
            return a - quotient * divisor
        return quotient if least else b.compare("ne", 0).select(quotient, 0)

    def _compute_real(self, node: Apply, *args: Value) -> Value:
        op, a, b, is_sharp = node.op, args[0], args[-1], node in self.terms.sharp
        known = node.args[-1].value if isinstance(node.args[-1], Const) else None
        match op:
            case "+" | "-" | "*":
                return a.binary(f"f{_ARITHMETIC[op]}{'' if is_sharp else ' contract'}", b)
            case "/" if known and _has_reciprocal(known, is_sharp):
                return a * a.like(1 / known)
            case "/":
                return a.binary("fdiv", b)
            case "//" | "%":
                return reals.divide_with_rest(a, b)[op == "%"]
            case "neg":
                return a.derive(f"fneg {a}")
            case "min" | "max":
                chosen = b.compare("olt" if op == "min" else "ogt", a).select(b, a)
                is_number = known is not None and known == known
                return chosen if is_number else b.compare("uno", b).select(b, chosen)
            case "^" if known in range(1, (2 if is_sharp else HIGHEST_PRODUCT) + 1):
                power = a
                for _ in range(int(known or 0) - 1):
                    power *= a
                return power
            case "exp" if not is_sharp:
                return reals.exponentiate(a)
        return a.intrinsic({"abs": "fabs", "^": "pow"}.get(op, op), *args[1:])

    def _descend(self, table: Table) -> Value:
        """A diagram's result. Each level is a flat table of where the next level's node starts."""
        levels, start = table.diagram.levels, None
        if self.lanes == 1 and self._is_byte(*table.inputs):
            entries = table.diagram(np.arange(256)).astype(dtype := self.terms.find_type(table))
            index = self._values[table.inputs[0]].resize(64)
            return reals.load_typed(index * dtype.itemsize + self.storage.keep(entries), dtype)
        for depth, (level, node) in enumerate(zip(levels, table.inputs, strict=True)):
            dtype, arity = self.terms.find_type(node), level.shape[1]
            index = self.convert(node, dtype)
            if self.terms.bounds[node][0] < 0:
                index = index.binary("smax", 0)
            if arity < 1 << index.bits:
                index = index.binary("umin", arity - 1)
            index = index.resize(8 * find_integer_type(0, level.size).itemsize)
            if start is not None:
                index += start.resize(index.bits)
            entries = level * levels[depth + 1].shape[1] if depth + 1 < len(levels) else level
            start = self._look_up(entries.ravel(), index)
        assert start is not None
        return start

    def _is_byte(self, node: Expr, *others: Expr) -> bool:
        """Whether a table's only input is read as a byte, so that it need not be kept in range."""
        return not others and isinstance(node, Read) and self.storage.dtypes[node.plane] == np.uint8

    def _look_up(self, entries: np.ndarray, index: Value) -> Value:
        dtype, target = find_integer_type(entries.min(), entries.max()), self.storage.target
        table = Lookup(0, len(entries), 8 * dtype.itemsize)
        address = self.code.constant(self.storage.keep(entries.astype(dtype)))
        if self.lanes == 1:
            return reals.load_typed(address + index.resize(64) * dtype.itemsize, dtype)
        is_shuffled = table.bits == 8 and count_shuffles(table.size, target)
        if not is_shuffled or self.lanes == target.vector:
            return Instructions(self.code, target, self.lanes, address).look_up(table, index)
        full = index.shuffle(lane % self.lanes for lane in range(target.vector))
        found = Instructions(self.code, target, target.vector, address).look_up(table, full)
        return found.shuffle(range(self.lanes))


def _has_reciprocal(divisor: float, is_sharp: bool) -> bool:
    """Whether multiplying may stand in for a division. By a power of two it is the same."""
    low, high = _SAFE_DIVISORS
    return low < abs(divisor) < high and (not is_sharp or abs(frexp(divisor)[0]) == 0.5)


def _round(op: str, real: Value) -> Value:
    """A rounding or a `threshold`, in 64 bits."""
    real = real.compare("ord", real).select(real, 0)
    if op == "threshold":
        return reals.round_to_whole(reals.clip(real, 0, 1) * DRAWS)
    if op == "round":
        op, real = "floor", real + real.like(0.5)
    return reals.round_to_whole(reals.clip(real.intrinsic(op), -ROUNDED, ROUNDED))

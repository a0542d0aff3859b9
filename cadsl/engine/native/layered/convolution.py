"""Weighted sums over neighborhoods: spelled out, by columns, or in a loop over a table."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial, reduce
from operator import add, or_

import numpy as np

from cadsl.engine.native.codegen import reals
from cadsl.engine.native.codegen.assembler import WORD, Value
from cadsl.engine.native.layered.sites import Site, Storage
from cadsl.engine.native.layered.terms import Terms
from cadsl.engine.rounding import round_up
from cadsl.model.expr import Convolve
from cadsl.model.neighborhood import Offset, make_offset

_FEW_CELLS = 32
"""Up to this many cells are read one by one."""

_MOST_TERMS = 2000
"""A sum by columns with more instructions than this would take too long to compile."""

_MOST_STACK = 1 << 17
"""The sums of columns lie on the stack, of which a thread may have little."""

_ACCUMULATORS = 14
"""The sums that stay in AVX2's 16 registers beside their operands."""

_SMALLEST_SHARE = 2.0**-60
"""A weight below this share of the whole is dropped from a float32 sum, where it is slow."""


def convolve(node: Convolve, site: Site, dtype: np.dtype, in_order: bool) -> Value:
    """The sum in some type, and if `in_order` with the very roundings of the reference."""
    weights = node.neighborhood.weights
    if len(weights) > _FEW_CELLS:
        return _convolve_in_loop(node, site, np.dtype(np.float64) if dtype.kind == "f" else dtype)
    groups: dict[object, list[Offset]] = defaultdict(list)
    for offset, weight in weights.items():
        groups[offset if in_order else weight].append(offset)
    total = None
    for offsets in groups.values():
        cells = _add([_read(site, node.plane, offset, dtype) for offset in offsets])
        factor = _make_constant(site, weights[offsets[0]], dtype)
        total = _accumulate(total, cells, factor, may_fuse=not in_order)
    return total or _make_constant(site, 0, dtype)


def _convolve_in_loop(node: Convolve, site: Site, dtype: np.dtype) -> Value:
    code, storage, weights = site.sample.code, site.sample.storage, node.neighborhood.weights
    distances = storage.keep(np.array([*map(storage.padding.measure, weights)], np.int64))
    factors = storage.keep(np.array([*weights.values()]).astype(dtype))
    with code.loop(0, len(weights)) as loop:
        there = site.move((loop.index * WORD + distances).load(), site.lanes)
        weight = reals.load_typed(loop.index * dtype.itemsize + factors, dtype)
        total = loop.variable(_make_constant(site, 0, dtype))
        loop.next[total] = result = total + _read(there, node.plane, (0, 0, 0), dtype) * weight
    return result


class Columns:
    """A wide sum in two steps, which do the work for equal rows or columns of its kernel once.

    First each distinct column of weights is summed over the rows, for a whole stretch of x; rows
    with equal weights are added up before they are multiplied. Then a cell adds up one such sum
    for each dx. A round kernel so takes a quarter of the products, and a box hardly any.
    """

    def __init__(self, node: Convolve, terms: Terms, storage: Storage) -> None:
        self.plane, self.dtype, self.scale = node.plane, terms.find_type(node), 1.0
        self.reach = node.neighborhood.reach[0]
        weights = node.neighborhood.weights
        rows = sorted({offset[1:] for offset in weights})
        numbers = {row: number for number, row in enumerate(rows)}
        kernel = np.zeros((len(rows), 2 * self.reach + 1), float if terms.is_real(node) else int)
        for offset, weight in weights.items():
            kernel[numbers[offset[1:]], offset[0] + self.reach] = weight
        if storage.dtypes[node.plane] == np.float32:
            # The layer has no more precision than this. Scaled down, the sum cannot overflow.
            self.dtype = np.dtype(np.float32)
            self.scale = 2.0 ** np.frexp(np.abs(kernel).sum())[1].item()
            kernel /= self.scale
            kernel = np.where(np.abs(kernel) < _SMALLEST_SHARE, 0, kernel).astype(np.float32)
        kernel, row_kinds = np.unique(kernel, axis=0, return_inverse=True)
        self.weights, kinds = np.unique(kernel, axis=1, return_inverse=True)
        self.column_kinds: list[int] = kinds.ravel().tolist()
        self.rows: list[list[Offset]] = [[] for _ in kernel]
        for row, kind in zip(rows, row_kinds.ravel(), strict=True):
            self.rows[kind].append(make_offset(0, *row))
        self._origin: Value
        self._stride = 0

    @classmethod
    def plan(cls, node: Convolve, terms: Terms, storage: Storage) -> "Columns | None":
        """The sum by columns, unless it is small, too irregular, or must keep its order."""
        is_ordered = terms.is_real(node) and node in terms.sharp
        is_rough = storage.dtypes[node.plane] == np.float32
        if node.neighborhood.size <= _FEW_CELLS or (is_ordered and not is_rough):
            return None
        columns = cls(node, terms, storage)
        reads = sum(map(len, columns.rows)) * -(-columns.weights.shape[1] // _ACCUMULATORS)
        is_short = np.count_nonzero(columns.weights) + reads <= _MOST_TERMS
        fits = columns.cell_bytes * (columns.shortest + 2 * columns.reach) <= _MOST_STACK
        return columns if is_short and fits else None

    @property
    def cell_bytes(self) -> int:
        """What the sums of the columns take for each x."""
        return self.weights.shape[1] * self.dtype.itemsize

    @property
    def shortest(self) -> int:
        """The least stretch that makes up for the sums past its ends."""
        return max(4 * self.reach, 64)

    def prepare(self, first: Site, length: Value, longest: int) -> None:
        """Sum the columns for `length` cells from a site on, and never more than `longest`."""
        code, storage, size = first.sample.code, first.sample.storage, self.dtype.itemsize
        lanes, count = storage.target.vector // size, self.weights.shape[1]
        lead = round_up(self.reach, lanes)
        self._stride = stride = round_up(lead + longest + self.reach, lanes) * size
        room = code.stack(count * stride) + lead * size
        self._origin = room - first.coordinates[0] * size
        with code.loop(-lead, length + self.reach, lanes) as x:
            site = first.move(x.index, lanes)
            places = [room + x.index * size + kind * stride for kind in range(count)]
            is_empty = self._test_empty(site)
            with code.when(is_empty):
                for place in places:
                    place.store(_make_constant(site, 0, self.dtype))
            for kinds in np.array_split(np.arange(count), -(-count // _ACCUMULATORS)):
                with code.when(is_empty ^ 1):  # LLVM is slow on long blocks.
                    totals = self._sum_rows(site, self.weights[:, kinds])
                    for kind, total in zip(kinds, totals, strict=True):
                        places[kind].store(total)

    def _test_empty(self, site: Site) -> Value:
        """Whether all rows hold only 0 here. Most tests end at the first, in a busy world."""
        code, rows = site.sample.code, [offset for offsets in self.rows for offset in offsets]
        size = site.sample.storage.dtypes[self.plane].itemsize
        first, *others = (
            partial(Value.load, site.locate(self.plane, row), 8 * size, site.lanes) for row in rows
        )
        answer = code.stack(1)
        answer.store(code.constant(0, 8))
        with code.when((seen := first()).compare("ne", 0).test_any() ^ 1):
            seen = reduce(or_, (load() for load in others), seen)
            answer.store((seen.compare("ne", 0).test_any() ^ 1).resize(8))
        return answer.load(8).compare("ne", 0)

    def _sum_rows(self, site: Site, weights: np.ndarray) -> list[Value]:
        code, storage, is_real = site.sample.code, site.sample.storage, self.dtype.kind == "f"
        # A product takes its real weight from memory. AVX-512 spreads a lone one over the lanes
        # for nothing, where whole vectors would outgrow the nearest cache from a radius of 30.
        copies = 1 if storage.target.has("avx512f") else site.lanes
        vectors = np.repeat(weights[weights != 0].astype(self.dtype), copies)
        table, taken = code.hide(code.constant(storage.keep(vectors))), 0
        totals: list[Value | None] = [None] * weights.shape[1]
        for offsets, row in zip(self.rows, weights, strict=True):
            cells = _add([_read(site, self.plane, offset, self.dtype) for offset in offsets])
            for kind in np.flatnonzero(row):
                if is_real:
                    at = table + taken * copies * self.dtype.itemsize
                    weight = reals.load_typed(at, self.dtype, copies).splat(site.lanes)
                    taken += 1
                else:
                    weight = code.constant(int(row[kind]), cells.bits, site.lanes)
                totals[kind] = _accumulate(totals[kind], cells, weight, may_fuse=True)
        return [total or _make_constant(site, 0, self.dtype) for total in totals]

    def add_up(self, site: Site, bits: int) -> Value:
        """The sums for some of the cells that have been prepared. Reals get `bits` bits."""
        size = self.dtype.itemsize
        starts = [
            self._origin + site.coordinates[0] * size + (kind * self._stride + dx * size)
            for dx, kind in enumerate(self.column_kinds, start=-self.reach)
        ]
        total = _add([reals.load_typed(start, self.dtype, site.lanes) for start in starts])
        if self.dtype != np.float32:
            return total
        return (wide := total.resize(bits)) * wide.like(self.scale)


def _read(site: Site, plane: str, offset: Offset, dtype: np.dtype) -> Value:
    value, kind = site.read(plane, offset), site.sample.storage.dtypes[plane].kind
    if dtype.kind == "f" and kind != "f":
        return reals.convert_to_real(value, kind == "i")
    return value.resize(8 * dtype.itemsize, kind == "i")


def _make_constant(site: Site, number: float, dtype: np.dtype) -> Value:
    code, bits = site.sample.code, 8 * dtype.itemsize
    if dtype.kind == "f":
        return reals.make_real(code, number, bits, site.lanes)
    return code.constant(int(number), bits, site.lanes)


def _accumulate(total: Value | None, cells: Value, weight: Value, may_fuse: bool) -> Value:
    if total is None:
        return cells * weight
    if may_fuse and isinstance(cells, reals.Real):
        return cells.intrinsic("fmuladd", weight, total)
    return total + cells * weight


def _add(values: Sequence[Value], chains: int = 4) -> Value:
    """A sum in a few chains, which the processor works on side by side."""
    return reduce(add, (reduce(add, values[i::chains]) for i in range(min(chains, len(values)))))

"""Counting for the measures, in generated code: loops that NumPy has only slow forms of."""

from functools import reduce
from operator import and_

import numpy as np

from cadsl.engine.native.codegen import jit, memory
from cadsl.engine.native.codegen.assembler import WORD, Function
from cadsl.engine.native.target import detect_host


def count_common_bits(arrays: list[np.ndarray], subsets: tuple[int, ...]) -> np.ndarray:
    """For arrays of words `[row, word]`, the bits set in all of each subset, as `[subset, row]`.

    Bit i of a subset stands for array i.
    """
    target, (rows, words) = detect_host(), arrays[0].shape
    assert rows and words and all(array.shape == (rows, words) for array in arrays)
    held = [np.ascontiguousarray(array, np.uint64) for array in arrays]
    counts = memory.allocate_zeros(len(subsets), rows)
    lanes = 1 if words % (target.vector // WORD) else target.vector // WORD
    routine = jit.routine(target, _count_common_bits, len(arrays), subsets, lanes)
    routine.call(rows, words * WORD, *map(memory.get_address, (counts, *held)))
    return counts


def _count_common_bits(arrays: int, subsets: tuple[int, ...], lanes: int) -> Function:
    code = Function(3 + arrays)
    rows, size, counts, *starts = code.parameters
    with code.loop(0, rows) as row:
        with code.loop(row.index * size, (row.index + 1) * size, lanes * WORD) as at:
            words, totals = [(start + at.index).load(64, lanes) for start in starts], []
            for subset in subsets:
                common = reduce(and_, (w for i, w in enumerate(words) if subset >> i & 1))
                before = at.variable(common.like(0))
                at.next[before] = before + common.intrinsic("ctpop")
                totals.append(at.next[before])
        for number, total in enumerate(totals):
            (counts + (rows * number + row.index) * WORD).store(total.reduce("add"))
    return code


def add_ones(counters: np.ndarray, codes: np.ndarray) -> None:
    """Add 1 to `counters[row, column, codes[row, column]]` for every row and column.

    Counters are uint32, and may be a view in which rows or columns share them. A code past their
    end counts as the last.
    """
    assert counters.dtype == np.uint32 and counters.shape[:2] == codes.shape and counters.size
    codes = np.ascontiguousarray(codes)
    routine = jit.routine(detect_host(), _add_ones, codes.itemsize)
    routine.call(*counters.shape, *counters.strides, *map(memory.get_address, (counters, codes)))


def _add_ones(size: int) -> Function:
    code = Function(8)
    rows, columns, bins, *strides, counters, codes = code.parameters
    last = bins - 1
    with code.loop(0, rows) as row:
        first, start = codes + row.index * columns * size, counters + row.index * strides[0]
        with code.loop(first, first + columns * size, size) as at:
            column = at.variable(start)
            at.next[column] = column + strides[1]
            counter = column + at.index.load(8 * size).resize(64).binary("umin", last) * strides[2]
            counter.store(counter.load(32) + 1)
    return code

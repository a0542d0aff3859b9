"""The routine that puts a sample's cells in the order of `draw_sweep_order`.

Each cell is a word, with its random number above its place. A radix sort on the highest bits leaves
little for an insertion sort to mend.
"""

from collections.abc import Callable
from functools import partial
from math import prod

from cadsl.engine.native.codegen.assembler import WORD, Function, Value
from cadsl.engine.native.layered.sites import SamplePlanes, Site, Storage

_DIGIT_BITS = 11
"""A round scatters to at most two to this many places, which then stay in the cache."""

_SPARE_BITS = 2
"""Sorting by this many bits more than can number the cells leaves few of them out of order."""

_AT_ONCE = 8
"""So many words are read before any is written, which lets their reads overlap."""


def write_shuffle(storage: Storage, stage: int) -> Function:
    """It takes a run's words, the sample and the address of its order.

    The order needs a word before it, and after it as much room again and a vector's.
    """
    code, cells = Function(3), prod(storage.padding.size)
    words, sample, order = code.parameters
    wanted = min((cells - 1).bit_length() + _SPARE_BITS, 32)
    digits = -(-wanted // _DIGIT_BITS)
    bits = min(-(-wanted // digits), 32 // digits)
    source, other = (order, order + cells * WORD)[:: -1 if digits % 2 else 1]
    tables = [code.stack(4 << bits) for _ in range(digits)]

    def count(digit: int, entry: Value) -> Value:
        """Count an entry under one of its digits, and give the count before."""
        at = tables[digit] + (entry >> 64 - bits * (digits - digit) & (1 << bits) - 1) * 4
        at.store((before := at.load(32)) + 1)
        return before.resize(64)

    def tally(entries: list[Value]) -> None:
        for entry in entries:
            for digit in range(digits):
                count(digit, entry)

    def scatter(digit: int, to: Value, entries: list[Value]) -> None:
        for entry, rank in [(entry, count(digit, entry)) for entry in entries]:
            (to + rank * WORD).store(entry)

    _draw_entries(SamplePlanes(storage, words, sample, [2 * stage + 1], has_rounds=False), source)
    with code.loop(0, 4 << bits, 4) as at:
        for table in tables:
            (table + at.index).store(code.constant(0, 32))
    _visit(source, cells, tally)
    for digit, table in enumerate(tables):
        with code.loop(table, table + (4 << bits), 4) as at:
            total = at.variable(code.constant(0, 32))
            at.next[total] = total + at.index.load(32)
            at.index.store(total)
        _visit(source, cells, partial(scatter, digit, other))
        source, other = other, source
    _insert_in_order(order, cells)
    return code


def _draw_entries(sample: SamplePlanes, to: Value) -> None:
    """Each cell's word, in reading order. The last vector of a row overshoots."""
    code, padding, (stream,) = sample.code, sample.storage.padding, sample.keys
    width, height, depth = padding.size
    with code.loop(0, depth) as z, code.loop(0, height) as y:
        first = Site.start_row(sample, y.index, z.index, _AT_ONCE)
        row = to + (z.index * height + y.index) * (width * WORD)
        with code.loop(0, width, _AT_ONCE) as x:
            site = first.move(x.index, _AT_ONCE)
            places = site.list_xs() + first.place.resize(32)
            (row + x.index * WORD).store(site.draw(stream).resize(64) << 32 | places.resize(64))


def _visit(first: Value, count: int, handle: Callable[[list[Value]], None]) -> None:
    """Hand over some words, a few at a time."""
    most = count - count % _AT_ONCE
    if most:
        with first.code.loop(first, first + most * WORD, _AT_ONCE * WORD) as at:
            handle([at.index.word(i) for i in range(_AT_ONCE)])
    handle([first.word(i) for i in range(most, count)])


def _insert_in_order(order: Value, count: int) -> None:
    """An insertion sort, which a 0 before the first word keeps from running off."""
    code = order.code
    (order - WORD).store(code.constant(0))
    with code.loop(order, order + count * WORD, WORD) as at:
        entry = at.index.load()
        with code.when(entry.compare("ult", at.index.word(-1))), code.repeat(at.index) as hole:
            hole.index.store(hole.index.word(-1))
            hole.next[hole.index] = lower = hole.index - WORD
            lower.store(entry)
            hole.again = entry.compare("ult", lower.word(-1))

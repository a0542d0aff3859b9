"""The routines of a `SweepPass`: putting a sample's cells in order, and giving each its turn."""

from math import prod

import numpy as np

from cadsl.engine.native.codegen.assembler import WORD, Function, Value
from cadsl.engine.native.layered.expressions import Evaluator
from cadsl.engine.native.layered.shortcuts import find_shortcut
from cadsl.engine.native.layered.sites import Sample, Site, Storage
from cadsl.engine.native.layered.terms import Terms
from cadsl.model.expr import Expr, Read
from cadsl.model.passes import SweepPass, list_expressions

_DIGIT_BITS = 11
"""A radix sort scatters to at most two to this many places, which then stay in the cache."""

_SPARE_BITS = 2
"""Sorting by this many bits more than can number the cells leaves few of them out of order."""


class SweepKernel:
    """How one `SweepPass` is carried out. A turn takes about `cost` instructions.

    Its routines take a run's words, and a job's: the sample, the address of its order, and the
    first turn and the one to stop at. An order has a word for each cell, whose low half is the
    cell's place. To be shuffled, it needs a word before it and as much room again after it.
    """

    def __init__(self, sweep: SweepPass, storage: Storage) -> None:
        self.sweep, self.storage = sweep, storage
        self.roots = tuple(list_expressions([sweep]))
        self.planes = [name for name, _ in sweep.writes]
        self.shortcut = find_shortcut(self.roots, is_scalar=True)
        buffers = [None, *(storage.buffers[name] for name, _ in sweep.writes + sweep.sent)]
        values = [*zip(buffers, self.roots, strict=True)]
        if self.shortcut:
            values += [(None, self.shortcut.busy), *zip(buffers, self.shortcut.quiet, strict=True)]
        self.terms = Terms(values)
        self.cost = max(self.terms.estimate_cost(self.roots, is_scalar=True), 1)

    def write_turns(self) -> Function:
        """Let some cells take their turns."""
        code, padding = Function(2), self.storage.padding
        words, job = code.parameters
        number, order, first, end = map(job.word, range(4))
        sample = Sample(self.storage, words, number, self.terms.streams)
        rings = code.constant(self.storage.keep(padding.link_images()))
        slabs, lines, pitch = padding.shape
        with code.loop(order + first * WORD, order + end * WORD, WORD) as turn:
            place = turn.index.load(32)
            row = place // pitch
            slab = row // lines if slabs > 1 else row.like(0)
            at = place - row * pitch, row - slab * lines, slab
            x, y, z = (
                (part - start).resize(64) for part, start in zip(at, padding.corner, strict=True)
            )
            site = Site(sample, (x, y, z), place.resize(64), sample.make_row_keys(y, z), 1)
            evaluator = Evaluator(self.terms, site, {})
            if not self.shortcut:
                self._take_turn(evaluator, self.roots, rings)
            else:
                is_busy = evaluator.test(self.shortcut.busy)
                with code.when(is_busy ^ 1):
                    self._take_turn(evaluator.branch(), self.shortcut.quiet, rings)
                with code.when(is_busy):
                    self._take_turn(evaluator, self.roots, rings)
        return code

    def _take_turn(self, evaluator: Evaluator, roots: tuple[Expr, ...], rings: Value) -> None:
        code, site, sweep, storage = evaluator.code, evaluator.site, self.sweep, self.storage
        direction, *values = roots
        own = {
            name: evaluator.encode(name, value)
            for name, value in zip(self.planes, values, strict=False)
            if value is not Read(name, storage.buffers[name].bounds)
        }
        if not self.terms.bounds[direction][1]:
            return _store_images(site, site.place, own, rings)
        gifts = zip(sweep.sent, values[len(self.planes) :], strict=True)
        sent = {name: evaluator.encode(name, value) for (name, _), value in gifts}
        heading = evaluator.convert(direction, np.dtype(np.int64))
        distances = storage.keep(np.array([0, *map(storage.padding.measure, sweep.offsets)]))
        # A cell that sends nothing stores its own values twice, which is quicker than to branch.
        is_moving = heading.compare("ne", 0)
        for name, gift in sent.items():
            sent[name] = is_moving.select(gift, own.get(name) or site.read(name))
        _store_images(site, site.place, own, rings)
        there = site.place + code.constant(distances).word(heading)
        return _store_images(site, there, sent, rings)

    def write_shuffle(self) -> Function:
        """Put a sample's cells in the order of `draw_sweep_order`.

        A radix sort on the high bits of their numbers leaves little for an insertion sort to mend.
        """
        code, cells = Function(2), prod(self.storage.padding.size)
        words, job = code.parameters
        wanted = min(cells.bit_length() + _SPARE_BITS, 32)
        digits = -(-wanted // _DIGIT_BITS)
        bits = min(-(-wanted // digits), 32 // digits)
        shifts = [64 - bits * digit for digit in range(digits, 0, -1)]
        order = job.word(1)
        source, other = (order, order + cells * WORD)[:: -1 if digits % 2 else 1]
        counts = [code.stack(4 << bits) for _ in shifts]

        def locate_count(digit: int, entry: Value) -> Value:
            return counts[digit] + (entry >> shifts[digit] & (1 << bits) - 1) * 4

        self._draw_entries(words, job.word(0), source)
        with code.loop(0, 4 << bits, 4) as at:
            for table in counts:
                (table + at.index).store(code.constant(0, 32))
        with code.loop(source, source + cells * WORD, WORD) as at:
            entry = at.index.load()
            for count in (locate_count(digit, entry) for digit in range(digits)):
                count.store(count.load(32) + 1)
        for digit, table in enumerate(counts):
            with code.loop(table, table + (4 << bits), 4) as at:
                total = at.variable(code.constant(0, 32))
                at.next[total] = total + at.index.load(32)
                at.index.store(total)
            with code.loop(source, source + cells * WORD, WORD) as at:
                count = locate_count(digit, entry := at.index.load())
                count.store((taken := count.load(32)) + 1)
                (other + taken.resize(64) * WORD).store(entry)
            source, other = other, source
        _insert_in_order(order, cells)
        return code

    def _draw_entries(self, words: Value, number: Value, to: Value) -> None:
        """Each cell's number above its place. The last vector of a row overshoots."""
        code, padding, stream = words.code, self.storage.padding, 2 * self.sweep.stage + 1
        (width, height, depth), lanes = padding.size, 8
        sample = Sample(self.storage, words, number, [stream], has_rounds=False)
        with code.loop(0, depth) as z, code.loop(0, height) as y:
            keys = sample.make_row_keys(y.index, z.index)
            first = y.index * padding.measure((0, 1, 0)) + z.index * padding.measure((0, 0, 1))
            first += padding.measure(padding.corner)
            row = to + (z.index * height + y.index) * (width * WORD)
            with code.loop(0, width, lanes) as x:
                site = Site(sample, (x.index, y.index, z.index), first + x.index, keys, lanes)
                places = site.list_xs() + first.resize(32)
                entries = site.draw(stream).resize(64) << 32 | places.resize(64)
                (row + x.index * WORD).store(entries)


def _store_images(site: Site, place: Value, values: dict[str, Value], rings: Value) -> None:
    """Store values at a place, and at all others that show the same cell."""
    if not values:
        return
    with site.sample.code.repeat(place) as image:
        for name, value in values.items():
            (site.sample.planes[name] + image.index * (value.bits // 8)).store(value)
        image.next[image.index] = following = (rings + image.index * 4).load(32).resize(64)
        image.again = following.compare("ne", place)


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

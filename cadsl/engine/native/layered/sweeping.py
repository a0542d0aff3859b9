"""The routine of a `SweepPass`, which gives each cell of a sample its turn."""

from collections.abc import Callable

import numpy as np

from cadsl.engine.native.codegen.assembler import WORD, Function, Value
from cadsl.engine.native.layered.expressions import Evaluator
from cadsl.engine.native.layered.merging import merge_branches
from cadsl.engine.native.layered.shortcuts import find_shortcut
from cadsl.engine.native.layered.sites import SamplePlanes, Site, Storage
from cadsl.engine.native.layered.terms import Terms
from cadsl.model.expr import FALSE, Apply, Expr
from cadsl.model.layered.passes import SweepPass, list_expressions
from cadsl.model.neighborhood import find_reach

_MOST_KEYS = 1 << 13
"""The most keys of rows that are kept on the stack."""

_Values = dict[str, Value]


class SweepKernel:
    """How one `SweepPass` is carried out. A turn takes about `cost` instructions.

    Its routine takes a run's words, the sample, the address of its order, and the
    first turn and the one to stop at. An order has a word for each cell, whose low half is the
    cell's place.
    """

    def __init__(self, sweep: SweepPass, storage: Storage) -> None:
        self.sweep, self.storage = sweep, storage
        roots = tuple(list_expressions([sweep]))
        self.roots = merge_branches(roots, storage.padding)
        self.planes = [name for name, _ in sweep.writes]
        self.shortcut = find_shortcut(roots, storage.buffers, is_scalar=True)
        buffers = [None, *(storage.buffers[name] for name, _ in sweep.writes + sweep.sent)]
        values = [*zip(buffers, self.roots, strict=True)]
        if self.shortcut:
            values += [(None, self.shortcut.busy), *zip(buffers, self.shortcut.quiet, strict=True)]
        self.terms = Terms(values, is_scalar=True)
        self.cost = max(self.terms.estimate_cost(self.roots, is_scalar=True), 1)

    def write(self) -> Function:
        """Let some cells take their turns."""
        code, padding = Function(5), self.storage.padding
        words, number, order, first, end = code.parameters
        sample = SamplePlanes(self.storage, words, number, self.terms.streams)
        rings = code.constant(self.storage.keep(padding.link_images()))
        slabs, lines, pitch = padding.shape
        find_keys = self._prepare_row_keys(sample)
        with code.loop(order + first * WORD, order + end * WORD, WORD) as turn:
            place = turn.index.load(32)
            row = place // pitch
            slab = row // lines if slabs > 1 else row.like(0)
            at = place - row * pitch, row - slab * lines, slab
            x, y, z = (
                (part - start).resize(64) for part, start in zip(at, padding.corner, strict=True)
            )
            site = Site(sample, (x, y, z), place.resize(64), find_keys(y, z), 1)
            evaluator = Evaluator(self.terms, site, {})
            if not self.shortcut:
                self._take_turn(evaluator, self.roots, rings)
            else:
                is_busy = evaluator.test(self.shortcut.busy)
                with code.when(is_busy ^ 1):
                    self._take_turn(evaluator.branch(), self.shortcut.quiet, rings)
                with code.when(is_busy):
                    self._take_turn(Evaluator(self.terms, site, {}), self.roots, rings)
        return code

    def _prepare_row_keys(self, sample: SamplePlanes) -> Callable[[Value, Value], dict[int, Value]]:
        """What gives the keys of a row: a table of them, unless that would be large."""
        code, (_, height, depth) = sample.code, self.storage.padding.size
        if height * depth * len(sample.keys) > _MOST_KEYS:
            return sample.make_row_keys
        tables = {stream: code.stack(height * depth * WORD) for stream in sample.keys}
        with code.loop(0, height * depth) as row:
            for stream, key in sample.make_row_keys(
                row.index % height, row.index // height
            ).items():
                (tables[stream] + row.index * WORD).store(key)
        return lambda y, z: {stream: table.word(z * height + y) for stream, table in tables.items()}

    def _take_turn(self, evaluator: Evaluator, roots: tuple[Expr, ...], rings: Value) -> None:
        code, site, sweep, storage = evaluator.code, evaluator.site, self.sweep, self.storage
        direction, *values = roots
        own = {
            name: evaluator.encode(name, value)
            for name, value in zip(self.planes, values, strict=False)
            if value is not storage.buffers[name].read
        }
        if not self.terms.bounds[direction][1]:
            return self._store(site, site.place, own, rings)
        gifts = zip(sweep.sent, values[len(self.planes) :], strict=True)
        sent = {name: evaluator.encode(name, value) for (name, _), value in gifts}
        # The neighbor that is aimed at gets its own values back if the move fails. That takes no
        # branch, and the next turn's reads need not wait to learn where this one stores.
        is_moving, aim = evaluator.test(direction), direction
        while isinstance(aim, Apply) and aim.op == "if" and aim.args[2] is FALSE:
            aim = aim.args[1]
        distances = storage.keep(np.array([0, *map(storage.padding.measure, sweep.offsets)]))
        distance = code.constant(distances).word(evaluator.convert(aim, np.dtype(np.int64)))
        self._store(site, site.place, own, rings)
        there = site.move(distance, 1)
        kept = {name: is_moving.select(gift, there.read(name)) for name, gift in sent.items()}
        return self._store(site, there.place, kept, rings)

    def _store(self, site: Site, place: Value, values: _Values, rings: Value) -> None:
        """Store values near a site and, by an edge, at all other places that show the same cell."""
        code, padding = site.sample.code, self.storage.padding
        if not values:
            return
        _store_at(site.sample, place, values)
        is_near, moves = code.constant(0, bits=1), find_reach(self.sweep.offsets)
        axes = zip(site.coordinates, padding.size, padding.reach, moves, strict=True)
        for at, side, reach, move in axes:
            if reach:
                is_near |= (at - (reach + move)).compare("uge", max(side - 2 * (reach + move), 0))
        with code.when(is_near), code.repeat(place) as image:
            _store_at(site.sample, image.index, values)
            image.next[image.index] = following = (rings + image.index * 4).load(32).resize(64)
            image.again = following.compare("ne", place)


def _store_at(sample: SamplePlanes, place: Value, values: _Values) -> None:
    for name, value in values.items():
        (sample.planes[name] + place * (value.bits // 8)).store(value)

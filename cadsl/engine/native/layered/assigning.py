"""The routine of an `Assign`, which computes vectors of cells along stretches of rows."""

from contextlib import nullcontext
from math import ceil

from cadsl.engine.native.codegen.assembler import Function
from cadsl.engine.native.codegen.reals import flush_subnormals
from cadsl.engine.native.layered.convolution import Columns
from cadsl.engine.native.layered.expressions import Evaluator
from cadsl.engine.native.layered.merging import merge_branches
from cadsl.engine.native.layered.shortcuts import find_shortcut
from cadsl.engine.native.layered.sites import SamplePlanes, Site, Storage
from cadsl.engine.native.layered.terms import Terms
from cadsl.engine.rounding import round_up
from cadsl.model.expr import Convolve, Expr, Read
from cadsl.model.layered.passes import Assign, Buffer

LONGEST_JOB = 1 << 24
"""The instructions in one call, after which an interruption is noticed: some milliseconds."""

_LONGEST_STRETCH = 4096
"""Longer rows are cut up, so that threads can share one."""

_COLUMN_BYTES = 1 << 15
"""The sums of a kernel's columns along a stretch should stay in the nearest cache."""


class AssignKernel:
    """How one `Assign` is computed.

    Planes that the pass both reads and writes are `swapped`: their new values go to their spares.
    A sample has `stretches` stretches, each of which takes about `cost` instructions.
    """

    def __init__(self, assign: Assign, storage: Storage) -> None:
        self.storage, padding, vector = storage, storage.padding, storage.target.vector
        writes = [
            (name, new) for name, new in assign.writes if new is not storage.buffers[name].read
        ]
        self.planes, roots = [name for name, _ in writes], [new for _, new in writes]
        self.roots = merge_branches(roots)
        self.shortcut = find_shortcut(roots, storage.buffers, is_scalar=False)
        buffers = [storage.buffers[name] for name in self.planes]
        values: list[tuple[Buffer | None, Expr]] = [*zip(buffers, self.roots, strict=True)]
        if self.shortcut:
            values += [*zip(buffers, self.shortcut.quiet, strict=True), (None, self.shortcut.busy)]
        self.terms = terms = Terms(values)
        read = {node.plane for node in terms.bounds if isinstance(node, Read | Convolve)}
        self._rounds = any(map(terms.is_real, self.roots))
        self.swapped = [name for name in self.planes if name in read]
        self.lanes = self.widest = terms.choose_lanes(self.roots, vector, padding.lanes)
        if self.shortcut:
            quick = [self.shortcut.busy, *self.shortcut.quiet]
            self.widest = max(self.lanes, terms.choose_lanes(quick, vector, padding.lanes))
        sums = (node for node in terms.bounds if isinstance(node, Convolve))
        plans = {node: Columns.plan(node, terms, storage) for node in sums}
        self.columns: dict[Expr, Columns] = {node: one for node, one in plans.items() if one}
        cell_cost = max(terms.estimate_cost(self.roots), 1) / vector
        self.length = self._choose_length(cell_cost)
        self.parts = -(-padding.size[0] // self.length)
        self.stretches = self.parts * padding.size[1] * padding.size[2]
        self.cost = cell_cost * self.length

    def _choose_length(self, cell_cost: float) -> int:
        """The cells in a stretch. A row's stretches are about equal."""
        width = self.storage.padding.size[0]
        longest = min(_LONGEST_STRETCH, ceil(LONGEST_JOB / cell_cost))
        for one in self.columns.values():
            longest = min(longest, max(_COLUMN_BYTES // one.cell_bytes, one.shortest))
        return round_up(-(-width // -(-width // longest)), self.widest)

    def write(self) -> Function:
        """It takes a run's words, a first stretch and the one to stop at."""
        code = Function(3)
        may_flush = self.terms.is_all_rough() and self.storage.target.triple.startswith("x86")
        with flush_subnormals(code) if may_flush else nullcontext():
            self._write_stretches(code)
        return code

    def _write_stretches(self, code: Function) -> None:
        padding = self.storage.padding
        (words, first, end), (width, height, _) = code.parameters, padding.size
        with code.loop(first // self.stretches, (end - 1) // self.stretches + 1) as number:
            sample = SamplePlanes(self.storage, words, number.index, self.terms.streams)
            before = number.index * self.stretches
            stop = (end - before).binary("smin", self.stretches)
            with code.loop((first - before).binary("smax", 0), stop) as stretch:
                row, x = stretch.index // self.parts, stretch.index % self.parts * self.length
                start = Site.start_row(sample, row % height, row // height, self.widest)
                site = start.move(x, self.widest)
                length = (x.like(width) - x).binary("smin", self.length)
                for columns in self.columns.values():
                    columns.prepare(site, length, self.length)
                with code.loop(0, length, self.widest) as along:
                    self._compute(site.move(along.index, self.widest))

    def _compute(self, site: Site) -> None:
        """One of the widest vectors. Unless it is all quiet, it is gone over in narrower ones."""
        code, evaluator = site.sample.code, Evaluator(self.terms, site, self.columns)
        if not self.shortcut:
            self._store(evaluator, self.roots)
            return
        is_busy = evaluator.test(self.shortcut.busy)
        if self._rounds:  # The two ways may round apart, so stray lanes must not pick one.
            is_busy &= site.test_on_grid()
        busy = is_busy.cast(site.lanes).resize(64)
        with code.when(busy.compare("eq", 0)):
            self._store(evaluator.branch(), self.shortcut.quiet)
        with code.when(busy.compare("ne", 0)):
            if self.lanes == self.widest:
                self._store(evaluator, self.roots)
                return
            with code.loop(0, self.widest, self.lanes) as x:
                is_quiet = (busy >> x.index & (1 << self.lanes) - 1).compare("eq", 0)
                for is_due, roots in ((is_quiet, self.shortcut.quiet), (is_quiet ^ 1, self.roots)):
                    with code.when(is_due):
                        part = site.move(x.index, self.lanes)
                        self._store(Evaluator(self.terms, part, self.columns), roots)

    def _store(self, evaluator: Evaluator, roots: tuple[Expr, ...]) -> None:
        for name, root in zip(self.planes, roots, strict=True):
            value = evaluator.encode(name, root)
            evaluator.site.locate(name, is_spare=name in self.swapped).store(value)

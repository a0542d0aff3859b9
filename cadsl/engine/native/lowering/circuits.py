"""A stage as a Boolean circuit on planes of bits: adders for its sums, then gates that decide."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from cadsl.engine.native.lowering.graph import Graph, Kernel, Ref, put_in_walk_order
from cadsl.engine.native.lowering.synthesis import (
    CHOICE,
    MAJORITY,
    XOR3,
    ZERO,
    Gates,
    Wire,
    synthesize,
)
from cadsl.engine.native.lowering.totals import split_rows, with_centre
from cadsl.engine.native.target import Target
from cadsl.model.core.evaluate import evaluate, find_total_bounds
from cadsl.model.core.reduction import expand_counts
from cadsl.model.expr import Total, walk
from cadsl.model.neighborhood import CENTRE, Offset
from cadsl.model.program import Program, Stage

_MOST_WIRES = 14
"""A truth table doubles with each wire, and so does the time to find its circuit."""
_MOST_ADDED = 128
_MOST_STATES = 16
"""With more cells to add up, or more states, byte lanes are quicker than planes of bits."""
_MOST_UNCODED_RULES = 8
"""With more rules, it takes fewer gates to give each cell its rule's truth table."""

_PlaneCell = tuple[str, Offset]
"""A plane, and an offset in walk order."""

TruthTable = tuple[list[Ref], np.ndarray, np.ndarray]
"""Wires; and with an axis for each, the outcome and whether that setting can occur."""


class _WireSum(NamedTuple):
    """`constant`, plus `1 << place` for each wire that is set. A place may have several wires."""

    digits: list[tuple[int, Wire]]
    constant: int


def build_circuit(program: Program, stage: Stage, target: Target) -> tuple[Kernel, bytes] | None:
    """The cheapest packed kernel found for a stage, or None if its circuit would be too large.

    A circuit has no tables. If there is data, it is a code for each rule, which the allocation
    plane is to hold in place of the rule's number.
    """
    if stage.is_random or program.is_sweep or not has_few_states(program):
        return None
    found = CircuitBuilder(program, stage, target).list_kernels()
    return min(found, key=lambda lowered: lowered[0].cost, default=None)


def has_few_states(program: Program) -> bool:
    """Whether a plane for each bit of the states can beat a byte for each cell."""
    return len(program.states.labels) <= _MOST_STATES


def count_depth(arity: int) -> int:
    """The bits that hold an index."""
    return max(1, (arity - 1).bit_length())


class CircuitBuilder:
    """The wires that a stage decides on, and the gates that decide."""

    def __init__(self, program: Program, stage: Stage, target: Target) -> None:
        self.dims, self.stage = program.dims, stage
        self.graph = Graph(target, is_packed=True)
        self.gates = Gates(self.graph)
        states = len(program.states.labels)
        phases = 1 << program.dims if program.scheme == "margolus" else 2
        self.arities = {"state": states, "previous": states, "phase": phases}
        self.arities["allocation"] = len(stage.transitions)
        self.outcomes = expand_counts([t.outcomes[0] for t in stage.transitions], program.states)
        self.totals = [node for node in walk(self.outcomes) if isinstance(node, Total)]
        self._tried: set[frozenset[Ref]] = set()

    def list_kernels(self) -> Iterator[tuple[Kernel, bytes]]:
        """A circuit for each set of wires."""
        return (self._build_kernel(*table) for table in self.list_truth_tables())

    def finish(self, outputs: list[Wire]) -> Kernel:
        """The kernel whose new cell has these bits."""
        return self.graph.finish([self.gates.ref(wire) for wire in outputs])

    def list_truth_tables(self) -> Iterator[TruthTable]:
        """The outcome over the digits of sums and, where that may be better, over cells."""
        sums = [total for total in self.totals if total.neighborhood.size > 1]
        if sum(total.neighborhood.size for total in sums) > _MOST_ADDED:
            return
        yield from self._tabulate({total: self._add_up(total) for total in sums})
        if len(sums) > 1 or any(total.neighborhood.shape == "cells" for total in sums):
            yield from self._tabulate({})

    def _read_wires(self, cell: _PlaneCell) -> list[Wire]:
        """The bits of a cell's index, the lowest first."""
        plane, place = cell
        bits = range(count_depth(self.arities[plane]))
        return [Wire(self.graph.read(plane, 64, place, bit)) for bit in bits]

    def _weigh_cells(self, total: Total) -> dict[_PlaneCell, int]:
        weights = total.neighborhood.weights.items()
        return {(total.plane, put_in_walk_order(place, self.dims)): w for place, w in weights}

    def _score(self, total: Total, place: Offset) -> list[Wire]:
        """The bits of a cell's score, the lowest first."""
        cell, scores = (total.plane, place), total.scores
        if total.adds_indices:
            return self._read_wires(cell)
        wires = self._read_wires(cell)[::-1]
        indices = np.arange(1 << len(wires)).reshape((2,) * len(wires))
        values = np.array(scores).take(indices, mode="clip")
        tables = np.array([values >> bit & 1 for bit in range(max(scores).bit_length())])
        return synthesize(self.gates, wires, tables, indices < len(scores))

    def _add_up(self, total: Total) -> _WireSum:
        """A total, with the centre of a box. Rows are added up first, so that they are shared."""
        digits, constant = [], 0
        for row in split_rows(with_centre(total.neighborhood), self.dims):
            terms = []
            for place, weight in row.items():
                for bit, wire in enumerate(self._score(total, place)):
                    constant += min(weight, 0) << bit
                    shifts = [i for i in range(abs(weight).bit_length()) if abs(weight) >> i & 1]
                    terms += [(bit + i, wire if weight > 0 else ~wire) for i in shifts]
            digits += self._compress(terms)
        return _WireSum(self._compress(digits), constant)

    def _compress(self, digits: list[tuple[int, Wire]]) -> list[tuple[int, Wire]]:
        """As few digits as have the same sum. Half adders are used only if they save a wire."""
        digits = [(place, wire) for place, wire in digits if wire != ZERO]
        places = sum(1 << place for place, _ in digits).bit_length()
        loose = self._carry(digits, places, most=2)
        return loose if len(loose) <= places else self._carry(digits, places, most=1)

    def _carry(
        self, digits: list[tuple[int, Wire]], places: int, most: int
    ) -> list[tuple[int, Wire]]:
        columns: dict[int, list[Wire]] = defaultdict(list)
        for place, wire in digits:
            columns[place].append(wire)
        for place in range(places):
            column = columns[place]
            while len(column) > most:
                added, column[:] = [*column, ZERO][:3], column[3:]
                column.append(self.gates.gate(XOR3, *added))
                columns[place + 1].append(self.gates.gate(MAJORITY, *added))
        return [(place, wire) for place in range(places) for wire in columns[place]]

    def _tabulate(self, sums: dict[Total, _WireSum]) -> Iterator[TruthTable]:
        """The table over the digits of some sums and the bits of other cells, if small and new."""
        cells: list[_PlaneCell] = [("allocation", CENTRE)] if self.stage.is_allocated else []
        for total in self.totals:
            if total not in sums:
                cells += self._weigh_cells(total)
            elif with_centre(total.neighborhood) != total.neighborhood:
                cells.append((total.plane, CENTRE))
        cells = sorted(dict.fromkeys(cells), key=lambda cell: cell[0] == "state")
        wires = [wire for cell in cells for wire in self._read_wires(cell)[::-1]]
        wires += [wire for added in sums.values() for _, wire in added.digits[::-1]]
        refs = list(dict.fromkeys(wire.ref for wire in wires if wire.ref is not None))
        if 0 < len(refs) <= _MOST_WIRES and frozenset(refs) not in self._tried:
            self._tried.add(frozenset(refs))
            yield refs, *self._fill_truth_table(refs, cells, sums)

    def _build_kernel(
        self, refs: list[Ref], new: np.ndarray, care: np.ndarray
    ) -> tuple[Kernel, bytes]:
        care = care & (new >= 0) & (new < self.arities["state"])
        tables = np.array([new >> bit & 1 for bit in range(count_depth(self.arities["state"]))])
        rules = self.arities["allocation"]
        if rules > _MOST_UNCODED_RULES and len(tables) == 1 and len(refs) == count_depth(rules) + 3:
            return self._build_coded_kernel(refs[-3:], tables[0])
        tries = 8 if len(refs) <= 6 else 4 if len(refs) <= 8 else 2
        outputs = synthesize(self.gates, [Wire(ref) for ref in refs], tables, care, tries)
        return self.finish(outputs), b""

    def _build_coded_kernel(self, refs: list[Ref], table: np.ndarray) -> tuple[Kernel, bytes]:
        """The kernel for any mixture of rules on three wires. A rule's code is its truth table."""
        choices = [Wire(self.graph.read("allocation", 64, CENTRE, bit)) for bit in range(8)]
        for ref in reversed(refs):
            pairs = zip(choices[::2], choices[1::2], strict=True)
            choices = [self.gates.gate(CHOICE, off, on, Wire(ref)) for off, on in pairs]
        codes = np.packbits(table.reshape(-1, 8), bitorder="little").tobytes()
        return self.finish(choices), codes.ljust(256, b"\0")

    def _fill_truth_table(
        self, refs: list[Ref], cells: list[_PlaneCell], sums: dict[Total, _WireSum]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The new index for every setting of some wires, and which settings can occur."""
        care = np.ones((2,) * len(refs), bool)
        axes: dict[Ref | None, np.ndarray] = {None: np.asarray(0)}
        axes.update(zip(refs, np.indices(care.shape, sparse=True), strict=True))

        def number(digits: Iterable[tuple[int, Wire]]) -> np.ndarray:
            return np.asarray(sum((axes[w.ref] ^ w.inverted) << place for place, w in digits))

        indices = {cell: number(enumerate(self._read_wires(cell))) for cell in cells}
        for (plane, _), index in indices.items():
            care &= index < self.arities[plane]
        values = {}
        for total in self.totals:
            value, weights = np.asarray(0), self._weigh_cells(total)
            if total in sums:
                value = number(sums[total].digits) + sums[total].constant
                is_filled = with_centre(total.neighborhood) != total.neighborhood
                weights = {(total.plane, CENTRE): -1} if is_filled else {}
            for cell, weight in weights.items():
                value = value + weight * np.take(total.scores, indices[cell], mode="clip")
            low, high = find_total_bounds(total)
            care &= (low <= value) & (value <= high)
            values[total] = value
        new, *others = evaluate(self.outcomes, values.__getitem__)
        for rule, other in enumerate(others, start=1):
            new = np.where(indices["allocation", CENTRE] == rule, other, new)
        return np.broadcast_to(new, care.shape), care

"""Hexagons stored in offset rows, as bricks are laid: every other row lies half a cell further on.

Offsets are those of the language's sheared `hex`, so the usual conditions apply. The spec has one
rule for the even rows and one for the odd.
"""

from dataclasses import dataclass, replace

import numpy as np

from cadsl.discovery.data.scheme import FrameReader, UpdateScheme, WrittenRules
from cadsl.discovery.remarks import remark
from cadsl.discovery.synthesis.fitted_rule import FittedRule
from cadsl.discovery.synthesis.selection import write_rule
from cadsl.discovery.tables.cases import Window
from cadsl.model.automaton import Allocation, CaseAllocation
from cadsl.model.expr import Cell, Coordinate, Count, Expr, Sum, apply, rewrite
from cadsl.model.neighborhood import Neighborhood, Offset
from cadsl.model.states import States


@dataclass(frozen=True)
class OffsetRows(UpdateScheme):
    """Synchronous updates. The rows whose y has the parity `shifted` lie to the right."""

    shifted: int
    bits = 6.0
    allows_chance = True

    def is_possible(self, states: States, dims: int, steps: int) -> bool:
        return dims == 2

    @property
    def allows_mixtures(self) -> bool:
        return False

    def read(self, frames: FrameReader, cell: Cell) -> np.ndarray:
        even, odd = (frames.shift(self._locate(cell.offset, row)) for row in (0, 1))
        return np.where(frames.coordinates[2] % 2, odd, even) if cell.offset[1] % 2 else even

    def find_footprint(self, window: Window, dims: int) -> Window:
        cells = (Cell(self._locate(cell.offset, row)) for cell in window for row in (0, 1))
        return tuple(dict.fromkeys(cells))

    def write(self, rules: tuple[FittedRule, ...], allocation: Allocation | None) -> WrittenRules:
        is_even = apply("==", apply("%", Coordinate("y"), 2), 0)
        return WrittenRules(
            tuple(self._write_row(rules[0], row) for row in (0, 1)),
            self.name,
            CaseAllocation(((0, is_even), (1, None))),
            (remark("offset-rows", rows=("even", "odd")[self.shifted]),),
        )

    def _locate(self, offset: Offset, row: int) -> Offset:
        """Where a neighbor is stored, for a cell in an even or an odd row."""
        x, y, z = offset
        return x - (y + (row != self.shifted)) // 2, y, z

    def _write_row(self, fitted: FittedRule, row: int) -> FittedRule:
        def move(node: Expr) -> Expr:
            if isinstance(node, Cell):
                return Cell(self._locate(node.offset, row))
            if not isinstance(node, Count | Sum):
                return node
            weights = {self._locate(at, row): w for at, w in node.neighborhood.weights.items()}
            return replace(node, neighborhood=Neighborhood.of(weights))

        table, seen = fitted.table, fitted.table.examples
        columns = {Cell(self._locate(c.offset, row)): it for c, it in seen.columns.items()}
        conditions = tuple(rewrite(table.conditions, move))
        moved = replace(table, conditions=conditions, examples=replace(seen, columns=columns))
        return write_rule(moved, chance=fitted.is_random)

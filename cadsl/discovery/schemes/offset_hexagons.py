"""Hexagons stored as bricks are laid: every other row, or column, lies half a cell further on.

Offsets are those of the language's sheared `hex`, so the usual conditions apply. The spec has one
rule for the even lines and one for the odd.
"""

from dataclasses import dataclass, replace
from typing import Literal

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
class OffsetHexagons(UpdateScheme):
    """Synchronous updates. The lines whose `axis` has the parity `shifted` are offset."""

    axis: Literal["x", "y"]
    shifted: int
    bits = 6.0
    allows_chance = True

    def is_possible(self, states: States, dims: int, steps: int) -> bool:
        return dims == 2

    @property
    def allows_mixtures(self) -> bool:
        return False

    def read(self, frames: FrameReader, cell: Cell) -> np.ndarray:
        even, odd = (frames.shift(self._locate(cell.offset, line)) for line in (0, 1))
        across = "xy".index(self.axis)
        lines = frames.coordinates[-1 - across]
        return np.where(lines % 2, odd, even) if cell.offset[across] % 2 else even

    def find_footprint(self, window: Window, dims: int) -> Window:
        cells = (Cell(self._locate(cell.offset, line)) for cell in window for line in (0, 1))
        return tuple(dict.fromkeys(cells))

    def write(self, rules: tuple[FittedRule, ...], allocation: Allocation | None) -> WrittenRules:
        is_even = apply("==", apply("%", Coordinate(self.axis), 2), 0)
        lines, way = ("rows", "to the right") if self.axis == "y" else ("columns", "lower")
        return WrittenRules(
            tuple(self._write_line(rules[0], line) for line in (0, 1)),
            self.name,
            CaseAllocation(((0, is_even), (1, None))),
            (
                remark(
                    "offset-hexagons", lines=lines, parity=("even", "odd")[self.shifted], way=way
                ),
            ),
        )

    def _locate(self, offset: Offset, line: int) -> Offset:
        """Where a neighbor is stored, for a cell in an even or an odd line."""
        x, y, z = offset
        if self.axis == "x":
            return x, y - (x + (line != self.shifted)) // 2, z
        return x - (y + (line != self.shifted)) // 2, y, z

    def _write_line(self, fitted: FittedRule, line: int) -> FittedRule:
        def move(node: Expr) -> Expr:
            if isinstance(node, Cell):
                return Cell(self._locate(node.offset, line))
            if not isinstance(node, Count | Sum):
                return node
            weights = {self._locate(at, line): w for at, w in node.neighborhood.weights.items()}
            return replace(node, neighborhood=Neighborhood.of(weights))

        table, seen = fitted.table, fitted.table.examples
        columns = {Cell(self._locate(c.offset, line)): it for c, it in seen.columns.items()}
        conditions = tuple(rewrite(table.conditions, move))
        moved = replace(table, conditions=conditions, examples=replace(seen, columns=columns))
        return write_rule(moved, chance=fitted.is_random)

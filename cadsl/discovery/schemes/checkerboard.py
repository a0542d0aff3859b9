"""Checkerboard updates: the two colours of cells take turns, as in Ising models."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from cadsl.discovery.data.scheme import Coordinates, UpdateScheme, WrittenRules
from cadsl.discovery.remarks import remark
from cadsl.discovery.synthesis.fitted_rule import FittedRule
from cadsl.discovery.synthesis.selection import write_rule
from cadsl.discovery.tables.cases import Cases, Window
from cadsl.discovery.tables.contingency import tabulate_cases
from cadsl.model.automaton import Allocation, CaseAllocation
from cadsl.model.expr import AXES, SELF, Coordinate, apply, chain


@dataclass(frozen=True)
class Checkerboard(UpdateScheme):
    """Only the cells where x + y + z + t has a `parity` are updated. The language's has 0."""

    parity: int = 0
    name = "checkerboard"
    period = 2
    allows_chance = True

    @property
    def allows_mixtures(self) -> bool:
        return not self.parity

    def find_footprint(self, window: Window, dims: int) -> Window:
        return tuple(dict.fromkeys((*window, SELF)))

    def mark_updated(self, coordinates: Coordinates) -> np.ndarray:
        return reduce(np.not_equal, [axis % 2 == 1 for axis in coordinates]) == bool(self.parity)

    def write(self, rules: tuple[FittedRule, ...], allocation: Allocation | None) -> WrittenRules:
        if not self.parity:
            return super().write(rules, allocation)
        (fitted,) = rules
        states, dims = fitted.table.examples.states, fitted.table.examples.dims
        total = chain("+", [*AXES[:dims], Coordinate("t")])
        turns = CaseAllocation(((0, apply("==", apply("%", total, 2), 1)), (1, None)))
        same = np.arange(states, dtype=np.uint8)
        resting = Cases({SELF: same}, same, states, dims, fitted.table.counts.sum(axis=0).clip(1))
        rest = write_rule(tabulate_cases(resting, [SELF]))
        return WrittenRules((fitted, rest), "synchronous", turns, (remark("odd-checkerboard"),))

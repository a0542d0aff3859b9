"""Families of rules as data: one expression, and an array of the tables that it indexes."""

from dataclasses import dataclass, replace

import numpy as np

from cadsl.model.expr import Expr, lookup
from cadsl.model.rule import Clause, Rule
from cadsl.model.states import States


@dataclass(frozen=True, eq=False)
class RuleFamily:
    """Rule i gives a cell the state `tables[i, index]`. States are 0, 1, 2, …, and tables uint8.

    Whoever makes one has checked that every entry is a state, and that the tables are long enough.
    """

    states: States
    index: Expr
    tables: np.ndarray

    def __len__(self) -> int:
        return len(self.tables)

    def select(self, first: int, count: int) -> "RuleFamily":
        """At most so many consecutive rules."""
        return replace(self, tables=self.tables[first : first + count])

    def make_rule(self, number: int) -> Rule:
        """One of the rules by itself."""
        return Rule("rule", (Clause(None, lookup(self.tables[number].tolist(), self.index)),))

"""Maeda and Sakama's layered tree of defaults and exceptions, which is what a fitted rule is.

The spec's clauses are its nodes with each exception before its default, and the report draws the
same nodes from the root down.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from cadsl.model.expr import Expr
from cadsl.model.rule import Clause, Outcome


@dataclass(frozen=True)
class DecisionTree:
    """Cells in one of `sources` that pass `guard` take `outcome`, but for the `exceptions`.

    The first exception that has an outcome for a cell decides. A node without an outcome passes
    its other cells on, and those that the root passes on keep their state.
    """

    sources: tuple[int, ...] | None = None
    guard: Expr | None = None
    outcome: Outcome | None = None
    exceptions: tuple["DecisionTree", ...] = ()

    def list_clauses(self) -> tuple[Clause, ...]:
        """A clause for each node that has an outcome, in the order in which they apply."""
        return tuple(self._walk(None))

    def _walk(self, sources: tuple[int, ...] | None) -> Iterator[Clause]:
        sources = self.sources or sources
        for exception in self.exceptions:
            yield from exception._walk(sources)
        if self.outcome is not None:
            yield Clause(sources, self.outcome, self.guard)


def build_tree(clauses: Sequence[Clause]) -> DecisionTree:
    """The tree whose first layer tests the cell's own state, and whose second has the guards."""
    nodes: list[DecisionTree] = []
    for sources, group in groupby(clauses, key=lambda clause: clause.sources):
        leaves = [DecisionTree(None, clause.guard, clause.outcome) for clause in group]
        nodes += leaves if sources is None else [_gather(sources, leaves)]
    return _gather(None, nodes)


def _gather(sources: tuple[int, ...] | None, nodes: list[DecisionTree]) -> DecisionTree:
    """A parent for some nodes. The last becomes its default, if that tests nothing."""
    if nodes and nodes[-1].sources is None and nodes[-1].guard is None:
        return DecisionTree(sources, None, nodes[-1].outcome, tuple(nodes[:-1]))
    return DecisionTree(sources, exceptions=tuple(nodes))

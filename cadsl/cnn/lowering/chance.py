"""Chance as one more plane, which makes a stochastic rule a deterministic one.

All that a stage needs to know of a cell's random number is its *rank*: how many of the stage's
thresholds are at most that number. The rank is a small integer that a table can read.
"""

from dataclasses import dataclass

import numpy as np

from cadsl.cnn.lowering.expressions import tabulate_real
from cadsl.model.core.evaluate import DRAWS
from cadsl.model.core.reduction import fold, read_cell_index
from cadsl.model.diagram import Diagram
from cadsl.model.expr import FALSE, Const, Expr, Table, is_choice, walk
from cadsl.model.neighborhood import CENTRE
from cadsl.model.program import Stage
from cadsl.model.states import States


@dataclass(frozen=True, eq=False)
class Thresholds:
    """The distinct thresholds of a stage that some draws reach and others do not, ascending."""

    values: np.ndarray

    def ranks(self, draws: np.ndarray) -> np.ndarray:
        """The rank of each of the engine's random integers."""
        return np.searchsorted(self.values, draws, side="right").astype(np.int32)

    def cutoffs(self) -> np.ndarray:
        """The thresholds as float32 probabilities, moved apart where they round to the same."""
        order = np.arange(len(self.values), dtype=np.int32)
        bits = (self.values / DRAWS).astype(np.float32).view(np.int32)
        return (np.maximum.accumulate(bits - order) + order).view(np.float32)

    def uniform(self, draws: np.ndarray) -> np.ndarray:
        """The engine's random integers as float32 fractions that rank the same among `cutoffs`.

        Rounding alone would now and then carry a draw across a threshold.
        """
        cutoffs, ranks = self.cutoffs(), self.ranks(draws)
        least = np.insert(cutoffs, 0, 0)
        most = np.maximum(least, np.nextafter(np.append(cutoffs, np.float32(1)), 0))
        return np.clip((draws / DRAWS).astype(np.float32), least[ranks], most[ranks])


def remove_chance(stage: Stage) -> tuple[list[Expr], Thresholds | None]:
    """Each transition's new index as one expression, and the thresholds whose ranks these read."""
    thresholds = [t for transition in stage.transitions for t in transition.thresholds]
    ranked, values = _rank_thresholds(thresholds, stage.transitions[0].states)
    distinct = Thresholds(values[1:-1].astype(np.uint32)) if len(values) > 2 else None
    drawn = read_cell_index(CENTRE, len(values) - 1, "random") if distinct else FALSE
    roots = []
    for transition in stage.transitions:
        new, *later = transition.outcomes
        for outcome, threshold in zip(later, transition.thresholds, strict=True):
            new = fold("if", fold("<=", ranked[threshold], drawn), outcome, new)
        roots.append(new)
    return roots, distinct


def _rank_thresholds(thresholds: list[Expr], states: States) -> tuple[dict[Expr, Expr], np.ndarray]:
    """Each threshold as its place among the values that any can take, from 0 to `DRAWS`."""
    nodes = _list_branches(thresholds)
    constants = [node.value for node in nodes if isinstance(node, Const)]
    computed = (node for node in nodes if not (is_choice(node) or isinstance(node, Const)))
    tables = {node: tabulate_real(node, states) for node in computed}
    results = [table.diagram.levels[-1].ravel() for table in tables.values()]
    values = np.unique(np.concatenate([[0, DRAWS, *constants], *results]))
    ranked: dict[Expr, Expr] = {}
    for node in nodes:
        if isinstance(node, Const):
            ranked[node] = Const(int(np.searchsorted(values, node.value)))
        elif node in tables:
            *levels, last = tables[node].diagram.levels
            diagram = Diagram([*levels, np.searchsorted(values, last)])
            ranked[node] = Table(tables[node].inputs, diagram)
        else:
            guard, then, otherwise = node.children
            ranked[node] = fold("if", guard, ranked[then], ranked[otherwise])
    return ranked, values


def _list_branches(thresholds: list[Expr]) -> list[Expr]:
    """The `if`s by which clauses choose thresholds, and what they choose from, innermost first."""
    nodes, found = walk(thresholds), set(thresholds)
    for node in reversed(nodes):
        if node in found and is_choice(node):
            found.update(node.children[1:])
    return [node for node in nodes if node in found]

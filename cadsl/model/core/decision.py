"""Decisions: core expressions tabulated as a diagram over their conditions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod

import numpy as np

from cadsl.model import limits
from cadsl.model.arrays import find_unique_rows
from cadsl.model.core.conditions import (
    Condition,
    ConditionRead,
    find_conditions,
    find_possible_levels,
    find_readings,
    read_apart,
)
from cadsl.model.core.evaluate import Bounds, evaluate, operate
from cadsl.model.core.reduction import expand_counts, read_cell_index, scale, select_value
from cadsl.model.diagram import Diagram, descend, join_diagrams
from cadsl.model.errors import LimitError
from cadsl.model.expr import Const, Convolve, Expr, Read, Table, Total, chain, lookup, rewrite, walk
from cadsl.model.neighborhood import CENTRE, Offset
from cadsl.model.states import States

SMALL_TABLE = 1 << 20
"""Tables up to this size are filled in directly; larger diagrams are built node by node."""

_CELLS_WORTH_EXPANDING = 128
"""A diagram with a level for each cell is tried for up to so many, as in a box of radius 5."""
_ENTRIES_PER_LEVEL = 400
"""What handling one level costs at the least, in entries."""

_Function = tuple[Diagram, np.ndarray]
"""A diagram over all the conditions, and the value that each of its results stands for."""


@dataclass(frozen=True, eq=False)
class Decision:
    """`leaves[diagram(*levels)]` holds the expressions' values at those levels of `conditions`."""

    conditions: tuple[Condition, ...]
    diagram: Diagram
    leaves: np.ndarray

    @property
    def table_size(self) -> int:
        """The number of entries in `diagram.table()`."""
        return prod(self.diagram.arities)


def decide(roots: Sequence[Expr], states: States) -> Decision:
    """Tabulate integer core expressions over conditions, of which there is at least one."""
    roots = expand_counts(roots, states)
    found = find_readings(roots)
    return _tabulate(roots, found, find_conditions(found) or (_make_cell(CENTRE, states),))


def decide_by_cell(roots: Sequence[Expr], states: States, cells: Sequence[Offset]) -> Decision:
    """Tabulate integer core expressions with one level for each of `cells`, in that order.

    Any other cell or plane that the expressions read gets a level after those.
    """
    roots = rewrite(expand_counts(roots, states), split_by_cell)
    found = read_apart(walk(roots))
    wanted = [_make_cell(place, states) for place in cells]
    order = tuple(dict.fromkeys([*wanted, *find_conditions(found)]))
    return _tabulate(roots, found, order or (_make_cell(CENTRE, states),))


def tabulate_over_terms(
    root: Expr, terms: dict[Expr, Bounds]
) -> tuple[tuple[Expr, ...], np.ndarray]:
    """Terms that determine an expression, counted from 0, and its values with an axis for each."""
    shape = [high - low + 1 for low, high in terms.values()]
    axes = dict(zip(terms, np.indices(shape, sparse=True), strict=True))
    (values,) = evaluate([root], lambda node: axes[node] + terms[node][0], axes)
    levels = tuple(scale(node, 1, -low) for node, (low, _) in terms.items())
    return levels, np.broadcast_to(values, shape)


def list_possible_values(roots: Sequence[Expr], states: States) -> np.ndarray:
    """The distinct rows of values that integer core expressions take on some neighborhood.

    Where the neighborhood is too large to follow cell by cell, conditions are taken to vary
    independently, which may add rows that cannot occur.
    """
    roots = expand_counts(roots, states)
    found = find_readings(roots)
    conditions = find_conditions(found)
    if conditions and prod(c.size for c in conditions) <= SMALL_TABLE:
        columns = _build_table(roots, found, conditions)
        return find_unique_rows(columns[find_possible_levels(conditions).ravel()])[0]
    sizes = {total.neighborhood.size for c in conditions for _, total in c.terms}
    if max(sizes, default=0) <= _CELLS_WORTH_EXPANDING:
        try:
            return decide_by_cell(roots, states, ()).leaves
        except LimitError:
            if sizes == {1}:
                raise
    return decide(roots, states).leaves


def _make_cell(place: Offset, states: States) -> Condition:
    return Condition(((1, read_cell_index(place, len(states.labels))),))


def split_by_cell(node: Expr) -> Expr:
    """A total as a sum over single cells; any other node as it is."""
    if not isinstance(node, Total):
        return node
    terms = []
    for place, weight in node.neighborhood.weights.items():
        index = read_cell_index(place, len(node.scores), node.plane)
        distinct = len(set(node.scores)) == len(node.scores)
        score = select_value(index, node.scores) if distinct else lookup(node.scores, index)
        terms.append(scale(score, weight))
    return chain("+", terms)


def split_convolution(node: Convolve) -> Expr:
    """A convolution as a sum over single cells."""
    weights = node.neighborhood.weights.items()
    return chain("+", (scale(Read(node.plane, node.bounds, p), weight) for p, weight in weights))


def _tabulate(
    roots: Sequence[Expr], found: dict[Expr, ConditionRead], conditions: tuple[Condition, ...]
) -> Decision:
    shape = [condition.size for condition in conditions]
    limits.DIAGRAM_ENTRIES.check(sum(shape))
    if prod(shape) <= SMALL_TABLE:
        leaves, table = find_unique_rows(_build_table(roots, found, conditions))
        return Decision(conditions, Diagram.of_table(table.reshape(shape)), leaves)
    if (decision := _find_given_diagram(roots, found, conditions)) is not None:
        return decision
    built: dict[Expr, _Function] = {}
    work = 0
    for node in walk(roots, found):
        if node in found:
            axis = conditions.index(found[node].condition)
            built[node] = _make_variable(axis, shape), found[node].values()
        elif isinstance(node, Const):
            built[node] = _make_constant(operate(node, ()), shape)
        elif isinstance(node, Table):
            built[node] = _make_constant(np.zeros((), np.int64), shape)
            for level, index in zip(node.diagram.levels, node.inputs, strict=True):
                built[node] = _compose(partial(descend, level), [built[node], built[index]])
        else:
            parts = [built[child] for child in node.children]
            built[node] = _compose(lambda *args, node=node: operate(node, args), parts)
        work += built[node][0].entries + _ENTRIES_PER_LEVEL * len(shape)
        limits.DIAGRAM_WORK.check(work)
    diagram, columns = _merge_diagrams([built[root] for root in roots])
    return Decision(conditions, diagram, np.column_stack(columns).astype(np.int64))


def _find_given_diagram(
    roots: Sequence[Expr], found: dict[Expr, ConditionRead], conditions: tuple[Condition, ...]
) -> Decision | None:
    """The decision of a lone table over exactly these conditions, which needs no building."""
    table = roots[0]
    if len(roots) > 1 or not isinstance(table, Table) or not set(table.inputs) <= set(found):
        return None
    inputs = [found[index] for index in table.inputs]
    if tuple(reading.condition for reading in inputs) != conditions:
        return None
    *levels, last = (
        descend(level, np.arange(len(level))[:, None], reading.values())
        for level, reading in zip(table.diagram.levels, inputs, strict=True)
    )
    leaves, results = np.unique(last, return_inverse=True)
    return Decision(conditions, Diagram([*levels, results.reshape(last.shape)]), leaves[:, None])


def _build_table(
    roots: Sequence[Expr], found: dict[Expr, ConditionRead], conditions: tuple[Condition, ...]
) -> np.ndarray:
    """A row of the roots' values for every combination of levels, the last varying fastest."""
    shape = [condition.size for condition in conditions]
    axes = dict(zip(conditions, np.indices(shape, sparse=True), strict=True))
    values = evaluate(roots, lambda node: found[node].values()[axes[found[node].condition]], found)
    return np.column_stack([np.broadcast_to(v, shape).ravel() for v in values]).astype(np.int64)


def _make_constant(value: np.ndarray, shape: Sequence[int]) -> _Function:
    return Diagram(np.zeros((1, n)) for n in shape), value[None]


def _compose(operation: Callable[..., np.ndarray], parts: Sequence[_Function]) -> _Function:
    diagram, args = _merge_diagrams(parts)
    values, results = np.unique(operation(*args), return_inverse=True)
    return diagram.reduce(results), values


def _make_variable(axis: int, shape: Sequence[int]) -> Diagram:
    """The diagram whose result is its input on one level."""
    levels = np.arange(shape[axis])
    limits.DIAGRAM_ENTRIES.check(shape[axis] * sum(shape[axis + 1 :]))
    above = [np.zeros((1, n)) for n in shape[:axis]]
    below = [np.repeat(levels[:, None], n, axis=1) for n in shape[axis + 1 :]]
    return Diagram([*above, levels[None], *below])


def _merge_diagrams(parts: Sequence[_Function]) -> tuple[Diagram, list[np.ndarray]]:
    """One diagram for several, and the value of each at every result of it."""
    varying = [i for i, (_, values) in enumerate(parts) if len(values) > 1] or [0]
    diagram, rows = join_diagrams([parts[i][0] for i in varying])
    picks = dict(zip(varying, rows.T, strict=True))
    constant = np.zeros(len(rows), np.int64)
    return diagram, [values[picks.get(i, constant)] for i, (_, values) in enumerate(parts)]

"""Look-up tables, for rules that no few clauses can say."""

from math import prod

import numpy as np

from cadsl.discovery.tables.cases import Cases
from cadsl.discovery.tables.contingency import ContingencyTable
from cadsl.model.core.evaluate import find_bounds
from cadsl.model.core.reduction import scale, to_core
from cadsl.model.diagram import Diagram
from cadsl.model.expr import SELF, Expr, Table
from cadsl.model.states import States


def find_value_range(expr: Expr, cases: Cases) -> tuple[int, int]:
    """Bounds on an expression over any neighborhood."""
    (core,) = to_core([expr], States.numbered(cases.states), cases.dims)
    return find_bounds([core])[core]


def find_table_inputs(table: ContingencyTable) -> list[tuple[Expr, np.ndarray]]:
    """For each condition, an input that counts from 0 and the condition's value at each count."""
    inputs = []
    for condition in table.conditions:
        if isinstance(condition, Table):
            inputs.append((condition.inputs[0], condition.diagram.table()))
        else:
            low, high = find_value_range(condition, table.examples)
            inputs.append((scale(condition, 1, -low), np.arange(low, high + 1)))
    return inputs


def find_table_size(inputs: list[tuple[Expr, np.ndarray]]) -> int:
    """The number of entries in a table with these inputs."""
    return prod(len(values) for _, values in inputs)


def write_lookup_table(
    table: ContingencyTable, inputs: list[tuple[Expr, np.ndarray]], targets: np.ndarray
) -> Expr:
    """The table that gives each row its target.

    An entry that no row fills has the commonest target of the rows with the cell's own state.
    """
    axes = [np.unique(values, return_inverse=True) for _, values in inputs]
    places = tuple(
        np.searchsorted(levels, table.examples.evaluate(condition))
        for condition, (levels, _) in zip(table.conditions, axes, strict=True)
    )
    entries = np.full([len(levels) for levels, _ in axes], np.bincount(targets).argmax())
    if table.conditions[0] is SELF:
        for state in np.unique(places[0]):
            entries[state] = np.bincount(targets[places[0] == state]).argmax()
    entries[places] = targets
    entries = entries[np.ix_(*(inverse for _, inverse in axes))]
    return Table(tuple(expr for expr, _ in inputs), Diagram.of_table(entries))

"""Core expressions rewritten into the kinds that layers can compute."""

from math import prod

from cadsl.model.core.conditions import (
    Condition,
    count_table_entries,
)
from cadsl.model.core.decision import SMALL_TABLE, decide, tabulate_over_terms
from cadsl.model.core.evaluate import REAL, find_bounds
from cadsl.model.core.reduction import (
    expand_counts,
    fold,
    fold_node,
    list_cell_terms,
    list_count_terms,
    scale,
)
from cadsl.model.diagram import Diagram
from cadsl.model.expr import Apply, Const, Count, Expr, Table, chain, rewrite, walk
from cadsl.model.states import States

_MOST_COMPARED = 512
"""Comparing more cells one by one would near the limit on a network's layers."""


def express_level(condition: Condition) -> Expr:
    """A condition's level as an expression."""
    return scale(chain("+", (scale(t, factor) for factor, t in condition.terms)), 1, -condition.low)


def tabulate_over_conditions(root: Expr, states: States) -> Table:
    """An integer expression as one look-up on its conditions."""
    decision = decide([root], states)
    inputs = tuple(map(express_level, decision.conditions))
    return Table(inputs, decision.diagram.reduce(decision.leaves[:, 0]))


def tabulate_real(root: Expr, states: States) -> Table:
    """A whole number that comes from real arithmetic, as a look-up.

    Its inputs are the conditions or the integers that enter the arithmetic, whichever take fewer
    values together.
    """
    ranges = find_bounds([root])
    integers = {node for node in ranges if ranges[node] != REAL and node is not root}
    inputs = [n for n in walk([root], integers) if n in integers and not isinstance(n, Const)]
    size = prod(ranges[node][1] - ranges[node][0] + 1 for node in inputs)
    if size >= min(SMALL_TABLE, count_table_entries(expand_counts([root], states))):
        return tabulate_over_conditions(root, states)
    levels, values = tabulate_over_terms(root, {node: ranges[node] for node in inputs})
    return Table(levels, Diagram.of_table(values))


def remove_reals(root: Expr, states: States) -> Expr:
    """An expression with its real arithmetic tabulated, since libraries round it differently."""
    ranges = find_bounds([root])
    new: dict[Expr, Expr] = {}
    for node in ranges:
        new[node] = node.with_children([new[child] for child in node.children])
        if ranges[node] != REAL and any(ranges[child] == REAL for child in node.children):
            new[node] = tabulate_real(new[node], states)
    return new[root]


def guard_operations(root: Expr) -> Expr:
    """An expression that never divides by zero or looks outside a table.

    Layers compute both sides of an `if`, and these faults may lurk in the side not taken.
    """
    ranges = find_bounds([root])
    new: dict[Expr, Expr] = {}
    for node in ranges:
        args = [new[child] for child in node.children]
        if isinstance(node, Table):
            for i, arity in enumerate(node.diagram.arities):
                low, high = ranges[node.inputs[i]]
                if low < 0 or high >= arity:
                    args[i] = fold("min", fold("max", args[i], 0), arity - 1)
        new[node] = fold_node(node.with_children(args))
        if isinstance(node, Apply) and node.op in ("//", "%") and ranges[node] != REAL:
            (dividend, divisor), (low, high) = args, ranges[node.args[1]]
            if low <= 0 <= high:
                safe = fold(node.op, dividend, fold("if", divisor, divisor, 1))
                new[node] = fold("if", divisor, safe, 0)
    return new[root]


def remove_counts(root: Expr, states: States) -> Expr:
    """An expression without counts of a varying state.

    Comparing each cell takes cells² weights, and counting each state takes cells × states².
    """

    def expand(node: Expr) -> Expr:
        if not isinstance(node, Count):
            return node
        is_small = node.neighborhood.size <= min(len(states) ** 2, _MOST_COMPARED)
        terms = (list_cell_terms if is_small else list_count_terms)(node, states)
        # Added in pairs, since a network may be wide but not very deep.
        while len(terms) > 1:
            terms = [chain("+", terms[i : i + 2]) for i in range(0, len(terms), 2)]
        return chain("+", terms)

    return rewrite([root], expand)[0]

"""Rules as one table, whose row is a code that the encoder makes of each neighborhood."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from cadsl.cnn.lowering.expressions import express_level
from cadsl.model.core.conditions import (
    Condition,
    count_table_entries,
)
from cadsl.model.core.decision import Decision, decide, decide_by_cell, tabulate_over_terms
from cadsl.model.core.evaluate import REAL, find_bounds
from cadsl.model.core.listed import evaluate_on_cells
from cadsl.model.core.reduction import expand_counts, fold, fold_node, read_cell_index
from cadsl.model.expr import Apply, Cell, Const, Count, Expr, Table, Total, contains, rewrite, walk
from cadsl.model.neighborhood import (
    CENTRE,
    ELEMENTARY_CELLS,
    Neighborhood,
    Offset,
    add_offsets,
    negate_offset,
    reading_order,
)
from cadsl.model.rule import list_block_cells
from cadsl.model.states import States

MOST_CODES = 1 << 12
"""The most rows in a table."""

WIDEST_ONE_HOT = 512
"""The most codes that get a channel each, which keeps activations to 2 kB a cell."""

_FEW_NODES = 300
"""A longer rule is not searched for terms to tabulate: each try walks all of it."""


@dataclass(frozen=True, eq=False)
class RuleTable:
    """`outcomes[code, rule]` is a state index. A code's `digits` have the bases in `shape`.

    Where the digits are the levels of `conditions`, one convolution gives the code. A table
    that `is_block` comes from `build_block_table`.
    """

    digits: tuple[Expr, ...]
    shape: tuple[int, ...]
    outcomes: np.ndarray
    conditions: tuple[Condition, ...] = ()
    is_block: bool = False

    @property
    def places(self) -> list[int]:
        """The place value of each digit."""
        return [prod(self.shape[i + 1 :]) for i in range(len(self.shape))]


def build_rule_table(roots: Sequence[Expr], states: States, dims: int) -> RuleTable | None:
    """One table for core expressions, or None if it would be too long."""
    decision = _find_smallest_decision(expand_counts(roots, states), states, dims)
    # A count of a varying state is a condition for each state, of which a cell needs only one.
    wasteful = decision is None or (decision.table_size > WIDEST_ONE_HOT and contains(roots, Count))
    if wasteful and len(roots) == 1 and (short := _build_table_of_terms(roots[0], states)):
        return short
    if decision is None:
        return None
    conditions, table = decision.conditions, decision.diagram.table()
    outcomes = _clip_indices(decision.leaves, states)[table.ravel()]
    return RuleTable(tuple(map(express_level, conditions)), table.shape, outcomes, conditions)


def _clip_indices(outcomes: np.ndarray, states: States) -> np.ndarray:
    """Digits that cannot occur together must still give states."""
    return outcomes.clip(0, len(states.labels) - 1).astype(np.uint8)


def _find_smallest_decision(roots: Sequence[Expr], states: States, dims: int) -> Decision | None:
    """By conditions or cell by cell. Elementary rules all get the paper's eight codes."""
    by_condition = count_table_entries(roots)
    totals = [node for node in walk(roots) if isinstance(node, Total)]
    if all(total.neighborhood.size < MOST_CODES.bit_length() for total in totals):
        arities = {(t.plane, p): len(t.scores) for t in totals for p in t.neighborhood.weights}
        cells: list[Offset] = [place for plane, place in arities if plane == "state"]
        if dims == 1 and len(states.labels) == 2 and set(cells) <= set(ELEMENTARY_CELLS):
            arities |= {("state", place): 2 for place in ELEMENTARY_CELLS}
            cells, by_condition = ELEMENTARY_CELLS, MOST_CODES + 1
        if prod(arities.values()) < min(by_condition, MOST_CODES + 1):
            return decide_by_cell(roots, states, sorted(cells, key=reading_order))
    return decide(roots, states) if by_condition <= MOST_CODES else None


def _build_table_of_terms(root: Expr, states: States) -> RuleTable | None:
    """A table over the smallest terms of a short rule that take few enough values together."""
    ranges = find_bounds([root])
    diagrams = [node.diagram for node in ranges if isinstance(node, Table)]
    if len(ranges) > _FEW_NODES or any(prod(each.arities) > MOST_CODES for each in diagrams):
        return None
    for terms in _list_cuts(root):
        if any(ranges[term] == REAL for term in terms):
            continue
        spans = {term: ranges[term] for term in terms}
        if prod(high - low + 1 for low, high in spans.values()) <= WIDEST_ONE_HOT:
            digits, values = tabulate_over_terms(root, spans)
            return RuleTable(digits, values.shape, _clip_indices(values.reshape(-1, 1), states))
    return None


def _list_cuts(root: Expr) -> Iterator[list[Expr]]:
    """Lists of terms that determine the root, each an operation further from the neighbors.

    The cell's own state, draw and phase stay terms by themselves, as `training.clauses` needs.
    """
    heights: dict[Expr, int] = {}
    above = {root}
    for node in walk([root]):
        timed = isinstance(node, Total) and node.plane in ("random", "phase")
        if timed or node is root or above.intersection(node.children):
            above.add(node)
        elif isinstance(node, Total | Count) and any(node.neighborhood.reach):
            heights[node] = 0
        elif below := [heights[child] for child in node.children if child in heights]:
            heights[node] = 1 + max(below)
    for most in sorted(set(heights.values())):
        low = {node for node, height in heights.items() if height <= most}
        nodes = walk([root], low)
        yield [node for node in nodes if node in low or not isinstance(node, Const | Apply | Table)]


def build_block_table(roots: Sequence[Expr], states: States, dims: int) -> RuleTable | None:
    """A table for Margolus rules, if they read only their blocks and it is short enough.

    Its digits are the block's arrangement, in reading order, and the cell's place in the block.
    """
    places, base = list_block_cells(dims), len(states)
    count = base ** len(places)
    if count * len(places) > MOST_CODES or states.outside is not None:
        return None
    phase = read_cell_index(CENTRE, len(places), "phase")
    arrangements = np.indices((base,) * len(places)).reshape(len(places), count)
    outcomes = np.empty((count, len(places), len(roots)), np.int64)
    code: Expr | None = None
    for number, own in enumerate(places):
        cells = [add_offsets(place, negate_offset(own)) for place in places]
        block = dict(zip(cells, arrangements, strict=True))
        seen = _substitute(expand_counts(roots, states), phase, number)
        totals = [node for node in walk(seen) if isinstance(node, Total)]
        if any(t.plane != "state" or t.neighborhood.weights.keys() - block for t in totals):
            return None
        for rule, values in enumerate(evaluate_on_cells(seen, {Cell(p): block[p] for p in cells})):
            outcomes[:, number, rule] = values
        weights = {cell: base**power for power, cell in enumerate(reversed(cells))}
        arrangement = Total(Neighborhood.of(weights), tuple(range(base)))
        here = fold("==", phase, number)
        code = arrangement if code is None else fold("if", here, arrangement, code)
    assert code is not None
    entries = _clip_indices(outcomes.reshape(-1, len(roots)), states)
    return RuleTable((code, phase), (count, len(places)), entries, is_block=True)


def _substitute(roots: Sequence[Expr], known: Expr, value: int) -> list[Expr]:
    return rewrite(roots, lambda node: Const(value) if node is known else fold_node(node))

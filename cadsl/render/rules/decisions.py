"""A rule's clauses and tables as a decision tree."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from cadsl.model.core.reduction import find_ranges
from cadsl.model.diagram import Diagram
from cadsl.model.expr import SELF, Cell, Const, Expr, State, Sum, Table
from cadsl.model.rule import Block, Chance, Clause, Rule
from cadsl.render.rules.tree import MOST_BRANCHES, Branch
from cadsl.render.rules.wording import Wording, group_states


def build_decision_tree(rule: Rule, wording: Wording) -> Branch:
    """The cell's state first, then the clauses for that state in the order they are tried."""
    groups = group_states(rule, wording.states)
    room = MOST_BRANCHES // len(groups)
    branches = [
        _branch_on_states(values, clauses, wording, room) for clauses, values in groups.items()
    ]
    title = "rule" if rule.name == "rule" else f"rule {rule.name}"
    note = (rule.notation or "").strip('"')[:40]
    if len(branches) == 1:
        return Branch(title, branches[0].outcome, note, branches[0].children)
    return Branch(title, None, note, tuple(branches))


def _branch_on_states(
    values: list[int], clauses: Sequence[Clause], wording: Wording, room: int
) -> Branch:
    test = _format_test(SELF, values, wording)
    if not clauses:
        return Branch(test, "stays")
    if clauses[0].guard is None:
        return _branch_on_clauses(test, clauses[0], wording, room)
    branches = [
        _branch_on_clauses(
            wording.format_expr(c.guard) if c.guard else "otherwise",
            c,
            wording,
            room // len(clauses),
        )
        for c in clauses[: MOST_BRANCHES + 1]
    ]
    if clauses[-1].guard is not None:
        branches.append(Branch("otherwise", "stays"))
    return Branch(test, children=tuple(branches))


def _branch_on_clauses(test: str, clause: Clause, wording: Wording, room: int) -> Branch:
    match outcome := clause.outcome:
        case Chance(options):
            chances = (
                Branch(f"with chance {wording.format_expr(p)}", _describe_outcome(e, wording))
                for e, p in options
            )
            return Branch(test, children=tuple(chances))
        case Block(cells):
            rows = (cells[i : i + 2] for i in range(0, len(cells), 2))
            return Branch(
                test, f"[{'; '.join(', '.join(map(wording.format_expr, r)) for r in rows)}]"
            )
        case Table():
            return _branch_on_table(test, _split_by_cell(outcome, wording), wording, room)
        case _:
            return Branch(test, _describe_outcome(outcome, wording))


def _describe_outcome(outcome: Expr, wording: Wording) -> int | str:
    return (
        int(outcome.value) if isinstance(outcome, State | Const) else wording.format_expr(outcome)
    )


def _split_by_cell(table: Table, wording: Wording) -> Table:
    """A table over cells in place of one over their reading as a number, as in a Wolfram code."""
    k = len(wording.states)
    match table.inputs:
        case (Sum(cells),) if wording.states.are_indices and cells.size > 1:
            places = sorted(cells.weights, key=lambda place: -cells.weights[place])
            is_number = all(cells.weights[p] == k**i for i, p in enumerate(reversed(places)))
            if is_number and table.diagram.arities == (k ** len(places),):
                digits = table.diagram.table().reshape((k,) * len(places))
                return Table(tuple(map(Cell, places)), Diagram.of_table(digits))
    return table


def _branch_on_table(test: str, table: Table, wording: Wording, room: int) -> Branch:
    """A table's tree. One that reads the cell's own state last, as Golly's do, has it first."""
    *upper, last = table.diagram.levels
    if table.inputs[-1] is not SELF or not upper or last.shape[1] > room // 2:
        return _unfold(test, table, 0, 0, wording, room)
    groups: dict[Diagram, list[int]] = defaultdict(list)
    for value in range(last.shape[1]):
        groups[Diagram([*upper, last[:, [value]]]).reduce()].append(value)
    branches, room = [], room // len(groups)
    for rest, values in groups.items():
        own = _format_test(SELF, values, wording)
        branches.append(_unfold(own, Table(table.inputs, rest), 0, 0, wording, room))
    return Branch(test, children=tuple(branches))


def _unfold(test: str, table: Table, level: int, node: int, wording: Wording, room: int) -> Branch:
    """The tree below one node of a diagram, without inputs that make no difference there."""
    levels = table.diagram.levels
    while level < len(levels) and np.ptp(levels[level][node]) == 0:
        level, node = level + 1, int(levels[level][node, 0])
    if level == len(levels):
        return Branch(test, node if node in wording.states.labels else str(node))
    children = levels[level][node]
    distinct = list(dict.fromkeys(children.tolist()))
    if room < 2:
        return Branch(test, note=f"depends on {wording.format_expr(table.inputs[level])}, …")
    room = (room - len(distinct)) // len(distinct)
    branches = []
    for child in distinct[: MOST_BRANCHES + 1]:
        values = np.flatnonzero(children == child).tolist()
        further = _format_test(table.inputs[level], values, wording)
        branches.append(_unfold(further, table, level + 1, child, wording, room))
    return Branch(test, children=tuple(branches))


def _format_test(subject: Expr, values: Sequence[int], wording: Wording) -> str:
    """That the subject has one of the values, by name where they are states."""
    if isinstance(subject, Cell) and wording.states.names:
        items = [wording.states.name(value) for value in values]
    else:
        items = [f"{a}..{b}" if a < b else str(a) for a, b in find_ranges(values)]
    listed = ", ".join(items if len(items) <= 12 else [*items[:11], "…"])
    return f"{wording.format_expr(subject)} {'in' if values[1:] else '=='} {listed}"

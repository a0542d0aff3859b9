"""Expressions that have no syntax of their own, restated in terms that have."""

from dataclasses import replace
from math import prod

from cadsl.language.arithmetic import Interpreter
from cadsl.language.printing.spelling import find_box_around
from cadsl.model.core.reduction import find_index, fold, scale, select_value
from cadsl.model.expr import (
    FALSE,
    TRUE,
    Apply,
    Cell,
    Const,
    Count,
    Expr,
    Match,
    Member,
    State,
    Sum,
    Total,
    apply,
    chain,
    rewrite,
    walk,
)
from cadsl.model.neighborhood import list_images
from cadsl.model.rule import Clause
from cadsl.model.states import States

_LARGEST_PICTURE = 125


class Restater:
    """Gives expressions that equal those it is shown and can be written; `roots` lists them.

    They have no `Total`, no empty list, no pattern too large to draw, and no quotient that a
    reader would refuse.
    """

    def __init__(self, states: States, dims: int) -> None:
        self.roots: list[Expr] = []
        self._states, self._dims = states, dims
        self._arithmetic = Interpreter()
        self._restated: dict[Expr, Expr] = {}

    def whole(self, expr: Expr) -> Expr:
        """An outcome or a probability."""
        return self._add_root(self._restate(expr))

    def guard(self, expr: Expr) -> Expr:
        """The condition after `when`."""
        said = self._restate(expr)
        return self._add_root(said if said in (FALSE, TRUE) else self._make_test(said))

    def measure(self, expr: Expr) -> Expr:
        """A measure or an expectation."""
        return self._add_root(self._restate(expr, is_measure=True))

    def clause(self, clause: Clause) -> Clause:
        """A clause, with its guard first among the roots."""
        guard = clause.guard and self.guard(clause.guard)
        return replace(replace(clause, guard=None).map_expressions(self.whole), guard=guard)

    def _add_root(self, said: Expr) -> Expr:
        self.roots.append(said)
        return said

    def _restate(self, expr: Expr, is_measure: bool = False) -> Expr:
        known = self._restated
        for node in walk([expr], known):
            if node not in known:
                known[node] = self._restate_node(
                    node.with_children([known[c] for c in node.children])
                )
        said = known[expr]
        if is_measure or not self._arithmetic.interpret(said).misuse:
            return said
        return rewrite([said], lambda node: self._restate_node(_divide_truly(node)))[0]

    def _restate_node(self, node: Expr) -> Expr:
        match node:
            case Total():
                return _restate_total(node, self._states) if node.neighborhood.size else FALSE
            case Count((), _):
                return FALSE
            case Count(_, cells) | Sum(cells) if not cells.size:
                return FALSE
            case Member(value, ranges):
                kept = tuple(ends for ends in ranges if not _is_backward(*ends))
                return Member(value, kept) if kept else FALSE
            case Match() if not _can_be_drawn(node):
                return _spell_out(node, self._dims)
            case Apply("neg", (Const(number) | State(number),)):
                return Const(-number)
            case Apply("and" | "or", args):
                return node.with_children([self._make_test(arg) for arg in args])
        return node

    def _make_test(self, expr: Expr) -> Expr:
        return apply("!=", expr, 0) if self._arithmetic.interpret(expr).is_mere_value else expr


def _divide_truly(node: Expr) -> Expr:
    if isinstance(node, Apply) and node.op == "/":
        return apply("/", apply("*", node.args[0], 1.0), node.args[1])
    return node


def _is_backward(low: Expr, high: Expr) -> bool:
    numbers = [end.value for end in (low, high) if isinstance(end, Const | State)]
    return len(numbers) == 2 and numbers[0] > numbers[1]


def _restate_total(total: Total, states: States) -> Expr:
    cells = total.neighborhood
    if cells.size == 1 or total.plane != "state":
        indices = (
            (find_index(Cell(p, total.plane), states.labels), w) for p, w in cells.weights.items()
        )
        return chain("+", (scale(select_value(i, total.scores), w) for i, w in indices))
    if states.outside is None and total.scores == states.values:
        return Sum(cells)
    base = total.scores[0 if states.outside is None else -1]
    scoring: dict[int, list[Expr]] = {}
    for value, score in zip(states.values, total.scores, strict=False):
        if score != base:
            scoring.setdefault(score - base, []).append(State(value))
    counts = (scale(Count(tuple(alike), cells), score) for score, alike in scoring.items())
    return fold("+", chain("+", counts), base * sum(cells.weight_range))


def _can_be_drawn(pattern: Match) -> bool:
    wanted = dict(pattern.cells)
    is_plain = len(wanted) == len(pattern.cells) > 0 and all(wanted.values())
    return is_plain and prod(map(len, find_box_around(wanted))) <= _LARGEST_PICTURE


def _spell_out(pattern: Match, dims: int) -> Expr:
    allowed = [tuple((State(v), State(v)) for v in values) for _, values in pattern.cells]
    if not all(allowed):
        return FALSE
    options = (
        chain("and", map(Member, map(Cell, image), allowed), TRUE)
        for image in list_images((place for place, _ in pattern.cells), pattern.symmetry, dims)
    )
    return chain("or", options)

"""Rules written for states 0, 1, 2, … carried over to states with other values."""

from dataclasses import replace

from cadsl.model.core.reduction import find_index, scale, select_value
from cadsl.model.expr import (
    Apply,
    Cell,
    Const,
    Count,
    Expr,
    Match,
    Member,
    State,
    Sum,
    apply,
    chain,
    walk,
)
from cadsl.model.neighborhood import CENTRE
from cadsl.model.rule import Rule
from cadsl.model.states import States


def relabel(rule: Rule, states: States) -> Rule:
    """The rule that treats `states` by their order as `rule` treats 0, 1, 2, ….

    Arithmetic reads an outside neighbor as the first state.
    """
    if states.are_indices and states.outside is None:
        return rule
    relabelling = _Relabelling(states)
    for node in walk(rule.expressions()):
        relabelling.indices[node] = relabelling.index(node)
    clauses = []
    for clause in rule.clauses:
        sources = clause.sources and tuple(states.values[i] for i in clause.sources)
        moved = clause.map_expressions(relabelling.outcome, relabelling.indices.__getitem__)
        clauses.append(replace(moved, sources=sources))
    return replace(rule, clauses=tuple(clauses))


class _Relabelling:
    """Maps each old node to a new one that computes the same number from the new values."""

    def __init__(self, states: States) -> None:
        self.states = states
        self.indices: dict[Expr, Expr] = {}

    def index(self, node: Expr) -> Expr:
        values = self.states.values
        match node:
            case State(value):
                return Const(value)
            case Cell(place):
                index = find_index(node, values)
                if self.states.outside is None or place == CENTRE:
                    return index
                return apply("if", apply("==", node, self.states.outside), 0, index)
            case Sum(cells) if values != tuple(range(len(values))):
                counts = (scale(Count((State(v),), cells), i) for i, v in enumerate(values) if i)
                return chain("+", counts)
            case Count(targets, cells):
                return Count(tuple(map(self.value, targets)), cells)
            case Match(cells, symmetry):
                return Match(tuple((p, tuple(values[i] for i in ok)) for p, ok in cells), symmetry)
            case Apply("==" | "!=", args) if all(map(self.is_state, args)):
                return node.with_children([self.value(arg) for arg in args])
            case Member(_, ranges) if all(a is b for a, b in ranges) and all(
                map(self.is_state, node.children)
            ):
                return node.with_children([self.value(child) for child in node.children])
        return node.with_children([self.indices[child] for child in node.children])

    def is_state(self, node: Expr) -> bool:
        if isinstance(node, Const):
            return node.value in range(len(self.states))
        return isinstance(node, State | Cell)

    def value(self, node: Expr) -> Expr:
        """The value of the state whose index the old node computes."""
        if isinstance(node, State | Const) and self.is_state(node):
            return State(self.states.values[int(node.value)])
        if isinstance(node, Cell):
            return node
        return select_value(self.indices[node], self.states.values)

    def outcome(self, node: Expr) -> Expr:
        """As `value`, but never the outside value."""
        if isinstance(node, Cell) and self.states.outside is not None:
            return select_value(self.indices[node], self.states.values)
        return self.value(node)

"""How the parts of a rule are put into words. The language supplies the printers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from cadsl.model.automaton import Automaton
from cadsl.model.expr import Count, Expr, Let, Match, Sum, walk
from cadsl.model.rule import Clause, Rule
from cadsl.model.states import States

_LONGEST = 160


@dataclass(frozen=True)
class Wording:
    """An automaton with the functions that print its expressions and clauses as DSL."""

    automaton: Automaton
    print_expr: Callable[[Expr, Automaton], str]
    print_clause: Callable[[Clause, Automaton], str]

    @property
    def states(self) -> States:
        """The automaton's states."""
        return self.automaton.states

    @property
    def dims(self) -> int:
        """The number of its grid's axes."""
        return self.automaton.grid.dims

    @property
    def is_hexagonal(self) -> bool:
        """Whether its cells are hexagons."""
        return is_hexagonal(self.automaton)

    def format_expr(self, expr: Expr) -> str:
        """An expression on one line, cut short if it holds a long table."""
        return _join_lines(self.print_expr(expr, self.automaton))

    def format_clause(self, clause: Clause) -> str:
        """A clause, likewise."""
        return _join_lines(self.print_clause(clause, self.automaton))


def is_hexagonal(automaton: Automaton) -> bool:
    """Whether the automaton's own neighborhood is hexagonal, so that its rows are drawn sheared."""
    return any(not name and cells.shape == "hex" for name, cells in automaton.neighborhoods)


def find_conditions(clauses: Iterable[Clause]) -> list[Expr]:
    """The `let`s that clauses use, and those of their counts, sums and patterns with no name."""
    nodes = walk(expr for clause in clauses for expr in clause.expressions())
    named = {node.body for node in nodes if isinstance(node, Let)}
    return [n for n in nodes if isinstance(n, Let | Count | Sum | Match) and n not in named]


def _find_reachable_clauses(rule: Rule, value: int) -> tuple[Clause, ...]:
    """The clauses that may be tried on a cell in this state."""
    clauses = []
    for clause in rule.clauses:
        if clause.sources is None or value in clause.sources:
            clauses.append(clause)
            if clause.guard is None and clause.partner is None:
                break
    return tuple(clauses)


def group_states(rule: Rule, states: States) -> dict[tuple[Clause, ...], list[int]]:
    """The values of the states, by the clauses that may be tried on them."""
    groups: dict[tuple[Clause, ...], list[int]] = {}
    for value in states.values:
        groups.setdefault(_find_reachable_clauses(rule, value), []).append(value)
    return groups


def _join_lines(text: str) -> str:
    head, *rest = text.strip().split("\n", 1)
    return head[:_LONGEST] + ("…" if rest or len(head) > _LONGEST else "")

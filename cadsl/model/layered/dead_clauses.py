"""Clauses of a layered automaton that can be shown never to fire."""

from cadsl.model.automaton import Automaton
from cadsl.model.core.reduction import fold, test_all
from cadsl.model.expr import TRUE, Expr
from cadsl.model.layered.cases import list_cases
from cadsl.model.layered.planes import Builder
from cadsl.model.layered.proving import is_impossible
from cadsl.model.rule import Clause, Rule


def find_dead_layered_clauses(rule: Rule, automaton: Automaton) -> list[Clause]:
    """Those whose guard cannot hold after the guards before it. A move hides no later clause."""
    builder, dead = Builder(automaton), []
    unmatched: Expr = TRUE
    for clause in rule.clauses:
        guards = [builder.to_core(c.guard) for c in list_cases(clause, builder, rule.is_block)]
        if all(is_impossible(test_all([unmatched, guard]), builder.states) for guard in guards):
            dead.append(clause)
        elif clause.partner is None:
            unmatched = test_all([unmatched, *(fold("not", guard) for guard in guards)])
    return dead

"""Writing a table as a rule, and choosing among the rules that cases allow."""

from dataclasses import replace

from cadsl.discovery.budget import Budget
from cadsl.discovery.conditions.proposals import run_proposers
from cadsl.discovery.conditions.scoring import Scorer
from cadsl.discovery.mdl import TOKEN_BITS, count_condition_bits
from cadsl.discovery.synthesis.deterministic import write_deterministic_rule
from cadsl.discovery.synthesis.fitted_rule import FittedRule
from cadsl.discovery.synthesis.stochastic import write_stochastic_rule
from cadsl.discovery.tables.cases import Cases
from cadsl.discovery.tables.contingency import ContingencyTable, tabulate_cases

_FINALISTS = 3
"""How many of the best sets of conditions have their clauses written, which is the dear part."""

_NEAR_BITS = 12
"""Rules this close in bits are told apart by how long they are to read."""


def write_rule(table: ContingencyTable, chance: bool = True, may_skip: bool = False) -> FittedRule:
    """The shortest rule for a table. Without `chance`, each row gets its commonest outcome.

    If it `may_skip`, the rule may be one that each cell obeys only at some rate.
    """
    if chance and table.conflicts:
        return write_stochastic_rule(table, may_skip)
    return write_deterministic_rule(table, table.counts.argmax(axis=1))


def fit_best_rule(cases: Cases, budget: Budget) -> FittedRule:
    """The best deterministic rule for a list of cases that can be found without evolution."""
    return write_finalists(run_proposers(Scorer(cases, budget), ()))[0]


def write_finalists(scorer: Scorer) -> list[FittedRule]:
    """Deterministic rules for the best few candidates, best first.

    Among rules that are about as short in bits, the one that is shortest to read comes first.
    """
    cases, ranked = scorer.cases, scorer.rank()
    chosen = [c for c in ranked[:_FINALISTS] if c.consistent and ranked[0].consistent] or ranked[:1]
    chosen = [c for c in chosen if c.bits <= ranked[0].bits + 2 * _NEAR_BITS]
    rules = [write_rule(tabulate_cases(cases, c.conditions), chance=False) for c in chosen]
    rules = [replace(fitted, proposers=scorer.proposers) for fitted in rules]
    least = min(fitted.bits for fitted in rules)
    return sorted(
        rules, key=lambda fitted: (fitted.bits > least + _NEAR_BITS, _count_reading_bits(fitted))
    )


def _count_reading_bits(fitted: FittedRule) -> float:
    cases = fitted.table.examples
    return (
        count_condition_bits(fitted.conditions, cases.states, cases.dims)
        + TOKEN_BITS * fitted.tokens
    )

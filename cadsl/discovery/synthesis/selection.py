"""Writing a tally as a rule, and choosing among the rules that cases allow."""

from collections.abc import Sequence

from cadsl.discovery.budget import Search
from cadsl.discovery.conditions.proposals import propose_candidates
from cadsl.discovery.conditions.scoring import Candidate
from cadsl.discovery.data.cases import Cases
from cadsl.discovery.data.contingency import ContingencyTable, tabulate_cases
from cadsl.discovery.explanation import FittedRule
from cadsl.discovery.mdl import TOKEN_BITS, count_condition_bits
from cadsl.discovery.synthesis.deterministic import write_deterministic_rule
from cadsl.discovery.synthesis.stochastic import write_stochastic_rule

_FINALISTS = 3
_NEAR_BITS = 12


def write_rule(tally: ContingencyTable, chance: bool = True) -> FittedRule:
    """The shortest rule for a tally. Without `chance`, each row gets its commonest outcome."""
    if chance and tally.conflicts:
        return write_stochastic_rule(tally)
    return write_deterministic_rule(tally, tally.counts.argmax(axis=1))


def fit_best_rule(cases: Cases, search: Search, chance: bool = True) -> FittedRule:
    """The best rule for a list of cases that can be found without evolution."""
    return write_finalists(cases, propose_candidates(cases, search), chance)[0]


def write_finalists(
    cases: Cases, ranked: Sequence[Candidate], chance: bool = True
) -> list[FittedRule]:
    """Rules for the best few candidates, best first.

    Among rules that are about as short in bits, the one that is shortest to read comes first.
    """
    chosen = [c for c in ranked[:_FINALISTS] if c.consistent and ranked[0].consistent] or ranked[:1]
    chosen = [c for c in chosen if c.bits <= ranked[0].bits + 2 * _NEAR_BITS]
    laws = [write_rule(tabulate_cases(cases, c.conditions), chance) for c in chosen]
    least = min(law.bits for law in laws)
    return sorted(laws, key=lambda law: (law.bits > least + _NEAR_BITS, _count_reading_bits(law)))


def _count_reading_bits(law: FittedRule) -> float:
    cases = law.tally.examples
    return count_condition_bits(law.conditions, cases.states, cases.dims) + TOKEN_BITS * law.tokens

"""Deterministic rules: a tally written as clauses or, where that is much shorter, as a table."""

from math import inf, log2

import numpy as np

from cadsl.discovery.data.contingency import ContingencyTable
from cadsl.discovery.explanation import FittedRule
from cadsl.discovery.mdl import TOKEN_BITS, count_condition_bits, count_entropy_bits
from cadsl.discovery.synthesis.beam_search import ClauseWriter
from cadsl.discovery.synthesis.features import count_mention_tokens, list_features, pack_rows
from cadsl.discovery.synthesis.guards import Guards
from cadsl.discovery.synthesis.lookup_tables import (
    find_table_inputs,
    find_table_size,
    write_lookup_table,
)
from cadsl.discovery.synthesis.outcomes import list_constants, list_formulas
from cadsl.model.expr import SELF, Cell
from cadsl.model.rule import Clause, Rule

_TABLE_TOKENS = 12
_LARGEST_TABLE = 1 << 18
_MOST_GUARD_TOKENS = 160


def write_deterministic_rule(tally: ContingencyTable, targets: np.ndarray) -> FittedRule:
    """The shortest deterministic rule that gives each row of a tally its target."""
    cases = tally.examples
    clauses, tokens = _write_shortest(tally, targets)
    decision = min(
        TOKEN_BITS * tokens, count_entropy_bits(np.bincount(targets)) + log2(len(tally) + 1)
    )
    model = count_condition_bits(tally.conditions, cases.states, cases.dims) + decision
    wrong = tally.cases - float(tally.counts[np.arange(len(tally)), targets].sum())
    data = count_entropy_bits(np.array([wrong, tally.cases - wrong])) + wrong * log2(
        cases.states - 1 or 1
    )
    return FittedRule(Rule("found", clauses), tally, model, data, tokens=tokens)


def _write_shortest(
    tally: ContingencyTable, targets: np.ndarray
) -> tuple[tuple[Clause, ...], float]:
    """Clauses, or a table where that is much shorter, and the length in tokens."""
    cases = tally.examples
    inputs = find_table_inputs(tally)
    as_table: float = _TABLE_TOKENS + find_table_size(inputs)
    as_table += sum(count_mention_tokens(expr, cases.dims) + 1 for expr, _ in inputs)
    outside = any(
        cases.values(c).max() == cases.states for c in tally.conditions if isinstance(c, Cell)
    )
    if outside or not inputs or as_table > _LARGEST_TABLE:
        as_table = inf
    kept = pack_rows(cases.values(SELF) == targets) if SELF in tally.conditions else 0
    guards = Guards(
        list_features(tally),
        len(tally),
        inf if as_table == inf else min(as_table, _MOST_GUARD_TOKENS),
    )
    writer = ClauseWriter(guards, list_constants(targets), list_formulas(tally, targets), kept)
    clauses, tokens = writer.shortest()
    # One or two clauses read better than a table. More do only if they go state by state.
    if tokens <= as_table * (1.4 if len(clauses) <= 2 else 1 if kept else 0.6):
        return clauses, tokens
    return (Clause(None, write_lookup_table(tally, inputs, targets)),), as_table

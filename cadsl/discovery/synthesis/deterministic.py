"""Deterministic rules: clauses for a contingency table or, where much shorter, a look-up table."""

from functools import lru_cache
from math import inf, log2

import numpy as np

from cadsl.discovery.budget import check_time
from cadsl.discovery.mdl import (
    TOKEN_BITS,
    count_condition_bits,
    count_entropy_bits,
    count_error_bits,
)
from cadsl.discovery.synthesis.beam_search import ClauseWriter
from cadsl.discovery.synthesis.features import count_mention_tokens, list_features, pack_rows
from cadsl.discovery.synthesis.fitted_rule import FittedRule
from cadsl.discovery.synthesis.guards import Guards
from cadsl.discovery.synthesis.lookup_tables import (
    find_table_inputs,
    find_table_size,
    write_lookup_table,
)
from cadsl.discovery.synthesis.outcomes import list_constants, list_formulas
from cadsl.discovery.synthesis.tree import build_tree
from cadsl.discovery.tables.contingency import ContingencyTable
from cadsl.model.expr import SELF, Cell
from cadsl.model.rule import Clause

_TABLE_TOKENS = 12
"""The words around a look-up table's entries."""

_TABLE_OF_PLANES = 3
"""How many times harder a table is to read if it has a threshold among its inputs."""

_LARGEST_TABLE = 1 << 18
"""The entries past which a look-up table is too large to print."""

_SECONDS_PER_ENTRY = 5e-6
"""Twice what it takes to print an entry of a table and to parse it again."""

_MOST_GUARD_TOKENS = 160
"""A longer guard is given up if a look-up table would do, since nobody would read it."""


class _Labelling:
    """A table and a target for each row. Two are equal if the same clauses would be written."""

    def __init__(self, table: ContingencyTable, targets: np.ndarray) -> None:
        self.table, self.targets, cases = table, targets, table.examples
        columns = (targets, *map(cases.evaluate, table.conditions))
        values = np.array(np.broadcast_arrays(*columns), float).tobytes()
        self._key = table.conditions, cases.states, cases.dims, values

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Labelling) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


def write_deterministic_rule(table: ContingencyTable, targets: np.ndarray) -> FittedRule:
    """The shortest deterministic rule that gives each row of a table its target."""
    cases = table.examples
    clauses, tokens = _write_shortest(_Labelling(table, targets))
    decision = min(
        TOKEN_BITS * tokens, count_entropy_bits(np.bincount(targets)) + log2(len(table) + 1)
    )
    model = count_condition_bits(table.conditions, cases.states, cases.dims) + decision
    wrong = table.cases - float(table.counts[np.arange(len(table)), targets].sum())
    data = count_error_bits(wrong, table.cases, cases.states)
    return FittedRule(build_tree(clauses), table, model, data, tokens=tokens)


@lru_cache(maxsize=32)
def _write_shortest(decision: _Labelling) -> tuple[tuple[Clause, ...], float]:
    """Clauses, or a table where that is much shorter, and the length in tokens.

    Each wider window proposes the same few tables again, hence the cache.
    """
    table, targets = decision.table, decision.targets
    cases = table.examples
    inputs = find_table_inputs(table)
    as_table: float = _TABLE_TOKENS + find_table_size(inputs)
    as_table += sum(count_mention_tokens(expr, cases.dims) + 1 for expr, _ in inputs)
    as_table *= _TABLE_OF_PLANES if cases.planes else 1
    outside = any(
        cases.evaluate(c).max() == cases.states for c in table.conditions if isinstance(c, Cell)
    )
    if outside or not inputs or as_table > _LARGEST_TABLE:
        as_table = inf
    kept = pack_rows(cases.evaluate(SELF) == targets) if SELF in table.conditions else 0
    guards = Guards(
        list_features(table),
        len(table),
        inf if as_table == inf else min(as_table, _MOST_GUARD_TOKENS),
    )
    writer = ClauseWriter(guards, list_constants(targets), list_formulas(table, targets), kept)
    clauses, tokens = writer.write()
    # One or two clauses read better than a table. More do only if they go state by state.
    if tokens <= as_table * (1.4 if len(clauses) <= 2 else 1 if kept else 0.6):
        return clauses, tokens
    check_time(reserve=_SECONDS_PER_ENTRY * as_table)
    return (Clause(None, write_lookup_table(table, inputs, targets)),), as_table

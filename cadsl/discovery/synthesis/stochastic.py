"""Stochastic rules: the shortest of a few ways to write a table whose cases conflict."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cadsl.discovery.budget import check_time
from cadsl.discovery.mdl import (
    TOKEN_BITS,
    count_condition_bits,
    count_entropy_bits,
    count_probability_bits,
    count_row_entropy_bits,
)
from cadsl.discovery.synthesis.beam_search import ClauseWriter
from cadsl.discovery.synthesis.deterministic import write_deterministic_rule
from cadsl.discovery.synthesis.features import list_features, pack_rows
from cadsl.discovery.synthesis.fitted_rule import Estimate, FittedRule
from cadsl.discovery.synthesis.guards import Guards
from cadsl.discovery.synthesis.outcomes import Result
from cadsl.discovery.synthesis.probabilities import (
    FittedOutcome,
    estimate_proportion,
    fit_frequencies,
    fits_as_well,
)
from cadsl.discovery.synthesis.recursive_partitioning import (
    MOST_LEAVES,
    SIGNIFICANT_BITS,
    Leaf,
    Step,
    TreeGrower,
)
from cadsl.discovery.synthesis.tree import build_tree
from cadsl.discovery.tables.contingency import ContingencyTable, merge_tables
from cadsl.model.expr import SELF, Cell, Const, Count, Expr, State, Sum, chain, walk
from cadsl.model.rule import Chance, Clause, Rule

_MOST_POOLED_ROWS = 512
_MOST_GUARD_TOKENS = 400
"""Past these sizes, guards for pooled leaves take long to find and never beat the tree."""

_SECONDS_PER_NUMBER = 2e-3
"""About what it takes to print a fitted number with its cases, and to parse it again."""


def write_stochastic_rule(table: ContingencyTable, may_skip: bool) -> FittedRule:
    """The shortest rule with chance in it, over just the conditions that it needs."""
    grower = TreeGrower(table)
    leaves = grower.list_leaves()
    rules = [_write_leaves(table, leaves)]
    if may_skip:
        rules += _write_asynchronous(table)
    if len(table) <= _MOST_POOLED_ROWS:
        rules += _write_pooled(grower, leaves)
    fitted = min(rules, key=lambda fitted: fitted.bits)
    check_time(reserve=_SECONDS_PER_NUMBER * len(fitted.estimates))
    return replace(fitted, table=merge_tables([table], _list_used(table, fitted.rule)))


def _list_used(table: ContingencyTable, rule: Rule) -> list[Expr]:
    """The conditions that a rule reads. Patterns stand for a table of classes of arrangements."""
    nodes = {SELF, *walk(rule.expressions())}
    return [c for c in table.conditions if c in nodes or not isinstance(c, Cell | Count | Sum)]


def _score_rule(fitted: FittedRule) -> FittedRule:
    """The rule with the bits of its table under it, and of its conditions, clauses and numbers."""
    table = fitted.table
    cases, seen = table.examples, table.counts > 0
    with np.errstate(divide="ignore"):
        data = -float(table.counts[seen] @ np.log2(fitted.compute_chances(cases)[seen]))
    model = count_condition_bits(_list_used(table, fitted.rule), cases.states, cases.dims)
    model += TOKEN_BITS * fitted.tokens + len(fitted.estimates) * count_probability_bits(
        table.cases
    )
    return replace(fitted, model_bits=model, data_bits=data)


def _make_rule(
    table: ContingencyTable, lines: list[tuple[Clause, FittedOutcome]], tokens: float
) -> FittedRule:
    estimates = tuple(
        Estimate(number, *interval)
        for number, (_, odds) in enumerate(lines)
        for interval in odds.intervals
    )
    tree = build_tree([replace(clause, outcome=odds.outcome) for clause, odds in lines])
    return _score_rule(FittedRule(tree, table, 0, 0, estimates=estimates, tokens=tokens))


def _write_leaves(table: ContingencyTable, leaves: list[Leaf]) -> FittedRule:
    """A clause for each leaf, but for one that ends its state's clauses by keeping the state."""
    lines, tokens = [], 0
    for leaf in leaves:
        clause = _write_clause(leaf)
        if SELF in table.conditions and clause.sources is None:
            own = np.unique(table.examples.evaluate(SELF)[leaf.rows]).tolist()
            clause = replace(clause, sources=tuple(own)) if len(own) == 1 else clause
        keeps = clause.sources is not None and clause.outcome is State(clause.sources[0])
        lines.append((clause, leaf.odds, keeps and clause.guard is None))
    needed = [
        (clause, odds)
        for i, (clause, odds, idle) in enumerate(lines)
        if not idle or any(later.sources is None for later, _, _ in lines[i + 1 :])
    ]
    for clause, _ in needed:
        tokens += 6 + (
            0 if clause.guard is None else len(walk([clause.guard], table.conditions)) + 1
        )
    return _make_rule(table, needed, tokens)


def _write_clause(leaf: Leaf) -> Clause:
    tightest: dict[Expr, Step] = {step.condition: step for step in leaf.steps}
    own = tightest.pop(SELF, None)
    tests = [step.test for step in tightest.values()]
    return Clause(
        (own.value,) if own else None, leaf.odds.outcome, chain("and", tests) if tests else None
    )


def _write_pooled(grower: TreeGrower, leaves: list[Leaf]) -> Iterator[FittedRule]:
    """Leaves whose distributions do not differ share one, and clauses are written for the pools."""
    table = grower.table
    if any(_is_curve(leaf.odds) for leaf in leaves) or len(leaves) > 4 * MOST_LEAVES:
        return
    pools = merge_pools(table, [leaf.rows for leaf in leaves])
    own = table.examples.evaluate(SELF) if SELF in table.conditions else None
    results, kept = [], np.zeros(len(table), bool)
    for rows in pools:
        odds = fit_frequencies(table.counts[rows].sum(axis=0), None)
        within = np.isin(np.arange(len(table)), rows)
        if own is not None and isinstance(odds.outcome, State):
            kept |= within & (own == odds.outcome.value)
        results.append(Result(odds.outcome, pack_rows(within), 1 + len(odds.intervals)))
    guards = Guards(list_features(table), len(table), _MOST_GUARD_TOKENS)
    clauses, tokens = ClauseWriter(guards, results, [], pack_rows(kept)).write()
    counts = {
        r.outcome: table.counts[rows].sum(axis=0) for r, rows in zip(results, pools, strict=True)
    }
    if np.isfinite(tokens):
        lines = []
        for clause in clauses:
            source = clause.sources[0] if clause.sources and len(clause.sources) == 1 else None
            lines.append((clause, fit_frequencies(counts[clause.outcome], source)))
        yield _make_rule(table, lines, tokens)


def _is_curve(odds: FittedOutcome) -> bool:
    outcome = odds.outcome
    return isinstance(outcome, Chance) and not isinstance(outcome.options[0][1], Const)


def merge_pools(table: ContingencyTable, pools: list[np.ndarray]) -> list[np.ndarray]:
    """Join the two pools that differ least, for as long as the difference is not significant."""
    while len(pools) > 1:
        check_time()
        counts = np.array([table.counts[rows].sum(axis=0) for rows in pools])
        alone = count_row_entropy_bits(counts)
        losses = count_row_entropy_bits(counts[:, None] + counts) - alone - alone[:, None]
        np.fill_diagonal(losses, np.inf)
        a, b = np.unravel_index(losses.argmin(), losses.shape)
        if losses[a, b] > SIGNIFICANT_BITS:
            break
        others = [rows for i, rows in enumerate(pools) if i not in (a, b)]
        pools = [*others, np.concatenate([pools[a], pools[b]])]
    return pools


def _write_asynchronous(table: ContingencyTable) -> Iterator[FittedRule]:
    """A deterministic rule that each cell obeys only some of the time, if the rates agree."""
    if SELF not in table.conditions:
        return
    rows, own = np.arange(len(table)), table.examples.evaluate(SELF)
    changes = table.counts.copy()
    changes[rows, own] = 0
    moving = changes.any(axis=1)
    if np.count_nonzero(changes) > moving.sum() or moving.sum() < 2:
        return
    split = np.column_stack([changes.sum(axis=1), table.counts[rows, own]])[moving]
    if not fits_as_well(count_entropy_bits(split.sum(axis=0)), split, 1):
        return
    rate, low, high = estimate_proportion(split[:, 0].sum(), split.sum())
    fitted = write_deterministic_rule(table, np.where(moving, changes.argmax(axis=1), own))
    estimate = Estimate(None, "rate of updates", rate, low, high)
    scored = _score_rule(replace(fitted, rate=Const(rate), estimates=(estimate,)))
    yield replace(scored, model_bits=fitted.model_bits + count_probability_bits(table.cases))

"""Rules that draw lots: the shortest of a few ways to write a tally whose cases conflict."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cadsl.discovery.data.contingency import ContingencyTable, merge_tables
from cadsl.discovery.explanation import Estimate, FittedRule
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
from cadsl.discovery.synthesis.guards import Guards
from cadsl.discovery.synthesis.outcomes import Result
from cadsl.discovery.synthesis.probabilities import (
    FittedOutcome,
    estimate_proportion,
    fit_frequencies,
    fits_as_well,
)
from cadsl.discovery.synthesis.tree_growing import (
    MOST_LEAVES,
    SIGNIFICANT_BITS,
    Leaf,
    Step,
    TreeGrower,
)
from cadsl.model.automaton import Update
from cadsl.model.expr import SELF, Cell, Const, Count, Expr, State, Sum, apply, chain, walk
from cadsl.model.rule import Chance, Clause, Rule

_MOST_POOLED_ROWS = 512
_MOST_GUARD_TOKENS = 400


def write_stochastic_rule(tally: ContingencyTable) -> FittedRule:
    """The shortest rule with chance in it, over just the conditions that it needs."""
    splitter = TreeGrower(tally)
    leaves = splitter.leaves()
    laws = [_write_leaves(tally, leaves), *_write_asynchronous(tally)]
    if len(tally) <= _MOST_POOLED_ROWS:
        laws += _write_pooled(splitter, leaves)
    law = min(laws, key=lambda law: law.bits)
    return replace(law, tally=merge_tables([tally], _list_used(tally, law.rule)))


def _list_used(tally: ContingencyTable, rule: Rule) -> list[Expr]:
    """The conditions that a rule reads. Patterns stand for a table of classes of arrangements."""
    nodes = {SELF, *walk(rule.expressions())}
    return [c for c in tally.conditions if c in nodes or not isinstance(c, Cell | Count | Sum)]


def _score_rule(law: FittedRule) -> FittedRule:
    """The law with the bits of its tally under it, and of its conditions, clauses and numbers."""
    tally = law.tally
    cases, seen = tally.examples, tally.counts > 0
    with np.errstate(divide="ignore"):
        data = -float(tally.counts[seen] @ np.log2(law.chances(cases)[seen]))
    model = count_condition_bits(_list_used(tally, law.rule), cases.states, cases.dims)
    model += TOKEN_BITS * law.tokens + len(law.estimates) * count_probability_bits(tally.cases)
    return replace(law, model_bits=model, data_bits=data)


def _make_rule(
    tally: ContingencyTable, lines: list[tuple[Clause, FittedOutcome]], tokens: float
) -> FittedRule:
    estimates = tuple(
        Estimate(number, *interval)
        for number, (_, lottery) in enumerate(lines)
        for interval in lottery.intervals
    )
    rule = Rule(
        "found", tuple(replace(clause, outcome=lottery.outcome) for clause, lottery in lines)
    )
    return _score_rule(FittedRule(rule, tally, 0, 0, estimates=estimates, tokens=tokens))


def _write_leaves(tally: ContingencyTable, leaves: list[Leaf]) -> FittedRule:
    """A clause for each leaf, but for one that ends its state's clauses by keeping the state."""
    lines, tokens = [], 0
    for leaf in leaves:
        clause = _write_clause(leaf)
        if SELF in tally.conditions and clause.sources is None:
            own = np.unique(tally.examples.values(SELF)[leaf.rows]).tolist()
            clause = replace(clause, sources=tuple(own)) if len(own) == 1 else clause
        keeps = clause.sources is not None and clause.outcome is State(clause.sources[0])
        lines.append((clause, leaf.lottery, keeps and clause.guard is None))
    needed = [
        (clause, lottery)
        for i, (clause, lottery, idle) in enumerate(lines)
        if not idle or any(later.sources is None for later, _, _ in lines[i + 1 :])
    ]
    for clause, _ in needed:
        tokens += 6 + (
            0 if clause.guard is None else len(walk([clause.guard], tally.conditions)) + 1
        )
    return _make_rule(tally, needed, tokens)


def _write_clause(leaf: Leaf) -> Clause:
    tightest: dict[Expr, Step] = {step.condition: step for step in leaf.steps}
    own = tightest.pop(SELF, None)
    tests = [
        apply(s.op, s.condition, State(s.value) if isinstance(s.condition, Cell) else s.value)
        for s in tightest.values()
    ]
    return Clause(
        (own.value,) if own else None, leaf.lottery.outcome, chain("and", tests) if tests else None
    )


def _write_pooled(splitter: TreeGrower, leaves: list[Leaf]) -> Iterator[FittedRule]:
    """Leaves whose lotteries do not differ share one, and clauses are written for the pools."""
    tally = splitter.tally
    if any(_is_curve(leaf.lottery) for leaf in leaves) or len(leaves) > 4 * MOST_LEAVES:
        return
    pools = _merge_pools(tally, [leaf.rows for leaf in leaves])
    own = tally.examples.values(SELF) if SELF in tally.conditions else None
    results, kept = [], np.zeros(len(tally), bool)
    for rows in pools:
        lottery = fit_frequencies(tally.counts[rows].sum(axis=0), None)
        within = np.isin(np.arange(len(tally)), rows)
        if own is not None and isinstance(lottery.outcome, State):
            kept |= within & (own == lottery.outcome.value)
        results.append(Result(lottery.outcome, pack_rows(within), 1 + len(lottery.intervals)))
    guards = Guards(list_features(tally), len(tally), _MOST_GUARD_TOKENS)
    clauses, tokens = ClauseWriter(guards, results, [], pack_rows(kept)).shortest()
    counts = {
        r.outcome: tally.counts[rows].sum(axis=0) for r, rows in zip(results, pools, strict=True)
    }
    if np.isfinite(tokens):
        lines = []
        for clause in clauses:
            source = clause.sources[0] if clause.sources and len(clause.sources) == 1 else None
            lines.append((clause, fit_frequencies(counts[clause.outcome], source)))
        yield _make_rule(tally, lines, tokens)


def _is_curve(lottery: FittedOutcome) -> bool:
    outcome = lottery.outcome
    return isinstance(outcome, Chance) and not isinstance(outcome.options[0][1], Const)


def _merge_pools(tally: ContingencyTable, pools: list[np.ndarray]) -> list[np.ndarray]:
    """Join the two pools that differ least, for as long as the difference is not significant."""
    while len(pools) > 1:
        counts = np.array([tally.counts[rows].sum(axis=0) for rows in pools])
        alone = count_row_entropy_bits(counts)
        losses = count_row_entropy_bits(counts[:, None] + counts) - alone - alone[:, None]
        np.fill_diagonal(losses, np.inf)
        a, b = np.unravel_index(losses.argmin(), losses.shape)
        if losses[a, b] > SIGNIFICANT_BITS:
            break
        others = [rows for i, rows in enumerate(pools) if i not in (a, b)]
        pools = [*others, np.concatenate([pools[a], pools[b]])]
    return pools


def _write_asynchronous(tally: ContingencyTable) -> Iterator[FittedRule]:
    """A deterministic rule that each cell obeys only some of the time, if the rates agree."""
    if SELF not in tally.conditions:
        return
    rows, own = np.arange(len(tally)), tally.examples.values(SELF)
    changes = tally.counts.copy()
    changes[rows, own] = 0
    moving = changes.any(axis=1)
    if np.count_nonzero(changes) > moving.sum() or moving.sum() < 2:
        return
    split = np.column_stack([changes.sum(axis=1), tally.counts[rows, own]])[moving]
    if not fits_as_well(count_entropy_bits(split.sum(axis=0)), split, 1):
        return
    rate, low, high = estimate_proportion(split[:, 0].sum(), split.sum())
    law = write_deterministic_rule(tally, np.where(moving, changes.argmax(axis=1), own))
    estimate = Estimate(None, "rate of updates", rate, low, high)
    scored = _score_rule(replace(law, update=Update("async", Const(rate)), estimates=(estimate,)))
    yield replace(scored, model_bits=law.model_bits + count_probability_bits(tally.cases))

"""A rule with the contingency table that it was fitted to, and what it makes of any cases."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cadsl.discovery.synthesis.tree import DecisionTree
from cadsl.discovery.tables.cases import Cases
from cadsl.discovery.tables.contingency import ContingencyTable
from cadsl.model.expr import SELF, Expr
from cadsl.model.rule import Chance, Rule

_SURPRISE = 1e-7
"""The probability left for outcomes that a stochastic rule calls impossible."""


@dataclass(frozen=True)
class Estimate:
    """A fitted number in one clause, or in the update scheme if `clause` is None.

    It is the chance of the state with index `meaning`, or else what that says in words. `low` and
    `high` bound its 95% interval.
    """

    clause: int | None
    meaning: str | int
    value: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class FittedRule:
    """One rule over state indices, with the table that it was written from.

    `model_bits` states the conditions and the decision; `data_bits` codes the counted outcomes
    under them, and is 0 just when the rule gives every one for certain. `tokens` is about
    how long the clauses are to read. `shaky_rows` of the table rest on little evidence, and so do
    `assumed_cases` that the search told apart but the conditions do not. With a `rate`, each
    cell obeys the rule only with that probability. `proposers` names what found each condition.
    """

    tree: DecisionTree
    table: ContingencyTable
    model_bits: float
    data_bits: float
    rate: Expr | None = None
    estimates: tuple[Estimate, ...] = ()
    tokens: float = 0
    shaky_rows: tuple[int, ...] = ()
    assumed_cases: int = 0
    proposers: Mapping[Expr, str] = field(default_factory=dict)

    @cached_property
    def rule(self) -> Rule:
        """The tree as the language writes it."""
        return Rule("found", self.tree.list_clauses())

    @property
    def bits(self) -> float:
        """The length of the rule and the counted outcomes together."""
        return self.model_bits + self.data_bits

    @property
    def conditions(self) -> tuple[Expr, ...]:
        """All that the rule needs to know of a neighborhood."""
        return self.table.conditions

    @property
    def is_random(self) -> bool:
        """Whether the rule is stochastic."""
        return self.rate is not None or any(
            isinstance(clause.outcome, Chance) for clause in self.rule.clauses
        )

    @cached_property
    def row_clauses(self) -> np.ndarray:
        """The clause that decides each row of its table."""
        return self.find_clauses(self.table.examples)

    def find_clauses(self, cases: Cases) -> np.ndarray:
        """The clause that decides each case, or the number of clauses where none does."""
        fired = np.full(cases.outcomes.shape, len(self.rule.clauses))
        for number, clause in reversed(list(enumerate(self.rule.clauses))):
            holds = np.ones(fired.shape, bool)
            if clause.sources is not None:
                holds &= np.isin(cases.evaluate(SELF), clause.sources)
            if clause.guard is not None:
                holds &= cases.evaluate(clause.guard) != 0
            fired[holds] = number
        return fired

    def predict(self, cases: Cases) -> np.ndarray:
        """The outcome of each case under a deterministic rule."""
        fired = self.find_clauses(cases)
        predicted = np.zeros(fired.shape, np.uint8)
        outcomes = [*(clause.outcome for clause in self.rule.clauses), SELF]
        for number, outcome in enumerate(outcomes):
            if (here := fired == number).any():
                assert isinstance(outcome, Expr)
                np.copyto(predicted, cases.evaluate_outcome(outcome), "unsafe", here)
        return predicted

    def find_errors(self, cases: Cases) -> np.ndarray:
        """Which cases a deterministic rule gets wrong."""
        return self.predict(cases) != cases.outcomes

    def find_random(self, cases: Cases) -> np.ndarray:
        """Which cases a clause leaves to chance."""
        by_chance = [isinstance(clause.outcome, Chance) for clause in self.rule.clauses]
        return np.array([*by_chance, False])[self.find_clauses(cases)]

    def compute_chances(self, cases: Cases) -> np.ndarray:
        """The probability of each outcome in a list of cases, as `[case, outcome]`."""
        chances = np.zeros((len(cases), cases.states))
        fired = self.find_clauses(cases)
        for number, clause in enumerate(self.rule.clauses):
            rows = np.flatnonzero(fired == number)
            for outcome, chance in _list_options(clause.outcome, cases):
                new, share = (np.broadcast_to(v, len(cases))[rows] for v in (outcome, chance))
                chances[rows, new] += share
        if self.rate is not None:
            chances *= cases.evaluate(self.rate)
        left = 1 - chances.sum(axis=1)
        rows = np.flatnonzero(left > 1e-9)
        if len(rows):
            chances[rows, cases.evaluate(SELF)[rows]] += left[rows]
        return chances

    def forecast(self, cases: Cases) -> np.ndarray:
        """As `compute_chances`, but a random rule rules nothing out.

        Outcomes that a clause's n cases never had share 1 / (2n + 2). Where the rule is certain,
        they share just enough to keep their logarithm finite.
        """
        chances = self.compute_chances(cases)
        if not self.is_random:
            return chances
        support = self.count_support()[self.find_clauses(cases), None]
        never = chances == 0
        escape = np.where(chances.max(axis=1, keepdims=True) < 1, 1 / (2 * support + 2), _SURPRISE)
        escape *= never.any(axis=1, keepdims=True)
        return chances * (1 - escape) + never * escape / np.maximum(never.sum(axis=1), 1)[:, None]

    def count_support(self) -> np.ndarray:
        """The counted cases that each clause decides, and last those that none does."""
        cases = self.table.counts.sum(axis=1)
        return np.bincount(self.row_clauses, cases, len(self.rule.clauses) + 1)


def _list_options(outcome: object, cases: Cases) -> list[tuple[np.ndarray, np.ndarray]]:
    if isinstance(outcome, Chance):
        return [
            (cases.evaluate_outcome(new), cases.evaluate(chance)) for new, chance in outcome.options
        ]
    assert isinstance(outcome, Expr)
    return [(cases.evaluate_outcome(outcome), np.ones(()))]

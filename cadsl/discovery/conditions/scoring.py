"""Scoring sets of conditions by the length of the table that they need."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from cadsl.discovery.budget import Budget, check_time
from cadsl.discovery.mdl import count_condition_bits, count_entropy_bits, count_sparse_table_bits
from cadsl.discovery.tables.cases import Cases
from cadsl.discovery.tables.contingency import count_sparsely, encode_rows
from cadsl.model.expr import SELF, Expr

Conditions = tuple[Expr, ...]

_SMALL_RULE_BITS = 24
"""A rule this short counts as explaining its cases, however few they are."""

_WORTH_OF_CONSISTENCY = 3
"""How many times longer than the best inexact candidate an exact one may be."""

SIGNAL_BITS = 10.0
"""What conditions must save to show that the cases are not plain noise."""


class Candidate(NamedTuple):
    """Conditions, the bits for them and for the cases under them, and whether no cases conflict."""

    conditions: Conditions
    bits: float
    consistent: bool


class Scorer:
    """Scores conditions on one list of cases, and remembers all that it has scored.

    `proposers` says of each condition which `proposer` was at work when it was first scored.
    Conditions that are `given` split the cases under every candidate, at no cost.
    """

    def __init__(self, cases: Cases, budget: Budget, given: Conditions = ()) -> None:
        self.cases = cases
        self._given = encode_rows(cases, given)
        self.budget = budget
        self.proposer = "catalog"
        self.proposers: dict[Expr, str] = {}
        self._scored: dict[frozenset[Expr], Candidate] = {}
        self._enough = count_entropy_bits(np.bincount(cases.outcomes, cases.weights)) / 2

    def __call__(self, conditions: Iterable[Expr]) -> Candidate:
        """The candidate with these conditions, the cell's own state first."""
        ordered = tuple(sorted(dict.fromkeys(conditions), key=lambda c: c is not SELF))
        key = frozenset(ordered)
        if key not in self._scored:
            check_time()
            for condition in ordered:
                self.proposers.setdefault(condition, self.proposer)
            cases = self.cases
            rows, *counts = count_sparsely(cases, *encode_rows(cases, ordered, self._given))
            bits = count_condition_bits(
                ordered, cases.states, cases.dims
            ) + count_sparse_table_bits(rows, *counts)
            consistent = bool(np.diff(rows).all())
            self._scored[key] = Candidate(ordered, bits, consistent)
            self._enough = min(self._enough, _WORTH_OF_CONSISTENCY * bits)
        return self._scored[key]

    def pick_best(self, options: Iterable[Sequence[Expr]]) -> Candidate:
        """The shortest of some sets of conditions, or the empty set if there are none."""
        return min(map(self, options), key=lambda c: c.bits, default=self(()))

    def explains(self, candidate: Candidate) -> bool:
        """Whether no cases conflict, and not merely because the conditions are so elaborate.

        They must halve the cases' bits, and not be many times longer than any inexact candidate.
        """
        return candidate.consistent and candidate.bits <= self._enough + _SMALL_RULE_BITS

    def rank(self) -> list[Candidate]:
        """All candidates: those that explain every case, then the rest, shortest first."""
        return sorted(self._scored.values(), key=self._order)

    @property
    def best(self) -> Candidate:
        """The first of `ranked`."""
        return min(self._scored.values(), key=self._order)

    def _order(self, candidate: Candidate) -> tuple[bool, float]:
        return not self.explains(candidate), candidate.bits

    @property
    def solved(self) -> bool:
        """Whether some candidate explains every case."""
        return any(map(self.explains, self._scored.values()))

    @property
    def has_signal(self) -> bool:
        """Whether any conditions say something of the outcomes, which gives a search a slope."""
        return self.best.bits < self(()).bits - SIGNAL_BITS

    def prune(self, conditions: Sequence[Expr]) -> Candidate:
        """Hill climbing: drop each condition in turn, from the last, unless it earns its bits."""
        best = self(conditions)
        for condition in reversed(conditions):
            rest = self(c for c in best.conditions if c is not condition)
            if rest.bits <= best.bits and (rest.consistent or not self.explains(best)):
                best = rest
        return best

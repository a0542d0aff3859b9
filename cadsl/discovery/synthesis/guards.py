"""Short guards: alternatives of conjunctions that pass some rows of a table and fail others."""

from collections.abc import Sequence
from functools import reduce
from math import inf
from operator import and_, or_
from typing import NamedTuple

from cadsl.discovery.budget import check_time
from cadsl.discovery.synthesis.features import Feature, Rows, Test
from cadsl.model.expr import Expr, chain

Term = tuple[Test, ...]

_ORDERS = 3
"""How many orders of the features are tried for each term."""

_ALTERNATIVE_TOKENS = 3
"""A charge on each `or`, which takes about as much reading as another clause."""


class Guard(NamedTuple):
    """Terms of which any may hold, the rows that pass, and the length. No terms is no guard."""

    terms: tuple[Term, ...]
    rows: Rows
    tokens: float

    def expr(self) -> Expr | None:
        """The guard as it is written after `when`."""
        terms = [chain("and", (test.expr() for test in term)) for term in self.terms]
        return chain("or", terms) if terms else None


class Guards:
    """Writes guards over some features by growing single rows into terms, as Espresso does.

    A guard of more than `most_tokens` is given up, and has infinite length.
    """

    def __init__(self, features: Sequence[Feature], rows: int, most_tokens: float) -> None:
        self.features, self.every, self.most_tokens = features, (1 << rows) - 1, most_tokens
        self._guards: dict[tuple[Rows, Rows], Guard] = {}

    def separate(self, wanted: Rows, barred: Rows) -> Guard:
        """A guard that all wanted rows pass and all barred rows fail."""
        if (wanted, barred) not in self._guards:
            self._guards[wanted, barred] = self._cover(wanted, barred)
        return self._guards[wanted, barred]

    def _cover(self, wanted: Rows, barred: Rows) -> Guard:
        if not barred:
            return Guard((), self.every, 0)
        terms: list[Term] = []
        left = wanted
        while left:
            check_time()
            term = self._choose_term(left, barred)
            terms.append(term)
            left &= ~_find_passing(term)
            if sum(map(_count_tokens, terms)) > self.most_tokens:
                return Guard((), self.every, inf)
        for term in terms[:-1]:
            others = [other for other in terms if other is not term]
            if not wanted & ~reduce(or_, map(_find_passing, others)):
                terms = others
        tokens = sum(map(_count_tokens, terms)) + _ALTERNATIVE_TOKENS * (len(terms) - 1)
        return Guard(tuple(terms), reduce(or_, map(_find_passing, terms)), tokens)

    def _choose_term(self, wanted: Rows, barred: Rows) -> Term:
        """Of a few ways to grow the first and the last wanted row, the most rows for a token."""
        options: list[Term] = []
        count = len(self.features)
        for row in dict.fromkeys([(wanted & -wanted).bit_length() - 1, wanted.bit_length() - 1]):
            point = [feature.levels[feature.values[row]] for feature in self.features]
            for first in sorted({i * count // _ORDERS for i in range(_ORDERS)}):
                order = [(first - 1 - i) % count for i in range(count)]
                options.append(
                    self._grow(self._loosen(point, order, barred), order, wanted, barred)
                )
                if len(self.features[order[0]].levels) > 2:
                    options.append(self._grow(point, order, wanted, barred))
        return max(
            options,
            key=lambda term: (_find_passing(term) & wanted).bit_count() / _count_tokens(term),
        )

    def _loosen(self, bounds: list[Rows], order: list[int], barred: Rows) -> list[Rows]:
        """Without each bound that the others make needless."""
        bounds = list(bounds)
        for i in order:
            if not reduce(and_, bounds[:i] + bounds[i + 1 :], barred):
                bounds[i] = self.every
        return bounds

    def _grow(self, bounds: list[Rows], order: list[int], wanted: Rows, barred: Rows) -> Term:
        """Each bound widened in turn as far as the barred rows allow."""
        bounds, tests = list(bounds), {}
        for i in order:
            if bounds[i] != self.every:
                others = reduce(and_, bounds[:i] + bounds[i + 1 :], self.every)
                bounds[i] = self.every
                if others & barred:
                    tests[i] = self.features[i].test(others & wanted, others & barred)
                    bounds[i] = tests[i].rows
        return tuple(tests[i] for i in sorted(tests))


def _find_passing(term: Term) -> Rows:
    return reduce(and_, (test.rows for test in term))


def _count_tokens(term: Term) -> float:
    """With the `when`, `or` or `and` before each test."""
    return sum(test.tokens + 1 for test in term)

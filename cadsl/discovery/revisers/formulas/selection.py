"""Stepwise choice of terms by description length, for the cells of one state.

Cells that change together are less evidence than their number suggests, by a factor called the
design effect. A coefficient costs that many times more, and so does the name of a layer, which may
match a few patches of change by luck.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, log, log2

import numpy as np

from cadsl.discovery.budget import check_time
from cadsl.discovery.revisers.formulas.logit import Logit, Responses, fit_intercepts
from cadsl.discovery.revisers.formulas.predictors import Term, list_terms
from cadsl.discovery.revisers.formulas.sampling import Updates
from cadsl.model.expr import Read

_BLOCKS = 100
"""About how many tiles a map is cut into: enough to tell a variance to within a seventh."""

_LEAST_PERIODS, _PERIODS = 5, 40
"""Stretches of time are blocks too, if there are so many steps."""

_LEAST_CHANGES = 10
"""A change that was seen less often keeps a constant chance."""

_SHORTLIST = 4
"""How many terms, each of another predictor or target, are fitted in full at each step."""

_PATCHY = 2.0
"""The design effect that independent cells do not reach by luck."""

_SLIGHT_BITS = 0.1
"""A smaller gain may be the fit's own rounding."""

_COEFFICIENT_BITS = 3.0
"""A coefficient that just pays for itself lies some four standard errors from 0, on either side."""


@dataclass(frozen=True, eq=False)
class Formula:
    """The chances of the cells in state `source`, which become `reference` or one of `targets`.

    The model's coefficients are a constant for each target, and then one for each of `terms`.
    Those are standardised by their `scales`: a mean and a deviation.
    """

    source: int
    reference: int
    targets: tuple[int, ...]
    updates: Updates
    model: Logit
    terms: tuple[Term, ...] = ()
    scales: tuple[tuple[float, float], ...] = ()

    @property
    def model_bits(self) -> float:
        """The length of the terms and their coefficients."""
        return sum(map(self.price, self.terms)) + _COEFFICIENT_BITS * len(self.targets)

    @property
    def data_bits(self) -> float:
        """The length of the outcomes that the sample stands for."""
        return float(self.model.bits * self.updates.weights[0] / self.model.responses.weights[0])

    def price(self, term: Term, effect: float = 1.0) -> float:
        """What one term adds to that length, and what it must save under a design effect."""
        naming = term.bits + log2(len(self.targets))
        return float(naming * (effect if term.names_cause else 1) + _COEFFICIENT_BITS * effect)

    @cached_property
    def final(self) -> Logit:
        """The coefficients to forecast with."""
        return self.model.shrink() if self.is_patchy else self.model

    @cached_property
    def open_targets(self) -> list[int]:
        """The numbers of the targets that were reached often enough to have terms."""
        counts = np.bincount(self.model.responses.outcomes + 1)
        return np.flatnonzero(np.minimum(counts[1:], counts[0]) >= _LEAST_CHANGES).tolist()

    @property
    def is_patchy(self) -> bool:
        """Whether cells change together, so that the formula is a model of them and no law."""
        return bool(self.model.design_effects.max() > _PATCHY)

    def add(self, term: Term, target: int) -> "Formula":
        """The fit with one more term for the target of that number."""
        column, scale = standardize(self.updates.evaluate(term.expr))
        model = self.model.add_term(column, target)
        return replace(self, model=model, terms=(*self.terms, term), scales=(*self.scales, scale))

    def drop(self, number: int) -> "Formula":
        """The fit without one of its terms."""
        terms = self.terms[:number] + self.terms[number + 1 :]
        scales = self.scales[:number] + self.scales[number + 1 :]
        model = self.model.drop_term(len(self.targets) + number)
        return replace(self, model=model, terms=terms, scales=scales)

    def measure_gain(self, number: int, without: "Formula") -> float:
        """The bits that a term saves, less those that it costs."""
        price = self.price(self.terms[number], self.get_design_effect(number))
        return without.model.bits - self.model.bits - price

    def get_design_effect(self, number: int) -> float:
        """That of one term's coefficient."""
        return float(self.model.design_effects[len(self.targets) + number])

    def list_owned(self) -> Iterator[tuple[Term, int]]:
        """Each term with the number of its target."""
        return zip(self.terms, self.model.owners[len(self.targets) :].tolist(), strict=True)


def standardize(values: np.ndarray) -> tuple[np.ndarray, tuple[float, float]]:
    """Values with mean 0 and deviation 1, and the mean and the deviation that they had."""
    mean, deviation = float(values.mean()), float(values.std()) or 1.0
    return (values - mean) / deviation, (mean, deviation)


def begin_formula(updates: Updates, durations: np.ndarray) -> Formula:
    """Constant chances for some cells of one state, which have several outcomes.

    `durations` are those of the steps. They matter only if some cells stay.
    """
    source, counts = int(updates.own[0]), np.bincount(updates.outcomes, updates.weights, 256)
    reference = source if counts[source] else int(counts.argmax())
    targets = [it for it in np.flatnonzero(counts).tolist() if it != reference]
    numbers = np.full(len(counts), -1)
    numbers[targets] = range(len(targets))
    lengths = durations[updates.places[0]] if reference == source else np.ones(len(updates.own))
    # Weighted cells are only as much evidence as those that were drawn, by Kish's formula.
    has_left = updates.outcomes != reference
    squares = updates.weights * (has_left - np.average(has_left, weights=updates.weights)) ** 2
    weights = updates.weights * squares.sum() / (squares @ updates.weights)
    blocks = _partition(updates.places)
    responses = Responses(numbers[updates.outcomes], len(targets), weights, lengths, blocks)
    return Formula(source, reference, tuple(targets), updates, fit_intercepts(responses))


def _partition(places: np.ndarray) -> list[list[np.ndarray]]:
    """The updates by tile of the grid and, if there are enough steps, by stretch of time."""
    steps, *axes = places - places.min(axis=1, keepdims=True)
    sides = [int(it.max()) + 1 for it in axes]
    dims = max(1, sum(side > 1 for side in sides))
    tile = max(1, round((np.prod(sides, dtype=float) / _BLOCKS) ** (1 / dims)))
    labels = [np.ravel_multi_index([it // tile for it in axes], [ceil(it / tile) for it in sides])]
    if steps.max() + 1 >= _LEAST_PERIODS:
        labels.append(steps // ceil((steps.max() + 1) / _PERIODS))
    orders = [(it, np.argsort(it, kind="stable")) for it in labels]
    return [np.split(order, np.flatnonzero(np.diff(it[order])) + 1) for it, order in orders]


class Selector:
    """The formula of one state so far, and the terms that it may gain."""

    def __init__(self, formula: Formula) -> None:
        self.formula, updates = formula, formula.updates
        self._terms: list[Term] = []
        self._columns = np.zeros((0, len(updates.own)), np.float32)
        self._refused: set[tuple[Term, int]] = set()
        self._rebent: Formula | None = None
        has_changed, bits = updates.outcomes != formula.reference, log2(len(updates.columns) or 1)
        for predictor, values in updates.columns.items() if formula.open_targets else ():
            self._terms += list_terms(predictor, values, has_changed, bits)
        self.offer([])

    def offer(self, terms: Sequence[Term]) -> None:
        """Add to the terms that may be chosen."""
        self._terms += terms
        updates, known = self.formula.updates, len(self._columns)
        self._columns = np.resize(self._columns, (len(self._terms), len(updates.own)))
        for row, term in zip(self._columns[known:], self._terms[known:], strict=True):
            check_time()
            row[:] = standardize(updates.evaluate(term.expr))[0]
        self._next: tuple[float, Formula] | None = None

    def list_leaves(self) -> list[Term]:
        """What new terms may be bred from: those chosen, their predictors, and the layers."""
        chosen = {it.predictor for it in self.formula.terms}
        plain = [it for it in self._terms if it.expr in chosen or isinstance(it.expr, Read)]
        return list(dict.fromkeys([*self.formula.terms, *plain]))

    def propose(self) -> tuple[float, Formula]:
        """The best formula with one term more, and the bits that it gains, which may be none."""
        if self._next is None:
            self._next = 0.0, self.formula
            for shortlist in self._list_shortlists():
                for term, target in shortlist:
                    check_time()
                    longer = self.formula.add(term, target)
                    gain = longer.measure_gain(len(self.formula.terms), self.formula)
                    if gain <= 0:
                        self._refused.add((term, target))
                    self._next = max(self._next, (gain, longer), key=lambda it: it[0])
                if self._next[0] > 0:
                    break
        return self._next

    def _list_shortlists(self) -> Iterator[list[tuple[Term, int]]]:
        """The terms that may pay, best first and a few at a time: each predictor's best bend."""
        formula, best = self.formula, {}
        for target in formula.open_targets if self._terms else ():
            effect = np.median(formula.model.design_effects[formula.model.owners == target])
            prices = [formula.price(it, np.sqrt(effect)) for it in self._terms]
            gains = formula.model.estimate_savings(self._columns, target) - prices
            for number in np.argsort(gains)[np.count_nonzero(gains <= 0) :]:
                if ((term := self._terms[number]), target) not in self._refused:
                    best[term.predictor, target] = gains[number], term, target
        ranked = [it[1:] for it in sorted(best.values(), key=lambda it: -it[0])]
        for first in range(0, min(len(ranked), 3 * _SHORTLIST), _SHORTLIST):
            yield ranked[first : first + _SHORTLIST]

    def accept(self) -> None:
        """Take the proposal, and drop each earlier term that no longer pays."""
        self.formula, self._next = self.propose()[1], None
        while self.formula.terms[1:]:
            formula, first = self.formula, len(self.formula.targets)
            model, effects = formula.model, formula.model.design_effects[first:-1]
            savings = (model.beta / model.errors)[first:-1] ** 2 * effects / (2 * log(2))
            number = int(np.argmin(savings - [*map(formula.price, formula.terms, effects)]))
            shorter = formula.drop(number)
            if formula.measure_gain(number, shorter) > 0:
                break
            self._refused.add(list(formula.list_owned())[number])
            self.formula = shorter

    def rebend(self) -> None:
        """Try each predictor's terms as one: straight, or with the bend that now suits it best."""
        if self._rebent is self.formula:
            return
        self._rebent = self.formula
        for key in dict.fromkeys((it.predictor, n) for it, n in self.formula.list_owned()):
            check_time()
            shorter, record, (predictor, target) = self.formula, 0.0, key
            for number, (term, owner) in reversed([*enumerate(shorter.list_owned())]):
                if (term.predictor, owner) == key:
                    longer, shorter = shorter, shorter.drop(number)
                    record += longer.measure_gain(number, shorter)
            rows = [at for at, it in enumerate(self._terms) if it.predictor is predictor]
            prices = [shorter.price(self._terms[at]) for at in rows]
            gains = shorter.model.estimate_savings(self._columns[rows], target) - prices
            for row in sorted({rows[0], rows[gains.argmax()]}):
                longer = shorter.add(self._terms[row], target)
                gain = longer.measure_gain(len(shorter.terms), shorter)
                if gain > record + _SLIGHT_BITS:
                    record, self.formula, self._next = gain, longer, None

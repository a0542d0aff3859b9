"""Fitted formulas as an automaton with a `param` for each coefficient, and their effects."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil, floor, log10

import numpy as np

from cadsl.discovery.data.observations import Observations
from cadsl.discovery.data.params import ParamTable
from cadsl.discovery.data.planes import make_automaton
from cadsl.discovery.layered_explanation import DURATION, Effect
from cadsl.discovery.revisers.formulas.logit import LARGEST_ETA, compute_chances
from cadsl.discovery.revisers.formulas.predictors import round_to_figures
from cadsl.discovery.revisers.formulas.selection import Formula
from cadsl.model.automaton import Automaton
from cadsl.model.core.evaluate import evaluate
from cadsl.model.expr import Const, Expr, Let, Param, State, apply, chain
from cadsl.model.neighborhood import Neighborhood
from cadsl.model.rule import Chance, Clause, Rule

_ROUNDING = 0.01
"""The most that rounding one coefficient may move the log odds of a typical cell."""

_POINTS, _TAIL = 16, 0.02
"""An effect is drawn at so many values, between these quantiles of its predictor."""

_MAP_SIDE, _MAP_CELLS = 40, 25
"""The most tiles along a side of the map of errors, and the fewest sampled updates to a tile."""

_PLAIN_STEPS = (0.5, 100)
"""A shorter step can hardly show a likely change, and the odds of a longer one vanish beside 1."""


def choose_time_unit(times: Sequence[float]) -> int | float:
    """The time whose odds are fitted: 1, or else a power of ten near the shortest step."""
    step, (low, high) = float(np.diff(times).min()), _PLAIN_STEPS
    return 1 if low <= step < high else round_to_figures(10.0 ** floor(log10(step / low)), 1)


class FormulaWriter:
    """Writes clauses, and collects their `params`, whose intervals hold all at once at 95%."""

    def __init__(self, observations: Observations, formulas: Sequence[Formula]) -> None:
        from scipy.special import stdtrit

        self.observations, self.formulas = observations, formulas
        self.params = ParamTable(observations)
        count = sum(len(it.model.beta) for it in formulas)
        blocks = min(len(it.model.responses.partitions[0]) for it in formulas)
        self._deviations = float(stdtrit(max(1, blocks - 1), 1 - 0.025 / count))  # Bonferroni

    def write_automaton(self, certain: Sequence[tuple[int, int]]) -> Automaton:
        """One rule, for the formulas and for the pairs of states that always follow one another."""
        values = self.observations.states.values
        clauses = [Clause((values[old],), State(values[new])) for old, new in certain if old != new]
        clauses += map(self._write_clause, self.formulas)
        rule = Rule("found", tuple(sorted(clauses, key=lambda it: it.sources or ())))
        nearest = Neighborhood("box", self.observations.dims, 1)
        return replace(make_automaton(self.observations, [rule]), neighborhoods=(("", nearest),))

    def _write_clause(self, formula: Formula) -> Clause:
        values, times = self.observations.states.values, self.observations.times
        source = values[formula.source]
        etas = [self._write_log_odds(formula, number) for number in range(len(formula.targets))]
        odds = [
            Let(f"odds_{source}_{values[target]}", _exponentiate(eta))
            for target, eta in zip(formula.targets, etas, strict=True)
        ]
        total = Let(f"odds_{source}", chain("+", odds)) if odds[1:] else odds[0]
        chances = [apply("/", it, apply("+", 1, total)) for it in odds]
        if len(odds) == 1 and formula.reference == formula.source:
            chances = [apply("logistic", etas[0])]
        if times and formula.reference == formula.source:
            duration: Expr = Param(DURATION, round_to_figures(times[-1] - times[-2], 10))
            if (unit := choose_time_unit(times)) != 1:
                duration = apply("/", duration, unit)
            leaving = apply("-", 1, apply("^", apply("+", 1, total), apply("neg", duration)))
            shared = Let(f"leaves_{source}", leaving)
            chances = [apply("/", apply("*", shared, it), total) for it in odds]
            chances = chances if odds[1:] else [leaving]
        options = [(State(values[it]), p) for it, p in zip(formula.targets, chances, strict=True)]
        if formula.reference != formula.source:
            options.append((State(values[formula.reference]), apply("/", 1, apply("+", 1, total))))
        elif formula.is_patchy:
            # Such a rule is no law, and cannot rule out a change for never having seen it.
            rare = Const(round_to_figures(0.5 / formula.updates.weights.sum(), 1))
            unseen = sorted({*range(len(values))} - {formula.source, *formula.targets})
            options[:0] = [(State(values[it]), rare) for it in unseen]
        return Clause((source,), Chance(tuple(options)))

    def _write_log_odds(self, formula: Formula, target: int) -> Expr:
        """The log odds of one target, with the coefficients in the units of their terms."""
        values, model, first = self.observations.states.values, formula.model, len(formula.targets)
        change = f"{values[formula.source]}_{values[formula.targets[target]]}"
        owned = [at for at in range(first, len(model.beta)) if model.owners[at] == target]
        constant, products = np.eye(len(model.beta))[target], []
        constant[owned] = [-np.divide(*formula.scales[at - first]) for at in owned]
        intercept = self._write_param(f"a_{change}", formula, constant, target, _ROUNDING)
        for count, at in enumerate(owned, start=1):
            mean, deviation = formula.scales[at - first]
            scaled = np.eye(len(model.beta))[at] / deviation
            precision = _ROUNDING / (abs(mean) + deviation)
            param = self._write_param(f"b{count}_{change}", formula, scaled, at, precision)
            products.append(apply("*", param, formula.terms[at - first].expr))
        return chain("+", [intercept, *products])

    def _write_param(
        self, name: str, formula: Formula, combination: np.ndarray, number: int, precision: float
    ) -> Param:
        """A weighted sum of coefficients, the one of that `number` being the chief."""
        error = formula.model.measure_error(combination, number)
        digits = -floor(log10(min(error / 4, precision)))
        value = round(float(combination @ formula.final.beta), digits)
        centre, margin = combination @ formula.model.beta, self._deviations * error
        return self.params.add(name, value, centre - margin, centre + margin)


def _exponentiate(eta: Expr) -> Expr:
    return apply("exp", eta if isinstance(eta, Param) else apply("min", eta, LARGEST_ETA))


def list_effects(formula: Formula, observations: Observations) -> Iterator[Effect]:
    """For each target, the effect of each predictor that its terms read."""
    model, first, values = formula.final, len(formula.targets), observations.states.values
    weights = formula.updates.weights
    means = np.average(model.design, axis=1, weights=weights)
    duration = model.responses.durations[-1]
    for predictor, target in dict.fromkeys((it.predictor, n) for it, n in formula.list_owned()):
        column = formula.updates.evaluate(predictor)
        # The sample favors the cells that changed, and so the range in which the effect shows.
        low, high = np.quantile(column, (_TAIL, 1 - _TAIL))
        low, high = (low, high) if low < high else (column.min(), column.max())
        points, design = np.linspace(low, high, _POINTS), np.repeat(means[:, None], _POINTS, 1)
        for row, term, scale in zip(design[first:], formula.terms, formula.scales, strict=True):
            if term.predictor is predictor:
                bent = evaluate([term.expr], lambda _: points, {predictor})[0]  # noqa: B023
                row[:] = (bent - scale[0]) / scale[1]
        eta = ((model.owners == np.arange(first)[:, None]) * model.beta) @ design
        chances = compute_chances(eta, duration)[target]
        old, new = values[formula.source], values[formula.targets[target]]
        yield Effect(old, new, predictor, float(low), float(high), chances)


def map_excess(formulas: Sequence[Formula], dims: int) -> np.ndarray:
    """By tile `[y, x]`, or `[t, x]` on a line: the share that changed, less that expected."""
    places = np.concatenate([it.updates.places[[2 * (dims > 1), 3]] for it in formulas], axis=1)
    weights = np.concatenate([it.updates.weights for it in formulas])
    excess = np.concatenate(
        [(it.model.responses.outcomes >= 0) - it.final.leaving for it in formulas]
    )
    sides = places.max(axis=1) + 1
    tile = ceil(max(sides.max() / _MAP_SIDE, np.sqrt(sides.prod() * _MAP_CELLS / len(weights))))
    shape = -(-sides // tile)
    tiles = np.ravel_multi_index(tuple(places // tile), tuple(shape))
    sums, totals = (np.bincount(tiles, it, shape.prod()) for it in (weights * excess, weights))
    shares = sums / np.maximum(totals, np.median(totals[totals > 0]))
    return np.where(totals > 0, shares, np.nan).reshape(shape)

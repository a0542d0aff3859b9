"""A stochastic rule whose chances are logistic formulas, where steps of a tree are too coarse."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from cadsl.discovery.budget import Budget, OutOfTime, check_time
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.data.windows import tabulate
from cadsl.discovery.explanation import Explanation, Start
from cadsl.discovery.layered_explanation import LayeredExplanation
from cadsl.discovery.remarks import Remark, remark
from cadsl.discovery.revisers.formulas.predictors import Term, list_predictors
from cadsl.discovery.revisers.formulas.sampling import Sampler, Updates
from cadsl.discovery.revisers.formulas.selection import Formula, Selector, begin_formula
from cadsl.discovery.revisers.formulas.writing import (
    FormulaWriter,
    choose_time_unit,
    list_effects,
    map_excess,
)
from cadsl.model.expr import PREVIOUS, SELF, Aggregate, Expr, walk
from cadsl.model.grid import Edge

_MOST_COEFFICIENTS, _LEAST_TERMS = 25, 19
"""A longer rule is not read. Many states need more, for `_LEAST_TERMS` beside the constants."""

_LEAST_UPDATES, _MOST_STATES = 2000, 32
"""Unless layers or dates ask for formulas, less data or more states are left to the trees."""

_MOST_SLACK = 0.1
"""However rough a fit, chances that are out by a tenth fail the checks."""

_WRAPPED_CELLS = 1 << 21
"""A larger frame is a map, and is not tried as a torus."""

_SECONDS_PER_STATE = 0.06
"""About what it takes to finish and write a state's formula, once the time has run out."""

_FEW_MISSES = 0.05
"""With fewer conflicts than this for each cell that changes, the rest is no smooth chance."""


def applies(start: Start, best: Explanation | None) -> bool:
    """At once if there are layers or dates, and otherwise if a stochastic tree failed a check."""
    observations = start.observations
    if observations.layers or observations.times:
        return best is None
    is_ample = observations.census.targets >= _LEAST_UPDATES
    if best is None or best.fits or not best.failed:
        return False
    return is_ample and len(observations.states) <= _MOST_STATES and not _is_nearly_certain(best)


def _is_nearly_certain(best: Explanation) -> bool:
    """Whether a tree gives nearly all changes, which a formula could only mimic."""
    table = tabulate(best.observations, [*dict.fromkeys([SELF, *best.rules[0].conditions])])
    if table is None:
        return False
    stays = table.counts[np.arange(len(table)), table.examples.evaluate(SELF)].sum()
    return table.conflicts < _FEW_MISSES * (table.cases - stays)


def revise(start: Start, best: Explanation | None, budget: Budget) -> Iterator[Explanation]:
    """The formulas, with as many terms as were found in time."""
    budget.announce("Reading the predictors")
    check_time(reserve=_SECONDS_PER_STATE * len(start.observations.states))
    observations, sampler = start.observations, Sampler(start.observations, budget)
    walled, *others = map(observations.with_edges, _list_edges(observations))
    predictors = list_predictors(observations, budget.radius, sampler.is_ordered)
    updates = sampler.read(walled, predictors)
    formulas, certain = _begin_formulas(updates, observations)
    if not formulas:
        return
    observations, selectors = walled, [Selector(it) for it in formulas]
    with suppress(OutOfTime):
        _add_terms(selectors, budget)
        is_map = best is None and any(it.formula.is_patchy for it in selectors)
        for wrapped in () if is_map else others:
            if refitted := _refit(selectors, sampler, wrapped, predictors):
                observations, selectors = wrapped, refitted
                _add_terms(selectors, budget)
        _breed_terms(selectors, budget)
    yield _explain(observations, [it.formula for it in selectors], certain, sampler.share)


def _list_edges(observations: Observations) -> list[list[Edge]]:
    """Past a map lies more outside. Other frames are walled, or else wrap round."""
    if observations.states.outside is not None:
        return [list(observations.grid.edges)]
    kinds = [Edge("reflect"), Edge("periodic")]
    is_small = observations.runs[0].cells[0, 0].size <= _WRAPPED_CELLS
    return [[it] * observations.dims for it in kinds[: 1 + is_small]]


def _begin_formulas(
    updates: Updates, observations: Observations
) -> tuple[list[Formula], list[tuple[int, int]]]:
    """Constant chances for each state that has several outcomes, and the one of each other."""
    times = observations.times or range(max(run.steps for run in observations.runs) + 1)
    durations = np.diff(times) / choose_time_unit(times)
    formulas, certain = [], []
    for source in np.unique(updates.own).tolist():
        some = updates.select(updates.own == source)
        if np.ptp(some.outcomes):
            formulas.append(begin_formula(some, durations))
        else:
            certain.append((source, int(some.outcomes[0])))
    return formulas, certain


def _count_room(selectors: Sequence[Selector]) -> int:
    constants = sum(len(it.formula.targets) for it in selectors)
    terms = sum(len(it.formula.terms) for it in selectors)
    return max(_MOST_COEFFICIENTS - constants, _LEAST_TERMS) - terms


def _add_terms(selectors: Sequence[Selector], budget: Budget) -> None:
    """Take the term that gains most, of any state, while one gains and there is room."""
    while _count_room(selectors) > 0:
        budget.announce(f"Choosing terms: {sum(len(it.formula.terms) for it in selectors)} so far")
        best = max(selectors, key=lambda it: it.propose()[0])
        if best.propose()[0] <= 0:
            break
        best.accept()
    for selector in selectors:
        selector.rebend()


def _refit(
    selectors: Sequence[Selector],
    sampler: Sampler,
    observations: Observations,
    predictors: list[Expr],
) -> list[Selector] | None:
    """The same terms under other edges, if they do better there."""
    read = list(dict.fromkeys(term.predictor for it in selectors for term in it.formula.terms))

    def fit(updates: Updates) -> list[Formula]:
        formulas = _begin_formulas(updates, observations)[0]
        for number, selector in enumerate(selectors):
            for term, target in selector.formula.list_owned():
                formulas[number] = formulas[number].add(term, target)
        return formulas

    bits = sum(it.model.bits for it in fit(sampler.read(observations, read)))
    if bits > sum(it.formula.model.bits for it in selectors) - 1:
        return None
    return [Selector(it) for it in fit(sampler.read(observations, predictors))]


def _breed_terms(selectors: Sequence[Selector], budget: Budget) -> None:
    """Offer each state combinations of the terms that it has and of the layers."""
    if budget.spent >= budget.evaluations or _count_room(selectors) <= 0:
        return
    from cadsl.discovery.revisers.formulas.evolution import evolve_terms

    budget.announce("Evolving terms")
    for selector in selectors:
        if len(leaves := selector.list_leaves()) > 1:
            selector.offer(evolve_terms(selector.formula, leaves, budget))
    _add_terms(selectors, budget)


def _explain(
    observations: Observations,
    formulas: list[Formula],
    certain: list[tuple[int, int]],
    share: float,
) -> Explanation:
    """`share` is the part of the data's targets that the sample stands for."""
    writer = FormulaWriter(observations, formulas)
    terms: list[Term] = [term for it in formulas for term in it.terms]
    thinned = [it for it in formulas if it.updates.weights.max() > 2 * share]
    forgetful = [*map(_forget_past, formulas)]
    notes = [remark("joint-intervals")]
    if times := observations.times:
        notes.append(remark("dates", duration=times[-1] - times[-2]))
    return LayeredExplanation(
        observations=observations,
        stated=writer.write_automaton(certain),
        model_bits=sum(it.model_bits for it in formulas),
        data_bits=sum(it.data_bits for it in formulas) / share,
        fits=False,
        intervals=writer.params.intervals,
        proposers={it.expr: it.proposer for it in terms},
        effects=tuple(effect for it in formulas for effect in list_effects(it, observations)),
        excess=map_excess(formulas, observations.dims),
        doubts=tuple(_doubt_densities(formulas))[:1],
        notes=tuple(notes),
        slack=min(_MOST_SLACK, max((it.model.errors.max() for it in thinned), default=0.0) * 2),
        forgetful=FormulaWriter(observations, forgetful).write_automaton(certain).rules,
    )


def _doubt_densities(formulas: list[Formula]) -> Iterator[Remark]:
    """A run shows the whole grid at few densities, and another start may lie far from them."""
    for formula in formulas:
        for node in walk(it.expr for it in formula.terms):
            if isinstance(node, Aggregate):
                seen = formula.updates.columns[node]
                yield remark("few-densities", low=seen.min(), high=seen.max())


def _forget_past(formula: Formula) -> Formula:
    for number in reversed(range(len(formula.terms))):
        if PREVIOUS in walk([formula.terms[number].expr]):
            formula = formula.drop(number)
    return formula

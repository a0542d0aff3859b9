"""The search for conditions on one list of cases, from the cheapest guesses to the dearest."""

from collections.abc import Iterable, Iterator
from itertools import permutations

from cadsl.discovery.budget import Search
from cadsl.discovery.conditions.catalog import Catalog
from cadsl.discovery.conditions.linear import (
    add_conditions,
    list_fusions,
    split_by_weight,
    try_weighted_sums,
)
from cadsl.discovery.conditions.modular import find_additive_rules, find_polynomial
from cadsl.discovery.conditions.relevant_cells import find_relevant_cells, summarize_cells
from cadsl.discovery.conditions.scoring import Candidate, Conditions, Scorer
from cadsl.discovery.data.cases import Cases, find_window
from cadsl.model.expr import SELF, Cell, Count, Sum, Table

_MOST_CONDITIONS = 6
_PROMISING = 16
_TINY_WINDOW = 5


def propose_candidates(
    cases: Cases, search: Search, hints: Iterable[Conditions] = ()
) -> list[Candidate]:
    """Sets of conditions, best first. `hints` are sets that did well on other cases."""
    scorer = Scorer(cases, search)
    explore(scorer, hints)
    return scorer.ranked()


def explore(scorer: Scorer, hints: Iterable[Conditions]) -> None:
    """Score what can be found without evolution, stopping when more search cannot pay."""
    cases = scorer.cases
    seeds = try_natural(scorer, hints)
    if not scorer.solved or len(cases.window) <= _TINY_WINDOW:
        for conditions in find_additive_rules(cases, scorer.search.rng):
            scorer(conditions)
        try_cells(scorer, seeds)
    if not scorer.solved:
        combine(scorer, seeds)
        tidy(scorer)
        try_weighted_sums(scorer)
    tidy(scorer)


def explore_inexact(scorer: Scorer, hints: Iterable[Conditions]) -> None:
    """As `explore`, without the algebra that only exact cases allow."""
    seeds = try_natural(scorer, hints)
    if not scorer.solved:
        try_cells(scorer, seeds)
        combine(scorer, seeds)


def breed(scorer: Scorer, hints: Iterable[Conditions]) -> None:
    """Evolve conditions from the best that `explore` finds, and from the natural ones."""
    from cadsl.discovery.conditions.genetic_programming import evolve

    explore(scorer, hints)
    if not scorer.solved:
        evolve(scorer, [*scorer.cases.window, *Catalog(scorer).pool()], scorer.ranked())
        tidy(scorer)


def breed_afresh(scorer: Scorer, hints: Iterable[Conditions]) -> None:
    """Maeda and Sakama's way: if no cases conflict, evolve random trees of the relevant cells."""
    from cadsl.discovery.conditions.genetic_programming import evolve

    for conditions in _keep_usable(scorer, hints):
        scorer(conditions)
    if scorer(scorer.cases.window).consistent:
        cells = find_relevant_cells(scorer)
        evolve(scorer, (cells.consistent and cells.conditions) or scorer.cases.window, [])
        tidy(scorer)


def tidy(scorer: Scorer) -> None:
    """Fuse the best candidate's sums, both as they stand and with its masks taken apart."""
    best = scorer.best.conditions
    apart = tuple(part for condition in best for part in split_by_weight(condition, scorer.cases))
    for start in dict.fromkeys([best, apart if len(apart) <= _MOST_CONDITIONS else best]):
        now = scorer.pruned(start)
        while (step := scorer.best_of(_fuse(now.conditions, scorer.cases))).bits < now.bits:
            now = scorer.pruned(step.conditions)


def _fuse(conditions: Conditions, cases: Cases) -> Iterator[Conditions]:
    """Each way to make one of two conditions. The cell's own state only ever joins masks."""
    if SELF in conditions and all(isinstance(c, Count | Sum) for c in conditions[1:]):
        yield tuple(add_conditions(mask, SELF, (1, 1), cases) for mask in conditions[1:])
    for a, b in permutations(conditions, 2):
        rest = [c for c in conditions if c not in (a, b)]
        if not isinstance(a, Cell | Table) and not isinstance(b, Table):
            options = (
                [add_conditions(a, b, (1, 1), cases)] if b is SELF else list_fusions(a, b, cases)
            )
            yield from ((*rest, fused) for fused in options)


def _keep_usable(scorer: Scorer, hints: Iterable[Conditions]) -> list[Conditions]:
    cases = scorer.cases
    return [h for h in hints if all(cell in cases.columns for cell in find_window(h, cases.dims))]


def try_cells(scorer: Scorer, seeds: Catalog) -> None:
    """Score the table over the cells that matter, and coarser conditions over those cells."""
    cells = find_relevant_cells(scorer)
    for conditions in summarize_cells(scorer, seeds, cells):
        scorer.pruned(conditions)
    for table in (cells, scorer.best):
        if scorer.explains(table) and (formula := find_polynomial(table.conditions, scorer.cases)):
            scorer([formula])


def try_natural(scorer: Scorer, hints: Iterable[Conditions]) -> Catalog:
    """Score the hints, and the totalistic and outer-totalistic rules of the named shapes."""
    seeds = Catalog(scorer)
    scorer.pruned(seeds.own)
    for conditions in _keep_usable(scorer, hints):
        scorer(conditions)
    for shape in seeds.standard:
        scorer.pruned(scorer.best_of(seeds.rules_over(shape)).conditions)
    return seeds


def combine(scorer: Scorer, seeds: Catalog) -> None:
    """Add natural conditions one at a time, to the cell's own state and to the best so far."""
    pool = [*seeds.pool(), *(cell for cell in scorer.cases.window if cell.plane != "state")]
    for start in dict.fromkeys([seeds.own, scorer.best.conditions]):
        best = scorer(start)
        options = sorted(pool, key=lambda condition: scorer((*start, condition)).bits)[:_PROMISING]
        while not best.consistent and len(best.conditions) < _MOST_CONDITIONS:
            grown = scorer.best_of((*best.conditions, condition) for condition in options)
            if grown.bits >= best.bits:
                break
            best = scorer.pruned(grown.conditions)

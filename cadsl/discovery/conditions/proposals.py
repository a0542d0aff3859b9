"""The proposers of conditions, and the order in which they are tried on one list of cases."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

from cadsl.discovery.conditions.bit_planes import try_bit_planes
from cadsl.discovery.conditions.catalog import Catalog
from cadsl.discovery.conditions.linear import (
    add_conditions,
    list_fusions,
    split_by_weight,
    try_weighted_sums,
)
from cadsl.discovery.conditions.modular import find_additive_rules, find_polynomial
from cadsl.discovery.conditions.relevant_cells import find_relevant_cells, summarize_cells
from cadsl.discovery.conditions.scoring import Conditions, Scorer
from cadsl.discovery.tables.cases import Cases, find_window
from cadsl.model.expr import SELF, Cell, Count, Sum, Table

_MOST_CONDITIONS = 6
"""More conditions than this make a table, not a rule that anyone would read."""

_PROMISING = 16
"""How many of the catalog's conditions, the best on their own, are tried together."""

_TINY_WINDOW = 5
"""In so few cells, a table or a parity may be shorter than a count that fits."""


class Proposer(NamedTuple):
    """A way to find conditions: its name in reports, its function, and when it is worth calling."""

    name: str
    propose: Callable[[Scorer, Catalog], None]
    applies: Callable[[Scorer], bool]


def run_proposers(
    scorer: Scorer, hints: Iterable[Conditions], proposers: Sequence[Proposer] | None = None
) -> Scorer:
    """The scorer, after `hints` and each proposer in turn: by default those of `EXACT`."""
    cases, catalog = scorer.cases, Catalog(scorer)
    scorer.prune(catalog.own)
    for conditions in hints:
        if all(cell in cases.columns for cell in find_window(conditions, cases.dims)):
            scorer(conditions)
    for name, propose, applies in EXACT if proposers is None else proposers:
        if applies(scorer):
            scorer.proposer = name
            propose(scorer, catalog)
    return scorer


def _try_catalog(scorer: Scorer, catalog: Catalog) -> None:
    """Score the totalistic and outer-totalistic rules of the named shapes."""
    for shape in catalog.standard:
        scorer.prune(scorer.pick_best(catalog.list_rules(shape)).conditions)


def _try_additive_rules(scorer: Scorer, catalog: Catalog) -> None:
    for conditions in find_additive_rules(scorer.cases, scorer.budget.rng):
        scorer(conditions)


def _try_cells(scorer: Scorer, catalog: Catalog) -> None:
    """Score the table over the cells that matter, and coarser conditions over those cells."""
    cells = find_relevant_cells(scorer)
    for conditions in summarize_cells(scorer, catalog, cells):
        scorer.prune(conditions)
    for table in (cells, scorer.best):
        if scorer.explains(table) and (formula := find_polynomial(table.conditions, scorer.cases)):
            scorer([formula])


def _evolve_best(scorer: Scorer, catalog: Catalog) -> None:
    from cadsl.discovery.conditions.genetic_programming import evolve

    evolve(scorer, [*scorer.cases.window, *catalog.list_conditions()], scorer.rank())


def _evolve_afresh(scorer: Scorer, catalog: Catalog) -> None:
    """Maeda and Sakama's way: evolve random trees of the relevant cells."""
    from cadsl.discovery.conditions.genetic_programming import evolve

    cells = find_relevant_cells(scorer)
    evolve(scorer, (cells.consistent and cells.conditions) or scorer.cases.window, [])


def _combine(scorer: Scorer, catalog: Catalog) -> None:
    """Add natural conditions one at a time, to the cell's own state and to the best so far."""
    pool = [
        *catalog.list_conditions(),
        *(cell for cell in scorer.cases.window if cell.plane != "state"),
    ]
    for start in dict.fromkeys([catalog.own, scorer.best.conditions]):
        best = scorer(start)
        options = sorted(pool, key=lambda condition: scorer((*start, condition)).bits)[:_PROMISING]
        while not best.consistent and len(best.conditions) < _MOST_CONDITIONS:
            grown = scorer.pick_best((*best.conditions, condition) for condition in options)
            if grown.bits >= best.bits:
                break
            best = scorer.prune(grown.conditions)


def _fuse_best(scorer: Scorer, catalog: Catalog) -> None:
    """Fuse the best candidate's sums, both as they stand and with its masks taken apart."""
    best = scorer.best.conditions
    apart = tuple(part for condition in best for part in split_by_weight(condition, scorer.cases))
    for start in dict.fromkeys([best, apart if len(apart) <= _MOST_CONDITIONS else best]):
        now = scorer.prune(start)
        if len(now.conditions) > _MOST_CONDITIONS and not now.consistent:
            continue  # a table that is wrong as well, with thousands of fusions to try
        while (step := scorer.pick_best(_fuse(now.conditions, scorer.cases))).bits < now.bits:
            now = scorer.prune(step.conditions)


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


def _is_open(scorer: Scorer) -> bool:
    return not scorer.solved or len(scorer.cases.window) <= _TINY_WINDOW


def _can_climb(scorer: Scorer) -> bool:
    return not scorer.solved and scorer.has_signal


def _has_no_conflicts(scorer: Scorer) -> bool:
    return scorer(scorer.cases.window).consistent


_CATALOG = Proposer("catalog", _try_catalog, lambda scorer: True)
_CELLS = Proposer("relevant cells", _try_cells, _is_open)
_COMBINATION = Proposer("catalog", _combine, _can_climb)
_FUSION = Proposer("fusion of sums", _fuse_best, lambda scorer: True)

EXACT = (
    _CATALOG,
    Proposer("modular algebra", _try_additive_rules, _is_open),
    _CELLS,
    Proposer("bit planes", try_bit_planes, _can_climb),
    _COMBINATION,
    _FUSION._replace(applies=_can_climb),
    Proposer("linear separation", try_weighted_sums, _can_climb),
    _FUSION,
)
"""For cases that a deterministic rule may explain, cheapest first."""

INEXACT = (_CATALOG, _CELLS, _COMBINATION)
"""Without the algebra that only exact cases allow."""

NATURAL_FIRST = (_CATALOG, _COMBINATION, _CELLS)
"""For few cases of each kind, where a table of cells may fit before two counts have been tried."""

EVOLVING = (*EXACT, Proposer("genetic programming", _evolve_best, _can_climb), _FUSION)
"""Dear, so used only after every other explanation has failed."""

RANDOM_POPULATION = (Proposer("genetic programming", _evolve_afresh, _has_no_conflicts), _FUSION)
"""With no catalog and no algebra."""

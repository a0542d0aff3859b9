"""Finding the cells that matter, and the ways in which the rule treats some of them alike."""

from collections.abc import Iterator, Sequence
from math import log

import numpy as np

from cadsl.discovery.budget import check_time
from cadsl.discovery.conditions.arrangements import SYMMETRIES, make_arrangement_class
from cadsl.discovery.conditions.catalog import Catalog, make_count, make_total, name_neighborhood
from cadsl.discovery.conditions.scoring import Candidate, Conditions, Scorer
from cadsl.discovery.tables.cases import Cases, Window, list_cells
from cadsl.discovery.tables.contingency import count_sparsely, encode_rows, refine_codes
from cadsl.model.expr import SELF, Cell, Expr
from cadsl.model.neighborhood import Neighborhood, list_images

_ARRANGEMENTS = 1 << 16
"""The most arrangements that are sorted into classes, since each is listed."""


def sort_nearest_first(window: Sequence[Cell]) -> list[Cell]:
    """Cells by their distance from the centre, those of the previous frame last."""
    return sorted(window, key=lambda c: (c.plane != "state", sum(d * d for d in c.offset)))


def find_relevant_cells(scorer: Scorer) -> Candidate:
    """The best table over single cells that hill climbing finds.

    It climbs down from neighborhoods small enough for cases to meet in them, where even a parity
    rule shows which cells it needs, and from the cells that tell most, wherever they lie.
    """
    cases = scorer.cases
    cells = sort_nearest_first(cases.window)
    room = int(1.6 * log(len(cases) + 1, cases.states)) + 1
    best = scorer.prune(cells[:room])
    if not scorer.explains(best) and len(cells) > room:
        grown = scorer.prune(grow_greedily(cases, [], cells))
        if not scorer.explains(grown) and grown.conditions:
            grown = scorer.prune(grow_greedily(cases, list(grown.conditions), cells))
        best = min(best, grown, key=lambda c: (not scorer.explains(c), c.bits))
    return best


def grow_greedily(
    cases: Cases, chosen: list[Expr], options: Sequence[Expr], most: int = 16
) -> list[Expr]:
    """Add the option that leaves the purest rows, until none conflict or most hold one case."""
    codes, size = encode_rows(cases, chosen)
    others = [option for option in options if option not in chosen]
    for _ in range(min(len(others), most)):
        if not _measure_impurity(cases, codes, size) or len(np.unique(codes)) > len(cases) / 4:
            break
        cell = min(
            others,
            key=lambda c: _measure_impurity(cases, *refine_codes(codes, size, cases.evaluate(c))),
        )
        codes, size = refine_codes(codes, size, cases.evaluate(cell))
        others.remove(cell)
        chosen.append(cell)
    return chosen


def _measure_impurity(cases: Cases, codes: np.ndarray, size: int) -> float:
    """Gini's: how many cases a guess drawn from their own row would get wrong."""
    check_time()
    rows, _, counts = count_sparsely(cases, codes, size)
    return round(float(counts @ (1 - counts / np.bincount(rows, counts)[rows])), 6)


def summarize_cells(scorer: Scorer, catalog: Catalog, found: Candidate) -> Iterator[Conditions]:
    """Coarser conditions over the cells of a table: sums, counts and classes of arrangements."""
    cases = scorer.cases
    around = [c for c in found.conditions if isinstance(c, Cell) and c.plane == "state"]
    around = [cell for cell in around if cell is not SELF]
    rest = tuple(c for c in found.conditions if c not in around)
    if len(around) < 2:
        return
    shape = name_neighborhood(Neighborhood.of(cell.offset for cell in around), cases.dims)
    yield from ((*rest, *conditions) for conditions in catalog.list_rules(shape))
    yield from catalog.list_rules(shape)
    yield _pool_cells(scorer, around, rest, by_sum=True)
    if cases.states > 2:
        yield _pool_cells(scorer, around, rest, by_sum=False)
    yield from ((*rest, c) for c in _classify_arrangements(cases, shape))


def _pool_cells(scorer: Scorer, cells: list[Cell], rest: Conditions, by_sum: bool) -> Conditions:
    """Cells pooled into groups, each cell joining the first group that it can."""
    cases = scorer.cases

    def express(groups: list[list[Cell]]) -> Conditions:
        found = list(rest)
        for group in groups:
            shape = name_neighborhood(Neighborhood.of(cell.offset for cell in group), cases.dims)
            if len(group) == 1:
                found += group
            elif by_sum:
                found.append(make_total(shape, cases.states))
            else:
                found += [make_count(state, shape) for state in range(1, cases.states)]
        return tuple(found)

    groups = [[cell] for cell in cells]
    for cell in cells[1:]:
        now, place = scorer(express(groups)), groups.index([cell])
        for i in range(place):
            joined = [[*g, cell] if j == i else g for j, g in enumerate(groups) if j != place]
            then = scorer(express(joined))
            if then.consistent if now.consistent else then.bits < now.bits:
                groups = joined
                break
    return express(groups)


def _classify_arrangements(cases: Cases, shape: Neighborhood) -> Iterator[Expr]:
    """The classes of arrangements of some cells, and of their images, under each symmetry."""
    for symmetry in SYMMETRIES:
        closed = Neighborhood.of(
            {p for image in list_images(shape.weights, symmetry, cases.dims) for p in image}
        )
        if cases.states**closed.size <= _ARRANGEMENTS and _in_world(cases, list_cells(closed)):
            yield make_arrangement_class(tuple(closed.weights), symmetry, cases.states, cases.dims)


def _in_world(cases: Cases, cells: Window) -> bool:
    return all(c in cases.columns and cases.columns[c].max() < cases.states for c in cells)

"""Finding the cells that matter, and the ways in which the rule treats some of them alike."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import log

import numpy as np

from cadsl.discovery.conditions.catalog import Catalog, make_count, make_total, name_neighborhood
from cadsl.discovery.conditions.scoring import Candidate, Conditions, Scorer
from cadsl.discovery.data.cases import Cases, Window, list_cells
from cadsl.discovery.data.contingency import count_sparsely, encode_rows, refine_codes
from cadsl.model.expr import SELF, Cell, Expr, Sum, Table, lookup
from cadsl.model.neighborhood import Neighborhood, Offset, Symmetry, list_images

SYMMETRIES: tuple[Symmetry, ...] = ("isotropic", "rotate", "mirror")
_ARRANGEMENTS = 1 << 16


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
    best = scorer.pruned(cells[:room])
    if not scorer.explains(best) and len(cells) > room:
        grown = scorer.pruned(_grow_greedily(cases, []))
        if not scorer.explains(grown) and grown.conditions:
            grown = scorer.pruned(_grow_greedily(cases, list(grown.conditions)))
        best = min(best, grown, key=lambda c: (not scorer.explains(c), c.bits))
    return best


def _grow_greedily(cases: Cases, chosen: list[Expr]) -> list[Expr]:
    """Add the cell that leaves the purest rows, until none conflict or most hold one case."""
    codes, size = encode_rows(cases, chosen)
    others: list[Expr] = [cell for cell in sort_nearest_first(cases.window) if cell not in chosen]
    for _ in range(min(len(others), 16)):
        if not _measure_impurity(cases, codes, size) or len(np.unique(codes)) > len(cases) / 4:
            break
        cell = min(
            others,
            key=lambda c: _measure_impurity(cases, *refine_codes(codes, size, cases.values(c))),
        )
        codes, size = refine_codes(codes, size, cases.values(cell))
        others.remove(cell)
        chosen.append(cell)
    return chosen


def _measure_impurity(cases: Cases, codes: np.ndarray, size: int) -> float:
    """Gini's: how many cases a guess drawn from their own row would get wrong."""
    rows, _, counts = count_sparsely(cases, codes, size)
    return round(float(counts @ (1 - counts / np.bincount(rows, counts)[rows])), 6)


def summarize_cells(scorer: Scorer, seeds: Catalog, found: Candidate) -> Iterator[Conditions]:
    """Coarser conditions over the cells of a table: sums, counts and classes of arrangements."""
    cases = scorer.cases
    around = [c for c in found.conditions if isinstance(c, Cell) and c.plane == "state"]
    around = [cell for cell in around if cell is not SELF]
    rest = tuple(c for c in found.conditions if c not in around)
    if len(around) < 2:
        return
    shape = name_neighborhood(Neighborhood.of(cell.offset for cell in around), cases.dims)
    yield from ((*rest, *conditions) for conditions in seeds.rules_over(shape))
    yield from seeds.rules_over(shape)
    yield _pool_cells(scorer, around, rest, by_sum=True)
    if cases.states > 2:
        yield _pool_cells(scorer, around, rest, by_sum=False)
    yield from ((*rest, c) for c in _classify_arrangements(cases, shape))


def _pool_cells(scorer: Scorer, cells: list[Cell], rest: Conditions, by_sum: bool) -> Conditions:
    """Cells pooled into groups, each cell joining the first group that it can."""
    cases = scorer.cases

    def conditions(groups: list[list[Cell]]) -> Conditions:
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
        now, place = scorer(conditions(groups)), groups.index([cell])
        for i in range(place):
            joined = [[*g, cell] if j == i else g for j, g in enumerate(groups) if j != place]
            then = scorer(conditions(joined))
            if then.consistent if now.consistent else then.bits < now.bits:
                groups = joined
                break
    return conditions(groups)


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


def make_arrangement_code(places: Sequence[Offset], states: int) -> Sum:
    """The cells read as the digits of one number, the first being the highest, as Wolfram does."""
    return Sum(Neighborhood.of({p: states**i for i, p in enumerate(reversed(places))}))


def decode_digits(codes: np.ndarray, length: int, states: int) -> np.ndarray:
    """The cells behind arrangement codes, as `[..., cell]`."""
    return codes[..., None] // states ** np.arange(length)[::-1] % states


@lru_cache(maxsize=64)
def make_arrangement_class(
    places: tuple[Offset, ...], symmetry: Symmetry, states: int, dims: int
) -> Expr:
    """The greatest code among the images of the arrangement of cells that a symmetry permutes."""
    cells = decode_digits(np.arange(states ** len(places)), len(places), states)
    powers = states ** np.arange(len(places))[::-1]
    orders = [[places.index(p) for p in image] for image in list_images(places, symmetry, dims)]
    greatest = np.max([cells[:, order] @ powers for order in orders], axis=0)
    return lookup(greatest.tolist(), make_arrangement_code(places, states))


def find_symmetry(condition: Expr, states: int, dims: int) -> tuple[Neighborhood, Symmetry] | None:
    """The cells and the symmetry behind a condition, if it is an `make_arrangement_class`."""
    if isinstance(condition, Table) and isinstance(code := condition.inputs[0], Sum):
        places = tuple(code.neighborhood.weights)
        for symmetry in SYMMETRIES:
            closed = all(set(image) == set(places) for image in list_images(places, symmetry, dims))
            if closed and make_arrangement_class(places, symmetry, states, dims) is condition:
                return code.neighborhood, symmetry
    return None

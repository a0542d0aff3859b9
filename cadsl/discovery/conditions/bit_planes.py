"""States that are sets of bits, as in lattice gases, where each bit follows a rule of its own.

No table over whole cells can be filled then, but each new bit reads only a few old ones.
"""

from dataclasses import replace

import numpy as np

from cadsl.discovery.conditions.catalog import Catalog
from cadsl.discovery.conditions.relevant_cells import grow_greedily
from cadsl.discovery.conditions.scoring import Scorer
from cadsl.discovery.tables.cases import Cases, find_window
from cadsl.discovery.tables.contingency import tabulate_cases
from cadsl.model.core.reduction import find_ranges, scale, test_membership
from cadsl.model.expr import Expr, apply, chain

_MOST_INPUTS = 8
"""The old bits that a new one may read. Their 256 arrangements can all be seen in a sample."""

_MOST_CELLS = 27
"""The largest window searched, which holds radius 2 in the plane and 1 in space."""


def try_bit_planes(scorer: Scorer, catalog: Catalog) -> None:
    """Score a condition for each bit of the outcome, lowest first, if all can be found."""
    cases = scorer.cases
    width = cases.states.bit_length() - 1
    if width < 2 or cases.states != 1 << width or len(cases.window) > _MOST_CELLS:
        return
    bits = [_take_bit(cell, place, width) for cell in cases.window for place in range(width)]
    found = []
    for place in range(width):
        plane = replace(cases, outcomes=cases.outcomes >> place & 1)
        if (formula := _find_formula(plane, bits)) is None:
            return
        found.append(formula)
    scorer(found)


def _take_bit(cell: Expr, place: int, width: int) -> Expr:
    shifted = apply("//", cell, 1 << place) if place else cell
    return shifted if place == width - 1 else apply("%", shifted, 2)


def _find_formula(plane: Cases, bits: list[Expr]) -> Expr | None:
    """The old bit that the new one mostly copies, flipped in the cases where it does not."""
    inputs = grow_greedily(plane, [], bits, 2 * _MOST_INPUTS)
    if tabulate_cases(plane, inputs).conflicts:
        return None
    for bit in reversed(inputs):
        others = [other for other in inputs if other is not bit]
        if not tabulate_cases(plane, others).conflicts:
            inputs = others
    if not 0 < len(inputs) <= _MOST_INPUTS:
        return None
    copied = min(inputs, key=lambda bit: np.count_nonzero(plane.evaluate(bit) != plane.outcomes))
    flipped = plane.evaluate(copied) != plane.outcomes
    if not flipped.any():
        return copied
    inputs.sort(key=lambda bit: bits.index(bit) % (plane.states.bit_length() - 1))
    code = chain("+", (scale(bit, 1 << place) for place, bit in enumerate(inputs)))
    first, *others_read = find_window(inputs, plane.dims)
    if not others_read:
        code = first
    listed = find_ranges(np.unique(plane.evaluate(code)[flipped]).tolist())
    return apply("!=", copied, test_membership(code, listed))

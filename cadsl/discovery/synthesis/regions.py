"""Writing an allocation as tests on coordinates: halves, stripes, boxes, discs and checks.

`allowed` is `[rule, t, z, y, x]` throughout, true where the data lets a site follow that rule.
"""

from collections.abc import Iterator
from itertools import combinations
from math import log2

import numpy as np

from cadsl.discovery.budget import check_time
from cadsl.discovery.mdl import OPERATOR_BITS
from cadsl.model.automaton import CaseAllocation
from cadsl.model.core.evaluate import evaluate
from cadsl.model.core.reduction import to_core
from cadsl.model.expr import Apply, Const, Coordinate, Expr, Member, apply, chain, walk
from cadsl.model.states import States

_AXES = (Coordinate("t"), Coordinate("z"), Coordinate("y"), Coordinate("x"))
_MOST_RANGES, _LONGEST_PERIOD = 3, 32
"""Past these, a test on coordinates says no more to a reader than a map does."""


def write_regions(allowed: np.ndarray) -> tuple[CaseAllocation, np.ndarray, float] | None:
    """Cases that give each site a rule allowed there, the labels that result, and their bits."""
    rules, shape = list(range(len(allowed))), allowed.shape[1:]
    labels, left = np.zeros(shape, np.intp), np.ones(shape, bool)
    cases: list[tuple[int, Expr | None]] = []
    bits = 0.0
    while len(rules) > 1:
        options = []
        for rule in rules:
            needs = left & ~allowed[[other for other in rules if other != rule]].any(axis=0)
            options += [(guard, rule) for guard in _find_guards(needs, left & ~allowed[rule])]
        if not options:
            return None
        guard, rule = min(options, key=lambda option: _count_bits(option[0], shape))
        taken = left & _holds(guard, shape)
        labels[taken], left = rule, left & ~taken
        cases.append((rule, guard))
        rules.remove(rule)
        bits += _count_bits(guard, shape)
    labels[left] = rules[0]
    return CaseAllocation((*cases, (rules[0], None))), labels, bits


def _find_guards(inside: np.ndarray, outside: np.ndarray) -> Iterator[Expr]:
    """Tests that hold at all of some sites and at none of some others."""
    if not inside.any() or not outside.any() or (inside & outside).any():
        return
    axes = [axis for axis, length in zip(_AXES, inside.shape, strict=True) if length > 1][::-1]
    for feature in (*_list_features(axes, inside.shape), *_list_distances(axes, inside)):
        if guard := _find_separating(feature, inside, outside):
            yield guard
    if guard := _find_box(axes, inside, outside):
        yield guard


def _list_features(axes: list[Coordinate], shape: tuple[int, ...]) -> Iterator[Expr]:
    periods = range(2, min(_LONGEST_PERIOD, max(shape) // 2) + 1)
    for axis in axes:
        yield axis
        yield from (apply("%", axis, period) for period in periods)
    for a, b in combinations(axes, 2):
        for diagonal in (apply("+", a, b), apply("-", a, b)):
            yield diagonal
            yield from (apply("%", diagonal, period) for period in periods)
        for side in periods:
            yield apply("%", apply("+", apply("//", a, side), apply("//", b, side)), 2)


def _list_distances(axes: list[Coordinate], inside: np.ndarray) -> Iterator[Expr]:
    """Squared distances from the middle of the grid, and from the middle of some sites."""
    if len(axes) < 2:
        return
    places = np.nonzero(inside)
    spans = [(0, length) for length in inside.shape], [(p.min(), p.max() + 1) for p in places]
    for span in spans:
        apart = [apply("-", axis, int(sum(span[_AXES.index(axis)]) // 2)) for axis in axes]
        yield chain("+", (apply("*", distance, distance) for distance in apart))


def _find_box(axes: list[Coordinate], inside: np.ndarray, outside: np.ndarray) -> Expr | None:
    """The box around some sites, widened along each axis in turn as far as the others let it."""
    places, tests = np.nonzero(inside), []
    for axis in axes:
        along = places[_AXES.index(axis)]
        tests.append(
            apply("and", apply(">=", axis, int(along.min())), apply("<=", axis, int(along.max())))
        )
    if len(axes) < 2 or (outside & _holds(chain("and", tests), inside.shape)).any():
        return None
    guards: list[Expr] = []
    for number, axis in enumerate(axes):
        rest = chain("and", [*guards, *tests[number + 1 :]], Const(1))
        blocking = outside & _holds(rest, inside.shape)
        if blocking.any() and (guard := _find_separating(axis, inside, blocking)):
            guards.append(guard)
    return chain("and", guards)


def _find_separating(feature: Expr, inside: np.ndarray, outside: np.ndarray) -> Expr | None:
    """A test for a few ranges of a feature that takes in some sites and leaves out others.

    Where the data leaves a border open, it is drawn midway.
    """
    check_time()
    values = _evaluate(feature, inside.shape)
    constant = tuple(axis for axis, length in enumerate(values.shape) if length == 1)
    wanted, unwanted = (
        np.flatnonzero(np.bincount(values[sites.any(constant, keepdims=True)] - values.min()))
        + int(values.min())
        for sites in (inside, outside)
    )
    gaps = np.searchsorted(unwanted, wanted)
    if np.isin(wanted, unwanted).any() or len(set(gaps.tolist())) > _MOST_RANGES:
        return None
    least, end = int(values.min()), int(values.max()) + 1
    ranges = []
    for gap in dict.fromkeys(gaps.tolist()):
        first, last = wanted[gaps == gap][[0, -1]].tolist()
        start = int(unwanted[gap - 1] + 1 + first) // 2 if gap else least
        stop = int(last + 1 + unwanted[gap]) // 2 if gap < len(unwanted) else end
        ranges.append((start, stop))
    match ranges:
        case [(start, stop)] if stop == start + 1:
            return apply("==", feature, start)
        case [(start, stop)] if start == least:
            return apply("<", feature, stop)
        case [(start, stop)] if stop == end:
            return apply(">=", feature, start)
    return Member(feature, tuple((Const(start), Const(stop - 1)) for start, stop in ranges))


def _evaluate(expr: Expr, shape: tuple[int, ...]) -> np.ndarray:
    """An expression of coordinates at each site, with length 1 along the axes that it ignores."""
    coordinates = dict(zip(_AXES, np.indices(shape, sparse=True), strict=True))
    return evaluate(to_core([expr], States.numbered(2), 3), coordinates.__getitem__)[0]


def _holds(guard: Expr, shape: tuple[int, ...]) -> np.ndarray:
    return _evaluate(guard, shape) != 0


def _count_bits(guard: Expr, shape: tuple[int, ...]) -> float:
    nodes = walk([guard])
    numbers = sum(isinstance(node, Const) for node in nodes)
    operators = sum(isinstance(node, Apply | Member) for node in nodes)
    return OPERATOR_BITS * operators + log2(max(shape)) * numbers

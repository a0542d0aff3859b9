"""Ways to group updates, none of which should tell anything that a true rule does not know."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np

from cadsl.discovery.checks.residuals import Residuals
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.remarks import Topic
from cadsl.discovery.tables.cases import make_box_window
from cadsl.model.neighborhood import CENTRE, Offset

_CLAUSES, _STATES, _LEVELS = 32, 8, 8
"""The most clauses, states of a cell, and levels of a count that groups tell apart."""

_VISITS = 16
"""The most steps in one state, since a cell's last exception, that groups tell apart."""

_ARRANGEMENTS = 4093
"""The groups among which the arrangements of a window are shared out: a prime."""

_MOST_GROUPS = 1 << 21
"""Tiles so many that their counts would fill the memory are left to the larger sizes."""

_TILES, _PERIODS = (1, 4, 16, 64), (1, 4, 16)
"""The sides in cells, and the lengths in steps, of the parts that are compared."""


@dataclass(frozen=True, eq=False)
class UpdateGroups:
    """A group for each update, for the check of some name, and the doubt to raise if it matters.

    `facts` go into that doubt. So does a group's first step or place, if it has a `lattice`: the
    number of groups along each axis, of which the last is that of the clauses.
    """

    check: str
    topic: Topic
    groups: np.ndarray
    facts: dict[str, Any] = field(default_factory=dict)
    lattice: tuple[int, ...] = ()


def group_by_time_and_place(
    residuals: Residuals, observations: Observations
) -> Iterator[UpdateGroups]:
    """Stretches of time and tiles of the grid, of several sizes."""
    t, *places = residuals.span.run.find_coordinates(residuals.span.times)
    steps = max(run.origin[0] + run.steps for run in observations.runs)
    shape = np.max([np.add(r.origin[1:], r.cells.shape[2:]) for r in observations.runs], axis=0)
    for length in _PERIODS:
        for kinds in (1, _CLAUSES):
            groups = residuals.pick(t // length) * kinds + residuals.clauses % kinds
            yield UpdateGroups("steps", "uneven-steps", groups, {"size": length}, (steps, kinds))
    for side in _TILES:
        tiles = tuple(-(-shape // side))
        kinds = _CLAUSES if side > 4 or prod(tiles) < _ARRANGEMENTS else 1
        if prod(tiles) * kinds > _MOST_GROUPS:
            continue
        numbers = np.ravel_multi_index([place // side for place in places], tiles, "clip")
        groups = residuals.pick(numbers) * kinds + residuals.clauses % kinds
        yield UpdateGroups("places", "uneven-places", groups, {"size": side}, (*tiles, kinds))


def group_by_surroundings(
    residuals: Residuals, observations: Observations, common: list[int]
) -> Iterator[UpdateGroups]:
    """Within each clause: by the cells around, by earlier frames, and by what neighbors did.

    `common` has the indices of the states whose shares are counted.
    """
    dims, now, after = observations.dims, residuals.get_frames(), residuals.get_frames(1)
    states = min(len(observations.states) + 1, _STATES)

    def group(check: str, topic: Topic, values: np.ndarray, **facts: Any) -> UpdateGroups:
        groups = residuals.pick(values).astype(np.intp) * _CLAUSES + residuals.clauses % _CLAUSES
        return UpdateGroups(check, topic, groups, facts)

    yield UpdateGroups("cases", "uneven-cases", _number_cases(residuals))
    t, _, y, x = residuals.span.run.find_coordinates(residuals.span.times)
    parities = (t % 2 * 4 + y % 2 * 2 + x % 2).astype(np.uint8)
    yield group("wider look", "telling-parity", parities)
    new_states = np.zeros(now.shape, np.int16)
    for cell in make_box_window(1 if dims > 1 else 4, dims):
        place, near = cell.offset[:dims], shift_frames(now, cell.offset) % states
        yield group("wider look", "telling-cell", near, cell=place)
        yield group("wider look", "telling-parity", near * 8 + parities)
        if cell.offset[::-1] < CENTRE:
            new = shift_frames(after, cell.offset) % states
            yield group("independence", "joint-changes", near * states + new, cell=place)
            new_states = (new_states * states + new) % _ARRANGEMENTS
    yield group("independence", "joint-states", new_states)
    for radius in (1, 2, 3, 4) if dims == 1 else (1,):
        codes = np.zeros(now.shape, np.int32)
        for cell in make_box_window(radius, dims):
            codes = (
                codes * len(observations.states) + shift_frames(now, cell.offset)
            ) % _ARRANGEMENTS
        yield UpdateGroups("wider look", "unused-cells", residuals.pick(codes), {"radius": radius})
    for index in common:
        state = observations.states.values[index]
        for radius in (2, 4, 8):
            levels = measure_share(now == index, radius, dims)
            yield group("wider look", "telling-count", levels, radius=radius, state=state)
        levels = measure_share(residuals.get_frames(-1) == index, 1, dims)
        yield group("memory", "telling-past", levels, steps=1)
    for back in (1, 2, 3):
        yield group("memory", "telling-past", residuals.get_frames(-back) % states, steps=back)
    yield from _group_by_exceptions(residuals, dims, states)


def _group_by_exceptions(residuals: Residuals, dims: int, states: int) -> Iterator[UpdateGroups]:
    """By where and when cells missed their likeliest state, which traces a weak hidden cause.

    Such exceptions may be few, so the groups of neighbors pool all clauses.
    """
    now, missed = residuals.get_frames(), np.zeros(residuals.complete.shape, bool)
    missed[residuals.complete] = residuals.missed
    offsets = [cell.offset for cell in make_box_window(1, dims) if cell.offset[::-1] < CENTRE]
    is_beside = np.any([shift_frames(missed, offset) for offset in offsets], axis=0)
    yield UpdateGroups(
        "independence", "joint-exceptions", residuals.pick(is_beside).astype(np.intp)
    )
    visits, waits = np.zeros((states, *now[:, 0].shape), np.intp), np.zeros(now.shape, np.intp)
    for step in range(now.shape[1]):
        is_in = np.equal.outer(range(states), now[:, step] % states)
        visits += is_in
        waits[:, step] = (visits * is_in).sum(axis=0)
        visits *= ~missed[:, step]
    groups = residuals.pick(waits.clip(0, _VISITS)) * _CLAUSES + residuals.clauses % _CLAUSES
    yield UpdateGroups("memory", "telling-wait", groups)


def list_common_states(observations: Observations) -> list[int]:
    """The indices of the three commonest states. The last of all follows from the others."""
    totals = observations.count_states()
    return np.argsort(-totals)[: min(3, len(totals) - 1)].tolist()


def _number_cases(residuals: Residuals) -> np.ndarray:
    """A group for each clause, own state and chance, which tells the points of a curve apart."""
    level = np.rint(residuals.chances.max(axis=1) * 63).astype(np.intp)[residuals.rows]
    return (level * _STATES + residuals.own % _STATES) * _CLAUSES + residuals.clauses % _CLAUSES


def shift_frames(frames: np.ndarray, offset: Offset) -> np.ndarray:
    """Each cell's neighbor. Wrapping round does no harm, since any grouping is a fair one."""
    return np.roll(frames, [-step for step in offset], (-1, -2, -3))


def measure_share(marked: np.ndarray, radius: int, dims: int) -> np.ndarray:
    """The level of the share of marked cells in a box around each cell."""
    total, steps = marked.astype(np.int32), range(-radius, radius + 1)
    for axis in range(-dims, 0):
        total = np.sum([np.roll(total, step, axis) for step in steps], axis=0, dtype=np.int32)
    return -(-total * _LEVELS // len(steps) ** dims)

"""Gaps in time: the one-step rule behind frames that lie several steps apart.

Case spaces are searched in order of size. A start is put back for each longer round, so that all
schemes and readings are tried briefly before any at length.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import log2

import numpy as np

from cadsl.discovery.budget import Budget
from cadsl.discovery.conditions.catalog import list_gap_conditions
from cadsl.discovery.conditions.scoring import Conditions
from cadsl.discovery.data.crops import insert_hidden_frames, take_excerpt
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.explanation import Explanation, Start
from cadsl.discovery.latent.case_space import CaseSpace, build_case_spaces
from cadsl.discovery.latent.light_cones import LightCones
from cadsl.discovery.revisers.gaps.enumeration import find_nearest_table
from cadsl.discovery.revisers.gaps.solutions import explain_by_fits, make_undecided
from cadsl.discovery.revisers.gaps.table_search import TableSearch, can_enumerate, search_tables
from cadsl.discovery.tables.cases import find_reach

_EFFORTS = ((700_000, 2_000_000), (700_000, 4_000_000), (6_000_000, 9_000_000))
"""For each round, the solvers' effort for one table and for all. The first round has the small
tables of radius 1, and only the simplest scheme goes on to the others, and then to all again.
Tables that are left unfinished go to the last round, at once if any fit so far.
"""

_SMALL_TABLE = 64
"""The cases up to which a table is soon ruled out."""

_CELLS = 200_000
"""The excerpt that is searched, counting its hidden frames."""

_CONVINCING_BITS = 8.0
"""What a table must save, and the lead by which it rules out another."""

_LEAST_NOISY_TARGETS = 500
"""Among fewer cells, some table comes near by luck."""


def applies(start: Start, best: Explanation | None) -> bool:
    """Where frames are steps apart, until some table fits.

    One that leaves the rim of a crop out ends only the longer rounds: another scheme may give all.
    """
    is_solved = best and best.fits and (best.is_whole or start.effort)
    return start.observations.gap > 1 and start.table is None and not is_solved


def revise(start: Start, best: Explanation | None, budget: Budget) -> Iterator[Explanation | Start]:
    """The smallest tables that fit or else, after the last round, a start for the noise reviser."""
    observations, (each, in_all) = start.observations, _EFFORTS[start.effort]
    gap, dims = observations.gap, observations.dims
    frames = insert_hidden_frames(take_excerpt(observations, max(_CELLS // gap, 1024), 3))
    options = start.hints or list_gap_conditions(
        len(frames.states), dims, None if start.effort else 1
    )
    spaces = _list_spaces(options, observations, budget)
    if start.effort < 2:
        near = [space for space in spaces if max(find_reach(space.window)) <= 1]
        small = [space for space in near if space.size <= max(_SMALL_TABLE, near[0].size)]
        spaces = [space for space in spaces if (space in small) == (start.effort == 0)]
    searches: list[TableSearch] = []
    for space in spaces:
        if searches and space.size > searches[-1].space.size and _is_won(searches):
            break
        budget.announce(f"Trying tables of {space.size} cases across the gaps")
        left = in_all - sum(search.spent for search in searches)
        searches.append(search_tables(LightCones(frames, space, gap), min(each, left), budget.rng))
    unfinished = [search for search in searches if not search.is_done]
    last, is_simplest = len(_EFFORTS) - 1, not observations.scheme.bits
    hints = tuple(it.space.conditions for it in searches if it.fits or not it.is_done)
    if start.effort < last and unfinished and any(search.fits for search in searches):
        longer = list(revise(replace(start, hints=hints, effort=last), best, budget))
        yield from longer
        if longer or not is_simplest:
            return
    if _is_won(searches):
        yield explain_by_fits(observations, searches, _CONVINCING_BITS, budget)
    elif start.effort < last and is_simplest:
        yield start
    elif start.effort < last and unfinished:
        yield replace(start, hints=hints, effort=last)
    elif is_simplest and not start.hints:
        yield make_undecided(observations, unfinished[0].space.size if unfinished else None, budget)
        yield from _guess_through_noise(start, frames, budget)


def _list_spaces(
    options: Iterable[Conditions], observations: Observations, budget: Budget
) -> list[CaseSpace]:
    """The spaces whose tables are shorter than the data and that fit its frames, smallest first."""
    most = observations.census.baseline_bits / log2(len(observations.states))
    spaces = [it for it in build_case_spaces(options, observations, budget) if it.size <= most]
    size = np.max([run.cells.shape[:1:-1] for run in observations.runs], axis=0)
    spaces = [it for it in spaces if (2 * np.array(find_reach(it.window)) <= size).all()]
    return sorted(spaces, key=lambda space: (space.size, find_reach(space.window)))


def _is_won(searches: list[TableSearch]) -> bool:
    return any(search.bits_saved >= _CONVINCING_BITS for search in searches)


def _guess_through_noise(start: Start, frames: Observations, budget: Budget) -> Iterator[Start]:
    """A start from the table that comes nearest to fitting, of those that can all be run."""
    observations, nearest = start.observations, {}
    for space in _list_spaces(
        list_gap_conditions(len(frames.states), frames.dims), observations, budget
    ):
        cones = LightCones(frames, space, observations.gap)
        if can_enumerate(cones, space.size) and len(cones.targets) >= _LEAST_NOISY_TARGETS:
            nearest[space] = find_nearest_table(cones, budget.rng)
    if nearest:
        space = min(nearest, key=lambda space: nearest[space][1] * (1 + space.size / 1000))
        weights = 0.001 + (nearest[space][0][:, None] == np.arange(space.states))
        yield replace(start, hints=(space.conditions,), table=weights)

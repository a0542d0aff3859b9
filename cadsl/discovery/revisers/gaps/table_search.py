"""The search for every table of one case space that leads across the gaps between frames.

Each table that a solver proposes is replayed, and the cells that it gets wrong become the solver's
next constraints. Once a table fits it is forbidden and the search goes on, which either proves it
unique or turns up its rivals.
"""

from dataclasses import dataclass
from math import inf, log2

import numpy as np

from cadsl.discovery.data.boundaries import INEXACT_CHOICES, choose_edges
from cadsl.discovery.data.observations import Edges, Observations
from cadsl.discovery.latent.case_space import CaseSpace
from cadsl.discovery.latent.light_cones import FREE, GapReplay, LightCones
from cadsl.discovery.remarks import Remark
from cadsl.discovery.revisers.gaps.enumeration import MOST_TABLES, Enumeration
from cadsl.discovery.revisers.gaps.sat import Cnf

_MOST_FITS = 8
"""More tables than this are not listed; the data has plainly not settled the rule."""

_SPACE_BITS = 4.0
"""Naming one of the case spaces that are searched, and the edges."""


@dataclass(frozen=True, eq=False)
class Fit:
    """A table under which the seen frames of some cones follow from one another."""

    cones: LightCones
    replay: GapReplay

    @property
    def share(self) -> float:
        """How much of the data it gives for certain, which unknown edges and holes lessen."""
        return self.replay.right / max(1, self.cones.frames.census.targets)

    @property
    def table_bits(self) -> float:
        """Stating the case space and the outcome of each case met."""
        return _SPACE_BITS + np.count_nonzero(self.replay.support) * log2(self.cones.space.states)

    @property
    def bits_saved(self) -> float:
        """How much shorter it is than the cells that it accounts for."""
        frames = self.cones.frames
        return frames.census.baseline_bits * self.share - self.table_bits - frames.scheme.bits


@dataclass(frozen=True)
class TableSearch:
    """The tables that were found to fit, and doubts of their edges.

    There may be more unless the search `is_done`, or if it was `crowded` and stopped listing them.
    `spent` is in the solvers' units of effort, each about a microsecond.
    """

    space: CaseSpace
    fits: list[Fit]
    crowded: bool
    is_done: bool
    spent: int
    doubts: tuple[Remark, ...] = ()

    @property
    def bits_saved(self) -> float:
        """The most that a fit saves."""
        return max((fit.bits_saved for fit in self.fits), default=0)


def search_tables(cones: LightCones, effort: int, rng: np.random.Generator) -> TableSearch:
    """Search within some effort: in the middle of the frames, and then out to the edges."""
    frames, space = cones.frames, cones.space
    blank = np.full(space.size, FREE)
    inner = _solve(cones, blank, effort, rng)
    if not inner.fits or None not in frames.edges:
        return inner
    tried: dict[Edges, TableSearch] = {frames.edges: inner}

    def solve(edges: Edges, tables: list[np.ndarray]) -> TableSearch:
        if edges not in tried:
            edged = LightCones(frames.with_edges(edges), space, cones.gap)
            left = effort - sum(search.spent for search in tried.values())
            tried[edges] = _join(
                [_solve(edged, table, left // len(tables), rng) for table in tables]
            )
        return tried[edges]

    def measure(view: Observations, axis: int) -> float:
        return 0 if solve(view.edges, [fit.replay.table for fit in inner.fits]).fits else inf

    if (
        inner.crowded or cones.is_chained
    ):  # the middle says too little, so all edges are supposed at once
        choices = frames.list_edges(0)[:INEXACT_CHOICES]
        found = (solve(tuple(e or edge for e in frames.edges), [blank]) for edge in choices)
        best, doubts = next((it for it in found if it.fits), inner), tuple[Remark, ...]()
    else:
        edges, doubts = choose_edges(frames, space.find_reach(frames), measure, 1)
        best = solve(edges, [fit.replay.table for fit in inner.fits])
    whole = _join(list(tried.values()))
    return TableSearch(space, best.fits, best.crowded, whole.is_done, whole.spent, doubts)


def _join(searches: list[TableSearch]) -> TableSearch:
    return TableSearch(
        searches[0].space,
        [fit for search in searches for fit in search.fits],
        any(search.crowded for search in searches),
        all(search.is_done for search in searches),
        sum(search.spent for search in searches),
    )


def can_enumerate(cones: LightCones, free: int) -> bool:
    """Whether all tables with so many cases open can be run through the cones."""
    return cones.space.states**free <= MOST_TABLES and not cones.is_chained


def _solve(
    cones: LightCones, start: np.ndarray, effort: int, rng: np.random.Generator
) -> TableSearch:
    """The fits that agree with a partial table."""
    kind = Enumeration if can_enumerate(cones, int((start == FREE).sum())) else Cnf
    solver, steps = kind(cones, start, effort), cones.graph.steps
    if cones.is_chained and len(cones.targets) and (start == FREE).all():
        solver.require(rng.permutation(cones.targets))  # replays alone may refute nothing
    found: list[Fit] = []
    while len(found) <= _MOST_FITS and (table := solver.propose()) is not None:
        replay = cones.replay(table)
        solver.effort -= len(cones.graph.outputs) // 8
        if len(replay.wrong):
            right = np.setdiff1d(cones.targets, replay.wrong, assume_unique=True)
            wrong, right = (rng.permutation(cells) for cells in (replay.wrong, right))
            earliest = [cells[np.argsort(steps[cells], kind="stable")] for cells in (wrong, right)]
            solver.require(np.concatenate(earliest))
        else:
            found.append(Fit(cones, replay))
        solver.exclude(replay.table)
    crowded = len(found) > _MOST_FITS or not any(fit.replay.right for fit in found)
    return TableSearch(
        cones.space, found, crowded and bool(found), solver.effort > 0, effort - solver.effort
    )

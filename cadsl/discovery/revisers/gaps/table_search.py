"""The hunt for every table of one layout that leads across the gaps between frames.

Each table that a solver proposes is replayed, and the cells that it gets wrong become the solver's
next constraints. Once a table fits it is forbidden and the hunt goes on, which either proves it
unique or turns up its rivals.
"""

from dataclasses import dataclass, field
from math import log2

import numpy as np

from cadsl.discovery.budget import Search
from cadsl.discovery.data.boundaries import list_edge_choices, with_edge
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.latent.case_space import CaseSpace
from cadsl.discovery.latent.factor_graph import build_factor_graph
from cadsl.discovery.revisers.gaps.enumeration import MOST_TABLES, Enumeration
from cadsl.discovery.revisers.gaps.light_cones import FREE, GapReplay, LightCones
from cadsl.discovery.revisers.gaps.sat import Formula

_MOST_FITS = 8
_LAYOUT_BITS = 4.0
"""Naming one of the layouts that are hunted, and the edges."""


@dataclass(frozen=True, eq=False)
class Fit:
    """A table under which the seen frames follow from one another, with the edges of `frames`."""

    frames: Observations
    cones: LightCones
    replay: GapReplay

    @property
    def share(self) -> float:
        """How much of the data it accounts for: cones that cross an unknown edge are left out."""
        return len(self.cones.targets) / max(1, self.frames.census.targets)

    @property
    def table_bits(self) -> float:
        """Stating the layout and the outcome of each case met."""
        return _LAYOUT_BITS + np.count_nonzero(self.replay.support) * log2(self.cones.layout.states)

    @property
    def bits_saved(self) -> float:
        """How much shorter it is than the cells that it accounts for."""
        return self.frames.census.baseline_bits * self.share - self.table_bits


@dataclass(eq=False)
class TableSearch:
    """The tables that fit `frames`, which have unseen frames in their gaps.

    There may be more than those in `fits` unless the hunt `is_done`, or if it was `crowded` and
    stopped listing them. `spent` is in the solvers' units of effort, each about a microsecond.
    """

    frames: Observations
    layout: CaseSpace
    search: Search
    fits: list[Fit] = field(default_factory=list)
    is_done: bool = False
    crowded: bool = False
    spent: int = 0

    @property
    def bits_saved(self) -> float:
        """The most that a fit saves."""
        return max((fit.bits_saved for fit in self.fits), default=0)

    def run(self, effort: int) -> None:
        """Hunt afresh within a budget: in the middle of the frames, and then out to the edges."""
        self.search.tick(f"Trying tables of {self.layout.size} cases across the gaps")
        self.is_done, limit = True, self.spent + effort
        self.fits, self.crowded = self._solve(self.frames, np.full(self.layout.size, FREE), limit)
        for axis, edge in enumerate(self.frames.edges):
            if self.fits and edge is None:
                self._try_edges(axis, limit)

    def _try_edges(self, axis: int, limit: int) -> None:
        """Carry the fits out to both ends of an axis, if any edge there suits them."""
        starts = [(fit.frames, fit.replay.table) for fit in self.fits]
        start = np.full(self.layout.size, FREE)
        is_guess = self.crowded and not self._is_small(start)
        if self.crowded:
            start = self._simplest([table for _, table in starts]) if is_guess else start
            starts = [(frames, start) for frames in dict.fromkeys(fit.frames for fit in self.fits)]
        results = [
            self._solve(with_edge(frames, axis, edge), table, limit)
            for edge in list_edge_choices(self.frames.states)
            for frames, table in starts
        ]
        if fits := [fit for found, _ in results for fit in found]:
            self.fits, self.crowded = fits, is_guess or any(crowded for _, crowded in results)

    def _is_small(self, partial: np.ndarray) -> bool:
        return self.layout.states ** int((partial == FREE).sum()) <= MOST_TABLES

    def _simplest(self, tables: list[np.ndarray]) -> np.ndarray:
        """The table of the shortest rule for the cases on which some tables agree."""
        agreed = (np.array(tables) == tables[0]).all(axis=0) & (tables[0] != FREE)
        law = self.layout.law(tables[0].clip(0), agreed.astype(int), self.search)
        return self.layout.table_of(law).argmax(axis=1)

    def _solve(self, frames: Observations, start: np.ndarray, limit: int) -> tuple[list[Fit], bool]:
        """Fits that agree with a partial table, and whether there may be too many to list."""
        cones = LightCones(
            build_factor_graph(frames, self.layout.offsets), self.layout, self.search.gap
        )
        solver = (Enumeration if self._is_small(start) else Formula)(
            cones, start, limit - self.spent
        )
        found: list[Fit] = []
        while len(found) <= _MOST_FITS and (table := solver.propose(self.search)) is not None:
            replay = cones.replay(table)
            if len(replay.wrong):
                right = np.setdiff1d(cones.targets, replay.wrong, assume_unique=True)
                solver.require(np.concatenate([self.search.rng.permutation(replay.wrong), right]))
            else:
                found.append(Fit(frames, cones, replay))
                solver.exclude(replay.table)
        self.is_done &= solver.effort > 0
        self.spent = limit - solver.effort
        return found, len(found) > _MOST_FITS or not len(cones.targets)

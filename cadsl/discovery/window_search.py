"""One rule for all cells: growing the window until its cases no longer conflict.

The search works on a sample of cases. A rule that explains the sample is put to all the data,
and the cases that it gets wrong join the sample.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from cadsl.discovery.budget import Search
from cadsl.discovery.checks.rivals import find_rivals
from cadsl.discovery.conditions.proposals import breed, breed_afresh, explore, explore_inexact
from cadsl.discovery.conditions.scoring import Conditions, Scorer
from cadsl.discovery.data.boundaries import fit_edges
from cadsl.discovery.data.cases import (
    Cases,
    Window,
    expand_weights,
    find_window,
    join_cases,
    make_box_window,
)
from cadsl.discovery.data.contingency import ContingencyTable, tabulate, tabulate_cases
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.data.sampling import find_cases_where, merge_equal_cases, sample_cases
from cadsl.discovery.explanation import Explanation, FittedRule
from cadsl.discovery.synthesis.selection import write_finalists, write_rule
from cadsl.model.automaton import Update
from cadsl.model.expr import PREVIOUS
from cadsl.model.grid import Edge

Method = Callable[[Scorer, list[Conditions]], None]

_RADII = {1: (1, 2, 3, 5, 8), 2: (1, 2, 3, 5), 3: (1, 2)}
_ROOMY_RADIUS = {1: 8, 2: 2, 3: 1}
"""The least radius of the later, dearer searches, which use one window only."""

_SAMPLE = 3000
_LARGE_SAMPLE = 40_000
_ROUNDS = 8
_HINTS = 3
_FEW_CELLS = 4096
_EDGE_BITS = 2.0


def list_radii(dims: int, search: Search) -> list[int]:
    """The radii of the windows to try, in order."""
    if search.radius is None:
        return list(_RADII[dims])
    return [*(r for r in _RADII[dims] if r < search.radius), search.radius]


class WindowSearch:
    """The search of one reading of the data through windows of growing radius.

    `hints` are the best conditions so far, best first. With `memory`, windows hold the cell's
    previous state too.
    """

    def __init__(self, observations: Observations, search: Search, memory: bool = False) -> None:
        self.observations, self.search, self.memory = observations, search, memory
        self.hints: list[Conditions] = []
        self._unconvincing: list[Explanation] = []
        self._latest: Scorer | None = None

    def window(self, radius: int) -> Window:
        """The box of a radius, but no wider than the frames."""
        size = np.max([run.cells.shape[:1:-1] for run in self.observations.runs], axis=0)
        box = make_box_window(radius, self.observations.dims)
        cells = [cell for cell in box if (2 * np.abs(cell.offset) <= size).all()]
        return (*cells, PREVIOUS) if self.memory else tuple(cells)

    def climb(self, radius: int) -> Explanation | None:
        """A convincing exact rule within a radius, if the search finds one."""
        self.search.tick(f"Searching within radius {radius}")
        method = explore if self.search.population == "seeded" else breed_afresh
        given, wrapped = self.observations, self._periodic()
        found = [self._exact(given, self._sample(given, radius), method)]
        is_crop = found[0] is not None and None in found[0].observations.edges
        if None in given.edges and (is_crop or self._inner_cells(radius) < _FEW_CELLS):
            found.append(self._exact(wrapped, self._sample(wrapped, radius), method))
        best = min(filter(None, found), key=lambda e: e.bits, default=None)
        if best is None or best.is_convincing:
            return best
        self._unconvincing.append(best)
        return None

    def best_fit(self) -> Explanation | None:
        """The shortest explanation, exact or not, from a larger sample than the climb's."""
        self.search.tick("Weighing inexact rules")
        found: list[Explanation | None] = [*self._unconvincing]
        for radius in sorted({self._roomy_radius(), self._reach()}, reverse=True):
            cases = self._sample(self._roomiest(radius), radius, _LARGE_SAMPLE)
            if len(cases) and (radius == self._reach() or self._is_ample(cases)):
                scorer = Scorer(cases, self.search)
                self._apply(explore_inexact, scorer)
                found.append(self._fit(scorer))
                break
        return min(filter(None, found), key=lambda e: e.bits, default=None)

    def evolved(self, law: FittedRule | None) -> Iterator[Explanation | None]:
        """What evolution makes of the best conditions so far: an exact rule, or a better fit.

        Cases that the best `law` so far leaves to chance get more than their share of the sample.
        """
        if not self.search.evaluations or self.search.population != "seeded":
            return
        radius, before = self._roomy_radius(), self.hints[:1]
        view = self._roomiest(radius)
        cases = self._sample(view, radius)
        if law and set(find_window(law.conditions, view.dims)) <= set(cases.window):
            hard = find_cases_where(view, cases.window, law.draws, _SAMPLE, self.search.rng)
            cases = join_cases([cases.where(~law.draws(cases)), hard])
        yield self._exact(view, cases, breed)
        if self.hints[:1] != before:
            yield self.so_far()

    def so_far(self) -> Explanation | None:
        """The law for the best conditions of the latest sample, with no more search."""
        return self._fit(self._latest) if self._latest else None

    def _reach(self) -> int:
        cells = find_window(self.hints[0], self.observations.dims) if self.hints else ()
        return max([1, *(abs(part) for cell in cells for part in cell.offset)])

    def _roomy_radius(self) -> int:
        dims = self.observations.dims
        return min(max(self._reach(), _ROOMY_RADIUS[dims]), list_radii(dims, self.search)[-1])

    def _is_ample(self, cases: Cases) -> bool:
        """Whether edges and holes have left a fair part of the data."""
        return (
            expand_weights(cases).sum() >= min(self.observations.census.targets, _LARGE_SAMPLE) / 3
        )

    def _inner_cells(self, radius: int) -> int:
        margins = np.zeros(5, int)
        margins[-self.observations.dims :] = 2 * radius
        shapes = [run.cells[:, 1:].shape for run in self.observations.runs]
        return int(np.maximum(shapes - margins, 0).prod(axis=1).sum())

    def _periodic(self) -> Observations:
        return self.observations.with_edges(edge or Edge() for edge in self.observations.edges)

    def _roomiest(self, radius: int) -> Observations:
        """The data as it is, or wrapped round if no window fits inside its frames."""
        return self.observations if self._inner_cells(radius) else self._periodic()

    def _apply(self, method: Method, scorer: Scorer) -> None:
        """Search a sample, and keep its best conditions as hints even if that is cut short."""
        try:
            method(scorer, self.hints)
        finally:
            if ranked := scorer.ranked()[:_HINTS]:
                self.hints = list(dict.fromkeys([*(c.conditions for c in ranked), *self.hints]))
                self._latest = scorer

    def _sample(self, view: Observations, radius: int, limit: int = _SAMPLE) -> Cases:
        return sample_cases(view, self.window(radius), limit, self.search.rng)

    def _exact(self, view: Observations, cases: Cases, method: Method) -> Explanation | None:
        """A rule that fits all the data, sought among cases from one view of its edges."""
        for _ in range(_ROUNDS if len(cases) else 0):
            scorer = Scorer(cases, self.search)
            self._apply(method, scorer)
            if not scorer.solved:
                break
            law, *others = write_finalists(scorer.cases, scorer.ranked())
            found = self._settled(law.tally, known=law)
            if found is not None and found.fits:
                return replace(found, rivals=find_rivals(found, others, scorer))
            view = view if found is None else found.observations
            missed = find_cases_where(view, cases.window, law.errs, _SAMPLE // 4, self.search.rng)
            if not len(missed):
                break
            cases = merge_equal_cases(join_cases([cases, missed]))
        return None

    def _fit(self, scorer: Scorer) -> Explanation | None:
        inner = tabulate_cases(scorer.cases, scorer.best.conditions)
        exact = self._settled(inner, known=write_rule(inner)) if scorer.solved else None
        return exact if exact and exact.fits else self._settled(inner)

    def _settled(
        self, inner: ContingencyTable, known: FittedRule | None = None
    ) -> Explanation | None:
        """The edges and the law that all the data gives to the conditions of a sample's tally.

        The sample's law, if `known`, stands unless there are new rows and no conflicts.
        """
        edges, doubts = fit_edges(self.observations, inner, known)
        observations = self.observations.with_edges(edges)
        whole = tabulate(observations, inner.conditions)
        if whole is None:
            return None
        stands = whole.conflicts or len(whole) == len(inner)
        law = replace(known, tally=whole) if known and stands else write_rule(whole)
        return replace(build_explanation(observations, law), doubts=tuple(doubts))


def build_explanation(observations: Observations, law: FittedRule) -> Explanation:
    """One law for all cells. Targets that its tally leaves out cost their share of the baseline."""
    census = observations.census
    left_out = census.baseline_bits * (1 - law.tally.cases / census.targets)
    if observations.scheme != "synchronous":
        law = replace(law, update=Update(observations.scheme))
    fits = not law.tally.conflicts and not law.is_random
    return Explanation(
        observations, (law,), law.model_bits + _EDGE_BITS, law.data_bits + left_out, fits
    )

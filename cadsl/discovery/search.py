"""The loop of discovery: fit the simplest explanations, and revise until one is good enough.

Clean data ends at the fit, so the revisers are imported only where they are needed.
"""

from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import filterfalse, product, tee
from math import inf
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_limits

from cadsl.discovery.budget import Budget, OutOfTime
from cadsl.discovery.checks.verdict import is_law, run_checks
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.data.windows import make_window
from cadsl.discovery.explanation import Explanation, Start
from cadsl.discovery.fitting.ranking import choose_starts, fit_best_hints
from cadsl.discovery.fitting.window_search import fits_at_a_glance, search_windows
from cadsl.discovery.layered_explanation import LayeredExplanation
from cadsl.discovery.schemes.registry import list_schemes

if TYPE_CHECKING:
    from cadsl.discovery.revisers.registry import Reviser

_WRAPPING_UP_SECONDS = 0.3
"""The time past the limit in which the best conditions so far may still be written as a rule."""


@dataclass(frozen=True)
class SearchResult:
    """The explanations that were found, best first, and whether the search ran to its end."""

    explanations: list[Explanation]
    is_complete: bool


def search_explanations(
    readings: Sequence[Observations],
    budget: Budget,
    spares: Iterable[Observations] = (),
    ceiling: float = inf,
) -> SearchResult:
    """Explain the data under any reading and scheme. Running out of time or Ctrl-C ends it early.

    `spares` are readings with time as the last axis, for when the others fail. A revision must
    take fewer bits than the `ceiling`, and an inexact one under half as many.
    The matrix products are so small that more threads would only wait for one another.
    """
    starts = [Start(it.with_scheme(scheme)) for it in readings for scheme in list_schemes(it)]
    starts.sort(key=lambda start: start.observations.scheme.bits)
    search, is_complete = _Search(starts, budget, ceiling), False
    try:
        with budget.enforce(), threadpool_limits(1, "blas"):
            search.run(spares)
        is_complete = not budget.ran_out
    except (OutOfTime, KeyboardInterrupt):
        with suppress(OutOfTime), budget.enforce(_WRAPPING_UP_SECONDS):
            if not (search.found or search.exact):
                search.add(*fit_best_hints(starts, budget))
    if search.exact and not (search.best and search.best.is_good_enough):
        search.add(search.exact)
    return SearchResult(search.found, is_complete)


@dataclass(eq=False)
class _Search:
    """The explanations `found` so far, best first.

    A convincing `exact` rule for the frames as they stand is kept apart, since a long one may be
    a way round a few misread cells. It sets the `ceiling`, as does a rule that no tree can mimic.
    """

    starts: list[Start]
    budget: Budget
    ceiling: float
    exact: Explanation | None = None
    found: list[Explanation] = field(default_factory=list)

    @property
    def best(self) -> Explanation | None:
        """The best explanation that is made of trees, which is what revisers set out from."""
        return next((it for it in self.found if it.has_trees), None)

    def add(self, *explanations: Explanation) -> None:
        self.found = sorted(dict.fromkeys([*self.found, *explanations]), key=_rank)

    def run(self, spares: Iterable[Observations]) -> None:
        if self._fit():
            return
        self.starts = choose_starts(self.starts, self.exact, self.budget)
        if self.exact and self.exact.is_final:
            self.ceiling = min(self.ceiling, self.exact.bits)
        else:
            self.add(*(it.fit for it in self.starts if it.fit and it.is_favored))
        if self.starts and not self._add_layers(None):
            self._revise_trees(spares)
            if self.best and self.ceiling == inf:
                self._add_layers(self.best)

    def _fit(self) -> bool:
        """Grow windows until a rule is `exact`, and say whether a cut or two settled it sooner.

        A rule that leaves cells out waits for the other schemes to try the same window.
        """
        for turn, (number, start) in enumerate(search_windows(self.starts, self.budget)):
            self.starts[number] = start
            if not turn and self._cut_bad_steps(start):
                return True
            if start.fit and start.fit.is_convincing and (start.fit.is_whole or not self.exact):
                self.exact = start.fit
                if start.fit.is_whole:
                    break
        return False

    def _cut_bad_steps(self, start: Start) -> bool:
        """Whether the smallest window fits all steps but one or two, and any repeats."""
        given = start.observations
        if start.fit or not start.has_signal or given.recording or given.layers or given.times:
            return False
        if not (given.has_pause or fits_at_a_glance(given, make_window(given, 1), self.budget)):
            return False
        from cadsl.discovery.recording.mending import propose_plain_cuts

        return self._mend(propose_plain_cuts(start))

    def _revise_trees(self, spares: Iterable[Observations]) -> None:
        """Exact revisions, gross faults of the recording, inexact revisions, and stray cells."""
        from cadsl.discovery.recording import mending
        from cadsl.discovery.revisers.registry import EXACT_REVISERS, INEXACT_REVISERS

        starts, budget = self.starts, self.budget
        spares, last_spares = tee(spares)
        self._offer(EXACT_REVISERS, sorted(starts, key=lambda it: it.observations.scheme.bits))
        mended = list(mending.propose_mended(starts, spares, budget)) if self._may_mend() else []
        if self._mend(filterfalse(mending.cuts_off_transient, mended)):
            return
        if self.ceiling == inf or self.exact:  # only a fit can beat a model of drivers or moves
            self._offer(INEXACT_REVISERS, [it for it in starts if it.bits <= self.ceiling / 2])
        if not self._may_mend() or self._mend(filter(mending.cuts_off_transient, mended)):
            return
        if not (self.best and self.best.fits):
            self._mend(mending.propose_last_resorts(starts, last_spares, self.best, budget), True)

    def _offer(self, revisers: Sequence["Reviser"], starts: Sequence[Start]) -> None:
        """Offer each start to some revisers, and any new start to all of them."""
        from cadsl.discovery.revisers.registry import EXACT_REVISERS, INEXACT_REVISERS

        agenda = deque(product(revisers, starts))
        while agenda:
            (reviser, start), best = agenda.popleft(), self.best
            is_exact = reviser in EXACT_REVISERS
            if best and best.is_final:
                # A rule that leaves cells out waits for the other schemes' first tries.
                if best.is_whole or not is_exact or start.effort:
                    return
                best = None
            if _is_beaten(start, best) or not reviser.applies(start, best):
                continue
            for candidate in reviser.revise(start, best, self.budget):
                if candidate is start:
                    agenda.append((reviser, replace(start, effort=start.effort + 1)))
                elif isinstance(candidate, Start):
                    agenda.extend(product(EXACT_REVISERS + INEXACT_REVISERS, [candidate]))
                elif candidate.bits < (self.ceiling if is_exact else self.ceiling / 2):
                    self.add(candidate)
                    if candidate.is_final:
                        break

    def _may_mend(self) -> bool:
        """Whether mending may help. Rules that take turns can pass off any bad step as a turn."""
        is_settled = self.best and self.best.is_good_enough and not self.best.takes_turns
        return self.starts[0].observations.gap == 1 and not is_settled

    def _mend(self, proposals: Iterable[Observations], is_last_resort: bool = False) -> bool:
        """Whether some mended frames were explained. Their trees then replace those found."""
        from cadsl.discovery.recording.mending import confirm_faults

        for mended in proposals:
            result = search_explanations([mended], self.budget, (), self.ceiling)
            with self.budget.enforce(_WRAPPING_UP_SECONDS):
                confirmed = confirm_faults(result.explanations, is_last_resort)
            if is_mended := bool(confirmed) and confirmed[0].bits < self.ceiling:
                self.found = [it for it in self.found if not it.has_trees]
                self.add(*confirmed)
            if not result.is_complete and not self.budget.ran_out:
                raise OutOfTime
            if is_mended:
                return True
        return False

    def _add_layers(self, best: Explanation | None) -> bool:
        """Offer the likeliest reading to the layered revisers, and say whether one found a law."""
        start = next((it for it in self.starts if not it.observations.scheme.bits), None)
        if start is None or start.observations.recording or start.observations.gap > 1:
            return False
        if not (start.has_signal or start.observations.layers):
            return False  # planes that are made of the frames say no more of noise than they do
        if best is not None:
            if (judgement := run_checks(best, self.budget)).is_law:
                return False
            best = replace(best, checks=judgement.checks)
        from cadsl.discovery.revisers.registry import LAYERED_REVISERS

        for reviser in (it for it in LAYERED_REVISERS if it.applies(start, best)):
            for candidate in reviser.revise(start, best, self.budget):
                assert isinstance(candidate, LayeredExplanation)
                self.add(candidate)
                if candidate.is_beyond_trees:
                    self.ceiling = min(self.ceiling, candidate.bits)
                # Until trees have been tried, a formula of neighbors alone may only mimic one.
                is_telling = best or candidate.fits or candidate.is_beyond_trees
                if is_telling and is_law(candidate, self.budget):
                    return True
        return False


def _is_beaten(start: Start, best: Explanation | None) -> bool:
    """Whether the best is good enough, has edges, and is shorter than a start is unrevised."""
    if best is None or not best.is_good_enough:
        return False
    if start.leads_to(best) or not start.is_favored:
        return True
    return best.bits <= start.bits and None not in best.observations.edges


def _rank(found: Explanation) -> tuple[bool, bool, float]:
    """The one order of explanations: by their bits, but for two kinds that come first.

    A final fit may be long only for the rim of a crop, and the bits of moves are a loose bound.
    The first frames count, since readings of the axes differ in which those are.
    """
    bits = found.bits + found.observations.census.first_frame_bits
    return not found.is_final, not found.keeps_counts, bits

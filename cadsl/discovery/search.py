"""The loop of discovery: fit the simplest explanations, and revise until one is good enough."""

from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import filterfalse, product
from math import inf
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_limits

from cadsl.discovery.budget import Budget, OutOfTime
from cadsl.discovery.checks.verdict import is_law, run_checks
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.data.sampling import sample_cases
from cadsl.discovery.data.windows import make_window
from cadsl.discovery.explanation import Explanation, Start
from cadsl.discovery.fitting.ranking import choose_reading, rank_starts
from cadsl.discovery.fitting.single_rule import SAMPLE, fit_conditions
from cadsl.discovery.fitting.window_search import (
    find_hinted_radius,
    fits_at_a_glance,
    search_windows,
)
from cadsl.discovery.schemes.registry import list_schemes
from cadsl.discovery.tables.cases import find_window
from cadsl.discovery.tables.contingency import tabulate_cases
from cadsl.model.expr import SELF

if TYPE_CHECKING:
    from cadsl.discovery.revisers.registry import Reviser

_WRAPPING_UP_SECONDS = 0.3
"""The time past the limit in which the best conditions so far may still be written as a rule."""

_QUICK_ROWS = 600
"""The largest table that can be written and read back in that time."""

_TRANSIENT_STEPS = 3
"""For so many steps, a random start still shows cases that the rest of its run may never meet."""

_NEARLY = 1.3
"""Conditions that beat a rule with moves by more than this factor may lead to an exact rule."""

_PLAINLY_SHORT_BITS = 200.0
"""An exact explanation this short is taken without weighing inexact ones."""


@dataclass(frozen=True)
class SearchResult:
    """The explanations that were found, best first, and whether the search ran to its end."""

    explanations: list[Explanation]
    is_complete: bool


def search_explanations(
    readings: Sequence[Observations],
    budget: Budget,
    spares: Iterable[Observations] = (),
    is_exact_only: bool = False,
) -> SearchResult:
    """Explain the data under any reading and scheme. Running out of time or Ctrl-C ends it early.

    `spares` are readings with time as the last axis, for when the others fail. With
    `is_exact_only`, no inexact tree is sought.
    The matrix products are so small that more threads would only wait for one another.
    """
    starts = [Start(it.with_scheme(scheme)) for it in readings for scheme in list_schemes(it)]
    starts.sort(key=lambda start: start.observations.scheme.bits)
    found: list[Explanation] = []
    layered: list[Explanation] = []
    exact, is_complete = None, False
    try:
        with budget.enforce(), threadpool_limits(1, "blas"):
            exact = _fit(starts, found, budget)
            if found:
                return SearchResult(found, not budget.ran_out)
            ceiling = exact.bits if exact and exact.is_final else inf
            chosen = _choose_starts(starts, exact, found, budget)
            if not _add_layers(chosen, None, layered, budget):
                is_exact_only |= any(_is_past_trees(it, chosen) for it in layered)
                _mend_and_revise(chosen, spares, found, ceiling, budget, is_exact_only)
                if found and ceiling == inf:
                    _add_layers(chosen, found[0], layered, budget)
            if layered and (found or exact):
                found = [*layered, *(found or filter(None, [exact]))]
                found.sort(key=lambda it: (not is_law(it, budget), not _keeps_counts(it), it.bits))
                exact, layered = None, []
        is_complete = not budget.ran_out
    except (OutOfTime, KeyboardInterrupt):
        with suppress(OutOfTime), budget.enforce(_WRAPPING_UP_SECONDS):
            found = found if found or exact or layered else _wrap_up(starts, budget)
    if exact and exact not in found and not (found and found[0].is_good_enough):
        found.insert(0, exact)
    if layered:
        found = sorted([*layered, *found], key=_order)
    return SearchResult(found, is_complete)


def _fit(starts: list[Start], found: list[Explanation], budget: Budget) -> Explanation | None:
    """The first convincing exact rule, if there is one. `starts` are kept up to date.

    A rule that leaves cells out waits for the other schemes to try the same window. If the first
    window fails at just a step or two, the explanations of the other steps are put in `found`.
    """
    partial = None
    if starts[0].observations.gap > 1:
        return None
    for turn, (number, start) in enumerate(search_windows(starts, budget)):
        starts[number] = start
        if not turn and _search_plain_cuts(start, found, budget):
            return None
        if start.fit and start.fit.is_convincing:
            if start.fit.is_whole:
                return start.fit
            partial = partial or start.fit
    return partial


def _search_plain_cuts(start: Start, found: list[Explanation], budget: Budget) -> bool:
    """Whether a rule that fits the first steps, but not all, is explained by a cut or two."""
    given = start.observations
    if start.fit or not start.has_signal or given.recording or given.layers or given.times:
        return False
    if not fits_at_a_glance(given, make_window(given, 1), budget):
        return False
    from cadsl.discovery.recording.mending import propose_plain_cuts

    proposals = filterfalse(_cuts_off_transient, propose_plain_cuts(start))
    return _search_mended(proposals, False, found, inf, budget)


def _choose_starts(
    starts: list[Start], exact: Explanation | None, found: list[Explanation], budget: Budget
) -> list[Start]:
    """The starts to revise, in order. Fits that the revisers have to beat are put in `found`."""
    if starts[0].observations.gap > 1:
        return starts
    if exact is None:
        ranked = rank_starts(starts, budget)
        found += sorted((it.fit for it in ranked if it.fit and it.is_favored), key=_order)
        return ranked
    if not exact.is_final:
        found.append(exact)
        return [start for start in starts if start.leads_to(exact)]
    # A long rule, a crop or a first step left out may be a way round misread cells or a mixture.
    is_evasive = exact.observations.scheme.bits > 0 and not exact.is_whole
    if exact.bits < _PLAINLY_SHORT_BITS and not is_evasive:
        return []
    cells = exact.observations.runs[0].cells
    alike = [start for start in starts if start.observations.runs[0].cells is cells]
    return [it for it in rank_starts(alike, budget) if is_evasive or it.bits < exact.bits / 2]


def _add_layers(
    starts: list[Start], best: Explanation | None, layered: list[Explanation], budget: Budget
) -> bool:
    """Offer the likeliest reading to the layered revisers, and say whether one found a law."""
    start = next((it for it in starts if not it.observations.scheme.bits), None)
    if start is None or start.observations.recording or start.observations.gap > 1:
        return False
    if not (start.has_signal or start.observations.layers):
        return False  # planes that are made of the frames say no more of noise than the frames do
    from cadsl.discovery.revisers.registry import LAYERED_REVISERS

    if best is not None:
        if is_law(best, budget):
            return False
        best = replace(best, checks=run_checks(best, budget).checks)
    for reviser in LAYERED_REVISERS:
        for candidate in (
            reviser.revise(start, best, budget) if reviser.applies(start, best) else ()
        ):
            assert isinstance(candidate, Explanation)
            layered.append(candidate)
            # Until trees have been tried, a formula of neighbors alone may only mimic one.
            is_telling = best or _keeps_counts(candidate) or _is_past_trees(candidate, starts)
            if is_telling and is_law(candidate, budget):
                return True
    return False


def _is_past_trees(found: Explanation, starts: list[Start]) -> bool:
    """Whether layers, dates or moves have proved to matter. No random tree can heed them."""
    if _keeps_counts(found) and not found.fits:
        return all(found.bits < _NEARLY * start.bits for start in starts)
    return bool(found.observations.times) or any(it.is_given for it in found.automaton.layers)


def _keeps_counts(found: Explanation) -> bool:
    """Whether it fits or has moves, and beats no rule. A rule that loses particles is no rival."""
    has_moves = any(clause.partner for rule in found.automaton.rules for clause in rule.clauses)
    return (found.fits or has_moves) and found.bits < found.observations.census.baseline_bits


def _mend_and_revise(
    starts: list[Start],
    spares: Iterable[Observations],
    found: list[Explanation],
    ceiling: float,
    budget: Budget,
    is_exact_only: bool,
) -> None:
    """Try exact revisions, gross faults of the recording, inexact revisions, and stray cells."""
    if not starts:
        return  # clean data needs none of these imports
    from cadsl.discovery.recording import mending
    from cadsl.discovery.revisers.registry import EXACT_REVISERS, INEXACT_REVISERS

    def is_open() -> bool:
        """Whether mending may help. Rules that take turns can pass off any bad step as a turn."""
        is_settled = found and found[0].is_good_enough and not found[0].takes_turns
        return starts[0].observations.gap == 1 and not is_settled

    def search_mended(proposals: Iterable[Observations], is_last_resort: bool) -> bool:
        return is_open() and _search_mended(
            proposals, is_last_resort, found, ceiling, budget, is_exact_only
        )

    simplest_first = sorted(starts, key=lambda start: start.observations.scheme.bits)
    _revise(product(EXACT_REVISERS, simplest_first), found, ceiling, budget)
    proposals = list(mending.propose_mended(starts, spares, budget)) if is_open() else []
    if search_mended([it for it in proposals if not _cuts_off_transient(it)], False):
        return
    if is_exact_only:
        return
    hopeful = [start for start in starts if start.bits <= ceiling / 2]
    _revise(product(INEXACT_REVISERS, hopeful), found, ceiling, budget)
    best = next(iter(found), None)
    is_mended = search_mended(filter(_cuts_off_transient, proposals), False)
    if not is_mended and not (best and best.fits):
        search_mended(mending.propose_last_resorts(starts, best, budget), True)


def _search_mended(
    proposals: Iterable[Observations],
    is_last_resort: bool,
    found: list[Explanation],
    ceiling: float,
    budget: Budget,
    is_exact_only: bool = False,
) -> bool:
    """Whether some mended frames were explained. Their explanations then replace `found`."""
    from cadsl.discovery.recording.mending import confirm_faults

    for mended in proposals:
        result = search_explanations([mended], budget, (), is_exact_only)
        with budget.enforce(_WRAPPING_UP_SECONDS):
            confirmed = confirm_faults(result.explanations, is_last_resort)
        if is_mended := bool(confirmed) and confirmed[0].bits < ceiling:
            found[:] = confirmed
        if not result.is_complete and not budget.ran_out:
            raise OutOfTime
        if is_mended:
            return True
    return False


def _cuts_off_transient(mended: Observations) -> bool:
    """Whether all faults lie in the first steps, which a table of the settled run may not suit."""
    faults = mended.recording.faults if mended.recording else ()
    return all(0 < max(fault.frames, default=0) <= _TRANSIENT_STEPS for fault in faults)


def _revise(
    offers: Iterable[tuple["Reviser", Start]],
    found: list[Explanation],
    ceiling: float,
    budget: Budget,
) -> None:
    """Offer starts to revisers, and any new start to all of them. What they find joins `found`.

    Below the `ceiling` of an exact rule's bits, only a clear gain makes an inexact one worthwhile.
    """
    from cadsl.discovery.revisers.registry import EXACT_REVISERS, INEXACT_REVISERS

    agenda = deque(offers)
    while agenda:
        (reviser, start), best = agenda.popleft(), next(iter(found), None)
        if best and best.is_final:
            # A rule that leaves cells out waits for the other schemes' first tries.
            if best.is_whole or reviser not in EXACT_REVISERS or start.effort:
                return
            best = None
        if _is_beaten(start, best) or not reviser.applies(start, best):
            continue
        for candidate in reviser.revise(start, best, budget):
            if isinstance(candidate, Start):
                agenda.extend((other, candidate) for other in EXACT_REVISERS + INEXACT_REVISERS)
            elif candidate.bits < (ceiling if reviser in EXACT_REVISERS else ceiling / 2):
                found.append(candidate)
                found.sort(key=_order)
                if candidate.is_final:
                    break


def _is_beaten(start: Start, best: Explanation | None) -> bool:
    """Whether the best is good enough, has edges, and is shorter than a start is unrevised."""
    if best is None or not best.is_good_enough:
        return False
    if start.leads_to(best) or not start.is_favored:
        return True
    return best.bits <= start.bits and None not in best.observations.edges


def _order(found: Explanation) -> tuple[bool, float]:
    """The bits count the first frames, since readings of the axes differ in which those are.

    A final fit comes first even so: it may be long only for the cells at the edge of a crop.
    """
    return not found.is_final, found.bits + found.observations.census.first_frame_bits


def _wrap_up(starts: list[Start], budget: Budget) -> list[Explanation]:
    """The rule for the best conditions so far, with no more search."""
    hinted = [start for start in starts if start.hints and not start.observations.scheme.bits]
    if not hinted:
        return []
    start = hinted[choose_reading([[it] for it in hinted])]
    view = start.observations.wrap()
    cases = sample_cases(view, make_window(view, find_hinted_radius(start)), SAMPLE, budget.rng)
    for hint in (*start.hints[:3], (SELF,)):
        is_read = len(cases) and set(find_window(hint, view.dims)) <= set(cases.window)
        if is_read and len(tabulate_cases(cases, hint)) <= _QUICK_ROWS:
            found = fit_conditions(replace(start, hints=(hint,)), cases)
            return [found] if found else []
    return []

"""The ways to mend a recording, and the test of whether the rule then found bears one out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from math import inf

from cadsl.discovery.budget import Budget
from cadsl.discovery.checks.verdict import is_plainly_random, passes_for_chance
from cadsl.discovery.data.faults import Fault
from cadsl.discovery.data.observations import Observations, Recording
from cadsl.discovery.data.windows import make_window
from cadsl.discovery.explanation import Explanation, Start
from cadsl.discovery.fitting.ranking import rank_starts
from cadsl.discovery.recording.naming import name_breaks
from cadsl.discovery.recording.set_cells import excuse_set_cells
from cadsl.discovery.recording.stuck import hide_steady_pixels, narrow_stuck
from cadsl.discovery.recording.timeline import mend_timeline
from cadsl.discovery.schemes.registry import list_schemes

_MOST_CUTS = 1 / 3
"""With a greater share of its steps unexplained, a recording is no run of the rule."""

_TURNED_LEAD = 0.1
"""The share of its baseline by which a reading with time last must lead, to be tried at once."""

_LEAST_CLEAN = 1 / 4
"""The share of steps that must have no error, for single errors to be blamed on the recording."""

_PLAIN_CUTS, _STEPS_PER_CUT = 2, 12
"""So few bad steps among so many good ones are not the work of a wider window or another scheme."""

_FEW = 3
"""Errors at more places and more steps than these are chance, or a fault of the rule."""

_TRANSIENT_STEPS = 3
"""For so many steps, a random start still shows cases that the rest of its run may never meet."""


def propose_plain_cuts(start: Start) -> Iterator[Observations]:
    """A recording less its repeats and a step or two, if one table of radius 1 fits the rest."""
    whole = replace(start, hints=(make_window(start.observations, 1),))
    for mended in _propose_timeline([whole], is_last_resort=False):
        assert mended.recording is not None
        faults, errors = mended.recording.faults, mended.recording.errors
        wrong, breaks = len(errors) - errors.count(0), sum(it.kind != "repeat" for it in faults)
        is_few = breaks <= min(_PLAIN_CUTS, len(errors) / _STEPS_PER_CUT)
        if wrong <= breaks and is_few and not cuts_off_transient(mended):
            yield mended


def propose_mended(
    starts: Sequence[Start], spares: Iterable[Observations], budget: Budget
) -> Iterator[Observations]:
    """Mended observations that are worth a search before any inexact reviser is tried."""
    budget.announce("Looking for faults of the recording")
    yield from _propose_turned(starts, spares, budget, is_last_resort=False)
    yield from _propose_timeline(starts, is_last_resort=False)


def propose_last_resorts(
    starts: Sequence[Start],
    spares: Iterable[Observations],
    best: Explanation | None,
    budget: Budget,
) -> Iterator[Observations]:
    """Observations with single errors blamed on the recording, since no reviser explains them."""
    if best and (hidden := hide_steady_pixels(best)):
        yield hidden
    if best and (excused := excuse_set_cells(best, budget)):
        yield excused
    if not is_plainly_random(best):
        yield from _propose_timeline(starts, is_last_resort=True)
    if best and not passes_for_chance(best, budget):
        yield from _propose_turned(starts, spares, budget, is_last_resort=True)


def cuts_off_transient(mended: Observations) -> bool:
    """Whether all faults lie in the first steps, which a table of the settled run may not suit."""
    faults = mended.recording.faults if mended.recording else ()
    return all(0 < max(fault.frames, default=0) <= _TRANSIENT_STEPS for fault in faults)


def _propose_turned(
    starts: Sequence[Start], spares: Iterable[Observations], budget: Budget, is_last_resort: bool
) -> Iterator[Observations]:
    """The readings with time as the last axis that beat all the others.

    One that pools runs of several densities has a long baseline, so its bits must be fewer as well.
    As a last resort any lead will do, but only a synchronous one: a sweep gains from mere clumps.
    """
    lead, kept = (0, slice(1)) if is_last_resort else (_TURNED_LEAD, slice(None))
    starts = sorted(starts, key=lambda it: it.observations.scheme.bits)[kept]
    least, shortest = min(map(_measure_share, starts)), min(it.total_bits for it in starts)
    for spare in spares if lead < least < inf else ():
        turned = [Start(spare.with_scheme(it)) for it in list_schemes(spare)[kept]]
        first = rank_starts(turned, budget)[0]
        if _measure_share(first) < least - lead and first.total_bits < shortest:
            yield replace(spare, recording=Recording(spare, (Fault("time-last"),)))


def _measure_share(start: Start) -> float:
    """What the best conditions leave of the baseline, which itself differs between readings."""
    return start.bits / max(start.observations.census.baseline_bits, 1)


def _propose_timeline(starts: Sequence[Start], is_last_resort: bool) -> Iterator[Observations]:
    runs, earlier = starts[0].observations.runs, starts[0].observations.recording
    if earlier and earlier.has_breaks and not is_last_resort:
        return
    alike = [start for start in starts if start.observations.runs is runs and start.hints]
    if alike and (mended := mend_timeline(alike, is_last_resort)) and (now := mended.recording):
        is_new = len(now.faults) > len(earlier.faults if earlier else ())
        is_clean = now.errors.count(0) > _LEAST_CLEAN * len(now.errors)
        if is_new and (is_clean or not is_last_resort):
            yield mended


def _are_few(faults: Sequence[Fault], steps: int) -> bool:
    """Whether the errors of a deterministic rule lie at few steps or few places, or come in bursts.

    Chance that set several cells at a time would spare hardly any step.
    """
    bursts = [fault.cells for fault in faults if fault.kind == "set"]
    is_bursty = 2 * len(bursts) <= sum(map(len, bursts)) and len(bursts) <= _MOST_CUTS * steps
    is_placed = len({place for cells in bursts for place in cells}) <= _FEW
    breaks = sum(fault.kind in ("cut", "break") for fault in faults)
    return breaks + (0 if is_placed or is_bursty else len(bursts)) <= max(_FEW, steps / 10)


def confirm_faults(explanations: list[Explanation], is_last_resort: bool) -> list[Explanation]:
    """The explanations of mended frames with their faults named, or none if those are no faults.

    Several pairs that follow a table of their own are the work of a second rule.
    """
    if not explanations:
        return []
    best, recording = explanations[0], explanations[0].observations.recording
    assert recording is not None
    if best.bits >= best.observations.census.baseline_bits or not best.settled:
        return []
    faults = tuple(name_breaks(best, recording))
    cuts, lawful = (sum(fault.kind == kind for fault in faults) for kind in ("cut", "break"))
    if lawful > max(1, cuts) or cuts + lawful > _MOST_CUTS * len(recording.errors):
        return []
    if not (best.is_good_enough or best.is_convincing) and (is_last_resort or recording.lasting):
        return []
    if is_last_resort and not _are_few(faults, len(recording.errors)):
        return []
    has_set = any(fault.kind == "set" for fault in recording.faults)
    if is_last_resort and best.noise and not (recording.lasting or has_set):
        return []
    faults = tuple(narrow_stuck(best, it) if it.kind == "stuck" else it for it in faults)
    if any(fault.kind == "stuck" and not fault.cells for fault in faults):
        return []
    if best.is_random:  # chance leaves no way to tell a cut from a gap
        faults = tuple(replace(it, kind="break") if it.kind == "cut" else it for it in faults)
    named = replace(recording, faults=faults)
    return [
        replace(found, observations=replace(found.observations, recording=named))
        for found in explanations
        if found.observations.recording is recording
    ]

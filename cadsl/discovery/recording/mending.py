"""The ways to mend a recording, and the test of whether the rule then found bears one out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from cadsl.discovery.budget import Budget
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.explanation import Explanation, Start
from cadsl.discovery.recording.naming import name_breaks
from cadsl.discovery.recording.timeline import mend_timeline

_MOST_CUTS = 1 / 3
"""With a greater share of its steps unexplained, a recording is no run of the rule."""

_MOST_SETTINGS = 3
"""Errors at more steps than these, or than a tenth of all, are chance or a fault of the rule."""


def propose_mended(
    starts: Sequence[Start], is_last_resort: bool, budget: Budget
) -> Iterator[Observations]:
    """Mended observations that are worth a search of their own.

    The last resort is to blame single errors on the recording, once no reviser has explained them.
    """
    budget.announce("Looking for faults of the recording")
    likely = [start for start in starts if start.is_favored and start.hints]
    recording = starts[0].observations.recording
    before = len(recording.faults) if recording else 0
    if likely and (mended := mend_timeline(likely, is_last_resort)):
        assert mended.recording is not None
        added, steps = len(mended.recording.faults) - before, len(mended.recording.errors)
        if is_last_resort:
            is_due = 0 < added <= max(_MOST_SETTINGS, steps / 10)
        else:
            is_due = added > 0 and not (recording and recording.has_breaks)
        if is_due:
            yield mended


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
    if is_last_resort and not best.is_convincing:
        return []
    named = replace(recording, faults=faults)
    return [
        replace(found, observations=replace(found.observations, recording=named))
        for found in explanations
        if found.observations.recording is recording
    ]

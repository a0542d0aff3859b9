"""Whether rules that take turns in time follow a law, or only replay the data."""

from collections.abc import Iterator

import numpy as np

from cadsl.discovery.budget import Budget
from cadsl.discovery.checks.residuals import list_allocated
from cadsl.discovery.data.windows import StepSpan
from cadsl.discovery.explanation import Explanation
from cadsl.discovery.remarks import Check, Remark, remark

_CYCLES = 3
"""How often the turns must be seen to come round."""


def check_allocation(found: Explanation, budget: Budget) -> Iterator[Check]:
    """A schedule says something of later steps only if it repeats, and is never broken off."""
    if found.allocation is None:
        return
    run = max(found.observations.runs, key=lambda run: run.steps)
    turns = list_allocated(found, StepSpan(run, slice(0, 1), slice(0, run.steps)))[0, :, 0, 0, 0]
    switches = np.flatnonzero(np.diff(turns))
    if len(switches):
        periods = range(2, len(turns) // _CYCLES + 1)
        repeats = any(np.array_equal(turns[period:], turns[:-period]) for period in periods)
        recording = found.observations.recording
        is_broken = recording is not None and any(it.kind == "break" for it in recording.faults)
        doubt = remark("replayed-turns", step=run.origin[0] + int(switches[0]) + 2)
        yield Check("schedule", None if repeats and not is_broken else doubt)


def doubt_schedule(found: Explanation) -> Remark | None:
    """In a single run, a feedback that has fallen into a cycle looks like a clock."""
    is_alone = len(found.observations.as_given.list_samples()) == 1
    return remark("one-schedule") if found.takes_turns and is_alone else None

"""Cells that were set from outside, in frames that are misread as well."""

from dataclasses import replace

import numpy as np

from cadsl.discovery.budget import Budget
from cadsl.discovery.checks.residuals import read_residuals
from cadsl.discovery.data.faults import Fault, list_places
from cadsl.discovery.data.observations import Observations, Recording
from cadsl.discovery.explanation import Explanation
from cadsl.discovery.latent.case_space import build_case_spaces
from cadsl.discovery.latent.denoising import denoise

_SOFTNESS = 3e-4
"""The chance of an exception while true frames are inferred: about that of two misread cells."""

_DRIVEN = 4
"""A place with so many exceptions is taken to be set at every step, since noise hides some."""

_MOST_CELLS, _MOST_SET = 300_000, 0.01
"""The most cells that are inferred for this, and the greatest share of them that may be set."""


def excuse_set_cells(found: Explanation, budget: Budget) -> Observations | None:
    """The observations with the updates left out that a noisy rule fails for, if they are few.

    A misread cell leaves no trace, but the next frame follows from one that was set.
    """
    observations = found.observations
    table = found.rules[0].table
    has_exceptions = table.conflicts <= _MOST_SET * table.cases if found.is_random else found.failed
    is_suspect = found.noise and has_exceptions and not found.allocation
    if not is_suspect or observations.census.targets > _MOST_CELLS:
        return None
    recording = observations.recording or Recording(observations, ())
    if any(fault.kind == "set" for fault in recording.faults):
        return None
    samples = observations.list_samples()
    marks = _mark_exceptions(replace(found, observations=observations.with_runs(samples)), budget)
    if not 0 < sum(it.sum() for it in marks) <= _MOST_SET * observations.census.targets:
        return None
    sources = recording.sources or [(n, np.arange(it.steps + 1)) for n, it in enumerate(samples)]
    faults = [
        Fault(
            "set",
            run,
            (*frames[t - 1 : t + 1].tolist(),),
            1,
            (),
            list_places(cells, observations.dims),
        )
        for (run, frames), marked in zip(sources, marks, strict=True)
        for t, cells in enumerate(marked)
        if cells.any()
    ]
    runs = []
    for sample, marked in zip(samples, marks, strict=True):
        excused = marked | (marked.sum(axis=0) >= _DRIVEN)
        runs.append(replace(sample, chosen=~excused[None]))
    errors = recording.errors or (
        *np.concatenate([it[1:].mean(axis=(1, 2, 3)) for it in marks]).tolist(),
    )
    mended = Recording(recording.given, (*recording.faults, *faults), (*sources,), errors)
    return replace(recording.given, runs=tuple(runs), recording=mended)


def _mark_exceptions(found: Explanation, budget: Budget) -> list[np.ndarray]:
    """For each single run, the cells `[t, z, y, x]` whose likeliest true state defies the rule."""
    observations, (fitted,) = found.observations, found.rules
    marks = [np.zeros(run.cells.shape[1:], bool) for run in observations.runs]
    for space in build_case_spaces([fitted.conditions], observations, budget):
        table = space.tabulate_rule(fitted).round() + _SOFTNESS
        clean = denoise(observations, space, table, found.noise)
        for residuals in read_residuals(replace(found, observations=clean)):
            span = residuals.span
            later = marks[clean.runs.index(span.run)][1:][span.times]
            later[residuals.complete[0]] = residuals.missed
    return marks

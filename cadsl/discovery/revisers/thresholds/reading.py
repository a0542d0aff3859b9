"""Cases with planes: all of them, or a sample."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from math import prod

import numpy as np

from cadsl.discovery.data.observations import Observations
from cadsl.discovery.data.planes import compute_planes
from cadsl.discovery.data.windows import StepSpan, make_window, read_slab, split_spans
from cadsl.discovery.revisers.thresholds.planes import Plane, Timer
from cadsl.discovery.synthesis.fitted_rule import FittedRule
from cadsl.discovery.tables.cases import Cases, Window, find_window, join_cases
from cadsl.discovery.tables.contingency import ContingencyTable, merge_tables, tabulate_slab
from cadsl.model.expr import SELF, Aggregate, Expr, Reduce

_SPANS, _SPAN_CELLS, _SAMPLE, _MISSES = 8, 1 << 14, 10_000, 500
"""These bound the cost of a sample, and of each addition to it, whatever the size of the data."""


def read_cases(
    observations: Observations, span: StepSpan, window: Window, planes: Sequence[Plane]
) -> tuple[Cases, np.ndarray]:
    """As `read_slab`, with planes. A case is complete only if its timers are known."""
    cases, complete = read_slab(observations, span, window)
    timers = [it for it in planes if isinstance(it, Timer)]
    values = {it.expr: it.count_waits(span) for it in timers}
    for timer in timers:
        complete &= timer.mark_known(values[timer.expr], span.times)
    others = [it.expr for it in planes if it not in timers]
    for expr, plane in compute_planes(observations, span, others):
        values[expr] = _compact(expr, plane)
    return replace(cases, planes={it.read: values[it.expr] for it in planes}), complete


def _compact(expr: Expr, plane: np.ndarray) -> np.ndarray:
    """A slope as bytes, and a density as one number for each frame, since many are kept."""
    if isinstance(expr, Aggregate):
        return np.broadcast_to(plane[..., :1, :1, :1].copy(), plane.shape)
    return plane.astype(np.uint8) if isinstance(expr, Reduce) else plane


def read_all_cases(
    observations: Observations,
    conditions: Sequence[Expr],
    planes: Sequence[Plane],
    spans: Sequence[StepSpan] = (),
) -> Iterator[tuple[StepSpan, Cases, np.ndarray]]:
    """`read_cases` for what some conditions need, in some spans or else in all."""
    window = find_window([SELF, *conditions], observations.dims)
    for span in spans or split_spans(observations):
        yield span, *read_cases(observations, span, window, planes)


def tabulate_planes(
    observations: Observations,
    conditions: Sequence[Expr],
    planes: Sequence[Plane],
    spans: Sequence[StepSpan] = (),
) -> ContingencyTable | None:
    """The table of the complete cases, or None if there is none."""
    slabs = read_all_cases(observations, conditions, planes, spans)
    parts = [tabulate_slab(cases, ok, conditions) for _, cases, ok in slabs if ok.any()]
    return merge_tables(parts) if parts else None


def choose_spans(observations: Observations) -> list[StepSpan]:
    """A few short spans from all along the runs, the early ones most densely."""
    spans = []
    for run in observations.runs:
        frames = max(1, _SPAN_CELLS // prod(run.cells.shape[2:]))
        for t, s in product(range(0, run.steps, frames), range(len(run.cells))):
            spans.append(StepSpan(run, slice(s, s + 1), slice(t, min(t + frames, run.steps))))
    spans.sort(key=lambda span: span.times.start)
    room = int(np.clip(2 * _SPANS * _SPAN_CELLS // spans[0].run.cells[0, 0].size, 3, _SPANS))
    if len(spans) <= room:
        return spans
    return [spans[i + round((len(spans) - room) * (i / (room - 1)) ** 2)] for i in range(room)]


def draw_cases(
    observations: Observations,
    window: Window,
    planes: Sequence[Plane],
    is_even: bool,
    rng: np.random.Generator,
) -> Cases:
    """A sample of cases. Unless it `is_even`, fronts and changes get a third each, however rare."""
    slabs = [read_cases(observations, span, window, planes) for span in choose_spans(observations)]
    strata, near = [], make_window(observations, 1)
    for cases, complete in slabs:
        own, at_front = cases.columns[SELF], np.zeros(complete.shape, bool)
        for cell in near:
            at_front |= cases.columns[cell] != own
        masks = [complete, complete & at_front, complete & (cases.outcomes != own)]
        strata.append([np.flatnonzero(mask) for mask in masks[: 1 if is_even else 3]])
    sizes = np.sum([list(map(len, places)) for places in strata], axis=0)
    rates = np.minimum(1, _SAMPLE / len(sizes) / np.maximum(sizes, 1))
    parts = []
    for (cases, _), places in zip(slabs, strata, strict=True):
        pairs = zip(places, rates, strict=True)
        drawn = [rng.choice(it, round(len(it) * rate), replace=False) for it, rate in pairs]
        parts.append(cases.gather(np.unique(np.concatenate(drawn))))
    return join_cases(parts)


def find_misses(
    observations: Observations,
    fitted: FittedRule,
    used: Sequence[Plane],
    window: Window,
    planes: Sequence[Plane],
    rng: np.random.Generator,
) -> list[Cases]:
    """Some cases that a rule on the `used` planes gets wrong, with a window and other planes.

    Only the cells that the rule reads need have been seen.
    """
    parts: list[Cases] = []
    for span, cases, complete in read_all_cases(observations, fitted.conditions, used):
        if len(wrong := np.flatnonzero(complete & fitted.find_errors(cases))):
            drawn = rng.choice(wrong, min(len(wrong), _MISSES), replace=False)
            parts.append(read_cases(observations, span, window, planes)[0].gather(drawn))
        if sum(map(len, parts)) >= _MISSES:
            break
    return parts

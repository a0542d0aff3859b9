"""A sweep's measures read back from its store: as CSV, as arrays, and as means over samples."""

import csv
from collections.abc import Iterator
from itertools import product
from typing import TextIO

import numpy as np

from cadsl.sweeps.plan import SAMPLE, Label, SweepPlan, SweepTask
from cadsl.sweeps.store import Store

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _read_measures(plan: SweepPlan, store: Store) -> Iterator[tuple[SweepTask, np.ndarray]]:
    """Each task with its values, `[measure, run]`."""
    variables = [variable for variable in plan.variables if variable.name in plan.measures]
    for task in plan.tasks() if variables else ():
        yield task, np.array([store.read(task, variable) for variable in variables])


def write_csv(file: TextIO, plan: SweepPlan, store: Store) -> None:
    """A row for each run: its labels, its sample number and its measures, empty if undefined."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow([*plan.axes, SAMPLE, *plan.measures])
    for task, values in _read_measures(plan, store):
        parts = zip(plan.axes.values(), task.where, strict=True)
        labels = product(*(map(_escape_formula, axis[part]) for axis, part in parts), task.samples)
        figures = zip(*(map(format_figure, column) for column in values.tolist()), strict=True)
        writer.writerows(map(tuple.__add__, labels, figures))


def _escape_formula(label: Label) -> Label:
    """A spreadsheet would run a text that starts like a formula."""
    return f"'{label}" if isinstance(label, str) and label.startswith(_FORMULA_STARTS) else label


def format_figure(value: float) -> str:
    """A number for CSV: exact, with no needless point, and empty if it is undefined."""
    return "" if value != value else repr(value).removesuffix(".0")


def load_measures(plan: SweepPlan, store: Store) -> dict[str, np.ndarray]:
    """Each measure as `[*axes, sample]`."""
    values = np.concatenate([part for _, part in _read_measures(plan, store)], axis=1)
    return dict(zip(plan.measures, values.reshape(-1, *plan.shape, plan.samples), strict=True))


def summarize_measures(
    plan: SweepPlan, store: Store
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Each measure's mean over the samples where it is defined, and the mean's standard error."""
    count, mean, squares = np.zeros((3, len(plan.measures), *plan.shape))
    with np.errstate(invalid="ignore", divide="ignore"):
        for task, values in _read_measures(plan, store):
            at = (slice(None), *task.where)
            values = values.reshape(*count[at].shape, -1)
            count[at] += np.isfinite(values).sum(axis=-1)
            before = values - mean[at][..., None]  # Welford's update, a batch at a time.
            mean[at] += np.nansum(before, axis=-1) / np.maximum(count[at], 1)
            squares[at] += np.nansum(before * (values - mean[at][..., None]), axis=-1)
        means = np.where(count, mean, np.nan)
        errors = np.where(count > 1, np.sqrt(abs(squares) / (count * (count - 1))), np.nan)
    names = plan.measures
    return dict(zip(names, means, strict=True)), dict(zip(names, errors, strict=True))

"""Whether cells are misread as an explanation says: at one rate, everywhere, and independently."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from math import inf

import numpy as np

from cadsl.discovery.budget import Budget
from cadsl.discovery.checks.chance import compare_with_copies
from cadsl.discovery.checks.free_run import can_start, misread, run_freely
from cadsl.discovery.checks.residuals import read_residuals
from cadsl.discovery.checks.surprise import (
    DAMNING,
    Tally,
    check_worst,
    measure_surprise,
)
from cadsl.discovery.data.crops import take_excerpt, take_first_steps
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.data.windows import make_window, tabulate
from cadsl.discovery.explanation import Explanation
from cadsl.discovery.mdl import count_entropy_bits
from cadsl.discovery.remarks import Check, Remark, remark
from cadsl.discovery.tables.cases import find_window

_LEEWAY = 1.5
"""The factor by which the rate of misreading, fitted on an excerpt, may be out."""

_CELLS, _READINGS, _FRAMES = 60_000, 540_000, 6
"""The excerpt for a check: its most cells, the most that their windows hold, its least frames."""

_LAWLESS_SHARE = 0.3
"""Inferred frames may break their rule this often for each misread cell, as inference is rough."""

_FLATTERY = 0.1
"""The bits for each misread cell that Bethe's approximation may save where no rule would."""

_COPIES = 4
"""The data sets that are drawn from an explanation, for the real one to be compared with."""

_ECHO_DEVIATIONS, _ECHO_SPANS = 3.0, 2
"""A faint echo in the first spans will do, since a false one costs only a search for noise."""


def check_misreading(found: Explanation, budget: Budget) -> Iterator[Check]:
    """The frames as they stand against the rate, and then against the inferred frames."""
    observations = found.observations
    if not found.noise or observations.gap > 1:
        return
    yield from _check_rates(found)
    saved = observations.census.baseline_bits - found.bits
    is_slight = saved < _FLATTERY * found.noise * observations.census.targets
    slight = remark("slight-saving", percent=100 * found.noise, bits=saved)
    yield Check("saving", slight if is_slight else None)
    if observations.has_single_steps:
        yield Check("need for noise", None if _beats_chance(found) else remark("one-step"))
    cells = min(_CELLS, _READINGS // max(1, len(found.window)))
    if found.is_random:
        excerpt = take_first_steps(observations, cells, _FRAMES)
        if can_start(excerpt.runs[0]):
            found = replace(found, observations=excerpt)
            yield from compare_with_copies(found, _run_copies(found, excerpt, budget.rng))
    elif found.clean:
        if found.allocation is None:
            observations = take_excerpt(observations, cells, _FRAMES)
        yield from _check_inferred(replace(found, observations=observations), budget.rng)


def _beats_chance(found: Explanation) -> bool:
    """Whether the errors take clearly fewer bits as misread cells than under a table of chances."""
    table = None if found.allocation else tabulate(found.observations, found.rules[0].conditions)
    if table is None:
        return True
    rate = count_entropy_bits(table.counts) / table.cases - _FLATTERY * found.noise
    return found.data_bits + DAMNING < rate * found.observations.census.targets


def _check_inferred(found: Explanation, rng: np.random.Generator) -> Iterator[Check]:
    """A deterministic rule against the true frames that are inferred under it.

    Under heavy noise those break even a true rule. That is excused if those of a free run break it
    about as often, and the data looks like free runs.
    """
    given = found.observations
    true = _infer_frames(found, given)
    yield check_worst("recurrence", _measure_recurrence(found, true))
    wrong, cells = _count_errors(found, true)
    allowed = inf if given.has_holes else _LAWLESS_SHARE * found.noise * cells + DAMNING
    if is_lawless := wrong > allowed:
        copies = _run_copies(found, true, rng)
        if found.allocation is None:
            allowed += _LEEWAY * _count_errors(found, _infer_frames(found, copies[0]))[0]
    else:
        pairs = list(zip(given.runs, true.runs, strict=True))
        copies = [
            given.with_runs(replace(a, cells=misread(b.cells, found, rng)) for a, b in pairs)
            for _ in range(_COPIES)
        ]
    checks = list(compare_with_copies(found, copies)) if wrong <= allowed else []
    is_lawless &= wrong > allowed or not all(check.passed for check in checks)
    doubt = remark("no-true-frames", percent=100 * wrong / max(cells, 1))
    yield Check("true frames", doubt if is_lawless else None)
    yield from checks


def _infer_frames(found: Explanation, frames: Observations) -> Observations:
    """The likeliest true frames. A mixture has them only for the data that it was fitted to."""
    assert found.clean is not None
    return frames.with_runs((found.clean() if found.allocation else found.clean(frames)).runs)


def _run_copies(
    found: Explanation, starts: Observations, rng: np.random.Generator
) -> list[Observations]:
    """Data that the explanation might give from the first frames of some runs."""
    return [
        starts.with_runs(replace(it, cells=run_freely(found, it, {}, 1, rng)) for it in starts.runs)
        for _ in range(_COPIES)
    ]


def has_echo(found: Explanation) -> bool:
    """Whether a cell that goes against a stochastic rule makes its readers do so a step later.

    A misread cell does, since it is both a wrong outcome and a wrong input. Chance does not.
    """
    window = find_window(
        [*make_window(found.observations, 1), *found.window], found.observations.dims
    )
    sums = np.zeros((2, len(window)))
    for residuals in islice(read_residuals(found), _ECHO_SPANS):
        right = residuals.chances.max(axis=1)[residuals.rows]
        excess, variance = np.zeros((2, *residuals.complete.shape))
        excess[residuals.complete] = right - ~residuals.missed
        variance[residuals.complete] = right * (1 - right)
        for column, cell in zip(sums.T, window, strict=True):
            before = np.roll(excess[:, :-1], [-step for step in cell.offset], (-1, -2, -3))
            column += np.vdot(before, excess[:, 1:]), np.vdot(before**2, variance[:, 1:])
    excess, variance = np.column_stack([sums, sums.sum(axis=1)])
    return bool((excess**2 >= _ECHO_DEVIATIONS**2 * variance).any())


def _check_rates(found: Explanation) -> Iterator[Check]:
    """No forecast is right more often than its cell is read right, whatever the true frames.

    Nor is a deterministic rule's wrong unless its cell or one that it reads is misread. One such
    cell spoils many forecasts, which widens the scatter.
    """
    rates = _list_rates(found)
    least, reach = rates.min() / _LEEWAY, len(found.window) + 1
    most = 1 if found.is_random else _LEEWAY * (1 - (1 - rates.max()) ** reach)
    by_step, by_case = Tally(), Tally()
    states = len(found.observations.states)
    for residuals in read_residuals(found):
        wrong = residuals.missed
        terms = np.array([[wrong], [np.ones(len(wrong))]])
        times = residuals.span.run.find_coordinates(residuals.span.times)[0]
        by_step.add(residuals.pick(times), np.concatenate([terms, terms[1:]]))
        cases = residuals.clauses * states + residuals.own
        by_case.add(cases, np.concatenate([terms, terms[1:]]))
    for name, tally in (("cases", by_case), ("steps", by_step)):
        if not tally.sums.size:
            continue
        wrong, cells, _ = tally.sums[:, 0]
        surprise = measure_surprise(np.maximum(least * cells - wrong, 0), least * cells)
        if name == "steps":
            excess = np.maximum(wrong - most * cells, 0)
            surprise += measure_surprise(excess, most * cells) / reach
        worst = int(surprise.argmax())
        facts = {"percent": 100 * wrong[worst] / max(cells[worst], 1), "claimed": 100 * found.noise}
        doubt = remark("misread-step", step=worst + 1, **facts)
        if name == "cases":
            state = found.observations.states.values[worst % states]
            doubt = remark("misread-case", state=state, **facts)
        yield Check(name, doubt if surprise[worst] > DAMNING + np.log(len(cells)) else None)


def _count_errors(found: Explanation, frames: Observations) -> tuple[int, int]:
    """The updates of some frames that go against the rule, and all their updates."""
    wrong = cells = 0
    for residuals in read_residuals(replace(found, observations=frames)):
        wrong += int(np.count_nonzero(residuals.missed))
        cells += len(residuals.outcomes)
    return wrong, cells


def _measure_recurrence(found: Explanation, clean: Observations) -> Iterator[tuple[float, Remark]]:
    """For each run, the offset in space and time at which misread cells pair up most above chance.

    A pattern that a hidden cause keeps going is put down to the same misreading again and again.
    """
    states = len(clean.states)
    rates = _LEEWAY * np.broadcast_to(_list_rates(found), states)
    for given, true in zip(found.observations.runs, clean.runs, strict=True):
        known = given.mark_known(slice(None), slice(None), states)
        planes = np.array([given.cells != true.cells, rates.take(true.cells, mode="clip")]) * known
        power = (abs(np.fft.fftn(planes, axes=(2, 3, 4, 5))) ** 2).sum(axis=1)
        seen, expected = np.fft.ifftn(power, axes=(1, 2, 3, 4)).real.reshape(2, -1)[:, 1:]
        surprise = measure_surprise(np.maximum(seen - expected, 0), expected)
        worst, shape = int(surprise.argmax()), np.array(power.shape[1:])
        offset = (np.array(np.unravel_index(worst + 1, power.shape[1:])) + shape // 2) % shape
        steps, *cell = ((offset - shape // 2) * (-1 if offset[0] < shape[0] // 2 else 1)).tolist()
        facts = {"seen": seen[worst], "expected": expected[worst] / _LEEWAY**2}
        doubt = remark("misread-again", steps=steps, cell=cell[::-1][: clean.dims], **facts)
        yield surprise[worst] - np.log(len(seen) * len(clean.runs)), doubt


def _list_rates(found: Explanation) -> np.ndarray:
    return np.array([found.noise]) if found.confusion is None else 1 - found.confusion.diagonal()

"""Whether a rule, run freely from the first frame, keeps what the data keeps."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cadsl.discovery.budget import Budget, check_time
from cadsl.discovery.checks.groupings import list_common_states
from cadsl.discovery.checks.surprise import DAMNING, measure_surprise
from cadsl.discovery.data.observations import ObservedRun
from cadsl.discovery.data.planes import LayerValues
from cadsl.discovery.data.stepping import record_steps, start_world
from cadsl.discovery.explanation import Explanation
from cadsl.discovery.remarks import Check, Remark, remark

_RUNS, _MOST_STEPS, _UPDATES = 8, 100, 200_000
"""The free runs, and the most steps and updates of each, unless its first step has more."""

_DEVIATIONS, _SLACK = 6.0, 0.01
"""A share may miss the runs' mean by so many of their standard deviations, and by this much more.

The slack is for errors in the fitted numbers, which add up over the steps.
"""

_MOST_HOLES = 0.02
"""The share of a first frame that may be unseen, and is then started in the first state."""

_TELLING_STEPS = 6
"""A count that free runs change in fewer steps may stay the same by luck."""

_ABSORBING, _LEAKY = 0.01, 2.0
"""A state is absorbing if a smaller share of its cells leave it in a step, and free runs may leave
it so many times as often, since a small chance is fitted only roughly.
"""


def check_free_run(found: Explanation, budget: Budget) -> Iterator[Check]:
    """Absorbing states, conserved counts, densities, clustering and rates of change.

    They are those of the longest run. A deterministic rule is held only to the first, since one
    misread cell of the start may change all the rest.
    """
    observations = found.observations
    run = max(observations.runs, key=lambda run: run.steps)
    steps = min(run.steps, _MOST_STEPS, max(1, _UPDATES // run.cells[0, 0].size))
    hidden = found.get_hidden(run)
    run = run.crop(np.s_[:1, : steps + 1])
    if not found.has_trees and (steps == 1 or len(set(np.diff(observations.times or (0, 1)))) > 1):
        return  # a single step is tested more sharply cell by cell, and uneven ones make no run
    if found.fits or observations.gap > 1 or not can_start(run):
        return
    seen = run.mark_seen()[0]
    data, known = run.cells[0], seen & (run.cells[0] < len(observations.states))
    stays, leaves = _count_departures(data, known, len(observations.states))
    absorbing = np.flatnonzero(leaves < _ABSORBING * stays)
    if not (found.is_random or len(absorbing)):
        return
    free = run_freely(found, run, hidden, _RUNS, budget.rng)
    if len(absorbing):
        yield Check("absorbing states", _find_left_state(found, data, free, known, absorbing))
    if found.is_random:
        doubt = _find_lost_count(found, data, free) if seen.all() else None
        yield Check("free run", doubt or _compare_shares(found, data, free, known))


def can_start(run: ObservedRun) -> bool:
    """Whether enough of its first frames was seen to run from."""
    return run.seen is None or bool(run.seen[:, 0].mean() >= 1 - _MOST_HOLES)


def run_freely(
    found: Explanation, run: ObservedRun, hidden: LayerValues, copies: int, rng: np.random.Generator
) -> np.ndarray:
    """Some copies `[s, t, z, y, x]` of a batch, run from its first frames and then misread."""
    first = run.crop(np.s_[:, :1])
    start = np.concatenate([first.cells * first.mark_seen()] * copies)
    layers = {name: np.repeat(values[:1, 0], copies, axis=0) for name, values in hidden.items()}
    stepper, world = start_world(found.automaton, start, run.origin[0], run.steps, layers)
    world = replace(world, seed=int(rng.integers(1 << 31)))
    if found.allocation is not None:
        allocated = stepper.allocate(replace(world, cells=world.cells[:1]))
        world = replace(world, allocation=allocated.allocation)
    frames = record_steps(stepper, world, run.steps)
    check_time()
    return misread(frames, found, rng) if found.noise else frames


def misread(cells: np.ndarray, found: Explanation, rng: np.random.Generator) -> np.ndarray:
    """True cells as an explanation might have them read."""
    states, read = len(found.observations.states), cells.copy()
    confusion = found.confusion
    if confusion is None:
        confusion = np.where(np.eye(states), 1 - found.noise, found.noise / (states - 1))
    for index, chances in enumerate(confusion.astype(float)):
        here = cells == index
        read[here] = rng.choice(states, np.count_nonzero(here), p=chances / chances.sum())
    return read


def _count_departures(frames: np.ndarray, known: np.ndarray, states: int) -> np.ndarray:
    """`[stayed or left, state]` over the steps of one run."""
    codes = (frames[1:] != frames[:-1]) * states + frames[:-1]
    return np.bincount(codes[known[1:] & known[:-1]], minlength=2 * states).reshape(2, states)


def _find_left_state(
    found: Explanation, data: np.ndarray, free: np.ndarray, known: np.ndarray, absorbing: np.ndarray
) -> Remark | None:
    """One of the absorbing states that every free run leaves far more often than the data does."""
    states = found.observations.states
    counts = np.array([_count_departures(it, known, len(states)) for it in (data, *free)])
    for index in absorbing:
        cells, left = counts[:, :, index].sum(axis=1), counts[:, 1, index]
        rates = left / np.maximum(cells, 1)
        expected = rates[1:].min() / _LEAKY * cells[0]
        if measure_surprise(np.maximum(expected - left[0], 0), expected) > DAMNING:
            seen, given = 100 * rates[0], 100 * rates[1:].mean()
            return remark("left-state", state=states.values[index], seen=seen, expected=given)
    return None


def _find_lost_count(found: Explanation, data: np.ndarray, free: np.ndarray) -> Remark | None:
    """A state whose count never varies in the data, though it does in every free run."""
    for index, state in enumerate(found.observations.states.values):
        ours, theirs = ((cells == index).sum(axis=(-3, -2, -1)) for cells in (data, free))
        is_lost = (np.count_nonzero(np.diff(theirs), axis=1) >= _TELLING_STEPS).all()
        if ours[0] and not np.ptp(ours) and is_lost:
            low, high = theirs[:, -1].min(), theirs[:, -1].max()
            return remark("lost-count", state=state, count=int(ours[0]), low=low, high=high)
    return None


def _compare_shares(
    found: Explanation, data: np.ndarray, free: np.ndarray, known: np.ndarray
) -> Remark | None:
    """The share that lies furthest beyond the scatter of the free runs, if any does."""
    first = (len(data) - 1) // 2
    frames, known = np.concatenate([data[None], free])[:, first:], known[first:]
    now, changed = frames[:, 1:], frames[:, 1:] != frames[:, :-1]
    known = known[1:] & known[:-1]
    marks = {
        "change in a step": changed,
        "change along with the next cell": changed & np.roll(changed, 1, -1),
        "are like the next cell": now == np.roll(now, 1, -1),
    }
    for index in list_common_states(found.observations):
        marks[f"are {found.observations.states.values[index]}"] = now == index
    doubts = []
    for what, marked in marks.items():
        ours, *theirs = (marked & known).sum(axis=(1, 2, 3, 4)) / max(1, known.sum())
        scatter = max(np.std(theirs, ddof=1), 0.5 / np.sqrt(max(1, known.sum())))
        excess = abs(ours - np.mean(theirs)) / (_DEVIATIONS * scatter + _SLACK)
        facts = {"what": what, "seen": 100 * ours, "expected": 100 * np.mean(theirs)}
        doubts.append((excess, remark("free-run", step=len(data) - 1, **facts)))
    excess, doubt = max(doubts, key=lambda pair: pair[0])
    return doubt if excess > 1 else None

"""Pixels that show one state in every frame, whatever the cell behind them does."""

from dataclasses import replace
from math import log2

import numpy as np

from cadsl.discovery.data.faults import Fault, list_places
from cadsl.discovery.data.observations import Observations, Recording
from cadsl.discovery.data.windows import tabulate
from cadsl.discovery.explanation import Explanation

_MOST_STUCK = 0.05
"""If a greater share of the pixels defy the rule, the rule is at fault."""

_LEAST_FRAMES = 8
"""In fewer frames, many a sound pixel never changes."""


def hide_steady_pixels(found: Explanation) -> Observations | None:
    """The observations with holes for a few pixels that never change, if those are to blame.

    They are if a deterministic rule has them misread too often, and hardly any others if some are;
    or if they cause most conflicts.
    """
    observations, given = found.observations, found.observations.as_given
    earlier = observations.recording.lasting if observations.recording else ()
    if len({run.cells.shape[2:] for run in given.runs}) > 1 or "stuck" in (
        it.kind for it in earlier
    ):
        return None
    frames, is_noisy = _stack_frames(given), found.noise > 0 and not found.is_random
    steady = (frames == frames[0]).all(axis=0) & (frames[0] < len(given.states))
    if is_noisy and steady.any():
        misread = _measure_misreading(found)
        defiant = _mark_defiant(found, misread)
        is_all = defiant.any() and misread[~steady].sum() <= misread.sum() / 10
        steady &= misread > 0 if is_all else defiant
    if len(frames) < _LEAST_FRAMES or not 0 < steady.mean() <= _MOST_STUCK:
        return None

    def hide(whole: Observations) -> Observations:
        return whole.with_runs(replace(run, seen=run.mark_seen() & ~steady) for run in whole.runs)

    def count_conflicts(frames: Observations) -> float:
        table = tabulate(frames, found.rules[0].conditions)
        return table.conflicts if table else 0

    if not is_noisy and 2 * count_conflicts(hide(observations)) >= count_conflicts(observations):
        return None
    hidden, fault = hide(given), Fault("stuck", cells=list_places(steady, given.dims))
    return replace(hidden, recording=Recording(hidden, (*earlier, fault)))


def narrow_stuck(found: Explanation, fault: Fault) -> Fault:
    """Of the pixels that were hidden, those whose true cells differ from what they show."""
    defiant = list_places(_mark_defiant(found, _measure_misreading(found)), found.observations.dims)
    return replace(fault, cells=tuple(place for place in fault.cells if place in defiant))


def _measure_misreading(found: Explanation) -> np.ndarray:
    """The share of the frames in which each pixel `[z, y, x]` differs from its true cell."""
    observations = found.observations
    seen, true = map(_stack_frames, (observations, found.clean() if found.clean else observations))
    return np.asarray(np.mean(seen != true, axis=0))


def _mark_defiant(found: Explanation, misread: np.ndarray) -> np.ndarray:
    """The pixels that are misread far more often than the noise accounts for."""
    noise = max(found.noise, 1e-9)
    frames = sum(len(run.cells) * (run.steps + 1) for run in found.observations.runs)
    shares = misread.clip(noise, 1 - 1e-9)
    surprise = shares * np.log2(shares / noise) + (1 - shares) * np.log2((1 - shares) / (1 - noise))
    return frames * surprise > log2(shares.size) + 4


def _stack_frames(observations: Observations) -> np.ndarray:
    return np.concatenate([it.cells.reshape(-1, *it.cells.shape[2:]) for it in observations.runs])

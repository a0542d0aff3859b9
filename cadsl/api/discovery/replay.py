"""The commands with which a spec says how to replay its data."""

import shlex
from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import Any

import numpy as np

from cadsl.api.discovery.data import DiscoveryInput
from cadsl.api.inputs.frames.selection import parse_frames
from cadsl.api.inputs.options import format_flag
from cadsl.discovery.data.boundaries import format_edge
from cadsl.discovery.explanation import Explanation
from cadsl.discovery.layered_explanation import LayeredExplanation
from cadsl.model.expr import PREVIOUS

_READING_OPTIONS = ("missing", "outside", "labels", "cell_size", "crop", "states", "headers")

_UNSURE_FRAMES = 2
"""Too little comes before the first frames of a run for all their cells to be inferred rightly."""


def word_replay(found: Explanation, given: DiscoveryInput) -> str:
    """How to run the spec from a frame of the data, and how to score it on the frames after.

    Misread and unseen cells are no start, so the commands then read the cleaned frames. They do
    too if an exact rule needs layers that were inferred.
    """
    observations, axes = found.observations, given.reading.axes[0]
    is_inferred = any(note.topic == "timers-inferred" for note in found.notes)
    is_inferred &= len(observations.runs) == 1
    is_cleaned = is_inferred or bool(found.clean and (found.noise or observations.has_holes))
    cleaned = "CLEAN.npz" if is_inferred else "CLEAN.npy"
    offset, gap = (0, 1) if is_cleaned else (parse_frames(given.options).start, observations.gap)
    stretch = _find_stretch(found)
    is_unsure = is_cleaned and found.clean and not found.takes_turns
    if is_unsure and stretch[1] - stretch[0] >= 3 * _UNSURE_FRAMES:
        stretch = stretch[0] + _UNSURE_FRAMES, stretch[1]
    first, last = (offset + at * observations.gap // gap for at in stretch)
    start = first + (PREVIOUS in found.window and not (observations.from_start and first == 0))
    before, after = ([], []) if is_cleaned else _count_bridged(found, *stretch)
    start, steps = start - len(before), (last - start) * gap + sum(before) + sum(after)
    flags = [] if is_cleaned else list(_list_flags(given.options))
    data = " ".join([cleaned if is_cleaned else "DATA", "--axes", axes, *flags])
    layers = found.automaton.layers
    given_again = "".join(
        f" --layer {it.name}=FILE" for it in layers if it.is_given and not it.file
    )
    if isinstance(found, LayeredExplanation) and found.effects:
        options = "".join(f" {it}" for it in flags) + given_again
        start_from = "--init MAP --previous EARLIER" if PREVIOUS in found.window else "--init MAP"
        return (
            f"To forecast: `cadsl forecast SPEC {start_from}{options} -o NEXT`. To score it on "
            f"later frames: `cadsl check SPEC --against DATA{options}`."
        )
    data += given_again
    run = f"cadsl run SPEC --init {data} --frame {start} --steps {steps}"
    check = f"cadsl check SPEC --against {data} --frames {first}..{last}"
    if None in observations.edges:
        check += " --boundary " + ",".join(
            "infinite" if edge is None else shlex.quote(format_edge(edge))
            for edge in observations.edges
        )
    aim = "run it from the data" if found.is_random else "replay the data"
    if any(it != 1 for it in (*before, *after)):
        aim += " at one frame a step"
    if is_cleaned:
        aim += f", write its true frames with `--cleaned {cleaned}`"
    if found.is_random and found.automaton.variable_layers:  # frames alone cannot be scored
        return f"To {aim}: `{run}`."
    if gap > 1:
        return f"To {aim}: `{run} --every {gap}`."
    return f"To {aim}: `{run}`. To score it: `{check}`."


def _find_stretch(found: Explanation) -> tuple[int, int]:
    """The ends of the most frames that follow one another in the data as they did in time.

    The first is at the beginning of the scheme's cycle.
    """
    observations = found.observations
    if not (observations.recording and observations.recording.sources):
        return 0, observations.runs[0].steps
    faults = observations.recording.faults
    stretches, faulty = [(0, 0)], [it.frames[1] for it in faults if it.frames and not it.run]
    copies = {it.frames[1] for it in faults if it.kind == "repeat" and not it.run}
    for (sample, frames), run in zip(
        observations.recording.sources, observations.runs, strict=True
    ):
        is_broken = (np.diff(frames) != 1) | np.isin(frames[1:], faulty)
        for part in np.split(np.arange(len(frames)), np.flatnonzero(is_broken) + 1):
            kept = frames[part[-(run.origin[0] + part[0]) % observations.scheme.period :]]
            if sample == 0 and len(kept):
                # A copy of the frame before is as good a start as that frame.
                is_copy = part[0] and kept[0] - 1 in copies and kept[0] not in faulty
                stretches.append((int(kept[0]) - bool(is_copy), int(kept[-1])))
    return max(stretches, key=lambda ends: ends[1] - ends[0])


def _count_bridged(found: Explanation, first: int, last: int) -> tuple[list[int], list[int]]:
    """The steps between each two frames before a stretch and after it, as far as they are known.

    A run may begin at any of those frames, unless its rule has phases or looks back.
    """
    observations, recording = found.observations, found.observations.recording
    if not recording or any(it.kind == "lexical-order" for it in recording.faults):
        return [], []
    steps = [1] * recording.given.runs[0].steps
    for fault in (it for it in recording.faults if it.frames and not it.run):
        steps[fault.frames[1] - 1] = (fault.steps or 0) if fault.kind in ("repeat", "gap") else -1
    is_tied = observations.scheme.period > 1 or found.takes_turns or PREVIOUS in found.window
    sides = [] if is_tied else steps[:first][::-1], steps[last:]
    before, after = (list(takewhile(lambda it: it >= 0, side)) for side in sides)
    return before, after


def _list_flags(options: Mapping[str, Any]) -> Iterator[str]:
    for name in _READING_OPTIONS:
        if (value := options.get(name)) is not None:
            yield f"{format_flag(name)} {shlex.quote(_format_value(value))}"


def _format_value(value: object) -> str:
    if isinstance(value, Mapping):
        return ",".join(f"{old}={new}" for old, new in value.items())
    if isinstance(value, tuple | list):
        return ",".join(map(str, value))
    return f"{value:.12g}" if isinstance(value, float) else str(value)

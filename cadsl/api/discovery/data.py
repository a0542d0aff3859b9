"""The readings of some data as discovery takes them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from cadsl.api.discovery.sentences import ONE_FRAME
from cadsl.api.inputs.frames.axes import make_observations
from cadsl.api.inputs.frames.reader import Reading, locate, read_histories
from cadsl.api.inputs.options import FrameOptions
from cadsl.discovery.data.observations import Observations, ObservedRun
from cadsl.model.automaton import Automaton
from cadsl.model.cells.axes import ORDER, arrange_axes, restore_axes
from cadsl.model.errors import CadslError
from cadsl.model.rule import Rule


@dataclass(frozen=True, eq=False)
class DiscoveryInput:
    """A reading of the data, also as `observations`; the data's files; and how to read more.

    `notes` say how its layers were read.
    """

    reading: Reading
    observations: Observations
    files: tuple[Path, ...]
    options: FrameOptions
    notes: tuple[str, ...] = ()


def list_inputs(
    readings: Sequence[Reading], files: Sequence[Path], options: FrameOptions
) -> list[DiscoveryInput]:
    """The readings that give every run two frames or more."""
    timed = [it for it in readings if all(run.cells.shape[1] > 1 for run in it.runs)]
    if timed:
        return [DiscoveryInput(it, make_observations(it.runs), (*files,), options) for it in timed]
    first = readings[0]
    if options.get("axes") is None:
        shapes = dict.fromkeys(frames.array.shape for frames in first.sources)
        fault = f"an array of shape {' and '.join(map(str, shapes))} holds one frame at most"
    else:
        fault = f"read as {first.axes[0]}, this is one frame"
    raise CadslError(f"{fault}; {ONE_FRAME}", locate(first.sources[0]))


def turn_time_last(given: Sequence[DiscoveryInput]) -> Iterator[DiscoveryInput]:
    """The data as one run with time for its last axis, unless the options say which is time."""
    for it in given:
        (axes, *others), (run, *_) = it.reading.axes, it.reading.runs
        if (
            {"axes", "frames"} & it.options.keys()
            or others
            or it.observations.layers
            or it.observations.times
            or axes[0] != "t"
            or len(it.reading.sources) > 1
        ):
            continue
        last = axes[1:] + "t"
        cells, hidden = (
            a if a is None else arrange_axes(restore_axes(a, axes), last)
            for a in (run.cells, run.hidden)
        )
        assert cells is not None
        if cells.shape[1] > 2 and run.states.outside is None:
            runs = (replace(run, cells=cells, hidden=hidden),)
            reading = replace(it.reading, runs=runs, axes=(last,))
            yield replace(it, reading=reading, observations=make_observations(runs))


def build_history(
    frame: ArrayLike, previous: ArrayLike | None, given: DiscoveryInput
) -> ObservedRun:
    """A frame or a batch, after the one before it or else after itself."""
    observations = given.observations
    automaton = Automaton(observations.states, observations.grid, (Rule("none", ()),))
    pair = [np.asanyarray(cells) for cells in (frame if previous is None else previous, frame)]
    dims, shapes = automaton.grid.dims, dict.fromkeys(cells.shape for cells in pair)
    if len(shapes) > 1 or pair[1].ndim - dims not in (0, 1):
        raise CadslError(f"cannot read {' and '.join(map(str, shapes))} as {dims}-D frames")
    options: FrameOptions = {
        "axes": "t" + "s" * (pair[1].ndim - dims) + ORDER[-dims:],
        "missing": given.options.get("missing"),
        "labels": given.options.get("labels"),
    }
    return make_observations(read_histories(pair, options, automaton)).runs[0]

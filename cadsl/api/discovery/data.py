"""From what the user hands to `discover` to the possible readings of it."""

from dataclasses import dataclass, replace
from math import isnan
from pathlib import Path
from typing import Any

import numpy as np

from cadsl.api.discovery.task import SpecTask
from cadsl.api.inputs.frames import Data, find_states, mark_holes, read_data
from cadsl.discovery.data.axes import arrange_axes, check_axes, list_possible_axes
from cadsl.discovery.data.observations import Observations, ObservedRun
from cadsl.model.errors import CadslError, Location
from cadsl.model.states import States

ONE_FRAME = "give two frames or more: an array with time first, or several images, or a GIF"


@dataclass(frozen=True, eq=False)
class DiscoveryInput:
    """The user's arrays, the files that they came from, and the value that marks holes."""

    arrays: list[Data]
    files: tuple[Path, ...]
    missing: float | None

    @property
    def name(self) -> str:
        """What to call the data."""
        names = [Path(name).name for name in dict.fromkeys(data.name for data in self.arrays)]
        return ", ".join(names if len(names) <= 3 else [names[0], "…", names[-1]])


@dataclass(frozen=True, eq=False)
class AxisReading:
    """The data under one choice of axes, which are given for each run."""

    axes: tuple[str, ...]
    observations: Observations


def gather(
    data: Any, missing: float | None, task: SpecTask | None, **picture: Any
) -> DiscoveryInput:
    """An array, a file, a folder, or a list of those."""
    sources = data if isinstance(data, list | tuple) else [data]
    if not sources:
        raise CadslError(f"there is no data; {ONE_FRAME}")
    files = [*(task.inputs if task else ())]
    if isinstance(sources[0], str | Path):
        from cadsl.formats.frames import parse_source_path

        files += map(parse_source_path, sources)
    return DiscoveryInput(read_data(data, missing, **picture), tuple(files), missing)


def list_readings(
    given: DiscoveryInput, axes: str | None, outside: float | None, task: SpecTask | None
) -> list[AxisReading]:
    """Each way to read the arrays as runs, or the one that `axes` names."""
    arrays = given.arrays
    arrays = arrays if axes else [data.without_channel() for data in arrays]
    if outside is not None and isnan(outside):
        arrays, outside = _label_holes(arrays)
    states = find_states(arrays, outside)
    if len(arrays[0].colors) == len(states.labels):
        states = replace(states, colors=_collect_state_colors(arrays[0].colors, states))
    states = task.named(states) if task else states
    cells = [data.indices(states) for data in arrays]
    hidden = [data.hidden for data in arrays]
    shapes = [array.shape for array in cells]
    if len(cells) > 1 and len(set(shapes)) == 1:
        cells, hidden = [np.stack(cells)], [_stack_runs(hidden, shapes[0])]
        axes = axes and "s" * (len(axes) == len(shapes[0]) and "s" not in axes) + axes
    try:
        found = [_build_reading(cells, hidden, each, states) for each in _list_axes(cells, axes)]
        return found if states.outside is None else _keep_fixed_outside(found, states)
    except CadslError as error:
        raise error.at(Location(arrays[0].name) if given.files else None) from None


def build_history(
    frame: Any, previous: Any, states: States, dims: int, given: DiscoveryInput
) -> ObservedRun:
    """A frame or a batch, after the one before it or else after itself."""
    pair = [
        mark_holes("the frame", f, given.missing)
        for f in (frame if previous is None else previous, frame)
    ]
    shapes = [data.values.shape for data in pair]
    if shapes[0] != shapes[1] or len(shapes[1]) - dims not in (0, 1):
        raise CadslError(
            f"cannot read {' and '.join(map(str, dict.fromkeys(shapes)))} as {dims}-D frames"
        )
    axes = "t" + "s" * (len(shapes[1]) - dims) + "zyx"[-dims:]
    cells = np.stack([data.indices(states) for data in pair])
    hidden = _stack_runs([data.hidden for data in pair], shapes[1])
    return _build_reading([cells], [hidden], (axes,), states).observations.runs[0]


def _list_axes(cells: list[np.ndarray], axes: str | None) -> list[tuple[str, ...]]:
    shapes = [array.shape for array in cells]
    if axes is not None:
        letters = tuple(check_axes(axes, shape) for shape in shapes)
        if any(shape[named.index("t")] < 2 for shape, named in zip(shapes, letters, strict=True)):
            raise CadslError(f"read as {letters[0]}, this is one frame; {ONE_FRAME}")
        return [letters]
    if found := list_possible_axes(shapes):
        return found
    shown = " and ".join(map(str, dict.fromkeys(shapes)))
    if len(set(map(len, shapes))) > 1 or len(shapes[0]) > 5:
        raise CadslError(
            f"cannot read {shown} as runs of one automaton; a run is [t, x], [t, y, x] or "
            "[t, z, y, x], and a batch has a sample axis before that"
        )
    raise CadslError(f"an array of shape {shown} holds one frame at most; {ONE_FRAME}")


def _build_reading(
    cells: list[np.ndarray], hidden: list[np.ndarray | None], axes: tuple[str, ...], states: States
) -> AxisReading:
    runs = tuple(
        ObservedRun(
            arrange_axes(array, named), None if holes is None else ~arrange_axes(holes, named)
        )
        for array, holes, named in zip(cells, hidden, axes, strict=True)
    )
    dims = len(set(axes[0]) - set("st"))
    return AxisReading(axes, Observations(states, runs, (None,) * dims))


def _stack_runs(hidden: list[np.ndarray | None], shape: tuple[int, ...]) -> np.ndarray | None:
    if all(holes is None for holes in hidden):
        return None
    return np.stack([np.zeros(shape, bool) if holes is None else holes for holes in hidden])


def _label_holes(arrays: list[Data]) -> tuple[list[Data], float]:
    """The arrays with a label below all others for their holes, and that label."""
    label = min(-1, *(int(data.seen().min()) - 1 for data in arrays))
    filled = [
        data
        if data.hidden is None
        else replace(data, values=np.where(data.hidden, np.int64(label), data.values), hidden=None)
        for data in arrays
    ]
    return filled, label


def _collect_state_colors(colors: tuple[str, ...], states: States) -> tuple[str, ...]:
    by_label = dict(zip(sorted(states.labels), colors, strict=True))
    return tuple(by_label[value] for value in states.values)


def _keep_fixed_outside(found: list[AxisReading], states: States) -> list[AxisReading]:
    """The readings under which the same cells are outside the world in every frame."""

    def is_still(run: ObservedRun) -> bool:
        outside = run.cells == len(states)
        inside = ~outside if run.seen is None else ~outside & run.seen
        return not (outside.any(axis=1) & inside.any(axis=1)).any()

    still = [reading for reading in found if all(map(is_still, reading.observations.runs))]
    if not still:
        raise CadslError(
            f"cells with the outside value {states.outside} come and go from frame to frame; "
            "for cells that exist but were not seen, use --missing"
        )
    return [_spread_outside(reading) for reading in still]


def _spread_outside(reading: AxisReading) -> AxisReading:
    """A cell that is seen to be outside in one frame is so in all."""
    index, runs = len(reading.observations.states), []
    for run in reading.observations.runs:
        outside = (run.cells == index).any(axis=1, keepdims=True)
        filled = np.where(outside, np.uint8(index), run.cells)
        runs.append(run if run.seen is None else ObservedRun(filled, run.seen | outside))
    return replace(reading, observations=reading.observations.with_runs(runs))

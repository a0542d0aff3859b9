"""The one reader of frames, for every command: from arrays and files to runs of states.

`load_frames` gives the arrays as they are stored. `propose_readings` gives each way to take them
as runs, for `discover` to weigh, and `read_histories` the likeliest, for commands with no search.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import Any, get_args

import numpy as np

from cadsl.api.inputs.frames.axes import choose_axes, list_axes, name_stacked_axes
from cadsl.api.inputs.frames.cell_values import (
    encode_cells,
    hide_missing,
    infer_states,
    translate_to_states,
)
from cadsl.api.inputs.frames.nodata import (
    apply_nodata_options,
    check_options_match,
    drop_redundant_outside,
)
from cadsl.api.inputs.frames.selection import check_frames, parse_frames, select_frames
from cadsl.api.inputs.options import FrameOptions, FrameSource, check_choice, check_number
from cadsl.formats.stored_frames import Frames, Headers
from cadsl.model.automaton import Automaton
from cadsl.model.cells.axes import arrange_axes, count_dims
from cadsl.model.cells.history import History
from cadsl.model.errors import CadslError, Location, blame
from cadsl.model.states import States

IN_MEMORY = "the frames"
"""What messages call an array that came from no file."""


@dataclass(frozen=True, eq=False)
class Reading:
    """One way to take some data: as `runs` that share their states and dimensions.

    `axes` says how each run's array was read. `sources` are the arrays as they were stored, with
    all that their files say of them.
    """

    runs: tuple[History, ...]
    axes: tuple[str, ...]
    sources: tuple[Frames, ...]

    @property
    def name(self) -> str:
        """What to call the data."""
        return _join_names([Path(frames.name).name for frames in self.sources])

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should be told of how the files were read."""
        return tuple(dict.fromkeys(note for frames in self.sources for note in frames.notes))


def list_input_files(given: FrameSource) -> list[Path]:
    """The files behind some data, which no output may replace."""
    sources = given if isinstance(given, list | tuple) else [given]
    if not (names := [source for source in sources if isinstance(source, str | Path)]):
        return []
    from cadsl.formats.frames import list_source_files

    return [file for name in names for file in list_source_files(name)]


def load_frames(
    given: FrameSource,
    options: FrameOptions,
    states: States | None = None,
    as_levels: bool = False,
    keeps_ties: bool = False,
) -> list[Frames]:
    """The arrays in an array, a file, a folder or a list of those, with their holes marked.

    With `states`, the arrays are in the values of those. `as_levels` keeps a picture's grays.
    """
    sources = list(given) if isinstance(given, list | tuple | Iterator) else [given]
    if not sources:
        raise CadslError("there is no data; give an array, or files of frames")
    if len(names := [it for it in sources if isinstance(it, str | Path)]) == len(sources):
        from cadsl.formats.frames import read_frames

        colors = states.colors if states and options.get("labels") is None else ()
        stated = options.get("headers")
        headers = check_choice("headers", stated, get_args(Headers)) if stated else None
        arrays = read_frames(
            names, options.get("cell_size"), options.get("crop"), colors, headers, as_levels,
            options.get("states"), keeps_ties,
        )  # fmt: skip
    elif all(isinstance(source, np.ndarray) or _is_labelled(source) for source in sources):
        arrays = [_wrap_array(source) for source in sources]
    else:
        arrays = [_wrap_array(sources if isinstance(given, Iterator) else given)]
    if arrays[1:] and options.get("axes") is None and all(map(_is_one_map, arrays)):
        from cadsl.formats.rasters.reader import join_maps

        maps = [frames.sort_axes(frames.axes) for frames in arrays]
        arrays = [join_maps(maps, _join_names([frames.name for frames in maps]), as_levels)]
    missing = check_number("missing", options.get("missing"))
    if names or arrays[0].profile:  # A program may pass the same options with every array.
        check_options_match(arrays, options)
    arrays = [hide_missing(apply_nodata_options(frames, options), missing) for frames in arrays]
    if all(frames.hidden is not None and frames.hidden.all() for frames in arrays):
        raise CadslError("every cell is missing", locate(arrays[0]))
    return [translate_to_states(frames, states, options) for frames in arrays] if states else arrays


def propose_readings(
    given: FrameSource,
    options: FrameOptions,
    like: Automaton | None = None,
    declared: States | None = None,
    keeps_ties: bool = False,
) -> list[Reading]:
    """Each way to read the data as runs, or the one that `axes` or the automaton `like` leaves.

    Without `like`, the states are those that the data shows, named as `declared` if they are those.
    """
    arrays = load_frames(given, options, like.states if like else None, keeps_ties=keeps_ties)
    return _list_readings(arrays, options, like, declared)


def propose_rivals(
    reading: Reading, options: FrameOptions, declared: States | None
) -> list[list[Reading]]:
    """The readings of each other way to take the same pictures. Options on values rule them out."""
    if {"labels", "missing", "outside"} & options.keys():
        return []
    rivals = zip(*(frames.rivals for frames in reading.sources), strict=False)
    return [_list_readings(list(arrays), options, None, declared) for arrays in rivals]


def _list_readings(
    arrays: list[Frames], options: FrameOptions, like: Automaton | None, declared: States | None
) -> list[Reading]:
    if (axes := options.get("axes")) is None:
        arrays = [frames.drop_channel() for frames in arrays]
        axes = arrays[0].axes if len({frames.axes for frames in arrays}) == 1 else None
    if like is None:
        options = drop_redundant_outside(arrays, options)
        arrays, states = infer_states(arrays, options, declared)
    else:
        states = like.states
    encoded = [_encode(frames, states) for frames in arrays]
    dims = like.grid.dims if like else None
    if _are_one_array(encoded, axes, dims):
        axes = None if axes is None else name_stacked_axes(axes, encoded[0].array.ndim)
        encoded = [stack_frames(encoded)]
    with blame(locate(encoded[0])):
        readings = [
            Reading(_arrange_runs(encoded, each, states), each, tuple(arrays))
            for each in list_axes([frames.array.shape for frames in encoded], axes, dims)
        ]
        if options.get("frames") is not None:
            readings = _keep_frames(readings, parse_frames(options))
        if options.get("outside") is None:
            return readings
        return _keep_fixed_outside(readings, states)


def read_histories(
    given: FrameSource, options: FrameOptions, like: Automaton | None = None
) -> tuple[History, ...]:
    """The runs in the data, in the states and dimensions of `like` or else in its own."""
    readings = propose_readings(given, options, like)
    sources = readings[0].sources
    are_runs = len(sources) > 1 and sources[0].array.ndim > 2
    runs = readings[choose_axes([reading.runs[0] for reading in readings], are_runs)].runs
    return runs if like else tuple(map(_assume_two_states, runs))


def stack_frames(arrays: Sequence[Frames]) -> Frames:
    """Arrays of one shape along a new first axis."""
    hidden = None
    if any(frames.hidden is not None for frames in arrays):
        whole = np.zeros(arrays[0].array.shape, bool)
        hidden = np.stack([whole if it.hidden is None else it.hidden for it in arrays])
    notes = list(dict.fromkeys(note for frames in arrays for note in frames.notes))
    name = _join_names([frames.name for frames in arrays])
    return Frames(np.stack([frames.array for frames in arrays]), name, notes, hidden=hidden)


def locate(frames: Frames) -> Location | None:
    """The file to blame for a fault in the frames, if they came from one."""
    return None if frames.name == IN_MEMORY else Location(frames.name)


def _is_one_map(frames: Frames) -> bool:
    return frames.profile is not None and frames.array.size == prod(frames.profile.shape)


def _is_labelled(given: Any) -> bool:
    """Whether this is an `xarray.DataArray`, told without importing xarray."""
    return hasattr(given, "dims") and hasattr(given, "to_numpy") and given.dtype.kind in "biuf"


def _wrap_array(given: Any) -> Frames:
    if _is_labelled(given) and given.size and given.ndim:
        from cadsl.formats.rasters.labelled_arrays import wrap_labelled_array

        return wrap_labelled_array(given, IN_MEMORY)
    try:
        array = np.asarray(given)
    except ValueError:
        raise CadslError("the frames differ in shape, or have rows of different lengths") from None
    if array.dtype.kind not in "biuf" or not array.size or not array.ndim:
        raise CadslError(f"this holds no frames: it is {array.dtype} of shape {array.shape}")
    is_masked = hasattr(given, "mask") and np.ma.is_masked(given)
    return Frames(array, IN_MEMORY, hidden=np.ma.getmaskarray(given) if is_masked else None)


def _join_names(names: Sequence[str]) -> str:
    names = list(dict.fromkeys(names))
    return ", ".join(names if len(names) <= 3 else [names[0], "…", names[-1]])


def _encode(frames: Frames, states: States) -> Frames:
    with blame(locate(frames)):
        return replace(frames, array=encode_cells(frames, states), outside=None)


def _are_one_array(arrays: Sequence[Frames], axes: str | None, dims: int | None) -> bool:
    """Whether several arrays are the frames of one run, or the samples of one batch.

    Files that are whole runs of a known automaton stay apart, so that a mismatch names its file.
    """
    first, *others = (frames.array.shape for frames in arrays)
    if not others or set(others) != {first}:
        return False
    if axes is not None and len(axes) == len(first) and "s" in axes.lower():
        return False
    if dims is None or (axes is not None and len(axes) > len(first)):
        return True
    return len(first) <= dims + (arrays[0].name == IN_MEMORY)


def _arrange_runs(
    encoded: Sequence[Frames], axes: Sequence[str], states: States
) -> tuple[History, ...]:
    return tuple(
        History(
            frames.name,
            arrange_axes(frames.array, own),
            None if frames.hidden is None else arrange_axes(frames.hidden, own),
            states,
            count_dims(own),
            (f"read as {own}", *frames.notes),
        )
        for frames, own in zip(encoded, axes, strict=True)
    )


def _keep_frames(readings: Sequence[Reading], span: range) -> list[Reading]:
    """The readings whose runs all reach a span of frames, cut down to it."""
    lengths = [min(run.cells.shape[1] for run in reading.runs) for reading in readings]
    check_frames(span, lengths[0])
    return [
        replace(reading, runs=tuple(select_frames(run, span) for run in reading.runs))
        for reading, length in zip(readings, lengths, strict=True)
        if span.start < length
    ]


def _keep_fixed_outside(readings: Sequence[Reading], states: States) -> list[Reading]:
    """The readings under which the same cells are outside the world in every frame."""

    def is_still(run: History) -> bool:
        outside, inside = np.zeros((2, *run.cells[:, 0].shape), bool)
        for t in range(run.cells.shape[1]):
            marks = run.cells[:, t] == len(states)
            outside |= marks
            if run.hidden is not None:
                marks |= run.hidden[:, t]
            inside |= np.logical_not(marks, out=marks)
        return not np.logical_and(outside, inside, out=inside).any()

    still = [reading for reading in readings if all(map(is_still, reading.runs))]
    if not still:
        raise CadslError(
            f"cells with the outside value {states.outside} come and go from frame to frame; "
            "for cells that exist but were not seen, use --missing"
        )
    return [replace(reading, runs=tuple(map(_spread_outside, reading.runs))) for reading in still]


def _spread_outside(run: History) -> History:
    """A cell that is seen to be outside in one frame is so in all."""
    if run.hidden is None:
        return run
    outside = (run.cells == len(run.states)).any(axis=1, keepdims=True)
    cells = np.where(outside, np.uint8(len(run.states)), run.cells)
    return replace(run, cells=cells, hidden=run.hidden & ~outside)


def _assume_two_states(run: History) -> History:
    """Frames of 0 alone or of 1 alone are those of two states, so that 1 counts as alive."""
    if run.states.labels not in ((0,), (1,)):
        return run
    ones = np.ones(run.cells.shape, np.uint8) if run.hidden is None else ~run.hidden
    cells = ones.view(np.uint8) if run.states.labels == (1,) else run.cells
    return replace(run, cells=cells, states=States.numbered(2))

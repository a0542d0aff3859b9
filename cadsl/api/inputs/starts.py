"""Arrays and files that users give as a start, a previous frame or an allocation."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cadsl.api.inputs.alignment import align_to_start
from cadsl.api.inputs.frames.axes import list_axes
from cadsl.api.inputs.frames.cell_values import encode_cells
from cadsl.api.inputs.frames.reader import list_input_files, load_frames, locate, stack_frames
from cadsl.api.inputs.layers import find_archived_layers, load_layers
from cadsl.api.inputs.options import ArraySource, FrameOptions, format_flag
from cadsl.api.inputs.setup import Setup
from cadsl.formats.patterns.files import is_pattern_file, read_pattern
from cadsl.formats.stored_frames import Frames
from cadsl.language.arrays import find_map_source, select_frame, shape_rule_map, stack_volumes
from cadsl.model import limits
from cadsl.model.arrays import FrozenArray
from cadsl.model.automaton import ALLOCATED, MapAllocation
from cadsl.model.cells.pattern import Pattern
from cadsl.model.cells.raster import RasterProfile
from cadsl.model.errors import CadslError, Location, blame
from cadsl.model.program import lower
from cadsl.model.spec import ArrayStart, PatternStart, RandomStart, Start
from cadsl.model.states import States

_NAMED_START = re.compile(r"(single)|random(?:[\s:=]+(\d*\.?\d+))?", re.IGNORECASE)
_AXES = ("[x]", "[y, x]", "[z, y, x]")


class StartOptions(NamedTuple):
    """The options that say how to read an array or a picture as a start."""

    frame: int | None
    samples: int | str | None
    file: FrameOptions


def set_start(setup: Setup, init: Any, reading: StartOptions) -> Setup:
    """The setup with another start, unless `init` is None."""
    if reading.file.get("frames") is not None:
        raise CadslError("--frames is for data; to pick the frame of a start, give --frame K")
    is_named = isinstance(init, str | Path)
    named = _NAMED_START.fullmatch(str(init).strip()) if is_named else None
    if not (init is None or named or (is_named and is_pattern_file(Path(init)))):
        sources = _find_layer_sources(setup, init)
        if len(setup.spec.automaton.states.labels) > 1 or not sources:
            setup = _start_from_array(setup, init, reading)
        for name, source in sources.items():
            setup = _start_layer(setup, name, source, reading)
        return setup
    for name, value in {"frame": reading.frame, "samples": reading.samples, **reading.file}.items():
        if value is not None and (name != "samples" or value == "all"):
            option = "a bare --samples" if name == "samples" else format_flag(name)
            raise CadslError(f"{option} describes an array or a picture; give one with --init")
    if init is None:
        return setup
    states = setup.spec.automaton.states
    if len(states) == 1 and (layers := setup.spec.automaton.layers):
        raise CadslError(
            f"--init {init} lays states, and this spec has none; "
            f"write a line such as `init {layers[0].name} = random()`, or give an array"
        )
    if named:
        return _replace_start(setup, _parse_named_start(named, states), reading)
    file = read_pattern(Path(init))
    file.check_states(len(states))
    start = PatternStart((file.pattern,), Location(str(init)))
    return _replace_start(setup.remember([Path(init)]), start, reading)


def _find_layer_sources(setup: Setup, init: ArraySource) -> dict[str, ArraySource]:
    """The variable layers that a start gives: those in a run's archive, or else the only one."""
    automaton = setup.spec.automaton
    names = [layer.name for layer in automaton.variable_layers]
    if held := find_archived_layers(init, names):
        return {name: source for name, source in held.items() if name not in setup.layers}
    if len(automaton.states.labels) > 1 or not names:
        return {}
    if len(names) > 1:
        raise CadslError(
            f"this spec has no states, but the layers {', '.join(names)}; "
            "start each with --layer NAME=FILE"
        )
    return {names[0]: init}


def _start_layer(setup: Setup, name: str, source: ArraySource, reading: StartOptions) -> Setup:
    """The setup with a variable layer's start, whose axes are read as those of the states are."""
    automaton, loaded = setup.spec.automaton, load_layers({name: source})
    frames, frame, dims = Frames(loaded.arrays[name], name), reading.frame, automaton.grid.dims
    may_be_time = bool(loaded.files)
    with blame(Location(str(source)) if loaded.files else None):
        if (axes := reading.file.get("axes")) is not None:
            (frames, frame), may_be_time = _order_axes(frames, axes, dims, frame), False
        elif frames.array.ndim > dims:
            frames = frames.drop_channel()
        if frame is not None:
            frames, may_be_time = _select_frame(frames, frame, dims), False
        batch = _find_batch_size(frames.array, dims, reading.samples, may_be_time)
    volumes = stack_volumes(frames.array, dims)
    layers = tuple(
        replace(
            one, values=FrozenArray(one.encode(volumes, dims)), initial=None, file=None, raster=None
        )
        if one.name == name
        else one
        for one in automaton.layers
    )
    size = volumes.shape[::-1][:dims] if setup.spec.start is None else automaton.grid.size
    automaton = replace(automaton, layers=layers, grid=replace(automaton.grid, size=size))
    profile = loaded.frames[name].profile or setup.spec.raster
    spec = replace(setup.spec, automaton=automaton, raster=profile)
    return replace(setup.remember(loaded.files), spec=spec, samples=batch or setup.samples)


def _start_from_array(setup: Setup, init: ArraySource, reading: StartOptions) -> Setup:
    """An array with one axis more than the grid is a batch.

    In a file, that axis could as well be time, so there `frame` or `samples` must say which.
    """
    frame, samples, options = reading
    states, dims = setup.spec.automaton.states, setup.spec.automaton.grid.dims
    setup, frames = _read(setup, init, options, states)
    before, picked, may_be_time = None, None, locate(frames) is not None
    with blame(locate(frames)):
        if (axes := options.get("axes")) is not None:
            frames, frame = _order_axes(frames, axes, dims, frame)
            may_be_time = False
        if frame is not None:
            history, frames, may_be_time = frames, _select_frame(frames, frame, dims), False
            count = history.array.shape[-dims - 1]
            picked = frame % count, count
            if frame % count and _reads_previous(setup, history):
                before = _encode_indices(_select_frame(history, frame - 1, dims), setup)
        batch = _find_batch_size(frames.array, dims, samples, may_be_time)
        start = ArrayStart(_encode_indices(frames, setup))
    setup = _replace_start(setup, start, reading, batch, before, frames.profile)
    return replace(setup, picked=picked)


def _order_axes(
    frames: Frames, axes: str, dims: int, frame: int | None
) -> tuple[Frames, int | None]:
    """The frames with their axes in the usual order, and which to pick if an axis is time."""
    ((named,),) = list_axes([frames.array.shape], axes, dims)
    if "t" not in named and frame is not None:
        raise CadslError(f"the axes {named} have no time to pick a frame from")
    if "t" in named and frame is None:
        if frames.array.shape[named.index("t")] > 1:
            raise CadslError(f"the axes {named} have time; add --frame K to start from frame K")
        frame = 0
    return frames.sort_axes(named), frame


def _select_frame(history: Frames, number: int, dims: int) -> Frames:
    return history.map_arrays(lambda array: select_frame(array, number, dims))


def _reads_previous(setup: Setup, history: Frames) -> bool:
    """Whether to keep the frame before the start. Its holes matter only to a rule with memory."""
    automaton = setup.spec.automaton
    return history.hidden is None or bool(automaton.rules and "previous" in lower(automaton).planes)


def _replace_start(
    setup: Setup,
    start: Start,
    reading: StartOptions,
    batch: int | None = None,
    previous: FrozenArray | None = None,
    raster: RasterProfile | None = None,
) -> Setup:
    """The setup with a start. A batch size that came with the old start goes with it."""
    if batch is None and (reading.samples or setup.spec.samples == 1):
        batch = setup.samples
    spec = replace(setup.spec, start=start, raster=raster)
    return replace(setup, spec=spec, samples=batch, previous=previous, picked=None)


def set_previous(setup: Setup, previous: ArraySource, options: FrameOptions) -> Setup:
    """The setup with the frame before its start, read with the start's options."""
    automaton = setup.spec.automaton
    setup, frames = _read(setup, previous, options, automaton.states)
    setup, frames = _align(setup, frames, automaton.states.outside)
    with blame(locate(frames)):
        _find_batch_size(frames.array, automaton.grid.dims, None, may_be_time=False)
        return replace(setup, previous=_encode_indices(frames, setup, "the previous frame"))


def set_allocation(setup: Setup, allocation: ArraySource) -> Setup:
    """The setup with a map of rule indices: `[*grid]`, `[t, *grid]` or `[s, t, *grid]`."""
    automaton, place = setup.spec.automaton, None
    dims, rules = automaton.grid.dims, len(automaton.rules)
    if isinstance(allocation, str | Path):
        place, allocation = Location(str(allocation)), find_map_source(allocation)
    setup, frames = _read(setup, allocation, {})
    setup, frames = _align(setup, frames, outside=0)
    with blame(place):
        array = _check_whole(frames, "the allocation")
        if automaton.phases and ALLOCATED not in automaton.phases:
            raise CadslError("the spec's `step` names its rules, so it takes no allocation")
        if array.ndim < dims:
            raise CadslError(f"this map has shape {array.shape}, but a frame is {_AXES[dims - 1]}")
        cells = shape_rule_map(array, rules, dims, per_sample=array.ndim == dims + 2)
    mapped = replace(automaton, allocation=MapAllocation(cells, place))
    samples = cells.array.shape[1]
    batch = setup.samples or (samples if samples > 1 else None)
    return replace(setup, spec=replace(setup.spec, automaton=mapped), samples=batch)


def _parse_named_start(named: re.Match[str], states: States) -> Start:
    single, density = named.groups()
    if single:
        return PatternStart((Pattern.of_array(np.ones(1, np.uint8)),))
    if density is None:
        return RandomStart((1 / len(states),) * len(states))
    if len(states) != 2 or float(density) > 1:
        raise CadslError("`random DENSITY` takes a number from 0 to 1, and a rule of two states")
    return RandomStart((1 - float(density), float(density)))


def _read(
    setup: Setup, source: ArraySource, options: FrameOptions, states: States | None = None
) -> tuple[Setup, Frames]:
    """The one array in a source, and the setup that remembers its files and how they were read."""
    frames, *others = arrays = load_frames(source, options, states)
    if others and locate(frames):
        names = ", ".join(part.name for part in arrays)
        raise CadslError(f"this holds several arrays; pick one of {names}", Location(str(source)))
    if isinstance(source, list | tuple) and isinstance(source[0], np.ndarray):
        if len({part.array.shape for part in arrays}) > 1:
            raise CadslError("the frames differ in shape, or have rows of different lengths")
        frames = stack_frames(arrays)
    grid = setup.spec.automaton.grid
    if states and not options.get("axes") and frames.array.ndim > grid.dims and grid.size[0] != 1:
        frames = frames.drop_channel()
    if locate(frames):
        setup = setup.remember(list_input_files(source), frames.notes)
    return setup, frames


def _align(setup: Setup, frames: Frames, outside: int | None) -> tuple[Setup, Frames]:
    with blame(locate(frames)):
        aligned = align_to_start(frames, setup.spec, outside)
    return setup.remember(notes=aligned.notes[len(frames.notes) :]), aligned


def _check_whole(frames: Frames, what: str, states: States | None = None) -> np.ndarray:
    """The array of frames that a run can use."""
    frames.hide_outside().check_whole(what, states)
    limits.CELLS.check(frames.array.size)
    return frames.array


def _find_batch_size(
    array: np.ndarray, dims: int, samples: int | str | None, may_be_time: bool
) -> int | None:
    if array.ndim == dims:
        return None
    shapes = (
        f"the array has shape {array.shape}, and a frame of this automaton is {_AXES[dims - 1]}"
    )
    if array.ndim != dims + 1:
        raise CadslError(shapes + ("; add --frame K to pick one" if array.ndim == dims + 2 else ""))
    if may_be_time and samples is None:
        if len(array) == 1:
            return None
        raise CadslError(
            f"{shapes}; add --frame K to start from frame K, or --samples {len(array)} for a batch"
        )
    if samples not in (None, "all") and len(array) not in (1, int(samples or 0)):
        raise CadslError(f"the start has {len(array)} samples, not {samples}")
    return len(array) if samples in (None, "all") else int(samples or 0)


def _encode_indices(frames: Frames, setup: Setup, what: str = "the start") -> FrozenArray:
    """State indices as `[s, z, y, x]`. They may share the caller's memory, which is only read."""
    automaton = setup.spec.automaton
    _check_whole(frames, what, automaton.states)
    cells = stack_volumes(encode_cells(frames, automaton.states), automaton.grid.dims)
    return FrozenArray(cells, copy=False)

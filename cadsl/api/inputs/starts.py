"""Arrays and files that users give as a start, a previous frame or an allocation."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cadsl.api.inputs.options import FrameOptions, Labels, format_flag
from cadsl.api.inputs.setup import Setup
from cadsl.formats.patterns.files import is_pattern_file, read_pattern
from cadsl.language.arrays import (
    find_map_source,
    make_volumes,
    read_single_array,
    select_frame,
    shape_rule_map,
)
from cadsl.model import limits
from cadsl.model.arrays import FrozenArray
from cadsl.model.automaton import ALLOCATED, MapAllocation
from cadsl.model.errors import CadslError, Location, suggest_spelling
from cadsl.model.pattern import Pattern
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
    is_named = isinstance(init, str | Path)
    named = _NAMED_START.fullmatch(str(init).strip()) if is_named else None
    if not (init is None or named or (is_named and is_pattern_file(Path(init)))):
        return _start_from_array(setup, init, reading)
    for name, value in {"frame": reading.frame, "samples": reading.samples, **reading.file}.items():
        if value is not None and (name != "samples" or value == "all"):
            option = "a bare --samples" if name == "samples" else format_flag(name)
            raise CadslError(f"{option} describes an array or a picture; give one with --init")
    if init is None:
        return setup
    states = setup.spec.automaton.states
    if named:
        return _replace_start(setup, _parse_named_start(named, states), reading)
    file = read_pattern(Path(init))
    file.check_states(len(states))
    start = PatternStart((file.pattern,), Location(str(init)))
    return _replace_start(replace(setup, inputs=(*setup.inputs, Path(init))), start, reading)


def _start_from_array(setup: Setup, init: Any, reading: StartOptions) -> Setup:
    """An array with one axis more than the grid is a batch.

    In a file, that axis could as well be time, so there `frame` or `samples` must say which.
    """
    automaton, place, before = setup.spec.automaton, None, None
    frame, samples, file = reading
    labels, cell_size, crop = file.get("labels"), file.get("cell_size"), file.get("crop")
    if isinstance(init, str | Path):
        place, states = Location(str(init)), automaton.states if labels is None else None
        setup, init = _read(setup, init, states, cell_size=cell_size, crop=crop)
    try:
        array, dims = _check_numbers(init, "the start"), automaton.grid.dims
        if frame is not None:
            history, array = array, select_frame(array, frame, dims)
            if frame % history.shape[-dims - 1]:
                before = _encode_indices(select_frame(history, frame - 1, dims), setup, labels)
        batch = _find_batch_size(array, dims, samples, may_be_time=bool(place) and frame is None)
        start = ArrayStart(_encode_indices(array, setup, labels))
    except CadslError as error:
        raise error.at(place) from None
    return _replace_start(setup, start, reading, batch, before)


def _replace_start(
    setup: Setup,
    start: Start,
    reading: StartOptions,
    batch: int | None = None,
    previous: FrozenArray | None = None,
) -> Setup:
    """The setup with a start. A batch size that came with the old start goes with it."""
    if batch is None and (reading.samples or setup.spec.samples == 1):
        batch = setup.samples
    return replace(setup, spec=replace(setup.spec, start=start), samples=batch, previous=previous)


def set_previous(setup: Setup, previous: Any) -> Setup:
    """The setup with the frame before its start."""
    if isinstance(previous, str | Path):
        setup, previous = _read(setup, previous)
    array = _check_numbers(previous, "the previous frame")
    _find_batch_size(array, setup.spec.automaton.grid.dims, None, may_be_time=False)
    return replace(setup, previous=_encode_indices(array, setup, None))


def set_allocation(setup: Setup, allocation: Any) -> Setup:
    """The setup with a map of rule indices: `[*grid]`, `[t, *grid]` or `[s, t, *grid]`."""
    automaton, place = setup.spec.automaton, None
    dims, rules = automaton.grid.dims, len(automaton.rules)
    if isinstance(allocation, str | Path):
        place = Location(str(allocation))
        setup, allocation = _read(setup, find_map_source(allocation))
    try:
        array = _check_numbers(allocation, "the allocation")
        if automaton.phases and ALLOCATED not in automaton.phases:
            raise CadslError("the spec's `step` names its rules, so it takes no allocation")
        if array.ndim < dims:
            raise CadslError(f"this map has shape {array.shape}, but a frame is {_AXES[dims - 1]}")
        cells = shape_rule_map(array, rules, dims, per_sample=array.ndim == dims + 2)
    except CadslError as error:
        raise error.at(place) from None
    mapped, samples = (
        replace(automaton, allocation=MapAllocation(cells, place)),
        cells.array.shape[1],
    )
    batch = setup.samples or (samples if samples > 1 else None)
    return replace(setup, spec=replace(setup.spec, automaton=mapped), samples=batch)


def find_state(word: Any, states: States) -> int:
    """The value of the state with this name or number."""
    text = str(word).strip()
    if text in states.names:
        return states.values[states.names.index(text)]
    if re.fullmatch(r"[-+]?\d{1,19}", text):
        return states.labels[states.index(int(text))]
    hint = suggest_spelling(text, states.names) or f"; the states are {states.describe()}"
    raise CadslError(f"no state `{text}`{hint}")


def encode_states(values: np.ndarray, states: States, labels: Labels | None = None) -> np.ndarray:
    """State indices for an array of state values, or of other values that `labels` translates."""
    if labels is None:
        return states.encode(values)
    meanings = _parse_labels(labels, states)
    seen, inverse = np.unique(values, return_inverse=True)
    known = np.array([meanings.get(value, value) for value in seen.tolist()])
    return states.encode(known[inverse].reshape(values.shape))


def _parse_labels(labels: Labels, states: States) -> dict[float, int]:
    try:
        pairs = (
            dict(pair.split("=") for pair in labels.split(","))
            if isinstance(labels, str)
            else labels
        )
        return {float(value): find_state(state, states) for value, state in pairs.items()}
    except (AttributeError, TypeError, ValueError):
        raise CadslError(
            f"cannot read the labels `{labels}`; write them as 0=dead,255=alive"
        ) from None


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
    setup: Setup, source: str | Path, states: States | None = None, **picture: Any
) -> tuple[Setup, np.ndarray]:
    """The array in a file, and the setup that remembers the file and how it was read."""
    from cadsl.formats.frames import parse_source_path

    frames = read_single_array(source, states, **picture)
    inputs, notes = (*setup.inputs, parse_source_path(source)), (*setup.notes, *frames.notes)
    return replace(setup, inputs=inputs, notes=notes), frames.array


def _check_numbers(given: Any, what: str) -> np.ndarray:
    if hasattr(given, "mask") and np.ma.is_masked(given):
        raise CadslError(f"{what} has masked cells; a run needs them all")
    try:
        array = np.asarray(given)
    except ValueError:
        raise CadslError(f"{what} has rows of different lengths") from None
    if array.dtype.kind not in "biuf" or not array.size:
        raise CadslError(f"{what} holds no cells: it is {array.dtype} of shape {array.shape}")
    limits.CELLS.check(array.size)
    return array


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


def _encode_indices(array: np.ndarray, setup: Setup, labels: Labels | None) -> FrozenArray:
    """State indices as `[s, z, y, x]`. They may share the caller's memory, which is only read."""
    automaton = setup.spec.automaton
    cells = make_volumes(encode_states(array, automaton.states, labels), automaton.grid.dims)
    return FrozenArray(cells.reshape(-1, *cells.shape[-3:]), copy=False)

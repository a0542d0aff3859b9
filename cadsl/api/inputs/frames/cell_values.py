"""From the values in a user's array to states: holes, labels and the outside."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import isnan, prod
from operator import itemgetter

import numpy as np

from cadsl.api.inputs.options import FrameOptions, Labels, check_number
from cadsl.formats.stored_frames import Frames
from cadsl.language.syntax.words import RESERVED
from cadsl.model import limits
from cadsl.model.arrays import find_integer_type
from cadsl.model.errors import CadslError, LimitError, Location, blame, suggest_spelling
from cadsl.model.states import States

_CHUNK = 1 << 22
"""The cells that are sorted or searched at once, which bounds the memory that this takes."""

_WHOLE_NUMBER = re.compile(r"[-+]?\d{1,19}")


def hide_missing(frames: Frames, missing: float | None) -> Frames:
    """The frames with their NaNs, and their cells of the value `missing`, hidden as well."""
    values, hidden = frames.array, frames.hidden
    marks = [np.isnan(values)] if values.dtype.kind == "f" else []
    for mark in marks + ([] if missing is None else [values == missing]):
        if frames.outside is not None:
            mark[frames.outside] = False
        hidden = mark if hidden is None else np.logical_or(hidden, mark, out=mark)
    return frames if hidden is None else replace(frames, hidden=hidden if hidden.any() else None)


def translate_to_states(frames: Frames, states: States, options: FrameOptions) -> Frames:
    """The frames in the values of given states, as their colours, `labels` and `outside` say."""
    return _apply_meanings(frames, states, options).fill_outside(states)


def _apply_meanings(frames: Frames, states: States, options: FrameOptions) -> Frames:
    labels, outside = options.get("labels"), check_number("outside", options.get("outside"))
    if labels is None and outside is None:
        return frames.match_colors(states)
    meanings = {value: find_state(word, states) for value, word in parse_labels(labels).items()}
    if outside is None:
        return _translate(frames, meanings)
    if states.outside is None:
        raise CadslError("--outside needs a spec that declares an `outside` value")
    if isnan(outside):
        return fill_holes(_translate(frames, meanings), states.outside)
    return _translate(frames, meanings | {outside: states.outside})


def infer_states(
    arrays: list[Frames], options: FrameOptions, declared: States | None
) -> tuple[list[Frames], States]:
    """The frames after `labels` and `outside`, and the states that they then show.

    If those are the `declared` ones, they take their names, colours and glyphs.
    """
    meanings, names = _assign_labels(options.get("labels"), declared)
    arrays = [_translate(frames, meanings) for frames in arrays]
    outside = check_number("outside", options.get("outside"))
    if outside is not None and isnan(outside):
        outside = min(int(part.min(initial=0)) for it in arrays for part in list_seen(it)) - 1
        arrays = [fill_holes(frames, outside) for frames in arrays]
    states = _find_states(arrays, outside)
    if states.outside is None and any(frames.outside is not None for frames in arrays):
        states = replace(states, outside=_choose_outside(arrays[0], states, declared))
    if declared is not None and declared.values == states.values:
        return arrays, replace(declared, outside=states.outside)
    if len(arrays[0].colors) == len(states.labels):
        colors = dict(zip(sorted(states.labels), arrays[0].colors, strict=True))
        states = replace(states, colors=tuple(colors[value] for value in states.values))
    elif arrays[0].profile and (legend := arrays[0].profile.legend):
        states = replace(states, colors=tuple(map(legend.get, states.values)))
    if names and (nameless := set(states.values) - set(names)):
        raise CadslError(f"--labels names some states, but not the value {min(nameless)}")
    return arrays, replace(states, names=tuple(names[v] for v in states.values) if names else ())


def _choose_outside(frames: Frames, states: States, declared: States | None) -> int:
    """The value for a raster's cells outside: its nodata, if that can stand in a spec."""
    nodata = frames.profile.nodata if frames.profile else None
    for value in (declared.outside if declared else None, nodata):
        if value is not None and abs(value) < 1 << 31 and not (value % 1 or value in states.values):
            return int(value)
    return min(0, *states.values) - 1


def encode_cells(frames: Frames, states: States) -> np.ndarray:
    """State indices, with 0 in the holes. They may share the frames' memory."""
    values, is_whole = frames.array, frames.hidden is None and frames.outside is None
    if is_whole and (values.size <= _CHUNK or (values.dtype == np.uint8 and states.are_indices)):
        return states.encode(values)

    def encode(part: Frames) -> np.ndarray:
        return states.encode(fill_holes(part.fill_outside(states), states.values[0]).array)

    cells = np.empty(values.shape, np.uint8)
    try:
        for chunk in _split_chunks(values.shape):
            cells[chunk] = encode(frames.map_arrays(itemgetter(chunk)))
    except CadslError:
        return encode(frames)  # Fails too, and names the place in the whole.
    return cells


def list_seen(frames: Frames) -> Iterator[np.ndarray]:
    """The values but for holes and nodata, a chunk at a time and in any shape."""
    for chunk in _split_chunks(frames.array.shape):
        part = frames.map_arrays(itemgetter(chunk)).hide_outside()
        yield part.array if part.hidden is None else part.array[~part.hidden]


def find_state(word: object, states: States) -> int:
    """The value of the state with this name or number."""
    text = str(word).strip()
    if text in states.names:
        return states.values[states.names.index(text)]
    if _WHOLE_NUMBER.fullmatch(text):
        return states.labels[states.index(int(text))]
    hint = suggest_spelling(text, states.names) or f"; the states are {states.describe()}"
    raise CadslError(f"no state `{text}`{hint}")


def parse_labels(labels: Labels | None) -> dict[float, str]:
    """The name or number of a state for each value."""
    try:
        if isinstance(labels, str):
            labels = dict(pair.split("=") for pair in labels.split(","))
        return {float(value): str(word).strip() for value, word in (labels or {}).items()}
    except (AttributeError, TypeError, ValueError):
        raise CadslError(
            f"cannot read the labels `{labels}`; write them as 0=dead,255=alive"
        ) from None


def _assign_labels(
    labels: Labels | None, declared: States | None
) -> tuple[dict[float, int], dict[int, str]]:
    """The state of each labelled value, and the names of new states.

    A name that no spec declares makes a state of the first value that has it.
    """
    meanings: dict[float, int] = {}
    named: dict[str, int] = {}
    for value, word in parse_labels(labels).items():
        if _WHOLE_NUMBER.fullmatch(word):
            limits.MAGNITUDE.check(abs(int(word)))
            meanings[value] = int(word)
        elif declared is not None and declared.names:
            meanings[value] = find_state(word, declared)
        elif not value.is_integer():
            raise CadslError(f"a state is a whole number, so {value:g} cannot be named `{word}`")
        elif not word.isidentifier() or word in {*RESERVED, "_", "self"}:
            raise CadslError(f"`{word}` cannot be the name of a state")
        else:
            meanings[value] = named.setdefault(word, int(value))
    return meanings, {state: word for word, state in named.items()}


def _translate(frames: Frames, meanings: Mapping[float, int]) -> Frames:
    """The frames with other values in place of some."""
    changes = {old: new for old, new in meanings.items() if old != new}
    if not changes:
        return frames
    array = _copy_with_room(frames.array, list(changes.values()))
    for old, new in changes.items():
        array[frames.array == old] = new
    colors = {changes.get(value, value): color for value, color in enumerate(frames.colors)}
    if profile := frames.profile:
        moved = {
            new: profile.legend[int(old)] for old, new in changes.items() if old in profile.legend
        }
        frames = replace(frames, profile=replace(profile, legend={**profile.legend, **moved}))
    return replace(frames, array=array, colors=tuple(colors[value] for value in sorted(colors)))


def fill_holes(frames: Frames, value: float) -> Frames:
    """The frames with a whole value in place of their holes."""
    if frames.hidden is None:
        return frames
    array = _copy_with_room(frames.array, [int(value)])
    array[frames.hidden] = value
    return replace(frames, array=array, hidden=None)


def _copy_with_room(array: np.ndarray, values: Sequence[int]) -> np.ndarray:
    """A copy in a type that holds the values too."""
    return array.astype(np.result_type(array, find_integer_type(min(values), max(values))))


def _find_states(arrays: Sequence[Frames], outside: float | None) -> States:
    """The labels that occur, as states in ascending order."""
    if outside is not None and outside != int(outside):
        raise CadslError(f"the outside value must be a whole number or nan, not {outside}")
    labels: set[int] = set()
    for data in arrays:
        with blame(Location(data.name)):
            for values in list_seen(data):
                labels.update(_find_labels(values) if values.size else ())
                _check_count(len(labels))
    if not labels - {outside}:
        raise CadslError("every cell is outside the world", Location(arrays[0].name))
    return States(
        tuple(sorted(labels - {outside})), outside=None if outside is None else int(outside)
    )


def _find_labels(values: np.ndarray) -> list[int]:
    low, high = values.min().item(), values.max().item()
    if values.dtype.kind != "f" and high - low <= 1:
        return [int(low), int(high)]
    is_bytes = values.dtype == np.uint8
    distinct = np.flatnonzero(np.bincount(values.ravel())) if is_bytes else np.unique(values)
    odd = distinct[~np.isfinite(distinct) | (distinct != np.floor(distinct))]
    if len(odd):
        raise CadslError(
            f"the values are continuous, such as {odd[len(odd) // 2]:g}, but states are whole "
            "numbers; threshold or bin them first, as `frames > 0.5` or numpy.digitize does"
        )
    _check_count(len(distinct))
    return [int(label) for label in distinct.tolist()]


def _check_count(labels: int) -> None:
    if labels > limits.STATES.most:
        raise LimitError(
            f"there are {labels:,} different values or more, and the limit is "
            f"{limits.STATES.most} states; bin them into a few first, as numpy.digitize does"
        )


def _split_chunks(shape: tuple[int, ...]) -> Iterator[tuple[int | slice, ...]]:
    if (inner := prod(shape[1:])) > _CHUNK:
        return ((first, *rest) for first in range(shape[0]) for rest in _split_chunks(shape[1:]))
    step = _CHUNK // max(1, inner)
    return ((slice(start, start + step),) for start in range(0, shape[0], step))

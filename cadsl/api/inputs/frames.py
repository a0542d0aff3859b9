"""Frames that a user hands over, as arrays or files: their holes, their states and their axes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from cadsl.api.inputs.options import Labels
from cadsl.api.inputs.starts import encode_states
from cadsl.discovery.data.axes import ORDER, arrange_axes, check_axes
from cadsl.model import limits
from cadsl.model.automaton import Automaton
from cadsl.model.errors import CadslError, LimitError, Location
from cadsl.model.history import History
from cadsl.model.states import States

_CHUNK = 1 << 22
_USUAL_AXES = ("x", "tx", "tyx", "tzyx", "stzyx")


@dataclass(frozen=True, eq=False)
class Data:
    """An array of cell values as the user gave it. `hidden` marks its holes, if it has any.

    A picture has the `colors` of its values, lowest first, and may have been `reduced` to cells.
    """

    name: str
    values: np.ndarray
    hidden: np.ndarray | None
    notes: Sequence[str] = ()
    colors: tuple[str, ...] = ()
    reduced: bool = False

    def seen(self) -> np.ndarray:
        """The values but for the holes, in any shape."""
        return self.values if self.hidden is None else self.values[~self.hidden]

    def without_channel(self) -> "Data":
        """The data without a last axis of length 1, which Keras gives to frames."""
        if self.values.ndim < 3 or self.values.shape[-1] > 1:
            return self
        hidden = None if self.hidden is None else self.hidden[..., 0]
        return replace(self, values=self.values[..., 0], hidden=hidden)

    def indices(self, states: States, labels: Labels | None = None) -> np.ndarray:
        """State indices, with 0 in the holes. `labels` translates values that are no states."""
        values = self.values
        if self.hidden is not None:
            values = np.where(self.hidden, values.flat[self.hidden.argmin()], values)
            return replace(self, values=values, hidden=None).indices(states, labels) * ~self.hidden
        if labels is None and values.dtype == np.uint8 and states.are_indices:
            return states.encode(values)
        cells = np.empty(values.shape, np.uint8)
        try:
            for chunk in _split_chunks(values):
                cells[chunk] = encode_states(values[chunk], states, labels)
        except CadslError:
            return encode_states(
                values, states, labels
            )  # Fails too, and names the place in the whole.
        return cells


def read_data(given: Any, missing: float | None, **picture: Any) -> list[Data]:
    """The arrays in an array, a file, a folder or a list of those.

    `picture` has options of `read_frames`.
    """
    sources = list(given) if isinstance(given, list | tuple | Iterator) else [given]
    if sources and all(isinstance(source, str | Path) for source in sources):
        from cadsl.formats.frames import read_frames

        return [
            replace(
                mark_holes(r.name, r.array, missing, r.notes), colors=r.colors, reduced=r.reduced
            )
            for r in read_frames(sources, **picture)
        ]
    if not (sources and all(isinstance(source, np.ndarray) for source in sources)):
        sources = [sources if isinstance(given, Iterator) else given]
    return [mark_holes("the frames", source, missing) for source in sources]


def mark_holes(name: str, given: Any, missing: float | None, notes: Sequence[str] = ()) -> Data:
    """An array whose NaNs, masked cells and cells of the value `missing` are holes."""
    try:
        values = np.asarray(given)
    except ValueError:
        raise CadslError("the frames differ in shape", Location(name)) from None
    if values.dtype.kind not in "biuf" or not values.size or not values.ndim:
        what = f"{values.dtype} of shape {values.shape}"
        raise CadslError(f"this holds no frames: it is {what}", Location(name))
    hidden = np.ma.getmask(given)
    if values.dtype.kind == "f":
        hidden = hidden | np.isnan(values)
    if missing is not None:
        hidden = hidden | (values == missing)
    if hidden.all():
        raise CadslError("every cell is missing", Location(name))
    return Data(name, values, np.asarray(hidden) if hidden.any() else None, notes)


def read_histories(
    given: Any,
    like: Automaton | None = None,
    *,
    axes: str | None = None,
    missing: float | None = None,
    outside: float | None = None,
    labels: Labels | None = None,
    **picture: Any,
) -> list[History]:
    """Each run in the data, in the states and dimensions of `like` or else in those that it shows.

    Arrays of one shape in a list are one array, so they may be the frames of a run.
    """
    if isinstance(given, list | tuple | Iterator):
        given = list(given)
        are_arrays = all(isinstance(part, np.ndarray) for part in given)
        if are_arrays and len({part.shape for part in given}) == 1:
            given = np.ma.stack(given)
    if like is None and labels is not None:
        raise CadslError("--labels maps values to the states of a rule; give one")
    found, colors = [], like.states.colors if like and labels is None else ()
    for data in read_data(given, missing, colors=colors, **picture):
        try:
            found.append(_build_history(data, like, axes, labels))
        except CadslError as error:
            raise error.at(Location(data.name)) from None
    return found


def _build_history(
    data: Data, like: Automaton | None, axes: str | None, labels: Labels | None
) -> History:
    data = data if axes else data.without_channel()
    states = like.states if like else find_states([data], None)
    if like is None and set(states.values) < {0, 1}:
        states = States.numbered(2)
    is_by_color = like and data.colors and labels is None
    cells = data.indices(States.numbered(len(states)) if is_by_color else states, labels)
    axes = _guess_usual_axes(cells.shape, like) if axes is None else axes.lower()
    is_one_frame = "t" not in axes and len(axes) == cells.ndim
    shape = (1,) * is_one_frame + cells.shape
    named = check_axes("t" * is_one_frame + axes, shape)
    dims = len(set(named) - set("st"))
    if like and dims != like.grid.dims:
        raise CadslError(f"the axes {axes} are {dims}-D, but the automaton is {like.grid.dims}-D")
    hidden = None if data.hidden is None else arrange_axes(data.hidden.reshape(shape), named)
    notes = (f"read as {axes}", *data.notes)
    return History(
        data.name, arrange_axes(cells.reshape(shape), named), hidden, states, dims, notes
    )


def _guess_usual_axes(shape: tuple[int, ...], like: Automaton | None) -> str:
    """The axes that the automaton or, failing that, their number suggests."""
    space = ORDER[-like.grid.dims :] if like else ""
    readings = (space, f"t{space}", f"st{space}") if like else _USUAL_AXES
    for axes in readings:
        if len(axes) == len(shape):
            return axes
    raise CadslError(f"an array of shape {shape} is none of {', '.join(readings)}")


def find_states(arrays: Sequence[Data], outside: float | None) -> States:
    """The labels that occur, as states in ascending order."""
    if outside is not None and outside != int(outside):
        raise CadslError(f"the outside value must be a whole number or nan, not {outside}")
    labels: set[int] = set()
    for data in arrays:
        values = data.seen()
        try:
            for chunk in _split_chunks(values):
                labels.update(_find_labels(values[chunk]))
                _check_count(len(labels))
        except CadslError as error:
            raise error.at(Location(data.name)) from None
    if not labels - {outside}:
        raise CadslError("every cell is outside the world", Location(arrays[0].name))
    return States(
        tuple(sorted(labels - {outside})), outside=None if outside is None else int(outside)
    )


def _find_labels(values: np.ndarray) -> list[int]:
    low, high = values.min().item(), values.max().item()
    if values.dtype.kind != "f" and high - low <= 1:
        return [int(low), int(high)]
    distinct = np.unique(values)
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


def _split_chunks(array: np.ndarray) -> Iterator[slice]:
    step = max(1, _CHUNK * len(array) // array.size)
    return (slice(start, start + step) for start in range(0, len(array), step))

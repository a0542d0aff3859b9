"""Which axes of a user's arrays may be samples, time and space, and which are likeliest to be."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from cadsl.model.cells.axes import ORDER, check_axes, count_dims
from cadsl.model.cells.history import History
from cadsl.model.errors import CadslError
from cadsl.model.expr import SELF, Cell, Sum
from cadsl.model.neighborhood import Neighborhood

if TYPE_CHECKING:
    from cadsl.discovery.data.axes import Timing
    from cadsl.discovery.data.observations import Observations

_ONE_RUN = ("x", "tx", "tyx", "tzyx", "stzyx")
"""For each number of axes, the reading with most axes of space."""

_THIN = 3
"""Frames with a side this short are implausible, so their reading is tried last."""

_SIDES_TESTED = (32, 64, 12, 64, 64)
"""How much of `[s, t, z, y, x]` is tested for signs of time, which keeps the test quick."""

_DETERMINED, _SLIGHT = 0.9, 0.02
"""Shares of a cell's entropy: smoothness foretells less than the first, and chance the second."""

_ALIKE = 0.7
"""How much of the rows' signs the columns of a smooth frame show, allowing for sampling error."""


def list_axes(
    shapes: Sequence[tuple[int, ...]], axes: str | None, dims: int | None
) -> list[tuple[str, ...]]:
    """For each reading of arrays of these shapes, the axes of each array.

    `axes` is what the user said, and `dims` the dimensions of the automaton, where those are known.
    """
    if axes is not None:
        named = tuple(check_axes(axes, shape) for shape in shapes)
        if dims not in (None, count_dims(named[0])):
            raise CadslError(
                f"the axes {named[0]} are {count_dims(named[0])}-D, but the automaton is {dims}-D"
            )
        return [named]
    if dims is not None:
        return [tuple(_name_axes(shape, dims) for shape in shapes)]
    readings = _list_runs_of_two_frames(shapes)
    if len(set(map(len, shapes))) == 1 and len(shapes[0]) <= len(_ONE_RUN):
        readings.append((_ONE_RUN[len(shapes[0]) - 1],) * len(shapes))
    if not readings:
        raise CadslError(
            f"cannot read {' and '.join(map(str, dict.fromkeys(shapes)))} as runs of one "
            "automaton; a run is [t, x], [t, y, x] or [t, z, y, x], and a batch has a sample axis "
            "before that"
        )
    return list(dict.fromkeys(readings))


def name_stacked_axes(axes: str, ndim: int) -> str:
    """The axes of a stack of arrays, if the user named just those of each."""
    if len(axes) != ndim:
        return axes
    return ("s" if "t" in axes.lower() else "t") + axes


def choose_axes(runs: Sequence[History], prefer_batch: bool) -> int:
    """Which of several readings of one array is right, by the signs of time that `discover` heeds.

    Without any signs it is the one with most axes of space, or with fewest if `prefer_batch`.
    """
    if len(runs) == 1:
        return 0
    from cadsl.discovery.data.axes import find_true_time

    widest_first = sorted(range(len(runs)), key=lambda number: -runs[number].dims)
    timed = [number for number in widest_first if runs[number].cells.shape[1] > 1]
    parts = [_crop(runs[number]) for number in timed]
    signs = [_measure_signs(part) for part in parts]
    if (found := find_true_time(signs)) is None:
        return widest_first[-1 if prefer_batch else 0]
    return widest_first[0] if _is_space(parts[found], signs[found].bits) else timed[found]


def make_observations(runs: Sequence[History]) -> "Observations":
    """Runs as discovery takes them, with nothing known of their edges."""
    from cadsl.discovery.data.observations import Observations, ObservedRun

    observed = (ObservedRun(run.cells, None if run.hidden is None else ~run.hidden) for run in runs)
    return Observations(runs[0].states, tuple(observed), (None,) * runs[0].dims)


def _name_axes(shape: tuple[int, ...], dims: int) -> str:
    """The axes of a frame, a run or a batch of runs with so many dimensions."""
    readings = [before + ORDER[-dims:] for before in ("", "t", "st")]
    if not 0 <= len(shape) - dims < len(readings):
        raise CadslError(f"an array of shape {shape} is none of {', '.join(readings)}")
    return readings[len(shape) - dims]


def _list_runs_of_two_frames(shapes: Sequence[tuple[int, ...]]) -> list[tuple[str, ...]]:
    """The usual readings that give every array two frames or more, two dimensions first."""
    readings = [
        tuple(_name_axes(shape, dims) for shape in shapes)
        for dims in (2, 3, 1)
        if all(len(shape) - dims in (1, 2) and shape[-dims - 1] > 1 for shape in shapes)
    ]
    return sorted(readings, key=lambda axes: min(shapes[0][axes[0].index("t") + 1 :]) <= _THIN)


def _crop(run: History) -> History:
    """The first frames of the first samples, in the middle of the grid."""
    sides = zip(run.cells.shape[2:], _SIDES_TESTED[2:], strict=True)
    starts = [0, 0, *(max(0, side - most) // 2 for side, most in sides)]
    box = tuple(slice(at, at + most) for at, most in zip(starts, _SIDES_TESTED, strict=True))
    hidden = None if run.hidden is None else run.hidden[box]
    return replace(run, cells=run.cells[box], hidden=hidden)


def _measure_signs(run: History) -> "Timing":
    """The signs of time in what most rules heed: the sum around a cell, or the nearest cells."""
    from cadsl.discovery.data.axes import measure_timing

    observations, nearest = make_observations([run]), Neighborhood("diamond", run.dims, 1)
    return max(
        measure_timing(observations, [SELF, Sum(Neighborhood("box", run.dims, 1))]),
        measure_timing(observations, [SELF, *map(Cell, nearest.weights)]),
    )


def _is_space(run: History, bits: float) -> bool:
    """Whether what was read as time, with signs of so many bits, is an axis of smooth frames.

    Rows of those foretell one another in part, and no better than their columns do.
    """
    entropy = make_observations([run]).census.baseline_bits / run.cells[:, 1:].size
    if bits > _DETERMINED * entropy:
        return False
    hidden = None if run.hidden is None else run.hidden.swapaxes(1, -1)
    turned = replace(run, cells=run.cells.swapaxes(1, -1), hidden=hidden)
    return bits < _SLIGHT * entropy or _measure_signs(turned).bits > _ALIKE * bits

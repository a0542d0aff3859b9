"""Arrays that users give as a start or a map of rules, in a spec or as an option."""

from pathlib import Path

import numpy as np

from cadsl.formats.stored_frames import Frames
from cadsl.model.arrays import FrozenArray
from cadsl.model.errors import CadslError, Location
from cadsl.model.grid import pad_shape
from cadsl.model.states import States


def read_single_array(
    source: str | Path, states: States | None = None, as_levels: bool = False
) -> Frames:
    """The one array in a file. A picture's colours stand for `states`, by colour or in order."""
    from cadsl.formats.frames import read_frames

    frames, *others = read_frames(
        [source], colors=states.colors if states else (), as_levels=as_levels
    )
    if others:
        names = ", ".join(run.name for run in (frames, *others))
        raise CadslError(f"this holds several arrays; pick one of {names}", Location(str(source)))
    frames = frames.sort_axes(frames.axes)
    return frames.match_colors(states).fill_outside(states) if states else frames.hide_outside()


def find_map_source(source: str | Path, key: str = "allocation") -> str | Path:
    """The source of a map of rules or of a layer: in an archive that has one, the array `key`."""
    from cadsl.formats.arrays.numpy_files import list_npz_keys

    path = Path(source)
    is_run = path.suffix.lower() == ".npz" and key in list_npz_keys(path)
    return f"{source}:{key}" if is_run else source


def make_volumes(array: np.ndarray, dims: int) -> np.ndarray:
    """An array whose last `dims` axes are a frame, with those made `[z, y, x]`."""
    return array.reshape(*array.shape[:-dims], *pad_shape(array.shape[-dims:]))


def stack_volumes(array: np.ndarray, dims: int) -> np.ndarray:
    """The same as `[n, z, y, x]`, whatever axes stand before the frame's."""
    return array.reshape(-1, *pad_shape(array.shape[-dims:]))


def select_frame(history: np.ndarray, number: int, dims: int) -> np.ndarray:
    """One frame of an array whose time axis stands just before the grid's."""
    if history.ndim <= dims:
        raise CadslError(f"an array of shape {history.shape} has no time axis to pick a frame from")
    frames = np.moveaxis(history, -dims - 1, 0)
    if number not in range(-len(frames), len(frames)):
        raise CadslError(f"there is no frame {number!r}; the frames are 0 to {len(frames) - 1}")
    return frames[int(number)]


def shape_rule_map(array: np.ndarray, rules: int, dims: int, per_sample: bool) -> FrozenArray:
    """Rule indices as `[t, s, z, y, x]`, from a frame with axes for samples and time before it."""
    if array.ndim > dims + 1 + per_sample:
        raise CadslError(
            f"this map has shape {array.shape}, but the grid is {dims}-D; "
            "one axis more is time, and a map per sample has the samples first"
        )
    try:
        volumes = make_volumes(States.numbered(rules).encode(array), dims)
    except CadslError:
        stranger = array[~np.isin(array, range(rules))][0]
        raise CadslError(
            f"this map holds {stranger}, but the rules are numbered 0 to {rules - 1}"
        ) from None
    samples = len(volumes) if per_sample and volumes.ndim > 3 else 1
    return FrozenArray(volumes.reshape(samples, -1, *volumes.shape[-3:]).swapaxes(0, 1))

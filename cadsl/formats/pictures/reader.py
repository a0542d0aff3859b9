"""Pictures as frames: files joined into runs, pixels reduced to cells, colours made states."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cadsl.formats.pictures.colors import (
    assign_states_by_color,
    assign_states_by_lightness,
    format_color,
    merge_shades,
)
from cadsl.formats.pictures.pixels import PictureFile, Pixels, join_pictures, look_up, read_picture
from cadsl.formats.pictures.reduction import Reduction, reduce_picture
from cadsl.formats.stored_frames import Crop, Frames
from cadsl.formats.text import blame_file
from cadsl.model import limits
from cadsl.model.errors import CadslError, Location

_OWN_COMMENT = re.compile(r"cadsl scale=([1-9][0-9]{0,5}) values=((?:-?[0-9]{1,18},?)+)$")
_COLORS_SHOWN = 12


@dataclass(frozen=True, eq=False)
class _PictureRun:
    """The frames of one run, and the first of its files."""

    name: str
    first: PictureFile
    frames: Pixels | np.ndarray
    notes: list[str]
    reduced: bool = False


def read_pictures(
    groups: Sequence[tuple[str, Sequence[Path]]],
    cell_size: float | None,
    crop: Crop | None,
    colors: Sequence[str | None],
    as_levels: bool = False,
) -> list[Frames]:
    """The runs in named groups of files. A colour means the same state in all of them.

    With `as_levels`, each pixel of a gray picture is a cell, and its level is the value.
    """
    if cell_size is not None and not 1 <= cell_size <= limits.GRID_SIDE.most:
        raise CadslError(
            f"a cell is at least 1 pixel wide and fits the picture, unlike {cell_size}"
        )
    runs = []
    for name, paths in groups:
        for run in _group_runs(name, paths):
            with blame_file(run.name):
                runs.append(
                    _reduce_to_cells(_take_levels(run) if as_levels else run, cell_size, crop)
                )
    palettes = [run.frames for run in runs if isinstance(run.frames, Pixels)]
    states = _assign_states(palettes, colors, runs[0].name) if palettes else {}
    return [_make_frames(run, states) for run in runs]


def _group_runs(name: str, paths: Sequence[Path]) -> list[_PictureRun]:
    """Each animation is a run, and all the stills together are one."""
    runs, stills, decoded = [], {}, 0
    for path in paths:
        picture = read_picture(path)
        decoded += _get_array(picture.frames).nbytes
        limits.DECODED_BYTES.check(decoded, Location(name))
        if len(picture.durations) > 1:
            runs.append(_expand_animation(str(path), picture))
        else:
            stills[path] = picture
    if not stills:
        return runs
    first_path, first = next(iter(stills.items()))
    for path, picture in stills.items():
        if _get_size(picture) != _get_size(first):
            raise CadslError(
                f"this is {_get_size(picture)} pixels, "
                f"but {first_path.name} is {_get_size(first)}; "
                "the pictures of one run have one size",
                Location(str(path)),
            )
    if any(picture.comment != first.comment for picture in stills.values()):
        first = replace(first, comment="")
    with blame_file(name):
        frames = join_pictures([picture.frames for picture in stills.values()])
    order = f"{len(stills)} pictures, from {first_path.name} to {path.name}, are one run"
    return [_PictureRun(name, first, frames, [order] if len(stills) > 1 else []), *runs]


def _get_array(frames: Pixels | np.ndarray) -> np.ndarray:
    return frames.indices if isinstance(frames, Pixels) else frames


def _with_array(frames: Pixels | np.ndarray, array: np.ndarray) -> Pixels | np.ndarray:
    return Pixels.of_indices(array, frames.palette) if isinstance(frames, Pixels) else array


def _get_size(picture: PictureFile) -> str:
    _, height, width = _get_array(picture.frames).shape
    return f"{width}x{height}"


def _expand_animation(name: str, picture: PictureFile) -> _PictureRun:
    """Writers merge equal frames into one that lasts longer; this spells them out again.

    A long first or last frame is more often a pause, so those count once.
    """
    usual, times = Counter(picture.durations).most_common(1)[0]
    shares = np.array(picture.durations) / (usual or 1)
    if not usual or (shares == 1).all():
        return _PictureRun(name, picture, picture.frames, [])
    inner = shares[1:-1]
    if (inner % 1).any() or (inner < 1).any() or (inner == 1).all() or 2 * times < len(inner):
        return _PictureRun(
            name, picture, picture.frames, ["frames differ in duration; each counts once"]
        )
    repeats = np.array([1, *inner, 1], int)
    array = _get_array(picture.frames)
    limits.DECODED_BYTES.check(int(repeats.sum()) * array[0].nbytes, Location(name))
    note = f"frames that last a multiple of {usual:g} ms count that many times"
    return _PictureRun(
        name, picture, _with_array(picture.frames, array.repeat(repeats, axis=0)), [note]
    )


def _take_levels(run: _PictureRun) -> _PictureRun:
    """A gray picture as numbers, unless cadsl drew it and its comment gives the values."""
    frames = run.frames
    if isinstance(frames, np.ndarray) or np.ptp(frames.palette, axis=1).any():
        return run
    if _OWN_COMMENT.match(run.first.comment):
        return run
    return replace(run, frames=look_up(frames.palette[:, 0], frames.indices))


def _reduce_to_cells(run: _PictureRun, cell_size: float | None, crop: Crop | None) -> _PictureRun:
    frames = run.frames if crop is None else _crop(run.frames, crop)
    if isinstance(frames, np.ndarray):
        if cell_size not in (None, 1):
            raise CadslError("this holds numbers rather than colours, so each pixel is one cell")
        return replace(run, frames=frames)
    if (own := _OWN_COMMENT.match(run.first.comment)) and (cell_size, crop) == (None, None):
        values = [int(value) for value in own[2].split(",") if value]
        if (exact := _read_own_cells(frames, run.first.palette, int(own[1]), values)) is not None:
            return replace(run, frames=exact)
    reduction = reduce_picture(frames, cell_size, crop is not None)
    notes = [*run.notes, _describe_layout(reduction, crop)] if reduction else list(run.notes)
    shades = reduction.cells if reduction else frames
    cells = merge_shades(shades)
    if len(cells.palette) < len(shades.palette):
        notes.append(f"{len(shades.palette):,} shades are {len(cells.palette)} colours and noise")
    return replace(run, frames=cells, notes=notes, reduced=reduction is not None)


def _crop(frames: Pixels | np.ndarray, crop: Crop) -> Pixels | np.ndarray:
    left, top, right, bottom = crop
    _, height, width = _get_array(frames).shape
    if not (0 <= left < right <= width and 0 <= top < bottom <= height):
        raise CadslError(
            f"the crop {left},{top},{right},{bottom} is no left,top,right,bottom within "
            f"{width}x{height} pixels"
        )
    return _with_array(frames, _get_array(frames)[:, top:bottom, left:right])


def _read_own_cells(
    pixels: Pixels, stored: np.ndarray, scale: int, values: list[int]
) -> np.ndarray | None:
    """The values in a picture as cadsl wrote it, or None if it has been edited since."""
    cells = pixels.indices[:, ::scale, ::scale]
    for frame, small in zip(pixels.indices, cells, strict=True):
        if frame.shape != tuple(side * scale for side in small.shape):
            return None
        if (frame.reshape(len(small), scale, -1, scale) != small[:, None, :, None]).any():
            return None
    places = {format_color(color): i for i, color in reversed(list(enumerate(stored)))}
    indices = [places.get(format_color(color), -1) for color in pixels.palette]
    if min(indices) < 0:
        return None
    if max(indices) >= len(values):
        raise CadslError("this is a sheet of several frames, for looking at; read a .gif or .npy")
    dtype = np.result_type(*map(np.min_scalar_type, values))
    return look_up(np.array([values[index] for index in indices], dtype), cells)


def _describe_layout(reduction: Reduction, crop: Crop | None) -> str:
    ys, xs = reduction.borders
    left, top = crop[:2] if crop else (0, 0)
    box = ",".join(
        f"{max(0, p):.0f}" for p in [xs[0] + left, ys[0] + top, xs[-1] + left, ys[-1] + top]
    )
    size = " by ".join(dict.fromkeys(f"{lines[1] - lines[0]:.3g}" for lines in (xs, ys)))
    return (
        f"{len(xs) - 1}x{len(ys) - 1} cells of {size} pixels lie in {box}; "
        "if not, give --cell-size and --crop"
    )


def _assign_states(runs: list[Pixels], colors: Sequence[str | None], name: str) -> dict[str, int]:
    """The state of every colour: by the spec's colours if they account for all, or by lightness."""
    palette = np.unique(np.concatenate([run.palette for run in runs]), axis=0)
    if len(palette) > limits.STATES.most:
        raise CadslError(
            f"the cells have {len(palette):,} colours, and a rule at most {limits.STATES.most} "
            "states. If this is a diagram, give --cell-size and --crop; if not, threshold it first",
            Location(name),
        )
    texts = [format_color(color) for color in palette]
    states = assign_states_by_color(palette, colors)
    if states is None:
        commonest = runs[0].palette[np.bincount(runs[0].indices[-1].ravel()).argmax()]
        states = assign_states_by_lightness(palette, texts.index(format_color(commonest)))
    return dict(zip(texts, states.tolist(), strict=True))


def _make_frames(run: _PictureRun, states: dict[str, int]) -> Frames:
    array = _get_array(run.frames)
    array = array[0] if len(array) == 1 else array
    if isinstance(run.frames, np.ndarray):
        return Frames(array, run.name, run.notes)
    own = np.array([states[format_color(color)] for color in run.frames.palette], np.uint8)
    ordered = sorted(states, key=states.__getitem__)
    shown = [f"{color} = {states[color]}" for color in ordered[:_COLORS_SHOWN]]
    if len(ordered) > _COLORS_SHOWN:
        shown.append(f"… ({len(ordered)} in all)")
    notes = [*run.notes, f"colours are states: {', '.join(shown)}"]
    colors = tuple({states[color]: color for color in ordered}.values())
    return Frames(look_up(own, array), run.name, notes, colors, run.reduced)

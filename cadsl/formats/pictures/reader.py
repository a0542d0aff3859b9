"""Pictures as frames: files joined into runs, pixels reduced to cells, colours made states."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cadsl.formats.pictures.choice import ADVICE, choose_layout
from cadsl.formats.pictures.colors import (
    Shades,
    assign_states_by_color,
    assign_states_by_lightness,
    find_background,
    format_color,
    group_shades,
    list_shades,
    merge_strays,
)
from cadsl.formats.pictures.decoding import (
    PictureFile,
    convert_to_array,
    count_repeats,
    open_picture,
)
from cadsl.formats.pictures.layout import Layout
from cadsl.formats.pictures.own import read_own_cells
from cadsl.formats.stored_frames import Crop, Frames
from cadsl.formats.text import blame_file
from cadsl.model import limits
from cadsl.model.errors import CadslError, Location

_COLORS_SHOWN = 12
_MANY_SHADES = 32
_FRAMES_STUDIED = 6
_PIXELS_STUDIED = 1 << 22
"""The layout is chosen on a few frames, spread through the run, of this many pixels in all."""


@dataclass(frozen=True, eq=False)
class _PictureRun:
    """The cells of one run: values, or colours that are yet to be made states."""

    name: str
    cells: Shades | np.ndarray
    notes: list[str]
    reduced: bool = False


def read_pictures(
    groups: Sequence[tuple[str, Sequence[Path]]],
    cell_size: float | None,
    crop: Crop | None,
    colors: Sequence[str | None],
    as_levels: bool = False,
    states: int | None = None,
) -> list[Frames]:
    """The runs in named groups of files. A colour means the same state in all of them.

    With `as_levels`, each pixel of a gray picture is a cell, and its level is the value.
    """
    if cell_size is not None and not 1 <= cell_size <= limits.GRID_SIDE.most:
        raise CadslError(
            f"a cell is at least 1 pixel wide and fits the picture, unlike {cell_size}"
        )
    if states is not None and states not in range(2, limits.STATES.most + 1):
        raise CadslError(f"a picture shows 2 to {limits.STATES.most} states, not {states}")
    runs = []
    for group in groups:
        for name, files in _group_runs(*group):
            with blame_file(name):
                run = _read_own(name, files) if (cell_size, crop) == (None, None) else None
                run = run or _read_cells(name, files, cell_size, crop, as_levels, states)
            if len(files) > 1:
                ends = f"from {files[0].path.name} to {files[-1].path.name}"
                run.notes.insert(0, f"{len(files)} pictures, {ends}, are one run")
            runs.append(run)
    return _assign_states(runs, colors)


def _group_runs(name: str, paths: Sequence[Path]) -> list[tuple[str, list[PictureFile]]]:
    """All the stills together are one run, and each animation is another."""
    files = [open_picture(path) for path in paths]
    stills = [file for file in files if file.count <= 1]
    return [(name, stills)] * bool(stills) + [(str(it.path), [it]) for it in files if it.count > 1]


def _read_own(name: str, files: list[PictureFile]) -> _PictureRun | None:
    parts: list[np.ndarray] = []
    for file in files:
        cells = read_own_cells(file)
        if cells is None or (parts and cells.shape != parts[0].shape):
            return None
        parts.append(cells)
        limits.DECODED_BYTES.check(len(files) * cells.nbytes)
    return _PictureRun(name, np.concatenate(parts), [])


def _decode(
    files: list[PictureFile], crop: Crop | None, every: int = 1
) -> Iterator[tuple[np.ndarray, float]]:
    """Every so many frames of a run, back from the last, cropped and with their milliseconds."""
    left, size = sum(file.count for file in files), None
    for file in files:
        for image, duration in file.decode():
            size, left = size or image.size, left - 1
            limits.PIXELS_DECODED.check(size[0] * size[1] * (left + 1))
            if image.size != size:
                raise CadslError(
                    f"this is {image.width}x{image.height} pixels, but {files[0].path.name} is "
                    f"{size[0]}x{size[1]}; the pictures of one run have one size",
                    Location(str(file.path)),
                )
            if left % every == 0:
                yield _crop(convert_to_array(image), crop), duration


def _crop(frame: np.ndarray, crop: Crop | None) -> np.ndarray:
    height, width = frame.shape[:2]
    left, top, right, bottom = crop or (0, 0, width, height)
    if not (0 <= left < right <= width and 0 <= top < bottom <= height):
        raise CadslError(
            f"the crop {left},{top},{right},{bottom} is no left,top,right,bottom within "
            f"{width}x{height} pixels"
        )
    return frame[top:bottom, left:right]


def _stack(frames: Iterator[np.ndarray], count: int) -> np.ndarray:
    arrays: list[np.ndarray] = []
    for frame in frames:
        limits.DECODED_BYTES.check(frame.nbytes * count)
        arrays.append(frame)
    if len({frame.ndim for frame in arrays}) != 1:
        raise CadslError("the frames must all hold colours, or all plain numbers")
    return np.stack(arrays)


def _read_cells(
    name: str,
    files: list[PictureFile],
    cell_size: float | None,
    crop: Crop | None,
    as_levels: bool,
    states: int | None,
) -> _PictureRun:
    count, is_lossy = sum(file.count for file in files), any(file.is_lossy for file in files)
    every = -(-count // _FRAMES_STUDIED) | 1
    studied = _stack((frame for frame, _ in _decode(files, crop, every)), count // every)
    if studied.ndim == 3 or (as_levels and not np.ptp(studied, axis=3).any()):
        if cell_size not in (None, 1):
            raise CadslError("this holds numbers rather than colours, so each pixel is one cell")
        numbers = _stack((frame for frame, _ in _decode(files, crop)), count)
        return _PictureRun(name, numbers if numbers.ndim == 3 else numbers[..., 0], [])
    studied = studied[-max(1, 3 * _PIXELS_STUDIED // studied[0].size) :]
    layout = choose_layout(studied, is_lossy, cell_size, crop is not None, states)
    sampled, durations = [], []
    for frame, duration in _decode(files, crop):
        sampled.append(layout.sample(frame))
        durations.append(duration)
        limits.DECODED_BYTES.check(sampled[0].nbytes * count)
    shades = _find_colors(_stack(iter(sampled), count), layout, is_lossy, states)
    notes = [_describe_layout(layout, crop)] if layout.is_reduced else []
    if (repeats := count_repeats(durations if len(files) == 1 else [0])) is None:
        notes.append("frames differ in duration; each counts once")
    elif repeats.max() > 1:
        limits.DECODED_BYTES.check(int(repeats.sum()) * shades.indices[0].nbytes)
        shades = replace(shades, indices=shades.indices.repeat(repeats, axis=0))
        notes.append("a frame that lasts several times as long as others counts that many times")
    return _PictureRun(name, shades, notes, layout.is_reduced)


def _find_colors(cells: np.ndarray, layout: Layout, is_lossy: bool, states: int | None) -> Shades:
    if layout.is_flat and not is_lossy and not states:
        shades = list_shades(cells)
        if len(shades.palette) > _MANY_SHADES and (groups := group_shades(cells, None)):
            raise CadslError(
                f"the cells have {len(shades.palette):,} colours in {len(groups.palette)} groups, "
                "which may be noise; say how many are states with --states"
            )
        if len(shades.palette) <= limits.STATES.most:
            return merge_strays(shades, layout.may_be_tinted)
    if not np.ptp(cells, axis=(0, 1, 2)).any():
        return list_shades(cells)
    if grouped := group_shades(cells, states):
        ramp = layout.ramp
        return grouped if ramp is None else replace(grouped, palette=ramp[grouped.palette[:, 0]])
    count = len(list_shades(cells).palette)
    raise CadslError(f"the cells have {count:,} colours, in no few clear groups; {ADVICE}")


def _describe_layout(layout: Layout, crop: Crop | None) -> str:
    down, across = layout.lattices
    left, top = crop[:2] if crop else (0, 0)
    ends = across.start + left, down.start + top, across.end + left, down.end + top
    size = " by ".join(dict.fromkeys(f"{it.pitch:.3g}" for it in (across, down)))
    return (
        f"{across.count}x{down.count} cells of {size} pixels lie in "
        f"{','.join(f'{max(0, end):.0f}' for end in ends)}; if not, give --cell-size and --crop"
    )


def _assign_states(runs: list[_PictureRun], declared: Sequence[str | None]) -> list[Frames]:
    """States by the spec's colours if they account for all, or else from the background on."""
    colored = [run.cells for run in runs if isinstance(run.cells, Shades)]
    if not colored:
        return [_make_frames(run, {}, []) for run in runs]
    palette = np.unique(np.concatenate([shades.palette for shades in colored]), axis=0)
    limits.STATES.check(len(palette), Location(runs[0].name))
    texts, doubts = [format_color(color) for color in palette], []
    states = assign_states_by_color(palette, declared)
    if states is None:
        if (ground := find_background(colored[0].indices)) is not None:
            ground = texts.index(format_color(colored[0].palette[ground]))
        elif len(palette) == 2:
            doubts = ["either colour may be the background; --labels 0=1,1=0 gives the complement"]
        states = assign_states_by_lightness(palette, ground)
    by_color = dict(zip(texts, states.tolist(), strict=True))
    return [_make_frames(run, by_color, doubts) for run in runs]


def _make_frames(run: _PictureRun, states: dict[str, int], doubts: list[str]) -> Frames:
    if isinstance(run.cells, np.ndarray):
        return Frames(run.cells[0] if len(run.cells) == 1 else run.cells, run.name, run.notes)
    own = np.array([states[format_color(color)] for color in run.cells.palette], np.uint8)
    array = own[run.cells.indices]
    ordered = sorted(states, key=states.__getitem__)
    shown = [f"{color} = {states[color]}" for color in ordered[:_COLORS_SHOWN]]
    if len(ordered) > _COLORS_SHOWN:
        shown.append(f"… ({len(ordered)} in all)")
    notes = [*run.notes, *doubts, f"colours are states: {', '.join(shown)}"]
    colors = tuple({states[color]: color for color in ordered}.values())
    return Frames(array[0] if len(array) == 1 else array, run.name, notes, colors, run.reduced)

"""Pictures as frames: files joined into runs, pixels reduced to cells, colours made states."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import itemgetter
from pathlib import Path

import numpy as np

from cadsl.formats.pictures.areas import Area
from cadsl.formats.pictures.choice import ADVICE, Hints, choose_layouts
from cadsl.formats.pictures.colors import (
    Shades,
    format_color,
    group_shades,
    list_shades,
    match_tinted,
    merge_drift,
)
from cadsl.formats.pictures.decoding import (
    PictureFile,
    convert_to_array,
    count_repeats,
    open_picture,
)
from cadsl.formats.pictures.layout import Layout
from cadsl.formats.pictures.own import read_own_cells
from cadsl.formats.pictures.screenshots import find_doubling, undo_doubling
from cadsl.formats.pictures.states import assign_states
from cadsl.formats.stored_frames import Crop, Frames
from cadsl.formats.text import blame_file
from cadsl.model import limits
from cadsl.model.errors import CadslError, Location

_MANY_SHADES = 32
_FRAMES_STUDIED = 6
_PIXELS_STUDIED = 1 << 22
"""The layout is chosen on a few frames, spread through the run, of this many pixels in all."""

_WIDEST_RIM, _LEAST_BLOCK = 2, 16
"""In cells: the blank rim that a pattern is often given, and a block too large for a pattern."""

_TIE = f"grids of several sizes redraw this picture equally well; {ADVICE}"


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
    return assign_states(runs, colors)


def _group_runs(name: str, paths: Sequence[Path]) -> list[tuple[str, list[PictureFile]]]:
    """All the stills together are one run, and each animation is another."""
    files = [open_picture(path) for path in paths]
    stills = [file for file in files if file.count <= 1]
    return [(name, stills)] * bool(stills) + [(str(it.path), [it]) for it in files if it.count > 1]


def _read_own(name: str, files: list[PictureFile]) -> Frames | None:
    parts: list[np.ndarray] = []
    for file in files:
        cells = read_own_cells(file)
        if cells is None or (parts and cells.shape != parts[0].shape):
            return None
        parts.append(cells)
        limits.DECODED_BYTES.check(len(files) * cells.nbytes)
    return Frames(np.concatenate(parts), name)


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
) -> Frames:
    count, is_lossy = sum(file.count for file in files), any(file.is_lossy for file in files)
    every = -(-count // _FRAMES_STUDIED) | 1
    studied = _stack((frame for frame, _ in _decode(files, crop, every)), count // every)
    if studied.ndim == 3 or (as_levels and not np.ptp(studied, axis=3).any()):
        if cell_size not in (None, 1):
            raise CadslError("this holds numbers rather than colours, so each pixel is one cell")
        numbers = _stack((frame for frame, _ in _decode(files, crop)), count)
        return Frames(numbers if numbers.ndim == 3 else numbers[..., 0], name)
    studied = studied[-max(1, 3 * _PIXELS_STUDIED // studied[0].size) :]
    pairs = None if is_lossy or (cell_size or 3) < 3 else find_doubling(studied[-1])
    zoom = 2 if pairs else 1
    hints = Hints(is_lossy, crop is not None, cell_size and cell_size / zoom, states, zoom)
    studied = np.stack([undo_doubling(it, pairs) for it in studied]) if pairs else studied
    layouts: Sequence[Layout | None] = choose_layouts(studied, hints) or [None]
    sampled, durations = [], []
    for frame, duration in _decode(files, crop):
        frame = undo_doubling(frame, pairs) if pairs else frame
        sampled.append([layout.sample(frame) if layout else frame for layout in layouts])
        durations.append(duration)
        limits.DECODED_BYTES.check(sum(it.nbytes for it in sampled[0]) * count)
    runs = []
    for layout, frames in zip(layouts, zip(*sampled, strict=True), strict=True):
        shades, holes = _find_states(_stack(iter(frames), count), layout, hints)
        notes = [_describe_layout(layout, crop, zoom)] if layout else []
        if holes is not None:
            notes.append(f"{holes.any(axis=0).sum():,} cells are covered, and count as missing")
        colors = tuple(map(format_color, shades.palette))
        run = Frames(shades.indices, name, notes, colors, bool(layout or pairs), holes)
        runs.append(_repeat_frames(run, durations if len(files) == 1 else [0]))
    if runs[1:]:
        return replace(runs[0], rivals=tuple(runs[1:]), tie=_TIE)
    if layout and layout.area == Area.around(studied) and not (crop or layout.down.lattice.line):
        is_still = count == 1 and len(runs[0].colors) > 1
        return _weigh_margins(runs[0], layout.down.lattice.pitch) if is_still else runs[0]
    return runs[0]


def _repeat_frames(run: Frames, durations: list[float]) -> Frames:
    if (repeats := count_repeats(durations)) is None:
        run.notes.append("frames differ in duration; each counts once")
    elif repeats.max() > 1:
        limits.DECODED_BYTES.check(int(repeats.sum()) * run.array[0].nbytes)
        run.notes.append(
            "a frame that lasts several times as long as others counts that many times"
        )
        return run.map_arrays(lambda array: array.repeat(repeats, axis=0))
    return run


def _weigh_margins(run: Frames, pitch: float) -> Frames:
    """A still with and without blank margins that are a whole number of cells wide.

    They are likelier paper if even and wide, or round a full block of cells of no whole size.
    """
    is_drawn = run.array[0] != run.array[0, 0, 0]
    places = np.argwhere(is_drawn)
    low, high = places.min(axis=0), places.max(axis=0) + 1
    margins, block = (
        np.array([low, is_drawn.shape - high]),
        np.s_[..., low[0] : high[0], low[1] : high[1]],
    )
    is_even = not np.ptp(margins) and low[0] < min(is_drawn.shape) / 6
    sides = is_drawn[block][[0, -1]].mean(axis=1), is_drawn[block][:, [0, -1]].mean(axis=0)
    if not margins.all() or not (
        is_even or (np.min(sides) > 0.1 and min(high - low) > _LEAST_BLOCK)
    ):
        return run
    note = f"blank margins are left out, which leaves {high[1] - low[1]}x{high[0] - low[0]} cells"
    cut = replace(run.map_arrays(itemgetter(block)), notes=[*run.notes, note])
    is_paper = abs(pitch - round(pitch)) > 0.01 or (is_even and low[0] > _WIDEST_RIM)
    return replace(cut, rivals=(run,)) if is_paper else replace(run, rivals=(cut,))


def _find_states(
    cells: np.ndarray, layout: Layout | None, hints: Hints
) -> tuple[Shades, np.ndarray | None]:
    """The colours of the clean cells, the nearest of those for the others, and the holes."""
    if layout is None or layout.clean.all():
        shades, holes = _find_colors(cells, layout is None or layout.is_flat, hints), None
    else:
        clean = layout.clean
        shades = _find_colors(cells[:, None, clean], layout.is_flat, hints)
        indices, holes = np.zeros(cells.shape[:3], np.uint8), np.zeros(cells.shape[:3], bool)
        indices[:, clean] = shades.indices[:, 0]
        indices[:, ~clean], holes[:, ~clean] = match_tinted(cells[:, ~clean], shades.palette)
        shades, holes = replace(shades, indices=indices), holes | layout.holes
    if layout and layout.ramp is not None:
        shades = replace(shades, palette=layout.ramp[shades.palette[:, 0]])
    return shades, holes if holes is not None and holes.any() else None


def _find_colors(cells: np.ndarray, is_flat: bool, hints: Hints) -> Shades:
    if is_flat and hints.is_exact and not hints.states:
        shades = list_shades(cells)
        if len(shades.palette) > _MANY_SHADES and (groups := group_shades(cells, None)):
            raise CadslError(
                f"the cells have {len(shades.palette):,} colours in {len(groups.palette)} groups, "
                "which may be noise; say how many are states with --states"
            )
        if len(shades.palette) <= limits.STATES.most:
            return merge_drift(shades)
    if not np.ptp(cells, axis=(0, 1, 2)).any():
        return list_shades(cells)
    if grouped := group_shades(cells, hints.states):
        return grouped
    count = len(list_shades(cells).palette)
    raise CadslError(f"the cells have {count:,} colours, in no few clear groups; {ADVICE}")


def _describe_layout(layout: Layout, crop: Crop | None, zoom: int) -> str:
    down, across = layout.down.lattice, layout.across.lattice
    left, top = crop[:2] if crop else (0, 0)
    ends = zoom * np.array([across.start, down.start, across.end, down.end]) + [left, top] * 2
    size = " by ".join(dict.fromkeys(f"{zoom * it.pitch:.3g}" for it in (across, down)))
    return (
        f"{across.count}x{down.count} cells of {size} pixels lie in "
        f"{','.join(f'{max(0, end):.0f}' for end in ends)}; if not, give --cell-size and --crop"
    )

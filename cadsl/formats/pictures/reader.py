"""Pictures as frames: files joined into runs, pixels reduced to cells, colours made states."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import prod
from pathlib import Path

import numpy as np

from cadsl.formats.pictures.colors import (
    Shades,
    are_distinct,
    format_color,
    group_shades,
    has_twins,
    list_shades,
    match_tinted,
    merge_drift,
    merge_unevenness,
)
from cadsl.formats.pictures.decoding import (
    PictureFile,
    convert_to_array,
    count_repeats,
    open_picture,
)
from cadsl.formats.pictures.grid.areas import Area
from cadsl.formats.pictures.grid.choice import ADVICE, Hints, choose_layouts
from cadsl.formats.pictures.grid.layout import Layout
from cadsl.formats.pictures.grid.single_pixels import shows_pixels
from cadsl.formats.pictures.own import read_own_cells
from cadsl.formats.pictures.restoration import (
    find_doubling,
    is_dithered,
    undo_dithering,
    undo_doubling,
)
from cadsl.formats.pictures.states import assign_states
from cadsl.formats.pictures.trimming import (
    drop_margins,
    drop_spacing,
    finish_diagram,
    weigh_margins,
)
from cadsl.formats.stored_frames import Crop, Frames, remark_on_run
from cadsl.formats.text import blame_file
from cadsl.model import limits
from cadsl.model.errors import CadslError, Location

_MANY_SHADES = 32
"""More flat colours than this, if they fall into a few groups, may be noise and not states."""

_FRAMES_STUDIED = 6
_PIXELS_STUDIED = 1 << 22
"""The layout is chosen on a few frames, spread through the run, of this many pixels in all."""

_TIE = f"grids of several sizes redraw this picture equally well; {ADVICE}"

_Restoration = Callable[[np.ndarray], np.ndarray]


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
            run.notes[:0] = remark_on_run([file.path for file in files], "pictures")
            runs.append(run)
    return assign_states(runs, colors)


def _group_runs(name: str, paths: Sequence[Path]) -> list[tuple[str, list[PictureFile]]]:
    """All the stills together are one run, and each animation is another."""
    files = [open_picture(path) for path in paths]
    stills = [file for file in files if file.count <= 1]
    animations = [(str(file.path), [file]) for file in files if file.count > 1]
    return [(name, stills), *animations] if stills else animations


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
    left, size, kinds = sum(file.count for file in files), None, set()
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
                kinds.add((frame := convert_to_array(image)).ndim)
                if len(kinds) > 1:
                    raise CadslError("the frames must all hold colours, or all plain numbers")
                yield _crop(frame, crop), duration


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
    return np.stack(arrays)


def _keep_last(frames: Iterator[np.ndarray]) -> np.ndarray:
    """As many of the last frames as there is room to study."""
    kept: list[np.ndarray] = []
    for frame in frames:
        kept = [*kept, frame][-max(1, _PIXELS_STUDIED // prod(frame.shape[:2])) :]
    return np.stack(kept)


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
    studied = _keep_last(frame for frame, _ in _decode(files, crop, every))
    if studied.ndim == 3 or (as_levels and not np.ptp(studied, axis=3).any()):
        if cell_size not in (None, 1):
            raise CadslError("this holds numbers rather than colours, so each pixel is one cell")
        numbers = _stack((frame for frame, _ in _decode(files, crop)), count)
        return Frames(numbers if numbers.ndim == 3 else numbers[..., 0], name)
    hints = Hints(is_lossy, crop is not None, cell_size, states)
    found, restore, hints = _find_layouts(files, crop, studied, hints)
    layouts: Sequence[Layout | None] = found or [None]
    sampled, durations = [], []
    for frame, duration in _decode(files, crop):
        frame = restore(frame)
        sampled.append([layout.sample(frame) if layout else frame for layout in layouts])
        durations.append(duration)
        limits.DECODED_BYTES.check(sum(it.nbytes for it in sampled[0]) * count)
    runs: dict[tuple[int, ...], Frames] = {}
    for layout, frames in zip(layouts, zip(*sampled, strict=True), strict=True):
        run = _make_run(name, _stack(iter(frames), count), layout, crop, hints)
        if layout and not crop and layout.area == Area.around(studied):
            if count > 1:
                run = drop_margins(run)
            elif not (layouts[1:] or layout.is_ruled):
                run = weigh_margins(run, layout.down.lattice.pitch)
        spaced = drop_spacing(run) if layout and not cell_size else None
        for reading in map(finish_diagram, [spaced, run] if spaced else [run]):
            if reading.hidden is not None:
                covered = reading.hidden.any(axis=0).sum()
                reading.notes.append(f"{covered:,} cells are covered, and count as missing")
            if len(files) == 1 and len(reading.array) > 1:
                reading = _repeat_frames(reading, durations)
            runs.setdefault(reading.array.shape, reading)
    best, *rivals = runs.values()
    return replace(best, rivals=tuple(rivals), tie=_TIE) if rivals else best


def _find_layouts(
    files: list[PictureFile], crop: Crop | None, studied: np.ndarray, hints: Hints
) -> tuple[list[Layout], _Restoration, Hints]:
    """The layouts of some frames, what must be done to a frame first, and the hints then."""

    def decode_all() -> Iterator[np.ndarray]:
        """Each frame but repeats, unless the pixels are plainly cells and too many to keep."""
        decoded = studied[0].nbytes * sum(file.count for file in files)
        if decoded > limits.DECODED_BYTES.most and shows_pixels(studied, [], hints.is_lossy):
            limits.DECODED_BYTES.check(decoded)
        before = np.empty(0)
        for frame, _ in _decode(files, crop):
            if not np.array_equal(frame, before):
                yield (before := frame)

    def choose(restore: _Restoration, hints: Hints) -> tuple[list[Layout], _Restoration, Hints]:
        frames = np.stack([restore(frame) for frame in studied])
        return choose_layouts(frames, map(restore, decode_all()), hints), restore, hints

    size = hints.cell_size
    if not hints.is_lossy and (size or 3) >= 3 and (pairs := find_doubling(studied[-1])):
        halved = replace(hints, cell_size=size and size / 2, zoom=2)
        return choose(partial(undo_doubling, starts=pairs), halved)
    try:
        return choose(np.asarray, hints)
    except CadslError:
        if not hints.is_lossy and is_dithered(studied[-1]):
            with suppress(CadslError):
                if (found := choose(undo_dithering, replace(hints, is_lossy=True)))[0]:
                    return found
        raise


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


def _make_run(
    name: str, cells: np.ndarray, layout: Layout | None, crop: Crop | None, hints: Hints
) -> Frames:
    """Cells as places among the colours of the clean ones. The others take the nearest."""
    if layout is None or layout.clean.all():
        shades, holes = _find_colors(cells, layout is None or layout.is_flat, hints), None
    else:
        clean = layout.clean
        shades = _find_colors(cells[:, None, clean], layout.is_flat, hints)
        indices, holes = np.zeros(cells.shape[:3], np.uint8), np.zeros(cells.shape[:3], bool)
        indices[:, clean] = shades.indices[:, 0]
        indices[:, ~clean], holes[:, ~clean] = match_tinted(cells[:, ~clean], shades.palette)
        shades, holes = replace(shades, indices=indices), holes | layout.holes
    palette = shades.palette
    if layout and layout.ramp is not None:
        palette = layout.ramp[palette[:, 0]]
    notes = [_describe_layout(layout, crop, hints.zoom)] if layout else []
    colors, is_reduced = tuple(map(format_color, palette)), bool(layout) or hints.zoom > 1
    holes = holes if holes is not None and holes.any() else None
    return Frames(shades.indices, name, notes, colors, is_reduced, holes)


def _find_colors(cells: np.ndarray, is_flat: bool, hints: Hints) -> Shades:
    if is_flat and hints.is_exact and not hints.states:
        shades = list_shades(cells)
        is_many = len(shades.palette) > _MANY_SHADES
        if len(shades.palette) <= limits.STATES.most:
            shades = merge_drift(shades)
        if (is_many or has_twins(shades.palette)) and (groups := group_shades(cells, None)):
            raise CadslError(
                f"the cells have {len(shades.palette):,} colours in {len(groups.palette)} groups, "
                "which may be noise; say how many are states with --states"
            )
        if len(shades.palette) <= limits.STATES.most:
            return shades
    if not np.ptp(cells, axis=(0, 1, 2)).any():
        return list_shades(cells)
    grouped = group_shades(cells, hints.states)
    if grouped and (hints.states or are_distinct(grouped := merge_unevenness(grouped))):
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

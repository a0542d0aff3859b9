"""PNG and GIF files of a run.

Both have one palette, in which a colour's index is its state's, and a comment with the scale and
the states. That is all that `cadsl discover` needs to read the same frames back.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from math import ceil, sqrt
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import GifImagePlugin, Image, PngImagePlugin

from cadsl.model import limits
from cadsl.model.errors import CadslError
from cadsl.model.states import States
from cadsl.render.palette import choose_state_colors

FRAME_MILLISECONDS = 80

_COMFORTABLE_SIDE = 512
_MOST_DEFAULT_SCALE = 16
_GUTTER_COLOR = "#c4c9d1"
_GIF_SIDE = limits.Limit("pixels along a side of a GIF", 0xFFFF)


def write_png(
    path: Path, chunks: Iterable[np.ndarray], states: States, dims: int, scale: int | None = None
) -> None:
    """Write the spacetime diagram of a 1-D run, or the last frame of any other.

    `chunks` are consecutive pieces `[s, t, z, y, x]` of the run.
    """
    if dims > 1:
        for chunk in chunks:
            last = chunk[:, -1:]
        chunks = [last]
    with path.open("wb") as file:
        save_png(file, next(make_sheets(chunks, states, dims, scale)), states, scale)


def write_gif(
    path: Path, chunks: Iterable[np.ndarray], states: States, dims: int, scale: int | None = None
) -> None:
    """Write an animation of a run, or the spacetime diagram of a 1-D one."""
    with path.open("wb") as file:
        save_gif(file, make_sheets(chunks, states, dims, scale), states, scale)


def make_sheets(
    chunks: Iterable[np.ndarray], states: States, dims: int, scale: int | None = None
) -> Iterator[np.ndarray]:
    """A plane of indices for each picture of a run, with samples and slices side by side."""
    gutter = len(states.labels) % 256
    if dims == 1:
        pieces, pixels = [], 0
        for chunk in chunks:
            pixels += chunk.size * (scale or 1) ** 2
            limits.PIXELS.check(pixels)
            pieces.append(chunk[:, :, 0, 0].copy())
        yield _make_sheet(np.concatenate(pieces, axis=1), gutter)
        return
    for chunk in chunks:
        for frame in chunk.swapaxes(0, 1):
            samples, depth = frame.shape[:2]
            per_row = depth if samples > 1 and dims == 3 else None
            yield _make_sheet(frame.reshape(-1, *frame.shape[2:]), gutter, per_row)


def save_png(file: BinaryIO, sheet: np.ndarray, states: States, scale: int | None = None) -> None:
    """Write one sheet as a PNG."""
    scale = _check_scale(sheet, scale)
    notes = PngImagePlugin.PngInfo()
    notes.add_text("comment", _make_comment(states, scale))
    colors = _make_palette(states, sheet)
    _make_image(sheet, scale, colors).save(file, "PNG", pnginfo=notes, compress_level=3)


def save_gif(
    file: BinaryIO, sheets: Iterator[np.ndarray], states: States, scale: int | None = None
) -> None:
    """Write sheets as a GIF, one at a time, each as the rectangle in which it differs.

    Pillow's own animation writer would hold every frame in memory and merge equal ones.
    """
    first = next(sheets)
    scale = _check_scale(first, scale)
    _GIF_SIDE.check(max(first.shape) * scale)
    colors = _make_palette(states, first)
    about = {"loop": 0, "optimize": False, "comment": _make_comment(states, scale)}
    file.writelines(GifImagePlugin.getheader(_make_image(first, scale, colors), info=about)[0])
    before = None
    for sheet in chain([first], sheets):
        rows, columns = _find_changed_box(before, sheet)
        parts = GifImagePlugin.getdata(
            _make_image(sheet[rows, columns], scale, colors),
            (columns.start * scale, rows.start * scale),
            duration=FRAME_MILLISECONDS,
            disposal=1,
        )
        file.writelines(parts)
        parts.clear()  # Pillow keeps the list in a cycle, where it would wait for the collector.
        before = sheet.copy()
    file.write(b";")


def _make_sheet(tiles: np.ndarray, gutter: int, per_row: int | None = None) -> np.ndarray:
    """Planes `[n, y, x]` in reading order with a line between them, by default in a square."""
    count, height, width = tiles.shape
    if count == 1:
        return tiles[0]
    per_row = per_row or min(count, ceil(sqrt(count * height / width)))
    padded = np.pad(tiles, ((0, -count % per_row), (0, 1), (0, 1)), constant_values=gutter)
    rows = padded.reshape(-1, per_row, height + 1, width + 1).swapaxes(1, 2)
    return rows.reshape(-1, per_row * (width + 1))[:-1, :-1]


def _check_scale(sheet: np.ndarray, scale: int | None) -> int:
    if scale is None:
        scale = min(max(1, _COMFORTABLE_SIDE // max(sheet.shape)), _MOST_DEFAULT_SCALE)
    if scale < 1:
        raise CadslError(f"the scale is the number of pixels to a cell, at least 1, not {scale}")
    limits.PIXELS.check(sheet.size * scale**2)
    return scale


def _make_palette(states: States, sheet: np.ndarray) -> bytes:
    """The states' colours, and the gutter's if the sheet has one."""
    colors = choose_state_colors(states)
    if sheet.max() == len(colors):
        colors.append(_GUTTER_COLOR)
    return bytes.fromhex("".join(color[1:] for color in colors))


def _make_comment(states: States, scale: int) -> str:
    return f"cadsl scale={scale} values={','.join(map(str, states.labels))}"


def _make_image(sheet: np.ndarray, scale: int, colors: bytes) -> Image.Image:
    image = Image.fromarray(np.ascontiguousarray(sheet))
    image = image.resize((image.width * scale, image.height * scale), Image.Resampling.NEAREST)
    image.putpalette(colors)
    return image


def _find_changed_box(before: np.ndarray | None, sheet: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns of the smallest rectangle that holds every change, or of one cell."""
    differs = np.ones(sheet.shape, bool) if before is None else before != sheet
    if not differs.any():
        return slice(0, 1), slice(0, 1)
    rows, columns = (np.flatnonzero(differs.any(axis)).tolist() for axis in (1, 0))
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)

"""PNG and GIF files of a run, and the frames of its film.

Each has a comment with the scale and the states and, but for films, one palette in which a colour's
index is its state's. That is all that cadsl needs to read the same frames back. A picture of a
layer, or of states on a ramp, has its legend beneath it.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from math import ceil, sqrt
from typing import BinaryIO

import numpy as np
from PIL import GifImagePlugin, Image, ImageDraw, ImageFont, PngImagePlugin

from cadsl.model import limits
from cadsl.model.cells.ramp import Ramp
from cadsl.model.errors import CadslError
from cadsl.render.palette import BLACK, WHITE, choose_state_colors
from cadsl.render.shading import Coloring, Shading, get_states

FRAME_MILLISECONDS = 80

_COMFORTABLE_SIDE, _MOST_DEFAULT_SCALE = 512, 16
"""In pixels: by default cells are enlarged to fill a web page's column, but not into slabs."""

_GUTTER_COLOR = "#c4c9d1"
_LEGEND_WIDTH, _LEGEND_HEIGHT, _LEGEND_MARGIN, _TEXT_SIZE = 200, 40, 6, 13
_GRAYS = Ramp((WHITE, BLACK)).sample(16)
"""From the paper to the ink of a legend, whose letters have smooth edges."""

_PALETTE_SIZE = 256


def draw_film(
    sheets: Iterator[np.ndarray], coloring: Coloring, scale: int | None = None
) -> tuple[Iterator[Image.Image], str]:
    """A film's frames and its comment. Films keep colour for 2×2 pixels, so the scale is even."""
    first = next(sheets)
    if scale is not None and scale % 2:
        raise CadslError(f"a film needs an even scale, not {scale}")
    scale = _choose_scale(first, scale or max(2, _choose_scale(first, None) // 2 * 2))
    colors = _make_palette(coloring, first)
    frames = (
        _add_legend(_make_image(it, scale, colors), coloring) for it in chain([first], sheets)
    )
    return frames, f"{_make_comment(coloring, scale, first)} colors={colors.hex()}"


def make_sheets(
    chunks: Iterable[np.ndarray], coloring: Coloring, dims: int, scale: int | None = None
) -> Iterator[np.ndarray]:
    """A plane of indices for each picture of a run, with samples and slices side by side."""
    gutter = len(get_states(coloring).labels) % 256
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


def save_png(
    file: BinaryIO, sheet: np.ndarray, coloring: Coloring, scale: int | None = None
) -> None:
    """Write one sheet as a PNG."""
    scale = _choose_scale(sheet, scale)
    notes = PngImagePlugin.PngInfo()
    notes.add_text("comment", _make_comment(coloring, scale, sheet))
    colors = _make_palette(coloring, sheet)
    _add_legend(_make_image(sheet, scale, colors), coloring).save(
        file, "PNG", pnginfo=notes, compress_level=3
    )


def save_gif(
    file: BinaryIO, sheets: Iterator[np.ndarray], coloring: Coloring, scale: int | None = None
) -> None:
    """Write sheets as a GIF, one at a time, each as the rectangle in which it differs.

    Pillow's own animation writer would hold every frame in memory and merge equal ones.
    """
    first = next(sheets)
    scale = _choose_scale(first, scale)
    limits.GIF_SIDE.check(max(first.shape) * scale + _LEGEND_HEIGHT * _has_legend(coloring))
    colors = _make_palette(coloring, first)
    about = {"loop": 0, "optimize": False, "comment": _make_comment(coloring, scale, first)}
    whole = _add_legend(_make_image(first, scale, colors), coloring)
    file.writelines(GifImagePlugin.getheader(whole.copy(), info=about)[0])
    before = None
    for sheet in chain([first], sheets):
        rows, columns = _find_changed_box(before, sheet)
        parts = GifImagePlugin.getdata(
            whole if before is None else _make_image(sheet[rows, columns], scale, colors),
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


def _choose_scale(sheet: np.ndarray, scale: int | None) -> int:
    if scale is None:
        scale = min(max(1, _COMFORTABLE_SIDE // max(sheet.shape)), _MOST_DEFAULT_SCALE)
    if scale < 1:
        raise CadslError(f"the scale is the number of pixels to a cell, at least 1, not {scale}")
    limits.PIXELS.check(sheet.size * scale**2)
    return scale


def _make_palette(coloring: Coloring, sheet: np.ndarray) -> bytes:
    """The states' colours, and the gutter's if the sheet has one. A legend adds paper and ink."""
    colors = choose_state_colors(get_states(coloring))
    if _has_legend(coloring):
        colors = [*colors, _GUTTER_COLOR, *_GRAYS][:_PALETTE_SIZE]
    elif sheet.max() == len(colors):
        colors.append(_GUTTER_COLOR)
    return bytes.fromhex("".join(color[1:] for color in colors))


def _make_comment(coloring: Coloring, scale: int, sheet: np.ndarray) -> str:
    size = f" size={sheet.shape[1]}x{sheet.shape[0]}" * _has_legend(coloring)
    if isinstance(coloring, Shading):
        levels = f" levels={len(coloring.states)}{size}"
        ends = f"cadsl scale={scale} range={coloring.low}..{coloring.high}"
        return ends + levels * coloring.is_fixed
    return f"cadsl scale={scale} values={','.join(map(str, coloring.labels))}{size}"


def _has_legend(coloring: Coloring) -> bool:
    return isinstance(coloring, Shading) or coloring.has_ramp


def _add_legend(image: Image.Image, coloring: Coloring) -> Image.Image:
    """A quantity's picture above a bar of its colours, with its name and the values at the ends."""
    if not _has_legend(coloring):
        return image
    values = get_states(coloring).values
    if isinstance(coloring, Shading):
        name, (low, high) = coloring.layer.name, coloring.format_ends()
    else:
        name, low, high = "state", coloring.name(min(values)), coloring.name(max(values))
    width, colors = max(image.width, _LEGEND_WIDTH), bytes(image.getpalette() or [])
    left, right = _LEGEND_MARGIN, width - _LEGEND_MARGIN
    words = Image.new("L", (width, _LEGEND_HEIGHT))
    pen, font = ImageDraw.Draw(words), ImageFont.load_default(_TEXT_SIZE)
    labels = (left, low, "la"), (width // 2, name, "ma"), (right, high, "ra")
    for x, text, anchor in labels:
        pen.text((x, 3.5 * _LEGEND_MARGIN), text, 255, font, anchor)
    grays = _find_grays(colors)
    legend = grays[np.asarray(words) // (256 // len(grays))]
    levels = np.arange(right - left) * len(values) // (right - left)
    legend[left : 3 * left, left:right] = np.argsort(values)[levels]
    cells = np.pad(np.asarray(image), ((0, 0), (0, width - image.width)), constant_values=grays[0])
    return _make_image(np.concatenate([cells, legend]), 1, colors)


def _find_grays(colors: bytes) -> np.ndarray:
    """The places of a legend's grays in a palette or, if it had no room, of the likest colours."""
    shades = np.frombuffer(colors, np.uint8).reshape(-1, 3)
    levels = np.linspace(255, 0, len(_GRAYS))[:, None, None]
    return np.abs(shades - levels).sum(axis=2).argmin(axis=1).astype(np.uint8)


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

"""Pictures that cadsl wrote, whose comment says how they were drawn."""

import re

import numpy as np
from PIL import Image

from cadsl.formats.pictures.cell_copy import read_cell_copy
from cadsl.formats.pictures.colors import find_nearest, list_shades
from cadsl.formats.pictures.decoding import PictureFile, convert_to_array
from cadsl.model import limits
from cadsl.model.arrays import find_integer_type, has_fractions
from cadsl.model.errors import CadslError

_REAL = r"-?[0-9]{1,20}(?:\.[0-9]+)?(?:e[-+]?[0-9]{1,2})?"
_COMMENT = re.compile(
    r"cadsl scale=(?P<scale>[1-9][0-9]{0,5}) (?:values=(?P<values>-?[0-9]{1,18}(,-?[0-9]{1,18})*)"
    rf"|range=(?P<low>{_REAL})\.\.(?P<high>{_REAL}) levels=(?P<levels>[1-9][0-9]{{0,2}}))"
    r"(?: size=(?P<width>[1-9][0-9]{0,8})x(?P<height>[1-9][0-9]{0,8}))?"
    r"(?: colors=(?P<colors>([0-9a-f]{6}){1,256}))?"
)


def read_own_cells(picture: PictureFile) -> np.ndarray | None:
    """The values `[t, ..., y, x]` in a picture of cadsl's, or None if it is not, or was edited."""
    if not (own := _COMMENT.fullmatch(picture.comment)):
        if re.match(r"cadsl scale=\d+ range=", picture.comment):
            raise CadslError(
                "this shows a layer on a scale that widened as it ran, so its colours are no "
                "values; give the layer's colours a range, or write .npy"
            )
        return None
    values = _list_values(own)
    sheets = read_cell_copy(picture.path) if picture.count > 1 and not picture.is_lossy else None
    if sheets is None:
        stated = np.frombuffer(bytes.fromhex(own["colors"] or ""), np.uint8).reshape(-1, 3)
        palette = (stated if len(stated) else picture.palette)[: len(values) + 1]
        sheets = _decode_sheets(picture, own, palette) if len(palette) else None
    if sheets is None or (cells := _split_sheets(sheets, len(values))).max() >= len(values):
        return None
    return cells if np.array_equal(values, range(len(values))) else values[cells]


def _list_values(own: re.Match[str]) -> np.ndarray:
    """What each colour of the palette stands for: a state, or a level of a layer."""
    if own["values"]:
        values = [int(value) for value in own["values"].split(",")]
        return np.array(values, find_integer_type(min(values), max(values)))
    levels = np.linspace(float(own["low"]), float(own["high"]), int(own["levels"]))
    return levels if has_fractions(levels) else levels.astype(int)


def _decode_sheets(
    picture: PictureFile, own: re.Match[str], palette: np.ndarray
) -> np.ndarray | None:
    scale, sheets = int(own["scale"]), list[np.ndarray]()
    for frame, _ in picture.decode():
        width, height = frame.width // scale, frame.height // scale
        if own["width"]:
            width, height = min(width, int(own["width"])), min(height, int(own["height"]))
            frame = frame.crop((0, 0, width * scale, height * scale))
        if frame.size != (width * scale, height * scale) or not width * height:
            return None
        limits.DECODED_BYTES.check(width * height * picture.count)
        small = frame.resize((width, height), Image.Resampling.NEAREST)
        is_checked = not (sheets or picture.is_lossy)
        if is_checked and small.resize(frame.size, 0).tobytes() != frame.tobytes():
            return None
        sheet = _find_indices(small, palette, picture.is_lossy)
        if sheet is None:
            return None
        sheets.append(sheet)
    return np.array(sheets) if sheets else None


def _find_indices(image: Image.Image, palette: np.ndarray, is_lossy: bool) -> np.ndarray | None:
    """The place of each pixel's colour in the palette, unless one is in doubt."""
    if image.mode in ("P", "L") and np.asarray(image).max() < len(palette):
        return np.asarray(image)
    shades = list_shades(convert_to_array(image)[None])
    nearest = find_nearest(shades.palette, palette)
    errors = np.linalg.norm(shades.palette - palette[nearest].astype(float), axis=1)
    apart = np.linalg.norm(palette[:, None] - palette.astype(float), axis=2)
    np.fill_diagonal(apart, 255)
    if (errors > is_lossy * 0.4 * apart.min(axis=1)[nearest]).any():
        return None
    return nearest.astype(np.uint8)[shades.indices[0]]


def _split_sheets(sheets: np.ndarray, gutter: int) -> np.ndarray:
    """Sheets `[t, y, x]` as `[t, tile, y, x]`, if gutters part them into samples or slices."""
    is_gutter = sheets[0] == gutter
    if not is_gutter.any() or is_gutter[0, 0]:
        return sheets
    height, width = (int(np.append(it, True).argmax()) for it in (is_gutter[:, 0], is_gutter[0]))
    if (sheets.shape[1] + 1) % (height + 1) or (sheets.shape[2] + 1) % (width + 1):
        return sheets
    padded = np.pad(sheets, ((0, 0), (0, 1), (0, 1)))
    tiles = padded.reshape(len(sheets), -1, height + 1, padded.shape[2] // (width + 1), width + 1)
    tiles = tiles.swapaxes(2, 3).reshape(len(sheets), -1, height + 1, width + 1)[..., :-1, :-1]
    return tiles[:, tiles[0, :, 0, 0] != gutter]

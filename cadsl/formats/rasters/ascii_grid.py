"""ESRI ASCII grids.

They are parsed here, as GDAL's driver reads a word among the cells as 0 and overlooks extra cells.
"""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np

from cadsl.formats.rasters.alignment import parse_projection
from cadsl.formats.rasters.stored_raster import StoredRaster, Strip, find_holes
from cadsl.formats.text import blame_file, quote, read_text
from cadsl.model.cells.raster import RasterProfile
from cadsl.model.errors import CadslError

_ENTRY = re.compile(
    r"\s*(ncols|nrows|[xy]llcorner|[xy]llcenter|cellsize|dx|dy|nodata_value)\s+(\S+)\s*",
    re.IGNORECASE,
)
_LONGEST_HEADER = 64
"""The lines, blank ones included, within which the cells begin."""

_PIECE = 1 << 20
"""The characters that are parsed at once."""


def open_ascii_grid(path: Path) -> StoredRaster:
    """A grid, in the projection of the `.prj` file beside it if there is one."""
    with blame_file(path):
        with _open(path) as file:
            header, _ = _read_header(file)
        try:
            rows, columns = header["nrows"], header["ncols"]
            dx, dy = (header.get(key) or header["cellsize"] for key in ("dx", "dy"))
            left, bottom = (
                header[f"{axis}llcenter"] - side / 2
                if f"{axis}llcenter" in header
                else header[f"{axis}llcorner"]
                for axis, side in (("x", dx), ("y", dy))
            )
        except KeyError as error:
            raise CadslError(f"the header of this ASCII grid has no `{error.args[0]}`") from None
        if not all(side >= 1 and side.is_integer() for side in (rows, columns)):
            raise CadslError(f"a grid cannot have {rows:g} rows and {columns:g} columns")
        if not (dx > 0 and dy > 0 and np.isfinite([dx, dy, left, bottom]).all()):
            raise CadslError("the corner must be finite, and `cellsize` a number above 0")
        profile = RasterProfile(
            (int(rows), int(columns)),
            "float32",
            (dx, 0, left, 0, -dy, bottom + rows * dy),
            _read_projection(path),
            header.get("nodata_value"),
        )
        return StoredRaster(str(path), profile, 1, lambda: _read_strips(path, profile))


def _open(path: Path) -> IO[str]:
    return path.open(encoding="utf-8-sig", errors="replace")


def _read_header(file: IO[str]) -> tuple[dict[str, float], str]:
    """The header's numbers, and the text that was read past it."""
    header = {}
    for line in islice(iter(lambda: file.readline(_PIECE), ""), _LONGEST_HEADER):
        if entry := _ENTRY.fullmatch(line):
            try:
                header[entry[1].lower()] = float(entry[2].replace(",", "."))
            except ValueError:
                raise CadslError(f"`{entry[1]}` takes a number, not {quote(entry[2])}") from None
        elif line.strip():
            return header, line
    return header, ""


def _read_projection(path: Path) -> str | None:
    beside = (path.with_suffix(suffix) for suffix in (".prj", ".PRJ"))
    file = next((one for one in beside if one.is_file() and not one.is_symlink()), None)
    text = read_text(file, errors="replace").strip() if file else ""
    if "[" not in text:  # The lists of keywords that ArcInfo wrote are no well-known text.
        return None
    with blame_file(str(file)):
        return parse_projection(text)


def _read_strips(path: Path, profile: RasterProfile) -> Iterator[Strip]:
    """The cells in reading order. The format lets a row take any number of lines."""
    (rows, columns), row, waiting = profile.shape, 0, np.empty(0, np.int64)
    with blame_file(path), _open(path) as file:
        for words in _split_words(file, _read_header(file)[1]):
            waiting = np.concatenate([waiting, _parse_cells(words, row, len(waiting), columns)])
            whole = len(waiting) // columns
            if whole and row + whole <= rows:
                values = waiting[: whole * columns].reshape(1, whole, columns)
                yield Strip(0, row, values, find_holes(values, profile.nodata))
            row, waiting = row + whole, waiting[whole * columns :]
        if row != rows or len(waiting):
            raise CadslError(
                f"the header states {rows:,} rows of {columns:,} cells, which is "
                f"{rows * columns:,}, and {row * columns + len(waiting):,} follow"
            )


def _split_words(file: IO[str], text: str) -> Iterator[list[str]]:
    while more := file.read(_PIECE):
        words = (text + more).split()
        text = "" if more[-1].isspace() else words.pop()
        if len(text) > _PIECE:
            raise CadslError(f"{quote(text)} is no number")
        yield words
    yield text.split()


def _parse_cells(words: list[str], row: int, before: int, columns: int) -> np.ndarray:
    """Integers if all are written so, and otherwise floats, with a decimal point or comma."""
    numbers: dict[str, float] = {}
    for word in dict.fromkeys(words):
        try:
            is_whole = len(word) < 19 and word.lstrip("+-").isdigit()
            numbers[word] = int(word) if is_whole else float(word.replace(",", "."))
        except ValueError:
            down, column = divmod(before + words.index(word), columns)
            place = f"row {row + down + 1}, column {column + 1}"
            raise CadslError(f"{quote(word)} at {place} is no number") from None
    dtype = np.int64 if all(isinstance(number, int) for number in numbers.values()) else np.float64
    return np.fromiter(map(numbers.__getitem__, words), dtype, len(words))

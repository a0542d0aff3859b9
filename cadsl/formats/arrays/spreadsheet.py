"""The numbers that spreadsheets and pandas put around a table's cells, and that are no cells.

Each function appends to `notes` what it has left out.
"""

from collections.abc import Sequence

import numpy as np

from cadsl.formats.stored_frames import Headers
from cadsl.model.errors import CadslError

_INDEX_NAMES = (
    "", "#", "t", "time", "step", "index", "row", "y", "frame", "generation", "gen", "id",
    "unnamed: 0",
)  # fmt: skip
"""The headings of a column that holds no cells. pandas and R leave it blank."""

_FEWEST_PANDAS_COLUMNS = 4
"""A row 0, 1, 2 may well be cells; a longer one is the header that pandas writes."""


def has_header(frame: np.ndarray, headers: Headers | None) -> bool:
    """Whether a frame's first row numbers the columns."""
    first, rest = frame[0].astype(float), frame[1:]
    if not len(rest) or headers in ("none", "column"):
        return False
    if headers is not None:
        return is_numbering(first[1:], fewest=1)
    if np.isnan(first[0]):
        numbered = _stands_apart(first[1:], rest[:, 1:]) or is_numbering(rest[:, 0], fewest=2)
        return is_numbering(first[1:], fewest=2) and numbered
    if not _stands_apart(first, rest):
        return False
    if len(first) >= _FEWEST_PANDAS_COLUMNS and np.array_equal(first, np.arange(len(first))):
        return True
    raise _refuse_to_guess("row", first)


def drop_sides(
    cells: np.ndarray, headings: Sequence[str], headers: Headers | None, notes: list[str]
) -> np.ndarray:
    """Frames less empty columns at either side, and a first column that is an index.

    `headings` are the fields of the line above the cells, if there is one.
    """
    width = cells.shape[2]
    headings = ["", *headings] if len(headings) == width - 1 and headings[1:] else headings
    headings = headings if len(headings) == width else ["?"] * width
    filled = np.flatnonzero(~np.isnan(cells).all(axis=(0, 1)))
    if 0 < len(filled) < width:
        notes.append("empty columns at the side are skipped")
        cells, headings = cells[:, :, filled[0] : filled[-1] + 1], headings[filled[0] :]
    if cells.shape[2] > 1 and _has_index(cells, headings[0], headers):
        notes.append("the first column numbers the rows, and is skipped")
        cells = cells[:, :, 1:]
    return narrow_type(cells)


def _has_index(cells: np.ndarray, heading: str, headers: Headers | None) -> bool:
    if headers is not None:
        return headers in ("column", "both")
    first = cells[0, :, 0].astype(float)
    if heading.strip().lower() in _INDEX_NAMES and len(first) > 1 and (np.diff(first) > 0).all():
        return True
    if _stands_apart(first, cells[:, :, 1:]):
        raise _refuse_to_guess("column", first)
    return False


def _refuse_to_guess(line: str, values: np.ndarray) -> CadslError:
    return CadslError(
        f"this file is ambiguous: its first {line} counts up ({values[0]:g}, {values[1]:g}, "
        f"{values[2]:g}, …), and no heading says that it holds no cells. Add --headers {line} to "
        "skip it, --headers both to skip the first row and column, or --headers none to keep them"
    )


def is_numbering(values: np.ndarray, fewest: int = 3) -> bool:
    """Whether the values count up in equal steps."""
    if len(values) < fewest or not np.isfinite(values).all():
        return False
    steps = np.diff(values)
    return bool((steps > 0).all() and np.allclose(steps, steps[:1]))


def narrow_type(cells: np.ndarray) -> np.ndarray:
    """The cells in the smallest integer type, if they are all whole numbers."""
    if (
        cells.dtype.kind != "f"
        or not cells.size
        or not -(2**31) < cells.min() <= cells.max() < 2**31
    ):
        return cells
    whole = cells.astype(
        np.result_type(*(np.min_scalar_type(int(v)) for v in (cells.min(), cells.max())))
    )
    return whole if np.array_equal(whole, cells) else cells


def _stands_apart(line: np.ndarray, others: np.ndarray) -> bool:
    """Whether a line counts up, and to a number that no other cell reaches."""
    return is_numbering(line) and not (others >= line[-1]).any()

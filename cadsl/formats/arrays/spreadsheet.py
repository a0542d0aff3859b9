"""The numbers that spreadsheets and pandas put around a table's cells, and that are no cells.

Each function appends to `notes` what it has left out.
"""

from collections.abc import Sequence

import numpy as np

from cadsl.formats.stored_frames import Headers
from cadsl.model.errors import CadslError

_INDEX_NAMES = (
    "t", "time", "step", "index", "row", "y", "frame", "generation", "gen", "id", "unnamed: 0",
)  # fmt: skip
_NO_NAMES = ("", "#")
"""What pandas, R and NumPy write over a first column that is an index."""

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
    raise _refuse_to_guess("row", f"counts up ({_list_some(first)}), but may be cells")


def drop_sides(
    cells: np.ndarray, titles: Sequence[list[str]], headers: Headers | None, notes: list[str]
) -> np.ndarray:
    """Frames less their index, and less the columns at either side with no cells or heading.

    `titles` are the fields of each line above the cells.
    """
    headings = _find_headings(titles, cells.shape[2])
    is_headed = [any(words) for words in headings]
    filled = np.flatnonzero(~np.isnan(np.fmax.reduce(cells, axis=(0, 1))) | is_headed)
    if len(filled) and filled[-1] - filled[0] + 1 < cells.shape[2]:
        notes.append("empty columns at the side are skipped")
        kept = slice(filled[0], filled[-1] + 1)
        cells, headings = cells[:, :, kept], headings[kept]
    if cells.shape[2] > 1 and (index := _find_index(cells, headings, headers)) is not None:
        notes.append(f"column {index + 1} numbers the rows, and is skipped")
        cells = np.delete(cells, index, axis=2)
    return narrow_type(cells)


def _find_headings(titles: Sequence[list[str]], width: int) -> list[set[str]]:
    """What stands over each column in the lines that have a field for each.

    R leaves out the field over its index.
    """
    lines = [["", *line] if len(line) == width - 1 > 1 else line for line in titles]
    lines = [line for line in lines if len(line) == width and all(line[1:2]) and "=" not in line]
    return [{line[column].strip().lower() for line in lines} for column in range(width)]


def _find_index(
    cells: np.ndarray, headings: Sequence[set[str]], headers: Headers | None
) -> int | None:
    """The column that numbers the rows, as the user or its heading says."""
    if headers is not None:
        return 0 if headers in ("column", "both") else None
    named = [column for column, words in enumerate(headings) if words & {*_INDEX_NAMES}]
    for column in [0, *named] if headings[0] & {*_NO_NAMES} else named:
        values = cells[0, :, column].astype(float)
        steps = np.diff(values[~np.isnan(values)])
        if len(steps) and (steps > 0).all():
            return column
    first = cells[0, :, 0].astype(float)
    if _stands_apart(first, cells[:, :, 1:]):
        fault = f"counts up ({_list_some(first)}), but no heading says that it is an index"
        raise _refuse_to_guess("column", fault)
    if 0 in named:
        fault = f"is headed as an index, but does not count up ({_list_some(first)})"
        raise _refuse_to_guess("column", fault)
    return None


def _list_some(values: np.ndarray) -> str:
    return ", ".join([*(f"{value:g}" for value in values[:3]), "…"])


def _refuse_to_guess(line: str, fault: str) -> CadslError:
    return CadslError(
        f"this file is ambiguous: its first {line} {fault}. Add --headers {line} to skip it, "
        "--headers both to skip the first row and column, or --headers none to keep them"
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

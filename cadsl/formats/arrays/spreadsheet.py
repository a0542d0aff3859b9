"""The numbers that spreadsheets and pandas put around a table's cells, and that are no cells.

Each function appends to `notes` what it has left out.
"""

from collections.abc import Sequence

import numpy as np

from cadsl.formats.stored_frames import Headers
from cadsl.model.arrays import find_integer_type, has_fractions
from cadsl.model.errors import CadslError

_INDEX_NAMES = (
    "t", "time", "step", "index", "row", "y", "frame", "generation", "gen", "id", "year",
    "unnamed: 0", "unnamed: 0.1",
)  # fmt: skip
_NO_NAMES = ("", "#")
"""What R and NumPy leave over a first column that is an index, but also over one in a title."""

_FEWEST_COUNTED = 4
"""0, 1, 2 may well be cells; a longer count is hardly there by chance."""


def has_header(frame: np.ndarray) -> bool:
    """Whether a frame's first row numbers the columns."""
    first, rest = frame[0].astype(float), frame[1:]
    if not len(rest):
        return False
    if np.isnan(first[0]):
        if all(np.array_equal(line, range(len(line))) for line in (first[1:], rest[:, 0])):
            return len(first) > 1  # As pandas writes it, at any size.
        numbered = _stands_apart(first[1:], rest[:, 1:]) or is_numbering(rest[:, 0], fewest=2)
        return _is_count(first[1:]) or (is_numbering(first[1:], fewest=2) and numbered)
    is_apart = _stands_apart(first, rest)
    if is_apart and _is_count(first) and first[0] == 0:  # As pandas writes it.
        return True
    if is_apart or _is_count(first):
        raise _refuse_to_guess("row", f"counts up ({_list_some(first)}), but may be cells")
    return False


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
        titles = [line[kept] for line in titles if len(line) == cells.shape[2]]
        cells, headings = cells[:, :, kept], headings[kept]
    if cells.shape[2] == 1 or headers in ("row", "none"):
        return narrow_type(cells)
    has_corner = any(len(line) == len(headings) and _is_cornered(line) for line in titles)
    indices = [0] if headers else _find_indices(cells, headings, has_corner)
    notes += [f"column {index + 1} numbers the rows, and is skipped" for index in indices]
    return narrow_type(np.delete(cells, indices, axis=2) if indices else cells)


def _is_cornered(line: list[str]) -> bool:
    """Whether a line heads each column but the first, as over the index that pandas writes."""
    return not line[0].strip() and all(field.strip() for field in line[1:])


def _find_headings(titles: Sequence[list[str]], width: int) -> list[set[str]]:
    """What stands over each column in the lines that have a field for each.

    R leaves out the field over its index.
    """
    lines = [["", *line] if len(line) == width - 1 > 1 else line for line in titles]
    lines = [line for line in lines if len(line) == width and all(line[1:2]) and "=" not in line]
    return [{line[column].strip().lower() for line in lines} for column in range(width)]


def _find_indices(cells: np.ndarray, headings: Sequence[set[str]], has_corner: bool) -> list[int]:
    """The columns that number the rows, as their headings say."""

    def rises(column: int) -> bool:
        values = cells[0, :, column].astype(float)
        steps = np.diff(values[~np.isnan(values)])
        return bool(len(steps) and (steps > 0).all())

    named = [column for column, words in enumerate(headings) if words & {*_INDEX_NAMES}]
    found = set(filter(rises, named))
    if has_corner or (headings[0] & {*_NO_NAMES} and rises(0)):
        found.add(0)
    if found:
        return sorted(found)[: cells.shape[2] - 1]
    first = cells[0, :, 0].astype(float)
    if _is_count(first) or _stands_apart(first, cells[:, :, 1:]):
        fault = f"counts up ({_list_some(first)}), but no heading says that it is an index"
        raise _refuse_to_guess("column", fault)
    if cells.shape[1] == 1 and "" in headings[0] and first[0] == 1:  # As R writes one row.
        raise _refuse_to_guess("column", "alone has no heading, and may be an index")
    if 0 in named:
        fault = f"is headed as an index, but does not count up ({_list_some(first)})"
        raise _refuse_to_guess("column", fault)
    return []


def _list_some(values: np.ndarray) -> str:
    return ", ".join([*(f"{value:g}" for value in values[:3]), "…"])


def _refuse_to_guess(line: str, fault: str) -> CadslError:
    return CadslError(
        f"this file is ambiguous: its first {line} {fault}. Add --headers {line} to skip it, "
        "--headers both to skip the first row and column, or --headers none to keep them. "
        "A layer, or a file that a spec names, takes no --headers: save it as .npy"
    )


def is_numbering(values: np.ndarray, fewest: int = 3) -> bool:
    """Whether the values count up in equal steps."""
    if len(values) < fewest or not np.isfinite(values).all():
        return False
    steps = np.diff(values)
    return bool((steps > 0).all() and np.allclose(steps, steps[:1]))


def narrow_type(cells: np.ndarray) -> np.ndarray:
    """The cells in the smallest integer type, if they are all whole numbers."""
    if cells.dtype.kind != "f" or not cells.size or has_fractions(cells):
        return cells
    low, high = cells.min(), cells.max()
    return cells.astype(find_integer_type(low, high)) if max(-low, high) < 2**31 else cells


def _stands_apart(line: np.ndarray, others: np.ndarray) -> bool:
    """Whether a line counts up, and to a number that no other cell reaches."""
    return is_numbering(line) and not (others >= line[-1]).any()


def _is_count(line: np.ndarray) -> bool:
    """Whether a line is 0, 1, 2, 3, … or 1, 2, 3, 4, …"""
    return len(line) >= _FEWEST_COUNTED and line[0] in (0, 1) and bool((np.diff(line) == 1).all())

"""The numbers that spreadsheets and pandas put around a table's cells, and that are no cells.

Each function appends to `notes` what it has left out.
"""

import numpy as np

_INDEX_NAMES = ("t", "time", "step", "index", "row", "y", "frame", "generation", "gen", "id", "#")


def drop_header(frame: np.ndarray, notes: list[str]) -> np.ndarray:
    """A frame less a first row that numbers the columns."""
    first = frame[0].astype(float)
    has_corner = np.isnan(first[0]) and is_numbering(first[1:])
    if len(frame) > 1 and (has_corner or _stands_apart(first, frame[1:])):
        notes.append("the first row numbers the columns, and is skipped")
        return frame[1:]
    return frame


def drop_sides(cells: np.ndarray, heading: str, notes: list[str]) -> np.ndarray:
    """Frames less empty columns at either side, and a first column that numbers the rows."""
    filled = np.flatnonzero(~np.isnan(cells).all(axis=(0, 1)))
    if 0 < len(filled) < cells.shape[2]:
        notes.append("empty columns at the side are skipped")
        cells = cells[:, :, filled[0] : filled[-1] + 1]
    first = cells[0, :, 0].astype(float)
    is_named = heading.strip().lower() in _INDEX_NAMES and is_numbering(first, fewest=2)
    if cells.shape[2] > 1 and (is_named or _stands_apart(first, cells[:, :, 1:])):
        notes.append("the first column numbers the rows, and is skipped")
        cells = cells[:, :, 1:]
    return narrow_type(cells)


def is_numbering(values: np.ndarray, fewest: int = 3) -> bool:
    """Whether the values count up in equal steps."""
    if len(values) < fewest or not np.isfinite(values).all():
        return False
    steps = np.diff(values)
    return bool(steps[0] > 0 and np.allclose(steps, steps[0]))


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

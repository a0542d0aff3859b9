"""Telling a diagram from the frame and the margins around it."""

from typing import NamedTuple

import numpy as np

from cadsl.formats.pictures.pixels import Pixels

_FAINT = 24
"""A colour this close to another on every channel is the same but for noise or antialiasing."""

_NARROWEST_FRAME = 16
_SMALLEST_DIAGRAM = 16
"""Cells across. Blank space around anything smaller is taken to be the pattern's own room."""


class PixelSpan(NamedTuple):
    """From `start` up to `end`, along one axis."""

    start: int
    end: int

    @property
    def length(self) -> int:
        """The distance between the ends."""
        return self.end - self.start


def find_background(pixels: Pixels) -> np.ndarray | None:
    """The colour of the picture's rim, if it has just one."""
    indices = pixels.indices
    rim = pixels.palette[np.append(indices[:, [0, -1]], indices[:, :, [0, -1]])]
    color = np.median(rim, axis=0)
    return color if np.mean(_stands_out(rim, color)) < 0.05 else None


def find_framed_region(pixels: Pixels, background: np.ndarray) -> list[PixelSpan] | None:
    """The rows and columns inside the large rectangle that stands out from the background.

    That is a line around the diagram, or the diagram itself if no state has the margin's colour.
    """
    ink = _stands_out(pixels.palette, background)[pixels.indices[0]]
    rows = _find_long_lines(ink)
    if rows is None:
        return None
    columns = _find_long_lines((ink & _find_longest_run(ink[rows.start])).T)
    if columns is None or rows.length * columns.length < ink.size / 8:
        return None
    box = np.s_[slice(*rows), slice(*columns)]
    if _find_rim(ink[box]).mean() < 0.98 or min(ink[box].shape) < _NARROWEST_FRAME:
        return None
    shown = pixels.indices[0][box]
    most = min(shown.shape) // 50 + 2
    sides = (shown, shown[::-1], shown.T, shown.T[::-1])
    widths = [
        _measure_line_width(pixels.palette[side[:most, most:-most]], background) for side in sides
    ]
    if not 0 < min(widths) < most:
        return [rows, columns] if ink[box].sum() > 0.6 * ink.sum() else None
    top, bottom, left, right = np.minimum(widths, min(widths) + 1).tolist()
    return [
        PixelSpan(rows.start + top, rows.end - bottom),
        PixelSpan(columns.start + left, columns.end - right),
    ]


def _measure_line_width(lines: np.ndarray, background: np.ndarray) -> int:
    """How many of the first lines `[line, position, rgb]` are each of one colour, and drawn."""
    colors = np.median(lines, axis=1, keepdims=True)
    is_drawn = (_stands_out(lines, colors).mean(axis=1) < 0.1) & _stands_out(colors, background).T
    return int(np.append(is_drawn, False).argmin())


def remove_margins(
    cells: Pixels,
    borders: list[np.ndarray],
    region: list[PixelSpan],
    background: np.ndarray,
    is_framed: bool,
) -> list[PixelSpan]:
    """The rows and columns of cells that belong to the diagram.

    A margin can look just like blank cells. It gives itself away by not being a whole number of
    cells, or by running evenly round a diagram that is large and filled to its edges.
    """
    contrast = np.abs(cells.palette - background).max(axis=1)
    ink = (contrast > min(2 * _FAINT, contrast.max() / 4))[cells.indices].any(axis=0)
    everything = [PixelSpan(0, side) for side in ink.shape]
    if not ink.any():
        return everything
    inked = [_find_extent(ink.any(axis=1)), _find_extent(ink.any(axis=0))]
    pitches = np.array([[lines[1] - lines[0]] for lines in borders])
    gaps = _measure_gaps(borders, inked, region)
    slack = 1.6 if is_framed else 1.01 if (pitches % 1).any() else 0.51
    least = gaps.min()
    if least <= slack:
        return everything
    is_even = gaps - least <= slack

    if np.abs(_measure_gaps(borders, everything, region)).max() <= slack:
        across = min(span.length for span in inked)
        is_large = across >= _SMALLEST_DIAGRAM and 3 * least <= across * pitches.min()
        box = ink[slice(*inked[0]), slice(*inked[1])]
        is_filled = min(side.mean() for side in (box[0], box[-1], box[:, 0], box[:, -1])) > 0.15
        is_margin = is_even.all() if is_framed else is_even.all(axis=1).any() or is_filled
        if not (is_large and is_margin):
            return everything

    blanks = np.rint((gaps - least) / pitches).astype(int)
    if is_even.all(axis=1).any() and np.abs(gaps - least - blanks * pitches).max() <= slack:
        widened = zip(inked, blanks.tolist(), strict=True)
        return [PixelSpan(start - before, end + after) for (start, end), (before, after) in widened]
    return inked


def _measure_gaps(
    borders: list[np.ndarray], cells: list[PixelSpan], region: list[PixelSpan]
) -> np.ndarray:
    """The pixels between some cells and the region's edges: `[[top, bottom], [left, right]]`."""
    return np.array(
        [
            [lines[first] - start, end - lines[last]]
            for lines, (first, last), (start, end) in zip(borders, cells, region, strict=True)
        ]
    )


def _stands_out(colors: np.ndarray, background: np.ndarray) -> np.ndarray:
    return np.abs(colors - background).max(axis=-1) > _FAINT


def _find_rim(box: np.ndarray) -> np.ndarray:
    return np.concatenate([box[0], box[-1], box[:, 0], box[:, -1]])


def _find_extent(marked: np.ndarray) -> PixelSpan:
    found = np.flatnonzero(marked)
    return PixelSpan(int(found[0]), int(found[-1]) + 1)


def _find_runs(ink: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, start and end of every run of ink."""
    rows, places = np.nonzero(np.diff(ink, axis=1, prepend=False, append=False))
    return rows[::2], places[::2], places[1::2]


def _find_longest_run(line: np.ndarray) -> np.ndarray:
    """A mask of the longest run of ink in a line."""
    _, starts, ends = _find_runs(line[None])
    longest, places = np.argmax(ends - starts), np.arange(len(line))
    return (starts[longest] <= places) & (places < ends[longest])


def _find_long_lines(ink: np.ndarray) -> PixelSpan | None:
    """From the first to the last row that has a run of ink about as long as any."""
    rows, starts, ends = _find_runs(ink)
    if not len(rows):
        return None
    long = rows[ends - starts >= 0.9 * (ends - starts).max()]
    return PixelSpan(int(long[0]), int(long[-1]) + 1)

"""The parts of a picture in which its cells may lie."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil, floor

import numpy as np
from scipy import ndimage

_INK = 24
"""The difference from the paper, in levels of 255, that compression does not leave by itself."""

_LEAST_SIDE, _THICKEST_FRAME = 16, 6
"""In pixels: a smaller box may be a letter or a cell, and a thicker frame a row of cells."""

_STROKES = (1, 3, 5, 7)
"""Widths in pixels. What is thinner than each in turn is left out as lettering."""

_TICK_STEPS = (1, 2, 2.5, 5, 10, 20, 25, 50, 100)
"""The cells between two ticks, as matplotlib chooses them."""

_MOST_BOXES = 6
"""Each box gets a search of its own, and two with cells are already a refusal."""

_UNFRAMED = 1
"""The pixels at the edge of a box that are blends, even where it has no frame."""

_INWARD_TICK = 0.0125
"""The length of ticks that point into a plot, as a share of its longer side."""

_WIDEST_GAP = 3
"""Grid lines in the colour of the paper, up to this wide, do not split a box."""


@dataclass(frozen=True)
class Extent:
    """Where the cells start and end along one axis, and how far a frame hides them at each end.

    Ticks may number so many `middles` of cells, or so many cells between `borders`.
    """

    start: float
    end: float
    hidden: float = 0
    middles: tuple[int, ...] = ()
    borders: tuple[int, ...] = ()

    @property
    def clear(self) -> slice:
        """The pixels that show cells alone."""
        return slice(ceil(self.start + self.hidden), floor(self.end - self.hidden))


@dataclass(frozen=True)
class Area:
    """A rectangle of a picture."""

    rows: Extent
    columns: Extent

    @classmethod
    def around(cls, frames: np.ndarray) -> "Area":
        """The whole of frames `[t, y, x, rgb]`."""
        return cls(Extent(0, frames.shape[1]), Extent(0, frames.shape[2]))

    @property
    def extents(self) -> tuple[Extent, Extent]:
        return self.rows, self.columns

    @property
    def is_framed(self) -> bool:
        return self.rows.hidden > _UNFRAMED

    def is_like(self, other: "Area") -> bool:
        """Whether the two have about the same height and width."""
        pairs = zip(self.extents, other.extents, strict=True)
        return all(abs((a.end - a.start) / (b.end - b.start) - 1) < 0.05 for a, b in pairs)

    def hide_ticks(self) -> "Area":
        """The area with a frame as thick as inward ticks, which MATLAB and old matplotlib draw."""
        length = _INWARD_TICK * max(it.end - it.start for it in self.extents)
        return Area(*(replace(it, hidden=it.hidden + length) for it in self.extents))

    def format_crop(self, zoom: int) -> str:
        ends = self.columns.start, self.rows.start, self.columns.end, self.rows.end
        return ",".join(str(round(zoom * end)) for end in ends)


def find_boxes(frames: np.ndarray) -> list[Area]:
    """The large rectangles that a frame or a change of colour marks on all four sides."""
    if (contrast := _measure_contrast(frames)) is None:
        return []
    for least in (4 * _INK, _INK, _INK // 4):
        is_drawn = contrast > least
        for drawn in (is_drawn, ndimage.grey_closing(is_drawn, _WIDEST_GAP + 1)):
            parts = ndimage.find_objects(ndimage.label(drawn)[0])
            parts = [it for it in parts if drawn[it].size > 0.02 * drawn.size]
            parts = [it for it in parts if not any(_holds(other, it) for other in parts)]
            boxes = [box for it in parts if (box := _trim_box(frames[0], contrast, drawn, it))]
            inside = [drawn[it.rows.clear, it.columns.clear] for it in boxes]
            is_plot = any(it.columns.middles for it in boxes)
            if sum(it.size for it in inside) > (0.05 if is_plot else 0.1) * drawn.size:
                return [it for it in boxes if not _is_color_bar(frames[0], it)][:_MOST_BOXES]
    return []


def propose_unframed(
    frames: np.ndarray, run: Iterator[np.ndarray], boxes: list[Area]
) -> Iterator[Area]:
    """The whole picture, all that the run ever draws on it, and all of that but lettering.

    Round a box there are none, unless the paper is tinted and so may be a pattern's ground.
    """
    if any(it.is_framed for it in boxes) and frames[0, 0, 0].min() > 255 - _INK:
        return
    yield (whole := Area.around(frames))
    if (contrast := _measure_contrast(frames)) is None:
        return
    depth, seen = (contrast > _INK).astype(np.uint8), {whole}
    for frame in run:  # One by one, since a counter's digits would merge into a block.
        if (own := _measure_contrast(frame[None])) is not None:
            np.maximum(depth, _measure_depth(own > _INK), out=depth)
    ink = depth > 0
    for stroke in _STROKES:
        if (solid := ndimage.maximum_filter(depth > stroke // 2, stroke)).any():
            area = Area(_find_extent(ink, solid), _find_extent(ink.T, solid.T))
            if area not in seen:
                seen.add(area)
                yield area


def _measure_depth(ink: np.ndarray) -> np.ndarray:
    """How many of the strokes fit round each pixel. SciPy's erosion is many times slower."""
    depth = ink.astype(np.uint8)
    for _ in _STROKES[1:]:
        ink = np.pad(ink, 1, "edge")
        ink = ink[:-2] & ink[1:-1] & ink[2:]
        ink = ink[:, :-2] & ink[:, 1:-1] & ink[:, 2:]
        depth += ink
    return depth


def _find_extent(ink: np.ndarray, solid: np.ndarray) -> Extent:
    """The rows that have solid ink, and well-inked ones next to them, as a grid line cuts off."""
    is_inked = ink[:, solid.any(axis=0)].mean(axis=1) > 0.15
    is_near = ndimage.grey_closing(is_inked | solid.any(axis=1), _WIDEST_GAP + 1)
    rows = np.flatnonzero(ndimage.binary_propagation(solid.any(axis=1), mask=is_near))
    return Extent(rows[0], rows[-1] + 1)


def _measure_contrast(frames: np.ndarray) -> np.ndarray | None:
    """How far each pixel ever is from the colour of the paper, if there are margins of that."""
    rim = np.concatenate([frames[0, 0], frames[0, -1], frames[0, :, 0], frames[0, :, -1]])
    paper = np.median(rim, axis=0).astype(np.int16)
    strays = np.abs(rim - paper).max(axis=1)
    noise = 4 * np.percentile(strays, 75) if np.percentile(strays, 90) <= _INK else 0
    if np.mean(strays > max(_INK, noise)) >= 0.02:
        return None
    contrast = np.zeros(frames.shape[1:3], np.int16)
    for channel, level in zip(np.moveaxis(frames, 3, 0), paper, strict=True):
        np.maximum(contrast, channel.max(axis=0) - level, out=contrast)
        np.maximum(contrast, level - channel.min(axis=0), out=contrast)
    contrast[contrast <= 2 * noise] = 0
    return contrast


def _is_color_bar(frame: np.ndarray, box: Area) -> bool:
    seen = frame[box.rows.clear, box.columns.clear]
    seen = seen if seen.shape[0] > seen.shape[1] else seen.swapaxes(0, 1)
    return len(seen) > 5 * seen.shape[1] and bool(np.percentile(seen.std(axis=1), 97) < _INK / 3)


def _holds(outer: tuple[slice, ...], inner: tuple[slice, ...]) -> bool:
    return all(a.start < b.start and b.stop < a.stop for a, b in zip(outer, inner, strict=True))


def _trim_box(
    frame: np.ndarray, contrast: np.ndarray, drawn: np.ndarray, part: tuple[slice, ...]
) -> Area | None:
    """A connected drawing less its ticks, if it is a framed or filled rectangle."""
    sides = [np.flatnonzero(drawn[part].mean(axis) > 0.8) for axis in (1, 0)]
    lengths = zip(sides, drawn[part].shape, strict=True)
    if any(len(it) < 2 or np.ptp(it) < max(_LEAST_SIDE, 0.8 * n) for it, n in lengths):
        return None
    box = tuple(
        slice(a.start + b[0], a.start + b[-1] + 1) for a, b in zip(part, sides, strict=True)
    )
    seen = frame[box]
    views = seen, seen[::-1], seen.swapaxes(0, 1), seen.swapaxes(0, 1)[::-1]
    line, other, *_ = sorted(map(_measure_frame, views))
    if not line and np.mean(drawn[box] | (contrast[box] > _INK)) < 0.98:
        return None
    is_thick = other <= _THICKEST_FRAME and line < max(frame.shape) / 250
    # A rim of even cells may have a frame of their own colour.
    half, hidden = (line / 2, line / 2 + _UNFRAMED) if line < 3 or is_thick else (0.5, 2.5)
    rows, columns = (Extent(it.start + half, it.stop - half, hidden) for it in box)
    return Area(_read_ticks(contrast, rows, box[1]), _read_ticks(contrast.T, columns, box[0]))


def _read_ticks(contrast: np.ndarray, rows: Extent, columns: slice) -> Extent:
    """The rows with the counts of cells for which ticks beside them are at round numbers from 0."""
    top, length = max(0, int(rows.start) - 3), rows.end - rows.start
    for column in (columns.start - 2, columns.stop + 1):
        ink = contrast[top : int(rows.end) + 4, column % contrast.shape[1]]
        labels, count = ndimage.label(ink > max(_INK, ink.max() / 2))
        ticks = top + 0.5 + np.ravel(ndimage.center_of_mass(ink, labels, range(1, count + 1)))
        if count < 2 or np.ptp(np.diff(ticks)) > 2:
            continue
        pitches = np.ptp(ticks) / (count - 1) / np.array(_TICK_STEPS)
        counts = (length / pitches).round().astype(int)
        fits = np.abs(counts * pitches - length) < 1 + length / np.ptp(ticks)
        gaps = np.array([[ticks[0] - rows.start], [rows.end - ticks[-1]]])
        middles, borders = (fits & (np.abs(gaps - it) < 1.1).any(axis=0) for it in (pitches / 2, 0))
        return replace(rows, middles=(*counts[middles],), borders=(*counts[borders],))
    return rows


def _measure_frame(pixels: np.ndarray) -> int:
    """How many of the first rows are one even line, whose outer row may be a blend."""
    rows = pixels[: _THICKEST_FRAME + 1].astype(np.int16)
    colors = np.median(rows, axis=1)
    is_even = np.mean(np.abs(rows - colors[:, None]).max(axis=2) < 3 * _INK, axis=1) > 0.9
    ink = min(colors[:2], key=sum)
    is_line = is_even & (np.abs(colors - ink).max(axis=1) < 2 * _INK)
    is_line[0] |= is_line[1] | is_even[0]
    return int(np.append(is_line, False).argmin())

"""The parts of a picture in which its cells may lie."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, floor

import numpy as np
from scipy import ndimage

from cadsl.formats.pictures.colors import pack_colors

_INK = 24
"""The difference from the paper, in levels of 255, that compression does not leave by itself."""

_LEAST_SIDE = 16
_THICKEST_FRAME = 6
_TALLEST_TITLE = 0.15


@dataclass(frozen=True)
class Span:
    """Where the cells start and end along one axis, and how far a frame hides them at each end."""

    start: float
    end: float
    hidden: float = 0

    @property
    def clear(self) -> slice:
        """The pixels that show cells alone."""
        return slice(ceil(self.start + self.hidden), floor(self.end - self.hidden))


@dataclass(frozen=True)
class Area:
    """A rectangle. If it `is_box`, a frame or a change of colour marks all four sides."""

    rows: Span
    columns: Span
    is_box: bool = False

    @classmethod
    def around(cls, frames: np.ndarray) -> "Area":
        """The whole of frames `[t, y, x, rgb]`."""
        return cls(Span(0, frames.shape[1]), Span(0, frames.shape[2]))


def propose_areas(frames: np.ndarray) -> Iterator[Area]:
    """A plot's box; or else the whole, all that is drawn, and that less a title.

    On tinted paper a box may be a pattern on its ground, so the others follow it. Blank margins are
    taken for cells, unless those of a still are narrow and all as wide.
    """
    rim = np.concatenate([frames[0, 0], frames[0, -1], frames[0, :, 0], frames[0, :, -1]])
    paper = np.median(rim, axis=0).astype(np.int16)
    contrast = np.maximum(frames.max(axis=0) - paper, paper - frames.min(axis=0))
    contrast = np.maximum.reduce([contrast[..., channel] for channel in range(3)])
    strays = np.abs(rim - paper).max(axis=1)
    noise = 4 * np.percentile(strays, 75) if np.percentile(strays, 90) <= _INK else 0
    contrast[contrast <= 2 * noise] = 0
    ink = contrast > _INK
    has_margins = ink.any() and np.mean(strays > max(_INK, noise)) < 0.02
    box = _find_box(frames[0], contrast) if has_margins else None
    if box:
        yield box
    if not has_margins:
        yield Area.around(frames)
    elif not box or paper.min() < 255 - _INK:
        rows = np.flatnonzero(ink.any(axis=1))
        gaps = rows[1:][np.diff(rows) > 3]
        drawn = []
        for top in (rows[0], *gaps[gaps - rows[0] < _TALLEST_TITLE * len(ink)][:1]):
            columns = np.flatnonzero(ink[top:].any(axis=0))
            drawn.append(Area(Span(top, rows[-1] + 1), Span(columns[0], columns[-1] + 1)))
        if drawn[1:] and _is_lettering(frames[0], drawn[0].rows.clear.start, drawn[1]):
            yield drawn[1]
            return
        spans = zip((drawn[0].rows, drawn[0].columns), ink.shape, strict=True)
        margins = [margin for it, side in spans for margin in (it.start, side - it.end)]
        is_padded = len(frames) == 1 and np.ptp(margins) <= 1 and margins[0] < min(ink.shape) / 6
        drawn.insert(int(is_padded), Area.around(frames))
        yield from drawn


def _is_lettering(frame: np.ndarray, top: int, rest: Area) -> bool:
    """Whether what lies above an area has far more shades than it, as smoothed letters have."""
    parts = frame[top : rest.rows.clear.start], frame[rest.rows.clear, rest.columns.clear]
    above, within = (len(np.unique(pack_colors(part))) for part in parts)
    return above > 2 * within


def _find_box(frame: np.ndarray, contrast: np.ndarray) -> Area | None:
    """The largest connected drawing, less its ticks, if it is a rectangle of some size."""
    for least in (4 * _INK, _INK, _INK // 4):
        labels, count = ndimage.label(contrast > least)
        if not count:
            continue
        boxes = ndimage.find_objects(labels)
        box = max(boxes, key=lambda it: contrast[it].size)
        drawn = contrast[box] > least
        sides = [np.flatnonzero(drawn.mean(axis) > 0.85) for axis in (1, 0)]
        if any(len(it) < 2 or np.ptp(it) < max(_LEAST_SIDE, 0.85 * n) for it, n in
               zip(sides, drawn.shape, strict=True)):  # fmt: skip
            continue
        rows, columns = (
            slice(part.start + it[0], part.start + it[-1] + 1)
            for part, it in zip(box, sides, strict=True)
        )
        inside = contrast[rows, columns]
        if inside.size < 0.1 * contrast.size or (inside > least).sum() < 0.2 * (labels > 0).sum():
            continue
        seen = frame[rows, columns]
        views = seen, seen[::-1], seen.swapaxes(0, 1), seen.swapaxes(0, 1)[::-1]
        line = min(map(_measure_frame, views))
        if not line and np.mean(inside <= _INK) > 0.02:
            continue
        half = line / 2 if line <= _THICKEST_FRAME else 0
        spans = (
            Span(it.start + half, it.stop - half, half + 1 + (not half)) for it in (rows, columns)
        )
        return Area(next(spans), next(spans), is_box=True)
    return None


def _measure_frame(pixels: np.ndarray) -> int:
    """How many of the first rows are one even line, whose outer row may be a blend."""
    rows = pixels[: _THICKEST_FRAME + 1].astype(np.int16)
    colors = np.median(rows, axis=1)
    is_even = np.mean(np.abs(rows - colors[:, None]).max(axis=2) < 3 * _INK, axis=1) > 0.9
    ink = min(colors[:2], key=sum)
    is_line = is_even & (np.abs(colors - ink).max(axis=1) < 2 * _INK)
    is_line[0] |= is_line[1]
    return int(np.append(is_line, False).argmin())

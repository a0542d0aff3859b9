"""A picture of a diagram, with several pixels to a cell, reduced to its cells.

The diagram is first told from its surroundings, by its frame if it has one. A sharp picture must
then have every edge on a lattice; a smoothed or noisy one, a clear rhythm on both axes. A picture
that shows neither has one pixel to a cell, and is left whole.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from math import ceil

import numpy as np

from cadsl.formats.pictures.colors import merge_shades, remove_tint
from cadsl.formats.pictures.lattice import (
    Lattice,
    find_blurred_lattice,
    find_lattice_near,
    find_sharp_lattice,
)
from cadsl.formats.pictures.margins import (
    PixelSpan,
    find_background,
    find_framed_region,
    remove_margins,
)
from cadsl.formats.pictures.pixels import Pixels
from cadsl.model.errors import CadslError

_MOST_BLURRED_STATES = 32
_SPECKLED_PITCH = 2.9
"""Smaller cells with stray pixels in them could be any pattern of one pixel to a cell."""

_MOST_MISFIT = 0.3
"""A mere rhythm in a pattern of one pixel to a cell leaves more than this."""

_FRAMES_PROFILED = 6
_PIXELS_PROFILED = 1 << 22
_SIDE_COMPARED = 2048
_FRAME_FRINGE = 2
"""Pixels next to a frame, which its antialiasing may tint."""


@dataclass(frozen=True, eq=False)
class Reduction:
    """The cells, and the pixel positions of their borders along y and along x."""

    cells: Pixels
    borders: list[np.ndarray]


@dataclass(frozen=True, eq=False)
class _PlotArea:
    """The rows and columns of a picture that hold the diagram, and the colour around them."""

    pixels: Pixels
    region: list[PixelSpan]
    background: np.ndarray | None
    is_framed: bool

    @property
    def inside(self) -> list[slice]:
        """The region, clear of any frame."""
        fringe = _FRAME_FRINGE * self.is_framed
        return [slice(start + fringe, end - fringe) for start, end in self.region]


def reduce_picture(pixels: Pixels, cell_size: float | None, is_cropped: bool) -> Reduction | None:
    """The cells that the frames show, or None if each pixel is one. All frames share one lattice.

    A picture that `is_cropped` has no margins, and its first cell starts in its corner.
    """
    if cell_size == 1:
        return None
    background = None if is_cropped else find_background(pixels)
    frame = None if background is None else find_framed_region(pixels, background)
    view = _PlotArea(pixels, frame or _view_whole(pixels), background, is_framed=frame is not None)
    if cell_size:
        return _cut(view, _cut_given(view, cell_size, is_cropped), may_have_labels=True)
    if lattices := _cut_sharp(view):
        reduction = _cut(view, lattices, may_have_labels=False)
        return reduction if _has_detail(reduction.cells) else None
    return _choose_best_guess(view)


def _choose_best_guess(view: _PlotArea) -> Reduction | None:
    """Of the lattices in a smoothed or noisy picture, the one that leaves the fewest colours."""
    best, fewest = None, _MOST_BLURRED_STATES + 1
    for aliases in _find_blurred(view):
        options = (_cut(view, lattices, may_have_labels=True) for lattices in aliases)
        reduction = min(
            options, key=lambda option: _measure_misfit(option, view.pixels, middles=True)
        )
        colors = len(merge_shades(reduction.cells).palette)
        is_smoothed = len(view.pixels.palette) > 2 * colors
        pitch = min(lines[1] - lines[0] for lines in reduction.borders)
        fits = _measure_misfit(reduction, view.pixels, middles=is_smoothed) <= _MOST_MISFIT
        if fits and (is_smoothed or pitch > _SPECKLED_PITCH) and _has_detail(reduction.cells):
            best, fewest = (reduction, colors) if colors < fewest else (best, fewest)
    return best


def _view_whole(pixels: Pixels) -> list[PixelSpan]:
    return [PixelSpan(0, side) for side in pixels.indices.shape[1:]]


def _cut(view: _PlotArea, lattices: list[Lattice], may_have_labels: bool) -> Reduction:
    """The diagram's cells on known lattices."""
    if may_have_labels and view.background is not None and not view.is_framed:
        view = _remove_labels(view, lattices)
    hidden = 0.5 * view.is_framed  # A frame is drawn over the outermost cells.
    borders = [
        lattice.lines(span.start - hidden, span.end + hidden)
        for lattice, span in zip(lattices, view.region, strict=True)
    ]
    if min(map(len, borders)) < 2:
        raise CadslError(f"the picture is smaller than one cell of {lattices[0].pitch:g} pixels")
    cells = _sample_colors(view, borders)
    if view.background is None:
        return Reduction(cells, borders)
    rows, columns = remove_margins(cells, borders, view.region, view.background, view.is_framed)
    cells = Pixels.of_indices(cells.indices[:, slice(*rows), slice(*columns)], cells.palette)
    borders = [borders[0][rows.start : rows.end + 1], borders[1][columns.start : columns.end + 1]]
    return Reduction(remove_tint(cells) if view.is_framed else cells, borders)


def _cut_given(view: _PlotArea, size: float, is_cropped: bool) -> list[Lattice]:
    """Cells of a stated size: from the corner of a crop that they fill, or else on the edges."""
    lattices = []
    for axis, span in enumerate(view.region):
        count = span.length / size
        if is_cropped and not size % 1:
            lattices.append(Lattice(size, 0))
        elif is_cropped and abs(count - round(count)) < min(0.15, count):
            lattices.append(Lattice(span.length / round(count), 0))
        else:
            lattices.append(find_lattice_near(_measure_changes(view, axis).sum(axis=0), size))
    return lattices


def _cut_sharp(view: _PlotArea) -> list[Lattice] | None:
    rows, columns = view.inside
    lattices = []
    for axis, span in enumerate(view.region):
        frames = np.moveaxis(view.pixels.indices[:, rows, columns], axis + 1, 1)
        changed = np.zeros(max(0, frames.shape[1] - 1), bool)
        for frame in frames:
            changed |= (frame[1:] != frame[:-1]).any(axis=1)
            if changed.all():
                return None
        edges = np.flatnonzero(changed) + 1 + view.inside[axis].start - span.start
        lattice = find_sharp_lattice(edges, span.length)
        if lattice is None:
            return None
        lattices.append(lattice.shift(span.start))
    return lattices


def _find_blurred(view: _PlotArea) -> Iterator[list[list[Lattice]]]:
    """Lattices with their aliases. Change peaks between cells, and contrast at their centres."""
    for measure, at_centres in ((_measure_changes, False), (_measure_contrasts, True)):
        choices = []
        for axis, inside in enumerate(view.inside):
            lattice = find_blurred_lattice(measure(view, axis).sum(axis=0)[inside])
            if lattice is None:
                break
            aliases = [lattice, lattice.alias()] if lattice.pitch < 3 else [lattice]
            choices.append(
                [a.shift(inside.start + at_centres * (a.pitch + 1) / 2) for a in aliases]
            )
        else:
            yield list(map(list, product(*choices)))


def _measure_changes(view: _PlotArea, axis: int) -> np.ndarray:
    """For each line of pixels along an axis, the squared step up to each pixel."""
    return _sum_channels(
        view, axis, lambda lines: np.diff(lines, axis=1, prepend=lines[:, :1]) ** 2
    )


def _measure_contrasts(view: _PlotArea, axis: int) -> np.ndarray:
    """The same for the squared difference from the mean of all lines, which grid lines lack."""
    return _sum_channels(view, axis, lambda lines: (lines - lines.mean(axis=0)) ** 2)


def _sum_channels(
    view: _PlotArea, axis: int, measure: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """A measure of `[line, position]` over the channels of a few frames; 0 outside the region."""
    frames = np.moveaxis(view.pixels.indices, axis + 1, 2)
    count = min(_FRAMES_PROFILED, len(frames), ceil(_PIXELS_PROFILED / frames[0].size))
    along, across = view.inside[axis], view.inside[1 - axis]
    total = np.zeros(frames.shape[1:], np.float32)
    for frame in frames[np.linspace(0, len(frames) - 1, count).astype(int), across, along]:
        for channel in view.pixels.palette.T.astype(np.float32):
            total[across, along] += measure(channel[frame])
    return total


def _remove_labels(view: _PlotArea, lattices: list[Lattice]) -> _PlotArea:
    """The view less any title or labels: outer bands of lines that keep off the lattice."""
    narrowed, has_labels = view, False
    for axis in (0, 1):
        changes = _measure_changes(narrowed, 1 - axis)
        totals, agreeing = changes.sum(axis=1), lattices[1 - axis].agreement(changes)
        bands = np.flatnonzero(np.diff(totals > 0, prepend=False, append=False)).reshape(-1, 2)
        usual = agreeing.sum() / max(totals.sum(), 1)
        kept = [(a, b) for a, b in bands if agreeing[a:b].sum() >= usual / 2 * totals[a:b].sum()]
        if not kept or usual < 0.2:
            return view
        region = list(narrowed.region)
        region[axis] = PixelSpan(kept[0][0], kept[-1][1])
        has_labels |= region[axis] != (bands[0, 0], bands[-1, 1])
        narrowed = replace(narrowed, region=region)
    return narrowed if has_labels else view


def _sample_colors(view: _PlotArea, borders: list[np.ndarray]) -> Pixels:
    """Each cell's colour: the median of 5×5 samples from its middle."""
    samples = []
    for lines, (start, end) in zip(borders, view.region, strict=True):
        reach = 0.35 * (lines[1] - lines[0]) - 0.5
        steps = np.linspace(-reach, reach, 5) if reach > 0.5 else np.zeros(1)
        centres = (lines[:-1] + lines[1:]) / 2
        samples.append(np.floor(steps[:, None] + centres).astype(int).clip(start, end - 1))
    ys, xs = samples
    palette, frames = view.pixels.palette, []
    for frame in view.pixels.indices:
        seen = frame[ys[:, None, :, None], xs[:, None, :]].reshape(-1, ys.shape[1], xs.shape[1])
        colors = palette[seen[0]]
        mixed = (seen != seen[0]).any(axis=0)
        colors[mixed] = np.sort(palette[seen[:, mixed]], axis=0)[len(seen) // 2]
        frames.append(Pixels.of_colors(colors[None]))
    return Pixels.join(frames)


def _has_detail(cells: Pixels) -> bool:
    """Lone pixels on a lattice look like grid lines, but leave nothing in the cells."""
    rows = np.diff(cells.indices, axis=1).any(axis=(0, 2))
    columns = np.diff(cells.indices, axis=2).any(axis=(0, 1))
    return bool(min(rows.sum(), columns.sum()) >= 2)


def _measure_misfit(reduction: Reduction, pixels: Pixels, middles: bool) -> float:
    """The share of the first frame's variance that is left within the cells, or their middles."""
    compared, owners = [], []
    for lines, side in zip(reduction.borders, pixels.indices.shape[1:], strict=True):
        pitch = lines[1] - lines[0]
        places = (np.arange(side) + 0.5 - lines[0]) / pitch
        is_compared = (places > 0) & (places < len(lines) - 1)
        if middles:
            is_compared &= np.abs(places % 1 - 0.5) <= max(0.25, 0.8 / pitch)
        compared.append(np.flatnonzero(is_compared)[:_SIDE_COMPARED])
        owners.append(places[compared[-1]].astype(int))
    seen = pixels.palette[pixels.indices[0][np.ix_(*compared)]].astype(np.float32)
    drawn = reduction.cells.palette[reduction.cells.indices[0][np.ix_(*owners)]]
    return float(np.mean((seen - drawn) ** 2) / (seen.var(axis=(0, 1)).mean() + 1e-6))

"""The choice of a picture's layout.

Areas and lattices are proposed and ranked. One is accepted if its cells, in a few clear colours,
redraw the whole area. If none does, the picture is refused.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from math import prod

import numpy as np

from cadsl.formats.pictures.colors import TO_LUMA_CHROMA, group_shades, list_shades, pack_colors
from cadsl.formats.pictures.grid.areas import Area, find_boxes, propose_unframed
from cadsl.formats.pictures.grid.fitting import AxisSearch, LatticeFit, measure_overhang
from cadsl.formats.pictures.grid.lattice import Lattice
from cadsl.formats.pictures.grid.layout import GridAxis, Layout
from cadsl.formats.pictures.grid.ramps import propose_ramps, undo_ramp
from cadsl.formats.pictures.grid.single_pixels import FEW_COLORS, shows_pixels
from cadsl.model.errors import CadslError

ADVICE = "say how to read it with --cell-size, --crop and --states"

_TIE, _FAR_BEHIND, _SQUARE_CREDIT = 0.15, 0.7, 0.7
"""Differences in cost: within which layouts tie, past which none is tried, and for shape."""

_ILL_FITTING = 2
"""A lattice that costs this much more than another misses borders that the picture shows."""

_PURE = 2.5
"""A spread of shades, in levels of 255, that no other reading need improve on."""

_WHITE = 240
"""The level of 255 above which a margin is paper, and no grid line."""

_LIKE_PAPER = 16
"""Levels of 255 by which noise moves the colour of the paper."""

_LAYOUTS_TRIED = 6
"""Each is drawn again in full, which is most of the time that a refusal takes."""

_FEWEST_BORDERS = 3
"""With changes at fewer borders than this, an axis does not show its pitch."""

_CHANCE = 15
"""The bits of coincidence that the edges of a pattern of single pixels may show."""

_MOST_LABELS, _MOST_COVERED = 4, 0.25
"""More patches that are not redrawn, or a greater share of the cells, mean a wrong grid."""


@dataclass(frozen=True)
class Hints:
    """What the file and the user say of a picture. One that `is_cropped` has no margins.

    `zoom` is how many of the file's pixels, along a side, each that is looked at stands for.
    """

    is_lossy: bool
    is_cropped: bool
    cell_size: float | None
    states: int | None
    zoom: int = 1

    @property
    def is_exact(self) -> bool:
        """Whether the pixels have the very colours that were drawn."""
        return not self.is_lossy and self.zoom == 1


def choose_layouts(frames: np.ndarray, run: Iterator[np.ndarray], hints: Hints) -> list[Layout]:
    """The layouts that redraw frames `[t, y, x, rgb]` equally well. With none, pixels are cells.

    The whole `run` is looked at only if nothing but its drawing shows how far the cells reach.
    """
    if hints.cell_size == 1:
        return []
    whole, boxes = Area.around(frames), [] if hints.is_cropped else find_boxes(frames)
    if found := _read_boxes(frames, boxes, hints):
        return found
    areas = [whole] if hints.is_cropped else propose_unframed(frames, run, boxes)
    if found := _read_unframed(frames, areas, hints):
        return found
    if hints.cell_size:
        return [_divide_area(frames, boxes[0] if boxes else whole, hints)]
    if shows_pixels(frames, boxes, hints.is_lossy):
        return []
    raise CadslError(f"no grid of cells with a few clear colours redraws this picture; {ADVICE}")


def _read_boxes(frames: np.ndarray, boxes: list[Area], hints: Hints) -> list[Layout]:
    """The layouts of the one box that holds cells. Several such panels are refused."""
    panels = [found for box in boxes if (found := _read_box(frames, box, hints))]
    if not panels:
        return []
    best = panels[0][0]
    twins = [box for box in boxes if box.is_like(best.area)]
    if panels[1:] or twins[1:]:
        shown = twins if twins[1:] else [it[0].area for it in panels]
        crops = " or ".join(f"--crop {it.format_crop(hints.zoom)}" for it in shown)
        raise CadslError(f"this figure has several panels; pick one with {crops}")
    if frames[0, 0, 0].min() <= _WHITE and (best.is_ruled or _shows_paper(frames[0], best)):
        whole = _read_area(frames, Area.around(frames), hints)
        least = 0.9 * best.down.lattice.pitch
        if whole and _fills(whole[0]) and whole[0].down.lattice.pitch > least:
            return whole
    return panels[0]


def _shows_paper(frame: np.ndarray, layout: Layout) -> bool:
    """Whether a cell has the colour round the box, which may then be grid lines or more cells."""
    strays = np.abs(layout.sample(frame) - frame[0, 0].astype(np.int16))
    return bool(strays.max(axis=2).min() < _LIKE_PAPER)


def _read_box(frames: np.ndarray, box: Area, hints: Hints) -> list[Layout]:
    """The layouts of a box or else, if ticks may point into it, sharp ones beyond their reach."""
    if (found := _read_area(frames, box, hints)) or not box.is_framed or box.columns.middles:
        return found
    return [it for it in _read_area(frames, box.hide_ticks(), hints) if it.down.lattice.is_sharp]


def _read_unframed(frames: np.ndarray, areas: Iterable[Area], hints: Hints) -> list[Layout]:
    """The layouts of the first area that cells fill, or else with labels or parts of cells."""
    flawed: list[Layout] = []
    for area in areas:
        if not (found := _read_area(frames, area, hints)):
            continue
        if flawed and flawed[0].is_ruled and 4 * prod(found[0].shape) < prod(flawed[0].shape):
            break  # This is only the pattern, on a ruled ground.
        if _fills(found[0]):
            return found
        if found[0].covered is None or area == Area.around(frames):
            flawed = found
    return flawed


def _fills(layout: Layout) -> bool:
    """Whether whole cells, none of them covered, fill the area."""
    extents = zip((layout.down, layout.across), layout.area.extents, strict=True)
    return layout.covered is None and all(measure_overhang(a.lattice, b) < 0.9 for a, b in extents)


def _divide_area(frames: np.ndarray, area: Area, hints: Hints) -> Layout:
    """Cells of the stated size, whether or not they redraw the area."""
    axes = []
    for extent in area.extents:
        count = round((extent.end - extent.start) / (hints.cell_size or 1))
        if count < 1:
            raise CadslError(f"the picture is smaller than one cell of {hints.cell_size:g} pixels")
        unruled = np.zeros((1, extent.clear.stop - extent.clear.start, 1))
        axes.append(
            GridAxis.lay(Lattice(extent.start, extent.end, count), extent, unruled, hints.is_lossy)
        )
    layout = Layout(area, axes[0], axes[1])
    return replace(layout, is_flat=hints.is_exact and _is_flat(frames, layout, hints))


def _read_area(frames: np.ndarray, area: Area, hints: Hints) -> list[Layout]:
    """The best layout of an area and any as good, with each colour map undone that may help."""
    inside = frames[:, area.rows.clear, area.columns.clear]
    if min(inside.shape[1:3]) < 4 or (inside == inside[0, 0, 0]).all():
        return []
    is_crisp = hints.is_exact and len(list_shades(frames[-1:]).palette) <= FEW_COLORS
    if is_crisp and not hints.cell_size and np.diff(inside[-1], axis=1).any(axis=(0, 2)).all():
        return []  # Without blends, cells wider than a pixel repeat some column.
    best: list[Layout] = []
    for ramp in propose_ramps(inside, hints.is_lossy):
        seen = inside if ramp is None else undo_ramp(inside, ramp)
        found: list[Layout] = []
        bound = np.inf
        for cost, tie, (down, across) in _rank_axes(seen, area, hints, is_crisp):
            layout = Layout(area, down, across, ramp)
            if cost > bound or any(it.shape == layout.shape for it in found):
                continue
            if checked := _check(frames, layout, hints):
                found.append(checked)
                bound = min(bound, cost + tie)
        if found and (not best or _measure_impurity(found[0]) < _measure_impurity(best[0])):
            least = min(map(_measure_impurity, found))
            best = [it for it in found if _measure_impurity(it) <= 1.2 * least]
        if best and (
            best[0].down.lattice.is_sharp or best[0].spread < _PURE or not area.rows.hidden
        ):
            break
    return best


def _measure_impurity(layout: Layout) -> float:
    """Blends that are taken for states add to the colours, and merged states to the spread."""
    return (layout.spread + _PURE) * layout.colors**0.5


def _rank_axes(
    inside: np.ndarray, area: Area, hints: Hints, is_crisp: bool
) -> Iterator[tuple[float, float, list[GridAxis]]]:
    """The best pairs of lattices, each after its cost and the gap within which others tie."""
    if (inside[..., 1:] == inside[..., :1]).all():
        inside = inside[..., :1]
    elif hints.is_lossy:
        inside = inside @ TO_LUMA_CHROMA.astype(np.float32)
    views = [it.reshape(-1, *it.shape[2:]) for it in (inside.swapaxes(1, 2), inside)]
    searches = [
        AxisSearch(*it, hints.cell_size, hints.is_lossy)
        for it in zip(views, area.extents, strict=True)
    ]
    for search, others in zip(searches, [it.rank()[:2] for it in searches[::-1]], strict=True):
        for other in others:
            search.imitate(other.lattice)
    ranks = [it.rank()[:120] for it in searches]
    if not hints.cell_size:  # Square cells do not make up for a bad fit.
        ranks = [[it for it in fits if it.cost < fits[0].cost + _ILL_FITTING] for fits in ranks]
    plain = {
        fit for fits in ranks for fit in fits if fit.has_detail and fit.cost < fits[0].cost + 0.6
    }
    pairs = [
        (down.cost + across.cost - _credit_shape(down, across), down, across)
        for down, across in product(*ranks)
        if down.lattice.kernel == across.lattice.kernel
        or (down.lattice.is_sharp and across.lattice.is_sharp)
        if (down in plain) + (across in plain) + _is_square(down, across) >= 2 or hints.cell_size
    ]
    pairs.sort(key=lambda it: it[0])
    shapes = [(it[1].lattice.count, it[2].lattice.count) for it in pairs[:50]]
    square = [it for it in pairs if _is_square(*it[1:])][:1]
    pairs = [it for i, it in enumerate(pairs[:50]) if shapes[:i].count(shapes[i]) < 3]
    for cost, down, across in dict.fromkeys(pairs[:_LAYOUTS_TRIED] + square):
        if cost < pairs[0][0] + _FAR_BEHIND and (
            hints.cell_size or _is_shown(down, across, area, is_crisp)
        ):
            parts = zip((down.lattice, across.lattice), area.extents, views, strict=True)
            tie = max(_TIE, 5 * bool(area.rows.hidden) / max(10, min(down.borders, across.borders)))
            yield cost, tie, [GridAxis.lay(*it, hints.is_lossy) for it in parts]


def _credit_shape(down: LatticeFit, across: LatticeFit) -> float:
    """Square cells are likelier, which counts for more where few borders are seen."""
    return _is_square(down, across) * min(
        _SQUARE_CREDIT, 5 / max(1, min(down.borders, across.borders))
    )


def _is_square(down: LatticeFit, across: LatticeFit) -> bool:
    lattices = down.lattice, across.lattice
    return abs(lattices[0].pitch - lattices[1].pitch) < 1.3 / min(it.count for it in lattices)


def _is_shown(down: LatticeFit, across: LatticeFit, area: Area, is_crisp: bool) -> bool:
    """Whether the picture has edges enough on two lattices to rule out chance."""
    fits = down, across
    may_stretch = area.is_framed and not down.lattice.is_sharp  # A blur would hide that it does.
    borders = (max if _is_square(*fits) and not may_stretch else min)(it.borders for it in fits)
    bits = sum(it.borders * np.log2(it.lattice.pitch) for it in fits)
    for fit in fits if is_crisp else ():
        room = fit.lattice.pitch - fit.lattice.line
        most = 0.08 if fit.lattice.is_sharp else 0.005
        if room < 3 and (fit.loss > most or fit.borders <= 0.8 * fit.lattice.count * (room < 1.9)):
            return False
    return borders >= _FEWEST_BORDERS and bits > _CHANCE


def _check(frames: np.ndarray, layout: Layout, hints: Hints) -> Layout | None:
    """The layout, if its cells redraw all but a few labels and have a few clear colours."""
    cells = np.stack([layout.sample(frame) for frame in frames])
    if hints.is_lossy and _splits_lines(cells[-1], layout):
        return None
    errors = reduce(np.maximum, map(layout.measure_errors, frames[-2:]))
    contrast = np.ptp(cells, axis=(0, 1, 2)).max()
    is_exact = layout.down.lattice.is_sharp and not hints.is_lossy
    is_wrong = errors > max(contrast * (0.3 if is_exact else 0.45), 40 * hints.is_lossy, 12)
    if is_wrong.sum() > 3:
        layout, labels = layout.cover(is_wrong, cells[-1])
        is_drawn = np.abs(cells - np.median(cells, axis=(0, 1, 2))).max(axis=(0, 3)) > contrast / 4
        room = min(_MOST_COVERED * is_drawn.size, 2 * is_drawn[~layout.holes].sum())
        if labels > _MOST_LABELS or layout.holes.sum() > room or not layout.down.lattice.is_sharp:
            return None
        if not hints.cell_size and _splits_cells(cells, layout.holes, contrast):
            return None
    if not layout.clean.any():
        return None
    if is_exact and hints.is_exact and layout.ramp is None and _is_flat(frames, layout, hints):
        return replace(layout, is_flat=True)
    shades = group_shades(cells[:, None, layout.clean], hints.states)
    return replace(layout, colors=len(shades.palette), spread=shades.spread) if shades else None


def _splits_cells(cells: np.ndarray, holes: np.ndarray, contrast: int) -> bool:
    """Whether only labels have detail as fine as these cells, which elsewhere come in blocks."""
    seen = np.where(holes[..., None], np.nan, cells)
    for rows in (seen.swapaxes(0, 1), seen.swapaxes(0, 2)):
        borders = np.flatnonzero((np.abs(np.diff(rows, axis=0)) > contrast / 4).any(axis=(1, 2, 3)))
        if len(borders) >= _FEWEST_BORDERS and np.gcd.reduce(np.diff(borders)) > 1:
            return True
    return False


def _splits_lines(cells: np.ndarray, layout: Layout) -> bool:
    """Whether every other row or column of tiny cells is even, as a wide grid line is."""
    for axis, rows in ((layout.down, cells), (layout.across, cells.swapaxes(0, 1))):
        spreads = [rows[first::2].std(axis=1).mean() for first in (0, 1)]
        if axis.lattice.pitch < 2.5 and min(spreads) < max(spreads) / 2:
            return True
    return False


def _is_flat(frames: np.ndarray, layout: Layout, hints: Hints) -> bool:
    """Whether each colour fills the middles of most of its cells, as no blend or dither does."""
    flat, clean = replace(layout, is_flat=True), layout.clean
    first, second = (
        np.concatenate([pack_colors(flat.sample(frame, pick))[clean] for frame in frames])
        for pick in (0, 1)
    )
    colors = np.unique(first, return_inverse=True)[1]
    is_even = np.bincount(colors, first == second) > (0.99 if hints.states else 0.7) * np.bincount(
        colors
    )
    is_small = min(layout.down.lattice.pitch, layout.across.lattice.pitch) < 2
    return 1 < len(is_even) <= (FEW_COLORS if is_small else np.inf) and bool(is_even.all())

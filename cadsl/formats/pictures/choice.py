"""The choice of a picture's layout.

Areas and lattices are proposed and ranked by how well they redraw the picture. The best is taken
if its cells have a few clear colours and no rival is as good. Otherwise the picture is refused.
"""

from dataclasses import replace
from itertools import chain, product

import numpy as np

from cadsl.formats.pictures.areas import Area, Span, propose_areas
from cadsl.formats.pictures.colors import group_shades, pack_colors
from cadsl.formats.pictures.lattice import Lattice, propose_lattices
from cadsl.formats.pictures.layout import KERNELS, Layout
from cadsl.formats.pictures.ramps import propose_ramps, undo_ramp
from cadsl.formats.pictures.single_pixels import FEW_COLORS, shows_pixels
from cadsl.model.errors import CadslError

ADVICE = "say how to read it with --cell-size, --crop and --states"

_TIE = 0.93
"""The share of the best lattice's merit at which another is as good."""

_CHANCE = 15
"""The bits of coincidence that the edges of a pattern of single pixels may show."""

_SQUARE_CREDIT = 1.5
_LAYOUTS_TRIED = 6
_FEWEST_BORDERS = 3
"""With changes at fewer borders than this, a noisy picture does not show its pitch."""

_NOISIEST = 13
"""The spread of shades that a JPEG may leave. Less is allowed where the lattice is less sure."""

_PURE = 2
"""A spread of shades, in levels of 255, that no other reading need improve on."""


def choose_layout(
    frames: np.ndarray,
    is_lossy: bool,
    cell_size: float | None,
    is_cropped: bool,
    states: int | None,
) -> Layout:
    """The layout of some frames `[t, y, x, rgb]`. One that `is_cropped` has no margins."""
    whole = Area.around(frames)
    pixels = Layout(whole, (Lattice(0, 1, frames.shape[1]), Lattice(0, 1, frames.shape[2])))
    if cell_size == 1:
        return pixels
    areas = [whole] if is_cropped else list(propose_areas(frames))
    fault = "no grid of cells with a few clear colours redraws this picture"
    for area in areas:
        found = _read_area(frames, area, cell_size, area is areas[-1], is_lossy, states)
        if len({it.shape for it in found}) > 1:
            fault = "grids of several sizes redraw this picture equally well"
            break
        if found:
            return found[0]
    if cell_size:
        spans = areas[0].rows, areas[0].columns
        down, across = (_divide_span(span, cell_size) for span in spans)
        if found := _choose_samplings(frames, [Layout(areas[0], (down, across))], is_lossy, states):
            return found[0]
    elif shows_pixels(frames, areas[0], is_lossy):
        return pixels
    raise CadslError(f"{fault}; {ADVICE}")


def _read_area(
    frames: np.ndarray,
    area: Area,
    cell_size: float | None,
    may_overhang: bool,
    is_lossy: bool,
    states: int | None,
) -> list[Layout]:
    """The best layout of an area and any as good, with each colour map undone that may help."""
    if not (inside := frames[:, area.rows.clear, area.columns.clear]).size:
        return []
    best: list[Layout] = []
    is_crisp = not is_lossy and len(np.unique(pack_colors(inside[-1]))) <= FEW_COLORS
    for ramp in chain([None], propose_ramps(inside, is_lossy)):
        seen = frames if ramp is None else undo_ramp(frames, ramp)
        ranked = _rank_layouts(seen, area, cell_size, may_overhang)
        if is_crisp:
            ranked = [it for it in ranked if _is_proven(seen, it, bool(cell_size))]
        found = _choose_samplings(seen, ranked, is_lossy, states)
        if found and (not best or found[0].spread < 0.7 * best[0].spread):
            best = [replace(layout, ramp=ramp) for layout in found]
        if best and (best[0].spread < _PURE or best[0].is_sharp):
            break
    return best


def _rank_layouts(
    frames: np.ndarray, area: Area, cell_size: float | None, may_overhang: bool
) -> list[Layout]:
    """Pairs of lattices that redraw the area, best first. Each axis suggests square cells."""
    inside = frames[:, area.rows.clear, area.columns.clear]
    if (inside[..., 1:] == inside[..., :1]).all():
        inside = inside[..., :1]
    views = [it.reshape(-1, *it.shape[2:]) for it in (inside.swapaxes(1, 2), inside)]
    spans = area.rows, area.columns
    found = [propose_lattices(views[axis], spans[axis], cell_size) for axis in (0, 1)]
    for axis, others in enumerate([found[1][:2], found[0][:2]]):
        for other in others:
            if not any(_is_square(it, other) for it in found[axis]):
                found[axis] += propose_lattices(views[axis], spans[axis], other.pitch)
    layouts = [
        Layout(area, (down, across))
        for down, across in product(*found)
        if down.has_detail + across.has_detail + _is_square(down, across) >= 2
    ]
    layouts = [
        layout
        for layout in layouts
        if (may_overhang and layout.is_sharp and not area.is_box)
        or all(it.measure_overhang(span) < 1.5 + it.pitch / 8 for it, span in layout.axes)
    ]
    return sorted(layouts, key=_measure_merit, reverse=True)


def _is_proven(frames: np.ndarray, layout: Layout, is_stated: bool) -> bool:
    """Whether a picture without blends has its edges on the borders, and too many for chance."""
    cells = np.stack([pack_colors(layout.sample(frame)) for frame in frames])
    borders = _count_borders(cells)
    bits = sum(
        count * np.log2(it.pitch) for count, it in zip(borders, layout.lattices, strict=True)
    )
    return all(it.is_sharp or it.line for it in layout.lattices) and (is_stated or bits > _CHANCE)


def _is_square(down: Lattice, across: Lattice) -> bool:
    return bool(abs(down.pitch / across.pitch - 1) < 0.3 / max(15, min(down.count, across.count)))


def _measure_merit(layout: Layout) -> float:
    down, across = layout.lattices
    return down.merit * across.merit * (_SQUARE_CREDIT if _is_square(down, across) else 1)


def _divide_span(span: Span, cell_size: float) -> Lattice:
    count = round((span.end - span.start) / cell_size)
    if count < 1:
        raise CadslError(f"the picture is smaller than one cell of {cell_size:g} pixels")
    return Lattice(span.start, (span.end - span.start) / count, count)


def _choose_samplings(
    frames: np.ndarray, ranked: list[Layout], is_lossy: bool, states: int | None
) -> list[Layout]:
    """The first of the best few layouts whose colours are clear, and any that tie with it.

    One with far purer colours displaces it, since smoothing hides the edges that rank them.
    """
    found: list[Layout] = []
    for layout in ranked[:_LAYOUTS_TRIED]:
        is_tied = not found or _measure_merit(layout) >= _TIE * _measure_merit(found[0])
        if _measure_merit(layout) < _measure_merit(ranked[0]) / 2:
            break
        if not is_tied and (found[0].spread < _PURE or found[0].is_sharp):
            break
        if option := _choose_sampling(frames, layout, is_lossy, states):
            if found and option.spread < found[0].spread / 2 and not found[0].is_sharp:
                found = [option]
            elif is_tied and (not found or option.spread < 2 * found[0].spread + _PURE):
                found.append(option)
    return found


def _choose_sampling(
    frames: np.ndarray, layout: Layout, is_lossy: bool, states: int | None
) -> Layout | None:
    """The layout with the way to take colours that leaves them purest, if any leaves them clear."""
    if layout.overlap > 1:
        return None
    if not is_lossy and _has_flat_cells(frames, layout, 0.99 if states else 0.7):
        return layout
    kernels = KERNELS[1:] if layout.overlap else (None, *KERNELS)
    allowed = _NOISIEST * (1 if is_lossy else 0.5) * (1 if layout.is_sharp else 0.6)
    best, least = None, np.inf if states else allowed
    for kernel in (None,) if layout.lattices[1].line > 1.5 else kernels:
        option = replace(layout, is_flat=False, kernel=kernel)
        shades = group_shades(np.stack([option.sample(frame) for frame in frames]), states)
        if not shades or shades.spread >= least:
            continue
        is_certain = states or (_is_square(*layout.lattices) and shades.spread < _PURE)
        if is_certain or min(_count_borders(shades.indices)) >= _FEWEST_BORDERS:
            best, least = replace(option, spread=shades.spread), shades.spread
            if least < _PURE or layout.is_sharp:
                break
    return best


def _count_borders(cells: np.ndarray) -> list[int]:
    """How many borders along y and along x have unlike cells on their two sides."""
    return [np.diff(cells, axis=axis).any(axis=(0, 3 - axis)).sum() for axis in (1, 2)]


def _has_flat_cells(frames: np.ndarray, layout: Layout, share: float) -> bool:
    """Whether each colour fills the middles of a share of its cells, as no blend or dither does."""
    across = layout.lattices[1]
    first, second = (
        np.stack([pack_colors(layout.sample(frame, nudge))[1:-1, 1:-1] for frame in frames]).ravel()
        for nudge in (0, 1 if across.pitch - across.line > 3.5 else -0.49)
    )
    colors = np.unique(first, return_inverse=True)[1]
    is_even = np.bincount(colors, first == second) > share * np.bincount(colors)
    return 1 < len(is_even) <= (np.inf if layout.is_sharp else FEW_COLORS) and bool(is_even.all())

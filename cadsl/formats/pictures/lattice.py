"""The lattices on which a picture's cells may lie, along one axis.

Peaks in the spectra of the picture's edges and shades propose a pitch and an offset. A proposal
stands if the pixels in the middles of its cells are enough to redraw all the others.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from cadsl.formats.pictures.areas import Span

_ROWS_REDRAWN = 80
_PEAKS = 3
_MOST_LOSS = 0.12
"""The share of the variance that noise and ringing may leave undrawn. Lost cells leave more."""

_LEAST_DETAIL = 0.3
"""A lattice that splits each cell in two has no changes at successive borders, and so no detail."""

_MOST_DETOUR = 3
"""How many times farther colours may travel from pixel to pixel than from middle to middle."""

_JITTER = 0.35
"""Pixels by which an edge is off its border through rounding alone."""

_LEAST_ON_LINES = 0.75
"""The share of the edges that lie at the sides of true grid lines."""

_FAINTEST_LINE = 7
_WIDEST_LINE = 0.6


@dataclass(frozen=True)
class Lattice:
    """`count` cells of `pitch` pixels from `start`, with lines `line` pixels wide between them.

    `merit` grows with the pitch and with how closely the picture's edges keep to the borders.
    It `is_sharp` if they all lie on one, and `has_detail` if some features are one cell wide.
    """

    start: float
    pitch: float
    count: int
    line: float = 0
    merit: float = 0
    has_detail: bool = True
    is_sharp: bool = True

    @classmethod
    def across(cls, span: Span, pitch: float, border: float) -> "Lattice":
        """The cells whose middles lie in the span, given where any one border is."""
        start = border + pitch * round((span.start - border) / pitch)
        return cls(start, pitch, round((span.end - start) / pitch))

    @property
    def end(self) -> float:
        return self.start + self.count * self.pitch

    @property
    def middles(self) -> np.ndarray:
        return self.start + (np.arange(self.count) + 0.5) * self.pitch

    def find_inner_pixels(self, span: Span) -> tuple[int, int]:
        """The first and last clear pixels, or less clear ones if only those show the end cells."""
        first, last = int(self.start + self.pitch - 0.9), int(self.end - self.pitch + 0.9)
        if not span.hidden:
            return span.clear.start, span.clear.stop - 1
        return min(span.clear.start, first), max(span.clear.stop - 1, last)

    def measure_overhang(self, span: Span) -> float:
        """The pixels by which the outer borders miss the ends of the span, lines apart."""
        return max(abs(self.start - span.start), abs(self.end - span.end)) - self.line / 2


def propose_lattices(rows: np.ndarray, span: Span, near: float | None = None) -> list[Lattice]:
    """The lattices that redraw `rows[n, x, rgb]`, the span's clear pixels, best first."""
    rows = rows[(rows[:, 1:] != rows[:, :-1]).any(axis=(1, 2))]
    if not len(rows) or rows.shape[1] < 4:
        return []
    rows = rows[:: -(-len(rows) // (6 * _ROWS_REDRAWN))].astype(np.float32)
    edges = _add_squares(np.diff(rows, axis=1))
    edges = np.maximum(edges - np.percentile(edges, 20), 0) if edges.min() < edges.max() else edges
    few = rows[np.random.default_rng(0).permutation(len(rows))[:_ROWS_REDRAWN]]
    found = []
    for option in _list_options(rows, edges, span, near):
        loss, lattice = _redraw(few, option, span) if option.count > 1 else (1, option)
        if loss <= _MOST_LOSS:
            found.append(_rate(lattice, loss, edges, span))
    best = {it.count: it for it in sorted(found, key=lambda it: it.merit) if it.merit}
    return sorted(best.values(), key=lambda it: -it.merit)


def _rate(lattice: Lattice, loss: float, edges: np.ndarray, span: Span) -> Lattice:
    """The lattice with its merit. Of two that redraw as well, the coarser says more."""
    pitch, shares = lattice.pitch, (edges + 1e-9) / (edges + 1e-9).sum()
    places = span.clear.start + 1 + np.arange(len(edges))
    off = np.abs(
        np.abs((places - lattice.start + pitch / 2) % pitch - pitch / 2) - lattice.line / 2
    )
    overhang = np.clip(lattice.measure_overhang(span) - 0.5, 0, pitch / 4)
    blur = np.sqrt(shares @ off**2 + shares.max() * overhang**2 + _JITTER**2)
    credit = (2 if lattice.line else 1) * (1 if lattice.has_detail else 0.5)
    merit = credit * pitch**1.4 / blur / (loss + 0.003) ** 0.2
    reach = min(1.3, 0.27 * pitch) if pitch > 2.02 else 0.25
    if lattice.line and shares @ (off < reach + 0.3) < _LEAST_ON_LINES:
        merit = 0
    return replace(lattice, merit=merit, is_sharp=shares @ (off < reach) > 0.9)


def _list_options(
    rows: np.ndarray, edges: np.ndarray, span: Span, near: float | None
) -> Iterator[Lattice]:
    """For each rhythm, lattices in step with it, and those near it that fill the span."""
    length, counts = span.end - span.start, set[int]()
    doubt = int(np.ptp(np.flatnonzero(edges >= 0.05 * edges.max())) < length / 2)
    for pitch, border in _find_rhythms(rows, edges, span, near):
        yield from (Lattice.across(span, pitch, border + shift) for shift in (0, pitch / 2))
        near_counts = product((1, 2, 3) if near is None else (1,), range(-doubt, doubt + 1))
        counts.update(round(length / pitch / times) + more for times, more in near_counts)
    yield from (Lattice(span.start, length / n, n) for n in counts if 1 < n <= length / 2)


def _add_squares(values: np.ndarray) -> np.ndarray:
    return np.einsum("nxc,nxc->x", values, values)


def _find_rhythms(
    rows: np.ndarray, edges: np.ndarray, span: Span, near: float | None
) -> Iterator[tuple[float, float]]:
    """Pitches, each with the place of a border or a middle.

    Edges show sharp cells, bends show smoothed ones, and shades show thick lines. The ends of the
    span count as edges, which settles the pitch of a small pattern on a wide ground.
    """
    size = 1 << int(32 * rows.shape[1]).bit_length()
    rates = np.fft.fftfreq(size)[: size // 2 + 1] % 1
    allowed = rates > 2.5 / rows.shape[1] if near is None else np.abs(rates * near - 1) < 0.05
    bends, shades = _add_squares(np.diff(rows, 2, axis=1)), rows.std(axis=0).sum(axis=1)
    means = max(rows.mean(axis=0).T, key=np.std)
    seen: list[float] = []
    for profile, shift in ((edges, 1), (bends, 1.5), (shades, 0.5), (means, 0.5)):
        spectrum = np.fft.rfft(profile - profile.mean(), size)
        spectrum *= np.exp(-2j * np.pi * rates * (span.clear.start + shift))
        if profile is edges:
            for end in (span.start, span.end):
                spectrum += edges.max() / 2 * np.exp(-2j * np.pi * rates * end)
        power = np.abs(spectrum) * allowed * (rates**0.7 if profile is bends else 1)
        around = np.pad(power, 1)
        peaks = np.flatnonzero((power > around[:-2]) & (power >= around[2:]))
        peaks = peaks[power[peaks] > 0.5 * power.max()]
        peaks = peaks[np.argsort(-power[peaks] / rates[peaks] ** 0.3)]
        for peak in peaks[: _PEAKS * (3 if profile is edges else 1)]:
            if all(abs(rates[peak] - rate) * rows.shape[1] > 0.3 for rate in seen):
                seen.append(rates[peak])
                yield 1 / rates[peak], -np.angle(spectrum[peak]) / (2 * np.pi * rates[peak])


def _redraw(rows: np.ndarray, lattice: Lattice, span: Span) -> tuple[float, Lattice]:
    """The share of the variance that the lattice loses, and the lattice with its lines measured.

    Each column is fitted as a blend of the middles on its two sides and one colour, which covers
    sharp and smooth enlargement and grid lines alike.
    """
    width = rows.shape[1]
    middles = (lattice.middles - span.clear.start).astype(int).clip(0, width - 1)
    changes = _add_squares(np.diff(rows[:, middles], axis=1))
    has_detail = np.minimum(changes[1:], changes[:-1]).sum() > _LEAST_DETAIL * changes.sum()
    lattice = replace(lattice, has_detail=bool(has_detail))
    gaps = (np.searchsorted(middles, np.arange(width), "right") - 1).clip(0, len(middles) - 2)
    centred = (rows - rows.mean(axis=0)).transpose(1, 0, 2).reshape(width, -1)
    sides = centred[middles[(gaps[:, None] + [-1, 0, 1, 2]).clip(0, len(middles) - 1)]]
    moments = (sides @ centred[..., None]).astype(float)
    grams = (sides @ sides.transpose(0, 2, 1)).astype(float)
    ridge = np.eye(4) * (1e-5 * grams.max() + 1e-9)
    variances = np.square(centred).sum(axis=1)
    total = float(variances.sum()) + 1e-9
    loss = max(0, 1 - (np.linalg.solve(grams + ridge, moments) * moments).sum() / total)
    if loss > _MOST_LOSS or not changes.any():
        return 1, lattice
    left, right = rows[:, middles[gaps]], rows[:, middles[gaps + 1]]
    excess = np.maximum(rows - np.maximum(left, right), np.minimum(left, right) - rows).clip(0)
    if lattice.pitch > 2.9 and lattice.count > 4:
        line = _measure_line(excess.mean(axis=0).max(axis=1), variances, middles, gaps)
        if 0 < line <= _WIDEST_LINE * lattice.pitch:
            lattice = replace(lattice, line=line, has_detail=True)
    off = np.abs(np.arange(width) + span.clear.start + 0.5 - lattice.middles[gaps]) % lattice.pitch
    is_cell = np.abs(off - lattice.pitch / 2) >= (lattice.line / 2 + 1 if lattice.line else 0)
    stray = _add_squares(excess)[is_cell].sum() / total
    travel = [
        np.abs(np.diff(it, axis=1)).clip(4).sum() - 4 * it[:, 1:].size
        for it in (rows, rows[:, middles])
    ]
    skips_cells = not lattice.line and travel[0] > _MOST_DETOUR * travel[1]
    return (1 if skips_cells or stray > _MOST_LOSS else loss), lattice


def _measure_line(
    excess: np.ndarray, variances: np.ndarray, middles: np.ndarray, gaps: np.ndarray
) -> float:
    """The width of what nearly every border has: a colour that is no blend, or an even one."""
    inner = slice(middles[0], middles[-1])
    excess, gaps, starts = excess[inner], gaps[inner], middles[:-1] - middles[0]
    around = np.minimum(variances[middles[:-1]], variances[middles[1:]])
    peaks = np.maximum.reduceat(excess, starts.clip(0, len(excess) - 1))
    if np.percentile(peaks, 20) >= _FAINTEST_LINE:
        is_line = excess > peaks[gaps] / 2
        is_even = variances[inner][is_line].mean() < 0.9 * variances[middles].mean()
        return float(np.median(np.bincount(gaps, is_line))) if is_even else 0
    widths = np.bincount(gaps, variances[inner] < 0.1 * around[gaps], len(around))
    widths = widths[around > 0.1 * around.max()]
    return float(np.median(widths)) if len(widths) > 3 and np.mean(widths > 0) > 0.9 else 0

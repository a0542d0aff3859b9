"""The search for lattices that redraw a picture along one axis.

Peaks in spectra propose pitches. Each is fitted by least squares under several enlargements, and
the best are moved by fractions of a pixel.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from cadsl.formats.pictures.grid.areas import Extent
from cadsl.formats.pictures.grid.lattice import SHARP, SMOOTH, Enlargement, Lattice

_MIXTURES = 24
"""Random mixtures of a picture's rows stand for them all: they keep its squared errors."""

_LEAST_PITCH = 1.2
"""Pixels to a cell. With fewer, some cells have no pixel of their own."""

_CLEAR_PITCH = 2.9
"""From three pixels on, less rounding, a cell has room for a line and for an unblended middle."""

_WIDEST_LINE = 0.62
"""The share of a pitch that a grid line may take: half, and a pixel of rounding."""

_MOST_SCANNED = 110
"""Smoothing can hide the rhythm of fewer cells than this, so each such count is tried."""

_MOST_LOSS = 0.3
"""The share of the variance that rounding, noise and labels may leave undrawn."""

_PEAKS, _REFINED = 3, 3
"""How many peaks of a spectrum, and how many lattices of a batch, are followed up."""

_COST_OF_COUNT, _COST_OF_CELLS = 0.3, 3.5
"""What a lattice pays for the logarithm of its count, and for its cells to a pixel."""

_TICK_CREDIT = 0.6
"""What a lattice gains if the ticks number its cells: more than rounding can give another."""

_COST_OF_OVERHANG = 0.7
"""The most that a lattice pays, as a logarithm of error, for not ending where the area does."""


@dataclass(frozen=True)
class LatticeFit:
    """A lattice's `cost`, a logarithm of its error and its count, and the evidence for it.

    The cost overlooks errors as small as noise, and `misfit` does not.
    `loss` is the share of the variance that it leaves undrawn, and `borders` counts those with
    unlike cells on their two sides. It `has_detail` if some features are one cell wide.
    """

    lattice: Lattice
    cost: float
    misfit: float
    loss: float
    borders: int
    has_detail: bool


class AxisSearch:
    """The fits to `rows[n, x, channel]`, which are the clear pixels of an extent.

    The mean row and the rows' departures from it are fitted apart. Each has an energy, a floor
    below which errors are noise, and a weight that grows with the number of edges that it shows.
    """

    def __init__(self, rows: np.ndarray, extent: Extent, near: float | None, is_lossy: bool):
        self._extent, self._near = extent, near
        self._pixels = np.arange(extent.clear.start, extent.clear.stop)
        self._fits: dict[Lattice, LatticeFit] = {}
        self._means = rows.mean(axis=0, dtype=np.float32)
        varied = np.subtract(rows.swapaxes(0, 1), self._means[:, None], order="C")
        varied = varied.reshape(len(self._pixels), -1)
        mixing = np.random.default_rng(0).standard_normal((varied.shape[1], _MIXTURES), np.float32)
        self._varied = varied @ mixing / np.float32(np.sqrt(len(rows) * _MIXTURES))
        self._means -= self._means.mean(axis=0)
        self._energy = np.array(
            [_add_squares(it).sum() + 1e-3 for it in (self._varied, self._means)]
        )
        bends = [_add_squares(np.diff(it, 2, axis=0)).sum() for it in (self._varied, self._means)]
        noise = [[0.008 if is_lossy else 0.003, 1e-4], [0.01, 0.01]]
        self._floors = 0.035 * np.array(bends) + noise @ self._energy
        self._target = np.hstack([self._varied, self._means, self._means[:, :1]])
        edges = [_add_squares(np.diff(it, axis=0)) + 1e-6 for it in (self._varied, self._means)]
        seen = np.array([it.sum() ** 2 / (it @ it) for it in edges]) * [1, 0.5]
        self._weights = (seen / seen.sum()).clip(0.3, 0.7)
        self._search()

    def _search(self) -> None:
        """Refine what rhythms, ticks and a scan of counts suggest, then the best one's like."""
        extent, proposed = self._extent, list(self._propose())
        self._refine_best([it for it in proposed if not it.line])
        self._refine_best([it for it in proposed if it.line], 2)
        for count in extent.middles:
            ends = extent.start - 0.4, extent.end - 0.4
            self._refine_best([Lattice(*ends, count, it) for it in (SHARP[1], "B-spline")])
        best = next(iter(self.rank()), None)
        is_clear = best and best.lattice.is_sharp and best.lattice.pitch > _CLEAR_PITCH
        if self._near is None and not is_clear:
            for lattices in self._scan():
                self._refine_best(lattices, 2)
        for best in self.rank()[:1]:
            counts = (best.lattice.count + more for more in (-2, -1, 0, 1, 2))
            filling = replace(best.lattice, start=extent.start, end=extent.end)
            self._refine_best([replace(filling, count=count) for count in counts])
            is_sparse = best.borders < filling.count / 3 and not filling.line
            if is_sparse and filling.is_sharp and extent.hidden:
                for more in (-1, 1):  # Under a frame, the count of blank cells is then in doubt.
                    self._try_roundings(replace(filling, count=filling.count + more), 2)

    def rank(self) -> list[LatticeFit]:
        """The best fit for each count and kernel, cheapest first."""
        fits = [it for it in self._fits.values() if it.loss < _MOST_LOSS]
        fits.sort(key=lambda it: -it.misfit)
        best = {(it.lattice.count, it.lattice.is_sharp or it.lattice.kernel): it for it in fits}
        return sorted(best.values(), key=lambda it: it.cost)

    def imitate(self, other: Lattice) -> None:
        """Try cells like those along the other axis."""
        extent = self._extent
        count = round((extent.end - extent.start) / other.pitch)
        middle, half = (extent.start + extent.end) / 2, count * other.pitch / 2
        ends = (extent.start, extent.end), (middle - half, middle + half)
        self._refine_best([replace(other, start=a, end=b, count=count) for a, b in ends], 1)

    def _propose(self) -> Iterator[Lattice]:
        """For each rhythm, lattices in step with it, and those near it that fill the extent."""
        extent, length = self._extent, self._extent.end - self._extent.start
        for pitch, border in self._find_rhythms():
            count = round(length / pitch)
            lattices = [Lattice(extent.start, extent.end, count)]
            for shift in (0, pitch / 2):
                start = border + shift + pitch * round((extent.start - border - shift) / pitch)
                cells = round((extent.end - start) / pitch)
                lattices.append(Lattice(start, start + cells * pitch, cells))
            for lattice in lattices:
                yield lattice
                if pitch > _CLEAR_PITCH:
                    yield from (replace(lattice, line=it) for it in {1, round(0.4 * pitch)})
            for other in (count, count - 1, count + 1, round(count / 2), round(count / 3)):
                yield Lattice(extent.start, extent.end, other)
            yield replace(lattices[0], kernel="bilinear")

    def _scan(self) -> Iterator[list[Lattice]]:
        """The counts at which a smooth enlargement fits best, or far better than at the next."""
        extent = self._extent
        ends = extent.start - 0.8 * bool(extent.hidden), extent.end - 0.4 * bool(extent.hidden)
        counts = range(5, min(_MOST_SCANNED, int((extent.end - extent.start) / 2.5)))
        lattices = [Lattice(*ends, count, "B-spline") for count in counts]
        costs = np.array([self._measure(it) for it in lattices])
        if len(costs) > 2:
            dips = np.pad(np.diff(costs, 2), 1)
            for places in (np.argsort(-dips)[:3], np.argsort(costs)[:2]):
                kernels = "bilinear", "B-spline", "Lanczos"
                yield [replace(lattices[it], kernel=kernel) for it in places for kernel in kernels]

    def _find_rhythms(self) -> Iterator[tuple[float, float]]:
        """Pitches, each with the place of a border or a middle.

        Edges show sharp cells, bends show smoothed ones, and spreads and means show lines.
        """
        both, width = np.hstack([self._varied, self._means]), len(self._pixels)
        size = 1 << (32 * width).bit_length()
        rates = np.arange(1, int(size / _LEAST_PITCH)) / size
        allowed = np.abs(rates * self._near - 1) < 0.05 if self._near else rates > 2.5 / width
        profiles = [
            (_add_squares(np.diff(self._varied, axis=0)), 1, -0.3),
            (_add_squares(np.diff(both, axis=0)), 1, -0.3),
            (_add_squares(np.diff(both, 2, axis=0)), 1.5, 0.4),
            (np.sqrt(_add_squares(self._varied)), 0.5, 0.3),
            (max(self._means.T, key=np.std), 0.5, 0),
        ]
        seen: list[float] = []
        for profile, shift, tilt in profiles:
            spectrum = np.fft.fft(profile - profile.mean(), size)[1 : len(rates) + 1]
            spectrum *= np.exp(-2j * np.pi * rates * (self._pixels[0] + shift))
            power = np.abs(spectrum) * allowed * np.minimum(rates, 1 - rates) ** tilt
            power[rates > 0.5] *= 0.9 if tilt < 0 or shift > 1 else 0
            peaks = 1 + np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]))
            peaks = peaks[power[peaks] > 0.4 * power.max()]
            for peak in peaks[np.argsort(-power[peaks])][: _PEAKS + 2 * (tilt < 0)]:
                if all(abs(rates[peak] - rate) * width > 0.3 for rate in seen):
                    seen.append(rates[peak])
                    yield 1 / rates[peak], -np.angle(spectrum[peak]) / (2 * np.pi * rates[peak])
        if self._near:
            yield self._near, self._extent.start

    def _refine_best(self, lattices: Iterable[Lattice], most: int = _REFINED) -> None:
        """Refine the most promising. Coarse lattices gain more by it, and so count as better."""
        fits = [self._fits[it] for it in dict.fromkeys(lattices) if self._measure(it) < np.inf]
        fits.sort(key=lambda it: it.cost + 0.4 * np.log(it.lattice.count))
        hopeful = {it.lattice.count: it for it in fits[::-1] if it.loss < 1.5 * _MOST_LOSS}
        for fit in [it for it in fits if it is hopeful.get(it.lattice.count)][:most]:
            lattice = fit.lattice
            if fit.cost > min(it.cost for it in self._fits.values()) + 2:
                continue
            for step in (0.6, 0.25):
                for field in ("start", "end", "line")[: 2 + bool(lattice.line)]:
                    lattice = self._move(lattice, field, step * (1 + (field == "line")))
                if lattice.line:
                    whole = replace(lattice, line=max(1, round(lattice.line)))
                    lattice = min(lattice, whole, key=self._measure)
                else:
                    others = [replace(lattice, kernel=it) for it in (*SHARP, *SMOOTH)]
                    lattice = min(others[step > 0.5 :], key=self._measure)
            if lattice.is_sharp and lattice.pitch < 3:  # Rounding is then much of the error.
                self._try_roundings(lattice, 1)

    def _try_roundings(self, lattice: Lattice, reach: float) -> None:
        """Move each end by parts of a pixel, whose effect on rounding no parabola foretells."""
        for early, late in product(reach * np.array([-0.4, -0.15, 0.15, 0.4]), repeat=2):
            ends = lattice.start + early, lattice.end + late
            self._measure(Lattice(*ends, lattice.count, "nearest"))

    def _move(self, lattice: Lattice, field: str, step: float) -> Lattice:
        """The best of a step to each side and the foot of the parabola through their costs."""
        at = getattr(lattice, field)
        tried = [replace(lattice, **{field: at + it}) for it in (0, -step, step)]
        here, before, after = map(self._measure, tried)
        if 0 < (bend := before + after - 2 * here) < np.inf:
            foot = at + step * np.clip((before - after) / (2 * bend), -2, 2)
            tried.append(replace(lattice, **{field: foot}))
        return min(tried, key=self._measure)

    def _measure(self, lattice: Lattice) -> float:
        """The misfit of a lattice. The mean row counts apart, since ticks' lines are in it."""
        if lattice in self._fits:
            return self._fits[lattice].misfit
        spare = 1 - lattice.count / len(self._pixels)
        if (
            lattice.count < 2
            or spare < 0.1
            or not 0 <= lattice.line <= _WIDEST_LINE * lattice.pitch
        ):
            return np.inf
        if self._near and abs(lattice.pitch / self._near - 1) > 0.06:
            return np.inf
        enlargement = Enlargement(lattice, self._pixels)
        self._target[:, -1] = ink = 1 - enlargement.coverage
        cells, sums = enlargement.project(self._target)
        drawn = np.einsum("cn,cn->n", cells, sums)
        errors = self._energy - [drawn[:_MIXTURES].sum(), drawn[_MIXTURES:-1].sum()]
        overlap = ink @ self._means - cells[:, -1] @ sums[:, _MIXTURES:-1]
        inked = overlap @ overlap / (ink @ ink - drawn[-1] + 1e-3) if lattice.line else 0
        errors[1] -= inked
        cost, misfit = (
            np.log(np.hypot(errors / spare, np.outer([1, 0.1], self._floors))) @ self._weights
        )
        price = _COST_OF_COUNT * np.log(lattice.count) + _COST_OF_CELLS / lattice.pitch
        price += min(
            _COST_OF_OVERHANG * (1 + bool(self._extent.hidden)),
            0.8 * measure_overhang(lattice, self._extent) ** 2,
        )
        is_ticked = lattice.count in self._extent.middles + self._extent.borders * bool(
            lattice.line
        )
        price -= _TICK_CREDIT * is_ticked
        changes = _add_squares(np.diff(cells[:, :-1], axis=0))
        is_shown = (
            (changes > 0.01 * changes.max()) | (inked > errors[1] + self._floors[1]) | is_ticked
        )
        borders, has_detail = int(is_shown.sum()), (is_shown[1:] & is_shown[:-1]).any()
        loss = errors[0] / spare / (self._energy[0] + 0.01 * self._energy[1])
        self._fits[lattice] = LatticeFit(
            lattice,
            0.8 * cost + 0.2 * misfit + price,
            misfit + price,
            loss,
            borders,
            bool(has_detail),
        )
        return float(misfit + price)


def measure_overhang(lattice: Lattice, extent: Extent) -> float:
    """The pixels by which the outer borders miss the ends of an extent, lines apart."""
    shift = 0.35 * bool(extent.hidden)  # matplotlib snaps a frame to the next pixel's middle.
    misses = np.abs([lattice.start + shift - extent.start, lattice.end + shift - extent.end])
    slack = lattice.line / 2 + bool(extent.hidden) * (
        0.6 if lattice.is_sharp else extent.hidden - 0.3
    )
    return float(np.hypot(*(misses - slack).clip(0)))


def _add_squares(values: np.ndarray) -> np.ndarray:
    return np.einsum("xn,xn->x", values, values)

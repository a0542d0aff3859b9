"""The spacing of cells along one axis of a picture.

Positions are in pixels, with pixel i lying between i and i + 1. A *profile* says, for each
position, how much the picture changes across it. Cells show as a peak in the profile's spectrum.
"""

from math import ceil, floor, log2
from typing import NamedTuple

import numpy as np

_ROUNDING = 1.25
"""The spread of edges around their borders that whole pixels, and an imperfect fit, explain."""

_OVERSAMPLING = 16
_MOST_PEAKS = 48
_FEWEST_CYCLES = 6
_SIGNIFICANCE = 5
"""How many times its surroundings a peak must be. Chance gives that once in 30 million."""


class Lattice(NamedTuple):
    """Cells that are `pitch` pixels wide and meet at `phase`, `phase + pitch`, …."""

    pitch: float
    phase: float

    def lines(self, start: float, end: float) -> np.ndarray:
        """The borders of the cells that lie, but for a sliver, between two positions."""
        slack = min(0.49, 0.1 + 2 / self.pitch)
        first = ceil((start - self.phase) / self.pitch - slack)
        last = floor((end - self.phase) / self.pitch + slack)
        return self.phase + self.pitch * np.arange(first, last + 1)

    def shift(self, by: float) -> "Lattice":
        """The same cells, further along."""
        return Lattice(self.pitch, self.phase + by)

    def alias(self) -> "Lattice":
        """The lattice of cells under two pixels wide that whole positions cannot tell from this."""
        pitch = 1 / (1 - 1 / self.pitch)
        return Lattice(pitch, -self.phase / self.pitch * pitch)

    def misses(self, positions: np.ndarray) -> np.ndarray:
        """How far each position lies past the nearest border."""
        return (positions - self.phase + self.pitch / 2) % self.pitch - self.pitch / 2

    def agreement(self, profiles: np.ndarray) -> np.ndarray:
        """Each profile's total, counting +1 on the borders and -1 at the centres of cells."""
        return profiles @ np.cos(
            2 * np.pi * self.misses(np.arange(profiles.shape[-1])) / self.pitch
        )


def find_sharp_lattice(edges: np.ndarray, length: int) -> Lattice | None:
    """The coarsest lattice that has every one of `edges` at a border, if chance cannot explain it.

    Rounding may put an edge half a pixel from its border, and a grid line somewhat further.
    """
    if len(edges) < 3:
        return None
    if narrow := _find_narrow_lattice(edges):
        return narrow
    profile = np.bincount(edges, minlength=length)
    frequencies, heights = _compute_spectrum(profile)
    peaks = [peak for peak in _find_peaks(heights) if heights[peak] > 0.45 * len(edges)]
    for peak in [p for p in peaks if frequencies[p] * np.ptp(edges) > 1.5][:_MOST_PEAKS]:
        rough = _find_lattice_of_pitch(profile, 1 / frequencies[peak])
        lattice = _fit_lattice(edges, np.rint((edges - rough.phase) / rough.pitch))
        if _is_convincing(lattice, edges, length):
            return lattice
    return None


def _find_narrow_lattice(edges: np.ndarray) -> Lattice | None:
    """Cells of one or two pixels show only if every border has an edge and the two mix evenly."""
    cells = np.arange(len(edges))
    lattice, widths = _fit_lattice(edges, cells), np.diff(edges)
    is_mixed = min(np.sum(widths == 1), np.sum(widths == 2)) >= _FEWEST_CYCLES and len(edges) > 32
    return lattice if is_mixed and np.ptp(edges - lattice.pitch * cells) <= _ROUNDING else None


def find_blurred_lattice(profile: np.ndarray) -> Lattice | None:
    """The coarsest lattice that stands out in the profile of a smoothed or noisy picture."""
    frequencies, heights = _compute_spectrum(profile - profile.mean())
    peaks = [
        peak
        for peak in _find_peaks(heights)
        if frequencies[peak] * len(profile) >= _FEWEST_CYCLES
        and heights[peak] > 0.04 * profile.sum()
        and heights[peak] > _SIGNIFICANCE * np.median(heights[peak // 2 : peak * 3 // 2])
    ]
    for peak in peaks:
        lattice = _find_lattice_of_pitch(profile, 1 / frequencies[peak])
        if heights[peak] >= 0.6 * heights[peaks].max() or _has_quiet_centres(lattice, profile):
            return lattice
    return None


def _has_quiet_centres(lattice: Lattice, profile: np.ndarray) -> bool:
    """Whether little changes inside the cells, which vouches for a peak that grid lines weaken."""
    distances = np.abs(lattice.misses(np.arange(len(profile))))
    centres = profile[distances >= lattice.pitch / 2 - 0.5]
    return bool(np.quantile(centres, 0.75) < 0.2 * np.median(profile[distances <= 0.5]))


def find_lattice_near(profile: np.ndarray, pitch: float) -> Lattice:
    """The lattice that lies best on the profile, given its pitch exactly or to one decimal."""
    pitches = pitch + np.linspace(-0.05, 0.05, 201) if pitch % 1 else [pitch]
    lattices = [_find_lattice_of_pitch(profile, float(pitch)) for pitch in pitches]
    return max(lattices, key=lambda lattice: float(lattice.agreement(profile)))


def _find_lattice_of_pitch(profile: np.ndarray, pitch: float) -> Lattice:
    """The lattice of this pitch that lies best on the profile."""
    turn = np.angle(profile @ np.exp(2j * np.pi * np.arange(len(profile)) / pitch))
    return Lattice(pitch, float(turn) / (2 * np.pi) * pitch)


def _compute_spectrum(profile: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    size = _OVERSAMPLING << len(profile).bit_length()
    return np.fft.rfftfreq(size), np.abs(np.fft.rfft(profile, size))


def _find_peaks(heights: np.ndarray) -> np.ndarray:
    """The local maxima, lowest frequency first. The last height is that of two-pixel cells."""
    rises = np.diff(heights, append=0) > 0
    return np.flatnonzero(rises[:-1] & ~rises[1:]) + 1


def _fit_lattice(edges: np.ndarray, borders: np.ndarray) -> Lattice:
    """The lattice whose numbered borders lie closest to the edges, of whole pitch if as close."""
    pitch = float(np.polyfit(borders, edges, 1)[0])
    if np.ptp(edges - round(pitch) * borders) <= np.ptp(edges - pitch * borders) + 1e-6:
        pitch = float(round(pitch))
    offsets = edges - pitch * borders
    return Lattice(pitch, float(offsets.min() + offsets.max()) / 2)


def _is_convincing(lattice: Lattice, edges: np.ndarray, length: int) -> bool:
    """Whether the edges fit, and tell enough: sparse frames of one-pixel cells fit by chance."""
    pitch, spread = lattice.pitch, float(np.ptp(lattice.misses(edges)))
    has_grid_lines = spread > _ROUNDING
    if pitch < 2 or (has_grid_lines and spread > min(pitch / 2, pitch - 2)):
        return False
    borders = np.unique(np.rint((edges - lattice.phase) / pitch))
    if has_grid_lines and len(borders) < 0.9 * np.ptp(borders):
        return False
    ends = np.abs(lattice.misses(np.array([0, length]))) <= 0.51
    bits = (len(borders) - 2 + 2 * ends.all()) * log2(pitch / (1 + has_grid_lines * spread / 2))
    return bits >= (8 if spread < 0.1 and pitch >= 3 else 16)

"""Where the cells of a picture lie, and how their colours are taken from its pixels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cadsl.formats.pictures.areas import Area, Span
from cadsl.formats.pictures.lattice import Lattice
from cadsl.formats.pictures.ramps import undo_ramp

_Kernel = Callable[[np.ndarray], np.ndarray]
KERNELS: tuple[_Kernel, ...] = (
    lambda d: (0.13 - d).clip(0) + 1e-3 * (d == d.min(axis=1, keepdims=True)),
    lambda d: (1 - d).clip(0),
    lambda d: (d < 1) * (1 + np.cos(np.pi * d)),
    lambda d: np.where(d < 1, (1.5 * d - 2.5) * d * d + 1, (d < 2) * (1 - d) * (d - 2) ** 2 / 2),
    lambda d: (2 - d).clip(0) ** 3 - 4 * (1 - d).clip(0) ** 3,
    lambda d: (d < 3) * np.sinc(d) * np.sinc(d / 3),
)
"""Smooth enlargements, by distance in cells: any that is true to the middles, linear,
 Hann, cubic, B-spline and Lanczos."""


@dataclass(frozen=True, eq=False)
class Layout:
    """The lattices along y and x. A cell's colour is that of its middle pixel if it `is_flat`.

    Otherwise it is the mean of its inner pixels or, with a `kernel`, what that enlarged. With
    a `ramp`, colours are first made levels on it. `spread` is how impure they then are.
    """

    area: Area
    lattices: tuple[Lattice, Lattice]
    is_flat: bool = True
    kernel: _Kernel | None = None
    ramp: np.ndarray | None = None
    spread: float = 0

    @property
    def shape(self) -> tuple[int, int]:
        return self.lattices[0].count, self.lattices[1].count

    @property
    def is_reduced(self) -> bool:
        """Whether several pixels make a cell."""
        return self.lattices[0].pitch > 1 or self.lattices[1].pitch > 1

    @property
    def is_sharp(self) -> bool:
        """Whether the edges or lines alone show that the lattices are right."""
        return all((it.is_sharp or it.line > 0) and it.has_detail for it in self.lattices)

    @property
    def may_be_tinted(self) -> bool:
        """Whether the middles of the outermost cells lie next to a frame."""
        return any(span.hidden and it.pitch / 2 < span.hidden + 2 for it, span in self.axes)

    @property
    def overlap(self) -> int:
        """How many pixels from the clear ones the outermost cells must be looked for."""
        ends = [(it.find_inner_pixels(span), span.clear) for it, span in self.axes]
        return max(max(clear.start - first, last + 1 - clear.stop) for (first, last), clear in ends)

    @property
    def axes(self) -> Iterator[tuple[Lattice, Span]]:
        return zip(self.lattices, (self.area.rows, self.area.columns), strict=True)

    def sample(self, frame: np.ndarray, nudge: float = 0) -> np.ndarray:
        """The colours of the cells in a frame `[y, x, rgb]`, `nudge` pixels off their middles."""
        frame = frame if self.ramp is None else undo_ramp(frame, self.ramp)
        if not self.is_reduced:
            return frame
        if self.is_flat:
            ys, xs = (
                (it.middles + nudge).astype(int).clip(*it.find_inner_pixels(span))
                for it, span in self.axes
            )
            return frame[ys][:, xs]
        down, across = self._weights
        inside = frame[self.area.rows.clear, self.area.columns.clear].astype(np.float32)
        return (across @ np.tensordot(down, inside, 1)).round().clip(0, 255).astype(np.uint8)

    @cached_property
    def _weights(self) -> list[np.ndarray]:
        return [_weigh_pixels(it, span, self.kernel).astype(np.float32) for it, span in self.axes]


def _weigh_pixels(lattice: Lattice, span: Span, kernel: _Kernel | None) -> np.ndarray:
    """The share `[cell, pixel]` that each clear pixel of the span has in a cell's colour."""
    places = np.arange(span.clear.start, span.clear.stop) + 0.5
    distances = np.abs(places - lattice.middles[:, None])
    if kernel is None:
        reach = 0.35 * (lattice.pitch - lattice.line) - 0.7
        inner = distances <= np.maximum(reach, distances.min(axis=1, keepdims=True))
        return inner / inner.sum(axis=1, keepdims=True)
    enlarge = kernel(distances / lattice.pitch)
    if kernel is KERNELS[0]:
        return enlarge / enlarge.sum(axis=1, keepdims=True)
    enlarge /= enlarge.sum(axis=0) + 1e-9
    return np.linalg.solve(enlarge @ enlarge.T + 1e-6 * np.eye(lattice.count), enlarge)

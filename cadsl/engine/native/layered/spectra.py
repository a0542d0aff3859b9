"""Sums of real layers over very wide neighborhoods, by SciPy's Fourier transform in float64."""

from dataclasses import dataclass, replace

import numpy as np

from cadsl.engine.neighbors import pad_plane
from cadsl.model.expr import Convolve, Expr, Read, rewrite, walk
from cadsl.model.grid import Edge
from cadsl.model.layered.passes import Assign, Buffer
from cadsl.model.neighborhood import CENTRE, Offset

_FEWEST_CELLS = 4000
"""From this many cells on, which a disc has at radius 36, the transform beats a sum by columns."""

_NOISE = 1e-14
"""Below this share of the largest sum that could be, a result is rounding error and becomes 0."""


@dataclass(frozen=True)
class Spectrum:
    """The sum that goes to the scratch plane `target`, on grids of one size."""

    target: str
    source: Buffer
    edges: tuple[Edge, ...]
    margins: Offset
    lengths: tuple[int, ...]
    waves: np.ndarray
    weight: float

    @classmethod
    def of(
        cls, target: str, node: Convolve, source: Buffer, size: Offset, edges: tuple[Edge, ...]
    ) -> "Spectrum":
        """A periodic axis wraps by itself, and any other gets margins."""
        from scipy import fft

        margins, lengths = list(CENTRE), list(size)
        for axis, edge in enumerate(edges):
            if edge.kind != "periodic":
                margins[axis] = node.neighborhood.reach[axis]
                lengths[axis] = fft.next_fast_len(size[axis] + 2 * margins[axis], real=True)
        weights = node.neighborhood.weights
        kernel, values = np.zeros(lengths[::-1]), np.array([*weights.values()], float)
        np.add.at(kernel, tuple((-np.array([*weights]) % lengths).T[::-1]), values)
        waves, (dx, dy, dz) = fft.rfftn(kernel), margins
        return cls(target, source, edges, (dx, dy, dz), kernel.shape, waves, np.abs(values).sum())

    def convolve(self, plane: np.ndarray) -> np.ndarray:
        """The sums for one sample `[z, y, x]`."""
        from scipy import fft

        padded = pad_plane(plane.astype(np.float64), self.margins, self.edges, self.source.fills)
        with np.errstate(all="ignore"):
            sums = fft.irfftn(fft.rfftn(padded, self.lengths) * self.waves, self.lengths)
            starts = self.margins[::-1]
            sums = sums[*map(slice, starts, np.add(starts, plane.shape))]
            return np.where(np.abs(sums) < _NOISE * self.weight * np.abs(plane).max(), 0, sums)


def split_wide_sums(
    assign: Assign, buffers: dict[str, Buffer], size: Offset, edges: tuple[Edge, ...]
) -> tuple[Assign, list[Spectrum]]:
    """The pass reading its widest sums from planes that join the `buffers`, and those sums."""
    roots = [value for _, value in assign.writes]
    spectra: dict[Expr, Spectrum] = {}
    for node in walk(roots):
        if isinstance(node, Convolve) and node.neighborhood.size >= _FEWEST_CELLS:
            source, name = buffers[node.plane], f"@{len(buffers)}"
            if source.layer and source.bounds is None:
                buffers[name] = replace(source, name=name, layer=None)
                spectra[node] = Spectrum.of(name, node, source, size, edges)
    if not spectra:
        return assign, []
    roots = rewrite(roots, lambda n: Read(spectra[n].target, None) if n in spectra else n)
    return Assign(tuple(zip(dict(assign.writes), roots, strict=True))), list(spectra.values())

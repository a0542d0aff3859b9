"""How a job is divided among tiles, legs of some steps, and threads, by estimated time.

A tile is loaded with ghost cells around it, stepped several times within the cache, and stored.
Longer legs mean fewer trips to memory and fewer meetings of threads, but more ghosts.
"""

from collections.abc import Iterator
from functools import lru_cache
from math import ceil, prod, sqrt
from typing import NamedTuple

from cadsl.engine.native.design import Design
from cadsl.engine.native.layout import TileLayout
from cadsl.model.neighborhood import Offset, make_offset

_CACHES = ((32 << 10, 0.0), (800 << 10, 0.003e-9), (8 << 20, 0.006e-9), (1 << 62, 0.04e-9))
"""Sizes of working memory, and the seconds that a step takes for each byte up to that size."""

_TRANSFER_SECONDS = 0.05e-9
"""Moving one byte between a tile and the world."""

_MEETING_SECONDS = 10e-6
"""What threads lose in waiting for one another after a leg."""
_THREAD_SECONDS = 150e-6
"""The least work that is worth waking a thread for."""

TILE_STEP_SECONDS = 50e-9
"""What the calls of a tile's step take, which on a tiny grid is all that it takes."""

_FULL_ROW = 4
"""Samples go side by side up to so many vectors or, in 1-D, up to half of the nearest cache."""

_RECORDED_BYTES, _FEWEST_RECORDED = 64 << 10, 16
"""Each sample's frames are a stream of writes, so fewer go side by side when they are recorded."""


class Tiling(NamedTuple):
    """The pieces along each axis, the samples in a tile, and the most steps in one leg."""

    cuts: Offset
    samples: int
    steps: int
    threads: int

    def balance(self, samples: int) -> "Tiling":
        """As many groups of some samples, made as equal as can be."""
        return self._replace(samples=ceil(samples / ceil(samples / self.samples)))


WHOLE = Tiling((1, 1, 1), 1, 1 << 62, 1)
"""Each grid as one tile, in one leg, on one thread."""


def stays_packed(design: Design, cuts: Offset) -> bool:
    """Whether tiles hand each other packed rows between legs, which they can if rows are whole."""
    return design.per_byte == 8 and cuts[:2] == (1, 1)


@lru_cache(maxsize=1024)
def choose_tiling(
    design: Design, size: Offset, samples: int, steps: int, record: bool, cores: int
) -> Tiling:
    """The quickest way found to step a batch of grids, whose size is in walk order."""
    step_seconds = design.step_seconds + record * _TRANSFER_SECONDS
    work = prod(size) * samples * (steps * step_seconds + 2 * _TRANSFER_SECONDS)
    threads = max(1, min(cores, int(work / _THREAD_SECONDS)))
    row = prod(n + 2 * r for n, r in zip(size[:2], design.halo, strict=False))
    full = _FULL_ROW * design.target.vector * design.per_byte
    if size[2] == 1:
        full = int(_CACHES[0][0] / 2 / design.footprint)
    group = max(1, min(full // (row + 1), samples // threads))
    if record:
        group = min(group, max(_FEWEST_RECORDED, _RECORDED_BYTES // (prod(size) * steps)))
    whole = WHOLE._replace(samples=group, threads=min(threads, ceil(samples / group)))
    job = _TilingProblem(design, size, samples, steps, step_seconds, threads)
    return min([whole, *job.halve_tiles(whole)], key=job.estimate_seconds)


def share_rules(
    design: Design, size: Offset, samples: int, rules: int, steps: int, record: bool, cores: int
) -> Tiling:
    """The tiling for a family of rules, each with so many samples. A tile follows one rule."""
    work = prod(size) * samples * rules * steps * design.step_seconds
    threads = max(1, min(cores, int(work / _THREAD_SECONDS)))
    tiling = choose_tiling(design, size, samples, steps, record, -(-threads // rules))
    return tiling.balance(samples)._replace(threads=threads)


class _TilingProblem(NamedTuple):
    design: Design
    size: Offset
    samples: int
    steps: int
    step_seconds: float
    threads: int

    def halve_tiles(self, tiling: Tiling) -> Iterator[Tiling]:
        """Tiles halved again and again, along the axis where that costs least."""
        while (
            self._count_bytes(self._lay_out(tiling)) > _CACHES[0][0]
            or prod(tiling.cuts) < self.threads
        ):
            finer = [
                self._cut(make_offset(*(n << (a == axis) for a, n in enumerate(tiling.cuts))))
                for axis in range(3)
                if self.size[axis] > 2 * tiling.cuts[axis] * max(self.design.reach[axis], 4)
            ]
            if not finer:
                return
            tiling = min(finer, key=self.estimate_seconds)
            yield tiling

    def _cut(self, cuts: Offset) -> Tiling:
        """Tiles with the number of steps at which ghosts cost as much as loading and storing."""
        axes = zip(cuts, self.size, self.design.reach, strict=True)
        shares = [reach * n / length * (n > 1) for n, length, reach in axes]
        growth = 2 * sum(shares) - shares[2]  # Ghost rows are trimmed as they go stale.
        meeting = _MEETING_SECONDS * (self.threads - 1) / (prod(self.size) * self.samples)
        best = float(self.steps)
        if growth:
            balance = (self._estimate_transfer(cuts) + meeting) / (
                self.design.step_seconds * growth
            )
            best = max(1, min(sqrt(balance), 1 / growth))
        return Tiling(cuts, 1, ceil(self.steps / ceil(self.steps / best)), self.threads)

    def _estimate_transfer(self, cuts: Offset) -> float:
        """What each leg takes to load and store a cell. The phase is loaded for two steps."""
        design = self.design
        is_packed = stays_packed(design, cuts) and cuts != WHOLE.cuts  # A lone leg must pack.
        states = 2 * (design.depth("state") / 8 if is_packed else 1)
        inputs = ("allocation" in design.planes) + 2 * ("phase" in design.planes)
        return (states * (1 + ("previous" in design.planes)) + inputs) * _TRANSFER_SECONDS

    def _lay_out(self, tiling: Tiling) -> TileLayout:
        design = self.design
        axes = zip(tiling.cuts, self.size, design.ghosts(tiling.steps), strict=True)
        size = make_offset(*(-(-length // n) + 2 * ghosts * (n > 1) for n, length, ghosts in axes))
        return design.layout(size, tiling.samples)

    def _count_bytes(self, layout: TileLayout) -> float:
        rows = layout.size[2] + 2 * layout.halo[2]
        return layout.pitch * (rows * self.design.footprint + 4 * ("random" in self.design.planes))

    def estimate_seconds(self, tiling: Tiling) -> float:
        layout = self._lay_out(tiling)
        per_byte = next(seconds for size, seconds in _CACHES if self._count_bytes(layout) <= size)
        trimmed = (layout.size[2] + self.size[2] / tiling.cuts[2]) / 2
        step = trimmed * layout.width * self.step_seconds + self._count_bytes(layout) * per_byte
        legs = ceil(self.steps / tiling.steps)
        leg = (
            (layout.size[2] + 2 * layout.halo[2])
            * layout.pitch
            * self._estimate_transfer(tiling.cuts)
        )
        tile = self.steps * (step + TILE_STEP_SECONDS) + legs * leg
        jobs = prod(tiling.cuts) * ceil(self.samples / tiling.samples)
        return ceil(jobs / tiling.threads) * tile + legs * _MEETING_SECONDS * (tiling.threads > 1)

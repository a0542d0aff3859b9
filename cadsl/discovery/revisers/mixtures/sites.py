"""Sites, the groups of updates that keep to one rule, and which rule each is given."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, prod

import numpy as np

from cadsl.discovery.data.observations import Observations
from cadsl.discovery.data.windows import read_slab, split_spans
from cadsl.discovery.latent.case_space import CaseSpace
from cadsl.discovery.latent.mixture_em import compute_responsibilities, count_map_bits
from cadsl.discovery.synthesis.regions import write_regions
from cadsl.model.arrays import FrozenArray
from cadsl.model.automaton import Allocation, MapAllocation

_COUNTS = 2_000_000
"""Sites times table entries that are clustered. On larger grids only every nth cell is."""

_LEGIBILITY_BITS = 40.0
"""By how much an expression may be longer than a map, and still be preferred."""

_SPREADING_STEPS = 20
_CELLS_NAMED = 12


@dataclass(frozen=True, eq=False)
class Allotment:
    """A rule for each site, as `labels` and as an allocation that takes `bits` to state."""

    labels: np.ndarray
    allocation: Allocation
    bits: float
    undetermined: np.ndarray

    @property
    def doubts(self) -> tuple[str, ...]:
        """A sentence on the sites where the data allows more than one rule, if there are any."""
        axes = [axis for axis in (4, 3, 2, 1, 0) if self.labels.shape[axis] > 1]
        places = np.argwhere(self.undetermined)[:, axes].tolist()
        if not places:
            return ()
        shown = [str(tuple(p) if len(p) > 1 else p[0]) for p in places[:_CELLS_NAMED]]
        names = ", ".join(("run", "t", "z", "y", "x")[axis] for axis in axes)
        source = "those around" if isinstance(self.allocation, MapAllocation) else "the expression"
        return (
            f"The data does not determine the rule at {len(places):,} of {self.labels.size:,} "
            f"places, where it follows {source}: {names} = {', '.join(shown)}"
            + (", …" if len(places) > len(shown) else "."),
        )


@dataclass(frozen=True, eq=False)
class Sites:
    """A lattice of `shape` along `[s, t, z, y, x]`, with length 1 where a site spans the axis."""

    observations: Observations
    shape: tuple[int, ...]

    @property
    def depth(self) -> float:
        """The mean number of updates at a site."""
        return self.observations.census.targets / prod(self.shape)

    def left_out_bits(self, counted: float) -> float:
        """The baseline's bits for the updates that were not among so many counted."""
        census = self.observations.census
        return census.baseline_bits * max(0, 1 - counted / census.targets)

    def counts(self, layout: CaseSpace) -> np.ndarray:
        """`[*site, case, outcome]`, for as many evenly spaced sites as can be clustered."""
        entries = layout.size * layout.states
        stride = ceil((prod(self.shape) * entries / _COUNTS) ** (1 / self.observations.dims))
        shape = (*self.shape[:2], *(ceil(length / stride) for length in self.shape[2:]))
        counts = np.zeros(prod(shape) * entries, np.float32)
        for sites, met in self._entries(layout, shape, stride):
            np.add.at(counts, sites * entries + met, np.float32(1))
        return counts.reshape(*shape, layout.size, layout.states)

    def costs(self, layout: CaseSpace, bits: np.ndarray) -> np.ndarray:
        """`[rule, *site]`: the sum over each site's updates of `bits[rule, case, outcome]`."""
        costs = np.zeros((len(bits), prod(self.shape)), np.float32)
        for sites, met in self._entries(layout, self.shape):
            for total, each in zip(costs, bits, strict=True):
                np.add.at(total, sites, each.astype(np.float32).take(met))
        return costs.reshape(-1, *self.shape)

    def tallies(self, layout: CaseSpace, labels: np.ndarray) -> np.ndarray:
        """`[rule, case, outcome]`, given each site's rule."""
        entries = layout.size * layout.states
        counts = np.zeros((labels.max() + 1) * entries, np.int64)
        for sites, met in self._entries(layout, self.shape):
            counts += np.bincount(labels.take(sites) * entries + met, minlength=len(counts))
        return counts.reshape(-1, layout.size, layout.states)

    def allot(self, costs: np.ndarray, margin: float) -> Allotment:
        """Give each site a rule within `margin` bits of its best, as simply as can be stated."""
        allowed = costs <= costs.min(axis=0) + margin
        undetermined = allowed.sum(axis=0) > 1
        shares = np.ones_like(costs)
        for _ in range(_SPREADING_STEPS if undetermined.any() else 1):
            shares = compute_responsibilities(costs, shares)
        labels = (shares * allowed).argmax(axis=0)
        bits = count_map_bits(labels)
        if self.shape[0] == 1 and (found := write_regions(allowed[:, 0])):
            cases, given, length = found
            if length < bits + _LEGIBILITY_BITS:
                return Allotment(given[None], cases, length, undetermined)
        grid = self.observations.runs[0].cells.shape[2:]
        cells = np.broadcast_to(labels, (*self.shape[:2], *grid)).swapaxes(0, 1).astype(np.uint8)
        return Allotment(labels, MapAllocation(FrozenArray(cells)), bits, undetermined)

    def _entries(
        self, layout: CaseSpace, shape: tuple[int, ...], stride: int = 1
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Piece by piece, each complete update's site, and its place in `[case, outcome]`."""
        numbers = np.arange(prod(shape)).reshape(shape)
        spaced = np.s_[..., ::stride, ::stride, ::stride]
        for span in split_spans(self.observations):
            cases, complete = read_slab(self.observations, span, layout.window)
            met = layout.cases([cases.columns[cell][spaced] for cell in layout.window])
            met = met * layout.states + cases.outcomes[spaced]
            samples = span.samples if shape[0] > 1 else slice(None)
            times = span.times if shape[1] > 1 else slice(None)
            complete = complete[spaced]
            yield np.broadcast_to(numbers[samples, times], met.shape)[complete], met[complete]


def pool_counts(observations: Observations, layout: CaseSpace) -> np.ndarray:
    """`[case, outcome]` for all complete updates."""
    return Sites(observations, (1,) * 5).counts(layout)[0, 0, 0, 0, 0]


def list_site_choices(observations: Observations) -> list[Sites]:
    """Rules may differ from cell to cell, from step to step, or from cell to cell in each run."""
    shapes = [run.cells[:, 1:].shape for run in observations.runs]
    samples, _, *grid = shapes[0]
    choices = []
    if all(list(shape[2:]) == grid for shape in shapes):
        choices.append((1, 1, *grid))
    if (steps := max(shape[1] for shape in shapes)) > 1:
        choices.append((1, steps, 1, 1, 1))
    if len(shapes) == 1 and samples > 1:
        choices.append((samples, 1, *grid))
    return [Sites(observations, shape) for shape in choices]

"""Sites, the groups of updates that keep to one rule, and which rule each is given."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, prod

import numpy as np

from cadsl.discovery.data.observations import Observations
from cadsl.discovery.data.windows import StepSpan, read_cells, read_slab, split_spans
from cadsl.discovery.latent.case_space import CaseSpace
from cadsl.discovery.latent.mixture_em import compute_responsibilities, count_map_bits
from cadsl.discovery.remarks import Remark, remark
from cadsl.discovery.synthesis.regions import write_regions
from cadsl.model.arrays import FrozenArray
from cadsl.model.automaton import Allocation, MapAllocation
from cadsl.model.expr import SELF

_COUNTS = 2_000_000
"""Sites times table entries that are clustered. On larger grids only every nth cell is."""

_LEGIBILITY_BITS = 40.0
"""By how much an expression may be longer than a map, and still be preferred."""

_SPREADING_STEPS = 20
"""How often undetermined sites take after their neighbors, which carries a rule 60 cells."""


@dataclass(frozen=True, eq=False)
class SiteAssignment:
    """A rule for each site, as `labels` and as an allocation that takes `bits` to state."""

    labels: np.ndarray
    allocation: Allocation
    bits: float
    undetermined: np.ndarray

    @property
    def doubts(self) -> tuple[Remark, ...]:
        """A doubt of the sites where the data allows more than one rule, if there are any."""
        axes = [axis for axis in (4, 3, 2, 1, 0) if self.labels.shape[axis] > 1]
        places = np.argwhere(self.undetermined)[:, axes].tolist()
        names = [("run", "t", "z", "y", "x")[axis] for axis in axes]
        is_map = isinstance(self.allocation, MapAllocation)
        doubt = remark(
            "undetermined", places=places, sites=self.labels.size, axes=names, is_map=is_map
        )
        return (doubt,) if places else ()


@dataclass(frozen=True, eq=False)
class Sites:
    """A lattice of `shape` along `[s, t, z, y, x]`, with length 1 where a site spans the axis."""

    observations: Observations
    shape: tuple[int, ...]

    @property
    def depth(self) -> float:
        """The mean number of updates at a site."""
        return self.observations.census.targets / prod(self.shape)

    def count_cases(self, space: CaseSpace) -> np.ndarray:
        """`[*site, case, outcome]`, for as many evenly spaced sites as can be clustered."""
        entries = space.size * space.states
        stride = ceil((prod(self.shape) * entries / _COUNTS) ** (1 / self.observations.dims))
        stride += not stride % 2  # an odd one meets every parity
        shape = (*self.shape[:2], *(ceil(length / stride) for length in self.shape[2:]))
        counts = np.zeros(prod(shape) * entries, np.float32)
        for sites, met in self._read_entries(space, shape, stride):
            np.add.at(counts, sites * entries + met, np.float32(1))
        return counts.reshape(*shape, space.size, space.states)

    def add_up_costs(self, space: CaseSpace, bits: np.ndarray) -> np.ndarray:
        """`[rule, *site]`: the sum over each site's updates of `bits[rule, case, outcome]`."""
        costs = np.zeros((len(bits), prod(self.shape)), np.float32)
        for sites, met in self._read_entries(space, self.shape):
            for total, each in zip(costs, bits, strict=True):
                np.add.at(total, sites, each.astype(np.float32).take(met))
        return costs.reshape(-1, *self.shape)

    def count_by_rule(self, space: CaseSpace, labels: np.ndarray) -> np.ndarray:
        """`[rule, case, outcome]`, given each site's rule."""
        entries = space.size * space.states
        counts = np.zeros((labels.max() + 1) * entries, np.int64)
        for sites, met in self._read_entries(space, self.shape):
            counts += np.bincount(labels.take(sites) * entries + met, minlength=len(counts))
        return counts.reshape(-1, space.size, space.states)

    def assign(self, costs: np.ndarray, margin: float) -> SiteAssignment:
        """Give each site a rule within `margin` bits of its best, as simply as can be stated."""
        allowed = costs <= costs.min(axis=0) + margin
        undetermined = (allowed.sum(axis=0) > 1) & self._mark_used()
        shares = np.ones_like(costs)
        for _ in range(_SPREADING_STEPS if undetermined.any() else 1):
            shares = compute_responsibilities(costs, shares)
        labels = (shares * allowed).argmax(axis=0)
        bits = count_map_bits(labels)
        if self.shape[0] == 1 and (found := write_regions(allowed[:, 0])):
            cases, given, length = found
            if length < bits + _LEGIBILITY_BITS:
                return SiteAssignment(given[None], cases, length, undetermined)
        grid = self.observations.runs[0].cells.shape[2:]
        cells = np.broadcast_to(labels, (*self.shape[:2], *grid)).swapaxes(0, 1).astype(np.uint8)
        return SiteAssignment(labels, MapAllocation(FrozenArray(cells)), bits, undetermined)

    def _read_entries(
        self, space: CaseSpace, shape: tuple[int, ...], stride: int = 1
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Piece by piece, each complete update's site, and its place in `[case, outcome]`."""
        numbers = np.arange(prod(shape)).reshape(shape)
        if stride > 1:  # sites in between get the number -1
            numbers, spaced = np.full((*shape[:2], *self.shape[2:]), -1), numbers
            numbers[..., ::stride, ::stride, ::stride] = spaced
        for span in split_spans(self.observations):
            cases, complete = read_slab(self.observations, span, space.window)
            sites = self._find_sites(numbers, span)
            if stride > 1:
                complete &= sites >= 0
                cases = cases.gather(np.flatnonzero(complete))
            met = space.classify([cases.columns[cell] for cell in space.window])
            met = met * space.states + cases.outcomes
            yield sites[complete], met if stride > 1 else met[complete]

    def _find_sites(self, numbers: np.ndarray, span: StepSpan) -> np.ndarray:
        """The site of each update: that of the cell which the scheme has it read as its own."""
        samples, frames, *grid = span.run.cells.shape
        if self.shape[1] > 1:
            return np.broadcast_to(
                numbers[:, span.times], span.run.cells[span.samples, span.times].shape
            )
        wide = np.broadcast_to(numbers, (samples, frames, *grid))
        return read_cells(self.observations.forget_edges(), span, (SELF,), wide)[SELF]

    def _mark_used(self) -> np.ndarray:
        """The sites whose rule some update follows, whether or not that was seen."""
        run, used = self.observations.runs[0], np.zeros(self.shape, bool)
        steps = run.steps if self.shape[1] > 1 else min(run.steps, 2)
        numbers = np.arange(used.size).reshape(self.shape)
        used.flat[self._find_sites(numbers, StepSpan(run, slice(None), slice(0, steps)))] = True
        return used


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

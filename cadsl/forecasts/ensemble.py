"""The chance of each state some steps ahead, as the mean over an ensemble of runs.

Where the last step has a closed form, a run adds its chances in place of the one outcome that it
would draw (Rao and Blackwell). A forecast of one such step thus takes a single run. Likewise
all runs share the chances of their first step, which are computed once.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from cadsl.engine.simulation import Simulation
from cadsl.engine.snapshot import Snapshot
from cadsl.engine.start import size_grid
from cadsl.engine.world import Backend
from cadsl.model.arrays import FrozenArray
from cadsl.model.automaton import RandomAllocation
from cadsl.model.layered.probing import draws_numbers
from cadsl.model.program import lower
from cadsl.model.spec import Spec
from cadsl.scoring.probabilities import has_closed_form, predict_probabilities
from cadsl.sweeps.scheduling import OnStep, run_locally, run_on_cluster

_TASK_CELLS = 1 << 20
"""Runs on small grids are stepped together, up to this many cells."""

_FEWEST_TASKS = 8
"""So that a small ensemble still has work for several cores, and progress to show."""

_LARGE_GRID = 1 << 22
"""From this many cells, runs take turns to save memory, and the kernels use the cores."""


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Runs of a spec from one start, over `steps` steps. `previous` is the frame before it.

    `first` may hold the first step's chances `[index, cell]`, summed along the indices.
    """

    spec: Spec
    steps: int
    backend: Backend
    previous: FrozenArray | None = None
    first: np.ndarray | None = None

    @property
    def needs_samples(self) -> bool:
        """Whether runs differ in what they add."""
        automaton = self.spec.automaton
        allocation = automaton.allocation
        if isinstance(allocation, RandomAllocation) and allocation.per_sample:
            return True
        if draws_numbers([layer.initial for layer in automaton.layers if layer.initial]):
            return True
        return lower(automaton).is_random and not (self.steps == 1 and has_closed_form(automaton))

    def share_first_step(self) -> "Ensemble":
        """The ensemble with `first`, if that step is all that runs would otherwise repeat."""
        automaton = self.spec.automaton
        if automaton.variable_layers or automaton.allocation or not has_closed_form(automaton):
            return self
        sums = np.cumsum(replace(self, steps=1).add_up(range(1)), axis=0)
        return replace(self, first=sums[:-1] / sums[-1])

    def _begin(self, samples: range) -> Simulation:
        """Some runs at their start, or after a first step that is drawn from the shared chances."""
        previous = self.previous.array if self.previous else None
        simulation = Simulation(self.spec, len(samples), samples.start, self.backend, previous)
        if self.first is None:
            return simulation
        start, cells = simulation.snapshot(), np.zeros_like(simulation.cells)
        for sample, grid in zip(samples, cells, strict=True):
            draws = np.random.default_rng([start.seed, sample]).random(grid.shape, np.float32)
            for bounds in self.first:
                grid += draws >= bounds.reshape(grid.shape)
        later = Snapshot((cells, simulation.cells)[: start.planes], samples, 1, start.seed)
        return Simulation(self.spec, backend=self.backend, resume=later)

    def add_up(self, samples: range, on_step: OnStep | None = None) -> np.ndarray:
        """The sum of some runs' chances, `[index, cell]`."""
        automaton, simulation = self.spec.automaton, self._begin(samples)
        simulation.on_step = on_step
        if has_closed_form(automaton):
            simulation.advance(self.steps - 1 - simulation.step)
            chances = predict_probabilities(automaton, simulation.world, self.backend).T
        else:
            simulation.advance(self.steps)
            chances = np.arange(len(automaton.states.labels))[:, None] == simulation.cells.ravel()
        if len(samples) == 1:
            return chances
        return chances.reshape(len(chances), len(samples), -1).sum(axis=1, dtype=np.float64)


def average_chances(
    ensemble: Ensemble,
    samples: int,
    workers: int | None,
    scheduler: str | None,
    on_runs: Callable[[int], object],
) -> np.ndarray:
    """The mean of the runs' chances as float32 `[index, cell]`, on threads or on a cluster.

    Chances are multiples of 2⁻³², so their sum in float64 is exact in whatever order they arrive.
    """
    if samples == 1:
        return ensemble.add_up(range(1)).astype(np.float32, copy=False)
    ensemble, cells = ensemble.share_first_step(), prod(size_grid(ensemble.spec).size)
    size = max(1, min(_TASK_CELLS // cells, samples // _FEWEST_TASKS))
    tasks = (range(samples)[first : first + size] for first in range(0, samples, size))
    total, adding = np.zeros((len(ensemble.spec.automaton.states.labels), cells)), threading.Lock()

    def add(task: range, sums: np.ndarray) -> None:
        with adding:
            np.add(total, sums, out=total)
            on_runs(len(task))

    if scheduler is None:
        run_locally(ensemble.add_up, tasks, add, workers or (1 if cells >= _LARGE_GRID else None))
    else:
        run_on_cluster(ensemble.add_up, tasks, add, scheduler)
    return np.divide(total, samples, out=np.empty(total.shape, np.float32))

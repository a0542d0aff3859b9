"""Every measure of a run, or its mean over the samples of a batch."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from cadsl.analysis.measures import PER_RUN, STATE_DENSITIES, measure
from cadsl.analysis.runs import (
    Runs,
    Simulated,
    choose_batch_size,
    count_samples_that_fit,
    split_samples,
)
from cadsl.analysis.statistics.information import DEFAULT_BLOCK

_OWN = "measure "
"""Keeps a spec's measures apart from built-in ones of the same name."""


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """Measures of frames of `size` cells. Arrays have a value for each of `steps`.

    `population` and `density` are of the cells that are not in the first state, `densities` has
    each state by name, and `measures` the spec's own. `damage` needs an automaton. What was not
    asked for is None.
    """

    size: tuple[int, ...]
    samples: int
    steps: np.ndarray
    population: np.ndarray
    density: np.ndarray
    densities: dict[str, np.ndarray]
    block: int
    block_entropy: np.ndarray | None
    damage: np.ndarray | None
    measures: dict[str, np.ndarray]
    cell_entropy: float | None
    mutual_information: float | None
    compressed_size: float | None

    @property
    def has_states(self) -> bool:
        """Whether densities say anything, which they do not of a spec with only layers."""
        return len(self.densities) > 1 or not self.measures


def summarize(
    runs: Runs, wanted: Collection[str], block: int | None, on_frames: Callable[[int], object]
) -> Summary:
    """The densities and the `wanted` measures of all the runs, taken a batch at a time.

    `on_frames` is told how many more are done.
    """
    names, samples = ("population", "density", STATE_DENSITIES, *wanted), len(runs.samples)
    listed = runs.spec.measures if isinstance(runs, Simulated) else ()
    own = {_OWN + name: expression for name, expression in listed if name in wanted}
    sums: dict[str, np.ndarray] = {}
    sizes = []
    for batch in _split_batches(runs):
        found = measure(batch, names, own, block, on_frames=on_frames)
        sums = {name: sums.get(name, 0) + values.sum(axis=0) for name, values in found.items()}
        sizes.append(batch.box.size)
    means = {name: total / samples if samples > 1 else total for name, total in sums.items()}
    states, dims = runs.states, len(runs.edges)
    return Summary(
        size=sizes[0][:dims],
        samples=samples,
        steps=np.array(runs.times),
        population=means["population"],
        density=means["density"],
        densities=dict(zip(map(states.name, states.values), means[STATE_DENSITIES].T, strict=True)),
        block=block or DEFAULT_BLOCK[dims],
        block_entropy=means.get("block_entropy"),
        damage=means.get("damage"),
        measures={name.removeprefix(_OWN): means[name] for name in own},
        **{name: means[name].item() if name in means else None for name in PER_RUN},
    )


def _split_batches(runs: Runs) -> Iterator[Runs]:
    if isinstance(runs, Simulated):
        size = choose_batch_size(runs.spec, len(runs.times))
    else:
        size = count_samples_that_fit(runs.states, len(runs.times), runs.box.size)
    return (replace(runs, samples=samples) for samples in split_samples(len(runs.samples), size))

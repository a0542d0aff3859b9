"""One task of a sweep, from its setting to the compressed chunks of the store."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from math import prod

import numpy as np
from numcodecs import Blosc

from cadsl.analysis.cycles import find_cycles
from cadsl.analysis.measures import PER_FRAME, PER_RUN, measure
from cadsl.analysis.runs import FamilyRuns, Simulated
from cadsl.engine.allocation import make_allocation_planes
from cadsl.engine.start import size_grid
from cadsl.engine.world import make_sample_places
from cadsl.sweeps.plan import ALLOCATIONS, DIAGRAMS, OF_CYCLES, STEP, SweepTask, Variable

MEASURES = (*PER_FRAME, *PER_RUN, *OF_CYCLES)
"""What a sweep can measure besides a spec's own."""

CODEC = Blosc("lz4", 5, Blosc.BITSHUFFLE)
"""Shuffled into bit planes, cells of few states pack tightly at nearly the speed of memory."""

Keep = Callable[[str, bytes], object]


def run_task(task: SweepTask, keep: Keep, on_step: Callable[[int], object] | None = None) -> None:
    """Run a task's samples, and hand each chunk to `keep` with its key."""
    setting = task.setting
    runs = Simulated(setting.spec, task.samples, setting.times, None, setting.previous, on_step)
    if task.family:
        runs = FamilyRuns(
            setting.spec, range(task.runs), setting.times, on_step=on_step, family=task.family,
            each=len(task.samples),
        )  # fmt: skip
    writers = {variable.name: _Writer(task, variable, keep) for variable in task.variables}
    diagrams, allocations = writers.pop(DIAGRAMS, None), writers.pop(ALLOCATIONS, None)
    names = [layer.name for layer in setting.spec.automaton.layers]
    layers = {
        name: writers.pop(name) for name in names if name in writers and writers[name].variable.axes
    }

    def add_layers(values: Mapping[str, np.ndarray]) -> None:
        for name, writer in layers.items():
            writer.add(values[name][:, None])

    own = {name: expression for name, expression in setting.spec.measures if name in writers}
    on_piece = (lambda piece: diagrams.add(runs.states.decode(piece))) if diagrams else None
    found = measure(
        runs, writers, own, task.block, on_piece, on_layers=add_layers if layers else None
    )
    if missing := writers.keys() - found.keys():
        reached = find_cycles(runs) or [None] * task.runs
        found |= {name: np.array([getattr(c, name, np.nan) for c in reached]) for name in missing}
    for name, writer in writers.items():
        writer.add(found[name].reshape(task.runs, -1).mean(axis=1, keepdims=True))
    if allocations:
        _add_allocations(allocations, runs)


def collect_chunks(task: SweepTask) -> dict[str, bytes]:
    """A task's chunks by key, for a worker that cannot reach the store."""
    chunks: dict[str, bytes] = {}
    run_task(task, chunks.__setitem__)
    return chunks


class _Writer:
    """Cuts what the runs add to a variable, `[s, t, ...]`, into chunks, which Zarr pads to size."""

    def __init__(self, task: SweepTask, variable: Variable, keep: Keep) -> None:
        self.task, self.variable, self.keep = task, variable, keep
        is_timed = STEP in variable.axes
        self.frames, self.length = (variable.shape[0], variable.chunk[0]) if is_timed else (1, 1)
        self._shape = (task.batch, self.length, prod(variable.chunk) // self.length)
        self._chunk, self._done = np.zeros(0), 0

    def add(self, values: np.ndarray) -> None:
        values = values.reshape(*values.shape[:2], -1)
        while values.shape[1]:
            part, filled = divmod(self._done, self.length)
            taken, values = np.split(values, [self.length - filled], axis=1)
            if taken.shape == self._shape:
                self._chunk = np.ascontiguousarray(taken, self.variable.dtype)
            else:
                self._chunk = self._chunk if filled else np.zeros(self._shape, self.variable.dtype)
                self._chunk[: len(taken), filled : filled + taken.shape[1]] = taken
            self._done += taken.shape[1]
            if self._done % self.length == 0 or self._done == self.frames:
                self.keep(self.task.key(self.variable, part), CODEC.encode(self._chunk))


def _add_allocations(writer: _Writer, runs: Simulated) -> None:
    spec, samples, grid = runs.spec, runs.samples, size_grid(runs.spec)
    automaton = replace(spec.automaton, grid=grid)
    places = make_sample_places(len(samples), samples.start)
    for first in range(0, writer.frames, writer.length):
        times = runs.times[first : first + writer.length]
        planes = make_allocation_planes(automaton, spec.seed, places, grid.volume, times)
        writer.add(np.broadcast_to(planes.swapaxes(0, 1), (len(samples), len(times), *grid.volume)))

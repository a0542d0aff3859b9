"""A sweep's plan: every setting to run, what to keep of each run, and how the work is divided."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from cadsl.analysis.runs import BATCH_CELLS, choose_batch_size, split_samples
from cadsl.engine.allocation import find_allocation_period
from cadsl.engine.start import size_grid
from cadsl.model.arrays import FrozenArray
from cadsl.model.errors import CadslError
from cadsl.model.grid import format_size
from cadsl.model.spec import Spec

DIAGRAMS, ALLOCATIONS = "diagrams", "allocations"
SAMPLE, STEP = "sample", "step"

_LIGHT_TASK_UPDATES = 1 << 20

Label = str | int | float


@dataclass(frozen=True)
class Setting:
    """A spec, the steps whose frames are kept, and the frame before its start if it has one."""

    spec: Spec
    times: range
    previous: FrozenArray | None = None


@dataclass(frozen=True)
class Variable:
    """What one run adds to an array of the store: its axes, their lengths and their chunks."""

    name: str
    dtype: np.dtype
    axes: tuple[str, ...] = ()
    shape: tuple[int, ...] = ()
    chunk: tuple[int, ...] = ()


@dataclass(frozen=True)
class SweepTask:
    """Some samples of one setting. They fill the chunks at `place`, which hold `batch` samples."""

    setting: Setting
    samples: range
    place: tuple[int, ...]
    batch: int
    variables: tuple[Variable, ...]
    block: int | None

    def key(self, variable: Variable, part: int = 0) -> str:
        """The file of a chunk in the store. A long diagram has several parts."""
        within = [part, *[0] * len(variable.axes)][: len(variable.axes)]
        return f"{variable.name}/c." + ".".join(map(str, [*self.place, *within]))

    def keys(self) -> Iterator[str]:
        """The files of all its chunks."""
        for variable in self.variables:
            parts = -(-variable.shape[0] // variable.chunk[0]) if variable.axes else 1
            yield from (self.key(variable, part) for part in range(parts))


@dataclass(frozen=True, eq=False)
class SweepPlan:
    """`settings` has one for each combination of the labels of `axes`, the last varying fastest.

    The division into tasks follows from the plan alone, so no result depends on who runs them.
    """

    axes: dict[str, tuple[Label, ...]]
    settings: tuple[Setting, ...]
    samples: int
    measures: tuple[str, ...]
    has_diagrams: bool
    block: int | None = None

    def __post_init__(self) -> None:
        taken = {DIAGRAMS, ALLOCATIONS, SAMPLE, STEP, *"xyz"}
        for name in (*self.axes, *self.measures):
            if name in taken:
                raise CadslError(f"a sweep already uses the name `{name}`; rename it in the spec")
            taken.add(name)
        if self.has_diagrams:
            self._check_diagrams_alike()

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return tuple(map(len, self.axes.values()))

    @cached_property
    def batch(self) -> int:
        """The samples in one task."""
        return min(self.samples, *(choose_batch_size(s.spec, len(s.times)) for s in self.settings))

    @property
    def has_light_tasks(self) -> bool:
        """Whether a task's time goes on Python, in which threads only hinder each other."""
        updates = max(prod(size_grid(s.spec).size) * s.times[-1] for s in self.settings)
        return self.batch * updates < _LIGHT_TASK_UPDATES

    @cached_property
    def variables(self) -> tuple[Variable, ...]:
        """The arrays that runs fill."""
        measures = [Variable(name, np.dtype("<f8")) for name in self.measures]
        return (*(self._pictures() if self.has_diagrams else ()), *measures)

    def tasks(self) -> Iterator[SweepTask]:
        """All the work, setting by setting."""
        for index, setting in zip(np.ndindex(self.shape), self.settings, strict=True):
            for number, samples in enumerate(split_samples(self.samples, self.batch)):
                place = (*index, number)
                yield SweepTask(setting, samples, place, self.batch, self.variables, self.block)

    def _pictures(self) -> Iterator[Variable]:
        """The diagrams, and their allocations: for each frame if they change in time."""
        automata = [setting.spec.automaton for setting in self.settings]
        grid, frames = size_grid(self.settings[0].spec), len(self.settings[0].times)
        length = min(frames, max(1, BATCH_CELLS // prod(grid.size)))
        axes = (STEP, *"zyx"[-grid.dims :])
        shape, chunk = (frames, *grid.shape), (length, *grid.shape)
        dtype = np.result_type(*{automaton.states.dtype for automaton in automata})
        yield Variable(DIAGRAMS, dtype.newbyteorder("<"), axes, shape, chunk)
        if automata[0].allocation is not None:
            cut = int(all(find_allocation_period(automaton) == 1 for automaton in automata))
            yield Variable(ALLOCATIONS, np.dtype(np.uint8), axes[cut:], shape[cut:], chunk[cut:])

    def _check_diagrams_alike(self) -> None:
        forms: dict[str, None] = {}
        for setting in self.settings:
            grid = size_grid(setting.spec)
            if grid.is_infinite:
                raise CadslError(
                    "diagrams need a finite grid; give --size, or keep only measures (-o FILE.csv)"
                )
            forms[f"{format_size(grid.size)} cells to step {setting.times[-1]}"] = None
        if len(forms) > 1:
            raise CadslError(
                f"a store's diagrams have one shape, but these have {' and '.join([*forms][:2])}; "
                "keep only measures (-o FILE.csv), or sweep each apart"
            )

"""A sweep's plan: every setting to run, what to keep of each run, and how the work is divided."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from math import prod

import numpy as np

from cadsl.analysis.runs import BATCH_CELLS, choose_batch_size, split_samples
from cadsl.engine.allocation import find_allocation_period
from cadsl.engine.start import size_grid
from cadsl.model.arrays import FrozenArray
from cadsl.model.errors import CadslError
from cadsl.model.family import RuleFamily
from cadsl.model.grid import format_size
from cadsl.model.spec import Spec

DIAGRAMS, ALLOCATIONS = "diagrams", "allocations"
SAMPLE, STEP = "sample", "step"

OF_CYCLES = ("transient", "period")

_LIGHT_TASK_UPDATES = 1 << 20
_HISTORY_MEASURES = {*OF_CYCLES, "compressed_size"}
_MOST_HISTORIES = 512
"""Those measures take Python's time for each run, and a task should take well under a second."""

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
    """Some samples of one setting. They fill the chunks at `place`, which hold `batch` runs.

    `where` is the part of each axis that it covers. With a `family`, that is several rules.
    """

    setting: Setting
    samples: range
    place: tuple[int, ...]
    batch: int
    variables: tuple[Variable, ...]
    block: int | None
    where: tuple[slice, ...]
    family: RuleFamily | None = None

    @property
    def runs(self) -> int:
        """The samples of all its rules."""
        return len(self.samples) * (len(self.family) if self.family else 1)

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

    With a `family`, the last axis is its rules, and `settings` cover only the other axes.
    The division into tasks follows from the plan alone, so no result depends on who runs them.
    """

    axes: dict[str, tuple[Label, ...]]
    settings: tuple[Setting, ...]
    samples: int
    measures: tuple[str, ...]
    has_diagrams: bool
    block: int | None = None
    family: RuleFamily | None = None

    def __post_init__(self) -> None:
        taken = {DIAGRAMS, ALLOCATIONS, SAMPLE, STEP, *"xyz"}
        for name in (*self.axes, *self.measures, *self.layers):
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
    def layers(self) -> dict[str, np.dtype]:
        """The variable layers that are stored beside the diagrams: those of every setting."""
        if not self.has_diagrams:
            return {}
        first, *_ = kinds = [
            {layer.name: layer.dtype for layer in setting.spec.automaton.variable_layers}
            for setting in self.settings
        ]
        shared = (name for name in first if all(name in held for held in kinds))
        return {name: np.result_type(*{held[name] for held in kinds}) for name in shared}

    @cached_property
    def batch(self) -> int:
        """The samples in one task."""
        return min(self.samples, *(choose_batch_size(s.spec, len(s.times)) for s in self.settings))

    @cached_property
    def rules_in_task(self) -> int:
        """The rules of a family that run together. Frames are held only if something needs that."""
        if self.family is None:
            return 1
        needs_history = not _HISTORY_MEASURES.isdisjoint(self.measures)

        def count_frames(times: range) -> int:
            return times[-1] + 1 if needs_history else len(times) if self.has_diagrams else 1

        runs = min(choose_batch_size(s.spec, count_frames(s.times)) for s in self.settings)
        if needs_history:
            runs = min(runs, _MOST_HISTORIES)
        return max(1, min(len(self.family), runs // self.samples))

    @property
    def chunk(self) -> tuple[int, ...]:
        """What a task covers of each axis, and of the samples."""
        return (*[1] * len(self.axes), self.rules_in_task, self.batch)[1:]

    @property
    def has_light_tasks(self) -> bool:
        """Whether a task's time goes on Python, in which threads only hinder each other."""
        updates = max(prod(size_grid(s.spec).size) * s.times[-1] for s in self.settings)
        return self.rules_in_task * self.batch * updates < _LIGHT_TASK_UPDATES

    @cached_property
    def variables(self) -> tuple[Variable, ...]:
        """The arrays that runs fill."""
        measures = [Variable(name, np.dtype("<f8")) for name in self.measures]
        return (*(self._list_diagram_variables() if self.has_diagrams else ()), *measures)

    def tasks(self) -> Iterator[SweepTask]:
        """All the work, setting by setting."""
        shape = self.shape[:-1] if self.family else self.shape
        batch, together = self.rules_in_task * self.batch, self.rules_in_task
        for index, setting in zip(np.ndindex(shape), self.settings, strict=True):
            make = partial(SweepTask, setting, batch=batch, variables=self.variables)
            where = tuple(slice(i, i + 1) for i in index)
            if self.family is None:
                for number, samples in enumerate(split_samples(self.samples, self.batch)):
                    yield make(samples, (*index, number), block=self.block, where=where)
                continue
            for number, first in enumerate(range(0, len(self.family), together)):
                rules, family = slice(first, first + together), self.family.select(first, together)
                place, samples = (*index, number, 0), range(self.samples)
                yield make(samples, place, block=self.block, where=(*where, rules), family=family)

    def _list_diagram_variables(self) -> Iterator[Variable]:
        """The diagrams, layers and allocations; the last for each frame if they change in time."""
        automata = [setting.spec.automaton for setting in self.settings]
        grid, frames = size_grid(self.settings[0].spec), len(self.settings[0].times)
        length = min(frames, max(1, BATCH_CELLS // prod(grid.size)))
        axes = (STEP, *"zyx"[-grid.dims :])
        shape, chunk = (frames, *grid.shape), (length, *grid.shape)
        dtype = np.result_type(*{automaton.states.dtype for automaton in automata})
        has_states = not self.layers or any(len(automaton.states) > 1 for automaton in automata)
        for name, kind in ({DIAGRAMS: dtype} | self.layers if has_states else self.layers).items():
            yield Variable(name, kind.newbyteorder("<"), axes, shape, chunk)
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

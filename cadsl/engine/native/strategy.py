"""Choosing among a program's kernels by what a job would cost with each, compiling included.

A program starts with the kernel that is quickest to come by. Faster ones are looked for once the
time spent on it, this job included, would have paid for them.
"""

from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import NamedTuple

import numpy as np

from cadsl.engine.native.design import Design, build_design
from cadsl.engine.native.lowering import lanes
from cadsl.engine.native.lowering.circuits import build_circuit
from cadsl.engine.native.lowering.graph import Kernel, put_in_walk_order
from cadsl.engine.native.target import Target
from cadsl.engine.rounding import round_up
from cadsl.model.core.conditions import count_table_entries
from cadsl.model.errors import LimitError
from cadsl.model.expr import Count, walk
from cadsl.model.program import Program, Stage

Lowering = Callable[[Program, Stage, Target], tuple[Kernel, bytes] | None]

_SEARCH_SECONDS = 8e-3
"""What it takes to build the other kernels and to compile one."""

_SMALL_CIRCUIT_SECONDS = 0.05
"""The longest that a circuit may take to compile for an infinite grid."""

_LEAST_VECTOR_SECONDS = 1.2e-9
"""What the simplest of rules takes for a vector of byte lanes."""

_LONG_EXPRESSION = 400
"""A rule of more terms than this is tabulated if it can be."""

_LONGEST_EXPRESSION = 20_000
"""A rule of more terms than this is never worked out term by term: LLVM would take minutes."""


class Job(NamedTuple):
    """Some steps of so many `rows`, each of `width` cells over all lines and samples."""

    width: int
    rows: int
    steps: int
    record: bool = False

    @classmethod
    def of(cls, program: Program, cells: np.ndarray, steps: int, record: bool = False) -> "Job":
        """The job of stepping cells `[s, z, y, x]`."""
        rows = put_in_walk_order(cells.shape[:0:-1], program.dims)[2]
        return cls(cells.size // rows, rows, steps, record)


class Choice(NamedTuple):
    """A design of a program, and the tables that make it that program."""

    design: Design
    data: np.ndarray

    def seconds(self, job: Job) -> float:
        """An estimate of a job's processor time. A row takes whole vectors."""
        design, packings = self.design, 2 + job.steps * job.record
        cells = job.rows * round_up(job.width, design.target.vector * design.per_byte)
        return cells * (job.steps * design.step_seconds + packings * design.packing_seconds)


@lru_cache(maxsize=8)
def make_choice(program: Program, target: Target, lowering: Lowering) -> Choice | None:
    """A program with every stage lowered in one way, if that can be done."""
    stages = []
    for stage in program.stages:
        try:
            lowered = lowering(program, stage, target)
        except LimitError:
            return None
        if lowered is None:
            return None
        stages.append(lowered)
    design, data = build_design(program, stages)
    return Choice(design, np.frombuffer(data, np.uint8))


def find_small_circuit(program: Program, target: Target) -> Choice | None:
    """The program's circuit, if it is quick enough to compile for a job of unknown size."""
    choice = make_choice(program, target, build_circuit)
    return choice if choice and choice.design.compile_seconds <= _SMALL_CIRCUIT_SECONDS else None


def _has_small_table(stage: Stage) -> bool:
    if any(isinstance(read, Count) for t in stage.transitions for read in t.reads):
        return False
    return len(stage.transitions) * count_table_entries(stage.expressions) <= lanes.FLAT_TABLE


def choose_quickest(program: Program, stage: Stage, target: Target) -> tuple[Kernel, bytes]:
    """A table if it is small, for then its code is shared, or if the expressions are long."""
    if _has_small_table(stage):
        return lanes.lower_tabulated(program, stage, target)
    terms = len(walk(stage.expressions))
    if terms > _LONG_EXPRESSION:
        try:
            return lanes.lower_tabulated(program, stage, target)
        except LimitError:
            if terms > _LONGEST_EXPRESSION:
                raise
    return lanes.lower_evaluated(program, stage, target)


def choose_cheapest_in_lanes(
    program: Program, stage: Stage, target: Target
) -> tuple[Kernel, bytes]:
    """The byte-lane kernel with the fewest instructions."""
    options = [choose_quickest(program, stage, target)]
    if len(walk(stage.expressions)) <= _LONGEST_EXPRESSION:
        options.append(lanes.lower_evaluated(program, stage, target))
    return min(options, key=lambda option: option[0].cost)


class Strategy:
    """The kernels that a program has used so far, and the time that it has run for.

    Threads may race here. All kernels give the same cells, so that can only cost time.
    """

    def __init__(self, program: Program, target: Target) -> None:
        self._target = target
        self._lowered = cache(partial(make_choice, program, target))
        self._used: list[Choice] = []
        self._spent = 0.0

    def choose(self, job: Job) -> Choice | None:
        """The way to do a job, or None for a program that no kernel can hold."""
        if not self._used:
            if not (first := self._sure_circuit(job) or self._lowered(choose_quickest)):
                return None
            self._used = [first]
        best = min(self._used, key=lambda choice: choice.seconds(job))
        seconds = best.seconds(job)
        self._spent += seconds
        if self._spent < _SEARCH_SECONDS:
            return best

        def gain(choice: Choice) -> float:
            return self._spent * (1 - choice.seconds(job) / seconds) - choice.design.compile_seconds

        rivals = filter(None, map(self._lowered, (build_circuit, choose_cheapest_in_lanes)))
        rival = self._sure_circuit(job) or max(rivals, key=gain, default=best)
        if gain(rival) <= 0:
            return best
        self._used = [*self._used, rival]
        return rival

    def _sure_circuit(self, job: Job) -> Choice | None:
        """The circuit, if the job is so large that byte lanes are not worth a look."""
        least = job.width * job.rows * job.steps * _LEAST_VECTOR_SECONDS / self._target.vector
        packed = self._lowered(build_circuit) if least > _SEARCH_SECONDS else None
        return packed if packed and packed.seconds(job) < least else None


strategy_for = lru_cache(maxsize=256)(Strategy)

"""The native back end for a family of rules: one kernel, and data for each rule."""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from cadsl.engine.native.design import Design, build_design
from cadsl.engine.native.lowering.families import Encoder, lower_family
from cadsl.engine.native.strategy import Choice, Job
from cadsl.engine.native.target import Target, detect_host
from cadsl.engine.native.tiles.plan import Extras
from cadsl.engine.native.tiles.stepping import advance_tiled, tap_tiled
from cadsl.engine.world import Tap, World
from cadsl.model.core.reduction import to_core
from cadsl.model.expr import Expr
from cadsl.model.family import RuleFamily
from cadsl.model.grid import Edge
from cadsl.model.program import Program, Stage, Transition
from cadsl.model.states import States

_TYPICAL_STEPS = 100
"""A kernel is chosen as if for so many steps, so that all stretches of a run share it."""


class FamilyKernel(NamedTuple):
    """A design for a program that computes a family's index, and what makes data of its tables."""

    program: Program
    design: Design
    encode: Encoder


@lru_cache(maxsize=64)
def list_family_kernels(
    states: States, index: Expr, entries: int, edges: tuple[Edge, ...], target: Target
) -> list[FamilyKernel]:
    """The ways to run any family with this index and tables of so many entries."""
    transition = Transition(states, tuple(to_core([index], states, len(edges))))
    program = Program(states, edges, (Stage((transition,)),))
    return [
        FamilyKernel(program, build_design(program, [(kernel, b"")])[0], encode)
        for kernel, encode in lower_family(program, entries, target)
    ]


def advance_family(
    kernel: FamilyKernel, data: np.ndarray, world: World, steps: int, record: bool
) -> tuple[World, np.ndarray | None]:
    """`Backend` for at least one step, given a row of data for each rule."""
    extras = Extras(tables=data.shape[1], skips_cycles=not record)
    return advance_tiled(kernel.program, kernel.design, data, world, steps, record, extras)


class FamilyBackend:
    """A `Backend` that follows a family. Of the program that it is given, only the edges count."""

    def __init__(self, family: RuleFamily, tap: Tap | None = None) -> None:
        self._family, self._tap = family, tap
        self._encode = cache(lambda encode: np.ascontiguousarray(encode(family.tables), np.uint8))

    def __call__(
        self, program: Program, world: World, steps: int, record: bool = False
    ) -> tuple[World, np.ndarray | None]:
        """What a `Backend` returns."""
        family = self._family
        shape = family.states, family.index, family.tables.shape[1], program.edges
        job = Job.of(program, world.cells[:: len(family)], _TYPICAL_STEPS, record)
        kernel = min(
            list_family_kernels(*shape, detect_host()),
            key=lambda kernel: Choice(kernel.design, family.tables).seconds(job),
        )
        data = self._encode(kernel.encode)
        world = World(np.ascontiguousarray(world.cells, np.uint8), world.step, world.seed)
        if self._tap is None:
            return advance_family(kernel, data, world, steps, record)
        extras = Extras(tables=data.shape[1])
        return tap_tiled(kernel.program, kernel.design, data, world, steps, self._tap, extras), None

"""A layered program compiled for grids of one size."""

from functools import lru_cache

import numpy as np

from cadsl.engine.native.codegen import jit
from cadsl.engine.native.layered.assigning import AssignKernel
from cadsl.engine.native.layered.padding import Padding, write_renewal
from cadsl.engine.native.layered.ranks import list_passes, rank_planes
from cadsl.engine.native.layered.shuffling import write_shuffle
from cadsl.engine.native.layered.sites import Storage
from cadsl.engine.native.layered.sweeping import SweepKernel
from cadsl.engine.native.layered.terms import count_most_lanes
from cadsl.engine.native.target import Target
from cadsl.model.expr import Convolve, Read
from cadsl.model.neighborhood import CENTRE, Offset, make_offset
from cadsl.model.passes import Assign, SweepPass
from cadsl.model.program import Program

_MOST_TERMS = 20_000
"""Longer procedures take longer to compile than the reference takes to run them."""

_MOST_PLACES = (1 << 31) - 1
"""A place within a sample fits in half a word."""


class LayeredPlan:
    """The routines of each pass, by its `id`, and those that renew the margins of each plane."""

    def __init__(self, program: Program, size: Offset, target: Target) -> None:
        assert program.procedure is not None
        self.program, self.procedure = program, rank_planes(program.procedure)
        passes = list(list_passes(self.procedure.passes))
        reaches = [
            (node.plane, _find_reach(node))
            for node in self.procedure.nodes
            if isinstance(node, Read | Convolve)
        ]
        for sweep in (one for one in passes if isinstance(one, SweepPass)):
            reaches += [(name, place) for name, _ in sweep.sent for place in sweep.offsets]
        reach = make_offset(*np.abs([CENTRE, *(place for _, place in reaches)]).max(0).tolist())
        padding = Padding(size, reach, program.edges, count_most_lanes(size[0], target.vector))
        self.storage = storage = Storage(target, padding, self.procedure.buffers)
        self.renewals = {
            name: jit.routine(
                target, write_renewal, padding, storage.dtypes[name], storage.buffers[name].fills
            )
            for name, place in reaches
            if place != CENTRE and not storage.buffers[name].uniform
        }
        self.assigns: dict[int, tuple[AssignKernel, jit.Routine]] = {}
        self.sweeps: dict[int, tuple[SweepKernel, jit.Routine, jit.Routine | None]] = {}
        for one in passes:
            if isinstance(one, Assign):
                kernel = AssignKernel(one, storage)
                self.assigns[id(one)] = kernel, jit.Routine(target, kernel.write)
            elif isinstance(one, SweepPass):
                turns = SweepKernel(one, storage)
                is_shuffled = program.scheme == "random_order"
                shuffle = (
                    jit.Routine(target, write_shuffle, storage, one.stage) if is_shuffled else None
                )
                self.sweeps[id(one)] = turns, jit.Routine(target, turns.write), shuffle

    def list_routines(self) -> list[jit.Routine]:
        """All the code that a run may call."""
        parts = (part for one in [*self.assigns.values(), *self.sweeps.values()] for part in one)
        return [*self.renewals.values(), *(p for p in parts if isinstance(p, jit.Routine))]


@lru_cache(maxsize=32)
def compile_plan(program: Program, size: Offset, target: Target) -> LayeredPlan | None:
    """The plan with its code loaded, or None if the program or the grid is too large for one."""
    assert program.procedure is not None
    if len(program.procedure.nodes) > _MOST_TERMS:
        return None
    plan = LayeredPlan(program, size, target)
    if plan.storage.padding.volume > _MOST_PLACES:
        return None
    jit.load(plan.list_routines())
    return plan


def _find_reach(node: Read | Convolve) -> Offset:
    return node.offset if isinstance(node, Read) else node.neighborhood.reach

"""A layered program compiled for grids of one size."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from cadsl.engine.native.codegen import jit
from cadsl.engine.native.layered.assigning import AssignKernel
from cadsl.engine.native.layered.padding import Padding, write_renewal
from cadsl.engine.native.layered.ranks import rank_planes
from cadsl.engine.native.layered.shuffling import write_shuffle
from cadsl.engine.native.layered.sites import Storage
from cadsl.engine.native.layered.spectra import Spectrum, split_wide_sums
from cadsl.engine.native.layered.sweeping import SweepKernel
from cadsl.engine.native.layered.terms import count_most_lanes
from cadsl.engine.native.target import Target
from cadsl.model.expr import Convolve, Read, walk
from cadsl.model.layered.passes import Assign, SweepPass, list_expressions, list_passes
from cadsl.model.neighborhood import CENTRE, Offset, find_reach
from cadsl.model.program import Program

_MOST_TERMS = 3000
"""A longer pass would take over a second to compile, during which nothing can interrupt it.

A sweep is compiled all the same, since the reference takes its cells nearly one at a time.
"""

_FEW_TERMS = 1000
"""Up to this length, all of a procedure's routines are compiled at once, which is quicker."""

_MOST_PLACES = (1 << 31) - 1
"""A place within a sample fits in half a word."""


class AssignCode(NamedTuple):
    """The routine of an `Assign`, and the sums that are to be at hand before it is called."""

    kernel: AssignKernel
    routine: jit.Routine
    spectra: list[Spectrum]


class SweepCode(NamedTuple):
    """The routine of a `SweepPass` and, under `random_order`, the one that draws the order."""

    kernel: SweepKernel
    routine: jit.Routine
    shuffle: jit.Routine | None


class LayeredPlan:
    """The code of each pass, by its `id`, and the routines that renew each plane's margins."""

    def __init__(self, program: Program, size: Offset, target: Target) -> None:
        assert program.procedure is not None
        self.edges, self.procedure = program.edges, rank_planes(program.procedure)
        buffers, passes = dict(self.procedure.buffers), list(list_passes(self.procedure.passes))
        sweeps = [one for one in passes if isinstance(one, SweepPass)]
        assigns = {
            id(one): split_wide_sums(one, buffers, size, self.edges)
            for one in passes
            if isinstance(one, Assign)
        }
        touched = list(_list_touches([*sweeps, *(assign for assign, _ in assigns.values())]))
        reach = find_reach(place for _, place in touched)
        padding = Padding(size, reach, self.edges, count_most_lanes(size[0], target.vector))
        self.storage = storage = Storage(target, padding, buffers)
        self.renewals = {
            name: jit.routine(target, write_renewal, padding, dtype, buffers[name].fills)
            for name, dtype in storage.dtypes.items()
            if not buffers[name].uniform and any(n == name and p != CENTRE for n, p in touched)
        }
        self.assigns: dict[int, AssignCode] = {}
        for key, (assign, spectra) in assigns.items():
            kernel = AssignKernel(assign, storage)
            self.assigns[key] = AssignCode(kernel, jit.Routine(target, kernel.write), spectra)
        self.sweeps: dict[int, SweepCode] = {}
        for sweep in sweeps:
            turns, shuffle = SweepKernel(sweep, storage), None
            if program.scheme == "random_order":
                shuffle = jit.Routine(target, write_shuffle, storage, sweep.stage)
            self.sweeps[id(sweep)] = SweepCode(turns, jit.Routine(target, turns.write), shuffle)

    def list_routines(self) -> list[jit.Routine]:
        """All the code that a run may call."""
        routines = [*self.renewals.values(), *(one.routine for one in self.assigns.values())]
        for _, routine, shuffle in self.sweeps.values():
            routines += [routine, shuffle] if shuffle else [routine]
        return routines


@lru_cache(maxsize=32)
def compile_plan(program: Program, size: Offset, target: Target) -> LayeredPlan | None:
    """The plan with its code loaded, or None if the program or the grid is too large for one."""
    assert program.procedure is not None
    passes = (one for one in list_passes(program.procedure.passes) if isinstance(one, Assign))
    if any(len(walk(list_expressions([one]))) > _MOST_TERMS for one in passes):
        return None
    plan = LayeredPlan(program, size, target)
    if plan.storage.padding.volume > _MOST_PLACES:
        return None
    routines, is_short = plan.list_routines(), len(plan.procedure.nodes) <= _FEW_TERMS
    for some in [routines] if is_short else [[routine] for routine in routines]:
        jit.load(some)
    return plan


def _list_touches(passes: Sequence[Assign | SweepPass]) -> Iterator[tuple[str, Offset]]:
    """Planes, each with an offset at which some pass reads or writes it, or a reach."""
    for node in walk(list_expressions(passes)):
        if isinstance(node, Read | Convolve):
            yield node.plane, node.offset if isinstance(node, Read) else node.neighborhood.reach
    for one in passes:
        if isinstance(one, SweepPass):
            yield from ((name, place) for name, _ in one.sent for place in one.offsets)

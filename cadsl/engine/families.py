"""Running a family of rules as one batch, in which each rule has an equal share of the samples."""

from dataclasses import replace

import numpy as np

from cadsl.engine.fallback import find_fallback
from cadsl.engine.simulation import Simulation
from cadsl.engine.snapshot import Snapshot
from cadsl.engine.start import make_first_snapshot, size_grid
from cadsl.engine.world import Backend, Tap, World
from cadsl.model.automaton import Automaton
from cadsl.model.family import RuleFamily
from cadsl.model.grid import Grid
from cadsl.model.program import Program, lower
from cadsl.model.spec import Spec


def suits_families(automaton: Automaton) -> bool:
    """Whether a family can take the place of an automaton's rule."""
    is_plain = automaton.update.scheme == "synchronous" and len(automaton.rules) == 1
    return is_plain and not (automaton.grid.is_infinite or automaton.layered_feature)


def begin_family(
    spec: Spec, family: RuleFamily, samples: range, backend: Backend | None = None,
    resume: Snapshot | None = None, tap: Tap | None = None,
) -> Simulation:  # fmt: skip
    """A simulation of some samples of the spec under the first rule, then the second, and so on."""
    if resume is None:
        start = make_first_snapshot(spec, size_grid(spec), samples, None)
        assert isinstance(start.cells, tuple)
        cells = np.tile(start.cells[0], (len(family), 1, 1, 1))
        resume = replace(start, cells=(cells,), samples=range(len(cells)))
    if backend := backend or find_fallback():
        return Simulation(spec, backend=_RuleByRule(family, backend), resume=resume)
    from cadsl.engine.native.families import FamilyBackend

    return Simulation(spec, backend=FamilyBackend(family, tap), resume=resume)


class _RuleByRule:
    """A family on a back end that knows only programs. Of the one given, only its edges count."""

    def __init__(self, family: RuleFamily, backend: Backend) -> None:
        self._family, self._backend = family, backend

    def __call__(
        self, program: Program, world: World, steps: int, record: bool = False
    ) -> tuple[World, np.ndarray | None]:
        family, grid = self._family, Grid((0,) * program.dims, program.edges)
        ends, histories = [], []
        for number, cells in enumerate(np.split(world.cells, len(family))):
            own = lower(Automaton(family.states, grid, (family.make_rule(number),)))
            later, frames = self._backend(own, World(cells, world.step), steps, record)
            ends.append(later.cells)
            histories += [] if frames is None else [frames]
        later = replace(world, cells=np.concatenate(ends), step=world.step + steps)
        return later, np.concatenate(histories) if record else None

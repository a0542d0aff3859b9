"""A back end driven through any number of steps, with the allocation that each step needs."""

from dataclasses import replace

import numpy as np

from cadsl.engine.allocation import find_allocation_period, make_allocation_planes
from cadsl.engine.world import Backend, World
from cadsl.model.automaton import Automaton
from cadsl.model.program import Program

_PLANE_CELLS = 1 << 23
"""How much of an allocation that never repeats is worked out at a time."""


class Stepper:
    """Steps worlds by one program. A world that lacks its allocation is given it."""

    def __init__(self, automaton: Automaton, program: Program, backend: Backend) -> None:
        self.automaton, self.program, self.backend = automaton, program, backend
        self.period = find_allocation_period(automaton) if program.is_allocated else 1

    def allocate(self, world: World) -> World:
        """The world with its allocation, if it needs one and that has a cycle."""
        if self.program.is_allocated and self.period and world.allocation is None:
            return replace(world, allocation=self._make_planes(world, range(self.period)))
        return world

    def __call__(
        self, world: World, steps: int, record: bool = False
    ) -> tuple[World, np.ndarray | None]:
        """What a `Backend` returns."""
        if not steps:
            return world, world.cells[:, None].copy() if record else None
        if self.period is None:
            return self._step_in_pieces(world, steps, record)
        return self.backend(self.program, self.allocate(world), steps, record)

    def _make_planes(self, world: World, times: range) -> np.ndarray:
        shape = world.cells.shape[1:]
        return make_allocation_planes(
            self.automaton, world.seed, world.resolve_places(), shape, times
        )

    def _step_in_pieces(
        self, world: World, steps: int, record: bool
    ) -> tuple[World, np.ndarray | None]:
        """Treat each stretch of an allocation that never repeats as one cycle."""
        end, pieces = world.step + steps, [world.cells[:, None]]
        stretch = max(1, _PLANE_CELLS // world.cells.size)
        while world.step < end:
            times = range(world.step, min(world.step + stretch, end))
            cycle = np.roll(self._make_planes(world, times), world.step % len(times), axis=0)
            allocated = replace(world, allocation=cycle)
            world, frames = self.backend(self.program, allocated, len(times), record)
            if frames is not None:
                pieces.append(frames[:, 1:])
        return world, np.concatenate(pieces, axis=1) if record else None

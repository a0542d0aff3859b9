"""Finding the first step that changes nothing."""

import numpy as np

from cadsl.engine.simulation import Simulation
from cadsl.model.program import lower

_KEPT_BYTES = 1 << 28
"""The frames of a finite grid that a search keeps, so that the run need not step to them again."""

_LEAP_SHARE = 1 / 4
"""A leap's length against the steps so far. It bounds the steps that are taken in vain."""


def find_stable_step(run: Simulation, most: int, every: int = 1) -> int | None:
    """The step, at most `most` ahead, by which a run has come to rest.

    The run stays where it is. Of its frames that are `every` steps apart, it keeps those that the
    search has seen, and the one with which it is to end.
    """
    program, end = lower(run.automaton), run.step + most
    # Steps that take turns over the cells, or that remember, may pause before they go on.
    takes_turns = run.automaton.update.scheme in ("checkerboard", "margolus")
    needed = 1 + takes_turns + ("previous" in program.planes)
    scout, quiet, room = run.fork(), 0, 0 if run.automaton.grid.is_infinite else _KEPT_BYTES
    if not (program.is_random or program.is_layered) and run.allocation_period == 1:
        scout = _leap_over_changes(scout, end - needed, needed)
    while quiet < needed and scout.step < end:
        quiet = quiet + 1 if _take_quiet_step(scout) else 0
        if (scout.step - run.step) % every == 0 and room > 0:
            room -= sum(plane.nbytes for plane in _list_planes(scout))
            run.keep_frame_of(scout)
    stable = scout.step if quiet == needed else None
    scout.advance(min(end - scout.step, (run.step - scout.step) % every))
    run.keep_frame_of(scout)
    return stable


def _leap_over_changes(scout: Simulation, end: int, needed: int) -> Simulation:
    """A twin that has gone on, but not past the start of a rest. A rest must last for ever."""
    first = scout.step
    while (half := (end - scout.step) // 2) > 0:
        ahead = scout.fork()
        ahead.advance(min(half, 1 + int((scout.step - first) * _LEAP_SHARE)))
        probe = ahead.fork()
        if all(_take_quiet_step(probe) for _ in range(needed)):
            end = ahead.step
        else:
            scout = ahead
    return scout


def _take_quiet_step(run: Simulation) -> bool:
    """Take a step, and say whether it changed nothing."""
    box, before = run.box, _list_planes(run)
    run.advance(1)
    return box == run.box and all(map(np.array_equal, before, _list_planes(run)))


def _list_planes(run: Simulation) -> list[np.ndarray]:
    return [run.cells, *run.layers.values()]

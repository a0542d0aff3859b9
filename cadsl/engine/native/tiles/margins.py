"""A pattern of the infinite plane on a finite grid, for as long as its margins shield it.

Few patterns spread as fast as their rule allows. So a margin that is safe for some steps is
measured again after those, without unpacking the grid, and mostly proves safe for more.
"""

import numpy as np

from cadsl.engine.native.strategy import Choice
from cadsl.engine.native.tiles.plan import Extras
from cadsl.engine.native.tiles.stepping import TiledRun
from cadsl.engine.world import World
from cadsl.model.program import Program

_LEAST_SHARE = 1 / 3
"""With less than this of a margin left, looking so often costs more than a new grid."""


def advance_within_margins(
    program: Program, choice: Choice, world: World, safe: int, most: int
) -> World:
    """A lone 2-D world after at least `safe` steps and at most `most`. Its edges stay unseen."""
    run, steps = TiledRun(program, *choice, world, safe, Extras()), safe
    end = world.step + most
    while run.step + steps < end and steps >= _LEAST_SHARE * safe:
        run.advance(steps)
        axes = zip(run.find_occupied(), program.reach, strict=False)
        steps = min((_measure_gap(along) // reach for along, reach in axes if reach), default=most)
    return run.finish(min(steps, end - run.step))


def _measure_gap(is_occupied: np.ndarray) -> int:
    """The empty places at the nearer end of an axis, or 0 if all are empty."""
    return int(min(is_occupied.argmax(), is_occupied[::-1].argmax()))

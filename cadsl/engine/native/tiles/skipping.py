"""Long runs of large grids, which leave out quiet regions and whole cycles.

The grid is stepped in tiles, and looked at after ever longer *lags*. If it is as it was at the last
look, or two steps ago, it has entered a cycle. If few of its patches change, only those are stepped
until too many do.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, repeat
from math import lcm

import numpy as np

from cadsl.engine.native.codegen import memory
from cadsl.engine.native.design import Design
from cadsl.engine.native.routines.activity import Account
from cadsl.engine.native.routines.runner import Slot
from cadsl.engine.native.tiles.patches import Patches, divide_into_patches
from cadsl.engine.native.tiles.plan import Extras, find_clock
from cadsl.engine.native.tiles.stepping import CALL_SECONDS, TiledRun, describe_inputs
from cadsl.engine.native.tiles.tiling import TILE_STEP_SECONDS, WHOLE
from cadsl.engine.world import World
from cadsl.model.program import Program

_LAGS = (4, 12, 60, 240, 840, 2520, 5040, 10080, 27720, 55440)
"""Steps between looks. Each has many divisors, since a cycle shows only if its period is one."""

_LOOK_SECONDS = 150e-6
"""About what a look takes. No lag is shorter than this, and no job under ten of them is watched."""

_FEWEST_PATCHES = 64
"""A grid of fewer patches has too little to leave out."""

_SAMPLED_BANDS = 8
"""A look takes in so many bands of rows. Only if they suggest a cycle are all cells compared."""

_QUIET_SHARE = 0.2
"""Patches sleep if fewer than this share change, for each thread; and wake at twice as many."""

_SWITCH_PACKINGS = 8
"""Going to sleep repacks the grid, so it waits until a lag costs more than so many packings."""

_GRACE_STEPS = 4
"""A burst of activity may cost as much as so many whole steps before all patches are woken."""

_UPKEEP_SHARE = 0.1
"""A bound on what a step costs when all patches sleep, as a share of a whole step."""


def is_worth_watching(design: Design, world: World, steps: int) -> bool:
    """Whether a job is deterministic, and long enough for cycles and quiet to be looked for."""
    seconds = steps * (world.cells.size * design.step_seconds + TILE_STEP_SECONDS)
    return "random" not in design.planes and steps > 2 * _LAGS[0] and seconds > 10 * _LOOK_SECONDS


def advance_skipping(
    program: Program, design: Design, data: np.ndarray, world: World, steps: int
) -> World:
    """The world some steps later."""
    inputs = describe_inputs(design, world)
    clock, end = find_clock(inputs), world.step + steps
    patches = divide_into_patches(design, inputs.size) if clock == 2 else None
    if patches and patches.total < _FEWEST_PATCHES:
        patches = None
    step_seconds = world.cells.size * design.step_seconds
    lags = (lcm(lag, clock) for lag in chain(_LAGS, repeat(_LAGS[-1])))
    lags = (lag for lag in lags if lag * step_seconds > _LOOK_SECONDS or lag >= _LAGS[-1])
    while world.step < end:
        run = TiledRun(program, design, data, world, end - world.step, Extras(skips_cycles=True))
        if run.is_whole and not (patches and len(world.cells) == 1):
            return run.finish(end - world.step)
        world = _advance_while_busy(run, design, end, lags, clock, patches)
        if world.step < end and len(world.cells) > 1:
            return _advance_apart(program, design, data, world, end - world.step)
        if world.step < end and patches:
            world = _advance_while_quiet(program, design, data, world, end, patches, run.threads)
    return world


def _advance_while_busy(
    run: TiledRun,
    design: Design,
    end: int,
    lags: Iterator[int],
    clock: int,
    patches: Patches | None,
) -> World:
    """The world at step `end`, or sooner if it has gone quiet."""
    rows, last_look = run.pick_rows(_SAMPLED_BANDS, patches.height if patches else 1), None
    quiet = _QUIET_SHARE / run.threads
    while 2 * (lag := next(lags)) < end - run.step:
        run.advance(lag - clock)
        before = run.look(rows)
        run.advance(clock)
        now = run.look(rows)
        for earlier, period in ((before, clock), (last_look, lag)):
            if earlier is not None and np.array_equal(earlier, now):
                if _comes_back(run, period):
                    return replace(run.finish((end - run.step) % period), step=end)
                break
        is_due = lag * design.step_seconds > _SWITCH_PACKINGS * design.packing_seconds
        if patches and is_due and _estimate_activity(before, now, patches) < quiet:
            return run.finish(0)
        last_look = now
    return run.finish(end - run.step)


def _comes_back(run: TiledRun, period: int) -> bool:
    """Take so many steps, and say whether they left every cell as it was."""
    before = run.look()
    run.advance(period)
    return np.array_equal(before, run.look())


def _estimate_activity(before: np.ndarray, now: np.ndarray, patches: Patches) -> float:
    """The share of patches that differ between two looks at whole bands."""
    width = now.shape[-1]
    changed = (before != now).reshape(len(now) // patches.height, -1, width).any(axis=1)
    starts = np.arange(patches.columns) * width // patches.columns
    return float(np.logical_or.reduceat(changed, starts, axis=1).mean())


def _advance_while_quiet(
    program: Program, design: Design, data: np.ndarray, world: World, end: int, patches: Patches,
    threads: int,
) -> World:  # fmt: skip
    """The world at step `end`, or sooner if it has become busy."""
    account, extras = memory.allocate_zeros(len(Account)), Extras(skips_cycles=True, sleeps=True)
    patch_seconds = patches.width * patches.height * design.step_seconds
    account[Account.MOST_CREDIT] = _GRACE_STEPS * patches.total
    account[Account.ALLOWANCE] = 2 * _QUIET_SHARE * patches.total / threads
    account[Account.UPKEEP] = _UPKEEP_SHARE * patches.total
    while world.step < end and account[Account.CREDIT] >= 0:
        account[Account.CREDIT], account[Account.DROPPED] = account[Account.MOST_CREDIT], 0
        account[Account.BUDGET] = CALL_SECONDS / patch_seconds + account[Account.MOST_CREDIT]
        steps = end - world.step
        run = TiledRun(program, design, data, world, steps, extras, WHOLE, {Slot.ACCOUNT: account})
        world = replace(run.finish(steps), step=end - int(account[Account.DROPPED]))
    return world


def _advance_apart(
    program: Program, design: Design, data: np.ndarray, world: World, steps: int
) -> World:
    """Each sample by itself, since they go quiet and wake at times of their own."""
    cells, allocation = memory.allocate(world.cells.shape), world.allocation
    for sample in range(len(cells)):
        own = slice(sample, sample + 1)
        alone = replace(world, cells=world.cells[own], places=None)
        if allocation is not None and allocation.shape[1] > 1:
            alone = replace(alone, allocation=np.ascontiguousarray(allocation[:, own]))
        cells[own] = advance_skipping(program, design, data, alone, steps).cells
    return replace(world, cells=cells, step=world.step + steps)

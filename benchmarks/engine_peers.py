"""The programs that the engine is timed against. Each gives its seconds and its result."""

import gc
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from cadsl.formats.patterns.files import read_pattern

GOLLY_RULES = "/usr/share/golly/Rules/"


def count_cpu_seconds():
    """The processor time of this process and its children, which other work hardly changes."""
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def timed(work, repeats=1, clock=count_cpu_seconds):
    """The least time that `work` takes, and what it returns. Earlier garbage is cleared first."""
    gc.collect()
    times = []
    for _ in range(repeats):
        began = clock()
        result = work()
        times.append(clock() - began)
    return min(times), result


def bgolly(automaton, algorithm, steps, timeout=None):
    """Golly on the automaton's start and topology, less the time to load and to write.

    Writing is left out by timing a run with no output, where that is short enough to repeat.
    """
    with tempfile.TemporaryDirectory() as folder:
        start, end = Path(folder, "start.rle"), Path(folder, "end.rle")
        automaton.write(start, steps=0)

        def run(count, *options):
            command = ["bgolly", "-q", "-q", "-M", "4000", "-a", algorithm, "-s", GOLLY_RULES]
            command += ["-m", str(count), *options, str(start)]
            subprocess.run(command, capture_output=True, check=True, timeout=timeout)

        seconds = timed(lambda: run(steps, "-o", str(end)))[0]
        if seconds < 1:
            seconds = timed(lambda: run(steps), 3)[0] - timed(lambda: run(0), 3)[0]
        else:
            seconds -= timed(lambda: run(0, "-o", str(Path(folder, "same.rle"))))[0]
        return seconds, read_pattern(end).pattern.crop().dense()


def cax_life(start, steps):
    """CAX's Life, compiled and warmed up first."""
    import jax.numpy as jnp
    from cax.cs.life import Life
    from flax import nnx

    birth, survival = Life.birth_survival_from_string("B3/S23")
    life = Life(birth=birth, survival=survival, rngs=nnx.Rngs(0))
    state = jnp.asarray(start[..., None], jnp.float32)
    return timed(lambda: np.asarray(life(state, num_steps=steps))[..., 0], 2)


def cellpylib_life(start, steps):
    """CellPyLib's Life, memoized."""
    import cellpylib as cpl

    options = {"apply_rule": cpl.game_of_life_rule, "memoize": True}
    return timed(lambda: cpl.evolve2d(start[None].astype(int), steps + 1, **options)[-1])


def stepped(step, start, steps, final=True):
    """A NumPy step function in a loop."""

    def run():
        frames = [start]
        for t in range(steps):
            frames[0 if final else len(frames) :] = [step(frames[-1], t)]
        return frames[-1] if final else np.stack(frames, axis=1)

    return timed(run, 1 if start.size * steps > 1e7 else 7)


def box_sum(cells):
    """The sum over each cell's periodic 3 x 3 (x 3) box, axis by axis."""
    for axis in range(cells.ndim):
        cells = cells + np.roll(cells, 1, axis) + np.roll(cells, -1, axis)
    return cells


def code_step(tables, states=2, allocation=0):
    """A radius-1 rule along the last axis, as one look-up. The allocation picks a table."""
    table = np.ravel(tables).astype(np.uint8)
    base = np.asarray(allocation * states**3).astype(np.min_scalar_type(len(table) - 1))

    def step(cells, _):
        code = (np.roll(cells, 1, -1) * states + cells) * states + np.roll(cells, -1, -1)
        return table.take(code + base if base.ndim else code)

    return step


def second_order_step(table, start):
    """An elementary rule XOR the frame before."""
    before, rule = [start], code_step(table)

    def step(cells, t):
        new = rule(cells, t) ^ (before[0] if t else start)
        before[0] = cells
        return new

    return step


def totalistic_step(table):
    """A two-state rule on the cell and the sum over its box, in any dimensions."""
    flat = np.ravel(table).astype(np.uint8)
    return lambda cells, _: flat.take(box_sum(cells) + cells * np.uint8(table.shape[1]))


def block_step(table):
    """A two-state Margolus rule, as one look-up for each block."""
    table = np.asarray(table, np.uint8)

    def step(cells, t):
        cells = np.roll(cells, (-(t % 2),) * 2, (0, 1))
        corners = [cells[y::2, x::2] for y in (0, 1) for x in (0, 1)]
        new = table.take(corners[0] * 8 + corners[1] * 4 + corners[2] * 2 + corners[3])
        for bit, corner in zip((3, 2, 1, 0), corners, strict=True):
            corner[...] = new >> bit & 1
        return np.roll(cells, (t % 2,) * 2, (0, 1))

    return step


def forest_step(growth, lightning):
    """A forest fire: empty, tree and fire are 0, 1 and 2."""
    rng = np.random.default_rng(0)

    def step(cells, _):
        fire, lots = cells == 2, rng.random(cells.shape, np.float32)
        catches = (box_sum(fire)) | (lots < lightning)
        return (cells + ((cells == 0) & (lots < growth) | (cells == 1) & catches)) * ~fire

    return step

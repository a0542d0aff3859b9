"""Jobs that are done before a kernel for them could be compiled, stepped by NumPy instead.

They are those of two states and a few neighbors. Each byte holds a cell of eight samples, and a
rule is a polynomial in the neighbors' bits, which Horner's rule works out.

A process spends on these no more than one compilation would cost. After that it is evidently going
to run many, and kernels, which the rules of a family share, are the quicker way.
"""

from dataclasses import replace
from itertools import pairwise
from math import gcd, prod

import numpy as np

from cadsl.engine.native.lowering.synthesis import convert_to_normal_form
from cadsl.engine.neighbors import shift_plane
from cadsl.engine.world import World
from cadsl.model.core.listed import evaluate_on_cells
from cadsl.model.expr import Cell, Total
from cadsl.model.grid import list_edge_indices
from cadsl.model.neighborhood import Offset
from cadsl.model.program import Program

_COMPILATION_SECONDS = 6e-3
"""The least that lowering and compiling a rule take."""

_JOB_SECONDS, _STEP_SECONDS, _BYTE_SECONDS = 1e-3, 2e-5, 5e-10
"""What it takes to tabulate a rule, to make a step's calls, and for each byte that they touch."""

_SETUP_STEPS = 4
"""What it takes to pack the cells and find their neighbors, in steps."""

_MOST_NEIGHBORS = 7
"""The work doubles with each cell that a rule reads."""


class ShortJobs:
    """The allowance of one process. Threads may race for it, which can only cost time."""

    def __init__(self, seconds: float = _COMPILATION_SECONDS) -> None:
        self._seconds = seconds

    def advance(
        self, program: Program, world: World, steps: int, record: bool
    ) -> tuple[World, np.ndarray | None] | None:
        """What a `Backend` returns, or None for a job that is one for a kernel."""
        if self._seconds < _JOB_SECONDS or not (places := _list_neighbors(program, world)):
            return None
        samples, *shape = world.cells.shape
        cells = prod(n + 2 * margin for n, margin in zip(shape, program.reach[::-1], strict=True))
        step_seconds = _STEP_SECONDS + (cells * (samples + 7) // 8 << len(places)) * _BYTE_SECONDS
        cost = _JOB_SECONDS + (steps + _SETUP_STEPS) * step_seconds
        if cost > self._seconds:
            return None
        self._seconds -= cost
        frames = _step_packed(program, places, world, steps)
        frames = _unpack_samples(frames if record else frames[-1:], world.cells.shape)
        moved = replace(world, cells=frames[:, -1].copy(), step=world.step + steps)
        return moved, frames if record else None


def _list_neighbors(program: Program, world: World) -> list[Offset] | None:
    """The cells that a program reads, if they are few and all samples follow the same rules."""
    stage, *later = program.stages
    if later or program.is_random or program.is_sweep or program.planes != {"state"}:
        return None
    if len(program.states.labels) != 2 or not world.cells.size or world.previous is not None:
        return None
    if world.allocation is not None and world.allocation.shape[:2] != (1, 1):
        return None
    reads = {read for each in stage.transitions for read in each.reads}
    if not all(isinstance(r, Total) and r.neighborhood.size <= _MOST_NEIGHBORS for r in reads):
        return None
    places = sorted({place for read in reads for place in read.neighborhood.weights})
    return places if len(places) <= _MOST_NEIGHBORS else None


def _tabulate(program: Program, places: list[Offset]) -> np.ndarray:
    """Each rule's algebraic normal form in bytes of equal bits, `[*power of each place, rule]`."""
    shape = (2,) * len(places)
    cells = dict(zip(map(Cell, places), np.indices(shape).reshape(len(places), -1), strict=True))
    outcomes = [each.outcomes[0] for each in program.stages[0].transitions]
    table = (np.array(evaluate_on_cells(outcomes, cells)) * 0xFF).astype(np.uint8)
    convert_to_normal_form(table)
    return table.T.reshape(*shape, -1)


def _step_packed(program: Program, places: list[Offset], world: World, steps: int) -> np.ndarray:
    """All frames as `[t, cell, byte of samples]`."""
    samples, *shape = world.cells.shape
    allocation = (
        world.allocation[0, 0] if program.is_allocated and world.allocation is not None else 0
    )
    table = _tabulate(program, places)[..., np.broadcast_to(allocation, shape).ravel(), None]
    # The first two rows of a frame hold the two states, which is what a fixed edge shows.
    frames = np.empty((steps + 1, 2 + prod(shape), (samples + 7) // 8), np.uint8)
    frames[:, :2] = [[0], [0xFF]]
    frames[0, 2:] = np.packbits(world.cells.reshape(samples, -1).T.copy(), axis=1)
    table = np.broadcast_to(table, (*table.shape[:-2], *frames[0, 2:].shape)).copy()
    rows = np.arange(2, frames.shape[1]).reshape(shape)
    fills = list_edge_indices(program.edges, program.states)
    sources = np.array([seen.ravel() for seen in shift_plane(rows, places, program.edges, fills)])
    for frame, new in pairwise(frames):
        rest = table
        for neighbor in frame.take(sources, axis=0):
            rest = rest[0] ^ (rest[1] & neighbor)
        new[2:] = rest
    return frames[:, 2:]


def _unpack_samples(frames: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Packed frames as `[s, t, z, y, x]`. `np.unpackbits` is slow on any axis but the last.

    Bytes are shifted as the widest words that they fill, since NumPy shifts one number at a time.
    """
    rows = frames.transpose(2, 0, 1).copy().reshape(frames.shape[2], 1, -1)
    words = rows.view(f"u{gcd(rows.shape[2], 8)}")
    cells = (words >> np.arange(7, -1, -1, dtype=words.dtype)[:, None]).view(np.uint8)
    cells &= 1
    return cells.reshape(-1, len(frames), *shape[1:])[: shape[0]]

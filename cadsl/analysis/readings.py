"""Runs seen through a tap on the engine: as counts of their states, or as packed bits."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import prod

import numpy as np

from cadsl.analysis.runs import Runs, Simulated
from cadsl.analysis.statistics.bits import pack_rows
from cadsl.analysis.statistics.counting import count_codes
from cadsl.engine.fallback import may_run_generated_code
from cadsl.engine.snapshot import Snapshot
from cadsl.engine.world import Tap

_FEWEST_UPDATES = 1 << 24
"""Shorter runs do not pay for compiling a tap."""

_MOST_UNSEEN = 32
"""If frames are further apart than this, it is quicker to fetch those than to read all."""

_FEWEST_CELLS, _MOST_INDICES = 1 << 10, 16
"""To be counted, a grid needs a tile to itself, and a pass over it for each index."""

_PIECE_BYTES, _SLICE_BYTES = 1 << 22, 1 << 19
"""The readings of one call of the engine, which repacks the grid; and those handed on at a time,
which are to stay in the cache with all that is made of them."""

_FIRST_PIECE_STEPS = 1 << 10
"""Pieces grow from this, so that a search that ends early has not run far ahead."""


def can_count(runs: Runs) -> bool:
    """Whether counting within the engine is possible, and quicker than looking at frames."""
    has_few_states = len(runs.states.labels) <= _MOST_INDICES
    return _suits_taps(runs) and has_few_states and prod(runs.box.size) >= _FEWEST_CELLS


def can_pack(runs: Runs) -> bool:
    """Whether the engine can give the frames as bits, and that is quicker than bytes."""
    return _suits_taps(runs) and len(runs.states.labels) == len(runs.states) == 2


def _suits_taps(runs: Runs) -> bool:
    if not isinstance(runs, Simulated) or runs.backend or runs.spec.automaton.grid.is_infinite:
        return False
    if runs.spec.automaton.layered_feature:
        return False
    updates = prod(runs.box.size) * len(runs.samples) * len(runs.times)
    return (
        updates >= _FEWEST_UPDATES and runs.times.step <= _MOST_UNSEEN and may_run_generated_code()
    )


def stream_counts(runs: Simulated) -> Iterator[np.ndarray]:
    """How many cells hold each index in the frames of some runs, in pieces `[s, t, index]`."""
    return _stream(runs, Tap("counts", partial(count_codes, bins=len(runs.states.labels))), None)


def stream_bits(runs: Simulated, start: Snapshot | None = None) -> Iterator[np.ndarray]:
    """The frames of some runs, perhaps from another `start`, in pieces `[s, t, z, y, word]`."""
    return _stream(runs, Tap("bits", pack_rows), start)


def _stream(runs: Simulated, tap: Tap, start: Snapshot | None) -> Iterator[np.ndarray]:
    times = runs.times
    if times[0]:  # A simulation of its own, whose pace says nothing of the tapped one's.
        ahead = runs.begin(start)
        ahead.advance(times[0])
        start = ahead.snapshot()
    simulation = replace(runs, tap=tap).begin(start)
    yield (first := tap.of_frames(simulation.cells[:, None]))
    steps = _FIRST_PIECE_STEPS
    while simulation.step < times[-1]:
        count = max(1, min(steps, _PIECE_BYTES // first.nbytes) // times.step)
        simulation.advance_to(min(simulation.step + count * times.step, times[-1]))
        parts, tap.parts, steps = tap.parts, [], 4 * steps
        piece = np.concatenate(parts, axis=1) if len(parts) > 1 else parts[0]
        piece, length = piece[:, times.step - 1 :: times.step], _SLICE_BYTES // first.nbytes or 1
        for begin in range(0, piece.shape[1], length):
            yield np.ascontiguousarray(piece[:, begin : begin + length])

"""The exact Euclidean distance transform of Meijster, Roerdink and Hesselink (2000).

Two scans give the distance along the first axis. On each further axis, every cell stands for a
parabola, and the lower envelope of those is the squared distance over all axes so far.
"""

from collections.abc import Sequence
from math import isqrt, prod

import numpy as np

from cadsl.engine.native.codegen import jit, threads
from cadsl.engine.native.codegen.assembler import WORD, Function, Value
from cadsl.engine.native.codegen.memory import allocate, get_address
from cadsl.engine.native.target import Target
from cadsl.model.grid import Edge
from cadsl.model.layered.passes import FAR

_BEYOND = isqrt(FAR) + 1
"""The least distance whose square is past `FAR`. That square still fits a cell's 32 bits."""

_JOB_CELLS = 1 << 17
"""About a millisecond of work, which is worth waking a thread for."""

_CELL = 4
_PARABOLA = 3 * WORD
"""A parabola on the stack is its place, its height, and the first cell at which it is lowest."""


def measure_squared_distances(
    source: np.ndarray, edges: Sequence[Edge], target: Target
) -> np.ndarray:
    """What a `Gather` of distances gives for a plane `[s, z, y, x]`."""
    cells = np.empty(source.shape, np.uint32)
    np.multiply(source == 0, np.uint32(_BEYOND), out=cells)
    first, *others = range(4 - len(edges), 4)
    _transform_axis(cells, first, edges, jit.routine(target, write_scans))
    np.minimum(np.square(cells, out=cells), FAR, out=cells)
    for axis in others:
        _transform_axis(cells, axis, edges, jit.routine(target, write_envelopes))
    return cells


def _transform_axis(
    cells: np.ndarray, axis: int, edges: Sequence[Edge], routine: jit.Routine
) -> None:
    """Call a routine on all lines along an axis. Threads share those of the axes before it."""
    blocks = cells.reshape(prod(cells.shape[:axis]), cells.shape[axis], -1)
    length, wraps, call = blocks.shape[1], edges[3 - axis].kind == "periodic", routine.call
    parts = np.array_split(blocks, min(len(blocks), -(-cells.size // _JOB_CELLS)))
    waiting, stride = iter(parts), blocks.shape[2] * _CELL

    def work() -> None:
        stack = allocate((length + 3) * _PARABOLA)
        for part in waiting:
            call(get_address(part), len(part), length, stride, int(wraps), get_address(stack))

    threads.run_together(work, min(threads.count_threads(), len(parts)))


def write_scans() -> Function:
    """Carry distances down an axis and back up. A periodic axis is gone round twice each way."""
    code = Function(6)
    cells, outer, length, stride, wraps, _ = code.parameters
    with code.loop(0, outer) as block:
        first = cells + block.index * length * stride
        for is_back in (False, True):
            with code.loop(0, (wraps + 1) * length - 1) as turn:
                rows = [(turn.index + later) % length for later in (0, 1)]
                old, new = (first + (length - 1 - r if is_back else r) * stride for r in rows)
                with code.loop(0, stride, _CELL) as at:
                    here = new + at.index
                    here.store(here.load(32).binary("umin", (old + at.index).load(32) + 1))
    return code


def write_envelopes() -> Function:
    """Replace each line along an axis by its lower envelope."""
    code = Function(6)
    cells, outer, length, stride, wraps, stack = code.parameters
    margin = wraps * (length >> 1)
    start, bottom = margin * -1, stack + _PARABOLA
    # The first parabola lies so low that it is never popped. It is left out of the envelope.
    _store_parabola(stack, start - 1, code.constant(-1 << 62), code.constant(0))
    with code.loop(0, outer) as block, code.loop(0, stride, _CELL) as across:
        line = cells + block.index * length * stride + across.index
        with code.loop(start, length + margin) as scan:
            place, top = scan.index, scan.variable(stack)
            folded = place.compare("slt", 0).select(place + length, place)
            folded = folded.compare("sge", length).select(folded - length, folded)
            height = (line + folded * stride).load(32).resize(64)
            scan.next[top] = last = _push_parabola(stack, top, place, height, length)
        _store_parabola(last + _PARABOLA, length, length, length)
        with code.loop(0, length) as fill:
            at, lowest = fill.index, fill.variable(bottom)
            following = lowest + _PARABOLA
            fill.next[lowest] = lowest = (
                following.word(2).compare("sle", at).select(following, lowest)
            )
            (line + at * stride).store(_evaluate(lowest.word(0), lowest.word(1), at).resize(32))
    return code


def _push_parabola(stack: Value, top: Value, place: Value, height: Value, length: Value) -> Value:
    """Pop the parabolas that a new one hides, add it if it shows at all, and give the new top."""
    with stack.code.repeat(top) as pop:
        top = pop.index
        other, level, first = map(top.word, range(3))
        pop.again = _evaluate(other, level, first).compare("sgt", _evaluate(place, height, first))
        pop.next[top] = top - _PARABOLA
    crossing = (place * place - other * other + height - level) // ((place - other) * 2)
    first = top.compare("ne", stack).select(crossing + 1, 0)
    _store_parabola(top + _PARABOLA, place, height, first)
    return first.compare("slt", length).select(top + _PARABOLA, top)


def _store_parabola(entry: Value, *words: Value) -> None:
    for number, word in enumerate(words):
        (entry + number * WORD).store(word)


def _evaluate(place: Value, height: Value, at: Value) -> Value:
    return (at - place) * (at - place) + height

"""Routines that look at a tile between steps: to count its states, and to notice a cycle.

Each takes a `mask` for one row, which has the bits of the tile's own cells set.
"""

from functools import reduce
from operator import and_, or_

from cadsl.engine.native.codegen.assembler import WORD, Function, Value
from cadsl.engine.native.routines.runner import Callee, SharedWords

WATCH_BYTES = 64
"""What `skip_cycles` keeps before its copy of the planes: the turn of the copy, and a place."""

_FIRST_WAIT, _WAIT_SHIFT = 8, 2
"""A copy is kept for 8 steps, or for a quarter of the steps so far if that is more."""


def count_states(vector: int, depth: int, is_packed: bool) -> Function:
    """Add how many cells hold each index but 0 to counters that threads share.

    Arguments: the counters, the rows, the mask, the bytes of a row to look at, the distance between
    planes of bits, and the number of indices.
    """
    callee = Callee()
    code, (counters, _), (cells, pitch) = callee.code, callee.operand(), callee.operand()
    mask, width, apart, indices = callee.take(4)
    words, end = vector // WORD, cells + callee.rows * pitch
    with code.loop(1, indices) as index, code.loop(0, width, vector) as column:
        own = (mask + column.index).load(64, words)
        flips = [((index.index >> bit & 1) - 1).splat(words) for bit in range(depth)]
        with code.loop(cells + column.index, end, pitch) as row:
            if is_packed:
                planes = ((row.index + apart * bit).load(64, words) for bit in range(depth))
                bits = reduce(and_, (p ^ flip for p, flip in zip(planes, flips, strict=True)), own)
            else:
                held = row.index.load(8, vector).compare("eq", index.index.resize(8))
                bits = (held & own.cast(8).compare("ne", 0)).cast(vector).resize(64)
            before = row.variable(bits.like(0))
            row.next[before] = found = before + bits.intrinsic("ctpop")
        code.increment(counters + index.index * WORD, found.total())
    return code


def skip_cycles(vector: int, planes: int) -> Function:
    """Skip whole periods once a tile that is a whole world is as it was before (Brent's method).

    Arguments: memory of its own, the mask, the steps after which buffers and clocks come round,
    and the rows of each plane.
    """
    callee = Callee()
    code, frame, (memory, _) = callee.code, callee.frame, callee.operand()
    mask, clock = callee.take(2)
    operands = [callee.operand() for _ in range(planes)]
    pitch, turn = operands[0][1], frame.word(SharedWords.TURN)
    size = callee.rows * pitch
    pairs = [(rows, memory + WATCH_BYTES + size * i) for i, (rows, _) in enumerate(operands)]
    with code.when(turn.compare("eq", 0)):
        memory.store(code.constant(0, lanes=2))
    with code.when((turn % clock).compare("eq", 0)):
        copied = memory.load()
        age = turn - copied
        with code.when(copied.compare("ne", 0)):
            is_same = _compare_planes(pairs, memory + WORD, mask, pitch, size, vector)
            with code.when(is_same):
                (frame + SharedWords.SKIP * WORD).store(frame.word(SharedWords.LEFT) // age * age)
        with code.when(age.compare("uge", (copied >> _WAIT_SHIFT).binary("umax", _FIRST_WAIT))):
            memory.store(turn)
            for rows, copy in pairs:
                code.move(copy, rows, size)
    return code


def _compare_planes(
    pairs: list[tuple[Value, Value]], place: Value, mask: Value, pitch: Value, size: Value,
    vector: int,
) -> Value:  # fmt: skip
    """Whether planes are equal. The search starts at the `place` where they last differed."""
    code, words, first = place.code, vector // WORD, place.load()
    with code.repeat(first) as loop:
        at = loop.index
        changes = ((a + at).load(64, words) ^ (b + at).load(64, words) for a, b in pairs)
        own = (mask + at % pitch).load(64, words)
        is_same = (reduce(or_, changes) & own).union().compare("eq", 0)
        following = at + vector
        loop.next[at] = following.compare("ult", size).select(following, 0)
        loop.again = is_same & loop.next[at].compare("ne", first)
    place.store(at)
    return is_same

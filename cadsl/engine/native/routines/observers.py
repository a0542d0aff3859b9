"""Routines that look at a tile between steps: to count or pack its states, and to notice a cycle.

A `mask` is one row with the bits of the tile's own cells set.
"""

from functools import reduce
from operator import and_, or_

from cadsl.engine.native.codegen.assembler import WORD, Function, Value
from cadsl.engine.native.codegen.instructions import load_shifted_bits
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
        code.increment(counters + index.index * WORD, found.reduce("add"))
    return code


def store_bits(is_packed: bool) -> Function:
    """Write whole lines of cells of two states as words, with 0s past the end of each line.

    Arguments: the rows to write and the bytes from sample to sample; the rows to read, and the
    cells from line to line and from sample to sample; and the cells in a line and the lines.
    """
    callee = Callee()
    code, (to, to_row), (to_sample,) = callee.code, callee.operand(), callee.take(1)
    (cells, pitch), (line_cells, sample_cells, width, lines) = callee.operand(), callee.take(4)
    words = (width + 63) >> 6
    tail = code.constant(-1) >> (words * 64 - width)
    with (
        code.loop(0, callee.frame.word(SharedWords.SAMPLES)) as sample,
        code.loop(0, lines) as line,
    ):
        place = sample.index * sample_cells + line.index * line_cells
        with code.loop(0, callee.rows) as row:
            first = to + sample.index * to_sample + row.index * to_row + line.index * words * WORD
            source = cells + row.index * pitch + (place >> 3 if is_packed else place)
            with code.loop(0, words) as word:
                if is_packed:
                    bits = load_shifted_bits(source + word.index * WORD, place & 7, 1)
                else:
                    bits = (source + word.index * 64).load(8, 64).compare("ne", 0).cast(64)
                (first + word.index * WORD).store(bits)
            (first + word.index * WORD).store(bits & tail)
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
        is_same = (reduce(or_, changes) & own).reduce("or").compare("eq", 0)
        following = at + vector
        loop.next[at] = following.compare("ult", size).select(following, 0)
        loop.again = is_same & loop.next[at].compare("ne", first)
    place.store(at)
    return is_same

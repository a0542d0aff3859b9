"""The routines that every rule shares: copying, packing, edges and random numbers.

Each function here writes one routine. Its docstring lists the command's arguments.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from cadsl.engine import randomness
from cadsl.engine.native.codegen import jit
from cadsl.engine.native.codegen.assembler import WORD, Function, Value
from cadsl.engine.native.codegen.instructions import load_shifted_bits
from cadsl.engine.native.layout import NARROW_PATCH
from cadsl.engine.native.routines.runner import Callee, SharedWords, run_jobs
from cadsl.engine.native.target import Target
from cadsl.engine.randomness import mix64

_PACKED_AT_ONCE = 64
_SHORT_LINES = range(16, 65)
"""Lengths that are quicker copied on the spot than by a call."""


def list_common_routines(target: Target) -> list[jit.Routine]:
    """The routines that most plans need. They are compiled together, once."""
    patches = [jit.routine(target, patch, size) for size in (NARROW_PATCH, target.vector)]
    return [jit.routine(target, write) for write in (run_jobs, copy, pack, unpack)] + patches


def choose_chunk(length: int, most: int) -> int:
    """A number of lanes that fits in a length, from few enough choices that they are reused."""
    return next(chunk for chunk in (32, 16, 4, 1) if chunk <= min(length, most))


@contextmanager
def _cover_chunks(code: Function, length: Value, chunk: int) -> Iterator[Value]:
    """The starts of chunks that cover a length exactly, the last overlapping the one before."""
    last = length - chunk
    with code.loop(0, length, chunk) as loop:
        yield loop.index.binary("umin", last)


@contextmanager
def _loop_strided(
    code: Function, count: Value, *walks: tuple[Value, Value]
) -> Iterator[list[Value]]:
    """So many turns, with addresses that each start somewhere and move on by a stride."""
    with code.loop(0, count) as loop:
        addresses = [loop.variable(start) for start, _ in walks]
        yield addresses
        for address, (_, stride) in zip(addresses, walks, strict=True):
            loop.next[address] = address + stride


def copy() -> Function:
    """Copy a box of bytes.

    Arguments: for the destination and then the source, an operand and the strides of lines and
    samples; then the bytes in a line, the lines, and the most samples.
    """
    callee = Callee()
    code = callee.code
    (to, to_row), (to_line, to_sample) = callee.operand(), callee.take(2)
    (source, row_stride), (line_stride, sample_stride) = callee.operand(), callee.take(2)
    length, lines, samples = callee.take(3)
    samples = samples.binary("umin", callee.frame.word(SharedWords.SAMPLES))
    is_short = (length - _SHORT_LINES.start).compare("ult", len(_SHORT_LINES))
    with (
        _loop_strided(code, callee.rows, (to, to_row), (source, row_stride)) as (to, source),
        _loop_strided(code, lines, (to, to_line), (source, line_stride)) as (to, source),
        _loop_strided(code, samples, (to, to_sample), (source, sample_stride)) as (to, source),
    ):
        with code.when(is_short), _cover_chunks(code, length, _SHORT_LINES.start) as x:
            (to + x).store((source + x).load(8, _SHORT_LINES.start))
        with code.when(is_short ^ 1):
            code.move(to, source, length)
    return code


def pack() -> Function:
    """Gather one bit of each byte of whole rows into a plane.

    Arguments: the plane, the bytes, and a byte in which that bit is set.
    """
    with _loop_over_bits(callee := Callee()) as (bits, cells, mask):
        indices = cells.load(8, _PACKED_AT_ONCE)
        bits.store((indices & mask).compare("eq", mask).cast(_PACKED_AT_ONCE))
    return callee.code


def unpack() -> Function:
    """Undo `pack`, with the same arguments. Lower bits are kept, so the lowest must come first."""
    with _loop_over_bits(callee := Callee()) as (bits, cells, mask):
        is_set = bits.load(_PACKED_AT_ONCE).cast(1)
        cells.store(cells.load(8, _PACKED_AT_ONCE) & mask - 1 | is_set.select(mask, 0))
    return callee.code


@contextmanager
def _loop_over_bits(callee: Callee) -> Iterator[tuple[Value, Value, Value]]:
    """The addresses of each word of a plane and of its cells' bytes, and the mask in each lane."""
    (plane, pitch), (cells, _), (mask,) = callee.operand(), callee.operand(), callee.take(1)
    mask = mask.resize(8).splat(_PACKED_AT_ONCE)
    with callee.code.loop(0, callee.rows * pitch, _PACKED_AT_ONCE // 8) as loop:
        yield plane + loop.index, cells + loop.index * 8, mask


def patch(size: int) -> Function:
    """Overwrite some cells of each row with others, `size` bytes at a time: a few, or a vector.

    Arguments: the rows to write, the rows to read, and a table of patches with its size. A patch
    has words for the offset to write at, the offset to read at, and the bits by which to shift
    a vector, or rotate a word, to the right; then a mask.
    """
    callee = Callee()
    code, words = callee.code, -(-size // WORD)
    (to, to_row), (source, source_row) = callee.operand(), callee.operand()
    patches, length = callee.take(2)
    with code.loop(patches, patches + length, (3 + words) * WORD) as at:
        to, source, shift = to + at.index.word(0), source + at.index.word(1), at.index.word(2)
        mask = (at.index + 3 * WORD).load(size * 8 // words, words)
        with _loop_strided(code, callee.rows, (to, to_row), (source, source_row)) as (to, source):
            if words > 1:
                new = load_shifted_bits(source, shift, words)
            else:
                word = source.load()
                new = word.intrinsic("fshr", word, shift)
            old = to.load(mask.bits, words)
            to.store(old ^ (old ^ new.resize(mask.bits)) & mask)
    return code


def draw(chunk: int, dims: int) -> Function:
    """Fill a box with the numbers of `randomness.draw_numbers`.

    Arguments: an operand and the strides of lines and samples; `World.places`; the stream's key;
    the cells in a line and the lines; and how far the box's x, line and row 0 are from the tile's
    first cell in the world.
    """
    callee = Callee()
    code, frame = callee.code, callee.frame
    (to, to_row), (to_line, to_sample) = callee.operand(), callee.take(2)
    (places, _), (stream, _), (length, lines) = callee.operand(), callee.operand(), callee.take(2)
    x0, line0, row0 = (
        frame.word(axis) + callee.take(1)[0]
        for axis in (SharedWords.X, SharedWords.LINE, SharedWords.ROW)
    )
    line_stride, row_stride = (randomness.Y_STRIDE, randomness.Z_STRIDE)[:: -1 if dims == 2 else 1]
    key = mix64(stream.load() + frame.word(SharedWords.STEP) * randomness.GOLDEN64)
    key += line0 * line_stride + (row0 + callee.first) * row_stride
    ramp = code.vector((lane * randomness.GOLDEN32 for lane in range(chunk)), 32)
    with code.loop(0, frame.word(SharedWords.SAMPLES)) as sample:
        number, x, y, z = map((places + sample.index * (4 * WORD)).word, range(4))
        key += number * randomness.SAMPLE_STRIDE + y * randomness.Y_STRIDE + z * randomness.Z_STRIDE
        with code.loop(0, lines) as line, code.loop(0, callee.rows) as row:
            key = mix64(key + line.index * line_stride + row.index * row_stride)
            to += sample.index * to_sample + line.index * to_line + row.index * to_row
            first = ramp + ((x0 + x).resize(32) * randomness.GOLDEN32 + key.resize(32))
            high = (key >> 32).resize(32).splat(chunk)
            with _cover_chunks(code, length, chunk) as at:
                bits = first + at.resize(32) * randomness.GOLDEN32
                (to + at * 4).store(mix32(bits, high))
    return code


def mix32(bits: Value, key: Value) -> Value:
    """The hash that makes a cell's number, given the high half of its row's key."""
    a, first, b, second, c = randomness.MIX32
    bits = (bits ^ bits >> a) * first ^ key
    bits = (bits ^ bits >> b) * second
    return bits ^ bits >> c

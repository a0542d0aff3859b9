"""Infinite planes stepped by a circuit, with the rounds themselves in generated code."""

from functools import lru_cache

import numpy as np

from cadsl.engine.infinite.blocks import Blocks
from cadsl.engine.native.codegen import jit, memory
from cadsl.engine.native.codegen.assembler import WORD
from cadsl.engine.native.design import Design
from cadsl.engine.native.routines.rounds import AROUND, MARGIN, SIDE, WINDOW, Word, run_rounds
from cadsl.engine.native.strategy import find_small_circuit
from cadsl.engine.native.target import Target
from cadsl.engine.rounding import round_down_to_power
from cadsl.model.program import Program

_SPARE_TILES = 2048
"""Room for a small pattern to grow, so that generated code seldom has to return for more."""
_TILE_OVERHEAD = 4
"""The factor that margins, and framing each tile anew, add to the kernel's estimate."""

_TILE_ROUNDS_PER_CALL = 1 << 21
"""A quarter of a second or so of work, after which Python gets the chance to notice Ctrl-C."""


class PackedRounds:
    """Steps `Blocks` of `size` cells, on a plane that is infinite along both axes."""

    size = np.array([SIDE, SIDE, 1])

    def __init__(self, design: Design) -> None:
        self._design = design
        self._routine = jit.routine(design.target, run_rounds, design)
        self.round_steps = round_down_to_power(MARGIN // max(1, *design.reach))

    def estimate_pace(self, cells: int) -> float:
        """A guess at the seconds for a step, if tiles of so many cells are all awake."""
        return (cells + SIDE**2) * self._design.step_seconds * _TILE_OVERHEAD

    def advance(self, blocks: Blocks, step: int, steps: int) -> None:
        """Take some steps. The rule is the same at every `step`."""
        rounds, rest = divmod(steps, self.round_steps)
        while rounds:
            rounds -= self._run(blocks, rounds, self.round_steps)
        if rest:
            self._run(blocks, 1, rest)

    def _run(self, blocks: Blocks, rounds: int, steps: int) -> int:
        """Take at least one of some rounds, and say how many."""
        live, slots = blocks.live()
        if not len(live):
            return rounds
        _, x_stride, y_stride, _ = blocks.strides
        around = np.add.outer(np.arange(-1, 2) * y_stride, np.arange(-1, 2) * x_stride).ravel()
        awake = np.array(sorted(set(np.add.outer(live, around).ravel().tolist())))
        capacity, depth = 2 * len(awake) + AROUND + _SPARE_TILES, self._design.depth("state")
        keys, pool = memory.allocate_zeros(capacity), memory.allocate_zeros(capacity, depth, SIDE)
        keys[1 : len(awake) + 1] = awake
        pool[awake.searchsorted(live) + 1] = _pack(blocks.pool[slots, 0, 0], depth)
        rounds = min(rounds, max(256, _TILE_ROUNDS_PER_CALL // len(awake)))
        numbers = {Word.ROUNDS: rounds, Word.STEPS: steps, Word.TILES: len(awake) + 1}
        words = self._call(numbers, {Word.AROUND: around, Word.KEYS: keys, Word.POOL: pool})
        kept = np.flatnonzero(pool[: words[Word.TILES]].any(axis=(1, 2)))
        blocks.replace(keys[kept], _unpack(pool[kept])[:, None, None])
        return rounds - int(words[Word.ROUNDS])

    def _call(self, numbers: dict[Word, int], arrays: dict[Word, np.ndarray]) -> np.ndarray:
        """Run the loop with the working memory that it needs, and give its words afterwards."""
        capacity, depth, _ = arrays[Word.POOL].shape
        bits, plane_bytes = (2 * capacity).bit_length(), (capacity + 1) * WINDOW * WORD
        arrays[Word.TABLE] = memory.allocate_zeros(1 << bits)
        arrays |= {
            word: memory.allocate_zeros(capacity)
            for word in (Word.STAMPS, Word.LIST, Word.OTHER_LIST)
        }
        _held, scratch = memory.get_scratch(2 * depth * plane_bytes)
        windows = scratch + MARGIN * WORD
        numbers |= {word: memory.get_address(array) for word, array in arrays.items()}
        numbers |= {Word.CAPACITY: capacity, Word.TABLE_BITS: bits, Word.PLANE_BYTES: plane_bytes}
        numbers |= {Word.WINDOWS: windows, Word.OTHER_WINDOWS: windows + depth * plane_bytes}
        words = np.array([numbers.get(word, 0) for word in Word], np.int64)
        self._routine.call(memory.get_address(words))
        return words


def _pack(cells: np.ndarray, depth: int) -> np.ndarray:
    """Tiles `[n, y, x]` as words `[n, bit, y]`, each row in the middle of its word."""
    rows = np.zeros((len(cells), depth, SIDE, WORD), np.uint8)
    for bit in range(depth):
        packed = np.packbits(cells & (1 << bit), bitorder="little")
        rows[:, bit, :, 1:-1] = packed.reshape(len(cells), SIDE, -1)
    return rows.view(np.int64)[..., 0]


def _unpack(words: np.ndarray) -> np.ndarray:
    bits = np.unpackbits(words[..., None].view(np.uint8)[..., 1:-1], bitorder="little")
    planes = bits.reshape(*words.shape, SIDE)
    for bit in range(1, planes.shape[1]):
        planes[:, 0] += planes[:, bit] * np.uint8(1 << bit)
    return planes[:, 0]


@lru_cache(maxsize=256)
def make_packed_rounds(program: Program, target: Target) -> PackedRounds | None:
    """The rounds of a 2-D program that leaves empty space empty, if it has a small circuit."""
    choice = find_small_circuit(program, target) if max(program.reach) <= MARGIN else None
    return PackedRounds(choice.design) if choice else None

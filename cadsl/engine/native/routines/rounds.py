"""The native loop that steps the stirred parts of an infinite plane, round after round.

The plane is a hash table of packed tiles, with one word for each row and bit plane. In a round,
each tile that is awake is framed by `MARGIN` cells of its neighbors, which makes a window of 64
by 64, and the window is stepped for as long as the frame shields the tile. A tile wakes when its
window changes, so still lifes and oscillators whose period divides the round cost nothing.
"""

from enum import IntEnum

from cadsl.engine.native.codegen.assembler import WORD, Function, Value
from cadsl.engine.native.codegen.instructions import Access, Instructions, shift_within_words
from cadsl.engine.native.design import Design
from cadsl.engine.native.lowering.graph import Kernel
from cadsl.engine.randomness import GOLDEN64

WINDOW, MARGIN = 64, 8
SIDE = WINDOW - 2 * MARGIN
AROUND = 9
"""A tile and its neighbors, in reading order."""

_BAND = MARGIN * WORD
"""The bytes of `MARGIN` rows, which are handled as one vector."""

_OWN = (1 << SIDE) - 1 << MARGIN
_BORDERS = (0xFF << MARGIN, _OWN, 0xFF << SIDE)
_WINDOWS_AT_ONCE = 8


class Word(IntEnum):
    """The loop's arguments. Those from `AROUND` on are addresses.

    Tile 0 is empty, and stands for all that are absent. At first the other `TILES` are all awake.
    The loop counts `ROUNDS` down, and stops early if the tiles come within `AROUND` of `CAPACITY`.
    `AROUND` holds the differences between keys. `STAMPS` and `TABLE` start as zeros.
    """

    ROUNDS, STEPS, TILES, CAPACITY, TABLE_BITS, WOKEN, PLANE_BYTES = range(7)
    AROUND, KEYS, POOL, TABLE, STAMPS, LIST, OTHER_LIST, WINDOWS, OTHER_WINDOWS = range(7, 16)


def run_rounds(design: Design) -> Function:
    """The loop for a design whose kernels are packed and read only the state."""
    return _RoundsWriter(design).write()


class _RoundsWriter:
    def __init__(self, design: Design) -> None:
        self.design, self.depth = design, design.depth("state")
        self.code = Function(1)
        self.words = self.code.parameters[0]
        self.given = {word: self.words.word(word) for word in Word}

    def _set(self, word: Word, value: Value) -> None:
        (self.words + word * WORD).store(value)

    def write(self) -> Function:
        code, given = self.code, self.given
        with code.loop(1, given[Word.TILES]) as tile:
            self._find_entry(given[Word.KEYS].word(tile.index)).store(tile.index)
            (given[Word.LIST] + (tile.index - 1) * WORD).store(tile.index)
        with code.repeat(given[Word.TILES] - 1) as loop:
            count = loop.index
            awake, woken = loop.variable(given[Word.LIST]), loop.variable(given[Word.OTHER_LIST])
            loop.next[awake], loop.next[woken] = woken, awake
            with code.loop(0, count) as turn:
                self._frame(awake.word(turn.index), turn.index * (WINDOW * WORD))
            windows = self._step(count * (WINDOW * WORD))
            self._set(Word.WOKEN, code.constant(0))
            with code.loop(0, count) as turn:
                self._settle(awake.word(turn.index), windows + turn.index * (WINDOW * WORD), woken)
            loop.next[count] = stirred = self.words.word(Word.WOKEN)
            is_still = stirred.compare("eq", 0) & self._has_room()
            left = is_still.select(code.constant(0), self.words.word(Word.ROUNDS) - 1)
            self._set(Word.ROUNDS, left)
            loop.again = left.compare("ne", 0) & self._has_room()
        return code

    def _has_room(self) -> Value:
        return (self.words.word(Word.TILES) + AROUND).compare("ule", self.given[Word.CAPACITY])

    def _find_entry(self, key: Value) -> Value:
        """The address of the table's entry that has a key's tile, or else 0 and room for it."""
        given, bits = self.given, self.given[Word.TABLE_BITS]
        with self.code.repeat(key * GOLDEN64 >> bits.like(64) - bits) as probe:
            entry = given[Word.TABLE] + probe.index * WORD
            tile = entry.load()
            probe.next[probe.index] = probe.index + 1 & (bits.like(1) << bits) - 1
            probe.again = tile.compare("ne", 0) & given[Word.KEYS].word(tile).compare("ne", key)
        return entry

    def _locate_rows(self, tile: Value) -> Value:
        return self.given[Word.POOL] + tile * (self.depth * SIDE * WORD)

    def _frame(self, tile: Value, offset: Value) -> None:
        """Fill a window with a tile and the borders of its neighbors."""
        code, given = self.code, self.given
        near, key = code.stack(AROUND * WORD), given[Word.KEYS].word(tile)
        with code.loop(0, AROUND) as side:
            entry = self._find_entry(key + given[Word.AROUND].word(side.index))
            (near + side.index * WORD).store(self._locate_rows(entry.load()))
        with code.loop(0, WINDOW * WORD, _BAND) as band:
            beyond = band.index + (SIDE - MARGIN) * WORD  # From the top of the tiles above.
            tiles, row = beyond // (SIDE * WORD), beyond % (SIDE * WORD)
            for bit in range(self.depth):
                starts = (near.word(tiles * 3 + i) + row + bit * SIDE * WORD for i in range(3))
                west, own, east = (start.load(64, MARGIN) for start in starts)
                to = given[Word.WINDOWS] + given[Word.PLANE_BYTES] * bit + offset + band.index
                to.store(west >> SIDE | own | east << SIDE)

    def _step(self, size: Value) -> Value:
        """Step all windows, a few at a time, and give the address of the results."""
        code, given, chunk = self.code, self.given, _WINDOWS_AT_ONCE * WINDOW * WORD
        with code.loop(0, size, chunk) as first, code.loop(0, given[Word.STEPS]) as step:
            old, new = (step.variable(given[w]) for w in (Word.WINDOWS, Word.OTHER_WINDOWS))
            source, result = old, new
            for stage in self.design.stages:
                end = size.binary("umin", first.index + chunk)
                with code.loop(first.index, end, self.design.target.vector) as rows:
                    self._apply(stage.kernel, source, result, rows.index)
                source, result = result, source
            step.next[old], step.next[new] = source, result
        return source

    def _apply(self, kernel: Kernel, old: Value, new: Value, at: Value) -> None:
        lanes, apart = kernel.target.vector // WORD, self.given[Word.PLANE_BYTES]

        def read(access: Access) -> Value:
            rows = (old + apart * access.bit + at + access.row * WORD).load(64, lanes)
            return shift_within_words(rows, access)

        instructions = Instructions(self.code, kernel.target, lanes, data=at.like(0))
        for bit, rows in enumerate(instructions.outputs(kernel, read)):
            (new + apart * bit + at).store(rows)

    def _settle(self, tile: Value, window: Value, woken: Value) -> None:
        """Write a window's middle to its tile, and wake the tiles that can see a change."""
        code, given = self.code, self.given
        changes = code.stack(3 * WORD)
        with code.loop(0, SIDE * WORD, _BAND) as band:
            last = code.constant(0, 64, MARGIN)
            top, anywhere = band.variable(last), band.variable(last)
            for bit in range(self.depth):
                rows = self._locate_rows(tile) + bit * SIDE * WORD + band.index
                new = (window + given[Word.PLANE_BYTES] * bit + band.index + _BAND).load(
                    64, MARGIN
                ) & _OWN
                last |= rows.load(64, MARGIN) ^ new
                rows.store(new)
            band.next[top] = band.index.compare("eq", 0).select(last, top)
            band.next[anywhere] = anywhere | last
        for i, rows in enumerate((band.next[top], band.next[anywhere], last)):
            (changes + i * WORD).store(rows.reduce("or"))
        borders = code.stack(3 * WORD)
        borders.store(code.vector(_BORDERS, 64))
        key = given[Word.KEYS].word(tile)
        with (
            code.when(changes.word(1).compare("ne", 0) & self._has_room()),
            code.loop(0, AROUND) as side,
        ):
            seen = changes.word(side.index // 3) & borders.word(side.index % 3)
            with code.when(seen.compare("ne", 0)):
                self._wake(key + given[Word.AROUND].word(side.index), woken)

    def _wake(self, key: Value, woken: Value) -> None:
        """Put a key's tile on the list for the next round once, and make it if it is absent."""
        code, given = self.code, self.given
        entry = self._find_entry(key)
        with code.when(entry.load().compare("eq", 0)):
            tile = self.words.word(Word.TILES)
            entry.store(tile)
            (given[Word.KEYS] + tile * WORD).store(key)
            self._set(Word.TILES, tile + 1)
        tile, now = entry.load(), self.words.word(Word.ROUNDS)
        with code.when(given[Word.STAMPS].word(tile).compare("ne", now)):
            (given[Word.STAMPS] + tile * WORD).store(now)
            count = self.words.word(Word.WOKEN)
            (woken + count * WORD).store(tile)
            self._set(Word.WOKEN, count + 1)

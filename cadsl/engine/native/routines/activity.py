"""Stepping only the parts of a 2-D tile where something happens.

The tile is divided into *patches*, one vector wide and a band of rows high. Its two buffers take
turns, so the one about to be written holds the frame before. If all around a patch is as it was
two steps ago, that buffer already holds what the step would write, and the patch sleeps. So still
lifes and oscillators of period 2 cost nothing.
"""

from enum import IntEnum
from functools import reduce
from operator import or_

from cadsl.engine.native.codegen.assembler import WORD, Function, Value
from cadsl.engine.native.routines.runner import MOST_CURSORS, Callee, SharedWords

_FIRST_FULL_TURNS = 2
"""Until the tile has a frame of two steps ago, every patch is stepped."""

_OPERAND_WORDS = 4


class Account(IntEnum):
    """The words by which a caller limits the work, in patches, and learns how far it got.

    Each step adds `ALLOWANCE` to `CREDIT`, up to `MOST_CREDIT`, and takes `UPKEEP` from `BUDGET`.
    Each patch that is stepped takes one from both. If either runs out, the steps that are left
    are `DROPPED`, in pairs.
    """

    CREDIT, MOST_CREDIT, ALLOWANCE, BUDGET, UPKEEP, DROPPED = range(6)


def step_active(vector: int, depth: int, band: int, links: int) -> Function:
    """Call a kernel on the patches that are awake, and wake those that see what has changed.

    Arguments: a byte for each patch that is set if it is awake, the same for the next step, and
    the account; a table of `links` entries for each column, each of a column and the mask of this
    one's cells that it sees, its own being first; the columns, the bands, the rows that a cell
    sees, the distance between planes of bits and the kernel; and then the kernel's arguments.
    """
    return _ActiveStep(vector, depth, band, links).write()


class _ActiveStep:
    """The last band also takes the rows that are left over, so none is lower than the reach."""

    def __init__(self, vector: int, depth: int, band: int, links: int) -> None:
        self.vector, self.depth, self.band, self.links = vector, depth, band, links
        self.callee = callee = Callee()
        self.code = code = callee.code
        self.awake, self.woken, self.account = (callee.operand()[0] for _ in range(3))
        self.table, self.columns, self.bands, self.reach, self.apart, self.kernel = callee.take(6)
        self.arguments = callee.locate_rest()
        self.new, self.pitch = callee.operand()
        self.frame = code.stack((SharedWords.CURSORS + MOST_CURSORS) * WORD)
        self.old = code.stack(2 * band * depth * vector)
        self.stepped = code.stack(WORD)

    def write(self) -> Function:
        code, patches = self.code, self.columns * self.bands
        self.stepped.store(code.constant(0))
        is_early = self.callee.frame.word(SharedWords.TURN).compare("ult", _FIRST_FULL_TURNS)
        with code.when(is_early), code.loop(0, patches, WORD) as group:
            (self.awake + group.index).store(code.constant(0x0101010101010101))
        with code.loop(0, patches, WORD) as group:
            flags = (self.awake + group.index).load()
            with code.when(flags.compare("ne", 0)):
                (self.awake + group.index).store(code.constant(0))
                with code.loop(0, (patches - group.index).binary("umin", WORD)) as member:
                    is_awake = (flags >> member.index * 8 & 1).compare("ne", 0)
                    with code.when(is_awake):
                        self._step_patch(group.index + member.index)
        self._settle_account()
        return code

    def _step_patch(self, patch: Value) -> None:
        code, band, column = self.code, patch // self.columns, patch % self.columns
        first = band * self.band
        end = (band + 1).compare("eq", self.bands).select(self.callee.end, first + self.band)
        top = self.new + first * self.pitch + column * self.vector
        with code.loop(0, end - first) as row:
            for cells, kept in self._locate_row(top, row.index):
                kept.store(self._load(cells))
        self._call_kernel(column * self.vector, first, end)
        self.stepped.store(self.stepped.load() + 1)
        changed = self._find_changes(top, code.constant(0), end - first)
        entries = self.table + column * (self.links * (WORD + self.vector))
        with code.when(self._meets(changed, entries)):
            above = self._find_changes(top, code.constant(0), self.reach)
            below = self._find_changes(top, end - first - self.reach, end - first)
            for turn, changes in enumerate((above, changed, below), start=-1):
                flags = self.woken + (band + self.bands + turn) % self.bands * self.columns
                for link in range(self.links):
                    entry = entries + link * (WORD + self.vector)
                    flag = flags + entry.load()
                    flag.store(flag.load(8) | self._meets(changes, entry).resize(8))

    def _load(self, address: Value) -> Value:
        return address.load(64, self.vector // WORD)

    def _meets(self, changes: Value, entry: Value) -> Value:
        return (changes & self._load(entry + WORD)).reduce("or").compare("ne", 0)

    def _locate_row(self, top: Value, row: Value) -> list[tuple[Value, Value]]:
        """Where each plane of a patch's row is in the tile, and where its old cells are kept."""
        cells, kept = top + row * self.pitch, self.old + row * (self.depth * self.vector)
        return [(cells + self.apart * bit, kept + self.vector * bit) for bit in range(self.depth)]

    def _find_changes(self, top: Value, first: Value, end: Value) -> Value:
        """The bits of a vector that differ from the old cells in any of some rows."""
        with self.code.loop(first, end) as row:
            before = row.variable(self.code.constant(0, lanes=self.vector // WORD))
            changes = (self._load(a) ^ self._load(b) for a, b in self._locate_row(top, row.index))
            row.next[before] = found = reduce(or_, changes, before)
        return found

    def _call_kernel(self, moved: Value, first: Value, end: Value) -> None:
        """The kernel sees every cursor moved to the patch's column, but that of its tables."""
        shared, cursors = self.callee.frame, SharedWords.CURSORS * WORD
        (self.frame + cursors).store((shared + cursors).load(64, MOST_CURSORS) + moved)
        data = self.arguments.word(_OPERAND_WORDS) * WORD + cursors
        (self.frame + data).store((shared + data).load())
        self.code.call(self.kernel, self.arguments, self.frame, first, end, first)

    def _settle_account(self) -> None:
        held, stepped, frame = self.account.word, self.stepped.load(), self.callee.frame
        credit = held(Account.CREDIT) + held(Account.ALLOWANCE) - stepped
        credit = credit.binary("smin", held(Account.MOST_CREDIT))
        budget = held(Account.BUDGET) - held(Account.UPKEEP) - stepped
        (self.account + Account.CREDIT * WORD).store(credit)
        (self.account + Account.BUDGET * WORD).store(budget)
        is_spent = (credit | budget).compare("slt", 0)
        with self.code.when(is_spent & frame.word(SharedWords.SKIP).compare("eq", 0)):
            dropped = frame.word(SharedWords.LEFT) & -2
            (frame + SharedWords.SKIP * WORD).store(dropped)
            (self.account + Account.DROPPED * WORD).store(held(Account.DROPPED) + dropped)

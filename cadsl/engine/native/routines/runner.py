"""The native loop that carries out schedules, and the tables that describe them.

A schedule is data: *passes* of *commands*, each of which calls a routine on a range of rows. The
loop is compiled once, so that a new rule costs only its kernel and a new grid size no code at all.
"""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from cadsl.engine.native.codegen.assembler import WORD, Function, Value
from cadsl.engine.native.codegen.jit import Routine
from cadsl.engine.native.codegen.memory import get_address


class Slot(IntEnum):
    """The words that describe a *leg*: some steps of every tile, from a load to a store.

    `LOAD` and `STORE` name sections. The words from `ZERO` on are addresses.
    """

    STEP, STEPS, LOAD, STORE, ZERO, SCRATCH, DATA, KEYS, PLACES, FRAMES = range(10)
    CELLS, PREVIOUS, NEW_CELLS, NEW_PREVIOUS, ALLOCATION, PHASE, COUNTS, ACCOUNT = range(10, 18)


class Section(IntEnum):
    """The parts of a schedule. Between legs, the world may be held in a form of the plan's own."""

    LOAD, RELOAD, STEP, SUSPEND, STORE = range(5)


class Cursor(NamedTuple):
    """An address that follows time, the tile and the group of samples.

    At step t it is `slot + (t + lead) % period * tick`. To that come `sample` for each
    sample before the group, `cell` for each cell or `row` for each row before the tile, and
    `member` for each rule of a family before the group's.
    """

    slot: Slot
    lead: int = 0
    period: int = 1
    tick: int = 0
    sample: int = 0
    cell: int = 0
    row: int = 0
    member: int = 0


class Operand(NamedTuple):
    """Rows in memory. Those of a `transient` buffer are counted from the start of each block."""

    cursor: Cursor
    offset: int = 0
    stride: int = 0
    transient: bool = False


Argument = Operand | np.ndarray | Routine | int


class Command(NamedTuple):
    """A routine to call on some rows. Arrays and routines in `args` are passed by address."""

    routine: Routine
    rows: range
    args: Sequence[Argument]


class CommandPass(NamedTuple):
    """Commands that take turns on `block` rows at a time, while those are in cache.

    Each step leaves out `trim` more rows at the two ends: ghosts that no longer matter.
    """

    commands: Sequence[Command]
    block: int = 1 << 32
    trim: tuple[int, int] = (0, 0)


class SharedWords(IntEnum):
    """The words that commands share. The values of the cursors come last.

    `TURN` counts the steps of the leg so far, and `LEFT` those after this one. A command may ask to
    `SKIP` some of those.
    """

    STEP, SAMPLES, X, LINE, ROW, TURN, LEFT, SKIP, CURSORS = range(9)


MOST_CURSORS = 32
_CURSOR_WORDS, _COMMAND_WORDS, _PASS_WORDS, _TILE_WORDS = 1 + len(Cursor._fields), 4, 7, 5


class Callee:
    """A command's routine under construction, which is to handle the rows `first` to `end`."""

    def __init__(self) -> None:
        self.code = Function(5)
        self._arguments, self.frame, self.first, self.end, self._block = self.code.parameters
        self._taken = 0

    def take(self, count: int) -> list[Value]:
        """The next arguments, which are numbers or arrays."""
        self._taken += count
        return [self._arguments.word(i) for i in range(self._taken - count, self._taken)]

    def locate_rest(self) -> Value:
        """The address of the arguments that have not been taken."""
        return self._arguments + self._taken * WORD

    def operand(self) -> tuple[Value, Value]:
        """The next argument, an `Operand`, as the address of row `first` and the stride."""
        cursor, offset, stride, transient = self.take(4)
        rows = self.first - self._block * transient
        return self.frame.word(cursor + SharedWords.CURSORS) + offset + rows * stride, stride

    @property
    def rows(self) -> Value:
        """The number of rows."""
        return self.end - self.first


class Schedule:
    """The passes of each section for one shape of tile, as tables that start at `address`."""

    def __init__(self, sections: Mapping[Section, list[CommandPass]]) -> None:
        self._alive: list[object] = [sections]
        self._cursors: dict[Cursor, int] = {}
        bounds: list[int] = []
        for section in Section:
            bounds += self._store_table(
                [w for p in sections[section] if p.commands for w in self._encode_pass(p)]
            )
        assert len(self._cursors) <= MOST_CURSORS
        moving = [w for c, i in self._cursors.items() if c.period > 1 for w in (i, *c)]
        still = [w for c, i in self._cursors.items() if c.period == 1 for w in (i, *c)]
        first, end = self._store_table(moving + still)
        self.address, _ = self._store_table([first, first + len(moving) * WORD, end, *bounds])

    def _store_table(self, words: list[int]) -> tuple[int, int]:
        table = np.array(words, np.int64)
        self._alive.append(table)
        start = get_address(table)
        return start, start + table.nbytes

    def _encode_pass(self, commands: CommandPass) -> list[int]:
        words = []
        for routine, rows, args in commands.commands:
            arguments, _ = self._store_table(
                [word for arg in args for word in self._encode_argument(arg)]
            )
            words += [routine.address, rows.start, rows.stop, arguments]
        first, end = min(words[1::_COMMAND_WORDS]), max(words[2::_COMMAND_WORDS])
        return [first, end, commands.block, *commands.trim, *self._store_table(words)]

    def _encode_argument(self, arg: Argument) -> Sequence[int]:
        if isinstance(arg, Operand):
            return self._cursors.setdefault(arg.cursor, len(self._cursors)), *arg[1:]
        if isinstance(arg, Routine):
            return [arg.address]
        return [get_address(arg) if isinstance(arg, np.ndarray) else arg]


def run_jobs() -> Function:
    """The loop, which takes the words of a run and scratch memory. Threads may share the run.

    A job is one leg of one tile of a group of samples, and waits for the jobs of earlier legs.
    A run has two counters that start at 0, the rules, the samples of each, the legs, the address
    of a function that gives way to other threads, that of a plan, and each leg's slots. A plan has
    the samples in a group, the number of tiles, and for each tile its schedule, the place of its
    first cell in a frame, and that cell's x, line and row.
    """
    code = Function(2)
    run, scratch = code.parameters
    frame = code.stack((SharedWords.CURSORS + MOST_CURSORS) * WORD)
    taken, finished, first_leg = run, run + WORD, run + 7 * WORD
    members, samples, legs, give_way, plan = map(run.word, range(2, 7))
    group, tiles = plan.word(0), plan.word(1)
    per_member = (samples + group - 1) // group * tiles
    per_leg = per_member * members
    with code.jobs(taken, per_leg * legs) as job:
        leg, member = job // per_leg, job % per_leg // per_member
        sample = job % per_member // tiles * group
        code.wait(finished, leg * per_leg, give_way)
        tile = plan + (job % tiles * _TILE_WORDS + 2) * WORD
        (frame + SharedWords.SAMPLES * WORD).store((samples - sample).binary("smin", group))
        (frame + SharedWords.X * WORD).store((tile + 2 * WORD).load(64, 3))
        before = member * samples + sample, tile.word(1), tile.word(4), member
        _run_job(code, first_leg + leg * (len(Slot) * WORD), scratch, frame, tile.word(0), before)
        code.increment(finished)
    return code


def _run_job(
    code: Function,
    slots: Value,
    scratch: Value,
    frame: Value,
    schedule: Value,
    before: Sequence[Value],
) -> None:
    """Turn -1 loads the tile, the last turn stores it, and those between step it.

    `before` has the counts by which the strides of a `Cursor` are multiplied.
    """
    steps = slots.word(Slot.STEPS)
    with code.repeat(code.constant(-1)) as turn:
        (frame + SharedWords.TURN * WORD).store(turn.index)
        (frame + SharedWords.LEFT * WORD).store(steps - turn.index - 1)
        (frame + SharedWords.SKIP * WORD).store(code.constant(0))
        step = slots.word(Slot.STEP) + turn.index.binary("smax", 0)
        (frame + SharedWords.STEP * WORD).store(step)
        is_first, is_last = turn.index.compare("slt", 0), turn.index.compare("eq", steps)
        end = is_first.select(schedule.word(2), schedule.word(1))
        with code.loop(schedule.word(0), end, _CURSOR_WORDS * WORD) as cursor:
            index, slot, lead, period, tick, *strides = map(cursor.index.word, range(_CURSOR_WORDS))
            base = slot.compare("eq", Slot.SCRATCH).select(scratch, slots.word(slot))
            base += (step + lead) % period * tick
            for count, stride in zip(before, strides, strict=True):
                base += count * stride
            (frame + (index + SharedWords.CURSORS) * WORD).store(base)
        later = is_last.select(slots.word(Slot.STORE), Section.STEP)
        passes = schedule + (is_first.select(slots.word(Slot.LOAD), later) * 2 + 3) * WORD
        with code.loop(passes.word(0), passes.word(1), _PASS_WORDS * WORD) as at:
            _run_pass(code, frame, at.index, turn.index)
        turn.next[turn.index] = turn.index + frame.word(SharedWords.SKIP) + 1
        turn.again = is_last ^ 1


def _run_pass(code: Function, frame: Value, words: Value, turn: Value) -> None:
    first, end, block, top, bottom, first_command, end_command = map(words.word, range(_PASS_WORDS))
    first, end = first + top * turn, end - bottom * turn
    with (
        code.loop(first, end, block) as rows,
        code.loop(first_command, end_command, _COMMAND_WORDS * WORD) as at,
    ):
        routine, low, high, arguments = map(at.index.word, range(_COMMAND_WORDS))
        low = low.binary("smax", rows.index)
        high = high.binary("smin", end).binary("smin", rows.index + block)
        with code.when(low.compare("slt", high)):
            code.call(routine, arguments, frame, low, high, rows.index)

"""Hash-consing: tables that give equal keys one number, and the routine that searches them."""

from collections.abc import Callable
from enum import IntEnum
from math import gcd

import numpy as np

from cadsl.engine.native.codegen import jit, memory
from cadsl.engine.native.codegen.assembler import WORD, Function, Value
from cadsl.engine.native.target import Target
from cadsl.engine.randomness import GOLDEN64
from cadsl.engine.rounding import round_up_to_power

NUMBER = 4
"""The bytes of a record's number. No record has the number 0."""

_CHECK_BITS = 6
"""A slot holds these bits of the hash below a number, which spares most reads of wrong records."""

_CHECK_MASK = (1 << _CHECK_BITS) - 1
MOST_RECORDS = 1 << 8 * NUMBER - _CHECK_BITS
_CACHE_LINE = 64
_UNROLLED_BYTES = 64
_KEYS_AT_ONCE = 2048
"""So many prefetched slots stay in the cache until they are read."""

_RECORDS_AT_ONCE = 1 << 16
"""Bounds the memory that a collection takes on top of the two tables."""


class Field(IntEnum):
    """The words that describe a table to generated code. `FLAG` is set in each of its numbers."""

    RECORDS, SLOTS, SHIFT, COUNT, FLAG, INTERN = range(6)


class RecordTable:
    """Records of `record_bytes` that start with a key, and open-addressed slots to find them by.

    The memory is reserved at once, and the system provides it as it is written to.
    """

    def __init__(
        self, target: Target, key_bytes: int, record_bytes: int, capacity: int, flag: int = 0
    ) -> None:
        self.routine = jit.routine(target, intern_keys, key_bytes, record_bytes)
        self._key_bytes = key_bytes
        reserved = memory.allocate_zeros((capacity * record_bytes + _CACHE_LINE) // WORD)
        first = -memory.get_address(reserved) % _CACHE_LINE
        aligned = reserved.view(np.uint8)[first : first + capacity * record_bytes]
        self._records = aligned.reshape(capacity, record_bytes)
        self._all_slots = memory.allocate_zeros(round_up_to_power(capacity)).view(np.uint32)
        self._slots = self._all_slots[:0]
        addresses = memory.get_address(aligned), memory.get_address(self._all_slots)
        self.words = np.array([*addresses, 0, 1, flag, 0], np.int64)

    @property
    def records(self) -> np.ndarray:
        """The bytes of the records so far. Record 0 stands for none."""
        return self._records[: self.words[Field.COUNT]]

    @property
    def room(self) -> int:
        """How many more records can be added before `reserve` is needed."""
        return min(len(self._slots) // 2, len(self._records)) - len(self.records)

    @property
    def size(self) -> int:
        """The bytes in use."""
        return self.records.nbytes + self._slots.nbytes

    def reserve(self, count: int) -> None:
        """Make room for more records. If this is interrupted, the next call starts it afresh."""
        if count <= self.room:
            return
        records, words = self.records, self.words.copy()
        assert len(records) + count <= len(self._records)
        self._slots = self._all_slots[:0]
        slots = self._all_slots[: 1 << (3 * (len(records) + count)).bit_length()]
        slots[:] = 0
        jit.load([self.routine])
        words[Field.SHIFT] = 8 * NUMBER + 1 - len(slots).bit_length()
        words[[Field.COUNT, Field.INTERN]] = 1, self.routine.address
        _call_intern(self.routine, words, records[1:])
        self.words[:], self._slots = words, slots

    def intern(self, keys: np.ndarray) -> np.ndarray:
        """The number of each key. Those that are new get records."""
        self.reserve(len(keys))
        rows = np.ascontiguousarray(keys).view(np.uint8).reshape(len(keys), self._key_bytes)
        return _call_intern(self.routine, self.words, rows)

    def copy_records(self, source: "RecordTable", kept: np.ndarray) -> list[np.ndarray]:
        """Start an unused table with some records of another, and give the copies in pieces."""
        pieces, count = [], 1
        for first in range(0, len(kept), _RECORDS_AT_ONCE):
            part = slice(first, first + _RECORDS_AT_ONCE)
            records = source.records[part].compress(kept[part], axis=0)
            pieces.append(self._records[count : count + len(records)])
            pieces[-1][:], count = records, count + len(records)
        self.words[Field.COUNT] = count
        return pieces


def _call_intern(routine: jit.Routine, words: np.ndarray, rows: np.ndarray) -> np.ndarray:
    numbers = np.empty(len(rows), np.uint32)
    table, keys, found = map(memory.get_address, (words, rows, numbers))
    for first in range(0, len(rows), _KEYS_AT_ONCE):
        count, stride = min(_KEYS_AT_ONCE, len(rows) - first), rows.shape[1]
        routine.call(table, keys + first * stride, stride, count, found + first * NUMBER)
    return numbers


def call_intern(table: Value, keys: Value, stride: int, count: Value, numbers: Value) -> None:
    """Write a call of a table's routine."""
    table.code.call(table.word(Field.INTERN), table, keys, table.like(stride), count, numbers)


def intern_keys(key_bytes: int, record_bytes: int) -> Function:
    """Arguments: a table's words, keys, the bytes between them, their count, and their numbers.

    The slots of all keys are fetched first, and then their likeliest records.
    """
    return _InternWriter(key_bytes, record_bytes).write()


class _InternWriter:
    def __init__(self, key_bytes: int, record_bytes: int) -> None:
        self.code, self.key_bytes, self.record_bytes = Function(5), key_bytes, record_bytes
        self.table, self.keys, self.stride, self.count, self.numbers = self.code.parameters
        self.records, self.slots, self.shift = map(self.table.word, range(Field.COUNT))
        self.words = gcd(key_bytes, _UNROLLED_BYTES) // WORD

    def write(self) -> Function:
        code, flag = self.code, self.table.word(Field.FLAG)
        last_slot = code.constant((1 << 8 * NUMBER) - 1) >> self.shift
        with code.loop(0, self.count) as each:
            hashed = self._hash(self.keys + each.index * self.stride)
            (self.numbers + each.index * NUMBER).store(hashed.resize(32))
            code.prefetch(self.slots + (hashed >> self.shift) * NUMBER)
        with code.loop(0, self.count) as each:
            hashed = (self.numbers + each.index * NUMBER).load(32).resize(64)
            code.prefetch(self._read_slot(hashed >> self.shift, hashed)[2])
        with code.loop(0, self.count) as each:
            key, out = self.keys + each.index * self.stride, self.numbers + each.index * NUMBER
            hashed = out.load(32).resize(64)
            with code.repeat(hashed >> self.shift) as probe:
                entry, is_likely, record = self._read_slot(probe.index, hashed)
                is_other = self._compare(key, record) | (is_likely ^ 1)
                probe.next[probe.index] = probe.index + 1 & last_slot
                probe.again = entry.compare("ne", 0) & is_other
            out.store((entry >> _CHECK_BITS | flag).resize(32))
            with code.when(entry.compare("eq", 0)):
                new = self.table.word(Field.COUNT)
                (self.table + Field.COUNT * WORD).store(new + 1)
                entry = new << _CHECK_BITS | hashed & _CHECK_MASK
                (self.slots + probe.index * NUMBER).store(entry.resize(32))
                out.store((new | flag).resize(32))
                self._copy(key, self.records + new * self.record_bytes)
        return code

    def _read_slot(self, slot: Value, hashed: Value) -> tuple[Value, Value, Value]:
        """A slot's entry, whether its check bits match, and its record if so or else record 0."""
        entry = (self.slots + slot * NUMBER).load(32).resize(64)
        is_likely = ((entry ^ hashed) & _CHECK_MASK).compare("eq", 0)
        number = entry >> _CHECK_BITS & entry.like(0) - is_likely.resize(64)
        return entry, is_likely, self.records + number * self.record_bytes

    def _fold(self, first: Value, take: Callable[[Value, Value | int], Value]) -> Value:
        """`take(value, offset)` on each piece of a key in turn, in a loop if there are several."""
        if self.words * WORD == self.key_bytes:
            return take(first, 0)
        with self.code.loop(0, self.key_bytes, self.words * WORD) as piece:
            before = piece.variable(first)
            piece.next[before] = take(before, piece.index)
        return piece.next[before]

    def _hash(self, key: Value) -> Value:
        def mix(mixed: Value, offset: Value | int) -> Value:
            for word in range(self.words):
                mixed = (mixed ^ mixed >> 29 ^ (key + offset).word(word)) * GOLDEN64
            return mixed

        return self._fold(self.code.constant(0), mix) >> 32

    def _compare(self, one: Value, other: Value) -> Value:
        """Whether the keys at two addresses differ."""

        def compare(differs: Value, offset: Value | int) -> Value:
            a, b = ((key + offset).load(64, self.words) for key in (one, other))
            return differs | (a ^ b).reduce("or").compare("ne", 0)

        return self._fold(self.code.constant(0, bits=1), compare)

    def _copy(self, key: Value, to: Value) -> None:
        if self.words * WORD == self.key_bytes:
            to.store(key.load(64, self.words))
        else:
            self.code.move(to, key, to.like(self.key_bytes))

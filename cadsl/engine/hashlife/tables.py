"""Hash-consing: tables that give equal keys one number, and the routine that searches them."""

import ctypes
from enum import IntEnum

import numpy as np

from cadsl.engine.native.codegen import jit, memory
from cadsl.engine.native.codegen.assembler import WORD, Function, Value
from cadsl.engine.native.target import Target
from cadsl.engine.randomness import GOLDEN64

NUMBER = 4
"""The bytes of a record's number. No record has the number 0."""

_CHECK_BITS = 6
"""A slot holds these bits of the hash below a number, which spares most reads of wrong records."""

MOST_RECORDS = 1 << 8 * NUMBER - _CHECK_BITS
_CACHE_LINE = 64
_UNROLLED_BYTES = 64
_KEYS_AT_ONCE = 4096
"""So many prefetched slots stay in the cache until they are read."""


class Field(IntEnum):
    """The words that describe a table to generated code. `FLAG` is set in each of its numbers."""

    RECORDS, SLOTS, SHIFT, COUNT, FLAG, INTERN = range(6)


class RecordTable:
    """Records of `record_bytes` that start with a key, and open-addressed slots to find them by.

    The records' memory is reserved at once, and the system provides it as it is written to.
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
        self._slots = np.zeros(0, np.uint32)
        self.words = np.array([memory.get_address(aligned), 0, 0, 1, flag, 0], np.int64)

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
        """Make room for more records. Slots grow fourfold, since each time all keys are read."""
        if count <= self.room:
            return
        records, words = self.records, self.words.copy()
        assert len(records) + count <= len(self._records)
        most = (2 * len(self._records) - 1).bit_length()
        bits = min(most, (4 * (len(records) + count)).bit_length())
        slots = memory.allocate_zeros(1 << bits - 1).view(np.uint32)
        jit.load([self.routine])
        words[[Field.SLOTS, Field.SHIFT]] = memory.get_address(slots), 8 * NUMBER - bits
        words[[Field.COUNT, Field.INTERN]] = 1, self.routine.address
        _call_intern(words, records[1:])
        self._slots, self.words[:] = slots, words

    def intern(self, keys: np.ndarray) -> np.ndarray:
        """The number of each key. Those that are new get records."""
        self.reserve(len(keys))
        rows = np.ascontiguousarray(keys).view(np.uint8).reshape(len(keys), self._key_bytes)
        return _call_intern(self.words, rows)

    def fill(self, records: np.ndarray) -> None:
        """Start an unused table with distinct records, numbered in order from 1."""
        self._records[1 : len(records) + 1] = records
        self.words[Field.COUNT] = len(records) + 1


def _call_intern(words: np.ndarray, rows: np.ndarray) -> np.ndarray:
    call = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 5)(int(words[Field.INTERN]))
    numbers = np.empty(len(rows), np.uint32)
    table, keys, found = map(memory.get_address, (words, rows, numbers))
    for first in range(0, len(rows), _KEYS_AT_ONCE):
        count, stride = min(_KEYS_AT_ONCE, len(rows) - first), rows.shape[1]
        call(table, keys + first * stride, stride, count, found + first * NUMBER)
    return numbers


def call_intern(table: Value, keys: Value, stride: int, count: Value | int, numbers: Value) -> None:
    """Write a call of a table's routine."""
    sizes = table.like(stride), table.like(count)
    table.code.call(table.word(Field.INTERN), table, keys, *sizes, numbers)


def intern_keys(key_bytes: int, record_bytes: int) -> Function:
    """Arguments: a table's words, keys, the bytes between them, their count, and their numbers.

    All keys are hashed first, so that the processor fetches their slots from memory together.
    """
    code = Function(5)
    table, keys, stride, count, numbers = code.parameters
    records, slots, shift, _, flag = (table.word(field) for field in range(Field.INTERN))
    piece = np.gcd(key_bytes, _UNROLLED_BYTES).item()
    with code.loop(0, count) as each:
        with code.loop(0, key_bytes, piece) as part:
            mixed = before = part.variable(code.constant(0))
            first = keys + each.index * stride + part.index
            for word in range(piece // WORD):
                mixed = (mixed ^ mixed >> 29 ^ first.word(word)) * GOLDEN64
            part.next[before] = mixed
        hashed = (mixed ^ mixed >> 32) * GOLDEN64 >> 32
        (numbers + each.index * NUMBER).store(hashed.resize(32))
        code.prefetch(slots + (hashed >> shift) * NUMBER)
    last_slot, check_mask = code.constant((1 << 32) - 1) >> shift, (1 << _CHECK_BITS) - 1
    with code.loop(0, count) as each:
        key, out = keys + each.index * stride, numbers + each.index * NUMBER
        hashed = out.load(32).resize(64)
        with code.repeat(hashed >> shift) as probe:
            slot = slots + probe.index * NUMBER
            entry = slot.load(32).resize(64)
            is_likely = ((entry ^ hashed) & check_mask).compare("eq", 0)
            record = records + is_likely.select(entry >> _CHECK_BITS, 0) * record_bytes
            is_other = _compare_keys(key, record, key_bytes, piece) | (is_likely ^ 1)
            probe.next[probe.index] = probe.index + 1 & last_slot
            probe.again = entry.compare("ne", 0) & is_other
        out.store((entry >> _CHECK_BITS | flag).resize(32))
        with code.when(entry.compare("eq", 0)):
            new = table.word(Field.COUNT)
            (table + Field.COUNT * WORD).store(new + 1)
            slot.store((new << _CHECK_BITS | hashed & check_mask).resize(32))
            out.store((new | flag).resize(32))
            with code.loop(0, key_bytes, piece) as part:
                to = records + new * record_bytes + part.index
                to.store((key + part.index).load(64, piece // WORD))
    return code


def _compare_keys(one: Value, other: Value, size: int, piece: int) -> Value:
    """Whether the keys at two addresses differ."""
    with one.code.loop(0, size, piece) as part:
        before = part.variable(one.code.constant(0, bits=1))
        a, b = ((key + part.index).load(64, piece // WORD) for key in (one, other))
        differences = (a ^ b).union() if a.lanes > 1 else a ^ b
        part.next[before] = differs = before | differences.compare("ne", 0)
    return differs

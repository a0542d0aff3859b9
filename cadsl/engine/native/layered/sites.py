"""Where in the world a routine stands, and the words by which a run describes itself to it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

import numpy as np

from cadsl.engine import randomness
from cadsl.engine.native.codegen.assembler import WORD, Function, Value
from cadsl.engine.native.codegen.memory import get_address
from cadsl.engine.native.codegen.reals import load_typed
from cadsl.engine.native.layered.padding import Padding, find_dtype
from cadsl.engine.native.routines.primitives import mix32
from cadsl.engine.native.target import Target
from cadsl.engine.randomness import mix64
from cadsl.model.layered.passes import Buffer
from cadsl.model.neighborhood import CENTRE, Offset

_TABLE_SLACK = 128
"""A shuffle loads up to this many bytes of a table at once, however short that is."""


class RunWord(IntEnum):
    """The words of a run. Code sets `OVERFLOW` when it stores a real that is not finite.

    From `PLANES` on, each plane has its address and that of a spare for its next values.
    """

    STEP, ROUND, SEED, PLACES, OVERFLOW, PLANES = range(6)


@dataclass(frozen=True, eq=False)
class Storage:
    """The planes of a procedure on grids of one size, and the tables that its code reads."""

    target: Target
    padding: Padding
    buffers: Mapping[str, Buffer]
    tables: dict[bytes, np.ndarray] = field(default_factory=dict)

    @cached_property
    def dtypes(self) -> dict[str, np.dtype]:
        """The type of each plane."""
        return {name: find_dtype(buffer) for name, buffer in self.buffers.items()}

    @cached_property
    def slots(self) -> dict[str, int]:
        """The word that holds each plane's address."""
        return {name: RunWord.PLANES + 2 * i for i, name in enumerate(self.buffers)}

    def is_shared(self, plane: str) -> bool:
        """Whether all samples read one copy of a plane."""
        layer = self.buffers[plane].layer
        return layer is not None and layer.is_given

    def keep(self, table: np.ndarray) -> int:
        """The aligned address of a copy of a table, which lives as long as this does."""
        content = table.tobytes()
        if content not in self.tables:
            room = np.zeros(len(content) + 2 * _TABLE_SLACK, np.uint8)
            self.tables[content] = kept = room[-get_address(room) % _TABLE_SLACK :]
            kept[: len(content)] = np.frombuffer(content, np.uint8)
        return get_address(self.tables[content])


class SamplePlanes:
    """What holds for a whole sample: where its planes lie, and the keys of its random streams.

    Unless `has_rounds` is False, each round of a `Repeat` draws anew.
    """

    def __init__(
        self,
        storage: Storage,
        words: Value,
        number: Value,
        streams: Iterable[int],
        has_rounds: bool = True,
    ) -> None:
        self.code: Function = words.code
        self.storage, self.words, self.number = storage, words, number
        self.step = words.word(RunWord.STEP)
        self.planes = {name: self._locate(name, slot) for name, slot in storage.slots.items()}
        self.spares = {name: self._locate(name, slot + 1) for name, slot in storage.slots.items()}
        place = words.word(RunWord.PLACES) + number * (4 * WORD)
        sample, self.x, y, z = map(place.word, range(4))
        start = sample * randomness.SAMPLE_STRIDE + _stride_rows(y, z)
        seed = mix64(words.word(RunWord.SEED) + randomness.GOLDEN64)
        turn = words.word(RunWord.ROUND) if has_rounds else words.like(0)
        self.keys = {}
        for stream in streams:
            key = mix64(seed + ((turn << 32) + stream) * randomness.GOLDEN64)
            self.keys[stream] = mix64(key + self.step * randomness.GOLDEN64) + start

    def _locate(self, plane: str, slot: int) -> Value:
        storage = self.storage
        cells = 1 if storage.buffers[plane].uniform else storage.padding.volume
        stride = 0 if storage.is_shared(plane) else cells * storage.dtypes[plane].itemsize
        return self.words.word(slot) + self.number * stride

    def make_row_keys(self, y: Value, z: Value) -> dict[int, Value]:
        """The key of each stream for one row."""
        return {stream: mix64(key + _stride_rows(y, z)) for stream, key in self.keys.items()}


def _stride_rows(y: Value, z: Value) -> Value:
    return y * randomness.Y_STRIDE + z * randomness.Z_STRIDE


@dataclass(frozen=True)
class Site:
    """`lanes` cells in a row, the first of which has `coordinates` and lies at `place`."""

    sample: SamplePlanes
    coordinates: tuple[Value, Value, Value]
    place: Value
    row_keys: Mapping[int, Value]
    lanes: int

    @classmethod
    def start_row(cls, sample: SamplePlanes, y: Value, z: Value, lanes: int) -> "Site":
        """The first cells of a row."""
        padding = sample.storage.padding
        place = y * padding.measure((0, 1, 0)) + z * padding.measure((0, 0, 1))
        place += padding.measure(padding.corner)
        return cls(sample, (y.like(0), y, z), place, sample.make_row_keys(y, z), lanes)

    def move(self, cells: Value, lanes: int) -> "Site":
        """Some cells further along the row."""
        x, y, z = self.coordinates
        return Site(self.sample, (x + cells, y, z), self.place + cells, self.row_keys, lanes)

    def locate(self, plane: str, offset: Offset = CENTRE, is_spare: bool = False) -> Value:
        """The address of a cell in a plane or in its spare."""
        sample = self.sample
        size, start = sample.storage.dtypes[plane].itemsize, sample.storage.padding.measure(offset)
        first = (sample.spares if is_spare else sample.planes)[plane]
        return first + self.place * size + start * size

    def read(self, plane: str, offset: Offset = CENTRE) -> Value:
        """The cells at an offset, in the plane's type."""
        storage = self.sample.storage
        if storage.buffers[plane].uniform:
            return load_typed(self.sample.planes[plane], storage.dtypes[plane]).splat(self.lanes)
        return load_typed(self.locate(plane, offset), storage.dtypes[plane], self.lanes)

    def list_xs(self) -> Value:
        """Each cell's x, in 32 bits."""
        return self.sample.code.vector(range(self.lanes), 32) + self.coordinates[0].resize(32)

    def test_on_grid(self) -> Value:
        """Which lanes have not overshot the row."""
        return self.list_xs().compare("ult", self.sample.storage.padding.size[0])

    def draw(self, stream: int) -> Value:
        """The cells' numbers from `randomness.draw_numbers`."""
        key, golden = self.row_keys[stream], randomness.GOLDEN32
        ramp = self.sample.code.vector((lane * golden for lane in range(self.lanes)), 32)
        first = (self.sample.x + self.coordinates[0]).resize(32) * golden + key.resize(32)
        return mix32(ramp + first, (key >> 32).resize(32).splat(self.lanes))

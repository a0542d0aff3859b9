"""Gosper's recursion, as generated code.

A node's *result* is its middle half, some steps later. A node of height 0 has leaves as children,
and the rule's kernel gives its result. A higher node is covered by 3 × 3 overlapping nodes of half
its side. Their results make up 2 × 2 more such nodes, whose results are the children of its own.
A line of cells has only the first of each of these rows.
"""

from collections.abc import Iterable
from enum import IntEnum
from itertools import product

from cadsl.engine.hashlife.tables import NUMBER, Field, call_intern
from cadsl.engine.native.codegen.assembler import WORD, Function, Value

NODE_BYTES = 32
FULL_RESULT, PART_RESULT, PART_TAG = 16, 20, 24
"""Where a node's record has, after its children, its result for the most steps that it can take,
and its latest result for fewer, with a tag that says for how many."""

LEAF = 1 << 31
"""Set in the numbers of leaves, so that nodes of different heights never have the same children."""

MOST_PARTS = 9
FRAME = 16
"""The numbers in the frame of each height: the 3 × 3 and the 2 × 2 nodes that are being stepped."""

NODES_PER_FUEL = 10
"""The most nodes that are made for one unit of fuel."""


class Shared(IntEnum):
    """The words that all calls share. Those from `NODES` on are addresses.

    Each result that must be worked out burns a unit of `FUEL`. With none left the calls return
    early, and the same call with new fuel soon finds its way back by the results that are stored.
    `LEAF_STEPS` is the most steps of a node of height 0. `IS_ODD` is the parity of the time.
    """

    FUEL, LEAF_STEPS, IS_ODD = range(3)
    NODES, LEAVES, FRAMES, STEP_BRANCHES, STEP_LEAVES, DATA, PHASES, WINDOWS = range(3, 11)


class StepFunction:
    """A routine under construction that finds the results of `count` nodes of one `height`."""

    def __init__(self) -> None:
        self.code = Function(6)
        self.shared, self.nodes, self.count, self.height, self.steps, self.results = (
            self.code.parameters
        )
        self.table = self.shared.word(Shared.NODES)
        self.records = self.table.word(Field.RECORDS)
        self.most_steps = self.shared.word(Shared.LEAF_STEPS) << self.height
        self._is_full = self.steps.compare("eq", self.most_steps)
        self._place = self._is_full.select(self.code.constant(FULL_RESULT), PART_RESULT)
        self._tag = self.steps * 2 + self.shared.word(Shared.IS_ODD)

    def find_record(self, number: Value) -> Value:
        """The record of the node whose number is at an address."""
        return self.records + number.load(32).resize(64) * NODE_BYTES

    def recall(self, record: Value) -> Value:
        """A node's result for these steps, or 0 if it is not stored."""
        is_valid = self._is_full | (record + PART_TAG).load().compare("eq", self._tag)
        return is_valid.select((record + self._place).load(32), 0)

    def remember(self, record: Value, result: Value) -> None:
        """Store a result. One for no steps is cheap, and would oust another: record 0 takes it."""
        record = self.steps.compare("eq", 0).select(self.records, record)
        (record + self._place).store(result)
        (self._is_full.select(self.records, record) + PART_TAG).store(self._tag)

    def has_fuel(self) -> Value:
        """Whether to go on. After a call, this also says that the call has finished."""
        return self.shared.word(Shared.FUEL).compare("sgt", 0)

    def burn_fuel(self, units: Value | int) -> None:
        """Count results that are worked out."""
        (self.shared + Shared.FUEL * WORD).store(self.shared.word(Shared.FUEL) - units)


def step_branches(dims: int) -> Function:
    """The `StepFunction` for nodes above height 0."""
    return _BranchWriter(dims).write()


class _BranchWriter(StepFunction):
    def __init__(self, dims: int) -> None:
        super().__init__()
        self.dims, self.fan = dims, 2**dims
        self.keys = self.code.stack(MOST_PARTS * self.fan * NUMBER)
        self.found = self.code.stack(FRAME * NUMBER)
        self.frame = self.shared.word(Shared.FRAMES) + self.height * (FRAME * NUMBER)
        self.corners = list(product(range(2), repeat=dims))
        self.parts = sorted(product(range(3), repeat=dims), key=lambda place: 1 not in place)
        """The places of the 3 × 3 nodes. The children, at the corners, come last."""

    def write(self) -> Function:
        code = self.code
        with code.loop(0, self.count * NUMBER, NUMBER) as each:
            record, out = self.find_record(self.nodes + each.index), self.results + each.index
            out.store(known := self.recall(record))
            with code.when(known.compare("eq", 0) & self.has_fuel()):
                self.burn_fuel(1)
                grandchildren = self._load_grandchildren(record)
                with code.when(self.steps.compare("eq", 0)):
                    self.found.store(self._pick_block(grandchildren, (1,) * self.dims))
                with code.when(self.steps.compare("ne", 0)):
                    self._step_twice(record, grandchildren)
                with code.when(self.has_fuel()):
                    self._intern(self.found, 1, out)
                    self.remember(record, out.load(32))
        return code

    def _load_grandchildren(self, record: Value) -> Value:
        """One vector of the children of each child in turn."""
        children = (self.find_record(record + i * NUMBER) for i in range(self.fan))
        vectors = [child.load(32, self.fan) for child in children]
        while len(vectors) > 1:
            pairs = zip(vectors[::2], vectors[1::2], strict=True)
            vectors = [a.shuffle(range(2 * a.lanes), b) for a, b in pairs]
        return vectors[0]

    def _list_block(self, first: tuple[int, ...]) -> Iterable[tuple[int, ...]]:
        """The 2 × 2 places that start at one."""
        return product(*((at, at + 1) for at in first))

    def _pick_block(self, grandchildren: Value, first: tuple[int, ...]) -> Value:
        lanes = []
        for place in self._list_block(first):
            child, within = zip(*(divmod(at, 2) for at in place), strict=True)
            lanes.append(self.corners.index(child) * self.fan + self.corners.index(within))
        return grandchildren.shuffle(lanes)

    def _step_twice(self, record: Value, grandchildren: Value) -> None:
        """Put the children of a node's result in `found`."""
        key_bytes, between = self.fan * NUMBER, len(self.parts) - self.fan
        for i, place in enumerate(self.parts[:between]):
            (self.keys + i * key_bytes).store(self._pick_block(grandchildren, place))
        (self.frame + between * NUMBER).store(record.load(32, self.fan))
        self._intern(self.keys, between, self.frame)
        first_steps = self.steps.binary("umin", self.most_steps >> 1)
        self._step_below(self.frame, len(self.parts), first_steps)
        with self.code.when(self.has_fuel()):
            halfway = [(self.found + i * NUMBER).load(32) for i in range(len(self.parts))]
            places = (place for corner in self.corners for place in self._list_block(corner))
            numbers = [halfway[self.parts.index(place)].resize(64) for place in places]
            for i, (left, right) in enumerate(zip(numbers[::2], numbers[1::2], strict=True)):
                (self.keys + i * WORD).store(left | right << 32)
            quarters = self.frame + len(self.parts) * NUMBER
            self._intern(self.keys, self.fan, quarters)
            self._step_below(quarters, self.fan, self.steps - first_steps)

    def _intern(self, keys: Value, count: int, numbers: Value) -> None:
        call_intern(self.table, keys, self.fan * NUMBER, count, numbers)

    def _step_below(self, nodes: Value, count: int, steps: Value) -> None:
        shared = self.shared
        callee = self.height.compare("eq", 1).select(
            shared.word(Shared.STEP_LEAVES), shared.word(Shared.STEP_BRANCHES)
        )
        self.code.call(callee, shared, nodes, nodes.like(count), self.height - 1, steps, self.found)

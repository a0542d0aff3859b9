"""Gosper's recursion, as generated code that works on batches of nodes.

A node's *result* is its middle half, some steps later. A node of height 0 has leaves as children,
and the rule's kernel gives its result. A higher node is covered by 3 × 3 overlapping nodes of half
its side. Their results make up 2 × 2 more such nodes, whose results are the children of its own.
On a line there are 3 and then 2.

Nearly all the time goes in waiting for memory. So nodes of one height go through each of these
moves together, and the processor waits for many of them at once.
"""

from collections.abc import Iterable
from enum import IntEnum
from itertools import product

from cadsl.engine.hashlife.tables import NUMBER, Field, call_intern
from cadsl.engine.native.codegen.assembler import WORD, Function, Value

NODE_BYTES = 32


class NodeField(IntEnum):
    """The numbers in a node's record that follow its children.

    They are its results for the `MOST` steps that it can take, for `NONE`, and for `FEWER`. The
    last holds only in jumps that have the same `TAG`.
    """

    MOST, NONE, FEWER, TAG = range(4, 8)


LEAF = 1 << 31
"""Set in the numbers of leaves, so that nodes of different heights never have the same children."""

BATCH = 64
"""The most nodes of one height whose results are worked out together."""

NODES_PER_RESULT = 10
"""The most nodes that are made in working out one result."""

_PARTS, _QUARTERS, MISSING, _FOUND, FRAME = (BATCH * end for end in (0, 9, 13, 14, 23))
"""Where the numbers in the frame of each height start: the 3 × 3 and the 2 × 2 nodes of a batch,
the batch itself, and the latest results from below."""

_PENDING = 1
"""Stands for the result of a node that is in the batch, so that it is not taken twice."""


class Shared(IntEnum):
    """The words that all calls share. Those from `NODES` on are addresses.

    Each result that is worked out burns a unit of `FUEL`. With none left the calls return early,
    and the same call with new fuel soon finds its way back by the results that are stored.
    `LEAF_STEPS` is the most steps of a node of height 0. `IS_ODD` is the parity of the time.
    """

    FUEL, LEAF_STEPS, IS_ODD, TAG = range(4)
    NODES, LEAVES, FRAMES, KEYS, STEP_BRANCHES, STEP_LEAVES, DATA, PHASES, WINDOWS = range(4, 13)


class StepWriter:
    """Writes a routine that finds the `results` of `count` `nodes` of one `height`."""

    def __init__(self) -> None:
        self.code = Function(6)
        self.shared, self._nodes, self._count, self.height, self.steps, self._results = (
            self.code.parameters
        )
        self.table, self.keys = self.shared.word(Shared.NODES), self.shared.word(Shared.KEYS)
        self._records = self.table.word(Field.RECORDS)
        self.frame = self.shared.word(Shared.FRAMES) + self.height * (FRAME * NUMBER)
        self.missing, self.found = self.frame + MISSING * NUMBER, self.frame + _FOUND * NUMBER
        self.most_steps = self.shared.word(Shared.LEAF_STEPS) << self.height
        is_most, is_none = self.steps.compare("eq", self.most_steps), self.steps.compare("eq", 0)
        place = is_none.select(
            self.code.constant(NodeField.NONE * NUMBER), NodeField.FEWER * NUMBER
        )
        self._place = is_most.select(place.like(NodeField.MOST * NUMBER), place)
        self._is_untagged, self._tag = is_most | is_none, self.shared.word(Shared.TAG).resize(32)

    def write(self) -> Function:
        """The routine: it takes batches of the nodes that lack a result, until none does."""
        code, end = self.code, self._count * NUMBER
        with code.repeat(code.constant(0)) as batches:
            with code.repeat(batches.index) as scan:
                before = scan.variable(code.constant(0))
                scan.next[before] = count = before + self._claim(self._nodes + scan.index, before)
                scan.next[scan.index] = batches.next[batches.index] = later = scan.index + NUMBER
                scan.again = later.compare("ult", end) & count.compare("ult", BATCH)
            with code.when(count.compare("ne", 0)):
                self._settle(count, self.work_out(count))
            batches.again = later.compare("ult", end) & self.has_fuel()
        with code.loop(0, end, NUMBER) as each:
            result = (self.find_record(self._nodes + each.index) + self._place).load(32)
            (self._results + each.index).store(result)
        return code

    def work_out(self, count: Value) -> Value:
        """Put the results of the `missing` nodes in `found`, and say whether the fuel lasted."""
        raise NotImplementedError

    def _claim(self, number: Value, count: Value) -> Value:
        """List a node as the next that is missing, and give 1 if it is so and may stay there."""
        record = self.find_record(number)
        tag, result = record + NodeField.TAG * NUMBER, record + self._place
        old_tag, old_result = tag.load(32), result.load(32)
        is_current = self._is_untagged | old_tag.compare("eq", self._tag)
        is_known = is_current & old_result.compare("ne", 0)
        (self.missing + count * NUMBER).store(number.load(32))
        record = is_known.select(self._records, record)  # Record 0 takes the writes, unbranched.
        (record + self._place).store(old_result.like(_PENDING))
        (record + NodeField.TAG * NUMBER).store(self._is_untagged.select(old_tag, self._tag))
        return (is_known ^ 1).resize(64)

    def _settle(self, count: Value, is_done: Value) -> None:
        with self.code.loop(0, count * NUMBER, NUMBER) as each:
            result = is_done.select((self.found + each.index).load(32), 0)
            (self.find_record(self.missing + each.index) + self._place).store(result)
        (self.shared + Shared.FUEL * WORD).store(self.shared.word(Shared.FUEL) - count)

    def find_record(self, number: Value) -> Value:
        """The record of the node whose number is at an address."""
        return self._records + number.load(32).resize(64) * NODE_BYTES

    def has_fuel(self) -> Value:
        """Whether to go on. After a call, this also says that the call has finished."""
        return self.shared.word(Shared.FUEL).compare("sgt", 0)


def step_branches(dims: int) -> Function:
    """The routine for nodes above height 0."""
    return _BranchWriter(dims).write()


class _BranchWriter(StepWriter):
    def __init__(self, dims: int) -> None:
        super().__init__()
        self.dims, self.fan, self.key_bytes = dims, 2**dims, NUMBER << dims
        self.corners = list(product(range(2), repeat=dims))
        self.between = [place for place in product(range(3), repeat=dims) if 1 in place]
        """The places of the 3 × 3 nodes but for the corners, where the children are."""

    def work_out(self, count: Value) -> Value:
        code, is_still = self.code, self.steps.compare("eq", 0)
        parts, quarters = self.frame + _PARTS * NUMBER, self.frame + _QUARTERS * NUMBER
        others = count * len(self.between)
        with code.loop(0, count) as each:
            record = self.find_record(self.missing + each.index * NUMBER)
            grandchildren = self._load_grandchildren(record)
            keys = self.keys + each.index * (len(self.between) * self.key_bytes)
            for i, place in enumerate(self.between):
                (keys + i * self.key_bytes).store(block := self._pick_block(grandchildren, place))
                if set(place) == {1}:  # After no steps, the result is the middle one.
                    (self.found + each.index * self.key_bytes).store(block)
            children = parts + others * NUMBER + each.index * self.key_bytes
            children.store(record.load(32, self.fan))
        with code.when(is_still ^ 1):
            call_intern(self.table, self.keys, self.key_bytes, others, parts)
            first_steps = self.steps.binary("umin", self.most_steps >> 1)
            self._step_below(parts, others + count * self.fan, first_steps)
            with code.when(self.has_fuel()):
                with code.loop(0, count) as each:
                    self._list_quarters(each.index, others)
                call_intern(self.table, self.keys, self.key_bytes, count * self.fan, quarters)
                self._step_below(quarters, count * self.fan, self.steps - first_steps)
        with code.when(is_done := self.has_fuel()):
            code.move(self.keys, self.found, count * self.key_bytes)
            call_intern(self.table, self.keys, self.key_bytes, count, self.found)
        return is_done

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

    def _list_quarters(self, node: Value, others: Value) -> None:
        """Write the keys of a node's 2 × 2, from the results of its 3 × 3."""
        inner = (self.found + node * (len(self.between) * NUMBER)).load(32, 2 * self.fan)
        outer = (self.found + others * NUMBER + node * self.key_bytes).load(32, 2 * self.fan)
        lanes = {place: i for i, place in enumerate(self.between)}
        for i, corner in enumerate(self.corners, start=inner.lanes):
            lanes[tuple(2 * at for at in corner)] = i
        order = [lanes[place] for corner in self.corners for place in self._list_block(corner)]
        (self.keys + node * (self.fan * self.key_bytes)).store(inner.shuffle(order, outer))

    def _step_below(self, nodes: Value, count: Value, steps: Value) -> None:
        shared = self.shared
        callee = self.height.compare("eq", 1).select(
            shared.word(Shared.STEP_LEAVES), shared.word(Shared.STEP_BRANCHES)
        )
        self.code.call(callee, shared, nodes, count, self.height - 1, steps, self.found)

"""Dataflow graphs: what a kernel computes for one vector of cells, before any code is written.

Kernels walk along the grid's outermost axis. A node does not say where on that axis it is
computed; a reference to it does. So the sum of a row of neighbors is one node whichever row it
is, and the kernel computes it once and keeps it for the next rows.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cadsl.engine.native.target import Target
from cadsl.model.neighborhood import Offset

_LONGEST_WAIT = 2
"""A value is kept in registers if it is needed again within this many rows."""

_PALETTE_COST = 30
"""Computing and storing the 16 functions of two wires, in vector instructions."""

_MOST_SHUFFLES = 16
"""A table that takes more shuffles than this is read sooner lane by lane."""
_SCALAR_COST = 3
"""What one lane costs where lanes are handled one by one, in vector instructions."""


def order_walk_axes(dims: int) -> Offset:
    """Which of x, y and z run along a line, from line to line, and from row to row.

    A *row* is one slice of the outermost axis: all of a 1-D grid, and a plane of a 3-D one.
    """
    return (0, 2, 1) if dims == 2 else (0, 1, 2)


def put_in_walk_order(place: Sequence[int], dims: int) -> Offset:
    """Numbers for x, y and z in the order of `order_walk_axes`."""
    x, line, row = order_walk_axes(dims)
    return place[x], place[line], place[row]


class Ref(NamedTuple):
    """The value of a node, `shift` rows away."""

    node: int
    shift: int = 0


class Node(NamedTuple):
    """An operation that gives lanes of `bits` bits. `instructions.py` has the operations."""

    op: str
    bits: int
    args: tuple[Ref, ...] = ()
    detail: Any = None


class Lookup(NamedTuple):
    """Where a table starts among the kernel's data, in bytes, and its `size` entries' bits."""

    offset: int
    size: int
    bits: int


class RunningSum(NamedTuple):
    """A plane of the scores of `plane`, summed along x and, if `order` is 2, over the rows too."""

    plane: str
    scores: Lookup | None
    bits: int
    order: int


class Place(NamedTuple):
    """A cell of a plane, some cells and lines away; or one `bit` of it, if the plane is packed."""

    plane: str | RunningSum
    dx: int = 0
    line: int = 0
    bit: int = 0


class Taps(NamedTuple):
    """A weighted sum taken in a loop. `places` has the words x, line, row and weight for each."""

    plane: str | RunningSum
    bits: int
    places: Lookup
    scores: Lookup | None


class Timetable(NamedTuple):
    """The values that are `computed` for each row, in order, and those `kept` from earlier rows."""

    computed: list[Ref]
    kept: list[Ref]


def build_timetable(nodes: Sequence[Node], wanted: Iterable[Ref], keep: bool) -> Timetable:
    """How to come by the wanted values. A kept value is the one a row further on, a row later."""
    shifts: dict[int, set[int]] = defaultdict(set)
    for ref in wanted:
        shifts[ref.node].add(ref.shift)
    computed, kept = [], []
    for index in range(max(shifts, default=-1), -1, -1):
        if index not in shifts:
            continue
        node, ahead = nodes[index], None
        is_free = node.op in ("const", "datum") or (node.op == "read" and not node.detail.dx)
        for shift in sorted(shifts[index], reverse=True):
            if keep and not is_free and ahead is not None and ahead - shift <= _LONGEST_WAIT:
                kept += [Ref(index, between) for between in range(shift, ahead)]
            else:
                computed.append(Ref(index, shift))
                for arg in node.args:
                    shifts[arg.node].add(arg.shift + shift)
            ahead = shift
    return Timetable(computed[::-1], kept)


class RunUp(NamedTuple):
    """The `computed` values that go into kept ones, and the `rows` that it takes to fill those."""

    computed: list[Ref]
    rows: int


@dataclass(frozen=True)
class Kernel:
    """A finished graph. Its outputs are the new cell as a byte or, if `is_packed`, bit by bit.

    Tables are no part of it, so that rules which differ only in their tables have equal kernels.
    """

    target: Target
    nodes: tuple[Node, ...]
    outputs: tuple[Ref, ...]
    is_packed: bool
    cost: float

    @cached_property
    def planes(self) -> tuple[str | RunningSum, ...]:
        """Every plane that the kernel reads."""
        reads = (node.detail.plane for node in self.nodes if node.op in ("read", "taps"))
        return tuple(dict.fromkeys(reads))

    @cached_property
    def walk(self) -> Timetable:
        """The timetable for walking down the rows."""
        return build_timetable(self.nodes, self.outputs, keep=True)

    @cached_property
    def run_up(self) -> RunUp:
        """What a walk must do before its first row."""
        kept = set(self.walk.kept)
        waits = dict.fromkeys(kept, 0)
        for ref in sorted([*kept, *self.walk.computed], key=lambda ref: (-ref.node, ref.shift)):
            if ref in kept:
                sources, wait = [Ref(ref.node, ref.shift + 1)], waits[ref] + 1
            elif ref in waits:
                args, wait = self.nodes[ref.node].args, waits[ref]
                sources = [Ref(arg.node, arg.shift + ref.shift) for arg in args]
            else:
                continue
            for source in sources:
                waits[source] = max(waits.get(source, 0), wait)
        computed = [ref for ref in self.walk.computed if ref in waits]
        return RunUp(computed, max(waits.values(), default=0))


def count_shuffles(size: int, target: Target) -> int:
    """How many instructions look up a byte table, or 0 if it is better read lane by lane."""
    count = -(-size // target.shuffle) if target.shuffle else 0
    return count if count <= _MOST_SHUFFLES else 0


def estimate_lookup_cost(size: int, bits: int, target: Target) -> float:
    """The cost of a look-up, in vector instructions."""
    if count := count_shuffles(size, target):
        return (2.5 * count - 1) * bits / 8
    cache_misses = size * bits / (8 << 18)
    return target.vector * (_SCALAR_COST + cache_misses)


class Graph:
    """A graph under construction, with the tables that it reads. Equal nodes are made once."""

    def __init__(self, target: Target, is_packed: bool = False) -> None:
        self.target = target
        self.is_packed = is_packed
        self.nodes: list[Node] = []
        self.data = bytearray()
        self._known: dict[Node, int] = {}
        self._tables: dict[tuple[bytes, int], Lookup] = {}

    def add(self, op: str, bits: int, *args: Ref, detail: Any = None) -> Ref:
        """An operation on other values."""
        moving = [self.nodes[arg.node].op not in ("const", "datum") for arg in args]
        shift = max(
            (arg.shift for arg, moves in zip(args, moving, strict=True) if moves), default=0
        )
        if op == "taps":  # It reads rows of its own, which do not move with its argument.
            shift = 0
        if shift:
            args = tuple(
                Ref(a.node, a.shift - shift * m) for a, m in zip(args, moving, strict=True)
            )
        node = Node(op, bits, args, detail)
        index = self._known.setdefault(node, len(self.nodes))
        if index == len(self.nodes):
            self.nodes.append(node)
        return Ref(index, shift)

    def bits(self, ref: Ref) -> int:
        """The size of a value's lanes."""
        return self.nodes[ref.node].bits

    def constant(self, number: int, bits: int) -> Ref:
        """A number, modulo the size of a lane."""
        return self.add("const", bits, detail=number % (1 << bits))

    def read(self, plane: str | RunningSum, bits: int, place: Offset, bit: int = 0) -> Ref:
        """The cell at an offset that is given in walk order."""
        dx, line, row = place
        return Ref(self.add("read", bits, detail=Place(plane, dx, line, bit)).node, row)

    def table(self, entries: np.ndarray, bits: int, shared: bool = False) -> Lookup:
        """Store a table. Only if it is `shared` may its contents decide where it goes."""
        content = entries.astype(f"<u{bits // 8}").tobytes()
        if shared and (content, bits) in self._tables:
            return self._tables[content, bits]
        lookup = Lookup(len(self.data), entries.size, bits)
        self.data += content + bytes(-len(content) % max(self.target.shuffle, 8))
        if shared:
            self._tables[content, bits] = lookup
        return lookup

    def cost(self, outputs: Iterable[Ref]) -> float:
        """About how many vector instructions the outputs take for each vector of cells."""
        computed, kept = build_timetable(self.nodes, outputs, keep=True)
        return (
            sum(self._estimate_node_cost(self.nodes[ref.node]) for ref in computed) + len(kept) / 2
        )

    def _estimate_node_cost(self, node: Node) -> float:
        if self.is_packed:
            is_shifted = node.op == "read" and node.detail.dx != 0
            return 4 if is_shifted else _PALETTE_COST if node.op == "palette" else 1
        registers = max(node.bits, 8, *map(self.bits, node.args)) / 8
        match node.op:
            case "const":
                return 0
            case "lookup":
                return estimate_lookup_cost(node.detail.size, node.bits, self.target)
            case "taps":
                return registers * node.detail.places.size
            case "//" | "%":
                return 16 * _SCALAR_COST * self.target.vector
            case "udiv" | "urem" | "quotient":
                return 8 * registers
            case "mul" | "join":
                return 2 * registers
        return registers

    def finish(self, outputs: Sequence[Ref]) -> Kernel:
        """The kernel of the nodes that the outputs need."""
        needed = sorted(
            {ref.node for ref in build_timetable(self.nodes, outputs, keep=True).computed}
        )
        places = {index: place for place, index in enumerate(needed)}

        def renumber(refs: Iterable[Ref]) -> tuple[Ref, ...]:
            return tuple(Ref(places[ref.node], ref.shift) for ref in refs)

        nodes = tuple(self.nodes[i]._replace(args=renumber(self.nodes[i].args)) for i in needed)
        return Kernel(self.target, nodes, renumber(outputs), self.is_packed, self.cost(outputs))

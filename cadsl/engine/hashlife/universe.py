"""A pattern held in hash-consed nodes, with the results that are known of them."""

import ctypes
from dataclasses import dataclass, replace

import numpy as np

from cadsl.engine.background import advance_background, join_frames, split_frames
from cadsl.engine.hashlife.leaves import LeafLayout, choose_layout, step_leaves
from cadsl.engine.hashlife.recursion import (
    BATCH,
    FRAME,
    LEAF,
    NODE_BYTES,
    NODES_PER_RESULT,
    PARTS,
    QUARTERS,
    Column,
    Shared,
    step_branches,
)
from cadsl.engine.hashlife.tables import MOST_RECORDS, NUMBER, RecordTable
from cadsl.engine.native.codegen import jit, memory
from cadsl.engine.native.target import detect_host
from cadsl.model import limits
from cadsl.model.program import Program
from cadsl.model.quadtree import Quadtree, join_squares, split_squares

_HEIGHTS = 64
_FIRST_JUMP = 256
_LEAST_FUEL = 1024
"""Fuel that makes a call worth the work of getting back to where the last one stopped."""

_SLICE_SECONDS, _NODE_SECONDS = 4e-3, 1e-7
"""About how long Python waits for one call, and what a result costs apart from the kernel."""

_SLOT_BYTES = 16
"""The most that a table's slots take for each record once it is large."""


@dataclass(frozen=True)
class Root:
    """A node that holds the whole pattern, and the cell that lies all around it."""

    node: int
    height: int
    background: int
    has_margins: bool = False
    """Whether the pattern is known to lie in the middle quarter."""


class Universe:
    """One pattern at a time under one program. What is learned of nodes outlasts the pattern."""

    def __init__(self, program: Program, layout: LeafLayout, data: np.ndarray) -> None:
        self._program, self._layout = program, layout
        self._shape = program.dims, 2
        self._store = self._make_tables()
        design = layout.design
        self._routines = [
            jit.routine(design.target, step_branches, program.dims),
            jit.routine(design.target, step_leaves, layout),
        ]
        jit.load([*self._routines, *(table.routine for table in self._store)])
        self._step = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 6)(self._routines[0].address)
        self._frames = np.zeros((_HEIGHTS, FRAME), np.uint32)
        windows = memory.allocate_zeros((len(design.stages) + 3) * layout.buffer_bytes // 8)
        self._arrays = {Shared.FRAMES: self._frames, Shared.DATA: data, Shared.WINDOWS: windows}
        self._arrays[Shared.KEYS] = memory.allocate(BATCH * max(layout.size, 5 * NODE_BYTES))
        if "phase" in design.planes:
            self._arrays[Shared.PHASES] = layout.make_phases(program)
        self._shared = np.zeros(len(Shared), np.int64)
        self._shared[list(self._arrays)] = list(map(memory.get_address, self._arrays.values()))
        self._shared[Shared.LEAF_STEPS] = layout.steps
        self._shared[[Shared.STEP_BRANCHES, Shared.STEP_LEAVES]] = [
            r.address for r in self._routines
        ]
        cell_steps = layout.steps * layout.side**program.dims << program.dims
        self._fuel = int(_SLICE_SECONDS / (_NODE_SECONDS + cell_steps * design.step_seconds))
        self._tags: dict[tuple[int, int], int] = {}
        self._uniform: dict[int, list[int]] = {}
        self.root, self._centre = Root(0, 0, 0), (0, 0)
        self._jump, self._collections = _FIRST_JUMP, 0

    def _make_tables(self) -> tuple[RecordTable, RecordTable]:
        target, size = self._layout.design.target, self._layout.size
        spare = 2 * NODES_PER_RESULT * (_LEAST_FUEL + _HEIGHTS * BATCH)
        nodes, leaves = (
            min(MOST_RECORDS, limits.HASHLIFE_BYTES.most // (record + 2 * NUMBER) + spare)
            for record in (NODE_BYTES, size)
        )
        return (
            RecordTable(target, NUMBER << self._program.dims, NODE_BYTES, nodes),
            RecordTable(target, size, size, leaves, LEAF),
        )

    @property
    def size(self) -> int:
        """The bytes in use."""
        return sum(table.size for table in self._store)

    def load(self, tree: Quadtree) -> None:
        """Take a tree as the pattern."""
        layout = self._layout
        tree = tree.resize_leaves(layout.side)
        centre = [at + tree.side // 2 for at in tree.corner]
        if "phase" in layout.design.planes:
            tree = tree.centre_on(*(at & ~1 for at in centre))
        size = sum(map(len, tree.branches)) * (NODE_BYTES + _SLOT_BYTES)
        size += len(tree.leaves) * (layout.size + _SLOT_BYTES)
        limits.HASHLIFE_BYTES.check(2 * size)
        if self.size + size > limits.HASHLIFE_BYTES.most:
            self._frames[:] = 0
            self._store, self._uniform = self._make_tables(), {}
        nodes, leaves = self._store
        numbers = leaves.intern(layout.pack(tree.leaves.astype(f"<u{layout.frames}", copy=False)))
        for level in tree.branches:
            numbers = nodes.intern(numbers[level])
        self.root = Root(int(numbers[-1]), len(tree.branches) - 1, tree.background)
        self._jump = _FIRST_JUMP
        self._centre = tree.corner[0] + tree.side // 2, tree.corner[1] + tree.side // 2

    def export(self) -> Quadtree:
        """The pattern as a tree of its own."""
        root, branches = self.root, []
        numbers = np.array([self._find_uniform(root.height), root.node], np.uint32)
        numbers = numbers[: 1 + (numbers[0] != numbers[1])]
        for _ in range(root.height + 1):
            children = self._get_children(numbers)
            empty = children[0, 0, 0]
            distinct, inverse = np.unique(children ^ empty, return_inverse=True)
            branches.append(inverse.reshape(children.shape).astype(np.int32))
            numbers = distinct ^ empty
        leaves = self._layout.unpack(self._store[1].records[numbers ^ LEAF])
        half = self._layout.side << root.height
        corner = self._centre[0] - half, (self._centre[1] - half) * (self._program.dims - 1)
        return Quadtree(leaves, tuple(reversed(branches)), corner)

    def choose_jump(self, step: int, most: int) -> int:
        """The steps to take next: twice as many as last time, while the budget allows."""
        if step % 2 and "phase" in self._program.planes:
            return 1  # Results are stored for even times.
        return min(most, self._jump)

    def work(self, step: int, steps: int) -> Root | None:
        """Work at a jump from time `step` for a moment, and give the next `root` once done."""
        if self.size > limits.HASHLIFE_BYTES.most:
            self._collect()
        root, is_odd = self._surround(steps), step % 2 * ("phase" in self._program.planes)
        self._shared[[Shared.FUEL, Shared.IS_ODD, Shared.TAG, Shared.NODES, Shared.LEAVES]] = (
            self._make_room(root.height),
            is_odd,
            self._tags.setdefault((steps, is_odd), len(self._tags) + 1),
            *(memory.get_address(table.words) for table in self._store),
        )
        numbers = np.array([root.node, 0], np.uint32)
        shared, first = memory.get_address(self._shared), memory.get_address(numbers)
        self._step(shared, first, 1, root.height, steps, first + NUMBER)
        if self._shared[Shared.FUEL] <= 0:
            return None
        if steps == self._jump:
            self._jump = max(1, 2 * steps >> min(2, self._collections))
        self._collections = 0
        frames = split_frames(np.array(root.background), self._layout.frames)
        later = advance_background(self._program, tuple(frames.tolist()), steps)
        background = int(join_frames(np.array(later, np.uint8)))
        return Root(int(numbers[1]), root.height - 1, background)

    def _surround(self, steps: int) -> Root:
        """A root whose middle half will hold the pattern after some steps, wherever it spreads."""
        dims, nodes = self._program.dims, self._store[0]
        least = ((steps - 1) // self._layout.steps).bit_length() + 1
        if self.root.has_margins and self.root.height >= least:
            return self.root
        middle = slice(None), slice(dims - 1, dims + dims - 1), slice(1, 3)
        root = self.root
        node, height = np.array([root.node], np.uint32), root.height
        margins = 0
        while height - margins > 1 and margins < 2:
            grid = join_squares(self._get_children(self._get_children(node)))
            inner, empty = grid[middle], self._find_uniform(height - margins - 2)
            if np.count_nonzero(grid != empty) != np.count_nonzero(inner != empty):
                break
            node, margins = nodes.intern(inner), margins + 1
        node = np.array([root.node], np.uint32)
        for height in range(root.height, max(least, root.height + 2 - margins)):
            limits.TREE_SIDE.check(self._layout.side << height + 2)
            grid = np.full((1, dims * dims, 4), self._find_uniform(height - 1), np.uint32)
            grid[middle] = self._get_children(node)
            children = nodes.intern(split_squares(grid, 2).reshape(-1, *self._shape))
            node = nodes.intern(children[None])
            self.root = Root(int(node[0]), height + 1, root.background)
        self.root = replace(self.root, has_margins=True)
        return self.root

    def _get_children(self, numbers: np.ndarray) -> np.ndarray:
        rows = self._store[0].records.view(np.uint32)[numbers, : 2**self._program.dims]
        return rows.reshape(*numbers.shape, *self._shape)

    def _find_uniform(self, height: int) -> int:
        """The node that holds only the background. At height -1 it is a leaf."""
        layout, (nodes, leaves), background = self._layout, self._store, self.root.background
        if background not in self._uniform:
            cells = np.full((1, layout.rows, layout.side), background, f"<u{layout.frames}")
            self._uniform[background] = [int(leaves.intern(layout.pack(cells))[0])]
        chain = self._uniform[background]
        while len(chain) < height + 2:
            chain.append(int(nodes.intern(np.full((1, *self._shape), chain[-1], np.uint32))[0]))
        return chain[height + 1]

    def _make_room(self, height: int) -> int:
        """The fuel that the tables can take, for a root of this height."""
        nodes, leaves = self._store
        under_way = (height + 2) * BATCH
        nodes.reserve(NODES_PER_RESULT * (_LEAST_FUEL + under_way))
        leaves.reserve(_LEAST_FUEL + BATCH)
        room = min(nodes.room // NODES_PER_RESULT - under_way, leaves.room - BATCH)
        return min(room, max(_LEAST_FUEL, self._fuel))

    def _collect(self) -> None:
        """Keep the pattern and the nodes that are being stepped, with all that their results need.

        If that frees too little, only those nodes themselves keep their results.
        """
        nodes, leaves = self._store
        words = nodes.records.view(np.uint32)
        columns, under_way = Column.TAG, self._frames[:, PARTS : QUARTERS + 4 * BATCH]
        pinned = np.append(under_way, np.uint32(self.root.node))
        pinned = pinned[(pinned != 0) & (pinned < LEAF)]
        for followed in (columns, Column.MOST):
            kept = self._mark(np.append(pinned, words[pinned, :columns]), words[:, :followed])
            counts = [int(np.count_nonzero(marks)) for marks in kept]
            size = counts[0] * (NODE_BYTES + _SLOT_BYTES)
            size += counts[1] * (self._layout.size + _SLOT_BYTES)
            if 2 * size <= limits.HASHLIFE_BYTES.most:
                break
        limits.HASHLIFE_BYTES.check(size * 4 // 3)
        node_numbers, leaf_numbers = (np.cumsum(marks, dtype=np.uint32) * marks for marks in kept)
        leaf_numbers[kept[1]] |= LEAF
        renumbered = np.concatenate([node_numbers, leaf_numbers])
        records = words[kept[0]]
        for column in records.T[:columns]:
            column[:] = renumbered[np.where(column < LEAF, column, column - (LEAF - len(words)))]
        store = self._make_tables()
        store[0].fill(records.view(np.uint8))
        store[1].fill(leaves.records[kept[1]])
        root = Root(int(renumbered[self.root.node]), self.root.height, self.root.background)
        self._frames[:] = 0
        self._store, self.root, self._uniform = store, root, {}
        self._collections += 1

    def _mark(self, numbers: np.ndarray, links: np.ndarray) -> list[np.ndarray]:
        """Which nodes and which leaves can be reached from some, by each node's row of `links`."""
        nodes, leaves = (np.zeros(len(table.records), bool) for table in self._store)
        while len(numbers):
            leaves[numbers[numbers >= LEAF] ^ LEAF] = True
            numbers = numbers[numbers < LEAF]
            numbers = np.sort(numbers[~nodes[numbers] & (numbers != 0)])
            numbers = numbers[np.diff(numbers, prepend=0) != 0]
            nodes[numbers] = True
            numbers = links[numbers].ravel()
        return [nodes, leaves]


def make_universe(program: Program) -> Universe | None:
    """An empty universe for a deterministic program, unless no leaves suit it."""
    chosen = choose_layout(program, detect_host())
    return Universe(program, *chosen) if chosen else None

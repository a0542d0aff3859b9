"""The nodes and leaves that HashLife has met: trees put in and taken out, and collection."""

import numpy as np

from cadsl.engine.hashlife.leaves import LeafLayout
from cadsl.engine.hashlife.recursion import BATCH, LEAF, NODE_BYTES, NODES_PER_RESULT, NodeField
from cadsl.engine.hashlife.tables import MOST_RECORDS, NUMBER, RecordTable
from cadsl.model import limits
from cadsl.model.cells.quadtree import Quadtree

HEIGHTS = 64
"""More than any tree within the limit on its side has."""

LEAST_FUEL = 1024
"""Fuel that makes a call worth the work of getting back to where the last one stopped."""

_SLOT_BYTES = 8, 16
"""The least and the most that a table's slots take for each record."""


class NodeStore:
    """A table of nodes and one of leaves, which together are to stay within the budget."""

    def __init__(self, layout: LeafLayout) -> None:
        self._layout, self.shape = layout, (layout.design.dims, 2)
        self.nodes = self._make_table(NUMBER << layout.design.dims, NODE_BYTES, flag=0)
        self.leaves = self._make_table(layout.size, layout.size, flag=LEAF)
        self._uniform: dict[int, list[int]] = {}

    def _make_table(self, key_bytes: int, record_bytes: int, flag: int) -> RecordTable:
        most = limits.HASHLIFE_BYTES.most // (record_bytes + _SLOT_BYTES[0])
        spare = 2 * NODES_PER_RESULT * (LEAST_FUEL + HEIGHTS * BATCH)
        capacity = min(MOST_RECORDS, most + spare)
        return RecordTable(self._layout.design.target, key_bytes, record_bytes, capacity, flag)

    @property
    def size(self) -> int:
        """The bytes in use."""
        return self.nodes.size + self.leaves.size

    def estimate_size(self, nodes: int, leaves: int) -> int:
        """The most bytes that so many records would take."""
        records = nodes * NODE_BYTES + leaves * self._layout.size
        return records + (nodes + leaves) * _SLOT_BYTES[1]

    def make_room(self, height: int) -> int:
        """Make room to step a root of this height, and give the fuel that there is room for."""
        under_way = (height + 2) * BATCH
        self.nodes.reserve(NODES_PER_RESULT * (LEAST_FUEL + under_way))
        self.leaves.reserve(LEAST_FUEL + BATCH)
        return min(self.nodes.room // NODES_PER_RESULT - under_way, self.leaves.room - BATCH)

    def get_children(self, numbers: np.ndarray) -> np.ndarray:
        """The children of some nodes, on two more axes."""
        rows = self.nodes.records.view(np.uint32)[numbers, : 2 * self.shape[0]]
        return rows.reshape(*numbers.shape, *self.shape)

    def find_uniform(self, cell: int, height: int) -> int:
        """The node that holds one cell throughout. At height -1 it is a leaf."""
        if cell not in self._uniform:
            square = np.full((1, self._layout.rows, self._layout.side), cell)
            self._uniform[cell] = self._add_leaves(square).tolist()
        chain = self._uniform[cell]
        while len(chain) < height + 2:
            chain += self.nodes.intern(np.full((1, *self.shape), chain[-1], np.uint32)).tolist()
        return chain[height + 1]

    def _add_leaves(self, squares: np.ndarray) -> np.ndarray:
        cells = squares.astype(f"<u{self._layout.frames}", copy=False)
        return self.leaves.intern(self._layout.pack(cells))

    def add_tree(self, tree: Quadtree) -> int:
        """The number of the root of a tree whose leaves have the layout's side."""
        numbers = self._add_leaves(tree.leaves)
        for level in tree.branches:
            numbers = self.nodes.intern(numbers[level])
        return int(numbers[-1])

    def make_tree(self, node: int, height: int, background: int) -> Quadtree:
        """A node as a tree of its own, with its corner at the origin."""
        empty, branches = self.find_uniform(background, height), []
        numbers = np.array([empty] if node == empty else [empty, node], np.uint32)
        for _ in range(height + 1):
            children = self.get_children(numbers)
            empty = children[0, 0, 0]
            distinct, inverse = np.unique(children ^ empty, return_inverse=True)  # Empty is first.
            branches.append(inverse.reshape(children.shape).astype(np.int32))
            numbers = distinct ^ empty
        leaves = self._layout.unpack(self.leaves.records[numbers ^ LEAF])
        return Quadtree(leaves, tuple(reversed(branches)), (0, 0))

    def collect(self, root: int, under_way: np.ndarray) -> tuple["NodeStore", int]:
        """A store of what a root and the nodes being stepped lead to, and the root's number in it.

        Results are followed too. If that fills half the budget, only those nodes keep theirs.
        """
        words = self.nodes.records.view(np.uint32)
        pinned = np.append(under_way[(under_way != 0) & (under_way < LEAF)], np.uint32(root))
        pinned = np.append(pinned, words[pinned, : NodeField.TAG])
        for followed in (NodeField.TAG, NodeField.MOST):
            nodes, leaves = self._mark(pinned, words[:, :followed])
            size = self.estimate_size(int(np.count_nonzero(nodes)), int(np.count_nonzero(leaves)))
            if 2 * size <= limits.HASHLIFE_BYTES.most:
                break
        limits.HASHLIFE_BYTES.check(size * 4 // 3)
        new = np.zeros(len(nodes) + len(leaves), np.uint32)
        new[: len(nodes)][nodes] = np.arange(1, np.count_nonzero(nodes) + 1)
        new[len(nodes) :][leaves] = np.arange(1, np.count_nonzero(leaves) + 1) | LEAF
        store = NodeStore(self._layout)
        store.leaves.copy_records(self.leaves, leaves)
        for records in store.nodes.copy_records(self.nodes, nodes):
            links = records.view(np.uint32)[:, : NodeField.TAG]
            links[:] = new[np.where(links < LEAF, links, links - (LEAF - len(nodes)))]
        return store, int(new[root])

    def _mark(self, numbers: np.ndarray, links: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which nodes and which leaves can be reached from some, by each node's row of `links`."""
        nodes, leaves = np.zeros(len(links), bool), np.zeros(len(self.leaves.records), bool)
        while len(numbers):
            leaves[numbers[numbers >= LEAF] ^ LEAF] = True
            numbers = numbers[(numbers != 0) & (numbers < LEAF)]
            numbers = np.sort(numbers[~nodes[numbers]])
            numbers = numbers[np.diff(numbers, prepend=np.uint32(0)) != 0]
            nodes[numbers] = True
            numbers = links[numbers].ravel()
        return nodes, leaves

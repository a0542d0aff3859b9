"""A pattern in a store of nodes, taken forward in ever longer jumps."""

from dataclasses import dataclass, replace

import numpy as np

from cadsl.engine.background import advance_background, join_frames, split_frames
from cadsl.engine.hashlife.leaves import LeafLayout, choose_layout, step_leaves
from cadsl.engine.hashlife.recursion import BATCH, FRAME, MISSING, NODE_BYTES, Shared, step_branches
from cadsl.engine.hashlife.store import HEIGHTS, LEAST_FUEL, NodeStore
from cadsl.engine.hashlife.tables import NUMBER
from cadsl.engine.native.codegen import jit, memory
from cadsl.engine.native.target import detect_host
from cadsl.model import limits
from cadsl.model.cells.quadtree import Quadtree, join_squares, split_squares
from cadsl.model.program import Program

_CALL_SECONDS, _NODE_SECONDS = 10e-3, 2e-7
"""About how long Python waits for one call, and what a result costs apart from the kernel."""

_QUICK_GROWTH = 8
"""How much longer a jump is than one that took a single call, and so may have been all overhead."""


@dataclass(frozen=True)
class Root:
    """A node that holds the whole pattern, and the cell that lies all around it.

    It `has_margins` if the pattern is known to lie in its middle quarter.
    """

    node: int
    height: int
    background: int
    has_margins: bool = False


class Universe:
    """One pattern at a time under one program. What is learned of nodes outlasts the pattern.

    All roots of a pattern have the same centre, so that their nodes line up.
    """

    def __init__(self, program: Program, layout: LeafLayout, data: np.ndarray) -> None:
        self._program, self._layout, design = program, layout, layout.design
        self._store = NodeStore(layout)
        branches = jit.routine(design.target, step_branches, program.dims)
        leaves = jit.routine(design.target, step_leaves, layout)
        jit.load([branches, leaves, self._store.nodes.routine, self._store.leaves.routine])
        self._step = branches.call
        self._frames = np.zeros((HEIGHTS, FRAME), np.uint32)
        arrays = {
            Shared.FRAMES: self._frames,
            Shared.KEYS: memory.allocate(BATCH * max(layout.size, 5 * NODE_BYTES)),
            Shared.DATA: data,
            Shared.WINDOWS: memory.allocate((len(design.stages) + 3) * layout.buffer_bytes),
        }
        if "phase" in design.planes:
            arrays[Shared.PHASES] = layout.make_phases(program)
        self._alive = arrays, branches, leaves
        self._shared = np.zeros(len(Shared), np.int64)
        self._shared[list(arrays)] = list(map(memory.get_address, arrays.values()))
        self._shared[[Shared.STEP_BRANCHES, Shared.STEP_LEAVES]] = branches.address, leaves.address
        self._shared[Shared.LEAF_STEPS] = layout.steps
        cell_steps = layout.steps * layout.side**program.dims << program.dims
        seconds = _NODE_SECONDS + cell_steps * design.step_seconds
        self._fuel = max(LEAST_FUEL, int(_CALL_SECONDS / seconds))
        self._tags: dict[tuple[int, bool], int] = {}
        self.root, self._centre = Root(0, 0, 0), (0, 0)
        self._jump, self._collections, self._calls = 1, 0, 0

    def load(self, tree: Quadtree, first_jump: int) -> None:
        """Take a tree as the pattern."""
        tree = tree.resize_leaves(self._layout.side)
        if "phase" in self._program.planes:
            tree = tree.centre_on(*(at & ~1 for at in tree.centre))
        size = self._store.estimate_size(sum(map(len, tree.branches)), len(tree.leaves))
        limits.HASHLIFE_BYTES.check(2 * size)
        if self._store.size + size > limits.HASHLIFE_BYTES.most:
            self._frames[:] = 0
            self._store = NodeStore(self._layout)
        self.root = Root(self._store.add_tree(tree), len(tree.branches) - 1, tree.background)
        self._centre, self._jump = tree.centre, first_jump

    def make_tree(self) -> Quadtree:
        """The pattern as a tree of its own."""
        tree = self._store.make_tree(self.root.node, self.root.height, self.root.background)
        return tree.move(*np.subtract(self._centre, tree.centre))

    def choose_jump(self, step: int, most: int) -> int:
        """The steps to take next: more than last time, unless memory ran short in that."""
        return 1 if self._is_out_of_phase(step) else min(most, self._jump)

    def _is_out_of_phase(self, step: int) -> bool:
        """Results that depend on the time are stored for even times, but for single steps."""
        return step % 2 == 1 and "phase" in self._program.planes

    def work(self, step: int, steps: int) -> Root | None:
        """Work at a jump from time `step` for a moment, and give the next `root` once done."""
        if self._store.size > limits.HASHLIFE_BYTES.most:
            self._collect()
        self._add_margins(steps)
        root, store, is_odd = self.root, self._store, self._is_out_of_phase(step)
        self._shared[[Shared.FUEL, Shared.IS_ODD, Shared.TAG, Shared.NODES, Shared.LEAVES]] = (
            min(self._fuel, store.make_room(root.height)),
            is_odd,
            self._tags.setdefault((steps, is_odd), len(self._tags) + 1),
            memory.get_address(store.nodes.words),
            memory.get_address(store.leaves.words),
        )
        numbers = np.array([root.node, 0], np.uint32)
        shared, first = memory.get_address(self._shared), memory.get_address(numbers)
        self._step(shared, first, 1, root.height, steps, first + NUMBER)
        self._calls += 1
        if self._shared[Shared.FUEL] <= 0:
            return None
        if steps == self._jump:
            growth = 2 if self._calls > 1 else _QUICK_GROWTH
            self._jump = max(1, growth * steps >> min(2, self._collections))
        self._collections = self._calls = 0
        frames = split_frames(np.array(root.background), self._layout.frames)
        later = advance_background(self._program, tuple(frames.tolist()), steps)
        return Root(int(numbers[1]), root.height - 1, int(join_frames(later)))

    def _collect(self) -> None:
        store, node = self._store.collect(self.root.node, self._frames[:, :MISSING])
        root, self._frames[:] = replace(self.root, node=node), 0
        self._store, self.root, self._collections = store, root, self._collections + 1

    def _add_margins(self, steps: int) -> None:
        """Grow the root until its middle half is sure to hold the pattern after some steps."""
        root, store = self.root, self._store
        least = ((steps - 1) // self._layout.steps).bit_length() + 1
        if root.has_margins and root.height >= least:
            return
        goal, node = max(least, root.height + 2 - self._count_margins()), np.array([root.node])
        limits.TREE_SIDE.check(self._layout.side << goal + 1)
        for height in range(root.height, goal):
            empty = store.find_uniform(root.background, height - 1)
            grid = np.full((1, self._program.dims**2, 4), empty, np.uint32)
            _get_middle(grid)[:] = store.get_children(node)
            children = store.nodes.intern(split_squares(grid, 2).reshape(-1, *store.shape))
            node = store.nodes.intern(children[None])
        self.root = Root(int(node[0]), goal, root.background, has_margins=True)

    def _count_margins(self) -> int:
        """How often, up to twice, the root could be cut down to its middle half."""
        root, store, node = self.root, self._store, np.array([self.root.node])
        for margins in range(2):
            if root.height - margins < 2:
                return margins
            grid = join_squares(store.get_children(store.get_children(node)))
            is_live = grid != store.find_uniform(root.background, root.height - margins - 2)
            if is_live.sum() != _get_middle(is_live).sum():
                return margins
            node = store.nodes.intern(_get_middle(grid))
        return 2


def _get_middle(grid: np.ndarray) -> np.ndarray:
    """The middle half of some grandchildren, of which a line has one row."""
    return grid[:, 1:3, 1:3] if grid.shape[1] > 1 else grid[:, :, 1:3]


def make_universe(program: Program) -> Universe | None:
    """An empty universe for a deterministic program, unless no leaves suit it."""
    chosen = choose_layout(program, detect_host())
    return Universe(program, *chosen) if chosen else None

"""Designs: all that schedules need to know of a program. Rules of one family share one."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from cadsl.engine.native.layout import TileLayout
from cadsl.engine.native.lowering.graph import Kernel, RunningSum, put_in_walk_order
from cadsl.engine.native.lowering.totals import RUNNING_SUM_COST
from cadsl.engine.native.target import Target
from cadsl.model.grid import Edge, list_edge_indices
from cadsl.model.neighborhood import Offset, find_reach, make_offset
from cadsl.model.program import Program

_INSTRUCTION_SECONDS = 0.1e-9
"""What one vector instruction takes on a recent core, where several run at once."""

_ROUTINE_SECONDS, _NODE_SECONDS = 3e-3, 100e-6
"""What LLVM takes for a kernel, and for each of its nodes."""

_STORE_COST, _DRAW_COST, _PACKING_COST = 4, 48, 6
"""In instructions for each vector: writing it, its random numbers, and packing a plane."""


class StageDesign(NamedTuple):
    """A stage's kernel, its reach in walk order, and where its tables start in the data."""

    kernel: Kernel
    reach: Offset
    data: int


@dataclass(frozen=True, eq=False)
class Design:
    """Kernels, and in walk order the edges with the index that lies past each fixed one."""

    stages: tuple[StageDesign, ...]
    dims: int
    edges: tuple[Edge, ...]
    fills: Offset

    @cached_property
    def target(self) -> Target:
        """The processor that the kernels are for."""
        return self.stages[0].kernel.target

    @cached_property
    def per_byte(self) -> int:
        """The cells in a byte of a plane."""
        return 8 if self.stages[0].kernel.is_packed else 1

    @cached_property
    def planes(self) -> frozenset[str | RunningSum]:
        """The planes that some kernel reads."""
        return frozenset(plane for stage in self.stages for plane in stage.kernel.planes)

    def depth(self, plane: str) -> int:
        """The number of planes in memory that hold a named plane: one, or one for each bit."""
        kernels = [stage.kernel for stage in self.stages]
        if plane in ("state", "previous"):
            return len(kernels[0].outputs)
        reads = (node.detail for kernel in kernels for node in kernel.nodes if node.op == "read")
        return 1 + max(read.bit for read in reads if read.plane == plane)

    def encode_mask(self, chosen: np.ndarray) -> np.ndarray:
        """The bytes of a plane in which all bits of the chosen cells are set."""
        if self.per_byte == 8:
            return np.packbits(chosen, bitorder="little")
        return chosen * np.uint8(0xFF)

    @cached_property
    def halo(self) -> Offset:
        """How far any stage looks."""
        return find_reach(stage.reach for stage in self.stages)

    @cached_property
    def reach(self) -> Offset:
        """How far an influence travels in one step."""
        return make_offset(*map(sum, zip(*(stage.reach for stage in self.stages), strict=True)))

    @cached_property
    def run_up(self) -> int:
        """The most rows by which a kernel starts early."""
        return max(stage.kernel.run_up.rows for stage in self.stages)

    def layout(self, size: Offset, samples: int) -> TileLayout:
        """How a tile of this size lies in memory."""
        return TileLayout(size, self.halo, samples, self.per_byte, self.target.vector, self.run_up)

    def ghosts(self, steps: int) -> Offset:
        """The cells to compute around a tile so that its own are right after some steps."""
        pairs = zip(self.reach, self.stages[0].reach, strict=True)
        return make_offset(*(steps * whole - first for whole, first in pairs))

    @cached_property
    def footprint(self) -> float:
        """The bytes of scratch memory that a step touches for each cell."""
        named = ["state", "state", *(self.planes & {"previous", "allocation", "phase"})]
        sums = sum(plane.bits / 8 for plane in self.planes if isinstance(plane, RunningSum))
        return sum(self.depth(str(plane)) for plane in named) / self.per_byte + sums

    @cached_property
    def step_seconds(self) -> float:
        """An estimate of one step of one cell."""
        cost = 0.0
        for kernel, _, _ in self.stages:
            cost += kernel.cost + _STORE_COST * len(kernel.outputs)
            cost += _DRAW_COST * ("random" in kernel.planes)
            sums = [plane for plane in kernel.planes if isinstance(plane, RunningSum)]
            cost += sum(RUNNING_SUM_COST * plane.bits / 8 for plane in sums)
        return cost * _INSTRUCTION_SECONDS / (self.target.vector * self.per_byte)

    @cached_property
    def compile_seconds(self) -> float:
        """An estimate of compiling the kernels."""
        nodes = (len(stage.kernel.nodes) for stage in self.stages)
        return sum(_ROUTINE_SECONDS + count * _NODE_SECONDS for count in nodes)

    @cached_property
    def packing_seconds(self) -> float:
        """An estimate of packing or unpacking one cell."""
        cost = _PACKING_COST * self.depth("state") if self.per_byte == 8 else 0
        return cost * _INSTRUCTION_SECONDS / self.target.vector


_shared = lru_cache(maxsize=512)(Design)


def build_design(program: Program, stages: list[tuple[Kernel, bytes]]) -> tuple[Design, bytes]:
    """The design of a program with these kernels and tables, and all the tables together."""
    dims, data, designs = program.dims, b"", []
    for stage, (kernel, tables) in zip(program.stages, stages, strict=True):
        designs.append(StageDesign(kernel, put_in_walk_order(stage.reach, dims), len(data)))
        data += tables
    given = [*program.edges, Edge(), Edge()]
    edges = tuple(given[axis] for axis in put_in_walk_order(range(3), dims))
    fills = make_offset(*list_edge_indices(edges, program.states))
    return _shared(tuple(designs), dims, edges, fills), data

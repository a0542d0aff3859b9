"""The passes of a layered program as layers of a network.

Each plane is the output of some layer, and a pass puts new layers in the place of those that it
writes. Real numbers are computed in float64 and stored in float32, as the reference does.
"""

from collections.abc import Mapping
from math import prod

import numpy as np

from cadsl.cnn.graph.layers import (
    Boundary,
    Convolution,
    DistanceTransform,
    GridPool,
    NetworkLayer,
    Position,
    Shift,
    SinglePrecision,
    choose_dtype,
    make_constant,
    make_operation,
)
from cadsl.cnn.lowering.arithmetic import descend_diagram
from cadsl.cnn.lowering.encoder import FACTOR_BITS, SUM_BITS, survives_rounding
from cadsl.cnn.lowering.expressions import guard_operations
from cadsl.model import limits
from cadsl.model.core.decision import split_convolution
from cadsl.model.core.evaluate import REAL, Bounds, find_bounds
from cadsl.model.expr import (
    Apply,
    Const,
    Convolve,
    Coordinate,
    Expr,
    Read,
    Table,
    rewrite,
)
from cadsl.model.layered.passes import FAR, Assign, Gather, Writes
from cadsl.model.neighborhood import CENTRE, Offset, find_reach
from cadsl.model.program import Program

_DOUBLE_BITS = 53


def build_passes(
    program: Program, planes: Mapping[str, NetworkLayer], leaves: Mapping[Expr, NetworkLayer]
) -> dict[str, NetworkLayer]:
    """The planes after a step, given those before it and the `leaves`: each draw, and the time.

    The first of `planes` gives the grid its shape. One that is left out is 0 everywhere.
    """
    assert program.procedure is not None
    builder = _PassBuilder(program, planes, leaves)
    for one in program.procedure.passes:
        if isinstance(one, Assign):
            builder.assign(one.writes)
        else:
            assert isinstance(one, Gather)
            builder.gather(one)
    return builder.planes


class _PassBuilder:
    """The layer that holds each plane, as the passes so far have left it."""

    def __init__(
        self,
        program: Program,
        planes: Mapping[str, NetworkLayer],
        leaves: Mapping[Expr, NetworkLayer],
    ) -> None:
        assert program.procedure is not None
        self.buffers, self.edges = program.procedure.buffers, program.edges
        frame = next(iter(planes.values()))
        self.positions = [Position("position", (frame,), -2 - i) for i in range(program.dims)]
        # Real zeros come from the frame, so that no compiler can tell that they are constant.
        sources = {"int32": self.positions[0], "int64": self.positions[0], "float64": frame}
        self._zeros = {key: make_operation("*", x, 0, dtype=key) for key, x in sources.items()}
        self.leaves = dict(leaves)
        self._padded: dict[object, NetworkLayer] = {}
        blank = self._spread(make_constant(0), "int32")
        self.planes = {name: planes.get(name, blank) for name in self.buffers}

    def assign(self, writes: Writes) -> None:
        """Add the layers of an `Assign`."""
        roots = [guard_operations(root) for root in rewrite([v for _, v in writes], _split_sum)]
        bounds = find_bounds(roots)
        reaches: dict[str, Offset] = {}
        for read in (node for node in bounds if isinstance(node, Read)):
            reaches[read.plane] = find_reach([reaches.get(read.plane, CENTRE), read.offset])
        layers: dict[Expr, NetworkLayer] = {}
        planes: dict[tuple[Expr, str], NetworkLayer] = {}

        def fill_grid(node: Expr, dtype: str) -> NetworkLayer:
            """A node's layer, with a constant spread over the grid."""
            if isinstance(node, Const) and (node, dtype) not in planes:
                planes[node, dtype] = self._spread(layers[node], dtype)
            return planes.get((node, dtype), layers[node])

        for node in bounds:
            match node:
                case Const(value):
                    layers[node] = make_constant(value)
                case Apply(op, args):
                    dtype = _choose_operation_dtype(node, bounds)
                    # Libraries cut a plain number to 32 bits, and divide by its reciprocal.
                    is_plain = dtype == "int32" and not all(isinstance(a, Const) for a in args)
                    inputs = (layers[a] if is_plain else fill_grid(a, dtype) for a in args)
                    layers[node] = make_operation(op, *inputs, dtype=dtype)
                case Table(levels, diagram):
                    indices = [fill_grid(level, "int32") for level in levels]
                    layers[node] = descend_diagram(diagram, indices, "table")
                case Read(plane, _, place):
                    layers[node] = self._shift(plane, place, reaches[plane])
                case Convolve():
                    layers[node] = self._convolve(node, bounds[node])
                case Coordinate("x" | "y" | "z" as axis):
                    layers[node] = self.positions["xyz".index(axis)]
                case _:
                    layers[node] = self.leaves[node]
        for (name, _), root in zip(writes, roots, strict=True):
            new, layer = fill_grid(root, choose_dtype(bounds[root])), self.buffers[name].layer
            is_real = layer is not None and layer.bounds is None
            self.planes[name] = SinglePrecision("store", (new,)) if is_real else new

    def gather(self, how: Gather) -> None:
        """Add the layers of a `Gather`."""
        source, dtype = self.planes[how.source], self._choose_plane_dtype(how.source)
        if how.op == "distance":
            new = make_operation("if", source, 0, FAR)
            for position, edge in zip(self.positions, self.edges, strict=True):
                new = DistanceTransform("distance", (new,), position.axis, edge.kind == "periodic")
        elif how.op == "argmax":
            new = make_operation("==", source, _pool("max", source, dtype), dtype=dtype)
            for position in reversed(self.positions):
                places = make_operation("if", new, position, FAR)
                new = make_operation("==", places, _pool("min", places, "int32"))
        else:
            dtype = self._choose_plane_dtype(how.target)
            new = self._spread(_pool(how.op.replace("total", "sum"), source, dtype), dtype)
        self.planes[how.target] = new

    def _choose_plane_dtype(self, plane: str) -> str:
        return choose_dtype(self.buffers[plane].bounds or REAL)

    def _spread(self, value: NetworkLayer, dtype: str) -> NetworkLayer:
        """One number for a sample, or for all, at each cell."""
        return make_operation("+", self._zeros[dtype], value, dtype=dtype)

    def _pad(self, plane: str, reach: Offset) -> NetworkLayer:
        layer, fill = self.planes[plane], self.buffers[plane].fills
        if reach == CENTRE:
            return layer
        dtype = self._choose_plane_dtype(plane)
        padded = Boundary("boundary", (layer,), reach, self.edges, fill, dtype)
        return self._padded.setdefault((layer, reach, fill), padded)

    def _shift(self, plane: str, place: Offset, reach: Offset) -> NetworkLayer:
        if place == CENTRE:
            return self.planes[plane]
        margins = [(r + d, r - d) for r, d, _ in zip(reach, place, self.edges, strict=False)]
        return Shift("shift", (self._pad(plane, reach),), tuple(reversed(margins)))

    def _convolve(self, node: Convolve, bounds: Bounds) -> NetworkLayer:
        """A convolution, in float32 only where no accelerator's rounding could spoil it."""
        cells = node.neighborhood
        reach = cells.reach[: len(self.edges)]
        window = [2 * r + 1 for r in reversed(reach)]
        limits.NETWORK_WEIGHTS.check(prod(window))
        kernel = np.zeros((*window, 1, 1))
        for place, weight in cells.weights.items():
            kernel[tuple(r + d for r, d in zip(reach, place, strict=False))[::-1]] = weight
        is_short = max(map(abs, node.bounds or REAL)) <= 1 << FACTOR_BITS
        if is_short and _fits_sum(node, SUM_BITS) and survives_rounding(kernel):
            kernel = kernel.astype(np.float32)
        source, whole = self._pad(node.plane, cells.reach), None if bounds == REAL else bounds
        return Convolution("convolution", (source,), kernel, np.zeros(1, kernel.dtype), whole)


def _pool(op: str, source: NetworkLayer, dtype: str) -> NetworkLayer:
    return GridPool(f"grid_{op}", (source,), op, dtype)


def _choose_operation_dtype(node: Apply, bounds: Mapping[Expr, Bounds]) -> str:
    """A type that holds the result and the operands. A condition is tested in its own type."""
    if node.op == "threshold":
        return "float64"
    operands = node.args[1:] if node.op == "if" else node.args
    return choose_dtype(bounds[node], *(bounds[operand] for operand in operands))


def _fits_sum(node: Convolve, bits: int) -> bool:
    """Whether a convolution is whole, and every partial sum has at most so many bits."""
    if node.bounds is None or node.neighborhood.is_real:
        return False
    negative, positive = node.neighborhood.weight_range
    return max(map(abs, node.bounds)) * (positive - negative) <= 1 << bits


def _split_sum(node: Expr) -> Expr:
    """A whole convolution that is too large even for float64, as a sum of its cells."""
    if not isinstance(node, Convolve) or find_bounds([node])[node] == REAL:
        return node
    return node if _fits_sum(node, _DOUBLE_BITS) else split_convolution(node)

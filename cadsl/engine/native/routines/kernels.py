"""The routines that depend on the rule: its kernel's loop over rows, and its running sums."""

from functools import partial

from cadsl.engine.native.codegen.assembler import WORD, Function, Value
from cadsl.engine.native.codegen.instructions import Access, Instructions, load_shifted_bits
from cadsl.engine.native.lowering.graph import Kernel, Ref, RunningSum
from cadsl.engine.native.routines.runner import Callee
from cadsl.engine.native.target import Target


def step_rows(kernel: Kernel) -> Function:
    """Apply a kernel to rows of a tile.

    Arguments: the rows to write, the kernel's data, an operand for each of `kernel.planes`, and
    in bytes the part of a row to compute, a line, and the distance between planes of bits.
    """
    return _RowLoop(kernel).write()


class _RowLoop:
    """Places are offsets from the first row, in a plane whose cells take a byte or less."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.callee = kernel, Callee()
        (self.new, self.pitch), (data, _) = self.callee.operand(), self.callee.operand()
        self.planes = {plane: self.callee.operand()[0] for plane in kernel.planes}
        self.width, self.line, self.apart = self.callee.take(3)
        self.lanes = kernel.target.vector // 8 if kernel.is_packed else kernel.target.vector
        self.instructions = Instructions(self.callee.code, kernel.target, self.lanes, data)

    def write(self) -> Function:
        code, vector = self.callee.code, self.kernel.target.vector
        end = self.callee.rows * self.pitch
        if self.kernel.walk.kept:
            with code.loop(0, self.width, vector) as column:
                self._walk_down(column.index, end)
            return code
        with (
            code.loop(0, end, self.pitch) as row,
            code.loop(row.index, row.index + self.width, vector) as column,
        ):
            self._finish(column.index, self.kernel.walk.computed, {})
        return code

    def _walk_down(self, top: Value, end: Value) -> None:
        """One column of vectors. It starts some rows early, with only what is to be kept."""
        code, nodes = self.callee.code, self.kernel.nodes
        walk, run_up = self.kernel.walk, self.kernel.run_up
        with code.loop(top - self.pitch * run_up.rows, end, self.pitch) as row:
            kept = {
                ref: row.variable(code.constant(0, nodes[ref.node].bits, self.lanes))
                for ref in walk.kept
            }
            values = dict(kept)
            self._compute(row.index, run_up.computed, values)
            for (node, shift), variable in kept.items():
                row.next[variable] = values[Ref(node, shift + 1)]
            with code.when(row.index.compare("sge", 0)):
                self._finish(row.index, [r for r in walk.computed if r not in values], values)

    def _finish(self, at: Value, refs: list[Ref], values: dict[Ref, Value]) -> None:
        self._compute(at, refs, values)
        for bit, output in enumerate(self.kernel.outputs):
            (self.new + self.apart * bit + at).store(values[output])

    def _compute(self, at: Value, refs: list[Ref], values: dict[Ref, Value]) -> None:
        self.instructions.compute(self.kernel.nodes, refs, partial(self._read, at), values)

    def _read(self, at: Value, access: Access) -> Value:
        plane, bits, dx, line, row, bit = access
        away = self.pitch * row + self.line * line
        if not self.kernel.is_packed:
            size = bits // 8
            return (self.planes[plane] + away * size + at * size + dx * size).load(bits, self.lanes)
        assert isinstance(dx, int)
        word = self.planes[plane] + self.apart * bit + away + at + dx // 64 * WORD
        return (
            load_shifted_bits(word, dx % 64, self.lanes) if dx % 64 else word.load(64, self.lanes)
        )


def fill_running_sums(sums: RunningSum, target: Target) -> Function:
    """Fill a plane of running sums, which wrap around and run on from one row to the next.

    Arguments: the sums, the cells, the kernel's data, and the number of cells.
    """
    callee = Callee()
    code, size = callee.code, sums.bits // 8
    (to, pitch), (cells, _), (data, _) = callee.operand(), callee.operand(), callee.operand()
    (count,) = callee.take(1)
    instructions = Instructions(code, target, target.vector, data)
    lanes = target.vector // size
    with code.loop(0, count, target.vector) as loop:
        indices = (cells + loop.index).load(8, target.vector)
        scores = instructions.score(indices, sums.scores, sums.bits)
        before = carried = loop.variable(code.constant(0, sums.bits, lanes))
        for first in range(0, target.vector, lanes):
            at = to + loop.index * size + first * size
            part = _compute_prefix_sums(scores.shuffle(range(first, first + lanes)))
            along = part + before
            at.store(along + (at - pitch).load(sums.bits, lanes) if sums.order == 2 else along)
            before += part.shuffle([lanes - 1] * lanes)
        loop.next[carried] = before
    return code


def _compute_prefix_sums(vector: Value) -> Value:
    """Each lane plus those before it. The upper half of each group adds the lower half's last."""
    lanes, half = vector.lanes, 1
    while half < lanes:
        vector += vector.shuffle(i // half * half - 1 if i & half else lanes for i in range(lanes))
        half *= 2
    return vector

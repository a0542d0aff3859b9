"""Building a procedure: its planes, and passes over expressions in their final form."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import replace
from math import prod

import numpy as np

from cadsl.model import limits
from cadsl.model.automaton import Automaton
from cadsl.model.core.decision import tabulate_over_terms
from cadsl.model.core.evaluate import COMPARISONS, REAL, Bounds, evaluate, find_bounds
from cadsl.model.core.ratios import to_exact_core
from cadsl.model.core.reduction import (
    expand_counts,
    fold,
    fold_node,
    list_cell_terms,
    scale,
    select_value,
    test_all,
    to_core,
)
from cadsl.model.diagram import Diagram
from cadsl.model.expr import (
    AXES,
    Apply,
    Cell,
    Const,
    Convolve,
    Coordinate,
    Count,
    Draw,
    Expr,
    Match,
    Read,
    Sum,
    Table,
    Total,
    apply,
    chain,
    rewrite,
    walk,
)
from cadsl.model.grid import list_edge_indices
from cadsl.model.layer import LARGEST_REAL
from cadsl.model.layered.passes import (
    ALLOCATION,
    PREVIOUS_STATE,
    STATE,
    Assign,
    Buffer,
    Gather,
    Gathering,
    Pass,
    Procedure,
    Writes,
)
from cadsl.model.neighborhood import (
    CENTRE,
    Neighborhood,
    Offset,
    add_offsets,
    make_offset,
    negate_offset,
)

FEW_CELLS = 26
"""Up to Moore's neighborhood in 3-D, cells are read one by one rather than convolved."""

_FEW_CELLS_IN_PLACE = 128
"""The same in a sweep, where a move's choices share single reads but not sums."""
_LARGEST_TABLE = 1 << 14
"""Real arithmetic on whole numbers is tabulated if the table stays within a processor's cache."""

_ROUNDING_FREE = ("min", "max", "abs", "neg")
"""Operations that give a float32 for float32s."""

_FIRST_STREAM = 1 << 10
"""Lower streams belong to the stages, two to each."""


class Builder:
    """The planes and passes so far.

    While `in_place` is set, expressions are for a sweep, in which the planes change under way: so
    nothing that reads them may be worked out beforehand. `shiftable` has the form in which
    neighbors read each written expression.
    """

    def __init__(self, automaton: Automaton, first_stream: int = _FIRST_STREAM) -> None:
        self.states, self.edges = automaton.states, automaton.grid.edges
        self.dims, self.layers = automaton.grid.dims, automaton.layers
        self.in_place = False
        self.passes: list[Pass] = []
        indices = (0, len(self.states.labels) - 1)
        walls = list_edge_indices(self.edges, self.states)
        buffers = [
            Buffer(STATE, indices, walls),
            Buffer(PREVIOUS_STATE, indices, walls),
            Buffer(ALLOCATION, (0, max(len(automaton.rules) - 1, 0)), (0,) * self.dims),
            *(Buffer(one.name, one.bounds, (one.rest,) * self.dims, one) for one in self.layers),
        ]
        self.buffers = {buffer.name: buffer for buffer in buffers}
        self.shiftable: dict[Expr, Expr] = {}
        self._spent: Counter[limits.Limit] = Counter()
        self._stored: dict[object, Read] = {}
        self._scores: dict[str, Expr] = {}
        self._streams: dict[object, int] = {}
        self._next_stream = first_stream

    @property
    def stored(self) -> list[Expr]:
        """The core expressions that scratch planes now hold."""
        return [key for key in self._stored if isinstance(key, Expr)]

    def finish(self) -> Procedure:
        """The procedure that has been built."""
        return Procedure(self.buffers, tuple(self.passes))

    def read(self, plane: str, place: Offset = CENTRE) -> Read:
        """A plane's value at an offset."""
        return Read(plane, self.buffers[plane].bounds, place)

    def draw(self, purpose: object) -> Draw:
        """A random number for each cell, the same for the same purpose within one rule."""
        if purpose not in self._streams:
            self._streams[purpose] = self._next_stream
            self._next_stream += 1
        return Draw(self._streams[purpose])

    def draw_priority(self, purpose: str, takes_part: Expr) -> Expr:
        """A random number above 0 that fits a signed 32-bit integer, or 0 for other cells."""
        return fold("if", takes_part, fold("+", fold("//", self.draw(purpose), 4), 1), 0)

    def begin_rule(self, in_place: bool) -> None:
        """Start on a rule, which has its own random numbers."""
        self.in_place = in_place
        self._streams.clear()
        self._spent.clear()
        self.shiftable.clear()

    def spend(self, limit: limits.Limit, amount: int) -> None:
        """Count work against a limit for the whole rule, since nesting multiplies it."""
        self._spent[limit] += amount
        limit.check(self._spent[limit])

    def commit(self, update: Pass) -> None:
        """Add a pass that changes the cells, after which all scratch is stale."""
        self.passes.append(update)
        self._stored.clear()
        self._scores.clear()
        self.shiftable.clear()

    def to_core(self, expr: Expr) -> Expr:
        """The core form of an expression that `unfold` has been through."""
        cores = to_exact_core([expr], self.states, self.dims)
        has_reals = any(layer.bounds is None for layer in self.layers)
        return (rewrite(cores, self._round_threshold) if has_reals else cores)[0]

    def _round_threshold(self, node: Expr) -> Expr:
        """A real layer's comparison with a constant, in float32: a stored 0.7 is not below 0.7."""
        if not isinstance(node, Apply) or node.op not in COMPARISONS:
            return node
        if not any(isinstance(arg, Const) for arg in node.args):
            return node
        names = {layer.name for layer in self.layers if layer.bounds is None}
        compared = walk(arg for arg in node.args if not isinstance(arg, Const))
        if not compared or not all(
            n.plane in names if isinstance(n, Read) else getattr(n, "op", None) in _ROUNDING_FREE
            for n in compared
        ):
            return node
        return node.with_children(
            [
                Const(float(np.float32(arg.value)))
                if isinstance(arg, Const) and abs(arg.value) <= LARGEST_REAL
                else arg
                for arg in node.args
            ]
        )

    def prepare(self, values: Mapping[str, Expr]) -> Writes:
        """Core expressions in their final form, as writes."""
        return tuple(zip(values, self.finalize(list(values.values())), strict=True))

    def finalize(self, roots: Sequence[Expr]) -> list[Expr]:
        """Core expressions with only the nodes that back ends know."""
        tabulated = _tabulate_reals(expand_counts(rewrite(roots, self._spell_count), self.states))
        return rewrite(tabulated, lambda n: self._read_total(n) if isinstance(n, Total) else n)

    def store(self, *cores: Expr) -> list[Read]:
        """Scratch planes that hold core expressions, filled by one pass."""
        fresh = [core for core in dict.fromkeys(cores) if core not in self._stored]
        values = self.finalize(fresh)
        bounds = find_bounds(values)
        for core, value in zip(fresh, values, strict=True):
            whole = None if bounds[value] == REAL else bounds[value]
            self._stored[core] = self._add_scratch(whole, self._compute_fills(value))
        if fresh:
            names = (self._stored[core].plane for core in fresh)
            self.passes.append(Assign(tuple(zip(names, values, strict=True))))
        return [self._stored[core] for core in cores]

    def gather(
        self,
        op: Gathering,
        core: Expr,
        bounds: tuple[int, int] | None,
        offsets: tuple[Offset, ...] = (),
    ) -> Read:
        """The scratch plane of a `Gather` over a core expression."""
        key = (op, core, offsets)
        if key not in self._stored:
            (source,) = self.store(core)
            uniform = op not in ("argmax", "distance")
            fill = bounds[1] if bounds and op == "distance" else 0
            self._stored[key] = self._add_scratch(bounds, (fill,) * self.dims, uniform)
            self.passes.append(Gather(self._stored[key].plane, op, source.plane, offsets))
        return self._stored[key]

    def can_store(self, core: Expr) -> bool:
        """Whether a neighbor may read an expression from scratch rather than work it out."""
        is_torus = all(edge.kind == "periodic" for edge in self.edges)
        return not self.in_place and (is_torus or self._is_local(core))

    def shift(self, expr: Expr, by: Offset) -> Expr:
        """An expression, written or core, as the cell at an offset would compute it."""

        def move(node: Expr) -> Expr:
            match node:
                case Read(plane) if self.buffers[plane].uniform:
                    return node
                case Read() if node is self.read(ALLOCATION):
                    return self._shift_unfilled(node, by)
                case Read(offset=place) | Cell(offset=place):
                    limits.RADIUS.check(max(map(abs, add_offsets(place, by))))
                    return replace(node, offset=add_offsets(place, by))
                case Total() | Count() | Sum() | Convolve():
                    return replace(node, neighborhood=node.neighborhood.shift(by))
                case Match():
                    return self.shift(to_core([node], self.states, self.dims)[0], by)
                case Draw():
                    return self._shift_unfilled(node, by)
                case Coordinate("x" | "y" | "z"):
                    return self._shift_coordinate(node, by)
            return node

        return expr if by == CENTRE else rewrite([expr], move)[0]

    def test_on_grid(self, place: Offset) -> Expr:
        """Whether an offset leads to a cell of the grid, and not through a wall."""
        tests = []
        for axis, edge, step in zip(AXES, self.edges, place, strict=False):
            if step and edge.kind != "periodic":
                (here,) = self.store(axis)
                tests.append(apply("==", replace(here, offset=place), apply("+", here, step)))
        return test_all(tests)

    def _shift_coordinate(self, axis: Coordinate, by: Offset) -> Expr:
        """A coordinate of the cell at an offset. Past a fixed edge, the counting goes on."""
        index = AXES.index(axis)
        if not by[index] or index >= self.dims:
            return axis
        if self.edges[index].kind == "fixed":
            return apply("+", axis, by[index])
        return replace(self.store(axis)[0], offset=_keep_axis(by, index))

    def _shift_unfilled(self, node: Draw | Read, by: Offset) -> Expr:
        """The draw or the rule of the cell at an offset, for which no fill will do.

        Past a fixed edge, a cell has the rule of the one on the edge, and a stream of its own.
        """
        if by == CENTRE:
            return node
        shifted: Expr = replace(self.store(node)[0] if isinstance(node, Draw) else node, offset=by)
        for axis, edge in enumerate(self.edges):
            if by[axis] and edge.kind == "fixed":
                across = _keep_axis(by, axis)
                source = self.draw((node, across)) if isinstance(node, Draw) else node
                beyond = self._shift_unfilled(source, add_offsets(by, negate_offset(across)))
                shifted = apply("if", self.test_on_grid(across), shifted, beyond)
        return shifted

    def _add_scratch(
        self, bounds: tuple[int, int] | None, fills: tuple[int | float, ...], uniform: bool = False
    ) -> Read:
        name = f"@{len(self.buffers)}"
        if bounds is not None:
            bounds = min(bounds[0], *map(int, fills)), max(bounds[1], *map(int, fills))
        self.buffers[name] = Buffer(name, bounds, fills, uniform=uniform)
        return self.read(name)

    def _compute_fills(self, value: Expr) -> tuple[int | float, ...]:
        """What an expression comes to past each fixed edge; 0 if it looks beyond its own cell."""
        if not self._is_local(value):
            return (0,) * self.dims
        (fills,) = evaluate([value], lambda read: np.array(self.buffers[read.plane].fills))
        return tuple(np.broadcast_to(fills, self.dims).tolist())

    def _spell_count(self, node: Expr) -> Expr:
        """A count of one varying state among few cells, as a comparison with each of them."""
        if not isinstance(node, Count) or len(node.states) > 1 or self.states.outside is not None:
            return node
        is_small = node.neighborhood.size <= FEW_CELLS
        return chain("+", list_cell_terms(node, self.states)) if is_small else node

    def _read_total(self, total: Total) -> Expr:
        plane, cells = STATE if total.plane == "state" else PREVIOUS_STATE, total.neighborhood

        def score(place: Offset) -> Expr:
            index = self.read(plane, place)
            if len(total.scores) > 2 and sum(total.scores) == 1 == max(total.scores):
                return fold("==", index, total.scores.index(1))
            return select_value(index, total.scores)

        if cells.size <= (_FEW_CELLS_IN_PLACE if self.in_place else FEW_CELLS):
            return chain("+", (scale(score(p), weight) for p, weight in cells.weights.items()))
        summed = self.convolve(score(CENTRE), cells)
        if self.in_place and summed.plane != plane and plane == STATE:
            self._scores[summed.plane] = score(CENTRE)
        return summed

    def add_scores(self, writes: Writes) -> Writes:
        """A sweep's writes, with those that keep its planes of scores in step with the states."""
        old, new = self.read(STATE), dict(writes).get(STATE)
        scores = rewrite(list(self._scores.values()), lambda n: new if new and n is old else n)
        return (*writes, *zip(self._scores, scores, strict=True)) if new else writes

    def convolve(self, core: Expr, cells: Neighborhood) -> Convolve:
        """The weighted sum of a plane, or of an expression that `can_store` allows."""
        read = core if isinstance(core, Read) and self.is_plane(core) else self.store(core)[0]
        return Convolve(read.plane, read.bounds, cells)

    def is_plane(self, core: Expr) -> bool:
        """Whether an expression is just the cell's own value in a plane."""
        return isinstance(core, Read) and self._is_local(core)

    def _is_local(self, core: Expr) -> bool:
        """Whether an expression depends on nothing but the planes at its own cell."""
        return all(
            isinstance(n, Const | Apply | Table)
            or (isinstance(n, Read) and n.offset == CENTRE and not self.buffers[n.plane].uniform)
            or (isinstance(n, Total) and n.neighborhood.reach == CENTRE)
            for n in walk([core])
        )


def _keep_axis(place: Offset, axis: int) -> Offset:
    return make_offset(*(part * (i == axis) for i, part in enumerate(place)))


def _tabulate_reals(roots: Sequence[Expr]) -> list[Expr]:
    """Whole results of real arithmetic on few whole numbers as tables, which are exact anywhere."""
    bounds = find_bounds(roots)
    wholes = {node for node in bounds if bounds[node] != REAL}
    new: dict[Expr, Expr] = {}
    for node in bounds:
        new[node] = node.with_children([new[child] for child in node.children])
        if node not in wholes or wholes.issuperset(node.children):
            continue
        if found := tabulate_over_wholes(node, bounds, wholes, new.__getitem__):
            index, table = found
            new[node] = fold_node(Table((index,), Diagram([table[None]])))
    return [new[root] for root in roots]


def tabulate_over_wholes(
    node: Expr, bounds: Mapping[Expr, Bounds], wholes: Set[Expr], spell: Callable[[Expr], Expr]
) -> tuple[Expr, np.ndarray] | None:
    """An index and a table of a node's values, if these depend on few whole numbers alone.

    `wholes` are the nodes that are not real, and `spell` gives each as the index is to read it.
    """
    leaves = [n for n in walk(node.children, wholes) if n in wholes or not n.children]
    inputs = [leaf for leaf in leaves if not isinstance(leaf, Const)]
    if not inputs or not wholes >= set(inputs):
        return None
    sizes = [bounds[leaf][1] - bounds[leaf][0] + 1 for leaf in inputs]
    if prod(sizes) > _LARGEST_TABLE:
        return None
    table = tabulate_over_terms(node, {leaf: bounds[leaf] for leaf in inputs})[1].ravel()
    terms = (
        scale(fold("-", spell(leaf), bounds[leaf][0]), prod(sizes[i + 1 :]))
        for i, leaf in enumerate(inputs)
    )
    return chain("+", terms), table

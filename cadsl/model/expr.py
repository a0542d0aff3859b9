"""Expressions over a cell's surroundings.

Nodes are interned: equal expressions are one object, so comparing and hashing take constant time
and a `let` used many times is visited once. Traverse them with `walk` and `rewrite`, which do
not recurse.

Rules keep their expressions as written, for the printer. `model/core/` reduces them to the
few kinds that back ends meet: `Const`, `Total`, `Apply`, `Table`, `Coordinate`, and `Count` of a
state that varies. For layered programs, `cadsl.model.layered` goes on to those of
`cadsl.model.layered.passes`.
"""

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from threading import RLock
from typing import Any, Literal
from weakref import WeakValueDictionary

from cadsl.model import limits
from cadsl.model.diagram import Diagram
from cadsl.model.neighborhood import CENTRE, Neighborhood, Offset, Symmetry

Plane = Literal["state", "previous", "phase", "random"]

_INTERNED: "WeakValueDictionary[tuple, Expr]" = WeakValueDictionary()
_INTERNING = RLock()


class _Interned(type):
    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        node = super().__call__(*args, **kwargs)
        values = tuple(vars(node).values())
        with _INTERNING:
            return _INTERNED.setdefault((cls, values, type(values[-1])), node)


@dataclass(frozen=True, eq=False)
class Expr(metaclass=_Interned):
    """A number for each cell. Truth is 1 and falsehood 0; any other number counts as true."""

    @property
    def children(self) -> tuple["Expr", ...]:
        """The expressions directly within this one."""
        return ()

    def with_children(self, children: Sequence["Expr"]) -> "Expr":
        """The same kind of node around other children."""
        return self

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))


class _Around(Expr):
    """A node around one expression, which each subclass declares among its fields."""

    body: Expr

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.body,)

    def with_children(self, children: Sequence[Expr]) -> Expr:
        node: Any = self
        return replace(node, body=children[0])


@dataclass(frozen=True, eq=False)
class Const(Expr):
    """A Python integer or float."""

    value: int | float


@dataclass(frozen=True, eq=False)
class State(Expr):
    """A state's value, which prints as the state's name."""

    value: int


@dataclass(frozen=True, eq=False)
class Param(Expr):
    """A named constant."""

    name: str
    value: int | float


@dataclass(frozen=True, eq=False)
class Let(_Around):
    """A named expression."""

    name: str
    body: Expr

    def __repr__(self) -> str:
        return f"Let({self.name!r})"


@dataclass(frozen=True, eq=False)
class Cell(Expr):
    """The value of one cell, now or a step ago. An outside cell has the outside value."""

    offset: Offset = CENTRE
    plane: Plane = "state"


@dataclass(frozen=True, eq=False)
class Count(Expr):
    """The weight of the neighbors that are in any of `states`. Outside cells never count."""

    states: tuple[Expr, ...]
    neighborhood: Neighborhood

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.states

    def with_children(self, children: Sequence[Expr]) -> Expr:
        return Count(tuple(children), self.neighborhood)


@dataclass(frozen=True, eq=False)
class Sum(Expr):
    """The weighted sum of the neighbors' values. Outside cells add nothing."""

    neighborhood: Neighborhood


@dataclass(frozen=True, eq=False)
class Total(Expr):
    """The sum of `weight * scores[index]` over neighbors: cells, counts and sums in core form."""

    neighborhood: Neighborhood
    scores: tuple[int, ...]
    plane: Plane = "state"

    @property
    def adds_indices(self) -> bool:
        """Whether each index is its own score, so that none has to be looked up."""
        return self.scores == tuple(range(len(self.scores)))

    @property
    def is_own(self) -> bool:
        """Whether this is just the score of the cell itself."""
        return self.neighborhood.size == 1 and self.neighborhood.weights == {CENTRE: 1}


@dataclass(frozen=True, eq=False)
class Coordinate(Expr):
    """The cell's position, or the step."""

    axis: Literal["x", "y", "z", "t"]


@dataclass(frozen=True, eq=False)
class Apply(Expr):
    """One of `cadsl.model.core.evaluate.OPERATIONS`. `if` takes (condition, then, otherwise)."""

    op: str
    args: tuple[Expr, ...]

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.args

    def with_children(self, children: Sequence[Expr]) -> Expr:
        return Apply(self.op, tuple(children))


@dataclass(frozen=True, eq=False)
class Member(Expr):
    """Whether `value` lies in any of the inclusive ranges. A lone item is a range to itself."""

    value: Expr
    ranges: tuple[tuple[Expr, Expr], ...]

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.value, *(end for ends in self.ranges for end in ends))

    def with_children(self, children: Sequence[Expr]) -> Expr:
        return Member(children[0], tuple(zip(children[1::2], children[2::2], strict=True)))


@dataclass(frozen=True, eq=False)
class Match(Expr):
    """Whether each listed cell holds one of its listed values, in any image of the pattern."""

    cells: tuple[tuple[Offset, tuple[int, ...]], ...]
    symmetry: Symmetry = "none"


@dataclass(frozen=True, eq=False)
class Table(Expr):
    """A diagram's result for inputs that run from 0 to their level's arity - 1."""

    inputs: tuple[Expr, ...]
    diagram: Diagram

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.inputs

    def with_children(self, children: Sequence[Expr]) -> Expr:
        return Table(tuple(children), self.diagram)


@dataclass(frozen=True, eq=False)
class Aggregate(_Around):
    """One number from all cells of a frame but the outside ones."""

    op: Literal["mean", "total", "max", "min"]
    body: Expr


@dataclass(frozen=True, eq=False)
class Read(Expr):
    """One cell of a named plane, such as a layer: whole within `bounds`, or else real."""

    plane: str
    bounds: tuple[int, int] | None
    offset: Offset = CENTRE


@dataclass(frozen=True, eq=False)
class Convolve(Expr):
    """The sum of `weight * Read(plane, bounds, offset)` over a neighborhood."""

    plane: str
    bounds: tuple[int, int] | None
    neighborhood: Neighborhood


@dataclass(frozen=True, eq=False)
class Draw(Expr):
    """The cell's random 32-bit number from one stream at this step."""

    stream: int


@dataclass(frozen=True, eq=False)
class Random(Expr):
    """A uniform or a normal number, or the draw of a `pick`. Each `number` is drawn apart.

    `per_neighbor` draws it anew for each neighbor, as `Other` is read for each.
    """

    kind: Literal["random", "normal", "pick"]
    number: int
    per_neighbor: bool = False


@dataclass(frozen=True, eq=False)
class Toward(Expr):
    """A part of the offset to `other`, or its length."""

    axis: Literal["dx", "dy", "dz", "r"]


@dataclass(frozen=True, eq=False)
class At(_Around):
    """What the cell at an offset computes."""

    body: Expr
    offset: Offset


@dataclass(frozen=True, eq=False)
class Other(_Around):
    """What the neighbor computes: that of the nearest `Reduce` around this, or else of the move."""

    body: Expr


@dataclass(frozen=True, eq=False)
class Distance(_Around):
    """How far it is to the nearest cell at which `body` holds."""

    body: Expr


@dataclass(frozen=True, eq=False)
class Clusters(_Around):
    """The number of connected groups of cells at which `body` holds, or the size of the largest."""

    body: Expr
    op: Literal["clusters", "largest_cluster"]
    neighborhood: Neighborhood


Reduction = Literal["sum", "count", "mean", "min", "max", "best", "pick"]


@dataclass(frozen=True, eq=False)
class Reduce(Expr):
    """One number from an expression's values for each neighbor as `other`, outside cells aside.

    `sum`, `count` and `mean` heed the weights. `best` takes a value and a score, and gives the
    value where the score is highest: at the centre, or else first in reading order. `pick` takes a
    value and a `Random`, and draws a neighbor by weight.
    """

    op: Reduction
    args: tuple[Expr, ...]
    neighborhood: Neighborhood

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.args

    def with_children(self, children: Sequence[Expr]) -> Expr:
        return Reduce(self.op, tuple(children), self.neighborhood)


@dataclass(frozen=True, eq=False)
class Joint(Expr):
    """An outcome for several cells at once: the two of a move, or a block within a `Chance`.

    Where an entry is just one of those cells, its layers come along with its state.
    """

    cells: tuple[Expr, ...]

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.cells

    def with_children(self, children: Sequence[Expr]) -> Expr:
        return Joint(tuple(children))


SELF = Cell()
OTHER = Other(SELF)
AXES = (Coordinate("x"), Coordinate("y"), Coordinate("z"))
TIME = Coordinate("t")
PREVIOUS = Cell(CENTRE, "previous")
FALSE, TRUE = Const(0), Const(1)


def needs_neighbor(node: Expr) -> bool:
    """Whether a node has a value only once it is said which neighbor is meant."""
    return isinstance(node, Other | Toward) or (isinstance(node, Random) and node.per_neighbor)


def is_choice(node: Expr) -> bool:
    """Whether a node is an `if`."""
    return isinstance(node, Apply) and node.op == "if"


def contains(roots: Iterable[Expr], *kinds: type) -> bool:
    """Whether some expressions have a node of any of these kinds."""
    return any(isinstance(node, kinds) for node in walk(roots))


def reads_previous(roots: Iterable[Expr]) -> bool:
    """Whether some expressions, as written, read the frame before."""
    return any(isinstance(node, Cell) and node.plane == "previous" for node in walk(roots))


def strip_names(node: Expr) -> Expr:
    """What a node is beneath any `let`s that name it."""
    while isinstance(node, Let):
        node = node.body
    return node


def apply(op: str, *args: Expr | int | float) -> Expr:
    """An operation on expressions or plain numbers."""
    return Apply(op, tuple(arg if isinstance(arg, Expr) else Const(arg) for arg in args))


def chain(op: str, terms: Iterable[Expr], empty: Expr = FALSE) -> Expr:
    """The terms joined from the left by a binary operation, or `empty` if there are none."""
    result = None
    for term in terms:
        result = term if result is None else apply(op, result, term)
    return empty if result is None else result


def lookup(values: Sequence[int], index: Expr) -> Expr:
    """`values[index]`."""
    return Table((index,), Diagram([[values]]))


def walk(roots: Iterable[Expr], leaves: Container[Expr] = ()) -> list[Expr]:
    """Every distinct node, left to right and after its children. `leaves` are not entered."""
    done: dict[Expr, None] = {}
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, entered = stack.pop()
        if entered or node in leaves:
            done[node] = None
        elif node not in done:
            stack.append((node, True))
            stack += [(child, False) for child in reversed(node.children)]
    limits.EXPRESSION_NODES.check(len(done))
    return list(done)


def rebuild(node: Expr, children: Sequence[Expr]) -> Expr:
    """`node.with_children`, at no cost where the children are those that it has."""
    return node if tuple(children) == node.children else node.with_children(children)


def rewrite(
    roots: Sequence[Expr], change: Callable[[Expr], Expr], kept: Container[Expr] = ()
) -> list[Expr]:
    """The roots with `change` applied to every node, children first, but for those `kept` whole."""
    new: dict[Expr, Expr] = {}
    for node in walk(roots, kept):
        if node in kept:
            new[node] = node
        else:
            new[node] = change(rebuild(node, [new[child] for child in node.children]))
    return [new[root] for root in roots]

"""Rules as ordered clauses."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from cadsl.model.errors import Location
from cadsl.model.expr import (
    TRUE,
    Aggregate,
    At,
    Clusters,
    Coordinate,
    Distance,
    Expr,
    Joint,
    Other,
    Random,
    Read,
    Reduce,
    Toward,
    reads_previous,
    rewrite,
    walk,
)
from cadsl.model.neighborhood import Neighborhood, Offset, make_offset


@dataclass(frozen=True)
class Chance:
    """Pairs of an outcome and its probability. What is left of 1 keeps the state."""

    options: tuple[tuple[Expr, Expr], ...]


@dataclass(frozen=True)
class Block:
    """New values for the cells of a Margolus block, in the order of `list_block_cells`.

    Throughout a block rule, offsets are measured from the block's first cell.
    """

    cells: tuple[Expr, ...]


def list_block_cells(dims: int) -> list[Offset]:
    """The offsets in a block two cells wide on each axis, in reading order."""
    return [make_offset(*(i >> axis & 1 for axis in range(dims))) for i in range(1 << dims)]


Outcome = Expr | Chance | Block

_LAYERED_NODES: dict[type, str] = {
    Read: "layers",
    Joint: "blocks with probabilities",
    Coordinate: "rules that read x, y, z or t",
    Aggregate: "rules that read the whole grid",
    Distance: "distances",
    Clusters: "clusters",
    Random: "random numbers in expressions",
    At: "expressions read at an offset",
    **dict.fromkeys((Reduce, Other, Toward), "expressions over neighbors"),
}


def find_layered_feature(roots: Iterable[Expr], plain: tuple[type, ...] = ()) -> str | None:
    """What in some expressions needs a layered program, in words, but for the `plain` nodes."""
    kinds = (type(node) for node in walk(roots) if not isinstance(node, plain))
    return next((_LAYERED_NODES[kind] for kind in kinds if kind in _LAYERED_NODES), None)


def find_layered_measure(roots: Iterable[Expr]) -> str | None:
    """What in some measures needs more than sums over one frame of states, in words."""
    nodes = walk(roots)
    if reads_previous(nodes):
        return "measures that read `previous`"
    if any(isinstance(node, Aggregate) and node.op in ("max", "min") for node in nodes):
        return "measures that take a maximum or a minimum"
    return find_layered_feature(nodes, plain=(Coordinate, Aggregate))


@dataclass(frozen=True)
class Assignment:
    """A new value for a layer of the cell or, in a move, of the other cell."""

    layer: str
    value: Expr
    to_other: bool = False


@dataclass(frozen=True)
class Partner:
    """What makes a clause a move: the neighbors that it may act with, in `states` or any.

    One is drawn by weight from those that pass the guard. Outcomes are `Joint`s of the two cells.
    """

    states: tuple[int, ...] | None
    neighborhood: Neighborhood


@dataclass(frozen=True)
class Clause:
    """`sources -> outcome when guard`. Sources are state values; None is any state.

    `assignments` go with any outcome, but not with what is left of a `Chance`.
    """

    sources: tuple[int, ...] | None
    outcome: Outcome
    guard: Expr | None = None
    location: Location | None = field(default=None, compare=False)
    assignments: tuple[Assignment, ...] = ()
    partner: Partner | None = None

    @property
    def is_block(self) -> bool:
        """Whether the clause replaces a Margolus block."""
        if isinstance(self.outcome, Chance) and self.partner is None:
            return any(isinstance(new, Joint) for new, _ in self.outcome.options)
        return isinstance(self.outcome, Block)

    @property
    def options(self) -> tuple[tuple[Expr, Expr], ...]:
        """Any kind of outcome as pairs of a new value and its probability. A block is a `Joint`."""
        if isinstance(self.outcome, Chance):
            return self.outcome.options
        new = Joint(self.outcome.cells) if isinstance(self.outcome, Block) else self.outcome
        return ((new, TRUE),)

    def expressions(self) -> Iterator[Expr]:
        """The guard, then every expression of the outcome, then those of the assignments."""
        if self.guard is not None:
            yield self.guard
        match self.outcome:
            case Chance(options):
                yield from (part for option in options for part in option)
            case Block(cells):
                yield from cells
            case _:
                yield self.outcome
        yield from (assignment.value for assignment in self.assignments)

    def map_expressions(
        self, outcomes: Callable[[Expr], Expr], others: Callable[[Expr], Expr] | None = None
    ) -> "Clause":
        """This clause with its new states changed, and its guard and probabilities by `others`."""
        others = others or outcomes
        outcome: Outcome
        match self.outcome:
            case Chance(options):
                outcome = Chance(tuple((outcomes(new), others(p)) for new, p in options))
            case Block(cells):
                outcome = Block(tuple(map(outcomes, cells)))
            case _:
                outcome = outcomes(self.outcome)
        assigned = tuple(replace(one, value=outcomes(one.value)) for one in self.assignments)
        guard = self.guard and others(self.guard)
        return replace(self, outcome=outcome, guard=guard, assignments=assigned)


@dataclass(frozen=True)
class Rule:
    """The first clause that matches decides; where none does, the cell keeps its state.

    `notation` is what followed `rule name =`, such as `wolfram 30` or `"B3/S23"`, if the rule
    came from such a code and that text alone gives it back. `golly_name` is what a pattern
    called it where no notation can: the stem of a `.rule` file, or a string that means more there.
    """

    name: str
    clauses: tuple[Clause, ...]
    notation: str | None = None
    golly_name: str | None = field(default=None, compare=False)

    def expressions(self) -> list[Expr]:
        """Every expression in the clauses."""
        return [expr for clause in self.clauses for expr in clause.expressions()]

    def substitute(self, new: Mapping[Expr, Expr]) -> "Rule":
        """The rule with some nodes replaced wherever they stand."""

        def change(root: Expr) -> Expr:
            return rewrite([root], lambda node: new.get(node, node))[0]

        return replace(
            self, clauses=tuple(clause.map_expressions(change) for clause in self.clauses)
        )

    @cached_property
    def is_block(self) -> bool:
        """Whether the rule replaces Margolus blocks rather than cells."""
        return any(clause.is_block for clause in self.clauses)

    @cached_property
    def layered_feature(self) -> str | None:
        """What in the rule needs a layered program, in words, if anything does."""
        if any(clause.partner for clause in self.clauses):
            return "moves"
        if any(clause.assignments for clause in self.clauses):
            return "layers"
        return find_layered_feature(self.expressions())

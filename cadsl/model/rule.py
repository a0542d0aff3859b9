"""Rules as ordered clauses."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from cadsl.model.errors import Location
from cadsl.model.expr import Expr
from cadsl.model.neighborhood import Offset, make_offset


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


@dataclass(frozen=True)
class Clause:
    """`sources -> outcome when guard`. Sources are state values; None is any state."""

    sources: tuple[int, ...] | None
    outcome: Outcome
    guard: Expr | None = None
    location: Location | None = field(default=None, compare=False)

    def expressions(self) -> Iterator[Expr]:
        """The guard, then every expression of the outcome."""
        if self.guard is not None:
            yield self.guard
        match self.outcome:
            case Chance(options):
                yield from (part for option in options for part in option)
            case Block(cells):
                yield from cells
            case _:
                yield self.outcome

    def mapped(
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
        return replace(self, outcome=outcome, guard=self.guard and others(self.guard))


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

    @property
    def is_block(self) -> bool:
        """Whether the rule replaces Margolus blocks rather than cells."""
        return any(isinstance(clause.outcome, Block) for clause in self.clauses)

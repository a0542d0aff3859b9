"""Procedures that change nothing, but show what a rule's clauses make of each cell."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from cadsl.model.automaton import Automaton
from cadsl.model.expr import Expr, Random, contains, needs_neighbor, walk
from cadsl.model.layered.cases import list_cases
from cadsl.model.layered.passes import Procedure
from cadsl.model.layered.planes import Builder
from cadsl.model.layered.unfolding import unfold
from cadsl.model.neighborhood import Offset
from cadsl.model.rule import Rule


@dataclass(frozen=True)
class ClauseProbe:
    """The planes that say whether a clause holds, for a move towards the neighbor at `place`.

    For each of its options, they also hold the chance.
    """

    clause: int
    place: Offset
    guard: str
    chances: tuple[str, ...]


@lru_cache(maxsize=16)
def lower_probes(automaton: Automaton, rule: Rule) -> tuple[Procedure, list[ClauseProbe]]:
    """The passes that fill the planes of a probe for each case of a rule, in order."""
    builder, probes = Builder(automaton), []

    def store(cores: Sequence[Expr]) -> tuple[str, ...]:
        return tuple(read.plane for read in builder.store(*cores))

    for number, clause in enumerate(rule.clauses):
        for case in list_cases(clause, builder, rule.is_block):
            (guard,) = store([builder.to_core(case.guard)])
            chances = store([builder.to_core(chance) for chance, _ in case.options])
            probes.append(ClauseProbe(number, case.place, guard, chances))
    return builder.finish(), probes


def draws_numbers(roots: Sequence[Expr]) -> bool:
    """Whether some expression has a `random()`, a `normal()` or a `pick`."""
    return contains(roots, Random)


def has_one_value(expr: Expr, automaton: Automaton) -> bool:
    """Whether a cell settles an expression by itself, with no draw and no neighbor to choose."""
    unfolded = walk([unfold(expr, Builder(automaton))])
    return not draws_numbers([expr]) and not any(map(needs_neighbor, unfolded))

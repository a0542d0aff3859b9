"""The clauses that Life-like, Generations and Larger than Life rules share."""

from collections.abc import Sequence

import numpy as np

from cadsl.formats.rules.imported import ImportedRule, check_state_count
from cadsl.model.core.reduction import scale, test_membership
from cadsl.model.diagram import Diagram
from cadsl.model.expr import SELF, Cell, Count, Expr, Member, State, Table, apply, chain
from cadsl.model.neighborhood import CENTRE, Neighborhood, Offset
from cadsl.model.rule import Clause, Rule
from cadsl.model.states import States

Range = tuple[int, int]
ALIVE = State(1)


def make_counting_rule(
    births: Sequence[Range],
    survivals: Sequence[Range],
    k: int,
    around: Neighborhood,
    state_weights: Sequence[int] = (),
) -> ImportedRule:
    """The rule in which birth and survival go by the number of live neighbors.

    Given `state_weights`, each neighbor adds the weight of its state to that number.
    """
    count = _weigh_neighbors(state_weights or (0, 1), around)
    clauses = [Clause((0,), ALIVE, test_membership(count, births))] if births else []
    dies = _subtract_ranges(count, survivals) if survivals else None
    return _import_rule([*clauses, *_write_deaths(dies, k)], k, around)


def make_positional_rule(lives: np.ndarray, k: int, around: Neighborhood) -> ImportedRule:
    """The rule in which `lives` says whether a cell is alive next, given which cells are now.

    `lives` has an axis of length 2 for each cell of `list_with_centre(around)`.
    """
    places, diagram = list_with_centre(around), Diagram.of_table(lives)
    if k == 2:
        return _import_rule([Clause(None, Table(tuple(map(Cell, places)), diagram))], k, around)
    alive = Table(tuple(Count((ALIVE,), Neighborhood.of([place])) for place in places), diagram)
    clauses = [Clause((0,), ALIVE, apply("==", alive, 1)), *_write_deaths(apply("==", alive, 0), k)]
    return _import_rule(clauses, k, around)


def list_with_centre(around: Neighborhood) -> list[Offset]:
    """The neighbors and the centre, in reading order."""
    return list(Neighborhood.of([*around.weights, CENTRE]).weights)


def _weigh_neighbors(state_weights: Sequence[int], around: Neighborhood) -> Expr:
    terms = []
    for weight in sorted(set(state_weights) - {0}):
        states = tuple(State(state) for state, w in enumerate(state_weights) if w == weight)
        terms.append(scale(Count(states, around), weight))
    return chain("+", terms)


def _write_deaths(dies: Expr | None, k: int) -> list[Clause]:
    """A live cell that fails to survive passes through all later states and back to the first."""
    clauses = [Clause((1,), State(2 % check_state_count(k)), dies)]
    if k == 3:
        clauses.append(Clause((2,), State(0)))
    elif k > 3:
        clauses.append(Clause(None, apply("%", apply("+", SELF, 1), k), apply(">=", SELF, 2)))
    return clauses


def _subtract_ranges(count: Expr, ranges: Sequence[Range]) -> Expr:
    test = test_membership(count, ranges)
    return apply("not", test) if isinstance(test, Member) else apply("!=", *test.children)


def _import_rule(clauses: list[Clause], k: int, around: Neighborhood) -> ImportedRule:
    return ImportedRule(Rule("rule", tuple(clauses)), States.numbered(k), 2, around)

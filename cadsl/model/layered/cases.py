"""Clauses of every kind as one thing: a guard, and chances of new values for some cells."""

from dataclasses import dataclass

from cadsl.model.core.reduction import make_truth, test_all, test_among
from cadsl.model.expr import (
    OTHER,
    SELF,
    Cell,
    Const,
    Convolve,
    Coordinate,
    Draw,
    Expr,
    Joint,
    Read,
    apply,
    contains,
)
from cadsl.model.layered.passes import STATE
from cadsl.model.layered.planes import Builder
from cadsl.model.layered.unfolding import bind_neighbor, check_unbound, test_inside, unfold
from cadsl.model.neighborhood import CENTRE, Offset
from cadsl.model.rule import Clause, list_block_cells

Changes = dict[Offset, dict[str, Expr]]
"""For each cell that changes, new values by plane. A state is given by its value."""


@dataclass(frozen=True)
class Case:
    """A clause or, for a move, a clause towards the neighbor at `place`, which has a `weight`.

    `options` pairs probabilities with changes. Expressions are unfolded, and not yet in core form.
    """

    guard: Expr
    options: tuple[tuple[Expr, Changes], ...]
    place: Offset = CENTRE
    weight: int = 1


def list_cases(clause: Clause, builder: Builder, is_block: bool) -> list[Case]:
    """A clause's one case, or a move's case for each neighbor."""
    unfolded = {expr: unfold(expr, builder) for expr in clause.expressions()}
    partner, cases = clause.partner, []
    for place, weight in partner.neighborhood.weights.items() if partner else [(CENTRE, 1)]:
        bound = {
            written: bind_neighbor(expr, place, builder) if partner else check_unbound(expr)
            for written, expr in unfolded.items()
        }
        tests = [] if is_block else [_test_state(SELF, clause.sources, builder)]
        if is_block and clause.sources is not None:
            tests.append(test_among(SELF, clause.sources))
        if partner:
            tests += [
                _test_state(Cell(place), partner.states, builder),
                builder.test_on_grid(place),
            ]
        if clause.guard is not None:
            tests.append(make_truth(bound[clause.guard]))
        options = tuple(
            (bound.get(chance, chance), _list_changes(clause, new, bound, place, builder))
            for new, chance in clause.options
        )
        if len(options) > 1:
            options = tuple((_cut_off(chance), changes) for chance, changes in options)
        cases.append(Case(test_all(tests), options, place, weight))
    return cases


def _cut_off(chance: Expr) -> Expr:
    """A chance that takes nothing from the next one if it is negative or undefined."""
    is_proved = not contains([chance], Read, Convolve, Draw, Coordinate)
    return chance if is_proved else apply("if", apply(">", chance, 0), chance, 0)


def _test_state(cell: Expr, states: tuple[int, ...] | None, builder: Builder) -> Expr:
    return test_inside(builder, cell) if states is None else test_among(cell, states)


def _list_changes(
    clause: Clause, new: Expr, bound: dict[Expr, Expr], place: Offset, builder: Builder
) -> Changes:
    """New states, the layers that travel with them, and last the clause's own assignments."""
    written, values = _list_cells(new), _list_cells(bound.get(new, new))
    if new not in bound:
        values = tuple(bound[cell] for cell in written)
    places = [CENTRE, place] if clause.partner else list_block_cells(builder.dims)[: len(written)]
    particles: dict[Expr, Offset] = {}
    if len(places) > 1:
        particles = {SELF: CENTRE, OTHER: place} if clause.partner else {Cell(p): p for p in places}
    origins = [particles.get(cell) for cell in written]
    changes: Changes = {}
    for here, origin, value in zip(places, origins, values, strict=True):
        changes[here] = {STATE: value}
        for layer in builder.layers:
            if layer.travels and origin not in (None, here):
                changes[here][layer.name] = builder.read(layer.name, origin or CENTRE)
            elif layer.travels and origin is None and here in origins:
                changes[here][layer.name] = Const(layer.rest)
    for assignment in clause.assignments:
        start = place if assignment.to_other else CENTRE
        layer_moves = any(one.name == assignment.layer and one.travels for one in builder.layers)
        end = places[origins.index(start)] if layer_moves and origins.count(start) == 1 else start
        changes[end][assignment.layer] = bound[assignment.value]
    return changes


def _list_cells(outcome: Expr) -> tuple[Expr, ...]:
    return outcome.cells if isinstance(outcome, Joint) else (outcome,)

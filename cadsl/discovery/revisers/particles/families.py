"""The usual rules of interacting particles, with their numbers still to be fitted."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import accumulate

import numpy as np

from cadsl.discovery.data.observations import Observations
from cadsl.discovery.data.planes import make_automaton
from cadsl.model.automaton import Automaton, Scheme, Update
from cadsl.model.expr import (
    OTHER,
    SELF,
    At,
    Cell,
    Const,
    Count,
    Expr,
    Joint,
    Let,
    Other,
    Param,
    Random,
    State,
    apply,
    chain,
    rewrite,
    walk,
)
from cadsl.model.neighborhood import Neighborhood, Offset, add_offsets, make_offset, negate_offset
from cadsl.model.rule import Chance, Clause, Partner, Rule

SWAP, DRAW = Joint((OTHER, SELF)), Let("u", Random("random", 1))

SWEEPS = Param("sweeps", 1)
"""The sweeps in a step, among which a rate is shared. In many, cells take turns at random times."""

_RATE, _BIRTH, _DEATH = Param("rate", 0.8), Param("birth", 0.6), Param("death", 0.4)
_NOISE, _COUPLING, _FIELD = Param("noise", 0.1), Param("coupling", 0.3), Param("field", 0.0)
_WAYS = {
    Param(name, 0.2): make_offset(*[0] * number, step)
    for number, names in enumerate([("right", "left"), ("down", "up"), ("back", "front")])
    for name, step in zip(names, (1, -1), strict=True)
}
"""The numbers, at the values from which a fit sets out."""


@dataclass(frozen=True)
class ParticleFamily:
    """A rule by its usual name, and the scheme under which it is swept."""

    name: str
    clauses: tuple[Clause, ...]
    cells: Neighborhood
    scheme: Scheme = "random_order"

    @property
    def params(self) -> list[Param]:
        """The numbers to fit."""
        nodes = walk(Rule("", self.clauses).expressions())
        return [node for node in nodes if isinstance(node, Param) and node is not SWEEPS]

    def write(self, observations: Observations, values: dict[Expr, Expr]) -> Automaton:
        """The automaton of one sweep, with other expressions in place of the numbers."""

        def fill(node: Expr) -> Expr:
            is_whole = getattr(node, "op", None) == "/" and node.children[1] is Const(1)
            return node.children[0] if is_whole else values.get(node, node)

        clauses = tuple(
            it.map_expressions(lambda expr: rewrite([expr], fill)[0]) for it in self.clauses
        )
        automaton = make_automaton(observations, [Rule("found", clauses)])
        return replace(automaton, update=Update(self.scheme), neighborhoods=(("", self.cells),))


def find_bounds(param: Param, sweeps: int) -> tuple[float, float]:
    """The values of a number for which every chance is sound. No data tells larger ones apart."""
    return (-4, 4) if param in (_COUPLING, _FIELD) else (0, 1 if param is _NOISE else sweeps)


def list_flips(observations: Observations, cells: Neighborhood) -> Iterator[ParticleFamily]:
    """Rules by which a cell takes the other of two states, as its neighbors have them."""
    states = observations.states.values
    unlike = [Count((State(it),), cells) for it in states[::-1]]
    shares = [apply("/", count, cells.size) for count in unlike]

    def flip(name: str, *chances: Expr) -> ParticleFamily:
        ends = zip(states, states[::-1], chances, strict=True)
        clauses = (Clause((old,), Chance(((State(new), chance),))) for old, new, chance in ends)
        return ParticleFamily(name, tuple(clauses), cells)

    def flip_alike(name: str, chances: list[Expr]) -> ParticleFamily:
        return flip(name, *(_slow(_RATE, chance) for chance in chances))

    def blur(chance: Expr) -> Expr:
        return apply("+", apply("*", apply("-", 1, _NOISE), chance), apply("/", _NOISE, 2))

    yield flip_alike("the voter model", shares)
    yield flip_alike("the noisy voter model", [blur(share) for share in shares])
    yield flip("the biased voter model", _slow(_BIRTH, shares[0]), _slow(_DEATH, shares[1]))
    yield flip("the contact process", _slow(_BIRTH, shares[0]), _slow(_DEATH))
    yield flip("the contact process", _slow(_DEATH), _slow(_BIRTH, shares[1]))
    leads = [apply("-", cells.size, apply("*", 2, count)) for count in unlike]
    votes = [apply("if", apply("==", it, 0), 0.5, apply("<", it, 0)) for it in leads]
    yield flip_alike("the majority-vote model", [blur(vote) for vote in votes])
    costs = [apply("*", _COUPLING, lead) for lead in leads]
    for some in (costs, [apply(op, it, _FIELD) for op, it in zip("-+", costs, strict=True)]):
        doubled = [apply("*", 2, cost) for cost in some]
        yield flip_alike("Glauber's dynamics", [_accept_by_heat_bath(it) for it in doubled])
        yield flip_alike("Metropolis's dynamics", [_accept_by_metropolis(it) for it in doubled])


def list_exchanges(observations: Observations, cells: Neighborhood) -> Iterator[ParticleFamily]:
    """Rules by which a cell draws a neighbor, and may trade places with it if they differ."""
    states = _list_mobile_states(observations)
    walls = [apply("!=", OTHER, State(it)) for it in observations.states.values if it not in states]

    def exchange(name: str, sources: tuple[int, ...], chance: Expr | None) -> ParticleFamily:
        differs = chain("and", [apply("!=", OTHER, SELF), *walls])
        trade = Chance(((SWAP, apply("if", differs, _slow(_RATE, chance), 0)),))
        return ParticleFamily(name, (Clause(sources, trade, partner=Partner(None, cells)),), cells)

    free = Partner(states[:1], cells)
    seeking = Clause(states[1:], Chance(((SWAP, _slow(_RATE)),)), partner=free)
    for diffusion in (
        *(exchange("lattice diffusion", sources, None) for sources in (states, states[1:])),
        ParticleFamily("diffusion into a free cell", (seeking,), cells),
    ):
        yield from (diffusion, replace(diffusion, scheme="synchronous"))
    if len(states) == 2:
        like = Let("like", Count((SELF,), cells))
        broken = apply("-", apply("+", like, Other(like)), cells.size - 1)
        cost = Let("cost", apply("*", apply("*", 4, _COUPLING), broken))
        for chance in (_accept_by_metropolis(cost), _accept_by_heat_bath(cost)):
            yield from (exchange("Kawasaki's dynamics", it, chance) for it in (states, states[1:]))
    ways = list(_WAYS)[: 2 * cells.dims]
    for some in [ways, *([way] for way in ways if cells.dims == 1)]:
        bold, wary = (_write_walk(states, some, is_wary) for is_wary in (False, True))
        yield ParticleFamily("an exclusion process", bold, cells)
        for clauses in (bold, wary) if some[1:] else ():
            yield ParticleFamily("an exclusion process", clauses, cells, "synchronous")


def _list_mobile_states(observations: Observations) -> tuple[int, ...]:
    """The states that some cell leaves. The others are obstacles."""
    steps = ((run.cells[:, :-1], run.cells[:, 1:]) for run in observations.runs)
    left = (np.unique(now[now != after]) for now, after in steps)
    return tuple(observations.states.values[it] for it in reduce(np.union1d, left))


def _write_walk(states: tuple[int, ...], ways: list[Param], is_wary: bool) -> tuple[Clause, ...]:
    """Each particle draws a way, with a chance for each. A wary one yields a contested cell."""
    totals = accumulate((_slow(way) for way in ways), partial(apply, "+"))
    heading = Let("heading", chain("+", (apply(">=", DRAW, total) for total in totals)))

    def aims(number: int, at: Offset) -> Expr:
        is_particle = chain("or", (apply("==", Cell(at), State(it)) for it in states[1:]))
        return apply("and", is_particle, apply("==", At(heading, at), number))

    clauses = []
    for number, place in enumerate(places := [_WAYS[way] for way in ways]):
        guard = apply("==", heading, number)
        if is_wary:
            starts = (add_offsets(place, negate_offset(it)) for it in places)
            rivals = (aims(n, at) for n, at in enumerate(starts) if n != number)
            guard = apply("and", guard, apply("not", chain("or", rivals)))
        target = Partner(states[:1], Neighborhood.of([place]))
        clauses.append(Clause(states[1:], SWAP, guard, partner=target))
    return tuple(clauses)


def _slow(rate: Param, chance: Expr | None = None) -> Expr:
    each = apply("/", rate, SWEEPS)
    return each if chance is None else apply("*", each, chance)


def _accept_by_heat_bath(cost: Expr) -> Expr:
    return apply("/", 1, apply("+", 1, apply("exp", cost)))


def _accept_by_metropolis(cost: Expr) -> Expr:
    return apply("min", 1, apply("exp", apply("neg", cost)))

"""Seeded random automata of every family, for comparing back ends with the reference."""

import numpy as np

from cadsl.engine.world import World
from cadsl.model.automaton import Automaton, RandomAllocation, Update
from cadsl.model.core.relabel import relabel
from cadsl.model.diagram import Diagram
from cadsl.model.expr import (
    PREVIOUS,
    SELF,
    Cell,
    Const,
    Count,
    Match,
    Member,
    State,
    Sum,
    Table,
    apply,
    chain,
    lookup,
)
from cadsl.model.grid import Edge, Grid
from cadsl.model.neighborhood import Neighborhood, make_offset
from cadsl.model.program import lower
from cadsl.model.rule import Block, Chance, Clause, Rule, list_block_cells
from cadsl.model.states import States
from cadsl.model.verify import verify

FAMILIES = (
    "counts", "code", "diagram", "arithmetic", "cyclic", "wide", "pattern", "labels", "outside",
    "allocated", "phases", "chance", "async", "checkerboard", "margolus", "second_order", "memory",
)  # fmt: skip
SWEEPS = ("sequential", "random_order")
SIDES = {
    1: (1, 2, 5, 31, 63, 64, 65, 130, 517),
    2: (1, 2, 3, 7, 17, 63, 64, 65),
    3: (1, 2, 3, 5, 9),
}


def pick(rng, options):
    return options[rng.integers(len(options))]


def some_offsets(rng, dims, count, radius=2):
    return list(
        dict.fromkeys(make_offset(*rng.integers(-radius, radius + 1, dims)) for _ in range(count))
    )


def some_neighborhood(rng, dims, radius=1):
    shape = pick(rng, ("box", "diamond", "cells", *(("hex", "disc") if dims == 2 else ())))
    if shape == "cells":
        return Neighborhood.of({p: pick(rng, (1, 1, 2, -1)) for p in some_offsets(rng, dims, 5)})
    return Neighborhood(shape, dims, radius, centre=bool(rng.integers(2)))


def count_clauses(rng, k, dims, radius=1):
    around = some_neighborhood(rng, dims, radius)
    low, high = around.weight_range
    clauses = []
    for _ in range(rng.integers(2, 5)):
        first = round((low + high) / k) + int(rng.integers(-2, 2))
        span = Const(first), Const(first + int(rng.integers(3)))
        guard = Member(Count((State(int(rng.integers(k))),), around), (span,))
        sources = pick(rng, (None, (int(rng.integers(k)),)))
        clauses.append(Clause(sources, State(int(rng.integers(k))), guard))
    return clauses


def some_clauses(rng, family, k, dims):
    places = some_offsets(rng, dims, 4)
    cells = [Cell(place) for place in places]
    match family:
        case "code":
            code = Sum(Neighborhood.of({place: k**i for i, place in enumerate(places)}))
            return [Clause(None, lookup(rng.integers(k, size=k ** len(places)).tolist(), code))]
        case "diagram":
            diagram = Diagram.of_table(rng.integers(k, size=(k,) * len(cells)))
            return [Clause(None, Table(tuple(cells), diagram))]
        case "arithmetic":
            mixed = apply("*", cells[0], apply("-", Sum(some_neighborhood(rng, dims)), 3))
            mixed = apply("+", apply("//", mixed, apply("+", cells[-1], 1)), apply("max", SELF, 1))
            return [Clause(None, apply("%", chain("+", [mixed, *cells[1:]]), k))]
        case "cyclic":
            following = apply("%", apply("+", SELF, 1), k)
            guard = apply(">=", Count((following,), some_neighborhood(rng, dims)), 1)
            return [Clause(None, following, guard)]
        case "wide":
            return count_clauses(rng, k, dims, radius=pick(rng, (2, 3, 5) if dims < 3 else (2,)))
        case "pattern":
            near = some_offsets(rng, min(dims, 2), 3, radius=1)
            wanted = tuple((place, (int(rng.integers(k)),)) for place in near)
            match = Match(
                wanted,
                pick(rng, ("none", "mirror", "rotate", "isotropic")[: 2 if dims == 3 else 4]),
            )
            return [Clause(None, State(k - 1), match), *count_clauses(rng, k, dims)]
        case "chance":
            crowd = Count((State(1),), Neighborhood("box", dims, 1))
            spread = apply("*", 0.8, apply("-", 1, apply("^", 0.7, crowd)))
            lots = Chance(((State(1), spread), (cells[0], Const(0.1))))
            return [Clause((0,), lots), *count_clauses(rng, k, dims)]
        case "margolus":
            block = [Cell(place) for place in list_block_cells(dims)]
            shuffled = Block(tuple(block[i] for i in rng.permutation(len(block))))
            raised = Block(tuple(apply("%", apply("+", cell, 1), k) for cell in block))
            even = apply("==", apply("%", Sum(Neighborhood.of(list_block_cells(dims))), 2), 0)
            return [Clause(None, shuffled, even), Clause(None, raised)]
        case "memory":
            return [Clause(None, PREVIOUS, apply("==", cells[0], 1)), *count_clauses(rng, k, dims)]
    return count_clauses(rng, k, dims)


def random_automaton(rng, family, dims=None):
    """A verified automaton of the family, with random edges and an awkward size."""
    dims = dims or int(rng.integers(1, 4))
    k = pick(rng, (2, 2, 3, 4, 7))
    states = States.numbered(k)
    if family == "labels":
        states = States(pick(rng, ((-1, 1), (0, 255), (1, 2, 3), (5, -3, 40))))
    elif family == "outside":
        states = States(states.values, outside=-1)
    several = family in ("allocated", "phases")
    rules = []
    for i in range(rng.integers(2, 5) if several else 1):
        kind = family
        if several or family in ("labels", "outside", "async", "second_order", *SWEEPS):
            kind = pick(rng, ("counts", "code", "diagram", "chance"))
        clauses = some_clauses(rng, kind, len(states), dims)
        rules.append(relabel(Rule(f"r{i}", tuple(clauses)), states))
    size = tuple(
        pick(rng, SIDES[dims][:4] if family in SWEEPS else SIDES[dims]) for _ in range(dims)
    )
    if family in ("margolus", "checkerboard"):
        size = tuple(side + side % 2 for side in size)
    edges = tuple(
        pick(rng, (Edge(), Edge("reflect"), Edge("fixed", pick(rng, states.labels)))) for _ in size
    )
    update = Update()
    if family in ("async", "checkerboard", "margolus", "second_order", *SWEEPS):
        update = Update(family, Const(0.6) if family == "async" else None)
    indices = tuple(range(len(rules)))
    automaton = Automaton(
        states,
        Grid(size, edges),
        tuple(rules),
        RandomAllocation(indices) if family == "allocated" else None,
        update,
        indices if family == "phases" else (),
    )
    verify(automaton)
    return automaton


def random_world(rng, automaton):
    """A small batch in mid-run, with every plane that the automaton's program reads."""
    program = lower(automaton)
    samples = pick(rng, (1, 1, 2, 5))
    shape = (samples, *(1, 1, *automaton.grid.shape)[-3:])

    def plane(count, *leading):
        return rng.integers(count, size=(*leading, *shape[1:]), dtype=np.uint8)

    labels = len(automaton.states.labels)
    allocation = plane(len(automaton.rules), pick(rng, (1, 3)), pick(rng, (1, samples)))
    return World(
        plane(labels, samples),
        step=int(rng.integers(4)),
        seed=int(rng.integers(100)),
        previous=plane(labels, samples) if "previous" in program.planes else None,
        allocation=allocation if program.is_allocated else None,
    )

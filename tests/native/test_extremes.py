"""Rules and grids at the limits, which random automata do not reach."""

from itertools import pairwise

import numpy as np
import pytest

from cadsl.engine import reference
from cadsl.engine.native.backend import advance
from cadsl.engine.native.lowering import lanes
from cadsl.engine.native.lowering.circuits import build_circuit
from cadsl.engine.native.strategy import choose_quickest
from cadsl.engine.world import World
from cadsl.model.automaton import Automaton, RandomAllocation, Update
from cadsl.model.core.evaluate import OPERATIONS, REAL_OPERATIONS, ROUNDINGS
from cadsl.model.diagram import Diagram
from cadsl.model.errors import LimitError
from cadsl.model.expr import SELF, Cell, Const, Count, State, Sum, Table, apply, chain, lookup
from cadsl.model.grid import Edge, Grid
from cadsl.model.neighborhood import Neighborhood, make_offset
from cadsl.model.program import lower
from cadsl.model.rule import Chance, Clause, Rule
from cadsl.model.states import States
from tests.native.agreement import assert_agrees, program_of, use_random_tiling
from tests.random_rules import pick, some_offsets

EDGES = (Edge(), Edge("reflect"), Edge("fixed", 1))
INTEGER_OPERATIONS = sorted(OPERATIONS.keys() - REAL_OPERATIONS.keys() - {"threshold", *ROUNDINGS})
MOORE = Neighborhood("box", 2, 1, centre=True)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def soup(rng, samples, *shape, states=2):
    return World(rng.integers(states, size=(samples, *(1, 1, *shape)[-3:]), dtype=np.uint8))


def modulo(value, states):
    return [Clause(None, apply("%", value, states))]


@pytest.mark.parametrize(
    ("shape", "dims", "radius", "states"),
    [
        ("box", 1, 500, 3),
        ("box", 2, 500, 2),
        ("box", 2, 7, 256),
        ("diamond", 2, 40, 2),
        ("disc", 2, 9, 5),
        ("hex", 2, 6, 2),
        ("box", 3, 4, 3),
    ],
)
def test_wide_neighborhoods(shape, dims, radius, states, rng, monkeypatch):
    around = Neighborhood(shape, dims, radius)
    mixed = apply("+", Sum(around), apply("//", Count((State(1),), around), 3))
    edges = tuple(pick(rng, EDGES) for _ in range(dims))
    world = soup(rng, 1, *(11, 9, 70)[-dims:], states=states)
    if radius < 100:
        use_random_tiling(monkeypatch, rng)
    assert_agrees(
        program_of(modulo(mixed, states), states, edges), world, 2, [lanes.lower_evaluated]
    )


@pytest.mark.parametrize("scheme", ["synchronous", "sequential"])
@pytest.mark.parametrize("states", [3, 200])
def test_long_lists_of_weighted_cells(scheme, states, rng):
    places = some_offsets(rng, 2, 120, radius=9)
    mask = Neighborhood.of({place: int(rng.integers(-300, 300)) for place in places})
    below = apply("-", Cell(make_offset(1, 2)), 1)
    counts = [Sum(mask), Count((State(1),), mask), Count((below, SELF), mask)]
    edges = Edge("fixed", 1), Edge("reflect")
    program = program_of(modulo(chain("+", counts), states), states, edges, update=Update(scheme))
    assert_agrees(program, soup(rng, 2, 4, 5, states=states), 1, [lanes.lower_evaluated])


@pytest.mark.parametrize("width", [1, 7, 100, 511, 513, 1100])
@pytest.mark.parametrize("edge", EDGES)
def test_far_cells_in_packed_planes(width, edge, rng):
    far = [Cell(make_offset(dx)) for dx in (-500, -64, -63, 1, 64, 129)]
    program = program_of(modulo(chain("+", far), 3), 3, (edge,))
    assert_agrees(program, soup(rng, 3, width, states=3), 3, [build_circuit])


def test_many_narrow_samples_side_by_side(rng):
    program = program_of(modulo(Sum(MOORE), 2), edges=(Edge(), Edge("reflect")))
    assert_agrees(program, soup(rng, 301, 3, 5), 3)


def test_256_rules_allocated_anew_for_each_step_and_sample(rng):
    code = Sum(Neighborhood.of({make_offset(-1): 4, make_offset(0): 2, make_offset(1): 1}))
    tables = [[number >> bit & 1 for bit in range(8)] for number in range(256)]
    rules = tuple(Rule("r", (Clause(None, lookup(table, code)),)) for table in tables)
    allocation = RandomAllocation(tuple(range(256)))
    program = lower(Automaton(States.numbered(2), Grid.periodic(0), rules, allocation))
    for period in (1, 2, 5):
        planes = rng.integers(256, size=(period, 3, 1, 1, 200), dtype=np.uint8)
        world = World(soup(rng, 3, 200).cells, step=3, allocation=planes)
        assert all(assert_agrees(program, world, 6, [choose_quickest, build_circuit]))


@pytest.mark.parametrize(("states", "nodes"), [(4, 30), (10, 1000), (256, 300)])
def test_deep_diagrams(states, nodes, rng):
    widths = [1, *[nodes] * 8, states]
    levels = [rng.integers(widths[i + 1], size=(widths[i], states)) for i in range(9)]
    table = Table(tuple(map(Cell, MOORE.weights)), Diagram(levels))
    program = program_of([Clause(None, table)], states)
    assert_agrees(program, soup(rng, 1, 20, 70, states=states), 3, [choose_quickest])


def test_a_rule_too_large_to_tabulate(rng):
    cells = list(map(Cell, MOORE.weights))
    products = [apply("*", a, apply("*", b, b)) for a, b in pairwise(cells)]
    program = program_of(modulo(apply("//", chain("+", products), 1000), 256), 256)
    with pytest.raises(LimitError):
        _ = program.stages[0].transitions[0].decision
    assert_agrees(program, soup(rng, 1, 9, 70, states=256), 2, [choose_quickest])


def test_real_numbers_too_many_to_tabulate_are_left_to_the_reference(rng):
    cells = [Cell(make_offset(dx)) for dx in range(4)]
    share = apply("/", chain("*", cells), 256**4)
    program = program_of([Clause(None, Chance(((cells[1], share),)))], 256, (Edge(),))
    world = soup(rng, 2, 70, states=256)
    found, expected = (run(program, world, 2)[0].cells for run in (advance, reference.advance))
    np.testing.assert_array_equal(found, expected)


def test_whole_number_probabilities_and_indices_past_a_table(rng):
    stray = lookup([2, 0, 1], apply("-", Cell(make_offset(1)), 1))
    certain = Chance(((stray, apply("min", Cell(make_offset(-1)), 1)),))
    assert_agrees(program_of([Clause(None, certain)], 6, (Edge(),)), soup(rng, 2, 99, states=6), 2)


@pytest.mark.parametrize("states", [5, 200])
def test_long_rules_with_and_without_a_table(states, rng):
    cells = [Cell(make_offset(dx)) for dx in range(6)]
    clauses = []
    for _ in range(60):
        tests = [apply("<", pick(rng, cells), apply("-", pick(rng, cells), i)) for i in range(4)]
        clauses.append(Clause(None, pick(rng, cells), chain("and", tests)))
    program = program_of(clauses, states, (Edge(),))
    assert_agrees(program, soup(rng, 1, 300, states=states), 2, [choose_quickest])


def some_expression(rng, depth):
    if not depth:
        constant = Const(pick(rng, (-70_000, -300, -3, -1, 0, 1, 2, 7, 256, 1 << 33)))
        return pick(rng, (constant, SELF, Cell(make_offset(-1)), Cell(make_offset(1))))
    arities = {"neg": 1, "abs": 1, "not": 1, "if": 3}
    op = pick(rng, [*INTEGER_OPERATIONS, "+", "-", "*", "//", "%"])
    args = [some_expression(rng, rng.integers(depth)) for _ in range(arities.get(op, 2))]
    if op == "*":
        args[1] = apply("-", apply("%", args[1], 100), 50)
    return apply(op, *args)


@pytest.mark.parametrize("seed", range(12))
def test_arithmetic_of_every_sign_and_size(seed):
    rng = np.random.default_rng(seed)
    mixed = chain("+", (some_expression(rng, 4) for _ in range(8)))
    program = program_of(modulo(mixed, 251), 251, (Edge(),))
    assert_agrees(
        program, soup(rng, 4, 300, states=pick(rng, (3, 251))), 1, [lanes.lower_evaluated]
    )


@pytest.mark.parametrize("op", ["//", "%"])
@pytest.mark.parametrize("factor", [1, 32_000, 1 << 24])
def test_division_by_a_cell_is_exact_for_small_and_large_numbers(op, factor):
    dividend = apply("+", apply("*", SELF, factor), Cell(make_offset(-1)))
    program = program_of(modulo(apply(op, dividend, Cell(make_offset(1))), 251), 256, (Edge(),))
    cells = soup(np.random.default_rng(factor), 1, 1 << 16, states=256)
    assert_agrees(program, cells, 1, [lanes.lower_evaluated])

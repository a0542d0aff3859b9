"""Case spaces and belief propagation, against direct evaluation and brute force."""

from itertools import product

import numpy as np
import pytest

from cadsl.discovery.conditions.catalog import list_gap_conditions
from cadsl.discovery.data.crops import split_tiles, take_excerpt
from cadsl.discovery.data.observations import Observations, ObservedRun
from cadsl.discovery.latent.belief_propagation import Beliefs
from cadsl.discovery.latent.case_space import build_case_space
from cadsl.discovery.latent.factor_graph import build_factor_graph
from cadsl.discovery.tables.cases import Cases
from cadsl.discovery.tables.contingency import encode_rows
from cadsl.model.expr import SELF, Cell
from cadsl.model.grid import Edge
from cadsl.model.states import States


def observed(cells, states, edges):
    return Observations(states, (ObservedRun(np.asarray(cells, np.uint8)),), edges)


@pytest.mark.parametrize("dims", [1, 2, 3])
@pytest.mark.parametrize("states", [States.numbered(2), States((0, 1, 2), outside=9)])
def test_a_case_space_tells_apart_just_what_its_conditions_do(dims, states):
    rng = np.random.default_rng(dims)
    spaces = [
        build_case_space(conditions, states, dims)
        for conditions in list_gap_conditions(len(states), dims)
    ]
    for space in filter(None, spaces):
        columns = {
            cell: rng.integers(len(states if cell is SELF else states.labels), size=300, dtype="u1")
            for cell in space.window
        }
        rows, _ = encode_rows(Cases(columns, columns[SELF], len(states), dims), space.conditions)
        cases = space.classify(list(columns.values()))
        assert np.array_equal(rows[:, None] == rows, cases[:, None] == cases)
        examples = space.draw_examples(np.arange(space.size), rng).columns
        assert space.classify([examples[c] for c in space.window]).tolist() == [*range(space.size)]


def test_beliefs_are_exact_where_there_are_no_loops():
    rng = np.random.default_rng(0)
    states = States.numbered(3)
    space = build_case_space((SELF, Cell((1, 0, 0))), states, 1)
    graph = build_factor_graph(observed(np.zeros((1, 2, 1, 1, 4)), states, (None,)), space.window)
    table = rng.dirichlet([3, 3, 3], space.size).astype(np.float32)
    evidence = rng.uniform(0.1, 1, (3, len(graph.seen))).astype(np.float32)
    evidence[:, :3] = np.eye(3)
    beliefs = Beliefs(graph, space.diagram, rules=1)
    bits = [beliefs.sweep(table, evidence) for _ in range(40)][-1]

    worlds = np.array([(0, 1, 2, *cells) for cells in product(range(3), repeat=8)], np.uint8).T
    weights = evidence[worlds, np.arange(len(worlds))[:, None]].prod(axis=0)
    weights *= table[space.classify(worlds[graph.inputs]), worlds[graph.outputs]].prod(axis=0)
    chances = np.array([(worlds == state) @ weights for state in range(3)]) / weights.sum()
    assert bits == pytest.approx(-np.log2(weights.sum()), abs=1e-3)
    assert beliefs.compute_marginals(evidence)[0] == pytest.approx(chances, abs=1e-3)


def test_an_excerpt_goes_where_cells_change_and_forgets_the_edges_it_cuts():
    cells = np.zeros((1, 6, 1, 10, 400), np.uint8)
    cells[:, ::2, :, :, 300:320] = 1
    piece = take_excerpt(observed(cells, States.numbered(2), (Edge(), Edge())), 2000, 4)
    assert piece.edges == (None, Edge())
    assert piece.runs[0].cells.size <= 2000
    assert piece.runs[0].cells[0, 0].sum() == 200


def test_tiles_cover_each_cell_once():
    run = ObservedRun(np.zeros((3, 20, 1, 37, 53), np.uint8))
    covered = np.zeros(run.cells.shape, int)
    for box, _ in split_tiles(run, 3000, 2):
        covered[box] += 1
    assert (covered == 1).all()


def test_an_edge_fixed_at_the_outside_shows_the_outside():
    frames = ObservedRun(np.ones((1, 2, 1, 1, 3), np.uint8))
    graph = build_factor_graph(
        Observations(States((0, 1), outside=-1), (frames,), (Edge("fixed", -1),)),
        (Cell((1, 0, 0)),),
    )
    assert graph.seen[graph.inputs[0]].tolist() == [1, 1, 2]

"""Whatever a table says, the written rule says too, as the reference back end reads it."""

from dataclasses import replace
from math import lgamma, log

import numpy as np
import pytest

from cadsl.discovery.conditions.arrangements import make_arrangement_class
from cadsl.discovery.conditions.catalog import make_count, make_total
from cadsl.discovery.data.observations import Observations, ObservedRun
from cadsl.discovery.data.windows import read_slabs, tabulate
from cadsl.discovery.fitting.single_rule import explain_by_rule
from cadsl.discovery.mdl import count_table_bits
from cadsl.discovery.synthesis.selection import write_rule
from cadsl.discovery.tables.cases import make_box_window
from cadsl.discovery.tables.contingency import encode_rows
from cadsl.engine import reference
from cadsl.engine.world import World
from cadsl.model.expr import SELF, Cell, apply
from cadsl.model.grid import Edge
from cadsl.model.neighborhood import Neighborhood
from cadsl.model.program import lower
from cadsl.model.states import States
from cadsl.model.verify import verify

CROSS = Neighborhood("diamond", 2, 1)


def some_conditions(rng, states, has_outside):
    pool = [Cell((1, 0, 0)), Cell((0, -1, 0)), make_count(1, CROSS), make_total(CROSS, states)]
    pool += [make_count(0, Neighborhood("box", 2, 1)), apply("%", make_total(CROSS, states), 3)]
    pool += (
        [] if has_outside else [make_arrangement_class(tuple(CROSS.weights), "rotate", states, 2)]
    )
    picked = [pool[i] for i in rng.choice(len(pool), rng.integers(1, 3), replace=False)]
    return (SELF, *picked) if rng.random() < 0.7 else tuple(picked)


@pytest.mark.parametrize("seed", range(40))
def test_random_tables_are_written_exactly(seed):
    rng = np.random.default_rng(seed)
    k, has_outside = int(rng.integers(2, 5)), seed % 3 == 0
    states = States(tuple(range(3, 3 + 2 * k, 2)), outside=-1 if has_outside else None)
    cells = rng.integers(len(states.labels), size=(1, 1, 1, 20, 20), dtype=np.uint8).repeat(2, 1)
    observations = Observations(states, (ObservedRun(cells),), (Edge(), Edge("reflect")))
    conditions = some_conditions(rng, k, has_outside)
    ((cases, in_world),) = read_slabs(observations, make_box_window(1, 2))
    codes, size = encode_rows(cases, conditions)
    table = rng.choice(k, size, p=rng.dirichlet(np.ones(k)))
    cells[:, 1:] = np.where(in_world, table[codes], cells[:, :1])

    observations = replace(observations, runs=(ObservedRun(cells),))
    automaton = explain_by_rule(
        observations, write_rule(tabulate(observations, conditions))
    ).automaton
    verify(automaton)
    stepped, _ = reference.advance(lower(automaton), World(cells[:, 0].copy()), 1)
    assert np.array_equal(stepped.cells, cells[:, 1])


def test_table_bits_are_a_dirichlet_marginal():
    counts = np.array([[30, 12], [5, 41], [9, 9]])
    shares = counts.sum(axis=0) / counts.sum()

    def nats(weight):
        rows = sum(lgamma(weight + row.sum()) - lgamma(weight) for row in counts)
        prior = np.broadcast_to(weight * shares, counts.shape).ravel()
        return rows - sum(
            lgamma(a + n) - lgamma(a) for a, n in zip(prior, counts.flat, strict=True)
        )

    least = min(nats(weight) for weight in (1e-3, 0.25, 2, 32))
    assert count_table_bits(counts) == pytest.approx(least / log(2) + 2, abs=0.01)


def test_a_table_of_unique_cases_saves_nothing():
    assert count_table_bits(np.eye(2)[np.arange(1000) % 2]) == pytest.approx(1000)

"""Comparing each kind of kernel with the reference."""

import numpy as np

from cadsl.engine import reference
from cadsl.engine.native.backend import advance_with
from cadsl.engine.native.lowering import lanes
from cadsl.engine.native.lowering.circuits import build_circuit
from cadsl.engine.native.strategy import choose_quickest, make_choice
from cadsl.engine.native.target import detect_host
from cadsl.engine.native.tiles.tiling import Tiling
from cadsl.model.automaton import Automaton
from cadsl.model.grid import Edge, Grid
from cadsl.model.program import lower
from cadsl.model.rule import Rule
from cadsl.model.states import States
from tests.random_rules import FAMILIES, SWEEPS

EVERY_FAMILY = FAMILIES + SWEEPS
TORUS = (Edge(), Edge())
LOWERINGS = (choose_quickest, lanes.lower_evaluated, build_circuit)


def generator(family, seed):
    return np.random.default_rng([seed, EVERY_FAMILY.index(family)])


def program_of(clauses, states=2, edges=TORUS, **fields):
    grid = Grid((0,) * len(edges), edges)
    return lower(Automaton(States.numbered(states), grid, (Rule("r", tuple(clauses)),), **fields))


def use_random_tiling(monkeypatch, rng):
    """Cut even the smallest grids into tiles, and runs into legs."""
    *cuts, samples, steps, threads = rng.integers(1, 4, size=6).tolist()
    tiling = Tiling(tuple(cuts), samples, steps, threads)
    monkeypatch.setattr("cadsl.engine.native.tiles.stepping.choose_tiling", lambda *_: tiling)


def assert_same_world(found, expected):
    assert found.step == expected.step
    np.testing.assert_array_equal(found.cells, expected.cells, strict=True)
    np.testing.assert_array_equal(found.previous, expected.previous, strict=True)


def assert_agrees(program, world, steps, lowerings=LOWERINGS, target=None):
    """Check every lowering that applies, of which there must be one, and return their choices."""
    expected, frames = reference.advance(program, world, steps, record=True)
    choices = [make_choice(program, target or detect_host(), lowering) for lowering in lowerings]
    assert any(choices)
    for choice in filter(None, choices):
        found, recorded = advance_with(choice, program, world, steps, record=True)
        np.testing.assert_array_equal(recorded, frames, strict=True)
        assert_same_world(found, expected)
    return choices

"""The `tf` back end against the reference and against other people's diagrams."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cadsl
from cadsl.cnn.tensorflow import backend
from cadsl.engine import reference
from cadsl.model.errors import CadslError
from cadsl.model.program import lower
from tests.cnn.rules import AWKWARD, BOSCO
from tests.random_rules import FAMILIES, random_automaton, random_world

pytestmark = pytest.mark.xdist_group("tensorflow")


@pytest.mark.parametrize("family", FAMILIES)
def test_random_rules_agree_with_the_reference(family):
    rng = np.random.default_rng(list(family.encode()))
    automaton = random_automaton(rng, family)
    program, world = lower(automaton), random_world(rng, automaton)
    after, frames = backend.advance(program, world, 5, record=True)
    expected, expected_frames = reference.advance(program, world, 5, record=True)
    assert np.array_equal(frames, expected_frames)
    assert np.array_equal(after.cells, expected.cells)
    assert np.array_equal(after.previous, expected.previous)
    assert after.step == expected.step


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_rules_agree_with_the_reference(name):
    automaton = cadsl.parse(AWKWARD[name]).replace(samples=3, steps=4)
    final = automaton.run(backend="tf", final=True)
    assert np.array_equal(final, automaton.run(backend="reference", final=True))


@pytest.mark.parametrize("size", ["3x2", "40x33"])
def test_running_sums_on_grids_smaller_and_larger_than_the_radius(size):
    automaton = cadsl.rule(BOSCO).replace(size=size, steps=3, init="random 0.4")
    assert np.array_equal(automaton.run(backend="tf"), automaton.run(backend="reference"))


def test_chunks_join_up(monkeypatch):
    automaton = cadsl.parse(AWKWARD["every input"]).replace(samples=2, steps=11)
    monkeypatch.setattr(backend, "_CHUNK_CELLS", 3 * 2 * 60)
    assert np.array_equal(automaton.run(backend="tf"), automaton.run(backend="reference"))


def test_threads_share_a_loop():
    rule = cadsl.rule("wolfram 110")
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(lambda seed: rule.run(steps=9, seed=seed, backend="tf"), range(8)))
    for seed, frames in enumerate(runs):
        assert np.array_equal(frames, rule.run(steps=9, seed=seed, backend="reference"))


@pytest.mark.parametrize(
    ("key", "rule"),
    [
        *((f"rule{n}_{s}", f"wolfram {n}") for n in (30, 126, 225) for s in ("simple", "random")),
        *((f"tot3_rule777_{s}", "totalistic 777 states 3") for s in ("simple", "random")),
        *((f"tot4_rule107396_{s}", "totalistic 107396 states 4") for s in ("simple", "random")),
        ("tot_rule26_2d_n5_simple", "totalistic 26 von_neumann"),
        ("tot_rule126_2d_n9_simple", "totalistic 126 moore"),
        ("game_of_life", "B3/S23"),
    ],
)
def test_reference_diagrams(key, rule, shared_data):
    diagram = np.load(shared_data / "reference-diagrams.npz")[key]
    assert np.array_equal(cadsl.rule(rule).run(diagram[0], len(diagram) - 1, backend="tf"), diagram)


def test_a_sweep_is_refused():
    automaton = cadsl.parse("states 2; grid 8; rule r = wolfram 60; update sequential")
    with pytest.raises(CadslError, match="--backend native"):
        automaton.run(backend="tf")

from dataclasses import replace

import numpy as np
import pytest

import cadsl
from cadsl.engine import randomness, simulation, stepper
from cadsl.engine.simulation import Simulation
from cadsl.engine.world import make_sample_places
from cadsl.model.spec import Spec
from tests.random_rules import FAMILIES, SWEEPS, random_automaton

TWO_RULES = "grid 40\nrule a = wolfram 0\nrule b = wolfram 255\n"


@pytest.mark.parametrize("family", FAMILIES + SWEEPS)
def test_a_run_is_the_same_however_it_is_cut_up(family, monkeypatch):
    spec = Spec(random_automaton(np.random.default_rng(5), family), seed=9)
    whole = Simulation(spec, samples=3).record(7)
    first = Simulation(spec, samples=3)
    first.advance(3)
    assert np.array_equal(Simulation(spec, resume=first.snapshot()).record(4), whole[:, 3:])
    assert np.array_equal(Simulation(spec, samples=1, first_sample=2).record(7), whole[2:])
    assert np.array_equal(Simulation(spec, samples=3).record(7, every=3), whole[:, ::3])
    monkeypatch.setattr(simulation, "_CHUNK_BYTES", 2 * whole[:, 0].size)
    assert np.array_equal(np.hstack(list(Simulation(spec, samples=3).chunks(7))), whole)


def test_random_numbers_are_uniform_and_unrelated_to_their_neighbors():
    places = make_sample_places(4)
    planes = np.stack([randomness.draw_numbers(3, 0, t, places, (4, 64, 256)) for t in range(4)])
    for shift in (0, 12, 24):
        counts = np.bincount((planes.ravel() >> shift) & 255)
        assert 180 < ((counts - counts.mean()) ** 2 / counts.mean()).sum() < 340
    centred = planes / 2**32 - 0.5
    for axis in range(5):
        assert abs(12 * (centred * np.roll(centred, 1, axis)).mean()) < 4 / planes.size**0.5


def test_a_random_start_does_not_depend_on_the_blocks_it_is_drawn_in(monkeypatch):
    life = cadsl.rule("B3/S23").replace(size="50x30", samples=3, steps=0)
    whole = life.run()
    monkeypatch.setattr(randomness, "_BLOCK_CELLS", 17)
    assert np.array_equal(life.run(), whole)
    assert not np.array_equal(life.run(seed=1), whole)


def start_of(init, samples=200):
    text = f"states a, b, c\ngrid 1000\nrule r {{ a -> b }}\ninit {init}"
    return cadsl.parse(text).run(steps=0, samples=samples, final=True)


def test_densities():
    assert np.bincount(start_of("random {b: 0.2, c: 0.1}").ravel()) / 2e5 == pytest.approx(
        [0.7, 0.2, 0.1], abs=0.005
    )
    assert ((start_of("random {c: 0.25} exact") == 2).sum(axis=1) == 250).all()
    varying = (start_of("random {b: 0.2..0.8}") == 1).mean(axis=1)
    assert 0.15 < varying.min() < 0.25
    assert 0.75 < varying.max() < 0.85


@pytest.mark.parametrize(
    ("guard", "expected"),
    [
        ("x < 16", lambda x, t: x < 16),
        ("(x + 2 * t) % 3 == 0 or t % 2 == 1", lambda x, t: ((x + 2 * t) % 3 == 0) | (t % 2 == 1)),
        ("x < t", lambda x, t: x < t),
        ("t // 3 % 2 == 0", lambda x, t: t // 3 % 2 == 0),
    ],
)
def test_allocation_by_place_and_time(guard, expected, monkeypatch):
    monkeypatch.setattr(stepper, "_PLANE_CELLS", 7 * 40)
    frames = cadsl.parse(f"{TWO_RULES}allocate {{ b when {guard}; a }}").run(steps=20)
    t, x = np.indices((20, 40))
    assert np.array_equal(frames[1:], expected(x, t))


@pytest.mark.parametrize(
    ("extra", "by_sample", "by_step"),
    [("", False, False), ("per sample", True, False), ("per step", False, True)],
)
def test_a_random_allocation_varies_only_as_told(extra, by_sample, by_step):
    chosen = cadsl.parse(f"{TWO_RULES}allocate random a, b {extra}").run(steps=3, samples=3)[:, 1:]
    assert 0.2 < chosen.mean() < 0.8
    assert (chosen != chosen[:1]).any() == by_sample
    assert (chosen != chosen[:, :1]).any() == by_step


def test_a_cell_with_no_rule_is_named():
    with pytest.raises(cadsl.CadslError, match="x = 16"):
        cadsl.parse(f"{TWO_RULES}allocate {{ b when x < 16 }}").run()


def test_margolus_blocks_need_even_sides_to_wrap():
    automaton = random_automaton(np.random.default_rng(0), "margolus", dims=1)
    odd = replace(automaton, grid=automaton.grid.periodic(7))
    with pytest.raises(cadsl.CadslError, match="even"):
        Simulation(Spec(odd))

"""Moves, events and conservation, against exact results."""

from itertools import combinations

import numpy as np
import pytest

import cadsl
from cadsl.engine.simulation import Simulation
from cadsl.language.printer import print_expr
from cadsl.language.reader import parse_spec
from cadsl.model.layered.conservation import list_conserved
from tests.language.examples import ROOT
from tests.language.helpers import simulate, stepped


def load(name, **options):
    return cadsl.load(ROOT / "specs" / f"{name}.ca").replace(**options).spec


@pytest.mark.parametrize("edge", ["periodic", "fixed", "reflect"])
@pytest.mark.parametrize("update", ["synchronous", "random_order", "sequential", "async 0.5"])
def test_particles_keep_their_layers_and_none_is_lost(edge, update):
    text = f"""states empty, ant; outside -1; layer tag in 0..99; layer ground in 0..99 stays
               grid 2d {edge}; update {update}; rule {{ ant to empty -> empty to ant }}
               init cells "1 1 0 1 / 0 1 -1 1 / 1 0 1 0"
               init tag = (1 + x % 4 + y % 3 * 4) * (self == ant); init ground = tag"""
    start, end = simulate(text, 0), simulate(text, 6)
    assert not np.array_equal(start.layers["tag"], end.layers["tag"])
    assert sorted(start.layers["tag"].ravel()) == sorted(end.layers["tag"].ravel())
    assert np.array_equal(end.layers["tag"] > 0, end.cells == 1)
    assert np.array_equal(start.layers["ground"], end.layers["ground"])
    assert end.cells[0, 0, 1, 2] == 2


def test_a_sure_hop_is_rule_184():
    cells = np.random.default_rng(0).integers(2, size=40)
    hopped = stepped("grid 1d; rule { 1 to 0 at 1 -> swap }", cells)
    assert hopped == stepped("rule = wolfram 184", cells)


def test_rivals_for_one_cell_win_equally_often():
    run = Simulation(parse_spec('grid 1d fixed; rule { 1 to 0 -> swap }; init cells "101"'), 2000)
    run.advance(1)
    assert run.cells[:, 0, 0].mean(axis=0) == pytest.approx([0.5, 1, 0.5], abs=0.04)


def test_an_eater_leaves_a_cell_at_rest_and_assignments_follow_it():
    text = """states water, fish, shark; layer energy in 0..9; grid 1d fixed; init cells "210"
              init energy = 2 * self
              rule { shark to fish -> water to shark, energy = min(energy + other.energy, 9) }"""
    assert simulate(text, 1).layers["energy"].ravel().tolist() == [0, 6, 0]


def test_kawasaki_dynamics_has_boltzmanns_mean_energy():
    def compute_energy(spins):
        return -sum(spins * np.roll(spins, 1, axis) for axis in (-1, -2)).sum(axis=(-1, -2))

    spins = -np.ones((12870, 16))
    np.put_along_axis(spins, np.array(list(combinations(range(16), 8))), 1, axis=1)
    energies = compute_energy(spins.reshape(-1, 4, 4))
    run = Simulation(load("kawasaki", size="4x4", set={"T": 5.0}), samples=1500)
    run.advance(12)
    found = compute_energy(2.0 * run.cells - 1)
    wanted = np.average(energies, weights=np.exp(-energies / 5))
    assert abs(found.mean() - wanted) < 4 * found.std() / np.sqrt(found.size)


def test_the_mean_avalanche_is_dhars():
    path = 2 * np.eye(5) - np.eye(5, k=1) - np.eye(5, k=-1)
    wanted = np.linalg.inv(np.kron(path, np.eye(5)) + np.kron(np.eye(5), path)).sum() / 25
    run = Simulation(load("avalanches", size="5x5"), samples=300)
    run.advance(30)
    sizes = []
    for _ in range(20):
        run.advance(1)
        sizes.append(run.layers["topplings"].sum() / 300)
    assert np.mean(sizes) == pytest.approx(wanted, rel=0.05)


def test_a_block_has_one_draw():
    text = "grid 8 x 8; rule { [a b; c d] -> {[c a; d b]: 1/2, [b d; a c]: 1/2} }"
    frames = cadsl.parse(text).run(steps=12)
    assert len(set(frames.sum(axis=(1, 2)))) == 1 < len(np.unique(frames, axis=0))


@pytest.mark.parametrize(
    ("text", "conserved"),
    [
        ("rule { 1 to 0 -> swap }", ["population(0)", "population(1)"]),
        ("rule { 1 to 0 -> 1 to 1 }", []),
        ("states 3; rule { 1 to 1 -> 0 to 2 }", ["total(self)"]),
        ('rule = "B3/S23"', []),
        ("rule { [a b; c d] -> [d c; b a] }", ["population(0)", "population(1)"]),
        ("grid 8 x 8 fixed; rule { [a b; c d] -> [d c; b a] }", []),
        ("states 8; rule { _ -> self % 4 + count(4..7 in von_neumann) }", ["total(self)"]),
        ("layer u real; rule { _ -> u = 0.9 * u + 0.1 * mean(other.u) }", ["total(u)"]),
        ("layer u real; rule { _ -> u = 0.9 * u + 0.2 * mean(other.u) }", []),
        ("layer u real; grid 2d fixed; rule { _ -> u = mean(other.u) }", []),
        ("layer m real; rule { _ to _ -> m = m / 2, other.m = other.m + m / 2 }", ["total(m)"]),
        ("rule { _ -> cell(1, 0) }; update async 0.5", []),
        ("rule { _ -> cell(1, 0) when x > 3 }", []),
    ],
)  # fmt: skip
def test_what_is_proved_conserved(text, conserved):
    automaton = parse_spec(text).automaton
    assert [print_expr(total, automaton) for total in list_conserved(automaton)] == conserved


def test_five_elementary_rules_conserve_their_cells():
    even = [code for code in range(128, 256, 2) if code.bit_count() == 4]
    found = [c for c in even if list_conserved(parse_spec(f"rule = wolfram {c}").automaton)]
    assert found == [170, 184, 204, 226, 240]


def test_check_reports_and_tests_conservation():
    assert "conserves population(0), population(1)" in repr(
        cadsl.parse("rule = wolfram 184").check()
    )
    assert not cadsl.parse("rule = wolfram 30; expect conserved population").check()
    assert cadsl.parse("rule = wolfram 30; measure conserved = 1; expect conserved == 1").check()

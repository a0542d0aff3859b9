"""Rules under which cells change together: hops, exchanges and random sweeps."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import cadsl
from benchmarks.particles import drive, exchange
from cadsl.api.discovery.search import prepare_search
from cadsl.discovery.budget import Budget
from cadsl.discovery.checks.trials import Trials, take_excerpts
from cadsl.discovery.data.observations import Observations, ObservedRun
from cadsl.discovery.explanation import Start
from cadsl.discovery.revisers.particles import reviser
from cadsl.model.grid import Edge
from cadsl.model.layered.conservation import list_conserved
from cadsl.model.states import States

RECORDINGS = Path(__file__).parents[1] / "cases" / "recordings"


def explain(frames, axes):
    (given,) = prepare_search(frames, {"axes": axes}).inputs
    return next(reviser.revise(Start(given.observations), None, Budget()))


def measure_flux(frames):
    """Hops for each cell and step. A car lands on the first cell taken at or after its own."""
    length, hops = frames.shape[1], 0
    for now, after in pairwise(frames):
        starts, ends = np.flatnonzero(now), np.flatnonzero(np.tile(after, 2))
        hops += (ends[np.searchsorted(ends, starts)] - starts).sum()
    return hops / length / (len(frames) - 1)


def observe(automaton, frames):
    cells = frames.astype(np.uint8).reshape(1, len(frames), 1, -1, frames.shape[-1])
    return Observations(automaton.states, (ObservedRun(cells),), automaton.grid.edges)


@pytest.mark.parametrize(
    ("case", "param", "truth"),
    [
        ("tasep", "p_hop", 0.75),
        ("traffic-speeds", "p_slow", 0.25),
        ("traffic-occupancy", "p_slow", 0.25),
    ],
)
def test_traffic_keeps_every_car_and_its_flux(case, param, truth):
    frames = np.load(RECORDINGS / f"{case}.npz")["frames"][:120]
    found, empty = cadsl.discover(frames, axes="tx", radius=1), frames.min()
    (number,) = found.summary()["probabilities"]
    assert (found.verdict, number["meaning"]) == ("stochastic", param)
    assert number["low"] < truth < number["high"]
    assert list_conserved(found.automaton.spec.automaton)
    assert ("layer speed in 0..5" in found.source) == (case == "traffic-occupancy")
    runs = found.automaton.run(np.repeat(frames[:1], 6, axis=0), len(frames) - 1) != empty
    flux = np.mean([measure_flux(run) for run in runs])
    assert flux == pytest.approx(measure_flux(frames != empty), rel=0.03)


def test_a_habit_of_drivers_is_a_branch_and_one_that_is_not_sought_fails_a_check():
    rng = np.random.default_rng(1)
    found = explain(drive(rng, 3, "plan", "slow to start", steps=80)[0], "tx")
    moving, standing = (param.value for param in found.intervals)
    assert not found.failed and standing - moving == pytest.approx(0.35, abs=0.06)
    found = explain(drive(rng, 3, habit="bottleneck", steps=80)[0], "tx")
    assert "places" in [check.name for check in found.failed] and list_conserved(found.automaton)
    found = explain(drive(rng, 3, habit="long memory", steps=80)[0], "tx")
    assert found.failed[0].doubt.facts["what"] == "its hop two steps ago"


def test_drivers_who_never_dawdle_are_exact_with_a_hidden_speed():
    traffic = cadsl.load(RECORDINGS.parents[2] / "specs" / "traffic.ca").replace(set={"dawdle": 0})
    found = cadsl.discover(traffic.run(steps=30) >= 0, axes="tx", radius=1)
    assert found.verdict == "exact" and "layer speed" in found.source


@pytest.mark.slow
def test_the_voter_model_is_a_random_sweep_with_no_misreading():
    found = cadsl.discover(np.load(RECORDINGS / "voter.npz")["frames"][:6], radius=1)
    assert (found.verdict, found.noise) == ("stochastic", 0)
    assert "update random_order" in found.source and "form of the voter model" in found.source


def test_exchanges_conserve_and_give_their_coupling():
    frames, truth = exchange(np.random.default_rng(0), coupling=0.5)
    found = explain(frames[:5], "tyx")
    low, high = {param.name: ends for param, ends in found.intervals.items()}["coupling"]
    assert not found.failed and low < truth["coupling"] < high and list_conserved(found.automaton)


def test_trials_tell_a_sweep_from_a_synchronous_step():
    text = "states 2\ngrid 48 x 48\nrule copy { _ -> pick(other over von_neumann) }\n"
    swept, at_once = (cadsl.parse(text + it) for it in ("update random_order", ""))
    data = observe(swept.spec.automaton, swept.run(steps=8, init="random 0.5"))
    right, wrong = (Trials(it.spec.automaton, data, (), 1) for it in (swept, at_once))
    assert all(check.passed for check in right.check())
    assert "pairs" in [check.name for check in wrong.check() if not check.passed]
    assert right.count_bits() < wrong.count_bits()


def test_excerpts_span_a_run_and_keep_clear_of_a_cut():
    automaton = cadsl.rule("B3/S23").spec.automaton
    (long,) = take_excerpts(observe(automaton, np.zeros((101, 10, 10))), 1000)
    assert long.times.tolist() == list(range(0, 100, 10)) and long.inner.all()
    (wide,) = take_excerpts(observe(automaton, np.zeros((3, 200, 200))), 2500)
    assert wide.now.shape == (1, 1, 50, 50) and wide.inner.sum() == 38 * 38


def test_a_hidden_speed_leaves_a_given_layer_its_name():
    frames, _ = drive(np.random.default_rng(0), 3, length=100, steps=40)
    limits = {"speed": np.linspace(0, 1, 100)}
    found = cadsl.discover(frames, axes="tx", layers=limits, radius=1, evaluations=0)
    assert found.verdict == "stochastic" and "layer speed2 in 0..3" in found.source


@pytest.mark.parametrize("edge", ["periodic", "fixed"])
def test_exchanges_of_three_states_tell_a_torus_from_walls(edge):
    text = f"states 3; grid 10 x 10 x 10 {edge}; neighborhood von_neumann; update random_order\n"
    rule = cadsl.parse(text + "rule r { _ to _ -> {swap: 0.6} }")
    for seed in range(4):
        frames = rule.run(np.random.default_rng(seed).integers(3, size=(10, 10, 10)), 20, seed=seed)
        (given,) = prepare_search(frames, {"axes": "tzyx"}).inputs
        wrong = given.observations.with_edges([Edge("periodic"), Edge("reflect"), Edge("fixed", 0)])
        edges = reviser._mend_seams(wrong).edges
        assert [it.kind == "periodic" for it in edges] == [edge == "periodic"] * 3


def test_excerpts_stay_within_runs_of_any_length():
    for steps in range(690, 720):
        run = ObservedRun(np.zeros((1, steps, 1, 1, 100), np.uint8))
        frames = Observations(States((0, 1)), (run,), (None,))
        for cells in (20_000, 50_000):
            (excerpt,) = take_excerpts(frames, cells)
            assert excerpt.now.size == pytest.approx(cells, abs=100)

"""Frames that lie several steps apart."""

import numpy as np
import pytest

import cadsl
from cadsl.discovery.conditions.catalog import list_usual_conditions
from cadsl.discovery.data.crops import insert_hidden_frames
from cadsl.discovery.data.observations import Observations, ObservedRun
from cadsl.discovery.latent.case_space import build_case_space
from cadsl.discovery.latent.light_cones import FREE, LightCones
from cadsl.discovery.revisers.gaps.enumeration import Enumeration
from cadsl.discovery.revisers.gaps.sat import Cnf
from cadsl.model.grid import Edge
from cadsl.model.states import States


def soup(rule, shape, steps, **options):
    automaton = cadsl.rule(rule)
    start = np.random.default_rng(0).integers(len(automaton.spec.automaton.states), size=shape)
    return automaton.run(start, steps, backend="reference", **options)


@pytest.mark.parametrize(
    ("rule", "shape", "gap", "boundary"),
    [
        ("wolfram 110", (61,), 7, "periodic"),
        ("wolfram 30", (61,), 40, "periodic"),
        ("wolfram 45", (61,), 3, "reflect"),
        ("wolfram 2863311530 radius 2", (200,), 2, "periodic"),
        ("wolfram 1771476585 radius 2", (200,), 2, "fixed 0"),
        ("totalistic 1635 states 3", (80,), 3, "periodic"),
        ("B36/S23", (40, 40), 3, "periodic"),
    ],
)
def test_the_frames_in_between_are_found(rule, shape, gap, boundary):
    frames = soup(rule, shape, 2 * gap, boundary=boundary)
    found = cadsl.discover(frames[::gap], gap=gap)
    assert np.array_equal(found.automaton.run(frames[0], 2 * gap)[::gap], frames[::gap])
    assert found.rivals or np.array_equal(found.cleaned, frames)


def test_rules_that_differ_only_between_the_frames_are_rivals():
    found = cadsl.discover(soup("wolfram 105", (61,), 2)[::2], gap=2)
    assert found.verdict == "undecided"
    assert {found.name, *(rival.split(":")[0] for rival in found.rivals)} == {
        "wolfram 105",
        "wolfram 150",
    }


def test_a_shifted_copy_is_named_and_fits():
    frames = soup("wolfram 30", (40,), 5)
    found = cadsl.discover(frames[::5], gap=5)
    assert (found.verdict, found.name) == ("exact", "wolfram 30")
    (rival,) = found.rivals
    assert "shifted by 8 cells" in rival


def test_gaps_and_noise_together():
    frames = soup("wolfram 110", (200,), 20)[::2]
    flips = np.random.default_rng(1).random(frames.shape) < 0.03
    found = cadsl.discover(frames ^ flips, gap=2, radius=1)
    assert (found.verdict, found.name) == ("noisy", "wolfram 110")
    assert found.noise == pytest.approx(0.03, abs=0.01)


def test_frames_that_no_table_fits_are_undecided():
    found = cadsl.discover(np.random.default_rng(0).integers(2, size=(2, 150)), gap=2, radius=1)
    assert found.verdict == "undecided"
    assert "No rule was found" in found.doubts[0]


@pytest.mark.parametrize(("states", "seed"), [(2, 0), (2, 1), (2, 2), (3, 3), (3, 4)])
def test_the_solver_and_the_simulation_find_the_same_tables(states, seed):
    cells = np.random.default_rng(seed).integers(states, size=(1, 2, 1, 1, 6), dtype=np.uint8)
    observations = Observations(States.numbered(states), (ObservedRun(cells),), (Edge(),), gap=2)
    space = build_case_space(list_usual_conditions(states, 1)[0], observations.states, 1)
    cones = LightCones(insert_hidden_frames(observations), space, 2)

    def tables(kind):
        solver, found = kind(cones, np.full(space.size, FREE), 10**9), set()
        while (table := solver.propose()) is not None:
            if len(wrong := cones.replay(table).wrong):
                solver.require(wrong)
            else:
                found.add(tuple(table))
                solver.exclude(table)
        return found

    assert tables(Cnf) == tables(Enumeration)


@pytest.mark.parametrize("key", ["110_3_4", "110_3_8", "30_3_5", "X_6_2", "gol16_3"])
def test_elsers_cases(shared_data, key):
    first, last = np.load(shared_data / "time-gaps.npz")[key]
    _, *inputs, gap = key.split("_")
    found = cadsl.discover(np.array([first, last]), gap=int(gap))
    summary = found.summary()
    assert found.verdict == "exact"
    assert np.array_equal(found.automaton.run(first, int(gap), final=True), last)
    if inputs:
        assert [cell[0] for cell in summary["neighborhood"]] == list(range(int(inputs[0])))
    else:
        assert (found.name, summary["unseen_cases"]) == ("B3/S23", 2)


def test_frames_too_thin_to_test_a_table_settle_nothing():
    frames = np.random.default_rng(0).integers(3, size=(12, 1, 13))
    assert cadsl.discover(frames, axes="tyx", gap=2, radius=1).verdict == "undecided"


def test_a_crop_across_gaps_is_given_no_edges():
    found = cadsl.discover(cadsl.rule("wolfram 110").run(steps=20, size=80)[::2, 10:70], gap=2)
    assert (found.verdict, found.name) == ("exact", "wolfram 110")
    assert found.summary()["edges"] == ["unknown"]


def test_a_second_order_run_is_filled_in_from_its_start():
    truth = cadsl.parse("states 3\ngrid 90\nrule r = totalistic 1635\nupdate second_order")
    frames = truth.run(steps=20)
    assert np.array_equal(cadsl.discover(frames[::2], gap=2).cleaned, frames)


@pytest.mark.parametrize("hidden", [0, 0.05])
def test_rules_that_take_turns_are_replayed_across_gaps(hidden):
    truth = cadsl.parse("states 2\ngrid 96\nrule r = wolfram 57\nupdate checkerboard")
    frames = truth.run(np.random.default_rng(0).integers(2, size=96), 40, backend="reference")[1::2]
    seen = np.where(np.random.default_rng(1).random(frames.shape) < hidden, np.nan, frames)
    found = cadsl.discover(seen, axes="tx", gap=2, radius=1)
    assert all(it["passed"] for it in found.summary()["checks"])
    assert np.array_equal(found.automaton.run(frames[0], 38)[::2], frames)

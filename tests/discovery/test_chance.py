"""Stochastic rules, and the probabilities that they give."""

import numpy as np
import pytest

import cadsl


def discovered(text, steps, **options):
    frames = cadsl.parse(text).run(steps=steps)
    found = cadsl.discover(frames, radius=1, evaluations=0, **options)
    assert found.verdict == "stochastic"
    return found, frames


def assert_within_three_errors(estimate, truth):
    assert abs(estimate["value"] - truth) < 3 * (estimate["high"] - estimate["low"]) / 3.92


def test_a_forest_fire_comes_out_with_its_formula():
    found, frames = discovered(
        """states empty, tree, fire\ngrid 48 x 48\nneighborhood von_neumann
        rule r { fire -> empty; empty -> {tree: 0.05}
                 tree -> {fire: 1 - 0.99 * 0.6 ^ count(fire)} }""",
        30,
    )
    estimates = {each["meaning"]: each for each in found.summary()["probabilities"]}
    assert found.summary()["clauses"] == 3
    assert_within_three_errors(estimates["P(1)"], 0.05)
    assert_within_three_errors(estimates["escape from each neighbor"], 0.6)
    assert_within_three_errors(estimates["escape with no neighbor"], 0.99)
    chances = found.predict_proba(frames[-1])
    assert np.allclose(chances.sum(axis=-1), 1)
    assert np.allclose(chances[frames[-1] == 2], [1, 0, 0], atol=1e-4)


@pytest.mark.slow
def test_a_fire_that_always_spreads_needs_no_formula():
    found, _ = discovered(
        """states empty, tree, fire\ngrid 48 x 48\nneighborhood von_neumann
        rule r { fire -> empty; empty -> {tree: 0.05}
                 tree -> fire when count(fire) > 0; tree -> {fire: 0.01} }""",
        30,
    )
    assert "1 -> 2 when count(2) >= 1\n" in found.automaton.text


def test_domany_kinzel_does_not_read_the_cell_itself():
    found, _ = discovered(
        """states 2\ngrid 150
        rule r { _ -> {1: 0.8, 0: 0.2} when count(1) == 1
                 _ -> {1: 0.55, 0: 0.45} when count(1) == 2; _ -> 0 }""",
        100,
    )
    assert found.summary()["neighborhood"] == [[-1, 0], [1, 0]]
    chances = found.predict_proba([0, 0, 0, 1, 0, 1, 0, 0])[:, 1]
    assert chances[[1, 2, 4]] == pytest.approx([0, 0.8, 0.55], abs=0.03)


@pytest.mark.parametrize("number", [30, 90, 110])
def test_an_asynchronous_rule_has_its_name_and_its_rate(number):
    found, _ = discovered(f"states 2\ngrid 100\nrule r = wolfram {number}\nupdate async 0.6", 80)
    assert (found.name, found.summary()["update"]) == (f"wolfram {number}", "async")
    assert_within_three_errors(found.summary()["probabilities"][0], 0.6)


def test_outside_cells_stay_and_have_no_probabilities():
    truth = cadsl.parse('states 2\noutside -1\ngrid 40 x 40\nrule r = "B3/S23"')
    start = np.random.default_rng(0).integers(2, size=(40, 40))
    start[10:20, 5:30] = -1
    frames = truth.run(start, 8)
    found = cadsl.discover(frames, outside=-1)
    assert np.array_equal(cadsl.parse(found.source).run(start, 8), frames)
    chances = found.predict_proba(start)
    assert np.array_equal(np.isnan(chances).all(axis=-1), start == -1)
    assert np.array_equal(chances[start >= 0].argmax(axis=-1), frames[1][start >= 0])
    blank = np.where(frames < 0, np.nan, frames)
    assert cadsl.discover(blank, outside=np.nan).automaton.source == found.automaton.source

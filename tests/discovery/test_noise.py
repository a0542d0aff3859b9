"""Misread and hidden cells."""

import json

import numpy as np
import pytest

import cadsl
from tests.command import cadsl_command


def soup(rule, shape, steps, seed=0, **options):
    automaton = cadsl.rule(rule)
    start = np.random.default_rng(seed).integers(len(automaton.spec.automaton.states), size=shape)
    return automaton.run(start, steps, backend="reference", **options)


def some(frames, share, seed=1):
    return np.random.default_rng(seed).random(frames.shape) < share


def misread(frames, rate):
    states = frames.max() + 1
    errors = np.random.default_rng(2).integers(1, states, frames.shape)
    return (frames + errors * some(frames, rate)) % states


@pytest.mark.parametrize(
    ("rule", "shape", "steps", "rate"),
    [
        ("wolfram 30", (127,), 126, 0.15),
        ("wolfram 54", (127,), 126, 0.002),
        ("totalistic 1635 states 3", (100,), 60, 0.1),
        ("B36/S23", (64, 64), 7, 0.1),
    ],
)
@pytest.mark.slow
def test_the_rule_the_rate_and_the_true_frames_are_recovered(rule, shape, steps, rate):
    frames = soup(rule, shape, steps)
    data = misread(frames, rate)
    found = cadsl.discover(data)
    assert (found.verdict, found.name) == ("noisy", rule)
    assert found.noise == pytest.approx(np.mean(data != frames), abs=0.01, rel=0)
    assert np.mean(found.cleaned != frames) < rate / 5


@pytest.mark.parametrize("boundary", ["fixed 1", "reflect"])
def test_edges_are_found_through_noise(boundary):
    frames = soup("wolfram 45", (60,), 100, boundary=boundary)
    found = cadsl.discover(misread(frames, 0.05))
    assert np.array_equal(found.automaton.run(frames[0], 100), frames)


def test_a_noisy_crop_is_given_no_edges():
    found = cadsl.discover(misread(soup("wolfram 30", (120,), 100)[:, 20:100], 0.05))
    assert found.name == "wolfram 30"
    assert any("crop" in doubt for doubt in found.doubts)


@pytest.mark.parametrize("rate", [0, 0.05])
@pytest.mark.slow
def test_chance_is_told_from_noise(rate):
    truth = cadsl.parse("states 2\ngrid 127\nrule r = wolfram 30\nupdate async 0.8\ninit random")
    found = cadsl.discover(misread(truth.run(steps=126), rate), evaluations=0)
    assert found.verdict == "stochastic"
    assert found.noise == pytest.approx(rate, abs=0.01)
    assert found.predict_proba(np.array([0, 0, 0, 1, 0, 0, 0]))[4, 1] == pytest.approx(
        0.8, abs=0.04
    )


def test_a_repeating_background_does_not_widen_the_rule():
    frames = soup("wolfram 54", (127,), 126, 1)
    assert cadsl.discover(misread(frames, 0.15)).name == "wolfram 54"


def test_arrangements_that_never_occurred_are_doubted_through_noise():
    frames = cadsl.rule("wolfram 18").run(steps=30, size=71, init="single")
    found = cadsl.discover(misread(frames, 0.02))
    assert found.name == "wolfram 90" and any("little or nothing" in d for d in found.doubts)


def test_one_misread_cell_late_in_a_long_run_is_not_chance():
    frames = soup("wolfram 30", (500,), 800)
    frames[-30, 200] ^= 1
    found = cadsl.discover(frames, radius=1)
    assert (found.verdict, found.name, found.doubts) == ("noisy", "wolfram 30", [])


@pytest.mark.slow
def test_noise_that_sticks_to_some_cells_is_doubted():
    frames = soup("wolfram 110", (127,), 126)
    misread = frames ^ (some(frames, 0.3) & (np.arange(127) % 10 == 0))
    found = cadsl.discover(misread, radius=1, evaluations=0)
    assert any("bunch up" in doubt for doubt in found.doubts)


@pytest.mark.parametrize("mark", ["nan", "mask", "value"])
def test_half_of_the_cells_may_be_hidden(mark):
    frames = soup("wolfram 110", (100,), 60)
    hidden = some(frames, 0.5)
    found = {
        "nan": lambda: cadsl.discover(np.where(hidden, np.nan, frames)),
        "mask": lambda: cadsl.discover(np.ma.array(frames, mask=hidden)),
        "value": lambda: cadsl.discover(np.where(hidden, 7, frames), missing=7),
    }[mark]()
    assert (found.verdict, found.name, found.noise) == ("exact", "wolfram 110", 0)
    assert np.mean(found.cleaned != frames) < 0.01


def test_hiding_every_other_frame_is_doubted():
    frames = soup("wolfram 110", (100,), 40).astype(float)
    frames[1::2] = np.nan
    assert any("--gap" in doubt for doubt in cadsl.discover(frames).doubts)


@pytest.mark.slow
def test_holes_noise_and_an_outside_at_once():
    y, x = np.indices((64, 64))
    outside = np.hypot(x - 30, y - 34) > 33
    truth = cadsl.parse('states 2\noutside -1\ngrid 2d periodic\nrule r = "B34/S34"')
    frames = truth.run(np.where(outside, -1, some(x, 0.5)), 7)
    data = np.where(some(frames, 0.25, seed=3), np.nan, misread(frames.clip(0), 0.05))
    data[3, 10:40, 10:40] = np.nan
    found = cadsl.discover(np.where(outside, -1, data), outside=-1)
    assert (found.verdict, found.name) == ("noisy", "B34/S34")
    assert np.array_equal(found.automaton.run(frames[0], 7), frames)


def test_the_command_writes_cleaned_frames_with_their_labels(folder):
    frames = soup("wolfram 22", (100,), 60)
    np.save("data.npy", 255 * misread(frames, 0.05))
    result = cadsl_command("discover data.npy --json --cleaned clean.npy")
    assert result.status == 0
    assert json.loads(result.out)["verdict"] == "noisy"
    assert np.mean(np.load("clean.npy") != 255 * frames.astype(int)) < 0.005


def test_a_rule_that_copies_a_neighbor_is_cleaned_beside_the_outside():
    outside = np.arange(60) % 20 == 0
    frames = [np.random.default_rng(0).integers(2, size=(4, 60)) * ~outside]
    for _ in range(10):
        frames.append(np.roll(frames[-1], -1, axis=1) * ~outside)
    truth = np.where(outside, -1, np.stack(frames, axis=1))
    data = np.where(some(truth, 0.3) & ~outside, np.nan, truth)
    assert np.mean(cadsl.discover(data, axes="stx", outside=-1).cleaned != truth) < 0.02


def test_the_frames_of_a_settled_run_are_not_taken_for_samples():
    def stop_once_read(activity):
        if "misread" in activity:
            raise KeyboardInterrupt

    frames = misread(soup("B3/S12345", (24, 24), 60)[-8:], 0.03)
    assert cadsl.discover(frames, radius=1, progress=stop_once_read).axes == "tyx"

"""Every command reads frames with the same options, and makes the same of them."""

import json

import numpy as np
import pytest

import cadsl
from cadsl import CadslError
from cadsl.api.inputs.frames.reader import read_histories
from tests.command import cadsl_command

LIFE = cadsl.rule("B3/S23")
FRAMES = LIFE.run(steps=6, size=(40, 30))
ISLAND = cadsl.parse('states 2\noutside 9\ngrid 2d\nrule life = "B3/S23"')


@pytest.mark.parametrize(
    ("rule", "options", "axes"),
    [
        ("wolfram 30", {"size": 60, "steps": 30, "samples": 8}, "stx"),
        ("wolfram 110", {"size": 60, "steps": 30, "samples": 8}, "stx"),
        ("wolfram 184", {"size": 60, "steps": 30, "samples": 3}, "stx"),
        ("wolfram 90", {"size": 60, "steps": 30, "samples": 1}, "stx"),
        ("B3/S23", {"size": (60, 31), "steps": 7}, "tyx"),
        ("B5678/S45678", {"size": (60, 31), "steps": 7}, "tyx"),
        ("B1357/S1357", {"size": (60, 31), "steps": 7}, "tyx"),
        ("B3/S23", {"size": 20, "steps": 5, "samples": 4}, "styx"),
    ],
)
def test_commands_agree_on_which_axis_is_time(rule, options, axes):
    frames = cadsl.rule(rule).run(**options)
    assert cadsl.discover(frames).axes == axes
    analysis = cadsl.analyze(frames)
    assert analysis.notes[0] == f"read as {axes}"
    assert analysis.samples == options.get("samples", 1)


def test_frames_far_apart_in_time_are_not_taken_for_a_batch_of_lines(folder):
    frames = cadsl.load("specs/ising.ca").run(steps=2000, every=200, size=64, set={"T": 2.8})
    assert read_histories(frames, {})[0].dims == 2


def test_a_run_in_three_dimensions_is_one_run(folder):
    frames = cadsl.load("specs/life3d.ca").run(steps=4, size=12, init="random 0.25")
    assert read_histories(frames, {})[0].dims == 3


def test_every_command_takes_every_option(folder):
    frames = ISLAND.run(np.where(np.arange(40) < 3, 9, FRAMES[0]), steps=6)
    stored = np.array([10, 20, 0, 0, 0, 0, 0, 0, 0, 77])[frames]
    stored[2, 5, 9] = 99
    np.save("data.npy", np.moveaxis(stored, 0, -1))
    (folder / "island.ca").write_text(ISLAND.text)
    options = "--axes yxt --missing 99 --outside 77 --labels 10=0,20=1"
    assert json.loads(cadsl_command(f"discover data.npy {options} --json").out)["name"] == "B3/S23"
    assert cadsl_command(f"check island.ca --against data.npy {options}").status == 0
    analysis = json.loads(cadsl_command(f"analyze data.npy {options} --json").out)
    assert analysis["density"][0] == pytest.approx(frames[0, :, 3:].mean())
    assert cadsl_command(f"show data.npy {options} --step 1").status == 0
    cadsl_command(f"run island.ca --init data.npy --frame 3 {options} --steps 3 -o rest.npy")
    assert np.array_equal(np.load("rest.npy"), frames[3:])
    assert "missing" in cadsl_command(f"run island.ca --init data.npy --frame 2 {options}").err


def test_labels_name_the_states_that_are_discovered():
    found = cadsl.discover(FRAMES * 255, labels="0=dead,255=alive")
    assert found.automaton.spec.automaton.states.names == ("dead", "alive")
    assert np.array_equal(cadsl.parse(found.source).run(FRAMES[0] * 255, 6), FRAMES * 255)


def test_labels_swap_and_merge_values():
    shades = np.where(FRAMES, 0, 1 + np.arange(40) % 2)
    found = cadsl.discover(shades, labels={0: 1, 1: 0, 2: 0})
    assert found.name == "B3/S23"
    assert np.array_equal(found.predict_proba(shades[0]).argmax(axis=-1), FRAMES[1])


def test_files_of_one_frame_each_are_a_run_to_every_command(folder):
    names = [f"t{step}.npy" for step in range(len(FRAMES))]
    for name, frame in zip(names, FRAMES, strict=True):
        np.save(name, frame)
    assert cadsl.discover(names).name == "B3/S23"
    assert LIFE.check(names).score.scored == FRAMES[1:].size
    assert cadsl.analyze(names).population.tolist() == FRAMES.sum(axis=(1, 2)).tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cadsl.discover(FRAMES, labels="0=dead"), "not the value 1"),
        (lambda: cadsl.discover(FRAMES, labels="0=if,1=on"), "`if` cannot be the name"),
        (lambda: LIFE.check(FRAMES, outside=7), "declares an `outside`"),
        (lambda: LIFE.run(FRAMES, axes="tyx"), "add --frame K"),
        (lambda: LIFE.run(axes="yx"), "--axes describes an array"),
        (lambda: cadsl.discover(FRAMES, raduis=1), "did you mean `radius`"),
        (lambda: cadsl.analyze(FRAMES, skp=1), "did you mean `skip`"),
        (lambda: cadsl.show(FRAMES, axis="tyx"), "did you mean `axes`"),
        (lambda: LIFE.run(finale=True), "did you mean `final`"),
        (lambda: LIFE.sweep(mesure="density"), "did you mean `measure`"),
        (lambda: LIFE.to_keras(layuot=None), "did you mean `layout`"),
    ],
)
def test_a_wrong_option_is_named(call, message):
    with pytest.raises(CadslError, match=message):
        call()


def test_a_start_loses_the_channel_of_keras_as_other_frames_do():
    life = cadsl.rule("B3/S23")
    frames = life.run(steps=3, size=(12, 10))
    assert np.array_equal(life.run(frames[..., None], 2, frame=1), frames[1:])
    assert np.array_equal(life.run(frames[0, ..., None], 3), frames)
    assert life.run(frames[..., :1], 0, axes="syx", final=True).shape == (4, 10, 1)

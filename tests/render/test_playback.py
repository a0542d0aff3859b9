"""Runs printed to a pipe, and the camera that follows an infinite grid."""

import re

import numpy as np

import cadsl
from cadsl.model.states import States
from cadsl.render.runs.playback import play
from cadsl.render.terminal.camera import Camera, Scene
from tests.render.terminals import console

BINARY = States.numbered(2)


def printed(capsys, automaton, steps, **options):
    run = automaton.simulation()
    play(run, run.automaton, steps, **options)
    assert run.step == steps
    return capsys.readouterr().out


def cells_in(text):
    return np.array([[c == "#" for c in row] for row in re.findall(r"^[.#]+", text, re.MULTILINE)])


def test_a_long_2d_run_prints_six_whole_frames(capsys):
    life = cadsl.rule("B3/S23").replace(size="130x30")
    text = printed(capsys, life, 1000)
    assert np.array_equal(cells_in(text).reshape(6, 30, 130), life.run(steps=1000, every=200))
    assert f"step 1,000, population {life.run(steps=1000, final=True).sum()}\n" in text


def test_every_and_final_choose_the_frames(capsys):
    life = cadsl.rule("B3/S23").replace(size="5x4")
    assert re.findall(r"step (\d+)", printed(capsys, life, 8, every=1)) == list("012345678")
    assert re.findall(r"step (\d+)", printed(capsys, life, 8, final=True)) == ["8"]


def test_a_1d_run_prints_every_row_whole(capsys):
    chaos = cadsl.rule("wolfram 30").replace(size=301)
    assert np.array_equal(cells_in(printed(capsys, chaos, 200)), chaos.run(steps=200))
    text = printed(capsys, chaos.replace(samples=3), 200, every=7)
    assert np.array_equal(cells_in(text), chaos.run(steps=200, every=7))
    assert text.endswith("steps 0 to 196 by 7, 301 cells, sample 0 of 3\n")


def test_an_infinite_1d_run_is_as_wide_as_it_grows(capsys):
    chaos = cadsl.rule("wolfram 30").replace(boundary="infinite", init="single")
    rows = cells_in(printed(capsys, chaos, 100))
    assert rows.shape == (101, 201)
    assert np.array_equal(rows, chaos.run(steps=100))


def test_outside_cells_are_no_population(capsys):
    automaton = cadsl.parse("states 2\noutside -1\ngrid 3 x 1\nrule r { 0 -> 0 }")
    text = printed(capsys, automaton.replace(init=np.array([[-1, 1, 0]])), 0)
    assert text.splitlines()[:2] == ["step 0, population 1", " #."]


def marks_in(lines):
    return sum(part.text.count("#") for line in lines for part in line)


def test_the_camera_keeps_a_travelling_pattern_in_view_and_lets_it_be_seen_to_move():
    camera, shots = Camera(console(plain=True)), []
    for step in range(200):
        scene = Scene(
            np.ones((1, 2, 3), np.uint8), BINARY, (step, -step, 0), unbounded=(True, True)
        )
        lines, notes = camera.shoot(scene, 20, 40)
        assert (marks_in(lines), notes) == (6, [])
        shots.append(lines)
    assert shots[0] != shots[1]


def test_the_camera_backs_away_from_a_growing_pattern():
    camera = Camera(console(plain=True))
    for side in range(2, 300, 7):
        cells = np.zeros((1, side, side), np.uint8)
        cells[0, 0, 0] = cells[0, -1, -1] = 1
        lines, notes = camera.shoot(
            Scene(cells, BINARY, (-side, 5, 0), unbounded=(True, True)), 20, 40
        )
        assert marks_in(lines) == 2
        assert len(lines) <= 20
    assert notes == ["scaled 1:24"]

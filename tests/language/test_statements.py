"""What the statements around the rules mean."""

import numpy as np
import pytest
from PIL import Image

from cadsl.language.reader import parse_spec
from cadsl.model.automaton import ALLOCATED, RandomAllocation
from cadsl.model.grid import Edge, Grid
from cadsl.model.spec import RandomStart, Repeats
from cadsl.model.states import States

TWO_RULES = "rule a {}; rule b {}\n"


@pytest.mark.parametrize(
    ("text", "states"),
    [
        ("states 3", States((0, 1, 2))),
        ("states a = -1, b, c = 5", States((-1, 0, 5), ("a", "b", "c"))),
        ("states none = -1, 0..1", States((-1, 0, 1), ("none", "0", "1"))),
        ("states 2; outside -1", States((0, 1), outside=-1)),
        ("states 2; colors red, '#0F0'", States((0, 1), colors=("#ff0000", "#00ff00"))),
        ('states 3; glyphs { 1: "#" }', States((0, 1, 2), glyphs=(None, "#", None))),
    ],
)
def test_states(text, states):
    assert parse_spec(f"{text}\nrule {{}}").automaton.states == states


@pytest.mark.parametrize(
    ("text", "grid"),
    [
        ("grid 64 x 32 periodic", Grid.periodic(64, 32)),
        ("grid 64x32x2", Grid.periodic(64, 32, 2)),
        ("grid 9 fixed", Grid((9,), (Edge("fixed", 0),))),
        ("grid _ × 4 infinite, fixed 1", Grid((0, 4), (Edge("infinite"), Edge("fixed", 1)))),
        ("grid 1d reflect", Grid((0,), (Edge("reflect"),))),
        ("grid infinite", Grid((0, 0), (Edge("infinite"),) * 2)),
        ("let left = cell(-1)", Grid.periodic(0)),
        ("rule r = wolfram 30", Grid.periodic(0)),
        ('rule r = "B3/S23:T30,20"', Grid.periodic(30, 20)),
    ],
)
def test_grids(text, grid):
    assert parse_spec(f"{text}\nrule {{}}").automaton.grid == grid


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("init random 0.25", RandomStart((0.75, 0.25))),
        ("init random 1/4 exact", RandomStart((0.75, 0.25), exact=True)),
        ("init random 0.25..0.5", RandomStart((0.75, 0.25), up_to=(0.5, 0.5))),
        ("states a, b, c; init random {c: .25}", RandomStart((0.75, 0, 0.25))),
        ("states 4; init random", RandomStart((0.25,) * 4)),
        ("states -1, 1; init all -1", RandomStart((1, 0))),
    ],
)
def test_random_starts(text, start):
    assert parse_spec(f"{text}\nrule {{}}").start == start


def test_every_way_to_give_a_pattern(tmp_path):
    (tmp_path / "glider.rle").write_text("x = 3, y = 3\nbo$2bo$3o!")
    forms = [
        'rle "bo$2bo$3o!"',
        'picture ".O. / ..O / OOO"',
        'picture """\n\t.#\n\t..#\n\t###\n"""',
        'picture """0 1 0  \n   0 0 1\n   1 1 1"""',
        'picture """\n   O\n    O  \n  OOO\n"""',
        'from "glider.rle"',
    ]
    for form in forms:
        spec = parse_spec(f"rule {{}}\ninit {form} at (4, -2)", folder=tmp_path)
        (pattern,) = spec.start.patterns
        assert pattern.dense()[0].tolist() == [[0, 1, 0], [0, 0, 1], [1, 1, 1]]
        assert pattern.corner == (4, -2, 0)


def test_an_array_file_as_start_frame_or_batch(tmp_path):
    np.save(tmp_path / "a.npy", [[-1, 1, 1], [1, 1, -1]])
    head = 'states -1, 1; rule {}; init from "a.npy"'

    def cells(text):
        return parse_spec(text, folder=tmp_path).start.cells.array.tolist()

    assert cells(head) == [[[[0, 1, 1], [1, 1, 0]]]]
    assert cells(f"{head} frame -1; grid 1d") == [[[[1, 1, 0]]]]
    assert cells(f"{head} per sample; grid 1d") == [[[[0, 1, 1]]], [[[1, 1, 0]]]]
    assert parse_spec(head, folder=tmp_path).files == (str(tmp_path / "a.npy"),)


def test_an_image_gives_the_states_in_their_order(tmp_path):
    Image.fromarray(np.array([[255, 0, 255], [255, 255, 0]], np.uint8)).save(tmp_path / "a.png")
    spec = parse_spec('states -1, 1; rule {}; init from "a.png"', folder=tmp_path)
    assert spec.start.cells.array[0, 0].tolist() == [[0, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ('grid 1d; allocate map "0 1 1"', (1, 1, 1, 1, 3)),
        ('grid 1d; allocate map "011 / 110"', (2, 1, 1, 1, 3)),
        ('grid 1d; allocate map "011 / 110" per sample', (1, 2, 1, 1, 3)),
        ('grid 2d; allocate map "011 / 110"', (1, 1, 1, 2, 3)),
        ('grid 2d; allocate map """\n011\n\n110\n"""', (2, 1, 1, 1, 3)),
        ('grid 2d; allocate from "map.npy"', (1, 1, 1, 2, 3)),
    ],
)
def test_the_axes_of_a_map(text, shape, tmp_path):
    np.save(tmp_path / "map.npy", [[0, 1, 1], [1, 1, 0]])
    cells = parse_spec(TWO_RULES + text, folder=tmp_path).automaton.allocation.cells.array
    assert cells.shape == shape
    assert cells.ravel().tolist() == [0, 1, 1, 1, 1, 0][: cells.size]


def test_allocations_and_phases():
    text = TWO_RULES + "allocate random b, a per sample; step allocated then a"
    automaton = parse_spec(text).automaton
    assert automaton.allocation == RandomAllocation((1, 0), per_sample=True)
    assert automaton.phases == (ALLOCATED, 0)


def test_cases_read_coordinates_even_if_a_state_is_called_x():
    texts = ["allocate { a when x < 16; b }", "states o, x; allocate {\n a when x < 16\n else b\n}"]
    first, second = (parse_spec(TWO_RULES + text).automaton.allocation for text in texts)
    assert first == second
    assert first.cases[0][1].args[0].axis == "x"


def test_a_rule_that_is_only_compared_does_not_run():
    assert parse_spec(TWO_RULES + "expect same rule as b").automaton.phases == (0,)


def test_a_period_with_a_move():
    (expectation,) = parse_spec(
        "rule {}\nexpect period 4 moving (1, -1) after 2 steps"
    ).expectations
    assert expectation.claim == Repeats(4, (1, -1, 0), 2)
    assert expectation.location.line == 2


def test_a_task_needs_nothing_else():
    spec = parse_spec(
        'discover from "a.npy", "b.npz:k" { radius 2; missing -1, '
        "time-limit = 0.5\naxes tyx; exact }"
    )
    assert spec.automaton.rules == ()
    assert spec.task.sources == ("a.npy", "b.npz:k")
    wanted = {"radius": 2, "missing": -1, "time_limit": 0.5, "axes": "tyx", "exact": True}
    assert dict(spec.task.options) == wanted


def test_a_start_drops_the_channel_axis_of_keras(tmp_path):
    frames = np.random.default_rng(0).integers(2, size=(3, 4, 5, 1))
    np.save(tmp_path / "x.npy", frames)
    spec = parse_spec('grid 2d; rule {}; init from "x.npy" frame 1', folder=tmp_path)
    assert np.array_equal(spec.start.cells.array[0, 0], frames[1, ..., 0])

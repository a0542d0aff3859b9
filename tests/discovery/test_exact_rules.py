"""Clean frames in, the rule that made them out, and in few clauses."""

import numpy as np
import pytest

import cadsl
from benchmarks.discovery_families import FAMILIES, UNSEEDED, elementary
from benchmarks.discovery_harness import Trial, random_frames
from cadsl.model.verify import is_same_rule


def frames_of(text, steps=8, **options):
    truth = cadsl.parse(text)
    return truth, truth.run(steps=steps, **options)


def assert_recovered(found, truth):
    ours, theirs = found.automaton.spec.automaton, truth.spec.automaton
    assert found.verdict == "exact"
    assert (ours.states.values, ours.grid.edges) == (theirs.states.values, theirs.grid.edges)
    assert is_same_rule(ours.rules[0], theirs.rules[0], theirs.states, theirs.grid.dims)


def trial(text, family, seed=0, **options):
    truth = cadsl.parse(text)
    starts = random_frames(truth, family.shape, family.samples, np.random.default_rng(seed))
    return Trial.of(truth.run(starts, family.steps), truth, family.shape, seed, **options)


def test_life_comes_out_as_a_person_writes_it():
    truth, frames = frames_of('states 2\ngrid 100 x 100\nrule r = "B3/S23"', 20)
    found = cadsl.discover(frames)
    assert_recovered(found, truth)
    assert "0 -> 1 when n == 3\n  1 -> 0 when n not in 2..3" in found.source
    assert (found.name, found.axes, found.doubts, found.rivals) == ("B3/S23", "tyx", [], [])
    assert np.array_equal(cadsl.parse(found.source).run(frames[0], 20), frames)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_fresh_rule_of_each_family_is_exact_and_short(name):
    done = trial(FAMILIES[name].draw(np.random.default_rng(7)), FAMILIES[name])
    assert (done.found.verdict, done.right, done.is_short) == ("exact", True, True)


@pytest.mark.parametrize("number", [0, 4, 30, 51, 90, 110, 170, 204, 232, 255])
def test_elementary_rules_get_their_number(number):
    _, frames = frames_of(elementary(number), 20, size=200)
    assert cadsl.discover(frames).name == f"wolfram {number}"


@pytest.mark.parametrize(
    ("states", "size", "body", "clauses"),
    [
        (2, "40x40", "_ -> (cell(-2, 0) * cell(1, 1) + cell(0, 2) * cell(2, -1) + self) % 2", 1),
        (5, "200", "_ -> (cell(-2) * cell(3) + 2 * self + 1) % 5", 1),
        (4, "40x40", "_ -> (cell(-1, 0) + 2 * cell(2, 1) + 3 * cell(0, -2)) % 4", 1),
        (2, "300", "_ -> (cell(-8) + max(cell(3), cell(7))) % 2", 2),
        (2, "300", "_ -> 1 when cell(-1) + previous + cell(1) == 1; _ -> 0", 2),
        (8, "48x48", "_ -> self % 4 + count(4..7 in von_neumann)", 2),
        (2, "64x64", "_ -> 1 when count(1 in {(1..3, -1..1)}) in 3..5; _ -> 0", 2),
        (3, "64x64", "0 -> 1 when count(1) > count(2); 1 -> 2; 2 -> 0 when count(0) < 3", 3),
    ],
)
def test_products_remainders_and_far_cells(states, size, body, clauses):
    dims = size.count("x") + 1
    truth, frames = frames_of(f"states {states}\ngrid {dims}d\nrule r {{ {body} }}", size=size)
    found = cadsl.discover(frames)
    assert_recovered(found, truth)
    assert found.summary()["clauses"] <= clauses


def test_gkl_has_a_plain_neighborhood_for_each_state():
    clauses = "0 -> 1 when cell(-1) + cell(-3) == 2; 1 -> 0 when cell(1) + cell(3) == 0"
    truth, frames = frames_of(f"states 2\ngrid 600\nrule r {{ {clauses} }}")
    found = cadsl.discover(frames)
    assert_recovered(found, truth)
    assert "sum(" not in found.automaton.source


def test_a_growing_diagram_gives_a_rule_in_one_more_dimension():
    diagram = cadsl.rule("wolfram 22").run(steps=20, size=100, init="single")
    frames = np.array([diagram * (np.arange(21) <= t)[:, None] for t in range(21)])
    found = cadsl.discover(frames)
    assert sorted(found.summary()["neighborhood"]) == [[-1, -1], [0, -1], [0, 0], [1, -1]]
    assert found.summary()["clauses"] <= 3
    assert np.array_equal(found.automaton.run(frames[0], 20), frames)


def test_the_papers_random_population_finds_life():
    truth, frames = frames_of('states 2\ngrid 60 x 60\nrule r = "B3/S23"')
    heard = []
    assert_recovered(cadsl.discover(frames, population="random", progress=heard.append), truth)
    assert any("Evolving" in activity for activity in heard)


@pytest.mark.slow
def test_evolution_finds_a_mask_that_the_seeds_lack():
    family = UNSEEDED["range of a weighted sum"]
    heard = []
    done = trial(family.draw(np.random.default_rng(1000)), family, radius=2, progress=heard.append)
    assert done.right and done.is_short
    assert any("Evolving" in activity for activity in heard)


@pytest.mark.parametrize("edges", ["fixed 1", "reflect", "periodic, fixed 0", "reflect, periodic"])
def test_the_edges_are_kept(edges):
    truth, frames = frames_of(f'states 2\ngrid 30 x 20 {edges}\nrule r = "B36/S125"')
    assert_recovered(cadsl.discover(frames), truth)


def test_a_crop_is_exact_inside_and_says_so():
    _, frames = frames_of('states 2\ngrid 64 x 64\nrule r = "B3/S23"')
    found = cadsl.discover(frames[:, 5:50, 10:60])
    assert (found.verdict, found.name) == ("exact", "B3/S23")
    assert found.summary()["edges"] == ["unknown", "unknown"]
    assert any("crop" in doubt for doubt in found.doubts)


def test_one_rare_case_in_much_data_is_not_missed():
    truth = cadsl.rule("B38/S23")
    start = np.zeros((600, 600), np.uint8)
    start[:60, :60] = np.random.default_rng(0).random((60, 60)) < 0.3
    start[300:303, 300:303] = 1
    start[301, 301] = 0
    assert cadsl.discover(truth.run(start, 8)).name.startswith("B38/S23")


@pytest.mark.parametrize("scheme", ["second_order", "checkerboard"])
@pytest.mark.parametrize("rule", ["wolfram 150", "wolfram 45", '"B3/S23"'])
def test_other_update_schemes(rule, scheme):
    size = "32 x 32" if "/" in rule else "100"
    truth, frames = frames_of(f"states 2\ngrid {size}\nrule r = {rule}\nupdate {scheme}")
    found = cadsl.discover(frames)
    assert_recovered(found, truth)
    assert np.array_equal(found.automaton.run(frames[0], 8), frames)


BILLIARDS = """states 2\ngrid 24 x 24
rule r { [1 0; 0 0] rotate -> [0 0; 0 1]; [1 0; 0 1] rotate -> [0 1; 1 0] }"""


def test_margolus_rules():
    truth, frames = frames_of(BILLIARDS)
    found = cadsl.discover(frames)
    assert_recovered(found, truth)
    assert found.summary()["clauses"] == 2


def test_margolus_frames_that_begin_on_an_odd_step_still_replay():
    _, frames = frames_of(BILLIARDS)
    found = cadsl.discover(frames[1:])
    assert found.verdict == "exact"
    assert np.array_equal(found.automaton.run(frames[1], 7), frames[1:])


def test_the_reference_diagrams_replay(shared_data):
    diagrams = np.load(shared_data / "reference-diagrams.npz")
    for key in diagrams:
        found, frames = cadsl.discover(diagrams[key]), diagrams[key]
        assert found.verdict == "exact", key
        assert np.array_equal(found.automaton.run(frames[0], len(frames) - 1), frames), key

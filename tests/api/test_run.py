from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cadsl

SOUP = np.random.default_rng(0).integers(2, size=(12, 20), dtype=np.uint8)
SPINS = """
states down = -1, up = 1
param p = 0.5
grid 6 x 4
rule r { _ -> {-self: p} }
init all up
"""


def life_step(cells):
    n = sum(np.roll(cells, (dy, dx), (0, 1)) for dy in (-1, 0, 1) for dx in (-1, 0, 1)) - cells
    return ((n == 3) | (n == 2) & (cells == 1)).astype(np.uint8)


@pytest.fixture
def life():
    return cadsl.rule("B3/S23")


def test_shapes(life):
    frames = life.run(SOUP, steps=6)
    assert frames.dtype == np.uint8
    assert np.array_equal(frames, [SOUP, *map(life_step, frames[:-1])])
    assert np.array_equal(life.run(SOUP, 6, final=True), frames[-1])
    assert np.array_equal(life.run(SOUP, 6, every=4), frames[::4])
    assert np.array_equal(list(life.frames(SOUP, 6)), frames)
    assert np.array_equal(life.run(frames[:2], 5), [frames[:-1], frames[1:]])
    assert np.array_equal(life.run(frames, 2, frame=4), frames[4:])
    assert life.run(size="7x5", samples=1, steps=2).shape == (1, 3, 5, 7)
    assert life.run(SOUP[None], 0, final=True).shape == (1, 12, 20)


@pytest.mark.parametrize(
    "dress",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        lambda a: a.astype(">i4"),
        lambda a: a.astype(bool),
        lambda a: a.astype(float),
        lambda a: np.repeat(a, 2, axis=1)[:, ::2],
        lambda a: np.broadcast_to(a, a.shape),
    ],
)
def test_any_array_will_do(life, dress):
    assert np.array_equal(life.run(dress(SOUP), 1, final=True), life_step(SOUP))


@pytest.mark.parametrize("steps", [0, 3])
def test_the_callers_array_is_neither_changed_nor_shared(life, steps):
    start = SOUP.copy()
    for result in (
        life.run(start, steps),
        life.run(start, steps, final=True),
        *life.frames(start, steps),
    ):
        result[...] = 7
    assert np.array_equal(start, SOUP)
    assert start.flags.writeable


def test_a_variant_keeps_its_start_when_the_callers_array_changes(life):
    start = SOUP.copy()
    variant = life.replace(init=start)
    frames = life.frames(start, 1)
    start[...] = 0
    assert np.array_equal(variant.run(steps=0)[0], SOUP)
    assert np.array_equal(next(frames), SOUP)


def test_threads_agree(life):
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(lambda seed: life.run(size=200, seed=seed % 2, steps=30), range(8)))
    assert all(np.array_equal(run, runs[i % 2]) for i, run in enumerate(runs))


def test_state_values_and_params():
    spins = cadsl.parse(SPINS).replace(size="3x2")
    frames = spins.run(steps=2, set={"p": 1})
    assert frames.dtype == np.int8
    assert frames.tolist() == [[[value] * 3] * 2 for value in (1, -1, 1)]


def test_labels(life):
    with pytest.raises(cadsl.CadslError, match="--labels 0=0,255=1"):
        life.run(SOUP * 255)
    for labels in ("0=0,255=1", {255: 1}):
        assert np.array_equal(life.run(SOUP * 255, 0, labels=labels)[0], SOUP)


def test_boundaries():
    shift = cadsl.rule("wolfram 170")
    for boundary, entering in (("periodic", 1), ("fixed", 0), ("fixed 1", 1), ("reflect", 0)):
        assert shift.run([1, 1, 0], 1, boundary=boundary, final=True).tolist() == [1, 0, entering]


def test_an_allocation_may_be_given_and_may_cycle():
    pair = cadsl.parse("rule off = wolfram 0\nrule on = wolfram 255")
    cycle = [[0, 1, 1], [1, 0, 0]]
    assert pair.run(steps=3, allocation=cycle)[1:].tolist() == [*cycle, cycle[0]]
    with pytest.raises(cadsl.CadslError, match="allocate"):
        pair.run()


def test_a_second_order_rule_runs_backwards():
    rule = cadsl.parse("rule r = wolfram 122\nupdate second_order")
    frames = rule.run(steps=9)
    assert np.array_equal(rule.run(frames[-2], 8, previous=frames[-1]), frames[-2::-1])
    assert np.array_equal(rule.run(frames, 4, frame=5), frames[5:])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"size": "big"}, "no size"),
        ({"size": "4x4x4"}, "3"),
        ({"size": 10**9}, "limit"),
        ({"size": "9000x9000", "steps": 10**6}, "limit"),
        ({"steps": -1}, "at least 0"),
        ({"every": 0}, "at least 1"),
        ({"boundary": "perodic"}, "did you mean `periodic`"),
        ({"backend": "gpu"}, "no back end"),
        ({"init": SOUP, "size": "5x5"}, "sets the size"),
        ({"init": SOUP[0]}, r"\[y, x\]"),
        ({"init": SOUP + 0.5}, "no state"),
        ({"init": [[0, 1], [1]]}, "different lengths"),
        ({"init": np.zeros((0, 3))}, "no frames"),
        ({"init": SOUP[None], "frame": 3}, "no frame 3"),
        ({"set": {"T": 1}}, "no param"),
        ({"set": "T=1"}, "dictionary"),
        ({"sead": 1}, "did you mean `seed`"),
        ({"size": 2.5}, "whole number"),
        ({"init": "single", "frame": 1}, "describes an array"),
        ({"allocation": SOUP}, "numbered 0 to 0"),
    ],
)
def test_bad_options_name_their_cause(life, options, cause):
    with pytest.raises(cadsl.CadslError, match=cause):
        life.run(**options)


@pytest.mark.parametrize("edge", ["periodic", "infinite"])
def test_patterns_cover_a_filled_ground(edge):
    forest = cadsl.parse(
        f"states empty, tree, fire; grid 5 x 3 {edge}; rule {{}}\n"
        'init all tree; init single fire; init picture "O. / .O" at (0, 0)'
    )
    expected = [[1, 0, 1, 1, 1], [0, 1, 2, 1, 1], [1, 1, 1, 1, 1]]
    assert forest.run(steps=0, samples=2)[:, 0].tolist() == [expected] * 2
    assert cadsl.parse(forest.source).run(steps=0)[0].tolist() == expected


def test_a_batch_goes_with_the_start_that_brought_it(life):
    assert life.replace(init=[SOUP] * 3).run(SOUP, 0).shape == (1, 12, 20)
    assert life.replace(samples=3).run(SOUP, 0).shape == (3, 1, 12, 20)


def test_a_start_is_never_cut_to_suit_another_rule(life):
    with pytest.raises(cadsl.CadslError, match="does not suit"):
        life.replace(init=SOUP).run(rule="wolfram 30")
    drawn = cadsl.parse('rule = "B3/S23"; init cells "01 / 10"').replace(rule="wolfram 30")
    assert drawn.run(steps=0).shape == (1, 64)
    assert "left out" in drawn.setup.notes[0]


def test_a_fixed_edge_keeps_its_place_among_another_rules_states():
    spins = cadsl.parse("states -1, 1; grid 1d fixed -1; rule {}")
    assert spins.replace(rule="totalistic 0 states 3").spec.automaton.grid.edges[0].state == 0


def test_output_is_a_keyword_too(life, tmp_path):
    frames = life.run(SOUP, 3, output=tmp_path / "frames.npy")
    assert np.array_equal(np.load(tmp_path / "frames.npy"), frames)


def test_a_task_stands_for_the_rule_that_it_finds(folder):
    task, start = cadsl.load("specs/discover.ca"), SOUP[0]
    assert np.array_equal(task.run(start, 5), cadsl.rule("wolfram 110").run(start, 5))


def test_a_range_of_frames_is_no_start():
    with pytest.raises(cadsl.CadslError, match="--frame K"):
        cadsl.rule("B3/S23").run(np.zeros((5, 4, 4), int), frames="3..4", frame=0)

import numpy as np
import pytest

import cadsl
from benchmarks.cellarc import score_episode
from cadsl.api.discovery.result import Findings
from cadsl.api.discovery.search import prepare_search

LIFE = cadsl.rule("B3/S23")


def step_table(table, rows):
    """Rings of cells under a table `[left, own, right]`."""
    return table[np.roll(rows, 1, -1), rows, np.roll(rows, -1, -1)]


@pytest.fixture(scope="module")
def life():
    return cadsl.discover(LIFE.run(steps=4, size="48x48"))


def test_an_exact_rule_is_certain_of_the_cases_that_it_saw(life):
    frames = LIFE.run(steps=1, size="20x30", samples=2, seed=7)
    assert np.array_equal(life.predict_proba(frames[:, 0]), np.eye(2)[frames[:, 1]])


def test_a_case_never_seen_is_left_open():
    frames = cadsl.rule("B38/S238").run(steps=2, size="64x64", init="random 0.2")
    found = cadsl.discover(frames)
    assert found.verdict == "exact"
    assert 0.02 < found.predict_proba(np.ones((8, 8), int))[0, 0, 1] < 0.98


def test_holes_are_averaged_over(life):
    frames = LIFE.run(steps=1, size="64x64", seed=3)
    holes = np.random.default_rng(0).random((64, 64)) < 0.15
    chances = life.predict_proba(np.where(holes, np.nan, frames[0]))
    assert np.allclose(chances.sum(axis=-1), 1)
    alive = chances[..., 1]
    for low in (0, 0.25, 0.5, 0.75):
        chosen = (low <= alive) & (alive <= low + 0.25)
        assert frames[1][chosen].mean() == pytest.approx(alive[chosen].mean(), abs=0.07)


def test_the_rim_of_a_crop_is_open_where_the_cells_beyond_it_matter():
    found = cadsl.discover(cadsl.rule("wolfram 30").run(steps=30, size=100)[:, 20:80])
    alive = found.predict_proba([0, 1, 0, 0, 1, 1])[:, 1]
    assert 0.1 < alive[0] < 0.9
    assert alive[1:] == pytest.approx([1, 1, 1, 1, 0])


@pytest.mark.parametrize("update", ["second_order", "sequential", "checkerboard"])
def test_every_scheme_is_forecast(update):
    truth = cadsl.parse(f"states 2\ngrid 64\nrule r = wolfram 30\nupdate {update}\ninit random")
    frames = truth.run(steps=20)
    found = cadsl.discover(frames)
    assert found.summary()["update"] == update
    for step in (4, 5):
        chances = found.predict_proba(frames[step], frames[step - 1], step)
        assert np.array_equal(chances, np.eye(2)[frames[step + 1]])


def test_plain_noise_gets_its_frequencies():
    frames = (np.random.default_rng(0).random((6, 24, 24)) < 0.3) * 5
    found = cadsl.discover(frames, axes="tyx", radius=1)
    assert (found.verdict, found.states) == ("no-rule", [0, 5])
    assert found.predict_proba(frames[0])[..., 1] == pytest.approx(0.3, abs=0.04)


def test_frames_of_one_state_stay_so():
    found = cadsl.discover(np.zeros((3, 8), int), axes="tx")
    assert np.array_equal(found.predict_proba([0, 0, 0]), np.ones((3, 1)))


def test_tables_from_a_few_examples_are_calibrated():
    rng, claimed, right = np.random.default_rng(0), [], []
    sums = np.indices((3, 3, 3)).sum(axis=0)
    for number in range(16):
        table = rng.integers(3, size=(3, 3, 3)) if number % 2 else rng.integers(3, size=7)[sums]
        rows = rng.integers(3, size=(44, 14))
        pairs = np.stack([rows, step_table(table, rows)], axis=1)[..., 2:]
        (given,) = prepare_search(pairs[:4], {"axes": "stx"}).inputs
        chances = Findings("no-rule", True, given).predict_proba(pairs[4:, 0])
        claimed += [*chances.max(axis=-1).flat]
        right += [*(chances.argmax(axis=-1) == pairs[4:, 1]).flat]
    claimed, right = np.array(claimed), np.array(right)
    assert right.mean() > 0.8
    for low, high, slack in ((0, 0.6, 0.08), (0.6, 0.9, 0.08), (0.9, 1.01, 0.01)):
        chosen = (low <= claimed) & (claimed < high)
        assert right[chosen].mean() == pytest.approx(claimed[chosen].mean(), abs=slack)


def test_the_benchmark_reads_an_episode_with_no_family_and_a_new_state():
    rows = np.random.default_rng(0).integers(2, size=(5, 12))
    train = [{"input": row.tolist(), "output": np.roll(row, 1).tolist()} for row in rows]
    episode = {"train": train, "query": [0, 1, 1, 0, 4, 1], "solution": [1, 0, 1, 1, 0, 4]}
    assert score_episode(episode).right.tolist() == [True] * 5 + [False]


def test_a_frame_before_that_is_not_given_is_averaged_over():
    truth = cadsl.parse("states 2\ngrid 200\nrule r = wolfram 30\nupdate second_order")
    frames = truth.run(steps=20, init="random", backend="reference")
    found = cadsl.discover(frames[5:], axes="tx")
    assert np.allclose(found.predict_proba(frames[9]), 0.5, atol=0.15)
    assert np.array_equal(found.predict_proba(frames[9], frames[8])[:, 1], frames[10])
    from_start = cadsl.discover(frames, axes="tx")
    assert np.array_equal(from_start.predict_proba(frames[0])[:, 1], frames[1])


def test_a_schedule_that_never_repeats_forecasts_by_its_step():
    rules = "rule a = wolfram 30\nrule b = wolfram 110\nallocate { a when t < 9; b }"
    truth = cadsl.parse(f"states 2\ngrid 150\n{rules}")
    frames = truth.run(steps=20, init="random", backend="reference")
    found = cadsl.discover(frames, axes="tx")
    for step in (3, 15):
        assert np.array_equal(
            found.predict_proba(frames[step], step=step).argmax(-1), frames[step + 1]
        )

"""Every answer is checked against the data, and a failed check says where."""

from pathlib import Path

import numpy as np
import pytest

import cadsl

RECORDINGS = Path(__file__).parents[1] / "cases" / "recordings"


@pytest.mark.parametrize(
    ("case", "check", "words"),
    [
        ("rare-flips", "wider look", "cell(12)"),
        ("global-feedback", "schedule", "first at step 6"),
        ("tasep", "free run", "always has 240 cells"),
    ],
)
def test_a_model_is_not_called_a_law(case, check, words):
    frames = np.load(RECORDINGS / f"{case}.npz")["frames"][:100]
    found = cadsl.discover(frames, axes="tx" if frames.ndim == 2 else "tyx")
    failed = {it["name"]: it["detail"] for it in found.summary()["checks"] if not it["passed"]}
    assert found.verdict == "approximate" and words in failed[check]
    assert f"fails the check `{check}`" in found.source


def test_chance_is_not_taken_for_noise_and_has_no_stock_doubt():
    found = cadsl.discover(RECORDINGS / "chance-not-noise.npz")
    assert (found.verdict, found.doubts) == ("stochastic", [])
    assert "Markov chain" in found.source


def test_a_still_picture_gets_no_invented_rule():
    found = cadsl.discover(RECORDINGS / "still-with-noise.npz")
    start = np.random.default_rng(0).integers(2, size=(20, 20))
    assert found.verdict == "noisy" and np.array_equal(found.automaton.run(start, 1)[1], start)


def test_pooled_cases_have_their_own_intervals_and_a_param():
    found = cadsl.discover(RECORDINGS / "close-chances.npz")
    pool = next(
        it for it in found.summary()["probabilities"] if it["pooled"] and it["meaning"] == "P(1)"
    )
    cases = sorted(pool["cases"], key=lambda case: case["value"])
    assert all(it["low"] < p < it["high"] for it, p in zip(cases, (0.4, 0.45), strict=True))
    assert "pooled over 2 cases" in found.source
    assert dict(cadsl.parse(found.source).spec.params).keys() == {"p1", "p2"}


def test_a_sweep_that_cannot_be_replayed_is_not_exact():
    truth = cadsl.parse("states 2\ngrid 120\nrule r = wolfram 110\nupdate sequential")
    found = cadsl.discover(truth.run(steps=30)[:, 20:90], axes="tx")
    assert found.verdict == "undecided" and "cannot be replayed" in found.report.headline

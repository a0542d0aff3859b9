"""Every answer is checked against the data, and a failed check says where."""

from pathlib import Path

import numpy as np
import pytest

import cadsl
from benchmarks.honesty_outside import draw_far_cause, draw_hidden_automaton, draw_hidden_fatigue
from cadsl.api.discovery.search import prepare_search
from cadsl.discovery.budget import Budget
from cadsl.discovery.checks.chance import check_chances
from cadsl.discovery.checks.free_run import check_free_run
from cadsl.discovery.data.windows import tabulate
from cadsl.discovery.fitting.single_rule import explain_by_rule
from cadsl.discovery.synthesis.selection import write_rule
from cadsl.discovery.tables.cases import make_box_window
from cadsl.model.expr import SELF, Count, State
from cadsl.model.neighborhood import Neighborhood

RECORDINGS = Path(__file__).parents[1] / "cases" / "recordings"


def take_turns_at_whim():
    frames = [np.random.default_rng(0).integers(2, size=(32, 32))]
    for turn in "0000101100101":
        frames.append(cadsl.rule(("B3/S23", "B34/S23")[int(turn)]).run(frames[-1], 1)[1])
    return np.array(frames)


@pytest.mark.parametrize(
    ("record", "check", "words"),
    [
        (lambda: np.load(RECORDINGS / "rare-flips.npz")["frames"][:100], "wider look", "cell(12)"),
        (take_turns_at_whim, "schedule", "first at step 5"),
    ],
)
def test_a_model_is_not_called_a_law(record, check, words):
    frames = record()
    found = cadsl.discover(frames, axes="tx" if frames.ndim == 2 else "tyx")
    failed = {it["name"]: it["detail"] for it in found.summary()["checks"] if not it["passed"]}
    assert found.verdict == "approximate" and words in failed[check]
    assert f"fails the check `{check}`" in found.source


def test_chance_is_not_taken_for_noise_and_has_no_stock_doubt():
    found = cadsl.discover(RECORDINGS / "chance-not-noise.npz")
    assert (found.verdict, found.doubts) == ("stochastic", [])
    assert "Markov chain" in found.source


@pytest.mark.slow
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


def test_far_cells_that_fit_a_few_exceptions_by_luck_are_no_law():
    found = cadsl.discover(draw_hidden_automaton(1002)(0), axes="tx")
    assert found.verdict == "undecided" and "all but 4 of the cells" in found.report.headline


def test_a_rule_that_leaves_an_absorbing_state_fails_a_check():
    spec = "states 2\ngrid 2d\nrule r { 0 -> {1: 0.1, 0: 0.9} when count(1) > 0 }"
    start = (np.random.default_rng(0).random((40, 40)) < 0.03).astype(int)
    frames = cadsl.parse(spec).run(start, 8, backend="reference")
    (given,) = prepare_search(frames, {"axes": "tyx"}).inputs
    observations, count = given.observations.wrap(), Count((State(1),), Neighborhood("box", 2, 1))
    for conditions, is_kept in (((SELF, count), True), ((count,), False)):
        found = explain_by_rule(observations, write_rule(tabulate(observations, conditions)))
        check = next(check_free_run(found, Budget()))
        assert (check.name, check.passed) == ("absorbing states", is_kept)


@pytest.mark.parametrize(
    ("draw", "seed", "topic"),
    [
        (draw_hidden_fatigue, 7080, "telling-wait"),
        (draw_hidden_automaton, 7101, "joint-exceptions"),
    ],
)
def test_a_weak_hidden_cause_does_not_pass_for_chance(draw, seed, topic):
    frames = draw(seed)(0)
    dims = frames.ndim - 1
    (given,) = prepare_search(frames, {"axes": ("tx", "tyx")[dims - 1]}).inputs
    observations, count = given.observations.wrap(), Count((State(1),), Neighborhood("box", 2, 1))
    conditions = make_box_window(1, 1) if dims == 1 else (SELF, count)
    found = explain_by_rule(observations, write_rule(tabulate(observations, conditions)))
    assert topic in [it.doubt.topic for it in check_chances(found, Budget()) if it.doubt]


def test_a_rule_that_loses_cars_fails_its_free_run():
    (given,) = prepare_search(RECORDINGS / "tasep.npz", {"axes": "tx"}).inputs
    observations, cells = given.observations.wrap(), make_box_window(1, 1)
    found = explain_by_rule(observations, write_rule(tabulate(observations, cells)))
    *_, check = check_free_run(found, Budget())
    assert (check.doubt.topic, check.doubt.facts["count"]) == ("lost-count", 240)


def test_a_map_is_not_wrapped_round():
    y, x = np.ogrid[-15:16, -15:16]
    start = np.where(x * x + y * y > 190, 9, np.random.default_rng(0).integers(2, size=(31, 31)))
    truth = cadsl.parse('states 2\noutside 9\ngrid 2d\nrule r = "B3/S23"')
    found = cadsl.discover(truth.run(start, 3, backend="reference"), outside=9, axes="tyx")
    assert (found.verdict, found.summary()["edges"]) == ("exact", ["fixed 9"] * 2)


def test_a_schedule_that_breaks_off_is_no_law():
    odd, even = cadsl.rule("wolfram 30"), cadsl.rule("wolfram 45")
    frames = [np.random.default_rng(0).integers(2, size=200)]
    for rule in [odd, even] * 7 + [even, odd]:
        frames.append(rule.run(frames[-1], 1, backend="reference")[1])
    assert cadsl.discover(np.array(frames), radius=1).verdict == "approximate"
    found = cadsl.discover(np.array(frames[:13]), radius=1)
    assert found.verdict == "exact" and "could pass for a clock" in found.doubts[0]


def test_heavy_noise_that_saves_next_to_nothing_is_no_law():
    found = cadsl.discover(draw_far_cause(7022)(0), axes="tx")
    assert found.verdict in ("approximate", "no-rule") and not found.noise


def test_a_feedback_is_not_passed_off_as_a_schedule():
    found = cadsl.discover(RECORDINGS / "global-feedback.npz")
    assert found.verdict == "exact" and found.summary()["rules"] == 1
    assert "density(1) <" in found.source


def test_cells_that_were_left_out_are_not_held_out():
    from dataclasses import replace

    from cadsl.discovery.checks.holdout import score_held_out
    from cadsl.discovery.data.windows import tabulate

    (found,) = cadsl.discover(
        cadsl.rule("wolfram 30").run(steps=20, size=50, init="random")
    )._explanations
    chosen = replace(found.observations.runs[0], chosen=np.arange(50) < 10)
    part = found.observations.with_runs([chosen])
    fitted = replace(found.rules[0], table=tabulate(part, found.rules[0].conditions))
    assert score_held_out(replace(found, observations=part, rules=(fitted,))).cells == 4 * 10

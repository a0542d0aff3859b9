"""Every answer is checked against the data, and a failed check says where."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import cadsl
from benchmarks.honesty_outside import (
    draw_far_cause,
    draw_hidden_automaton,
    draw_hidden_fatigue,
    draw_thresholded_field,
)
from cadsl.api.discovery.search import prepare_search
from cadsl.discovery.budget import Budget
from cadsl.discovery.checks.chance import check_chances
from cadsl.discovery.checks.free_run import check_free_run
from cadsl.discovery.checks.misreading import check_misreading
from cadsl.discovery.data.windows import tabulate
from cadsl.discovery.evidence.holdout import score_held_out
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
    (found,) = cadsl.discover(
        cadsl.rule("wolfram 30").run(steps=20, size=50, init="random")
    )._explanations
    chosen = replace(found.observations.runs[0], chosen=np.arange(50) < 10)
    part = found.observations.with_runs([chosen])
    fitted = replace(found.rules[0], table=tabulate(part, found.rules[0].conditions))
    assert score_held_out(replace(found, observations=part, rules=(fitted,))).cells == 4 * 10


def test_misreadings_that_ride_a_glider_are_not_noise():
    found = cadsl.discover(draw_hidden_automaton(83112)(0), axes="tx")
    (noisy,) = (it for it in found._explanations if it.noise)
    failed = [it.doubt for it in check_misreading(noisy, Budget()) if it.doubt]
    assert failed[0].topic == "misread-again" and failed[0].facts["steps"] > 0
    assert found.verdict != "noisy" and "hidden state" in found.doubts[0]


def test_misreadings_that_pair_up_are_placed():
    rng = np.random.default_rng(0)
    frames = cadsl.rule("wolfram 30").run(rng.integers(2, size=120), 50, backend="reference")
    flips = rng.random(frames.shape) < 0.01
    found = cadsl.discover(frames ^ (flips | np.roll(flips, (3, -20), (0, 1))), axes="tx")
    assert found.verdict == "approximate"
    assert "at cell(-20), 3 steps later" in found.report.headline


@pytest.mark.slow
@pytest.mark.parametrize(("far", "verdict"), [(0, "stochastic"), (0.25, "approximate")])
def test_a_stochastic_rule_with_misread_cells_is_given_a_wider_look(far, verdict):
    rule = f"_ -> {{0: 0.03 + {far} * cell(30), 1: 0.97 - {far} * cell(30)}}"
    truth = cadsl.parse(f"states 2\ngrid 1d\nrule r {{ {rule} when cell(-1) != cell(1); _ -> 0 }}")
    rng = np.random.default_rng(0)
    frames = truth.run(rng.integers(2, size=200), 100, backend="reference")
    found = cadsl.discover(frames ^ (rng.random(frames.shape) < 0.04), axes="tx")
    assert found.verdict == verdict and found.noise == pytest.approx(0.04, abs=0.015)
    assert far == 0 or "cell(30)" in found.report.headline


def test_flips_by_parity_in_random_order_are_no_law():
    truth = cadsl.parse("states 2\ngrid 1d\nrule r = wolfram 150\nupdate random_order")
    frames = truth.run(np.random.default_rng(0).integers(2, size=120), 50, backend="reference")
    assert cadsl.discover(frames, axes="tx").verdict == "approximate"


def test_an_exact_rule_says_that_it_ignores_dates():
    frames = cadsl.rule("wolfram 30").run(steps=3, size=200, init="random", backend="reference")
    found = cadsl.discover(frames, axes="tx", times=[0, 1, 5, 6])
    assert found.verdict == "exact" and "The dates play no part" in found.source


def test_runs_that_die_at_once_are_not_read_as_one_run_in_the_plane():
    rng = np.random.default_rng(0)
    runs = cadsl.rule("wolfram 32").run(rng.integers(2, size=(6, 96)), 12, backend="reference")
    found = cadsl.discover(runs ^ (rng.random(runs.shape) < 0.05))
    assert found.axes == "stx" or not found.has_rule


def test_a_hidden_field_is_not_called_a_rule_with_misread_cells():
    found = cadsl.discover(draw_thresholded_field(91026)(0), axes="tx")
    (noisy, *_) = (it for it in found._explanations if it.noise and not it.is_random)
    assert "memory" in [it.name for it in check_misreading(noisy, Budget()) if it.doubt]
    assert found.verdict != "noisy"


@pytest.mark.slow
def test_heavy_noise_may_leave_the_inferred_frames_lawless():
    rng = np.random.default_rng(0)
    frames = cadsl.rule("B3/S23").run(rng.integers(2, size=(100, 100)), 20)
    found = cadsl.discover(frames ^ (rng.random(frames.shape) < 0.22))
    assert (found.verdict, found.name) == ("noisy", "B3/S23")


def test_a_wide_rule_for_one_small_pattern_is_not_exact():
    start = np.zeros((40, 40), int)
    start[2:5, 2:5] = [[0, 1, 0], [0, 0, 1], [1, 1, 1]]
    frames = cadsl.rule("B3/S23").run(start, 90, backend="reference")
    assert cadsl.discover(frames[::10]).verdict == "undecided"
    assert cadsl.discover(frames[:20]).verdict == "exact"


def test_one_step_is_called_noisy_only_if_chance_would_not_do():
    rng = np.random.default_rng(0)
    frames = cadsl.rule("wolfram 110").run(rng.integers(2, size=3000), 1, backend="reference")
    flips = rng.random(frames.shape) < 0.03
    assert cadsl.discover(frames ^ flips, axes="tx").verdict == "noisy"
    flips[0] = False
    assert cadsl.discover(frames ^ flips, axes="tx").verdict != "noisy"


def test_two_frames_across_a_gap_are_not_called_noisy(shared_data):
    found = cadsl.discover(shared_data / "masks-with-gap.npz", axes="tyx")
    assert found.verdict == "undecided" and "--gap" in found.report.headline


@pytest.mark.slow
def test_holes_are_no_structure_in_the_errors():
    rng = np.random.default_rng(0)
    frames = cadsl.rule("B13678/S124678").run(rng.integers(2, size=(100, 100)), 6)
    seen = np.where(
        rng.random(frames.shape) < 0.25, np.nan, frames ^ (rng.random(frames.shape) < 0.05)
    )
    assert cadsl.discover(seen, radius=1, evaluations=0).verdict == "noisy"

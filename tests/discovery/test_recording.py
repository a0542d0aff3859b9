"""Faults of the recording: lost, repeated and misordered frames, a moving camera, bad pixels."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import cadsl
from tests.command import cadsl_command

CASES = Path(__file__).parents[1] / "cases" / "recordings"


def load(name):
    return np.load(CASES / f"{name}.npz")["frames"]


def soup(rule, shape, steps, seed=0):
    automaton = cadsl.parse(rule) if "\n" in rule else cadsl.rule(rule)
    start = np.random.default_rng(seed).integers(2, size=shape)
    return np.array(automaton.run(start, steps, backend="reference"))


def misread(frames, rate):
    return frames ^ (np.random.default_rng(1).random(frames.shape) < rate)


def list_faults(found, *details):
    faults = found.summary()["recording"]
    return [(it["kind"], *it["frames"], *(it[name] for name in details)) for it in faults]


@pytest.mark.parametrize(
    ("name", "rule", "faults"),
    [
        ("dropped-frame", "B3/S23", [("gap", 4, 5)]),
        ("three-runs", "B3/S23", [("cut", 4, 5), ("cut", 9, 10)]),
        ("lexical-order", "B3/S23", [("lexical-order",)]),
        ("time-last", "B3/S23", [("time-last",)]),
        ("sequential", "wolfram 110", []),
    ],
)
def test_a_fault_that_is_explained_leaves_the_rule_exact(name, rule, faults):
    found = cadsl.discover(load(name))
    assert (found.verdict, found.name, list_faults(found)) == ("exact", rule, faults)
    assert np.array_equal(found.cleaned, load(name))


def test_repeated_rows_are_no_mixture():
    frames = load("repeated-frames")
    found, equal = cadsl.discover(frames), (frames[1:] == frames[:-1]).all(axis=1)
    assert (found.verdict, found.name) == ("exact", "wolfram 30")
    assert list_faults(found) == [("repeat", t, t + 1) for t in np.flatnonzero(equal)]


@pytest.mark.parametrize("noise", [0, 0.03])
def test_a_gap_a_pause_and_a_restart_together(noise):
    first, second = (soup("wolfram 54", 200, 20, seed) for seed in (0, 1))
    truth = np.concatenate([first[[*range(6), *range(8, 14), 13, *range(14, 21)]], second])
    found = cadsl.discover(misread(truth, noise))
    assert (found.verdict, found.name) == ("noisy" if noise else "exact", "wolfram 54")
    expected = {("gap", 5, 6, 3), ("repeat", 11, 12, 0), ("cut", 19, 20, None)}
    assert set(list_faults(found, "steps")) == expected
    assert np.mean(found.cleaned != truth) <= noise / 3


def test_uneven_gaps():
    gaps = np.random.default_rng(0).integers(1, 4, 30)
    found = cadsl.discover(soup("wolfram 30", 150, 90)[np.cumsum([0, *gaps])])
    assert found.name == "wolfram 30"
    assert list_faults(found, "steps") == [
        ("gap", t, t + 1, n) for t, n in enumerate(gaps) if n > 1
    ]


@pytest.mark.parametrize(
    ("scheme", "rule"), [("checkerboard", 57), ("second_order", 30), ("sequential", 105)]
)
def test_a_lost_frame_under_any_scheme(scheme, rule):
    spec = f"states 2\ngrid 120 periodic\nupdate {scheme}\nrule r = wolfram {rule}\n"
    found = cadsl.discover(np.delete(soup(spec, 120, 30), 11, axis=0))
    assert (found.verdict, found.summary()["update"]) == ("exact", scheme)
    assert list_faults(found, "steps") == [("gap", 10, 11, 2)]


def test_lexical_order_from_one_with_time_last_or_noise():
    frames = soup("wolfram 110", 150, 24)
    found = cadsl.discover(misread(frames, 0.02)[np.array(sorted(range(1, 26), key=str)) - 1])
    assert (found.name, list_faults(found)) == ("wolfram 110", [("lexical-order",)])
    found = cadsl.discover(np.delete(frames, 7, axis=0).T)
    assert (found.axes, list_faults(found)) == ("xt", [("time-last",), ("gap", 6, 7)])


def test_a_camera_that_drifts():
    moves = np.zeros((12, 2), int)
    moves[[3, 4, 8]] = [(1, 0), (-1, 2), (0, -1)]
    pairs = zip(soup("B36/S23", (40, 44), 11), moves.cumsum(axis=0), strict=True)
    found = cadsl.discover(np.array([np.roll(f, at, (1, 0))[4:-4, 4:-4] for f, at in pairs]))
    assert found.name == "B36/S23"
    assert list_faults(found, "shift") == [("drift", t - 1, t, [*moves[t]]) for t in (3, 4, 8)]


def test_a_cell_set_from_outside():
    before = soup("wolfram 30", 100, 15)
    before[-1, 40] ^= 1
    after = cadsl.rule("wolfram 30").run(before[-1], 15, backend="reference")
    found = cadsl.discover(np.concatenate([before, after[1:]]))
    assert (found.verdict, found.name) == ("exact", "wolfram 30")
    assert list_faults(found, "cells") == [("set", 14, 15, [[40]])]


def test_one_cell_driven_from_outside():
    rule, frames = cadsl.rule("wolfram 30"), [soup("wolfram 30", 100, 0)[0]]
    for bit in np.random.default_rng(3).integers(2, size=40):
        frames.append(np.array(rule.run(frames[-1], 1, backend="reference")[1]))
        frames[-1][40] = bit
    found = cadsl.discover(np.array(frames), evaluations=0)
    assert (found.verdict, found.name) == ("exact", "wolfram 30")
    assert {(it[0], str(it[-1])) for it in list_faults(found, "cells")} == {("set", "[[40]]")}


@pytest.mark.parametrize("noise", [0, 0.02])
def test_stuck_pixels(noise):
    frames = misread(soup("wolfram 30", 100, 60), noise)
    frames[:, [17, 70]] = 0, 1
    found = cadsl.discover(frames)
    assert (found.verdict, found.name) == ("noisy" if noise else "exact", "wolfram 30")
    assert list_faults(found, "cells") == [("stuck", [[17], [70]])]


def test_misreading_that_differs_by_state():
    truth = soup("wolfram 110", 120, 60)
    specks = truth | (np.random.default_rng(0).random(truth.shape) < 0.15)
    for frames, rule, state, rate in (
        (load("one-sided-noise"), "wolfram 30", 1, 30),
        (specks, "wolfram 110", 0, 15),
    ):
        found = cadsl.discover(frames)
        assert (found.verdict, found.name) == ("noisy", rule)
        stated = re.search(rf"([\d.]+)% of the cells in state {state}", str(found.report.facts))
        assert float(stated[1]) == pytest.approx(rate, abs=3)
        assert found.confusion[state, 1 - state] == pytest.approx(rate / 100, abs=0.03)


def test_even_noise_is_no_fault():
    found = cadsl.discover(misread(soup("wolfram 110", 120, 60), 0.1))
    assert not list_faults(found) and "differs by state" not in str(found.report.facts)


def test_hexagons_in_offset_rows():
    runs = load("offset-hexagons")
    found = cadsl.discover(runs[0, :3], axes="tyx", evaluations=0, radius=1)
    assert found.verdict == "stochastic"
    index = np.searchsorted(found.states, runs[1, :2])
    flips = 1 - np.take_along_axis(found.predict_proba(runs[1, 0]), index[0, ..., None], -1)[..., 0]
    for chosen in (flips < 0.1, flips > 0.3):
        assert (index[0] != index[1])[chosen].mean() == pytest.approx(
            flips[chosen].mean(), abs=0.06
        )
    assert "the odd rows half a cell" in str(found.report.facts)
    assert found.report.code.count(": p1}") == 2


@pytest.mark.parametrize(("lines", "order"), [("rows", (0, 1, 2)), ("columns", (0, 2, 1))])
def test_hexagons_with_the_even_lines_shifted(lines, order):
    def step(cells):
        above_and_below = np.roll(cells, 1, 0) + np.roll(cells, -1, 0)
        is_even = np.arange(len(cells))[:, None] % 2 == 0
        aside = np.where(is_even, np.roll(above_and_below, -1, 1), np.roll(above_and_below, 1, 1))
        count = above_and_below + aside + np.roll(cells, 1, 1) + np.roll(cells, -1, 1)
        return np.where(cells, np.isin(count, (3, 4)), count == 2).astype(int)

    start, other = np.random.default_rng(0).integers(2, size=(2, 40, 40))
    found = cadsl.discover(np.transpose([start, step(start), step(step(start))], order))
    assert found.verdict == "exact" and f"the even {lines} half a cell" in str(found.report.facts)
    assert "mixture" not in found.report.headline
    pair = np.transpose([other, step(other)], order)
    assert np.array_equal(found.automaton.run(pair[0], 1, backend="reference"), pair)


@pytest.mark.slow
def test_a_run_that_a_rule_explains_is_not_one_frame():
    assert cadsl.discover(load("rare-flips"), evaluations=0).has_rule
    with pytest.raises(cadsl.CadslError, match="looks like one frame"):
        cadsl.discover(soup("B3/S23", (90, 90), 150)[-1], evaluations=0)


def test_frames_are_selected_and_keep_their_numbers(tmp_path):
    np.save(path := tmp_path / "run.npy", np.delete(soup("wolfram 110", 120, 40), 21, axis=0))
    assert not list_faults(cadsl.discover(path, frames="..20"))
    summary = json.loads(cadsl_command(f"discover {path} --frames 10..30 --json").out)
    assert [fault["frames"] for fault in summary["recording"]] == [[20, 21]]
    assert not cadsl_command(f"check --rule 'wolfram 110' --against {path} --frames 21..").status
    for frames, message in (("9..3", "takes A..B"), ("50..", "the last frame is 39")):
        with pytest.raises(cadsl.CadslError, match=message):
            cadsl.discover(path, frames=frames)


def test_cells_set_from_outside_are_told_from_misread_ones():
    before = soup("wolfram 30", 100, 12)
    before[-1, [20, 70]] ^= 1
    after = cadsl.rule("wolfram 30").run(before[-1], 12, backend="reference")
    found = cadsl.discover(misread(np.concatenate([before, after[1:]]), 0.02), evaluations=0)
    assert (found.verdict, found.name) == ("noisy", "wolfram 30")
    assert list_faults(found, "cells") == [("set", 11, 12, [[20], [70]])]
    assert "could be rare cases" in found.doubts[0]


def test_a_stray_step_is_not_explained_by_cropping_and_sweeping(shared_data):
    found = cadsl.discover(shared_data / "figures" / "wireworld-diodes.gif")
    assert (found.verdict, found.summary()["update"]) == ("exact", "synchronous")
    assert "3 -> 1 when count(1) in 1..2" in found.source
    assert [fault[1:] for fault in list_faults(found)] == [(12, 13)]


def test_a_long_run_that_jumps_back_is_cut_before_any_wider_window_is_tried():
    frames, heard = soup("B36/S23", (32, 32), 30), []
    found = cadsl.discover(np.concatenate([frames, frames[:10]]), progress=heard.append)
    assert (found.verdict, found.name) == ("exact", "B36/S23")
    assert list_faults(found) == [("cut", 30, 31)]
    assert set(heard) == {"Searching within radius 1"}


def test_frames_that_have_settled_are_no_repeats_beside_a_restart():
    starts = np.random.default_rng(0).integers(2, size=(3, 96))
    runs = cadsl.rule("wolfram 207").run(starts, 12, backend="reference")
    found = cadsl.discover(np.concatenate(runs), axes="tx")
    assert (found.verdict, found.name) == ("exact", "wolfram 207")
    assert [it["kind"] for it in found.summary()["recording"]] == ["cut", "cut"]


def test_a_lost_frame_does_not_cost_a_stochastic_rule_its_absorbing_state():
    rule = "_ -> {1: 0.65 + count(1) / 10, 0: 0.35 - count(1) / 10} when count(1) > 0; _ -> 0"
    truth = cadsl.parse(f"states 2\ngrid 1d\nrule r {{ {rule} }}")
    starts = np.random.default_rng(0).integers(2, size=(3, 200))
    for frames in truth.run(starts, 99, backend="reference"):
        found = cadsl.discover(np.delete(frames, 40, axis=0), axes="tx")
        assert [it["frames"] for it in found.summary()["recording"]] == [[39, 40]]
        assert found.verdict == "stochastic" and found.predict_proba(np.zeros(9))[0, 1] < 1e-6


def test_a_frame_lost_in_the_first_step_is_found():
    frames = cadsl.rule("B3/S23").run(np.random.default_rng(3).random((30, 30)) < 0.4, 9)
    found = cadsl.discover(np.delete(frames, 1, axis=0), radius=1, evaluations=0)
    assert (found.verdict, found.name) == ("exact", "B3/S23")
    assert "frames 0 and 1 are two steps apart" in found.report.headline


def test_cells_that_are_set_in_bursts_are_not_chance():
    rng, life = np.random.default_rng(0), cadsl.rule("B3/S23")
    frames = [rng.integers(2, size=(40, 40))]
    for step in range(17):
        frames.append(life.run(frames[-1], 1, backend="reference")[1].copy())
        frames[-1][tuple(rng.integers(40, size=(2, 3)))] ^= step % 4 == 3
    found = cadsl.discover(np.array(frames), radius=1, evaluations=0)
    assert (found.verdict, found.name) == ("exact", "B3/S23")
    assert [len(it["cells"]) for it in found.summary()["recording"]] == [3] * 4


@pytest.mark.slow
def test_time_is_found_last_through_noise_that_blurs_its_lead():
    rng = np.random.default_rng(5)
    frames = cadsl.rule("wolfram 110").run(rng.random(120) < 0.4, 99, backend="reference")
    found = cadsl.discover((frames ^ (rng.random(frames.shape) < 0.03)).T)
    assert (found.verdict, found.name, found.axes) == ("noisy", "wolfram 110", "xt")


@pytest.mark.slow
def test_stuck_pixels_that_are_seldom_wrong_leave_no_noise():
    rng = np.random.default_rng(5)
    frames = np.array(cadsl.rule("B3/S23").run(rng.random((48, 48)) < 0.4, 15))
    frames[:, *rng.integers(48, size=(2, 12))] = np.arange(12) % 2
    assert cadsl.discover(frames, radius=1, evaluations=0).verdict == "exact"


def test_one_step_under_another_rule_is_doubted():
    frames = [np.random.default_rng(0).integers(2, size=200)]
    for step in range(30):
        rule = cadsl.rule("wolfram 90" if step == 20 else "wolfram 30")
        frames.append(rule.run(frames[-1], 1, backend="reference")[1])
    found = cadsl.discover(np.array(frames), axes="tx")
    assert found.name == "wolfram 30" and "may have switched the rule" in found.doubts[0]

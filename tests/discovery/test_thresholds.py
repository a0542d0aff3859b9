"""Rules that read layers, the whole grid, wide windows or a cell's past."""

from pathlib import Path

import numpy as np
import pytest

import cadsl
from benchmarks.thresholds import FAMILIES, Truth, is_right
from cadsl.api.discovery.search import prepare_search
from cadsl.discovery.budget import Budget
from cadsl.discovery.checks.verdict import run_checks
from cadsl.discovery.explanation import Explanation, Start
from cadsl.discovery.revisers.thresholds import planes, reviser
from cadsl.discovery.revisers.thresholds.margins import Margin

RECORDINGS = Path(__file__).parents[1] / "cases" / "recordings"
RNG = np.random.default_rng(0)
MAPS = {"fuel": RNG.random((32, 32)), "idle": RNG.random((32, 32))}
SOUP = RNG.choice(2, (32, 32), p=(0.6, 0.4))


def revise(frames, is_late=False, **options):
    """What this reviser alone makes of some frames."""
    axes = "tyx" if frames.ndim == 3 else "tx"
    observations = prepare_search(frames, {"axes": axes, **options}, None).inputs[0].observations
    best = Explanation(observations, (), 0, 0, False) if is_late else None
    return next(reviser.revise(Start(observations), best, Budget()), None)


def test_a_threshold_is_round_and_an_idle_layer_is_left_out():
    text = """states 5, 9\nlayer fuel real given
    rule r { 5 -> 9 when count(9) == 3 or count(9) == 2 and fuel > 0.62
             9 -> 5 when count(9) not in 2..3 }"""
    frames = cadsl.parse(text).run(5 + 4 * SOUP, 4, layers={"fuel": MAPS["fuel"]})
    found = cadsl.discover(frames, layers=MAPS, radius=1)
    assert found.verdict == "exact" and "layer idle" not in found.source
    assert "param fuel_threshold = 0.62  # the data allows 0.6" in found.source
    assert "n == 3 or n == 2 and fuel >= fuel_threshold" in found.source


@pytest.mark.parametrize(
    ("low", "high", "kind", "expected"),
    [
        (0.2609, 0.2747, np.float64, (">=", 0.27)),
        (-0.003, 0.001, np.float64, (">=", 0)),
        (float(np.float32(0.7)), 0.7004, np.float32, (">", 0.7)),
        (243, 256, np.uint16, (">=", 250)),
        (-1300.2, -1298, np.float32, (">=", -1300)),
    ],
)
def test_the_roundest_number_is_chosen(low, high, kind, expected):
    assert Margin(low, high).choose_round_number(np.dtype(kind)) == expected


@pytest.mark.parametrize(
    ("family", "words"),
    [
        ("categories", "soil"),
        ("uphill", "other.height"),
        ("refractory, 1-D", "layer age_0"),
    ],
)
def test_a_drawn_rule_holds_on_a_new_start(family, words):
    rng = np.random.default_rng(1)
    truth = FAMILIES[family](rng)
    frames = truth.run(truth.draw_start(rng))
    layers = {name: it for name, it in truth.layers.items() if name in (words, "height")}
    found = cadsl.discover(frames[:21], layers=layers, radius=2)
    assert found.verdict == "exact" and words in found.source and is_right(found, truth, rng)


def test_a_distance_is_told_from_a_wide_window():
    text = "states 3\nrule r { 0 -> 1 when count(1) == 2 and distance(2) < 6.5\n 1 -> 0 }"
    found = revise(cadsl.parse(text).run(np.where(MAPS["idle"] < 0.005, 2, SOUP), 4))
    assert found.fits and "distance" in found.proposers.values()
    assert [param.value for param in found.intervals] == [6.5]


def test_the_density_is_found_as_a_cause():
    found = cadsl.discover(RECORDINGS / "global-feedback.npz", radius=1)
    text = """states 2\nrule r { 0 -> 1 when count(1) == 3 or count(1) == 4 and density(1) <= 0.27
                                 1 -> 0 when count(1) not in 2..3 }"""
    assert found.verdict == "exact" and is_right(found, Truth(text), np.random.default_rng(0))
    assert "Only 16 frames place `density_threshold`" in found.doubts[0]


@pytest.mark.parametrize("has_densities", [True, False])
def test_a_density_or_share_that_only_tells_the_time_fails_a_check(has_densities, monkeypatch):
    if not has_densities:
        monkeypatch.setattr(planes, "list_densities", lambda observations: [])
    first = cadsl.rule("B123/S0123").run((MAPS["idle"] < 0.15).astype(int), 1)
    found = revise(np.concatenate([first, cadsl.rule("B345/S2345").run(first[-1], 4)[1:]]))
    assert [check.name for check in found.failed] == ["clock"]


def test_a_stuck_cell_is_no_threshold():
    frames, place = [SOUP], np.unravel_index(MAPS["fuel"].argmax(), SOUP.shape)
    for _ in range(20):
        frames.append(cadsl.rule("B3/S23").run(frames[-1], 1)[1])
        frames[-1][place] = 1
    assert revise(np.array(frames), layers=MAPS) is None


def test_a_hidden_refractory_state_replays_from_the_cleaned_frames(tmp_path):
    found = cadsl.discover(RECORDINGS / "excited-only.npz", cleaned=tmp_path / "c.npz", radius=1)
    assert found.verdict == "exact" and "count(1) >= 1 and age_0 >= 3" in found.source
    assert "is unknown" in found.source and "--against CLEAN.npz" in found.source
    assert cadsl.parse(found.source).check(tmp_path / "c.npz").score.mismatches == 0


def test_random_firing_gets_a_timer_too():
    text = "states 5\ngrid 1d\nrule r { 0 -> {1: 0.3}\n _ -> (self + 1) % 5 }"
    found = revise(cadsl.parse(text).run(SOUP.ravel()[:200], 40).clip(0, 2) % 2, True)
    ((low, high),) = found.intervals.values()
    assert run_checks(found, Budget()).verdict == "stochastic" and low < 0.3 < high
    assert [layer.bounds for layer in found.stated.layers] == [(0, 3)]


def test_a_sum_of_real_layers_is_rounded_as_the_engine_rounds_it():
    a, b = np.random.default_rng(1).integers(11, size=(2, 32, 32))
    frames = np.array([np.zeros((32, 32), int), a + b >= 7])
    found = cadsl.discover(frames, axes="tyx", layers={"a": a / 10, "b": b / 10}, radius=1)
    assert found.verdict == "exact" and "a_threshold = 0.65" in found.source


def test_a_threshold_is_placed_by_all_cells_whose_own_neighbors_were_seen():
    text = """states 3; layer fuel real given
    rule r { 0 -> 1 when count(1) > 0 and fuel > 0.3; 1 -> 2; 2 -> 0 }"""
    frames = cadsl.parse(text).run(SOUP, 8, layers={"fuel": MAPS["fuel"]})
    holed = np.where(np.random.default_rng(0).random(frames.shape) < 0.1, np.nan, frames)
    assert [param.value for param in revise(holed, layers=MAPS).intervals] == [0.3]

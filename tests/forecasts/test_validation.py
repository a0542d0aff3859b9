import json

import numpy as np
import pytest
from scipy.stats import entropy
from sklearn import metrics
from sklearn.calibration import calibration_curve

import cadsl
from tests.command import cadsl_command

LAND = """states forest, built, farm
outside -1
grid 2d fixed
layer pull real given
param rate = 1
rule r {
  forest -> {built: rate * 0.3 * pull ^ 4, farm: rate * 0.1 * (1 - pull) ^ 2}
  farm -> {built: rate * 0.5 * pull ^ 2}
}
"""


@pytest.fixture(scope="module")
def case():
    """The automaton, two of its maps, and the chances of the cells inside by plain arithmetic."""
    rng = np.random.default_rng(0)
    pull, start = rng.random((80, 90), np.float32), rng.integers(-1, 3, (80, 90))
    land = cadsl.parse(LAND, layers={"pull": pull})
    frames = land.run(start, 1)
    (before, after), pull = frames[:, start >= 0], pull[start >= 0].astype(float)
    chances = np.zeros((len(pull), 3))
    chances[:, 1] = (before == 0) * 0.3 * pull**4 + (before == 2) * 0.5 * pull**2
    chances[:, 2] = (before == 0) * 0.1 * (1 - pull) ** 2
    chances[np.arange(len(pull)), before] = 1 - chances.sum(axis=1)
    return land, frames, before, after, chances


def test_bits_auc_and_calibration_agree_with_scikit_learn(case):
    land, frames, before, after, chances = case
    found = land.check(frames).validation
    counts, changed = metrics.confusion_matrix(before, after), before != after
    markov = (counts / counts.sum(axis=1, keepdims=True))[before]
    assert (found.transitions == counts).all()
    for name, given in ("rule", chances), ("markov", markov):
        changing = 1 - given[np.arange(len(before)), before]
        assert found.bits[name] == pytest.approx(metrics.log_loss(after, given) / np.log(2), 1e-5)
        assert found.auc[name] == pytest.approx(metrics.roc_auc_score(changed, changing), abs=1e-4)
    share = changed.mean()
    assert found.bits["persistence"] == pytest.approx(entropy([share, 1 - share], base=2) + share)
    changing = 1 - chances[np.arange(len(before)), before]
    (row,) = (one for one in found.calibration if one.low == 0.1)
    observed, expected = calibration_curve(changed, changing, n_bins=10)
    sizes = np.histogram(changing, np.arange(11) / 10)[0][1:3]
    wanted = sizes.sum(), sizes @ expected[1:3], sizes @ observed[1:3]
    assert (row.cells, row.expected, row.observed) == pytest.approx(wanted, 0.02)


def test_the_figure_of_merit_places_the_true_numbers_by_rank(case):
    land, frames, before, after, chances = case
    placed = before.copy()
    for old, new in (0, 1), (0, 2), (2, 1):
        ranked = np.argsort(-chances[:, new] * (before == old))
        placed[ranked[: np.sum((before == old) & (after == new))]] = new
    moved, changed = placed != before, after != before
    kinds = moved & (placed == after), changed & ~moved, changed & moved & (placed != after)
    counts = [*map(np.sum, kinds), np.sum(moved & ~changed)]
    found = land.check(frames).validation
    assert list(vars(found.merit).values()) == counts
    assert found.figure_of_merit["rule"] == counts[0] / sum(counts)


def test_a_markov_chain_scores_as_its_own_baseline():
    chain = cadsl.parse("states 3; grid 300 x 300; rule r { 0 -> {1: 0.2, 2: 0.1}; 1 -> {2: 0.3} }")
    frames = chain.run(steps=1)
    checked = chain.check(frames)
    assert checked.verdict == "ok"
    for measure in ("bits", "figure_of_merit", "auc", "allocation_disagreement"):
        values = getattr(checked.validation, measure)
        assert values["rule"] == pytest.approx(values["markov"], abs=0.01)


def test_the_confusion_matrix_is_that_of_the_forecast_of_the_expected_changes(case):
    land, frames, _, after, _ = case
    found = land.check(frames, set={"rate": 0.5}).validation
    placed = land.forecast(frames[0], demand="expected", set={"rate": 0.5}).map[frames[0] >= 0]
    assert (found.confusion == metrics.confusion_matrix(placed, after)).all()
    quantity = abs(np.bincount(placed) - np.bincount(after)).sum() / 2 / len(after)
    assert found.quantity_disagreement["rule"] == pytest.approx(quantity)
    assert found.allocation_disagreement["rule"] == pytest.approx(
        (placed != after).mean() - quantity
    )


@pytest.mark.parametrize(
    ("options", "verdict", "headline"),
    [
        ("pull=pull.npy", "ok", "ok   land.ca: forecasts better than a Markov chain"),
        ("pull=pull.npy --set rate=0.6", "approximate", "approximate land.ca: forecasts better"),
        ("pull=pull.npy --set rate=0.02", "approximate", "approximate land.ca: places change"),
        ("pull=wrong.npy --set rate=0.5", "failed", "FAIL land.ca: forecasts no better"),
    ],
)
def test_a_useful_rule_that_does_not_fit_is_approximate(case, folder, options, verdict, headline):
    land, frames, *_ = case
    (folder / "land.ca").write_text(LAND)
    pull = land.spec.automaton.layers[0].values.array[0, 0]
    for name, array in {"maps": frames, "pull": pull, "wrong": pull[::-1]}.items():
        np.save(name, array)
    line = f"check land.ca --against maps.npy --layer {options}"
    told, listed = cadsl_command(line), cadsl_command(f"{line} --json")
    assert told.out.startswith(headline)
    assert "figure of merit" in told.out
    assert json.loads(listed.out)["verdict"] == verdict
    assert told.status == listed.status == (verdict != "ok")


def test_outcomes_with_no_chance_are_charged_and_undefined_figures_are_null():
    decay = cadsl.parse("states 2; grid 4; rule r { 1 -> {0: 0.5} }")
    checked = decay.check(np.array([[0, 0, 0, 0], [1, 0, 0, 0]]))
    assert (checked.verdict, checked.validation.bits["rule"]) == ("failed", 32 / 4)
    still = json.loads(decay.check(np.zeros((2, 4), int)).to_json())
    assert still["validation"]["auc"]["rule"] is None
    assert json.loads(decay.check().to_json())["expectations"] == []


@pytest.mark.parametrize("wrong", ["{1: 1 - pull}", "{1: pull / 2, 2: pull / 2}"])
def test_the_right_amount_of_change_in_the_wrong_cells_or_states_fails(wrong):
    layers = {"pull": np.random.default_rng(0).random((40, 50))}
    truth, rival = (
        cadsl.parse(f"states 3; layer pull real given; rule r {{ 0 -> {it} }}", layers=layers)
        for it in ("{1: pull}", wrong)
    )
    frames = truth.run(np.zeros((40, 50), int), 1)
    found = rival.check(frames)
    assert truth.check(frames) and found.score.is_calibrated and not found.score.mismatches
    assert not found and "its chances are out" in repr(found)


def test_maps_in_the_wrong_order_are_said_to_have_no_chance(case):
    land, frames, *_ = case
    assert "gives some outcomes no chance" in repr(land.check(frames[::-1]))

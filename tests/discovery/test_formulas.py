"""Chances that are formulas of layers, windows, distances and the whole grid."""

import json
import shlex

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.special import expit

import cadsl
from benchmarks import drivers
from cadsl.discovery.revisers.formulas import sampling
from cadsl.discovery.revisers.formulas.logit import Responses, compute_chances, fit_intercepts
from tests.command import cadsl_command


def draw_fields(rng, count, side=64):
    fields = gaussian_filter(rng.normal(size=(count, side, side)), (0, 2, 2))
    return fields / fields.std()


def grow(rng, chance):
    before = rng.random(chance.shape) < 0.1
    return np.array([before, before | (rng.random(chance.shape) < chance)], np.uint8)


def fit(outcomes, columns, blocks, durations=1.0):
    ones = np.ones(len(outcomes))
    partition = np.array_split(np.arange(len(outcomes)), blocks)
    model = fit_intercepts(
        Responses(outcomes, outcomes.max() + 1, ones, durations * ones, [partition])
    )
    for target in range(outcomes.max() + 1):
        for column in columns:
            model = model.add_term(column, target)
    return model


def test_the_logit_is_scikit_learns():
    from sklearn.linear_model import LogisticRegression

    rng = np.random.default_rng(0)
    x = rng.normal(size=(2, 3000))
    outcomes = (np.array([[0, 0], [1, -1], [0.5, 0]]) @ x + rng.gumbel(size=(3, 3000))).argmax(
        axis=0
    )
    model = fit(outcomes - 1, x, 10)
    theirs = LogisticRegression(C=1e9, tol=1e-8).fit(x.T, outcomes)
    assert model.beta[2:] == pytest.approx((theirs.coef_[1:] - theirs.coef_[0]).ravel(), abs=0.01)


def test_copies_of_a_cell_do_not_narrow_an_interval():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(1, 2000))
    outcomes = (rng.random(2000) < expit(x[0])) - 1
    plain, copied = (fit(outcomes.repeat(n), x.repeat(n, axis=1), 200) for n in (1, 9))
    assert copied.errors == pytest.approx(plain.errors, rel=0.15)
    assert copied.design_effects == pytest.approx(9, rel=0.3)


def test_intervals_cover_the_truth_under_uneven_steps():
    rng, covered = np.random.default_rng(0), []
    for _ in range(100):
        x, years = rng.normal(size=(1, 2000)), rng.choice([1, 2, 6], 2000)
        model = fit((rng.random(2000) > (1 - expit(x[0] - 3)) ** years) - 1, x, 25, years)
        covered.append(np.abs(model.beta - [-3, 1]) < 1.96 * model.errors)
    assert 0.92 < np.mean(covered) < 0.99


def test_a_layer_may_be_called_distance():
    rule = "{ 0 -> distance(1) > distance(self == 1) }"
    source = f"states 2; layer distance given; grid 3 fixed; rule r {rule}"
    automaton = cadsl.parse(source, layers={"distance": np.array([0, 0, 2])})
    assert automaton.run([1, 0, 0], 1, final=True).tolist() == [1, 1, 0]


def test_a_long_step_is_several_short_ones():
    eta = np.array([[-1.0], [-2.0]])
    once = compute_chances(eta, 1)
    assert once[:, 0] == pytest.approx(np.exp(eta[:, 0]) / (1 + np.exp(eta).sum()))
    assert compute_chances(eta, 2) == pytest.approx(once * (2 - once.sum()))


def test_real_drivers_are_kept_with_their_coefficients_and_idle_ones_are_named():
    frames, layers, truth = drivers.draw_model(np.random.default_rng(5), side=120, idle=2)
    found = cadsl.discover(frames, layers=layers)
    assert (found.verdict, *drivers.judge_recovery(found, truth)) == ("stochastic", True, True)
    (left_out,) = (fact for fact in found.report.facts if fact.startswith("Left out"))
    assert all((f"`{name}`" in left_out) == (name not in truth) for name in layers)
    assert "Effects" in found.source and np.isfinite(found.report.excess).any()


def test_strips_of_a_large_map_give_the_same_law(monkeypatch):
    monkeypatch.setattr(sampling, "_CELLS_READ", 10_000)
    monkeypatch.setattr(sampling, "_STRIP", 30)
    frames, layers, truth = drivers.draw_model(np.random.default_rng(6), side=220, real=2, idle=0)
    found = cadsl.discover(frames, layers=layers, evaluations=0)
    assert drivers.judge_recovery(found, truth) == (True, True)


def test_a_product_is_bred_and_a_class_is_told_from_a_number():
    rng = np.random.default_rng(2)
    rain, heat = draw_fields(rng, 2, 90)
    soil = rng.integers(5, size=rain.shape)
    chance = expit(-1.5 + 1.2 * rain * heat + 2 * (soil == 2))
    frames = grow(rng, chance)
    found = cadsl.discover(frames, layers={"rain": rain, "heat": heat, "soil": soil})
    terms = {it["condition"]: it["proposer"] for it in found.summary()["conditions"]}
    assert terms.pop("soil == 2") == "catalog"
    assert list(terms.values()) == ["genetic programming"]
    assert np.abs(found.predict_proba(frames[0])[..., 1] - chance)[frames[0] == 0].mean() < 0.02


def test_uneven_dates_give_rates_and_a_changing_layer_is_read_at_its_step():
    rng = np.random.default_rng(3)
    rain, frames = draw_fields(rng, 3), [rng.random((64, 64)) < 0.1]
    for wet, years in zip(rain, (1, 6, 2), strict=True):
        frames.append(frames[-1] | (rng.random(wet.shape) > (1 - expit(wet - 3)) ** years))
    found = cadsl.discover(np.array(frames), layers={"rain": rain}, times="2000,2001,2007,2009")
    assert found.verdict == "stochastic" and "param dt = 2" in found.source
    fitted = [it["value"] for it in found.summary()["probabilities"]]
    assert fitted == pytest.approx([-3, 1], abs=0.15)
    bare, dry = np.zeros((64, 64), int), {"rain": np.zeros((64, 64))}
    later = found.automaton.forecast(bare, 1, set={"dt": 8}, layers=dry).chances[1]
    assert later.mean() == pytest.approx(1 - (1 - expit(-3)) ** 8, abs=0.03)
    assert found.predict_proba(bare, layers=dry)[..., 1].mean() == pytest.approx(0.093, abs=0.012)


@pytest.mark.parametrize("step", [1e-3, 2191, 2e17])
def test_the_unit_of_the_dates_does_not_matter(step):
    rng = np.random.default_rng(4)
    (slope,) = draw_fields(rng, 1)
    frames = grow(rng, chance := expit(slope - 2))
    options = {"axes": "tyx", "radius": 1, "evaluations": 0}
    found = cadsl.discover(frames, layers={"slope": slope}, times=[0, step], **options)
    assert np.abs(found.predict_proba(frames[0])[..., 1] - chance)[frames[0] == 0].mean() < 0.015


def test_a_changing_layer_keeps_pace_with_the_frames_that_are_picked(folder):
    rng = np.random.default_rng(7)
    rain, frames = draw_fields(rng, 4), [rng.random((64, 64)) < 0.1]
    for wet in rain:
        frames.append(frames[-1] | (rng.random(wet.shape) < expit(2 * wet - 3)))
    np.save("rain.npy", rain)
    options = {"layers": {"rain": "rain.npy"}, "radius": 1, "evaluations": 0}
    found = cadsl.discover(frames := np.array(frames), frames="1..2", **options)
    found.write("rule.ca")
    alone = found.automaton.check(frames[3:], layers={"rain": rain[3]}).validation.bits
    assert alone["rule"] < 0.8 * alone["markov"]
    for automaton in (found.automaton, cadsl.load("rule.ca")):
        assert automaton.check(frames, frames="3..").validation.bits == alone


def test_a_layer_may_be_nan_outside_the_map_only(folder):
    rng = np.random.default_rng(4)
    (slope,) = draw_fields(rng, 1)
    frames = grow(rng, expit(slope - 2))
    frames[:, :9], slope[:9] = 9, np.nan
    np.save("maps.npy", frames)
    np.save("slope.npy", slope)
    discover = "discover maps.npy --layer slope=slope.npy --outside 9 --radius 1 -o land.ca"
    assert "b1_0_1 * slope" in cadsl_command(discover).out
    assert "--against DATA --outside 9`" in (folder / "land.ca").read_text()
    assert cadsl_command("check land.ca --against maps.npy").status == 0
    assert cadsl_command("forecast land.ca --init maps.npy --frame 1").status == 0
    slope[:20] = np.nan
    np.save("slope.npy", slope)
    assert "cells within the start have no value" in cadsl_command(discover).err


def test_maps_that_show_no_update_have_no_rule():
    rng = np.random.default_rng(0)
    frames = np.array([rng.integers(2, size=(50, 60)), np.full((50, 60), 9)])
    assert not cadsl.discover(frames, missing=9, axes="tyx", times=[0, 1], radius=1).has_rule


def test_the_spec_finds_its_layer_from_another_folder(folder):
    rng = np.random.default_rng(4)
    (slope,) = draw_fields(rng, 1)
    np.save("maps.npy", grow(rng, expit(slope - 2)))
    np.save(name := 'Al\'s [b]"slope".npy', slope)
    (folder / "out").mkdir()
    drawn = cadsl_command(f"discover maps.npy --layer slope={shlex.quote(name)} -o out/land.ca")
    assert drawn.status == 0 and "Effects" in drawn.out and "Errors" in drawn.out
    scored = cadsl_command("check out/land.ca --against maps.npy --json")
    assert scored.status == 0 and json.loads(scored.out)
    assert cadsl_command("compile out/land.ca -o plain.ca").status == 0
    assert cadsl_command("check plain.ca --against maps.npy").status == 0


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"times": "1,2,3"}, "3 times for 2 frames"),
        ({"times": "2,1"}, "must rise"),
        ({"times": "1,4", "gap": 3}, "--gap goes with neither"),
        ({"layers": {"h": np.zeros((8, 9))}, "gap": 3}, "--gap goes with neither"),
        ({"times": "1,May"}, "takes a number"),
        ({"layers": {"a b": np.zeros((8, 9))}}, "cannot call a layer"),
        ({"layers": {"count": np.zeros((8, 9))}}, "cannot call a layer"),
        ({"layers": {"h": np.zeros((9, 9))}}, "is 9x9, but the grid is 9x8"),
        ({"layers": {"h": np.full((8, 9), np.inf)}}, "not a finite"),
    ],
)
def test_covariates_that_do_not_fit_are_refused(options, said):
    frames = np.random.default_rng(0).integers(2, size=(2, 8, 9))
    with pytest.raises(cadsl.CadslError, match=said):
        cadsl.discover(frames, axes="tyx", **options)


def test_a_rule_that_needs_no_layer_stays_exact():
    frames = cadsl.rule("B36/S23").run(steps=6, size="32x32")
    found = cadsl.discover(frames, layers={"h": draw_fields(np.random.default_rng(0), 1, 32)[0]})
    assert (found.verdict, found.name, found.summary()["layers"]) == ("exact", "B36/S23", [])


@pytest.mark.slow
def test_idle_layers_do_not_hide_a_stuck_cell():
    frames = cadsl.rule("B3/S23").run(steps=8, size="24x24").copy()
    frames[:, 7, 9] = 1
    layers = dict(zip("ab", draw_fields(np.random.default_rng(0), 2, 24), strict=True))
    assert cadsl.discover(frames, layers=layers, evaluations=0).name == "B3/S23"


@pytest.mark.slow
def test_plum_island_is_a_model_that_forecasts_later_maps(shared_data):
    maps = np.load(shared_data / "plum-island.npz")["land_use"]
    layers = {name: shared_data / "plum-island" / f"{name}.tif" for name in ("elevation", "slope")}
    found = cadsl.discover(maps[:2], outside=-1, layers=layers, times=(1985, 1991), evaluations=0)
    assert found.verdict == "approximate" and len(found.summary()["probabilities"]) <= 25
    inside = maps[2] > 0
    assert drivers.count_bits(found.predict_proba(maps[1])[inside], maps[2][inside] - 1) < 0.2626


@pytest.mark.slow
def test_a_global_feedback_has_its_term_and_says_where_it_was_seen():
    rule = "0 -> {1: logistic(1 - 8 * density(1))}; 1 -> {0: 0.1}"
    frames = cadsl.parse(f"states 2; rule r {{ {rule} }}").run(
        steps=12, size="40x40", init="random 0.15"
    )
    found = cadsl.discover(frames, layers={"idle": frames[0].T}, evaluations=0)
    assert "mean(self == 1)" in found.source or "density" in found.report.code
    assert any("global feedback that was seen only from 0." in doubt for doubt in found.doubts)

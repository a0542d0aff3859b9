"""Layers and expressions over neighbors, against NumPy and SciPy."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import cadsl
from cadsl.engine import reference
from cadsl.engine.simulation import Simulation
from cadsl.language.printer import print_spec
from cadsl.language.reader import parse_spec
from cadsl.model.layer import Layer
from cadsl.model.program import lower
from tests import random_rules
from tests.language.helpers import refusal, simulate, stepped
from tests.random_layered import (
    REAL_FAMILIES,
    WHOLE_FAMILIES,
    assert_backend_agrees,
    write_layered_spec,
)

HEIGHT = np.random.default_rng(0).integers(-9, 10, (6, 7))
RING = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]])
MODES = {"periodic": "wrap", "reflect": "reflect", "fixed": "constant"}


def compute(expression, edge="periodic", more=""):
    text = (
        f"layer h given; layer out real; grid 2d {edge}\n{more}\nrule {{ _ -> out = {expression} }}"
    )
    return simulate(text, 1, layers={"h": HEIGHT}).layers["out"][0, 0]


@pytest.mark.parametrize("edge", MODES)
@pytest.mark.parametrize(
    ("expression", "function"),
    [
        ("sum(h)", np.sum), ("mean(other.h)", np.mean), ("max(other.h)", np.max),
        ("min(h over moore)", np.min), ("sum(other.h ^ 2)", lambda v: (v**2).sum()),
        ("count(other.h > 2)", lambda v: (v > 2).sum()), ("h(1, -1)", lambda v: v[2]),
        ("count(other.h > 2 or not other.h > -2)", lambda v: ((v > 2) | (v <= -2)).sum()),
        ("best(other.h, -abs(other.h))", lambda v: v[abs(v).argmin()]),
        ("sum(other.h * dx)", lambda v: v @ [-1, 0, 1, -1, 1, -1, 0, 1]),
        ("twice(-1, 1)", lambda v: 2 * v[5]), ("sum(twice)", lambda v: 2 * v.sum()),
    ],
)  # fmt: skip
def test_functions_over_neighbors(expression, function, edge):
    wanted = ndimage.generic_filter(HEIGHT * 1.0, function, footprint=RING, mode=MODES[edge])
    np.testing.assert_allclose(compute(expression, edge, "let twice = 2 * h"), wanted, 1e-6)


def test_a_kernel_from_a_formula_and_a_function():
    more = (
        "let bell(v, w) = exp(-(v / w) ^ 2); neighborhood k = moore 3 with self weighted bell(r, 2)"
    )
    kernel = np.exp(-np.sum((np.indices((7, 7)) - 3) ** 2, axis=0) / 4)
    wanted = ndimage.correlate(HEIGHT * 1.0, kernel / kernel.sum(), mode="wrap")
    np.testing.assert_allclose(compute("mean(h over k)", more=more), wanted, 1e-5)


def test_terms_of_the_whole_grid():
    np.testing.assert_allclose(
        compute("h - mean(h) + max(h)"), HEIGHT - HEIGHT.mean() + HEIGHT.max(), 1e-6
    )
    wanted = ndimage.distance_transform_edt(HEIGHT <= 7)
    np.testing.assert_allclose(compute("distance(h > 7)", "fixed"), wanted, 1e-6)
    wanted = ndimage.distance_transform_edt(np.tile(HEIGHT, (3, 3)) <= 7)[6:12, 7:14]
    np.testing.assert_allclose(compute("distance(h > 7)"), wanted, 1e-6)


@pytest.mark.parametrize(
    "expression", ["h & k", "h xor k", "(h | k)", "h & 5", "h >> 1", "h << (k & 3)"]
)
def test_bit_operators_are_pythons(expression):
    wanted = eval(expression.replace("xor", "^"), {"h": HEIGHT, "k": np.roll(HEIGHT, -1, 1)})
    assert np.array_equal(compute(expression, more="let k = h(1, 0)"), wanted)


def test_bit_operators_need_no_layers():
    assert stepped("states 4; grid 1d; rule { _ -> self & 1 }", [0, 1, 2, 3]) == [0, 1, 0, 1]
    assert not lower(parse_spec("states 4; rule { _ -> self xor cell(1, 0) }").automaton).is_layered


def test_random_numbers_are_apart_unless_named():
    text = """layer a real; layer b real; layer c real; grid 100 x 100; let u = random()
              rule { _ -> a = random() - random(), b = u - u, c = normal() }"""
    a, b, c = simulate(text, 1).layers.values()
    assert (a.var(), b.any(), c.mean(), c.std()) == pytest.approx((1 / 6, 0, 0, 1), abs=0.02)


def test_a_given_layer_cycles_in_time_and_comes_from_a_file(tmp_path):
    np.save(tmp_path / "rain.npy", np.array([[1, 2, 3], [10, 20, 30]]))
    text = 'grid 1d; layer rain from "rain.npy"; layer wet in 0..99\n'
    text += "rule { _ -> wet = min(wet + rain, 99) }"
    assert simulate(text, 3, folder=tmp_path).layers["wet"].ravel().tolist() == [12, 24, 36]


def test_a_gray_picture_gives_its_levels(tmp_path):
    levels = np.random.default_rng(1).integers(256, size=(9, 8), dtype=np.uint8)
    Image.fromarray(levels).save(tmp_path / "hill.png")
    (layer,) = parse_spec('layer h from "hill.png"; rule {}', folder=tmp_path).automaton.layers
    assert np.array_equal(layer.values.array[0, 0], levels)


def test_measures_of_clusters_and_change():
    text = """states 2; grid 20 x 20 fixed; rule { _ -> cell(1, 0) }; init random 0.4
              measure n = clusters(1 over von_neumann)
              measure top = largest_cluster(1 over von_neumann)
              measure moved = total(self != previous)"""
    spec = parse_spec(text)
    run = Simulation(spec)
    before, after = run.record(3)[0, -2:, 0]
    sizes = np.bincount(ndimage.label(after)[0].ravel())[1:]
    found = [value.item() for value in run.measure([body for _, body in spec.measures])]
    assert found == [len(sizes), sizes.max(), (before != after).sum()]


def test_clusters_are_the_same_when_their_links_come_in_batches(monkeypatch):
    monkeypatch.setattr("cadsl.engine.layered.gathering._LINKS", 1)
    text = "grid 40 x 40 fixed; rule {}; init random 0.05; measure n = clusters(1 over moore 3)"
    spec = parse_spec(text)
    run = Simulation(spec)
    grown = ndimage.binary_dilation(run.cells[0, 0], np.ones((3, 3)))
    assert run.measure([spec.measures[0][1]]) == [ndimage.label(grown, np.ones((3, 3)))[1]]


def test_a_soup_fills_only_its_box():
    cells = simulate('grid 20 x 10; rule = "B3/S23"; init random 1 within 4 x 2 at (3, 1)', 0).cells
    assert cells.sum() == cells[0, 0, 1:3, 3:7].sum() == 8


@pytest.mark.parametrize(
    "clause",
    [
        "_ -> n = n + 1 when n < 1000000", "_ -> n = (n * 7 + 1) % 1000001",
        "_ -> k = k - j when k >= j",
        "_ -> n = 0 when n == 1000000; _ -> n = n + 1",
        "_ -> n = n - 1 if n > 0 else 5",
        "_ -> k = clamp(floor(u), 0, 9)", "_ -> k = floor(u) when 0 <= u < 10",
        "_ -> n = n // k when k != 0",
    ],
)  # fmt: skip
def test_ranges_are_proved(clause):
    layers = "layer n in 0..1000000; layer k in 0..9; layer j in 0..9; layer u real"
    assert parse_spec(f"{layers}; rule {{ {clause} }}").automaton.layers[0].dtype == np.uint32


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rule { _ -> n = n + 1 }", "`n` can be 10, which is outside 0..9"),
        ("rule { _ -> n = n - 1 when n < 5 }", "`n` can be -1"),
        ("rule { _ -> n = floor(u) when 0 <= u <= 10 }", "outside 0..9"),
        ("rule { _ -> n }", "no state"), ("rule { _ -> n = u }", "this is real"),
        ("rule { _ -> n = 9 // n }", "divisor can be zero"), ("rule { _ -> n = n / 2 }", "`//`"),
        ("rule { _ -> g = 1 }", "is given"), ("rule { _ -> m = 1 }", "no layer `m`"),
        ("rule { _ -> u = other.u }", "needs a neighbor"), ("rule { _ -> u = 1, u = 2 }", "twice"),
        ("rule { 0 -> swap }", "a move reads"), ("rule { _ -> 1 when n == 1 & n == 2 }", "`and`"),
        ("rule {}; init n = x", "outside 0..9"),
        ("rule {}; grid 2d infinite", "cannot hold layers"),
        ("rule { _ -> {1: 0.7, 0: 0.7}, n = 0 }", "more than 1"),
        ("rule { _ -> n = u & 1 }", "whole"),
        ("rule { _ -> u = sum(9 // other.n) }", "divisor can be zero"),
        ("rule { _ -> n = ceil(clamp(u, 0, 20) % 10) }", "outside 0..9"),
        ("let f(a) = f(a); rule {}", "in terms of itself"),
        ("layer w in 0..2^33; rule {}", "32 bits"),
    ],
)  # fmt: skip
def test_faults_are_named(text, message):
    assert (
        message
        in refusal(f"states 2; layer n in 0..9; layer u real; layer g real given\n{text}").message
    )


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.zeros((3, 5)), "the layer `g` is 5x3, but the grid is 4x3"),
        (np.zeros(4), r"the layer `g` has shape \(4,\), but the grid is 2-D"),
        (np.where(np.eye(3, 4, 2), np.nan, 1), "the layer `g` is nan at x = 2, y = 0"),
        (np.eye(3, 4, 1) * 1e30, "after step 2, the layer `u` is inf at x = 1, y = 0"),
        (None, "the layer `g` has no values"),
    ],
)
def test_bad_values_name_the_layer_and_the_place(values, message):
    text = "grid 4 x 3; layer g given; layer u real; rule { _ -> u = (u + 1) * g }"
    with pytest.raises(cadsl.CadslError, match=message):
        simulate(text, 3, layers={} if values is None else {"g": values})


@pytest.mark.parametrize("family", [*random_rules.FAMILIES, *random_rules.SWEEPS])
def test_an_idle_layer_changes_no_cell(family):
    """The two lowerings share little, so each checks the other."""
    rng = np.random.default_rng(list(family.encode()))
    for _ in range(3):
        automaton = random_rules.random_automaton(rng, family)
        world = random_rules.random_world(rng, automaton)
        layered = replace(automaton, layers=(Layer("idle", (0, 1)),))
        wanted = reference.advance(lower(automaton), world, 2)[0]
        world = replace(world, layers={"idle": np.zeros_like(world.cells)})
        assert np.array_equal(reference.advance(lower(layered), world, 2)[0].cells, wanted.cells)


@pytest.mark.parametrize("family", [*WHOLE_FAMILIES, *REAL_FAMILIES])
def test_random_specs_print_resume_and_ignore_their_batch(family):
    rng = np.random.default_rng(list(family.encode()))
    for _ in range(2):
        text, given = write_layered_spec(rng, family)
        spec = parse_spec(text, layers=given)
        assert_backend_agrees(spec, None, steps=1)
        whole = Simulation(spec, samples=2)
        second = Simulation(parse_spec(print_spec(spec), layers=given), first_sample=1)
        whole.advance(2)
        second.advance(2)
        assert np.array_equal(whole.cells[1:], second.cells), text
        assert all(np.array_equal(whole.layers[n][1:], v) for n, v in second.layers.items()), text

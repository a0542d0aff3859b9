"""Sweeps as training data, and the examples."""

import csv
import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import cadsl
from cadsl.sweeps import batches
from cadsl.sweeps.batches import Batches

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("training") / "s.zarr"
    options = {"size": 40, "steps": 2, "samples": 7, "measure": "density"}
    return cadsl.sweep(rules="30,54,90", output=path, **options)


@pytest.mark.parametrize("pool", [2 * 120, 7 * 120, 1 << 27])
def test_each_pass_deals_every_diagram_once_in_a_new_order(store, monkeypatch, pool):
    monkeypatch.setattr(batches, "_POOL_BYTES", pool)
    stored = store.to_xarray().diagrams.values[:, 1:6]
    wanted = sorted((diagram.tobytes(), rule) for rule in range(3) for diagram in stored[rule])
    dealer, orders = Batches(store.store, "rule", slice(1, 6), 4, seed=0), []
    for _ in range(2):
        dealt = list(dealer)
        assert [len(labels) for _, labels in dealt] == [4, 4, 4, 3]
        orders.append([(d.tobytes(), label) for b in dealt for d, label in zip(*b, strict=True)])
    assert sorted(orders[0]) == sorted(orders[1]) == wanted
    assert orders[0] != orders[1]


@pytest.mark.parametrize(
    ("options", "said"),
    [({"label": "T"}, "has rule, density"), ({"samples": slice(7, 9)}, "none of 7 samples")],
)
def test_bad_requests_for_a_dataset_are_refused(store, options, said):
    with pytest.raises(cadsl.CadslError, match=said):
        cadsl.sweep_dataset(store.store, **options)


@pytest.mark.xdist_group("tensorflow")
@pytest.mark.slow
def test_a_measure_can_be_the_target(store):
    ((diagrams, targets),) = cadsl.sweep_dataset(store.store, "density").as_numpy_iterator()
    assert (diagrams.shape, diagrams.dtype) == ((21, 3, 40, 1), np.float32)
    assert targets == pytest.approx(diagrams.mean(axis=(1, 2, 3)))


@pytest.mark.xdist_group("tensorflow")
@pytest.mark.slow
def test_the_classifier_learns_which_rule_drew_a_diagram(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert runpy.run_path(EXAMPLES / "classify_rules.py")["accuracy"] > 0.95


@pytest.mark.slow
def test_the_ising_curve_is_onsagers(tmp_path):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = ["sh", EXAMPLES / "ising_curve.sh"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    rows = list(csv.DictReader((tmp_path / "ising.csv").read_text().splitlines()))
    heat, found = np.array([[row["T"], row["magnetization"]] for row in rows], float).T
    cold, hot = heat < 2.15, heat > 2.55
    assert found[cold] == pytest.approx((1 - np.sinh(2 / heat[cold]) ** -4) ** (1 / 8), abs=0.01)
    assert found[hot].max() < 0.12


def test_a_density_classifier_evolves(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["example", "25"])
    found = runpy.run_path(EXAMPLES / "evolve_density_classifier.py")
    starts = found["draw_rows"](np.linspace(0, 1, 200), 149)
    assert found["score"]([found["best"]], starts)[0] > 0.7

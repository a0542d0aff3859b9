"""Families of rules that run as one batch, against their rules run one by one."""

import numpy as np
import pytest
import xarray

import cadsl
from cadsl.api.inputs import sweep_axes
from cadsl.engine.native.families import advance_family, list_family_kernels
from cadsl.engine.native.target import detect_host
from cadsl.engine.world import World
from cadsl.model.grid import pad_shape
from tests.native.agreement import use_random_tiling

KINDS = [
    ("wolfram", 2, 8, (70,)), ("wolfram radius 3", 2, 128, (149,)),
    ("wolfram states 3", 3, 27, (9,)), ("totalistic states 5 radius 2", 5, 21, (31,)),
    ("outer_totalistic", 2, 18, (6, 65)), ("wolfram von_neumann", 2, 32, (5, 7)),
    ("wolfram moore", 2, 512, (9, 8)), ("totalistic states 20", 20, 58, (40,)),
]  # fmt: skip


@pytest.mark.parametrize(("kind", "k", "entries", "shape"), KINDS)
def test_every_kernel_of_a_family_agrees_with_the_reference(kind, k, entries, shape, monkeypatch):
    rng = np.random.default_rng(entries)
    tables, starts = rng.integers(k, size=(4, entries)), rng.integers(k, size=(5, *shape))
    tables[0] *= rng.random(entries) < 0.2
    boundary = rng.choice(["periodic", "fixed 1", "reflect"])
    options = {"boundary": str(boundary), "backend": "reference"}
    wanted = np.array([cadsl.rule(t, family=kind).run(starts, 40, **options) for t in tables])
    batch = cadsl.rule(tables, family=kind)
    np.testing.assert_array_equal(batch.run(starts, 4, every=2, **options), wanted[:, :, :5:2])
    options["backend"] = "auto"
    np.testing.assert_array_equal(batch.run(starts[0], 40, final=True, **options), wanted[:, 0, -1])

    edges = cadsl.rule(tables[0], family=kind).replace(boundary=str(boundary)).program.edges
    world = World(np.tile(np.uint8(starts).reshape(5, *pad_shape(shape)), (4, 1, 1, 1)))
    family = batch.family
    for _ in range(2):
        for kernel in list_family_kernels(
            family.states, family.index, entries, edges, detect_host()
        ):
            data = kernel.encode(family.tables)
            _, frames = advance_family(kernel, data, world, 40, record=True)
            np.testing.assert_array_equal(frames.reshape(wanted.shape), wanted)
            later, _ = advance_family(kernel, data, world, 40, record=False)
            np.testing.assert_array_equal(later.cells.reshape(4, 5, *shape), wanted[:, :, -1])
        use_random_tiling(monkeypatch, rng)


def test_a_table_has_the_digits_of_its_code():
    assert cadsl.rule([0, 1, 1, 1, 1, 0, 0, 0]).source == cadsl.rule("wolfram 30").source
    assert cadsl.rule(np.ones((2, 32), bool)).format_rule(1) == f"wolfram {2**32 - 1} radius 2"


@pytest.mark.parametrize(
    ("tables", "family", "said"),
    [
        ([0, 1, 0], None, "has 8 entries, not 3"),
        ([[0] * 8, [0] * 7 + [2]], None, "entry 7 of table 1 is 2"),
        ([0.5] * 8, None, "is 0.5"),
        ([[0] * 8, [0] * 7], None, "differ in length"),
        ([], None, "row of states"),
        (np.zeros((2, 2, 2)), None, "row of states"),
        ([0] * 4, "totalistik", "did you mean `totalistic`"),
        ("wolfram 30", "wolfram", "no array"),
    ],
)
def test_bad_tables_are_refused(tables, family, said):
    with pytest.raises(cadsl.CadslError, match=said):
        cadsl.rule(tables, family=family)


@pytest.mark.parametrize(
    "rules",
    ["20..26", "random 7 life-like", "random 7 generations states 4", "random 7 isotropic",
     "random 7 totalistic states 3 radius 7", "B0/S4V,B12/SV,B/S01V"],
)  # fmt: skip
def test_a_sweep_of_a_family_stores_what_its_rules_give(rules, tmp_path, monkeypatch):
    def sweep(name):
        outputs = [tmp_path / f"{name}.zarr", tmp_path / f"{name}.csv"]
        done = cadsl.sweep(rules=rules, size=6, steps=9, samples=2, measure="all", output=outputs)
        return done, xarray.open_zarr(outputs[0], chunks=None), outputs[1].read_text()

    monkeypatch.setattr("cadsl.sweeps.plan._MOST_HISTORIES", 6)
    apart, wanted, table = sweep("apart")
    monkeypatch.setattr(sweep_axes, "_SMALLEST_FAMILY", 2)
    together, found, same_table = sweep("together")
    assert found.rules_in_chunk == 3
    xarray.testing.assert_equal(found, wanted)
    assert same_table == table
    np.testing.assert_equal((together.means, together.errors), (apart.means, apart.errors))
    assert sweep("apart")[0].resumed == apart.runs


def test_a_family_crosses_with_params_and_may_be_an_array():
    spec = cadsl.parse("param p = 0.5; grid 20; rule r = wolfram 0; init random p; steps 5")
    tables = np.random.default_rng(0).integers(2, size=(20, 32))
    done = spec.sweep(rules=tables, set={"p": "0.2,0.7"}, measure="population", final=True)
    for row, p in zip(done.means["population"], (0.2, 0.7), strict=True):
        start = spec.run(steps=0, set={"p": p})[0]
        np.testing.assert_array_equal(row, cadsl.rule(tables).run(start, 5, final=True).sum(axis=1))


def test_a_bad_rule_among_many_is_named():
    with pytest.raises(cadsl.CadslError, match="with rule 256"):
        cadsl.sweep(rules="230..260")


def test_all_of_a_family_come_in_order():
    assert cadsl.sweep(rules="all elementary", steps=1).axes["rule"] == tuple(range(256))

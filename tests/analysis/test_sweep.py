import csv
from itertools import product

import cellpylib
import numpy as np
import pytest
import xarray
from typer.testing import CliRunner

import cadsl
from cadsl.analysis import runs
from cadsl.cli.main import app
from cadsl.engine.native.codegen import jit
from cadsl.sweeps import plan

NOISY = """states down = -1, up = 1
grid 10 x 6 periodic
param p = 0.1
rule r { _ -> {-self: p} when sum() > 0; _ -> cell(1, 0) }
measure m = mean(self)
seed 5
steps 11
"""
MIXED = """states 2
grid 16 periodic
rule chaos = wolfram 30
rule fractal = wolfram 90
allocate random chaos, fractal
steps 7
"""


@pytest.fixture(params=[150, 1500, 1 << 22], ids=["frames", "samples", "whole"])
def any_chunks(request, monkeypatch):
    """Chunks that hold a few frames, a few samples or all of a setting."""
    for module in (plan, runs):
        monkeypatch.setattr(module, "BATCH_CELLS", request.param)


@pytest.mark.usefixtures("any_chunks")
def test_every_sample_is_that_of_a_plain_run(tmp_path):
    noisy = cadsl.parse(NOISY)
    outputs = [tmp_path / "s.zarr", tmp_path / "s.csv"]
    done = noisy.sweep(set={"p": "0.1..0.3:0.1"}, samples=5, skip=1, output=outputs)
    stored = xarray.open_zarr(outputs[0])
    assert stored.diagrams.dims == ("p", "sample", "step", "y", "x")
    assert (stored.attrs["spec"], stored.attrs["seed"], stored.cadsl_sweep) == (NOISY, 5, 1)
    assert stored.step.values.tolist() == list(range(1, 12))
    rows = list(csv.DictReader(outputs[1].read_text().splitlines()))
    for i, p in enumerate((0.1, 0.2, 0.3)):
        frames = noisy.run(set={"p": p}, samples=5)[:, 1:]
        means = frames.mean(axis=(1, 2, 3))
        assert np.array_equal(stored.diagrams.sel(p=p), frames)
        assert stored.m.sel(p=p).values == pytest.approx(means)
        assert [float(row["m"]) for row in rows if row["p"] == str(p)] == pytest.approx(means)
        assert done.means["m"][i] == pytest.approx(means.mean())
        assert done.errors["m"][i] == pytest.approx(means.std(ddof=1) / 5**0.5)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["s.csv", "s.zarr"]


def test_rules_of_a_mixture_cross_with_allocations(tmp_path):
    mixed = cadsl.parse(MIXED)
    done = mixed.sweep(rules="fractal=90,54", allocations=3, samples=2, output=tmp_path / "s.zarr")
    stored = done.to_xarray()
    assert np.array_equal(stored.diagrams.sel(fractal=90, allocation=0), mixed.run(samples=2))
    assert len(np.unique(stored.allocations[0, :, 0], axis=0)) == 3
    for code, number in product((90, 54), range(3)):
        part = stored.sel(fractal=code, allocation=number)
        variant = cadsl.parse(MIXED.replace("90", str(code)))
        wanted = variant.run(samples=2, allocation=part.allocations[0].values)
        assert np.array_equal(part.diagrams, wanted)


@pytest.mark.usefixtures("any_chunks")
def test_an_allocation_that_changes_is_stored_for_each_step(tmp_path):
    text = MIXED.replace("30", "0").replace("90", "255").replace("steps 7", "steps 20")
    restless = cadsl.parse(text.replace("chaos, fractal", "chaos, fractal per sample per step"))
    stored = restless.sweep(samples=5, output=tmp_path / "s.zarr").to_xarray()
    assert np.array_equal(stored.allocations[:, :-1], stored.diagrams[:, 1:])


def test_measures_equal_those_of_analyze():
    done = cadsl.sweep(rules=[30, 108], size=12, steps=40, measure="all")
    for code in (30, 108):
        found = cadsl.analyze(f"wolfram {code}", size=12, steps=40)
        for name, values in done.to_xarray().sel(rule=code, sample=0).items():
            wanted = (
                getattr(found, name) if hasattr(found, name) else getattr(found.cycle, name, np.nan)
            )
            assert values.item() == pytest.approx(np.mean(wanted), nan_ok=True), name


def test_a_pattern_is_measured_on_the_infinite_plane(tmp_path):
    (tmp_path / "glider.rle").write_text("x = 3, y = 3\nbo$2bo$3o!")
    options = {"rules": "B3/S23,B3/S", "steps": 8, "final": True, "measure": "population,period"}
    done = cadsl.sweep(tmp_path / "glider.rle", **options)
    assert (done.means["population"].tolist(), done.means["period"].tolist()) == ([5, 0], [4, 1])
    with pytest.raises(cadsl.CadslError, match="finite grid"):
        cadsl.sweep(tmp_path / "glider.rle", output=tmp_path / "s.zarr", **options)


@pytest.mark.parametrize(
    ("rules", "labels"),
    [
        ("3..5, 110", (3, 4, 5, 110)),
        (range(2), (0, 1)),
        (["30", "wolfram 90"], ("wolfram 30", "wolfram 90")),
        ("totalistic 7..8 states 3", ("totalistic 7 states 3", "totalistic 8 states 3")),
        ("wolfram 30, wolfram 90", ("wolfram 30", "wolfram 90")),
        ("B3/S23:T8,8,23/36:T8,8", ("B3/S23:T8,8", "23/36:T8,8")),
        ("R2,C2,S6-9,B7-8", ("R2,C2,S6-9,B7-8",)),
    ],
)
def test_sets_of_rules(rules, labels):
    assert cadsl.sweep(rules=rules, steps=1).axes == {"rule": labels}


def test_more_rules_of_a_family_compile_nothing_more():
    cadsl.sweep(rules="random 10 life-like", size=20, steps=5)
    compiled = jit.routine.cache_info().misses
    cadsl.sweep(rules="random 20 life-like", size=20, steps=5, seed=1)
    assert jit.routine.cache_info().misses <= compiled + 2


def test_a_size_gives_codes_their_dimensions():
    done = cadsl.sweep(rules="totalistic 100..101", size="8x6", steps=2, measure="population")
    frames = cadsl.rule("totalistic 101 moore").run(size="8x6", steps=2)
    assert done.means["population"][1] == frames.sum() / 3


def test_a_file_of_rules_as_an_editor_saves_it(tmp_path):
    (tmp_path / "rules.TXT").write_bytes(b"\xef\xbb\xbf# mine\r\n30\r\n\r\n 110 \r\n")
    assert cadsl.sweep(rules=tmp_path / "rules.TXT", steps=1).axes == {"rule": (30, 110)}


@pytest.mark.parametrize(
    "family",
    ["elementary", "life-like", "generations states 5", "isotropic", "totalistic states 3",
     "wolfram radius 2", "outer_totalistic hex"],
)  # fmt: skip
def test_random_rules_are_distinct_and_follow_the_seed(family):
    def drawn(count, seed):
        return cadsl.sweep(rules=f"random {count} {family}", seed=seed, size=6, steps=1).axes[
            "rule"
        ]

    some = drawn(4, seed=1)
    assert len(set(some)) == 4
    assert some[:2] == drawn(2, seed=1) != drawn(2, seed=2)


def test_a_label_is_no_formula_in_the_csv(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("=1+1.npy", np.zeros(16, int))
    np.save("[red].npy", np.ones(16, int))
    (tmp_path / "mixed.ca").write_text(MIXED)
    command = ["sweep", "mixed.ca", "--allocations", "=1+1.npy,[red].npy", "-o", "m.csv"]
    assert "[red].npy" in CliRunner().invoke(app, command).stdout
    rows = list(csv.reader((tmp_path / "m.csv").read_text().splitlines()))
    assert [row[0] for row in rows] == ["allocation", "'=1+1.npy", "[red].npy"]


@pytest.mark.parametrize(
    ("text", "options", "said"),
    [
        (NOISY, {"set": {"p": "0.5..2:0.5"}}, "with p 1.5"),
        (NOISY, {"set": {"p": "1..0"}}, "never reaches"),
        (NOISY, {"set": {"p": "0..1:1e-12"}}, "past the limit"),
        (NOISY, {"set": {"p": "a"}}, "cannot read"),
        (NOISY, {"set": {"p": [0.1, 0.1]}}, "twice"),
        (NOISY, {"set": {"q": 1}}, "`q`"),
        (NOISY, {"measure": "densty"}, "did you mean `density`"),
        (NOISY, {"allocations": 2}, "several rules"),
        (NOISY, {"output": "s.npy"}, "at most one store"),
        (NOISY.replace("measure m", "measure sample"), {}, "already uses the name"),
        (NOISY.replace("10 x 6", "n x 6") + "param n = 4", {"set": {"n": "4,6"}}, "one shape"),
        (MIXED, {"rules": "0..3"}, "say which"),
        (MIXED, {"rules": "chaos=255..256"}, "with chaos 256"),
        (MIXED, {"rules": "chaos=random 300 elementary"}, "only 256 rules"),
        (MIXED, {"rules": "chaos=random 3 lifelike"}, "did you mean `life-like`"),
        (MIXED, {"allocations": [np.zeros(5)]}, "the allocation map is 5"),
    ],
)
def test_bad_settings_are_refused_and_leave_nothing(tmp_path, monkeypatch, text, options, said):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(cadsl.CadslError, match=said):
        cadsl.parse(text).sweep(**{"output": "s.zarr", **options})
    assert not list(tmp_path.iterdir())


def test_a_cellpylib_experiment_with_a_rule_for_each_cell(tmp_path):
    codes, rng = [30, 90, 110], np.random.default_rng(1)
    maps, starts = rng.integers(0, 3, (2, 16)), rng.integers(0, 2, (3, 16))
    mixed = cadsl.parse("".join(f"rule r{code} = wolfram {code}\n" for code in codes))
    stored = mixed.sweep(
        allocations=maps, init=starts, steps=9, measure="cell_entropy", output=tmp_path / "a.zarr"
    ).to_xarray()
    theirs = cellpylib.evolve(
        starts[2:], 10, lambda cells, x, t: cellpylib.nks_rule(cells, codes[maps[1, x]])
    )
    assert np.array_equal(stored.diagrams[1, 2], theirs)
    assert float(stored.cell_entropy[1, 2]) == pytest.approx(cellpylib.average_cell_entropy(theirs))
    assert mixed.check(theirs, allocation=maps[1])


def test_a_param_may_be_given_twice_and_many_measures_fit_the_window(tmp_path):
    (spec := tmp_path / "noisy.ca").write_text(NOISY)
    command = ["sweep", str(spec), "--set", "p=0.1", "--set", "p=0.5", "--samples", "3"]
    table = CliRunner().invoke(app, [*command, "--measure", "all"], env={"COLUMNS": "80"}).stdout
    assert "6 runs (p: 2, sample: 3)" in table
    assert {"block_entropy", "mutual_information", "compressed_size"} <= set(table.split())

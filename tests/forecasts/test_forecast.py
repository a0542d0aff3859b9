import json

import numpy as np
import pytest
import rasterio

import cadsl
from cadsl import CadslError
from tests.command import cadsl_command

GROWTH = """states forest = 1, built = 2, water = 3
outside 255
grid 2d reflect
layer slope real given
param dt = 1
rule r { forest -> {built: 1 - exp(-dt * (0.02 + 0.1 * count(built)) / (1 + slope))} }
"""
PLACE = {"crs": "EPSG:32619", "transform": rasterio.Affine(30, 0, 5e5, 0, -30, 4e6)}


def save_map(name, values, **profile):
    height, width = values.shape
    with rasterio.open(name, "w", "GTiff", width, height, 1, dtype=values.dtype, **profile) as file:
        file.write(values, 1)


@pytest.fixture
def site(folder):
    """A map with its slope and a spec, as files; and the map."""
    rng = np.random.default_rng(0)
    land = rng.choice(np.uint8([1, 2, 3, 255]), (20, 30), p=[0.7, 0.1, 0.1, 0.1])
    save_map("land.tif", land, nodata=255, **PLACE)
    save_map("slope.tif", rng.random((20, 30), np.float32), **PLACE)
    (folder / "growth.ca").write_text(GROWTH.replace("given", 'from "slope.tif"'))
    return land


def test_the_files_lie_on_the_start_and_meet_the_demand_by_rank(site):
    told = cadsl_command(
        "forecast growth.ca --init land.tif --set dt=2 --demand built=+40 -o m.tif --chances p.tif"
    )
    assert told.status == 0
    assert "exact chances" in told.out
    with rasterio.open("m.tif") as cells, rasterio.open("p.tif") as bands:
        for file in cells, bands:
            assert (file.crs, file.transform) == (PLACE["crs"], PLACE["transform"])
        assert (cells.nodata, bands.descriptions) == (255, ("forest", "built", "water"))
        later, chances = cells.read(1), bands.read()
    assert (np.isnan(chances) == (site == 255)).all()
    np.testing.assert_allclose(chances.sum(axis=0)[site != 255], 1, 1e-6)
    grown, left = later != site, later == 1
    assert (grown.sum(), set(site[grown]), set(later[grown])) == (40, {1}, {2})
    assert chances[1][grown].min() >= chances[1][left].max()
    once = cadsl.load("growth.ca").forecast("land.tif")
    np.testing.assert_allclose(chances[0], once.chances[0] ** 2, 1e-5)
    assert "dt = 1" in once.notes[-1]
    assert "dt" not in told.err


@pytest.mark.parametrize("update", ["synchronous", "random_order"])
def test_an_ensemble_tends_to_the_powers_of_a_markov_chain(update):
    chain = cadsl.parse(
        f"states 3; grid 1d; update {update}; rule r {{ 0 -> {{1: 0.3}}; 1 -> {{2: 0.5}} }}"
    )
    found = chain.forecast(np.arange(60) % 3, 3, samples=300)
    power = np.linalg.matrix_power([[0.7, 0.3, 0], [0, 0.5, 0.5], [0, 0, 1]], 3)
    np.testing.assert_allclose(found.chances.reshape(3, 20, 3).mean(axis=1).T, power, atol=0.02)
    assert found.samples == 300


def test_threads_and_a_cluster_give_the_same_chances(site):
    from distributed import LocalCluster

    growth = cadsl.load("growth.ca").replace(init="land.tif", samples=20)
    alone = growth.forecast(steps=3, workers=1).chances
    np.testing.assert_array_equal(growth.forecast(steps=3, workers=3).chances, alone)
    with LocalCluster(n_workers=1, processes=False, dashboard_address=None) as cluster:
        shared = growth.forecast(steps=3, scheduler=cluster.scheduler_address)
    np.testing.assert_array_equal(shared.chances, alone)


def test_a_deterministic_rule_forecasts_its_run():
    rule = cadsl.parse("grid 1d; update second_order; rule r = wolfram 90")
    before, start = np.random.default_rng(0).integers(2, size=(2, 40))
    found = rule.forecast(start, 5, previous=before)
    assert found.samples is None
    assert (found.map == rule.run(start, 5, previous=before, final=True)).all()
    assert (found.chances[1] == found.map).all()


def test_a_reserve_on_another_grid_keeps_its_cells(site):
    coarse = PLACE | {"transform": rasterio.Affine(150, 0, 5e5, 0, -150, 4e6)}
    save_map("reserve.tif", np.tile(np.uint8([7, 7, 0, 255]), (4, 1)), nodata=255, **coarse)
    found = cadsl.load("growth.ca").forecast(
        "land.tif", 2, samples=4, protect="reserve.tif", demand="expected"
    )
    can_grow = (site == 1) & (np.arange(30) >= 10)
    assert ((found.chances[1] > 0) == (can_grow | (site == 2))).all()
    assert (found.map[:, :10] == site[:, :10]).all()
    assert found.changes == round(found.expected_changes) > 0
    assert found.protected == np.sum(site[:, :10] != 255)


def test_no_move_begins_or_ends_in_a_protected_cell():
    walk = cadsl.parse(
        "states 2; grid 1d fixed; layer wall in 0..1 given; rule r { 1 to 0 -> swap }"
    )
    start, wall = np.array([1, 0, 0, 0, 0, 1, 0]), np.array([0, 0, 0, 1, 0, 1, 0])
    found = walk.forecast(start, 9, layers={"wall": wall}, protect="wall")
    assert found.chances[1, :3].sum() == pytest.approx(1)
    assert found.chances[1, 3:].tolist() == [0, 0, 1, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--demand bilt=3", "did you mean `built`"),
        ("--demand built=1,000", "cannot read the demand `000`"),
        ("--demand built=70 --demand 2=71", "named twice"),
        ("--demand water=+1", "gives a chance only to counts from"),
        ("--demand forest=1,built=1,water=1", "adds up to 3 cells"),
        ("--protect slope.tif -o slope.tif", "also an input"),
        ("--chances p.gif", "write the chances as one of"),
        ("--steps 0", "at least 1"),
    ],
)
def test_bad_requests_are_refused_and_write_nothing(site, folder, options, message):
    told = cadsl_command(f"forecast growth.ca --init land.tif -o map.npy {options}")
    assert (told.status, message in told.err) == (2, True), told.err
    assert not (folder / "map.npy").exists()


def test_a_forecast_needs_one_map_and_a_mask_of_its_size():
    life = cadsl.rule("B3/S23")
    with pytest.raises(CadslError, match="give one with --init"):
        life.forecast()
    with pytest.raises(CadslError, match="one map, not 2"):
        life.forecast(np.zeros((2, 4, 4), int))
    with pytest.raises(CadslError, match="protected cells is 3"):
        life.forecast(np.zeros((4, 4), int), protect=np.zeros((4, 3)))


def test_maps_with_clouds_are_validated_as_they_are_forecast(site, folder):
    spec = (folder / "growth.ca").read_text().replace("count(built)", "1 / distance(built)")
    (folder / "growth.ca").write_text(spec)
    growth = cadsl.load("growth.ca")
    later = growth.run("land.tif", 1, final=True)
    site[:3, :3] = later[-3:, -3:] = 255
    save_map("land.tif", site, nodata=255, **PLACE)
    save_map("later.tif", later, nodata=255, **PLACE)
    told = json.loads(cadsl_command("check --against land.tif later.tif growth.ca --json").out)
    seen = (site != 255) & (later != 255)
    chances = growth.forecast("land.tif").chances[later[seen] - 1, *seen.nonzero()]
    assert told["score"]["scored"] == seen.sum()
    assert told["validation"]["bits"]["rule"] == pytest.approx(-np.log2(chances).mean())


def test_a_changing_layer_keeps_pace_with_the_frame_that_is_picked():
    rule = cadsl.parse("states 2; layer rain real given; rule r { 0 -> {1: rain} }")
    maps, rain = np.zeros((4, 5, 6), int), np.ones((4, 5, 6)) * [[[0.1]], [[0.2]], [[0.3]], [[0.4]]]
    for frame, layer, chance in [(2, rain, 0.3), (-1, rain, 0.4), (-1, rain[1:3], 0.2)]:
        found = rule.forecast(maps, frame=frame, layers={"rain": layer})
        assert found.chances[1] == pytest.approx(chance)


def test_what_one_map_does_not_tell_is_asked_for_or_named():
    start = np.eye(4, dtype=int)
    with pytest.raises(CadslError, match="give it with --previous"):
        cadsl.parse("states 2; rule r { 0 -> previous }").forecast(start)
    aging = cadsl.parse("states 2; layer age in 0..1; rule r { _ -> age, age = self }")
    assert "the layer `age`" in aging.forecast(start).notes[0]
    assert not aging.forecast(start, layers={"age": start}).notes
    assert "the layer `age`" in aging.check(np.array([start, start])).notes[-1]


def test_a_reserve_that_is_marked_as_nodata_is_refused(site):
    save_map("reserve.tif", np.tri(20, 30, dtype=np.uint8), nodata=1, **PLACE)
    told = cadsl_command("forecast growth.ca --init land.tif --protect reserve.tif")
    assert told.status == 2 and "none is protected" in told.err


def test_runs_go_on_from_a_shared_first_step_with_its_time_and_past():
    rule = cadsl.parse(
        "states 3; outside 9; grid 1d fixed 9\n"
        "rule r { 0 -> {1: 0.3} when t == 0; 1 -> 2 when t == 1 and previous == 0 }"
    )
    start = np.tile([0, 1, 9], 50)
    found = rule.forecast(start, 2, previous=start, samples=40).chances.reshape(3, 50, 3)
    assert found[:, :, 0].mean(axis=1) == pytest.approx([0.7, 0, 0.3], abs=0.04)
    assert (found[1, :, 1] == 1).all() and np.isnan(found[:, :, 2]).all()

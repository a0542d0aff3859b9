"""Layers given as options, in the API and on the command line."""

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import cadsl
from cadsl import CadslError
from cadsl.model.cells.ramp import Ramp
from tests.command import cadsl_command

FLOOD = """
states dry, wet
layer height given
rule flood { dry -> wet when height <= t }
init all dry
"""
HEIGHT = np.add.outer(np.arange(12) // 4, np.arange(16) // 4).astype(np.uint8)


@pytest.mark.parametrize("name", ["h.npy", "h.npz", "h.csv", "h.png", "h.tif"])
def test_a_layer_comes_from_any_file_of_frames(name, tmp_path):
    np.save(tmp_path / "h.npy", HEIGHT)
    np.savez(tmp_path / "h.npz", frames=HEIGHT * 0, height=HEIGHT)
    np.savetxt(tmp_path / "h.csv", HEIGHT, "%d", ",")
    for picture in ("h.png", "h.tif"):
        Image.fromarray(HEIGHT).save(tmp_path / picture)
    last = cadsl.parse(FLOOD).run(steps=3, final=True, layers={"height": tmp_path / name})
    assert np.array_equal(last, HEIGHT <= 2)


def test_layers_outlast_other_options_and_guard_their_files(tmp_path):
    np.save(file := tmp_path / "h.npy", HEIGHT)
    text = "param rise = 0\n" + FLOOD.replace("<= t", "<= t + rise")
    flood = cadsl.parse(text, layers={"height": file})
    assert np.array_equal(flood.run(steps=1, final=True, set={"rise": 3}), HEIGHT <= 3)
    with pytest.raises(CadslError, match="input"):
        flood.write(file)


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ({"height": np.zeros((3, 4))}, "`height` is 4x3, but the grid is 16x12"),
        ({"height": np.zeros(4)}, r"`height` has shape \(4,\)"),
        ({"height": np.where(HEIGHT == 1, np.nan, 0)}, "`height` is nan at x = 4, y = 0"),
        ({"height": "absent.npy"}, "absent.npy: for the layer `height`"),
        ({"hight": HEIGHT}, "did you mean `height`"),
        ({}, "--layer height=FILE"),
    ],
)
def test_a_bad_layer_is_named(layers, message):
    with pytest.raises(CadslError, match=message):
        cadsl.parse(FLOOD).run(size="16x12", layers=layers)


SPECS = Path(__file__).parents[2] / "specs"
HEAT = """
layer heat real
layer age in 0..300
grid 12 x 8
colors { heat: white..red }
rule { _ -> heat = heat + x + random(), age = min(age + 1, 300) }
steps 4
"""


@pytest.mark.parametrize("options", [{}, {"final": True}, {"every": 3, "samples": 2}])
def test_an_archive_and_python_hold_the_same_layers(options, tmp_path):
    wator = cadsl.load(SPECS / "wator.ca").replace(size=8, steps=4)
    wator.write(tmp_path / "run.npz", **options)
    held, recorded = np.load(tmp_path / "run.npz"), wator.run_layers(**options)
    assert list(recorded) == ["frames", "age", "energy"]
    for name, array in recorded.items():
        assert np.array_equal(held[name], array)
        assert np.array_equal(wator.run(show=name.replace("frames", "states"), **options), array)


def test_a_spec_without_states_gives_its_layer(tmp_path):
    heat = cadsl.parse(HEAT)
    frames = heat.run(output=tmp_path / "heat.npy")
    assert np.array_equal(np.floor(frames[1]), np.tile(np.arange(12), (8, 1)))
    assert np.array_equal(np.load(tmp_path / "heat.npy"), frames)
    assert np.array_equal(list(heat.frames()), frames)
    assert heat.run(show="age")[:, 0, 0].tolist() == [0, 1, 2, 3, 4]
    heat.write(tmp_path / "heat.csv", final=True)
    assert np.array_equal(np.loadtxt(tmp_path / "heat.csv", "f", delimiter=","), frames[-1])
    with pytest.raises(CadslError, match="`heat` is a layer"):
        heat.write(tmp_path / "heat.rle")


def test_a_film_of_a_layer_has_one_scale_and_a_legend(tmp_path):
    frames = cadsl.parse(HEAT).run(output=tmp_path / "heat.gif", scale=20)
    with Image.open(tmp_path / "heat.gif") as film:
        assert film.height > 8 * 20
        for number, frame in enumerate(frames):
            film.seek(number)
            green = np.asarray(film.convert("RGB"))[:160:20, ::20, 1]
            assert np.abs(green - 255 * (1 - frame / frames.max())).max() < 2


def test_a_start_gives_the_only_layer_or_those_of_an_archive(tmp_path):
    halve = cadsl.parse("layer u real\ngrid 4 x 4\nrule { _ -> u = u / 2 }")
    assert np.array_equal(halve.run(HEIGHT, 1, final=True), HEIGHT / 2)
    assert halve.run(steps=1, layers={"u": np.ones((3, 4, 4))}).shape == (3, 2, 4, 4)
    wator = cadsl.load(SPECS / "wator.ca").replace(size=8, steps=4)
    wator.write(tmp_path / "run.npz")
    again = wator.run_layers(tmp_path / "run.npz", 0, frame=-1, final=True)
    assert np.array_equal(again["age"], np.load(tmp_path / "run.npz")["age"][-1])


@pytest.mark.parametrize("name", ["wator", "gray_scott", "kawasaki", "avalanches"])
def test_a_layered_run_resumes_exactly(name, tmp_path):
    automaton = cadsl.load(SPECS / f"{name}.ca")
    automaton.run(steps=2, samples=2, seed=5, save_state=tmp_path / "state.npz")
    whole = automaton.run_layers(steps=4, samples=2, seed=5, final=True)
    resumed = automaton.run_layers(steps=2, resume=tmp_path / "state.npz", final=True)
    assert all(np.array_equal(resumed[key], whole[key]) for key in whole)


def test_a_saved_state_keeps_given_layers_unless_they_are_given_anew(tmp_path):
    flood, state = cadsl.parse(FLOOD), tmp_path / "state.npz"
    flood.run(steps=1, layers={"height": HEIGHT}, save_state=state)
    assert np.array_equal(flood.run(steps=2, resume=state, final=True), HEIGHT <= 2)
    raised = flood.run(steps=2, resume=state, final=True, layers={"height": HEIGHT * 2})
    assert np.array_equal(raised, HEIGHT <= 1)


def test_a_run_until_stable_ends_with_the_step_that_changes_nothing():
    fading = cadsl.parse("layer u in 0..200\ngrid 4\nrule { _ -> u = max(u - 1, 0) }\ninit u = 150")
    assert fading.run(until="stable")[:, 0].tolist() == [*range(150, -1, -1), 0]
    assert fading.run(until="stable", every=100)[:, 0].tolist() == [150, 50, 0]
    assert fading.run(steps=20, until="stable", final=True)[0] == 130


@pytest.mark.parametrize(
    ("line", "colors"),
    [
        ("colors white..red", ("#ffffff", "#ff8080", "#ff0000")),
        ("colors viridis", ("#440154", "#21918c", "#fde725")),
        ("colors { 0: gray, 1..2: black..blue }", ("#808080", "#000000", "#0000ff")),
    ],
)
def test_a_ramp_colours_states(line, colors):
    assert (
        cadsl.parse(f"states 3\n{line}\nrule {{ 0 -> 1 }}").spec.automaton.states.colors == colors
    )


@pytest.mark.parametrize("name", ["run.png", "run.gif"])
@pytest.mark.parametrize("states", ["5, -1, 2\noutside 9", "250", "256"])
def test_states_on_a_ramp_have_a_legend_and_read_back(states, name, tmp_path):
    automaton = cadsl.parse(f"states {states}\ncolors viridis\nrule {{ _ -> self }}\ngrid 12 x 8")
    frames = automaton.run(steps=1, scale=4, output=tmp_path / name)
    with Image.open(tmp_path / name) as picture:
        bar = np.asarray(picture.convert("RGB"))[8 * 4 + 10, 6:-6]
    assert bar[0].tobytes().hex() == "440154"
    assert bar[-1, 1] > 220
    start = {"frame": 0} if name == "run.gif" else {}
    assert np.array_equal(automaton.run(tmp_path / name, 0, final=True, **start), frames[0])


def test_a_layers_ramp_is_printed():
    heat = cadsl.parse(HEAT.replace("heat: white..red", "heat in -1..2.5: white..red, age: magma"))
    ramps = [layer.ramp for layer in cadsl.parse(heat.source).spec.automaton.layers]
    assert ramps == [Ramp(("#ffffff", "#ff0000"), (-1, 2.5)), Ramp("magma")]


def test_a_rule_on_terrain_is_scored_with_its_exact_chances():
    ignite = cadsl.parse(FLOOD.replace("wet when height <= t", "{wet: height / 8}"))
    ignite = ignite.replace(layers={"height": HEIGHT})
    first, second = ignite.run(steps=1)
    found = ignite.check(np.stack([first, second])).score
    assert found.passed and not found.is_estimated
    assert found.bits == pytest.approx(-np.log2(np.where(second, HEIGHT / 8, 1 - HEIGHT / 8)).sum())
    assert not ignite.check(np.stack([first, HEIGHT == 0]))


def test_moves_are_scored_by_trials():
    tasep = cadsl.load(SPECS / "tasep.ca")
    frames = tasep.run(steps=3, size=2000)
    assert tasep.check(frames)
    assert not tasep.check(frames, set={"p": 0.4})


def test_recorded_layers_are_scored_and_others_carried_or_asked_for(tmp_path):
    spots = cadsl.load(SPECS / "gray_scott.ca")
    spots.write(tmp_path / "run.npz", steps=3)
    assert spots.check(tmp_path / "run.npz")
    assert (
        spots.check(tmp_path / "run.npz", set={"feed": 0.05}).score.first_mismatches[0].layer == "v"
    )
    clock = cadsl.parse("layer n in 0..2\nstates 2\ngrid 8\nrule { _ -> n == 2, n = (n + 1) % 3 }")
    assert clock.check(clock.run(steps=7))
    wator = cadsl.load(SPECS / "wator.ca").replace(size=8, steps=2)
    assert wator.check(wator.run_layers())
    with pytest.raises(CadslError, match="do not tell the layer `age`"):
        wator.check(wator.run())


def test_cells_near_a_hole_are_not_scored():
    spread = cadsl.parse(
        "states 2\ngrid 9\nrule { 0 -> 1 when count(1) > 0 and x > 0 }\ninit single"
    )
    frames = np.ma.masked_array(spread.run(steps=1))
    frames[0, 4] = np.ma.masked
    found = spread.check(frames).score
    assert (found.scored, found.skipped, found.mismatches) == (6, 3, 0)


def test_a_cell_is_explained_by_its_layers_and_chances(capsys):
    ignite = cadsl.parse(FLOOD.replace("wet when height <= t", "{wet: height / 8}"))
    cadsl.show(ignite, cell=(9, 5), layers={"height": HEIGHT})
    assert re.search(r"height += 3.*holds.*a chance of 37.5%", capsys.readouterr().out, re.DOTALL)


def test_frames_of_real_numbers_are_shown_with_a_legend(tmp_path, capsys):
    frames = cadsl.parse(HEAT).run(output=tmp_path / "heat.npz")
    for data in (
        frames,
        cadsl.parse(HEAT).run_layers(),
        tmp_path / "heat.npz",
        f"{tmp_path}/heat.npz:heat",
    ):
        html = cadsl.show(data)._repr_html_()
        assert "image/gif" in html and "<pre" not in html
        assert f"0 [ .:-=+*#%@] {frames.max():.4g}" in capsys.readouterr().out


def test_analysis_of_a_spec_without_states_is_of_its_layers(tmp_path):
    heat = cadsl.parse(HEAT)
    found = heat.analyze(output=[tmp_path / "heat.csv", tmp_path / "heat.svg"])
    assert found.measures["mean_heat"] == pytest.approx(heat.run().mean(axis=(1, 2)))
    assert (tmp_path / "heat.csv").read_text().splitlines()[0] == "step,mean_heat,mean_age"


def test_a_sweep_stores_layers_and_their_means(tmp_path):
    heat = cadsl.parse("param k = 1\n" + HEAT.replace("+ x", "+ k * x"))
    stored = heat.sweep(
        set={"k": [1, 2]}, samples=2, every=2, output=tmp_path / "s.zarr"
    ).to_xarray()
    expected = heat.run(set={"k": 2}, samples=2, every=2)
    assert np.array_equal(stored["heat"].sel(k=2), expected)
    assert stored["mean_heat"].sel(k=2).values == pytest.approx(expected.mean(axis=(1, 2, 3)))
    assert "diagrams" not in stored


def test_check_lists_the_totals_that_it_was_asked_to_prove():
    assert "total(east - west)" in cadsl.load(SPECS / "hpp.ca").check().conserved


def test_what_needs_states_or_an_infinite_grid_is_refused(tmp_path):
    heat = cadsl.parse(HEAT)
    heat.write(tmp_path / "heat.npz")
    with pytest.raises(CadslError, match="no states; analyze their spec"):
        cadsl.analyze(tmp_path / "heat.npz")
    with pytest.raises(CadslError, match="lays states, and this spec has none"):
        heat.run(init="random")
    with pytest.raises(CadslError, match="an infinite grid cannot hold layers"):
        heat.run(boundary="infinite")


def test_the_command_line_gives_saves_and_shows_layers(folder):
    Path("flood.ca").write_text(FLOOD)
    np.save("h.npy", HEIGHT)
    ran = cadsl_command("run flood.ca --layer height=h.npy --until stable -o run.npz")
    assert ran.err == "Step 7 changes nothing.\n"
    assert cadsl_command("check flood.ca --layer height=h.npy --against run.npz").status == 0
    assert "height  0 [" in cadsl_command("show flood.ca --layer height=h.npy --show height").out
    assert "NAME=FILE" in cadsl_command("analyze flood.ca --layer h.npy").err


def test_cells_that_change_together_widen_the_margin():
    pile = cadsl.load(SPECS / "avalanches.ca")
    assert pile.check(pile.run_layers(steps=4, seed=3))

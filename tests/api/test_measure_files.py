"""The tables and plots that `analyze` and `sweep` write."""

import csv

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import cadsl
from tests.command import cadsl_command

COIN = cadsl.parse(
    "states 2\nparam p = 0.5\nparam q = 1\ngrid 64\nrule { _ -> {1: p * q, 0: 1 - p * q} }"
)


@pytest.fixture
def figures(folder, monkeypatch):
    """The figures that are saved, which are left undrawn."""
    saved = []
    monkeypatch.setattr(Figure, "savefig", lambda self, path: (saved.append(self), path.touch()))
    return saved


def test_analyze_writes_a_row_for_each_step_and_a_picture(folder):
    line = "analyze specs/forest_fire.ca --size 24 --steps 9 --every 3 -o fire.csv -o fire.png"
    assert cadsl_command(line).status == 0
    frames = cadsl.load("specs/forest_fire.ca").run(size=24, steps=9, every=3)
    rows = list(csv.DictReader((folder / "fire.csv").read_text().splitlines()))
    assert [row["step"] for row in rows] == ["0", "3", "6", "9"]
    assert [int(row["fires"]) for row in rows] == (frames == 2).sum(axis=(1, 2)).tolist()
    shares = [float(row["density(tree)"]) for row in rows]
    assert shares == pytest.approx((frames == 1).mean(axis=(1, 2)))
    with Image.open("fire.png") as picture:
        assert (np.array(picture.convert("RGB")) == (0x2E, 0x8B, 0x3D)).all(axis=-1).any()


def test_curves_of_frames_are_their_densities_under_a_title_that_stays_text(figures):
    frames = cadsl.rule("B3/S23").run(size=20, steps=5)
    np.save("$\\bad{$.npy", frames)
    cadsl.analyze("$\\bad{$.npy", output="life.svg")
    assert figures[0].axes[0].lines[1].get_ydata() == pytest.approx(frames.mean(axis=(1, 2)))
    assert not figures[0].texts[0].get_parse_math()


def test_one_axis_is_a_curve_in_order(figures):
    done = COIN.sweep(set={"p": [1, 0, 0.5], "q": [1]}, steps=1, final=True, output="coin.png")
    x, y = figures[0].axes[0].lines[0].get_data()
    assert list(x) == [0, 0.5, 1] and list(y) == [0, done.means["density"][2, 0], 1]


def test_two_axes_are_a_phase_diagram_or_a_few_curves(figures):
    options = {"steps": 1, "final": True, "measure": "density", "output": "coin.png"}
    done = COIN.sweep(set={"p": "0..1:0.2", "q": "0..1:0.25"}, **options)
    assert np.array_equal(figures[0].axes[0].collections[0].get_array(), done.means["density"].T)
    done = COIN.sweep(set={"p": [0.5, 1], "q": "0..1:0.25"}, **options)
    panel = figures[1].axes[0]
    assert panel.get_xlabel() == "q"
    assert np.array_equal([line.get_ydata() for line in panel.lines], done.means["density"])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("analyze B3/S23 -o a.zarr", "at most one table"),
        ("analyze start.csv -o start.csv", "also an input"),
        ("analyze B3/S23 --init start.csv -o start.csv", "also an input"),
        ("sweep B3/S23 --steps 100000 -o a.png", "one or two axes"),
    ],
)
def test_an_output_that_cannot_be_is_refused(folder, line, cause):
    (folder / "start.csv").write_text("0,1\n1,0\n")
    assert cause in cadsl_command(line).err

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from typer.testing import CliRunner

import cadsl
from cadsl.cli.main import app
from cadsl.model.spec import Spec
from tests.random_rules import FAMILIES, SWEEPS, random_automaton

SPREAD = """states 2
grid 40 x 40 periodic
param p = 0.3
rule r { 0 -> {1: 1 - (1 - p) ^ count(1)}; 1 -> {0: 0.5} }
"""


@pytest.mark.parametrize("family", [*FAMILIES, *SWEEPS])
def test_every_family_explains_its_own_frames_whatever_the_holes_hide(family):
    rng = np.random.default_rng(list(family.encode()))
    automaton = cadsl.CellularAutomaton.of(Spec(random_automaton(rng, family, dims=1)))
    frames = automaton.run(steps=6, samples=3, size=30)
    whole = automaton.check(frames).score
    assert whole.passed
    assert (whole.scored, whole.skipped) == (90 * (6 - ("previous" in automaton.program.planes)), 0)

    holes = rng.random(frames.shape) < 0.03
    holed = automaton.check(np.ma.array(frames, mask=holes)).score
    assert holed.passed
    assert 0 < holed.scored == whole.scored - holed.skipped < whole.scored


def decided_by_life(frames):
    """How many cells are seen twice, with one outcome for every number of live neighbors."""
    blocks = sliding_window_view(frames[:-1], (3, 3), axis=(1, 2))
    own, after = frames[:-1, 1:-1, 1:-1], frames[1:, 1:-1, 1:-1]
    least = np.nansum(blocks, axis=(3, 4)) - own
    counts = (
        np.minimum(np.arange(9)[:, None, None, None], np.isnan(blocks).sum(axis=(3, 4))) + least
    )
    lives = (counts == 3) | ((counts == 2) & (own == 1))
    return np.count_nonzero((lives == lives[0]).all(axis=0) & ~np.isnan(own + after))


@pytest.mark.parametrize("share", [0.02, 0.5])
def test_a_cell_is_scored_unless_its_holes_could_change_the_outcome(share):
    life = cadsl.rule("B3/S23")
    frames = life.run(steps=4, size=(30, 21)).astype(float)
    frames[np.random.default_rng(0).random(frames.shape) < share] = np.nan
    decided = decided_by_life(np.pad(frames, ((0, 0), (1, 1), (1, 1)), "wrap"))
    for checked in life.check(frames), life.check(np.nan_to_num(frames, nan=7), missing=7):
        assert (checked.score.scored, checked.score.mismatches) == (decided, 0)
        assert checked.score.skipped == 4 * 30 * 21 - decided


def test_a_wide_count_is_scored_where_its_holes_cannot_cross_a_threshold():
    wide = cadsl.rule("R6,C0,M1,S85..169,B85..169,NM")
    frames = wide.run(steps=1, size=40).astype(float)
    frames[0, np.random.default_rng(0).random((40, 40)) < 0.05] = np.nan
    blocks = sliding_window_view(np.pad(frames[0], 6, "wrap"), (13, 13))
    least, holes = np.nansum(blocks, axis=(2, 3)), np.isnan(blocks).sum(axis=(2, 3))
    decided = ((least >= 85) | (least + holes < 85)) & ~np.isnan(frames[0])
    score = wide.check(frames).score
    assert (score.scored, score.mismatches) == (np.count_nonzero(decided), 0)


def test_in_a_step_of_several_phases_a_hole_spoils_all_that_it_reaches():
    twice = cadsl.parse("grid 30; rule r = wolfram 30; step r then r")
    frames = twice.run(steps=2).astype(float)
    frames[1, 0] = np.nan
    assert twice.check(frames).score.skipped == 1 + 5


def test_an_infinite_edge_makes_holes_around_a_crop():
    life = cadsl.rule("B3/S23")
    crop = life.run(steps=5, size=30)[:, 5:15, 5:15]
    assert not life.check(crop)
    score = life.check(crop, boundary="infinite").score
    around = np.pad(crop.astype(float), ((0, 0), (1, 1), (1, 1)), constant_values=np.nan)
    assert (score.scored, score.mismatches) == (decided_by_life(around), 0)


def test_runs_may_be_lists_iterators_or_in_another_order_of_axes():
    life = cadsl.rule("B3/S23")
    frames = life.run(steps=4, size=(6, 5))
    assert life.check(life.frames(steps=4, size=(6, 5))).score.scored == 120
    assert life.check([frames, frames[:2]]).score.scored == 150
    assert life.check(frames.T, axes="xyt").passed
    assert life.check(frames[..., None].astype(">f4")).passed
    masked = [
        np.ma.array(frame ^ 1, mask=True) if t == 4 else frame for t, frame in enumerate(frames)
    ]
    score = life.check(masked).score
    assert (score.scored, score.mismatches) == (90, 0)
    with pytest.raises(cadsl.CadslError, match="1-D, but the automaton is 2-D"):
        life.check(frames, axes="stx")


def test_a_pictures_colors_stand_for_states_of_any_value(tmp_path):
    spins = cadsl.parse("states up = 1, down = -1; grid 40; rule r = wolfram 30; steps 20")
    black = spins.run() == -1
    Image.fromarray(~black).save(tmp_path / "diagram.png")
    assert spins.check(tmp_path / "diagram.png").score.accuracy == 1


def test_chances_are_scored_in_bits_and_wrong_ones_are_caught():
    spread = cadsl.parse(SPREAD)
    frames = spread.run(steps=20)
    before, after = frames[:-1], frames[1:]
    moves = [(dy, dx) for dy in (-1, 0, 1) for dx in (-1, 0, 1) if dy or dx]
    lives = np.where(before, 0.5, 1 - 0.7 ** sum(np.roll(before, m, (1, 2)) for m in moves))
    score = spread.check(frames).score
    assert score.passed
    assert score.bits == pytest.approx(-np.log2(np.where(after, lives, 1 - lives)).sum())
    assert not spread.check(frames, set={"p": 0.2}).score.is_calibrated

    frames[:2] = 0
    frames[1, 3, 4] = 1
    (mismatch,) = spread.check(frames[:2]).score.first_mismatches
    assert (mismatch.step, mismatch.place, mismatch.observed) == (1, (4, 3), 1)


def test_trials_tell_a_wrong_rule_from_rare_orders():
    text = "grid 200 periodic\nrule r = wolfram {}\nupdate random_order"
    frames = cadsl.parse(text.format(90)).run(steps=40)
    assert cadsl.parse(text.format(90)).check(frames)
    assert not cadsl.parse(text.format(110)).check(frames)


def test_the_command_lists_the_first_mismatches(tmp_path):
    frames = cadsl.rule("B3/S23").run(steps=3, size=(12, 9))
    np.save(tmp_path / "right.npy", frames * 255)
    frames[3, 2, 7] ^= 1
    np.save(tmp_path / "wrong.npy", frames)

    def check(name, *more):
        command = ["check", "--rule", "B3/S23", "--against", str(tmp_path / name), *more]
        return CliRunner().invoke(app, command)

    wrong = check("wrong.npy")
    assert wrong.exit_code == 1
    assert "323 of 324 cells match" in wrong.stdout
    assert "frame 3, x = 7, y = 2" in wrong.stdout
    assert "--labels" in check("right.npy").stderr
    assert check("right.npy", "--labels", "0=0,255=1").exit_code == 0


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (np.zeros((5, 5)), r"a 2-D run is \[t, y, x\]"),
        (np.zeros((1, 5, 5)), "no cell can be scored"),
        (np.full((2, 5, 5), np.nan), "every cell is missing"),
        (np.array(["a"]), "holds no frames"),
    ],
)
def test_data_that_cannot_be_scored_is_refused(data, said):
    with pytest.raises(cadsl.CadslError, match=said):
        cadsl.rule("B3/S23").check(data)


def test_mismatches_are_numbered_as_the_frames_of_the_file():
    life = cadsl.rule("B3/S23")
    frames = life.run(steps=6, size=(12, 9), backend="reference")
    frames[6, 2, 7] ^= 1
    (mismatch,) = life.check(against=frames, frames="4..", axes="tyx").score.first_mismatches
    assert (mismatch.step, mismatch.place) == (6, (7, 2))

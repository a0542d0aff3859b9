"""No command loses a file, or goes on from one that is not its own."""

import os
from pathlib import Path

import numpy as np
import pytest

import cadsl
from cadsl import CadslError
from cadsl.scratch import _clear_abandoned, open_scratch
from tests.command import cadsl_command

CASES = Path(__file__).parents[1] / "cases" / "specs"
LIFE = cadsl.rule("B3/S23")
DRIFT = "states 2\nparam p = 0.1\ngrid 40\nrule r { _ -> {cell(1): p} }\n"


@pytest.fixture
def files(folder):
    frames = LIFE.run(steps=4, size=(20, 16))
    (folder / "frames").mkdir()
    for step, frame in enumerate(frames):
        np.save(f"frames/t{step}.npy", frame)
    np.save("data.npy", frames)
    np.savez("data.npz", mine=frames[0])
    np.savetxt("start.csv", frames[0], "%d", ",")
    np.save("elsewhere.npy", frames[-1])
    (folder / "frames/t9.npy").symlink_to("../elsewhere.npy")
    (folder / "soft.npy").symlink_to("data.npy")
    (folder / "loop.npy").symlink_to("loop.npy")
    (folder / "later.npz").symlink_to("state.npz")
    os.link("data.npy", "hard.npy")
    (folder / "task.ca").write_text('discover from "data.npy"')
    (folder / "side.ca").write_text('rule r = "B3/S23"\ninit from "start.csv"')
    (folder / "keep.ca").write_text(DRIFT)
    (folder / "notes").write_text("mine")
    (folder / "folder.npy").mkdir()
    return folder


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("discover frames --cleaned frames/t0.npy", "also an input"),
        ("discover frames/ --probe frames/../frames/t1.npy", "also an input"),
        ("discover frames --cleaned elsewhere.npy", "also an input"),
        ("discover data.npy --cleaned soft.npy", "also an input"),
        ("discover soft.npy --cleaned hard.npy", "also an input"),
        ("discover task.ca --cleaned data.npy", "also an input"),
        ("discover task.ca -o task.ca", "also an input"),
        ("discover data.npy --cleaned new.npy --probe ./new.npy", "same name"),
        ("discover data.npy -o found.ca --cleaned folder.npy", "is a folder"),
        ("discover data.npy -o found.ca --cleaned nowhere/new.npy", "no folder"),
        ("run task.ca --steps 1 -o data.npy", "also an input"),
        ("run side.ca -o start.csv", "also an input"),
        ("run specs/life.ca --init frames --frame 0 -o frames/t2.npy", "also an input"),
        ("run specs/life.ca --init data.npz:mine --save-state data.npz", "also an input"),
        ("run specs/life.ca --init start.csv --previous elsewhere.npy -o frames/t9.npy", "input"),
        ("run specs/life.ca -o state.npz --save-state later.npz", "same name"),
        ("run specs/life.ca --save-state keep.ca", "ends in .npz"),
        ("run specs/life.ca --save-state notes", "ends in .npz"),
        ("run specs/life.ca --save-state data.npy", "ends in .npz"),
        ("run specs/life.ca -o loop.npy", "leads back"),
        ("run specs/life.ca --steps 1000000000000 --final --save-state specs", "holds an input"),
        (f"run specs/life.ca --steps 1000000000000 --save-state {'n' * 300}.npz", "cannot write"),
        ("compile keep.ca -o keep.ca", "also an input"),
        ("compile specs/life.ca --emit savedmodel -o specs", "holds an input"),
        ("sweep side.ca -o start.csv", "also an input"),
    ],
    ids=lambda value: value[:60],
)
def test_a_harmful_output_is_refused_before_any_work(files, line, cause):
    before = {path: path.read_bytes() for path in files.rglob("*") if path.is_file()}
    result = cadsl_command(line)
    assert (result.status, result.out) == (2, "")
    assert cause in result.err
    assert {path: path.read_bytes() for path in files.rglob("*") if path.is_file()} == before


def test_a_new_file_may_join_an_input_folder_and_a_state_may_have_any_free_name(files):
    assert cadsl_command("run specs/life.ca --init frames --frame 0 -o frames/x.npz").status == 0
    assert cadsl_command("run keep.ca --steps 1 --save-state checkpoint").status == 0
    assert cadsl_command("run keep.ca --resume checkpoint --save-state checkpoint").status == 0


def test_only_abandoned_scratch_folders_are_cleared(tmp_path):
    for name in ("abandoned", "foreign"):
        (tmp_path / f".cadsl-{name}").mkdir()
    with open_scratch(tmp_path) as busy:
        (tmp_path / ".cadsl-abandoned/.lock").touch()
        _clear_abandoned.cache_clear()
        LIFE.write(tmp_path / "out.npy", steps=0)
        assert set(tmp_path.glob(".cadsl-*")) == {busy, tmp_path / ".cadsl-foreign"}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("specs/life.ca", "specs/critters.ca"),
        ("specs/life.ca", "--rule B36/S23"),
        ("--rule B3/S23", "--rule B36/S23"),
        ("--rule B36/S23", "specs/life.ca"),
        ("drift.ca", "other_param.ca"),
        ("drift.ca", "other_edge.ca"),
        ("drift.ca --set p=0.5", "other_rule.ca"),
    ],
)
def test_a_state_is_not_resumed_by_another_automaton(folder, first, second):
    (folder / "drift.ca").write_text(DRIFT)
    (folder / "other_param.ca").write_text(DRIFT.replace("0.1", "0.1001"))
    (folder / "other_edge.ca").write_text(DRIFT.replace("40", "40 reflect"))
    (folder / "other_rule.ca").write_text(DRIFT.replace("cell(1)", "cell(-1)"))
    assert cadsl_command(f"run {first} --steps 1 --save-state state.npz").status == 0
    result = cadsl_command(f"run {second} --resume state.npz")
    assert result.status == 2 and "saved by another automaton" in result.err


@pytest.mark.parametrize(
    "options", [{}, {"set": {"p": 0.9}}, {"rule": "wolfram 90"}, {"boundary": "fixed"}]
)
def test_a_state_outlives_edits_that_change_no_cell_and_options_may_change_its_run(folder, options):
    frame = cadsl.parse(DRIFT).run(steps=3, final=True, save_state="state.npz")
    edited = DRIFT.replace("rule r", "rule drift").replace("states 2", "states off, on")
    resumed = cadsl.parse(f"{edited}steps 9\nmeasure m = density").run(
        resume="state.npz", **options
    )
    assert np.array_equal(resumed[0], frame)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('rule r = "B3/S23"\nupdate checkerboard', "make its sides even"),
        ("states 2\ngrid 2d\nupdate margolus\nrule { [a b; c d] -> [d c; b a] }", "sides even"),
        ("states 2\ngrid 2d infinite\nrule { 0 -> {1: 0.1} }", "infinite grid"),
    ],
)
def test_check_refuses_what_run_refuses(text, cause):
    automaton, frames = cadsl.parse(text), LIFE.run(steps=2, size=15)
    for call in (lambda: automaton.run(frames[0], 1), lambda: automaton.check(frames)):
        with pytest.raises(CadslError, match=cause):
            call()


def test_a_counting_column_is_ambiguous_until_an_option_settles_it(folder):
    line = f"run --rule B/S012345678/4 --init {CASES / 'counting-column.csv'} --steps 0 --final"
    assert "ambiguous" in cadsl_command(line).err
    cadsl_command(f"{line} --headers none -o start.npy")
    assert np.load("start.npy").tolist() == [[1, 0, 0], [2, 0, 0], [3, 0, 0]]


def test_show_gives_one_probability_for_each_state():
    shown = cadsl_command(f"show {CASES / 'voter.ca'}").out.partition("outcome")[2]
    # Of 32 neighborhoods, 16 have one or three like neighbors, and 12 have two.
    assert [shown.count(share) for share in ("25%", "75%", "50%")] == [16, 16, 24]


def test_compile_refuses_a_grid_that_run_refuses(folder):
    board = cadsl.parse("states 2; grid 2d; rule { _ -> 1 - self }; update checkerboard")
    with pytest.raises(CadslError, match="make its sides even"):
        board.compile("board.npz", size=(7, 8))

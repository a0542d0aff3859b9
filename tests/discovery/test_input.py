"""Frames in every form that users have them, and the command around the search."""

import json
import shlex
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import cadsl
from cadsl import CadslError
from tests.command import cadsl_command

LIFE = cadsl.rule("B3/S23").run(steps=6, size=(80, 60))
DIAGRAMS = cadsl.rule("wolfram 110").run(steps=20, size=50, samples=5)


def command(*arguments):
    return cadsl_command(shlex.join(map(str, arguments)))


@pytest.mark.parametrize("labels", [(0, 255), (-1, 1), (1.0, 2.0), (False, True), (7, 10**12)])
def test_labels_are_kept(labels):
    frames = np.array(labels)[LIFE]
    found = cadsl.discover(frames)
    assert np.array_equal(cadsl.parse(found.source).run(frames[0], 6), frames)
    assert "- `self`, from" in found.source
    assert np.array_equal(found.predict_proba(frames[0]).argmax(axis=-1), LIFE[1])


def test_a_named_table_keeps_its_labels():
    frames = cadsl.rule("totalistic 777 states 3").run(steps=30, size=100) + 1
    found = cadsl.discover(frames)
    assert "rule found = totalistic 777" in found.source
    assert np.array_equal(cadsl.parse(found.source).run(frames[0], 30), frames)


@pytest.mark.parametrize(
    ("data", "options", "axes", "name"),
    [
        (DIAGRAMS, {}, "stx", "wolfram 110"),
        (DIAGRAMS[:1], {}, "stx", "wolfram 110"),
        (list(DIAGRAMS), {"axes": "tx"}, "stx", "wolfram 110"),
        (DIAGRAMS[0].T, {"axes": "XT"}, "xt", "wolfram 110"),
        (DIAGRAMS[0].tolist(), {}, "tx", "wolfram 110"),
        (list(LIFE), {}, "tyx", "B3/S23"),
        ([LIFE, LIFE[2:]], {}, "tyx", "B3/S23"),
        (LIFE[None], {}, "styx", "B3/S23"),
        (LIFE[..., None], {}, "tyx", "B3/S23"),
        (LIFE.astype(">i4")[:, ::-1], {}, "tyx", "B3/S23"),
        (np.moveaxis(LIFE, 0, -1), {"axes": "yxt"}, "yxt", "B3/S23"),
    ],
)
def test_axes_are_found_or_obeyed(data, options, axes, name):
    found = cadsl.discover(data, **options)
    assert (found.verdict, found.axes, found.name) == ("exact", axes, name)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (LIFE[0, 0], {}, "one frame"),
        (LIFE[:1, :12, :12], {}, "one frame"),
        (LIFE[-1], {"radius": 1}, "one frame.*--axes tx"),
        (LIFE[:1], {"axes": "tyx"}, "one frame"),
        (LIFE + np.linspace(0, 0.5, 80), {}, "continuous"),
        (np.where(LIFE, np.inf, 0), {}, "continuous"),
        (np.arange(3000).reshape(3, 10, 100), {}, "256 states"),
        ([], {}, "no data"),
        (np.array([["a", "b"]]), {}, "no frames"),
        ([LIFE, LIFE[0, 0]], {}, "runs of one automaton"),
        (LIFE, {"axes": "tx"}, "shape"),
        (LIFE, {"axes": "ttx"}, "cannot read the axes"),
        (LIFE, {"outside": 1}, "--missing"),
        (LIFE, {"radius": 0}, "radius"),
        (LIFE, {"radius": 400}, "limit"),
        (LIFE, {"gap": 1.5}, "gap"),
        (LIFE, {"population": "wild"}, "seeded or random"),
        (LIFE, {"output": "frames.npy"}, "ends in .ca"),
        (LIFE, {"cleaned": "frames.txt"}, ".npy or .npz"),
    ],
)
def test_bad_input_is_told_what_to_do(data, options, message):
    with pytest.raises(CadslError, match=message):
        cadsl.discover(data, **options)


def test_threads_agree_and_the_callers_array_is_only_read():
    frames = LIFE.copy()
    frames.flags.writeable = False
    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(lambda _: cadsl.discover(frames).source, range(3)))) == 1


def test_the_command_writes_a_spec_that_runs_at_any_size(tmp_path):
    data, spec = tmp_path / "[red]`a`.npy", tmp_path / "rules.ca"
    np.save(data, LIFE)
    printed = command("discover", data, "-o", spec)
    assert printed.status == 0
    assert all(part in printed.out for part in ("B3/S23", "Decision tree", "Neighborhood"))
    assert cadsl.load(spec).run(steps=1, size="17x9").shape == (2, 9, 17)
    assert "also an input" in command("discover", data, "-o", data).err
    assert np.array_equal(np.load(data), LIFE)


def test_json_is_one_object_and_no_rule_exits_with_1(tmp_path):
    np.save(tmp_path / "life.npy", LIFE)
    np.save(tmp_path / "noise.npy", np.random.default_rng(0).integers(2, size=(20, 30)))
    good, bad = (command("discover", tmp_path / f"{n}.npy", "--json") for n in ("life", "noise"))
    shared = {"noise": 0, "complete": True, "unseen_cases": 0, "doubts": [], "rivals": []}
    exact = {"verdict": "exact", "clauses": 2, "rules": 1}
    none = {"verdict": "no-rule", "clauses": 0, "rules": 0, "neighborhood": []}
    assert json.loads(good.out) == json.loads(good.out) | shared | exact
    assert json.loads(bad.out) == json.loads(bad.out) | shared | none
    assert (good.status, bad.status) == (0, 1)


def test_a_specs_task_lends_its_options_and_its_names(tmp_path):
    np.save(tmp_path / "frames.npy", LIFE)
    task = tmp_path / "task.ca"
    task.write_text('states dead, alive\ndiscover from "frames.npy" { radius 1; axes tyx }')
    assert "dead  -> alive when n == 3" in cadsl.discover(task).source
    assert "B3/S23" in command("run", task).out
    task.write_text('discover from "frames.npy" { raduis 1 }')
    with pytest.raises(CadslError, match=r"task.ca:1.*did you mean `radius`"):
        cadsl.discover(task)


def test_a_picture_is_reduced_to_cells_and_shown(tmp_path):
    pixels = np.pad(np.kron(1 - DIAGRAMS[0], np.ones((5, 5), np.uint8)), 12, constant_values=1)
    Image.fromarray(255 * pixels).save(tmp_path / "diagram.png")
    printed = command("discover", tmp_path / "diagram.png").out
    assert "wolfram 110" in printed and "Cells read from the picture" in printed


def test_a_notebook_shows_the_report():
    assert "Decision tree" in cadsl.discover(LIFE)._repr_html_()

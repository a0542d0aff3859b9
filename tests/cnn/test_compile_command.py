"""`cadsl compile`: names, messages and what it leaves on disk."""

import numpy as np
import pytest
from typer.testing import CliRunner

import cadsl
from cadsl.cli.main import app
from cadsl.model.errors import CadslError
from tests.cnn.rules import EIGHT_RULES


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "specs").mkdir()
    (tmp_path / "specs" / "mixture.ca").write_text(EIGHT_RULES)
    return tmp_path


def compiled(*arguments):
    return CliRunner().invoke(app, ["compile", *arguments], catch_exceptions=False).stdout


@pytest.mark.xdist_group("tensorflow")
def test_the_default_is_a_model_named_after_the_spec(folder):
    printed = compiled("specs/mixture.ca", "--layout", "fused", "--selector", "dense")
    assert (folder / "mixture.keras").is_file()
    assert "8,288" in printed


def test_options_override_the_spec(folder):
    (folder / "shift.ca").write_text("param d = 1\nstates 2\ngrid 8\nrule r { _ -> cell(d) }")
    assert "convolution, 7" in compiled("shift.ca", "--set", "d=3", "-o", "w.npz")
    assert "padding, reflect" in compiled("shift.ca", "--boundary", "reflect", "-o", "w.npz")
    compiled("specs/mixture.ca", "--size", "10", "--seed", "3", "-o", "w.npz")
    allocation = cadsl.parse(EIGHT_RULES).simulation(size="10", seed=3).allocation()
    assert np.array_equal(np.load("w.npz")["selector/kernel"].argmax(1).ravel(), allocation.ravel())


def test_one_step_is_shown_layer_by_layer():
    step = cadsl.rule("wolfram 54").compile(emit="npz", show_step=True).step
    state, code = step["state"][:, 0], step["encoder"][:, 0]
    assert np.array_equal(code, 4 * np.roll(state, 1) + 2 * state + np.roll(state, -1))
    assert np.array_equal(step["one_hot"], np.eye(8)[code])
    assert np.array_equal(step["rule_table"][:, 0], 54 >> code & 1)
    printed = compiled("--rule", "wolfram 54", "--emit", "npz", "--show-step")
    assert " ".join(str(n or "·") for n in code) in printed
    assert "channel 3" in compiled("--rule", "B3/S23", "--emit", "npz", "--show-step")


def test_dsl_is_printed_and_a_golly_rule_written(folder):
    printed = compiled("--rule", "B36/S23", "--emit", "ca")
    assert "->" in printed
    (folder / "high.ca").write_text(printed)
    compiled("high.ca", "--emit", "golly")
    expected = cadsl.rule("B36/S23").run(steps=3, backend="reference")
    assert np.array_equal(
        cadsl.rule("high.rule").run(expected[0], 3, backend="reference"), expected
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--emit", "onnx"], "choose from tf, savedmodel"),
        (["--emit", "tf", "-o", "kept.npz"], r"ends in \.keras"),
        (["-o", "kept.h5"], "extension does not say"),
        (["-o", "specs/mixture.ca"], "also an input"),
        (["-o", "nowhere/m.keras"], "no folder"),
        (["--emit", "savedmodel", "-o", "specs"], "exists"),
        (["--emit", "ca", "--layout", "fused"], "writes no network"),
        (["-o", "kept.npz", "--boundary", "infinite"], "not one convolution"),
    ],
)
def test_bad_options_damage_nothing(arguments, message, folder):
    (folder / "kept.npz").write_text("kept")
    with pytest.raises(CadslError, match=message):
        compiled("specs/mixture.ca", *arguments)
    assert (folder / "kept.npz").read_text() == "kept"
    assert sorted(path.name for path in folder.rglob("*")) == ["kept.npz", "mixture.ca", "specs"]


def test_a_model_that_fails_verification_is_not_written(folder, monkeypatch):
    monkeypatch.setattr("cadsl.cnn.graph.layers.Pointwise.forward", lambda _, hot: hot[..., :1])
    with pytest.raises(CadslError, match="differs from the reference"):
        compiled("--rule", "B3/S23", "-o", "life.npz")
    assert not (folder / "life.npz").exists()

"""The commands that a discovered spec prints do replay its data."""

import re

import numpy as np
import pytest

import cadsl
from tests.command import cadsl_command


def soup(rule=30, update="synchronous"):
    truth = cadsl.parse(f"states 2\ngrid 80\nrule r = wolfram {rule}\nupdate {update}")
    start = np.random.default_rng(0).integers(2, size=80)
    return np.array(truth.run(start, 14, backend="reference"))


CASES = {
    "looks back": (lambda: soup(update="second_order")[3:], ""),
    "some frames": (lambda: soup(57, "checkerboard"), "--frames 4.."),
    "odd half first": (lambda: soup(57, "checkerboard")[1:], ""),
    "lost frame": (lambda: np.delete(soup(57, "checkerboard"), 4, axis=0), ""),
    "paused": (lambda: soup().repeat([3, 2] * 7 + [2], axis=0), ""),
    "lost and repeated": (lambda: soup().repeat([1, 0, 1, 2, 1] * 3, axis=0), ""),
    "labels": (lambda: soup().astype(int) * 255, "--labels 255=0,0=1"),
    "gap": (lambda: soup()[::2], "--gap 2"),
    "holes": (lambda: np.where(np.eye(15, 80), 9, soup()), "--missing 9"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_printed_commands_replay_the_data(case, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make, options = CASES[case]
    np.save("data.npy", frames := make())
    cadsl_command(f"discover data.npy -o found.ca --cleaned CLEAN.npy {options}")
    text = " ".join((tmp_path / "found.ca").read_text().split())
    text = text.replace("SPEC", "found.ca").replace("DATA", "data.npy")
    run, *checks = re.findall(r"`cadsl ((?:run|check) found.ca[^`]*)`", text)
    assert not cadsl_command(f"{run} --backend reference -o run.npy").status
    truth = {"labels": 1 - soup(), "holes": soup()}.get(case, frames)
    if case in ("paused", "lost and repeated"):
        truth = soup()
        assert "--frame 0 --steps 14" in run
    first, replayed = int(re.search(r"--frame (\d+)", run)[1]), np.load("run.npy")
    assert len(replayed) > 7 and np.array_equal(replayed, truth[first : first + len(replayed)])
    assert not any(cadsl_command(f"{check} --backend reference").status for check in checks)

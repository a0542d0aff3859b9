"""Golly's own patterns, run by cadsl and by `bgolly`."""

import re
from pathlib import Path

import pytest

import cadsl
from cadsl.formats.patterns.files import read_pattern
from cadsl.model.errors import CadslError
from tests.formats.support import algorithm, bgolly

STEPS = 50
COLLECTION = Path("/usr/share/golly/Patterns")
REFUSALS = {
    "JvN29|Nobili32|Hutton32": "JvN algorithm",
    ".*:K": "Klein bottle",
    ".*:C": "cross-surface",
    ".*:S": "sphere",
    ".*:T.*[-+]": "shifted torus",
}
"""The rules that may be refused, and what the refusal must name."""


def names(*patterns):
    paths = sorted(path for pattern in patterns for path in COLLECTION.rglob(pattern))
    return [str(path.relative_to(COLLECTION)) for path in paths] or ["absent"]


@pytest.mark.parametrize("name", names("*.rle", "*.lif", "*.mcl", "Life/**/*.rle.gz"))
def test_a_pattern_runs_as_in_golly(golly, tmp_path, name):
    path, rules = golly / "Patterns" / name, golly / "Rules"
    rule = read_pattern(path).rule or "B3/S23"
    for refused, cause in REFUSALS.items():
        if re.match(refused, rule):
            with pytest.raises(CadslError, match=cause):
                cadsl.load(path, rules_dir=rules).simulation().advance(STEPS)
            return
    simulation = cadsl.load(path, rules_dir=rules).simulation()
    simulation.advance(STEPS)
    ours = simulation.pattern().crop()
    theirs = bgolly(path, STEPS, tmp_path / "end.rle", algorithm(rule), rules)
    assert (ours.places, ours.indices) == (theirs.places, theirs.indices)


@pytest.mark.parametrize("name", names("*.mc"))
def test_a_macrocell_file_holds_the_cells_that_golly_finds(golly, tmp_path, name):
    path = golly / "Patterns" / name
    file = read_pattern(path)
    chosen = algorithm(file.rule or "B3/S23").replace("QuickLife", "HashLife")
    assert file.pattern.crop() == bgolly(path, 0, tmp_path / "end.rle", chosen, golly / "Rules")

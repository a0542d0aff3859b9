"""A spec that takes its rule from another spec."""

from pathlib import Path

import numpy as np
import pytest

import cadsl
from cadsl import CadslError

SPECS = Path(__file__).parents[2] / "specs"


@pytest.mark.parametrize("name", ["life", "ising", "forest_fire", "kawasaki", "critters"])
def test_an_import_steps_as_its_spec_does_and_prints(name):
    original = cadsl.load(SPECS / f"{name}.ca").replace(boundary="periodic")
    importer = cadsl.parse(f'rule = import "{name}.ca"', rules_dir=SPECS)
    start = original.run(steps=0, init="random", size=8, final=True)
    expected = original.run(start, 3, seed=1)
    assert np.array_equal(importer.run(start, 3, seed=1), expected)
    assert np.array_equal(cadsl.parse(importer.source).run(start, 3, seed=1), expected)


def test_the_option_rule_takes_a_spec(folder):
    Path("seeds.ca").write_text("states off, on\nrule { off -> on when count(on) == 2; on -> off }")
    Path("pair.rle").write_text("x = 2, y = 1, rule = B3/S23:T8,8\n2o!")
    for subject in (cadsl.load(SPECS / "life.ca"), cadsl.load("pair.rle")):
        assert np.array_equal(
            subject.run(steps=3, rule="seeds.ca"), subject.run(steps=3, rule="B2/S")
        )
    assert np.array_equal(cadsl.rule("seeds.ca").run(steps=3), cadsl.rule("B2/S").run(steps=3))
    Path("own.ca").write_text('import "seeds.ca"\ninit single on')
    assert Path("seeds.ca") in cadsl.load("own.ca").setup.inputs


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ('rule = import "a.ca"', "cycle: a.ca imports b.ca imports a.ca"),
        ('rule = import "c.ca"', "no spec `c.ca`"),
        ("rule p { 0 -> 1 }\nrule q { 1 -> 0 }\nstep p then q", "must have one rule"),
        ("layer u real\nrule { _ -> u = u / 2 }", "needs the layer `u`"),
    ],
)
def test_a_bad_import_is_refused(other, message, folder):
    Path("a.ca").write_text('rule = import "b.ca"')
    Path("b.ca").write_text(other)
    with pytest.raises(CadslError, match=message):
        cadsl.load("a.ca")

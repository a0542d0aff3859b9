"""Running until a step changes nothing, against the frames of a plain run."""

import numpy as np
import pytest

import cadsl
from cadsl.engine.stepper import Stepper

FADE = "states 60\ngrid 12\nrule r { _ -> self - 1 when self > 0 }\n"
SPECS = {
    "plain": (FADE, 1),
    "checkerboard": (FADE + "update checkerboard", 2),
    "random": (FADE + "update async 0.9", 1),
    "memory alone": ("states 60\ngrid 12\nrule r { _ -> previous // 2 }", 2),
    "infinite": (FADE.replace("grid 12", "grid 12 infinite"), 1),
}


@pytest.mark.parametrize("name", SPECS)
def test_a_run_ends_with_its_first_rest(name):
    source, needed = SPECS[name]
    automaton = cadsl.parse(source).replace(seed=3)
    frames = automaton.run(steps=150, backend="reference")
    is_quiet = (frames[1:] == frames[:-1]).all(axis=1)
    last = next(t for t in range(needed, 150) if is_quiet[t - needed : t].all())
    for most, every in ((150, 1), (150, 7), (last, 1), (last - 1, 1), (3, 2)):
        found = automaton.run(steps=most, until="stable", every=every, backend="reference")
        assert np.array_equal(found, frames[: min(most, last + -last % every) + 1 : every])


@pytest.mark.parametrize(
    ("source", "final", "most"),
    [
        ("layer n in 0..200; grid 3; rule { _ -> n = n + 1 when n < 200 }", False, 201),
        ("states 201; grid 3; init single; rule { _ -> self + 1 when self < 200 }", True, 330),
    ],
)
def test_the_run_is_not_simulated_again(source, final, most, monkeypatch):
    taken, step = [], Stepper.__call__

    def count(self, world, steps, record=False):
        taken.append(steps)
        return step(self, world, steps, record)

    monkeypatch.setattr(Stepper, "__call__", count)
    frames = cadsl.parse(source).run(until="stable", final=final, backend="reference")
    assert frames.max() == 200
    assert sum(taken) <= most

"""Rounds in generated code, against rounds of the reference on the same infinite plane."""

import threading
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import cadsl
from cadsl.engine import reference
from cadsl.engine.infinite import packed
from cadsl.engine.native.codegen import memory
from cadsl.engine.native.target import detect_host
from cadsl.engine.simulation import Simulation
from cadsl.model.arrays import FrozenArray
from cadsl.model.spec import ArrayStart
from tests.native.guards import guarded, posix

RULES = {
    "life": 'rule r = "B3/S23"',
    "explosive generations": 'rule r = "345/2/5"',
    "two stages": 'rule a = "B3/S23"\nrule b = "B36/S125"\nstep a then b',
    "as fast as the margin allows": "states 2\nrule r { _ -> (cell(8, -8) + cell(-3, 7)) % 2 }",
    "reach 3": "states 3\nrule r { _ -> (cell(3, 1) + cell(0, -2) * cell(1, 0)) % 3 }",
}


def assert_rounds_agree(rule, stretches):
    automaton = cadsl.parse(f"grid 2d infinite\n{rule}")
    assert packed.make_packed_rounds(automaton.program, detect_host())
    states = len(automaton.program.states)
    soup = np.random.default_rng(0).integers(states, size=(2, 1, 50, 60), dtype=np.uint8)
    spec = replace(automaton.spec, start=ArrayStart(FrozenArray(soup)))
    native, plain = Simulation(spec), Simulation(spec, backend=reference.advance)
    for steps in stretches:
        native.advance(steps)
        plain.advance(steps)
        assert native.box == plain.box
        np.testing.assert_array_equal(native.cells, plain.cells)


@pytest.mark.parametrize("name", RULES)
def test_packed_rounds_agree_with_the_reference(name):
    assert_rounds_agree(RULES[name], (1, 16, 3, 13))


@posix
@pytest.mark.parametrize("at_end", [False, True])
def test_a_pattern_that_outgrows_its_tiles_stays_within_its_buffers(at_end, monkeypatch):
    pools = []

    def zeros(*shape):
        pools.extend([shape] * (len(shape) == 3))
        words = guarded((*shape[:-1], 8 * shape[-1]), at_end).view(np.int64)
        words[:] = 0
        return words

    monkeypatch.setattr(packed, "_SPARE_TILES", 0)
    monkeypatch.setattr(memory, "allocate_zeros", zeros)
    monkeypatch.setattr(memory, "allocate", partial(guarded, at_end=at_end))
    monkeypatch.setattr(memory, "_kept", threading.local())
    assert_rounds_agree(RULES["as fast as the margin allows"], (40,))
    assert len(pools) > 1


def test_a_plane_that_has_settled_takes_any_number_of_steps():
    blinker = cadsl.parse('grid 2d infinite\nrule r = "B3/S23"\ninit rle "3o!"')
    assert blinker.run(steps=10**9 + 1, final=True).shape == (3, 1)

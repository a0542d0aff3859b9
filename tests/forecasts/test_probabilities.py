from dataclasses import replace

import numpy as np
import pytest

import cadsl
from cadsl.engine import reference
from cadsl.engine.native.backend import advance
from cadsl.model.automaton import Update
from cadsl.model.expr import Const
from cadsl.model.program import lower
from cadsl.scoring.probabilities import TRIALS, estimate_probabilities, has_closed_form
from cadsl.scoring.probabilities import predict_probabilities as predict
from tests.random_rules import random_automaton, random_world


@pytest.mark.parametrize("family", ["chance", "async", "outside", "allocated", "labels", "memory"])
def test_closed_forms_agree_with_trials_and_across_back_ends(family):
    rng = np.random.default_rng(list(family.encode()))
    automaton = random_automaton(rng, family, dims=1)
    if not lower(automaton).is_random:
        automaton = replace(automaton, update=Update("async", Const(0.4)))
    world = random_world(rng, automaton)
    assert has_closed_form(automaton)
    chances = predict(automaton, world, advance)
    np.testing.assert_allclose(chances, predict(automaton, world, reference.advance), 1e-6)
    shares = estimate_probabilities(lower(automaton), world, reference.advance)
    assert (abs(shares - chances) <= 6 * np.sqrt(chances * (1 - chances) / TRIALS) + 1e-6).all()


@pytest.mark.parametrize(
    ("lines", "is_closed"),
    [
        ("layer a real; rule r { 0 -> {1: 0.5}, a = random() }", True),
        ("layer a real; rule r { 0 -> {1: a} }; update async 0.5", True),
        ("rule r { 0 -> 1 when random() < 0.5 }", False),
        ("rule r { 1 to 0 -> swap }", False),
        ("rule r { 0 -> {1: 0.5} }; step r then r", False),
        ("rule r { 0 -> {1: 0.5} }; update sequential", False),
    ],
)
def test_a_step_has_a_closed_form_unless_its_draws_depend_on_one_another(lines, is_closed):
    assert has_closed_form(cadsl.parse(f"states 2; grid 8; {lines}").spec.automaton) == is_closed

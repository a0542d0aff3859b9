import numpy as np
import pytest

from cadsl.engine.neighbors import compute_total_over
from cadsl.engine.planes import make_phase_plane
from cadsl.model.core import decision
from cadsl.model.core.evaluate import evaluate
from cadsl.model.core.reduction import expand_counts
from cadsl.model.program import lower
from tests.random_rules import FAMILIES, random_automaton, random_world


@pytest.mark.parametrize("small_table", [decision.SMALL_TABLE, 0], ids=["table", "diagram"])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_decision_gives_the_values_of_its_expressions(family, small_table, monkeypatch):
    monkeypatch.setattr(decision, "SMALL_TABLE", small_table)
    for seed in range(3):
        rng = np.random.default_rng(seed)
        automaton = random_automaton(rng, family, dims=1 + seed % 2)
        program, world = lower(automaton), random_world(rng, automaton)
        around = program.edges, program.states
        phase = make_phase_plane(program, world.cells.shape[1:], world.step)
        planes = {"state": world.cells, "previous": world.previous, "phase": phase}
        expressions = program.stages[0].transitions[0].expressions
        decided = decision.decide(expressions, program.states)
        levels = [
            sum(f * compute_total_over(t, planes[t.plane], *around) for f, t in c.terms) - c.low
            for c in decided.conditions
        ]
        rows = decided.leaves[decided.diagram(*levels)]
        values = evaluate(
            expand_counts(expressions, program.states),
            lambda t, planes=planes, around=around: compute_total_over(t, planes[t.plane], *around),
        )
        for column, expected in enumerate(values):
            assert (rows[..., column] == expected).all()

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from cadsl import CadslError
from cadsl.forecasts import demand
from cadsl.model.states import States


def draw_chances(rng, states, cells):
    """Mostly persistence, with forbidden transitions, very unequal rates, and at times ties."""
    before = rng.integers(states, size=cells)
    rates = 10.0 ** rng.integers(-6, 0, (states, states)) * (rng.random((states, states)) < 0.7)
    pull = rng.random((cells, states)) if rng.random() < 0.6 else rng.integers(3, size=(cells, 1))
    chances = rates[before] * pull
    chances[np.arange(cells), before] = 1
    return (chances / chances.sum(axis=1, keepdims=True)).astype(np.float32).T, before


def test_the_map_is_as_likely_as_the_best_assignment():
    refused = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        states, cells = int(rng.integers(2, 8)), 150
        chances, before = draw_chances(rng, states, cells)
        after = np.where(rng.random(cells) < 0.4, rng.integers(states, size=cells), before)
        named = rng.permutation(states)[: rng.integers(1, states + 1)].tolist()
        wanted = {state: int(np.sum(after == state)) for state in named}
        rest = np.delete(chances, named, axis=0).max(axis=0, initial=0)
        seats = [chances[state] for state in named for _ in range(wanted[state])]
        with np.errstate(divide="ignore"):
            costs = -np.log(np.array(seats + [rest] * (cells - len(seats)), float))
        try:
            least = costs[linear_sum_assignment(costs)].sum()
        except ValueError:
            refused += 1
            with pytest.raises(CadslError, match="demand"):
                demand.meet_demand(chances, wanted, States.numbered(states), seed)
            continue
        found = demand.meet_demand(chances, wanted, States.numbered(states), seed)
        assert {state: np.sum(found == state) for state in named} == wanted
        assert -np.log(chances[found, np.arange(cells)]).sum() == pytest.approx(least, 1e-5)
    assert 0 < refused < 20


def test_cells_of_equal_chance_are_drawn_from_the_whole_map():
    chances = np.tile(np.float32([[0.9], [0.1]]), 40_000)
    found = demand.meet_demand(chances, {1: 4000}, States.numbered(2), 0)
    assert found.sum() == 4000
    assert found.reshape(4, -1).sum(axis=1, dtype=int) == pytest.approx(1000, abs=150)

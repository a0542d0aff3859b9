import numpy as np

import cadsl
from cadsl.engine.native.strategy import Job, Strategy, strategy_for
from cadsl.engine.native.target import detect_host
from cadsl.engine.native.tiles.tiling import choose_tiling
from cadsl.model.expr import SELF, Const, Count, State, apply, lookup
from cadsl.model.neighborhood import Neighborhood
from cadsl.model.rule import Chance, Clause
from tests.native.agreement import program_of

NEIGHBORS = Count((State(1),), Neighborhood("box", 2, 1))


def life_like(seed):
    born, survives = np.random.default_rng(seed).integers(2, size=(2, 9)).tolist()
    new = apply("if", SELF, lookup(survives, NEIGHBORS), lookup(born, NEIGHBORS))
    return Strategy(program_of([Clause(None, new)]), detect_host())


def test_rules_of_a_family_share_a_kernel_for_small_jobs():
    choices = [life_like(seed).choose(Job(64, 64, 100)) for seed in range(20)]
    assert len({choice.design for choice in choices}) == 1
    assert len({choice.data.tobytes() for choice in choices}) == 20


def test_a_swept_probability_needs_no_new_kernel():
    designs = set()
    for p in (0, 0.1, 0.5, 1):
        chance = Chance(((State(1), apply("^", Const(float(p)), NEIGHBORS)),))
        strategy = Strategy(program_of([Clause((0,), chance)]), detect_host())
        designs.add(strategy.choose(Job(64, 64, 100)).design)
    assert len(designs) == 1


def test_a_large_job_gets_a_circuit_at_once():
    assert life_like(0).choose(Job(2048, 2048, 1000)).design.per_byte == 8


def test_many_small_jobs_earn_a_circuit():
    strategy = life_like(0)
    packed = [strategy.choose(Job(256, 256, 100)).design.per_byte == 8 for _ in range(1000)]
    assert not packed[0]
    assert packed[-1]


def test_only_large_jobs_get_threads_and_tiles():
    design = life_like(0).choose(Job(1, 1, 1)).design
    small = choose_tiling(design, (32, 1, 32), 1, 32, False, 8)
    assert (small.cuts, small.threads) == ((1, 1, 1), 1)
    large = choose_tiling(design, (16384, 1, 16384), 1, 1024, False, 8)
    assert large.threads == 8
    assert np.prod(large.cuts) >= 8


def test_a_large_job_on_many_states_leaves_its_table_for_arithmetic():
    aging = apply("if", SELF, apply("%", apply("+", SELF, 1), 250), apply("==", NEIGHBORS, 2))
    strategy = Strategy(program_of([Clause(None, aging)], states=250), detect_host())
    small, large = (strategy.choose(Job(side, side, 1000)).design for side in (8, 4096))
    assert large.step_seconds < small.step_seconds


def test_narrow_rows_count_as_whole_vectors():
    choice = life_like(0).choose(Job(2048, 2048, 1000))
    assert choice.seconds(Job(8, 4096, 10)) > 10 * choice.seconds(Job(4096, 8, 10))


def test_a_run_that_changes_kernels_midway_gives_the_same_cells():
    automaton = cadsl.parse('rule r = "B357/S1358"\ngrid 520 x 9\nupdate second_order')
    native, chooser = automaton.simulation(), strategy_for(automaton.program, detect_host())
    for promised, per_byte in ((1, 1), (10**8, 8)):
        chooser.choose(Job(520, 9, promised))
        assert chooser.choose(Job(520, 9, 25)).design.per_byte == per_byte
        native.advance(25)
    expected = automaton.run(steps=50, final=True, backend="reference")
    np.testing.assert_array_equal(native.cells[0, 0], expected)

"""Jobs that NumPy does sooner than a kernel could be compiled."""

from math import inf

import numpy as np

import cadsl
from cadsl.engine import reference
from cadsl.engine.native.short_jobs import ShortJobs
from cadsl.engine.world import World
from cadsl.model.program import lower
from tests.native.agreement import EVERY_FAMILY, assert_same_world, generator
from tests.random_rules import random_automaton, random_world


def assert_agrees_if_taken(program, world, steps):
    done = ShortJobs(inf).advance(program, world, steps, record=True)
    if done:
        expected, frames = reference.advance(program, world, steps, record=True)
        np.testing.assert_array_equal(done[1], frames, strict=True)
        assert_same_world(done[0], expected)
        assert_same_world(ShortJobs(inf).advance(program, world, steps, record=False)[0], expected)
    return bool(done)


def test_any_job_that_is_taken_equals_the_reference():
    taken = 0
    for family in EVERY_FAMILY:
        for seed in range(12):
            rng = generator(family, seed)
            automaton = random_automaton(rng, family)
            taken += assert_agrees_if_taken(lower(automaton), random_world(rng, automaton), seed)
    assert taken >= 10


def test_mixtures_on_any_edges_and_numbers_of_samples():
    rng = np.random.default_rng(0)
    for edge in ("periodic", "reflect", "fixed 0", "fixed 1"):
        for samples, cells in ((1, 1), (8, 2), (13, 37)):
            rules = (f"rule r{code} = wolfram {code}" for code in rng.permutation(256)[:3])
            automaton = cadsl.parse("; ".join([f"states 2; grid {cells} {edge}", *rules]))
            allocation = rng.integers(3, size=(1, 1, 1, 1, cells), dtype=np.uint8)
            program = automaton.replace(allocation=allocation.ravel()).program
            start = rng.integers(2, size=(samples, 1, 1, cells), dtype=np.uint8)
            assert assert_agrees_if_taken(program, World(start, allocation=allocation), 5)


def test_long_or_repeated_jobs_are_left_to_kernels():
    program, world = cadsl.rule("wolfram 30").program, World(np.ones((4, 1, 1, 32), np.uint8))
    assert ShortJobs().advance(program, world, 10_000, record=False) is None
    jobs = ShortJobs()
    taken = [bool(jobs.advance(program, world, 10, record=False)) for _ in range(10)]
    assert taken[0]
    assert not taken[-1]

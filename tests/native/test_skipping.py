"""Cycles that are jumped, regions that sleep and states counted in place, against plain steps."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import cadsl
from cadsl.analysis.statistics.bits import pack_rows
from cadsl.engine import reference
from cadsl.engine.native.lowering.circuits import build_circuit
from cadsl.engine.native.strategy import choose_quickest, make_choice
from cadsl.engine.native.target import detect_host
from cadsl.engine.native.tiles import skipping
from cadsl.engine.native.tiles.margins import advance_within_margins
from cadsl.engine.native.tiles.patches import divide_into_patches
from cadsl.engine.native.tiles.stepping import advance_tiled, describe_inputs, tap_tiled
from cadsl.engine.world import Tap, World
from cadsl.model.grid import Grid
from cadsl.model.program import lower
from tests.native.agreement import assert_same_world, generator, use_random_tiling
from tests.random_rules import FAMILIES, pick, random_automaton, random_world


def list_choices(program):
    found = (make_choice(program, detect_host(), how) for how in (choose_quickest, build_circuit))
    return [choice for choice in found if choice]


def make_deterministic(rng, family, dims):
    while lower(automaton := random_automaton(rng, family, dims)).is_random:
        pass
    return automaton


@pytest.fixture
def eager(monkeypatch):
    """Even the smallest grids are looked at, and sleep in short calls."""
    monkeypatch.setattr(skipping, "_LOOK_SECONDS", 0)
    monkeypatch.setattr(skipping, "_FEWEST_PATCHES", 1)
    monkeypatch.setattr(skipping, "CALL_SECONDS", 1e-5)


@pytest.mark.parametrize("family", FAMILIES[::2])
def test_states_are_counted_and_packed_in_place(family, monkeypatch):
    rng = generator(family, 11)
    automaton = random_automaton(rng, family)
    program, world = lower(automaton), random_world(rng, automaton)
    later, frames = reference.advance(program, world, 5, record=True)
    indices, frames = np.arange(len(program.states.labels)), frames[:, 1:]
    wanted = {"counts": (frames[..., None] == indices).sum(axis=(2, 3, 4))}
    wanted |= {"bits": pack_rows(frames)} if len(indices) == 2 else {}
    for _ in range(2):
        for choice, reading in product(list_choices(program), wanted):
            tap = Tap(reading, None)
            assert_same_world(tap_tiled(program, *choice, world, 5, tap), later)
            np.testing.assert_array_equal(tap.parts, [wanted[reading]])
        use_random_tiling(monkeypatch, rng)


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize("family", [f for f in FAMILIES if f not in ("chance", "async")])
def test_skipping_agrees_with_the_reference(family, monkeypatch):
    rng = generator(family, 12)
    automaton = make_deterministic(rng, family, pick(rng, (1, 2, 2, 3)))
    program, world = lower(automaton), random_world(rng, automaton)
    steps = int(rng.integers(30, 200))
    wanted, _ = reference.advance(program, world, steps)
    for _ in range(2):
        for choice in list_choices(program):
            assert_same_world(skipping.advance_skipping(program, *choice, world, steps), wanted)
        use_random_tiling(monkeypatch, rng)


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize("family", ["counts", "wide", "allocated", "margolus", "checkerboard"])
@pytest.mark.parametrize("width", [33, 258, 578])
def test_a_disturbance_crosses_sleeping_patches_and_edges(family, width, monkeypatch):
    monkeypatch.setattr(skipping, "_QUIET_SHARE", 0.45)
    rng = generator(family, width)
    automaton = make_deterministic(rng, family, 2)
    size = width + width % 2 * (family != "counts"), 2 * int(rng.integers(8, 36))
    automaton = replace(automaton, grid=Grid(size, automaton.grid.edges))
    program, world = lower(automaton), random_world(rng, automaton)
    cells = np.zeros_like(world.cells[:1])
    cells[..., -3:, -3:], cells[..., :2, 30:33] = world.cells[:1, :, :3, :3], 1
    allocation = None if world.allocation is None else world.allocation[:1, :1].copy()
    world = replace(world, cells=cells, allocation=allocation)
    wanted, _ = reference.advance(program, world, 41)
    for design, data in list_choices(program):
        found = world
        if patches := divide_into_patches(design, describe_inputs(design, world).size):
            while found.step < wanted.step:
                job = program, design, data, found, wanted.step
                found = skipping._advance_while_quiet(*job, patches, 1)
            assert_same_world(found, wanted)


@pytest.mark.parametrize("boundary", ["periodic", "fixed", "reflect"])
@pytest.mark.parametrize("samples", [1, 2])
def test_a_soup_that_settles_has_the_cells_of_plain_steps(boundary, samples):
    program = cadsl.rule("B3/S23").replace(boundary=boundary).program
    cells = np.zeros((samples, 1, 530, 770), np.uint8)
    cells[..., :40, -60:] = np.random.default_rng(1).integers(2, size=(samples, 1, 40, 60))
    for choice in list_choices(program):
        wanted, _ = advance_tiled(program, *choice, World(cells), 3001, record=False)
        assert_same_world(skipping.advance_skipping(program, *choice, World(cells), 3001), wanted)


@pytest.mark.parametrize("size", [(20, 12), (1024, 512)])
def test_a_glider_on_a_torus_is_followed_for_a_trillion_steps(size):
    start = np.zeros(size[::-1], np.uint8)
    start[:3, :3] = [[0, 1, 0], [0, 0, 1], [1, 1, 1]]
    moves = 250_000_000_007
    found = cadsl.rule("B3/S23").run(start, 4 * moves, final=True)
    np.testing.assert_array_equal(found, np.roll(start, moves, axis=(0, 1)))


def test_a_large_busy_grid_jumps_over_its_cycle():
    start = np.random.default_rng(0).integers(3, size=(1500, 1500))
    counter = cadsl.parse("states 3; grid 2d; rule r { _ -> (self + 1) % 3 }")
    np.testing.assert_array_equal(counter.run(start, 10**12, final=True), (start + 1) % 3)


def test_a_long_run_of_a_tiny_ring_is_watched_for_cycles():
    design = list_choices(cadsl.rule("wolfram 222").program)[0].design
    assert skipping.is_worth_watching(design, World(np.zeros((1, 1, 1, 6), np.uint8)), 10**6)


@pytest.mark.parametrize(
    "rule",
    [
        'rule r = "B3/S23"',
        'rule r = "B2/S"',
        'rule r = "23/3/5"',
        'rule r = "B8/S"',
        "states 3\nrule r { _ -> (cell(3, 0) + cell(0, -1)) % 3 }",
        "states 2\nrule r { _ -> cell(-2, 0) }",
    ],
)
def test_a_pattern_is_stepped_only_while_its_margins_shield_it(rule, monkeypatch):
    rng, program = np.random.default_rng(3), cadsl.parse("grid 2d\n" + rule).program
    soup = rng.integers(2, size=(1, 1, 21, 70), dtype=np.uint8)

    def surround(cells, steps):
        return np.pad(cells, [(0, 0), *((steps * reach,) * 2 for reach in program.reach[::-1])])

    for choice in 2 * list_choices(program):
        later = advance_within_margins(program, choice, World(surround(soup, 6)), 6, 20)
        wanted, _ = reference.advance(program, World(surround(soup, 20)), later.step)
        assert 6 <= later.step <= 20
        np.testing.assert_array_equal(surround(later.cells, 14), wanted.cells)
        use_random_tiling(monkeypatch, rng)

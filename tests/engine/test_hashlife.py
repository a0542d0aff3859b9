"""HashLife against the reference back end, across hand-overs, resumes and collections."""

import platform
from dataclasses import replace

import numpy as np
import pytest
from llvmlite import binding as llvm

import cadsl
from cadsl.engine import reference
from cadsl.engine.hashlife import leaves, universe
from cadsl.engine.hashlife.handover import Handover
from cadsl.engine.hashlife.recursion import step_branches
from cadsl.engine.hashlife.tables import intern_keys
from cadsl.engine.native.target import Target, detect_host
from cadsl.engine.simulation import Simulation
from cadsl.model import limits
from cadsl.model.arrays import FrozenArray
from cadsl.model.errors import CadslError, LimitError
from cadsl.model.grid import Edge, Grid
from cadsl.model.program import lower
from cadsl.model.spec import ArrayStart, Spec
from tests.random_rules import random_automaton

PLANE, LINE, LIFE = "grid 2d infinite\n", "grid 1d infinite\n", 'rule life = "B3/S23"\n'
SPECS = {
    "life": PLANE + LIFE,
    "flipping plane": PLANE + 'rule r = "B013/S2"',
    "generations": PLANE + 'rule r = "345/2/5"',
    "many states": PLANE + 'rule r = "23/2/40"',
    "radius 3": PLANE + 'rule r = "R3,C0,M1,S14..23,B12..18,NM"',
    "radius 6": PLANE + 'rule r = "R6,C0,M1,S40..80,B38..60,NM"',
    "far and lopsided": PLANE + "states 2\nrule r { _ -> (cell(9, -2) + cell(-1, 1)) % 2 }",
    "two stages": PLANE + LIFE + 'rule b = "B36/S125"\nstep life then b',
    "second order": PLANE + LIFE + 'rule b = "B2/S"\nstep life then b\nupdate second_order',
    "checkerboard": PLANE + LIFE + "update checkerboard",
    "blocks": PLANE + "states 2\nrule r { [a b; c d] -> [1-d 1-c; 1-b 1-a] }",
    "line": LINE + "rule r = wolfram 30",
    "flipping line": LINE + "rule r = wolfram 73",
    "wide line": LINE + "states 3\nrule r { _ -> (cell(20) + cell(-7) * cell(1)) % 3 }",
    "widest line": LINE + "states 2\nrule r { _ -> (cell(500) + cell(-499)) % 2 }",
    "widest plane": PLANE + "states 2\nrule r { _ -> (cell(32, -31) + cell(0, 1)) % 2 }",
    "second-order line": LINE + "rule r = wolfram 151\nupdate second_order",
}
FAMILIES = "wide", "code", "diagram", "arithmetic", "labels", "cyclic", "phases", "memory"
GUN = (
    'init rle "24bo$22bobo$12b2o6b2o12b2o$11bo3bo4b2o12b2o$2o8bo5bo3b2o$2o8bo3bob2o4bobo$'
    '10bo5bo7bo$11bo3bo$12b2o!"'
)


@pytest.fixture
def turns(monkeypatch):
    """HashLife takes over and hands back when the test says, by setting `turns["hashlife"]`."""
    said = {"hashlife": True}
    monkeypatch.setattr(Handover, "is_time_to_take_over", lambda *_: said["hashlife"])
    monkeypatch.setattr(Handover, "is_time_to_hand_back", lambda *_: not said["hashlife"])
    return said


def start_from_soup(spec, side=21):
    automaton = spec.automaton
    shape = (1, 1, side if automaton.grid.dims == 2 else 1, side + 6)
    soup = np.random.default_rng(0).integers(len(automaton.states), size=shape, dtype=np.uint8)
    return replace(spec, start=ArrayStart(FrozenArray(soup)))


def list_cells(simulation):
    cells = simulation.snapshot().cells
    rows = np.hstack([cells.places, cells.indices])
    return cells.background, rows[np.lexsort(rows.T)].tolist()


def assert_same(one, other):
    assert (one.step, one.box, one.background) == (other.step, other.box, other.background)
    np.testing.assert_array_equal(one.cells, other.cells)
    assert list_cells(one) == list_cells(other)


def assert_turns_agree(spec, turns, stretches):
    native, plain = Simulation(spec), Simulation(spec, backend=reference.advance)
    for steps, turns["hashlife"] in stretches:
        native.advance(steps)
        plain.advance(steps)
        assert_same(native, plain)
    assert native._grid._is_memoising
    resumed = Simulation(spec, resume=native.snapshot())
    resumed.advance(3)
    plain.advance(3)
    assert_same(resumed, plain)


@pytest.mark.parametrize("name", SPECS)
def test_hashlife_agrees_with_the_reference_across_hand_overs(name, turns):
    spec = start_from_soup(cadsl.parse(SPECS[name]).spec)
    reach = max(lower(spec.automaton).reach)
    long = 3 if reach > 5 else 200 if "line" in name else 21
    stretches = [(1, True), (long, True), (1, False), (1 + long // 4, True)]
    assert_turns_agree(spec, turns, stretches)


@pytest.mark.parametrize("seed", range(len(FAMILIES)))
def test_hashlife_agrees_with_the_reference_on_random_rules(seed, turns):
    rng, dims = np.random.default_rng(seed), 1 + seed % 2
    automaton = random_automaton(rng, FAMILIES[seed], dims)
    while lower(automaton).is_random:
        automaton = random_automaton(rng, FAMILIES[seed], dims)
    automaton = replace(automaton, grid=Grid((0,) * dims, (Edge("infinite"),) * dims))
    spec = start_from_soup(Spec(automaton), side=9)
    assert_turns_agree(spec, turns, [(int(rng.integers(9, 20)), True)])


@pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="needs x86-64")
@pytest.mark.parametrize("name", ["life", "many states"])
def test_hashlife_is_right_with_vector_extensions_switched_off(name, turns, monkeypatch):
    target = Target(detect_host().triple, "x86-64", "")
    monkeypatch.setattr(universe, "detect_host", lambda: target)
    assert_turns_agree(start_from_soup(cadsl.parse(SPECS[name]).spec), turns, [(19, True)])


@pytest.mark.parametrize(
    "target",
    [("aarch64-unknown-linux-gnu", "generic", "+neon"), ("x86_64-linux", "x86-64", "+avx512bw")],
)
def test_hashlife_compiles_for_other_processors(target):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target, program = Target(*target), cadsl.parse(SPECS["generations"]).program
    layout, _ = leaves.choose_layout(program, target)
    functions = leaves.step_leaves(layout), step_branches(2), intern_keys(16, 32)
    text = "\n".join(function.text(f"routine{i}") for i, function in enumerate(functions))
    assert b"routine2" in target.object_code(text)


def test_a_small_budget_is_kept_by_collecting_and_changes_no_cell(turns, monkeypatch):
    spec = start_from_soup(cadsl.parse(PLANE + 'rule r = "B34/S34"').spec, side=100)
    monkeypatch.setattr(limits, "HASHLIFE_BYTES", limits.Limit("bytes", budget := 2 << 20))
    sizes, collect = [], universe.Universe._collect
    monkeypatch.setattr(
        universe.Universe, "_collect", lambda self: (sizes.append(self._store.size), collect(self))
    )
    memoised = Simulation(spec)
    memoised.advance(1200)
    assert memoised._grid._is_memoising and len(sizes) > 1 and max(sizes) < 1.5 * budget
    turns["hashlife"] = False
    plain = Simulation(spec)
    plain.advance(1200)
    assert_same(memoised, plain)


def test_a_pattern_that_outgrows_the_budget_goes_on_in_blocks(turns, monkeypatch):
    spec = start_from_soup(cadsl.parse(PLANE + 'rule r = "B2/S"').spec, side=300)
    monkeypatch.setattr(limits, "HASHLIFE_BYTES", limits.Limit("bytes", 600_000))
    memoised = Simulation(spec)
    memoised.advance(500)
    assert memoised._grid._handover._has_memoised and not memoised._grid._is_memoising
    turns["hashlife"] = False
    plain = Simulation(spec)
    plain.advance(500)
    np.testing.assert_array_equal(memoised.cells, plain.cells)


def test_a_run_goes_on_rightly_after_an_interruption_within_a_jump(turns, monkeypatch):
    spec, calls = start_from_soup(cadsl.parse(SPECS["life"]).spec, 200), []
    work = universe.Universe.work

    def interrupt(self, step, steps):
        self._fuel, later = 1024, work(self, step, steps)
        calls.append(later)
        if calls.count(None) == 3:
            calls.append(None)
            raise KeyboardInterrupt
        return later

    monkeypatch.setattr(universe.Universe, "work", interrupt)
    stopped = Simulation(spec)
    with pytest.raises(KeyboardInterrupt):
        stopped.advance(400)
    stopped.advance(400 - stopped.step)
    turns["hashlife"] = False
    plain = Simulation(spec)
    plain.advance(400)
    assert_same(stopped, plain)


def test_a_gun_runs_for_trillions_of_steps_unasked():
    gun = Simulation(cadsl.parse(PLANE + LIFE + GUN).spec)
    gun.advance(30 * 10**11)
    assert gun.make_tree().population == 36 + 5 * 10**11
    with pytest.raises(LimitError, match="live cells"):
        gun.snapshot()


def test_a_glider_far_beyond_the_blocks_is_saved_and_resumed(tmp_path):
    glider = cadsl.parse(PLANE + LIFE + 'init rle "bo$2bo$3o!" at (0, 0)')
    far = glider.run(steps=4 * 10**12, final=True, save_state=tmp_path / "far.npz")
    np.testing.assert_array_equal(far, glider.run(steps=0, final=True))
    glider.write(tmp_path / "end.rle", steps=8, resume=tmp_path / "far.npz")
    assert f"Pos={10**12 + 2},{10**12 + 2}" in (tmp_path / "end.rle").read_text()


def test_rule_90_has_two_cells_after_a_power_of_two():
    line = Simulation(cadsl.parse(LINE + "rule r = wolfram 90\ninit single").spec)
    line.advance(1 << 40)
    assert list_cells(line)[1] == [[0, -(1 << 40), 0, 0, 1], [0, 1 << 40, 0, 0, 1]]


def test_a_background_that_breaks_up_is_still_refused():
    text = PLANE + "states 2\nrule r { [a b; c d] -> [1 b; c d] }\ninit single"
    with pytest.raises(CadslError, match="must stay uniform"):
        cadsl.parse(text).run(steps=10**6, final=True)


def test_hashlife_loses_only_a_share_of_the_job_and_is_tried_less_and_less():
    handover = Handover()
    handover.job = 10**5
    handover.record_size(10**4, guess=1e-6)
    assert handover.is_time_to_take_over()
    handover.record_stretch(0.3, 1000)
    assert not handover.is_time_to_take_over()
    handover.record_stretch(0.1, 1000)
    assert handover.is_time_to_take_over()
    assert not handover.is_time_to_hand_back(jump=1000, seconds=1)
    assert handover.is_time_to_hand_back(jump=1000, seconds=1.5)
    handover.record_hashlife(1.5)
    for _ in range(2):
        handover.record_stretch(0.1, 1000)
    assert not handover.is_time_to_take_over()
    handover.record_stretch(20, 200_000)
    assert handover.is_time_to_take_over()
    handover.record_hashlife(0.1, 50_000)
    assert handover.loss == 0

"""Processors other than the host."""

import platform

import numpy as np
import pytest
from llvmlite import binding as llvm

import cadsl
from cadsl.engine import reference
from cadsl.engine.native.backend import advance_with
from cadsl.engine.native.codegen import jit
from cadsl.engine.native.families import advance_family, list_family_kernels
from cadsl.engine.native.lowering.circuits import build_circuit
from cadsl.engine.native.routines.rounds import run_rounds
from cadsl.engine.native.routines.runner import Slot
from cadsl.engine.native.strategy import make_choice
from cadsl.engine.native.target import Target, detect_host
from cadsl.engine.native.tiles.plan import Extras
from cadsl.engine.native.tiles.stepping import TiledRun, tap_tiled
from cadsl.engine.native.tiles.tiling import WHOLE
from cadsl.engine.world import Tap, World
from cadsl.model.expr import Cell, Count, State, apply
from cadsl.model.neighborhood import Neighborhood, make_offset
from cadsl.model.program import lower
from cadsl.model.rule import Clause
from tests.native.agreement import LOWERINGS, assert_agrees, generator, program_of
from tests.random_rules import random_automaton, random_world

FAMILIES = ("counts", "diagram", "arithmetic", "chance", "margolus", "sequential")
EXTENSIONS = {
    "none": (),
    "ssse3": ("ssse3",),
    "avx2": ("ssse3", "avx2"),
    "avx512": ("ssse3", "avx512bw"),
}
ELF_AARCH64, ELF_X86_64 = 183, 62


def cases(seed):
    """Programs and worlds that between them need every routine."""
    for family in FAMILIES:
        rng = generator(family, seed)
        automaton = random_automaton(rng, family, dims=2)
        yield lower(automaton), random_world(rng, automaton)
    wide = apply("%", Count((State(1),), Neighborhood("box", 2, 9)), 3)
    cells = rng.integers(3, size=(1, 1, 30, 70), dtype=np.uint8)
    yield program_of([Clause(None, wide)], states=3), World(cells)


def use_shortcuts(target):
    """Life by every shortcut. For each, the cells after 9 steps and those that it should give."""
    life = cadsl.rule("B3/S23").program
    cells = np.zeros((1, 1, 40, 600), np.uint8)
    cells[..., :9, -40:] = np.random.default_rng(0).integers(2, size=(9, 40))
    world, ends = World(cells), []
    for design, data in (make_choice(life, target, way) for way in LOWERINGS[::2]):
        job = life, design, data, world, 9
        ends += [tap_tiled(*job, Tap(reading, None)) for reading in ("counts", "bits")]
        account = np.array([1 << 30, 1 << 30, 0, 1 << 30, 0, 0])
        extras = Extras(skips_cycles=True, sleeps=True)
        ends.append(TiledRun(*job, extras, WHOLE, {Slot.ACCOUNT: account}).finish(9))
    table = np.isin(np.arange(18), (5, 6, 7))
    family = cadsl.rule([table], family="outer_totalistic").family
    for kernel in list_family_kernels(family.states, family.index, 18, life.edges, target):
        ends.append(advance_family(kernel, kernel.encode(family.tables), world, 9, False)[0])
    return [end.cells for end in ends], reference.advance(life, world, 9)[0].cells


@pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="needs x86-64")
@pytest.mark.parametrize("name", EXTENSIONS)
def test_kernels_are_right_with_vector_extensions_switched_off(name):
    if not all(map(detect_host().has, EXTENSIONS[name])):
        pytest.skip(f"the host lacks {name}")
    target = Target(detect_host().triple, "x86-64", ",".join(f"+{e}" for e in EXTENSIONS[name]))
    for program, world in cases(len(name)):
        assert_agrees(program, world, 3, target=target)
    ends, wanted = use_shortcuts(target)
    assert all(np.array_equal(end, wanted) for end in ends)


@pytest.mark.parametrize(
    ("triple", "features", "machine", "instruction"),
    [
        ("aarch64-unknown-linux-gnu", "+neon", ELF_AARCH64, "neon.tbl1"),
        ("x86_64-unknown-linux-gnu", "+avx512bw,+avx512vbmi", ELF_X86_64, "pternlog"),
    ],
)
def test_every_routine_compiles_for_others(triple, features, machine, instruction, monkeypatch):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = Target(triple, "generic", features)
    routines = set()
    monkeypatch.setattr(jit, "load", routines.update)
    monkeypatch.setattr(jit.Routine, "call", lambda routine, *_: routines.add(routine))
    for program, world in cases(1):
        for choice in filter(None, (make_choice(program, target, way) for way in LOWERINGS)):
            advance_with(choice, program, world, 1, record=True)
    packed = make_choice(program_of([Clause(None, Cell(make_offset(1, 1)))]), target, build_circuit)
    routines.add(jit.routine(target, run_rounds, packed.design))
    use_shortcuts(target)
    assert {routine.write.__name__ for routine in routines} == {
        *("run_jobs", "run_rounds", "write_sweep", "step_rows", "fill_running_sums"),
        *("copy", "pack", "unpack", "patch", "draw"),
        *("count_states", "store_bits", "skip_cycles", "step_active"),
    }
    text = "\n".join(r.write(*r.options).text(f"routine{i}") for i, r in enumerate(routines))
    assert instruction in text
    assert target.object_code(text)[18] == machine

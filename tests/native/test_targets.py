"""Processors other than the host."""

import platform

import numpy as np
import pytest
from llvmlite import binding as llvm

from cadsl.engine.native.backend import advance_with
from cadsl.engine.native.codegen import jit
from cadsl.engine.native.lowering.circuits import build_circuit
from cadsl.engine.native.routines.rounds import run_rounds
from cadsl.engine.native.strategy import make_choice
from cadsl.engine.native.target import Target, detect_host
from cadsl.engine.world import World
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
ELF_AARCH64 = 183


def cases(seed):
    """Programs and worlds that between them need every routine."""
    for family in FAMILIES:
        rng = generator(family, seed)
        automaton = random_automaton(rng, family, dims=2)
        yield lower(automaton), random_world(rng, automaton)
    wide = apply("%", Count((State(1),), Neighborhood("box", 2, 9)), 3)
    cells = rng.integers(3, size=(1, 1, 30, 70), dtype=np.uint8)
    yield program_of([Clause(None, wide)], states=3), World(cells)


@pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="needs x86-64")
@pytest.mark.parametrize("name", EXTENSIONS)
def test_kernels_are_right_with_vector_extensions_switched_off(name):
    if not all(map(detect_host().has, EXTENSIONS[name])):
        pytest.skip(f"the host lacks {name}")
    target = Target(detect_host().triple, "x86-64", ",".join(f"+{e}" for e in EXTENSIONS[name]))
    for program, world in cases(len(name)):
        assert_agrees(program, world, 3, target=target)


def test_every_routine_compiles_for_aarch64(monkeypatch):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = Target("aarch64-unknown-linux-gnu", "generic", "+neon")
    routines = set()
    monkeypatch.setattr(jit, "load", routines.update)
    monkeypatch.setattr(jit.Routine, "call", lambda routine, *_: routines.add(routine))
    for program, world in cases(1):
        for choice in filter(None, (make_choice(program, target, way) for way in LOWERINGS)):
            advance_with(choice, program, world, 1, record=True)
    packed = make_choice(program_of([Clause(None, Cell(make_offset(1, 1)))]), target, build_circuit)
    routines.add(jit.routine(target, run_rounds, packed.design))
    assert {routine.write.__name__ for routine in routines} == {
        *("run_jobs", "run_rounds", "write_sweep", "step_rows", "fill_running_sums"),
        *("copy", "pack", "unpack", "patch", "draw"),
    }
    text = "\n".join(r.write(*r.options).text(f"routine{i}") for i, r in enumerate(routines))
    assert "neon.tbl1" in text
    assert target.object_code(text)[18] == ELF_AARCH64

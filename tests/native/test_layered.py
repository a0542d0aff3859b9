"""Layered programs in generated code, beside the reference."""

import platform
import signal
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from llvmlite import binding as llvm

import cadsl
from cadsl.engine import reference
from cadsl.engine.native.backend import advance
from cadsl.engine.native.codegen import jit, memory
from cadsl.engine.native.layered import stepping
from cadsl.engine.native.layered.plan import LayeredPlan
from cadsl.engine.native.target import Target, detect_host
from cadsl.engine.simulation import Simulation
from cadsl.engine.world import World
from cadsl.language.reader import parse_spec
from cadsl.model import limits
from cadsl.model.core.evaluate import OPERATIONS, REAL, find_bounds
from cadsl.model.errors import CadslError
from cadsl.model.expr import Const, Read, apply
from cadsl.model.grid import Edge
from cadsl.model.layer import Layer
from cadsl.model.layered.passes import STATE, Assign, Buffer, Procedure
from cadsl.model.program import Program, lower
from cadsl.model.states import States
from tests.native.guards import guarded, posix
from tests.random_layered import (
    REAL_FAMILIES,
    WHOLE_FAMILIES,
    assert_backend_agrees,
    random_layered_spec,
)

FAMILIES = WHOLE_FAMILIES + REAL_FAMILIES
SPECS = Path(__file__).parents[2] / "specs"
GALLERY = (
    "avalanches", "dla", "gray_scott", "kawasaki", "lenia", "prisoners", "schelling", "wator",
    "wildfire",
)  # fmt: skip
UNARY = (
    "neg", "abs", "not", "threshold", "floor", "ceil", "round", "exp", "log", "sqrt", "tanh", "sin",
    "cos", "tan",
)  # fmt: skip
WIDE = """
states a, b
layer u real
layer n in -30..30
grid {grid}
neighborhood ring = {ring} weighted exp(-r / 2)
neighborhood slant = {ring} weighted 3 + dx + sin(r)
rule r {{
  _ -> sum(n over {ring}) % 2, u = mean(u over ring) - mean(u over slant) / 2,
       n = floor(sum(n over slant)) % 30
}}
init u = normal()
init n = floor(60 * random()) - 30
"""


def draw_spec(family, seed):
    return random_layered_spec(np.random.default_rng([seed, FAMILIES.index(family)]), family)


def load_gallery(name):
    return cadsl.load(SPECS / f"{name}.ca").setup.spec


def run(spec, backend, steps, **options):
    simulation = Simulation(spec, backend=backend, **options)
    frames = simulation.record(steps)
    return [frames, *simulation.layers.values()]


def assert_same(found, expected):
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_array_equal(one, other, strict=True)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("seed", range(2))
def test_random_specs_agree_with_the_reference(family, seed):
    spec = draw_spec(family, seed)
    assert_backend_agrees(spec, advance, steps=2)
    if family in WHOLE_FAMILIES:
        later = {"samples": 3, "first_sample": 5}
        assert_same(run(spec, advance, 4, **later), run(spec, reference.advance, 4, **later))


@pytest.mark.parametrize("name", GALLERY)
def test_the_gallery_agrees_with_the_reference(name):
    assert_backend_agrees(load_gallery(name), advance, steps=4, samples=1)


@pytest.mark.parametrize(
    ("grid", "ring"),
    [
        ("700 x 5 periodic, fixed a", "disc 6"),
        ("3 x 9 reflect, periodic", "moore 4"),
        ("5000 fixed b", "radius 20"),
        ("90 periodic", "radius 400"),
        ("9 x 4 x 3 periodic", "moore 2"),
    ],
)
def test_wide_kernels_agree_with_the_reference(grid, ring):
    assert_backend_agrees(parse_spec(WIDE.format(grid=grid, ring=ring)), advance, steps=1)


@pytest.mark.parametrize("edges", ["periodic, reflect", "fixed, periodic"])
def test_the_widest_kernels_agree_and_leave_empty_space_empty(edges):
    spec = parse_spec(
        f"layer u real\ngrid 70 x 9 {edges}\ninit u = (x < 2) * normal()\n"
        "neighborhood k = moore 32 weighted 2 + sin(dx + dy / 3)\n"
        "rule r { _ -> u = mean(u over k) }"
    )
    assert_backend_agrees(spec, advance, steps=1)
    _, layer = run(spec, advance, 1)
    assert layer[..., :34].all() and not layer[..., 34:38].any()


def list_operands(bounds):
    if bounds is None:
        return [0, -0.0, 1, -1, 0.5, -2.5, 3, 7.25, 1e-30, -3e38, 3e38, 709.5, -744, 2**31]
    low, high = bounds
    return [v for v in (low, low + 1, -7, -2, -1, 0, 1, 2, 5, high - 1, high) if low <= v <= high]


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((0, 255), (-128, 127)),
        ((-128, 127), (0, 3)),
        ((0, 60000), (0, 200)),
        ((0, 2**32 - 1), (-9, 9)),
        ((-(2**31), 2**31 - 1), None),
        (None, None),
    ],
)
def test_every_operation_is_the_reference_at_the_ends_of_its_range(left, right):
    a, b = Read("a", left), Read("b", right)
    wild = apply("/", a, b)  # This has NaN and both infinities.
    pairs = [(a, b), (wild, b), (b, wild)] if left is right else [(a, b), (a, Const(4))]
    binary = [op for op in OPERATIONS if op not in (*UNARY, "if")]
    values = [apply(op, *pair) for op in binary for pair in pairs]
    values += [apply(op, one) for op in UNARY for one, _ in pairs] + [apply("if", wild, a, b)]
    bounds = find_bounds(values)
    kinds = {f"@{i}": None if bounds[v] == REAL else bounds[v] for i, v in enumerate(values)}
    buffers = [Buffer(name, kind, (0,)) for name, kind in {STATE: (0, 0), **kinds}.items()]
    layers = [Layer("a", left), Layer("b", right)]
    buffers += [Buffer(layer.name, layer.bounds, (0,), layer) for layer in layers]
    assign = Assign(tuple(zip(kinds, values, strict=True)))
    procedure = Procedure({buffer.name: buffer for buffer in buffers}, (assign,))
    program = Program(States.numbered(2), (Edge(),), (), procedure=procedure)
    grids = np.meshgrid(list_operands(left), list_operands(right))
    given = {
        layer.name: grid.reshape(1, 1, 1, -1).astype(layer.dtype)
        for layer, grid in zip(layers, grids, strict=True)
    }
    world = World(np.zeros(given["a"].shape, np.uint8), layers=given)
    plan = stepping.compile_plan(program, (grids[0].size, 1, 1), detect_host())
    tried = stepping.LayeredRun(plan, world)
    tried.take_steps(1)
    right_planes = cadsl.engine.layered.execution.Execution(program, world).planes
    for name, value in assign.writes:
        found, tolerance = tried.get_plane(name), 0 if kinds[name] else 1e-15
        if plan.storage.buffers[name].bounds == kinds[name]:
            np.testing.assert_allclose(found, right_planes[name], tolerance, err_msg=value.op)


def test_exp_is_right_over_all_that_a_layer_can_hold():
    text = (
        "layer u real\ngrid 4001\nrule r { _ -> u = min(exp(u), 3e38) }\ninit u = (x - 2000) / 2.1"
    )
    (_, found), (_, expected) = (run(parse_spec(text), b, 1) for b in (advance, reference.advance))
    np.testing.assert_allclose(found, expected, rtol=3e-7, atol=2e-38)


def test_a_step_that_overflows_only_in_float32_is_still_taken():
    spec = parse_spec(
        "states a, b\nlayer u real\ngrid 9\ninit u = 1e30 * (x + 1)\n"
        "rule r { _ -> 1 - self, u = u * u * 1e-19 * 1e-19 }"
    )
    found, expected = (run(spec, backend, 2) for backend in (advance, reference.advance))
    assert_same(found, expected)


def test_a_shortcut_keeps_what_an_overflow_does_to_a_probability():
    text = (SPECS / "wildfire.ca").read_text().replace("(100 - y) / 4", "900 * (random() < 0.1)")
    spec = parse_spec(text)
    (kernel, *_), *_ = LayeredPlan(
        lower(spec.automaton), (101, 101, 1), detect_host()
    ).assigns.values()
    assert kernel.shortcut
    assert_same(run(spec, advance, 12, samples=3), run(spec, reference.advance, 12, samples=3))


def test_rules_that_settle_by_chance_leave_resting_samples_alone():
    spec = parse_spec(
        "states a, b\nlayer n in 0..9\ngrid 3\ninit n = 9\n"
        "rule r { _ -> n = n - 1 when n > 0 and n(1) > 0 and random() < 0.4 }\nstep r until stable"
    )
    assert_same(run(spec, advance, 2, samples=20), run(spec, reference.advance, 2, samples=20))


@pytest.mark.parametrize("name", ["lenia", "schelling", "kawasaki"])
def test_threads_and_the_length_of_jobs_change_nothing(name, monkeypatch):
    spec = load_gallery(name)
    monkeypatch.setenv("CADSL_THREADS", "1")
    alone = run(spec, advance, 3, samples=3)
    monkeypatch.setenv("CADSL_THREADS", "3")
    monkeypatch.setattr(stepping, "_WORTH_A_THREAD", 1)
    monkeypatch.setattr(stepping, "LONGEST_JOB", 50_000)
    assert_same(run(spec, advance, 3, samples=3), alone)


@pytest.mark.parametrize(
    "rules",
    [
        "rule r { _ -> u = u * u * 1000 }",
        "rule r { _ -> u = sqrt(4 - u) + u }\nupdate sequential",
        "rule r { _ -> u = 1 - u }\nstep r until stable",
    ],
)
def test_a_run_that_goes_wrong_says_what_the_reference_says(rules, monkeypatch):
    monkeypatch.setattr(limits, "ROUNDS", replace(limits.ROUNDS, most=20))
    spec = parse_spec(f"layer u real\ngrid 11 x 3\ninit u = x * y / 7\n{rules}")
    messages = []
    for backend in (advance, reference.advance):
        with pytest.raises(CadslError, match="step") as caught:
            Simulation(spec, 2, backend=backend).advance(50)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


@posix
@pytest.mark.parametrize("at_end", [False, True])
def test_nothing_is_touched_outside_the_planes(at_end, monkeypatch):
    def get_scratch(size):
        room = guarded(size, at_end)
        return room, memory.get_address(room)

    monkeypatch.setattr(memory, "get_scratch", get_scratch)
    monkeypatch.setattr(memory, "allocate", partial(guarded, at_end=at_end))
    wide = parse_spec(WIDE.format(grid="3 x 9 reflect, periodic", ring="moore 4"))
    for spec in (wide, *(draw_spec(family, 0) for family in FAMILIES), load_gallery("kawasaki")):
        assert_backend_agrees(spec, advance, steps=1)


@posix
@pytest.mark.parametrize("threads", ["1", "2"])
@pytest.mark.slow
def test_an_interruption_ends_a_step_that_would_take_minutes(threads, monkeypatch):
    monkeypatch.setenv("CADSL_THREADS", threads)
    spec = parse_spec(
        "layer n in 0..9\ngrid 1000 x 1000\n"
        "neighborhood k = moore 70 weighted 2 + sin(dx * dy + dx)\n"
        "rule r { _ -> n = floor(sum(n over k)) % 10 }"
    )
    simulation, calls, call = Simulation(spec), [], jit.Routine.call.func

    def interrupt(routine):
        def count(*words):
            calls.append(words)
            if len(calls) == 3:
                signal.raise_signal(signal.SIGINT)
            call(routine)(*words)

        return count

    monkeypatch.setattr(jit.Routine, "call", property(interrupt))
    with pytest.raises(KeyboardInterrupt):
        simulation.advance(1)
    assert len(calls) < 100 and simulation.step == 0


@pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="needs x86-64")
def test_code_is_right_without_vector_extensions():
    backend = partial(stepping.advance_layered, target=Target(detect_host().triple, "x86-64", ""))
    for spec in (draw_spec("reals", 0), load_gallery("lenia"), load_gallery("prisoners")):
        assert_backend_agrees(spec, backend, steps=1)


@pytest.mark.parametrize(
    ("triple", "features"),
    [("aarch64-unknown-linux-gnu", "+neon"), ("x86_64-unknown-linux-gnu", "+avx512bw,+avx512vbmi")],
)
def test_code_compiles_for_other_processors(triple, features):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = Target(triple, "generic", features)
    for name in ("lenia", "prisoners", "kawasaki"):
        plan = LayeredPlan(lower(load_gallery(name).automaton), (64, 64, 1), target)
        texts = (r.write(*r.options).text(f"f{i}") for i, r in enumerate(plan.list_routines()))
        assert target.object_code("\n".join(texts)).startswith(b"\x7fELF")


@pytest.mark.parametrize("grid", ["15 x 14 periodic", "15 x 14 fixed b, reflect"])
def test_a_wide_count_in_a_sweep_sees_the_turns_before_it(grid):
    text = """states a, b, c; grid {}; update random_order; let n = {}
              rule {{ a to b -> swap when n % 3 == 0; _ -> (self + n) % 3 }}"""
    parts = "(-6..6, -6..-1)", "(-6..-1, 0), (1..6, 0)", "(-6..6, 1..6)"
    spelled = parse_spec(text.format(grid, " + ".join(f"count(b in {{{p}}})" for p in parts)))
    wide = parse_spec(text.format(grid, "count(b in moore 6)"))
    assert_same(run(wide, advance, 2), run(spelled, advance, 2))
    assert_same(run(wide, reference.advance, 1), run(spelled, advance, 1))


def test_a_turn_too_long_to_compile_is_refused():
    text = (
        "layer u real; update sequential; rule { _ -> u = best(other.u, -other.u over moore 25) }"
    )
    with pytest.raises(CadslError, match="terms in a cell's turn"):
        Simulation(parse_spec(text))

"""Kernels for families of rules. Their program's outcome is an index, and their tables are data."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from cadsl.engine.native.lowering.circuits import CircuitBuilder, count_depth, has_few_states
from cadsl.engine.native.lowering.graph import Kernel, Ref
from cadsl.engine.native.lowering.lanes import LaneLowering
from cadsl.engine.native.lowering.synthesis import TOGGLE, Wire, convert_to_normal_form
from cadsl.engine.native.target import Target
from cadsl.model.program import Program

Encoder = Callable[[np.ndarray], np.ndarray]
"""From tables `[rule, entry]` to the bytes that a kernel reads for each rule."""

_WIRES = range(2, 11)
"""A palette takes two wires, and each further one doubles the gates."""


def lower_family(program: Program, entries: int, target: Target) -> list[tuple[Kernel, Encoder]]:
    """A kernel in byte lanes, and any circuits."""
    circuits = _list_circuits(program, entries, target) if has_few_states(program) else ()
    return [_lower_in_lanes(program, entries, target), *circuits]


def _lower_in_lanes(program: Program, entries: int, target: Target) -> tuple[Kernel, Encoder]:
    lowering = LaneLowering(program, target)
    index, start = lowering.evaluate(program.stages[0].transitions[0]), len(lowering.graph.data)
    new = lowering.math.look_up(np.zeros(entries), index, 0, len(program.states) - 1)
    kernel, shared = lowering.finish(new)

    def encode(tables: np.ndarray) -> np.ndarray:
        data = np.tile(np.frombuffer(shared, np.uint8), (len(tables), 1))
        data[:, start : start + entries] = tables
        return data

    return kernel, encode


def _list_circuits(
    program: Program, entries: int, target: Target
) -> Iterator[tuple[Kernel, Encoder]]:
    """Circuits for any function of their wires, in algebraic normal form.

    All 16 functions of the last two wires are laid out as a palette. The function is a polynomial
    in the other wires, whose coefficients the data picks from that: two gates for four entries.
    """
    builder = CircuitBuilder(program, program.stages[0], target)
    depth = count_depth(len(program.states))
    for refs, index, _ in builder.list_truth_tables():
        if len(refs) in _WIRES:
            palette, picks = builder.graph.add("palette", 64, *refs[-2:]), 1 << len(refs) - 2
            roots = [_expand(builder, refs[:-2], palette, bit * picks) for bit in range(depth)]
            places = index.clip(0, entries - 1).ravel()
            yield builder.finish(roots), partial(_encode_picks, places, depth, target.vector)


def _expand(builder: CircuitBuilder, refs: list[Ref], palette: Ref, first: int) -> Wire:
    """By Horner's rule, the polynomial whose coefficients start at byte `first` of the data."""
    if not refs:
        return Wire(builder.graph.add("pick", 64, palette, detail=first))
    low = _expand(builder, refs[1:], palette, first)
    change = _expand(builder, refs[1:], palette, first + (1 << len(refs) - 1))
    return builder.gates.gate(TOGGLE, low, change, Wire(refs[0]))


def _encode_picks(places: np.ndarray, depth: int, vector: int, tables: np.ndarray) -> np.ndarray:
    """Each coefficient's place in the palette, in words. `places` are the wires' entries."""
    bits = tables[:, None, places] >> np.arange(depth, dtype=np.uint8)[:, None] & 1
    picks = sum(bits[..., case::4] << case for case in range(4))
    picks = np.ascontiguousarray(picks)
    convert_to_normal_form(picks)
    return picks.reshape(len(tables), -1) * (vector // 8)

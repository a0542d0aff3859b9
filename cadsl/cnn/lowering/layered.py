"""A layered program's network, from its inputs to its outputs."""

import numpy as np

from cadsl.cnn.graph.layers import (
    Input,
    NetworkLayer,
    Position,
    choose_dtype,
    make_lookup,
    make_operation,
    select_channel,
)
from cadsl.cnn.graph.network import sort_layers
from cadsl.cnn.lowering.allocation import share_within_blocks
from cadsl.cnn.lowering.channels import HALF_DRAW, choose_input_dtype, list_streams, name_layers
from cadsl.cnn.lowering.passes import build_passes
from cadsl.model.core.evaluate import REAL
from cadsl.model.expr import TIME, Draw, Expr
from cadsl.model.layered.passes import ALLOCATION, PREVIOUS_STATE, STATE
from cadsl.model.program import Program

Planes = dict[str, NetworkLayer]


def build_value_outputs(program: Program, frames: Planes) -> Planes:
    """The next state values and variable layers, given the indices of `state` and `previous`.

    A spec in which only layers can change has no `state`.
    """
    states = program.states
    if len(states.labels) == 1 and any(not one.is_given for one in name_layers(program).values()):
        frames = {}
    random = Input("random", (), 2 * len(list_streams(program)), is_real=True)
    draws = [_build_draw(random, first) for first in range(0, random.channels, 2)]
    outputs = _build_outputs(program, frames, draws)
    if frames and not states.are_indices:
        outputs["state"] = make_lookup("values", np.array(states.labels), outputs["state"])
    return outputs


def build_index_outputs(program: Program, frames: Planes) -> Planes:
    """The same for the engine, which wants state indices and supplies its own random integers."""
    random = Input("random", (), len(list_streams(program)))
    draws = [select_channel(random, i) for i in range(random.channels)]
    return _build_outputs(program, frames, draws)


def _build_draw(random: NetworkLayer, first: int) -> NetworkLayer:
    """Two channels of numbers from 0 to 1 as one of the engine's random integers."""
    digits = []
    for index in (first, first + 1):
        scaled = make_operation("*", select_channel(random, index), HALF_DRAW, dtype="float64")
        digits.append(
            make_operation("min", make_operation("floor", scaled, dtype="float64"), HALF_DRAW - 1)
        )
    high = make_operation("*", digits[0], HALF_DRAW, dtype="int64")
    return make_operation("+", high, digits[1], dtype="int64")


def _build_outputs(program: Program, frames: Planes, draws: list[NetworkLayer]) -> Planes:
    assert program.procedure is not None
    planes, carried = ({STATE: frames["state"]}, {"state": STATE}) if frames else ({}, {})
    for name, layer in name_layers(program).items():
        planes[layer.name] = Input(name, (), 1, choose_input_dtype(layer), layer.bounds is None)
        if not layer.is_given:
            carried[name] = layer.name
    time = Input("t", (), dtype="int64")
    optional = {ALLOCATION: _build_allocation(program, time)}
    if frames:
        optional[PREVIOUS_STATE] = frames["previous"]
    leaves: dict[Expr, NetworkLayer] = {TIME: time}
    leaves |= zip(map(Draw, list_streams(program)), draws, strict=True)
    after = build_passes(program, planes | optional, leaves)
    outputs = {name: after[plane] for name, plane in carried.items()}
    # A model must use each of its inputs, so one that no rule reads chooses between equals.
    used, first = set(sort_layers(outputs.values())), next(iter(outputs))
    dtype = choose_dtype(program.procedure.buffers[carried[first]].bounds or REAL)
    for plane in (plane for plane in planes.values() if plane not in used):
        outputs[first] = make_operation("if", plane, outputs[first], outputs[first], dtype=dtype)
    return outputs


def _build_allocation(program: Program, time: NetworkLayer) -> NetworkLayer:
    allocation = Input("allocation", ())
    if program.scheme != "margolus":
        return allocation
    positions = (Position("position", (allocation,), -2 - i) for i in range(program.dims))
    sums = (make_operation("+", position, time, dtype="int64") for position in positions)
    is_second = [make_operation("%", total, 2, dtype="int64") for total in sums]
    return share_within_blocks(allocation, is_second, program.edges)

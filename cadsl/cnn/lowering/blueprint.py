"""A program as a network: its input planes, its stages one after another, and its selector."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cadsl.cnn.graph.layers import (
    Input,
    NetworkLayer,
    Rank,
    join,
    make_lookup,
    make_operation,
    select_channel,
)
from cadsl.cnn.graph.network import Network
from cadsl.cnn.lowering.allocation import select_outcome, share_within_blocks
from cadsl.cnn.lowering.arithmetic import build_arithmetic_layers
from cadsl.cnn.lowering.chance import Thresholds, remove_chance
from cadsl.cnn.lowering.design import NetworkDesign
from cadsl.cnn.lowering.encoder import StageInputs, survives_rounding
from cadsl.cnn.lowering.layered import build_index_outputs, build_value_outputs
from cadsl.cnn.lowering.table import build_table_layers
from cadsl.cnn.lowering.tabulation import RuleTable, build_block_table, build_rule_table
from cadsl.model import limits
from cadsl.model.core.reduction import read_cell_index
from cadsl.model.errors import CadslError
from cadsl.model.expr import Expr, Total, apply, walk
from cadsl.model.layered.passes import Repeat
from cadsl.model.neighborhood import CENTRE
from cadsl.model.program import Program
from cadsl.model.states import States


@dataclass(frozen=True, eq=False)
class StagePlan:
    """A stage as an expression for each rule and, if it is small, as one table for all."""

    roots: tuple[Expr, ...]
    table: RuleTable | None
    thresholds: Thresholds | None


class Blueprint(NamedTuple):
    """A network, with the program and the choices that it was made from."""

    program: Program
    design: NetworkDesign
    network: Network


def check_convolutional(program: Program) -> None:
    """Refuse a program whose step is not the same local function of the frame everywhere."""
    if program.is_sweep:
        raise CadslError(
            f"under `update {program.scheme}` each cell waits for the one before, so a step is not "
            "one convolution; use `update checkerboard` or `update async P`, "
            "or run it with `--backend native`"
        )
    for one in program.procedure.passes if program.procedure else ():
        if isinstance(one, Repeat):
            raise CadslError(
                f"`{one.rule} until stable` takes any number of rounds, so a step is not a fixed "
                "stack of layers; drop `until stable` to take a round a step, "
                "or run it with `--backend native`"
            )
    if any(edge.kind == "infinite" for edge in program.edges):
        raise CadslError(
            "an infinite grid grows, so a step is not one convolution; use `--boundary periodic` "
            "or `--boundary fixed` on a grid with room to spare, or run it with `--backend native`"
        )


@lru_cache(maxsize=32)
def plan_stages(program: Program) -> tuple[StagePlan, ...]:
    """A plan for each stage."""
    states, dims, found = program.states, program.dims, []
    for stage in program.stages:
        roots, thresholds = remove_chance(stage)
        roots = [_force_state_read(root, states) for root in roots]
        blocks = build_block_table(roots, states, dims) if program.scheme == "margolus" else None
        found.append(
            StagePlan(tuple(roots), blocks or build_rule_table(roots, states, dims), thresholds)
        )
    return tuple(found)


def list_thresholds(program: Program) -> dict[int, Thresholds]:
    """The thresholds by the number of the stage, in the order of the `random` input's channels."""
    return {
        number: plan.thresholds
        for number, plan in enumerate(plan_stages(program))
        if plan.thresholds
    }


def build_value_network(program: Program, design: NetworkDesign) -> Network:
    """The network that users get: state values in and out, and random numbers from 0 to 1."""
    check_convolutional(program)
    states = program.states
    limits.NETWORK_STATE.check(max(map(abs, states.labels)))
    planes = {name: _build_indices(Input(name, ()), states) for name in ("state", "previous")}
    if program.is_layered:
        return Network(build_value_outputs(program, planes), (None,) * program.dims)
    random = Input("random", (), len(list_thresholds(program)), is_real=True)
    ranks: dict[int, NetworkLayer] = {
        stage: Rank("draw", (select_channel(random, i),), thresholds.cutoffs())
        for i, (stage, thresholds) in enumerate(list_thresholds(program).items())
    }
    labels = np.array(states.labels)
    in_table = plan_stages(program)[-1].table and (design.trainable or survives_rounding(labels))
    if program.scheme == "margolus":
        phase = planes["phase"] = Input("phase", ())
        bits = [
            make_operation("%", make_operation("//", phase, 1 << i), 2) for i in range(program.dims)
        ]
        planes["allocation"] = share_within_blocks(Input("allocation", ()), bits, program.edges)
    output = _build_stages(program, design, planes, ranks, labels if in_table else None)
    if not in_table and not states.are_indices:
        output = make_lookup("values", labels, output)
    shape = (None,) * program.dims if design.allocation is None else design.allocation.shape
    return Network({"state": output}, shape)


def build_index_network(program: Program) -> Network:
    """The same weights for the engine: state indices in and out, and the ranks of its draws."""
    check_convolutional(program)
    planes: dict[str, NetworkLayer] = {name: Input(name, ()) for name in ("state", "previous")}
    if program.is_layered:
        return Network(build_index_outputs(program, planes), (None,) * program.dims)
    random = Input("random", (), len(list_thresholds(program)))
    ranks = {stage: select_channel(random, i) for i, stage in enumerate(list_thresholds(program))}
    output = _build_stages(program, NetworkDesign(), planes, ranks, None)
    return Network({"state": output}, (None,) * program.dims)


def _force_state_read(root: Expr, states: States) -> Expr:
    """An equal expression that reads the frame, since a model must use its `state` input."""
    if any(isinstance(node, Total) and node.plane == "state" for node in walk([root])):
        return root
    return apply("if", read_cell_index(CENTRE, len(states.labels)), root, root)


def _build_indices(values: NetworkLayer, states: States) -> NetworkLayer:
    if states.are_indices:
        return values
    order, ascending = np.argsort(states.labels), np.sort(states.labels)
    midpoints = ((ascending[:-1] + ascending[1:]) / 2).astype(np.float32)
    ranks = Rank("rank", (values,), midpoints)
    return ranks if (np.diff(order) == 1).all() else make_lookup("index", order, ranks)


def _build_stages(
    program: Program,
    design: NetworkDesign,
    planes: dict[str, NetworkLayer],
    ranks: dict[int, NetworkLayer],
    labels: np.ndarray | None,
) -> NetworkLayer:
    """The last stage's output: indices or, if `labels` are given for its table, those."""
    planes = {name: Input(name, ()) for name in ("phase", "allocation")} | planes
    for number, plan in enumerate(plan_stages(program)):
        drawn = {"random": ranks[number]} if plan.thresholds else {}
        inputs = StageInputs(planes | drawn, program.edges, program.states)
        last = number == len(program.stages) - 1
        options = _build_outcomes(plan, inputs, design, labels if last else None)
        chosen = select_outcome(options, design, inputs) if len(plan.roots) > 1 else options
        planes = planes | {"state": chosen}
    return planes["state"]


def _build_outcomes(
    plan: StagePlan, inputs: StageInputs, design: NetworkDesign, labels: np.ndarray | None
) -> NetworkLayer:
    """A layer with each rule's outcome at every cell."""
    if plan.table:
        entries = plan.table.outcomes if labels is None else labels[plan.table.outcomes]
        return build_table_layers(plan.table, entries, inputs, design)
    layers, states, dims = [], inputs.states, len(inputs.edges)
    for root in plan.roots:
        if len(plan.roots) > 1 and (own := build_rule_table([root], states, dims)):
            layers.append(build_table_layers(own, own.outcomes, inputs, design))
        else:
            layers.append(build_arithmetic_layers(root, inputs))
    return join(layers)

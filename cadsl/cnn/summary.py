"""A network described for people: its layers, and what each does to one frame."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from cadsl.cnn.graph import layers as kinds
from cadsl.cnn.graph.network import Network
from cadsl.cnn.lowering.blueprint import Blueprint
from cadsl.cnn.lowering.planes import make_value_inputs
from cadsl.cnn.verification import draw_random_world
from cadsl.model.grid import format_size

_SHOWN_SHAPES = {1: (32,), 2: (6, 8), 3: (3, 6, 8)}


class LayerSummary(NamedTuple):
    """A layer's name in the model, what it is, and its size."""

    name: str
    kind: str
    channels: int
    parameters: int


def summarize_layers(network: Network) -> list[LayerSummary]:
    """The layers that have names in the model, and then a count of its operations."""
    named = [
        LayerSummary(network.names[layer], kind, layer.channels, layer.parameters)
        for layer in network.layers
        if (kind := _describe_kind(layer))
    ]
    operations = (layer for layer in network.layers if isinstance(layer, kinds.Operation))
    counts = Counter("real" if layer.dtype == "float64" else "integer" for layer in operations)
    return [
        *named,
        *(
            LayerSummary("", f"{kind} operations: {n:,}", 1, 0)
            for kind, n in sorted(counts.items())
        ),
    ]


def trace_one_step(blueprint: Blueprint, seed: int) -> dict[str, np.ndarray]:
    """The output `[*grid, channel]` of each named layer on a small random frame, and the result."""
    program, design, network = blueprint
    shown = _SHOWN_SHAPES[program.dims]
    shape = shown if design.allocation is None else design.allocation.shape
    world = draw_random_world(program, design, (1, *shape), seed, evenness=1000)
    outputs: dict[str, np.ndarray] = {}
    results: dict[str, np.ndarray] = {}
    for layer, output in network.activations(make_value_inputs(program, world, network.inputs)):
        if isinstance(layer, kinds.Constant):
            continue
        corner = output[0][tuple(map(slice, shown))].copy()
        if _describe_kind(layer) and not isinstance(layer, kinds.Boundary):
            outputs[network.names[layer]] = corner
        elif layer is network.outputs.get("state") and not program.is_layered:
            outputs["result"] = corner
        if program.is_layered:
            results |= {f"{n}.next": corner for n, last in network.outputs.items() if last is layer}
    return outputs | results


def _describe_kind(layer: kinds.NetworkLayer) -> str | None:
    match layer:
        case kinds.Boundary():
            return f"padding, {', '.join(dict.fromkeys(edge.kind for edge in layer.edges))}"
        case kinds.Convolution():
            return f"convolution, {format_size(layer.kernel.shape[-3::-1])}"
        case kinds.RowLookup():
            return f"look-up, {len(layer.kernel):,} rows"
    return {
        kinds.Input: "input",
        kinds.Rank: "thresholds",
        kinds.GridPool: "global pooling",
        kinds.DistanceTransform: "distances along an axis",
        kinds.OneHot: "one-hot",
        kinds.Pointwise: "pointwise",
        kinds.LocalSelector: "locally connected",
        kinds.DenseSelector: "dense",
        kinds.InputSelector: "product with the allocation",
    }.get(type(layer))

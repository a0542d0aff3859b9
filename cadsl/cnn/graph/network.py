"""A network as plain data: layers in order, with names. Nothing here needs TensorFlow."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from cadsl.cnn.graph.layers import Boundary, Constant, Input, NetworkLayer
from cadsl.engine.neighbors import find_edge_index
from cadsl.model import limits

INPUTS = ("state", "random", "previous", "phase", "allocation")


class Network:
    """The layers that lead to `output`. A side of None in `shape` may be of any length."""

    def __init__(self, output: NetworkLayer, shape: tuple[int | None, ...]) -> None:
        self.output, self.shape = output, shape
        self.layers = _sort_layers(output)
        self.names = _number_layers(self.layers)
        given = {layer.name: layer for layer in self.layers if isinstance(layer, Input)}
        self.inputs = {name: given[name] for name in INPUTS if name in given}
        limits.NETWORK_WEIGHTS.check(self.parameters)

    @property
    def parameters(self) -> int:
        """The number of weights."""
        return sum(layer.parameters for layer in self.layers)

    @property
    def width(self) -> int:
        """The most channels that any layer has."""
        return max(layer.channels for layer in self.layers)

    def activations(
        self, inputs: Mapping[str, np.ndarray]
    ) -> Iterator[tuple[NetworkLayer, np.ndarray]]:
        """Each layer with its output, worked out in NumPy."""
        uses = Counter(source for layer in self.layers for source in layer.inputs)
        outputs: dict[NetworkLayer, np.ndarray] = {}
        for layer in self.layers:
            if isinstance(layer, Input):
                given = inputs[layer.name]
                outputs[layer] = given if layer.name == "random" else given.astype(np.int64)
            else:
                outputs[layer] = layer.forward(*(outputs[source] for source in layer.inputs))
            yield layer, outputs[layer]
            for source in layer.inputs:
                uses[source] -= 1
                if not uses[source]:
                    del outputs[source]

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> np.ndarray:
        """The next frame, worked out in NumPy."""
        return next(output for layer, output in self.activations(inputs) if layer is self.output)

    def save_npz(self, path: Path) -> None:
        """Write each array as `layer/name`, and the list of layers as JSON under `layers`."""
        arrays = {
            f"{self.names[layer]}/{name}": value
            for layer in self.layers
            for name, value in vars(layer).items()
            if isinstance(value, np.ndarray)
        }
        listing = json.dumps([self._described(layer) for layer in self.layers], default=asdict)
        with path.open("wb") as file:
            np.savez_compressed(file, layers=listing, allow_pickle=False, **arrays)

    def _described(self, layer: NetworkLayer) -> dict[str, Any]:
        settings = {field.name: getattr(layer, field.name) for field in fields(layer)}
        if isinstance(layer, Boundary):
            settings["fill"] = [find_edge_index(edge, layer.states) for edge in layer.edges]
            settings["edges"] = [edge.kind for edge in layer.edges]
            del settings["states"]
        return {
            "kind": type(layer).__name__,
            **{key: value for key, value in settings.items() if not isinstance(value, np.ndarray)},
            "name": self.names[layer],
            "inputs": [self.names[source] for source in layer.inputs],
        }


def _sort_layers(output: NetworkLayer) -> list[NetworkLayer]:
    """The layers that `output` depends on, each after its inputs."""
    depths: dict[NetworkLayer, int] = {}
    stack = [output]
    while stack:
        layer = stack[-1]
        if waiting := [source for source in layer.inputs if source not in depths]:
            stack += reversed(waiting)
        else:
            depths[stack.pop()] = 1 + max((depths[source] for source in layer.inputs), default=0)
    limits.NETWORK_LAYERS.check(sum(not isinstance(layer, Constant) for layer in depths))
    limits.NETWORK_DEPTH.check(depths[output])
    return list(depths)


def _number_layers(layers: list[NetworkLayer]) -> dict[NetworkLayer, str]:
    seen: Counter[str] = Counter()
    names = {}
    for layer in layers:
        seen[layer.name] += 1
        names[layer] = layer.name if seen[layer.name] == 1 else f"{layer.name}_{seen[layer.name]}"
    return names

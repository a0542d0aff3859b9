"""A network as plain data: layers in order, with names. Nothing here needs TensorFlow."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from cadsl.cnn.graph.layers import Boundary, Constant, Input, NetworkLayer
from cadsl.model import limits

INPUTS = ("state", "random", "previous", "phase", "allocation", "t")
"""The inputs that are no layer of a cell."""


class Network:
    """The layers that lead to the `outputs`, each of which is the next value of its namesake input.

    A side of None in `shape` may be of any length.
    """

    def __init__(self, outputs: Mapping[str, NetworkLayer], shape: tuple[int | None, ...]) -> None:
        self.outputs, self.shape = dict(outputs), shape
        self.layers = sort_layers(outputs.values())
        given = {layer.name: layer for layer in self.layers if isinstance(layer, Input)}
        self.inputs = {name: given[name] for name in (*INPUTS, *sorted(given)) if name in given}
        self.names = _number_layers([*self.inputs.values(), *self.layers])
        limits.NETWORK_WEIGHTS.check(self.parameters)

    @property
    def carried(self) -> list[str]:
        """The inputs that each step hands to the next."""
        return [name for name in self.inputs if name in self.outputs or name == "previous"]

    @property
    def timed(self) -> list[str]:
        """The other inputs, which follow from the step's number."""
        return [name for name in self.inputs if name not in self.carried]

    def carry(self, inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> dict[str, Any]:
        """The `carried` inputs of the next step, given the inputs and outputs of this one."""
        return {
            name: inputs["state"] if name == "previous" else outputs[name] for name in self.carried
        }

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
                outputs[layer] = layer.forward(inputs[layer.name])
            else:
                outputs[layer] = layer.forward(*(outputs[source] for source in layer.inputs))
            yield layer, outputs[layer]
            for source in layer.inputs:
                uses[source] -= 1
                if not uses[source]:
                    del outputs[source]

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> Any:
        """The outputs, worked out in NumPy, as `unwrap_lone` gives them."""
        wanted = set(self.outputs.values())
        found = {layer: output for layer, output in self.activations(inputs) if layer in wanted}
        return unwrap_lone({name: found[layer] for name, layer in self.outputs.items()})

    def name_outputs(self, result: Any) -> dict[str, Any]:
        """What a model of this network returns, as a dictionary even if that is a lone array."""
        return dict(result) if isinstance(result, Mapping) else dict.fromkeys(self.outputs, result)

    def save_npz(self, path: Path) -> None:
        """Write each array as `layer/name`, and as JSON the `layers` and the `outputs`."""
        arrays = {
            f"{self.names[layer]}/{name}": value
            for layer in self.layers
            for name, value in vars(layer).items()
            if isinstance(value, np.ndarray)
        }
        listing = json.dumps([self._describe(layer) for layer in self.layers], default=asdict)
        outputs = json.dumps({name: self.names[layer] for name, layer in self.outputs.items()})
        with path.open("wb") as file:
            np.savez_compressed(file, layers=listing, outputs=outputs, allow_pickle=False, **arrays)

    def _describe(self, layer: NetworkLayer) -> dict[str, Any]:
        settings = {field.name: getattr(layer, field.name) for field in fields(layer)}
        if isinstance(layer, Boundary):
            settings["edges"] = [edge.kind for edge in layer.edges]
        return {
            "kind": type(layer).__name__,
            **{key: value for key, value in settings.items() if not isinstance(value, np.ndarray)},
            "name": self.names[layer],
            "inputs": [self.names[source] for source in layer.inputs],
        }


def unwrap_lone(planes: Mapping[str, Any]) -> Any:
    """Named planes as a model takes and gives them: a dictionary, or the only one by itself."""
    return dict(planes) if len(planes) > 1 else next(iter(planes.values()))


def sort_layers(outputs: Iterable[NetworkLayer]) -> list[NetworkLayer]:
    """The layers that the outputs depend on, each after its inputs."""
    depths: dict[NetworkLayer, int] = {}
    stack = list(outputs)[::-1]
    while stack:
        layer = stack[-1]
        if waiting := [source for source in layer.inputs if source not in depths]:
            stack += reversed(waiting)
        else:
            depths[stack.pop()] = 1 + max((depths[source] for source in layer.inputs), default=0)
    limits.NETWORK_LAYERS.check(sum(not isinstance(layer, Constant) for layer in depths))
    limits.NETWORK_DEPTH.check(max(depths.values()))
    return list(depths)


def _number_layers(layers: list[NetworkLayer]) -> dict[NetworkLayer, str]:
    """A name of its own for each layer. The first to ask for a name gets it without a number."""
    seen: Counter[str] = Counter()
    owners: dict[str, NetworkLayer] = {}
    for layer in dict.fromkeys(layers):
        name = layer.name
        while name in owners:
            seen[layer.name] += 1
            name = f"{layer.name}_{seen[layer.name] + 1}"
        owners[name] = layer
    return {layer: name for name, layer in owners.items()}

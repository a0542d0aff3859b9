"""A model tried against the reference back end on random frames."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from cadsl.cnn.graph.layers import Boundary
from cadsl.cnn.lowering.blueprint import Blueprint
from cadsl.cnn.lowering.channels import name_layers
from cadsl.cnn.lowering.design import NetworkDesign
from cadsl.cnn.lowering.planes import make_value_inputs
from cadsl.engine import reference
from cadsl.engine.layered.execution import Execution
from cadsl.engine.world import World
from cadsl.model.errors import CadslError
from cadsl.model.grid import pad_shape
from cadsl.model.layer import Layer
from cadsl.model.layered.passes import ALLOCATION, STATE
from cadsl.model.neighborhood import find_reach
from cadsl.model.program import Program

Model = Callable[[dict[str, np.ndarray]], Any]

TOLERANCE = 1e-5
"""How far a real layer may be from the reference's after a step: absolutely plus relatively."""

_SHAPES = {1: (64,), 2: (12, 16), 3: (4, 6, 8)}
_MOST_SAMPLES = 256
_WORK = 1 << 23
"""The numbers that a trial may compute, which keeps it to about a second."""


def verify(model: Model, blueprint: Blueprint) -> int:
    """Refuse a model of the network unless it steps as the reference does. Returns the cells tried.

    Samples differ in their densities, so that the extremes of the rule's counts come up too.
    """
    program, design, network = blueprint
    shape = _SHAPES[program.dims] if design.allocation is None else design.allocation.shape
    reach = find_reach(layer.reach for layer in network.layers if isinstance(layer, Boundary))
    read = prod(side + 2 * r for side, r in zip(shape[::-1], reach, strict=False))
    cost = read * max(network.width, len(network.layers))
    samples = min(_MOST_SAMPLES, max(1, _WORK // cost))
    world = draw_random_world(program, design, (samples, *shape), seed=0, evenness=0.5)
    expected = _step_by_reference(program, world)
    stepped = network.name_outputs(model(make_value_inputs(program, world, network.inputs)))
    for name in network.outputs:
        right, tolerance = expected[name].ravel(), TOLERANCE * network.inputs[name].is_real
        is_near = np.isclose(np.ravel(stepped[name]), right, tolerance, tolerance)
        # Random numbers may lie outside what a rule is meant for, and overflow.
        if wrong := np.count_nonzero(~is_near & np.isfinite(right)):
            raise CadslError(
                f"the model's `{name}` differs from the reference back end on {wrong:,} of "
                f"{right.size:,} cells, so it was not written; this is a fault in cadsl, "
                "not in the spec"
            )
    return world.cells.size


def _step_by_reference(program: Program, world: World) -> dict[str, np.ndarray]:
    """The state values and the layers after a step, by the names of a network's outputs."""
    if not program.is_layered:
        return {"state": program.states.decode(reference.advance(program, world, 1)[0].cells)}
    planes = Execution(program, world).planes
    layers = {name: planes[layer.name] for name, layer in name_layers(program).items()}
    return {"state": program.states.decode(planes[STATE]), **layers}


def draw_random_world(
    program: Program, design: NetworkDesign, shape: tuple[int, ...], seed: int, evenness: float
) -> World:
    """Random planes `[s, *grid]`. The greater `evenness`, the more alike all densities are."""
    rng = np.random.default_rng(seed)
    samples, volume = shape[0], pad_shape(shape[1:])
    labels = len(program.states.labels)
    densities = rng.dirichlet(np.full(labels, evenness), samples)

    def frame() -> np.ndarray:
        return np.array([rng.choice(labels, volume, p=each) for each in densities], np.uint8)

    allocation = None
    if design.allocation is not None:
        allocation = design.allocation.reshape(1, 1, *volume)
    elif program.is_allocated:
        allocation = rng.integers(_count_rules(program), size=(1, samples, *volume), dtype=np.uint8)
        if program.scheme == "margolus":
            z, y, x = np.ix_(*(np.arange(side) & ~1 for side in volume))
            allocation = allocation[:, :, z, y, x]
    previous = frame() if "previous" in program.planes else None
    cells = frame()
    layers = {
        layer.name: _draw_layer(rng, layer, (1 if layer.is_given else samples, *volume))
        for layer in name_layers(program).values()
    }
    return World(cells, seed=seed, previous=previous, allocation=allocation, layers=layers)


def _count_rules(program: Program) -> int:
    if program.procedure and (bounds := program.procedure.buffers[ALLOCATION].bounds):
        return bounds[1] + 1
    return max(len(stage.transitions) for stage in program.stages)


def _draw_layer(rng: np.random.Generator, layer: Layer, shape: tuple[int, ...]) -> np.ndarray:
    """Any whole numbers in the layer's range, or real ones of a size and sign for each sample."""
    if layer.bounds is not None:
        return rng.integers(*layer.bounds, shape, layer.dtype, endpoint=True)
    scales = rng.normal(0.5, 0.5, shape if layer.is_given else (shape[0], 1, 1, 1))
    return (rng.random(shape) * scales).astype(layer.dtype)

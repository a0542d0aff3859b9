"""A model tried against the reference back end on random frames."""

from collections.abc import Callable
from math import prod

import numpy as np

from cadsl.cnn.lowering.blueprint import Blueprint
from cadsl.cnn.lowering.design import NetworkDesign
from cadsl.cnn.lowering.planes import make_value_inputs
from cadsl.engine import reference
from cadsl.engine.world import World
from cadsl.model.errors import CadslError
from cadsl.model.grid import pad_shape
from cadsl.model.program import Program

Model = Callable[[dict[str, np.ndarray]], np.ndarray]

_SHAPES = {1: (64,), 2: (12, 16), 3: (4, 6, 8)}
_MOST_SAMPLES = 256
_WORK = 1 << 23


def verify(model: Model, blueprint: Blueprint) -> int:
    """Refuse a model of the network unless it steps as the reference does. Returns the cells tried.

    Samples differ in their densities, so that the extremes of the rule's counts come up too.
    """
    program, design, network = blueprint
    shape = _SHAPES[program.dims] if design.allocation is None else design.allocation.shape
    read = prod(side + 2 * r for side, r in zip(shape[::-1], program.reach, strict=False))
    cost = read * max(network.width, len(network.layers))
    samples = min(_MOST_SAMPLES, max(1, _WORK // cost))
    world = draw_random_world(program, design, (samples, *shape), seed=0, evenness=0.5)
    expected = program.states.decode(reference.advance(program, world, 1)[0].cells)
    stepped = np.asarray(model(make_value_inputs(program, world, network.inputs)))
    if wrong := np.count_nonzero(stepped.ravel() != expected.ravel()):
        raise CadslError(
            f"the model differs from the reference back end on {wrong:,} of {expected.size:,} "
            "cells, so it was not written; this is a fault in cadsl, not in the spec"
        )
    return expected.size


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
        rules = max(len(stage.transitions) for stage in program.stages)
        allocation = rng.integers(rules, size=(1, samples, *volume), dtype=np.uint8)
    previous = frame() if "previous" in program.planes else None
    return World(frame(), seed=seed, previous=previous, allocation=allocation)

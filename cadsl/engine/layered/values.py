"""A run's layers: their values at the start, and measures that read them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from cadsl.engine.layered.execution import Execution
from cadsl.engine.world import World, select_for_samples
from cadsl.model.automaton import Automaton
from cadsl.model.errors import CadslError, blame
from cadsl.model.expr import Aggregate, Expr
from cadsl.model.grid import format_size
from cadsl.model.layer import Layer
from cadsl.model.layered.lowering import lower_measures, lower_start
from cadsl.model.layered.passes import Procedure
from cadsl.model.program import Program


def collect_given_layers(automaton: Automaton, volume: tuple[int, ...]) -> dict[str, np.ndarray]:
    """The given layers as `World.layers` holds them, for a grid of `volume` (z, y, x)."""
    given = (layer for layer in automaton.layers if layer.is_given)
    return {layer.name: _check_values(layer, volume, automaton) for layer in given}


def make_start_layers(automaton: Automaton, world: World) -> dict[str, np.ndarray]:
    """The variable layers at the start, for a world that has only its cells so far."""
    shape, places, variables = world.cells.shape, world.resolve_places(), {}
    for layer in automaton.variable_layers:
        if layer.values is None:
            least = layer.bounds[0] if layer.bounds else 0
            variables[layer.name] = np.full(shape, least, layer.dtype)
        else:
            values = _check_values(layer, shape[1:], automaton)
            with blame(layer.location):
                variables[layer.name] = select_for_samples(
                    values, places, f"the layer `{layer.name}`"
                )
    computed = [layer for layer in automaton.layers if layer.initial is not None]
    if computed:
        layers = collect_given_layers(automaton, shape[1:]) | variables
        world = replace(world, previous=world.cells, layers=layers)
        planes = execute_procedure(automaton, lower_start(automaton), world)
        variables |= {
            one.name: one.encode(planes[one.name], automaton.grid.dims) for one in computed
        }
    return variables


def measure_world(automaton: Automaton, measures: Sequence[Expr], world: World) -> list[np.ndarray]:
    """Each measure's value for each sample. The world needs `previous` only if one reads it."""
    found = {one: _reduce_layer(automaton, one, world) for one in measures}
    if others := tuple(one for one, values in found.items() if values is None):
        planes = compute_expressions(automaton, others, world)
        found |= {one: plane[:, 0, 0, 0] for one, plane in zip(others, planes, strict=True)}
    return [np.asarray(found[one]) for one in measures]


def _reduce_layer(automaton: Automaton, measure: Expr, world: World) -> np.ndarray | None:
    """The mean or total of a variable layer as it is stored, without the passes' wide copies."""
    if not isinstance(measure, Aggregate) or automaton.states.outside is not None:
        return None
    for layer in automaton.variable_layers:
        if measure.body is layer.read and measure.op in ("mean", "total"):
            values = world.layers[layer.name]
            totals = values.sum(axis=(1, 2, 3), dtype=np.int64 if layer.bounds else np.float64)
            return totals / values[0].size if measure.op == "mean" else totals
    return None


_lower_measures = lru_cache(maxsize=16)(lower_measures)


def compute_expressions(
    automaton: Automaton, exprs: Sequence[Expr], world: World
) -> list[np.ndarray]:
    """Each expression at every cell of a world, as `[s, z, y, x]`."""
    procedure, names = _lower_measures(automaton, tuple(exprs))
    planes = execute_procedure(automaton, procedure, world)
    return [planes[name] for name in names]


def execute_procedure(
    automaton: Automaton, procedure: Procedure, world: World
) -> dict[str, np.ndarray]:
    """All planes, once the reference has taken a procedure's passes on a world."""
    program = Program(automaton.states, automaton.grid.edges, (), procedure=procedure)
    return Execution(program, world).planes


def _check_values(layer: Layer, volume: tuple[int, ...], automaton: Automaton) -> np.ndarray:
    if layer.values is None:
        message = (
            f"the layer `{layer.name}` has no values; give them with --layer {layer.name}=FILE"
        )
        raise CadslError(message, layer.location)
    values, dims = layer.values.array, automaton.grid.dims
    if values.shape[1:] != volume:
        fitting = (
            it for it in automaton.layers if it.values and it.values.array.shape[1:] == volume
        )
        like = next((f", like the layer `{it.name}`" for it in fitting), "")
        raise CadslError(
            f"the layer `{layer.name}` is {format_size(values.shape[::-1][:dims])}, "
            f"but the grid is {format_size(volume[::-1][:dims])}{like}",
            layer.location,
        )
    return values

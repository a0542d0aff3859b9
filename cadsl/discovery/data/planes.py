"""Any expression of the language at every update of a span, as the engine computes it."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from cadsl.discovery.budget import check_time
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.data.windows import StepSpan
from cadsl.engine.layered.values import collect_given_layers, compute_expressions
from cadsl.engine.world import World
from cadsl.model.automaton import Automaton
from cadsl.model.expr import PREVIOUS, TIME, Expr, Read, walk
from cadsl.model.layer import Layer

LayerValues = Mapping[str, np.ndarray]
"""Variable layers by name, in the shape of a run's cells."""


def list_layers_read(observations: Observations, exprs: Sequence[Expr]) -> tuple[Layer, ...]:
    """The given layers that some expressions read."""
    names = {node.plane for node in walk(exprs) if isinstance(node, Read)}
    return tuple(layer for layer in observations.layers if layer.name in names)


def compute_planes(
    observations: Observations, span: StepSpan, exprs: Sequence[Expr]
) -> list[np.ndarray]:
    """Each expression, over the data's labels, in the frames that a span leaves: `[s, t, z, y, x]`.

    Unknown edges are taken as `Observations.grid` has them, and holes hold the first state.
    """
    layers = list_layers_read(observations, exprs)
    automaton = Automaton(observations.states, observations.grid, (), layers=layers)
    return map_worlds(partial(compute_expressions, automaton, exprs), span, automaton, exprs)


def map_worlds(
    compute: Callable[[World], Sequence[np.ndarray]],
    span: StepSpan,
    automaton: Automaton,
    exprs: Sequence[Expr],
    variables: LayerValues | None = None,
) -> list[np.ndarray]:
    """The arrays `[s, ...]` that a function gives for each frame of a span, as `[s, t, ...]`.

    The frames go in one batch, unless the time matters to the expressions or their layers.
    """
    run, nodes = span.run, walk(exprs)
    given = collect_given_layers(automaton, run.cells.shape[2:])
    times = np.arange(span.times.start, span.times.stop)
    is_timed = TIME in nodes or any(len(values) > 1 for values in given.values())
    samples, parts = len(run.cells[span.samples]), []
    for batch in times[:, None] if is_timed else [times]:
        check_time()
        cells, previous = (
            _take_frames(run.cells[span.samples], at) for at in (batch, (batch - 1).clip(0))
        )
        layers = given | {
            name: _take_frames(values[span.samples], batch)
            for name, values in (variables or {}).items()
        }
        step = run.origin[0] + int(batch[0])
        world = World(cells, step, 0, previous if PREVIOUS in nodes else None, layers=layers)
        parts.append([it.reshape(samples, len(batch), *it.shape[1:]) for it in compute(world)])
    return [np.concatenate(it, axis=1) if it[1:] else it[0] for it in zip(*parts, strict=True)]


def _take_frames(frames: np.ndarray, times: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(frames[:, times]).reshape(-1, *frames.shape[2:])

"""Any expression of the language at every update of a span, as the engine computes it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from math import prod

import numpy as np

from cadsl.discovery.budget import check_time
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.data.windows import StepSpan
from cadsl.engine.layered.values import collect_given_layers, compute_expressions
from cadsl.engine.world import World
from cadsl.model.automaton import Automaton
from cadsl.model.expr import PREVIOUS, TIME, Expr, Read, walk
from cadsl.model.layer import Layer
from cadsl.model.rule import Rule

LayerValues = Mapping[str, np.ndarray]
"""Variable layers by name, in the shape of a run's cells."""

_PLANES_AT_ONCE = 1 << 23
"""The values of expressions that are computed together, which bounds their memory."""


def make_automaton(
    observations: Observations,
    rules: Sequence[Rule],
    variables: Iterable[Layer] = (),
    exprs: Sequence[Expr] = (),
) -> Automaton:
    """Rules in the data's world, with the given layers that they or some expressions read."""
    nodes = walk([*exprs, *(expr for rule in rules for expr in rule.expressions())])
    names = {node.plane for node in nodes if isinstance(node, Read)}
    layers = (*(it for it in observations.layers if it.name in names), *variables)
    return Automaton(observations.states, observations.grid, tuple(rules), layers=layers)


def compute_planes(
    observations: Observations, span: StepSpan, exprs: Sequence[Expr]
) -> Iterator[tuple[Expr, np.ndarray]]:
    """Each expression, over the data's labels, in the frames that a span leaves: `[s, t, z, y, x]`.

    Unknown edges are taken as `Observations.grid` has them, and holes hold the first state.
    Expressions that read the same layers come together. A bare layer keeps its own type.
    """
    shape = span.run.cells[span.samples, span.times].shape
    times = span.run.origin[0] + np.arange(span.times.start, span.times.stop)
    stored = {it.read: it.values.array for it in observations.layers if it.values}
    groups: dict[tuple[Expr, ...], list[Expr]] = defaultdict(list)
    for expr in exprs:
        if isinstance(expr, Read):
            values = stored[expr]
            at = times % len(values) if len(values) > 1 else 0
            yield expr, np.broadcast_to(values[at], shape)
        else:
            groups[tuple(filter(stored.__contains__, walk([expr])))].append(expr)
    count = max(1, _PLANES_AT_ONCE // prod(shape))
    for group in groups.values():
        automaton = make_automaton(observations, (), exprs=group)
        for batch in (group[at : at + count] for at in range(0, len(group), count)):
            compute = partial(compute_expressions, automaton, batch)
            yield from zip(batch, map_worlds(compute, span, automaton, batch), strict=True)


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

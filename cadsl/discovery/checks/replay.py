"""Running an automaton from every observed frame, to see that it gives the next."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cadsl.discovery.data.cases import Window
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.data.windows import StepSpan, read_slab, split_spans
from cadsl.discovery.explanation import Explanation
from cadsl.engine import reference
from cadsl.engine.fallback import find_fallback
from cadsl.engine.stepper import Stepper
from cadsl.engine.world import Backend, World
from cadsl.model.automaton import Automaton
from cadsl.model.expr import Cell
from cadsl.model.grid import Grid
from cadsl.model.neighborhood import add_offsets
from cadsl.model.program import lower

_WORTH_COMPILING = 1 << 21


def replay(automaton: Automaton, found: Explanation) -> tuple[int, int]:
    """How many observed cells a deterministic automaton gets wrong, and how many it was tried on.

    Cells that depend on a hole, on what lies past an unknown edge, or on the frame before the
    first are left out.
    """
    observed = replace(found.observations, scheme="synchronous")
    is_whole = not observed.has_holes and None not in observed.edges
    window = found.window if is_whole else _find_cone(found.window, found.gap)
    wrong = tried = 0
    for run in observed.runs:
        stepper = make_stepper(automaton, run.cells.shape, observed.census.targets * found.gap)
        planes = stepper.program.planes
        is_timeless = not stepper.program.is_allocated and "phase" not in planes
        for span in _split_pieces(observed.with_runs([run]), is_timeless):
            cases, complete = read_slab(observed, span, window)
            made = stepper(_make_world(span, found, "previous" in planes), found.gap)[0].cells
            wrong += int(
                np.count_nonzero(complete & (made.reshape(complete.shape) != cases.outcomes))
            )
            tried += int(np.count_nonzero(complete))
    return wrong, tried


def _find_cone(window: Window, steps: int) -> Window:
    """The cells that matter to a cell so many steps later."""
    cone = set(window)
    for _ in range(steps - 1):
        cone = {Cell(add_offsets(a.offset, b.offset)) for a in cone for b in window}
    return tuple(cone)


def make_stepper(automaton: Automaton, shape: tuple[int, ...], updates: int) -> Stepper:
    """A stepper for frames of `shape` `[..., z, y, x]`, compiled if the updates will repay it."""
    backend: Backend = reference.advance
    if updates >= _WORTH_COMPILING:
        from cadsl.engine.native.backend import advance

        backend = find_fallback() or advance
    grid = Grid(shape[::-1][: automaton.grid.dims], automaton.grid.edges)
    return Stepper(replace(automaton, grid=grid), lower(automaton), backend)


def _split_pieces(observations: Observations, is_timeless: bool) -> Iterator[StepSpan]:
    """Spans that can be stepped as one batch: single steps, if it matters which step it is."""
    (run,) = observations.runs
    if is_timeless:
        return iter(split_spans(observations))
    return (StepSpan(run, slice(None), slice(t, t + 1)) for t in range(run.steps))


def _make_world(span: StepSpan, found: Explanation, remembers: bool) -> World:
    frames = span.run.cells[span.samples]

    def batch(times: slice | np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(frames[:, times]).reshape(-1, *frames.shape[2:])

    before = np.maximum(np.arange(span.times.start, span.times.stop) - 1, 0)
    step = span.times.start * found.gap
    return World(batch(span.times), step, previous=batch(before) if remembers else None)

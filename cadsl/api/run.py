"""`run`: starting or resuming a simulation, and taking it to an array or a file."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Unpack

import numpy as np

from cadsl.api.inputs.layers import choose_shown_layer
from cadsl.api.inputs.options import Overrides, check_choice, check_every
from cadsl.api.inputs.overrides import apply_overrides
from cadsl.api.inputs.setup import Setup
from cadsl.api.outputs.started_run import StartedRun
from cadsl.engine.fallback import check_generated_code, find_fallback
from cadsl.engine.simulation import Simulation
from cadsl.engine.stability import find_stable_step
from cadsl.engine.world import Backend
from cadsl.model import limits
from cadsl.model.errors import CadslError
from cadsl.model.layer import Layer
from cadsl.render.runs.layers import visit_frames

_MOST_STEPS_UNTIL_STABLE = 100_000
"""Without `steps`, where to give up: a small grid that never rests gets there in seconds."""

_BACKENDS = {
    "auto": None,
    "native": None,
    "tf": "cadsl.cnn.tensorflow.backend",
    "reference": "cadsl.engine.reference",
}


def load_backend(name: str) -> Backend | None:
    """A back end for `Simulation`, whose default is the native one: the fastest for every rule."""
    check_choice("back end", name, tuple(_BACKENDS))
    if name in ("native", "tf"):
        check_generated_code(name)
    module = _BACKENDS[name]
    return find_fallback() if module is None else import_module(module).advance


def begin_run(
    setup: Setup,
    backend: str,
    resume: str | Path | None,
    show: str | None = None,
    **options: Unpack[Overrides],
) -> StartedRun:
    """Apply the options, and start or resume the run."""
    setup, snapshot = apply_overrides(setup, **options), None
    saved = None if resume is None else Path(resume)
    if saved is not None:
        from cadsl.api.outputs.saved_state import read_state

        setup, snapshot = read_state(saved, setup, options)
    spec = setup.spec
    batched = setup.samples is not None or (spec.samples > 1 and snapshot is None)
    previous = setup.previous.array if setup.previous else None
    simulation = Simulation(spec, setup.samples, 0, load_backend(backend), previous, snapshot)
    return StartedRun(
        setup, simulation, spec.length, batched, saved, choose_shown_layer(spec.automaton, show)
    )


def shorten_run(run: StartedRun, until: str | None, every: int = 1) -> StartedRun:
    """The run with as many steps as the option `until` asks for.

    They are made a multiple of `every`, so that the last frame is among those that are kept.
    """
    if until is None:
        return run
    check_choice("condition to run until", until, ("stable",))
    first, is_capped = run.simulation.step, "steps" in run.setup.given
    most = run.steps if is_capped else _MOST_STEPS_UNTIL_STABLE
    if stable := find_stable_step(run.simulation, most, check_every(every)):
        steps, note = stable - first, f"Step {stable:,} changes nothing."
    elif is_capped:
        steps, note = most, f"The run is not stable by step {first + most:,}."
    else:
        raise CadslError(f"the run is not stable by step {first + most:,}; allow more with --steps")
    setup = run.setup.remember(notes=[note])
    return replace(run, setup=setup, steps=min(most, steps + -steps % every))


def record_run(
    run: StartedRun, final: bool, every: int, save_state: str | Path | None = None
) -> np.ndarray:
    """Run to the end, and return the frames or the last of them."""
    if run.shown:
        return record_layers(run, [run.shown], final, every, save_state)[0]
    run.check_outputs(save_state)
    if final:
        run.simulation.advance(run.steps)
        cells = run.simulation.cells if run.steps else run.simulation.cells.copy()
    else:
        cells = run.simulation.record(run.steps, check_every(every))
    run.save(save_state)
    return run.decode(cells)


def record_layers(
    run: StartedRun,
    layers: Sequence[Layer | None],
    final: bool,
    every: int,
    save_state: str | Path | None = None,
) -> list[np.ndarray]:
    """As `record_run`, for each of some layers. None stands for the states."""
    run.check_outputs(save_state)
    if final:
        run.simulation.advance(run.steps)
        arrays = [run.read(layer).copy() for layer in layers]
    else:
        count, time = run.steps // check_every(every) + 1, int(run.batched)
        firsts = list(map(run.read, layers))
        limits.HISTORY_BYTES.check(count * sum(first.nbytes for first in firsts))
        arrays = [np.empty((*a.shape[:time], count, *a.shape[time:]), a.dtype) for a in firsts]
        for number, _ in enumerate(visit_frames(run.simulation, run.steps, every)):
            for array, layer in zip(arrays, layers, strict=True):
                array.swapaxes(0, time)[number] = run.read(layer)
    run.save(save_state)
    return arrays

"""`run`: starting or resuming a simulation, and taking it to an array or a file."""

from importlib import import_module
from pathlib import Path
from typing import Unpack

import numpy as np

from cadsl.api.inputs.options import DEFAULT_STEPS, Overrides, check_every
from cadsl.api.inputs.overrides import apply_overrides
from cadsl.api.inputs.setup import Setup
from cadsl.api.outputs.started_run import StartedRun
from cadsl.engine.fallback import check_generated_code, find_fallback
from cadsl.engine.simulation import Simulation
from cadsl.engine.world import Backend
from cadsl.model.errors import CadslError

_BACKENDS = {
    "auto": None,
    "native": None,
    "tf": "cadsl.cnn.tensorflow.backend",
    "reference": "cadsl.engine.reference",
}


def load_backend(name: str) -> Backend | None:
    """A back end for `Simulation`, whose default is the native one: the fastest for every rule."""
    if name not in _BACKENDS:
        raise CadslError(f"no back end `{name}`; choose from {', '.join(_BACKENDS)}")
    if name in ("native", "tf"):
        check_generated_code(name)
    module = _BACKENDS[name]
    return find_fallback() if module is None else import_module(module).advance


def begin_run(
    setup: Setup, backend: str, resume: str | Path | None, **options: Unpack[Overrides]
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
    steps = DEFAULT_STEPS if spec.steps is None else spec.steps
    return StartedRun(setup, simulation, steps, batched, saved)


def record_run(
    run: StartedRun, final: bool, every: int, save_state: str | Path | None = None
) -> np.ndarray:
    """Run to the end, and return the frames or the last of them."""
    run.check_outputs(save_state)
    if final:
        run.simulation.advance(run.steps)
        cells = run.simulation.cells if run.steps else run.simulation.cells.copy()
    else:
        cells = run.simulation.record(run.steps, check_every(every))
    run.save(save_state)
    return run.decode(cells)

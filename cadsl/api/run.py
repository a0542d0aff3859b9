"""A run as users see it: state values, with only the axes that they asked for."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from cadsl.api.inputs.overrides import apply_overrides, check_whole_number
from cadsl.api.inputs.setup import Setup
from cadsl.engine.simulation import Simulation
from cadsl.engine.world import Backend
from cadsl.formats.output import check_output
from cadsl.model import limits
from cadsl.model.errors import CadslError

DEFAULT_STEPS = 100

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
    module = _BACKENDS[name]
    return None if module is None else import_module(module).advance


@dataclass(frozen=True)
class StartedRun:
    """A simulation that has `steps` to go. `batched` frames have a sample axis."""

    setup: Setup
    simulation: Simulation
    steps: int
    batched: bool
    resumed_from: Path | None

    def shaped(self, cells: np.ndarray) -> np.ndarray:
        """An array `[s, ..., z, y, x]` without the axes that this run lacks."""
        dims = self.simulation.automaton.grid.dims
        return cells.reshape(cells.shape[0 if self.batched else 1 : -3] + cells.shape[-dims:])

    def values(self, cells: np.ndarray) -> np.ndarray:
        """State values for indices `[s, ..., z, y, x]`, shaped for users."""
        return self.simulation.automaton.states.decode(self.shaped(cells))

    def array(self, final: bool, every: int, save_state: str | Path | None = None) -> np.ndarray:
        """Run to the end, and return the frames or the last of them."""
        self.check_outputs(save_state)
        if final:
            self.simulation.advance(self.steps)
            cells = self.simulation.cells if self.steps else self.simulation.cells.copy()
        else:
            cells = self.simulation.record(self.steps, check_every(every))
        self.save(save_state)
        return self.values(cells)

    def frames(self, every: int) -> Iterator[np.ndarray]:
        """The frames one at a time, each the caller's to keep or change."""
        for chunk in self.simulation.chunks(self.steps, every):
            for t in range(chunk.shape[1]):
                yield self.values(chunk[:, t].copy())

    def check_outputs(
        self, save_state: str | Path | None, output: str | Path | None = None
    ) -> None:
        """Refuse, before the run, outputs that cannot be written or would destroy an input.

        A new state may take the place of the one that the run resumed.
        """
        if save_state is not None:
            check_output(Path(save_state), self.setup.inputs)
        if output is not None:
            check_output(Path(output), [*self.setup.inputs, *filter(None, [self.resumed_from])])
            if save_state is not None and Path(output).resolve() == Path(save_state).resolve():
                raise CadslError("the output and the saved state need different names")

    def save(self, save_state: str | Path | None) -> None:
        """Write the state that the run has reached, if there is a path for it."""
        if save_state is not None:
            from cadsl.api.outputs.saved_state import write_state

            write_state(Path(save_state), self.setup, self.simulation, self.batched)


def check_every(every: int) -> int:
    """The option `every`, which must be positive."""
    return 1 if every == 1 else check_whole_number("every", every, 1, limits.STEPS)


def begin_run(setup: Setup, backend: str, resume: str | Path | None, **options: Any) -> StartedRun:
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

"""A run as users see it: state values, with only the axes that they asked for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cadsl.api.inputs.options import Outputs, list_outputs
from cadsl.api.inputs.setup import Setup
from cadsl.engine.simulation import Simulation
from cadsl.formats.output import check_outputs
from cadsl.model.errors import CadslError
from cadsl.model.layer import Layer
from cadsl.render.runs.layers import read_layer, visit_frames


@dataclass(frozen=True)
class StartedRun:
    """A simulation that has `steps` to go. `batched` frames have a sample axis.

    Where there is room for one array, it is the layer `shown`, or else the states.
    """

    setup: Setup
    simulation: Simulation
    steps: int
    batched: bool
    resumed_from: Path | None
    shown: Layer | None = None

    def list_variable_layers(self) -> tuple[Layer, ...]:
        """The layers that a whole record of the run holds beside `frames`."""
        layers = self.simulation.automaton.variable_layers
        if any(layer.name == "frames" for layer in layers):
            raise CadslError("the states are stored as `frames`; give that layer another name")
        return layers

    def read(self, layer: Layer | None) -> np.ndarray:
        """A layer or the states as they stand, shaped for users. Do not write to it."""
        if layer is None:
            return self.decode(self.simulation.cells)
        return self.drop_absent_axes(read_layer(self.simulation, layer))

    def drop_absent_axes(self, cells: np.ndarray) -> np.ndarray:
        """An array `[s, ..., z, y, x]` without the axes that this run lacks."""
        dims = self.simulation.automaton.grid.dims
        return cells.reshape(cells.shape[0 if self.batched else 1 : -3] + cells.shape[-dims:])

    def decode(self, cells: np.ndarray) -> np.ndarray:
        """State values for indices `[s, ..., z, y, x]`, shaped for users."""
        return self.simulation.automaton.states.decode(self.drop_absent_axes(cells))

    def frames(self, every: int) -> Iterator[np.ndarray]:
        """The frames one at a time, each the caller's to keep or change."""
        if self.shown:
            for _ in visit_frames(self.simulation, self.steps, every):
                yield self.read(self.shown).copy()
            return
        for chunk in self.simulation.chunks(self.steps, every):
            for t in range(chunk.shape[1]):
                yield self.decode(chunk[:, t].copy())

    def fork(self) -> "StartedRun":
        """A twin that goes on from here by itself."""
        return replace(self, simulation=self.simulation.fork())

    def check_outputs(self, save_state: str | Path | None, output: Outputs = None) -> None:
        """Refuse outputs that cannot be written or would destroy an input."""
        if save_state is not None or output is not None:
            check_run_outputs(self.setup, self.resumed_from, save_state, output)

    def save(self, save_state: str | Path | None) -> None:
        """Write the state that the run has reached, if there is a path for it."""
        if save_state is not None:
            from cadsl.api.outputs.saved_state import write_state

            write_state(Path(save_state), self.setup, self.simulation, self.batched)


def check_run_outputs(
    setup: Setup, resumed: Path | None, save_state: str | Path | None, output: Outputs
) -> None:
    """The guard of a run's outputs. A new state may take the place of the one that is resumed."""
    check_outputs([*list_outputs(output), save_state], setup.inputs)
    if resumed is not None:
        check_outputs(list_outputs(output), [resumed])
    if save_state is not None:
        from cadsl.api.outputs.saved_state import check_state_name

        check_state_name(Path(save_state))

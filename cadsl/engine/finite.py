"""Finite grids, which a back end steps whole."""

import numpy as np

from cadsl.engine.layered.values import collect_given_layers
from cadsl.engine.snapshot import Snapshot
from cadsl.engine.stepper import Stepper
from cadsl.engine.world import Backend, World, make_sample_places
from cadsl.model.automaton import Automaton
from cadsl.model.errors import CadslError
from cadsl.model.grid import Box
from cadsl.model.program import lower


class FiniteGrid:
    """A batch of grids of one size."""

    def __init__(self, automaton: Automaton, backend: Backend, snapshot: Snapshot) -> None:
        assert isinstance(snapshot.cells, tuple)
        cells = snapshot.cells[0]
        previous = snapshot.cells[1] if snapshot.planes > 1 else None
        self.samples = samples = snapshot.samples
        places = make_sample_places(len(samples), samples.start) if samples.start else None
        self._variables = [layer.name for layer in automaton.variable_layers]
        for name in self._variables:
            if name not in snapshot.layers:
                raise CadslError(f"the run to resume has no values for the layer `{name}`")
        layers = {**collect_given_layers(automaton, cells.shape[1:]), **snapshot.layers}
        self._stepper = Stepper(automaton, lower(automaton), backend)
        self.world = self._stepper.allocate(
            World(cells, snapshot.step, snapshot.seed, previous, places=places, layers=layers)
        )

    @property
    def step(self) -> int:
        """The steps taken since the start."""
        return self.world.step

    def advance(self, steps: int) -> None:
        """Step on."""
        self.world, _ = self._stepper(self.world, steps)

    def record(self, steps: int) -> np.ndarray:
        """Step on, and return every frame from the current one as `[s, steps + 1, z, y, x]`."""
        self.world, frames = self._stepper(self.world, steps, record=True)
        assert frames is not None
        return frames

    def box(self) -> Box:
        """The whole grid."""
        return Box.of_shape(self.world.cells.shape)

    least_box = box

    def cells(self, box: Box) -> np.ndarray:
        """State indices `[s, z, y, x]`. The box of a finite grid is always the whole of it."""
        return self.world.cells

    def snapshot(self) -> Snapshot:
        """All that the run needs to go on."""
        world = self.world
        frames = tuple(frame for frame in (world.cells, world.previous) if frame is not None)
        layers = {name: world.layers[name] for name in self._variables}
        return Snapshot(frames, self.samples, world.step, world.seed, layers=layers)

"""A run as the renderer sees it, and the words that go with its frames."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from rich.console import Console

from cadsl.model.automaton import Automaton
from cadsl.model.grid import Box, mark_axes
from cadsl.model.states import States
from cadsl.render.palette import make_rule_states
from cadsl.render.rules.wording import is_hexagonal
from cadsl.render.runs.layers import read_layer, stream_levels
from cadsl.render.runs.steppable import Steppable
from cadsl.render.shading import Shading, format_value
from cadsl.render.terminal.camera import Scene
from cadsl.render.terminal.progress import show_progress

PAGE_ROWS, PAGE_COLUMNS = 512, 1024
"""The most that a frame takes in a pipe or a file, where there is no window to fit."""


@contextmanager
def watch_run(run: Steppable, end: int) -> Iterator[None]:
    """A progress bar for whatever takes a run on to the step `end`."""
    start, told = run.step, run.on_step
    with show_progress(f"Running to step {end:,}", end - start) as bar:

        def tell(step: int) -> None:
            bar.done = step - start
            if told is not None:
                told(step)

        run.on_step = tell
        try:
            yield
        finally:
            run.on_step = told


@dataclass(frozen=True)
class RunView:
    """A run to be shown up to the step `end`: its states or, with a `shading`, a layer."""

    run: Steppable
    automaton: Automaton
    end: int
    title: str
    console: Console
    shading: Shading | None = None

    @property
    def states(self) -> States:
        """What the indices that are drawn stand for."""
        return self.shading.states if self.shading else self.automaton.states

    def chunks(self, every: int, box: Box) -> Iterator[np.ndarray]:
        """The indices to draw of all frames to come, in pieces `[s, t, z, y, x]`."""
        steps = self.end - self.run.step
        if self.shading:
            return stream_levels(self.run, self.shading, steps, every)
        return self.run.chunks(steps, every, box)

    @property
    def rules(self) -> States:
        """The rules, as the states in which the allocation is drawn."""
        return make_rule_states(tuple(rule.name for rule in self.automaton.rules))

    def make_scene(self, with_surroundings: bool = False) -> Scene:
        """The current frame in planes: the slices of a 3-D grid, or else the samples.

        `with_surroundings` lets a single plane of an infinite grid fill the window.
        """
        cells, (x, y, z), grid = self.run.cells, self.run.box.corner, self.automaton.grid
        if self.shading:
            cells = self.shading.shade(read_layer(self.run, self.shading.layer))
        if grid.dims == 3:
            return Scene(cells[0], self.states, (x, y, z))
        across, down, _ = map(bool, mark_axes(grid.edges, "infinite"))
        is_open = with_surroundings and len(cells) == 1
        unbounded = (is_open and down, is_open and across)
        background, hexagonal = self.run.background, is_hexagonal(self.automaton)
        return Scene(
            cells[:, 0], self.states, (x, y, 0), "sample", unbounded, background, hexagonal
        )

    def summarize(self, scene: Scene) -> str:
        """In words, the layer's mean or how many cells are neither background nor outside."""
        whose = " in sample 0" if len(scene.cells) > 1 and scene.plane_name != "z" else ""
        if self.shading:
            mean = read_layer(self.run, self.shading.layer)[0].mean(dtype=float)
            return f"mean {self.shading.layer.name} {format_value(mean)}{whose}"
        cells = scene.cells if scene.plane_name == "z" else scene.cells[0]
        count = np.count_nonzero(cells != scene.background if scene.background else cells)
        if self.states.outside is not None:
            count -= np.count_nonzero(cells == len(self.states))
        return f"population {count:,}{whose}"

    def skip_to(self, step: int) -> None:
        """Advance without drawing, behind a progress bar if that takes long."""
        with watch_run(self.run, step):
            self.run.advance(step - self.run.step)

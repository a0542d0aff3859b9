"""Frames that exist already, shown as a run is."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass
from math import ceil

import numpy as np
from rich.text import Text

from cadsl.model.automaton import Automaton
from cadsl.model.grid import Box, Grid, format_size
from cadsl.model.states import States
from cadsl.render.notebook import render_html, render_image_html
from cadsl.render.pictures import Legend
from cadsl.render.runs.playback import play
from cadsl.render.shading import Shading

_NOTEBOOK_CELLS = 1 << 25
"""The most cells that one animation in a notebook holds, since the notebook stores them."""


@dataclass(frozen=True, eq=False, repr=False)
class RecordedRun:
    """State indices `[s, t, z, y, x]` on a grid of `dims` axes, with notes on their reading.

    With a `shading`, the frames are the values of its layer instead.
    """

    frames: np.ndarray
    states: States
    dims: int
    title: str
    notes: tuple[str, ...]
    only_last: bool
    shading: Shading | None = None

    @property
    def grid(self) -> Grid:
        """A grid of the frames' size."""
        return Grid.periodic(*self.frames.shape[::-1][: self.dims])

    def describe(self) -> str:
        """How the array was read, in a few words."""
        samples, count = self.frames.shape[:2]
        runs = f"{samples:,} runs of " * (samples > 1)
        frames = f"{count:,} frames" if count > 1 else "1 frame"
        frames = f"frame {count - 1:,}" if self.only_last else frames
        return "; ".join([f"{runs}{frames} of {format_size(self.grid.size)} cells", *self.notes])

    def __rich__(self) -> Text:
        return Text.assemble((self.title, "bold"), ": ", self.describe())

    def play(self) -> None:
        """Draw the frames on standard output."""
        layers = (self.shading.layer,) if self.shading else ()
        automaton = Automaton(self.states, self.grid, (), layers=layers)
        replay, steps = _Replay(self.frames, [one.name for one in layers]), self.frames.shape[1] - 1
        play(replay, automaton, steps, final=self.only_last, shading=self.shading)

    def _repr_html_(self) -> str:
        from cadsl.render.images import make_sheets

        frames = self.frames[:, -1:] if self.only_last else self.frames
        moving = self.dims > 1 and frames.shape[1] > 1
        every = ceil(frames.size / _NOTEBOOK_CELLS) if moving else 1
        caption = self.describe() + f", of which 1 in {every} is shown" * (every > 1)
        cells = self.shading.shade(frames[:, ::every]) if self.shading else frames[:, ::every]
        coloring = self.shading or self.states
        picture = render_image_html(
            make_sheets([cells], coloring, self.dims), coloring, caption, moving
        )
        return picture + render_html(Legend(self.states)) * (len(self.states.labels) > 2)

    def __repr__(self) -> str:
        return f"<RecordedRun: {self.describe()}>"


class _Replay:
    """A `Steppable` whose steps are looked up. The frames also serve as the layers of `names`."""

    background, allocation_period = 0, 1

    def __init__(self, frames: np.ndarray, names: list[str]) -> None:
        self.frames, self.names, self.step = frames, names, 0
        self.box = Box.of_shape(frames.shape[2:])
        self.on_step: Callable[[int], object] | None = None

    @property
    def cells(self) -> np.ndarray:
        return self.frames[:, self.step]

    @property
    def layers(self) -> dict[str, np.ndarray]:
        return dict.fromkeys(self.names, self.cells)

    def fork(self) -> "_Replay":
        return copy(self)

    def advance(self, steps: int) -> None:
        self.step += steps

    def extent(self, steps: int, every: int) -> Box:
        return self.box

    def chunks(self, steps: int, every: int, box: Box) -> Iterator[np.ndarray]:
        yield self.frames[:, self.step : self.step + steps + 1 : every]
        self.advance(steps)

    def allocation(self, box: Box | None = None, step: int | None = None) -> None:
        return None

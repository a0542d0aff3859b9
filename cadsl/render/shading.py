"""Layers in colour: numbers as the levels of a ramp, which are then drawn as states are."""

from collections.abc import Iterable
from math import inf

import numpy as np
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from cadsl.model.cells.ramp import Ramp
from cadsl.model.layer import Layer
from cadsl.model.states import States
from cadsl.render.terminal.console import is_plain
from cadsl.render.terminal.lines import make_ink

_LEVELS = 128
"""Too many for the eye to see steps, and few enough to leave a GIF's palette room for a legend."""

_GLYPHS = " .:-=+*#%@"
_BAR_COLUMNS = 20


class Shading:
    """A layer's ramp, and the values at its ends. As a renderable, it is the legend.

    The ends are those that the spec states, or the bounds of a small whole layer. Failing both,
    they widen to take in all that has been shaded so far.
    """

    def __init__(self, layer: Layer) -> None:
        self.layer, ramp = layer, layer.ramp or Ramp()
        count, span = _LEVELS, ramp.span
        if span is None and layer.bounds and layer.bounds[1] - layer.bounds[0] < _LEVELS:
            count, span = layer.bounds[1] - layer.bounds[0] + 1, layer.bounds
        self.is_fixed = span is not None
        self.low, self.high = span or (inf, -inf)
        glyphs = (_GLYPHS[i] for i in np.linspace(0, len(_GLYPHS) - 1, count).round().astype(int))
        self.states = States(tuple(range(count)), (), ramp.sample(count), tuple(glyphs))

    def widen(self, arrays: Iterable[np.ndarray]) -> None:
        """Take in some values, unless the ends are fixed."""
        if self.is_fixed:
            return
        for values in arrays:
            self.low = min(self.low, values.min().item())
            self.high = max(self.high, values.max().item())

    def shade(self, values: np.ndarray) -> np.ndarray:
        """The index of each value's level."""
        self.widen([values])
        shares = (values - np.float64(self.low)) / (self.high - self.low or 1)
        return np.rint(shares.clip(0, 1) * (len(self.states) - 1)).astype(np.uint8)

    def format_ends(self) -> tuple[str, str]:
        """The values at the two ends."""
        return format_value(self.low), format_value(self.high)

    def draw_legend(self, console: Console) -> Text:
        """The name, and a bar between the two ends."""
        count, (low, high) = len(self.states), self.format_ends()
        columns = min(count, len(_GLYPHS) if is_plain(console) else _BAR_COLUMNS)
        levels = np.linspace(0, count - 1, columns).round().astype(int).tolist()
        if is_plain(console):
            bar = Text(f"[{''.join(str(self.states.glyphs[level]) for level in levels)}]")
        else:
            bar = Text.assemble(*(("█", make_ink(self.states.colors[i]) or "") for i in levels))
        return Text.assemble(f"{self.layer.name}  {low} ", bar, f" {high}")

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.draw_legend(console)


Coloring = States | Shading
"""What the indices of a picture stand for."""


def get_states(coloring: Coloring) -> States:
    """The states, or the levels as states."""
    return coloring.states if isinstance(coloring, Shading) else coloring


def format_value(value: float) -> str:
    """A layer's value, briefly."""
    return f"{value:.4g}" if isinstance(value, float) else str(value)

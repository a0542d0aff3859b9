"""Pictures of a neighborhood: which cells it has, and with what weights."""

from dataclasses import dataclass

import numpy as np
from rich.console import Console, ConsoleOptions, RenderResult
from rich.measure import Measurement
from rich.segment import Segment

from cadsl.model.layer import Layer
from cadsl.model.neighborhood import Neighborhood
from cadsl.model.states import States
from cadsl.render.palette import BLUE, GREY, ORANGE
from cadsl.render.pictures import FramePicture
from cadsl.render.shading import Shading, format_value
from cadsl.render.terminal.console import is_plain
from cadsl.render.terminal.layout import draw_lattice
from cadsl.render.terminal.lines import Line, make_ink, make_printable, measure_width

_MOST_ROWS = 21
_MEMBERSHIP = States((0, 1), colors=(None, BLUE))


@dataclass(frozen=True)
class NeighborhoodPicture:
    """Members as squares or as their weights, with the centre in brackets.

    A neighborhood too large for that is drawn as a silhouette or, if its weights are real, shaded.
    """

    neighborhood: Neighborhood
    dims: int

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        picture = self._draw(console, options)
        yield picture if isinstance(picture, FramePicture) else make_printable(picture)

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        picture = self._draw(console, options)
        if isinstance(picture, FramePicture):
            return Measurement.get(console, options, picture)
        width = measure_width(picture)
        return Measurement(width, width)

    def _draw(self, console: Console, options: ConsoleOptions) -> list[Line] | FramePicture:
        weights = self._lay_out_weights()
        if max(weights.shape[1:]) <= _MOST_ROWS:
            lines = _mark(weights, is_plain(console), self.neighborhood.shape == "hex")
            if measure_width(lines) <= options.max_width:
                return lines
        if self.neighborhood.is_real:
            shading = Shading(Layer("weight"))
            return FramePicture(shading.shade(weights), shading)
        return FramePicture((weights != 0).astype(np.uint8), _MEMBERSHIP)

    def _lay_out_weights(self) -> np.ndarray:
        """The weight of each cell of a box `[z, y, x]` around the centre."""
        reach = self.neighborhood.reach
        rx, ry, rz = (max(reach[axis], int(axis < min(self.dims, 2))) for axis in range(3))
        kind = float if self.neighborhood.is_real else np.int64
        weights = np.zeros((2 * rz + 1, 2 * ry + 1, 2 * rx + 1), kind)
        for first, last, dy, dz, weight in self.neighborhood.spans:
            weights[rz + dz, ry + dy, rx + first : rx + last + 1] = weight
        return weights


def _mark(weights: np.ndarray, plain: bool, is_hexagonal: bool) -> list[Line]:
    distinct, numbers = np.unique(np.append(0, weights), return_inverse=True)
    present, absent = [weight for weight in distinct.tolist() if weight], int(numbers[0])
    marks = {}
    for number, weight in enumerate(distinct.tolist()):
        text = format_value(weight).rjust(2) if present != [1] else "#" if plain else "■"
        marks[number] = Segment(text, make_ink(BLUE if weight > 0 else ORANGE))
    marks[absent] = Segment(" ") if is_hexagonal else Segment("." if plain else "·", make_ink(GREY))
    centre = tuple(side // 2 for side in weights.shape)
    return draw_lattice(numbers[1:].reshape(weights.shape), marks, centre, is_hexagonal)

"""Which part of a frame is shown, at what scale, and in how many slices."""

from dataclasses import dataclass

import numpy as np
from rich.console import Console

from cadsl.model.neighborhood import CENTRE, Offset
from cadsl.model.states import States
from cadsl.render.terminal.console import is_plain
from cadsl.render.terminal.layout import add_border, add_caption, tile_blocks
from cadsl.render.terminal.lines import Line
from cadsl.render.terminal.scaling import Scale, fit_scale, list_scales

_PAN = 0.25
"""The share of the view that one press of an arrow key moves."""


@dataclass(frozen=True, eq=False)
class Scene:
    """Indices `[plane, y, x]`, the first cell of which is at `corner` (x, y, plane).

    Planes are the slices of a 3-D frame or the samples of a batch. Along an axis that is
    `unbounded` (y, x), the `background` index lies beyond the cells.
    """

    cells: np.ndarray
    states: States
    corner: Offset = CENTRE
    plane_name: str = "z"
    unbounded: tuple[bool, bool] = (False, False)
    background: int = 0
    is_hexagonal: bool = False

    @property
    def low(self) -> np.ndarray:
        """The y and x of the first cell."""
        return np.array(self.corner[1::-1])

    @property
    def shape(self) -> np.ndarray:
        """The height and width."""
        return np.array(self.cells.shape[1:])

    def cut_window(self, plane: int, low: np.ndarray, shape: np.ndarray) -> np.ndarray:
        """The cells of one plane in a rectangle that may reach past them."""
        first = (low - self.low).clip(0, self.shape)
        last = (low + shape - self.low).clip(0, self.shape)
        part = self.cells[plane, first[0] : last[0], first[1] : last[1]]
        before = (self.low - low).clip(0, shape)
        margins = np.column_stack([before, shape - before - part.shape])
        return np.pad(part, margins, constant_values=self.background) if margins.any() else part


class Camera:
    """Shows the whole of a scene, and follows it as it moves and grows, until it is steered."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._plain = is_plain(console)
        self._level = 0
        self._centre: np.ndarray | None = None
        self._view = np.ones(2, int)
        self._steered = False
        self._planes_turned = 0

    def pan(self, down: int, across: int) -> None:
        """Move the view."""
        if self._centre is not None:
            self._steered = True
            self._centre += np.ceil(self._view * _PAN).astype(int) * (down, across)

    def zoom(self, levels: int) -> None:
        """Move closer by some levels, or away if that is negative. Away stops at the whole."""
        self._steered = True
        self._level = max(0, self._level - levels)

    def turn(self, planes: int) -> None:
        """Show later or earlier slices."""
        self._planes_turned += planes

    def reset(self) -> None:
        """Go back to showing the whole scene."""
        self._steered, self._level, self._centre = False, 0, None

    def shoot(self, scene: Scene, rows: int, columns: int) -> tuple[list[Line], list[str]]:
        """Lines that fit the window, and notes on whatever they leave out."""
        is_tiled = len(scene.cells) > 1 and rows > 2 and columns > 2
        spare = 2 if is_tiled or (any(scene.unbounded) and rows > 8) else 0
        scale, low, shape = self._aim(scene, rows - spare, columns - spare)
        notes = [scale.note] if scale.note else []
        if not _holds(low, shape, scene):
            (top, left), (bottom, right) = low, low + shape - 1
            notes.append(f"x {left}..{right}, y {top}..{bottom}")
        tall, wide = scale.extent(*shape)
        per_row = max(1, (columns + 1) // (wide + 3))
        planes = self._choose_planes(scene, per_row * (rows // (tall + 2)) if is_tiled else 1)
        numbers = [scene.corner[2] + plane for plane in planes]
        if len(planes) < len(scene.cells):
            notes.append(f"{scene.plane_name} {numbers[0]}..{numbers[-1]} of {len(scene.cells)}")
        is_sheared = scene.is_hexagonal and not self._plain
        tiles = [scale.draw(scene.cut_window(plane, low, shape), is_sheared) for plane in planes]
        if is_tiled:
            titles = [f"{scene.plane_name} {number}" for number in numbers]
            return self._add_titles(tiles, titles, columns), notes
        has_room = tall + 2 <= rows and wide + 2 <= columns
        return add_border(tiles[0]) if has_room and not self._plain else tiles[0], notes

    def _aim(self, scene: Scene, rows: int, columns: int) -> tuple[Scale, np.ndarray, np.ndarray]:
        """The scale, and the first cell and the shape of the rectangle in view."""
        scales = list_scales(scene.states, self._console)
        wanted = scene.shape + scene.shape // 4 * scene.unbounded
        whole = scales.index(
            fit_scale(scales, tuple(wanted.tolist()), rows, columns, enlarge=len(scene.cells) == 1)
        )
        if self._steered:
            self._level = min(self._level, whole + 4 * any(scene.unbounded))
        else:
            self._level = max(self._level, whole) if any(scene.unbounded) else whole
        scale = scales[self._level]
        capacity = np.array(scale.count_cells(rows, columns))
        self._view = shape = np.where(scene.unbounded, capacity, capacity.clip(max=scene.shape))
        if self._centre is None or not (
            self._steered or _holds(self._centre - shape // 2, shape, scene)
        ):
            self._centre = scene.low + scene.shape // 2
        low = self._centre - shape // 2
        low = np.where(scene.unbounded, low, low.clip(scene.low, scene.low + scene.shape - shape))
        self._centre = low + shape // 2
        return scale, low, shape

    def _choose_planes(self, scene: Scene, room: int) -> range:
        """As many planes as there is room for: the middle slices, or the first samples."""
        shown = min(room, len(scene.cells))
        last_start = len(scene.cells) - shown
        usual = last_start // 2 if scene.plane_name == "z" else 0
        start = min(max(usual + self._planes_turned, 0), last_start)
        self._planes_turned = start - usual
        return range(start, start + shown)

    def _add_titles(self, tiles: list[list[Line]], titles: list[str], columns: int) -> list[Line]:
        label = add_caption if self._plain else add_border
        blocks = [label(tile, title) for tile, title in zip(tiles, titles, strict=True)]
        return [line for row in tile_blocks(blocks, columns) for line in row]


def _holds(low: np.ndarray, shape: np.ndarray, scene: Scene) -> bool:
    """Whether a rectangle takes in all of a scene's cells."""
    return bool((low <= scene.low).all() and (low + shape >= scene.low + scene.shape).all())

"""Still pictures of frames and allocations, as Rich renderables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from rich.console import Console, ConsoleOptions, Group, RenderResult
from rich.measure import Measurement
from rich.segment import Segment
from rich.text import Text

from cadsl.model.grid import pad_shape
from cadsl.model.states import States
from cadsl.render.notebook import render_image_html
from cadsl.render.palette import GREY, HUES, is_faint, make_rule_states, make_state_palette
from cadsl.render.shading import Coloring, Shading, get_states
from cadsl.render.terminal.camera import Camera, Scene
from cadsl.render.terminal.console import is_plain
from cadsl.render.terminal.lines import Line, make_ink, make_printable, measure_width

_LEGEND_ENTRIES = 16
_LEAST_ROWS = 20
_STRIP_ROWS = 2


@dataclass(frozen=True, eq=False)
class FramePicture:
    """Indices `[z, y, x]`, fitted to the console. It says so if it is scaled."""

    cells: np.ndarray
    coloring: Coloring
    title: str = ""
    is_hexagonal: bool = False

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        lines, notes = self._shoot(console, options)
        if self.title:
            yield Text(self.title, "bold")
        yield make_printable(lines)
        if isinstance(self.coloring, Shading):
            yield self.coloring
        if notes:
            yield Text(", ".join(notes), "dim")

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        lines, notes = self._shoot(console, options)
        width = max(measure_width(lines), len(self.title), len(", ".join(notes)))
        return Measurement(width, width)

    def _repr_html_(self) -> str:
        from cadsl.render.images import make_sheets

        planes = make_sheets([self.cells[None, None]], self.coloring, dims=3)
        return render_image_html(planes, self.coloring, self.title, moving=False)

    def _shoot(self, console: Console, options: ConsoleOptions) -> tuple[list[Line], list[str]]:
        cells = self.cells
        if cells.shape[1] == 1 and not is_plain(console):
            cells = cells.repeat(_STRIP_ROWS, axis=1)
        rows = max(console.height - 3, _LEAST_ROWS)
        scene = Scene(cells, get_states(self.coloring), is_hexagonal=self.is_hexagonal)
        return Camera(console).shoot(scene, rows, options.max_width)


@dataclass(frozen=True)
class Legend:
    """A swatch and a name for each state, and for outside cells."""

    states: States
    heading: str = ""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        count = len(self.states.labels)
        shown = np.unique(np.linspace(0, count - 1, _LEGEND_ENTRIES).round().astype(int))
        entries = [make_state_label(self.states, index, console) for index in shown]
        if len(shown) < count:
            entries.append(Text(f"({len(self.states)} states)", "dim"))
        heading = [Text(self.heading)] if self.heading else []
        yield from _pack_lines(heading + entries, options.max_width)


def draw_frame(cells: np.ndarray, states: States, title: str = "") -> FramePicture:
    """A picture of indices `[x]`, `[y, x]` or `[z, y, x]`. A 1-D run is drawn as `[t, x]`."""
    return FramePicture(cells.reshape(pad_shape(cells.shape)), states, title)


def draw_allocation(cells: np.ndarray, rule_names: Sequence[str], title: str = "") -> Group:
    """A picture of rule indices, in the shapes that `draw_frame` takes, with its legend."""
    rules = make_rule_states(tuple(rule_names))
    return Group(draw_frame(cells, rules, title), Legend(rules))


def make_swatches(states: States, console: Console) -> list[Segment]:
    """A mark for each index, where cells are drawn one by one.

    A very dark or light first state is the ground for all. States too many to tell by colour
    alone keep their glyphs.
    """
    palette = make_state_palette(states, console.options.ascii_only)
    if is_plain(console):
        return list(map(Segment, palette.glyphs))
    shapes = palette.glyphs if len(states) > len(HUES) + 1 else "■" * len(palette.colors)
    has_backdrop = is_faint(palette.colors[0])
    paper = palette.colors[0] if has_backdrop else None
    marks = [
        Segment(s, make_ink(color, paper)) for s, color in zip(shapes, palette.colors, strict=True)
    ]
    if has_backdrop:
        marks[0] = Segment(shapes[0].replace("■", "·"), make_ink(GREY, paper))
    return marks


def make_state_label(states: States, index: int, console: Console) -> Text:
    """A state's swatch and name."""
    name = states.name(states.values[index]) if index < len(states) else "outside"
    mark, style, _ = make_swatches(states, console)[index]
    if style and not is_faint(color := make_state_palette(states).colors[index]):
        style = make_ink(color)
    if mark.strip() == name:
        return Text(name, style or "")
    return Text.assemble((mark, style or ""), " ", name)


def _pack_lines(entries: Iterable[Text], width: int) -> list[Text]:
    """The entries on as few lines as they fit, none of them broken."""
    lines: list[Text] = []
    for entry in entries:
        if lines and lines[-1].cell_len + 3 + entry.cell_len <= width:
            lines[-1] = Text.assemble(lines[-1], "   ", entry)
        else:
            lines.append(entry)
    return lines

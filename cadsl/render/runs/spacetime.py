"""The spacetime diagram of a 1-D run, printed row by row as it is computed."""

from collections.abc import Iterable, Iterator

import numpy as np
from rich.text import Text

from cadsl.model.grid import Box
from cadsl.render.pictures import Legend
from cadsl.render.runs.view import PAGE_COLUMNS, RunView
from cadsl.render.terminal import layout
from cadsl.render.terminal.console import is_plain
from cadsl.render.terminal.lines import Line, make_printable
from cadsl.render.terminal.progress import show_progress
from cadsl.render.terminal.scaling import Scale, fit_scale, list_scales, resample

_BAND = 64
"""Rows drawn at a time: a multiple of the rows in any character."""


class _Column:
    """A diagram `cells` wide in `room` columns. It narrows rows that are too wide; none is lost."""

    def __init__(
        self, scales: tuple[Scale, ...], cells: int, room: int, title: str, plain: bool
    ) -> None:
        self.scale, self.title = fit_scale(scales, (1, cells), 1, room, enlarge=False), title
        self.width = self.scale.extent(1, cells)[1]
        self.has_border = not plain and self.width + 2 <= room

    def draw_top(self) -> list[Line]:
        return [layout.draw_top_border(self.width, self.title)] if self.has_border else []

    def draw_rows(self, cells: np.ndarray) -> list[Line]:
        lines = self.scale.pen.draw(resample(cells, 1, self.scale.factor))
        return list(map(layout.add_sides, lines)) if self.has_border else lines

    def draw_bottom(self) -> list[Line]:
        return [layout.draw_bottom_border(self.width)] if self.has_border else []


def stream_diagram(view: RunView, every: int) -> None:
    """Print the first sample's diagram, with time running down.

    The allocation stands beside it. One that never changes and would crowd the diagram is a strip
    above it instead.
    """
    run, console = view.run, view.console
    first, samples = run.step, len(run.cells)
    with show_progress("Finding how far the pattern spreads"):
        box = run.extent(view.end - first, every)
    diagram, side, strip = _make_columns(view, box)
    columns = [diagram, side] if side else [diagram]

    def emit(blocks: list[list[Line]]) -> None:
        console.print(make_printable(layout.place_beside(blocks)), crop=False)

    if strip:
        allocation = _read_allocation(view, box, range(first, first + 1))
        emit([strip.draw_top() + strip.draw_rows(allocation.repeat(strip.scale.pen.down, axis=0))])
        emit([strip.draw_bottom()])
    emit([column.draw_top() for column in columns])
    step = first
    for band in _split_bands(view.chunks(every, box)):
        times = range(step, step + len(band) * every, every)
        planes = [band, _read_allocation(view, box, times)] if side else [band]
        emit([column.draw_rows(plane) for column, plane in zip(columns, planes, strict=True)])
        step = times.stop
    emit([column.draw_bottom() for column in columns])
    facts = _list_facts(range(first, step, every), box, samples, diagram.scale)
    console.print(Text(", ".join(facts), "dim"), soft_wrap=not console.is_terminal)
    if side or strip:
        console.print(Legend(view.rules, f"allocation ({'right' if side else 'top'}):"))


def _make_columns(view: RunView, box: Box) -> tuple[_Column, _Column | None, _Column | None]:
    """The diagram's column, and the allocation's if it is beside or if it is above."""
    console, width = view.console, box.size[0]
    room = console.width if console.is_terminal else PAGE_COLUMNS
    plain = is_plain(console)
    if view.run.allocation() is None:
        scales = list_scales(view.states, console)
        return _Column(scales, width, room, view.title, plain), None, None
    is_beside = 2 * width + 5 <= room or view.run.allocation_period != 1
    room = max(1, (room - 1) // 2) if is_beside else room
    diagram, allocation = (
        _Column(list_scales(states, console, dots=False), width, room, title, plain)
        for states, title in ((view.states, view.title), (view.rules, "allocation"))
    )
    return (diagram, allocation, None) if is_beside else (diagram, None, allocation)


def _read_allocation(view: RunView, box: Box, times: range) -> np.ndarray:
    """The first sample's rule indices as `[t, x]`."""
    steps = times if view.run.allocation_period != 1 else times[:1]
    planes = (view.run.allocation(box, step) for step in steps)
    rows = [plane[0, 0, 0] for plane in planes if plane is not None]
    return np.broadcast_to(rows, (len(times), box.size[0]))


def _split_bands(chunks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """The first sample's rows `[t, x]`, regrouped so that only the last piece is short."""
    held: list[np.ndarray] = []
    for chunk in chunks:
        rows = np.concatenate([*held, chunk[0, :, 0, 0]])
        whole = len(rows) - len(rows) % _BAND
        yield from (rows[top : top + _BAND] for top in range(0, whole, _BAND))
        held = [rows[whole:]] if whole < len(rows) else []
    yield from held


def _list_facts(times: range, box: Box, samples: int, scale: Scale) -> list[str]:
    facts = [f"steps {times[0]:,} to {times[-1]:,}" if len(times) > 1 else f"step {times[0]:,}"]
    if times.step > 1:
        facts[0] += f" by {times.step:,}"
    facts.append(f"{box.size[0]:,} cells" + (f" from x = {box.corner[0]}" if box.corner[0] else ""))
    if samples > 1:
        facts.append(f"sample 0 of {samples:,}")
    if scale.note:
        facts.append(f"width {scale.note}")
    return facts

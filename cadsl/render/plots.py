"""Plots of a run's measures over time, and of a sweep's over its axes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import ceil
from pathlib import Path
from textwrap import fill
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cadsl.model.states import States
from cadsl.render.palette import BLUE, GREY, choose_distinct_hues, choose_state_colors

_PANEL_INCHES = 6.4, 2.6
_DPI = 150
_TITLE_COLUMNS = 75
_MOST_ROWS = 4
"""Past this many panels, a second column keeps the figure on one screen."""

_MOST_CURVES = 4
"""An axis of so few values is a family of curves, and a longer one a side of a phase diagram."""

_MOST_LEGEND_ENTRIES, _MOST_TICKS, _LONGEST_LABEL = 12, 20, 24
_PALEST = 0xD0
"""A colour whose channels all pass this would not show on white."""


class PlotAxis(NamedTuple):
    """An axis of a sweep. A curve joins its values only if it `is_quantity`, unlike a rule."""

    name: str
    labels: Sequence[str | int | float]
    is_quantity: bool

    @property
    def is_text(self) -> bool:
        """Whether the values are words, not numbers."""
        return any(isinstance(label, str) for label in self.labels)

    @property
    def places(self) -> np.ndarray:
        """Where each value stands: at its number, or else in its turn."""
        return np.arange(len(self.labels)) if self.is_text else np.array(self.labels, float)


def _plot_densities(
    panel: Axes,
    steps: np.ndarray,
    densities: Sequence[np.ndarray],
    states: States,
    marker: str | None,
) -> None:
    colors = map(_make_visible, choose_state_colors(states))
    lines = [
        panel.plot(steps, values, color=color, marker=marker)[0]
        for values, color in zip(densities, colors, strict=False)
    ]
    panel.set_ylabel("density")
    panel.set_ylim(bottom=0)
    if len(lines) <= _MOST_LEGEND_ENTRIES:
        names = [_shorten(states.name(value)) for value in states.values]
        panel.legend(lines, names, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)


def plot_run(
    path: Path,
    title: str,
    steps: np.ndarray,
    densities: Sequence[np.ndarray],
    states: States,
    measures: Mapping[str, np.ndarray],
) -> None:
    """The density of each state in its own colour, if any, above a panel for each other measure."""
    marker = "o" if len(steps) == 1 else None
    with _open_figure(path, title, bool(densities) + len(measures)) as panels:
        if densities:
            _plot_densities(panels[0], steps, densities, states, marker)
        for panel, (name, values) in zip(panels[bool(densities) :], measures.items(), strict=True):
            panel.plot(steps, values, color=BLUE, marker=marker)
            panel.set_ylabel(name)
        for panel in panels:
            panel.set_xlabel("step")
            panel.xaxis.set_major_locator(MaxNLocator(integer=True))


def plot_sweep(
    path: Path,
    title: str,
    axes: Sequence[PlotAxis],
    means: Mapping[str, np.ndarray],
    errors: Mapping[str, np.ndarray],
) -> None:
    """A panel for each measure over one axis or two: curves with error bars, or a phase diagram."""
    across, *rest = axes
    is_turned = bool(rest) and len(across.labels) <= min(_MOST_CURVES, len(rest[0].labels) - 1)
    if is_turned:
        across, rest = rest[0], [across]
    with _open_figure(path, title, len(means)) as panels:
        for panel, name in zip(panels, means, strict=True):
            mean, error = (a.T if is_turned else a for a in (means[name], errors[name]))
            if rest and len(rest[0].labels) > _MOST_CURVES:
                _draw_phase_diagram(panel, across, rest[0], mean, name)
            else:
                _draw_curves(panel, across, rest[0] if rest else None, mean, error)
                panel.set_ylabel(name)
            _label_axis(panel.xaxis, across)


@contextmanager
def _open_figure(path: Path, title: str, count: int) -> Iterator[list[Axes]]:
    """Panels to draw on, which are saved when the block ends. Users' text is never read as TeX."""
    columns = ceil(count / _MOST_ROWS)
    rows = ceil(count / columns)
    width, height = _PANEL_INCHES
    style = {"text.parse_math": False, "text.usetex": False, "axes.formatter.use_mathtext": False}
    with rc_context(style):  # type: ignore[arg-type]
        figure = Figure((width * columns, height * rows + 1), _DPI, layout="constrained")
        figure.suptitle(fill(title, _TITLE_COLUMNS * columns), fontsize="medium")
        yield [figure.add_subplot(rows, columns, number + 1) for number in range(count)]
        figure.savefig(path)


def _draw_curves(
    panel: Axes, across: PlotAxis, family: PlotAxis | None, mean: np.ndarray, error: np.ndarray
) -> None:
    order = np.argsort(across.places)
    means, errors = (values[order].reshape(len(order), -1).T for values in (mean, error))
    style = "o-" if across.is_quantity else "o"
    curves = [
        panel.errorbar(across.places[order], y, np.nan_to_num(bar), fmt=style, color=color, ms=3)
        for y, bar, color in zip(means, errors, choose_distinct_hues(len(means)), strict=True)
    ]
    if family is not None:
        names = [_shorten(label) for label in family.labels]
        panel.legend(curves, names, title=family.name, frameon=False)


def _draw_phase_diagram(
    panel: Axes, across: PlotAxis, up: PlotAxis, mean: np.ndarray, name: str
) -> None:
    columns, rows = np.argsort(across.places), np.argsort(up.places)
    mesh = panel.pcolormesh(
        across.places[columns], up.places[rows], mean[np.ix_(columns, rows)].T, shading="nearest"
    )
    panel.figure.colorbar(mesh, ax=panel, label=name)
    _label_axis(panel.yaxis, up)


def _label_axis(side: Axis, axis: PlotAxis) -> None:
    side.set_label_text(axis.name)
    if axis.is_text:
        stride = ceil(len(axis.labels) / _MOST_TICKS)
        names = [_shorten(label) for label in axis.labels[::stride]]
        turn: dict[str, Any] = {"rotation": 45, "ha": "right"} if side is side.axes.xaxis else {}
        side.set_ticks(axis.places[::stride], names, **turn)
    elif all(isinstance(label, int) for label in axis.labels):
        side.set_major_locator(MaxNLocator(integer=True))


def _make_visible(color: str) -> str:
    return GREY if min(bytes.fromhex(color[1:])) > _PALEST else color


def _shorten(label: object) -> str:
    text = str(label)
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…"

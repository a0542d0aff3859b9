"""Tables of measures, with sparklines."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, product
from math import prod

import numpy as np
from rich.console import Console, ConsoleOptions, RenderResult
from rich.measure import Measurement
from rich.table import Table
from rich.text import Text

_BARS = "▁▂▃▄▅▆▇█"
_LONGEST_LINE = 48
_BAR_CELLS = 16


@dataclass(frozen=True, eq=False)
class Sparkline:
    """A series from its least value to its greatest, averaged to fit the room that there is."""

    values: np.ndarray

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        return Measurement(1, min(len(self.values), _LONGEST_LINE))

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width = max(1, min(len(self.values), _LONGEST_LINE, options.max_width))
        means = np.array([part.mean() for part in np.array_split(self.values, width)])
        known = means[np.isfinite(means)]
        low, spread = (known.min(), np.ptp(known)) if len(known) else (0, 0)
        heights = (means - low) / (spread if spread > 1e-12 else 1) * (len(_BARS) - 1)
        yield Text("".join(_BARS[round(h)] if np.isfinite(h) else " " for h in heights), "cyan")


def format_number(value: float) -> str:
    """A value to four figures, or whole with separators."""
    if not np.isfinite(value):
        return "-"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def draw_series_table(series: Mapping[str, np.ndarray]) -> Table:
    """A row for each measure: its first, mean and last values, and its course."""
    table = make_table([""], ["first", "mean", "last"])
    table.add_column("over time")
    for name, values in series.items():
        figures = map(format_number, (values[0], values.mean(), values[-1]))
        table.add_row(Text(name), *figures, Sparkline(values))
    return table


def draw_facts_table(facts: Iterable[tuple[str, str]]) -> Table:
    """Names beside their values."""
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for name, value in facts:
        table.add_row(Text(name), Text(value))
    return table


@dataclass(frozen=True, eq=False)
class SweepTable:
    """A row for each of the first `most` settings, with a bar for the first measure.

    Measures that do not fit beside each other go on in another table.
    """

    axes: Mapping[str, Sequence[object]]
    means: Mapping[str, np.ndarray]
    errors: Mapping[str, np.ndarray]
    most: int

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        settings = list(islice(product(*self.axes.values()), self.most))
        labels = {name: [str(s[i]) for s in settings] for i, name in enumerate(self.axes)}
        groups: list[dict[str, list[str]]] = [{}]
        for name, means in self.means.items():
            column = list(map(_format_estimate, means.flat[: self.most], self.errors[name].flat))
            room = options.max_width - _BAR_CELLS * (len(groups) == 1)
            if (
                groups[-1]
                and _measure_width(labels) + _measure_width(groups[-1] | {name: column}) > room
            ):
                groups.append({})
            groups[-1][name] = column
        for figures in groups:
            table, columns = make_table(labels, figures), [*labels.values(), *figures.values()]
            if figures is groups[0]:
                name = next(iter(figures))
                table.add_column(
                    Text(name), style="cyan", no_wrap=True, overflow="crop", max_width=_BAR_CELLS
                )
                columns.append(_draw_bars(self.means[name].flat[: self.most]))
            else:
                yield Text()
            for row in zip(*columns, strict=True):
                table.add_row(*map(Text, row))
            yield table
        if (more := prod(map(len, self.axes.values())) - self.most) > 0:
            yield Text(f"and {more:,} more settings")


def _measure_width(columns: Mapping[str, Sequence[str]]) -> int:
    return sum(2 + max(map(len, [heading, *texts])) for heading, texts in columns.items())


def _draw_bars(values: np.ndarray) -> list[str]:
    heights = np.nan_to_num(abs(values), posinf=0)
    return ["▇" * round(length) for length in heights / (heights.max() or 1) * _BAR_CELLS]


def _format_estimate(mean: float, error: float) -> str:
    """A mean to the second figure of its standard error, if it has one."""
    if not error > 1e-12 * abs(mean):
        return format_number(mean)
    decimals = max(0, 1 - int(np.floor(np.log10(error))))
    return f"{mean:,.{decimals}f} ± {error:,.{decimals}f}"


def make_table(labels: Iterable[str], figures: Iterable[str]) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in labels:
        table.add_column(Text(heading), overflow="fold")
    for heading in figures:
        table.add_column(Text(heading), justify="right", overflow="fold")
    return table

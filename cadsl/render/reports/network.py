"""A network's layers as a table, and one step through them as figures of numbers."""

from collections.abc import Mapping, Sequence

import numpy as np
from rich.columns import Columns
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.table import Table
from rich.text import Text

_MOST_ROWS = 40
_MOST_CHANNELS = 20


def draw_layer_table(layers: Sequence[tuple[str, str, int, int]]) -> RenderableType:
    """Each layer's name, kind, channels and parameters, and the total of those."""
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column("layer", style="bold")
    table.add_column("kind")
    table.add_column("channels", justify="right")
    table.add_column("parameters", justify="right")
    rows = [(name, kind, f"{channels:,}", f"{size:,}") for name, kind, channels, size in layers]
    if len(rows) > _MOST_ROWS:
        rows[_MOST_ROWS - 5 : -5] = [("…", f"{len(rows) - _MOST_ROWS:,} more layers", "", "")]
    for row in rows:
        table.add_row(*row)
    table.add_row("total", "", "", f"{sum(layer[3] for layer in layers):,}")
    return table


def draw_step(outputs: Mapping[str, np.ndarray]) -> RenderableType:
    """The output `[*grid, channel]` of each layer by name. A 3-D grid shows its middle slice."""
    width = max(len(_format_number(n)) for output in outputs.values() for n in np.unique(output))
    parts: list[RenderableType] = []
    for name, output in outputs.items():
        count = output.shape[-1]
        active = np.flatnonzero(output.reshape(-1, count).any(axis=0))
        shown = list(range(count)) if count <= _MOST_CHANNELS else active[:_MOST_CHANNELS].tolist()
        note = f"  {len(shown)} of {count:,} channels" if len(shown) < count else ""
        parts.append(Text.assemble((name, "bold"), (note, "dim")))
        labels = [str(i) if count > 1 else "" for i in shown]
        if output.ndim == 2:
            parts.append(_Rows(output.T[shown], labels, width))
        else:
            plane = output[len(output) // 2] if output.ndim == 4 else output
            grids = (
                _draw_grid(plane[..., i], label) for i, label in zip(shown, labels, strict=True)
            )
            parts.append(Columns(grids, padding=(0, 3)))
        parts.append(Text())
    return Group(*parts)


class _Rows:
    """The channels of a 1-D grid, one below another, with as many cells as the window fits."""

    def __init__(self, channels: np.ndarray, labels: list[str], width: int) -> None:
        self.channels, self.labels, self.width = channels, labels, width

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        cells = max(1, (options.max_width - 5) // (self.width + 1))
        for label, row in zip(self.labels, self.channels, strict=True):
            yield Text.assemble((f"{label:>4} ", "dim"), _draw_line(row[:cells], self.width))


def _draw_grid(plane: np.ndarray, label: str) -> Text:
    width = max(len(_format_number(n)) for n in plane.flat)
    heading = [Text(f" channel {label}", "dim")] if label else []
    return Text("\n").join([*heading, *(_draw_line(row, width) for row in plane)])


def _draw_line(row: np.ndarray, width: int) -> Text:
    return Text.assemble(*((f" {_format_number(n):>{width}}", "cyan" if n else "dim") for n in row))


def _format_number(value: float) -> str:
    if not value:
        return "·"
    return str(int(value)) if float(value).is_integer() else f"{value:.2f}"

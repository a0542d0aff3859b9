"""The files that `analyze` and `sweep` write of their measures: tables and plots."""

import csv
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from cadsl.analysis.summary import Summary
from cadsl.api.inputs.options import Outputs, list_outputs
from cadsl.formats.output import replace_atomically
from cadsl.model.errors import CadslError, Location
from cadsl.model.states import States

_KINDS = {".zarr": "store", ".csv": "table", ".png": "plot", ".svg": "plot", ".pdf": "plot"}


def sort_outputs(given: Outputs, kinds: Collection[str]) -> dict[str, Path]:
    """The outputs by their kinds, which their extensions say: `store`, `table` or `plot`."""
    paths: dict[str, Path] = {}
    for path in list_outputs(given):
        kind = _KINDS.get(path.suffix.lower(), "")
        if kind not in kinds or kind in paths:
            listed = ", ".join(f"one {kind} ({_list_suffixes(kind)})" for kind in kinds)
            raise CadslError(f"this command writes at most {listed}", Location(str(path)))
        paths[kind] = path
    return paths


def _list_suffixes(kind: str) -> str:
    return ", ".join(suffix for suffix, its in _KINDS.items() if its == kind)


def write_run_table(path: Path, summary: Summary) -> None:
    """A row for each measured step. What is undefined is empty."""
    from cadsl.sweeps.tables import format_figure

    columns = {"step": summary.steps}
    if summary.has_states:
        columns |= {"population": summary.population, "density": summary.density}
        columns |= {f"density({name})": values for name, values in summary.densities.items()}
    columns |= _collect_series(summary, taken=columns)
    with replace_atomically(path) as new, new.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        figures = (map(format_figure, column.tolist()) for column in columns.values())
        writer.writerows(zip(*figures, strict=True))


def write_run_plot(path: Path, title: str, summary: Summary, states: States) -> None:
    """Curves of the states' densities and of the other measures."""
    from cadsl.render.plots import plot_run

    densities = list(summary.densities.values()) if summary.has_states else []
    with replace_atomically(path) as new:
        plot_run(new, title, summary.steps, densities, states, _collect_series(summary))


def _collect_series(summary: Summary, taken: Collection[str] = ()) -> dict[str, np.ndarray]:
    """The spec's own measures, marked if their names are taken, and then the built-in ones."""
    built_in = {"block_entropy": summary.block_entropy, "damage": summary.damage}
    own = {
        f"measure {name}" if name in (*taken, *built_in) else name: values
        for name, values in summary.measures.items()
    }
    return own | {name: values for name, values in built_in.items() if values is not None}


def list_plotted_axes(path: Path, axes: Mapping[str, Sequence[str | int | float]]) -> list[str]:
    """The axes along which a sweep varies, of which a plot has room for one or two."""
    varied = [name for name, labels in axes.items() if len(labels) > 1]
    if not 1 <= len(varied) <= 2:
        raise CadslError(
            f"a plot shows a sweep over one or two axes, and this one has {len(varied)} with "
            "several values; write a .csv file instead",
            Location(str(path)),
        )
    return varied


def write_sweep_plot(
    path: Path,
    title: str,
    axes: Mapping[str, Sequence[str | int | float]],
    params: Collection[str],
    means: Mapping[str, np.ndarray],
    errors: Mapping[str, np.ndarray],
) -> None:
    """Each measure over the axes that vary. Only the values of `params` are quantities."""
    from cadsl.render.plots import PlotAxis, plot_sweep

    varied = [PlotAxis(name, axes[name], name in params) for name in list_plotted_axes(path, axes)]
    fixed = [f"{name} = {labels[0]}" for name, labels in axes.items() if len(labels) == 1]
    means, errors = ({name: np.squeeze(a) for name, a in it.items()} for it in (means, errors))
    with replace_atomically(path) as new:
        plot_sweep(new, ", ".join([title, *fixed]), varied, means, errors)

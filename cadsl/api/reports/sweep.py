"""The result of `sweep`."""

import json
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from rich.console import Group
from rich.text import Text

from cadsl.model.errors import CadslError
from cadsl.render.notebook import render_html
from cadsl.render.reports.measures import SweepTable
from cadsl.sweeps.plan import SAMPLE, Label

if TYPE_CHECKING:
    import xarray

_SETTINGS_SHOWN = 40
"""How long the table is when a file holds the rest."""


@dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """A finished sweep, of which `resumed` runs were done before.

    `means` has each measure's mean over the samples, with the axes of `axes`, and `errors` its
    standard error. `measures` has every run's value, but only if no file holds them.
    """

    axes: dict[str, tuple[Label, ...]]
    samples: int
    resumed: int
    means: dict[str, np.ndarray]
    errors: dict[str, np.ndarray]
    measures: dict[str, np.ndarray]
    store: Path | None
    csv: Path | None
    notes: tuple[str, ...]

    @property
    def runs(self) -> int:
        """The settings times the samples."""
        return prod(map(len, self.axes.values())) * self.samples

    def to_xarray(self) -> "xarray.Dataset":
        """The results as an `xarray.Dataset`, which reads a store only as it is used."""
        import xarray

        if self.store is not None:
            stored = xarray.open_zarr(self.store)
            # NetCDF has no attributes that are dictionaries.
            nested = {name: v for name, v in stored.attrs.items() if isinstance(v, dict)}
            return stored.assign_attrs({name: json.dumps(v) for name, v in nested.items()})
        if self.csv is not None:
            raise CadslError(f"this sweep has no store; its measures are in {self.csv}")
        coordinates = {**self.axes, SAMPLE: range(self.samples)}
        variables = {name: (list(coordinates), values) for name, values in self.measures.items()}
        return xarray.Dataset(variables, {name: list(v) for name, v in coordinates.items()})

    def __rich__(self) -> Group:
        most = _SETTINGS_SHOWN if self.store or self.csv else self.runs
        tables = [SweepTable(self.axes, self.means, self.errors, most)] if self.means else []
        return Group(*tables, Text(self._describe()))

    def _repr_html_(self) -> str:
        return render_html(self.__rich__())

    def __repr__(self) -> str:
        return f"<Sweep of {self._describe()}>"

    def _describe(self) -> str:
        lengths = {name: len(labels) for name, labels in self.axes.items()} | {SAMPLE: self.samples}
        noun = "run" if self.runs == 1 else "runs"
        text = (
            f"{self.runs:,} {noun} ({', '.join(f'{name}: {n:,}' for name, n in lengths.items())})"
        )
        if files := [str(path) for path in (self.store, self.csv) if path]:
            text += f" in {' and '.join(files)}"
        return text + (f"; {self.resumed:,} were there already" if self.resumed else "")

"""The result of `forecast`."""

from dataclasses import dataclass

import numpy as np
from rich.console import Group
from rich.text import Text

from cadsl.model.states import States
from cadsl.render.notebook import render_html
from cadsl.render.reports.measures import make_table


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """What a map becomes in `steps` steps. `samples` is None if the chances are exact.

    - `chances`: float32 `[state, *grid]`, in the order of `states.values`, and NaN outside.
    - `map`: the likeliest state values, under the demand if it `has_demand`.
    - `before`, `expected`: each state's cells at the start, and their expected number at the end.
    - `changes`, `expected_changes`: the cells that differ from the start in `map`, and on average.
    - `protected`: how many cells were kept from changing. `notes` say how files were read.
    """

    name: str
    states: States
    steps: int
    samples: int | None
    chances: np.ndarray
    map: np.ndarray
    before: np.ndarray
    expected: np.ndarray
    changes: int
    expected_changes: float
    has_demand: bool
    protected: int
    notes: tuple[str, ...]

    def __rich__(self) -> Group:
        table = make_table(["cells"], ["at the start", "expected", "in the map", "change"])
        for value, before, mean in zip(self.states.values, self.before, self.expected, strict=True):
            after = np.count_nonzero(self.map == value)
            counts = f"{before:,}", f"{mean:,.0f}", f"{after:,}", f"{after - before:+,}"
            table.add_row(Text(self.states.name(value)), *counts)
        lines = [
            f"The map changes {self.changes:,} cells; the rule expects {self.expected_changes:,.0f}"
            " to change."
        ]
        if not self.has_demand and self.changes < self.expected_changes / 2:
            lines.append("Most cells are likeliest to stay. To place more, add --demand expected.")
        if self.protected:
            lines.append(f"{self.protected:,} cells are protected.")
        return Group(Text(self._describe(), "bold"), table, *map(Text, lines))

    def _repr_html_(self) -> str:
        return render_html(self.__rich__())

    def __repr__(self) -> str:
        return f"<Forecast of {self._describe()}>"

    def _describe(self) -> str:
        steps = "1 step" if self.steps == 1 else f"{self.steps:,} steps"
        runs = "1 run" if self.samples == 1 else f"{self.samples or 0:,} runs"
        return f"{self.name}: {steps}, {f'the mean of {runs}' if self.samples else 'exact chances'}"

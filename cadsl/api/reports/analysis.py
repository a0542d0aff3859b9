"""The result of `analyze`, as values, a table or JSON."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from rich.console import Group
from rich.text import Text

from cadsl.analysis.cycles import Cycle
from cadsl.analysis.summary import Summary
from cadsl.analysis.traits import Traits
from cadsl.api.reports.json_text import format_json
from cadsl.model.grid import format_size
from cadsl.render.notebook import render_html
from cadsl.render.reports.measures import draw_facts_table, draw_series_table, format_number

_MOST_STATES_SHOWN = 8


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Summary):
    """The measures of a `Summary`, the traits of an automaton's `rules`, and how the run ends.

    `cycle` is the first sample's, if it has reached one.
    """

    name: str
    is_stochastic: bool
    is_cycle_sought: bool
    cycle: Cycle | None
    rules: tuple[Traits, ...]
    notes: tuple[str, ...]

    def to_json(self) -> str:
        """All fields as one object. What is undefined is null."""
        return format_json(self)

    def __rich__(self) -> Group:
        title, series = Text(self.title, "bold"), draw_series_table(self._collect_series())
        facts = list(self._list_facts())
        return Group(title, series, "", draw_facts_table(facts)) if facts else Group(title, series)

    def _repr_html_(self) -> str:
        return render_html(self.__rich__())

    def __repr__(self) -> str:
        return f"<Analysis of {self.title}>"

    @property
    def title(self) -> str:
        """What was measured, in a line."""
        batch = f", mean of {self.samples:,} samples" if self.samples > 1 else ""
        steps = f"steps {self.steps[0]:,} to {self.steps[-1]:,}"
        if len(self.steps) > 1 and (every := self.steps[1] - self.steps[0]) > 1:
            steps += f" by {every:,}"
        return f"{self.name}: {format_size(self.size)} cells, {steps}{batch}"

    def _collect_series(self) -> dict[str, np.ndarray]:
        series = {"population": self.population, "density": self.density} if self.has_states else {}
        if 2 < len(self.densities) <= _MOST_STATES_SHOWN:
            series |= {f"  of {name}": values for name, values in self.densities.items()}
        if self.block_entropy is not None:
            block = format_size([self.block] * len(self.size))
            series[f"block entropy ({block})"] = self.block_entropy
        if self.damage is not None:
            series["damage"] = self.damage
        return series | self.measures

    def _list_facts(self) -> Iterator[tuple[str, str]]:
        if self.cell_entropy is not None:
            yield "cell entropy", f"{format_number(self.cell_entropy)} bits"
        if self.mutual_information is not None:
            yield "mutual information", f"{format_number(self.mutual_information)} bits"
        if (size := self.compressed_size) is not None:
            bits = format_number(8 * size / (len(self.steps) * np.prod(self.size)))
            yield "compressed size", f"{format_number(size)} bytes, {bits} bits a cell"
        if self.is_cycle_sought:
            yield "cycle" if self.samples == 1 else "cycle of sample 0", self._describe_cycle()
        for rule in self.rules:
            yield "", ""
            yield "rule", rule.name
            activity = rule.langton_lambda
            yield (
                "Langton's λ",
                "too large to tell" if activity is None else format_number(activity),
            )
            known = ("too large to tell",) if rule.symmetries is None else rule.symmetries
            yield "symmetries", ", ".join(known) or "none"
            if rule.equivalents:
                yield "equivalent rules", ", ".join(map(str, rule.equivalents))

    def _describe_cycle(self) -> str:
        if (cycle := self.cycle) is None:
            return "not sought: the rule is stochastic" if self.is_stochastic else "none found"
        text = f"transient {cycle.transient:,}, period {cycle.period:,}"
        if any(cycle.displacement):
            text += f", displacement ({', '.join(map(str, cycle.displacement))})"
        if cycle.period_in_place not in (None, cycle.period):
            text += f"; back in place after {cycle.period_in_place:,}"
        return text

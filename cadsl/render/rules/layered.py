"""Layers, and the rules that no table of neighborhoods can show, in words and small pictures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

from cadsl.model.automaton import SWEEPS
from cadsl.model.expr import Cell, Expr
from cadsl.model.layer import Layer
from cadsl.model.layered.probing import draws_numbers
from cadsl.model.neighborhood import Offset
from cadsl.model.rule import Chance, Clause, Rule
from cadsl.render.document import highlight_code
from cadsl.render.palette import GREEN
from cadsl.render.rules.cards import format_percent
from cadsl.render.rules.firing import RuleVisit, explain_update, tabulate_values
from cadsl.render.rules.tree import Branch, format_outcome
from cadsl.render.rules.wording import Wording, group_states
from cadsl.render.shading import format_value

_MOST_VALUES, _MOST_NEIGHBORS = 24, 8


def draw_layers(layers: Sequence[Layer], wording: Wording) -> Table:
    """What each layer holds, and where its values come from."""
    table = Table.grid(padding=(0, 2))
    for layer in layers:
        kind = "real" if layer.bounds is None else "{}..{}".format(*layer.bounds)
        table.add_row(Text(layer.name, "bold"), kind, Text(_describe_origin(layer, wording), "dim"))
    return table


def _describe_origin(layer: Layer, wording: Wording) -> str:
    count = len(layer.values.array) if layer.values else 0
    if layer.is_given:
        frames = f", with {count:,} frames" * (count > 1)
        return f"given{frames}" if count else f"to be given, with --layer {layer.name}=FILE"
    if count:
        return "starts from an array"
    least = layer.bounds[0] if layer.bounds else 0
    return f"starts at {least if layer.initial is None else wording.format_expr(layer.initial)}"


def build_clause_tree(rule: Rule, wording: Wording) -> Branch:
    """For each state, the clauses that are tried on it, in order."""

    def branch(clauses: Sequence[Clause]) -> tuple[Branch, ...]:
        return tuple(Branch(wording.format_clause(clause)) for clause in clauses)

    states, by_clauses = wording.states, group_states(rule, wording.states)
    if len(by_clauses) == 1 or rule.is_block:
        return Branch(rule.name, children=branch(rule.clauses))
    branches = (
        Branch(", ".join(map(states.name, values)), None if tried else "stays", "", branch(tried))
        for tried, values in by_clauses.items()
    )
    return Branch(rule.name, children=tuple(branches))


class LayerTrace(Protocol):
    """What is needed of `analysis.layered_tracing.LayeredVisit`, which documents these."""

    @property
    def values(self) -> Mapping[Expr, float]: ...
    @property
    def holding(self) -> Mapping[int, Mapping[Offset, tuple[float, ...]]]: ...
    @property
    def layers(self) -> Mapping[str, tuple[float, float]]: ...


@dataclass(frozen=True)
class LayeredFiring:
    """One layered rule applied to one cell: what it read, the clause that holds, and the result."""

    visit: RuleVisit
    trace: LayerTrace
    manner: str
    wording: Wording

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self._tabulate_values()
        yield Text()
        yield self._tabulate_clauses()
        if remarks := " ".join(filter(None, self._list_remarks())):
            yield Text(f"\n{remarks}")
        states = self.wording.states
        results = [format_outcome(self.visit.result, states, console)] * (len(states) > 1)
        for name, (old, new) in self.trace.layers.items():
            was = f" (was {format_value(old)})" * (old != new)
            results.append(Text.assemble(f"{name} = ", (format_value(new), "bold"), (was, "dim")))
        yield Text.assemble("\nResult: ", Text(", ").join(results))

    def _tabulate_values(self) -> Table:
        states = self.wording.states
        values = {
            term: states.name(int(value)) if isinstance(term, Cell) else format_value(value)
            for term, value in list(self.trace.values.items())[:_MOST_VALUES]
            if len(states) > 1 or not isinstance(term, Cell)
        }
        return tabulate_values(values, self.wording)

    def _tabulate_clauses(self) -> Table:
        table = Table.grid(padding=(0, 2))
        table.add_column(no_wrap=True)
        for number, clause in enumerate(self.visit.rule.clauses):
            text = self.wording.format_clause(clause)
            if clause.guard and draws_numbers([clause.guard]):
                table.add_row(Text(" by chance", "dim"), highlight_code(text))
            elif (neighbors := self.trace.holding.get(number)) is None:
                table.add_row(Text(" no", "dim"), Text(text, "dim"))
            else:
                table.add_row(Text(" holds", f"bold {GREEN}"), highlight_code(text))
                for place, chances in list(neighbors.items())[:_MOST_NEIGHBORS]:
                    if detail := self._describe_case(clause, place, chances):
                        table.add_row("", Text(f"  {detail}", "dim"))
                if len(neighbors) > _MOST_NEIGHBORS:
                    table.add_row("", Text(f"  … of {len(neighbors):,} neighbors", "dim"))
                return table
        table.add_row("", "Where no clause holds, the rule keeps the cell as it is.")
        return table

    def _describe_case(self, clause: Clause, place: Offset, chances: tuple[float, ...]) -> str:
        parts = []
        if clause.partner:
            parts.append(f"towards ({', '.join(map(str, place[: self.wording.dims]))})")
        if isinstance(clause.outcome, Chance) and not draws_numbers([*clause.expressions()]):
            parts.append(f"with a chance of {', '.join(map(format_percent, chances))}")
        return " ".join(parts)

    def _list_remarks(self) -> list[str]:
        is_sweep = self.wording.automaton.update.scheme in SWEEPS
        remarks = [
            "These are the values from before the sweep, which may change them first."
            if is_sweep
            else explain_update(self.visit, self.wording)
        ]
        if any(clause.partner for clause in self.visit.rule.clauses):
            claim = "" if is_sweep else ", which must have the highest claim on both cells"
            remarks.append(f"A move goes to one neighbor{claim}; a neighbor may also move here.")
        if self.manner == "at random":
            remarks.append("The rule acts on one cell, drawn from those where a clause holds.")
        elif self.manner == "until stable":
            remarks.append("This is the first round, and the result is that of the last.")
        return remarks

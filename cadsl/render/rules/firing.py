"""Why one cell became what it did."""

from functools import cached_property
from typing import Protocol

import numpy as np
from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

from cadsl.model.core.listed import PLANES
from cadsl.model.expr import SELF, Cell, Expr, Let, Match, strip_names, walk
from cadsl.model.neighborhood import Offset
from cadsl.model.rule import Rule
from cadsl.render.document import highlight_code
from cadsl.render.palette import GREEN
from cadsl.render.rules.cards import WIDEST, draw_card
from cadsl.render.rules.patches import PatchBatch, ReadCells
from cadsl.render.rules.tree import format_outcome
from cadsl.render.rules.wording import Wording, find_conditions
from cadsl.render.terminal.lines import make_printable

_MOST_CONDITIONS, _MOST_CLAUSES = 24, 12


class RuleVisit(Protocol):
    """What is needed of `analysis.tracing.Visit`, which documents these."""

    @property
    def rule(self) -> Rule: ...
    @property
    def place(self) -> Offset: ...
    @property
    def anchor(self) -> Offset: ...
    @property
    def step(self) -> int: ...
    @property
    def result(self) -> int: ...
    def read(self, plane: str, offsets: np.ndarray) -> np.ndarray: ...


def explain_update(visit: RuleVisit, wording: Wording) -> str:
    """What the update scheme, or being outside, does to the cell besides the rule."""
    states, update = wording.states, wording.automaton.update
    own = np.subtract([visit.place], visit.anchor)
    if visit.read("state", own)[0] == len(states):
        return "The cell is outside the world, so no rule changes it."
    match update.scheme:
        case "async" if update.rate is not None:
            return f"The rule is applied with probability {wording.format_expr(update.rate)}."
        case "checkerboard" if (sum(visit.place) + visit.step) % 2:
            return "The cell rests at this step of the checkerboard, so the rule is not applied."
        case "margolus":
            corner = ", ".join(map(str, visit.anchor[: wording.dims]))
            return f"The cell's block begins at {corner}."
        case "second_order":
            before = states.name(states.labels[visit.read("previous", own)[0]])
            return f"The state a step ago, {before}, is then subtracted modulo {len(states)}."
        case "sequential" | "random_order":
            return "Neighbors that the sweep reached first are shown with their new states."
    return ""


def tabulate_values(values: dict[Expr, str], wording: Wording) -> Table:
    """Expressions with their values, and beside a `let` what it stands for."""
    table = Table.grid(padding=(0, 1))
    for expr, value in values.items():
        meaning = Text(wording.format_expr(expr.body) if isinstance(expr, Let) else "", "dim")
        table.add_row(
            "", highlight_code(wording.format_expr(expr)), "=", Text(value, "bold"), meaning
        )
    return table


class Firing:
    """One rule applied to one cell: what it saw, its conditions, and the clause that decided."""

    def __init__(self, visit: RuleVisit, wording: Wording) -> None:
        self.visit, self.rule, self.wording = visit, visit.rule, wording
        sites = ReadCells.of(self.rule, wording.states, wording.dims)
        seen = np.concatenate([visit.read(plane, sites.list_places(plane)) for plane in PLANES])
        self.patch = PatchBatch(sites, seen[None], wording.states, wording.dims)

    @cached_property
    def clause(self) -> int:
        """The number of the clause that fired, or the number of clauses if none did."""
        return int(self.patch.find_clauses(self.rule)[0])

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        if np.ptp(self.patch.sites.list_places("state"), axis=0).max() < WIDEST:
            (outcomes,) = self.patch.list_outcomes(self.rule)
            card = draw_card(self.patch, 0, outcomes, console, self.wording.is_hexagonal)
            yield make_printable([*card, []])
        yield self._tabulate_conditions()
        yield Text()
        yield self._tabulate_clauses()
        if remark := explain_update(self.visit, self.wording):
            yield Text(f"\n{remark}")
        label = format_outcome(self.visit.result, self.patch.states, console)
        yield Text.assemble("\nResult: ", label)

    def _tabulate_conditions(self) -> Table:
        nodes = walk(self.rule.expressions())
        cells = [node for node in nodes if isinstance(node, Cell)]
        found = dict.fromkeys([SELF, *find_conditions(self.rule.clauses), *cells])
        shown = list(found)[:_MOST_CONDITIONS]
        values = map(self._format_value, shown, self.patch.evaluate(shown))
        return tabulate_values(dict(zip(shown, values, strict=True)), self.wording)

    def _format_value(self, expr: Expr, values: np.ndarray) -> str:
        value = values[0].item()
        expr = strip_names(expr)
        if isinstance(expr, Match):
            return "true" if value else "false"
        if isinstance(expr, Cell):
            return self.patch.states.name(value)
        return f"{value:.6g}" if isinstance(value, float) else str(value)

    def _tabulate_clauses(self) -> Table:
        """The clause that fired, after the last few of those that were tried and did not."""
        table, first = Table.grid(padding=(0, 2)), max(0, self.clause - _MOST_CLAUSES)
        table.add_column(no_wrap=True)
        if first:
            table.add_row(Text(" no", "dim"), Text(f"{first:,} earlier clauses", "dim"))
        for clause in self.rule.clauses[first : self.clause]:
            table.add_row(Text(" no", "dim"), Text(self.wording.format_clause(clause), "dim"))
        if self.clause == len(self.rule.clauses):
            table.add_row("", "No clause matches, so the rule keeps the state.")
        else:
            fired = highlight_code(self.wording.format_clause(self.rule.clauses[self.clause]))
            table.add_row(Text(" fired", f"bold {GREEN}"), fired)
        return table

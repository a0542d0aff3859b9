"""The evidence for a discovery, gathered for its report."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cadsl.api.discovery.sentences import word
from cadsl.api.discovery.spec_writer import SpecWriter
from cadsl.discovery.checks.changes import count_markov_bits
from cadsl.discovery.data.boundaries import format_edge
from cadsl.discovery.evidence.coverage import find_unseen_cases
from cadsl.discovery.evidence.holdout import Holdout
from cadsl.discovery.evidence.intervals import estimate_rows, list_pooled_rows
from cadsl.discovery.explanation import Explanation
from cadsl.discovery.remarks import Check, Remark, remark
from cadsl.discovery.synthesis.case_listing import write_case_clauses
from cadsl.discovery.synthesis.fitted_rule import Estimate, FittedRule
from cadsl.discovery.synthesis.tree import DecisionTree
from cadsl.discovery.tables.cases import Cases
from cadsl.model.expr import PREVIOUS, Cell, Const, Count, State, Sum, apply
from cadsl.model.neighborhood import Neighborhood
from cadsl.render.reports.literate_spec import MOST_LINES, Report, RuleReport
from cadsl.render.rules.tree import Branch

_LONGEST_LINE = 160
_CASES_LISTED = 12
"""The most cases of a pool that are given with their own intervals."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the data says for and against an explanation. Each part is worked out when asked for."""

    found: Explanation
    writer: SpecWriter
    holdout: Holdout | None
    checks: tuple[Check, ...]

    @cached_property
    def unseen(self) -> list[Cases]:
        """For each rule, a neighborhood for each case that the data never showed."""
        return [find_unseen_cases(fitted) for fitted in self.found.written.rules]

    @cached_property
    def unseen_count(self) -> int:
        """The number of unseen cases of all rules."""
        return sum(map(len, self.unseen))

    @cached_property
    def markov_bits(self) -> float:
        """What the data takes under a Markov chain on each cell's own state."""
        return count_markov_bits(self.found.observations)

    @property
    def edges(self) -> list[str]:
        """The edge of each axis, x first."""
        return [format_edge(edge) for edge in self.found.observations.edges]

    def list_probabilities(self) -> list[dict[str, Any]]:
        """Every fitted number, with its clause's index, its 95% interval, and any pooled cases."""
        listed = []
        for fitted in self.found.rules:
            for estimate in fitted.estimates:
                pooled = list_pooled_rows(fitted, estimate)
                shown = estimate_rows(fitted, estimate, pooled[:_CASES_LISTED])
                cases = [
                    {"case": self._write_row(fitted, row), "value": value, "low": low, "high": high}
                    for row, value, low, high in shown
                ]
                more = {"meaning": self._name_estimate(estimate), "pooled": len(pooled)}
                listed.append(asdict(estimate) | more | {"cases": cases})
        return listed

    def _write_row(self, fitted: FittedRule, row: int) -> str:
        """The value of each condition in one row of a rule's table."""
        cases = fitted.table.examples.select(np.array([row]))
        tests = (
            apply("==", c, (State if isinstance(c, Cell) else Const)(int(cases.evaluate(c)[0])))
            for c in fitted.conditions
            if not isinstance(c, Cell) or cases.evaluate(c)[0] < cases.states
        )
        return _cut(" and ".join(map(self.writer.write_test, tests)))

    def list_conditions(self) -> list[dict[str, str]]:
        """Every condition, with the proposer that found it."""
        found = {
            self.writer.write_condition(condition): fitted.proposers.get(condition, "catalog")
            for fitted in self.found.written.rules
            for condition in fitted.conditions
        }
        return [{"condition": text, "proposer": name} for text, name in found.items()]

    def list_doubts(self) -> Iterator[Remark]:
        """The doubts that follow from the cases shown, and from rivals."""
        if self.unseen_count:
            yield remark("unseen-cases", count=self.unseen_count)
        for fitted in self.found.written.rules:
            if fitted.shaky_rows:
                shaky = fitted.table.examples.select(np.array(fitted.shaky_rows))
                lines = "; ".join(self._write_cases(fitted, shaky))
                yield remark("little-evidence", cases=_cut(lines, 3 * _LONGEST_LINE))
        if count := sum(fitted.assumed_cases for fitted in self.found.rules):
            yield remark("assumed-cases", count=count)
        if self.found.rivals:
            yield remark("rivals")
        if None in self.found.observations.edges:
            yield remark("crop")
        faults = recording.faults if (recording := self.found.observations.recording) else ()
        if count := sum(len(fault.cells) for fault in faults if fault.kind == "set"):
            yield remark("set-cells", count=count)
        if any(fault.kind == "break" for fault in faults) and not self.found.is_random:
            yield remark("lawful-break")

    def list_rivals(self) -> Iterator[str]:
        """Each rival by its name or else by its clauses, with what sets it apart."""
        for rival in self.found.rivals:
            name = self.writer.find_name(rival.rule)
            yield f"{name or _cut(self.writer.spell_out(rival.rule), 400)}: {word(rival.note)}"

    def list_facts(self) -> Iterator[str]:
        """What was found besides the rule, and how well the rule does."""
        found, edges = self.found, self.edges
        along = [f"{edge} along {axis}" for edge, axis in zip(edges, "xyz", strict=False)]
        yield f"Edges: {edges[0] if len(set(edges)) == 1 else ', '.join(along)}."
        if PREVIOUS in found.window:
            yield word(remark("looks-back"))
        yield from map(word, (*found.notes, *found.written.notes))
        for e in (e for fitted in found.rules[:1] for e in fitted.estimates):
            if e.clause is None:
                yield f"{e.meaning}: {e.value:g} (95%: {e.low:.4g} to {e.high:.4g}).".capitalize()
        read = {layer.name for layer in self.writer.automaton.layers}
        if idle := [f"`{it.name}`" for it in found.observations.layers if it.name not in read]:
            yield word(remark("idle-layers", layers=", ".join(idle)))
        if found.observations.times and (found.has_trees or found.fits):
            yield word(remark("undated"))
        if passed := [check.name for check in self.checks if check.passed]:
            yield f"Checks passed: {', '.join(passed)}."
        lengths = {"rule": found.bits - found.data_bits, "data": found.data_bits}
        baseline = found.observations.census.baseline_bits
        yield word(remark("length", markov=self.markov_bits, baseline=baseline, **lengths))
        if test := self.holdout:
            cost = "" if found.fits else f", at {test.bits:.4f} bits a cell"
            percent = int(test.accuracy * 10_000) / 100  # rounded down, so that 100% means all
            yield word(remark("held-out", cells=test.cells, percent=percent, cost=cost))

    def _find_neighborhood(self) -> Neighborhood | None:
        """The cells that matter, with their weights if the rule has a single weighted sum."""
        conditions = {c for fitted in self.found.rules for c in fitted.conditions}
        masks = [c.neighborhood for c in conditions if isinstance(c, Count | Sum)]
        cells = {cell.offset: 1 for cell in self.found.window if cell.plane == "state"}
        return (
            Neighborhood.of(cells | (masks[0].weights if len(masks) == 1 else {}))
            if cells
            else None
        )

    def complete_report(self, report: Report) -> Report:
        """A report with all that is drawn of the rules."""
        return replace(
            report, neighborhood=self._find_neighborhood(), rules=[*self._report_rules()]
        )

    def _report_rules(self) -> Iterator[RuleReport]:
        """The conditions, the tree and the unseen cases of each rule."""
        writer = self.writer
        for number, (fitted, unseen) in enumerate(
            zip(self.found.written.rules, self.unseen, strict=True)
        ):
            name, usual = writer.automaton.rules[number].name, writer.names[number]
            yield RuleReport(
                title=f"{name} ({_cut(usual, 40)})" if usual else name,
                conditions=[
                    (_cut(writer.write_condition(c)), fitted.proposers.get(c, "catalog"))
                    for c in fitted.conditions
                ],
                tree=self._draw_tree(fitted),
                unseen=self._write_cases(fitted, unseen) if len(unseen) else [],
            )

    def _draw_tree(self, fitted: FittedRule) -> Branch:
        """The rule's own tree, with the cells that each node decides and its fitted numbers."""
        cells = fitted.count_support() * (2**self.writer.dims if fitted.rule.is_block else 1)
        numbers = iter(range(len(cells)))

        def draw(node: DecisionTree, is_root: bool) -> Branch:
            exceptions = tuple(draw(exception, False) for exception in node.exceptions)
            test = self.writer.write_node_test(node)
            if node.outcome is None and not is_root:
                return Branch(test, children=exceptions)
            number = next(numbers)
            intervals = "; ".join(
                f"{self._name_estimate(e)} in {e.low:.4g}..{e.high:.4g}"
                for e in fitted.estimates
                if e.clause == number
            )
            note = f"{round(cells[number]):,} cells" + (intervals and f"; 95%: {intervals}")
            own = (e for e in fitted.estimates if e.clause == number)
            if pooled := next((len(list_pooled_rows(fitted, e)) for e in own), 0):
                note += f", pooled over {pooled:,} cases"
            return Branch(
                _cut(test), _cut(self.writer.write_outcome(node.outcome)), note, exceptions
            )

        return draw(fitted.tree, True)

    def _name_estimate(self, estimate: Estimate) -> str:
        if isinstance(estimate.meaning, str):
            return estimate.meaning
        states = self.writer.states
        return f"P({states.name(states.values[estimate.meaning])})"

    def _write_cases(self, fitted: FittedRule, cases: Cases) -> list[str]:
        clauses, more = write_case_clauses(fitted, cases, MOST_LINES)
        lines = [_cut(line) for line in self.writer.write_clauses(clauses)]
        return [*lines, f"… and {more:,} more"] if more else lines


def _cut(text: str, most: int = _LONGEST_LINE) -> str:
    line = " ".join(text.split())
    return line if len(line) <= most else line[: most - 1] + "…"

"""Putting the evidence for a discovery into words."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cadsl.api.discovery.wording import SpecWriter
from cadsl.discovery.checks.coverage import find_unseen_cases
from cadsl.discovery.checks.holdout import score_held_out
from cadsl.discovery.data.boundaries import format_edge
from cadsl.discovery.data.cases import Cases
from cadsl.discovery.explanation import Estimate, Explanation, FittedRule
from cadsl.discovery.synthesis.tree import TreeNode, build_layered_tree, write_case_clauses
from cadsl.model.expr import PREVIOUS, Count, Sum
from cadsl.model.neighborhood import Neighborhood
from cadsl.render.reports.literate_spec import MOST_LINES, RuleReport, Support
from cadsl.render.rules.tree import Branch

_LONGEST_LINE = 160
_LARGEST_TREE = 4096


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the data says for and against an explanation. Each part is worked out when asked for."""

    found: Explanation
    wording: SpecWriter

    @cached_property
    def unseen(self) -> list[Cases]:
        """For each rule, a neighborhood for each case that the data never showed."""
        return [find_unseen_cases(law) for law in self.found.laws]

    @cached_property
    def unseen_count(self) -> int:
        """The number of unseen cases of all rules."""
        return sum(map(len, self.unseen))

    @property
    def edges(self) -> list[str]:
        """The edge of each axis, x first."""
        return [format_edge(edge) for edge in self.found.observations.edges]

    def probabilities(self) -> list[dict[str, Any]]:
        """Every fitted number, with its clause's index and its 95% interval."""
        estimates = [estimate for law in self.found.laws for estimate in law.estimates]
        return [asdict(e) | {"meaning": self._meaning(e)} for e in estimates]

    def doubts(self) -> Iterator[str]:
        """The doubts that follow from the cases shown, and from rivals."""
        if count := self.unseen_count:
            cases = "1 case" if count == 1 else f"{count:,} cases"
            yield f"The data never showed {cases}; the rule assumes the simplest outcomes there."
        for law in (law for law in self.found.laws if law.shaky_rows):
            lines = self._case_lines(law, law.tally.examples.where(np.array(law.shaky_rows)))
            listed = _cut("; ".join(filter(None, lines)), 3 * _LONGEST_LINE)
            yield f"There is little evidence for: {listed}."
        if count := sum(law.assumed_cases for law in self.found.laws):
            yield (
                f"The data says little or nothing of {count:,} of the kinds of neighborhood that "
                "were told apart; the rule is assumed to treat them by the same conditions."
            )
        if self.found.rivals:
            yield "Other rules fit the data as well; see the rivals."
        if None in self.found.observations.edges:
            yield (
                "No edge fits the outermost cells, so the frames look like a crop of a larger "
                "grid. Those cells are left unexplained, and the spec's edges are a stand-in."
            )

    def rivals(self) -> Iterator[str]:
        """Each rival by its name or else by its clauses, with what sets it apart."""
        for rival in self.found.rivals:
            name = self.wording.name_of(rival.rule)
            yield f"{name or _cut(self.wording.spelled_out(rival.rule), 400)}: {rival.note}"

    def facts(self) -> Iterator[str]:
        """What was found besides the rule, and how well the rule does."""
        found, census = self.found, self.found.observations.census
        edges = self.edges
        along = [f"{edge} along {axis}" for edge, axis in zip(edges, "xyz", strict=False)]
        yield f"Edges: {edges[0] if len(set(edges)) == 1 else ', '.join(along)}."
        if PREVIOUS in found.window:
            yield "The rule reads the frame before; `run --init DATA --frame 1` starts it from two."
        yield from found.notes
        yield from (
            _format_estimate(e).capitalize() + "."
            for e in found.laws[0].estimates
            if e.clause is None
        )
        yield (
            f"Length: {found.model_bits:,.0f} bits for the rule and {found.data_bits:,.0f} for "
            f"what it leaves open, against {census.baseline_bits:,.0f} with no rule."
        )
        if test := score_held_out(found):
            bits = f", at {test.bits:.4f} bits a cell" * (not found.fits)
            yield (
                f"Held out: fitted without the last {test.cells:,} cells, the clauses get "
                f"{_format_percent(test.accuracy)} of them right{bits}."
            )

    def neighborhood(self) -> Neighborhood | None:
        """The cells that matter, with their weights if the rule has a single weighted sum."""
        conditions = {c for law in self.found.laws for c in law.conditions}
        masks = [c.neighborhood for c in conditions if isinstance(c, Count | Sum)]
        cells = {cell.offset: 1 for cell in self.found.window if cell.plane == "state"}
        return (
            Neighborhood.of(cells | (masks[0].weights if len(masks) == 1 else {}))
            if cells
            else None
        )

    def rules(self) -> Iterator[RuleReport]:
        """The tree, the support and the unseen cases of each rule."""
        wording = self.wording
        for number, (law, unseen) in enumerate(zip(self.found.laws, self.unseen, strict=True)):
            name, usual = wording.automaton.rules[number].name, wording.names[number]
            has_tree = law.conditions and len(law.tally) <= _LARGEST_TREE
            has_tree = has_tree and not law.is_random and not law.rule.is_block
            yield RuleReport(
                title=f"{name} ({_cut(usual, 40)})" if usual else name,
                conditions=[wording.condition(condition) for condition in law.conditions],
                tree=self._branch(build_layered_tree(law.tally)) if has_tree else None,
                support=list(self._support(law)),
                unseen=self._case_lines(law, unseen) if len(unseen) else [],
            )

    def _branch(self, node: TreeNode) -> Branch:
        test = "any cell" if node.test is None else _cut(self.wording.expr(node.test))
        children = tuple(map(self._branch, node.exceptions))
        return Branch(
            test, self.wording.states.values[node.state], f"{node.cases:,} cells", children
        )

    def _support(self, law: FittedRule) -> Iterator[Support]:
        *counts, kept = law.support() * (2**self.wording.dims if law.rule.is_block else 1)
        for number, line in enumerate(self.wording.clauses(law.rule.clauses)):
            estimates = "; ".join(self._interval(e) for e in law.estimates if e.clause == number)
            yield Support(_cut(line), round(counts[number]), estimates and f"95%: {estimates}")
        if kept:
            yield Support("# no clause: the cell keeps its state", round(kept))

    def _interval(self, estimate: Estimate) -> str:
        return f"{self._meaning(estimate)} in {estimate.low:.4g}..{estimate.high:.4g}"

    def _meaning(self, estimate: Estimate) -> str:
        if isinstance(estimate.meaning, str):
            return estimate.meaning
        states = self.wording.states
        return f"P({states.name(states.values[estimate.meaning])})"

    def _case_lines(self, law: FittedRule, cases: Cases) -> list[str]:
        clauses = write_case_clauses(law, cases)
        shown = [_cut(line) for line in self.wording.clauses(clauses[:MOST_LINES])]
        return shown + [""] * (len(clauses) - len(shown))


def _format_estimate(estimate: Estimate) -> str:
    return (
        f"{estimate.meaning}: {estimate.value:g} (95%: {estimate.low:.4g} to {estimate.high:.4g})"
    )


def _format_percent(share: float) -> str:
    """Rounded down, so that 100% means all."""
    return f"{int(share * 10_000) / 100:g}%"


def _cut(text: str, most: int = _LONGEST_LINE) -> str:
    line = " ".join(text.split())
    return line if len(line) <= most else line[: most - 1] + "…"

"""The evidence for a rule with layers, moves or formulas, which has terms in place of trees."""

from dataclasses import dataclass, replace
from typing import Any

from cadsl.api.discovery.evidence import Evidence
from cadsl.discovery.layered_explanation import LayeredExplanation
from cadsl.language.printer import print_expr
from cadsl.model.expr import Expr, Let
from cadsl.render.reports.literate_spec import EffectReport, Report


@dataclass(frozen=True, eq=False)
class LayeredEvidence(Evidence):
    """`Evidence` whose numbers and conditions are those that the explanation lists."""

    found: LayeredExplanation

    def list_probabilities(self) -> list[dict[str, Any]]:
        return [
            {"meaning": param.name, "value": param.value, "low": low, "high": high}
            for param, (low, high) in self.found.intervals.items()
        ]

    def list_conditions(self) -> list[dict[str, str]]:
        return [
            {"condition": self._write(condition), "proposer": proposer}
            for condition, proposer in self.found.proposers.items()
        ]

    def complete_report(self, report: Report) -> Report:
        name = self.writer.states.name
        effects = [
            EffectReport(
                f"{name(it.source)} → {name(it.target)}",
                self._write(it.predictor),
                it.low,
                it.high,
                it.chances,
            )
            for it in self.found.effects
        ]
        conditions = [(it["condition"], it["proposer"]) for it in self.list_conditions()]
        return replace(report, conditions=conditions, effects=effects, excess=self.found.excess)

    def _write(self, expr: Expr) -> str:
        return print_expr(expr.body if isinstance(expr, Let) else expr, self.writer.automaton)

"""The fitted numbers of a spec as `param`s, so that they can be set and swept."""

import re
from dataclasses import replace

import numpy as np

from cadsl.discovery.evidence.intervals import estimate_rows, list_pooled_rows
from cadsl.discovery.synthesis.fitted_rule import Estimate, FittedRule
from cadsl.model.expr import Const, Expr, Param, State, apply, chain, rewrite
from cadsl.model.rule import Chance, Rule

_STEMS = {
    "escape from each neighbor": "escape",
    "escape with no neighbor": "spared",
    "rate of updates": "alpha",
}

_CASES_SHOWN = 3
"""The most pooled cases whose own intervals fit in a comment."""


class ParamNamer:
    """Gives each fitted number a name, and remembers the comment that goes with it."""

    def __init__(self) -> None:
        self._comments: dict[str, str] = {}
        self._params: dict[Estimate, Param] = {}

    def name_numbers(self, fitted: FittedRule) -> Rule:
        """The rule over state indices with a `param` for each number in its clauses."""
        clauses = list(fitted.rule.clauses)
        for number, clause in enumerate(clauses):
            estimates = [it for it in fitted.estimates if it.clause == number]
            if estimates and isinstance(clause.outcome, Chance):
                is_curve = isinstance(estimates[0].meaning, str)
                name = self._name_curve if is_curve else self._name_chances
                clauses[number] = replace(clause, outcome=name(fitted, clause.outcome, estimates))
        return replace(fitted.rule, clauses=tuple(clauses))

    def name_estimate(self, fitted: FittedRule, estimate: Estimate) -> Param:
        """Its `param`, which one rule that is written twice, as for offset hexagons, shares."""
        if estimate in self._params:
            return self._params[estimate]
        meaning = estimate.meaning
        stem = _STEMS.get(meaning, meaning) if isinstance(meaning, str) else "p"
        name = f"{stem}{1 + sum(it.rstrip('0123456789') == stem for it in self._comments)}"
        comment = self.note_interval(name, estimate.low, estimate.high)
        if len(pooled := list_pooled_rows(fitted, estimate)):
            comment += f", pooled over {len(pooled):,} cases"
        if 0 < len(pooled) <= _CASES_SHOWN:
            cases = estimate_rows(fitted, estimate, np.sort(pooled))
            comment += f" ({', '.join(f'{it.low:.3g}..{it.high:.3g}' for it in cases)})"
        self._comments[name] = comment
        return self._params.setdefault(estimate, Param(name, estimate.value))

    def note_interval(self, name: str, low: float, high: float) -> str:
        """Give a `param` its interval as a comment."""
        self._comments[name] = f"95%: {low:.4g}..{high:.4g}"
        return self._comments[name]

    def note_margin(self, name: str, low: float, high: float) -> None:
        """Give the threshold of an exact rule the range that fits the data, as a comment."""
        digits = next((n for n in range(4, 17) if high - low >= abs(high) * 10.0 ** (2 - n)), 10)
        self._comments[name] = f"the data allows {low:.{digits}g}..{high:.{digits}g}"

    def add_comments(self, code: str) -> str:
        """A printed spec with each `param`'s interval beside it."""
        return re.sub(
            r"^param (\w+) = .*$",
            lambda line: "  # ".join(filter(None, (line[0], self._comments.get(line[1])))),
            code,
            flags=re.MULTILINE,
        )

    def _name_chances(
        self, fitted: FittedRule, outcome: Chance, estimates: list[Estimate]
    ) -> Chance:
        """Where the options add up to 1, the first takes what the others leave."""
        is_whole = sum(it.value for it in estimates) > 1 - 1e-9
        options: list[tuple[Expr, Expr]] = [
            (State(int(it.meaning)), self.name_estimate(fitted, it)) for it in estimates[is_whole:]
        ]
        if is_whole:
            rest = apply("-", 1, chain("+", [chance for _, chance in options]))
            options.insert(0, (outcome.options[0][0], rest))
        return Chance(tuple(options))

    def _name_curve(self, fitted: FittedRule, outcome: Chance, estimates: list[Estimate]) -> Chance:
        """Numbers are known by their values, so two that are equal stay as they are."""
        if len({it.value for it in estimates}) < len(estimates):
            return outcome
        params: dict[Expr, Expr] = {
            Const(it.value): self.name_estimate(fitted, it) for it in estimates
        }
        chances = rewrite([it for _, it in outcome.options], lambda node: params.get(node, node))
        return Chance(tuple(zip((new for new, _ in outcome.options), chances, strict=True)))

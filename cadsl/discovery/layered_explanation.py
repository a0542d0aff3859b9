"""Explanations that no tree over a window can state: rules with layers, moves or formulas."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from cadsl.discovery.data.observations import ObservedRun
from cadsl.discovery.data.planes import LayerValues
from cadsl.discovery.data.scheme import WrittenRules
from cadsl.discovery.explanation import Explanation
from cadsl.discovery.synthesis.fitted_rule import FittedRule
from cadsl.discovery.tables.cases import Window, find_window
from cadsl.model.automaton import Automaton
from cadsl.model.expr import SELF, Expr, Param, walk
from cadsl.model.program import lower
from cadsl.model.rule import Rule

DURATION = "dt"
"""The `param` for the time that a step takes, where frames have dates."""


@dataclass(frozen=True, eq=False)
class Effect:
    """How the chance that one state becomes another follows a predictor, all else being average.

    `chances` are those at evenly spaced values of the predictor, from `low` to `high`.
    """

    source: int
    target: int
    predictor: Expr
    low: float
    high: float
    chances: np.ndarray


@dataclass(frozen=True, eq=False, kw_only=True)
class LayeredExplanation(Explanation):
    """An explanation whose automaton is `stated` outright, over the data's labels. It has no trees.

    - `hidden`: for each run, the values that were inferred for the variable layers.
    - `intervals`: those of the fitted numbers, at 95%.
    - `proposers`: its conditions or terms, and what found each.
    - `excess`: a coarse map `[y, x]`, or `[t, x]`, of the share of cells that changed less the
      share that was expected to.
    - `slack`: the standard error of its log odds, if they were fitted to a sample of the updates.
    - `forgetful`: rules that do without the frame before, for a forecast that is not given one.
    """

    rules: tuple[FittedRule, ...] = ()
    stated: Automaton
    hidden: tuple[LayerValues, ...] = ()
    intervals: Mapping[Param, tuple[float, float]] = field(default_factory=dict)
    proposers: Mapping[Expr, str] = field(default_factory=dict)
    effects: tuple[Effect, ...] = ()
    excess: np.ndarray | None = None
    slack: float = 0.0
    forgetful: tuple[Rule, ...] = ()

    @property
    def automaton(self) -> Automaton:
        return self.stated

    @cached_property
    def is_random(self) -> bool:
        return lower(self.stated).is_random

    @property
    def keeps_counts(self) -> bool:
        has_moves = any(clause.partner for rule in self.stated.rules for clause in rule.clauses)
        return has_moves and self.bits < self.observations.census.baseline_bits

    @property
    def is_beyond_trees(self) -> bool:
        """Whether layers, dates or random moves have proved to matter. No tree can heed them."""
        is_driven = self.observations.times or any(it.is_given for it in self.stated.layers)
        return bool(is_driven) or (self.keeps_counts and not self.fits)

    @property
    def expressions(self) -> list[Expr]:
        """Every expression in the rules."""
        return [expr for rule in self.stated.rules for expr in rule.expressions()]

    @property
    def window(self) -> Window:
        """The cells that the rules read by name or count, which may not be all that matter."""
        return find_window([SELF, *self.expressions], self.observations.dims)

    @cached_property
    def written(self) -> WrittenRules:
        return WrittenRules((), self.stated.update.scheme, None)

    def get_hidden(self, run: ObservedRun) -> LayerValues:
        return self.hidden[self.observations.runs.index(run)] if self.hidden else {}

    def set_duration(self, duration: float) -> Automaton:
        """The automaton for a step that takes so long."""
        nodes = walk(self.expressions)
        old = (it for it in nodes if isinstance(it, Param) and it.name == DURATION)
        new: dict[Expr, Expr] = dict.fromkeys(old, Param(DURATION, duration))
        return replace(self.stated, rules=tuple(it.substitute(new) for it in self.stated.rules))

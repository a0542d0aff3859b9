"""The values of the search: starts to revise, and explanations, which compete by their bits."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from cadsl.discovery.conditions.scoring import Conditions
from cadsl.discovery.data.observations import Observations, ObservedRun
from cadsl.discovery.data.scheme import WrittenRules
from cadsl.discovery.remarks import Check, Remark
from cadsl.discovery.synthesis.fitted_rule import FittedRule
from cadsl.discovery.tables.cases import Window, find_window
from cadsl.model.automaton import Allocation, Automaton, CaseAllocation, MapAllocation, Update
from cadsl.model.core.relabel import relabel
from cadsl.model.expr import PREVIOUS, Coordinate, Expr, walk
from cadsl.model.rule import Rule


@dataclass(frozen=True)
class Rival:
    """Another rule over state indices that the data does not rule out, and what sets it apart."""

    rule: Rule
    note: Remark


@dataclass(frozen=True, eq=False)
class Explanation:
    """Rules, where each applies, and how their frames became the observed ones.

    - `observations`: the data as given, under the edges and scheme found.
    - `data_bits` codes all of its targets given the first frames; targets that the rules say
      nothing of cost their share of the baseline.
    - `fits`: the rules are deterministic, and no observed cell contradicts them.
    - `undetermined`: the cells `[z, y, x]` to which the data allows more than one rule.
    - `noise`: the rate at which cells were misread. Where that differs by state, `confusion` has
      the chances as `[true state, state read]`.
    - `clean`, if anything is hidden, infers the true frames. That of a single rule with noise
      may be given an excerpt in place of all the data.
    - `settled` is false if the data or the budget left the choice open.
    - `checks`: the tests that it has been put to. One that failed calls for a revision.
    - `doubts`: what the data leaves open, and no revision would settle. `notes`: other findings.
    """

    observations: Observations
    rules: tuple[FittedRule, ...]
    model_bits: float
    data_bits: float
    fits: bool
    allocation: Allocation | None = None
    undetermined: np.ndarray | None = None
    noise: float = 0.0
    confusion: np.ndarray | None = None
    clean: Callable[..., Observations] | None = None
    settled: bool = True
    checks: tuple[Check, ...] = ()
    doubts: tuple[Remark, ...] = ()
    notes: tuple[Remark, ...] = ()
    rivals: tuple[Rival, ...] = ()

    @property
    def bits(self) -> float:
        """The length of the whole explanation."""
        return self.observations.scheme.bits + self.model_bits + self.data_bits

    @property
    def failed(self) -> list[Check]:
        """The checks that it failed."""
        return [check for check in self.checks if not check.passed]

    @property
    def has_trees(self) -> bool:
        """Whether its rules are trees over a window, as those of a layered one are not."""
        return bool(self.rules)

    @property
    def keeps_counts(self) -> bool:
        """Whether it moves particles and beats no rule. One that loses them is then no rival."""
        return False

    @property
    def is_random(self) -> bool:
        """Whether any of its rules is stochastic."""
        return any(fitted.is_random for fitted in self.rules)

    @property
    def takes_turns(self) -> bool:
        """Whether the rule that a cell follows changes from step to step."""
        if isinstance(self.allocation, CaseAllocation):
            return Coordinate("t") in walk(guard for _, guard in self.allocation.cases if guard)
        return isinstance(self.allocation, MapAllocation) and len(self.allocation.cells.array) > 1

    @property
    def is_convincing(self) -> bool:
        """Whether it fits, and is much shorter than the cells that it was tested on."""
        census = self.observations.census
        share = 1 - self.data_bits / max(census.baseline_bits, 1) if self.clean is None else 1
        size = (census.baseline_bits + census.first_frame_bits) * share
        is_short = self.observations.gap > 1 or self.model_bits < size / 3
        return self.fits and self.settled and is_short

    @property
    def is_final(self) -> bool:
        """Whether it is convincing, passes its checks, and was tested across any holes."""
        is_whole = self.clean is not None or not self.observations.has_holes
        return self.is_convincing and is_whole and not self.failed

    @property
    def is_whole(self) -> bool:
        """Whether it leaves out neither the rim of a crop nor the first step."""
        return not self.skips_first_step and None not in self.observations.edges

    @property
    def skips_first_step(self) -> bool:
        """Whether it looks back, and takes the first frame for one from the middle of a run."""
        observations = self.observations
        return not observations.from_start and observations.gap == 1 and PREVIOUS in self.window

    @property
    def is_good_enough(self) -> bool:
        """Whether it accounts for every cell, so that no revision of it is worth seeking."""
        return self.is_final or (self.noise > 0 and not self.is_random and not self.failed)

    @property
    def window(self) -> Window:
        """The cells that a cell's next state may depend on."""
        dims = self.observations.dims
        read = find_window([c for fitted in self.rules for c in fitted.conditions], dims)
        return find_window(self.observations.scheme.find_footprint(read, dims), dims)

    @cached_property
    def written(self) -> WrittenRules:
        """The rules in the form that the language has for them under the scheme."""
        return self.observations.scheme.write(self.rules, self.allocation)

    @property
    def automaton(self) -> Automaton:
        """The explanation over the data's own labels."""
        states, written, rate = self.observations.states, self.written, self.rules[0].rate
        rules = tuple(relabel(fitted.rule, states) for fitted in written.rules)
        update = Update(written.scheme) if rate is None else Update("async", rate)
        return Automaton(states, self.observations.grid, rules, written.allocation, update)

    def get_hidden(self, run: ObservedRun) -> Mapping[str, np.ndarray]:
        """The values that were inferred for the variable layers of one of its runs."""
        return {}


@dataclass(frozen=True, eq=False)
class Start:
    """The data under one reading and one scheme, from which revisers set out.

    - `hints`: the conditions that do best on the frames as they stand, best first.
    - `fit`: the shortest rule that fits them exactly, if any does, convincing or not.
    - `bits`: about what the best conditions take to code the data, and `has_signal` whether
      they say anything of it. `proposers` names what found each condition.
    - `rank`: 0 for the likeliest scheme of its reading. `is_favored`: the reading is the likeliest.
    - `effort` counts the times that it has been put back for a longer search.
    - `table`: weights `[case, outcome]` for the first hint, where a reviser has a guess at them.
    """

    observations: Observations
    hints: tuple[Conditions, ...] = ()
    fit: Explanation | None = None
    bits: float = float("inf")
    has_signal: bool = False
    proposers: Mapping[Expr, str] = field(default_factory=dict)
    rank: int = 0
    is_favored: bool = True
    effort: int = 0
    table: np.ndarray | None = None

    @property
    def total_bits(self) -> float:
        """With the first frames, so that every reading of the axes codes the same cells."""
        return self.bits + self.observations.census.first_frame_bits

    def leads_to(self, found: Explanation) -> bool:
        """Whether an explanation has the same reading and scheme."""
        ours, theirs = self.observations, found.observations
        return ours.scheme == theirs.scheme and ours.runs[0].cells is theirs.runs[0].cells

    def list_hints(self, best: Explanation | None) -> tuple[Conditions, ...]:
        """The hints, after the conditions of the best explanation if that came from here."""
        if best is None or not self.leads_to(best):
            return self.hints
        return tuple(dict.fromkeys([best.rules[0].conditions, *self.hints]))

"""Explanations: whole accounts of the data, which compete by their length in bits."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from cadsl.discovery.data.cases import Cases, Window, find_window, make_box_window
from cadsl.discovery.data.contingency import ContingencyTable
from cadsl.discovery.data.observations import Observations
from cadsl.model.automaton import Allocation, Automaton, Update
from cadsl.model.expr import PREVIOUS, SELF, Expr
from cadsl.model.relabel import relabel
from cadsl.model.rule import Chance, Rule

_SURPRISE = 1e-7


@dataclass(frozen=True)
class Estimate:
    """A fitted number in one clause, or in the update scheme if `clause` is None.

    It is the chance of the state with index `meaning`, or else what that says in words. `low` and
    `high` bound its 95% interval.
    """

    clause: int | None
    meaning: str | int
    value: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class FittedRule:
    """One rule over state indices, with the tally that it was written from.

    `model_bits` states the conditions and the decision; `data_bits` codes the tallied outcomes
    under them, and is 0 just when the rule gives every one for certain. `tokens` is about
    how long the clauses are to read. `shaky_rows` of the tally rest on little evidence, and so do
    `assumed_cases` that the search told apart but the conditions do not.
    """

    rule: Rule
    tally: ContingencyTable
    model_bits: float
    data_bits: float
    update: Update = field(default_factory=Update)
    estimates: tuple[Estimate, ...] = ()
    tokens: float = 0
    shaky_rows: tuple[int, ...] = ()
    assumed_cases: int = 0

    @property
    def bits(self) -> float:
        """The length of the rule and the tallied outcomes together."""
        return self.model_bits + self.data_bits

    @property
    def conditions(self) -> tuple[Expr, ...]:
        """All that the rule needs to know of a neighborhood."""
        return self.tally.conditions

    @property
    def is_random(self) -> bool:
        """Whether the rule draws lots."""
        return self.update.rate is not None or any(
            isinstance(clause.outcome, Chance) for clause in self.rule.clauses
        )

    def fired(self, cases: Cases) -> np.ndarray:
        """The clause that decides each case, or the number of clauses where none does."""
        fired = np.full(cases.outcomes.shape, len(self.rule.clauses))
        for number, clause in reversed(list(enumerate(self.rule.clauses))):
            holds = np.ones(fired.shape, bool)
            if clause.sources is not None:
                holds &= np.isin(cases.values(SELF), clause.sources)
            if clause.guard is not None:
                holds &= cases.values(clause.guard) != 0
            fired[holds] = number
        return fired

    def predicted(self, cases: Cases) -> np.ndarray:
        """The outcome of each case under a deterministic rule."""
        fired = self.fired(cases)
        predicted = np.zeros(fired.shape, np.uint8)
        outcomes = [*(clause.outcome for clause in self.rule.clauses), SELF]
        for number, outcome in enumerate(outcomes):
            if (here := fired == number).any():
                assert isinstance(outcome, Expr)
                np.copyto(predicted, cases.results(outcome), "unsafe", here)
        return predicted

    def errs(self, cases: Cases) -> np.ndarray:
        """Which cases a deterministic rule gets wrong."""
        return self.predicted(cases) != cases.outcomes

    def draws(self, cases: Cases) -> np.ndarray:
        """Which cases a clause leaves to chance."""
        lotteries = [isinstance(clause.outcome, Chance) for clause in self.rule.clauses]
        return np.array([*lotteries, False])[self.fired(cases)]

    def chances(self, cases: Cases) -> np.ndarray:
        """The probability of each outcome in a list of cases, as `[case, outcome]`."""
        chances = np.zeros((len(cases), cases.states))
        fired = self.fired(cases)
        for number, clause in enumerate(self.rule.clauses):
            rows = np.flatnonzero(fired == number)
            for outcome, chance in _list_options(clause.outcome, cases):
                new, share = (np.broadcast_to(v, len(cases))[rows] for v in (outcome, chance))
                chances[rows, new] += share
        if self.update.rate is not None:
            chances *= cases.values(self.update.rate)
        left = 1 - chances.sum(axis=1)
        rows = np.flatnonzero(left > 1e-9)
        if len(rows):
            chances[rows, cases.values(SELF)[rows]] += left[rows]
        return chances

    def forecast(self, cases: Cases) -> np.ndarray:
        """As `chances`, but a random law rules nothing out.

        Outcomes that a lottery's n cases never had share 1 / (2n + 2). Where the law is certain,
        they share just enough to keep their logarithm finite.
        """
        chances = self.chances(cases)
        if not self.is_random:
            return chances
        support = self.support()[self.fired(cases), None]
        never = chances == 0
        escape = np.where(chances.max(axis=1, keepdims=True) < 1, 1 / (2 * support + 2), _SURPRISE)
        escape *= never.any(axis=1, keepdims=True)
        return chances * (1 - escape) + never * escape / np.maximum(never.sum(axis=1), 1)[:, None]

    def support(self) -> np.ndarray:
        """The tallied cases that each clause decides, and last those that none does."""
        cases = self.tally.counts.sum(axis=1)
        return np.bincount(self.fired(self.tally.examples), cases, len(self.rule.clauses) + 1)


def _list_options(outcome: object, cases: Cases) -> list[tuple[np.ndarray, np.ndarray]]:
    if isinstance(outcome, Chance):
        return [(cases.results(new), cases.values(chance)) for new, chance in outcome.options]
    assert isinstance(outcome, Expr)
    return [(cases.results(outcome), np.ones(()))]


@dataclass(frozen=True)
class Rival:
    """Another rule over state indices that the data does not rule out, and what sets it apart."""

    rule: Rule
    note: str


@dataclass(frozen=True, eq=False)
class Explanation:
    """Laws, where each applies, and how their frames became the observed ones.

    - `observations`: the data as given, under the edges and scheme found.
    - `data_bits` codes all of its targets given the first frames; targets that the laws say
      nothing of cost their share of the baseline.
    - `fits`: the laws are deterministic, and no observed cell contradicts them.
    - `undetermined`: the cells `[z, y, x]` to which the data allows more than one law.
    - `noise`: the rate at which cells were misread. `cleaned` infers the true frames.
    - `gap`: the steps from one frame to the next.
    - `settled` is false if the data or the budget left the choice open.
    - `doubts`, `notes`: sentences for the report.
    """

    observations: Observations
    laws: tuple[FittedRule, ...]
    model_bits: float
    data_bits: float
    fits: bool
    allocation: Allocation | None = None
    undetermined: np.ndarray | None = None
    noise: float = 0.0
    cleaned: Callable[[], Observations] | None = None
    gap: int = 1
    settled: bool = True
    doubts: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    rivals: tuple[Rival, ...] = ()

    @property
    def bits(self) -> float:
        """The length of the whole explanation."""
        return self.model_bits + self.data_bits

    @property
    def is_convincing(self) -> bool:
        """Whether it fits, and is much shorter than the cells that it was tested on."""
        census = self.observations.census
        share = 1 - self.data_bits / max(census.baseline_bits, 1) if self.cleaned is None else 1
        size = (census.baseline_bits + census.first_frame_bits) * share
        return self.fits and self.settled and (self.gap > 1 or self.model_bits < size / 3)

    @property
    def is_final(self) -> bool:
        """Whether it is convincing, and was tested across any holes and not just between them."""
        return self.is_convincing and (self.cleaned is not None or not self.observations.has_holes)

    @property
    def is_one_random_law(self) -> bool:
        """Whether it is a single law that draws lots, with nothing hidden."""
        return self.laws[0].is_random and self.allocation is None and self.cleaned is None

    @property
    def window(self) -> Window:
        """The cells that a cell's next state may depend on."""
        dims, scheme = self.observations.dims, self.observations.scheme
        if scheme == "margolus":
            return make_box_window(1, dims)
        implied = {"synchronous": [], "second_order": [PREVIOUS]}.get(scheme, [SELF])
        return find_window([*implied, *(c for law in self.laws for c in law.conditions)], dims)

    @property
    def automaton(self) -> Automaton:
        """The explanation over the data's own labels."""
        states = self.observations.states
        rules = tuple(relabel(law.rule, states) for law in self.laws)
        return Automaton(
            states, self.observations.grid, rules, self.allocation, self.laws[0].update
        )

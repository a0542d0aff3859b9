"""Evolving conditions with DEAP, for what the natural ones cannot say.

Selection and variation are those of genetic programming. Each new champion is also improved by
hill climbing on the weights of its masks, one cell at a time.
"""

import random
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count

from deap import algorithms, base, tools

from cadsl.discovery.conditions.genes import MOST_CONDITIONS, Genes, Individual
from cadsl.discovery.conditions.linear import vary_weights
from cadsl.discovery.conditions.scoring import Candidate, Scorer
from cadsl.model.expr import Expr, Table

_POPULATION = 120
_PATIENCE = 12
"""Generations without progress after which more search is not expected to pay."""

_INEXACT_GENERATIONS = 3
"""Where equal windows have different outcomes, no conditions are exact, and few are sought."""

_PROGRESS_BITS = 2.0
"""A generation that saves less has made no progress."""

_CLIMBERS = 4
"""How many of each generation's best are improved by hill climbing."""

_GLOBAL_RANDOM = threading.Lock()


def evolve(scorer: Scorer, leaves: Sequence[Expr], founders: Sequence[Candidate]) -> None:
    """Score generations of conditions built on `leaves`, until they stall or the budget ends."""
    budget = scorer.budget
    with borrow_generator(int(budget.rng.integers(1 << 62))):
        evolution = _Evolution(scorer, leaves, founders)
        record, stalled = float("inf"), 0
        can_be_exact = scorer(scorer.cases.window).consistent
        for _ in count() if can_be_exact else range(_INEXACT_GENERATIONS):
            if stalled >= _PATIENCE // (3 if scorer.solved else 1):
                break
            if not evolution.has_budget:
                budget.ran_out = not scorer.solved and stalled < _PATIENCE // 3
                break
            bits = evolution.breed()
            budget.announce(f"Evolving conditions: {bits:,.0f} bits after {budget.spent:,} tries")
            record, stalled = (bits, 0) if bits < record - _PROGRESS_BITS else (record, stalled + 1)


@contextmanager
def borrow_generator(seed: int) -> Iterator[None]:
    """DEAP draws from the global generator, so borrow that and put it back as it was."""
    with _GLOBAL_RANDOM:
        state = random.getstate()
        random.seed(seed)
        try:
            yield
        finally:
            random.setstate(state)


class _Evolution:
    def __init__(
        self, scorer: Scorer, leaves: Sequence[Expr], founders: Sequence[Candidate]
    ) -> None:
        self.scorer, self.genes = scorer, Genes(scorer.cases, leaves)
        self.toolbox = base.Toolbox()
        self.toolbox.register("clone", Individual)
        self.toolbox.register("mate", self.genes.mate)
        self.toolbox.register("mutate", self.genes.mutate)
        self.climbed: set[frozenset[Expr]] = set()
        fit = [c.conditions for c in founders if 0 < len(c.conditions) <= MOST_CONDITIONS]
        fit = [each for each in fit if not any(isinstance(c, Table) for c in each)]
        self.population = [self.genes.encode(c) for c in fit[: _POPULATION // 2]]
        while len(self.population) < _POPULATION:
            self.population.append(self.genes.draw_individual())
        self._rate(self.population)

    @property
    def has_budget(self) -> bool:
        return self.scorer.budget.spent < self.scorer.budget.evaluations

    def _score(self, conditions: Sequence[Expr]) -> Candidate:
        self.scorer.budget.spent += 1
        return self.scorer(conditions)

    def _rate(self, individuals: list[Individual]) -> None:
        for individual in individuals:
            individual.fitness.values = (self._score(self.genes.express(individual)).bits,)

    def breed(self) -> float:
        """Breed once, and give the bits of the best individual."""
        offspring = algorithms.varOr(self.population, self.toolbox, _POPULATION, 0.25, 0.75)
        for individual in tools.selBest(self.population, _CLIMBERS):
            conditions = self.genes.express(individual)
            if frozenset(conditions) not in self.climbed:
                top = self._climb(self.scorer(conditions)).conditions or conditions
                self.climbed |= {frozenset(conditions), frozenset(top)}
                offspring.append(self.genes.encode(top))
        self._rate(offspring)
        # Individuals of equal bits nearly always sort the cases alike; one stands for them all.
        varied = list({i.fitness.values: i for i in offspring + self.population}.values())
        elite = tools.selBest(varied, _POPULATION // 10)
        self.population = elite + tools.selTournament(varied, _POPULATION - len(elite), 3)
        return elite[0].fitness.values[0]

    def _climb(self, best: Candidate) -> Candidate:
        """Take the best change of one weight for as long as there is one that helps."""
        while self.has_budget:
            options = vary_weights(best.conditions, self.scorer.cases)
            step = min(map(self._score, options), key=lambda c: c.bits, default=best)
            if step.bits >= best.bits:
                break
            best = step
        return self.scorer.prune(best.conditions)

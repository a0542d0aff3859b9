"""Terms that no catalog has, such as products of predictors, bred by genetic programming."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from deap import algorithms, base, gp, tools

from cadsl.discovery.budget import Budget, check_time
from cadsl.discovery.conditions.genes import Fitness, fold_tree
from cadsl.discovery.conditions.genetic_programming import borrow_generator
from cadsl.discovery.mdl import OPERATOR_BITS
from cadsl.discovery.revisers.formulas.predictors import Term
from cadsl.discovery.revisers.formulas.selection import Formula, standardize
from cadsl.model.expr import Expr, apply

_POPULATION, _GENERATIONS, _MOST_NODES = 60, 6, 7
"""Terms that are worth reading are small, and so is the space to search."""

_OFFERED = 6
_OPERATIONS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "product": partial(apply, "*"),
    "least": partial(apply, "min"),
    "greatest": partial(apply, "max"),
    "gap": lambda a, b: apply("abs", apply("-", a, b)),
    "ratio": lambda a, b: apply("/", a, apply("+", 1, apply("abs", b))),
}


class _Tree(gp.PrimitiveTree):  # type: ignore[misc]
    def __init__(self, content: Sequence[object]) -> None:
        super().__init__(content)
        self.fitness = Fitness()


def evolve_terms(formula: Formula, leaves: Sequence[Term], budget: Budget) -> list[Term]:
    """The best few combinations of some terms, by the bits that they promise to save."""
    primitives = gp.PrimitiveSet("term", 0)
    for name, operation in _OPERATIONS.items():
        primitives.addPrimitive(operation, 2, name)
    for leaf in leaves:
        primitives.addTerminal(leaf)
    gains: dict[Term, float] = {}

    def rate(tree: _Tree) -> tuple[float]:
        check_time()
        if (term := fold_tree(tree, _combine)) not in gains:
            budget.spent += 1
            column = standardize(formula.updates.evaluate(term.expr))[0].astype(np.float32)[None]
            savings = [formula.model.estimate_savings(column, it) for it in formula.open_targets]
            gains[term] = float(np.nan_to_num(np.max(savings))) - formula.price(term)
        return (-gains[term],)

    toolbox = base.Toolbox()
    toolbox.register("evaluate", rate)
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.register(
        "mutate", gp.mutUniform, expr=partial(gp.genFull, min_=0, max_=1), pset=primitives
    )
    for name in ("mate", "mutate"):
        toolbox.decorate(name, gp.staticLimit(len, _MOST_NODES))
    with borrow_generator(int(budget.rng.integers(1 << 62))):
        founders = [_Tree(gp.genFull(primitives, 1, 1)) for _ in range(3 * _POPULATION)]
        algorithms.eaMuPlusLambda(
            founders, toolbox, _POPULATION, _POPULATION, 0.3, 0.7, _GENERATIONS, verbose=False
        )
    bred = [it for it, gain in gains.items() if gain > 0 and it.proposer != "catalog"]
    return sorted(bred, key=lambda it: -gains[it])[:_OFFERED]


def _combine(name: str, terms: list[Term]) -> Term:
    expr = _OPERATIONS[name](*(it.expr for it in terms))
    return Term(expr, expr, OPERATOR_BITS + sum(it.bits for it in terms), "genetic programming")

"""Conditions as DEAP expression trees, and the ways in which those vary."""

import random
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np
from deap import base, gp

from cadsl.discovery.conditions.linear import add_conditions, find_linear_weights, make_weighted_sum
from cadsl.discovery.conditions.scoring import Conditions
from cadsl.discovery.tables.cases import Cases
from cadsl.model.expr import Apply, Cell, Const, Expr, apply

MOST_CONDITIONS = 4
_MOST_NODES = 31
"""These bound an individual and each of its trees to what a reader could still follow."""

_BINARY = ("+", "-", "*", "min", "max", "==", ">")
_MODULI = (2, 3, 4, 5)

_Value = TypeVar("_Value")


class Fitness(base.Fitness):  # type: ignore[misc]
    """Bits, of which fewer are better."""

    weights = (-1.0,)


class Individual(list):
    """A cascade of condition trees, one for each layer of the decision tree."""

    def __init__(self, trees: Sequence[gp.PrimitiveTree]) -> None:
        super().__init__(gp.PrimitiveTree(tree) for tree in trees)
        self.fitness = Fitness()


def fold_tree(tree: gp.PrimitiveTree, combine: Callable[[str, list[_Value]], _Value]) -> _Value:
    """What a tree stands for, given how each named operation combines its operands."""
    stack: list[_Value] = []
    for node in reversed(tree):
        args = [stack.pop() for _ in range(node.arity)]
        stack.append(combine(node.name, args) if args else node.value)
    return stack[0]


class Genes:
    """The parts that conditions are made of, for one list of cases.

    DEAP draws from the global `random`, so everything here does.
    """

    def __init__(self, cases: Cases, leaves: Sequence[Expr]) -> None:
        self.cases = cases
        self.cells = [cell for cell in cases.window if cell.plane == "state"]
        self.parts = gp.PrimitiveSet("condition", 0)
        for op in _BINARY:
            self.parts.addPrimitive(partial(self._combine, op), 2, name=op)
        for modulus in _MODULI:
            self.parts.addPrimitive(partial(_take_remainder, modulus), 1, name=f"%{modulus}")
        self.parts.addPrimitive(partial(apply, "abs"), 1, name="abs")
        for leaf in leaves:
            self.parts.addTerminal(leaf)
        self._branch = partial(gp.genHalfAndHalf, min_=0, max_=2)

    def _combine(self, op: str, left: Expr, right: Expr) -> Expr:
        if op in ("+", "-"):
            return add_conditions(left, right, (1, 1 if op == "+" else -1), self.cases)
        return apply(op, left, right)

    def express(self, individual: Individual) -> Conditions:
        """The conditions that an individual's trees stand for."""
        return tuple(fold_tree(tree, self._apply) for tree in individual)

    def _apply(self, name: str, args: list[Expr]) -> Expr:
        """An operation, or just its operand if it changes nothing in any case."""
        whole = self.parts.context[name](*args)
        values = self.cases.evaluate
        return next((arg for arg in args if np.array_equal(values(arg), values(whole))), whole)

    def encode(self, conditions: Conditions) -> Individual:
        """The individual that stands for some conditions."""
        return Individual([self._list_nodes(condition) for condition in conditions])

    def _list_nodes(self, expr: Expr) -> list:
        match expr:
            case Apply("%", (inner, Const(modulus))) if modulus in _MODULI:
                return [self.parts.mapping[f"%{modulus}"], *self._list_nodes(inner)]
            case Apply(op, args) if op in self.parts.mapping:
                return [self.parts.mapping[op], *(n for arg in args for n in self._list_nodes(arg))]
        return [gp.Terminal(expr, False, object)]

    def draw_individual(self) -> Individual:
        """One to three random trees."""
        return Individual([self._branch(self.parts) for _ in range(random.randint(1, 3))])

    def mate(self, a: Individual, b: Individual) -> tuple[Individual, Individual]:
        """Exchange a whole condition, or branches of two."""
        i, j = random.randrange(len(a)), random.randrange(len(b))
        if random.random() < 0.5 or len(a[i]) + len(b[j]) > _MOST_NODES:
            a[i], b[j] = b[j], a[i]
        else:
            gp.cxOnePoint(a[i], b[j])
        return a, b

    def mutate(self, individual: Individual) -> tuple[Individual]:
        """Add, drop, fuse or halve conditions, or change one."""
        draw, i = random.random(), random.randrange(len(individual))
        if draw < 0.15 and len(individual) < MOST_CONDITIONS:
            individual.append(gp.PrimitiveTree(self._branch(self.parts)))
        elif draw < 0.35 and len(individual) > 1:
            dropped = individual.pop(i)
            if draw >= 0.22:
                other = random.choice(individual)
                other[0 : len(other)] = [
                    self.parts.mapping[random.choice(_BINARY)],
                    *other,
                    *dropped,
                ]
        elif draw > 0.92 and len(individual) < MOST_CONDITIONS:
            individual[i : i + 1] = self._halve(individual[i])
        else:
            self._change(individual[i])
        return (individual,)

    def _halve(self, tree: gp.PrimitiveTree) -> Individual:
        """A mask dealt out at random between two conditions."""
        (condition,) = self.express(Individual([tree]))
        weights = list(find_linear_weights(condition, self.cases.states).items())
        random.shuffle(weights)
        halves = [make_weighted_sum(dict(weights[i::2]), self.cases) for i in (0, 1) if weights[1:]]
        return self.encode(tuple(halves) or (condition,))

    def _change(self, tree: gp.PrimitiveTree) -> None:
        draw = random.random()
        if len(tree) > _MOST_NODES or draw < 0.1:
            gp.mutShrink(tree)
        elif draw < 0.25:
            gp.mutUniform(tree, self._branch, self.parts)
        elif draw < 0.4:
            gp.mutNodeReplacement(tree, self.parts)
        elif draw < 0.65:
            gp.mutInsert(tree, self.parts)
        else:
            self._nudge(tree)

    def _nudge(self, tree: gp.PrimitiveTree) -> None:
        """Add a cell to one leaf, or take one from it."""
        place = random.choice([i for i, node in enumerate(tree) if not node.arity])
        cell: Cell = random.choice(self.cells)
        nudged = self._combine(random.choice("++-"), tree[place].value, cell)
        tree[place : place + 1] = self._list_nodes(nudged)


def _take_remainder(modulus: int, value: Expr) -> Expr:
    return apply("%", value, modulus)

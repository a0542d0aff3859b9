"""A stage as a graph with one byte lane to a cell: tabulated, or evaluated as it is written."""

from collections.abc import Sequence

import numpy as np

from cadsl.engine.native.lowering.diagrams import ResultColumn, follow
from cadsl.engine.native.lowering.graph import Graph, Kernel
from cadsl.engine.native.lowering.numbers import LaneArithmetic, Number
from cadsl.engine.native.lowering.totals import RUNNING_SUM_COST, Totals
from cadsl.engine.native.target import Target
from cadsl.model.core.decision import Decision, decide
from cadsl.model.core.evaluate import DRAWS, REAL, find_bounds
from cadsl.model.core.reduction import expand_counts, find_index, test_among
from cadsl.model.expr import Apply, Count, Expr, Table, Total, is_choice, rewrite, walk
from cadsl.model.neighborhood import CENTRE
from cadsl.model.program import Program, Stage, Transition

FLAT_TABLE = 1 << 12
"""A stage with no more entries than this is one flat table, whatever the table holds."""


def lower_tabulated(program: Program, stage: Stage, target: Target) -> tuple[Kernel, bytes]:
    """The kernel that looks a stage's conditions up in tables, and the tables."""
    lowering = LaneLowering(program, target)
    return lowering.finish(lowering.tabulate(stage))


def lower_evaluated(program: Program, stage: Stage, target: Target) -> tuple[Kernel, bytes]:
    """The kernel that works a stage's expressions out, and the tables that it needs."""
    lowering = LaneLowering(program, target)
    math, new = lowering.math, lowering.evaluate(stage.transitions[0])
    for number, transition in enumerate(stage.transitions[1:], start=1):
        is_allocated = math.compare("==", lowering.read_allocation(stage), math.constant(number))
        new = math.select(is_allocated, lowering.evaluate(transition), new)
    return lowering.finish(new)


def _tabulate_options(stage: Stage, leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Outcomes and thresholds as `[option, leaf and transition]`, with thresholds in 32 bits."""
    options = max(len(transition.outcomes) for transition in stage.transitions)
    outcomes = np.zeros((options, len(leaves), len(stage.transitions)), np.int64)
    thresholds = np.full_like(outcomes[1:], DRAWS)
    columns = iter(leaves.T)
    for number, transition in enumerate(stage.transitions):
        for table, listed in ((outcomes, transition.outcomes), (thresholds, transition.thresholds)):
            for option in range(len(listed)):
                table[option, :, number] = next(columns)
    for option, never in enumerate(thresholds == DRAWS):
        outcomes[option + 1][never] = outcomes[option][never]
    shape = -1, outcomes[0].size
    return outcomes.reshape(shape), np.minimum(thresholds, DRAWS - 1).reshape(shape)


class LaneLowering:
    """Core expressions turned into `Number`s of one graph."""

    def __init__(self, program: Program, target: Target) -> None:
        self.states = program.states
        self.graph = Graph(target)
        self.math = LaneArithmetic(self.graph, program.is_sweep)
        self.totals = Totals(self.math, program.dims)
        self.values: dict[Expr, Number] = {}

    def finish(self, new: Number) -> tuple[Kernel, bytes]:
        return self.graph.finish([self.math.lanes(new, 0, 8)]), bytes(self.graph.data)

    def read_allocation(self, stage: Stage) -> Number:
        return self.totals.cell("allocation", CENTRE, len(stage.transitions))

    def _reaches(self, threshold: Number) -> Number:
        """Whether the cell's random number is at least `threshold`."""
        draw = Number(self.graph.read("random", 32, CENTRE), 0, DRAWS - 1)
        return self.math.compare(">=", draw, threshold)

    def tabulate(self, stage: Stage) -> Number:
        decision = decide(stage.expressions, self.states)
        levels, inputs = list(decision.diagram.levels), self._lower_levels(decision)
        if stage.is_allocated:
            pairs = np.arange(len(decision.leaves) * len(stage.transitions))
            levels.append(pairs.reshape(len(decision.leaves), -1))
            inputs.append(self.read_allocation(stage))
        outcomes, thresholds = _tabulate_options(stage, decision.leaves)
        last = len(self.states.labels) - 1
        columns = [ResultColumn(values.clip(0, last), 0, last) for values in outcomes]
        columns += [ResultColumn(values, 0, DRAWS - 1) for values in thresholds]
        flat = decision.table_size * len(stage.transitions) <= FLAT_TABLE
        new, *rest = follow(self.math, levels, inputs, columns, flat)
        for outcome, threshold in zip(rest, rest[len(thresholds) :], strict=False):
            new = self.math.select(self._reaches(threshold), outcome, new)
        return new

    def _lower_levels(self, decision: Decision) -> list[Number]:
        levels = []
        for condition in decision.conditions:
            terms = (self.math.scale(self.totals.total(total), f) for f, total in condition.terms)
            levels.append(self.math.add(self.math.total(terms), self.math.constant(-condition.low)))
        return levels

    def evaluate(self, transition: Transition) -> Number:
        roots = rewrite(transition.expressions, self._expand_if_cheaper)
        outcomes, thresholds = roots[: len(transition.outcomes)], roots[len(transition.outcomes) :]
        new, *later = self._lower_roots(outcomes)
        for outcome, threshold in zip(later, thresholds, strict=True):
            new = self.math.select(self._passes(threshold), outcome, new)
        return new

    def _expand_if_cheaper(self, node: Expr) -> Expr:
        """In a wide neighborhood, it is quicker to count every state than to match every cell."""
        if isinstance(node, Count) and node.neighborhood.size > RUNNING_SUM_COST * len(self.states):
            return expand_counts([node], self.states)[0]
        return node

    def _passes(self, threshold: Expr) -> Number:
        """`_reaches`, compared within the branches of each `if`, where 32 bits mostly suffice."""
        math, chain = self.math, []
        while is_choice(threshold):
            condition, then, threshold = threshold.children
            chain.append((condition, then))
        passes = self._reaches_value(threshold)
        for condition, then in reversed(chain):
            (holds,) = self._lower_roots([condition])
            either = math.logic("and", holds, self._reaches_value(then))
            passes = math.logic("or", either, math.logic("and", self._negate(holds), passes))
        return passes

    def _reaches_value(self, threshold: Expr) -> Number:
        (value,) = self._lower_roots([threshold])
        if value.span:
            return self._reaches(value)
        if value.low in (0, DRAWS):
            return self.math.constant(int(value.low == 0))
        datum = self.graph.add("datum", 32, detail=self.graph.table(np.array([value.low]), 32))
        return self._reaches(Number(datum, 0, DRAWS - 1))

    def _negate(self, number: Number) -> Number:
        return self.math.logic("xor", number, self.math.constant(1))

    def _lower_roots(self, roots: Sequence[Expr]) -> list[Number]:
        """Integer expressions. Whatever depends on real numbers is tabulated by NumPy."""
        if not all(root in self.values for root in roots):
            ranges = find_bounds(roots)
            real = {n for n in ranges if any(ranges[child] == REAL for child in n.children)}
            for node in walk(roots, real | self.values.keys()):
                if node not in self.values:
                    lower = self._decide if node in real else self._lower_node
                    self.values[node] = lower(node, *ranges[node])
        return [self.values[root] for root in roots]

    def _decide(self, node: Expr, *_: int) -> Number:
        decision = decide([node], self.states)
        values = decision.leaves[:, 0]
        column = ResultColumn(values, min(0, int(values.min())), int(values.max()))
        return follow(self.math, decision.diagram.levels, self._lower_levels(decision), [column])[0]

    def _lower_node(self, node: Expr, low: int, high: int) -> Number:
        args = [self.values[child] for child in node.children]
        match node:
            case _ if low == high:
                return self.math.constant(low)
            case Total():
                return self.totals.total(node)
            case Count():
                return self.math.within(self._lower_count(node), low, high)
            case Table(_, diagram):
                results, last = np.unique(diagram.levels[-1], return_inverse=True)
                levels = [*diagram.levels[:-1], last.reshape(diagram.levels[-1].shape)]
                return follow(self.math, levels, args, [ResultColumn(results, low, high)])[0]
        assert isinstance(node, Apply), node
        return self._lower_operation(node.op, args, low, high)

    def _lower_count(self, count: Count) -> Number:
        """Each wanted state adds its neighbors, unless it is no state or was listed before."""
        math, values, terms = self.math, self.states.values, []
        for i, state in enumerate(count.states):
            index, is_new = self._lower_roots(
                [find_index(state, values), test_among(state, values)]
            )
            for earlier in count.states[:i]:
                differs = math.compare("!=", self.values[earlier], self.values[state])
                is_new = math.logic("and", is_new, differs)
            matches = self.totals.matches(count.neighborhood, math.within(index, 0, 255))
            terms.append(math.select(is_new, matches, math.constant(0)))
        return math.total(terms)

    def _lower_operation(self, op: str, args: list[Number], low: int, high: int) -> Number:
        math, a, b = self.math, args[0], args[-1]
        match op:
            case "+":
                return math.add(a, b)
            case "-":
                return math.subtract(a, b, low, high)
            case "*":
                return math.multiply(a, b, low, high)
            case "//" | "%":
                return math.divide(op, a, b, low, high)
            case "neg":
                return math.scale(a, -1)
            case "abs":
                return math.extreme("max", a, math.scale(a, -1), low, high)
            case "min" | "max":
                return math.extreme(op, a, b, low, high)
            case "if":
                return math.select(*args)
            case "and" | "or":
                return math.logic(op, a, b)
            case "not":
                return self._negate(a)
            case "threshold":
                return math.scale(math.clip(a, 0, 1), DRAWS)
        return math.compare(op, a, b)

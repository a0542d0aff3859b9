"""Case spaces: every case that some conditions tell apart, whether or not the data shows it.

A contingency table needs whole neighborhoods. Where cells are hidden, a rule is instead a table
over these cases, and a diagram that reads one cell at a time leads to them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from cadsl.discovery.budget import Budget, check_time
from cadsl.discovery.conditions.scoring import Conditions
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.data.windows import adapt_conditions, read_slabs
from cadsl.discovery.synthesis.fitted_rule import FittedRule
from cadsl.discovery.synthesis.selection import fit_best_rule, write_rule
from cadsl.discovery.tables.cases import Cases, Window, find_reach, find_window
from cadsl.discovery.tables.contingency import ContingencyTable, encode_rows, tabulate_cases
from cadsl.model.diagram import Diagram
from cadsl.model.expr import SELF, Cell, Count, Expr, Sum, walk
from cadsl.model.neighborhood import CENTRE, Offset
from cadsl.model.states import States

_MOST_BRANCHES, _MOST_CASES = 8_000, 1024
"""Past these, a sweep of inference is too slow, or an excerpt too small to fill the table."""

_EXAMPLES = 4096
"""The neighborhoods drawn from a table in order to find shorter conditions for it."""

_SOLID = 100.0
"""The weight of a case that is beyond doubt."""


@dataclass(frozen=True, eq=False)
class CaseSpace:
    """Conditions, and a diagram from the cells of `window`, in order, to the number of a case."""

    conditions: Conditions
    window: Window
    diagram: Diagram
    labels: States
    dims: int

    @property
    def states(self) -> int:
        """The number of states."""
        return len(self.labels)

    @property
    def size(self) -> int:
        """The number of cases."""
        return int(self.diagram.levels[-1].max()) + 1

    @property
    def key(self) -> tuple[Window, Diagram]:
        """What is equal for case spaces that tell the same cases apart."""
        return self.window, self.diagram

    def find_reach(self, observations: Observations) -> Offset:
        """How far from an updated cell the window lies along each axis, under a scheme."""
        return find_reach(observations.scheme.find_footprint(self.window, self.dims))

    def classify(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """The case of each neighborhood, given the states in each cell of the window."""
        nodes = np.zeros(columns[0].shape, np.uint16)
        for level, column in zip(self.diagram.levels, columns, strict=True):
            nodes = level.astype(np.uint16).take(nodes * np.uint16(level.shape[1]) + column)
        return nodes.astype(np.intp)

    def draw_examples(self, cases: np.ndarray, rng: np.random.Generator) -> Cases:
        """A random neighborhood for each of some cases, by walking the diagram backward."""
        nodes, columns = cases, {}
        for cell, level in zip(self.window[::-1], self.diagram.levels[::-1], strict=True):
            level = level[:, : _count_values(cell, self.labels)]
            arrivals = np.bincount(level.ravel())
            picks = (np.cumsum(arrivals) - arrivals)[nodes] + rng.integers(arrivals[nodes])
            nodes, values = np.divmod(np.argsort(level, axis=None)[picks], level.shape[1])
            columns[cell] = values.astype(np.uint8)
        ordered = {cell: columns[cell] for cell in find_window(self.window, self.dims)}
        return Cases(ordered, np.zeros(len(cases), np.uint8), self.states, self.dims)

    def tabulate_rule(self, fitted: FittedRule) -> np.ndarray:
        """The chance that a rule gives each outcome, as `[case, state]`."""
        return fitted.compute_chances(
            self.draw_examples(np.arange(self.size), np.random.default_rng(0))
        )

    def fit_rule(
        self,
        outcomes: np.ndarray,
        support: np.ndarray,
        budget: Budget,
        shaky: np.ndarray | None = None,
    ) -> FittedRule:
        """The shortest rule that gives each case its outcome. A case of no support is free.

        The rule may need other conditions than the case space's. Its rows are shaky where all the
        cases in them are.
        """
        known = np.flatnonzero(support) if support.any() else np.zeros(1, int)
        is_patterns = set(self.window) <= set(self.conditions)
        copies = 1 if is_patterns else max(16, _EXAMPLES // len(known))
        cases = np.repeat(known, copies)
        examples = self.draw_examples(cases, budget.rng)
        examples = replace(examples, outcomes=outcomes[cases].astype(np.uint8))
        solid = replace(examples, weights=np.full(len(cases), _SOLID / copies))
        own = write_rule(tabulate_cases(solid, self.conditions), chance=False)
        is_fixed = any(cell.plane == "phase" for cell in self.window)
        other = own if is_fixed else fit_best_rule(solid, budget)
        is_shorter = not other.data_bits and other.model_bits < own.model_bits
        fitted = other if is_shorter else replace(own, proposers=other.proposers)

        def add_up(weights: np.ndarray) -> np.ndarray:
            return tabulate_cases(
                replace(examples, weights=weights[cases]), fitted.conditions
            ).counts

        weak = support == 0 if shaky is None else shaky
        assumed = np.count_nonzero(weak) * (set(fitted.conditions) != set(self.conditions))
        support = np.maximum(support, 1)
        counts = np.ceil(add_up(support / copies) - 1e-6).astype(np.int64)
        firm = counts if shaky is None else add_up(np.where(shaky, 1e-9, 1)) > 0.5
        shaky_rows = tuple(np.flatnonzero(~firm.any(axis=1)).tolist()) if fitted.conditions else ()
        counted = replace(fitted.table, counts=counts)
        return replace(fitted, table=counted, shaky_rows=shaky_rows, assumed_cases=int(assumed))

    def fit_counts(self, counts: np.ndarray, budget: Budget, may_skip: bool = False) -> FittedRule:
        """The shortest rule for `counts[case, outcome]`, which is stochastic if they conflict."""
        if (np.count_nonzero(counts, axis=1) <= 1).all():
            return self.fit_rule(counts.argmax(axis=1), counts.sum(axis=1), budget)
        met = np.flatnonzero(counts.any(axis=1))
        return write_rule(
            ContingencyTable(self.conditions, self.draw_examples(met, budget.rng), counts[met]),
            may_skip=may_skip,
        )


def build_case_spaces(
    options: Iterable[Conditions], observations: Observations, budget: Budget
) -> list[CaseSpace]:
    """The distinct spaces of some sets of conditions, but for those too large or too wide."""
    found: dict[tuple[Window, Diagram], CaseSpace] = {}
    for conditions in filter(None, adapt_conditions(options, observations)):
        check_time()
        space = build_case_space(
            tuple(dict.fromkeys(conditions)), observations.states, observations.dims
        )
        if (
            space
            and space.size <= _MOST_CASES
            and max(find_reach(space.window)) <= (budget.radius or np.inf)
        ):
            found.setdefault(space.key, space)
    return list(found.values())


@lru_cache(maxsize=256)
def build_case_space(conditions: Conditions, states: States, dims: int) -> CaseSpace | None:
    """The case space of conditions, or None if its diagram would be too large.

    Two partly read neighborhoods share a node if every cell, count and sum within the conditions
    is the same for both when the cells still to come are taken to be 0. Single cells of
    the frame come first, since what a count looks for may depend on them.
    """
    singles = find_window([node for node in walk(conditions) if _reads_cells(node)], dims)
    window = tuple(dict.fromkeys([SELF, *singles, *find_window(conditions, dims)]))
    window = tuple(sorted(window, key=lambda cell: cell.plane != "state"))
    parts = [*singles, *(node for node in walk(conditions) if isinstance(node, Count | Sum))]
    partial = np.zeros((len(window), 1), np.uint8)
    levels: list[np.ndarray] = []
    for place, cell in enumerate(window):
        values = np.arange(len(states.labels)) % _count_values(cell, states)
        partial = np.repeat(partial, len(values), axis=1)
        partial[place] = np.resize(values, partial.shape[1])
        if partial.shape[1] + sum(level.size for level in levels) > _MOST_BRANCHES:
            return None
        cases = Cases(dict(zip(window, partial, strict=True)), partial[0], len(states), dims)
        codes, _ = encode_rows(cases, conditions if cell is window[-1] else parts)
        _, first, nodes = np.unique(codes, return_index=True, return_inverse=True)
        first, nodes = np.unique(first[nodes], return_inverse=True)  # number them as they come
        levels.append(nodes.reshape(-1, len(values)))
        partial = partial[:, first]
    return CaseSpace(conditions, window, Diagram(levels).reduce(), states, dims)


def _count_values(cell: Cell, states: States) -> int:
    """A phase is 0 or 1, and a cell that is updated is not outside the world."""
    if cell.plane == "phase":
        return 2
    return len(states if cell.offset == CENTRE else states.labels)


def _reads_cells(node: Expr) -> bool:
    """Whether a node names cells one by one."""
    return not node.children and not isinstance(node, Sum)


def count_cases(observations: Observations, space: CaseSpace) -> np.ndarray:
    """`[case, outcome]` for all complete updates."""
    counts = np.zeros(space.size * space.states)
    for cases, complete in read_slabs(observations, space.window):
        met = space.classify([cases.columns[cell] for cell in space.window])
        counts += np.bincount(
            (met * space.states + cases.outcomes)[complete], minlength=len(counts)
        )
    return counts.reshape(space.size, space.states)

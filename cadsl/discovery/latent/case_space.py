"""Layouts: every case that some conditions tell apart, whether or not the data shows it.

A tally needs whole neighborhoods. Where cells are hidden, a rule is instead a table over a
layout's cases, and a diagram that reads one cell at a time leads to them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cadsl.discovery.budget import Search
from cadsl.discovery.conditions.scoring import Conditions
from cadsl.discovery.data.cases import Cases, Window, find_window
from cadsl.discovery.data.contingency import ContingencyTable, encode_rows, tabulate_cases
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.explanation import FittedRule
from cadsl.discovery.synthesis.selection import fit_best_rule, write_rule
from cadsl.model.diagram import Diagram
from cadsl.model.expr import SELF, Count, Expr, Sum, walk
from cadsl.model.neighborhood import Offset, make_offset
from cadsl.model.states import States

_MOST_BRANCHES = 8_000
_MOST_CASES = 1024
_EXAMPLES = 4096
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
    def offsets(self) -> list[Offset]:
        """Where the cells of the window lie."""
        return [cell.offset for cell in self.window]

    @property
    def reach(self) -> Offset:
        """How far the window looks along each axis."""
        return make_offset(*np.abs(self.offsets).max(axis=0))

    @property
    def key(self) -> tuple[Window, Diagram]:
        """What is equal for layouts that tell the same cases apart."""
        return self.window, self.diagram

    def cases(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """The case of each neighborhood, given the states in each cell of the window."""
        nodes = np.zeros(columns[0].shape, np.uint16)
        for level, column in zip(self.diagram.levels, columns, strict=True):
            nodes = level.astype(np.uint16).take(nodes * np.uint16(level.shape[1]) + column)
        return nodes.astype(np.intp)

    def examples(self, cases: np.ndarray, rng: np.random.Generator) -> Cases:
        """A random neighborhood for each of some cases, by walking the diagram backward."""
        nodes, columns = cases, {}
        for cell, level in zip(self.window[::-1], self.diagram.levels[::-1], strict=True):
            level = level[:, : self.states] if cell is SELF else level
            arrivals = np.bincount(level.ravel())
            picks = (np.cumsum(arrivals) - arrivals)[nodes] + rng.integers(arrivals[nodes])
            nodes, values = np.divmod(np.argsort(level, axis=None)[picks], level.shape[1])
            columns[cell] = values.astype(np.uint8)
        ordered = {cell: columns[cell] for cell in find_window(self.window, self.dims)}
        return Cases(ordered, np.zeros(len(cases), np.uint8), self.states, self.dims)

    def table_of(self, law: FittedRule) -> np.ndarray:
        """The chance that a law gives each outcome, as `[case, state]`."""
        return law.chances(self.examples(np.arange(self.size), np.random.default_rng(0)))

    def law(
        self,
        outcomes: np.ndarray,
        support: np.ndarray,
        search: Search,
        shaky: np.ndarray | None = None,
    ) -> FittedRule:
        """The shortest rule that gives each case its outcome. A case of no support is free.

        The rule may need other conditions than the layout's. Its rows are shaky where all the
        cases in them are.
        """
        known = np.flatnonzero(support) if support.any() else np.zeros(1, int)
        is_patterns = set(self.window) <= set(self.conditions)
        copies = 1 if is_patterns else max(16, _EXAMPLES // len(known))
        cases = np.repeat(known, copies)
        examples = self.examples(cases, search.rng)
        examples = replace(examples, outcomes=outcomes[cases].astype(np.uint8))
        solid = replace(examples, weights=np.full(len(cases), _SOLID / copies))
        own = write_rule(tabulate_cases(solid, self.conditions), chance=False)
        other = fit_best_rule(solid, search, chance=False)
        law = other if not other.data_bits and other.model_bits < own.model_bits else own

        def totals(weights: np.ndarray) -> np.ndarray:
            return tabulate_cases(replace(examples, weights=weights[cases]), law.conditions).counts

        weak = support == 0 if shaky is None else shaky
        assumed = np.count_nonzero(weak) * (set(law.conditions) != set(self.conditions))
        support = np.maximum(support, 1)
        counts = np.ceil(totals(support / copies) - 1e-6).astype(np.int64)
        firm = counts if shaky is None else totals(np.where(shaky, 1e-9, 1)) > 0.5
        shaky_rows = tuple(np.flatnonzero(~firm.any(axis=1)).tolist()) if law.conditions else ()
        counted = replace(law.tally, counts=counts)
        return replace(law, tally=counted, shaky_rows=shaky_rows, assumed_cases=int(assumed))

    def counted_law(self, counts: np.ndarray, search: Search) -> FittedRule:
        """The shortest rule for `counts[case, outcome]`, which draws lots if they conflict."""
        if (np.count_nonzero(counts, axis=1) <= 1).all():
            return self.law(counts.argmax(axis=1), counts.sum(axis=1), search)
        met = np.flatnonzero(counts.any(axis=1))
        return write_rule(
            ContingencyTable(self.conditions, self.examples(met, search.rng), counts[met])
        )


def build_case_spaces(
    options: Iterable[Conditions], observations: Observations, search: Search
) -> list[CaseSpace]:
    """The distinct layouts of some sets of conditions, but for those too large or too wide."""
    found: dict[tuple[Window, Diagram], CaseSpace] = {}
    for conditions in filter(None, dict.fromkeys(options)):
        layout = build_case_space(
            tuple(dict.fromkeys(conditions)), observations.states, observations.dims
        )
        if layout and layout.size <= _MOST_CASES and max(layout.reach) <= (search.radius or np.inf):
            found.setdefault(layout.key, layout)
    return list(found.values())


def build_case_space(conditions: Conditions, states: States, dims: int) -> CaseSpace | None:
    """The layout of conditions on one frame, or None if its diagram would be too large.

    Two partly read neighborhoods share a node if every cell, count and sum within the conditions
    is the same for both when the cells still to come are taken to be 0. Single cells come
    first, since what a count looks for may depend on them.
    """
    singles = find_window([node for node in walk(conditions) if _reads_cells(node)], dims)
    window = tuple(dict.fromkeys([SELF, *singles, *find_window(conditions, dims)]))
    if any(cell.plane != "state" for cell in window):
        return None
    parts = [*singles, *(node for node in walk(conditions) if isinstance(node, Count | Sum))]
    partial = np.zeros((len(window), 1), np.uint8)
    levels: list[np.ndarray] = []
    for place, cell in enumerate(window):
        values = np.arange(len(states.labels)) % (len(states) if cell is SELF else 256)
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
    return CaseSpace(conditions, window, Diagram(levels).reduced(), states, dims)


def _reads_cells(node: Expr) -> bool:
    """Whether a node names cells one by one."""
    return not node.children and not isinstance(node, Sum)

"""Search by a SAT solver, whose unknowns are a table's outcomes and the cells in between."""

from concurrent.futures import ThreadPoolExecutor
from itertools import combinations, count

import numpy as np

from cadsl.discovery.budget import check_time
from cadsl.discovery.latent.factor_graph import UNSEEN
from cadsl.discovery.latent.light_cones import FREE, LightCones

_TRUE = 1
_CONFLICTS_AT_ONCE = 2_000
"""The solver is stopped this often, to check the time and its effort."""

_TARGETS_PER_CASE = 4
"""The seen cells added at a time, for each case of the table."""

_EFFORT_PER_NODE = _EFFORT_PER_PROPAGATION = 2
"""About the microseconds that it takes to encode a node, and to propagate a literal."""


Choice = list[int]
"""A literal for each state, of which just one is true."""


class Cnf:
    """The tables that agree with a partial one and with all that is asked, as clauses for CaDiCaL.

    `effort` is what is left of the budget. Once it is gone, no more tables are proposed.
    """

    def __init__(self, cones: LightCones, partial: np.ndarray, effort: int) -> None:
        from pysat.solvers import Cadical195

        self._cones, self.effort = cones, effort
        self._solver = Cadical195(bootstrap_with=[[_TRUE]])
        self._variables = count(_TRUE + 1)
        self._table = [self._make_choice(outcome) for outcome in partial.tolist()]
        self._cells: dict[int, Choice] = {}
        self._encoded: set[int] = set()
        self._levels = [level.tolist() for level in cones.space.diagram.levels]

    def propose(self) -> np.ndarray | None:
        """A table that is left, if one is found."""
        answer = None
        while answer is None and self.effort > 0:
            check_time()
            before = self._solver.accum_stats()["propagations"]
            self._solver.conf_budget(_CONFLICTS_AT_ONCE)
            with ThreadPoolExecutor(1) as thread:  # on the main one, python-sat hijacks Ctrl-C
                answer = thread.submit(self._solver.solve_limited).result()
            made = self._solver.accum_stats()["propagations"] - before
            self.effort -= made * _EFFORT_PER_PROPAGATION
        if not answer:
            return None
        true = set(self._solver.get_model())
        return np.array([[literal in true for literal in row] for row in self._table]).argmax(1)

    def require(self, targets: np.ndarray) -> None:
        """Add the cones of the first target and of those next to it, which share most updates."""
        nearest = self._cones.find_nearest(targets, _TARGETS_PER_CASE * len(self._table))
        for update in np.concatenate(self._cones.trace_back(nearest)).tolist():
            check_time()
            if update not in self._encoded and self.effort > 0:
                self._encoded.add(update)
                self._encode(update)

    def exclude(self, partial: np.ndarray) -> None:
        """Forbid the tables that agree with a partial one."""
        rows = zip(self._table, partial.tolist(), strict=True)
        self._solver.add_clause([-row[outcome] for row, outcome in rows if outcome != FREE])

    def _make_choice(self, state: int) -> Choice:
        """Constants for a known state, or else new variables."""
        states, labels = self._cones.space.states, self._cones.space.diagram.arities[0]
        if state not in (FREE, UNSEEN):
            return [_TRUE if state == other else -_TRUE for other in range(labels)]
        if states == 2:
            alive = next(self._variables)
            literals = [-alive, alive]
            self._solver.add_clause(literals)
        else:
            literals = [next(self._variables) for _ in range(states)]
            self._solver.append_formula(
                [literals, *([-a, -b] for a, b in combinations(literals, 2))]
            )
        return literals + [-_TRUE] * (labels - states)

    def _encode_cell(self, cell: int) -> Choice:
        if cell not in self._cells:
            self._cells[cell] = self._make_choice(int(self._cones.known[cell]))
        return self._cells[cell]

    def _encode(self, update: int) -> None:
        """Say that whichever case the inputs lead to, the output is that case's outcome."""
        graph = self._cones.graph
        escapes: dict[int, list[int]] = {0: []}
        inputs = graph.inputs[:, update].tolist()
        for level, cell in zip(self._levels, inputs, strict=False):
            escapes = self._descend(escapes, level, self._encode_cell(cell))
            self.effort -= _EFFORT_PER_NODE * len(escapes)
        output = int(graph.outputs[update])
        if graph.needed is not None:
            new, operands = self._encode_cell(output), self._encode_cell(inputs[-1])
            for (state, operand), outcome in np.ndenumerate(graph.needed):
                for case, escape in escapes.items():
                    given = [-operands[operand], -self._table[case][outcome]]
                    self._solver.add_clause([*escape, *given, new[state]])
            return
        if len(escapes) == 1 and output not in self._cells and self._cones.known[output] == UNSEEN:
            self._cells[output] = self._table[next(iter(escapes))]
            return
        for case, escape in escapes.items():
            for outcome, state in zip(self._table[case], self._encode_cell(output), strict=True):
                self._solver.add_clause([*escape, -outcome, state])

    def _descend(
        self, escapes: dict[int, list[int]], level: list[list[int]], cell: Choice
    ) -> dict[int, list[int]]:
        """Follow the diagram through one cell.

        A node's escape lists literals that are all false if the node is reached. Only a node
        that several branches lead to gets a variable of its own: the solver is several times
        faster on the longer clauses than on a variable for every node.
        """
        arrivals: dict[int, list[list[int]]] = {}
        for node, escape in escapes.items():
            if len(set(level[node])) == 1:
                arrivals.setdefault(level[node][0], []).append(escape)
                continue
            for following, literal in zip(level[node], cell, strict=True):
                if literal != -_TRUE:
                    longer = escape if literal == _TRUE else [*escape, -literal]
                    arrivals.setdefault(following, []).append(longer)
        return {node: self._merge(ways) for node, ways in arrivals.items()}

    def _merge(self, ways: list[list[int]]) -> list[int]:
        if len(ways) == 1:
            return ways[0]
        reached = next(self._variables)
        for escape in ways:
            self._solver.add_clause([*escape, reached])
        return [-reached]

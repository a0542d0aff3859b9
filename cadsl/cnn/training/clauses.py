"""A column of a rule table, as the clauses of a rule."""

from collections import defaultdict
from itertools import product

import numpy as np

from cadsl.cnn.lowering.chance import Thresholds
from cadsl.cnn.lowering.tabulation import RuleTable
from cadsl.model.core.conditions import find_possible_levels
from cadsl.model.core.evaluate import DRAWS
from cadsl.model.core.reduction import find_ranges, fold, read_cell_index, test_all, test_membership
from cadsl.model.diagram import Diagram
from cadsl.model.errors import CadslError
from cadsl.model.expr import Const, Expr, Match, Plane, State, Table, Total
from cadsl.model.neighborhood import CENTRE
from cadsl.model.program import Program
from cadsl.model.rule import Block, Chance, Clause, Outcome, list_block_cells
from cadsl.model.states import States

_RESOLUTION = 10**9
"""Probabilities are written with nine decimals, which is all that a 32-bit draw holds."""


def write_clauses(
    table: RuleTable, column: np.ndarray, thresholds: Thresholds | None, program: Program
) -> list[Clause]:
    """Clauses that give the state indices in `column`. Under `checkerboard`, where cells update.

    A deterministic rule over conditions stays one `Table`, for the caller to put more briefly.
    """
    states, digits = program.states, list(table.digits)
    values = np.array(states.labels)[column].reshape(table.shape)
    if table.is_block:
        return _write_block_clauses(values, states, program.dims)
    if program.scheme == "margolus" and "phase" in program.planes:
        raise CadslError(
            "a block rule can be read back only if it has no `outside`, reads nothing but its "
            "block, and has a code for each arrangement of that"
        )
    possible = (
        find_possible_levels(table.conditions) if table.conditions else np.ones(table.shape, bool)
    )
    if (axis := _find_axis(digits, "phase")) is not None:
        values, possible = values.take(0, axis), possible.take(0, axis)
        del digits[axis]
    if (axis := _find_axis(digits, "random")) is not None:
        values, possible = np.moveaxis(values, axis, -1), np.asarray(possible.any(axis))
        del digits[axis]
    if axis is None and table.conditions:
        return [Clause(None, Table(tuple(digits), Diagram.of_table(values)))]
    ends = () if axis is None or thresholds is None else thresholds.values
    shares = np.diff(np.rint(np.array([0, *ends, DRAWS], float) / DRAWS * _RESOLUTION))
    return _write_cases(digits, values.reshape(*possible.shape, -1), possible, shares, states)


def _find_axis(digits: list[Expr], plane: Plane) -> int | None:
    """The place of the digit that is the cell's own index in a plane."""
    for axis, digit in enumerate(digits):
        if isinstance(digit, Total) and digit is read_cell_index(CENTRE, len(digit.scores), plane):
            return axis
    return None


def _write_block_clauses(values: np.ndarray, states: States, dims: int) -> list[Clause]:
    """A clause for each arrangement that changes, from new values `[arrangement, place]`."""
    places, clauses = list_block_cells(dims), []
    for old, new in zip(product(states.values, repeat=len(places)), values.tolist(), strict=True):
        if list(old) != new:
            picture = Match(tuple((place, (v,)) for place, v in zip(places, old, strict=True)))
            clauses.append(Clause(None, Block(tuple(map(State, new))), picture))
    return clauses


def _write_cases(
    digits: list[Expr], values: np.ndarray, possible: np.ndarray, shares: np.ndarray, states: States
) -> list[Clause]:
    """Clauses that spell out `values[*digits, rank of the draw]`, with ranges of the last digit."""
    own = _find_axis(digits, "state")
    tested = [digit for axis, digit in enumerate(digits) if axis != own]
    groups: dict[tuple, dict[Outcome, list[int]]] = defaultdict(lambda: defaultdict(list))
    for levels in np.argwhere(possible).tolist():
        outcomes = values[tuple(levels)].tolist()
        source = None if own is None else states.labels[levels.pop(own)]
        if source is None or source in states.values:
            groups[source, *levels[:-1]][_write_outcome(outcomes, shares, source)] += levels[-1:]
    clauses = []
    for (source, *leading), by_outcome in sorted(groups.items()):
        for outcome, last in by_outcome.items():
            tests = [fold("==", *pair) for pair in zip(tested, leading, strict=False)]
            if len(by_outcome) > 1:
                tests.append(test_membership(tested[-1], find_ranges(last)))
            if source is None or outcome is not State(source):
                sources = None if source is None else (source,)
                clauses.append(Clause(sources, outcome, test_all(tests) if tests else None))
    return clauses


def _write_outcome(values: list[int], shares: np.ndarray, kept: int | None) -> Outcome:
    """What becomes of a cell that takes each value with that share of `_RESOLUTION`."""
    chances: dict[int, float] = defaultdict(float)
    for value, share in zip(values, shares.tolist(), strict=True):
        if share:
            chances[value] += share
    if len(chances) == 1:
        return State(*chances)
    return Chance(
        tuple((State(new), Const(n / _RESOLUTION)) for new, n in chances.items() if new != kept)
    )

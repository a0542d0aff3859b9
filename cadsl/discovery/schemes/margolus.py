"""Margolus updates, which replace blocks two cells wide on a grid that shifts at every step.

A block rule is sought as a rule for single cells that reads the block, and the cell's place in it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import inf

import numpy as np

from cadsl.discovery.conditions.arrangements import decode_digits, make_arrangement_code
from cadsl.discovery.conditions.catalog import make_count
from cadsl.discovery.conditions.scoring import Conditions
from cadsl.discovery.data.scheme import FrameReader, UpdateScheme, WrittenRules
from cadsl.discovery.remarks import remark
from cadsl.discovery.synthesis.beam_search import ClauseWriter
from cadsl.discovery.synthesis.features import Feature, PatternFeature, pack_rows
from cadsl.discovery.synthesis.fitted_rule import FittedRule
from cadsl.discovery.synthesis.guards import Guards
from cadsl.discovery.synthesis.outcomes import Result
from cadsl.discovery.synthesis.selection import write_rule
from cadsl.discovery.synthesis.tree import build_tree
from cadsl.discovery.tables.cases import Cases, Window, make_box_window
from cadsl.discovery.tables.contingency import ContingencyTable, tabulate_cases
from cadsl.model.automaton import Allocation, CaseAllocation
from cadsl.model.expr import AXES, SELF, Cell, Coordinate, Expr, State, apply, chain
from cadsl.model.neighborhood import CENTRE, Neighborhood, Offset, list_images, make_offset
from cadsl.model.rule import Block, list_block_cells
from cadsl.model.states import States

_MOST_ARRANGEMENTS = 1 << 10
"""The arrangements of a block that are listed, which allows 5 states in the plane."""

_PHASES = tuple(Cell(place, "phase") for place in ((1, 0, 0), (0, 1, 0), (0, 0, 1)))
"""For each axis, 0 if the updated cell is the first of its block there, and else 1."""


@dataclass(frozen=True)
class Margolus(UpdateScheme):
    """Offsets count from the block's first cell. In the first frame, a block begins at `corner`."""

    corner: Offset
    name = "margolus"
    period = 2

    def list_fixed_conditions(self, dims: int) -> Conditions:
        return (*map(Cell, list_block_cells(dims)), *_PHASES[:dims])

    def is_possible(self, states: States, dims: int, steps: int) -> bool:
        return states.outside is None and len(states) ** (1 << dims) <= _MOST_ARRANGEMENTS

    @property
    def allows_mixtures(self) -> bool:
        return self.corner == CENTRE

    def find_footprint(self, window: Window, dims: int) -> Window:
        return make_box_window(1, dims)

    def read(self, frames: FrameReader, cell: Cell) -> np.ndarray:
        t, *axes = frames.coordinates
        phases = [
            (t + axis + first) % 2 == 1 for axis, first in zip(axes[::-1], self.corner, strict=True)
        ]
        if cell.plane == "phase":
            shape = frames.shift(CENTRE).shape
            return np.broadcast_to(phases[_PHASES.index(cell)].view(np.uint8), shape)
        places = list_block_cells(len(frames.edges))
        views = [frames.shift(make_offset(*np.subtract(cell.offset, place))) for place in places]
        for phase in phases[: len(frames.edges)]:
            views = [np.where(phase, b, a) for a, b in zip(views[::2], views[1::2], strict=True)]
        return views[0]

    def write(self, rules: tuple[FittedRule, ...], allocation: Allocation | None) -> WrittenRules:
        if self.corner == CENTRE:
            return WrittenRules(tuple(map(_write_blocks, rules)), self.name, allocation)
        (fitted,), dims = rules, rules[0].table.examples.dims
        places, cases = list_block_cells(dims), []
        for number, place in enumerate(places):
            parities = [apply("%", apply("+", axis, Coordinate("t")), 2) for axis in AXES[:dims]]
            wanted = np.add(self.corner, place).tolist()
            tests = [apply("==", p, w % 2) for p, w in zip(parities, wanted, strict=False)]
            cases.append((number, chain("and", tests) if place != places[-1] else None))
        return WrittenRules(
            tuple(_write_place(fitted, place) for place in places),
            "synchronous",
            CaseAllocation(tuple(cases)),
            (remark("shifted-blocks", corner=self.corner[:dims]),),
        )


def _list_blocks(fitted: FittedRule) -> tuple[ContingencyTable, np.ndarray]:
    """The arrangements that were seen, by their codes, and their new cells as `[row, place]`."""
    seen, dims = fitted.table.examples, fitted.table.examples.dims
    places = list_block_cells(dims)
    code = make_arrangement_code(places, seen.states)
    codes, rows = np.unique(seen.evaluate(code), return_inverse=True)
    old = decode_digits(codes.astype(int), len(places), seen.states).T.astype(np.uint8)
    blocks = Cases(dict(zip(map(Cell, places), old, strict=True)), old[0], seen.states, dims)
    new = []
    for place in places:
        phases = {c: np.full(len(codes), p, np.uint8) for c, p in zip(_PHASES, place, strict=True)}
        new.append(fitted.predict(replace(blocks, columns={**blocks.columns, **phases})))
    counts = np.ceil(np.bincount(rows, fitted.table.counts.sum(axis=1)) / len(places))
    return ContingencyTable((code,), blocks, counts[:, None]), np.column_stack(new)


def _write_blocks(fitted: FittedRule) -> FittedRule:
    """Clauses that replace whole blocks."""
    table, new = _list_blocks(fitted)
    blocks, (code,) = table.examples, table.conditions
    shape = Neighborhood.of(list_block_cells(blocks.dims))

    def offer(cells: tuple[Expr, ...]) -> Result:
        made = np.broadcast_arrays(blocks.outcomes, *map(blocks.evaluate, cells))[1:]
        right = pack_rows((np.column_stack(made) == new).all(axis=1))
        return Result(Block(cells), right, len(cells))

    features = [Feature(make_count(state, shape), table) for state in range(1, blocks.states)]
    features.append(PatternFeature(code, table, shape, "none"))
    plain = [offer(tuple(map(State, cells))) for cells in np.unique(new, axis=0).tolist()]
    clever = [offer(cells) for cells in _list_motions(blocks.dims, blocks.states)]
    guards, kept = Guards(features, len(table), inf), offer(blocks.window).right
    clauses, tokens = ClauseWriter(guards, plain, clever, kept).write()
    return FittedRule(build_tree(clauses), table, fitted.model_bits, 0.0, tokens=tokens)


def _write_place(fitted: FittedRule, place: Offset) -> FittedRule:
    """The rule for the cells at one place in their blocks, with offsets from the cell itself."""
    table, new = _list_blocks(fitted)
    blocks = table.examples
    columns = {
        Cell(make_offset(*np.subtract(cell.offset, place))): column
        for cell, column in blocks.columns.items()
    }
    outcomes = new[:, list_block_cells(blocks.dims).index(place)]
    cases = Cases(columns, outcomes, blocks.states, blocks.dims, table.counts[:, 0])
    return write_rule(tabulate_cases(cases, sorted(columns, key=lambda cell: cell is not SELF)))


def _list_motions(dims: int, states: int) -> Iterator[tuple[Expr, ...]]:
    """A block turned or mirrored, and with two states also inverted."""
    corners = [
        make_offset(*(2 * part - 1 for part in place[:dims])) for place in list_block_cells(dims)
    ]
    for image in list_images(corners, "isotropic", dims):
        cells = tuple(Cell(list_block_cells(dims)[corners.index(corner)]) for corner in image)
        yield cells
        if states == 2:
            yield tuple(apply("-", 1, cell) for cell in cells)

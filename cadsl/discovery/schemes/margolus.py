"""Margolus rules, which replace blocks two cells wide on a grid that shifts at every step."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from math import inf, log2

import numpy as np

from cadsl.discovery.conditions.catalog import make_count
from cadsl.discovery.conditions.relevant_cells import decode_digits, make_arrangement_code
from cadsl.discovery.data.cases import Cases
from cadsl.discovery.data.contingency import ContingencyTable, tabulate
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.data.windows import read_windows, split_spans
from cadsl.discovery.explanation import Explanation, FittedRule
from cadsl.discovery.mdl import TOKEN_BITS
from cadsl.discovery.synthesis.beam_search import ClauseWriter
from cadsl.discovery.synthesis.features import Feature, PatternFeature, pack_rows
from cadsl.discovery.synthesis.guards import Guards
from cadsl.discovery.synthesis.outcomes import Result
from cadsl.discovery.synthesis.selection import write_rule
from cadsl.model.automaton import CaseAllocation, Update
from cadsl.model.expr import SELF, Cell, Coordinate, Expr, State, apply, chain
from cadsl.model.grid import Edge
from cadsl.model.neighborhood import (
    CENTRE,
    Neighborhood,
    Offset,
    add_offsets,
    list_images,
    make_offset,
)
from cadsl.model.rule import Block, Rule, list_block_cells

_MOST_ARRANGEMENTS = 1 << 10
_AXES = (Coordinate("x"), Coordinate("y"), Coordinate("z"))


def fit_block_rule(observations: Observations) -> Explanation | None:
    """The block rule that fits every cell, if there is one."""
    size = len(observations.states) ** (1 << observations.dims)
    if size > _MOST_ARRANGEMENTS or observations.states.outside is not None:
        return None
    periodic = observations.with_edges(edge or Edge() for edge in observations.edges)
    for view, corner in product((periodic, observations), list_block_cells(observations.dims)):
        counts = _count_blocks(view, corner, size)
        if counts is not None and counts.any():
            if corner != CENTRE:
                return _write_cell_by_cell(view, corner)
            law, census = _fit_law(counts, view), view.census
            if not law.rule.clauses:  # Where nothing changes, there is no sign of blocks.
                return None
            left_out = census.baseline_bits * (1 - law.tally.cases * 2**view.dims / census.targets)
            return Explanation(
                replace(view, scheme="margolus"), (law,), law.model_bits, left_out, True
            )
    return None


def _mask_corners(
    times: np.ndarray, shape: tuple[int, ...], corner: Offset, dims: int
) -> np.ndarray:
    """Which cells `[t, z, y, x]` are first in their block, if `corner` is so at time 0."""
    marked = np.ones((len(times), *shape[-3:]), bool)
    t, *axes = np.ix_(times, *map(np.arange, shape[-3:]))
    for axis, first in zip(axes[::-1], corner[:dims], strict=False):
        marked &= (axis + t + first) % 2 == 0
    return marked


def _write_cell_by_cell(observations: Observations, corner: Offset) -> Explanation | None:
    """Blocks that `update margolus` would misplace, as a rule for each place in a block."""
    dims, places = observations.dims, list_block_cells(observations.dims)
    laws, cases = [], []
    for number, place in enumerate(places):
        first = add_offsets(corner, place)
        runs = [
            replace(
                run, chosen=_mask_corners(np.arange(-1, run.steps), run.cells.shape, first, dims)
            )
            for run in observations.runs
        ]
        block = [Cell(make_offset(*np.subtract(other, place))) for other in places]
        counted = tabulate(observations.with_runs(runs), sorted(block, key=lambda c: c is not SELF))
        if counted is None or counted.conflicts:
            return None
        laws.append(write_rule(counted))
        parities = [apply("%", apply("+", axis, Coordinate("t")), 2) for axis in _AXES[:dims]]
        tests = [
            apply("==", parity, part % 2) for parity, part in zip(parities, first, strict=False)
        ]
        cases.append((number, chain("and", tests) if place != places[-1] else None))
    census, model_bits = observations.census, sum(law.model_bits for law in laws)
    left_out = census.baseline_bits * (1 - sum(law.tally.cases for law in laws) / census.targets)
    note = (
        f"This is a Margolus rule whose first blocks begin at {corner[:dims]}. Frames that start "
        "with blocks at the origin would give it as one block rule."
    )
    allocation = CaseAllocation(tuple(cases))
    return Explanation(
        observations, tuple(laws), model_bits, left_out, True, allocation, notes=(note,)
    )


def _count_blocks(observations: Observations, corner: Offset, size: int) -> np.ndarray | None:
    """How often each arrangement became each other, or None as soon as one has two fates."""
    dims, states = observations.dims, len(observations.states)
    window = tuple(map(Cell, list_block_cells(dims)))
    counts = np.zeros(size * size, np.int64)
    for span in split_spans(observations):
        run, times = span.run, np.arange(span.times.start, span.times.stop)
        sides = run.cells.shape[-dims:]
        if any(
            side % 2 and edge for side, edge in zip(sides[::-1], observations.edges, strict=True)
        ):
            return None
        before, complete = read_windows(observations, span, window)
        after, known = read_windows(
            observations, replace(span, times=slice(times[0] + 1, times[-1] + 2)), window
        )
        complete &= known & _mask_corners(times, run.cells.shape, corner, dims)
        pairs = np.zeros(np.count_nonzero(complete), np.intp)
        for column in (*before.values(), *after.values()):
            pairs = pairs * states + column[complete]
        counts += np.bincount(pairs, minlength=size * size)
        if np.count_nonzero(counts.reshape(size, size), axis=1).max() > 1:
            return None
    return counts.reshape(size, size)


def _fit_law(counts: np.ndarray, observations: Observations) -> FittedRule:
    """Clauses for the blocks. The tally's outcomes are the codes of whole blocks."""
    dims, states = observations.dims, len(observations.states)
    places, rows = list_block_cells(dims), np.flatnonzero(counts.any(axis=1))
    old, new = (
        decode_digits(codes, len(places), states) for codes in (rows, counts[rows].argmax(axis=1))
    )
    columns = dict(zip(map(Cell, places), old.T.astype(np.uint8), strict=True))
    code, block = make_arrangement_code(places, states), Neighborhood.of(places)
    blocks = ContingencyTable(
        (code,), Cases(columns, new[:, 0].astype(np.uint8), states, dims), counts[rows]
    )

    def result(cells: tuple[Expr, ...]) -> Result:
        made = np.broadcast_arrays(rows, *map(blocks.examples.values, cells))[1:]
        return Result(
            Block(cells), pack_rows((np.column_stack(made) == new).all(axis=1)), len(cells)
        )

    features = [Feature(make_count(state, block), blocks) for state in range(1, states)]
    features.append(PatternFeature(code, blocks, block, "none"))
    plain = [result(tuple(map(State, cells))) for cells in np.unique(new, axis=0).tolist()]
    clever = [result(cells) for cells in _list_motions(dims, states)]
    kept = pack_rows((old == new).all(axis=1))
    clauses, tokens = ClauseWriter(Guards(features, len(rows), inf), plain, clever, kept).shortest()
    bits = min(TOKEN_BITS * tokens, len(rows) * log2(len(counts)))
    return FittedRule(Rule("found", clauses), blocks, bits, 0.0, Update("margolus"), tokens=tokens)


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

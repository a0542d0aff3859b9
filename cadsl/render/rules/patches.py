"""Single neighborhoods, and what a rule makes of them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cadsl.model.core.listed import PLANES, decode_cells, encode_cells, evaluate_listed
from cadsl.model.core.reduction import expand_counts, to_core
from cadsl.model.expr import SELF, TRUE, Cell, Count, Expr, Joint, Plane, Total, walk
from cadsl.model.neighborhood import CENTRE, Neighborhood
from cadsl.model.program import lower_core_clauses
from cadsl.model.rule import Rule, list_block_cells
from cadsl.model.states import States

UNREAD = -1

Option = tuple[tuple[int, ...], float]
"""The new value of the cell, or of each cell of the block, and its probability."""


def list_reads(rule: Rule, states: States, dims: int) -> list[Total | Count]:
    """Every reading of the grid that a rule makes, the cell's own state included."""
    core = to_core([SELF, *rule.expressions()], states, dims)
    return [node for node in walk(core) if isinstance(node, Total | Count)]


@dataclass(frozen=True, eq=False)
class ReadCells:
    """The cells that a rule reads or replaces, plane by plane in reading order.

    Each is one number, since there may be a million.
    """

    codes: np.ndarray

    @classmethod
    def of(cls, rule: Rule, states: States, dims: int) -> "ReadCells":
        """The sites of a rule."""
        written = Neighborhood.of(list_block_cells(dims) if rule.is_block else [CENTRE])
        parts = [encode_cells("state", written)]
        for read in list_reads(rule, states, dims):
            plane = read.plane if isinstance(read, Total) else "state"
            parts.append(encode_cells(plane, read.neighborhood))
        codes = np.sort(np.concatenate([codes for codes, _ in parts]))
        return cls(codes[np.diff(codes, prepend=-1) > 0])

    def __len__(self) -> int:
        return len(self.codes)

    def list_columns(self, plane: Plane) -> np.ndarray:
        """The numbers of the sites in one plane."""
        return np.flatnonzero(decode_cells(self.codes)[0] == PLANES.index(plane))

    def list_places(self, plane: Plane) -> np.ndarray:
        """The offset (x, y, z) of each of those."""
        return decode_cells(self.codes[self.list_columns(plane)])[1]


@dataclass(frozen=True, eq=False)
class PatchBatch:
    """Neighborhoods of one shape: `indices[patch, i]` is the state index at site i."""

    sites: ReadCells
    indices: np.ndarray
    states: States
    dims: int

    def __len__(self) -> int:
        return len(self.indices)

    def select(self, rows: np.ndarray) -> "PatchBatch":
        """Some of the patches."""
        return replace(self, indices=self.indices[rows])

    def evaluate(self, exprs: Sequence[Expr]) -> list[np.ndarray]:
        """The value of each expression on each patch."""
        core = expand_counts(to_core(exprs, self.states, self.dims), self.states)
        return evaluate_listed(core, self.sites.codes, self.indices)

    def find_clauses(self, rule: Rule) -> np.ndarray:
        """The number of the first clause that matches each patch, or the number of clauses."""
        guards = [
            clause.guard or TRUE for clause in lower_core_clauses(rule, self.states, self.dims)
        ]
        return np.argmax(self.evaluate([*guards, TRUE]), axis=0)

    def list_outcomes(self, rule: Rule) -> list[tuple[Option, ...]]:
        """What the rule may put in each patch's place, with one probability for each outcome."""
        fired = self.find_clauses(rule)
        options: list[tuple[Option, ...]] = [()] * len(self)
        for number in np.unique(fired).tolist():
            rows = np.flatnonzero(fired == number)
            listed = _list_outcomes(rule, number, self.dims)
            exprs = [expr for news, chance in listed for expr in (*news, chance)]
            columns = [column.tolist() for column in self.select(rows).evaluate(exprs)]
            width = len(exprs) // len(listed)
            for row, values in zip(rows.tolist(), zip(*columns, strict=True), strict=True):
                each = (values[i : i + width] for i in range(0, len(values), width))
                chances: dict[tuple[int, ...], float] = defaultdict(int)
                for *news, chance in each:
                    chances[tuple(news)] += chance
                options[row] = tuple(sorted((news, p) for news, p in chances.items() if p > 0))
        return options

    def make_box(self, row: int, plane: Plane) -> tuple[np.ndarray, tuple[int, ...]]:
        """One plane of one patch as indices `[z, y, x]` or `UNREAD`, and where its centre is."""
        places = np.vstack([CENTRE, self.sites.list_places(plane)])[:, ::-1]
        places -= places.min(axis=0)
        box = np.full(places.max(axis=0) + 1, UNREAD, np.int16)
        box[tuple(places[1:].T)] = self.indices[row, self.sites.list_columns(plane)]
        return box, tuple(places[0].tolist())


def _list_outcomes(rule: Rule, number: int, dims: int) -> list[tuple[tuple[Expr, ...], Expr]]:
    """The outcomes of a clause, or of none matching, as new values with a probability."""
    if number == len(rule.clauses):
        return [(tuple(map(Cell, list_block_cells(dims))) if rule.is_block else (SELF,), TRUE)]
    options = rule.clauses[number].options
    return [(new.cells if isinstance(new, Joint) else (new,), chance) for new, chance in options]

"""The cases that the data never showed, and a start frame that would show them."""

from math import ceil

import numpy as np

from cadsl.discovery.conditions.arrangements import decode_digits
from cadsl.discovery.conditions.linear import find_linear_weights
from cadsl.discovery.synthesis.fitted_rule import FittedRule
from cadsl.discovery.tables.cases import Cases, Window, find_window, join_cases
from cadsl.discovery.tables.contingency import encode_rows
from cadsl.model.expr import SELF, Cell, Expr, walk

_ENUMERATED, _DRAWN = 1 << 18, 1 << 15
"""The most arrangements that are all listed, and how many are drawn from more."""

_PALETTE = 3
"""The states that one drawn neighborhood mixes."""


def list_neighborhoods(conditions: tuple[Expr, ...], states: int, dims: int) -> Cases:
    """Every arrangement of the cells that conditions read or, if they are too many, a wide draw.

    The outcomes mean nothing.
    """
    window = find_window([SELF, *conditions], dims)
    if states ** len(window) <= _ENUMERATED:
        cells = decode_digits(np.arange(states ** len(window)), len(window), states).T.astype(
            np.uint8
        )
    else:
        cells = _draw_neighborhoods(window, conditions, states)
    columns = dict(zip(window, np.ascontiguousarray(cells), strict=True))
    return Cases(columns, np.zeros(cells.shape[1], np.uint8), states, dims)


def _draw_neighborhoods(window: Window, conditions: tuple[Expr, ...], states: int) -> np.ndarray:
    """Each neighborhood mixes a few states in its own proportions, so counts reach their extremes.

    Half of them are inverted where a mask is negative, so that its sums do too.
    """
    rng = np.random.default_rng(0)
    own = rng.integers(states, size=_DRAWN)
    near = own + rng.integers(-1, 2, _DRAWN)
    palette = np.array([near, rng.integers(2, size=_DRAWN), rng.integers(states, size=_DRAWN)])
    palette = (palette % states).astype(np.uint8)
    cuts = np.sort(rng.uniform(-0.1, 1.1, (_PALETTE - 1, _DRAWN)).astype(np.float32), axis=0)
    draws = rng.random((len(window), _DRAWN), np.float32)
    cells = np.where(draws < cuts[0], palette[0], np.where(draws < cuts[1], palette[1], palette[2]))
    masks = [find_linear_weights(node, states) for node in walk(conditions)]
    negative = [any(mask.get(cell, 0) < 0 for mask in masks) for cell in window]
    cells[negative, ::2] = states - 1 - cells[negative, ::2]
    cells[window.index(SELF)] = own
    return cells


def find_unseen_cases(fitted: FittedRule) -> Cases:
    """One neighborhood for each combination of the rule's conditions that its table lacks."""
    seen = fitted.table.examples
    possible = list_neighborhoods(fitted.conditions, seen.states, seen.dims)
    codes, _ = encode_rows(join_cases([seen, possible]), fitted.conditions)
    distinct, first = np.unique(codes[len(seen) :], return_index=True)
    return possible.select(first[~np.isin(distinct, codes[: len(seen)])])


def build_probe_frame(cases: Cases) -> np.ndarray:
    """State indices `[*grid]` that hold each of some neighborhoods, apart from one another."""
    reach = max(abs(part) for cell in cases.window for part in cell.offset)
    pitch, across = 2 * reach + 2, ceil(len(cases) ** (1 / cases.dims))
    frame = np.zeros((across * pitch,) * cases.dims, np.uint8)
    centres = np.array(np.unravel_index(np.arange(len(cases)), (across,) * cases.dims)) * pitch
    for cell, column in cases.columns.items():
        if cell.plane == "state":
            frame[tuple(centres + reach + _list_steps(cell, cases.dims))] = column
    return frame


def _list_steps(cell: Cell, dims: int) -> np.ndarray:
    return np.array(cell.offset[:dims][::-1])[:, None]

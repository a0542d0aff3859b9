"""Which rule each cell follows, as the planes that back ends read."""

from functools import lru_cache
from math import lcm, prod
from typing import Literal

import numpy as np

from cadsl.engine import randomness
from cadsl.engine.world import make_sample_places, select_for_samples
from cadsl.model.automaton import Automaton, CaseAllocation, MapAllocation, RandomAllocation
from cadsl.model.core.evaluate import evaluate
from cadsl.model.core.ratios import to_exact_core
from cadsl.model.core.reduction import fold
from cadsl.model.errors import CadslError, blame
from cadsl.model.expr import TRUE, Apply, Const, Coordinate, Count, Expr, Total, contains, walk
from cadsl.model.grid import format_size, mark_axes

_LONGEST_CYCLE = 64
"""A cycle is held whole, a plane for each step. A longer one is worked out as the run goes."""
_NO_RULE = -1
_SMALL_GRID = 1 << 12


def find_allocation_period(automaton: Automaton) -> int | None:
    """The steps after which the allocation repeats, or None if it has no short cycle."""
    period = _find_cell_period(automaton)
    moves_with_blocks = automaton.allocation is not None and automaton.update.scheme == "margolus"
    return lcm(period, 2) if period and moves_with_blocks else period


def _find_cell_period(automaton: Automaton) -> int | None:
    match automaton.allocation:
        case MapAllocation(cells):
            return len(cells.array)
        case RandomAllocation(per_step=True):
            return None
        case CaseAllocation():
            period = _find_period(_lower_choice(automaton))
            return period if period and period <= _LONGEST_CYCLE else None
    return 1


def make_allocation_planes(
    automaton: Automaton, seed: int, places: np.ndarray, shape: tuple[int, ...], times: range
) -> np.ndarray:
    """Rule indices `[t, s or 1, z, y, x]` at `times`, for grids of `shape` at `World.places`.

    All cells of a Margolus block take the rule of its first cell.
    """
    if automaton.update.scheme != "margolus":
        return _allocate_cells(automaton, seed, places, shape, times)
    edges = automaton.grid.edges
    margin = mark_axes(edges, "infinite")
    wider = tuple(side + more for side, more in zip(shape, margin[::-1], strict=True))
    planes = _allocate_cells(automaton, seed, places - (0, *margin), wider, times)
    is_odd = (np.array(times) % 2).reshape(-1, 1, 1, 1, 1)
    for axis, edge in enumerate(edges):
        along = np.arange(shape[2 - axis])
        firsts = [along - (along + places[0, 1 + axis] + t) % 2 + margin[axis] for t in (0, 1)]
        mode: Literal["wrap", "clip"] = "wrap" if edge.kind == "periodic" else "clip"
        even, odd = (planes.take(first, axis=4 - axis, mode=mode) for first in firsts)
        planes = np.where(is_odd, odd, even)
    return np.ascontiguousarray(planes)


def _allocate_cells(
    automaton: Automaton, seed: int, places: np.ndarray, shape: tuple[int, ...], times: range
) -> np.ndarray:
    allocation = automaton.allocation
    assert allocation is not None
    with blame(allocation.location):
        if isinstance(allocation, MapAllocation):
            return _read_map(automaton, allocation, places, shape, times)
        if not (isinstance(allocation, RandomAllocation) and allocation.per_sample):
            places = places * (0, 1, 1, 1) if places[:, 1:].any() else make_sample_places(1)
        if isinstance(allocation, CaseAllocation):
            return _evaluate_cases(automaton, places, shape, times)
    is_lone = len(places) == 1 and not places.any()
    if is_lone and not allocation.per_step and prod(shape) <= _SMALL_GRID:
        return _draw_cached_plane(allocation, seed, shape).repeat(len(times), axis=0)
    return _draw_planes(allocation, seed, places, shape, times)


def _draw_planes(
    allocation: RandomAllocation,
    seed: int,
    places: np.ndarray,
    shape: tuple[int, ...],
    times: range,
) -> np.ndarray:
    even = np.full(len(allocation.rules), 1 / len(allocation.rules))
    steps = times if allocation.per_step else [0] * len(times)
    drawn = [
        randomness.draw_choices(seed, randomness.ALLOCATION, t, places, shape, even) for t in steps
    ]
    return np.array(allocation.rules, np.uint8)[np.stack(drawn)]


@lru_cache(maxsize=64)
def _draw_cached_plane(
    allocation: RandomAllocation, seed: int, shape: tuple[int, ...]
) -> np.ndarray:
    """The plane of one small grid at the origin, which takes longer to draw than to run."""
    return _draw_planes(allocation, seed, make_sample_places(1), shape, range(1))


def _read_map(
    automaton: Automaton,
    allocation: MapAllocation,
    places: np.ndarray,
    shape: tuple[int, ...],
    times: range,
) -> np.ndarray:
    cells, dims = allocation.cells.array, automaton.grid.dims
    if automaton.grid.is_infinite:
        raise CadslError("a map cannot allocate an infinite grid; use cases or `allocate random`")
    if cells.shape[2:] != shape:
        raise CadslError(
            f"the allocation map is {format_size(cells.shape[::-1][:dims])}, "
            f"but the grid is {format_size(shape[::-1][:dims])}"
        )
    if cells.shape[1] > 1:
        cells = select_for_samples(cells.swapaxes(0, 1), places, "the allocation").swapaxes(0, 1)
    return np.ascontiguousarray(cells[np.array(times) % len(cells)], np.uint8)


def _evaluate_cases(
    automaton: Automaton, places: np.ndarray, shape: tuple[int, ...], times: range
) -> np.ndarray:
    _, x0, y0, z0 = places.T[:, :, None, None, None]
    z, y, x = np.indices(shape, sparse=True)
    axes = {"t": np.array(times).reshape(-1, 1, 1, 1, 1), "x": x0 + x, "y": y0 + y, "z": z0 + z}
    (chosen,) = evaluate([_lower_choice(automaton)], lambda coordinate: axes[coordinate.axis])
    whole = (len(times), len(places), *shape)
    if chosen.min() == _NO_RULE:
        first = np.unravel_index(np.broadcast_to(chosen, whole).argmin(), whole)
        names = [*"xyz"[: automaton.grid.dims], "t"]
        at = ", ".join(f"{name} = {np.broadcast_to(axes[name], whole)[first]}" for name in names)
        raise CadslError(f"no case allocates the cell at {at}; end with a rule that has no `when`")
    return np.ascontiguousarray(np.broadcast_to(chosen.astype(np.uint8), whole))


@lru_cache(maxsize=64)
def _lower_choice(automaton: Automaton) -> Expr:
    """The cases of an allocation as one core expression for the rule's index."""
    assert isinstance(automaton.allocation, CaseAllocation)
    chosen: Expr = Const(_NO_RULE)
    for rule, guard in reversed(automaton.allocation.cases):
        (test,) = to_exact_core([guard or TRUE], automaton.states, automaton.grid.dims)
        chosen = fold("if", test, rule, chosen)
    if contains([chosen], Total, Count):
        raise CadslError("an allocation reads only x, y, z and t", automaton.allocation.location)
    return chosen


def _find_period(expr: Expr) -> int | None:
    """A period in t, found where t appears only in polynomials under a constant modulus."""
    periods: dict[Expr, int | None] = {}
    polynomial: set[Expr] = set()
    for node in walk([expr]):
        within = [periods[child] for child in node.children]
        periods[node] = None if None in within else lcm(*filter(None, within))
        match node:
            case Coordinate("t"):
                periods[node] = None
                polynomial.add(node)
            case Coordinate() | Const(int()):
                polynomial.add(node)
            case Apply("+" | "-" | "*" | "neg", args) if polynomial.issuperset(args):
                polynomial.add(node)
            case Apply("%", (value, Const(int(modulus)))) if value in polynomial and modulus:
                periods[node] = periods[value] or abs(modulus)
    return periods[expr]

"""The first frame of a run, and the size of its grid."""

from dataclasses import replace
from functools import lru_cache
from math import prod

import numpy as np

from cadsl.engine import randomness
from cadsl.engine.layered.values import make_start_layers
from cadsl.engine.snapshot import LiveCells, Snapshot
from cadsl.engine.world import World, make_sample_places, select_for_samples
from cadsl.model import limits
from cadsl.model.automaton import MapAllocation
from cadsl.model.cells.pattern import Pattern
from cadsl.model.cells.quadtree import Quadtree
from cadsl.model.core.evaluate import DRAWS
from cadsl.model.errors import CadslError, blame
from cadsl.model.grid import Edge, Grid, format_size
from cadsl.model.program import lower
from cadsl.model.spec import ArrayStart, PatternStart, RandomStart, Spec, Start

DEFAULT_SIDE = {1: 64, 2: 64, 3: 16}
_WALL = Edge("fixed")
_make_grid = lru_cache(maxsize=64)(Grid)


def size_grid(spec: Spec) -> Grid:
    """The spec's grid, with the sizes that it leaves open taken from its arrays or a default."""
    grid, start, allocation = spec.automaton.grid, spec.start, spec.automaton.allocation
    if isinstance(start, ArrayStart):
        size = start.cells.array.shape[::-1][: grid.dims]
        return grid if size == grid.size else _make_grid(size, grid.edges)
    fallback = [DEFAULT_SIDE[grid.dims]] * grid.dims
    maps = [layer.values for layer in spec.automaton.layers if layer.values]
    maps += [allocation.cells] if isinstance(allocation, MapAllocation) else []
    if maps:
        fallback = list(maps[0].array.shape[::-1])
    elif isinstance(start, RandomStart) and start.box:
        for axis, edge in enumerate(grid.edges):
            needed = start.box[axis] + max(start.corner[axis] if start.corner else 0, 0)
            fallback[axis] = needed if edge.kind == "infinite" else max(fallback[axis], needed)
    elif isinstance(start, PatternStart):
        for axis, edge in enumerate(grid.edges):
            ends = (p.size[axis] + abs(p.corner[axis] if p.corner else 0) for p in start.patterns)
            needed = 0 if edge.kind == "infinite" else max(ends, default=0)
            fallback[axis] = max(fallback[axis], needed + needed % 2 + fallback[axis] // 2)
    return Grid(tuple(given or fallback[axis] for axis, given in enumerate(grid.size)), grid.edges)


def make_first_snapshot(
    spec: Spec, grid: Grid, samples: range, previous: np.ndarray | None
) -> Snapshot:
    """The spec's start. The frame before it is `previous`, or else the start itself."""
    limits.CELLS.check(len(samples) * prod(grid.size))
    automaton, places = spec.automaton, make_sample_places(len(samples), samples.start)
    if variables := automaton.variable_layers:
        width = sum(layer.dtype.itemsize for layer in variables)
        limits.LAYER_BYTES.check(len(samples) * prod(grid.size) * width, variables[-1].location)
    planes = 2 if "previous" in lower(automaton).planes else 1
    if grid.is_infinite and isinstance(spec.start, PatternStart) and previous is None:
        tree = _place_tree(spec.start, grid, len(automaton.states.labels))
        if tree and len(samples) == planes == 1:
            none = LiveCells(np.zeros((0, 4), np.int64), np.zeros((0, 1), np.uint8), (0,))
            return Snapshot(none, samples, 0, spec.seed, tree)
        where, indices = place_cells(spec.start, grid, len(automaton.states.labels))
        limits.PATTERN_CELLS.check(len(samples) * len(indices))
        everywhere = (places[:, None] + np.insert(where, 0, 0, axis=1)).reshape(-1, 4)
        repeated = np.tile(indices[:, None], (len(samples), planes))
        return Snapshot(LiveCells(everywhere, repeated, (0,) * planes), samples, 0, spec.seed)
    cells = make_start_cells(spec, grid, places)
    before = (
        cells if previous is None else select_for_samples(previous, places, "the previous frame")
    )
    if before.shape != cells.shape:
        raise CadslError("the previous frame must have the shape of the start")
    layers = (
        make_start_layers(automaton, World(cells, 0, spec.seed, places=places))
        if automaton.layers
        else {}
    )
    return Snapshot((cells, before)[:planes], samples, 0, spec.seed, layers=layers)


def make_start_cells(spec: Spec, grid: Grid, places: np.ndarray) -> np.ndarray:
    """State indices `[s, z, y, x]` for the samples at `places`. No start means a random one."""
    states = spec.automaton.states
    start: Start = spec.start or RandomStart((1 / len(states),) * len(states))
    if isinstance(start, ArrayStart):
        return select_for_samples(start.cells.array, places, "the start")
    if isinstance(start, PatternStart):
        cells, laid = np.zeros((len(places), *grid.volume), np.uint8), start
    else:
        cells = _draw_soup(start, spec.seed, places, grid)
        if start.overlay is None:
            return cells
        laid = replace(start.overlay, patterns=tuple(p.fill_box() for p in start.overlay.patterns))
        grid = Grid(grid.size, tuple(_WALL if e.kind == "infinite" else e for e in grid.edges))
    where, indices = place_cells(laid, grid, len(states.labels))
    cells[:, where[:, 2], where[:, 1], where[:, 0]] = indices
    return cells


def place_cells(start: PatternStart, grid: Grid, states: int) -> tuple[np.ndarray, np.ndarray]:
    """The x, y and z of the patterns' live cells on the grid, and their state indices."""
    places, indices = [np.zeros((0, 3), np.int64)], [np.zeros(0, np.uint8)]
    for pattern in start.patterns:
        if (highest := pattern.highest_index) >= states:
            raise CadslError(
                f"the pattern has cells in state {highest}, but the rule has {states} states",
                start.location,
            )
        with blame(start.location):
            places.append(_place_pattern(pattern, grid))
        indices.append(pattern.indices.array)
    return np.concatenate(places), np.concatenate(indices)


def _place_tree(start: PatternStart, grid: Grid, states: int) -> Quadtree | None:
    """The tree of a lone pattern that has one, if it can lie on the grid as it is."""
    if len(start.patterns) != 1 or [edge.kind for edge in grid.edges] != ["infinite"] * 2:
        return None
    (pattern,) = start.patterns
    if pattern.tree is None or pattern.highest_index >= states:
        return None
    x, y, _ = pattern.corner or [-(side // 2) for side in pattern.size]
    return pattern.tree.move(x, y)


def _place_pattern(pattern: Pattern, grid: Grid) -> np.ndarray:
    places = pattern.places.array.copy()
    if places[:, grid.dims :].any():
        raise CadslError(f"the pattern has more dimensions than the {grid.dims}-D grid")
    for axis, (side, edge) in enumerate(zip(grid.size, grid.edges, strict=True)):
        middle = 0 if edge.kind == "infinite" else side // 2
        along = places[:, axis]
        along += pattern.corner[axis] if pattern.corner else middle - pattern.size[axis] // 2
        if edge.kind == "infinite" or not len(along):
            continue
        if edge.kind == "periodic" and np.ptp(along) < side:
            along %= side
        elif along.min() < 0 or along.max() >= side:
            raise CadslError(
                f"a pattern of {format_size(pattern.size[: grid.dims])} does not fit at its place "
                f"on a grid of {format_size(grid.size)}; give a larger --size"
            )
    return places


def _draw_soup(start: RandomStart, seed: int, places: np.ndarray, grid: Grid) -> np.ndarray:
    """Random cells on the whole grid, or in the start's box."""
    if start.box is None:
        return _draw_random(start, seed, places, grid.volume)
    sides, box = np.array(grid.volume), np.array(start.box[::-1])
    first = sides // 2 - box // 2 if start.corner is None else np.array(start.corner[::-1])
    if (first < 0).any() or (first + box > sides).any():
        raise CadslError(
            f"a soup of {format_size(start.box[: grid.dims])} does not fit at its place "
            f"on a grid of {format_size(grid.size)}"
        )
    cells = np.zeros((len(places), *grid.volume), np.uint8)
    cells[:, *map(slice, first, first + box)] = _draw_random(start, seed, places, start.box[::-1])
    return cells


def _draw_random(
    start: RandomStart, seed: int, places: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    densities = np.array([start.densities])
    if start.up_to is not None:
        shares = randomness.draw_numbers(seed, randomness.DENSITY, 0, places, (1, 1, 1)) / DRAWS
        densities = densities + shares.reshape(-1, 1) * (start.up_to - densities)
    if not start.exact:
        return randomness.draw_choices(seed, randomness.START, 0, places, shape, densities)
    keys = randomness.draw_numbers(seed, randomness.START, 0, places, shape).reshape(
        len(places), -1
    )
    cells = np.zeros(keys.shape, np.uint8)
    ranks = np.arange(keys.shape[1])
    dealt = np.zeros(keys.shape, np.uint8)
    for column in np.rint(np.cumsum(densities, axis=1)[:, :-1] * keys.shape[1]).T:
        dealt += ranks >= column[:, None]
    np.put_along_axis(cells, np.argsort(keys, axis=1, kind="stable"), dealt, axis=1)
    return cells.reshape(len(places), *shape)

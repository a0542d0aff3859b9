"""One cell followed through one step: the rules that visit it, and what each of them sees."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cadsl.analysis.layered_tracing import LayeredVisit, trace_layers
from cadsl.engine import reference
from cadsl.engine.layered.values import collect_given_layers
from cadsl.engine.neighbors import read_neighbors
from cadsl.engine.planes import draw_sweep_order
from cadsl.engine.simulation import Simulation
from cadsl.engine.world import World
from cadsl.model.automaton import ALLOCATED, Automaton
from cadsl.model.errors import CadslError
from cadsl.model.grid import Box, format_size, list_edge_indices
from cadsl.model.neighborhood import Offset, make_offset
from cadsl.model.program import lower
from cadsl.model.rule import Rule
from cadsl.model.spec import Spec


@dataclass(frozen=True, eq=False)
class _ReadableFrame:
    """The first sample of a run at one moment, which can be read anywhere, edges included."""

    cells: np.ndarray
    corner: Offset
    background: int
    automaton: Automaton

    @classmethod
    def of(cls, run: Simulation) -> "_ReadableFrame":
        return cls(run.cells[0], run.origin, run.background, run.automaton)

    def at(self, places: Sequence[Offset] | np.ndarray) -> np.ndarray:
        """The state index at each place (x, y, z)."""
        edges = self.automaton.grid.edges
        walls = zip(edges, list_edge_indices(edges, self.automaton.states), strict=True)
        fills = [self.background if edge.kind == "infinite" else index for edge, index in walls]
        first = tuple(np.zeros((3, 1), int))
        return read_neighbors(self.cells, first, np.subtract(places, self.corner), edges, fills)[0]


@dataclass(frozen=True, eq=False)
class Visit:
    """One rule applied to the cell at `place` in the step after `step`, and the value it left.

    The rule's offsets count from `anchor`: the cell, or the corner of its block. A layered
    automaton's visits have `layered` too.
    """

    rule: Rule
    place: Offset
    anchor: Offset
    step: int
    result: int
    frames: dict[str, _ReadableFrame]
    layered: LayeredVisit | None = None

    def read(self, plane: str, offsets: np.ndarray) -> np.ndarray:
        """The state index that the rule found at each offset (x, y, z) of a plane."""
        return self.frames[plane].at(offsets + self.anchor)


def trace_visits(spec: Spec, run: Simulation, cell: Sequence[int], step: int) -> Iterator[Visit]:
    """Each rule that the step after `step` applies to a cell. `run` is the spec's, at its start."""
    automaton, place = run.automaton, _check_place(cell, run.automaton)
    previous, seen = _advance_to(run, step), _ReadableFrame.of(run)
    phases = automaton.list_phases()
    before = run
    for stage, phase in enumerate(phases):
        ahead = _apply_phases(spec, run, phases[: stage + 1])
        after = _ReadableFrame.of(ahead)
        if lower(automaton).is_sweep and not automaton.layered_feature:
            seen = _sweep_up_to(run, stage, place, seen, after)
        rule = automaton.rules[_find_allocated_rule(run, place) if phase == ALLOCATED else phase]
        anchor = _find_block_corner(place, step, automaton.grid.dims) if rule.is_block else place
        result = automaton.states.labels[after.at([place])[0]]
        visit = Visit(rule, place, anchor, step, result, {"previous": previous, "state": seen})
        if automaton.layered_feature:
            worlds = (_make_world(one, step, previous) for one in (before, ahead))
            layered = trace_layers(automaton, rule, next(worlds), next(worlds), place, anchor)
            visit = replace(visit, layered=layered)
        yield visit
        seen, before = after, ahead


def _make_world(run: Simulation, step: int, previous: _ReadableFrame) -> World:
    """The first sample of a run, as the rules find it in the step after `step`."""
    layers = {name: values[:1] for name, values in run.layers.items()}
    layers |= collect_given_layers(run.automaton, run.cells.shape[1:])
    return World(run.cells[:1], step, run.seed, previous.cells[None], layers=layers)


def _check_place(cell: Sequence[int], automaton: Automaton) -> Offset:
    grid = automaton.grid
    if len(cell) != grid.dims:
        wanted = ",".join("XYZ"[: grid.dims])
        raise CadslError(f"a cell of this {grid.dims}-D grid is given as {wanted}")
    for name, part, side, edge in zip("xyz", cell, grid.size, grid.edges, strict=False):
        if edge.kind != "infinite" and not 0 <= part < side:
            raise CadslError(
                f"the cell is off the {format_size(grid.size)} grid: "
                f"{name} runs from 0 to {side - 1}"
            )
    return make_offset(*cell)


def _advance_to(run: Simulation, step: int) -> _ReadableFrame:
    """Bring a run to `step`, and return the frame before."""
    run.advance(max(0, step - 1))
    previous = _ReadableFrame.of(run)
    run.advance_to(step)
    if isinstance(planes := run.snapshot().cells, tuple):
        return replace(previous, cells=planes[-1][0])
    return previous


def _apply_phases(spec: Spec, run: Simulation, phases: tuple[int, ...]) -> Simulation:
    """The run as the first phases of the coming step leave it."""
    manners = run.automaton.manners[: len(phases)]
    shortened = replace(spec, automaton=replace(run.automaton, phases=phases, manners=manners))
    backend = reference.advance if run.automaton.layered_feature else None
    ahead = Simulation(shortened, backend=backend, resume=run.snapshot())
    ahead.advance(1)
    return ahead


def _sweep_up_to(
    run: Simulation, stage: int, place: Offset, before: _ReadableFrame, after: _ReadableFrame
) -> _ReadableFrame:
    """The frame at the moment when a sweep reaches the cell."""
    world = World(run.cells[:1], run.step, run.seed)
    order = draw_sweep_order(lower(run.automaton), world, stage, run.step)[0]
    turns = np.argsort(order).reshape(before.cells.shape)
    return replace(before, cells=np.where(turns < turns[place[::-1]], after.cells, before.cells))


def _find_allocated_rule(run: Simulation, place: Offset) -> int:
    if run.automaton.grid.is_infinite:
        plane, place = run.allocation(Box(place, (1, 1, 1))), (0, 0, 0)
    else:
        plane = run.allocation()
    return 0 if plane is None else int(plane[0][place[::-1]])


def _find_block_corner(place: Offset, step: int, dims: int) -> Offset:
    return make_offset(*(part - (part + step) % 2 for part in place[:dims]))

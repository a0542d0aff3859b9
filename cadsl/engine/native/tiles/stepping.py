"""Stepping a world tile by tile, for every scheme but sweeps."""

from array import array
from functools import lru_cache

import numpy as np

from cadsl.engine.native.codegen import memory, threads
from cadsl.engine.native.design import Design
from cadsl.engine.native.routines.runner import Section, Slot
from cadsl.engine.native.tiles.plan import Inputs, Plan, plan_for
from cadsl.engine.native.tiles.tiling import choose_tiling
from cadsl.engine.planes import make_phase_plane
from cadsl.engine.randomness import derive_stream_key
from cadsl.engine.world import World
from cadsl.model.program import Program

Arrays = dict[Slot, np.ndarray]

_RESULTS = {Slot.CELLS: Slot.NEW_CELLS, Slot.PREVIOUS: Slot.NEW_PREVIOUS}


def advance_tiled(
    program: Program, design: Design, data: np.ndarray, world: World, steps: int, record: bool
) -> tuple[World, np.ndarray | None]:
    """`Backend` for at least one step, given a design of the program and its tables."""
    samples, *volume = shape = world.cells.shape
    inputs = _describe_inputs(design, world, steps + 1 if record else 0)
    job = inputs.size, _round_to_power(samples), _round_to_power(steps), record
    tiling = choose_tiling(design, *job, threads.count_threads())
    plan = plan_for(design, inputs, tiling)
    arrays = _collect_arrays(program, design, world)
    arrays[Slot.DATA] = data
    if design.per_byte == 8 and len(data):  # A circuit's only data are its codes for rules.
        arrays[Slot.ALLOCATION] = data[arrays[Slot.ALLOCATION]]
    if record:
        arrays[Slot.FRAMES] = memory.allocate((samples, steps + 1, *volume))
    for old, new in _RESULTS.items():
        if old in arrays:
            arrays[new] = memory.allocate(shape)
    threads.run_together(
        _TiledRun(plan, arrays, world.step, steps, tiling.steps).work, tiling.threads
    )
    cells, previous = arrays[Slot.NEW_CELLS], arrays.get(Slot.NEW_PREVIOUS)
    frames = arrays.get(Slot.FRAMES)
    if frames is not None:
        frames[:, -1] = cells
    later = World(cells, world.step + steps, world.seed, previous, world.allocation, world.places)
    return later, frames


def _round_to_power(count: int) -> int:
    """The next power of two, so that similar jobs share a plan."""
    return 1 << (count - 1).bit_length()


def _describe_inputs(design: Design, world: World, frames: int) -> Inputs:
    _, depth, height, width = world.cells.shape
    size = (width, depth, height) if design.dims == 2 else (width, height, depth)
    period, samples = (1, 1) if world.allocation is None else world.allocation.shape[:2]
    allocation = period, samples if period > 1 else min(samples, 2)
    return Inputs(size, frames, world.previous is not None, allocation)


def _collect_arrays(program: Program, design: Design, world: World) -> Arrays:
    """The arrays of the world that the kernels read, and those that follow from them."""
    given = {
        Slot.CELLS: world.cells,
        Slot.PREVIOUS: world.previous,
        Slot.ALLOCATION: world.allocation,
    }
    arrays = {slot: plane for slot, plane in given.items() if plane is not None}
    if "phase" in design.planes:
        phases = [make_phase_plane(program, world.cells.shape[1:], step) for step in (0, 1)]
        arrays[Slot.PHASE] = np.concatenate(phases)
    if "random" in design.planes:
        arrays[Slot.PLACES] = world.located()
        arrays[Slot.KEYS] = _derive_keys(world.seed, len(design.stages))
    return arrays


@lru_cache(maxsize=64)
def _derive_keys(seed: int, stages: int) -> np.ndarray:
    return np.array([derive_stream_key(seed, 2 * stage) for stage in range(stages)], np.uint64)


class _TiledRun:
    """Some steps from time `first`, in legs of at most `most` steps.

    It holds on to all that generated code touches, so a thread may outlive an interrupted call.
    """

    def __init__(self, plan: Plan, arrays: Arrays, first: int, steps: int, most: int) -> None:
        self._plan, self._held = plan, list(arrays.values())
        cells, legs = arrays[Slot.CELLS], -(-steps // most)
        slots = [0] * len(Slot)
        for slot, held in arrays.items():
            slots[slot] = memory.get_address(held)
        slots[Slot.FRAMES] = (slots[Slot.FRAMES] - first * cells.size // len(cells)) % (1 << 64)
        routes = [
            (old, new, [slots[old], *self._between(arrays[new], legs), slots[new]])
            for old, new in _RESULTS.items()
            if old in arrays
        ]
        self._words = array("Q", [0, 0, len(cells), legs, threads.locate_yield(), plan.address])
        for leg in range(legs):
            slots[Slot.STEP], slots[Slot.STEPS] = first + leg * most, min(most, steps - leg * most)
            slots[Slot.LOAD] = Section.RELOAD if leg else Section.LOAD
            slots[Slot.STORE] = Section.SUSPEND if leg < legs - 1 else Section.STORE
            for old, new, route in routes:
                slots[old], slots[new] = route[leg : leg + 2]
            self._words.extend(slots)

    def _between(self, result: np.ndarray, legs: int) -> list[int]:
        """Where a frame is after each leg but the last: in two arrays by turns."""
        if legs == 1:
            return []
        size = len(result) * self._plan.suspended
        spares = [memory.allocate(size) if size else result, memory.allocate(size or result.size)]
        self._held += spares
        addresses = list(map(memory.get_address, spares))
        return [addresses[left % 2] for left in range(legs - 1, 0, -1)]

    def work(self) -> None:
        _held, scratch = memory.get_scratch(self._plan.scratch)
        self._plan.runner.call(self._words.buffer_info()[0], scratch)

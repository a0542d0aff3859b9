"""Stepping a world tile by tile, for every scheme but sweeps."""

from array import array
from dataclasses import replace
from functools import lru_cache, partial
from math import ceil, prod

import numpy as np

from cadsl.engine.native.codegen import memory, threads
from cadsl.engine.native.codegen.assembler import WORD
from cadsl.engine.native.design import Design
from cadsl.engine.native.lowering.graph import put_in_walk_order
from cadsl.engine.native.routines.runner import Section, Slot
from cadsl.engine.native.tiles.plan import Extras, Inputs, plan_for
from cadsl.engine.native.tiles.tiling import WHOLE, Tiling, choose_tiling, share_rules
from cadsl.engine.planes import make_phase_plane
from cadsl.engine.randomness import derive_stream_key
from cadsl.engine.rounding import round_up, round_up_to_power
from cadsl.engine.world import Tap, World
from cadsl.model.program import Program

Arrays = dict[Slot, np.ndarray]

_RESULTS = {Slot.CELLS: Slot.NEW_CELLS, Slot.PREVIOUS: Slot.NEW_PREVIOUS}

CALL_SECONDS = 0.1
"""The estimated work in one call of generated code. Ctrl-C is noticed only between calls."""

_NO_EXTRAS = Extras()


def advance_tiled(
    program: Program, design: Design, data: np.ndarray, world: World, steps: int, record: bool,
    extras: Extras = _NO_EXTRAS,
) -> tuple[World, np.ndarray | None]:  # fmt: skip
    """`Backend` for at least one step, given a design of the program and its tables."""
    if not record:
        return TiledRun(program, design, data, world, steps, extras).finish(steps), None
    samples, *volume = world.cells.shape
    frames = memory.allocate((samples, steps + 1, *volume))
    run = TiledRun(program, design, data, world, steps, extras, outputs={Slot.FRAMES: frames})
    later = run.finish(steps)
    frames[:, -1] = later.cells
    return later, frames


def tap_tiled(
    program: Program, design: Design, data: np.ndarray, world: World, steps: int, tap: Tap,
    extras: Extras = _NO_EXTRAS,
) -> World:  # fmt: skip
    """The world at least one step later. The readings of those steps go to a tap."""
    samples, depth, height, width = world.cells.shape
    if tap.reading == "bits":
        words = -(-width // (8 * WORD))
        bits = memory.allocate((samples, steps + 1, depth, height, words * WORD))
        extras, outputs = extras._replace(records_bits=True), {Slot.FRAMES: bits}
        readings = bits.view("<u8")
    else:
        shape = samples, len(program.states.labels)
        counts = memory.allocate_zeros(steps + 1, *shape)
        extras, outputs = extras._replace(counts=shape), {Slot.COUNTS: counts}
        readings = counts.swapaxes(0, 1)
    later = TiledRun(program, design, data, world, steps, extras, outputs=outputs).finish(steps)
    if tap.reading == "counts":
        readings[..., 0] = depth * height * width - readings.sum(axis=-1)
    tap.parts.append(readings[:, 1:])
    return later


def describe_inputs(design: Design, world: World, frames: int = 0) -> Inputs:
    """What a plan needs to know of a world's arrays."""
    size = put_in_walk_order(world.cells.shape[:0:-1], design.dims)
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
        arrays[Slot.PLACES] = world.resolve_places()
        arrays[Slot.KEYS] = _derive_keys(world.seed, len(design.stages))
    return arrays


@lru_cache(maxsize=64)
def _derive_keys(seed: int, stages: int) -> np.ndarray:
    return np.array([derive_stream_key(seed, 2 * stage) for stage in range(stages)], np.uint64)


class TiledRun:
    """A world on its way through about `steps` steps, held between calls in its plan's own form.

    With `extras.tables`, `data` has a row for each rule, and each rule an equal share of the
    samples. `outputs` are arrays for generated code to fill; frames and counts start at the world's
    step. The run holds on to all that generated code touches, so a thread may outlive a call.
    """

    def __init__(
        self, program: Program, design: Design, data: np.ndarray, world: World, steps: int,
        extras: Extras, tiling: Tiling | None = None, outputs: Arrays | None = None,
    ) -> None:  # fmt: skip
        self.step, self._world, outputs = world.step, world, outputs or {}
        inputs = describe_inputs(design, world, steps + 1 if Slot.FRAMES in outputs else 0)
        self._rules, self._rows = len(data) if extras.tables else 1, inputs.size[2]
        self._tiling = tiling or self._choose_tiling(design, inputs, steps, extras)
        self.is_whole, self.threads = self._tiling.cuts == WHOLE.cuts, self._tiling.threads
        if not self.is_whole:
            extras = extras._replace(skips_cycles=False)
        step_seconds = world.cells.size * design.step_seconds / self.threads
        self._call_steps = ceil(CALL_SECONDS / step_seconds)
        self._plan = plan_for(design, inputs, self._tiling, extras)
        self._arrays = arrays = _collect_arrays(program, design, world) | outputs
        arrays[Slot.DATA] = data
        if design.per_byte == 8 and program.is_allocated and len(data):  # The rules' codes.
            arrays[Slot.ALLOCATION] = data[arrays[Slot.ALLOCATION]]
        self._slots = slots = [0] * len(Slot)
        for slot, held in arrays.items():
            slots[slot] = memory.get_address(held)
        for slot, axis in ((Slot.FRAMES, 1), (Slot.COUNTS, 0)):
            if slot in outputs:
                slots[slot] = (slots[slot] - world.step * outputs[slot].strides[axis]) % (1 << 64)
        self._planes = {slot: arrays[slot] for slot in _RESULTS if slot in arrays}
        self._spares: dict[tuple[Slot, int], tuple[np.ndarray, int]] = {}
        self._legs = 0

    def _choose_tiling(self, design: Design, inputs: Inputs, steps: int, extras: Extras) -> Tiling:
        """Sizes are rounded, so that similar jobs share a plan."""
        samples, rules = len(self._world.cells), self._rules
        is_recorded = inputs.frames > 0 and not extras.records_bits
        job = round_up_to_power(steps), is_recorded, threads.count_threads()
        if extras.tables:
            tiling = share_rules(
                design, inputs.size, samples // rules, round_up_to_power(rules), *job
            )
        else:
            tiling = choose_tiling(design, inputs.size, round_up_to_power(samples), *job)
        if extras.counts:  # Samples that lie side by side would be counted together.
            return tiling._replace(samples=1)
        if extras.records_bits:  # Tiles that share a row would share words.
            return tiling._replace(cuts=(1, 1, min(prod(tiling.cuts), inputs.size[2])))
        return tiling.balance(samples // rules) if extras.skips_cycles else tiling

    def advance(self, steps: int) -> None:
        """Step on."""
        self._take_legs(steps, is_last=False)

    def finish(self, steps: int) -> World:
        """The world after some more steps."""
        self._take_legs(steps, is_last=True)
        cells, previous = self._planes[Slot.CELLS], self._planes.get(Slot.PREVIOUS)
        return replace(self._world, cells=cells, previous=previous, step=self.step)

    def look(self, rows: np.ndarray | None = None) -> np.ndarray:
        """A copy of some rows of all samples, or of all, after `advance`: `[row, plane, byte]`."""
        mask, count = self._plan.mask, len(self._world.cells) * self._rows
        width = self._world.cells.size // count if mask is None else len(mask)
        planes = (plane.reshape(count, -1, width) for plane in self._planes.values())
        parts = [plane if rows is None else plane[rows] for plane in planes]
        if mask is None:
            return np.concatenate(parts, axis=1)
        return (parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)) & mask

    def find_occupied(self) -> tuple[np.ndarray, np.ndarray]:
        """Which columns and rows of a lone 2-D grid hold any index but 0, after `advance`."""
        cells, mask = self.look(), self._plan.mask
        columns = np.bitwise_or.reduce(cells, axis=(0, 1))
        if mask is not None:
            bits, is_own = np.unpackbits([columns, mask], axis=1, bitorder="little")
            columns = bits[is_own != 0]
        return columns != 0, cells.max(axis=(1, 2)) != 0

    def pick_rows(self, bands: int, height: int) -> np.ndarray:
        """The rows of at most so many evenly spaced bands."""
        count = len(self._world.cells) * self._rows
        height = min(height, count)
        tops = np.arange(0, count - height + 1, height * ceil(count / height / bands))
        return np.add.outer(tops, np.arange(height)).ravel()

    def _take_legs(self, steps: int, is_last: bool) -> None:
        """A whole tile that is stepped in one go is not stopped, for it may skip long cycles."""
        most, end = self._call_steps, self.step + steps
        if not self.is_whole:
            most = round_up(most, self._tiling.steps)
        elif is_last and not self._legs:
            most = steps
        while end - self.step > most:
            self._call(most, is_last=False)
        self._call(end - self.step, is_last)

    def _call(self, steps: int, is_last: bool) -> None:
        most, slots, samples = self._tiling.steps, self._slots, len(self._world.cells)
        legs = max(1, -(-steps // most))
        words = array("Q", [0, 0, self._rules, samples // self._rules, legs])
        words.extend((threads.locate_yield(), self._plan.address))
        for leg in range(legs):
            is_stored = is_last and leg == legs - 1
            slots[Slot.STEP] = self.step + leg * most
            slots[Slot.STEPS] = min(most, steps - leg * most)
            slots[Slot.LOAD] = Section.RELOAD if self._legs else Section.LOAD
            slots[Slot.STORE] = Section.STORE if is_stored else Section.SUSPEND
            for slot in self._planes:
                self._planes[slot], slots[_RESULTS[slot]] = self._get_spare(slot, is_stored)
            words.extend(slots)
            for slot in self._planes:
                slots[slot] = slots[_RESULTS[slot]]
            self._legs += 1
        threads.run_together(partial(self._work, words), self.threads)
        self.step += steps

    def _get_spare(self, slot: Slot, is_stored: bool) -> tuple[np.ndarray, int]:
        """The array, with its address, that holds a plane after the next leg. Two take turns."""
        cells, suspended = self._world.cells, self._plan.suspended
        key = slot, -1 if is_stored and suspended else self._legs % 2
        if key not in self._spares:
            is_usual = is_stored or not suspended
            spare = memory.allocate(cells.shape if is_usual else len(cells) * suspended)
            self._spares[key] = spare, memory.get_address(spare)
        return self._spares[key]

    def _work(self, words: array) -> None:
        _held, scratch = memory.get_scratch(self._plan.scratch)
        self._plan.runner.call(words.buffer_info()[0], scratch)

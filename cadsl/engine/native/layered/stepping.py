"""Stepping a layered program: Python calls each pass's routine, in jobs of bounded length."""

import ctypes
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import prod
from operator import call

import numpy as np

from cadsl.engine import reference
from cadsl.engine.layered.execution import make_unstable_error
from cadsl.engine.layered.gathering import gather
from cadsl.engine.native.codegen import memory, threads
from cadsl.engine.native.codegen.assembler import WORD
from cadsl.engine.native.layered.assigning import LONGEST_JOB
from cadsl.engine.native.layered.distances import measure_squared_distances
from cadsl.engine.native.layered.plan import LayeredPlan, compile_plan
from cadsl.engine.native.layered.sites import RunWord
from cadsl.engine.native.layered.spectra import Spectrum
from cadsl.engine.native.target import Target, detect_host
from cadsl.engine.rounding import round_up
from cadsl.engine.world import World
from cadsl.model import limits
from cadsl.model.layered.passes import (
    ALLOCATION,
    PREVIOUS_STATE,
    STATE,
    Assign,
    Gather,
    Pass,
    Repeat,
    SweepPass,
)
from cadsl.model.neighborhood import make_offset
from cadsl.model.program import Program

_WORTH_A_THREAD = 1 << 21
"""The instructions that make up for the time that it takes to wake a thread."""

_SLACK = 1 << 10
"""The bytes around a plane or an order, for vectors that start before it or end past it."""

_Action = Callable[[], None]


def advance_layered(
    program: Program, world: World, steps: int, record: bool = False, target: Target | None = None
) -> tuple[World, np.ndarray | None]:
    """The `Backend` for layered programs, on the host unless another target is given."""
    size = make_offset(*world.cells.shape[:0:-1])
    plan = world.cells.size * steps and compile_plan(program, size, target or detect_host())
    if not plan:
        return reference.advance(program, world, steps, record)
    first, frames = world.step, None
    if record:
        frames = memory.allocate((len(world.cells), steps + 1, *world.cells.shape[1:]))
        frames[:, 0] = world.cells
    while left := first + steps - world.step:
        run = LayeredRun(plan, world)
        sound = run.take_steps(left, None if frames is None else frames[:, -left:])
        if sound == left:
            return run.make_world(), frames
        # The reference takes the step that overflowed. It has a wider range, and the messages.
        run = LayeredRun(plan, world)
        run.take_steps(sound)
        world, _ = reference.advance(program, run.make_world(), 1)
        if frames is not None:
            frames[:, world.step - first] = world.cells
    return world, frames


class LayeredRun:
    """A world laid out for a plan's routines, which step it in place."""

    def __init__(self, plan: LayeredPlan, world: World) -> None:
        self.plan, self.storage, self.world = plan, plan.storage, world
        self.samples, self.step = len(world.cells), world.step
        self.threads = threads.count_threads()
        self._places = np.ascontiguousarray(
            np.broadcast_to(world.resolve_places(), (self.samples, 4)), np.int64
        )
        self._words = (ctypes.c_uint64 * (RunWord.PLANES + 2 * len(self.storage.buffers)))()
        self._words[RunWord.SEED] = world.seed % (1 << 64)
        self._words[RunWord.PLACES] = memory.get_address(self._places)
        self._address = ctypes.addressof(self._words)
        self._previous = world.previous
        self._cycles = {
            name: values for name, values in world.layers.items() if self.storage.is_shared(name)
        }
        self._variables = [name for name in world.layers if name not in self._cycles]
        if world.allocation is not None:
            self._cycles[ALLOCATION] = world.allocation
        self._cycles = {n: v for n, v in self._cycles.items() if n in plan.procedure.inputs}
        self._planes: dict[int, np.ndarray] = {}
        self._allocate_planes()
        self._load(STATE, world.cells)
        for name in self._variables:
            self._load(name, world.layers[name])

    def get_plane(self, name: str) -> np.ndarray:
        """A view `[s, z, y, x]` of a plane as it stands."""
        return self._planes[self._words[self.storage.slots[name]]]

    def take_steps(self, steps: int, frames: np.ndarray | None = None) -> int:
        """Step on, filling any frames, and count the steps before a real layer overflows."""
        actions = self._list_actions(self.plan.procedure.passes)
        for turn in range(steps):
            self._take_step(actions)
            if self._words[RunWord.OVERFLOW]:
                return turn
            if frames is not None:
                frames[:, turn] = self.get_plane(STATE)
        return steps

    def _take_step(self, actions: Iterable[_Action]) -> None:
        self._words[RunWord.STEP] = self.step
        for name, cycle in self._cycles.items():
            if len(cycle) > 1 or self.step == self.world.step:
                self._load(name, cycle[self.step % len(cycle)])
        if self._previous is not None:
            if PREVIOUS_STATE in self.plan.procedure.inputs:
                self._load(PREVIOUS_STATE, self._previous)
            self._previous = self.get_plane(STATE).copy()
        for action in actions:
            action()
        self.step += 1

    def make_world(self) -> World:
        """The world as it now stands, in arrays of its own."""
        layers = {**self.world.layers, **{n: self.get_plane(n).copy() for n in self._variables}}
        cells = self.get_plane(STATE).copy()
        return replace(
            self.world, cells=cells, previous=self._previous, layers=layers, step=self.step
        )

    def _allocate_planes(self) -> None:
        storage, padding = self.storage, self.storage.padding
        unused = {PREVIOUS_STATE, ALLOCATION} - self.plan.procedure.inputs
        swapped = {name for one in self.plan.assigns.values() for name in one.kernel.swapped}
        wanted = []
        for name, buffer in storage.buffers.items():
            samples = 1 if storage.is_shared(name) else self.samples
            size = (
                samples * (1 if buffer.uniform else padding.volume) * storage.dtypes[name].itemsize
            )
            copies = 0 if name in unused else 2 if name in swapped else 1
            wanted += [(name, storage.slots[name] + copy, size) for copy in range(copies)]
        rooms = [round_up(size, _SLACK) + _SLACK for _, _, size in wanted]
        self._memory, address = memory.get_scratch(_SLACK + sum(rooms))
        address += _SLACK
        for (name, slot, size), room in zip(wanted, rooms, strict=True):
            start = address - memory.get_address(self._memory)
            flat = self._memory[start : start + size].view(storage.dtypes[name])
            is_uniform = storage.buffers[name].uniform
            self._planes[address] = flat.reshape(-1, 1, 1, 1) if is_uniform else padding.crop(flat)
            self._words[slot], address = address, address + room

    def _load(self, name: str, values: np.ndarray) -> None:
        self.get_plane(name)[:] = values
        self._renew(name)

    def _renew(self, name: str) -> None:
        if renewal := self.plan.renewals.get(name):
            samples = 1 if self.storage.is_shared(name) else self.samples
            renewal.call(self._words[self.storage.slots[name]], samples)

    def _list_actions(self, passes: Sequence[Pass]) -> list[_Action]:
        """What to call in order to carry out some passes."""
        actions: list[_Action] = []
        for one in passes:
            match one:
                case Assign():
                    actions += self._list_assign_actions(one)
                case Gather():
                    actions.append(partial(self._gather, one))
                case SweepPass():
                    actions.append(self._prepare_sweep(one))
                case Repeat():
                    actions.append(partial(self._repeat, one, self._list_actions(one.passes)))
        return actions

    def _list_assign_actions(self, assign: Assign) -> list[_Action]:
        kernel, routine, spectra = self.plan.assigns[id(assign)]
        if not kernel.planes:
            return []
        count = kernel.stretches * self.samples
        helpers = self._count_threads(count * kernel.cost, count)
        length = max(1, min(int(LONGEST_JOB / kernel.cost), -(-count // helpers)))
        spans = ((first, min(first + length, count)) for first in range(0, count, length))
        jobs: list[_Action] = [partial(routine.call, self._address, *span) for span in spans]

        def share() -> None:
            _share([map(call, [job]) for job in jobs], helpers)

        actions = jobs if helpers == 1 else [share]
        sums = [partial(self._convolve, spectrum) for spectrum in spectra]
        return [*sums, *actions, partial(self._finish_assign, kernel.swapped, kernel.planes)]

    def _convolve(self, spectrum: Spectrum) -> None:
        source, target = self.get_plane(spectrum.source.name), self.get_plane(spectrum.target)
        for sample in range(self.samples):
            target[sample] = spectrum.convolve(source[sample % len(source)])

    def _finish_assign(self, swapped: Iterable[str], written: Iterable[str]) -> None:
        words = self._words
        for name in swapped:
            slot = self.storage.slots[name]
            words[slot], words[slot + 1] = words[slot + 1], words[slot]
        for name in written:
            self._renew(name)

    def _count_threads(self, cost: float, jobs: int) -> int:
        return max(1, min(self.threads, jobs, int(cost / _WORTH_A_THREAD)))

    def _gather(self, how: Gather) -> None:
        source = self.get_plane(how.source)
        if how.op == "distance":
            found = measure_squared_distances(source, self.plan.edges, self.storage.target)
            self._load(how.target, found)
            return
        # A sum of reals takes the reference's order only if its cells lie together.
        source = np.ascontiguousarray(source) if source.dtype.kind == "f" else source
        with np.errstate(all="ignore"):
            self._load(how.target, gather(how, source, self.plan.edges))

    def _prepare_sweep(self, sweep: SweepPass) -> _Action:
        """Each thread sweeps its share of the samples, one after another."""
        kernel, turns, shuffle = self.plan.sweeps[id(sweep)]
        padding = self.storage.padding
        cells, length = prod(padding.size), max(1, LONGEST_JOB // kernel.cost)
        helpers = self._count_threads(self.samples * cells * kernel.cost, self.samples)
        if shuffle:
            orders = [memory.allocate(2 * (cells * WORD + _SLACK)) for _ in range(helpers)]
        else:
            orders = [padding.crop(np.arange(padding.volume)).copy()] * helpers
        start = _SLACK if shuffle else 0

        def list_jobs(share: int) -> Iterator[None]:
            order = memory.get_address(orders[share]) + start
            for sample in range(share, self.samples, helpers):
                if shuffle:
                    shuffle.call(self._address, sample, order)
                for first in range(0, cells, length):
                    yield turns.call(
                        self._address, sample, order, first, min(first + length, cells)
                    )

        return lambda: _share([list_jobs(share) for share in range(helpers)], helpers)

    def _repeat(self, loop: Repeat, actions: Sequence[_Action]) -> None:
        resting = np.zeros(self.samples, bool)
        for self._words[RunWord.ROUND] in range(limits.ROUNDS.most):
            before = [self.get_plane(name).copy() for name in loop.watched]
            for action in actions:
                action()
            if self._words[RunWord.OVERFLOW]:
                return
            has_rested, is_same = resting.any(), np.ones_like(resting)
            for name, old in zip(loop.watched, before, strict=True):
                new = self.get_plane(name)
                if has_rested:
                    new[resting] = old[resting]
                    self._renew(name)
                is_kept = (new == old) | (new != new) if new.dtype.kind == "f" else new == old
                is_same &= is_kept.reshape(self.samples, -1).all(axis=1)
            if (resting := is_same).all():
                self._words[RunWord.ROUND] = 0
                return
        raise make_unstable_error(loop, self.step + 1)


def _share(shares: Sequence[Iterable[None]], helpers: int) -> None:
    """Go through some iterators of jobs on several threads. If one is interrupted, all stop."""
    queue = iter(shares)
    failures: list[BaseException] = []

    def work() -> None:
        try:
            for share in queue:
                for _ in share:
                    if failures:
                        return
        except BaseException as failure:
            failures.append(failure)
            raise

    threads.run_together(work, helpers)

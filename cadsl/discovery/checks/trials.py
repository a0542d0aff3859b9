"""Whether steps of the data pass for trials of a rule whose chances have no closed form."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, log2

import numpy as np

from cadsl.discovery.budget import check_time
from cadsl.discovery.checks.groupings import measure_share, shift_frames
from cadsl.discovery.checks.surprise import Tally, check_worst
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.data.stepping import choose_backend
from cadsl.discovery.remarks import Check, Remark, remark
from cadsl.engine.world import World
from cadsl.model.automaton import Automaton
from cadsl.model.neighborhood import CENTRE, Neighborhood, Offset
from cadsl.model.program import Program, lower

Layers = Mapping[str, np.ndarray]

_TRIALS, _TRIED_CELLS = 16, 200_000
"""The trials of each step, and about how many updates are tried, from all along the data."""

_RIM = 6
"""The cells at the cut of a large frame whose trials the missing neighbors may sway."""

_CLUMP = 2
"""The cells that one event changes together, as a move does."""

_KINDS, _ARRANGEMENTS = 8, 4093
"""The states of a cell, and the arrangements of a window, that groups tell apart."""


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Some steps of one batch of runs, side by side: arrays are `[step, z, y, x]`.

    `past` has the two frames before `now`, and `times` the number of each step. Only `inner`
    cells count, since the others lie by a cut.
    """

    now: np.ndarray
    after: np.ndarray
    past: tuple[np.ndarray, ...]
    layers: Layers
    times: np.ndarray
    inner: np.ndarray

    def try_out(self, program: Program, seed: int, steps: int = 1, **given: float) -> np.ndarray:
        """What a program makes of `now`, with some given layers that are the same everywhere."""
        check_time()
        shape = (1, *self.now.shape[1:])
        layers = {name: np.full(shape, value, np.float32) for name, value in given.items()}
        world = World(self.now, 0, seed, layers={**self.layers, **layers})
        return choose_backend(_TRIALS * _TRIED_CELLS)(program, world, steps)[0].cells

    def mark_changes(self, after: np.ndarray) -> np.ndarray:
        """The inner cells that an outcome changes."""
        return np.asarray((after != self.now) & self.inner)


def take_excerpts(
    observations: Observations, cells: int, hidden: Sequence[Layers] = ()
) -> list[Excerpt]:
    """About so many updates, in steps spread evenly over all runs. Large frames are cut.

    Hidden layers can only be guessed in a first frame, so its step is then left out.
    """
    excerpts, skipped, first = [], 0, int(bool(hidden))
    side = max(4 * _RIM, ceil(cells ** (1 / observations.dims)))
    counts = [len(run.cells) * max(0, run.steps - first) for run in observations.runs]
    sizes = [min(run.cells[0, 0].size, cells) for run in observations.runs]
    stride = max(1.0, np.dot(counts, sizes) / cells)
    for number, (run, count) in enumerate(zip(observations.runs, counts, strict=True)):
        picks = np.arange(-skipped % stride, count, stride).astype(int)
        picks = picks[picks < count]  # rounding may reach the end
        skipped += count
        if not len(picks):
            continue
        s, t = picks // (run.steps - first), picks % (run.steps - first) + first
        box = [slice(side if run.cells[0, 0].size > cells else None)] * 3
        after, now, *past = (run.cells[s, (t - back).clip(0), *box] for back in (-1, 0, 1, 2))
        inner = np.zeros(now.shape, bool)
        is_cut = np.less(now.shape[1:], run.cells.shape[2:])
        inner[:, *(slice(_RIM, -_RIM) if cut else slice(None) for cut in is_cut)] = True
        layers = {k: v[s, t, *box] for k, v in hidden[number].items()} if hidden else {}
        excerpts.append(Excerpt(now, after, tuple(past), layers, t + run.origin[0], inner))
    return excerpts


class Trials:
    """Steps of the data, each beside what an automaton makes of the same frame, many times over.

    `changes` has for each excerpt the cells that changed, as `[data or trial, step, z, y, x]`.
    """

    def __init__(
        self, automaton: Automaton, observations: Observations, hidden: Sequence[Layers], seed: int
    ) -> None:
        self.observations, program = observations, lower(automaton)
        self.excerpts = take_excerpts(observations, _TRIED_CELLS, hidden)
        self.changes = []
        for number, it in enumerate(self.excerpts):
            first = seed + number * _TRIALS
            outcomes = [it.after, *(it.try_out(program, first + n) for n in range(_TRIALS))]
            self.changes.append(it.mark_changes(np.array(outcomes)))

    def check(self) -> tuple[Check, ...]:
        """A check for each kind of grouping, which names its most surprising group if it fails."""
        counts: dict[tuple[str, str], np.ndarray] = defaultdict(lambda: np.zeros((_TRIALS + 1, 0)))
        for excerpt, changes in zip(self.excerpts, self.changes, strict=True):
            for key, more in _count_by_group(excerpt, changes, self.observations.dims):
                check_time()
                fewer, more = sorted([counts[key], more], key=lambda it: it.shape[1])
                more[:, : fewer.shape[1]] += fewer.astype(more.dtype)
                counts[key] = more
        doubts: dict[str, list[tuple[float, Remark]]] = defaultdict(list)
        for (name, what), table in counts.items():
            surprise, group = _find_odd_group(table)
            facts = {"what": what, "seen": table[0, group], "expected": table[1:, group].mean()}
            doubts[name].append((surprise, remark("unlike-trials", **facts)))
        return tuple(check_worst(name, found) for name, found in doubts.items())

    def count_bits(self) -> float:
        """The data's targets, coded in reading order with the frequencies of the trials.

        A cell's context is its surroundings, and which of the neighbors before it changed. That
        is a true code, and so takes at least the bits that the rule's own chances would.
        """
        dims, states = self.observations.dims, len(self.observations.states)
        near = Neighborhood("diamond" if dims > 2 else "box", dims, 1 if dims > 1 else 4)
        earlier = list_earlier(near)
        counts = np.zeros((2, 4 << near.size + len(earlier)))
        for it, changes in zip(self.excerpts, self.changes, strict=True):
            flags = [
                it.now == 0,
                *(shift_frames(it.now, place) == it.now for place in near.weights),
            ]
            codes = np.zeros((), np.int32)
            for flag in (*flags, *(_look_back(changes, place) for place in earlier), changes):
                codes = 2 * codes + flag
            for row, some in zip(counts, (codes[:1], codes[1:]), strict=True):
                row += np.bincount(some[:, it.inner].ravel(), minlength=len(row))
        seen, tried = counts.reshape(2, -1, 2)
        tried += (tried.sum(axis=0) + 1) / (tried.sum() + 2)
        bits = -(seen * np.log2(tried / tried.sum(axis=1, keepdims=True))).sum()
        bits += seen[:, 1].sum() * log2(states - 1)
        return float(bits * self.observations.census.targets / seen.sum())


def list_earlier(cells: Neighborhood) -> list[Offset]:
    """The half of some neighbors that come before the centre in reading order."""
    return [place for place in cells.weights if place[::-1] < CENTRE]


def _look_back(marks: np.ndarray, place: Offset) -> np.ndarray:
    """Each cell's neighbor, but for those round an edge, which may not have been coded yet."""
    return shift_frames(marks, place) & _mark_within(marks.shape[-3:], place)


def _mark_within(shape: tuple[int, ...], place: Offset) -> np.ndarray:
    index = np.indices(shape) + np.reshape(place[::-1], (3, 1, 1, 1))
    return np.asarray(((index >= 0) & (index < np.reshape(shape, (3, 1, 1, 1)))).all(axis=0))


def _count_by_group(
    excerpt: Excerpt, changes: np.ndarray, dims: int
) -> Iterator[tuple[tuple[str, str], np.ndarray]]:
    """For each check and grouping, the changes as `[data or trial, group]`."""
    own = excerpt.now.astype(np.intp) % _KINDS
    trial, cell = np.nonzero(changes.reshape(len(changes), -1))

    def count(values: np.ndarray, among: np.ndarray | slice = slice(None)) -> np.ndarray:
        groups = (np.multiply(values, _KINDS, dtype=np.intp) + own).ravel()
        size = int(groups.max()) + 1
        codes = trial[among] * size + groups[cell[among]]
        return np.bincount(codes, minlength=len(changes) * size).reshape(-1, size)

    for name, what, values in _list_groupings(excerpt, dims):
        yield (name, f"changed, among cells alike in {what}"), count(values)
    for place in list_earlier(Neighborhood("diamond", dims, 2 if dims > 1 else 6)):
        what = f"changed along with cell({', '.join(map(str, place[:dims]))})"
        both = shift_frames(changes, place).reshape(len(changes), -1)[trial, cell]
        yield ("pairs", what), count(shift_frames(excerpt.now, place) % _KINDS, both)


def _list_groupings(excerpt: Excerpt, dims: int) -> Iterator[tuple[str, str, np.ndarray]]:
    """Values that are known before a step, each with its check and in words."""
    now = excerpt.now
    hidden = sum(excerpt.layers.values(), np.zeros(now.shape, np.intp))

    def arrange(codes: np.ndarray, frame: np.ndarray, cells: Neighborhood) -> np.ndarray:
        for place in cells.weights:
            codes = (2 * codes + (shift_frames(frame, place) == now)) % _ARRANGEMENTS
        return codes

    for radius in (1, 2, 4, 6) if dims == 1 else (1,):
        codes = arrange(hidden, now, Neighborhood("box", dims, radius))
        yield "cases", f"their neighbors within radius {radius}", codes
    for radius in (1, 2, 4, 8):
        yield "cases", f"the density within radius {radius}", measure_share(now == 0, radius, dims)
    crowding = measure_share(now == 0, 1, dims).astype(np.intp)
    for back, frame in enumerate(excerpt.past, 1):
        yield "memory", f"frame t - {back}", crowding * _KINDS + frame % _KINDS
        for radius in (1, 3) if dims == 1 else (1,):
            cells = Neighborhood("diamond", dims, radius, centre=True)
            codes = arrange(arrange(hidden, now, cells), frame, cells)
            yield "memory", f"radius {radius} of frame t - {back}", codes
    times = excerpt.times.reshape(-1, 1, 1, 1)
    for length in (1, 4, 16, 64):
        yield "steps", f"their stretch of {length} steps", times // length
    yield "steps", "the parity of the step", times % 2
    z, y, x = np.indices(now.shape[1:])
    for side in (1, 4, 16, 64):
        tiles = np.ravel_multi_index((z // side, y // side, x // side), now.shape[1:])
        yield "places", f"their tile of side {side}", np.unique(tiles, return_inverse=True)[1]
    yield "places", "the parity of place and step", (x + y + z + times) % 2 * 4 + y % 2 * 2 + x % 2


def _find_odd_group(counts: np.ndarray) -> tuple[float, int]:
    """The surprise of the data in `[data or trial, group]`, and the group that gives the most.

    So few trials may understate a group's variance, so none gets less than is usual for its mean.
    """
    mean, variance = counts[1:].mean(axis=0), counts[1:].var(axis=0, ddof=1)
    usual = variance.sum() / max(mean.sum(), 1) * (mean + 1 / _TRIALS) * counts.any(axis=0)
    variance = np.maximum(variance, usual) * (1 + 1 / _TRIALS)
    sums = np.array([counts[0], mean, variance / _CLUMP]) / _CLUMP
    surprise, _, group = Tally(sums[:, None]).find_worst()
    return surprise, group

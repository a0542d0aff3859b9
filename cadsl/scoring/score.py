"""Scoring an automaton on observed frames: each is predicted from the one before it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import sqrt

import numpy as np

from cadsl.engine.allocation import make_allocation_planes
from cadsl.engine.world import Backend, World, make_sample_places
from cadsl.model.automaton import Automaton
from cadsl.model.cells.history import History
from cadsl.model.core.evaluate import DRAWS
from cadsl.model.errors import Location, blame
from cadsl.model.grid import Edge, Grid
from cadsl.model.neighborhood import CENTRE, Offset
from cadsl.model.program import lower
from cadsl.model.spec import Spec
from cadsl.scoring.holes import Holes
from cadsl.scoring.probabilities import (
    TRIALS,
    estimate_probabilities,
    has_closed_form,
    predict_probabilities,
)
from cadsl.scoring.validation import SIGMAS, ValidationTally, is_plausible

_MISMATCHES_KEPT = 10
_PIECE_CELLS = 1 << 20
_RANKED_CELLS = 1000
"""Smaller frames are ranked together, since their own counts of changes would give much away."""


@dataclass(frozen=True)
class Mismatch:
    """A cell at `place` (x first) of frame `step`, in a state that the rule does not give there.

    States are values. `predicted` is the rule's outcome, or its likeliest. With a `layer`, the
    three numbers are that layer's.
    """

    source: str
    step: int
    sample: int
    place: tuple[int, ...]
    before: float
    observed: float
    predicted: float
    layer: str | None = None


@dataclass
class Score:
    """How well an automaton explains the `scored` cells: those whose outcome no hole leaves open.

    Under a stochastic rule, a mismatch is an outcome that has no chance, `bits` is the cost of
    the other cells, and the number of cells that changed is compared with what the rule expects.
    If `is_estimated`, chances come from trials, which miss about `missed_by_trials` outcomes.
    """

    is_stochastic: bool
    is_estimated: bool
    scored: int = 0
    skipped: int = 0
    mismatches: int = 0
    first_mismatches: list[Mismatch] = field(default_factory=list)
    bits: float = 0.0
    changes: int = 0
    expected_changes: float = 0.0
    variance_of_changes: float = 0.0
    missed_by_trials: float = 0.0
    tally: ValidationTally | None = field(default=None, repr=False, compare=False)

    @classmethod
    def start(cls, automaton: Automaton) -> "Score":
        """The score of no cell yet."""
        if not lower(automaton).is_random:
            return cls(False, False)
        is_estimated = not has_closed_form(automaton)
        least_chance = 0.5 / TRIALS if is_estimated else 1 / DRAWS
        return cls(True, is_estimated, tally=ValidationTally(len(automaton.states), least_chance))

    @property
    def accuracy(self) -> float:
        """The share of scored cells that are no mismatch."""
        return 1 - self.mismatches / self.scored

    @property
    def bits_per_cell(self) -> float:
        """The mean of -log2 of the chance of what was seen, over the cells that had one."""
        return self.bits / max(1, self.scored - self.mismatches)

    @property
    def is_calibrated(self) -> bool:
        """Whether about as many cells changed as a stochastic rule expects."""
        return is_plausible(self.changes, self.expected_changes, self.variance_of_changes)

    @property
    def misplaces_change(self) -> bool:
        """Whether exact chances are far out for some transition, or some range of them."""
        return self.tally is not None and not self.is_estimated and not self.tally.is_calibrated

    @property
    def passed(self) -> bool:
        """Whether the automaton could well have made the data."""
        return not (self.rules_out_outcomes or self.misplaces_change) and self.is_calibrated

    @property
    def rules_out_outcomes(self) -> bool:
        """Whether there are more mismatches than any trials would leave by luck."""
        return self.mismatches > self.missed_by_trials + SIGMAS * sqrt(self.missed_by_trials)

    def add_step(
        self,
        automaton: Automaton,
        world: World,
        after: np.ndarray,
        scored: np.ndarray,
        backend: Backend,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Count a random step `[s, z, y, x]`. Give the mismatches' likeliest outcomes, and a mask.

        Where cells change together, trials tell the variance of the number of changes.
        """
        if not self.is_estimated:
            chances = predict_probabilities(automaton, world, backend)
            return self._add_chances(chances, world.cells, after, scored)
        changes: list[int] = []

        def count_changes(cells: np.ndarray) -> None:
            changes.append(int(np.count_nonzero(scored & (cells != world.cells))))

        chances = estimate_probabilities(lower(automaton), world, backend, count_changes)
        least = self.variance_of_changes + float(np.var(changes))
        found = self._add_chances(chances, world.cells, after, scored)
        self.variance_of_changes = max(self.variance_of_changes, least)
        return found

    def add_mismatches(
        self,
        history: History,
        steps: Sequence[tuple[int, int]],
        wrong: np.ndarray,
        planes: Sequence[np.ndarray],
        layer: str | None = None,
    ) -> None:
        """Count the cells that a mask marks, whose grids lead to these frames of these samples.

        The `planes` are of state indices, or of a layer: before, as observed and as predicted.
        """
        self.mismatches += int(np.count_nonzero(wrong))
        kept, labels = self.first_mismatches, history.states.labels
        for flat in np.flatnonzero(wrong)[:_MISMATCHES_KEPT].tolist():
            row, *place = map(int, np.unravel_index(flat, wrong.shape))
            found = (plane.flat[flat].item() for plane in planes)
            old, seen, new = (it if layer else labels[it] for it in found)
            where = tuple(place[::-1][: history.dims])
            kept.append(Mismatch(history.name, *steps[row], where, old, seen, new, layer))
        sources = [it.source for it in kept]
        kept.sort(key=lambda it: (sources.index(it.source), it.step, it.sample, it.place[::-1]))
        del kept[_MISMATCHES_KEPT:]

    def _add_chances(
        self, chances: np.ndarray, before: np.ndarray, after: np.ndarray, scored: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `add_step`, given the chances `[cell, index]`."""
        shape, frame = after.shape, after[0].size
        before, after, scored = before.ravel(), after.ravel(), scored.ravel()
        likeliest, wrong = after.copy(), np.zeros(after.size, bool)
        for first in range(0, after.size, _PIECE_CELLS):
            cells = first + np.flatnonzero(scored[first : first + _PIECE_CELLS])
            missed = cells[self._add_cells(chances[cells], before[cells], after[cells])]
            likeliest[missed], wrong[missed] = chances[missed].argmax(axis=1), True
        if self.tally:
            is_inside = scored & (after < self.tally.states)
            length = frame if frame >= _RANKED_CELLS else after.size
            for first in range(0, after.size, length):
                part = slice(first, first + length)
                self.tally.add_map(chances[part].T, before[part], after[part], is_inside[part])
        return likeliest.reshape(shape), wrong.reshape(shape)

    def _add_cells(self, chances: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Count some scored cells, and tell which of them are mismatches."""
        cell, has_changed = np.arange(len(after)), before != after
        seen = chances[cell, after].astype(np.float64)
        changing = np.clip(1 - chances[cell, before].astype(np.float64), 0, 1)
        if self.tally:
            is_inside = after < self.tally.states
            self.tally.add_cells(seen[is_inside], changing[is_inside], has_changed[is_inside])
        possible = seen > 0
        changing = changing[possible]
        self.bits -= float(np.log2(seen[possible]).sum())
        self.changes += int(np.count_nonzero(possible & has_changed))
        self.expected_changes += float(changing.sum())
        self.variance_of_changes += float(changing @ (1 - changing))
        if self.is_estimated:
            # Good and Turing: outcomes never drawn weigh about as much as those drawn once.
            self.missed_by_trials += int(np.count_nonzero(chances == 1 / TRIALS)) / TRIALS
        return ~possible


def add_up_score(
    spec: Spec,
    histories: Sequence[History],
    backend: Backend,
    on_cells: Callable[[int], object],
    gap: int = 1,
    margins: Offset = CENTRE,
) -> Score:
    """Score the spec's automaton on runs whose first frames are step 0.

    Frames of one deterministic rule may be `gap` steps apart. Cells within `margins` of the ends
    of each axis serve only as neighbors.
    """
    scorer = _ScoreAccumulator(spec, backend, gap, margins)
    for history in histories:
        with blame(Location(history.name)):
            for samples, times in scorer.split_pieces(history.cells):
                on_cells(scorer.add(history, samples, times))
    return scorer.score


class _ScoreAccumulator:
    """Adds up a score piece by piece. A piece's frames are stepped at once, as one batch."""

    def __init__(self, spec: Spec, backend: Backend, gap: int, margins: Offset) -> None:
        grid = spec.automaton.grid
        closed = tuple(Edge() if edge.kind == "infinite" else edge for edge in grid.edges)
        self.automaton = replace(spec.automaton, grid=Grid(grid.size, closed))
        self.program, self.edges = lower(self.automaton), grid.edges
        self.program.require_plain("a score across gaps or margins")
        self.seed, self.backend, self.margins = spec.seed, backend, margins
        self.holes = Holes(self.program, self.edges, backend)
        looks_back = "previous" in self.program.planes
        self.gap, self.first_step = gap, int(looks_back and gap == 1)
        # Across gaps the frame before was not seen, so it is carried along from the run's start.
        self._carried: dict[int, tuple[World, World | None]] | None = (
            {} if looks_back and gap > 1 else None
        )
        self.score = Score.start(self.automaton)

    def split_pieces(self, cells: np.ndarray) -> Iterator[tuple[range, range]]:
        """Samples and steps to leave from. The steps of a piece share their phase plane."""
        samples, frames = cells.shape[:2]
        depth = len(self.program.states) if self.program.is_random else 1
        height = max(1, _PIECE_CELLS // (cells[0, 0].size * depth))
        length = max(1, height // samples) if self._carried is None else 1
        stride = 2 if "phase" in self.program.planes else 1
        for first in range(self.first_step, frames - 1, stride * length):
            steps = range(first, frames - 1)[: stride * length]
            for times in filter(None, (steps[phase::stride] for phase in range(stride))):
                for sample in range(0, samples, height):
                    yield range(samples)[sample : sample + height], times

    def add(self, history: History, samples: range, times: range) -> int:
        """Score one piece, and return the number of its cells."""
        world, after = self._make_world(history.cells, samples, times)
        scored = inside = world.cells < len(self.program.states)
        hidden = None
        if history.hidden is not None or any(edge.kind == "infinite" for edge in self.edges):
            holes = history.hidden
            holes = np.broadcast_to(False, history.cells.shape) if holes is None else holes
            hidden, hidden_after = self._make_world(holes.view(np.uint8), samples, times)
        if self.gap > 1:
            world, hidden = self._cross_gap(world, hidden, samples.start)
        if hidden is not None:
            scored = inside & ~self.holes.find_undetermined(world, hidden) & (hidden_after == 0)
        if any(self.margins):
            spans = zip(self.margins[::-1], scored.shape[1:], strict=True)
            inner = np.zeros(scored.shape[1:], bool)
            inner[tuple(slice(m, max(m, n - m)) for m, n in spans)] = True
            scored = scored & inner
        score = self.score
        if self.program.is_random:
            predicted, wrong = score.add_step(self.automaton, world, after, scored, self.backend)
        else:
            predicted = self.backend(self.program, world, 1)[0].cells
            wrong = scored & (predicted != after)
        score.scored += int(np.count_nonzero(scored))
        score.skipped += int(np.count_nonzero(inside != scored))
        steps = [(time + 1, sample) for time in times for sample in samples]
        score.add_mismatches(history, steps, wrong, (world.cells, after, predicted))
        return after.size

    def _cross_gap(
        self, world: World, hidden: World | None, sample: int
    ) -> tuple[World, World | None]:
        """The world and its holes one step before the next frame."""
        if self._carried is not None:
            last, holes = self._carried[sample] if world.step else (world, hidden)
            world = replace(world, previous=last.cells)
            hidden = hidden and holes and replace(hidden, previous=holes.cells)
        if hidden is None:
            world = self.backend(self.program, world, self.gap - 1)[0]
        else:
            for _ in range(self.gap - 1):
                unknown = self.holes.find_undetermined(world, hidden)
                world = self.backend(self.program, world, 1)[0]
                world = replace(world, cells=world.cells * ~unknown)
                before = None if hidden.previous is None else hidden.cells
                hidden = replace(
                    hidden, cells=unknown.view(np.uint8), previous=before, step=world.step
                )
        if self._carried is not None:
            self._carried[sample] = world, hidden
        return world, hidden

    def _make_world(
        self, cells: np.ndarray, samples: range, times: range
    ) -> tuple[World, np.ndarray]:
        """The frames at `times` as one batch, earliest first, and the frames that follow them."""
        volume, gap = cells.shape[2:], self.gap

        def batch(later: int) -> np.ndarray:
            frames = cells[samples.start : samples.stop, np.add(times, later)]
            return np.ascontiguousarray(frames.swapaxes(0, 1)).reshape(-1, *volume)

        allocation = None
        if self.program.is_allocated:
            places = make_sample_places(len(samples), samples.start)
            planes = np.empty((gap, len(times), len(samples), *volume), np.uint8)
            for later, plane in enumerate(planes):
                steps = range(times.start * gap + later, times.stop * gap, times.step * gap)
                plane[:] = make_allocation_planes(self.automaton, self.seed, places, volume, steps)
            allocation = planes.reshape(gap, -1, *volume)
        previous = batch(-1) if self.first_step else None
        return World(batch(0), times.start * gap, self.seed, previous, allocation), batch(1)

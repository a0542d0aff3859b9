"""Whether a stochastic rule's outcomes fall as it says, however the updates are grouped."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from math import ceil, log

import numpy as np

from cadsl.discovery.budget import Budget, check_time
from cadsl.discovery.checks.groupings import (
    UpdateGroups,
    group_by_surroundings,
    group_by_time_and_place,
    list_common_states,
)
from cadsl.discovery.checks.residuals import Residuals, read_residuals
from cadsl.discovery.checks.surprise import DAMNING, Tally, check_worst, measure_surprise
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.explanation import Explanation
from cadsl.discovery.layered_explanation import LayeredExplanation
from cadsl.discovery.remarks import Check, Remark, remark
from cadsl.scoring.probabilities import has_closed_form

_SEARCHED_CELLS = 400_000
"""The updates, from all along the data, in which structure is sought. Evenness is tested on all."""

_CAUSES, _SYMPTOMS = ("wider look", "independence", "memory"), ("cases", "steps", "places")
"""The checks. Those that name a cause come first."""

_TELLING_MISREADINGS = 20
"""With fewer misread cells, copies of the data are too unlike one another to show anything."""

_INFERRED_SLACK = 0.03
"""The standard error of log odds that were fitted to inferred frames."""

_LIKELIEST = 1
"""The number of the event that a cell took its likeliest state."""


def check_chances(found: Explanation, budget: Budget) -> Iterator[Check]:
    """A check for each kind of grouping, which names its most surprising group if it fails."""
    if not found.is_random or found.noise or found.observations.gap > 1:
        return
    if found.has_trees or has_closed_form(found.automaton):
        slack = found.slack if isinstance(found, LayeredExplanation) else 0.0
        counts = _GroupCounts(found, list_common_states(found.observations))
        yield from counts.check(_CAUSES + _SYMPTOMS, slack)


def compare_with_copies(found: Explanation, copies: Sequence[Observations]) -> Iterator[Check]:
    """The checks of a rule with misread cells, given data sets that were drawn from it.

    Misread cells leave structure of their own in the frames, and the copies show how much. They
    are given the data's holes.
    """
    if found.noise * found.observations.census.targets < _TELLING_MISREADINGS:
        return
    drawn = found.observations.with_runs(
        replace(given, cells=np.where(given.mark_seen(), run.cells, given.cells))
        for copy in copies
        for given, run in zip(found.observations.runs, copy.runs, strict=True)
    )
    common = list_common_states(found.observations)
    counts = _GroupCounts(found, common)
    counts.expect_as_in(_GroupCounts(replace(found, observations=drawn), common), found.noise)
    yield from counts.check((*_CAUSES, "places"), _INFERRED_SLACK if found.is_random else 0)


class _GroupCounts:
    """What happened in each group of each grouping, beside what an explanation expects."""

    def __init__(self, found: Explanation, common: list[int]) -> None:
        observations, self.dims = found.observations, found.observations.dims
        self.events = ["changed state", "took their likeliest state"]
        self.events += [f"became {observations.states.values[index]}" for index in common]
        self.tallies: dict[int, tuple[UpdateGroups, Tally]] = {}
        self.far = _FarCauses(common, self.dims)
        stride = ceil(observations.census.targets / _SEARCHED_CELLS)
        for number, residuals in enumerate(read_residuals(found)):
            terms = _list_terms(residuals, common, found.noise)
            groupings = group_by_time_and_place(residuals, observations)
            if number % stride == 0:
                groupings = chain(groupings, group_by_surroundings(residuals, observations, common))
                self.far.add(residuals, terms)
            is_open = np.flatnonzero(terms[2].any(axis=0) | (terms[0] != terms[1]).any(axis=0))
            terms = terms.take(is_open, axis=-1)
            for key, grouping in enumerate(groupings if len(is_open) else ()):
                check_time()
                tally = self.tallies.setdefault(key, (grouping, Tally()))[1]
                tally.add(grouping.groups[is_open], terms)

    def expect_as_in(self, others: "_GroupCounts", noise: float) -> None:
        """Expect each group to stray from the rule as it does in some frames with misread cells.

        One misread cell makes several errors. Each adds to the variance, and as they come
        together, that is multiplied by their number.
        """
        if not others.tallies:
            return
        right, expected, variance = others.tallies[0][1].sums[:, _LIKELIEST].sum(axis=-1)
        echo = 1 + max(0, expected - right) / variance
        slope = max(0, 1 - 2 * noise)  # that of p (1 - p)
        for key in self.tallies.keys() & others.tallies.keys():
            ours, theirs = self.tallies[key][1].sums, others.tallies[key][1].sums
            theirs = np.pad(theirs, [(0, 0), (0, 0), (0, ours.shape[-1])])[..., : ours.shape[-1]]
            ratio = ours[2] / np.maximum(theirs[2], 1e-9)
            shift = (theirs[0] - theirs[1]) * ratio
            ours[1] += shift
            ours[2] = (ours[2] + slope * np.abs(shift[_LIKELIEST])) * echo * (1 + ratio)
            # Errors of inference move all groups alike, so only their differences count.
            spread = np.where(theirs[2] > 0, ours[2], 0)
            excess = np.sum(ours[0] - ours[1], axis=-1, keepdims=True, where=spread > 0)
            ours[1] += excess * spread / spread.sum(axis=-1, keepdims=True).clip(1e-9)
        if self.far.sums.size:
            ours, theirs = self.far.sums, others.far.sums
            ratio = ours[1] / np.maximum(theirs[1], 1e-9)
            ours[0] -= theirs[0] * ratio
            ours[1] *= echo * (1 + ratio)

    def check(self, names: Sequence[str], slack: float = 0.0) -> Iterator[Check]:
        """The checks of some names. `slack` is the standard error of the log odds."""
        doubts: dict[str, list[tuple[float, Remark]]] = defaultdict(list)
        for grouping, tally in self.tallies.values():
            surprise, event, group = tally.find_worst(slack)
            seen, expected, _ = tally.sums[:, event, group]
            facts = {"event": self.events[event], "seen": seen, "expected": expected}
            facts |= grouping.facts | _locate(grouping, group, self.dims)
            doubts[grouping.check].append((surprise, remark(grouping.topic, **facts)))
        is_patchy = self.dims > 1 and any(it > DAMNING for it, _ in doubts["independence"])
        if not is_patchy:  # patches of change match those of some far part of a map by luck
            doubts["wider look"] += self.far.list_doubts()
        return (check_worst(name, doubts[name]) for name in names)


def _list_terms(residuals: Residuals, common: list[int], noise: float) -> np.ndarray:
    """`[3, event, update]`: whether each event happened, its chance, and its variance.

    The chance allows for a misread outcome, but not for misread neighbors.
    """
    wanted = np.array(np.broadcast_arrays(residuals.own, residuals.likeliest, *common))
    seen, chances = wanted == residuals.outcomes, residuals.chances[residuals.rows, wanted]
    chances += noise * ((1 - chances) / max(1, residuals.chances.shape[1] - 1) - chances)
    seen[0], chances[0] = ~seen[0], 1 - chances[0]
    return np.array([seen, chances, chances * (1 - chances)])


def _locate(grouping: UpdateGroups, group: int, dims: int) -> dict[str, object]:
    if not grouping.lattice:
        return {}
    corner = [int(n) * grouping.facts["size"] for n in np.unravel_index(group, grouping.lattice)]
    return {"step": corner[0] + 1} if len(corner) == 2 else {"place": corner[-2::-1][:dims]}


@dataclass(eq=False)
class _FarCauses:
    """The correlation of the residuals with the cell at every offset, by Fourier transforms.

    `sums` is `[excess or variance, event, state, z, y, x]`, on grids of the first one's size.
    """

    common: list[int]
    dims: int
    sums: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def add(self, residuals: Residuals, terms: np.ndarray) -> None:
        now, axes = residuals.get_frames(), tuple(range(-self.dims, 0))
        if self.sums.size and self.sums.shape[-3:] != now.shape[-3:]:
            return
        fields = np.zeros((2, terms.shape[1], *now.shape), np.float32)
        fields[:, :, residuals.complete] = terms[0] - terms[1], terms[2]
        marks = np.array([now == index for index in self.common], np.float32)
        marks -= marks.mean(axis=axes, keepdims=True)
        ours, theirs = (np.fft.rfftn(a, axes=axes) for a in (fields, np.array([marks, marks**2])))
        spectra = np.einsum("aestzyx,akstzyx->aekzyx", ours.conj(), theirs)
        more = np.fft.irfftn(spectra, now.shape[-self.dims :], axes)
        self.sums = self.sums + more if self.sums.size else more

    def list_doubts(self) -> list[tuple[float, Remark]]:
        if not self.sums.size:
            return []
        each = measure_surprise(*self.sums).max(axis=(0, 1))
        place = zip(np.unravel_index(each.argmax(), each.shape), each.shape, strict=True)
        offset = [int((step + side // 2) % side - side // 2) for step, side in place]
        doubt = remark("far-cell", cell=offset[::-1][: self.dims])
        return [(float(each.max()) - log(2 * each.size), doubt)]

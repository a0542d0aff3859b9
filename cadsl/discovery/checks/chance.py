"""Whether a stochastic rule's outcomes fall as it says, however the updates are grouped."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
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
from cadsl.discovery.checks.surprise import DAMNING, Tally, measure_surprise
from cadsl.discovery.explanation import Explanation
from cadsl.discovery.layered_explanation import LayeredExplanation
from cadsl.discovery.remarks import Check, Remark, remark
from cadsl.scoring.probabilities import has_closed_form

_SEARCHED_CELLS = 400_000
"""The updates, from all along the data, in which structure is sought. Evenness is tested on all."""

_ORDER = ("wider look", "independence", "memory", "cases", "steps", "places")
"""The checks, with those first that name a cause rather than a symptom."""


def check_chances(found: Explanation, budget: Budget) -> Iterator[Check]:
    """A check for each kind of grouping, which names its most surprising group if it fails."""
    observations = found.observations
    if not found.is_random or found.noise or observations.gap > 1:
        return
    if not found.rules and not has_closed_form(found.automaton):
        return
    common, stride = (
        list_common_states(observations),
        ceil(observations.census.targets / _SEARCHED_CELLS),
    )
    events = ["changed state", "took their likeliest state"]
    events += [f"became {observations.states.values[index]}" for index in common]
    tallies: dict[int, tuple[UpdateGroups, Tally]] = {}
    far = _FarCauses(common, observations.dims)
    for number, residuals in enumerate(read_residuals(found)):
        terms = _list_terms(residuals, common)
        groupings = group_by_time_and_place(residuals, observations)
        if number % stride == 0:
            groupings = chain(groupings, group_by_surroundings(residuals, observations))
            far.add(residuals, terms)
        is_open = np.flatnonzero(terms[2].any(axis=0) | (terms[0] != terms[1]).any(axis=0))
        terms = terms.take(is_open, axis=-1)
        for key, grouping in enumerate(groupings if len(is_open) else ()):
            check_time()
            tallies.setdefault(key, (grouping, Tally()))[1].add(grouping.groups[is_open], terms)
    doubts: dict[str, list[tuple[float, Remark]]] = defaultdict(list)
    slack = found.slack if isinstance(found, LayeredExplanation) else 0.0
    for grouping, tally in tallies.values():
        surprise, event, group = tally.find_worst(slack)
        seen, expected, _ = tally.sums[:, event, group]
        facts = grouping.facts | _locate(grouping, group, observations.dims)
        doubt = remark(grouping.topic, event=events[event], seen=seen, expected=expected, **facts)
        doubts[grouping.check].append((surprise, doubt))
    is_patchy = observations.dims > 1 and any(it > DAMNING for it, _ in doubts["independence"])
    if not is_patchy:  # patches of change match those of some far part of a map by luck
        doubts["wider look"] += far.list_doubts()
    for name in _ORDER:
        surprise, worst = max(doubts[name], key=lambda pair: pair[0], default=(0.0, None))
        yield Check(name, worst if surprise > DAMNING else None)


def _list_terms(residuals: Residuals, common: list[int]) -> np.ndarray:
    """`[3, event, update]`: whether each event happened, its chance, and its variance."""
    wanted = np.array(np.broadcast_arrays(residuals.own, residuals.likeliest, *common))
    seen, chances = wanted == residuals.outcomes, residuals.chances[residuals.rows, wanted]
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

"""Choosing conditions, edges and an excerpt for frames with misread or unseen cells."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import combinations, islice

import numpy as np

from cadsl.discovery.budget import Budget
from cadsl.discovery.conditions.catalog import list_usual_conditions
from cadsl.discovery.conditions.scoring import Conditions
from cadsl.discovery.data.boundaries import choose_edges, select_rim
from cadsl.discovery.data.crops import crop_run, find_box_around, take_excerpt, take_first_steps
from cadsl.discovery.data.observations import Edges, Observations, ObservedRun
from cadsl.discovery.data.windows import count_resting, read_slab, split_spans
from cadsl.discovery.fitting.ranking import score_conditions
from cadsl.discovery.latent.case_space import CaseSpace, build_case_spaces, count_cases
from cadsl.discovery.latent.conclusion import SHARP
from cadsl.discovery.latent.em import Inference, count_affordable_cells
from cadsl.discovery.remarks import Remark
from cadsl.model.expr import SELF

_RANKED_CELLS, _SHORTLIST = 100_000, 5
"""The excerpt on which conditions are ranked as the frames stand, and how many go to trial."""

_TRIAL_SHARE = 8
"""A trial is run on this many times fewer cells than a full inference."""

_HALVINGS = ((3, 3), (5, 2), (10, 1))
"""Successive halving: the sweeps of each round, and how many trials go on. The last is optional."""

_EDGE_SWEEPS, _EDGE_BITS = 6, 10.0
"""The sweeps that each edge is given, and the error in bits that so few may leave."""

_MOST_RESIDUALS = 2
"""How many places where a rule fails are added to an excerpt that shows none."""


def make_shortlist(observations: Observations, hint: Conditions, budget: Budget) -> list[CaseSpace]:
    """The case spaces that best predict the frames as they stand.

    `hint` has conditions that did well so. Some may serve only to average out the noise, so
    pairs of them are tried too.
    """
    parts = [(SELF, *part) for size in (1, 2) for part in combinations(hint, size)]
    usual = list_usual_conditions(len(observations.states), observations.dims)
    options = [
        it.conditions for it in build_case_spaces([*usual, hint, *parts], observations, budget)
    ]
    if scorer := score_conditions(take_excerpt(observations, _RANKED_CELLS, 4), options, budget):
        options.sort(key=lambda option: scorer(option).bits)
    best = options[:_SHORTLIST]
    return build_case_spaces(
        [*best, hint] if observations.has_holes else best, observations, budget
    )


def start_trial(observations: Observations, space: CaseSpace, table: np.ndarray) -> Inference:
    """An inference on an excerpt from a table that is nearly right, and so from little noise."""
    return Inference(
        take_excerpt(observations, count_affordable_cells(space), 4), space, table, 0.03
    )


def run_best_trial(
    observations: Observations, spaces: list[CaseSpace], guide: Observations
) -> Inference:
    """The inference on a small excerpt that saves most bits, with nothing assumed of the edges.

    Each starts from the outcomes of the complete cases of `guide`, the best frames at hand.
    """
    cells = int(np.median([count_affordable_cells(space) for space in spaces])) // _TRIAL_SHARE
    frames = take_excerpt(observations.forget_edges(), max(cells, 5_000), 4)
    whole = take_excerpt(guide, _RANKED_CELLS * (1 + 4 * frames.has_holes), 4)
    trials = [Inference(frames, space, count_cases(whole, space) + 0.5) for space in spaces]
    for sweeps, places in _HALVINGS:
        for trial in trials:
            for _ in range(sweeps):
                trial.sweep()
                trial.fit_table()
        trials = sorted(trials, key=lambda it: it.least_bits + it.count_table_bits())[:places]
        is_vague = trials[0].randomness > SHARP and trials[0].guesses >= 1
        if trials[0].sweeps > _HALVINGS[0][0] and not is_vague:
            break
    return trials[0]


def find_likeliest_edges(
    observations: Observations, trial: Inference, gap: int
) -> tuple[Edges, tuple[Remark, ...]]:
    """The edges under which a trial's table best explains the cells near them, and any doubts.

    An edge stays unknown if unseen cells beyond it do better than any choice.
    """
    reach = trial.space.find_reach(observations)
    cells = count_affordable_cells(trial.space) * gap // (2 * _TRIAL_SHARE)

    @cache
    def select(axis: int) -> Observations:
        return take_first_steps(select_rim(observations, axis, 3 * reach[axis]), cells, 4)

    def measure(view: Observations, axis: int) -> float:
        inference = Inference(
            select(axis).with_edges(view.edges), trial.space, trial.table, trial.noise
        )
        inference.settle(_EDGE_SWEEPS)
        return inference.bits

    return choose_edges(observations.forget_edges(), reach, measure, _EDGE_BITS)


def choose_excerpt(observations: Observations, space: CaseSpace, frames: int) -> Observations:
    """As much as can be inferred at once. It shows some conflicts, if the data has any."""
    excerpt = take_excerpt(observations, count_affordable_cells(space), frames)
    if excerpt is observations or count_resting(excerpt)[1]:
        return excerpt
    if np.count_nonzero(count_cases(excerpt, space), axis=1).max() > 1:
        return excerpt
    size = (1, frames, *excerpt.runs[0].cells.shape[2:])
    for run, place in islice(_find_residuals(observations, space), _MOST_RESIDUALS):
        piece = crop_run(
            observations.with_edges(excerpt.edges), run, find_box_around(place, size, run)
        )
        excerpt = piece.with_runs([*excerpt.runs, *piece.runs])
    return excerpt


def _find_residuals(
    observations: Observations, space: CaseSpace
) -> Iterator[tuple[ObservedRun, np.ndarray]]:
    """From each span that has any, the first cell `[s, t, z, y, x]` to go against its case."""
    commonest = count_cases(observations, space).argmax(axis=1)
    for span in split_spans(observations):
        cases, complete = read_slab(observations, span, space.window)
        expected = commonest[space.classify([cases.columns[cell] for cell in space.window])]
        for place in np.argwhere(complete & (expected != cases.outcomes))[:1]:
            yield span.run, place + np.array([span.samples.start, span.times.start + 1, 0, 0, 0])


def is_from_start(trial: Inference) -> bool:
    """Whether a trial's rule looks back, and its frames are shorter as a run's very first."""
    if not trial.observations.looks_back(trial.space.window):
        return False

    def measure(from_start: bool) -> float:
        frames = replace(trial.observations, from_start=from_start)
        other = Inference(frames, trial.space, trial.table + 0.01, max(trial.noise, 1e-3))
        for _ in range(_EDGE_SWEEPS):
            other.sweep()
            other.fit_table()
        return other.bits + other.count_table_bits()

    return bool(measure(True) < measure(False))

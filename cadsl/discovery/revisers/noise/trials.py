"""Choosing a layout and edges for frames with misread or unseen cells, by short trials."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from cadsl.discovery.budget import Search
from cadsl.discovery.conditions.families import choose_usual_edge, list_usual_conditions
from cadsl.discovery.conditions.scoring import Conditions
from cadsl.discovery.data.boundaries import list_edge_choices, select_rim
from cadsl.discovery.data.contingency import tabulate
from cadsl.discovery.data.crops import take_excerpt
from cadsl.discovery.data.observations import Edges, Observations, ObservedRun
from cadsl.discovery.latent.case_space import CaseSpace, build_case_spaces
from cadsl.discovery.latent.em import Inference, count_affordable_cells
from cadsl.discovery.mdl import count_condition_bits, count_table_bits
from cadsl.discovery.revisers.mixtures.sites import pool_counts
from cadsl.discovery.revisers.noise.convergence import SHARP
from cadsl.model.expr import SELF
from cadsl.model.grid import Edge

_RANKED_CELLS = 100_000
_SHORTLIST = 5
_TRIAL_SHARE = 8
"""A trial is run on this many times fewer cells than a full inference."""

_HEATS = ((3, 3), (5, 2), (10, 1))
"""For each heat: its sweeps, and how many trials go on. The last is run only if needed."""

_EDGE_SWEEPS = 6


def make_shortlist(observations: Observations, hint: Conditions, search: Search) -> list[CaseSpace]:
    """The layouts that best predict the frames taken at face value, with holes filled at random.

    `hint` has conditions that did well so. Some may serve only to average out the noise, so
    pairs of them are tried too.
    """
    parts = [(SELF, *part) for size in (1, 2) for part in combinations(hint, size)]
    layouts = build_case_spaces(
        [*list_usual_conditions(observations), hint, *parts], observations, search
    )
    frames = _fill_holes(take_excerpt(observations, _RANKED_CELLS, 4), search.rng)
    frames = frames.with_edges([edge or Edge() for edge in frames.edges])

    def bits(layout: CaseSpace) -> float:
        search.tick()
        counted = tabulate(frames, layout.conditions)
        naming = count_condition_bits(layout.conditions, layout.states, layout.dims)
        return np.inf if counted is None else naming + count_table_bits(counted.counts)

    best = [layout.conditions for layout in sorted(layouts, key=bits)[:_SHORTLIST]]
    return build_case_spaces(
        [*best, hint] if observations.has_holes else best, observations, search
    )


def _fill_holes(observations: Observations, rng: np.random.Generator) -> Observations:
    """Holes hold states drawn from the seen cells, and serve only as neighbors."""
    runs = []
    for run in observations.runs:
        cells = run.cells.copy()
        known = cells[run.known(slice(None), slice(None), len(observations.states))]
        if run.seen is not None and len(known):
            cells[~run.seen] = rng.choice(known, np.count_nonzero(~run.seen))
        runs.append(ObservedRun(cells, chosen=run.seen))
    return observations.with_runs(runs)


def run_best_trial(
    observations: Observations, layouts: list[CaseSpace], guide: Observations, search: Search
) -> Inference:
    """The inference on a small excerpt that saves most bits, with nothing assumed of the edges.

    Each starts from the outcomes of the complete cases of `guide`, the best frames at hand.
    """
    cells = int(np.median([count_affordable_cells(layout) for layout in layouts])) // _TRIAL_SHARE
    frames = take_excerpt(observations.with_edges([None] * observations.dims), max(cells, 5_000), 4)
    whole = take_excerpt(guide, _RANKED_CELLS * (1 + 4 * frames.has_holes), 4)
    trials = [Inference(frames, it, pool_counts(whole, it) + 0.5) for it in layouts]
    for sweeps, places in _HEATS:
        for trial in trials:
            for _ in range(sweeps):
                search.tick()
                trial.sweep()
                trial.fit_table()
        trials = sorted(trials, key=lambda trial: trial.least_bits + trial.table_bits())[:places]
        if trials[0].sweeps > _HEATS[0][0] and not _is_vague(trials[0]):
            break
    return trials[0]


def _is_vague(trial: Inference) -> bool:
    """Whether cells are in doubt and the table is far from certain, so more sweeps may tell."""
    return trial.randomness > SHARP and trial.guesses >= 1


def find_likeliest_edges(
    observations: Observations, trial: Inference, search: Search
) -> tuple[Edges, list[str]]:
    """The edges under which a trial's table best explains the cells near them, and any doubts.

    An edge stays unknown if unseen cells beyond it do better than any choice.
    """
    edges: list[Edge | None] = [None] * observations.dims
    doubts, reach = [], trial.layout.reach
    for axis in (axis for axis in range(observations.dims) if reach[axis]):
        near = select_rim(observations.with_edges(edges), axis, 3 * reach[axis])
        near = _shorten(
            near, count_affordable_cells(trial.layout) * search.gap // (2 * _TRIAL_SHARE)
        )
        bits: dict[Edge | None, float] = {}
        for edge in (*list_edge_choices(observations.states), None):
            search.tick()
            edges[axis] = edge
            inference = Inference(near.with_edges(edges), trial.layout, trial.table, trial.noise)
            inference.settle(_EDGE_SWEEPS)
            bits[edge] = inference.bits
        edges[axis], doubt = choose_usual_edge(bits, axis)
        doubts += doubt
    common = next(filter(None, edges), Edge())
    return tuple(e if r else common for e, r in zip(edges, reach, strict=False)), doubts


def _shorten(observations: Observations, cells: int) -> Observations:
    """The first frames of the first samples of the first run, at their full size."""
    run = observations.runs[0]
    frames = max(3, cells // run.cells[0, 0].size)
    first = np.s_[: max(1, frames // (run.steps + 1)), :frames]
    masks = (
        mask if mask is None else np.broadcast_to(mask, run.cells.shape)[first]
        for mask in (run.seen, run.chosen)
    )
    return replace(observations, runs=(ObservedRun(run.cells[first], *masks),))

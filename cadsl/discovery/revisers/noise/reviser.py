"""Noise and holes: explanations in which the frames seen are not quite the frames that ran.

A table of probabilities and a rate of misreading are fitted together. If the table sharpens into a
deterministic rule, the misreadings were all the randomness there was.
"""

from collections.abc import Iterator
from dataclasses import replace

from cadsl.discovery.budget import Search
from cadsl.discovery.conditions.families import list_usual_conditions
from cadsl.discovery.conditions.proposals import propose_candidates
from cadsl.discovery.conditions.scoring import Conditions
from cadsl.discovery.data.cases import make_box_window
from cadsl.discovery.data.crops import take_excerpt
from cadsl.discovery.data.glitches import with_glitches
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.data.sampling import sample_cases
from cadsl.discovery.explanation import Explanation
from cadsl.discovery.latent.case_space import CaseSpace, build_case_spaces
from cadsl.discovery.latent.em import Inference, count_affordable_cells
from cadsl.discovery.revisers.mixtures import noisy
from cadsl.discovery.revisers.mixtures.sites import pool_counts
from cadsl.discovery.revisers.noise.convergence import SHARP, conclude, estimate_slack
from cadsl.discovery.revisers.noise.trials import (
    find_likeliest_edges,
    make_shortlist,
    run_best_trial,
)

_FRAMES = 5
_ROUNDS = 3
_SOFT = 0.1


def explain(observations: Observations, hint: Conditions, search: Search) -> Iterator[Explanation]:
    """One rule with hidden true frames and, if that leaves anything over, mixed rules.

    `hint` has the conditions that did best on the frames at face value.
    """
    search.tick("Looking for misread cells")
    layouts = make_shortlist(observations, hint, search)
    found, edge_doubts = _fit_single_rule(observations, layouts, search)
    if found and (found.noise or observations.has_holes):
        yield replace(found, doubts=(*found.doubts, *edge_doubts, *_list_gap_doubts(observations)))
    if search.best and (found is None or found.doubts):
        yield from noisy.explain(observations, layouts, search.best.bits, search)


def _list_gap_doubts(observations: Observations) -> Iterator[str]:
    """A doubt if whole frames are hidden so regularly that no single step was seen."""
    shown = [run.seen.max(axis=(2, 3, 4)) for run in observations.runs if run.seen is not None]
    blind = [frames for frames in shown if not (frames[:, 1:] & frames[:, :-1]).any()]
    if len(blind) == len(observations.runs):
        yield (
            "No two frames in a row were seen, so other rules may fit as well. To have them "
            "sought, leave out the hidden frames and give --gap."
        )


def _fit_single_rule(
    observations: Observations, layouts: list[CaseSpace], search: Search
) -> tuple[Explanation | None, list[str]]:
    """The best single rule, and doubts of its edges. A rule in doubt suggests other layouts."""
    found, edge_doubts, tried = None, list[str](), set[object]()
    guide = observations
    while layouts and len(tried) < _ROUNDS:
        trial = run_best_trial(observations, layouts, guide, search)
        if trial.layout.key in tried or not _is_promising(trial):
            break
        search.tick("Inferring the true frames")
        tried.add(trial.layout.key)
        found, edge_doubts, inference = infer_rule(observations, trial, search)
        found = _simplest(found, inference, search)
        if not found.doubts or (search.best and found.bits > search.best.bits):
            break
        guide = inference.frames(sure=0.8)
        others = [it for it in _list_suggestions(found, guide, search) if it.key not in tried]
        layouts = others and [*others, trial.layout]
    return found, edge_doubts


def infer_rule(
    observations: Observations, trial: Inference, search: Search, again: bool = True
) -> tuple[Explanation, list[str], Inference]:
    """A trial carried on with edges and more cells: its result, doubts of edges, and inference.

    The more noise, the less the trial is trusted: its table is softened, and the edges that it
    chose are chosen again at the end.
    """
    edges, doubts = find_likeliest_edges(observations, trial, search)
    observations = observations.with_edges(edges)
    frames = take_excerpt(observations, count_affordable_cells(trial.layout), _FRAMES * search.gap)
    frames = with_glitches(frames, observations, trial.layout)
    softness = 4 * trial.noise**2
    inference = Inference(frames, trial.layout, trial.table + softness, trial.noise)
    found = conclude(inference, observations, search)
    if again and (softness > _SOFT or trial.randomness > SHARP) and not found.laws[0].is_random:
        better, doubts = find_likeliest_edges(observations, inference, search)
        if better != edges:
            second = infer_rule(observations, inference, search, again=False)
            return min(second, (found, doubts, inference), key=lambda result: result[0].bits)
    return found, doubts, inference


def _simplest(found: Explanation, inference: Inference, search: Search) -> Explanation:
    """A rule on a smaller layout that nearly fits the inferred frames, if it does as well.

    Where a run settles into a repeating pattern, a wide window learns that pattern sooner than a
    narrow one learns the rule, and so wins a short trial.
    """
    frames = inference.frames()
    layouts = build_case_spaces(list_usual_conditions(frames), frames, search)
    for layout in sorted(layouts, key=lambda it: it.size):
        if layout.size >= inference.layout.size:
            break
        counts = pool_counts(frames, layout)
        if counts.max(axis=1).sum() > (1 - SHARP) * counts.sum():
            other = Inference(inference.observations, layout, counts + 0.5, inference.noise)
            simpler = conclude(other, found.observations, search)
            allowance = estimate_slack(other) * (1 if found.laws[0].shaky_rows else 0.25)
            if not simpler.laws[0].is_random and simpler.bits < found.bits + allowance:
                return simpler
    return found


def _is_promising(trial: Inference) -> bool:
    """Whether a trial found a rule, and anything that the frames at face value would not show."""
    frames = trial.observations
    if trial.least_bits + trial.table_bits() >= frames.census.baseline_bits:
        return False
    return frames.has_holes or trial.misreadings >= 1 or trial.randomness < SHARP


def _list_suggestions(found: Explanation, frames: Observations, search: Search) -> list[CaseSpace]:
    """The layouts that do best on inferred frames: usual ones, and any that a search finds."""
    conditions = found.laws[0].conditions
    options = [layout.conditions for layout in make_shortlist(frames, conditions, search)[:2]]
    cases = sample_cases(
        frames, make_box_window(search.radius or 2, frames.dims), 10_000, search.rng
    )
    if len(cases):
        options += [it.conditions for it in propose_candidates(cases, search, [conditions])[:2]]
    return build_case_spaces(options, frames, search)

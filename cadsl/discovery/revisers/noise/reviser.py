"""Noise and holes: explanations in which the frames seen are not quite the frames that ran.

A table of probabilities and a rate of misreading are fitted together. If the table sharpens into a
deterministic rule, the misreadings were all the randomness there was.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import inf

import numpy as np

from cadsl.discovery.budget import Budget
from cadsl.discovery.checks.misreading import has_echo
from cadsl.discovery.checks.verdict import is_plainly_random, misses_rule, passes_for_chance
from cadsl.discovery.conditions.catalog import list_usual_conditions
from cadsl.discovery.conditions.proposals import run_proposers
from cadsl.discovery.conditions.scoring import Conditions, Scorer
from cadsl.discovery.data.crops import insert_hidden_frames, take_excerpt
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.data.sampling import sample_cases
from cadsl.discovery.data.windows import count_resting, make_window
from cadsl.discovery.explanation import Explanation, Start
from cadsl.discovery.fitting.single_rule import credit_proposers, is_sayable
from cadsl.discovery.latent.case_space import CaseSpace, build_case_spaces, count_cases
from cadsl.discovery.latent.conclusion import SHARP, conclude, estimate_slack
from cadsl.discovery.latent.em import Inference
from cadsl.discovery.remarks import remark
from cadsl.discovery.revisers.noise.trials import (
    choose_excerpt,
    find_likeliest_edges,
    is_from_start,
    make_shortlist,
    run_best_trial,
    start_trial,
)
from cadsl.discovery.schemes.registry import list_schemes
from cadsl.discovery.tables.contingency import count_conflicts
from cadsl.model.expr import SELF

_FRAMES = 5
"""The least seen frames of an excerpt: a cell is known by the two before it and the two after."""

_ROUNDS = 3
"""How many sets of conditions are inferred in full."""

_COMPARED_CELLS = 60_000
"""The inferred cells on which smaller tables are tried."""

_MARGINAL = 0.95
"""A rule that fails a check, and keeps this share of the best one's bits, is not worked on."""

_STILL = 0.2
"""For each misread cell, the changes that inference may make up in frames that have none."""

_MOST_VAGUE_CASES = 150
"""In a larger table that a trial leaves stochastic, misreading cannot be told from chance."""

_SOFT = 0.1
"""A trial whose table had to be softened more than this may have chosen the wrong edges."""


def applies(start: Start, best: Explanation | None) -> bool:
    """Where conditions say something but not all, or there are holes, or a table is at hand."""
    observations = start.observations
    if observations.gap > 1:
        return start.table is not None
    if best and best.is_convincing:
        return start.leads_to(best)
    if not (start.list_hints(best) and _can_tell_noise(observations)):
        return False
    is_simplest = not observations.scheme.bits
    return (start.has_signal and start.is_favored) or (observations.has_holes and is_simplest)


def revise(start: Start, best: Explanation | None, budget: Budget) -> Iterator[Explanation | Start]:
    """One rule with hidden true frames."""
    given = start.observations
    if best and not given.has_holes and _is_chance(best, budget):
        return
    if best and not start.effort and misses_rule(best, budget):
        yield start  # the frames are too lawful for noise to be the first thing to try
        return
    budget.announce("Looking for misread cells")
    if start.table is None:
        found = _fit_single_rule(
            given, start.list_hints(best)[0], best.bits if best else inf, budget
        )
    else:
        (space,) = build_case_spaces(start.hints, given, budget)
        frames = insert_hidden_frames(given)
        found, _ = _infer_rule(frames, start_trial(frames, space, start.table), given.gap, budget)
    if found is None or not (found.noise or given.has_holes) or not is_sayable(found):
        return
    if given.gap > 1:
        if found.is_random or found.bits > 0.9 * given.census.baseline_bits:
            return
        found = replace(found, doubts=(*found.doubts, remark("gaps-with-noise")))
    elif not _shows_steps(given):
        found = replace(found, doubts=(*found.doubts, remark("no-step-seen")))
    observations = replace(found.observations, runs=given.runs, gap=given.gap)
    yield credit_proposers(replace(found, observations=observations), start)


def _is_chance(best: Explanation, budget: Budget) -> bool:
    return is_plainly_random(best) and not has_echo(best) and passes_for_chance(best, budget)


def _can_tell_noise(observations: Observations) -> bool:
    """One step cannot tell noise from chance, so it will not do for a scheme that allows none."""
    return observations.scheme.allows_chance or any(run.steps > 1 for run in observations.runs)


def _shows_steps(observations: Observations) -> bool:
    """Whether two frames in a row were seen anywhere, at least in part."""
    shown = [run.seen is None or run.seen.max(axis=(2, 3, 4)) for run in observations.runs]
    return any(seen is True or (seen[:, 1:] & seen[:, :-1]).any() for seen in shown)


def _fit_single_rule(
    observations: Observations, hint: Conditions, to_beat: float, budget: Budget
) -> Explanation | None:
    """The best single rule. One that fails a check, but is short, suggests other conditions."""
    spaces, guide = make_shortlist(observations, hint, budget), observations
    best: Explanation | None = None
    tried = set[object]()
    while spaces and len(tried) < _ROUNDS:
        trial = run_best_trial(observations, spaces, guide)
        if trial.space.key in tried or not _is_promising(trial):
            break
        if not observations.from_start and is_from_start(trial):  # the first step has most to show
            observations, guide = (replace(it, from_start=True) for it in (observations, guide))
            trial = run_best_trial(observations, spaces, guide)
        budget.announce("Inferring the true frames")
        tried.add(trial.space.key)
        found, inference = _infer_rule(observations, trial, 1, budget)
        if found.failed and found.bits > _MARGINAL * to_beat:
            return best or found
        found = _refit_inferred(found, inference, budget)
        if best and found.bits > best.bits and (found.failed or found.is_random):
            break
        best = found
        if (
            not (found.failed or found.is_random)
            or found.observations.scheme != observations.scheme
        ):
            break
        if found.bits > to_beat:
            break
        guide = inference.infer_frames(sure=0.8)
        others = [it for it in _list_suggestions(found, guide, budget) if it.key not in tried]
        spaces = others and [*others, trial.space]
    return best


def _infer_rule(
    observations: Observations, trial: Inference, gap: int, budget: Budget, again: bool = True
) -> tuple[Explanation, Inference]:
    """A trial carried on with edges and more cells.

    The more noise, the less the trial is trusted: its table is softened, and the edges that it
    chose are chosen again at the end.
    """
    edges, doubts = find_likeliest_edges(observations, trial, gap)
    observations = observations.with_edges(edges)
    frames = choose_excerpt(observations, trial.space, _FRAMES * gap)
    softness = 4 * trial.noise**2
    inference = Inference(frames, trial.space, trial.table + softness, trial.noise)
    found = conclude(inference, observations, budget)
    if again and (softness > _SOFT or trial.randomness > SHARP) and not found.is_random:
        better, doubts_now = find_likeliest_edges(observations, inference, gap)
        if better == edges:
            doubts = doubts_now
        else:
            second, its_inference = _infer_rule(observations, inference, gap, budget, again=False)
            if second.bits <= found.bits:
                return second, its_inference
    return replace(found, doubts=(*found.doubts, *doubts)), inference


def _refit_inferred(found: Explanation, inference: Inference, budget: Budget) -> Explanation:
    """A rule on fewer cases, or on as many under another scheme, that fits the inferred frames.

    Where a run settles into a repeating pattern, a wide window learns that pattern sooner than a
    narrow one learns the rule, and so wins a short trial. It can mimic a scheme in the same way.
    """
    inferred = take_excerpt(inference.infer_frames(), _COMPARED_CELLS, _FRAMES)
    usual = [*list_usual_conditions(len(inferred.states), inferred.dims)]
    if _shows_steps(found.observations):
        usual.append((SELF,))
    views = filter(_can_tell_noise, map(inferred.with_scheme, list_schemes(inferred)))
    options = [(space, view) for view in views for space in build_case_spaces(usual, view, budget)]
    own, size, tries = count_cases(inferred, inference.space), inference.space.size, 0
    most = min(SHARP, 4 * count_conflicts(own) / max(1, own.sum()) + inference.noise / 4 + 1e-4)
    for space, view in sorted(options, key=lambda option: option[0].size):
        if space.size > size or tries == _ROUNDS:
            break
        if space.size == size and view.scheme == found.observations.scheme:
            continue
        counts, (_, changed) = count_cases(view, space), count_resting(view)
        if count_conflicts(counts) + changed >= most * counts.sum():
            continue
        tries += 1
        frames = found.observations.with_scheme(view.scheme)
        excerpt = inference.observations.with_scheme(view.scheme)
        trial = Inference(excerpt, space, counts + 0.5, inference.noise)
        if view.scheme == inferred.scheme:
            has_edges = space.conditions != (SELF,)
            edge_doubts = tuple(it for it in found.doubts if it.topic == "edges" and has_edges)
            other = replace(conclude(trial, frames, budget), doubts=edge_doubts)
        else:
            frames = replace(frames, from_start=is_from_start(trial))
            other, trial = _infer_rule(frames, trial, 1, budget, again=False)
        allowance = estimate_slack(trial) * (1 if found.rules[0].shaky_rows else 0.25)
        is_short = other.bits < found.bits + allowance * (space.size < size)
        if not other.is_random and (is_short or _is_still(other, counts)):
            found, size = other, space.size
    return found


def _is_still(found: Explanation, counts: np.ndarray) -> bool:
    """Whether nothing changes, by a rule that passes its checks and by the inferred `counts`.

    A rule that never acts can still save bits, by smoothing the first frame as any picture allows.
    """
    if found.window != (SELF,) or found.observations.scheme.bits or found.failed:
        return False
    return bool(counts.sum() - counts.trace() < _STILL * found.noise * counts.sum())


def _is_promising(trial: Inference) -> bool:
    """Whether a trial found a rule, and anything that the frames as they stand would not show."""
    frames = trial.observations
    if trial.least_bits + trial.count_table_bits() >= frames.census.baseline_bits:
        return False
    if trial.space.size > _MOST_VAGUE_CASES and trial.randomness > 2 * SHARP:
        return False
    return frames.has_holes or trial.misreadings >= 1 or trial.randomness < SHARP


def _list_suggestions(found: Explanation, frames: Observations, budget: Budget) -> list[CaseSpace]:
    """The conditions that do best on inferred frames: usual ones, and any that a search finds."""
    conditions = found.rules[0].conditions
    options = [space.conditions for space in make_shortlist(frames, conditions, budget)[:2]]
    cases = sample_cases(frames, make_window(frames, budget.radius or 2), 10_000, budget.rng)
    if len(cases):
        scorer = run_proposers(Scorer(cases, budget), [conditions])
        options += [candidate.conditions for candidate in scorer.rank()[:2]]
    return build_case_spaces(options, frames, budget)

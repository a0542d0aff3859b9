"""Ranking conditions, schemes and readings by how well they code the frames as they stand.

This needs no exact rule, so it guides the revisers through noise, holes and mixtures alike.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from cadsl.discovery.budget import Budget
from cadsl.discovery.conditions.catalog import list_usual_conditions
from cadsl.discovery.conditions.scoring import Conditions, Scorer
from cadsl.discovery.data.axes import CLEAR_BITS, find_true_time, measure_timing
from cadsl.discovery.data.crops import take_excerpt
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.data.sampling import sample_cases
from cadsl.discovery.data.windows import adapt_conditions, count_resting, make_window, read_slabs
from cadsl.discovery.explanation import Explanation, Start
from cadsl.discovery.fitting.single_rule import SAMPLE, fit_conditions
from cadsl.discovery.fitting.window_search import find_hinted_radius
from cadsl.discovery.mdl import count_error_bits
from cadsl.discovery.tables.cases import find_window, join_cases
from cadsl.discovery.tables.contingency import tabulate_cases
from cadsl.model.expr import SELF

_SURVEYED_CELLS = 20_000
"""The excerpt on which every scheme is scored."""

_MOST_SCHEMES = 3
"""How many schemes of one reading are revised, besides the simplest."""

_NEAR_SAVING, _NEAR_LENGTH = 0.85, 1.5
"""A simpler scheme goes first if it saves this share of the best one's bits, and is not this much
longer. Any scheme that reads a second frame gains a little from noise, which it averages out.
"""

_PLAINLY_SHORT_BITS = 200.0
"""An exact explanation this short is taken without weighing inexact ones."""

_QUICK_ROWS = 600
"""The largest table that is written as a rule once the time has run out."""


def score_conditions(
    frames: Observations, options: Iterable[Conditions], budget: Budget
) -> Scorer | None:
    """A scorer that has scored some options on all of a few frames, if those show any update.

    Unknown edges wrap round, and holes hold random states and serve only as neighbors.
    """
    options = list(options)
    frames = replace(_fill_holes(frames, budget.rng).wrap(), from_start=True)
    window = find_window([SELF, *(c for option in options for c in option)], frames.dims)
    slabs = read_slabs(frames, window)
    cases = join_cases([cases.gather(np.flatnonzero(complete)) for cases, complete in slabs])
    if not len(cases):
        return None
    scorer = Scorer(cases, budget)
    scorer.pick_best(options)
    return scorer


def _fill_holes(observations: Observations, rng: np.random.Generator) -> Observations:
    runs = []
    for run in observations.runs:
        cells = run.cells.copy()
        known = cells[run.mark_known(slice(None), slice(None), len(observations.states))]
        if run.seen is not None and len(known):
            cells[~run.seen] = rng.choice(known, np.count_nonzero(~run.seen))
        runs.append(replace(run, cells=cells, seen=None, chosen=run.seen))
    return observations.with_runs(runs)


def choose_starts(starts: list[Start], exact: Explanation | None, budget: Budget) -> list[Start]:
    """The starts to revise, in order, given any convincing exact rule."""
    if starts[0].observations.gap > 1:
        return starts
    if exact is None:
        return rank_starts(starts, budget)
    if not exact.is_final:
        return [start for start in starts if start.leads_to(exact)]
    # A long rule, a crop or a first step left out may be a way round misread cells or a mixture.
    is_evasive = exact.observations.scheme.bits > 0 and not exact.is_whole
    if exact.bits < _PLAINLY_SHORT_BITS and not is_evasive:
        return []
    cells = exact.observations.runs[0].cells
    alike = [start for start in starts if start.observations.runs[0].cells is cells]
    return [it for it in rank_starts(alike, budget) if is_evasive or it.bits < exact.bits / 2]


def rank_starts(starts: Sequence[Start], budget: Budget) -> list[Start]:
    """The starts worth revising: the likeliest reading's first, each reading's schemes in order."""
    readings: dict[int, list[Start]] = {}
    for start in starts:
        alike = readings.setdefault(id(start.observations.runs), [])
        alike.append(_survey(start, alike[0].hints[:1] if alike else (), budget))
    ranked = list(map(_rank_schemes, readings.values()))
    simplest = [schemes[0] for schemes in readings.values()]
    number = choose_reading([(a, b[0]) for a, b in zip(simplest, ranked, strict=True)])
    ranked.insert(0, ranked.pop(number))
    # Mixed rules may cancel out in a table, so the other schemes are still open to exact revisers.
    others = [it for it in list(readings.values())[number] if it not in ranked[0]]
    if not any(start.has_signal for start in ranked[0]):
        others = []
    kept = [
        replace(start, rank=rank, is_favored=schemes is ranked[0])
        for schemes in ranked
        for rank, start in enumerate(schemes)
    ]
    return kept + [replace(start, rank=len(starts), is_favored=False) for start in others]


def _survey(start: Start, shared: tuple[Conditions, ...], budget: Budget) -> Start:
    """The start with its bits under its hints, those `shared` with it, or the usual conditions."""
    observations = start.observations
    states, dims = len(observations.states), observations.dims
    frames = take_excerpt(observations, _SURVEYED_CELLS, 5)
    usual = list_usual_conditions(states, dims, min(budget.radius or 2, 1 + (dims == 1)))
    options = adapt_conditions([*usual, *start.hints[:3], *shared], observations)
    if (scorer := score_conditions(frames, options, budget)) is None:
        return start
    best = sorted(options, key=lambda option: scorer(option).bits)[:3]
    resting, changed = count_resting(frames)
    bits = scorer(best[0]).bits + count_error_bits(changed, resting, states)
    rate = bits / (len(scorer.cases) + resting)
    rate += observations.scheme.bits / len(scorer.cases)
    return replace(
        start,
        hints=tuple(dict.fromkeys([best[0], *start.hints, *best])),
        bits=rate * observations.census.targets,
        has_signal=start.has_signal or scorer.has_signal,
    )


def _rank_schemes(starts: list[Start]) -> list[Start]:
    """The simplest scheme and those that do better. First comes the simplest near the best."""
    simplest, *others = starts
    baseline = simplest.observations.census.baseline_bits
    better = sorted((it for it in others if it.bits < simplest.bits), key=lambda it: it.bits)
    kept = [it for it in starts if it is simplest or it in better[:_MOST_SCHEMES]]
    least = min(start.bits for start in kept)
    bound = min(_NEAR_LENGTH * least, least + (1 - _NEAR_SAVING) * max(0, baseline - least))
    return sorted(kept, key=lambda start: max(start.bits, bound))


def choose_reading(readings: Sequence[Sequence[Start]]) -> int:
    """Which reading has most axes of space and a time that is truly time, under any start of it.

    If none shows time, as when runs die at once, it is the first unless another is far shorter.
    """
    hinted = [number for number, starts in enumerate(readings) if starts[0].hints]
    if len(hinted) < 2:
        return next(iter(hinted), 0)
    hinted.sort(key=lambda number: -readings[number][0].observations.dims)
    signs = [
        max(measure_timing(it.observations, it.hints[0]) for it in dict.fromkeys(readings[number]))
        for number in hinted
    ]
    if (found := find_true_time(signs)) is not None:
        return hinted[found]
    bits = [min(start.total_bits for start in starts) for starts in readings]
    is_clear = any(it.has_signal for it in readings[0]) and min(bits) < bits[0] - CLEAR_BITS
    return int(np.argmin(bits)) if is_clear else 0


def fit_best_hints(starts: Sequence[Start], budget: Budget) -> list[Explanation]:
    """The rule for the best conditions so far, if there is one, with no more search."""
    hinted = [start for start in starts if start.hints and not start.observations.scheme.bits]
    if not hinted:
        return []
    start = hinted[choose_reading([[it] for it in hinted])]
    view = start.observations.wrap()
    cases = sample_cases(view, make_window(view, find_hinted_radius(start)), SAMPLE, budget.rng)
    for hint in (*start.hints[:3], (SELF,)):
        is_read = len(cases) and set(find_window(hint, view.dims)) <= set(cases.window)
        if is_read and len(tabulate_cases(cases, hint)) <= _QUICK_ROWS:
            found = fit_conditions(replace(start, hints=(hint,)), cases)
            return [found] if found else []
    return []

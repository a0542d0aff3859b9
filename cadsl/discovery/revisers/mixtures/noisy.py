"""Rules that differ from cell to cell, and that are stochastic or were misread."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cadsl.discovery.budget import Budget
from cadsl.discovery.checks.verdict import passes_for_chance
from cadsl.discovery.conditions.catalog import list_usual_conditions
from cadsl.discovery.data.crops import take_excerpt
from cadsl.discovery.explanation import Explanation, Start
from cadsl.discovery.fitting.single_rule import is_sayable
from cadsl.discovery.latent.case_space import build_case_spaces
from cadsl.discovery.latent.conclusion import SHARP, conclude, estimate_slack, learn
from cadsl.discovery.latent.em import MixedInference, count_affordable_cells
from cadsl.discovery.revisers.mixtures.grouping import (
    DECISIVE_BITS,
    LEAST_DEPTH,
    Grouping,
    allocate_rules,
    explain_by_mixture,
    fit_edges,
    group_sites,
)
from cadsl.discovery.revisers.mixtures.sites import list_site_choices

_MOST_CASES = 64
"""In larger tables, the few updates of a site say too little of its rule."""


def applies(start: Start, best: Explanation | None) -> bool:
    """Under the likeliest reading and scheme, where no single rule has passed its checks."""
    observations = start.observations
    is_open = observations.gap == 1 and not (best and best.is_convincing)
    is_likely = start.is_favored and start.rank == 0 and start.has_signal
    return is_open and is_likely and observations.scheme.allows_mixtures


def revise(start: Start, best: Explanation | None, budget: Budget) -> Iterator[Explanation]:
    """A mixture for the frames as they stand, if it takes fewer bits, and then one with noise.

    Mixed rules look like one that reaches far, so the smallest space is tried beside the best.
    """
    observations = start.observations.forget_edges()
    sites = next(iter(list_site_choices(observations)), None)
    if sites is None or sites.shape[:2] != (1, 1) or sites.depth < LEAST_DEPTH:
        return
    if passes_for_chance(best, budget):
        return
    budget.announce("Looking for mixed rules with chance or noise")
    hinted = build_case_spaces(start.list_hints(best), observations, budget)
    options = [space.conditions for space in hinted if space.size <= _MOST_CASES][:2]
    options += list_usual_conditions(len(observations.states), observations.dims)[:1]
    groupings = [group_sites(sites, it) for it in build_case_spaces(options, observations, budget)]
    grouping = min(groupings, key=lambda it: it.bits, default=None)
    to_beat = best.bits if best else observations.census.baseline_bits
    if grouping is None or len(grouping.mixture.shares) == 1 or grouping.bits > 1.1 * to_beat:
        return
    grouping = fit_edges(grouping)
    if grouping.bits < to_beat - DECISIVE_BITS and (found := explain_by_mixture(grouping, budget)):
        if is_sayable(found):
            yield found
        yield from filter(is_sayable, _fit_misreading(grouping, budget))


def _fit_misreading(grouping: Grouping, budget: Budget) -> Iterator[Explanation]:
    """A grouping refitted with hidden true frames, if whole frames can be inferred at once.

    Noise makes one rule look different among different neighbors, so groups may have to merge.
    """
    sites, space, mixture = grouping.sites, grouping.space, grouping.mixture
    frames = take_excerpt(sites.observations, count_affordable_cells(space), LEAST_DEPTH)
    if frames.runs[0].cells.shape[2:] != mixture.labels.shape[2:]:
        return
    tables, shares = mixture.tables + 1, mixture.shares
    while len(tables) > 1:
        inference = MixedInference(frames, space, tables, shares)
        learn(inference, until=SHARP)
        if inference.misreadings < 1:
            return
        counts = inference.count_expected(inference.table).reshape(len(tables), space.size, -1)
        tables, shares = _merge_rules(counts, inference.shares)
        if len(tables) == inference.rules:
            found = conclude(inference, sites.observations, budget)
            clean = inference.infer_frames if frames is sites.observations else None
            assignment = sites.assign(inference.costs, DECISIVE_BITS)
            bits = found.data_bits + estimate_slack(inference)
            yield allocate_rules(replace(found, clean=clean, data_bits=bits), assignment)
            return


def _merge_rules(counts: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Counts and shares with every rule added to the largest that it never clearly differs from."""
    outcomes, is_clear = counts.argmax(axis=-1), counts.max(axis=-1) >= LEAST_DEPTH
    differ = ((outcomes[:, None] != outcomes) & is_clear[:, None] & is_clear).any(axis=-1)
    order = np.argsort(-counts.sum(axis=(1, 2)))
    firsts = order[differ[:, order].argmin(axis=1)]
    groups = np.equal.outer(np.unique(firsts), firsts).astype(np.float32)
    return np.tensordot(groups, counts, 1) + 1, np.tensordot(groups, shares, 1)

"""Rules that differ from cell to cell, and that either draw lots or were misread."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cadsl.discovery.budget import Search
from cadsl.discovery.conditions.families import list_usual_conditions
from cadsl.discovery.data.crops import take_excerpt
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.explanation import Explanation
from cadsl.discovery.latent.case_space import CaseSpace, build_case_spaces
from cadsl.discovery.latent.em import MixedInference, count_affordable_cells
from cadsl.discovery.revisers.mixtures.exact import (
    DECISIVE_BITS,
    LEAST_DEPTH,
    Grouping,
    allocate_rules,
    build_explanation,
)
from cadsl.discovery.revisers.mixtures.sites import list_site_choices
from cadsl.discovery.revisers.noise.convergence import SHARP, conclude, estimate_slack, learn

_MOST_CASES = 64


def explain(
    observations: Observations, shortlist: list[CaseSpace], to_beat: float, search: Search
) -> Iterator[Explanation]:
    """A mixture for the frames at face value, if it takes fewer bits, and then one with noise.

    Mixed rules look like one that reaches far, so the smallest layout is tried beside the best.
    """
    sites = next(iter(list_site_choices(observations.with_edges([None] * observations.dims))), None)
    if sites is None or sites.shape[:2] != (1, 1) or sites.depth < LEAST_DEPTH:
        return
    search.tick("Looking for mixed rules with chance or noise")
    small = [layout for layout in shortlist if layout.size <= _MOST_CASES]
    options = [*(layout.conditions for layout in small[:2]), list_usual_conditions(observations)[0]]
    groupings = [
        Grouping.of(sites, it, search) for it in build_case_spaces(options, observations, search)
    ]
    grouping = min(groupings, key=lambda it: it.bits, default=None)
    if grouping is None or len(grouping.mixture.shares) == 1 or grouping.bits > 1.1 * to_beat:
        return
    grouping = grouping.with_best_edges(search)
    if grouping.bits < to_beat - DECISIVE_BITS and (found := build_explanation(grouping, search)):
        doubt = "Misread cells, or conditions that were not found, could look like these rules."
        yield replace(found, doubts=(doubt, *found.doubts))
        yield from _fit_misreading(grouping, search)


def _fit_misreading(grouping: Grouping, search: Search) -> Iterator[Explanation]:
    """A grouping refitted with hidden true frames, if whole frames can be inferred at once.

    Noise makes one rule look different among different neighbors, so groups may have to merge.
    """
    sites, layout, mixture = grouping.sites, grouping.layout, grouping.mixture
    frames = take_excerpt(sites.observations, count_affordable_cells(layout), LEAST_DEPTH)
    if frames.runs[0].cells.shape[2:] != mixture.labels.shape[2:]:
        return
    tables, shares = mixture.tallies + 1, mixture.shares
    while len(tables) > 1:
        inference = MixedInference(frames, layout, tables, shares)
        learn(inference, search, until=SHARP)
        if inference.misreadings < 1:
            return
        counts = inference.counts(inference.table).reshape(len(tables), layout.size, -1)
        tables, shares = _merge_rules(counts, inference.shares)
        if len(tables) == inference.rules:
            found = conclude(inference, sites.observations, search)
            cleaned = inference.frames if frames is sites.observations else None
            allotment = sites.allot(inference.costs, DECISIVE_BITS)
            bits = found.data_bits + estimate_slack(inference)
            yield allocate_rules(replace(found, cleaned=cleaned, data_bits=bits), allotment)
            return


def _merge_rules(counts: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Counts and shares with every rule added to the largest that it never clearly differs from."""
    outcomes, is_clear = counts.argmax(axis=-1), counts.max(axis=-1) >= LEAST_DEPTH
    differ = ((outcomes[:, None] != outcomes) & is_clear[:, None] & is_clear).any(axis=-1)
    order = np.argsort(-counts.sum(axis=(1, 2)))
    firsts = order[differ[:, order].argmin(axis=1)]
    groups = np.equal.outer(np.unique(firsts), firsts).astype(np.float32)
    return np.tensordot(groups, counts, 1) + 1, np.tensordot(groups, shares, 1)

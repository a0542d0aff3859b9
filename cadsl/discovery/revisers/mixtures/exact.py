"""Deterministic rules that between them give every cell, each with its own places or steps."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cadsl.discovery.budget import Budget
from cadsl.discovery.conditions.catalog import list_usual_conditions
from cadsl.discovery.data.crops import take_excerpt
from cadsl.discovery.data.windows import count_resting
from cadsl.discovery.explanation import Explanation, Start
from cadsl.discovery.latent.case_space import CaseSpace, build_case_spaces
from cadsl.discovery.mdl import count_table_bits
from cadsl.discovery.remarks import Check, remark
from cadsl.discovery.revisers.mixtures.grouping import (
    LEAST_DEPTH,
    Grouping,
    explain_by_mixture,
    fit_edges,
    group_sites,
    is_consistent,
)
from cadsl.discovery.revisers.mixtures.sites import Sites, list_site_choices

_PROBED_CELLS = 60_000
"""The excerpt on which conditions are tested for whether any site contradicts itself."""

_FEW_MISREADINGS = 3
"""If so few misread cells could make all the conflicts of one rule, that is tried as well."""


def applies(start: Start, best: Explanation | None) -> bool:
    """Unless a rule fits."""
    observations = start.observations
    is_open = observations.gap == 1 and not (best and best.is_convincing)
    return is_open and observations.scheme.allows_mixtures


def revise(start: Start, best: Explanation | None, budget: Budget) -> Iterator[Explanation]:
    """A mixture for each kind of site, and each few conditions, that leave no conflict."""
    budget.announce("Looking for mixed rules")
    observations = start.observations.forget_edges()
    excerpt = take_excerpt(observations, _PROBED_CELLS, 32)
    if count_resting(excerpt)[1]:
        return
    radius = 1 if observations.scheme.bits and not start.is_favored else None
    usual = list_usual_conditions(len(observations.states), observations.dims, radius)
    spaces = build_case_spaces([*usual, *start.hints[:1]], observations, budget)
    for sites, probe in zip(
        list_site_choices(observations), list_site_choices(excerpt), strict=False
    ):
        for space in _find_consistent_spaces(probe, spaces):
            grouping = group_sites(sites, space)
            if len(grouping.mixture.shares) > 1 and not grouping.mixture.conflicts:
                found = explain_by_mixture(fit_edges(grouping), budget)
                if found and found.fits:
                    yield replace(found, checks=(_check_need(grouping),))


def _check_need(grouping: Grouping) -> Check:
    """Whether one rule would leave more conflicts than a few misread cells cause.

    Those lie scattered, so no one site has more conflicts than one of them can cause.
    """
    pooled, each = grouping.mixture.tables.sum(axis=0), len(grouping.space.window) + 1
    is_against = np.arange(pooled.shape[1]) != pooled.argmax(axis=1)[:, None]
    conflicts = (grouping.mixture.counts * is_against).sum(axis=(-2, -1))
    is_slight = conflicts.sum() <= _FEW_MISREADINGS * each and conflicts.max() <= each
    return Check("need for a mixture", remark("mixture-or-noise") if is_slight else None)


def _find_consistent_spaces(sites: Sites, spaces: list[CaseSpace]) -> list[CaseSpace]:
    """Spaces in which no site contradicts itself: the smallest, and the best for one rule.

    At sites of few updates, that test says too little to favor the small ones.
    """
    bits = {}
    for space in spaces:
        counts = sites.count_cases(space)
        if counts.any() and is_consistent(counts):
            pooled = counts.reshape(-1, *counts.shape[-2:]).sum(axis=0)
            bits[space] = count_table_bits(pooled) / pooled.sum()
    by_size, by_bits = sorted(bits, key=lambda it: it.size), sorted(bits, key=bits.__getitem__)
    return list(dict.fromkeys(by_size[: 2 * (sites.depth >= LEAST_DEPTH)] + by_bits[:1]))

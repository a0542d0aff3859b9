"""Sites grouped by the table that they follow, and the rules and allocation that come of it."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import inf

import numpy as np

from cadsl.discovery.budget import Budget
from cadsl.discovery.data.boundaries import choose_edges
from cadsl.discovery.data.observations import Edges, Observations
from cadsl.discovery.data.windows import charge_unexplained, count_resting
from cadsl.discovery.explanation import Explanation
from cadsl.discovery.latent.case_space import CaseSpace
from cadsl.discovery.latent.mixture_em import Mixture, cluster, count_outcome_bits
from cadsl.discovery.remarks import Remark
from cadsl.discovery.revisers.mixtures.sites import SiteAssignment, Sites
from cadsl.model.automaton import MapAllocation

LEAST_DEPTH = 8
"""With fewer updates at a site, a map is no rule: it only redraws where the changes were."""

DECISIVE_BITS = 20.0
"""The lead by which one rule at a site, or one mixture, rules out another."""

_ASSIGNMENTS = 3
"""How often sites are assigned afresh, since those not clustered may show further cases."""


@dataclass(frozen=True, eq=False)
class Grouping:
    """A mixture of one case space's tables over some sites, and any doubts of its edges."""

    sites: Sites
    space: CaseSpace
    mixture: Mixture
    doubts: tuple[Remark, ...] = ()

    @cached_property
    def bits(self) -> float:
        """The mixture's bits for the updates that it counted, and the charge for the rest."""
        spacing = np.prod(self.sites.shape) / self.mixture.labels.size
        counted = self.mixture.tables.sum() * spacing
        return self.mixture.bits * spacing + charge_unexplained(self.sites.observations, counted)


def group_sites(sites: Sites, space: CaseSpace) -> Grouping:
    """The best mixture that clustering finds."""
    return Grouping(sites, space, cluster(sites.count_cases(space)))


def fit_edges(grouping: Grouping) -> Grouping:
    """A grouping that knows no edges, under the edges that make it shortest."""
    observations, space = grouping.sites.observations, grouping.space
    tried: dict[Edges, Grouping] = {observations.edges: grouping}

    def measure(view: Observations, axis: int) -> float:
        if view.edges not in tried:
            sites = replace(grouping.sites, observations=view)
            counts = sites.count_cases(space)
            if not grouping.mixture.conflicts and not is_consistent(counts):
                return inf
            tried[view.edges] = Grouping(sites, space, cluster(counts))
        return tried[view.edges].bits

    edges, doubts = choose_edges(
        observations, space.find_reach(observations), measure, DECISIVE_BITS / 2
    )
    sites = replace(grouping.sites, observations=observations.with_edges(edges))
    return replace(tried.get(edges) or group_sites(sites, space), doubts=doubts)


def is_consistent(counts: np.ndarray) -> bool:
    """Whether each case has one outcome at each site."""
    totals = counts @ np.ones(counts.shape[-1], counts.dtype)
    return np.count_nonzero(counts) == np.count_nonzero(totals)


def explain_by_mixture(grouping: Grouping, budget: Budget) -> Explanation | None:
    """The rules and the allocation of a grouping, on all the data, if it is truly mixed."""
    sites, space, mixture = grouping.sites, grouping.space, grouping.mixture
    observations, tables = sites.observations, mixture.tables[mixture.tables.any(axis=(1, 2))]
    for _ in range(_ASSIGNMENTS):
        against = tables < tables.max(axis=-1, keepdims=True)
        bits = count_outcome_bits(tables) if mixture.conflicts else 2 * DECISIVE_BITS * against
        assignment = sites.assign(sites.add_up_costs(space, bits), DECISIVE_BITS)
        if isinstance(assignment.allocation, MapAllocation) and sites.depth < LEAST_DEPTH:
            return None
        tables = sites.count_by_rule(space, assignment.labels)
        if mixture.conflicts or is_consistent(tables):
            break
    if observations.looks_back(space.window):
        begun = replace(sites, observations=replace(observations, from_start=True))
        if is_consistent(more := begun.count_by_rule(space, assignment.labels)):
            observations, tables = begun.observations, more
    if len(tables) < 2 or not tables.any(axis=(1, 2)).all():
        return None
    rules = tuple(space.fit_counts(table, budget) for table in tables)
    is_certain = not any(fitted.is_random or fitted.data_bits for fitted in rules)
    found = Explanation(
        observations,
        rules,
        model_bits=sum(fitted.model_bits for fitted in rules),
        data_bits=sum(it.data_bits for it in rules)
        + charge_unexplained(observations, tables.sum()),
        fits=is_certain and not count_resting(observations)[1],
        doubts=grouping.doubts,
    )
    return allocate_rules(found, assignment)


def allocate_rules(found: Explanation, assignment: SiteAssignment) -> Explanation:
    """An explanation whose rules each apply at the sites assigned to them."""
    grid = found.observations.runs[0].cells.shape[2:]
    return replace(
        found,
        allocation=assignment.allocation,
        model_bits=found.model_bits + assignment.bits,
        undetermined=np.broadcast_to(assignment.undetermined.max(axis=(0, 1)), grid).copy(),
        doubts=(*found.doubts, *assignment.doubts),
    )

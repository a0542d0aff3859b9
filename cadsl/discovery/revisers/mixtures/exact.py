"""Mixed rules: how many there are, what each does, and where each applies."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cadsl.discovery.budget import Search
from cadsl.discovery.conditions.families import choose_usual_edge, list_usual_conditions
from cadsl.discovery.conditions.scoring import Conditions
from cadsl.discovery.data.boundaries import list_edge_choices, with_edge
from cadsl.discovery.data.crops import take_excerpt
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.explanation import Explanation
from cadsl.discovery.latent.case_space import CaseSpace, build_case_spaces
from cadsl.discovery.latent.mixture_em import Mixture, cluster, count_outcome_bits
from cadsl.discovery.mdl import count_table_bits
from cadsl.discovery.revisers.mixtures.sites import Allotment, Sites, list_site_choices
from cadsl.model.automaton import MapAllocation
from cadsl.model.grid import Edge

LEAST_DEPTH = 8
"""With fewer updates at a site, a map is no rule: it only redraws where the changes were."""

DECISIVE_BITS = 20.0
_ALLOTTINGS = 3
_PROBED_CELLS = 60_000


@dataclass(frozen=True, eq=False)
class Grouping:
    """A mixture of one layout's tables over some sites, and any doubts of its edges."""

    sites: Sites
    layout: CaseSpace
    mixture: Mixture
    doubts: tuple[str, ...] = ()

    @classmethod
    def of(cls, sites: Sites, layout: CaseSpace, search: Search) -> "Grouping":
        """The best mixture that clustering finds."""
        return cls(sites, layout, cluster(sites.counts(layout), search))

    @cached_property
    def bits(self) -> float:
        """The mixture's bits for the updates that it counted, and the baseline's for the rest."""
        spacing = np.prod(self.sites.shape) / self.mixture.labels.size
        counted = self.mixture.tallies.sum() * spacing
        return self.mixture.bits * spacing + self.sites.left_out_bits(counted)

    def with_best_edges(self, search: Search) -> "Grouping":
        """This grouping, which knows no edges, under the edges that make it shortest."""
        best, doubts = self, list[str]()
        for axis in range(self.layout.dims):
            options: dict[Edge | None, Grouping] = {None: best}
            for edge in list_edge_choices(self.layout.labels):
                sites = replace(
                    self.sites, observations=with_edge(best.sites.observations, axis, edge)
                )
                counts = sites.counts(self.layout)
                if self.mixture.conflicts or _is_consistent(counts):
                    options[edge] = Grouping(sites, self.layout, cluster(counts, search))
            taken, doubt = choose_usual_edge({edge: it.bits for edge, it in options.items()}, axis)
            best, doubts = options[taken], doubts + doubt * bool(self.layout.reach[axis])
        return replace(best, doubts=tuple(doubts))


def find_exact_mixtures(
    observations: Observations, hints: list[Conditions], search: Search
) -> Iterator[Explanation]:
    """Deterministic rules that between them give every cell."""
    search.tick("Looking for mixed rules")
    observations = observations.with_edges([None] * observations.dims)
    layouts = build_case_spaces(
        [*list_usual_conditions(observations), *hints[:1]], observations, search
    )
    probes = list_site_choices(take_excerpt(observations, _PROBED_CELLS, 32))
    for sites, probe in zip(list_site_choices(observations), probes, strict=False):
        for layout in _find_consistent_layouts(probe, layouts, search):
            grouping = Grouping.of(sites, layout, search)
            is_mixed = len(grouping.mixture.shares) > 1 and not grouping.mixture.conflicts
            if is_mixed and (found := build_explanation(grouping.with_best_edges(search), search)):
                yield found


def _find_consistent_layouts(
    sites: Sites, layouts: list[CaseSpace], search: Search
) -> list[CaseSpace]:
    """Layouts under which no site contradicts itself: the smallest, and the best for one rule.

    At sites of few updates, that test says too little to favor the small ones.
    """
    bits = {}
    for layout in layouts:
        search.tick()
        counts = sites.counts(layout)
        if counts.any() and _is_consistent(counts):
            pooled = counts.reshape(-1, *counts.shape[-2:]).sum(axis=0)
            bits[layout] = count_table_bits(pooled) / pooled.sum()
    by_size, by_bits = sorted(bits, key=lambda it: it.size), sorted(bits, key=bits.__getitem__)
    return list(dict.fromkeys(by_size[: 2 * (sites.depth >= LEAST_DEPTH)] + by_bits[:1]))


def _is_consistent(counts: np.ndarray) -> bool:
    """Whether each case has one outcome at each site."""
    totals = counts @ np.ones(counts.shape[-1], counts.dtype)
    return np.count_nonzero(counts) == np.count_nonzero(totals)


def build_explanation(grouping: Grouping, search: Search) -> Explanation | None:
    """The laws and the allocation of a grouping, on all the data, if it is truly mixed."""
    sites, layout, mixture = grouping.sites, grouping.layout, grouping.mixture
    tallies = mixture.tallies[mixture.tallies.any(axis=(1, 2))]
    for _ in range(_ALLOTTINGS):  # sites that were not clustered may show further cases
        against = tallies < tallies.max(axis=-1, keepdims=True)
        bits = count_outcome_bits(tallies) if mixture.conflicts else 2 * DECISIVE_BITS * against
        allotment = sites.allot(sites.costs(layout, bits), DECISIVE_BITS)
        if isinstance(allotment.allocation, MapAllocation) and sites.depth < LEAST_DEPTH:
            return None
        tallies = sites.tallies(layout, allotment.labels)
        if mixture.conflicts or _is_consistent(tallies):
            break
    if len(tallies) < 2 or not tallies.any(axis=(1, 2)).all():
        return None
    laws = tuple(layout.counted_law(tally, search) for tally in tallies)
    left_out = sites.left_out_bits(tallies.sum())
    found = Explanation(
        sites.observations,
        laws,
        model_bits=sum(law.model_bits for law in laws),
        data_bits=sum(law.data_bits for law in laws) + left_out,
        fits=not any(law.is_random or law.data_bits for law in laws),
        doubts=grouping.doubts,
    )
    return allocate_rules(found, allotment)


def allocate_rules(found: Explanation, allotment: Allotment) -> Explanation:
    """An explanation whose laws each apply where an allotment says."""
    named = (
        replace(law, rule=replace(law.rule, name=f"rule{number}"))
        for number, law in enumerate(found.laws)
    )
    grid = found.observations.runs[0].cells.shape[2:]
    return replace(
        found,
        laws=tuple(named),
        allocation=allotment.allocation,
        model_bits=found.model_bits + allotment.bits,
        undetermined=np.broadcast_to(allotment.undetermined.max(axis=(0, 1)), grid).copy(),
        doubts=(*found.doubts, *allotment.doubts),
    )

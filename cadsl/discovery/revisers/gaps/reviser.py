"""Gaps in time: the one-step rule behind frames that lie several steps apart.

Layouts are hunted in order of size, all briefly before any at length, under every reading of the
axes. The first size at which a table fits is finished, so as to find its rivals.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import log2

from cadsl.discovery.budget import Search
from cadsl.discovery.conditions.families import list_gap_conditions
from cadsl.discovery.data.crops import insert_hidden_frames, take_excerpt
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.explanation import Explanation
from cadsl.discovery.latent.case_space import build_case_spaces
from cadsl.discovery.latent.em import Inference
from cadsl.discovery.latent.factor_graph import build_factor_graph
from cadsl.discovery.revisers.gaps import solutions
from cadsl.discovery.revisers.gaps.enumeration import MOST_TABLES, find_nearest_table
from cadsl.discovery.revisers.gaps.light_cones import LightCones
from cadsl.discovery.revisers.gaps.table_search import TableSearch
from cadsl.discovery.revisers.noise import reviser
from cadsl.model import limits

_CELLS = 200_000
_BRIEF, _LONG, _IN_ALL = 700_000, 6_000_000, 14_000_000
"""Budgets, in the solvers' units of effort, for one hunt and for all."""

_CONVINCING_BITS = 8.0
_LEAST_NOISY_TARGETS = 500


def explain(readings: Sequence[Observations], search: Search) -> Explanation:
    """The shortest one-step rule that leads from each frame to the next in `search.gap` steps."""
    limits.GAP.check(search.gap)
    hunts = {hunt: reading for reading in readings for hunt in _list_searches(reading, search)}
    in_order = sorted(hunts, key=lambda hunt: (hunt.layout.size, hunt.layout.reach))
    finished = _carry_on(_carry_on(in_order, _BRIEF) or in_order, _LONG)
    if not finished:
        sizes = (hunt.layout.size for hunt in in_order if not hunt.is_done)
        return _fit_misreading(hunts, search) or solutions.make_undecided(
            readings[0], next(sizes, None), search
        )
    best = max(finished, key=lambda hunt: hunt.bits_saved)
    alike = [hunt for hunt in finished if hunts[hunt] is hunts[best]]
    least = best.bits_saved - _CONVINCING_BITS
    fits = [fit for hunt in alike for fit in hunt.fits if fit.bits_saved > least]
    complete = all(h.is_done and not (h.crowded and h.bits_saved > least) for h in alike)
    return solutions.build_explanation(hunts[best], fits, complete, search)


def _list_searches(observations: Observations, search: Search) -> list[TableSearch]:
    """A hunt for each layout whose table is shorter than the data."""
    frames = insert_hidden_frames(
        take_excerpt(observations, max(_CELLS // search.gap, 1024), 2), search.gap
    )
    most = observations.census.baseline_bits / log2(len(observations.states))
    layouts = build_case_spaces(list_gap_conditions(observations), observations, search)
    return [TableSearch(frames, layout, search) for layout in layouts if layout.size <= most]


def _carry_on(hunts: list[TableSearch], effort: int) -> list[TableSearch]:
    """Run those not done. If one fits, the result is all hunts up to its size, or else none."""
    for hunt in hunts:
        if not hunt.is_done and (left := _IN_ALL - sum(each.spent for each in hunts)) > 0:
            hunt.run(min(effort, left))
        so_far = [each for each in hunts if each.layout.size <= hunt.layout.size]
        if hunt is so_far[-1] and max(each.bits_saved for each in so_far) >= _CONVINCING_BITS:
            return so_far
    return []


def _fit_misreading(hunts: dict[TableSearch, Observations], search: Search) -> Explanation | None:
    """The table that comes nearest to fitting, if misread cells account for the rest."""
    search.tick("Looking for misread cells")
    nearest = {}
    for hunt in hunts:
        if hunt.is_done and hunt.layout.states**hunt.layout.size <= MOST_TABLES:
            cones = LightCones(
                build_factor_graph(hunt.frames, hunt.layout.offsets), hunt.layout, search.gap
            )
            if len(cones.targets) >= _LEAST_NOISY_TARGETS:
                nearest[hunt] = find_nearest_table(cones, search)
    if not nearest:
        return None
    hunt = min(nearest, key=lambda hunt: nearest[hunt][1] * (1 + hunt.layout.size / 1000))
    table, wrong = nearest[hunt]
    weights = 0.001 + (table[:, None] == range(hunt.layout.states))
    trial = Inference(hunt.frames, hunt.layout, weights, wrong / 4)
    found, doubts, _ = reviser.infer_rule(
        insert_hidden_frames(hunts[hunt], search.gap), trial, search
    )
    if found.laws[0].is_random or found.bits > 0.9 * hunts[hunt].census.baseline_bits:
        return None
    doubts.append("With both gaps and noise, other rules that fit as well are not sought.")
    observations = hunts[hunt].with_edges(found.observations.edges)
    return replace(
        found,
        observations=observations,
        gap=search.gap,
        doubts=(*found.doubts, *doubts),
    )

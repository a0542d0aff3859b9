"""Stating what the hunts across gaps in time found: the rule, its rivals, and what is proven."""

from collections.abc import Iterator
from dataclasses import replace
from math import gcd

import numpy as np

from cadsl.discovery.budget import Search
from cadsl.discovery.data.boundaries import format_edge, list_edge_choices, select_rim, with_edge
from cadsl.discovery.data.crops import crop_run, insert_hidden_frames
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.explanation import Explanation, FittedRule, Rival
from cadsl.discovery.latent.case_space import build_case_space
from cadsl.discovery.latent.denoising import fill_gaps
from cadsl.discovery.latent.factor_graph import build_factor_graph
from cadsl.discovery.revisers.gaps.light_cones import LightCones
from cadsl.discovery.revisers.gaps.table_search import Fit
from cadsl.model.expr import SELF, Cell, Count, Expr, Sum, rewrite
from cadsl.model.grid import Edge
from cadsl.model.neighborhood import Offset, add_offsets, make_offset

_FARTHEST_COPY = 16
_SLIGHT_SHARE = 0.01
"""A rival that differs in fewer of the cells in between is the same rule but for a rare case."""


def build_explanation(
    observations: Observations, fits: list[Fit], complete: bool, search: Search
) -> Explanation:
    """The fit with the shortest rule, and the others as its rivals.

    Fits that fill the gaps alike are one rule, as far as the data can show.
    """
    distinct = {fit.replay.cells.tobytes(): fit for fit in reversed(fits)}
    laws = {
        fit: fit.cones.layout.law(fit.replay.table, fit.replay.support, search)
        for fit in fits
        if fit in distinct.values()
    }
    best = min(laws, key=lambda fit: laws[fit].model_bits)
    law, layout = laws[best], best.cones.layout
    others = {laws[fit].rule: fit for fit in laws if laws[fit].rule != law.rule}
    rivals = [Rival(rule, "fits as well, by way of other frames in between") for rule in others]
    apart = [np.mean(fit.replay.cells != best.replay.cells) for fit in others.values()]
    observations = _with_edges(observations, best)
    searched = f"the usual neighborhoods with tables of up to {layout.size} cases"
    doubts = [] if complete else [f"The search of {searched} was cut short; more rules may fit."]
    alike = (fit for fit in fits if laws.get(fit, law).rule == law.rule)
    if edges := {fit.frames.edges for fit in alike} - {best.frames.edges}:
        named = " or ".join(
            ", ".join(map(format_edge, each)) for each in sorted(edges, key=str)[:3]
        )
        doubts.append(f"Other edges fit as well, such as {named}.")
    is_unique = complete and not others
    return Explanation(
        observations,
        (law,),
        model_bits=min(law.model_bits, best.table_bits),
        data_bits=observations.census.baseline_bits * (1 - best.share),
        fits=True,
        cleaned=lambda: fill_gaps(observations, search.gap, layout, layout.table_of(law)),
        gap=search.gap,
        settled=complete and max(apart, default=0) < _SLIGHT_SHARE,
        doubts=tuple(doubts),
        notes=(f"In the cases met, the rule is unique among {searched}.",) * is_unique,
        rivals=(*rivals, *_shifted_copies(best, observations, search)),
    )


def _with_edges(observations: Observations, fit: Fit) -> Observations:
    """The data with a fit's edges and, on axes where it saw only an excerpt, the first to suit."""
    layout, gap = fit.cones.layout, fit.cones.gap
    observations = observations.with_edges(fit.frames.edges)
    for axis in (axis for axis, edge in enumerate(observations.edges) if edge is None):
        first = crop_run(observations, observations.runs[0], np.s_[:1, :2])
        near = select_rim(insert_hidden_frames(first, gap), axis, 2 * gap * max(layout.reach))
        for edge in list_edge_choices(observations.states):
            cones = LightCones(
                build_factor_graph(with_edge(near, axis, edge), layout.offsets), layout, gap
            )
            if len(cones.targets) and not len(cones.replay(fit.replay.table).wrong):
                observations = with_edge(observations, axis, edge)
                break
    return observations


def _shifted_copies(fit: Fit, observations: Observations, search: Search) -> Iterator[Rival]:
    """Rules that also move the frame, by so much that one gap takes it right around a ring."""
    for axis, edge in enumerate(observations.edges):
        ring = int(np.lcm.reduce([run.cells.shape[-1 - axis] for run in observations.runs]))
        distance = ring // gcd(ring, search.gap)
        is_ring = edge == Edge("periodic") and observations.states.outside is None
        if is_ring and distance < min(ring, _FARTHEST_COPY + 1):
            by = make_offset(*(distance * (other == axis) for other in range(3)))
            yield Rival(
                _shift_rule(fit, by, search).rule,
                f"a copy shifted by {distance} cells along {'xyz'[axis]}, or by any multiple: "
                f"{search.gap} such steps go right around the ring of {ring}",
            )


def _shift_rule(fit: Fit, by: Offset, search: Search) -> FittedRule:
    def move(node: Expr) -> Expr:
        if isinstance(node, Count | Sum):
            return replace(node, neighborhood=node.neighborhood.shifted(by))
        return Cell(add_offsets(node.offset, by)) if isinstance(node, Cell) else node

    layout = fit.cones.layout
    moved = build_case_space(tuple(rewrite(layout.conditions, move)), layout.labels, layout.dims)
    assert moved is not None
    columns = moved.examples(np.arange(moved.size), search.rng).columns
    cases = layout.diagram(*(columns.get(Cell(add_offsets(p, by)), 0) for p in layout.offsets))
    return moved.law(fit.replay.table[cases], fit.replay.support[cases], search)


def make_undecided(
    observations: Observations, unfinished: int | None, search: Search
) -> Explanation:
    """The rule that changes nothing, marked as no answer.

    `unfinished` is the size of the smallest table that the budget kept from being ruled out.
    """
    layout = build_case_space((SELF,), observations.states, observations.dims)
    assert layout is not None
    law = layout.law(np.arange(layout.size), np.ones(layout.size), search)
    size = f"of fewer than {unfinished} cases" if unfinished else "that the data could pin down"
    doubt = (
        f"No rule was found that crosses gaps of {search.gap} steps, so the one given changes "
        f"nothing. On the usual neighborhoods, no table {size} fits every cell."
    )
    return Explanation(
        observations.with_edges(observations.grid.edges),
        (law,),
        law.model_bits,
        observations.census.baseline_bits,
        fits=False,
        gap=search.gap,
        settled=False,
        doubts=(doubt,),
    )

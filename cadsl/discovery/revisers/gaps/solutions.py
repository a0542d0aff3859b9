"""Stating what the searches across gaps found: the rule, its rivals, and what is proven."""

from collections.abc import Iterator
from math import gcd, inf

import numpy as np

from cadsl.discovery.budget import Budget
from cadsl.discovery.data.boundaries import choose_edges, select_rim
from cadsl.discovery.data.crops import insert_hidden_frames, take_first_steps
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.data.windows import charge_unexplained
from cadsl.discovery.explanation import Explanation, Rival
from cadsl.discovery.latent.case_space import build_case_space
from cadsl.discovery.latent.denoising import fill_gaps
from cadsl.discovery.latent.light_cones import LightCones
from cadsl.discovery.remarks import remark
from cadsl.discovery.revisers.gaps.table_search import Fit, TableSearch
from cadsl.model.expr import SELF
from cadsl.model.grid import Edge
from cadsl.model.rule import Rule

_FARTHEST_COPY = 16
"""A rule that shifts the frame further at each step is no rival that anyone would believe."""

_RIM_CELLS = 1 << 20
"""The frames whose rims are replayed to choose an edge, in cells, counting the hidden ones."""

_SLIGHT_SHARE = 0.01
"""A rival that differs in fewer of the cells in between is the same rule but for a rare case."""


def explain_by_fits(
    observations: Observations, searches: list[TableSearch], margin: float, budget: Budget
) -> Explanation:
    """Of the fits within a margin of the best, that with the shortest rule. The rest are rivals.

    Fits that fill the gaps alike are one rule, as far as the data can show.
    """
    least = max(search.bits_saved for search in searches) - margin
    fits = [fit for search in searches for fit in search.fits if fit.bits_saved > least]
    complete = all(it.is_done and not (it.crowded and it.bits_saved > least) for it in searches)
    distinct = {fit.replay.cells.tobytes(): fit for fit in reversed(fits)}
    rules = {
        fit: fit.cones.space.fit_rule(fit.replay.table, fit.replay.support, budget)
        for fit in fits
        if fit in distinct.values()
    }
    best = min(rules, key=lambda fit: rules[fit].model_bits)
    fitted, space = rules[best], best.cones.space
    others = {rules[fit].rule: fit for fit in rules if rules[fit].rule != fitted.rule}
    apart = [np.mean(fit.replay.cells != best.replay.cells) for fit in others.values()]
    edged = _extend_to_edges(observations, best)
    doubts = next(search.doubts for search in searches if best in search.fits)
    proof = remark("unique" if complete else "tables-unfinished", cases=space.size)
    written = [edged.scheme.write((rules[fit],), None).rules[0].rule for fit in others.values()]
    return Explanation(
        edged,
        (fitted,),
        model_bits=min(fitted.model_bits, best.table_bits),
        data_bits=charge_unexplained(edged, best.share * edged.census.targets),
        fits=True,
        clean=lambda: fill_gaps(edged, space, space.tabulate_rule(fitted)),
        settled=complete and max(apart, default=0) < _SLIGHT_SHARE,
        doubts=doubts if complete else (proof, *doubts),
        notes=(proof,) if complete and not others else (),
        rivals=(
            *(Rival(rule, remark("rival-hidden-frames")) for rule in written),
            *_list_aliases(fitted.rule, edged),
        ),
    )


def _extend_to_edges(observations: Observations, fit: Fit) -> Observations:
    """The data with a fit's edges and, on axes where it saw only an excerpt, the first to suit."""
    space, gap = fit.cones.space, observations.gap
    observations = observations.with_edges(fit.cones.frames.edges)
    first = insert_hidden_frames(take_first_steps(observations, _RIM_CELLS // gap, 2))
    reach = space.find_reach(observations)

    def measure(view: Observations, axis: int) -> float:
        near = select_rim(first.with_edges(view.edges), axis, 2 * gap * reach[axis])
        replay = LightCones(near, space, gap).replay(fit.replay.table)
        return 0 if replay.right and not len(replay.wrong) else inf

    return observations.with_edges(choose_edges(observations, reach, measure, 1)[0])


def _list_aliases(rule: Rule, observations: Observations) -> Iterator[Rival]:
    """The rule and a shift of the frame, by so much that one gap takes it right around a ring."""
    if observations.scheme.bits or observations.states.outside is not None:
        return
    for axis, edge in enumerate(observations.edges):
        ring = int(np.lcm.reduce([run.cells.shape[-1 - axis] for run in observations.runs]))
        by = ring // gcd(ring, observations.gap)
        if edge == Edge("periodic") and by < min(ring, _FARTHEST_COPY + 1):
            facts = {"by": by, "axis": "xyz"[axis], "gap": observations.gap, "ring": ring}
            yield Rival(rule, remark("rival-shifted", **facts))


def make_undecided(
    observations: Observations, unfinished: int | None, budget: Budget
) -> Explanation:
    """The rule that changes nothing, marked as no answer.

    `unfinished` is the size of the smallest table that the budget kept from being ruled out.
    """
    space = build_case_space((SELF,), observations.states, observations.dims)
    assert space is not None
    fitted = space.fit_rule(np.arange(space.size), np.ones(space.size), budget)
    return Explanation(
        observations.wrap(),
        (fitted,),
        fitted.model_bits,
        observations.census.baseline_bits,
        fits=False,
        settled=False,
        doubts=(remark("no-rule-across-gaps", gap=observations.gap, unfinished=unfinished),),
    )

"""Other rules that fit all the data as well, yet differ on neighborhoods that it never showed."""

from collections.abc import Sequence

import numpy as np

from cadsl.discovery.conditions.linear import vary_weights
from cadsl.discovery.conditions.scoring import Conditions, Scorer
from cadsl.discovery.data.windows import tabulate
from cadsl.discovery.evidence.coverage import list_neighborhoods
from cadsl.discovery.explanation import Explanation, Rival
from cadsl.discovery.remarks import remark
from cadsl.discovery.synthesis.deterministic import write_deterministic_rule
from cadsl.discovery.synthesis.fitted_rule import FittedRule
from cadsl.model.expr import Count, Sum, walk

_MOST_RIVALS = 3
_MOST_TRIED = 6
"""Each contender costs a pass over all the data."""


def find_rivals(
    found: Explanation, finalists: Sequence[FittedRule], scorer: Scorer
) -> tuple[Rival, ...]:
    """Rivals among the search's other finalists, and among masks with one weight changed."""
    (fitted,) = found.rules
    rivals = []
    for conditions in _list_contenders(fitted, finalists, scorer)[:_MOST_TRIED]:
        known = next((other for other in finalists if other.conditions == conditions), None)
        if known is not None and not measure_disagreement(fitted, known):
            continue
        whole = tabulate(found.observations, conditions)
        if whole is not None and not whole.conflicts:
            other = write_deterministic_rule(whole, whole.counts.argmax(axis=1))
            if share := measure_disagreement(fitted, other):
                rivals.append(Rival(other.rule, remark("rival-exact", percent=100 * share)))
        if len(rivals) == _MOST_RIVALS:
            break
    return tuple(rivals)


def _list_contenders(
    fitted: FittedRule, finalists: Sequence[FittedRule], scorer: Scorer
) -> list[Conditions]:
    masks = [node.neighborhood for node in walk(fitted.conditions) if isinstance(node, Count | Sum)]
    is_listed = any(mask.shape == "cells" for mask in masks)
    nudged = vary_weights(fitted.conditions, scorer.cases) if is_listed else ()
    return [other.conditions for other in finalists] + [c for c in nudged if scorer(c).consistent]


def measure_disagreement(a: FittedRule, b: FittedRule) -> float:
    """The share of neighborhoods on which two deterministic rules differ."""
    examples = a.table.examples
    cases = list_neighborhoods(a.conditions + b.conditions, examples.states, examples.dims)
    return float(np.mean(a.predict(cases) != b.predict(cases)))

"""Whether an exact rule is elaborate only to fit a few cells, which it may do by luck."""

from collections.abc import Iterator
from math import log2

import numpy as np

from cadsl.discovery.budget import Budget
from cadsl.discovery.conditions.catalog import list_usual_conditions
from cadsl.discovery.data.sampling import sample_cases
from cadsl.discovery.data.windows import adapt_conditions, make_window, tabulate
from cadsl.discovery.explanation import Explanation
from cadsl.discovery.mdl import count_condition_bits, count_entropy_bits, count_error_bits
from cadsl.discovery.remarks import Check, remark
from cadsl.discovery.tables.cases import find_reach
from cadsl.discovery.tables.contingency import ContingencyTable, merge_tables

_LEAD_BITS = 5.0
"""The rule must be this much shorter than a simpler one with its exceptions listed: 32 to 1."""

_MANY_CASES = 2000
"""The size of a sample of neighborhoods. One that is not half filled holds about all there are."""


def check_support(found: Explanation, budget: Budget) -> Iterator[Check]:
    """An exact rule against each that lacks one of its conditions, or reads only the nearest cells.

    The search prefers any rule without conflicts, and in a wide window there are many to try.
    """
    if not found.fits or found.clean or found.allocation or found.observations.gap > 1:
        return
    if _outweighs_evidence(found, budget):
        yield Check("support", remark("not-shorter"))
        return
    simpler = [table for table in _list_simpler_tables(found) if table.conflicts]
    if best := min(simpler, key=_count_bits, default=None):
        is_weak = _count_bits(best) < found.rules[0].model_bits + _LEAD_BITS
        doubt = remark("few-exceptions", cells=round(best.conflicts))
        yield Check("support", doubt if is_weak else None)


def _outweighs_evidence(found: Explanation, budget: Budget) -> bool:
    """Whether a wide rule is longer than the outcomes of all the different neighborhoods it met.

    One small pattern that only moves or blinks says the same in every frame.
    """
    reach = max(find_reach(found.window))
    if reach <= 1:
        return False
    frames = found.observations
    cases = sample_cases(frames, make_window(frames, reach + 1), _MANY_CASES, budget.rng)
    evidence = count_entropy_bits(np.bincount(cases.outcomes))
    return 0 < len(cases) < _MANY_CASES / 2 and evidence < found.model_bits


def _list_simpler_tables(found: Explanation) -> Iterator[ContingencyTable]:
    observations, table = found.observations, found.rules[0].table
    if observations.scheme.list_fixed_conditions(observations.dims):
        return
    for spared in table.conditions:
        yield merge_tables([table], [it for it in table.conditions if it is not spared])
    if max(find_reach(found.window)) > 1:
        usual = list_usual_conditions(len(observations.states), observations.dims, 1)
        tables = (tabulate(observations, it) for it in adapt_conditions(usual, observations))
        yield from filter(None, tables)


def _count_bits(table: ContingencyTable) -> float:
    """The conditions, the commonest outcome of each row, and the cells that go against it."""
    states, dims = table.examples.states, table.examples.dims
    decision = count_entropy_bits(np.bincount(table.counts.argmax(axis=1))) + log2(len(table) + 1)
    exceptions = count_error_bits(table.conflicts, table.cases, states)
    return count_condition_bits(table.conditions, states, dims) + decision + exceptions

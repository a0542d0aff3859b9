"""Whether an explanation accounts for the cells that change, and what a Markov chain would do."""

from collections.abc import Iterator

import numpy as np

from cadsl.discovery.budget import Budget
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.data.windows import mark_readable, read_slab, split_spans, tabulate
from cadsl.discovery.explanation import Explanation
from cadsl.discovery.mdl import count_entropy_bits
from cadsl.discovery.remarks import Check, remark
from cadsl.discovery.schemes.synchronous import Synchronous
from cadsl.model.expr import SELF

_MANY_TARGETS, _STRIDE = 10_000_000, 17
"""With more cells, the Markov chain is fitted to columns this far apart: a prime, for stripes."""


def check_changes(found: Explanation, budget: Budget) -> Iterator[Check]:
    """Whether the rim of a crop holds most changes, and twice its share of them or more."""
    observations = _read_plainly(found.observations)
    if None not in observations.edges:
        return
    counts = np.zeros((2, 2), np.int64)
    for span in split_spans(observations):
        cases, known = read_slab(observations, span, (SELF,))
        changed = known & (cases.outcomes != cases.columns[SELF])
        rim = ~mark_readable(
            observations, span, tuple(c for c in found.window if c.plane == "state")
        )
        counts += [[np.count_nonzero(a & b) for b in (rim, True)] for a in (known, changed)]
    of_cells, of_changes = counts[:, 0] / np.maximum(counts[:, 1], 1)
    doubt = remark("changes-left-out", left=int(counts[1, 0]), changes=int(counts[1, 1]))
    yield Check("changes", doubt if of_changes > max(0.5, 2 * of_cells) else None)


def count_markov_bits(observations: Observations) -> float:
    """The bits of all targets under a Markov chain on each cell's own state."""
    census = observations.census
    columns = np.s_[:, :, :, :, :: _STRIDE if census.targets > _MANY_TARGETS else 1]
    some = observations.with_runs(run.crop(columns) for run in observations.runs)
    table = tabulate(_read_plainly(some), (SELF,))
    if table is None:
        return census.baseline_bits
    return count_entropy_bits(table.counts) * census.targets / table.cases


def _read_plainly(observations: Observations) -> Observations:
    return observations.with_scheme(Synchronous())

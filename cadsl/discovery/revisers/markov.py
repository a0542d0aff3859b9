"""A Markov chain on each cell's own state, which any rule on neighbors has to beat."""

from collections.abc import Iterator

from cadsl.discovery.budget import Budget
from cadsl.discovery.data.windows import tabulate
from cadsl.discovery.explanation import Explanation, Start
from cadsl.discovery.fitting.single_rule import fit_all_data
from cadsl.model.expr import SELF


def applies(start: Start, best: Explanation | None) -> bool:
    """Under the likeliest reading and the simplest scheme, unless a rule fits."""
    observations = start.observations
    is_open = observations.gap == 1 and not (best and best.is_convincing)
    return is_open and start.is_favored and start.has_signal and not observations.scheme.bits


def revise(start: Start, best: Explanation | None, budget: Budget) -> Iterator[Explanation]:
    """The chain of all the data."""
    table = tabulate(start.observations, (SELF,))
    if table is not None and table.conflicts and (found := fit_all_data(start.observations, table)):
        yield found

"""Whether the data gave the true rule occasion to show all that it reacts to."""

from cadsl.discovery.budget import Budget
from cadsl.discovery.data.sampling import sample_cases
from cadsl.discovery.data.windows import make_window
from cadsl.discovery.explanation import Explanation
from cadsl.discovery.remarks import Remark, remark
from cadsl.discovery.tables.cases import find_window
from cadsl.model.expr import SELF

_ENOUGH_COVERED, _CASES_PER_BIT, _LEAST_CASES = 0.9, 12, 512
"""Enough arrangements are nearly all that there are, or many for each bit of the rule."""


def doubt_variety(found: Explanation, budget: Budget) -> Remark | None:
    """A doubt if a rule that is exact, or exact but for noise, met few different neighborhoods."""
    observations, fitted = found.observations, found.rules[0]
    if not (found.fits or found.noise):
        return None
    is_alone = set(found.window) <= {SELF}
    if is_alone and not observations.census.baseline_bits:  # the run died in its first step
        return remark("no-neighbor")
    window = find_window([*make_window(observations, 1), *fitted.conditions], observations.dims)
    if found.allocation or (found.clean and not is_alone) or set(window) == set(fitted.conditions):
        return None
    possible = len(observations.states) ** len(window)
    enough = min(_ENOUGH_COVERED * possible, max(_LEAST_CASES, _CASES_PER_BIT * fitted.model_bits))
    shown = len(sample_cases(observations, window, 2 * round(enough), budget.rng))
    if shown >= enough:
        return None
    return (
        remark("no-neighbor")
        if is_alone
        else remark("arrangements", shown=shown, cells=len(window))
    )

"""The last checks on the best explanation, and the verdict that is read off them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from cadsl.discovery.budget import Budget, OutOfTime
from cadsl.discovery.checks.holdout import Holdout, score_held_out
from cadsl.discovery.checks.randomness import check_randomness
from cadsl.discovery.checks.variety import check_variety
from cadsl.discovery.explanation import Explanation
from cadsl.discovery.remarks import Check, Remark, remark

Verdict = Literal["exact", "noisy", "stochastic", "undecided", "no-rule"]

CHECKS: tuple[Callable[[Explanation, Budget], Check | None], ...] = (
    check_variety,
    check_randomness,
)
"""Tests too dear for every candidate. Each gives None for an explanation that it does not suit."""

_DISQUALIFYING = ("missed-rule", "unchecked")
"""The doubts that leave an explanation undecided, however short it is."""


@dataclass(frozen=True)
class Judgement:
    """A verdict, the checks behind it, every doubt, and how the rule does on steps held out."""

    verdict: Verdict
    checks: tuple[Check, ...] = ()
    doubts: tuple[Remark, ...] = ()
    holdout: Holdout | None = None


def judge(found: Explanation | None, is_complete: bool, budget: Budget) -> Judgement:
    """The verdict, given that a rule that fits also replays from its text."""
    if found is None:
        return Judgement("no-rule" if is_complete else "undecided")
    verdict, doubt = _classify(found, is_complete)
    if verdict == "no-rule":
        return Judgement(verdict)
    checks, holdout = list(found.checks), None
    try:
        if verdict != "undecided":
            checks += filter(None, (check(found, budget) for check in CHECKS))
    except OutOfTime:
        doubt = remark("unchecked")
    with suppress(OutOfTime):
        holdout = score_held_out(found)
    doubts = [*filter(None, [*(check.doubt for check in checks), *found.doubts, doubt])]
    if any(doubt.topic in _DISQUALIFYING for doubt in doubts):
        verdict = "undecided"
    return Judgement(verdict, tuple(checks), tuple(doubts), holdout)


def _classify(found: Explanation, is_complete: bool) -> tuple[Verdict, Remark | None]:
    if not is_complete and not (found.is_convincing or found.is_good_enough):
        return "undecided", remark("cut-short")
    if not found.settled:
        return "undecided", None
    if found.is_convincing:
        return "exact", None
    if found.bits >= found.observations.census.baseline_bits:
        return "no-rule", None
    if found.fits:
        return "undecided", remark("not-shorter")
    return "noisy" if found.noise and not found.is_random else "stochastic", None

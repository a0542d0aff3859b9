"""The last checks on the best explanations, and the verdict that is read off them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal
from weakref import WeakKeyDictionary

from cadsl.discovery.budget import Budget, OutOfTime
from cadsl.discovery.checks.allocation import check_allocation, doubt_schedule
from cadsl.discovery.checks.chance import check_chances
from cadsl.discovery.checks.changes import check_changes
from cadsl.discovery.checks.free_run import check_free_run
from cadsl.discovery.checks.misreading import check_misreading
from cadsl.discovery.checks.randomness import FEW_EXCEPTIONS, check_randomness, doubt_chance
from cadsl.discovery.checks.support import check_support
from cadsl.discovery.evidence.holdout import Holdout, score_held_out
from cadsl.discovery.evidence.variety import doubt_variety
from cadsl.discovery.explanation import Explanation
from cadsl.discovery.remarks import Check, Remark, remark

Verdict = Literal["exact", "noisy", "stochastic", "approximate", "undecided", "no-rule"]

Checker = Callable[[Explanation, Budget], Iterator[Check]]

CHECKS: tuple[Checker, ...] = (
    check_changes,
    check_support,
    check_allocation,
    check_misreading,
    check_free_run,
    check_chances,
    check_randomness,
)
"""Tests too dear for every candidate. Each yields nothing for an explanation it does not suit."""

LAYERED_CHECKS: tuple[Checker, ...] = (check_chances, check_free_run)
"""Those that need no trees."""

_UNSETTLING = (
    "few-exceptions", "missed-rule", "mixture-or-noise", "not-replayed", "not-shorter", "one-gap",
    "one-step", "unchecked", "unreplayable",
)  # fmt: skip
"""The doubts that leave an explanation undecided, however short it is."""

_REFUTING = ("misread-case", "no-true-frames", "slight-saving")
"""The doubts that show inferred frames to be false, and with them the bits that they saved."""

_PLAINLY_RANDOM = 0.1
"""With a smaller share of conflicts, the checks could miss a rule for the exceptions."""

_RESULTS = WeakKeyDictionary[Explanation, dict[Checker, list[Check]]]()
"""Each explanation is checked once, though revisers ask before the judge does."""


@dataclass(frozen=True)
class Judgement:
    """An explanation, its verdict and the checks behind that, and how it does on steps held out.

    `reservations` are the doubts that no failed check gave.
    """

    found: Explanation | None
    verdict: Verdict
    checks: tuple[Check, ...] = ()
    reservations: tuple[Remark, ...] = ()
    holdout: Holdout | None = None

    @property
    def doubts(self) -> tuple[Remark, ...]:
        """Every doubt, those of failed checks first."""
        return (*(check.doubt for check in self.checks if check.doubt), *self.reservations)

    @property
    def is_law(self) -> bool:
        """Whether the verdict claims that the explanation could have made the data."""
        return self.verdict in ("exact", "noisy", "stochastic")

    def add(self, *results: Check | Remark | None) -> "Judgement":
        """The judgement with more checks and doubts, and the verdict lowered as they demand."""
        checks = (*self.checks, *(it for it in results if isinstance(it, Check)))
        reservations = (*self.reservations, *(it for it in results if isinstance(it, Remark)))
        added = replace(self, checks=checks, reservations=reservations)
        if self.verdict == "undecided" or any(it.topic in _UNSETTLING for it in added.doubts):
            return replace(added, verdict="undecided")
        return added if all(it.passed for it in checks) else replace(added, verdict="approximate")


def judge(explanations: Sequence[Explanation], is_complete: bool, budget: Budget) -> Judgement:
    """The verdict on the best explanation, given that a rule that fits also replays from its text.

    The best tree and the layered ones contend, and a law among them beats a model. If the winner's
    misreadings are refuted, the best that takes the frames as they stand has its place.
    """
    if not explanations:
        return Judgement(None, "no-rule" if is_complete else "undecided")
    tree = next((it for it in explanations if it.has_trees), None)
    judgements = []
    for found in (it for it in explanations if it is tree or not it.has_trees):
        judgements.append(_judge_one(found, is_complete, budget))
        if judgements[-1].is_law:
            return judgements[-1]
    first = judgements[0]
    plain = next((it for it in explanations if not it.noise and not it.fits), None)
    if plain and any(doubt.topic in _REFUTING for doubt in first.doubts):
        return _judge_one(plain, is_complete, budget)
    return first


def is_plainly_random(found: Explanation | None) -> bool:
    """Whether one stochastic rule on the frames as they stand leaves much to chance."""
    if (
        found is None
        or not (found.has_trees and found.is_random)
        or found.clean
        or found.allocation
    ):
        return False
    table = found.rules[0].table
    return table.conflicts >= max(FEW_EXCEPTIONS, _PLAINLY_RANDOM * table.cases)


def passes_for_chance(found: Explanation | None, budget: Budget) -> bool:
    """Whether a plainly random rule passes every check, which leaves a search nothing to go on."""
    if found is None or not is_plainly_random(found):
        return False
    return all(it.passed for check in CHECKS for it in _run_check(check, found, budget))


def misses_rule(found: Explanation, budget: Budget) -> bool:
    """Whether equal neighborhoods agree so often that a stochastic tree must be missing a rule."""
    checks = _run_check(check_randomness, found, budget)
    return any(it.doubt and it.doubt.topic == "missed-rule" for it in checks)


def _run_check(check: Checker, found: Explanation, budget: Budget) -> list[Check]:
    results = _RESULTS.setdefault(found, {})
    if check not in results:
        results[check] = list(check(found, budget))
    return results[check]


def is_law(found: Explanation, budget: Budget) -> bool:
    """Whether an explanation would be called exact, noisy or stochastic."""
    return run_checks(found, budget).is_law


def _judge_one(found: Explanation, is_complete: bool, budget: Budget) -> Judgement:
    judgement = run_checks(found, budget, is_complete)
    if judgement.found and found.has_trees:
        with suppress(OutOfTime):
            judgement = replace(judgement, holdout=score_held_out(found))
    return judgement


def run_checks(found: Explanation, budget: Budget, is_complete: bool = True) -> Judgement:
    """The verdict on one explanation, by as many checks as there is time for."""
    verdict, doubt = _classify(found, is_complete)
    if verdict == "no-rule":
        return Judgement(None, verdict)
    judgement = Judgement(found, verdict).add(*found.checks, *found.doubts, doubt)
    try:
        if verdict != "undecided":
            variety = doubt_variety(found, budget) if found.has_trees else None
            judgement = judgement.add(variety, doubt_chance(found))
            for check in CHECKS if found.has_trees else LAYERED_CHECKS:
                judgement = judgement.add(*_run_check(check, found, budget))
            if judgement.verdict != "approximate":
                judgement = judgement.add(doubt_schedule(found))
    except OutOfTime:
        if judgement.verdict != "approximate":
            judgement = judgement.add(remark("unchecked"))
    return judgement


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
    observations = found.observations
    if observations.gap > 1 and observations.has_single_steps:
        return "undecided", remark("one-gap")
    return "noisy" if found.noise and not found.is_random else "stochastic", None

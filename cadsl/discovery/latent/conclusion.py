"""Running an inference to its end, and stating it as an explanation with its doubts."""

from dataclasses import replace
from math import sqrt

import numpy as np

from cadsl.discovery.budget import Budget
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.data.windows import count_resting, tabulate
from cadsl.discovery.explanation import Explanation, Rival
from cadsl.discovery.latent.confusion import list_misreadings
from cadsl.discovery.latent.denoising import denoise
from cadsl.discovery.latent.em import Inference
from cadsl.discovery.mdl import count_entropy_bits, count_error_bits, count_probability_bits
from cadsl.discovery.remarks import Check, remark
from cadsl.discovery.synthesis.fitted_rule import FittedRule

SHARP = 0.02
"""The randomness of a table that is well on its way to being deterministic."""

_LEARNING_SWEEPS, _HARDENINGS = 50, 8
"""The most rounds of EM, and of settling on outcomes. Fits that converge need about half."""

_SOME_BITS, _ENOUGH_BITS = 6.0, 30.0
"""Evidence for a case's outcome, below which the case counts as never seen, or as in doubt.

Belief propagation counts evidence again around each short loop, hence the size.
"""

_STRAY_SHARE, _SLACK_BITS = 0.004, 0.1
"""For each cell guessed: the contradictions, and the error in bits, that those loops may leave."""

_EXCEPTIONS = 2.5
_UNEVEN = 6.0
"""The contradictions in one case, and the standard errors of bunching, that fail a check."""

_MOST_RIVALS = 3
"""The doubtful cases whose other outcome is written out, each at the cost of a whole rule."""


def conclude(inference: Inference, observations: Observations, budget: Budget) -> Explanation:
    """The best deterministic rule or, if that leaves something over, a shorter random one.

    The inference may be on an excerpt of the observations.
    """
    learn(inference, until=SHARP)
    was_sharp = inference.randomness < SHARP
    table, soft_bits = inference.table, inference.bits + inference.count_table_bits()
    random = None if was_sharp else _write_stochastic(inference, observations, budget)
    _harden(inference)
    certain, hard_bits = _write_deterministic(inference, observations, budget), inference.bits
    if was_sharp and not (certain.noise or certain.fits or observations.has_holes):
        inference.expect_rare_errors()
        inference.settle(_HARDENINGS)
        _harden(inference)
        certain, hard_bits = _write_deterministic(inference, observations, budget), inference.bits
    if was_sharp and (certain.failed or hard_bits > soft_bits + estimate_slack(inference)):
        inference.set_table(table)
        learn(inference, until=0)
        random, soft_bits = _write_stochastic(inference, observations, budget), inference.bits
    if (
        random
        and soft_bits + random.model_bits + estimate_slack(inference)
        < hard_bits + certain.model_bits
    ):
        return random
    return certain


def estimate_slack(inference: Inference) -> float:
    """The bits by which Bethe's approximation may flatter a table that is not quite certain."""
    return _SLACK_BITS * inference.guesses


def _estimate_strays(inference: Inference) -> float:
    """How many contradictions the inference itself may have made up."""
    return _STRAY_SHARE * inference.guesses


def learn(inference: Inference, until: float) -> None:
    """Fit the table until its randomness falls so low, or three sweeps in a row save nothing."""
    idle = 0
    for sweep in range(_LEARNING_SWEEPS):
        idle = idle + 1 if abs(inference.sweep()) < 1e-4 else 0
        if sweep >= 2:
            inference.fit_table()
            if idle >= 3 or inference.randomness < until:
                return


def _harden(inference: Inference) -> None:
    """Settle on an outcome for each case.

    Cases of little evidence stay soft, lest a guess bend the frames into agreeing with it.
    """
    for _ in range(_HARDENINGS):
        preferences = inference.compute_preferences()
        inference.set_table(np.exp2((preferences - preferences.max(axis=1, keepdims=True)) / 2))
        if inference.settle(3):
            return


def _write_deterministic(
    inference: Inference, observations: Observations, budget: Budget
) -> Explanation:
    preferences, counts = inference.compute_preferences(), inference.count_expected(inference.table)
    seconds, outcomes = np.argsort(preferences, axis=1)[:, -2:].T
    margins = np.diff(np.sort(preferences, axis=1))[:, -1]
    support = np.maximum(counts.sum(axis=1), 1) * (margins > _SOME_BITS)
    shaky = margins < _ENOUGH_BITS

    def fit_rules(outcomes: np.ndarray) -> list[FittedRule]:
        each = (np.split(array, inference.rules) for array in (outcomes, support, shaky))
        return [inference.space.fit_rule(a, b, budget, c) for a, b, c in zip(*each, strict=True)]

    found = _build_explanation(fit_rules(outcomes), inference, observations)
    rivals = []
    if inference.rules == 1 and found.rules[0].shaky_rows:
        weak = [case for case in np.argsort(margins) if support[case] and shaky[case]]
        for case in weak[:_MOST_RIVALS]:
            (other,) = fit_rules(np.where(np.arange(len(outcomes)) == case, seconds, outcomes))
            rivals.append(Rival(other.rule, remark("rival-one-case")))
    found = replace(found, checks=_check_residuals(inference), rivals=tuple(rivals))
    fits = not (found.noise or found.failed) and inference.rules == 1
    fits = fits and _holds(found.rules[0], observations)
    return replace(found, fits=fits, settled=fits or found.noise > 0)


def _check_residuals(inference: Inference) -> tuple[Check, ...]:
    """Whether a deterministic table and even noise are the whole story.

    Contradictions that the inference makes up are spread over the cases; an exception's are not.
    """
    counts = inference.count_expected(inference.table)[inference.table.max(axis=1) > 0.999]
    by_case = counts.sum(axis=1) - counts.max(axis=1)
    against, in_one = float(by_case.sum()), by_case.max(initial=0)
    has_exceptions = against > 0.5 + _estimate_strays(inference)
    has_exceptions |= in_one > max(_EXCEPTIONS, 0.75 * against, _estimate_strays(inference) / 2)
    is_uneven = inference.measure_unevenness() > _UNEVEN
    return (
        Check("exceptions", remark("exceptions", cells=against) if has_exceptions else None),
        Check("even noise", remark("bunched") if is_uneven else None),
    )


def _holds(fitted: FittedRule, observations: Observations) -> bool:
    """Whether no complete case of all the data goes against a rule."""
    if count_resting(observations)[1]:
        return False
    whole = tabulate(observations, fitted.conditions)
    if whole is None:
        return True
    agrees = fitted.predict(whole.examples) == whole.counts.argmax(axis=1)
    return not whole.conflicts and bool(agrees.all())


def _write_stochastic(
    inference: Inference, observations: Observations, budget: Budget
) -> Explanation | None:
    """The table as it stands, if it is stochastic. One step cannot tell those from misreadings."""
    counts = np.split(np.rint(inference.count_effective()).astype(int), inference.rules)
    is_random = any((np.count_nonzero(each, axis=1) > 1).any() for each in counts)
    is_random &= inference.randomness * len(inference.graph.outputs) > 6 * _estimate_strays(
        inference
    )
    if not is_random or all(run.steps < 2 for run in observations.runs):
        return None
    may_skip = observations.scheme.allows_skipping and inference.rules == 1
    rules = [inference.space.fit_counts(each, budget, may_skip) for each in counts]
    found = _build_explanation(rules, inference, observations)
    return replace(found, doubts=(remark("inferred-chances"),))


def _build_explanation(
    rules: list[FittedRule], inference: Inference, observations: Observations
) -> Explanation:
    """Rules with the noise and the bits that an inference found for them."""
    frames, space = inference.observations, inference.space
    noise = inference.noise * (inference.misreadings > 0.5 + _estimate_strays(inference) / 20)
    read, notes = frames.census.targets, []
    confusion = inference.confusion if noise else None
    if confusion is not None:
        noise = inference.misreadings / sum(run.frequencies.sum().item() for run in frames.runs)
        rates = list_misreadings(confusion, observations.states.values)
        notes.append(remark("misread-by-state", rates=rates))
    if noise:
        error = 2 * sqrt(noise * (1 - noise) / read)
        notes.append(remark("noise-rate", rate=noise, error=error))
    bits = max(inference.bits, 0)
    if read < observations.census.targets:
        notes.append(remark("excerpt", cells=read))
        bits = _extrapolate_bits(inference, observations, any(fitted.is_random for fitted in rules))
    return Explanation(
        observations,
        tuple(rules),
        model_bits=sum(fitted.model_bits for fitted in rules)
        + (count_probability_bits(read) if noise else 0),
        data_bits=bits,
        fits=False,
        noise=noise,
        confusion=confusion,
        clean=lambda part=observations: denoise(part, space, space.tabulate_rule(rules[0]), noise),
        notes=tuple(notes),
    )


def _extrapolate_bits(inference: Inference, observations: Observations, is_random: bool) -> float:
    """The bits of all the data, if inference saves the same share of them as on its excerpt.

    The excerpt pays for its cut edges, which the whole has not. So where there is little to save,
    a deterministic rule is still held to cost no more than the frames as they stand.
    """

    def measure_rate(frames: Observations) -> float:
        counted = tabulate(frames, inference.space.conditions)
        if counted is None:
            return 1e-9
        resting, changed = count_resting(frames)
        bits = count_entropy_bits(counted.counts) + count_error_bits(
            changed, resting, len(frames.states)
        )
        return bits / (counted.cases + resting) + 1e-9

    part, whole = measure_rate(inference.observations), measure_rate(observations)
    share = max(inference.bits, 0) / inference.observations.census.targets / max(part, 1e-3)
    return observations.census.targets * whole * (share if is_random else min(share, 1))

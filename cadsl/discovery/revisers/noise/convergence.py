"""Running an inference to its end, and stating it as an explanation with its doubts."""

from collections.abc import Iterator
from dataclasses import replace
from math import sqrt

import numpy as np

from cadsl.discovery.budget import Search
from cadsl.discovery.data.contingency import tabulate
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.explanation import Explanation, FittedRule, Rival
from cadsl.discovery.latent.denoising import denoise
from cadsl.discovery.latent.em import Inference
from cadsl.discovery.mdl import count_entropy_bits, count_probability_bits

SHARP = 0.02
"""The randomness of a table that is well on its way to being deterministic."""

_LEARNING_SWEEPS = 50
_HARDENINGS = 8

_SOME_BITS, _ENOUGH_BITS = 6.0, 30.0
"""Evidence for a case's outcome, below which the case counts as never seen, or as in doubt.

Belief propagation hears its own echo around short loops and overstates evidence, hence the size.
"""

_STRAY_SHARE, _SLACK_BITS = 0.004, 0.1
"""For each cell guessed: the contradictions, and the error in bits, that the echo may leave."""

_EXCEPTIONS = 2.5
_UNEVEN = 6.0
_MOST_RIVALS = 3


def conclude(inference: Inference, observations: Observations, search: Search) -> Explanation:
    """The best deterministic rule or, if that leaves something over, a shorter random one.

    The inference may be on an excerpt of the observations.
    """
    learn(inference, search, until=SHARP)
    was_sharp = inference.randomness < SHARP
    table, soft_bits = inference.table, inference.bits + inference.table_bits()
    random = None if was_sharp else _write_stochastic(inference, observations, search)
    _harden(inference, search)
    certain, hard_bits = _write_deterministic(inference, observations, search), inference.bits
    if was_sharp and (certain.doubts or hard_bits > soft_bits + estimate_slack(inference)):
        inference.set_table(table)
        learn(inference, search, until=0)
        random, soft_bits = _write_stochastic(inference, observations, search), inference.bits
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


def learn(inference: Inference, search: Search, until: float) -> None:
    """Fit the table until its randomness falls so low, or three sweeps in a row save nothing."""
    idle = 0
    for sweep in range(_LEARNING_SWEEPS):
        search.tick()
        idle = idle + 1 if abs(inference.sweep()) < 1e-4 else 0
        if sweep >= 2:
            inference.fit_table()
            if idle >= 3 or inference.randomness < until:
                return


def _harden(inference: Inference, search: Search) -> None:
    """Settle on an outcome for each case.

    Cases of little evidence stay soft, lest a guess bend the frames into agreeing with it.
    """
    for _ in range(_HARDENINGS):
        search.tick()
        preferences = inference.preferences()
        inference.set_table(np.exp2((preferences - preferences.max(axis=1, keepdims=True)) / 2))
        if inference.settle(3):
            return


def _write_deterministic(
    inference: Inference, observations: Observations, search: Search
) -> Explanation:
    preferences, counts = inference.preferences(), inference.counts(inference.table)
    seconds, outcomes = np.argsort(preferences, axis=1)[:, -2:].T
    margins = np.diff(np.sort(preferences, axis=1))[:, -1]
    support = np.maximum(counts.sum(axis=1), 1) * (margins > _SOME_BITS)
    shaky = margins < _ENOUGH_BITS

    def laws(outcomes: np.ndarray) -> list[FittedRule]:
        each = (np.split(array, inference.rules) for array in (outcomes, support, shaky))
        return [inference.layout.law(a, b, search, c) for a, b, c in zip(*each, strict=True)]

    found = _build_explanation(laws(outcomes), inference, observations)
    rivals = []
    if inference.rules == 1 and found.laws[0].shaky_rows:
        weak = [case for case in np.argsort(margins) if support[case] and shaky[case]]
        for case in weak[:_MOST_RIVALS]:
            (other,) = laws(np.where(np.arange(len(outcomes)) == case, seconds, outcomes))
            rivals.append(Rival(other.rule, "differs in one case of little evidence"))
    doubts = tuple(_find_misfits(inference))
    fits = not (found.noise or doubts) and inference.rules == 1
    fits = fits and _holds(found.laws[0], observations)
    return replace(
        found, fits=fits, settled=fits or found.noise > 0, doubts=doubts, rivals=tuple(rivals)
    )


def _find_misfits(inference: Inference) -> Iterator[str]:
    """Signs that a deterministic table and even noise are not the whole story.

    Contradictions that the inference makes up are spread over the cases; an exception's are not.
    """
    counts = inference.counts(inference.table)[inference.table.max(axis=1) > 0.999]
    by_case = counts.sum(axis=1) - counts.max(axis=1)
    against, in_one = float(by_case.sum()), by_case.max(initial=0)
    if against > 0.5 + _estimate_strays(inference) or in_one > max(_EXCEPTIONS, 0.75 * against):
        yield (
            f"About {against:.0f} cells changed against the rule in a way that misreading does "
            "not explain, so the rule may have exceptions."
        )
    if inference.unevenness() > _UNEVEN:
        yield (
            "The cells taken to be misread bunch up in some places or frames. Either the noise is "
            "uneven, or the rule is wrong there."
        )


def _holds(law: FittedRule, observations: Observations) -> bool:
    """Whether no complete case of all the data goes against a law."""
    whole = tabulate(observations, law.conditions)
    if whole is None:
        return True
    agrees = law.predicted(whole.examples) == whole.counts.argmax(axis=1)
    return not whole.conflicts and bool(agrees.all())


def _write_stochastic(
    inference: Inference, observations: Observations, search: Search
) -> Explanation | None:
    """The table as it stands, if it draws lots. One step cannot tell those from misreadings."""
    counts = np.split(np.rint(inference.effective_counts()).astype(int), inference.rules)
    is_random = any((np.count_nonzero(each, axis=1) > 1).any() for each in counts)
    is_random &= inference.randomness * len(inference.wiring.outputs) > 6 * _estimate_strays(
        inference
    )
    if not is_random or all(run.steps < 2 for run in observations.runs):
        return None
    laws = [inference.layout.counted_law(each, search) for each in counts]
    doubt = (
        "The probabilities were fitted to inferred frames, so their intervals are approximate. "
        "A deterministic rule on conditions that were not found could look the same."
    )
    return replace(_build_explanation(laws, inference, observations), doubts=(doubt,))


def _build_explanation(
    laws: list[FittedRule], inference: Inference, observations: Observations
) -> Explanation:
    """Laws with the noise and the bits that an inference found for them."""
    frames, layout = inference.observations, inference.layout
    noise = inference.noise * (inference.misreadings > 0.5 + _estimate_strays(inference) / 20)
    read = frames.census.targets
    notes = []
    if noise:
        error = 2 * sqrt(noise * (1 - noise) / read)
        notes.append(f"Cells were misread at a rate of {noise:.3g} ± {error:.1g}.")
    bits = max(inference.bits, 0)
    if read < observations.census.targets:
        notes.append(f"The rule was inferred from an excerpt of {read:,} cells.")
        bits = _extrapolate_bits(inference, observations, any(law.is_random for law in laws))
    return Explanation(
        observations,
        tuple(laws),
        model_bits=sum(law.model_bits for law in laws)
        + (count_probability_bits(read) if noise else 0),
        data_bits=bits,
        fits=False,
        noise=noise,
        cleaned=lambda: denoise(observations, layout, layout.table_of(laws[0]), noise),
        notes=tuple(notes),
    )


def _extrapolate_bits(inference: Inference, observations: Observations, is_random: bool) -> float:
    """The bits of all the data, if inference saves the same share of them as on its excerpt.

    The excerpt pays for its cut edges, which the whole has not. So where there is little to save,
    a deterministic rule is still held to cost no more than the frames at face value.
    """

    def face_value(frames: Observations) -> float:
        counted = tabulate(frames, inference.layout.conditions)
        return (
            1e-9 if counted is None else count_entropy_bits(counted.counts) / counted.cases + 1e-9
        )

    part, whole = face_value(inference.observations), face_value(observations)
    share = max(inference.bits, 0) / inference.observations.census.targets / max(part, 1e-3)
    return observations.census.targets * whole * (share if is_random else min(share, 1))

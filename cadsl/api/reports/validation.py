"""A stochastic rule's skill as a forecast, in lines to read."""

from collections.abc import Iterator, Sequence
from math import isnan

from cadsl.model.states import States
from cadsl.scoring.score import Score
from cadsl.scoring.validation import Validation

_MOST_STATES_SHOWN = 12
"""A wider confusion matrix would not fit a terminal. The JSON always has it."""


def state_skill(found: Validation, score: Score) -> str:
    """The headline: whether the rule is of use, and why it cannot be the data's own."""
    has_skill = found.has_skill
    skill = f"forecasts {'better' if has_skill else 'no better'} than a Markov chain"
    if has_skill and not found.saves_bits:
        skill = "places change better than a Markov chain"
    if score.passed:
        return skill if has_skill else f"expects the right amount of change, but {skill}"
    amount = "much" if score.expected_changes > score.changes else "little"
    if score.rules_out_outcomes:
        fault = "gives some outcomes no chance"
    elif score.is_calibrated:
        fault = "its chances are out, though they add up to the right amount of change"
    else:
        fault = f"expects too {amount} change"
    return f"{skill}, {'but' if has_skill else 'and'} {fault}"


def format_validation(found: Validation, states: States) -> Iterator[str]:
    """The measures beside the baselines, the confusion matrix, and the calibration."""
    measures = [
        ("bits a cell", found.bits, ".4f"),
        ("figure of merit", found.figure_of_merit, ".3f"),
        ("AUC of change", found.auc, ".3f"),
        ("quantity disagreement", found.quantity_disagreement, ".2%"),
        ("allocation disagreement", found.allocation_disagreement, ".2%"),
    ]
    rows = [
        [name, *("-" if isnan(value) else format(value, form) for value in values.values())]
        for name, values, form in measures
    ]
    yield from _align_columns([["", "rule", "Markov chain", "persistence"], *rows])
    merit = found.merit
    yield (
        f"hits {merit.hits:,}, misses {merit.misses:,}, wrong hits {merit.wrong_hits:,}, "
        f"false alarms {merit.false_alarms:,}"
    )
    yield "both baselines are fitted to these very frames"
    if len(states) <= _MOST_STATES_SHOWN:
        names = [states.name(value) for value in states.values]
        rows = [
            [f"forecast {name}", *(f"{count:,}" for count in counts)]
            for name, counts in zip(names, found.confusion, strict=True)
        ]
        yield ""
        yield from _align_columns([["observed", *names], *rows])
    rows = [
        [
            f"{one.low * 100:g} to {one.high * 100:g}%",
            *(f"{count:,.0f}" for count in (one.cells, one.expected, one.observed)),
        ]
        for one in found.calibration
    ]
    yield ""
    yield from _align_columns([["chance of change", "cells", "expected", "changed"], *rows])
    yield ""


def _align_columns(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *figures in rows:
        yield "  ".join([name.ljust(first), *map(str.rjust, figures, widths)])

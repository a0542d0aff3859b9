"""Every sentence of a discovery's report: its headline, and its doubts, notes and rivals."""

from collections.abc import Callable, Sequence
from typing import Any

from cadsl.api.discovery.recording import word_misreadings
from cadsl.discovery.checks.verdict import Verdict
from cadsl.discovery.remarks import Check, Remark, Topic

ONE_FRAME = "give two frames or more: an array with time first, or several images, or a GIF"
NO_RULE = "nothing that was tried foretells a cell better than its frame's own state frequencies"

_PLACES_NAMED = 12


def _word_edges(axes: list[str], taken: str, others: tuple[str, ...]) -> str:
    along = " and ".join(axes)
    return (
        f"The edges along {along} are taken as {taken}, but {', '.join(others)} would fit too. "
        + ("A run that is busy at the edges would tell.")
    )


def _word_undetermined(places: list[list[int]], sites: int, axes: list[str], is_map: bool) -> str:
    shown = ", ".join(str(tuple(p) if p[1:] else p[0]) for p in places[:_PLACES_NAMED])
    return (
        f"The data does not determine the rule at {len(places):,} of {sites:,} places, where it "
        f"follows {'those around' if is_map else 'the expression'}: {', '.join(axes)} = {shown}"
        + (", …" if places[_PLACES_NAMED:] else ".")
    )


def _word_no_rule_across_gaps(gap: int, unfinished: int | None) -> str:
    size = f"of fewer than {unfinished} cases" if unfinished else "that the data could pin down"
    return (
        f"No rule was found that crosses gaps of {gap} steps, so the one given changes nothing. "
        f"On the usual neighborhoods, no table {size} fits every cell."
    )


def _word_unseen(count: int) -> str:
    cases = "1 case" if count == 1 else f"{count:,} cases"
    return f"The data never showed {cases}; the rule assumes the simplest outcomes there. " + (
        "--probe writes a start that would settle it."
    )


def _word_uneven_steps(step: int, size: int, **counts: Any) -> str:
    when = f"step {step}" if size == 1 else f"steps {step} to {step + size - 1}"
    return (
        f"The chances vary in time: in {when}, {_COUNTS.format(**counts)}. Runs from other starts "
        "would tell a clock from a feedback."
    )


def _word_uneven_places(place: list[int], size: int, **counts: Any) -> str:
    where = f"{tuple(place) if place[1:] else place[0]}"
    where = f"at {where}" if size == 1 else f"in the block {size} cells wide from {where}"
    return (
        f"The chances vary over the grid: {where}, {_COUNTS.format(**counts)}. A map of what "
        "differs between places would settle it."
    )


def _word_offset(sentence: str) -> Callable[..., str]:
    return lambda cell, **facts: sentence.format(cell=", ".join(map(str, cell)), **facts)


_COUNTS = "{seen:,.0f} cells of one kind {event}, where the rule expects {expected:,.1f}"
_WIDER = " More frames, or a larger --radius, might give its part in the rule."
_SEARCHED = "the usual neighborhoods with tables of up to {cases} cases"

SENTENCES: dict[Topic, str | Callable[..., str]] = {
    "arrangements": "The data shows only about {shown:,} different arrangements of the {cells} "
    "cells nearby; the rule is assumed to treat the others by the same conditions. A run from a "
    "random start would tell.",
    "assumed-cases": "The data says little or nothing of {count:,} of the kinds of neighborhood "
    "that were told apart; the rule is assumed to treat them by the same conditions. A run from a "
    "random start would tell.",
    "bunched": "The cells taken to be misread bunch up in some places or frames. Either the noise "
    "is uneven, or the rule is wrong there.",
    "changes-left-out": "{left:,} of the {changes:,} changes are in the outermost cells, which "
    "the rule leaves unexplained. Frames with a wider margin would settle it.",
    "crop": "No edge fits the outermost cells, so the frames look like a crop of a larger grid. "
    "Those cells are left unexplained, and the spec's edges are a stand-in.",
    "cut-short": "The search was cut short; this is the best rule so far.",
    "edges": _word_edges,
    "exceptions": "About {cells:.0f} cells changed against the rule in a way that misreading does "
    "not explain, so the rule may have exceptions.",
    "excerpt": "The rule was inferred from an excerpt of {cells:,} cells.",
    "far-cell": _word_offset("The rule's errors depend on cell({cell})." + _WIDER),
    "few-cases": "In {cases:,} cells, a rule that reads more neighbors would pass for chance. More "
    "data would tell.",
    "free-run": "By step {step} of free runs from the first frame, {expected:.3g}% of cells "
    "{what}, against {seen:.3g}% in the data.",
    "gaps-with-noise": "With both gaps and noise, other rules that fit as well are not sought.",
    "held-out": "Held out: fitted without the last {cells:,} cells, the clauses get {percent:g}% "
    "of them right{cost}.",
    "inferred-chances": "The probabilities were fitted to inferred frames, so their intervals are "
    "approximate. Frames without misread cells would settle them.",
    "joint-changes": _word_offset(
        "Cells do not change independently: given what cell({cell}) did in the same step, "
        + _COUNTS
        + ". Things may move, or frames may be several updates apart; closer frames would tell."
    ),
    "length": "Length: {rule:,.0f} bits for the rule and {data:,.0f} for what it leaves open, "
    "against {markov:,.0f} for a Markov chain on each cell's own state, and {baseline:,.0f} with "
    "no rule.",
    "little-evidence": "There is little evidence for: {cases}.",
    "looks-back": "The rule reads the frame before, so a run starts from two.",
    "lost-count": "The data always has {count:,} cells in state {state}, but free runs end with "
    "{low:,} to {high:,}. Something moves that the rule creates and destroys.",
    "misread-case": "Some cells in state {state} go against the rule {percent:.2g}% of the time, "
    "too seldom for {claimed:.3g}% of cells to be misread.",
    "misread-step": "At step {step}, {percent:.2g}% of cells go against the rule, which misreading "
    "{claimed:.3g}% of cells does not give.",
    "missed-rule": "Equal neighborhoods of radius {radius} lead to the same state far more often "
    "than these chances allow, so there is a rule that the search has not found.",
    "mixture-or-noise": "Misread cells, or conditions that were not found, could look like these "
    "rules. A longer run would tell.",
    "no-neighbor": "No neighbor matters in these frames, though some might in a run from "
    "another start.",
    "no-rule-across-gaps": _word_no_rule_across_gaps,
    "no-step-seen": "No two frames in a row were seen, so other rules may fit as well. To have "
    "them sought, leave out the hidden frames and give --gap.",
    "no-true-frames": "No true frames were found that follow the rule: the likeliest break it at "
    "{percent:.2g}% of cells.",
    "noise-rate": "Cells were misread at a rate of {rate:.3g} ± {error:.1g}.",
    "not-cleaned": "The time ran out before the frames were cleaned, so they were not written.",
    "not-replayed": "Replayed from its text, the rule gets {wrong:,} cells wrong.",
    "not-shorter": "The rule fits, but is not much shorter than the data. More data would tell.",
    "misread-by-state": word_misreadings,
    "offset-rows": "The cells are hexagons in offset rows, with the {rows} rows half a cell to the "
    "right. The spec's two rules are one rule, written for the even and for the odd rows.",
    "one-gap": "Across a single gap, misread cells cannot be told from a wrong rule. A third frame "
    "would tell.",
    "replayed-turns": "The rules take turns, first at step {step}, in no order that repeats, so "
    "the schedule only replays these frames. A run from another start would show what sets it.",
    "rival-exact": "fits every cell too, and differs on {percent:.2g}% of neighborhoods",
    "rival-hidden-frames": "fits as well, by way of other frames in between",
    "rival-one-case": "differs in one case of little evidence",
    "rival-shifted": "a copy shifted by {by} cells along {axis}, or by any multiple: {gap} such "
    "steps go right around the ring of {ring}",
    "rivals": "Other rules fit the data as well; see the rivals.",
    "shifted-blocks": "This is a Margolus rule whose first blocks begin at {corner}. Frames that "
    "start with blocks at the origin would give it as one block rule.",
    "tables-unfinished": f"The search of {_SEARCHED} was cut short; more rules may fit.",
    "telling-cell": _word_offset("Given the state of cell({cell}), " + _COUNTS + "." + _WIDER),
    "telling-count": "Given the count of state {state} within radius {radius}, "
    + _COUNTS
    + "."
    + _WIDER,
    "telling-parity": "Odd and even rows, columns or steps behave differently: " + _COUNTS + ".",
    "telling-past": "The past matters: given frame t - {steps}, "
    + _COUNTS
    + ". A record of the hidden states would settle it.",
    "unanimous": "Equal neighborhoods of radius {radius} have different outcomes in {seen:,} "
    "cases, where these chances give {expected:,.0f}. More frames might give a sharper rule.",
    "unchecked": "The time ran out before the rule was checked against all the data.",
    "undetermined": _word_undetermined,
    "uneven-cases": "A clause's chances do not suit all its cases: " + _COUNTS + ".",
    "uneven-places": _word_uneven_places,
    "uneven-steps": _word_uneven_steps,
    "unlike-misreading": "Misreading the inferred frames afresh does not give data like this.",
    "unreplayable": "The rule fits every whole case, but its text cannot be replayed on these "
    "frames, since updates wait for cells that were not seen. Frames of the whole grid would "
    "settle it.",
    "unique": f"In the cases met, the rule is unique among {_SEARCHED}.",
    "unseen-cases": _word_unseen,
    "unused-cells": "The cells within radius {radius} tell more than this rule makes of them: in "
    "one arrangement, " + _COUNTS + ". More frames might give a sharper rule.",
    "wide-window": "Misread cells would look the same, and are not tested for so many neighbors.",
}


PASSED = {
    "cases": "Errors fall on the cases as claimed.",
    "changes": "The cells left out hold no more than their share of the changes.",
    "even noise": "The cells taken to be misread are spread evenly.",
    "exceptions": "No case has exceptions that misreading does not explain.",
    "free run": "Free runs keep the data's counts, densities, clustering and rate of change.",
    "independence": "Neighbors change independently of one another.",
    "memory": "The three frames before tell nothing more.",
    "need for a mixture": "One rule with a few misread cells would not do.",
    "places": "Errors fall over the grid as claimed.",
    "randomness": "Equal neighborhoods have different outcomes as often as claimed.",
    "replay": "Read back from its text, the rule gives every cell that it can be tried on.",
    "schedule": "The rules take turns in a cycle that is seen three times or more.",
    "steps": "Errors fall over the steps as claimed.",
    "true frames": "The inferred frames follow the rule, and look like the data when misread.",
    "wider look": "Errors follow no single cell at any distance, nor counts and patterns nearby.",
}
"""What it means to pass each check."""


def word_check(check: Check) -> str:
    """What a check found."""
    return word(check.doubt) if check.doubt else PASSED[check.name]


def word(remark: Remark) -> str:
    """The sentence for a remark."""
    sentence = SENTENCES[remark.topic]
    return (sentence.format if isinstance(sentence, str) else sentence)(**remark.facts)


def word_replay(frame: int, axes: str | None, gap: int) -> str:
    """How to run the spec from a frame of the data, and how to score it on all of them."""
    options = f" --axes {axes}" if axes else ""
    run = f"To replay the data: `cadsl run SPEC --init DATA{options} --frame {frame}`."
    check = f" To score it: `cadsl check SPEC --against DATA{options}`."
    return run + (check if gap == 1 else f" One step in {gap} is a frame of the data.")


def word_no_rule(is_complete: bool, axes: str) -> str:
    """The headline where there is no rule."""
    if not is_complete:
        return "The search was cut short before it had a rule."
    hint = f" If this is a single picture, {ONE_FRAME}." if axes == "tx" else ""
    return f"{NO_RULE.capitalize()}.{hint}"


def word_headline(
    verdict: Verdict,
    names: list[str | None],
    scheme: str,
    noise: float,
    cells: int,
    checks: Sequence[Check],
) -> str:
    """The headline for rules with these usual names, which were tried on so many cells."""
    how = "" if scheme == "synchronous" else f" with `update {scheme}`"
    subject = f"The rule, {names[0]}{how}," if names[0] else f"The rule{how}"
    if names[1:]:
        subject = f"The mixture of {len(names)} rules{how}"
    misread = f", and {100 * noise:.3g}% of cells were misread" if noise else ""
    failed = next((f"fails the check `{c.name}`. {word_check(c)}" for c in checks if c.doubt), "")
    return {
        "exact": f"{subject} replays all {cells:,} cells it was tried on.",
        "noisy": f"{subject} is deterministic{misread}.",
        "stochastic": f"{subject} is stochastic{misread}.",
        "approximate": f"{subject} is a model of the data, not its law: it {failed}",
        "undecided": f"{subject} is the best so far, but "
        + (failed or "is not settled; see the doubts."),
    }[verdict]

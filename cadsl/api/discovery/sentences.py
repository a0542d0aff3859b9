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
    return f"The edges along {along} are taken as {taken}, but {', '.join(others)} would fit too."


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
        f"On the small neighborhoods tried, no table {size} fits every cell."
    )


def _word_unseen(count: int) -> str:
    cases = "1 case" if count == 1 else f"{count:,} cases"
    return f"The data never showed {cases}; the rule assumes the simplest outcomes there."


def _word_uneven_steps(step: int, size: int, **counts: Any) -> str:
    when = f"step {step}" if size == 1 else f"steps {step} to {step + size - 1}"
    return f"The chances vary in time: in {when}, {_COUNTS.format(**counts)}"


def _word_uneven_places(place: list[int], size: int, **counts: Any) -> str:
    where = f"{tuple(place) if place[1:] else place[0]}"
    where = f"at {where}" if size == 1 else f"in the block {size} cells wide from {where}"
    return f"The chances vary over the grid: {where}, {_COUNTS.format(**counts)}"


def _word_family(name: str, sweeps: int) -> str:
    timing = f" Cells take turns at random times, for which {sweeps} slow sweeps stand in a step."
    return f"The rule has the form of {name}.{timing * (sweeps > 1)}"


def _word_offset(sentence: str) -> Callable[..., str]:
    return lambda cell, **facts: sentence.format(cell=", ".join(map(str, cell)), **facts)


_COUNTS = "{seen:,.0f} cells of one kind {event}, where the rule expects {expected:,.1f}."
_SEARCHED = "the small neighborhoods with tables of up to {cases} cases"

_HIDDEN = "A record of the hidden states would settle it."
_RANDOM_START = "A run from a random start would tell."
_WIDER = "More frames, or a larger --radius, might give its part in the rule."
_SHARPER = "More frames might give a sharper rule."
_MORE_TIME = "A larger --time-limit would settle it."
_TWO_TAKES = "Two recordings of one run would show which cells are misread."
_NO_GAP = "Two frames that are one step apart would settle it."
_CLOSER = "Frames that are closer in time would tell."

Wording = str | Callable[..., str]

DOUBTS: dict[Topic, tuple[Wording, str]] = {
    "arrangements": (
        "The data shows only about {shown:,} different arrangements of the {cells} cells nearby; "
        "the rule is assumed to treat the others by the same conditions.",
        _RANDOM_START,
    ),
    "assumed-cases": (
        "The data says little or nothing of {count:,} of the kinds of neighborhood that were told "
        "apart; the rule is assumed to treat them by the same conditions.",
        _RANDOM_START,
    ),
    "bunched": (
        "The cells taken to be misread bunch up in some places or frames. Either the noise is "
        "uneven, or the rule is wrong there.",
        _TWO_TAKES,
    ),
    "changes-left-out": (
        "{left:,} of the {changes:,} changes are in the outermost cells, which the rule leaves "
        "unexplained.",
        "Frames with a wider margin would settle it.",
    ),
    "clock": (
        "A threshold sorts whole frames, but in so plain an order that it may only tell the time.",
        "Runs that cross it at other steps would show whether it is the cause.",
    ),
    "crop": (
        "No edge fits the outermost cells, so the frames look like a crop of a larger grid. Those "
        "cells are left unexplained, and the spec's edges are a stand-in.",
        "Frames of the whole grid would give its edges.",
    ),
    "cut-short": (
        "The search was cut short; this is the best rule so far.",
        "A larger --time-limit or --evaluations would let it finish.",
    ),
    "edges": (_word_edges, "A run that is busy at the edges would tell."),
    "exceptions": (
        "Cells changed against the rule, about {cells:.0f} in all, in a way that misreading does "
        "not explain, so the rule may have exceptions.",
        "A longer run would show what those cells share.",
    ),
    "far-cell": (_word_offset("The rule's errors depend on cell({cell})."), _WIDER),
    "few-cases": (
        "In {cases:,} cells, a rule that reads more neighbors would pass for chance.",
        "Some thousands of cells would tell.",
    ),
    "few-densities": (
        "The chances follow a state's density in the whole grid, a global feedback that was seen "
        "only from {low:.2g} to {high:.2g}.",
        "Runs from other densities would show how it goes on.",
    ),
    "few-exceptions": (
        "A simpler rule gives all but {cells:,} of the cells, and listing those is about as short "
        "as this rule, which may fit them by luck.",
        "More runs from random starts would show what they share.",
    ),
    "free-run": (
        "By step {step} of free runs from the first frame, {expected:.3g}% of cells {what}, "
        "against {seen:.3g}% in the data.",
        "Runs from other densities would show what the rule lacks.",
    ),
    "gaps-with-noise": (
        "With both gaps and noise, other rules that fit as well are not sought.",
        _NO_GAP,
    ),
    "inferred-chances": (
        "The probabilities were fitted to inferred frames, so their intervals are approximate.",
        "Frames without misread cells would settle them.",
    ),
    "joint-changes": (
        _word_offset(
            "Cells do not change independently: given what cell({cell}) did in the same step, "
            f"{_COUNTS} Things may move, or change in patches or more than once a frame."
        ),
        _CLOSER,
    ),
    "joint-exceptions": (
        "Exceptions to the rule lie side by side, as if they had a hidden cause: by whether a "
        "neighbor made one in the same step, " + _COUNTS,
        _HIDDEN,
    ),
    "joint-states": (
        "Cells do not change independently: given the new states of their neighbors, " + _COUNTS,
        _CLOSER,
    ),
    "lawful-break": (
        "A pair of frames that is not one step apart follows a rule of its own, so a feedback or "
        "a clock may have switched the rule there.",
        "A run from another start would tell.",
    ),
    "left-state": (
        "In the data {seen:.2g}% of the cells in state {state} leave it in a step, but in free "
        "runs {expected:.2g}% do.",
        "A run with more cells in that state would show whether it is absorbing.",
    ),
    "little-chance": (
        "Only {cells:,.0f} cells miss their likeliest state. So few could be the work of a far "
        "cell or a hidden state, and still pass for chance.",
        "A longer run, or one from another start, would tell.",
    ),
    "little-evidence": ("There is little evidence for: {cases}.", _RANDOM_START),
    "loose-threshold": (
        "Only {frames:,} frames place `{name}`, and a new one may fall in the range they leave.",
        "More runs would narrow it.",
    ),
    "lost-count": (
        "The data always has {count:,} cells in state {state}, but free runs end with {low:,} to "
        "{high:,}. Something moves that the rule creates and destroys.",
        "A sparse run, in which each can be followed, would show how.",
    ),
    "misread-again": (
        _word_offset(
            "{seen:,.0f} cells taken to be misread have another at cell({cell}), {steps} steps "
            "later, where chance gives {expected:,.1f}. A far cell or a hidden state is likelier."
        ),
        _TWO_TAKES,
    ),
    "misread-case": (
        "Some cells in state {state} go against the rule {percent:.2g}% of the time, too seldom "
        "for {claimed:.3g}% of cells to be misread.",
        _TWO_TAKES,
    ),
    "misread-step": (
        "At step {step}, {percent:.2g}% of cells go against the rule, which misreading "
        "{claimed:.3g}% of cells does not give.",
        "Another run would tell a fault of that frame from one of the rule.",
    ),
    "missed-rule": (
        "Equal neighborhoods of radius {radius} lead to the same state far more often than these "
        "chances allow, so there is a rule that the search has not found.",
        "Runs from random starts, or more --evaluations, might give it.",
    ),
    "mixture-or-noise": (
        "Misread cells, or conditions that were not found, could look like these rules.",
        "A longer run would tell.",
    ),
    "no-neighbor": ("No neighbor matters in these frames, though some might.", _RANDOM_START),
    "no-rule-across-gaps": (_word_no_rule_across_gaps, _NO_GAP),
    "no-step-seen": (
        "No two frames in a row were seen, so other rules may fit as well.",
        "To have them sought, leave out the hidden frames and give --gap.",
    ),
    "no-true-frames": (
        "No true frames were found that follow the rule: the likeliest break it at {percent:.2g}% "
        "of cells.",
        _TWO_TAKES,
    ),
    "not-cleaned": (
        "The time ran out before the frames were cleaned, so they were not written.",
        _MORE_TIME,
    ),
    "not-replayed": (
        "Replayed from its text, the rule gets {wrong:,} cells wrong.",
        "`cadsl check --against` shows where.",
    ),
    "not-shorter": (
        "The rule fits, but is not much shorter than the data.",
        "More or larger frames would tell.",
    ),
    "one-gap": (
        "Across a single gap, misread cells cannot be told from a wrong rule.",
        "A third frame would tell.",
    ),
    "one-schedule": (
        "The rules take turns in a single run, where a feedback could pass for a clock.",
        "A run from another start would tell.",
    ),
    "one-step": (
        "In a single step, chance or lost frames would explain the errors as well as misreading.",
        "A third frame would tell, and --gap would if frames are several steps apart.",
    ),
    "replayed-turns": (
        "The rules take turns, first at step {step}, in no order that repeats, so the schedule "
        "only replays these frames.",
        "A run from another start would show what sets it.",
    ),
    "rivals": (
        "Other rules fit the data as well; see the rivals.",
        "A run from another random start would tell them apart.",
    ),
    "set-cells": (
        "The cells taken as set from outside, {count:,} in all, could be rare cases of the rule.",
        "A run that is left alone would tell.",
    ),
    "single-step": (
        "Each run has just two frames, between which several steps of a deterministic rule, or "
        "misread cells, could pass for chance.",
        "A third frame would tell, and --gap would if frames are several steps apart.",
    ),
    "slight-saving": (
        "With {percent:.2g}% of cells misread, the rule saves {bits:,.0f} bits, which is within "
        "the error of inferring the true frames.",
        _TWO_TAKES,
    ),
    "tables-unfinished": (
        f"The search of {_SEARCHED} was cut short; more rules may fit.",
        _NO_GAP,
    ),
    "telling-cell": (_word_offset("Given the state of cell({cell}), " + _COUNTS), _WIDER),
    "telling-count": (
        "Given the count of state {state} within radius {radius}, " + _COUNTS,
        _WIDER,
    ),
    "telling-hop": (
        "A particle heeds {what}: {seen:,.0f} of one kind fell short, where the rule expects "
        "{expected:,.1f}.",
        "Runs from other densities would show what the rule lacks.",
    ),
    "telling-parity": (
        "Odd and even rows, columns or steps behave differently: " + _COUNTS,
        "A recording that starts one cell and one step further on would tell the camera from the "
        "rule.",
    ),
    "telling-past": (
        "The past matters: given frame t - {steps}, " + _COUNTS,
        _HIDDEN,
    ),
    "telling-wait": (
        "Cells seem to keep count: given the steps spent in a state since a cell's last exception "
        "to the rule, " + _COUNTS,
        _HIDDEN,
    ),
    "unanimous": (
        "Equal neighborhoods of radius {radius} have different outcomes in {seen:,} cases, where "
        "these chances give {expected:,.0f}.",
        _SHARPER,
    ),
    "unchecked": ("The time ran out before the rule was checked against all the data.", _MORE_TIME),
    "undetermined": (_word_undetermined, "Runs from other starts would settle it."),
    "uneven-cases": ("A clause's chances do not suit all its cases: " + _COUNTS, _SHARPER),
    "uneven-places": (_word_uneven_places, "A map of what differs between places would settle it."),
    "uneven-steps": (
        _word_uneven_steps,
        "Runs from other starts would tell a clock from a feedback.",
    ),
    "unlike-trials": (
        "In one group of the data, {seen:,.0f} cells {what}, where trials of the rule from the "
        "same frames give {expected:,.1f}.",
        "Runs from other densities would show what the rule lacks.",
    ),
    "unreplayable": (
        "The rule fits every whole case, but its text cannot be replayed on these frames, since "
        "updates wait for cells that were not seen.",
        "Frames of the whole grid would settle it.",
    ),
    "unseen-cases": (_word_unseen, "--probe writes a start that would settle it."),
    "unseen-regimes": (
        "The data lacks up to {count:,} of the conditions' combinations; the rule assumes the "
        "simplest outcomes there.",
        "Runs from other densities would show them.",
    ),
    "unused-cells": (
        "The cells within radius {radius} tell more than this rule makes of them: in one "
        "arrangement, " + _COUNTS,
        _SHARPER,
    ),
    "wide-window": (
        "Misread cells would look the same, and are not tested for so many neighbors.",
        _TWO_TAKES,
    ),
}
"""For each doubt, what was found, and what would settle it."""

NOTES: dict[Topic, Wording] = {
    "dates": "The chances are rates: a step lasts `dt`, which is {duration:g} as between the last "
    "two frames. `--set dt=…` forecasts over another interval.",
    "idle-layers": "Left out, for saving fewer bits than it costs: {layers}.",
    "excerpt": "The rule was inferred from an excerpt of {cells:,} cells.",
    "family": _word_family,
    "held-out": "Held out: fitted without the last {cells:,} cells, the clauses get {percent:g}% "
    "of them right{cost}.",
    "joint-intervals": "The intervals hold all at once, and allow for cells that change together "
    "within a block of the grid or a stretch of time.",
    "length": "Length: {rule:,.0f} bits for the rule and {data:,.0f} for what it leaves open, "
    "against {markov:,.0f} for a Markov chain on each cell's own state, and {baseline:,.0f} with "
    "no rule.",
    "looks-back": "The rule reads the frame before, so a run starts from two.",
    "misread-by-state": word_misreadings,
    "noise-rate": "Cells were misread at a rate of {rate:.3g} ± {error:.1g}.",
    "odd-checkerboard": "This is a checkerboard rule whose first step updates the odd cells. "
    "Without the first frame, it would be one rule with `update checkerboard`.",
    "offset-hexagons": "The cells are hexagons in offset {lines}, with the {parity} {lines} half a "
    "cell {way}. The spec's two rules are one rule, written for the even and for the odd {lines}.",
    "rival-exact": "fits every cell too, and differs on {percent:.2g}% of neighborhoods",
    "rival-hidden-frames": "fits as well, by way of other frames in between",
    "rival-one-case": "differs in one case of little evidence",
    "rival-shifted": "a copy shifted by {by} cells along {axis}, or by any multiple: {gap} such "
    "steps go right around the ring of {ring}",
    "shifted-blocks": "This is a Margolus rule whose first blocks begin at {corner}. Frames that "
    "start with blocks at the origin would give it as one block rule.",
    "timers-fresh": "No frame shows {names}, which the rule needs. The spec's start gives the "
    "first frames as they are, so a run needs only the states.",
    "timers-inferred": "No frame shows {names}, and what came before the first is unknown. For "
    "{cells:,} cells, another start than the spec's was inferred from the first {steps} steps. A "
    "run from states alone takes the spec's start, or that of `--layer NAME=FILE`.",
    "timers-left-out": "No frame shows {names}, so the first {steps} steps, in which that is "
    "unknown, are left out. A run takes the spec's start, or that of `--layer NAME=FILE`.",
    "undated": "The dates play no part: one step of the rule leads from each frame to the next.",
    "unique": f"In the cases met, the rule is unique among {_SEARCHED}.",
}
"""Findings that cast no doubt, and what sets each rival apart."""

PASSED = {
    "absorbing states": "Free runs stay in the states that the data seldom or never leaves.",
    "cases": "Errors fall on the cases as claimed.",
    "changes": "The cells left out hold no more than their share of the changes.",
    "even noise": "The cells taken to be misread are spread evenly.",
    "exceptions": "No case has exceptions that misreading does not explain.",
    "free run": "Free runs keep the data's counts, densities, clustering and rate of change.",
    "hops": "No particle heeds the one ahead, or its own past, more than the rule says.",
    "independence": "Neighbors change independently of one another.",
    "memory": "The three frames before tell nothing more, nor does a cell's last exception.",
    "need for a mixture": "One rule with a few misread cells would not do.",
    "need for noise": "Misread cells explain the one step far better than chance does.",
    "pairs": "Nearby cells change together as often as in trials of the rule.",
    "places": "Errors fall over the grid as claimed.",
    "randomness": "Equal neighborhoods have different outcomes as often as claimed.",
    "recurrence": "Misread cells do not pair up at any offset in space and time.",
    "replay": "Read back from its text, the rule gives every cell that it can be tried on.",
    "saving": "The rule saves more bits than inferring the true frames could make up.",
    "schedule": "The rules take turns in a cycle that is seen three times or more.",
    "steps": "Errors fall over the steps as claimed.",
    "support": "Each condition saves more bits than it takes to state.",
    "true frames": "The inferred frames follow the rule as closely as inference allows.",
    "wider look": "Errors follow no single cell at any distance, nor counts and patterns nearby.",
}
"""What it means to pass each check."""


def word_check(check: Check) -> str:
    """What a check found."""
    return word(check.doubt) if check.doubt else PASSED[check.name]


def word(remark: Remark) -> str:
    """The sentence for a remark."""
    wording, *remedy = DOUBTS.get(remark.topic) or (NOTES[remark.topic],)
    found = (wording.format if isinstance(wording, str) else wording)(**remark.facts)
    return " ".join([found, *remedy])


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

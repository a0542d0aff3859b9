"""Every sentence of a discovery's report: its headline, and its doubts, notes and rivals."""

from collections.abc import Callable

from cadsl.api.discovery.recording import word_misreadings
from cadsl.discovery.checks.verdict import Verdict
from cadsl.discovery.remarks import Remark, Topic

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
        f"On the usual neighborhoods, no table {size} fits every cell."
    )


def _word_unseen(count: int) -> str:
    cases = "1 case" if count == 1 else f"{count:,} cases"
    return f"The data never showed {cases}; the rule assumes the simplest outcomes there."


_CHANCE = "Chance is the shortest explanation, but the data cannot rule out a cause"
_SEARCHED = "the usual neighborhoods with tables of up to {cases} cases"

SENTENCES: dict[Topic, str | Callable[..., str]] = {
    "arrangements": "The data shows only about {shown:,} different arrangements of the {cells} "
    "cells nearby; the rule is assumed to treat the others by the same conditions.",
    "assumed-cases": "The data says little or nothing of {count:,} of the kinds of neighborhood "
    "that were told apart; the rule is assumed to treat them by the same conditions.",
    "bunched": "The cells taken to be misread bunch up in some places or frames. Either the noise "
    "is uneven, or the rule is wrong there.",
    "crop": "No edge fits the outermost cells, so the frames look like a crop of a larger grid. "
    "Those cells are left unexplained, and the spec's edges are a stand-in.",
    "cut-short": "The search was cut short; this is the best rule so far.",
    "edges": _word_edges,
    "exceptions": "About {cells:.0f} cells changed against the rule in a way that misreading does "
    "not explain, so the rule may have exceptions.",
    "excerpt": "The rule was inferred from an excerpt of {cells:,} cells.",
    "far-cause": _CHANCE + " beyond radius {radius}.",
    "gaps-with-noise": "With both gaps and noise, other rules that fit as well are not sought.",
    "held-out": "Held out: fitted without the last {cells:,} cells, the clauses get {percent:g}% "
    "of them right{cost}.",
    "inferred-chances": "The probabilities were fitted to inferred frames, so their intervals are "
    "approximate. A deterministic rule on conditions that were not found could look the same.",
    "intricate-cause": _CHANCE + " more intricate than the search could find.",
    "length": "Length: {rule:,.0f} bits for the rule and {data:,.0f} for what it leaves open, "
    "against {baseline:,.0f} with no rule.",
    "little-evidence": "There is little evidence for: {cases}.",
    "looks-back": "The rule reads the frame before; `run --init DATA --frame 1` starts it from "
    "two.",
    "missed-rule": "Equal neighborhoods of radius {radius} lead to the same state far more often "
    "than these chances allow, so there is a rule that the search has not found.",
    "mixture-or-noise": "Misread cells, or conditions that were not found, could look like these "
    "rules.",
    "no-neighbor": "No neighbor matters in these frames, though some might in others.",
    "no-rule-across-gaps": _word_no_rule_across_gaps,
    "no-step-seen": "No two frames in a row were seen, so other rules may fit as well. To have "
    "them sought, leave out the hidden frames and give --gap.",
    "noise-rate": "Cells were misread at a rate of {rate:.3g} ± {error:.1g}.",
    "not-cleaned": "The time ran out before the frames were cleaned, so they were not written.",
    "not-replayed": "Replayed from its text, the rule gets {wrong:,} cells wrong.",
    "not-shorter": "The rule fits, but is not much shorter than the data. More data would tell.",
    "misread-by-state": word_misreadings,
    "offset-rows": "The cells are hexagons in offset rows, with the {rows} rows half a cell to the "
    "right. The spec's two rules are one rule, written for the even and for the odd rows.",
    "rival-exact": "fits every cell too, and differs on {percent:.2g}% of neighborhoods",
    "rival-hidden-frames": "fits as well, by way of other frames in between",
    "rival-one-case": "differs in one case of little evidence",
    "rival-shifted": "a copy shifted by {by} cells along {axis}, or by any multiple: {gap} such "
    "steps go right around the ring of {ring}",
    "rivals": "Other rules fit the data as well; see the rivals.",
    "shifted-blocks": "This is a Margolus rule whose first blocks begin at {corner}. Frames that "
    "start with blocks at the origin would give it as one block rule.",
    "tables-unfinished": f"The search of {_SEARCHED} was cut short; more rules may fit.",
    "unchecked": "The time ran out before the rule was checked against all the data.",
    "undetermined": _word_undetermined,
    "unique": f"In the cases met, the rule is unique among {_SEARCHED}.",
    "unseen-cases": _word_unseen,
    "unused-cells": "The cells within radius {radius} tell more than this rule makes of them.",
    "wide-window": "Misread cells would look the same, and are not tested for so many neighbors.",
}


def word(remark: Remark) -> str:
    """The sentence for a remark."""
    sentence = SENTENCES[remark.topic]
    return (sentence.format if isinstance(sentence, str) else sentence)(**remark.facts)


def word_no_rule(is_complete: bool, axes: str) -> str:
    """The headline where there is no rule."""
    if not is_complete:
        return "The search was cut short before it had a rule."
    hint = f" If this is a single picture, {ONE_FRAME}." if axes == "tx" else ""
    return f"{NO_RULE.capitalize()}.{hint}"


def word_headline(
    verdict: Verdict, names: list[str | None], scheme: str, noise: float, cells: int
) -> str:
    """The headline for rules with these usual names, which were tried on so many cells."""
    how = "" if scheme == "synchronous" else f" with `update {scheme}`"
    subject = f"The rule, {names[0]}{how}," if names[0] else f"The rule{how}"
    if names[1:]:
        subject = f"The mixture of {len(names)} rules{how}"
    misread = f", and {100 * noise:.3g}% of cells were misread" if noise else ""
    # A sweep cannot be replayed past a hole or into a crop, since each cell waits for the last.
    tried = f"replays all {cells:,} cells it was tried on" if cells else "fits every whole case"
    return {
        "exact": f"{subject} {tried}.",
        "noisy": f"{subject} is deterministic{misread}.",
        "stochastic": f"{subject} is stochastic{misread}.",
        "undecided": f"{subject} is the best so far, but is not settled; see the doubts.",
    }[verdict]

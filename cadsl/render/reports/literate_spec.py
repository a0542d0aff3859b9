"""What a discovery has to say, and its form as a literate spec."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cadsl.model.neighborhood import Neighborhood
from cadsl.model.states import States
from cadsl.render.rules.tree import MOST_BRANCHES, Branch

MOST_LINES = 24


@dataclass(frozen=True)
class RuleReport:
    """One rule, with each of its `conditions` beside the proposer that found it.

    `unseen` has the cases never shown as clauses, which say what was assumed.
    """

    title: str
    conditions: Sequence[tuple[str, str]]
    tree: Branch
    unseen: Sequence[str]


@dataclass(frozen=True, eq=False)
class EffectReport:
    """The `chances` of a change of state as a predictor goes from `low` to `high`."""

    change: str
    predictor: str
    low: float
    high: float
    chances: np.ndarray

    def list_ends(self) -> tuple[str, str]:
        """The predictor's range, and the chances at its ends."""
        first, last = self.chances[[0, -1]]
        return f"{self.low:.3g} to {self.high:.3g}", f"{first:.2g} to {last:.2g}"


@dataclass(frozen=True, eq=False)
class Report:
    """A discovery in words. `grid` is what a picture was reduced to, and `allocation` has rule
    indices, with one index more for cells that the data leaves open. A rule that is no tree has
    its `conditions` beside their proposers, their `effects`, and a map of the `excess` of changes.
    """

    verdict: str
    headline: str
    facts: Sequence[str]
    states: States
    dims: int
    code: str = ""
    neighborhood: Neighborhood | None = None
    rules: Sequence[RuleReport] = ()
    doubts: Sequence[str] = ()
    rivals: Sequence[str] = ()
    grid: np.ndarray | None = None
    allocation: np.ndarray | None = None
    conditions: Sequence[tuple[str, str]] = ()
    effects: Sequence[EffectReport] = ()
    excess: np.ndarray | None = None


EFFECTS = "Effects, with the other terms at their means"


def _shorten(lines: Sequence[str]) -> list[str]:
    """The first lines of a long list, and how many more there are."""
    more = [f"… and {len(lines) - MOST_LINES:,} more"] if lines[MOST_LINES:] else []
    return [*lines[:MOST_LINES], *more]


def write_literate_spec(report: Report, title: str) -> str:
    """The report as Markdown around its code, which is the only `ca` block."""
    parts = [
        f"# The rule behind {_escape_prose(title)}",
        _join_lines(f"Verdict: **{report.verdict}**. {report.headline}"),
        f"```ca\n{report.code.strip()}\n```",
        _write_bullets(report.facts),
    ]
    for heading, items in (("Doubts", report.doubts), ("Rivals", report.rivals)):
        parts += [f"## {heading}", _write_bullets(items)] if items else []
    if report.effects:
        lines = [
            "{}: as `{}` goes from {}, the chance goes from {}".format(
                it.change, it.predictor, *it.list_ends()
            )
            for it in report.effects
        ]
        parts += [f"## {EFFECTS}", _write_bullets(lines)]
    parts += _write_conditions(report.conditions, "")
    for rule in report.rules:
        parts += _write_rule_sections(rule, f" of {rule.title}" if report.rules[1:] else "")
    return "\n\n".join(parts) + "\n"


def _write_conditions(conditions: Sequence[tuple[str, str]], suffix: str) -> Iterator[str]:
    if conditions:
        yield f"## Conditions{suffix}"
        yield _write_bullets([f"`{text}`, from {proposer}" for text, proposer in conditions])


def _write_rule_sections(rule: RuleReport, suffix: str) -> Iterator[str]:
    yield from _write_conditions(rule.conditions, suffix)
    yield f"## Decision tree{suffix}"
    yield "Each node with an arrow is a clause, and those beneath it are its exceptions, in order."
    lines = list(_write_tree_lines(rule.tree, ""))
    yield _write_listing(lines if len(lines) <= MOST_BRANCHES else _shorten(lines))
    if rule.unseen:
        yield f"## Unseen cases{suffix}"
        yield "The data never showed these cases. The rule assumes:"
        yield _write_listing(rule.unseen)


def _write_tree_lines(branch: Branch, indent: str) -> Iterator[str]:
    result = "" if branch.outcome is None else f" → {branch.outcome}   ({branch.note})"
    yield f"{indent}{branch.test}{result}"
    for child in branch.children:
        yield from _write_tree_lines(child, indent + "    ")


def _write_listing(lines: Sequence[str]) -> str:
    return "\n".join(["```text", *lines, "```"])


def _write_bullets(items: Sequence[str]) -> str:
    return "\n".join(f"- {_join_lines(item)}" for item in items)


def _join_lines(text: str) -> str:
    return " ".join(text.split())


def _escape_prose(text: str) -> str:
    """A file's name, which stays text on one line whatever it holds."""
    return re.sub(r"([\\`*\[\]<>])", r"\\\1", _join_lines(text))

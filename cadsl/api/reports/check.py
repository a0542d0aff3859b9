"""The result of `check`, as values or as lines to read."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rich.text import Text

from cadsl.analysis.expectations import ExpectationResult
from cadsl.api.reports.json_text import format_json
from cadsl.api.reports.validation import format_validation, state_skill
from cadsl.model.errors import Location
from cadsl.model.rule import Clause
from cadsl.model.states import States
from cadsl.render.notebook import render_html
from cadsl.scoring.score import Mismatch, Score
from cadsl.scoring.validation import Validation

_HEADLINES = {
    "ok": ("ok   ", "green"),
    "approximate": ("approximate ", "yellow"),
    "failed": ("FAIL ", "bold red"),
}
_DERIVED_FIGURES = ("accuracy", "bits_per_cell", "is_calibrated", "misplaces_change")


@dataclass(frozen=True, repr=False)
class Checked:
    """What `check` found. It is true if `passed`. `notes` say how data files were read."""

    name: str
    states: States
    findings: tuple[ExpectationResult, ...] = ()
    dead_clauses: tuple[Clause, ...] = ()
    score: Score | None = None
    notes: tuple[str, ...] = ()
    conserved: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        """Whether every expectation holds, or the data fits. A dead clause is only a warning."""
        return all(f.passed for f in self.findings) and (self.score is None or self.score.passed)

    def __bool__(self) -> bool:
        return self.passed

    @property
    def verdict(self) -> str:
        """`ok` if it `passed`; else `approximate` if it beats a Markov chain; else `failed`."""
        if self.passed:
            return "ok"
        return "approximate" if self.validation and self.validation.has_skill else "failed"

    @cached_property
    def validation(self) -> Validation | None:
        """A stochastic rule's skill as a forecast of the data."""
        return self.score.tally.summarize() if self.score and self.score.tally else None

    def to_json(self) -> str:
        """All that was found, as one object. What is undefined is null."""
        found: dict[str, Any] = {"name": self.name, "verdict": self.verdict, "passed": self.passed}
        if self.score is None:
            found["expectations"] = [
                {"place": str(f.expectation.location), "passed": f.passed, "failure": f.failure}
                for f in self.findings
            ]
            found["dead_clauses"] = [str(clause.location) for clause in self.dead_clauses]
            return format_json(found | {"conserved": self.conserved})
        score = {name: value for name, value in vars(self.score).items() if name != "tally"}
        score |= {name: getattr(self.score, name) for name in _DERIVED_FIGURES}
        found["states"] = [self.states.name(value) for value in self.states.values]
        return format_json(found | {"score": score, "validation": self.validation})

    def __rich__(self) -> Text:
        if self.score is None:
            lines = [*self._list_spec_lines()]
        else:
            lines = [*_format_score_lines(self.score, self.states)]
        if self.score and (found := self.validation):
            lines[:0] = [state_skill(found, self.score), *format_validation(found, self.states)]
        body = "\n".join([lines[0], *(line and f"  {line}" for line in lines[1:])])
        return Text.assemble(_HEADLINES[self.verdict], f"{self.name}: ", body)

    def _repr_html_(self) -> str:
        return render_html(self.__rich__())

    def __repr__(self) -> str:
        return self.__rich__().plain

    def _list_spec_lines(self) -> Iterator[str]:
        total, failed = len(self.findings), [f for f in self.findings if not f.passed]
        yield f"{total - len(failed)} of {total} expectations hold" if total else "no expectations"
        for finding in failed:
            yield _format_place(finding.expectation.location, str(finding.failure))
        if self.conserved:
            yield f"conserves {', '.join(self.conserved)}"
        for clause in self.dead_clauses:
            yield _format_place(clause.location, "warning: this clause can never fire")


def _format_place(location: Location | None, message: str) -> str:
    return f"{location}: {message}\n      {location.source_line.strip()}" if location else message


def _format_score_lines(score: Score, states: States) -> Iterator[str]:
    verb = "have a chance" if score.is_stochastic else "match"
    share = f" ({int(score.accuracy * 1e4) / 100:.2f}%)" if score.mismatches else ""
    yield f"{score.scored - score.mismatches:,} of {score.scored:,} cells {verb}{share}"
    if score.skipped:
        yield f"{score.skipped:,} more are unseen, or depend on cells that are"
    if score.is_stochastic:
        if score.mismatches:
            yield f"they cost {score.bits_per_cell:.4f} bits each"
        expected = f"{score.expected_changes:,.0f} ± {score.variance_of_changes**0.5:,.0f}"
        verdict = "" if score.is_calibrated else ", so its probabilities are not the data's"
        among = " of them" if score.mismatches else ""
        yield f"{score.changes:,}{among} changed state; the rule expects {expected}{verdict}"
    if score.is_estimated:
        yield f"chances come from trials, which miss about {score.missed_by_trials:,.0f} outcomes"
    if not score.passed:
        yield from (_format_mismatch_line(mismatch, states) for mismatch in score.first_mismatches)
        if more := score.mismatches - len(score.first_mismatches):
            yield f"and {more:,} more"


def _format_mismatch_line(mismatch: Mismatch, states: States) -> str:
    sample = f"sample {mismatch.sample}, " if mismatch.sample else ""
    place = ", ".join(f"{axis} = {at}" for axis, at in zip("xyz", mismatch.place, strict=False))
    before, observed, predicted = (
        f"{value:.7g}" if mismatch.layer else states.name(int(value))
        for value in (mismatch.before, mismatch.observed, mismatch.predicted)
    )
    before = f"{mismatch.layer} {before}" if mismatch.layer else before
    return (
        f"{mismatch.source}: {sample}frame {mismatch.step}, {place}: "
        f"{before} -> {observed}, but the rule gives {predicted}"
    )

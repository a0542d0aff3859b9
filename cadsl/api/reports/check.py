"""The result of `check`, as values or as lines to read."""

from collections.abc import Iterator
from dataclasses import dataclass

from rich.text import Text

from cadsl.analysis.expectations import ExpectationResult
from cadsl.model.errors import Location
from cadsl.model.rule import Clause
from cadsl.model.states import States
from cadsl.render.notebook import render_html
from cadsl.scoring.score import Mismatch, Score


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

    def __rich__(self) -> Text:
        verdict = ("ok   ", "green") if self.passed else ("FAIL ", "bold red")
        lines = (
            _format_score_lines(self.score, self.states) if self.score else self._list_spec_lines()
        )
        return Text.assemble(verdict, f"{self.name}: ", "\n  ".join(lines))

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
        yield f"they cost {score.bits_per_cell:.4f} bits each"
        expected = f"{score.expected_changes:,.0f} ± {score.variance_of_changes**0.5:,.0f}"
        verdict = "" if score.is_calibrated else ", so its probabilities are not the data's"
        yield f"{score.changes:,} changed state; the rule expects {expected}{verdict}"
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

"""The result of `cadsl.discover`."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from rich.console import RenderableType

from cadsl.api.discovery.covariates import list_layer_values
from cadsl.api.discovery.data import DiscoveryInput, build_history
from cadsl.api.discovery.evidence import Evidence
from cadsl.api.discovery.recording import (
    list_recording_facts,
    renumber_frames,
    summarize_faults,
    word_faults,
)
from cadsl.api.discovery.replay import word_replay
from cadsl.api.discovery.sentences import (
    NO_RULE,
    word,
    word_check,
    word_headline,
    word_no_rule,
)
from cadsl.api.inputs.frames.selection import parse_frames
from cadsl.api.inputs.layers import skip_layer_frames
from cadsl.api.inputs.options import Layers
from cadsl.api.inputs.overrides import apply_overrides
from cadsl.api.inputs.setup import Setup
from cadsl.discovery.budget import check_time
from cadsl.discovery.checks.verdict import Verdict
from cadsl.discovery.data.observations import Recording
from cadsl.discovery.evidence.coverage import build_probe_frame
from cadsl.discovery.explanation import Explanation
from cadsl.discovery.forecasting.automata import forecast_by_automaton
from cadsl.discovery.forecasting.averaging import Forecaster
from cadsl.discovery.layered_explanation import LayeredExplanation
from cadsl.discovery.remarks import Remark
from cadsl.engine.allocation import make_allocation_planes
from cadsl.formats.output import check_outputs, replace_atomically
from cadsl.language.reader import parse_spec
from cadsl.model.cells.axes import restore_axes
from cadsl.model.errors import CadslError
from cadsl.model.expr import PREVIOUS
from cadsl.model.grid import format_size
from cadsl.model.spec import Spec
from cadsl.render.reports.literate_spec import Report, write_literate_spec


@dataclass(frozen=True, eq=False)
class ReplayedRule:
    """A rule's evidence, its spec as read back from the text, and how many cells that replayed."""

    evidence: Evidence
    spec: Spec
    replayed: int


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """All of a `Discovery` but its `automaton`, which the commands that solve tasks lie beneath."""

    verdict: Verdict
    complete: bool
    _given: DiscoveryInput
    _finding: ReplayedRule | None = None
    _doubts: tuple[Remark, ...] = ()
    _explanations: tuple[Explanation, ...] = ()
    _radius: int | None = None

    @property
    def has_rule(self) -> bool:
        """Whether there is an `automaton`, and a `source` for it."""
        return self._finding is not None

    @property
    def _found(self) -> ReplayedRule:
        if self._finding is None:
            why = NO_RULE if self.complete else "the search was cut short before it had one"
            raise CadslError(f"there is no rule for {self._given.reading.name}: {why}")
        return self._finding

    @property
    def _recording(self) -> Recording | None:
        recording = self._finding.evidence.found.observations.recording if self._finding else None
        return recording and renumber_frames(recording, parse_frames(self._given.options).start)

    @property
    def setup_of_rule(self) -> Setup:
        """The setup that `source` describes, with changing layers from their own first frame."""
        code = self._found.evidence.writer.code
        spec = skip_layer_frames(self._found.spec, -parse_frames(self._given.options).start)
        reread = partial(parse_spec, code)
        return Setup(spec, text=code, reread=reread, layers=list_layer_values(spec.automaton))

    @cached_property
    def source(self) -> str:
        """The literate spec: a short report that runs."""
        _ = self._found
        return write_literate_spec(self.report, self._given.reading.name)

    @property
    def name(self) -> str | None:
        """The usual name of a single rule, such as `B36/S23` or `wolfram 110`, if it has one."""
        names = self._finding.evidence.writer.names if self._finding else []
        return names[0] if len(names) == 1 else None

    @property
    def axes(self) -> str:
        """How the axes of the first array were read, such as `tyx`."""
        return self._given.reading.axes[0]

    @property
    def states(self) -> list[int]:
        """The values of the states, in ascending order."""
        return list(self._given.observations.states.values)

    @property
    def noise(self) -> float:
        """The share of cells that were misread."""
        return float(self._finding.evidence.found.noise) if self._finding else 0.0

    @property
    def confusion(self) -> np.ndarray | None:
        """If misreading differs by state, its chances as `[true state, state read]`."""
        return self._finding.evidence.found.confusion if self._finding else None

    @cached_property
    def doubts(self) -> list[str]:
        """Every reason to think that the true rule might be another."""
        return [
            *map(
                word,
                [*self._doubts, *(self._finding.evidence.list_doubts() if self._finding else ())],
            )
        ]

    @property
    def checks(self) -> list[dict[str, Any]]:
        """Each test against the data: its `name`, whether it `passed`, and a `detail`."""
        made = self._finding.evidence.checks if self._finding else ()
        return [{"name": it.name, "passed": it.passed, "detail": word_check(it)} for it in made]

    @cached_property
    def rivals(self) -> list[str]:
        """Other rules that the data does not rule out."""
        return list(self._finding.evidence.list_rivals()) if self._finding else []

    @cached_property
    def cleaned(self) -> np.ndarray | list[np.ndarray]:
        """The frames with misread cells put right and holes filled; a list if sizes differ."""
        found = self._found.evidence.found
        source = found.clean() if found.clean else found.observations
        if (recording := found.observations.recording) and not source.has_holes:
            source = recording.restore(source)
        if source.has_holes:
            check_time()  # a search that was cut short may not have come to the holes
            raise CadslError(f"the verdict is {self.verdict}, and the holes could not be filled")
        runs = zip(source.runs, self._given.reading.axes, strict=True)
        arrays = [
            np.array(source.states.decode(restore_axes(run.cells, axes))) for run, axes in runs
        ]
        return arrays if arrays[1:] else arrays[0]

    @property
    def hidden(self) -> dict[str, np.ndarray]:
        """The inferred values of each variable layer, in the shape of `cleaned` if that is one."""
        found = self._found.evidence.found
        if not isinstance(found, LayeredExplanation) or len(found.hidden) != 1:
            return {}
        axes = self._given.reading.axes[0]
        return {name: restore_axes(values, axes) for name, values in found.hidden[0].items()}

    @property
    def allocation(self) -> np.ndarray:
        """The index of the rule that each cell follows at the first step, as `[*grid]`."""
        automaton = self._found.spec.automaton
        if automaton.allocation is None:
            return np.zeros(automaton.grid.shape, np.uint8)
        origin = np.zeros((1, 4), np.int64)
        planes = make_allocation_planes(automaton, 0, origin, automaton.grid.volume, range(1))
        return np.array(planes[0, 0]).reshape(automaton.grid.shape)

    @property
    def undetermined(self) -> np.ndarray:
        """Which cells `[*grid]` could follow more than one of the rules, for all the data says."""
        marked = self._found.evidence.found.undetermined
        shape = self._found.spec.automaton.grid.shape
        return np.zeros(shape, bool) if marked is None else marked.reshape(shape)

    @cached_property
    def probe(self) -> np.ndarray | None:
        """A start frame whose next step would show every unseen case, or None if there is none."""
        evidence = self._found.evidence
        frames = [build_probe_frame(cases) for cases in evidence.unseen if len(cases)]
        if len(evidence.unseen) > 1 and frames:
            raise CadslError("one start frame cannot settle the cases of several rules")
        return evidence.writer.states.decode(frames[0]) if frames else None

    def predict_proba(
        self,
        frame: ArrayLike,
        previous: ArrayLike | None = None,
        step: int = 0,
        layers: Layers | None = None,
    ) -> np.ndarray:
        """The probability of each state one step after a frame or a batch, as `[*grid, state]`.

        It averages over all that the data leaves open, under any verdict, and over the values of
        unseen cells. The last axis follows `states`. Only cells outside the world get NaN.
        `previous` is the frame before, and `step` the frame's time, for rules that depend on them.
        `layers` replaces the values of given layers, and says those of variable ones.
        """
        history, chances = build_history(frame, previous, self._given), None
        if self.has_rule and isinstance(found := self._found.evidence.found, LayeredExplanation):
            automaton = apply_overrides(self.setup_of_rule, layers=layers).spec.automaton
            if previous is None and found.forgetful:
                automaton = replace(automaton, rules=found.forgetful)
            chances = forecast_by_automaton(
                automaton, history, step, found.observations.census.targets
            )
        elif self.has_rule and previous is None and PREVIOUS in found.window:
            seen = history.mark_seen().copy()
            seen[:, 0] &= step == 0 and found.observations.from_start
            history = replace(history, seen=None if seen.all() else seen)
        if chances is None:
            chances = self._forecaster.forecast(history, step)
        elif history.seen is not None:  # a cell whose own state was not seen needs the average
            unseen = ~history.seen[:, 1].ravel()
            chances[unseen] = self._forecaster.forecast(history, step)[unseen]
        return chances.reshape(*np.shape(frame), len(self.states))

    @cached_property
    def _forecaster(self) -> Forecaster:
        trees = [it for it in self._explanations if it.has_trees]
        is_law = self.verdict in ("exact", "stochastic") and self._explanations[0].has_trees
        return Forecaster(self._given.observations, trees, is_law, self._radius)

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        summary: dict[str, Any] = {
            "verdict": self.verdict,
            "complete": self.complete,
            "name": self.name,
            "rules": 0,
            "clauses": 0,
            "neighborhood": [],
            "noise": self.noise,
            "unseen_cases": 0,
            "checks": self.checks,
            "doubts": self.doubts,
            "rivals": self.rivals,
            "recording": summarize_faults(self._recording),
            "axes": self.axes,
            "states": self.states,
        }
        return summary | self._summarize_rule() if self.has_rule else summary

    def _summarize_rule(self) -> dict[str, Any]:
        evidence = self._found.evidence
        found, dims = evidence.found, max(evidence.writer.dims, 2)
        return {
            "rules": len(self._found.spec.automaton.rules),
            "layers": [layer.name for layer in self._found.spec.automaton.layers],
            "clauses": sum(len(rule.clauses) for rule in self._found.spec.automaton.rules),
            "neighborhood": [list(c.offset[:dims]) for c in found.window if c.plane == "state"],
            "unseen_cases": evidence.unseen_count,
            "edges": evidence.edges,
            "update": evidence.writer.automaton.update.scheme,
            "conditions": evidence.list_conditions(),
            "probabilities": evidence.list_probabilities(),
            "undetermined_cells": np.argwhere(self.undetermined)[:, ::-1].tolist(),
            "bits": round(found.bits, 1),
            "baseline_bits": round(found.observations.census.baseline_bits, 1),
            "markov_bits": round(evidence.markov_bits, 1),
            "source": self.source,
        }

    def write(self, output: str | Path) -> None:
        """Write `source` to a file."""
        code = self._found.evidence.writer.write_code(Path(output).parent)
        source = write_literate_spec(replace(self.report, code=code), self._given.reading.name)
        check_outputs([output], self._given.files)
        with replace_atomically(Path(output)) as scratch:
            scratch.write_text(source, encoding="utf-8")

    @cached_property
    def report(self) -> Report:
        """Everything that is printed or written, for `cadsl.render.reports.discovery`."""
        observations = self._given.observations
        cells = observations.runs[0].cells
        picture = cells[0, :, 0, 0] if observations.dims == 1 else cells[0, 0]
        report = Report(
            self.verdict,
            self._write_headline() + word_faults(self._recording),
            [*self._list_data_facts(), *list_recording_facts(self._recording)],
            observations.states,
            observations.dims,
            doubts=self.doubts,
            grid=picture if self._given.reading.sources[0].reduced else None,
        )
        if self._finding is None:
            return report
        evidence = self._finding.evidence
        report = evidence.complete_report(report)
        rules = report.rules
        allocation = np.where(self.undetermined, len(rules), self.allocation).astype(np.uint8)
        return replace(
            report,
            facts=[*report.facts, *evidence.list_facts(), word_replay(evidence.found, self._given)],
            code=evidence.writer.code,
            rivals=self.rivals,
            allocation=allocation if rules[1:] else None,
        )

    def _list_data_facts(self) -> list[str]:
        observations = self._given.observations
        runs = sum(len(run.cells) for run in observations.runs)
        first = observations.runs[0]
        what = f"{first.steps + 1:,} frames of {format_size(observations.grid.size)} cells"
        if runs > 1:
            what = f"{runs:,} runs, {'the first' if observations.runs[1:] else 'each'} {what}"
        return [
            *self._given.reading.notes,
            *self._given.notes,
            f"Read with axes {self.axes}: {what}; states {observations.states.describe()}.",
        ]

    def _write_headline(self) -> str:
        if self._finding is None:
            return word_no_rule(self.complete, self.axes)
        writer = self._finding.evidence.writer
        scheme = writer.automaton.update.scheme
        replayed, checks = self._finding.replayed, self._finding.evidence.checks
        names: list[str | None] = (
            writer.names if 0 < len(writer.found.rules) == len(writer.names) else [None]
        )
        return word_headline(self.verdict, names, scheme, self.noise, replayed, checks)

    def __rich__(self) -> RenderableType:
        from cadsl.render.reports.discovery import draw_report

        return draw_report(self.report)

    def _repr_html_(self) -> str:
        from cadsl.render.notebook import render_html

        return render_html(self.__rich__())

    def __repr__(self) -> str:
        return f"<Discovery: {self.verdict}{f', {self.name}' if self.name else ''}>"

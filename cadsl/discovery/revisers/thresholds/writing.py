"""From conditions on planes to the explanation that states them in the language."""

from collections.abc import Sequence
from dataclasses import replace
from math import log2

import numpy as np

from cadsl.discovery.budget import Budget
from cadsl.discovery.checks.support import check_support
from cadsl.discovery.data.observations import Observations, Recording
from cadsl.discovery.data.params import ParamTable
from cadsl.discovery.data.planes import make_automaton
from cadsl.discovery.evidence.coverage import list_neighborhoods
from cadsl.discovery.fitting.single_rule import explain_by_rule
from cadsl.discovery.layered_explanation import LayeredExplanation
from cadsl.discovery.mdl import count_error_bits
from cadsl.discovery.remarks import Check, Remark, Topic, remark
from cadsl.discovery.revisers.thresholds.climbing import get_threshold, is_cut, list_reads
from cadsl.discovery.revisers.thresholds.margins import Margin, measure_margin
from cadsl.discovery.revisers.thresholds.planes import Plane, Timer
from cadsl.discovery.revisers.thresholds.timers import (
    FirstSteps,
    add_ticks,
    fill_timers,
    write_layer,
)
from cadsl.discovery.synthesis.features import negate
from cadsl.discovery.synthesis.fitted_rule import FittedRule
from cadsl.discovery.tables.contingency import ContingencyTable, list_distinct_cases
from cadsl.model.core.relabel import relabel
from cadsl.model.expr import SELF, Apply, Count, Expr, Let, Reduce, State, Sum, apply, walk
from cadsl.model.rule import Chance, Clause, Rule


def explain_exactly(
    observations: Observations, fitted: FittedRule, planes: Sequence[Plane], budget: Budget
) -> LayeredExplanation | None:
    """A rule that fits every complete case, unless it may only have memorised a few cells."""
    has_timers = any(isinstance(plane, Timer) for plane in planes)
    if first := has_timers and FirstSteps(observations, fitted.conditions, planes):
        fitted = first.refit(first.refit(fitted))
    plain = explain_by_rule(observations, fitted)
    support = tuple(check_support(plain, budget))
    if not all(check.passed for check in support):
        return None
    writer, checks = _ThresholdWriter(observations, fitted, planes), support
    tallies = [it.read for it in planes if it.kind in ("timer", "slope")]  # these need no `param`
    for cut in filter(is_cut, fitted.conditions):
        if cut.children[0] not in tallies:
            if (margin := measure_margin(observations, fitted, planes, cut)) is None:
                return None
            writer.round_cut(cut, margin)
            checks = (*support, Check("clock", remark("clock"))) if margin.is_clock else checks
    if (found := _start_timers(writer, first) if first else writer.explain(())) is None:
        return None
    if (unseen := _count_unseen(fitted.table)) > 0:
        writer.doubts.append(remark("unseen-regimes", count=unseen))
    return replace(found, checks=checks, doubts=tuple(writer.doubts))


def explain_by_chance(
    observations: Observations, fitted: FittedRule, timers: Sequence[Plane]
) -> LayeredExplanation:
    """A stochastic rule for the frames from which on all its timers are known."""
    writer = _ThresholdWriter(observations, fitted, timers)
    writer.name_chances()
    caps = [timer.cap for timer in writer.timers]
    first = max(caps)
    runs = [run for run in observations.runs if run.steps > first]
    # As a recording, the later frames still lead back to those that were given.
    later = observations.with_runs(run.crop(np.s_[:, first:]) for run in runs)
    filled = (fill_timers(run, writer.timers, np.array(caps)) for run in runs)
    return replace(
        writer.explain([[timer.settled] for timer in writer.timers]),
        observations=replace(later, recording=Recording(observations, ())),
        hidden=tuple({name: it[:, first:] for name, it in layers.items()} for layers in filled),
        notes=(remark("timers-left-out", names=writer.quote_timers(), steps=first),),
    )


def _start_timers(writer: "_ThresholdWriter", first: FirstSteps) -> LayeredExplanation | None:
    """The explanation with timers that replay the first frames too. Unusual starts cost bits."""
    if (inferred := first.infer(writer.fitted)) is None:
        return None
    (usual, starts), observations = inferred, writer.observations
    pairs = list(zip(observations.runs, starts, strict=True))
    cells = sum(int((it != usual[run.cells[:, :1]]).any(axis=-1).sum()) for run, it in pairs)
    total = sum(run.cells[:, 0].size for run in observations.runs)
    topic: Topic = "timers-inferred" if cells else "timers-fresh"
    steps = max(timer.cap for timer in writer.timers)
    return replace(
        writer.explain(usual.T.tolist()),
        data_bits=count_error_bits(cells, total, steps + 1),
        hidden=tuple(fill_timers(run, writer.timers, it) for run, it in pairs),
        notes=(remark(topic, names=writer.quote_timers(), cells=cells, steps=steps),),
    )


def _count_unseen(table: ContingencyTable) -> int:
    """The cases of the window that were never met under some values of the planes."""
    seen = table.examples
    on_planes = [it for it in table.conditions if list_reads((it,))]
    own = [SELF] * (SELF in table.conditions)
    in_window = tuple(it for it in table.conditions if it not in on_planes)
    possible = list_neighborhoods(in_window, seen.states, seen.dims)
    tallies = [
        np.bincount(list_distinct_cases(cases, conditions)[0].columns[SELF] * len(own), None, 256)
        for cases, conditions in ((possible, in_window), (seen, [*own, *on_planes]))
    ]
    return int(tallies[0] @ tallies[1]) - len(table)


class _ThresholdWriter:
    """Carries a rule over state indices and planes to the data's labels, with named numbers."""

    def __init__(
        self, observations: Observations, fitted: FittedRule, planes: Sequence[Plane]
    ) -> None:
        self.observations, self.fitted, self.clauses = observations, fitted, fitted.rule.clauses
        self.planes: dict[Expr, Plane] = {plane.read: plane for plane in planes}
        self.timers = [plane for plane in planes if isinstance(plane, Timer)]
        self.params = ParamTable(observations)
        self.doubts: list[Remark] = []
        self._new: dict[Expr, Expr] = {}
        for cut in filter(is_cut, fitted.conditions):
            self._replace_test(cut, apply(">=", cut.children[0], get_threshold(cut)))

    def round_cut(self, cut: Expr, margin: Margin) -> None:
        """Make a threshold a round `param`. A difference from 0 becomes a plain comparison."""
        subject = cut.children[0]
        kind = self.fitted.table.examples.evaluate(subject).dtype
        op, number = margin.choose_round_number(kind)
        if isinstance(subject, Apply) and subject.op == "-" and number == 0:
            self._replace_test(cut, apply(op, *subject.args))
            return
        stem, step = list_reads((subject,))[0].plane.split()[0], kind.kind != "f"
        low, high = margin.low + step * (op == ">="), margin.high - step * (op == ">")
        param = self.params.add(f"{stem}_threshold", number, low, high)
        self._replace_test(cut, apply(op, subject, param))
        if margin.frames and low < high:
            self.doubts.append(remark("loose-threshold", name=param.name, frames=margin.frames))

    def name_chances(self) -> None:
        """Make a `param` of each chance that is a plain number, and leave the rest to the state."""
        clauses = list(self.clauses)
        for number, clause in enumerate(clauses):
            estimates = [it for it in self.fitted.estimates if it.clause == number]
            if estimates and not isinstance(estimates[0].meaning, str):
                params = (self.params.add("p", it.value, it.low, it.high) for it in estimates)
                options = zip((State(int(it.meaning)) for it in estimates), params, strict=True)
                clauses[number] = replace(clause, outcome=Chance(tuple(options)))
        self.clauses = tuple(clauses)

    def explain(self, starts: Sequence[Sequence[int]]) -> LayeredExplanation:
        """The explanation whose timers start at `[timer][state]`, with nothing inferred."""
        observations, fitted = self.observations, self.fitted
        shown = Rule("", tuple(Clause(None, State(0), it) for it in fitted.conditions))
        conditions = [it.guard for it in self._translate(shown).clauses if it.guard]
        kinds = ([self.planes[r].kind for r in list_reads((it,))] for it in fitted.conditions)
        rule = _name_counts(self._translate(Rule("found", self.clauses)))
        rule = add_ticks(rule, self.timers, observations.states)
        pairs, intervals = zip(self.timers, starts, strict=True), self.params.intervals
        layers = [write_layer(timer, start, observations.states) for timer, start in pairs]
        return LayeredExplanation(
            observations=observations,
            model_bits=fitted.model_bits + len(intervals) * log2(fitted.table.cases) / 2,
            data_bits=fitted.data_bits,
            fits=not fitted.is_random,
            stated=make_automaton(observations, [rule], layers),
            intervals=intervals,
            proposers={c: (*k, "catalog")[0] for c, k in zip(conditions, kinds, strict=True)},
        )

    def quote_timers(self) -> str:
        """The names of the timers, for a sentence."""
        return " and ".join(f"`{timer.read.plane}`" for timer in self.timers)

    def _translate(self, rule: Rule) -> Rule:
        rule = relabel(rule.substitute(self._new), self.observations.states)
        return rule.substitute({read: plane.expr for read, plane in self.planes.items()})

    def _replace_test(self, old: Expr, new: Expr) -> None:
        self._new |= {old: new, negate(old): negate(new)}


def _name_counts(rule: Rule) -> Rule:
    """The rule with a `let` for each count that it uses twice."""
    uses = [child for node in walk(rule.expressions()) for child in node.children]
    counts = [it for it in dict.fromkeys(uses) if isinstance(it, Count | Sum | Reduce)]
    return rule.substitute({it: Let("n", it) for it in counts if uses.count(it) > 1})

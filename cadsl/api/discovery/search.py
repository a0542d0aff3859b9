"""From data and options to what discovery finds in them."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, tee
from math import inf
from numbers import Integral
from typing import Any, cast, get_args

import numpy as np

from cadsl.api.discovery.covariates import Times, add_covariates, list_layer_values
from cadsl.api.discovery.data import DiscoveryInput, list_inputs, turn_time_last
from cadsl.api.discovery.evidence import Evidence
from cadsl.api.discovery.layered_evidence import LayeredEvidence
from cadsl.api.discovery.result import Findings, ReplayedRule
from cadsl.api.discovery.sentences import ONE_FRAME
from cadsl.api.discovery.spec_writer import SpecWriter
from cadsl.api.discovery.task import read_task
from cadsl.api.inputs.frames.reader import list_input_files, propose_readings, propose_rivals
from cadsl.api.inputs.options import (
    FrameOptions,
    FrameSource,
    Layers,
    check_number,
    drop_unset,
    select_options,
)
from cadsl.api.inputs.setup import HasSetup, Setup
from cadsl.discovery.budget import SECONDS_PER_MILLION_CELLS, Budget, OutOfTime, Population
from cadsl.discovery.checks.replay import check_replay
from cadsl.discovery.checks.verdict import judge
from cadsl.discovery.data.axes import is_picture
from cadsl.discovery.layered_explanation import LayeredExplanation
from cadsl.discovery.remarks import remark
from cadsl.discovery.search import search_explanations
from cadsl.language.reader import parse_spec
from cadsl.model import limits
from cadsl.model.cells.axes import count_dims
from cadsl.model.errors import CadslError, Location

_SEARCH_OPTIONS = ("radius", "gap", "seed", "evaluations", "time_limit", "population")
_CHECKING_SECONDS = 0.5
"""The time past the limit in which the best rule may still be checked and replayed."""

_RIVAL_BITS = 4
"""By how much a rule must be shorter to overturn the likeliest reading of a picture."""

_LEAST = {"radius": 1, "gap": 1, "seed": 0, "evaluations": 0}


class DiscoveryOptions(FrameOptions, total=False):
    """The options of `cadsl.discover` that a spec's task may state too."""

    radius: int | None
    gap: int | None
    seed: int | None
    evaluations: int | None
    time_limit: float | None
    population: Population | None
    layers: Layers | None
    times: Times | None


@dataclass(frozen=True)
class PreparedSearch:
    """Each way to read the data, and the budget of the search. `rivals` have other cells."""

    inputs: list[DiscoveryInput]
    budget: Budget
    rivals: Sequence[list[DiscoveryInput]] = ()


def prepare_search(
    data: FrameSource | HasSetup | Setup,
    stated: DiscoveryOptions,
    progress: Callable[[str], None] | None = None,
) -> PreparedSearch:
    """Check the options and read the data, which may be that of a spec's task."""
    started = time.monotonic()
    options: dict[str, Any] = {**drop_unset(stated)}
    task = read_task(data, DiscoveryOptions.__annotations__)
    if task is not None:
        data, options = task.sources, task.options | options
    settings, reading = _check_settings(options), select_options(options, FrameOptions)
    frames = cast(FrameSource, data)
    declared = task.states if task else None
    readings = propose_readings(frames, reading, declared=declared, keeps_ties=True)
    files = task.inputs if task else list_input_files(frames)
    gap = settings.pop("gap", 1)
    limits.GAP.check(gap)
    inputs, *rivals = (
        [
            replace(it, observations=replace(it.observations, gap=gap))
            for it in list_inputs(each, files, reading)
        ]
        for each in (readings, *propose_rivals(readings[0], reading, declared))
    )
    inputs = add_covariates(inputs, options.get("layers"), options.get("times"))
    if "time_limit" not in settings:
        millions = sum(run.cells.size for run in inputs[0].observations.runs) / 1e6
        seconds, started = SECONDS_PER_MILLION_CELLS * max(1, millions), time.process_time()
        settings |= {"time_limit": seconds, "clock": time.process_time}
    return PreparedSearch(inputs, Budget(**settings, progress=progress, started=started), rivals)


def run_search(prepared: PreparedSearch) -> Findings:
    """The shortest explanation under any reading, judged and replayed from its text."""
    found, first = _build_findings(prepared.inputs, prepared.budget), prepared.inputs[0]
    picture = first.reading.sources[0]
    for rival in prepared.rivals:
        is_complement = rival[0].reading.sources[0].array.shape == picture.array.shape
        if not is_complement or (found.verdict == "exact" and not _is_quiescent(found)):
            other = _build_findings(rival, prepared.budget)
            found = other if _measure_rule(other) + _RIVAL_BITS < _measure_rule(found) else found
    if picture.tie and found.verdict != "exact":
        raise CadslError(picture.tie, Location(picture.name))
    if "axes" not in first.options:
        _refuse_lone_frame(first, found)
    return found


def _measure_rule(found: Findings) -> float:
    """The bits of an exact rule, and more if its background does not stay blank."""
    if found.verdict != "exact":
        return inf
    return float(found.summary()["bits"]) + 2 * _RIVAL_BITS * (not _is_quiescent(found))


def _is_quiescent(found: Findings) -> bool:
    blank = np.full((8,) * count_dims(found.axes), found.states[0])
    return bool(found.predict_proba(blank)[..., 0].mean() > 0.5)


def _build_findings(possible: list[DiscoveryInput], budget: Budget) -> Findings:
    widest = max(reading.observations.dims for reading in possible)
    limits.SEARCH_WINDOW.check((2 * (budget.radius or 1) + 1) ** widest)
    if len(possible[0].observations.states) == 1:
        return Findings("no-rule", True, possible[0])
    spares, offered = tee(turn_time_last(possible))  # clean data never pays for the copy
    result = search_explanations(
        [it.observations for it in possible], budget, (it.observations for it in offered)
    )
    complete = result.is_complete
    with budget.enforce(_CHECKING_SECONDS):
        judgement = judge(result.explanations, complete, budget)
    best = judgement.found
    shown = best or next(iter(result.explanations), None)
    cells = (shown.observations.as_given if shown else possible[0].observations).runs[0].cells
    reading = next(it for it in chain(possible, spares) if it.observations.runs[0].cells is cells)
    ranked = tuple(dict.fromkeys(filter(None, (best, *result.explanations))))
    if best is None:
        return Findings(judgement.verdict, complete, reading, None, (), ranked, budget.radius)
    writer = SpecWriter(best)
    values = list_layer_values(writer.automaton)
    spec, replayed = parse_spec(writer.code, name="the discovered spec", layers=values), 0
    if judgement.verdict == "exact":
        try:
            with budget.enforce(_CHECKING_SECONDS):
                check, replayed = check_replay(spec, best)
            judgement = judgement.add(check)
        except OutOfTime:
            judgement, complete = judgement.add(remark("unchecked")), False
    evidence = Evidence(best, writer, judgement.holdout, judgement.checks)
    if isinstance(best, LayeredExplanation):
        evidence = LayeredEvidence(best, writer, None, judgement.checks)
    finding = ReplayedRule(evidence, spec, replayed)
    verdict, doubts = judgement.verdict, judgement.doubts
    return Findings(verdict, complete, reading, finding, doubts, ranked, budget.radius)


def _refuse_lone_frame(given: DiscoveryInput, found: Findings) -> None:
    """One 2-D frame can be read as a run on a line, which only a clear rule puts beyond doubt."""
    line, (data, *others) = given.observations, given.reading.sources
    if others or line.dims > 1 or line.gap > 1 or len(line.runs[0].cells) > 1:
        return
    # Misreading that differs by state is loose enough to pass off the clumps of a picture.
    is_clear = found.verdict == "exact" or (found.verdict == "noisy" and found.confusion is None)
    if is_clear or not found.complete:
        return
    if found.axes == "stx" or (found.has_rule and is_picture(line, found.summary()["bits"])):
        raise CadslError(
            f"an array of shape {data.array.shape} looks like one frame; {ONE_FRAME}. "
            f"If it is one run of a 1-D automaton, add --axes {found.axes}",
            Location(data.name),
        )


def _check_settings(options: dict[str, Any]) -> dict[str, Any]:
    settings = {name: options[name] for name in _SEARCH_OPTIONS if name in options}
    for name, least in _LEAST.items():
        value = settings.get(name, least)
        if not isinstance(value, Integral) or int(value) < least:
            raise CadslError(f"the {name} must be a whole number from {least} up, not {value!r}")
    if (
        seconds := check_number("time_limit", options.get("time_limit"))
    ) is not None and not seconds > 0:
        raise CadslError(f"the time limit must be some seconds above 0, not {seconds:g}")
    if settings.get("population", "seeded") not in get_args(Population):
        raise CadslError(f"the population is seeded or random, not {settings['population']!r}")
    return settings if seconds is None else settings | {"time_limit": seconds}

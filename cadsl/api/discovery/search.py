"""From data and options to what discovery finds in them."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, cast, get_args

from cadsl.api.discovery.data import ONE_FRAME, DiscoveryInput, list_inputs
from cadsl.api.discovery.evidence import Evidence
from cadsl.api.discovery.result import Findings, ReplayedRule
from cadsl.api.discovery.task import read_task
from cadsl.api.discovery.wording import SpecWriter
from cadsl.api.inputs.frames import list_input_files, propose_readings
from cadsl.api.inputs.options import (
    FrameOptions,
    FrameSource,
    check_number,
    drop_unset,
    select_options,
)
from cadsl.api.inputs.setup import HasSetup, Setup
from cadsl.discovery.budget import Population, Search
from cadsl.discovery.checks.replay import replay
from cadsl.discovery.checks.verdict import judge
from cadsl.discovery.data.axes import is_picture
from cadsl.discovery.search import search_explanations
from cadsl.language.reader import parse_spec
from cadsl.model import limits
from cadsl.model.errors import CadslError, Location

_SEARCH_OPTIONS = ("radius", "gap", "seed", "evaluations", "time_limit", "population")
_LEAST = {"radius": 1, "gap": 1, "seed": 0, "evaluations": 0}


class DiscoveryOptions(FrameOptions, total=False):
    """The options of `cadsl.discover` that a spec's task may state too."""

    radius: int | None
    gap: int | None
    seed: int | None
    evaluations: int | None
    time_limit: float | None
    population: Population | None


@dataclass(frozen=True)
class PreparedSearch:
    """Each way to read the data, and the search that has yet to run."""

    inputs: list[DiscoveryInput]
    search: Search


def prepare_search(
    data: FrameSource | HasSetup | Setup,
    stated: DiscoveryOptions,
    progress: Callable[[str], None] | None = None,
) -> PreparedSearch:
    """Check the options and read the data, which may be that of a spec's task."""
    options: dict[str, Any] = {**drop_unset(stated)}
    task = read_task(data, DiscoveryOptions.__annotations__)
    if task is not None:
        data, options = task.sources, task.options | options
    search, reading = _build_search(options, progress), select_options(options, FrameOptions)
    frames = cast(FrameSource, data)
    readings = propose_readings(frames, reading, declared=task.states if task else None)
    files = task.inputs if task else list_input_files(frames)
    return PreparedSearch(list_inputs(readings, files, reading), search)


def run_search(prepared: PreparedSearch) -> Findings:
    """The shortest explanation under any reading, judged and replayed from its text."""
    found, first = _build_findings(prepared.inputs, prepared.search), prepared.inputs[0]
    if "axes" not in first.options:
        _refuse_lone_frame(first, found)
    return found


def _build_findings(possible: list[DiscoveryInput], search: Search) -> Findings:
    widest = max(reading.observations.dims for reading in possible)
    limits.SEARCH_WINDOW.check((2 * (search.radius or 1) + 1) ** widest)
    if len(possible[0].observations.states) > 1:
        search_explanations([reading.observations for reading in possible], search)
    best = search.best
    verdict, doubts = judge(best, search)
    complete = not (search.interrupted or search.exhausted)
    cells = best and best.observations.runs[0].cells
    reading = next((r for r in possible if r.observations.runs[0].cells is cells), possible[0])
    if best is None or verdict == "no-rule":
        return Findings(verdict, complete, reading)
    wording = SpecWriter(best)
    spec, replayed = parse_spec(wording.code, name="the discovered spec"), 0
    if verdict == "exact":
        wrong, replayed = replay(spec.automaton, best)
        if wrong:
            verdict = "undecided"
            doubts.append(f"Replayed from its text, the rule gets {wrong:,} cells wrong.")
    finding = ReplayedRule(Evidence(best, wording), spec, replayed)
    return Findings(verdict, complete, reading, finding, tuple(doubts))


def _refuse_lone_frame(given: DiscoveryInput, found: Findings) -> None:
    """One 2-D frame can be read as a run on a line, which only a clear rule puts beyond doubt."""
    line, (data, *others) = given.observations, given.reading.sources
    if others or line.dims > 1 or len(line.runs[0].cells) > 1:
        return
    if found.verdict in ("exact", "noisy") or not found.complete:
        return
    if found.axes == "stx" or (found.has_rule and is_picture(line)):
        raise CadslError(
            f"an array of shape {data.array.shape} looks like one frame; {ONE_FRAME}. "
            f"If it is one run of a 1-D automaton, add --axes {found.axes}",
            Location(data.name),
        )


def _build_search(options: dict[str, Any], progress: Callable[[str], None] | None) -> Search:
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
    return Search(**settings, report=progress or Search.report)

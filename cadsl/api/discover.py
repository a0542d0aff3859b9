"""Finding the rule behind frames."""

from collections.abc import Callable
from numbers import Integral
from pathlib import Path
from typing import Any, get_args

import numpy as np

from cadsl.api.discovery.data import ONE_FRAME, AxisReading, DiscoveryInput, gather, list_readings
from cadsl.api.discovery.evidence import Evidence
from cadsl.api.discovery.result import Discovery, ReplayedRule
from cadsl.api.discovery.task import read_task
from cadsl.api.discovery.wording import SpecWriter
from cadsl.discovery.budget import Population, Search
from cadsl.discovery.checks.replay import replay
from cadsl.discovery.checks.verdict import judge
from cadsl.discovery.data.axes import is_picture
from cadsl.discovery.data.observations import Observations
from cadsl.discovery.search import search_explanations
from cadsl.formats.output import check_output, replace_atomically
from cadsl.language.reader import parse_spec
from cadsl.model import limits
from cadsl.model.errors import CadslError, Location

__all__ = ["Discovery", "discover"]

_SEARCH_OPTIONS = ("radius", "gap", "seed", "evaluations", "time_limit", "population")
_DATA_OPTIONS = ("axes", "missing", "outside", "cell_size", "crop")
_LEAST = {"radius": 1, "gap": 1, "seed": 0, "evaluations": 0}


def discover(
    data: Any,
    *,
    axes: str | None = None,
    radius: int | None = None,
    gap: int | None = None,
    missing: float | None = None,
    outside: float | None = None,
    seed: int | None = None,
    evaluations: int | None = None,
    time_limit: float | None = None,
    population: Population | None = None,
    cell_size: float | None = None,
    crop: str | tuple[int, int, int, int] | None = None,
    output: str | Path | None = None,
    cleaned: str | Path | None = None,
    probe: str | Path | None = None,
    progress: Callable[[str], None] | None = None,
) -> Discovery:
    """The shortest explanation of some frames.

    `data` is an array, a file or folder, a list of those, or a spec with a `discover` task.

    - `axes`: such as `"tyx"` or `"stx"`. `gap`: the steps from one frame to the next.
    - `missing`, `outside`: the values of cells that were not seen, or are no part of the world.
    - `cell_size`, `crop`: pixels to a cell, and the part of a picture to read.
    - `radius`: the furthest to look. `evaluations`, `time_limit`: the budget of evolution, and
      seconds for the whole search. `population="random"` evolves without natural seeds.
    - `output`, `cleaned`, `probe`: files for the spec, the frames as they truly were, and a start
      that would settle the unseen cases. `progress` hears what the search is doing.
    """
    stated = locals()
    options = {k: stated[k] for k in _SEARCH_OPTIONS + _DATA_OPTIONS if stated[k] is not None}
    task = read_task(data, _SEARCH_OPTIONS + _DATA_OPTIONS)
    if task is not None:
        data, options = task.sources, task.options | options
    search = _search(options, progress)
    pictures = {"cell_size": options.get("cell_size"), "crop": options.get("crop")}
    given = gather(data, _check_number(options, "missing"), task, **pictures)
    _check_outputs(given, output, cleaned, probe)
    possible = list_readings(given, options.get("axes"), _check_number(options, "outside"), task)
    found = _build_discovery(given, possible, search)
    if "axes" not in options:
        _refuse_lone_frame(given, found, possible[0].observations)
    if found.has_rule:
        if output is not None:
            found.write(output)
        if cleaned is not None:
            _save(Path(cleaned), found.cleaned)
        if probe is not None and found.probe is not None:
            _save(Path(probe), found.probe)
    return found


def _build_discovery(
    given: DiscoveryInput, possible: list[AxisReading], search: Search
) -> Discovery:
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
        return Discovery(verdict, complete, given, reading)
    wording = SpecWriter(best)
    spec, replayed = parse_spec(wording.code, name="the discovered spec"), 0
    if verdict == "exact":
        wrong, replayed = replay(spec.automaton, best)
        if wrong:
            verdict = "undecided"
            doubts.append(f"Replayed from its text, the rule gets {wrong:,} cells wrong.")
    finding = ReplayedRule(Evidence(best, wording), spec, replayed)
    return Discovery(verdict, complete, given, reading, finding, tuple(doubts))


def _refuse_lone_frame(given: DiscoveryInput, found: Discovery, line: Observations) -> None:
    """One 2-D frame can be read as a run on a `line`, which only a clear rule puts beyond doubt."""
    data, *others = given.arrays
    if others or line.dims > 1 or len(line.runs[0].cells) > 1:
        return
    if found.verdict in ("exact", "noisy") or not found.complete:
        return
    if found.axes == "stx" or (found.has_rule and is_picture(line)):
        raise CadslError(
            f"an array of shape {data.values.shape} looks like one frame; {ONE_FRAME}. "
            f"If it is one run of a 1-D automaton, add --axes {found.axes}",
            Location(data.name),
        )


def _search(options: dict[str, Any], progress: Callable[[str], None] | None) -> Search:
    settings = {name: options[name] for name in _SEARCH_OPTIONS if name in options}
    for name, least in _LEAST.items():
        value = settings.get(name, least)
        if not isinstance(value, Integral) or int(value) < least:
            raise CadslError(f"the {name} must be a whole number from {least} up, not {value!r}")
    if (seconds := _check_number(options, "time_limit")) is not None and not seconds > 0:
        raise CadslError(f"the time limit must be some seconds above 0, not {seconds:g}")
    if settings.get("population", "seeded") not in get_args(Population):
        raise CadslError(f"the population is seeded or random, not {settings['population']!r}")
    return Search(**settings, report=progress or Search.report)


def _check_number(options: dict[str, Any], name: str) -> float | None:
    value = options.get(name)
    try:
        return None if value is None else float(value)
    except (TypeError, ValueError):
        raise CadslError(f"`{name}` takes a number, not {value!r}") from None


def _check_outputs(
    given: DiscoveryInput, output: str | Path | None, *arrays: str | Path | None
) -> None:
    paths = [Path(path) for path in (output, *arrays) if path is not None]
    for path in paths:
        check_output(path, given.files)
    if len({path.resolve() for path in paths}) < len(paths):
        raise CadslError("two outputs have the same name", Location(str(paths[-1])))
    if output is not None and Path(output).suffix.lower() not in (".ca", ".md", ""):
        raise CadslError(
            "the output is a spec; give it a name that ends in .ca", Location(str(output))
        )
    for path in (Path(path) for path in arrays if path is not None):
        if path.suffix.lower() not in (".npy", ".npz"):
            raise CadslError("frames are written as .npy or .npz", Location(str(path)))


def _save(path: Path, frames: np.ndarray | list[np.ndarray]) -> None:
    """Write one array, or several runs."""
    is_archive = path.suffix.lower() == ".npz"
    if isinstance(frames, list) and not is_archive:
        raise CadslError("runs of different sizes need an .npz file", Location(str(path)))
    with replace_atomically(path) as scratch, scratch.open("wb") as file:
        if isinstance(frames, list):
            np.savez_compressed(file, *frames)
        elif is_archive:
            np.savez_compressed(file, frames=frames)
        else:
            np.save(file, frames)

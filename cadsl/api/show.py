"""Pictures of specs, rules and frames, for the terminal and for notebooks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from math import prod
from operator import index
from typing import Unpack

import numpy as np
from rich.console import RenderableType
from rich.segment import Segments
from rich.text import Text

from cadsl.analysis.tracing import trace_visits
from cadsl.api.inputs.frames.reader import read_histories
from cadsl.api.inputs.layers import choose_shown_layer
from cadsl.api.inputs.options import FrameSource, Overrides, check_keywords, check_whole_number
from cadsl.api.inputs.recorded_layers import read_recorded_layer, select_recorded
from cadsl.api.inputs.setup import HasSetup, Setup
from cadsl.api.inputs.subject import Subject, is_data, open_subject, select_data_options
from cadsl.api.run import begin_run
from cadsl.api.solving import solve_task
from cadsl.engine.simulation import Simulation
from cadsl.language.printer import print_clause, print_expr, print_spec
from cadsl.model import limits
from cadsl.model.cells.history import History
from cadsl.model.errors import CadslError, Location
from cadsl.model.grid import format_size
from cadsl.model.layer import Layer
from cadsl.model.program import lower
from cadsl.model.spec import PatternStart, Spec
from cadsl.model.states import States
from cadsl.render.document import highlight_code, split_document
from cadsl.render.notebook import Displayed
from cadsl.render.page import Heading, Page
from cadsl.render.pictures import FramePicture, Legend, draw_allocation, draw_frame
from cadsl.render.rules.firing import Firing
from cadsl.render.rules.layered import LayeredFiring
from cadsl.render.rules.overview import draw_overview
from cadsl.render.rules.wording import Wording, is_hexagonal
from cadsl.render.runs.layers import read_layer
from cadsl.render.runs.recording import RecordedRun
from cadsl.render.runs.view import watch_run
from cadsl.render.shading import Shading
from cadsl.render.terminal.console import get_consoles
from cadsl.render.terminal.progress import show_progress

Cell = str | int | Sequence[int]

_MOST_CELLS_PREVIEWED = 1 << 24
"""The largest start or allocation that is worked out just to illustrate an automaton."""

_MOST_LAYERS_PREVIEWED = 2


@check_keywords
def show(
    subject: Subject | FrameSource | dict[str, np.ndarray],
    automaton: HasSetup | None = None,
    *,
    cell: Cell | None = None,
    step: int | None = None,
    show: str | None = None,
    **options: Unpack[Overrides],
) -> Page | RecordedRun | Displayed:
    """Draw frames, an automaton, a file of either, or a rule such as `"B3/S23"`.

    It prints in a terminal, and displays in a notebook.

    Frames are read as the `FrameOptions` say, and take the dimensions and colours of
    `automaton` if one is given. `step` picks one frame of them or of an
    automaton's run, and `cell` (x first) explains what the rule does to that cell in the step
    that follows. `show` names a layer to draw, of the automaton or of a run's archive or
    `run_layers`. Other options are those of `analyze`.
    """
    step = None if step is None else check_whole_number("step", step, 0, limits.STEPS)
    if isinstance(subject, dict):
        subject, show = select_recorded(subject, show)
    if is_data(subject):
        if cell is not None:
            raise CadslError(
                "--cell needs a rule: show a spec or --rule with --init DATA --frame K"
            )
        with show_progress("Reading"):
            like = automaton.setup if automaton else None
            found = _read_recordings(subject, like, step, show, options)
        return _play_or_draw(found)
    with show_progress("Drawing"):
        page = _build_page(open_subject(subject, **options), cell, step, show)
        console = get_consoles().out
        drawn = None if console.is_jupyter else Segments(console.render(page))
    if drawn is None:
        return Displayed(page)
    console.print(drawn)
    return page


def render_automaton_html(setup: Setup) -> str:
    """What a notebook shows for an automaton."""
    return Page(tuple(_describe(setup)))._repr_html_()


def _build_page(setup: Setup, cell: Cell | None, step: int | None, show: str | None) -> Page:
    if cell is not None:
        return Page(tuple(_explain_cell(setup, _parse_coordinates(cell), step or 0)))
    if step is not None or show is not None:
        return Page(tuple(_draw_frame(setup, step or 0, show)))
    return Page(tuple(_describe(setup)))


def _read_recordings(
    data: FrameSource, like: Setup | None, step: int | None, show: str | None, options: Overrides
) -> list[RecordedRun]:
    """Each run in the data, or its frame `step`."""
    reading = select_data_options(options, also=("rule", "rules_dir"))
    if options.get("rule") is not None:
        like = open_subject(None, rule=options["rule"], rules_dir=options.get("rules_dir"))
    automaton = like.spec.automaton if like else None
    if (recorded := read_recorded_layer(data, reading, automaton, show)) is not None:
        layer, values, dims = recorded
        (shading := Shading(layer)).widen([values])
        found = [RecordedRun(values, States.numbered(1), dims, layer.name, (), False, shading)]
    else:
        runs = map(History.without_holes, read_histories(data, reading, automaton))
        found = [RecordedRun(r.cells, r.states, r.dims, r.name, r.notes, False) for r in runs]
    return found if step is None else [_keep_frame(recording, step) for recording in found]


def _keep_frame(recording: RecordedRun, step: int) -> RecordedRun:
    if step > (last := recording.frames.shape[1] - 1):
        message = f"there is no frame {step}; the frames are 0 to {last}"
        raise CadslError(message, Location(recording.title))
    return replace(recording, frames=recording.frames[:, : step + 1], only_last=True)


def _play_or_draw(found: list[RecordedRun]) -> Page | RecordedRun | Displayed:
    console, view = get_consoles().out, found[0] if len(found) == 1 else Page(tuple(found))
    if console.is_jupyter:
        return Displayed(view)
    for recording in found:
        console.print(recording)
        recording.play()
    return view


def _build_wording(setup: Setup) -> Wording:
    return Wording(setup.spec.automaton, print_expr, print_clause)


def _describe(setup: Setup) -> Iterator[RenderableType]:
    spec = setup.spec
    if setup.text is not None:
        yield from split_document(setup.text)
        if setup.history or setup.params:
            yield Text("Options override parts of this text; what follows obeys them.", "dim")
    else:
        yield highlight_code(print_spec(Spec(spec.automaton)), most_lines=24)
    if not spec.automaton.rules:
        return
    yield from draw_overview(_build_wording(setup))
    if any(layer.is_given and not layer.values for layer in spec.automaton.layers):
        return
    has_patterns = isinstance(spec.start, PatternStart)
    if not (has_patterns or spec.automaton.layers or lower(spec.automaton).is_allocated):
        return
    run = begin_run(setup, "reference", None).simulation
    if prod(run.box.size) > _MOST_CELLS_PREVIEWED:
        return
    if (allocation := run.allocation()) is not None:
        yield Heading("Allocation at the start")
        yield draw_allocation(allocation[0], [rule.name for rule in spec.automaton.rules])
    if has_patterns and (start := run.pattern().crop()).population:
        yield Heading(f"Start: {format_size(start.size[: run.automaton.grid.dims])} cells")
        yield draw_frame(start.dense(), spec.automaton.states)
    for layer in spec.automaton.layers[:_MOST_LAYERS_PREVIEWED]:
        if np.ptp(read_layer(run, layer)):
            yield Heading(f"The layer {layer.name} at the start")
            yield _draw_layer(run, layer)


def _draw_layer(run: Simulation, layer: Layer) -> FramePicture:
    shading = Shading(layer)
    levels = shading.shade(read_layer(run, layer)[0])
    return FramePicture(levels, shading, is_hexagonal=is_hexagonal(run.automaton))


def _start_simulation(setup: Setup) -> Simulation:
    return begin_run(solve_task(setup), "auto", None).simulation


def _draw_frame(setup: Setup, step: int, show: str | None) -> Iterator[RenderableType]:
    run = _start_simulation(setup)
    layer = choose_shown_layer(run.automaton, show)
    with watch_run(run, step):
        run.advance(step)
    yield Heading(f"Step {step:,}")
    if layer:
        yield _draw_layer(run, layer)
        return
    yield FramePicture(run.cells[0], run.automaton.states, is_hexagonal=is_hexagonal(run.automaton))
    yield Legend(run.automaton.states)


def _explain_cell(setup: Setup, cell: tuple[int, ...], step: int) -> Iterator[RenderableType]:
    run = _start_simulation(setup)
    with watch_run(run, step):
        applied = list(trace_visits(setup.spec, run, cell, step))
    for visit, manner in zip_longest(applied, run.automaton.manners):
        by = f", by {visit.rule.name}" if len(run.automaton.rules) > 1 else ""
        yield Heading(f"Cell {','.join(map(str, cell))} from step {step:,} to {step + 1:,}{by}")
        if visit.layered:
            yield LayeredFiring(visit, visit.layered, manner or "once", _build_wording(setup))
        else:
            yield Firing(visit, _build_wording(setup))


def _parse_coordinates(cell: Cell) -> tuple[int, ...]:
    try:
        if isinstance(cell, str):
            parts = tuple(map(int, re.split(r"\s*,\s*|\s+", cell.strip("()[] "))))
        else:
            parts = tuple(map(index, np.atleast_1d(cell)))
    except (TypeError, ValueError):
        raise CadslError(f"cannot read the cell `{cell}`; write it as X,Y") from None
    limits.MAGNITUDE.check(max(map(abs, parts), default=0))
    return parts

"""`analyze`: the measures of an automaton's run, or of observed frames."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

from cadsl.analysis.cycles import Cycle, find_cycles, is_stochastic
from cadsl.analysis.measures import PER_FRAME, PER_RUN, choose_measures
from cadsl.analysis.runs import Observed, Runs, Simulated
from cadsl.analysis.summary import summarize
from cadsl.analysis.traits import find_traits
from cadsl.api.inputs.frames.reader import list_input_files, read_histories
from cadsl.api.inputs.layers import add_layer_means
from cadsl.api.inputs.options import (
    FrameSource,
    Outputs,
    Overrides,
    check_block,
    check_keywords,
    select_steps,
)
from cadsl.api.inputs.recorded_layers import detect_layer
from cadsl.api.inputs.setup import Setup
from cadsl.api.inputs.subject import Subject, is_data, open_subject, select_data_options
from cadsl.api.outputs.measures import sort_outputs, write_run_plot, write_run_table
from cadsl.api.reports.analysis import Analysis
from cadsl.api.run import load_backend
from cadsl.api.solving import solve_task
from cadsl.formats.output import check_outputs
from cadsl.model import limits
from cadsl.model.errors import CadslError
from cadsl.render.terminal.progress import show_progress


@check_keywords
@show_progress("Analyzing")
def analyze(
    subject: Subject | FrameSource = None,
    *,
    output: Outputs = None,
    measure: str | Sequence[str] | None = None,
    skip: int = 0,
    every: int | None = None,
    block: int | None = None,
    backend: str = "auto",
    **options: Unpack[Overrides],
) -> Analysis:
    """Measure a run of an automaton, a spec, a pattern or a rule; or frames, or a file of them.

    `output` is a `.csv` file with a row for each step, a plot (`.png`, `.svg`, `.pdf`) or both.
    `measure` names those to take besides the densities, and by default all are taken.
    They leave out the first `skip` frames and take each `every`-th after that: by default all,
    unless a pattern spreads far over an infinite grid. `block` is the side of a block for the block
    entropy. Frames are read as the `FrameOptions` say, and their holes are left out. An automaton
    takes the options of `CellularAutomaton.replace`.
    """
    block, files = check_block(block), sort_outputs(output, ("table", "plot"))
    runs: Runs
    if is_data(subject):
        check_outputs(files.values(), list_input_files(subject))
        reading = select_data_options(options)
        if detect_layer(subject, reading):
            raise CadslError(
                "these frames hold a layer's numbers and no states; analyze their spec"
            )
        history, *others = read_histories(subject, reading)
        if others:
            raise CadslError(f"these are {len(others) + 1} runs; analyze one at a time")
        history = history.without_holes()
        times = select_steps(history.cells.shape[1] - 1, skip, every)
        runs = Observed(history, range(len(history.cells)), times)
        name, notes = history.name, history.notes
    else:
        setup = open_subject(subject, **options)
        check_outputs(files.values(), setup.inputs)
        setup = solve_task(setup)
        name, (runs, notes) = setup.name, _simulate(setup, skip, every, backend)
    analysis = _build_analysis(name, runs, measure, block, notes)
    if "table" in files:
        write_run_table(files["table"], analysis)
    if "plot" in files:
        write_run_plot(files["plot"], analysis.title, analysis, runs.states)
    return analysis


def _simulate(
    setup: Setup, skip: int, every: int | None, backend: str
) -> tuple[Simulated, tuple[str, ...]]:
    """The runs to measure, and what the user should be told of them."""
    spec, notes = add_layer_means(setup.spec), setup.notes
    samples, times = range(setup.sample_count), select_steps(spec.length, skip, every)
    runs = Simulated(spec, samples, times, load_backend(backend), setup.previous)
    if spec.automaton.grid.is_infinite:
        notes += ("the grid is infinite: densities and entropies are of a window around the run",)
        if every is None and (runs := runs.thin()).times != times:
            notes += (f"the window is large, so 1 frame in {runs.times.step:,} is measured; "
                      "--every 1 takes all",)  # fmt: skip
    return runs, notes


def _build_analysis(
    name: str, runs: Runs, given: str | Sequence[str] | None, block: int | None,
    notes: tuple[str, ...],
) -> Analysis:  # fmt: skip
    own = dict(runs.spec.measures) if isinstance(runs, Simulated) else {}
    known = [*own, *PER_FRAME, *PER_RUN, "cycle"]
    wanted = choose_measures(given, known) or (
        list(own) if own and len(runs.states) == 1 else known
    )
    rules = runs.spec.automaton.rules if isinstance(runs, Simulated) else ()
    with show_progress("Measuring", len(runs.samples) * len(runs.times)) as bar:
        summary = summarize(runs, wanted, block, bar.advance)
    reached: list[Cycle | None] | None = None
    if isinstance(runs, Simulated) and (feature := runs.spec.automaton.layered_feature):
        notes += (f"with {feature}, no cycle is sought and rules have no traits",)
        wanted, rules = [name for name in wanted if name != "cycle"], ()
    if "cycle" in wanted and runs.times[-1] < limits.MEASURED_FRAMES.most:
        with show_progress("Seeking a cycle", runs.times[-1] + 1) as bar:
            reached = find_cycles(replace(runs, samples=range(1)), bar.advance)
    elif "cycle" in wanted:
        notes += ("the run is too long to seek a cycle in",)
    return Analysis(
        **vars(summary),
        name=name,
        is_stochastic=is_stochastic(runs),
        is_cycle_sought="cycle" in wanted,
        cycle=reached[0] if reached else None,
        rules=tuple(find_traits(rule, runs.states, len(runs.edges)) for rule in rules),
        notes=notes,
    )

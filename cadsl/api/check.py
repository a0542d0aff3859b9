"""`check`: a spec's expectations and dead clauses, or its score on observed frames."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Unpack

import numpy as np

from cadsl.analysis.expectations import run_expectations
from cadsl.api.inputs.alignment import align_layers_to_data
from cadsl.api.inputs.frames.selection import parse_frames
from cadsl.api.inputs.layers import remark_on_unknown_layers, skip_layer_frames
from cadsl.api.inputs.options import (
    FrameOptions,
    FrameSource,
    Overrides,
    check_keywords,
    drop_frame_options,
    select_options,
)
from cadsl.api.inputs.recorded_layers import read_layered_histories
from cadsl.api.inputs.subject import Subject, open_subject
from cadsl.api.reports.check import Checked
from cadsl.api.run import load_backend
from cadsl.api.solving import solve_task
from cadsl.engine.native.backend import advance
from cadsl.engine.simulation import Simulation, check_scheme_fits
from cadsl.engine.start import size_grid
from cadsl.language.printer import print_expr
from cadsl.model.arrays import FrozenArray
from cadsl.model.automaton import Automaton
from cadsl.model.cells.history import History
from cadsl.model.errors import CadslError, LimitError, Location, blame
from cadsl.model.layered.conservation import list_conserved
from cadsl.model.layered.dead_clauses import find_dead_layered_clauses
from cadsl.model.program import lower
from cadsl.model.rule import Clause, Rule
from cadsl.model.spec import ArrayStart, Conserves, Spec
from cadsl.model.verify import find_dead_clauses
from cadsl.render.terminal.progress import show_progress
from cadsl.scoring.layered import score_layered
from cadsl.scoring.score import add_up_score


@check_keywords
@show_progress("Checking")
def check(
    subject: Subject,
    against: FrameSource | dict[str, np.ndarray] | None = None,
    *,
    backend: str = "auto",
    **options: Unpack[Overrides],
) -> Checked:
    """Run the `expect` lines of an automaton or its file, and look for clauses that never fire.

    With `against`, an array or files of frames, score the automaton on those instead. They are
    read as the `FrameOptions` say. Variable layers come from a run's `.npz`, or from what
    `run_layers` returns. Other options are those of `CellularAutomaton.replace`.
    """
    setup = open_subject(subject, **(options if against is None else drop_frame_options(options)))
    if not (against is None or isinstance(against, dict)):
        setup = align_layers_to_data(setup, against, select_options(options, FrameOptions))
    name = str(setup.path or setup.bare_rule or "the spec")
    spec = solve_task(setup).spec
    states, stepper = spec.automaton.states, load_backend(backend)
    if against is not None:
        reading = select_options(options, FrameOptions)
        runs = read_layered_histories(against, reading, spec.automaton)
        first = parse_frames(reading).start
        spec = skip_layer_frames(spec, first)
        for run in runs:
            _check_runnable(spec, run)
        with show_progress("Scoring", sum(run.cells[:, 1:].size for run in runs)) as bar:
            scorer = score_layered if spec.automaton.layered_feature else add_up_score
            found = scorer(spec, runs, stepper or advance, bar.advance)
        found.first_mismatches = [
            replace(it, step=first + it.step) for it in found.first_mismatches
        ]
        if not found.scored:
            raise _make_unscored_error(spec, runs[0])
        notes = (*(note for run in runs for note in run.notes), *setup.layer_notes)
        if found.mismatches:
            notes += remark_on_unknown_layers(spec, runs[0].layers)
        if not found.is_calibrated:
            notes += setup.remark_on_interval()
        return Checked(name, states, score=found, notes=notes)
    check_scheme_fits(spec.automaton.update.scheme, size_grid(spec))
    findings = run_expectations(spec, spec.length, lambda e: print_expr(e, spec.automaton), stepper)
    dead = tuple(list_dead_clauses(spec.automaton))
    held = (finding.expectation.claim for finding in findings if finding.passed)
    totals = [*list_conserved(spec.automaton), *(c.total for c in held if isinstance(c, Conserves))]
    conserved = tuple(dict.fromkeys(print_expr(total, spec.automaton) for total in totals))
    return Checked(name, states, tuple(findings), dead, conserved=conserved)


def _make_unscored_error(spec: Spec, run: History) -> CadslError:
    dims = spec.automaton.grid.dims
    message = (
        "no cell can be scored: that takes consecutive frames that show the cell and enough "
        f"of its neighbors, and a {dims}-D run is [t, {', '.join('zyx'[-dims:])}]"
    )
    if run.cells.shape[1] == 2 and "previous" in lower(spec.automaton).planes:
        message = "the rule reads `previous`, so scoring a step takes three frames, not two"
    return CadslError(message, Location(run.name))


def _check_runnable(spec: Spec, run: History) -> None:
    """Refuse what `run` would refuse, by starting a simulation from the first frames."""
    start = ArrayStart(FrozenArray(run.cells[:, 0], copy=False))
    layers = tuple(
        replace(one, values=None) if one.name in run.layers else one
        for one in spec.automaton.layers
    )
    spec = replace(spec, automaton=replace(spec.automaton, layers=layers))
    with blame(Location(run.name)):
        simulation = Simulation(replace(spec, start=start), backend=load_backend("reference"))
        if spec.automaton.grid.is_infinite:  # Only a step shows whether the background holds.
            simulation.advance(1)


def list_dead_clauses(automaton: Automaton) -> list[Clause]:
    """Those that the user wrote, in rules that are not too large to tell."""
    dead: list[Clause] = []
    for rule in automaton.rules:
        if rule.notation is None:
            with suppress(LimitError):
                dead += _keep_whole_lines(_find_dead(rule, automaton), rule)
    return dead


def _find_dead(rule: Rule, automaton: Automaton) -> list[Clause]:
    if automaton.layered_feature:
        return find_dead_layered_clauses(rule, automaton)
    return find_dead_clauses(rule, automaton.states, automaton.grid.dims)


def _keep_whole_lines(dead: list[Clause], rule: Rule) -> list[Clause]:
    """A pattern with a symmetry stands for several clauses. It counts once, if all are dead."""
    live = Counter(c.location for c in rule.clauses) - Counter(c.location for c in dead)
    whole = (c for c in dead if not (c.location and c.location in live))
    return list({clause.location or id(clause): clause for clause in whole}.values())

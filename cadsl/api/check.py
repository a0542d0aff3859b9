"""`check`: a spec's expectations and dead clauses, or its score on observed frames."""

from contextlib import suppress
from typing import Any

from cadsl.analysis.expectations import run_expectations
from cadsl.api.inputs.frames import read_histories
from cadsl.api.reports.check import Checked
from cadsl.api.run import DEFAULT_STEPS, load_backend
from cadsl.api.subject import DATA_OPTIONS, open_subject
from cadsl.engine.native.backend import advance
from cadsl.language.printer import print_expr
from cadsl.model.automaton import Automaton
from cadsl.model.errors import LimitError
from cadsl.model.rule import Clause
from cadsl.model.verify import find_dead_clauses
from cadsl.render.terminal.progress import show_progress
from cadsl.scoring.score import score


@show_progress("Checking")
def check(subject: Any, against: Any = None, *, backend: str = "auto", **options: Any) -> Checked:
    """Run the `expect` lines of an automaton or its file, and look for clauses that never fire.

    With `against`, an array or files of frames, score the automaton on those instead. `axes` names
    their axes; NaN, masked cells and the value `missing` are holes; `labels` maps their values to
    states; and `cell_size` and `crop` say how to read pictures. Other options are `rules_dir` and
    those of `CellularAutomaton.replace`.
    """
    reading = {} if against is None else {name: options.pop(name, None) for name in DATA_OPTIONS}
    automaton = open_subject(subject, **options)
    name = str(automaton.path or automaton.setup.bare_rule or "the spec")
    spec = automaton.solved.spec
    states, stepper = spec.automaton.states, load_backend(backend)
    if against is not None:
        runs = read_histories(against, spec.automaton, **reading)
        with show_progress("Scoring", sum(run.cells[:, 1:].size for run in runs)) as bar:
            found = score(spec, runs, stepper or advance, bar.advance)
        return Checked(name, states, score=found, notes=tuple(n for r in runs for n in r.notes))
    last_step = DEFAULT_STEPS if spec.steps is None else spec.steps
    findings = run_expectations(spec, last_step, lambda e: print_expr(e, spec.automaton), stepper)
    return Checked(name, states, tuple(findings), tuple(_find_dead_clauses(spec.automaton)))


def _find_dead_clauses(automaton: Automaton) -> list[Clause]:
    """Those that the user wrote, in rules that are not too large to tell."""
    dead = []
    for rule in automaton.rules:
        if rule.notation is None:
            with suppress(LimitError):
                dead += find_dead_clauses(rule, automaton.states, automaton.grid.dims)
    return dead

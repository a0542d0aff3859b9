"""From the IR back to text that reads as the same automaton."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from cadsl.language.printing.draft import make_draft, with_default_neighborhood
from cadsl.language.printing.phrases import Phrases
from cadsl.language.printing.restating import Restater
from cadsl.language.printing.rules import format_clause, format_rule
from cadsl.language.printing.spelling import format_neighborhood
from cadsl.language.printing.statements import (
    format_allocation,
    format_expectation,
    format_grid,
    format_layer,
    format_layer_starts,
    format_schedule,
    format_start,
    format_states,
    format_task,
)
from cadsl.model.automaton import Automaton
from cadsl.model.expr import Expr
from cadsl.model.rule import Clause
from cadsl.model.spec import Spec


def print_spec(
    spec: Spec, *, expand: bool = False, start_file: str | None = None, map_file: str | None = None
) -> str:
    """A whole spec as bare code.

    `expand` writes clauses even for rules that have a code or a rule string. `start_file` and
    `map_file` name files, which the caller saves, for an array start and an allocation map.
    """
    spec = replace(spec, automaton=with_default_neighborhood(spec.automaton, expand))
    spec, phrases = make_draft(spec, expand)
    automaton = spec.automaton
    paragraphs = _list_paragraphs(
        [
            *format_states(automaton.states, automaton.layers, phrases),
            *map(format_layer, automaton.layers),
            format_grid(automaton.grid, phrases),
            *_print_neighborhoods(automaton, phrases),
        ],
        [f"param {name} = {value}" for name, value in spec.params],
        [f"let {name} = {body}" for name, body in phrases.lets.items()],
        [format_rule(rule, phrases) for rule in automaton.rules],
        [*format_allocation(automaton, phrases, map_file), *format_schedule(automaton, phrases)],
        [
            *format_start(spec.start, automaton.states, phrases, start_file),
            *format_layer_starts(automaton.layers, phrases),
            *([f"seed {spec.seed}"] if spec.seed else []),
            *([] if spec.steps is None else [f"steps {spec.steps}"]),
        ],
        [f"measure {name} = {phrases[body].text}" for name, body in spec.measures],
        [format_expectation(e.claim, automaton, phrases) for e in spec.expectations],
        [format_task(spec.task)] if spec.task else [],
    )
    return paragraphs + "\n"


def print_clause(clause: Clause, automaton: Automaton) -> str:
    """A clause on one line, for display: lets appear by name and large tables are elided."""
    restater = Restater(automaton.states, automaton.grid.dims)
    clause = restater.clause(clause)
    return format_clause(clause, _draft_briefly(restater, automaton))


def print_expr(expr: Expr, automaton: Automaton) -> str:
    """An expression on one line, for display, as in `print_clause`."""
    restater = Restater(automaton.states, automaton.grid.dims)
    expr = restater.measure(expr)
    return _draft_briefly(restater, automaton)[expr].text


def _draft_briefly(restater: Restater, automaton: Automaton) -> Phrases:
    phrases = Phrases(automaton, (), brief=True)
    phrases.add(restater.roots)
    return phrases


def _list_paragraphs(*groups: Iterable[str]) -> str:
    return "\n\n".join(filter(None, map("\n".join, groups)))


def _print_neighborhoods(automaton: Automaton, phrases: Phrases) -> Iterator[str]:
    if default := automaton.default_neighborhood:
        yield f"neighborhood {format_neighborhood(default, phrases.dims)}"
    for cells, name in phrases.regions.items():
        yield f"neighborhood {name} = {format_neighborhood(cells, phrases.dims)}"

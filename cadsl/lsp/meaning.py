"""What the reader makes of a text: its problems, and what its names stand for. Nothing is run.

This may take long or open files, so the server calls it in another process.
"""

import io
from contextlib import suppress
from pathlib import Path

from rich.console import Console, RenderableType

from cadsl.api.check import list_dead_clauses
from cadsl.engine.simulation import check_scheme_fits
from cadsl.engine.start import size_grid
from cadsl.language.printer import print_clause, print_expr
from cadsl.language.reader import read_source
from cadsl.language.reading.expressions.reader import Expressions
from cadsl.language.reading.expressions.scope import BUILT_IN, Scope
from cadsl.language.reading.rules.clauses import replaces_blocks
from cadsl.language.reading.schedules import UNNAMED_RULE
from cadsl.language.syntax.parser import parse
from cadsl.language.syntax.source import Source
from cadsl.lsp.answers import Description, Problem
from cadsl.model import limits
from cadsl.model.automaton import Automaton
from cadsl.model.core.evaluate import REAL, find_bounds
from cadsl.model.errors import CadslError
from cadsl.model.expr import Const, Expr, Other, Read, State, Toward, walk
from cadsl.model.layered.planes import Builder
from cadsl.model.layered.proving import list_possible_rows
from cadsl.model.layered.unfolding import unfold
from cadsl.render.pictures import Legend
from cadsl.render.rules.neighborhoods import NeighborhoodPicture
from cadsl.render.rules.rule_picture import RulePicture
from cadsl.render.rules.wording import Wording

_PICTURE_WIDTH = 64
"""Columns that the hover windows of VS Code and of an 80-column terminal show unwrapped."""

_MOST_LISTED = 8
"""A name with gaps in its range has its values listed, if they are no more than this."""


def find_problems(text: str, path: Path) -> list[Problem]:
    """The reader's first error or, if it has none, a warning for each clause that cannot fire."""
    try:
        spec, _ = read_source(Source(text, str(path), path.parent))
    except CadslError as error:
        return [Problem(error.message, error.location)]
    problems = [
        Problem("this clause can never fire", clause.location, is_dead_clause=True)
        for clause in list_dead_clauses(spec.automaton)
    ]
    try:
        check_scheme_fits(spec.automaton.update.scheme, size_grid(spec))
    except CadslError as error:
        problems.append(Problem(error.message, error.location, statement="grid"))
    return problems


def describe_name(text: str, path: Path, name: str, kind: str, rule: str | None) -> Description:
    """A name's values or picture. `rule` names the rule that it is local to, if any."""
    with suppress(CadslError):
        spec, scope = read_source(Source(text, str(path), path.parent))
        automaton = spec.automaton
        rules = {rule.name: rule for rule in automaton.rules}
        if kind == "rule" and name in rules and rules[name].layered_feature:
            return Description(f"a rule with {rules[name].layered_feature}")
        if kind == "rule" and name in rules:
            picture = RulePicture(rules[name], Wording(automaton, print_expr, print_clause))
            return Description(picture=_draw(Legend(automaton.states), "", picture))
        if kind == "neighborhood":
            return _describe_neighborhood(name, scope)
        meaning = _find_local(name, rule, scope) if rule else scope.names.get(name)
        meaning = BUILT_IN.get(name) if kind == "built in" else meaning
        if isinstance(meaning, Expr) and kind != "argument":
            return Description(_describe_values(meaning, scope, automaton))
    return Description()


def _find_local(name: str, rule: str, scope: Scope) -> object:
    """What a rule's own `let` stands for. The rule itself keeps only those that clauses use."""
    reader = Expressions(scope.inner())
    for statement in parse(scope.source).find("rule"):
        if (statement.children[0] or UNNAMED_RULE) == rule:
            reader.scope.has_blocks = replaces_blocks(statement.children[1])
            for let in statement.find("let", "function"):
                reader.scope.define(let.children[0], let)
    reader.settle(name)
    return reader.scope.names.get(name)


def _describe_neighborhood(name: str, scope: Scope) -> Description:
    cells = scope.neighborhoods.get(name)
    if cells is None:
        return Description()
    size = f"{cells.size:,} {'cell' if cells.size == 1 else 'cells'}"
    return Description(size, _draw(NeighborhoodPicture(cells, scope.dims)))


def _describe_values(meaning: Expr, scope: Scope, automaton: Automaton) -> str:
    states = automaton.states
    if isinstance(meaning, State):
        return f"the state with value {meaning.value}"
    meanings = scope.arithmetic.interpret(meaning)
    builder = Builder(automaton)
    unfolded = unfold(meanings.whole, builder)
    if any(isinstance(node, Other | Toward) for node in walk([unfolded])):
        return f"a {'real' if meanings.is_real else 'whole'} number for each neighbor"
    core = builder.to_core(unfolded)
    if isinstance(core, Const):
        return f"equals {core.value}"
    low, high = bounds = find_bounds([core])[core]
    if bounds == REAL:
        return "a real number"
    if high - low >= limits.GRID_SIDE.most - 1 and not isinstance(meaning, Read):
        return "a whole number"  # Such bounds tell of the largest grid, and not of this one.
    if (rows := list_possible_rows([core], states)) is not None:
        values = sorted(rows[:, 0].tolist())
        low, high = values[0], values[-1]
        if high - low >= len(values) <= _MOST_LISTED:
            return f"one of {', '.join(map(str, values))}"
    return f"a whole number in {low}..{high}"


def _draw(*parts: RenderableType) -> str:
    page = io.StringIO()
    console = Console(file=page, width=_PICTURE_WIDTH, color_system=None, markup=False, emoji=False)
    for part in parts:
        console.print(part)
    return "\n".join(line.rstrip() for line in page.getvalue().splitlines())

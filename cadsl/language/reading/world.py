"""Settling the world that rules act in: the states, the grid and the neighborhoods."""

from dataclasses import replace

from lark import Token

from cadsl.language.reading.colors import with_colors, with_glyphs
from cadsl.language.reading.expressions.neighborhoods import declare_neighborhood
from cadsl.language.reading.expressions.reader import Expressions
from cadsl.language.reading.grids import read_dims, read_grid
from cadsl.language.reading.rules.notations import Notations
from cadsl.language.reading.statements import Statements
from cadsl.language.reading.states import read_states
from cadsl.language.syntax.source import Syntax
from cadsl.model.expr import State
from cadsl.model.grid import Grid
from cadsl.model.states import States


def settle_world(statements: Statements, reader: Expressions, notations: Notations) -> Grid:
    """Put the states, axes and neighborhoods into the reader's scope, and give the grid.

    What a spec leaves unsaid comes from its first rule in another notation, if it has one.
    """
    scope = reader.scope
    states, named = statements.one("states", read_states, reader) or (None, {})
    dims = read_dims(statements)
    scope.dims = dims or scope.dims
    statements.each("neighborhood", declare_neighborhood, reader)
    grid = None
    if coded := list_notations(statements):
        first = notations.read(coded[0], len(states) if states else None, dims)
        scope.dims, grid = dims or first.dims, first.grid
        if states is None:
            states = first.states
            named = _name_states(states, coded[0]) if first.update else {}
        elif len(states) == len(first.states):
            states = replace(states, colors=first.states.colors)
    if statements["layer"]:
        states = states or States.numbered(1)
    _declare_states(states or scope.states, named, statements, reader)
    return statements.one("grid", read_grid, reader) or grid or Grid.periodic(*[0] * scope.dims)


def _name_states(states: States, notation: Syntax) -> dict[Token, int]:
    """The names of another spec's states, as if they were declared where it is imported."""
    pairs = zip(states.names, states.values, strict=False)
    place = notation.children[0]
    return {place.update("NAME", name): value for name, value in pairs if name.isidentifier()}


def list_notations(statements: Statements) -> list[Syntax]:
    """What follows the `=` of each rule that is not written as clauses."""
    return [rule.children[1] for rule in statements["rule"] if rule.children[1].data != "clauses"]


def _declare_states(
    states: States, named: dict[Token, int], statements: Statements, reader: Expressions
) -> None:
    scope = reader.scope
    scope.states = states
    for name, value in named.items():
        scope.define(name, State(value))
    scope.states = statements.one("outside", _with_outside, reader) or scope.states
    layers = [statement.children[0].value for statement in statements["layer"]]
    scope.states = statements.one("colors", with_colors, reader, layers) or scope.states
    scope.states = statements.one("glyphs", with_glyphs, reader) or scope.states


def _with_outside(statement: Syntax, reader: Expressions) -> States:
    value = reader.integer(statement.children[0])
    reader.scope.names.setdefault("outside", State(value))
    return replace(reader.scope.states, outside=value)

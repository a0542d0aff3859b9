"""From the syntax of a rule's clauses to the IR."""

from dataclasses import replace

from lark import Token

from cadsl.language.reading.expressions.neighborhoods import read_region
from cadsl.language.reading.expressions.pictures import Picture, move_match, read_picture
from cadsl.language.reading.expressions.reader import Expressions
from cadsl.language.reading.expressions.scope import Scope
from cadsl.language.reading.rules.outcomes import Outcomes, has_block_outcome
from cadsl.language.syntax.source import Syntax
from cadsl.model.errors import CadslError, suggest_spelling
from cadsl.model.expr import Cell, Expr, Match, apply, chain
from cadsl.model.neighborhood import Neighborhood, Offset
from cadsl.model.rule import Clause, Partner


def read_clauses(body: Syntax, scope: Scope) -> tuple[Clause, ...]:
    """The clauses between a rule's braces, which see the rule's own `let` lines."""
    reader = Expressions(replace(scope.inner(), has_blocks=replaces_blocks(body)))
    lets = [line for line in body.children if line.data != "clause"]
    for let in lets:
        reader.scope.define(let.children[0], let)
    for let in lets:
        reader.settle(let.children[0])
    clauses: list[Clause] = []
    for line in body.children:
        if line.data == "clause":
            with scope.source.blame(line):
                clauses += _read_clause(line, reader)
    return tuple(clauses)


def replaces_blocks(body: Syntax) -> bool:
    """Whether a rule has a clause whose outcome is a picture."""
    lines = body.children if body.data == "clauses" else []
    return any(line.data == "clause" and has_block_outcome(line.children[2]) for line in lines)


def _read_clause(line: Syntax, reader: Expressions) -> list[Clause]:
    """A line's clause or, where a pattern's images have outcomes of their own, one for each."""
    before, towards, after, when = line.children
    if [source.data for source in before.children] == ["picture"] and towards is None:
        return _read_pattern_clauses(line, reader)
    sources, partner = _read_sources(before, reader), towards and _read_partner(towards, reader)
    outcome, assignments = Outcomes(reader, sources, partner).read(after)
    guard = when and reader.guard(when)
    return [Clause(sources, outcome, guard, reader.source.locate(line), assignments, partner)]


def _read_sources(tree: Syntax, reader: Expressions) -> tuple[int, ...] | None:
    if any(source.data in ("comparison", "conjunction", "inside") for source in tree.children):
        raise CadslError("states come before `->`, and the condition last: `_ -> OUTCOME when …`")
    if all(source.data == "any" for source in tree.children):
        return None
    sources = reader.states(tree.children)
    if reader.scope.states.outside in sources:
        raise CadslError("outside cells never change, so no clause starts from them")
    return sources


def _read_partner(tree: Syntax, reader: Expressions) -> Partner:
    """`to STATES`, among the default neighbors unless `at` or `over` names others."""
    states, where = tree.children
    if where is not None and where.data == "at":
        cells = Neighborhood.of([reader.offset(where.children[0])])
    else:
        cells = read_region(where and where.children[0], reader)
    return Partner(_read_sources(states, reader), cells)


def _read_pattern_clauses(line: Syntax, reader: Expressions) -> list[Clause]:
    before, _, after, when = line.children
    picture = read_picture(before.children[0], reader.scope.dims)
    if picture.is_block != has_block_outcome(after):
        raise CadslError(
            "a block before `->` and a block after it go together; "
            "a pattern around one cell has odd sides and one state as its outcome"
        )
    wanted, variables = _read_pattern(picture, reader)
    if variables or picture.is_block:
        tests = [(move, move_match(wanted, move)) for move in picture.moves()]
    else:
        tests = [({}, Match(tuple(wanted.items()), picture.symmetry))]
    clauses = []
    for move, match in tests:
        bound = Expressions(reader.scope.inner())
        guards: list[Expr] = [match] if wanted else []
        for name, places in variables.items():
            first, *others = (Cell(move[place]) for place in places)
            bound.scope.define(name, first)
            guards += [apply("==", first, other) for other in others]
        guards += [bound.guard(when)] if when else []
        guard = chain("and", guards) if guards else None
        outcome, assignments = Outcomes(bound, turn=move).read(after)
        clauses.append(Clause(None, outcome, guard, reader.source.locate(line), assignments))
    return list(dict.fromkeys(clauses))


def _read_pattern(
    picture: Picture, reader: Expressions
) -> tuple[dict[Offset, tuple[int, ...]], dict[Token, list[Offset]]]:
    """The states that a pattern asks for, and the places of each new name that it brings in."""
    wanted: dict[Offset, tuple[int, ...]] = {}
    variables: dict[Token, list[Offset]] = {}
    for place, entry in picture.entries.items():
        if entry.data == "name" and _is_variable(entry.children[0], reader.scope):
            variables.setdefault(entry.children[0], []).append(place)
        elif entry.data != "any":
            wanted[place] = reader.states([entry])
    return wanted, variables


def _is_variable(name: Token, scope: Scope) -> bool:
    """A new name is a variable, unless it is so near a state's as to be a slip of the pen."""
    return name not in scope.names and (
        len(name) == 1 or not suggest_spelling(name, scope.states.names)
    )

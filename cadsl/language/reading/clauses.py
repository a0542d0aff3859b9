"""From the syntax of a rule's clauses to the IR."""

from lark import Token

from cadsl.language.arithmetic import describe_quotient
from cadsl.language.reading.expressions import Expressions
from cadsl.language.reading.pictures import Move, Picture, move_match, read_picture
from cadsl.language.reading.scope import Scope
from cadsl.language.syntax.source import Syntax
from cadsl.model.errors import CadslError, suggest_spelling
from cadsl.model.expr import Cell, Const, Expr, Match, Param, apply, chain
from cadsl.model.neighborhood import Offset
from cadsl.model.rule import Block, Chance, Clause, Outcome, list_block_cells


def read_clauses(body: Syntax, scope: Scope) -> tuple[Clause, ...]:
    """The clauses between a rule's braces, which see the rule's own `let` lines."""
    reader = Expressions(scope.inner())
    lets = [line for line in body.children if line.data == "let"]
    for let in lets:
        reader.scope.define(let.children[0], let)
    for let in lets:
        reader.settle(let.children[0])
    clauses: list[Clause] = []
    for line in body.children:
        if line.data == "clause":
            with scope.source.blaming(line):
                clauses += _read_clause(line, reader)
    return tuple(clauses)


def replaces_blocks(body: Syntax) -> bool:
    """Whether a rule has a clause whose outcome is a picture."""
    lines = body.children if body.data == "clauses" else []
    return any(line.data == "clause" and line.children[1].data == "picture" for line in lines)


def _read_clause(line: Syntax, reader: Expressions) -> list[Clause]:
    """A line's clause or, where a pattern's images have outcomes of their own, one for each."""
    before, after, when = line.children
    if [source.data for source in before.children] == ["picture"]:
        return _read_pattern_clauses(line, reader)
    if any(source.data in ("comparison", "conjunction", "inside") for source in before.children):
        raise CadslError("states come before `->`, and the condition last: `_ -> OUTCOME when …`")
    sources = None
    if any(source.data != "any" for source in before.children):
        sources = reader.states(before.children)
        if reader.scope.states.outside in sources:
            raise CadslError("outside cells never change, so no clause starts from them")
    outcome = _read_outcome(after, reader, None)
    return [Clause(sources, outcome, when and reader.guard(when), reader.source.locate(line))]


def _read_pattern_clauses(line: Syntax, reader: Expressions) -> list[Clause]:
    before, after, when = line.children
    picture = read_picture(before.children[0], reader.scope.dims)
    if picture.is_block != (after.data == "picture"):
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
        clauses.append(
            Clause(None, _read_outcome(after, bound, move), guard, reader.source.locate(line))
        )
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


def _read_outcome(tree: Syntax, reader: Expressions, move: Move | None) -> Outcome:
    with reader.source.blaming(tree):
        if tree.data == "picture":
            return _read_block(read_picture(tree, reader.scope.dims), reader, move)
        if tree.data != "braces":
            return _read_new_state(tree, reader)
        if not tree.children or any(entry.children[1] is None for entry in tree.children):
            raise CadslError("give each outcome its probability, as in `{fire: 0.3}`")
        pairs = (entry.children for entry in tree.children)
        return Chance(
            tuple((_read_new_state(s, reader), reader.read_in_rule(p).chance) for s, p in pairs)
        )


def _read_block(picture: Picture, reader: Expressions, move: Move | None) -> Block:
    if not picture.is_block:
        raise CadslError("a picture after `->` replaces a block, so each of its sides is 2")
    if picture.symmetry != "none":
        raise CadslError(f"write `{picture.symmetry}` after the pattern, before the `->`")
    new = {
        move[place] if move else place: _read_new_state(entry, reader)
        for place, entry in picture.entries.items()
        if entry.data != "any"
    }
    return Block(tuple(new.get(place, Cell(place)) for place in list_block_cells(picture.dims)))


def _read_new_state(tree: Syntax, reader: Expressions) -> Expr:
    reader.check_state_name(tree)
    meanings = reader.read_in_rule(tree)
    if meanings.has_quotient and not meanings.has_reals:
        raise reader.source.error(tree, describe_quotient("an outcome"))
    if meanings.is_real:
        hint = "round it with `floor`, `ceil` or `round`"
        if isinstance(meanings.whole, Const | Param) and 0 < meanings.whole.value < 1:
            hint = "a chance goes after its state, as in `{STATE: 0.3}`"
        elif any(tree.find("power")):
            hint = "`^` is a power, and exclusive or is `(A + B) % 2`"
        raise reader.source.error(tree, f"an outcome is a whole number, and this is real; {hint}")
    return meanings.whole

"""What a spec asks for: a run's length and seed, measures, expectations and a discovery."""

from collections.abc import Sequence

from lark import Token

from cadsl.formats.text import quote
from cadsl.language.reading.expressions.forms import read_literal
from cadsl.language.reading.expressions.reader import Expressions
from cadsl.language.reading.rules.notations import Notations
from cadsl.language.reading.schedules import find_rule_index
from cadsl.language.reading.starts import read_placed
from cadsl.language.syntax.source import Source, Syntax, unquote
from cadsl.model import limits
from cadsl.model.core.evaluate import TESTS
from cadsl.model.expr import (
    AXES,
    Aggregate,
    Cell,
    Clusters,
    Count,
    Distance,
    Expr,
    Match,
    Member,
    Other,
    Random,
    Read,
    Reduce,
    Sum,
    Toward,
    strip_names,
    walk,
)
from cadsl.model.neighborhood import CENTRE
from cadsl.model.rule import Rule
from cadsl.model.spec import Conserves, DiscoveryTask, Expectation, Holds, Repeats, SameRule, Shows

_OF_A_CELL = (Cell, Count, Sum, Match, Read, Reduce, Distance, Random, Other, Toward)


def read_measure(tree: Syntax, reader: Expressions) -> Expr:
    """An expression that gives one number for a whole frame."""
    expr, per_cell = reader.meanings(tree).measure, reader.scope.per_cell
    for node in walk([expr], per_cell):
        if node not in per_cell:
            within = any(per_cell[child] for child in node.children)
            varies = within or isinstance(node, _OF_A_CELL) or node in AXES
            per_cell[node] = varies and not isinstance(node, Aggregate | Clusters)
    if per_cell[expr]:
        raise reader.source.error(
            tree,
            "this differs from cell to cell; put it in `mean(…)` or `total(…)`, "
            "or count a state with `population(STATE)`",
        )
    return expr


def read_steps(statement: Syntax, reader: Expressions) -> int:
    """The number in a `steps` statement or after `after`."""
    return _read_at_least(0, statement.children[0], reader, limits.STEPS)


def read_seed(statement: Syntax, reader: Expressions) -> int:
    """The number in a `seed` statement."""
    return _read_at_least(0, statement.children[0], reader, limits.SEED)


def _read_at_least(least: int, tree: Syntax, reader: Expressions, limit: limits.Limit) -> int:
    number = reader.integer(tree)
    if number < least:
        raise reader.source.error(tree, f"a whole number from {least} up belongs here")
    limit.check(number, reader.source.locate(tree))
    return number


def read_expectation(
    statement: Syntax, reader: Expressions, rules: Sequence[Rule], notations: Notations
) -> Expectation:
    """An `expect` line."""
    form, after = statement.children
    step = after and read_steps(after, reader)
    place = reader.source.locate(statement)
    match form.data, form.children:
        case "holds", [test]:
            return Expectation(Holds(_read_test(test, reader), step), place)
        case "repeats", [period, move]:
            moved = CENTRE if move is None else reader.offset(move)
            steps = _read_at_least(1, period, reader, limits.STEPS)
            return Expectation(Repeats(steps, moved, step or 0), place)
        case "shows", [placed]:
            return Expectation(Shows(read_placed(placed, reader), step), place)
    if after is not None:
        raise reader.source.error(after, "this holds at every step or at none; drop `after`")
    if form.data == "conserves":
        return Expectation(Conserves(read_measure(form.children[0], reader)), place)
    name, notation = form.children
    names, source = [rule.name for rule in rules], reader.source
    if notation.data == "code" and len(notation.children) == 1:
        other = rules[find_rule_index(notation, names, source)]
    else:
        other = notations.rule(notation)
    return Expectation(SameRule(find_rule_index(name, names, source) if name else 0, other), place)


def _read_test(tree: Syntax, reader: Expressions) -> Expr:
    claim = strip_names(test := read_measure(tree, reader))
    if not isinstance(claim, Member) and getattr(claim, "op", None) not in TESTS:
        raise reader.source.error(tree, "expect a comparison, such as `population == 5`")
    return test


def read_task(statement: Syntax, source: Source) -> DiscoveryTask:
    """The files of a `discover` statement and its options, which `cadsl.discover` will check."""
    *files, listed = statement.children
    options: dict[str, int | float | str | bool] = {}
    for option in listed.children if listed else []:
        name, value = _read_option(option.children)
        if name in options:
            raise source.error(option, f"the option {quote(name)} is given twice")
        options[name] = value
    paths = tuple(unquote(file.children[0]) for file in files)
    return DiscoveryTask(paths, tuple(options.items()), source.locate(statement))


def _read_option(tokens: list[Token]) -> tuple[str, int | float | str | bool]:
    """An option's keyword, with `_` for each hyphen, and its value; a bare flag is true."""
    name, *rest = tokens
    words = [name.value]
    while len(rest) > 1 and rest[0] == "-" and rest[1].type == "NAME":
        words.append(rest[1].value)
        del rest[:2]
    keyword = "_".join(words)
    if not rest or rest[-1] in ("=", ":"):
        return keyword, True
    last = rest[-1]
    if last.type == "NUMBER":
        return keyword, -read_literal(last) if "-" in rest else read_literal(last)
    if last.type == "STRING":
        return keyword, unquote(last)
    return keyword, {"true": True, "false": False}.get(last.lower(), last.value)

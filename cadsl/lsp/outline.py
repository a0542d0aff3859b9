"""A document's statements and the names that they define, found without parsing.

The parser stops at the first mistake, and text that is being typed nearly always has one.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, takewhile

from lark import Token

from cadsl.language.syntax.words import END, RESERVED
from cadsl.lsp.document import Document, count_before, find_extent, get_span
from cadsl.lsp.vocabulary import load_vocabulary

NAMING_KEYWORDS = ("layer", "param", "let", "measure", "neighborhood", "rule")
"""The keywords that a new name follows."""

_AFTER_A_STATE = ("->", ",", "|", "=", "to")

_MOST_NAMESAKES = 32
"""Definitions kept of one name, at the top or in one statement, since each use ranks them all."""


@dataclass(frozen=True)
class Definition:
    """A name where it is introduced. `kind` is its keyword, "state", "function" or "argument".

    `span` is the text that defines it, and `scope` the text in which it holds; None is everywhere.
    """

    name: Token
    kind: str
    span: tuple[int, int]
    scope: tuple[int, int] | None = None

    def holds_at(self, offset: int) -> bool:
        """Whether the name can be used there."""
        return self.scope is None or self.scope[0] <= offset <= self.scope[1]


class Outline:
    """The tokens of each statement, and the definitions among them."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.statements = list(_split_statements(document.tokens))
        self.definitions: list[Definition] = []
        self._by_name: dict[tuple[str, int | None], list[Definition]] = defaultdict(list)
        for statement in self.statements:
            for definition in _list_definitions(statement, document):
                home = statement[0].start_pos if definition.scope else None
                namesakes = self._by_name[definition.name.value, home]
                if len(namesakes) < _MOST_NAMESAKES:
                    namesakes.append(definition)
                    self.definitions.append(definition)

    def find_statement(self, offset: int) -> list[Token]:
        """The last statement that begins at or before an offset; empty if there is none."""
        index = bisect_right(self.statements, offset, key=lambda tokens: get_span(tokens[0])[0])
        return self.statements[index - 1] if index else []

    def find_definition(self, word: Token) -> Definition | None:
        """What a word refers to. Rules and neighborhoods may share their names with values."""
        offset = get_span(word)[0]
        statement = self.find_statement(offset)
        homes = (None, statement[0].start_pos)
        namesakes = (d for home in homes for d in self._by_name.get((word.value, home), ()))
        found = [definition for definition in namesakes if definition.holds_at(offset)]
        if not found or word is statement[0]:
            return None
        index = count_before(statement, offset)
        kind = None
        if statement[0] in ("step", "allocate") or statement[index + 1 : index + 2] == ["same"]:
            kind = "rule"
        elif statement[index - 1] in ("in", "over"):
            kind = "neighborhood"

        def rank(definition: Definition) -> tuple[bool, bool, int]:
            own = definition.kind if definition.kind in ("rule", "neighborhood") else None
            return definition.name is word, own == kind, (definition.scope or (-1,))[0]

        return max(found, key=rank)


def _split_statements(tokens: list[Token]) -> Iterator[list[Token]]:
    """A statement runs to the next line that begins with a statement's keyword.

    Within braces such a word may be a rule's own `let` or a state's name. It still ends the
    statement if it is indented no further, since the braces may not be closed yet.
    """
    keywords = load_vocabulary().statements
    statement: list[Token] = []
    depth = 0
    for index, token in enumerate(tokens):
        if statement and statement[-1].type == END and token in keywords:
            is_state = any(word in _AFTER_A_STATE for word in tokens[index + 1 : index + 2])
            is_outer = token != "let" and (token.column or 0) <= (statement[0].column or 0)
            if not is_state and (not depth or is_outer):
                yield statement
                statement, depth = [], 0
        depth = max(0, depth + (token == "{") - (token == "}"))
        if statement or token.type != END:
            statement.append(token)
    if statement:
        yield statement


def _list_definitions(statement: list[Token], document: Document) -> Iterator[Definition]:
    whole = find_extent(statement)
    if statement[0] == "states":
        for before, word in pairwise(statement):
            if _is_name(word) and (before is statement[0] or before == "," or before.type == END):
                yield Definition(word, "state", whole)
    elif statement[0] in NAMING_KEYWORDS:
        yield from _define(statement, None)
    if statement[0] == "rule":
        scope = whole[0], get_span(statement[-1])[1]
        for word in statement:
            if word == "let":
                yield from _define(document.list_line(get_span(word)[0]), scope)


def _define(tokens: list[Token], scope: tuple[int, int] | None) -> Iterator[Definition]:
    """The name after the keyword and, for a `let` that has them, its arguments."""
    if len(tokens) < 2 or not _is_name(tokens[1]):
        return
    keyword, name, *rest = tokens
    span = find_extent(tokens)
    if keyword == "let" and rest[:1] == ["("]:
        yield Definition(name, "function", span, scope)
        within = span[0], get_span(tokens[-1])[1] + 1
        for word in filter(_is_name, takewhile(lambda token: token not in (")", "="), rest)):
            yield Definition(word, "argument", span, within)
    elif keyword != "neighborhood" or rest[:1] == ["="]:
        yield Definition(name, keyword.value, span, scope)


def _is_name(token: Token) -> bool:
    return token.isidentifier() and token not in RESERVED and token != "_"

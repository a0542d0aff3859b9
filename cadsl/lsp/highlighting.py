"""Semantic tokens, which colour a spec in editors that read no TextMate grammar."""

from collections.abc import Iterator
from itertools import islice

from lsprotocol.types import Position
from pygments.token import Comment, Keyword, Name, Number, Operator, String

from cadsl.lsp.outline import Outline
from cadsl.render.lexer import CadslLexer

_OF_LEXER = {
    Comment: "comment",
    String: "string",
    Number: "number",
    Operator: "operator",
    Keyword: "keyword",
    Name.Function: "function",
    Name.Builtin: "variable",
}
_OF_DEFINITIONS = {
    "state": "enumMember",
    "layer": "property",
    "param": "parameter",
    "argument": "parameter",
    "function": "function",
    "neighborhood": "type",
    "rule": "class",
}
TOKEN_TYPES = list(dict.fromkeys([*_OF_LEXER.values(), *_OF_DEFINITIONS.values()]))

_MOST_TOKENS = 50_000
"""Tokens and lines coloured from the top, which takes about half a second after each edit."""


def encode_tokens(outline: Outline) -> list[int]:
    """Five numbers for each token, with its place relative to the one before, as LSP has them."""
    numbers: list[int] = []
    last = Position(0, 0)
    for start, end, kind in islice(_classify(outline), _MOST_TOKENS):
        span = outline.document.to_range(start, end)
        down = span.start.line - last.line
        across = span.start.character - (0 if down else last.character)
        length = span.end.character - span.start.character
        numbers += [down, across, length, TOKEN_TYPES.index(kind), 0]
        last = span.start
    return numbers


def _classify(outline: Outline) -> Iterator[tuple[int, int, str]]:
    """The start, end and type of each token, or of each line of a token that has several."""
    document = outline.document
    lexed = CadslLexer().get_tokens_unprocessed(document.code)
    for start, lexer_kind, text in islice(lexed, _MOST_TOKENS):
        kind = next((name for parent, name in _OF_LEXER.items() if lexer_kind in parent), None)
        word = document.find_token(start) if text.isidentifier() else None
        if word and (definition := outline.find_definition(word)):
            kind = _OF_DEFINITIONS.get(definition.kind, "variable")
        for line in text.split("\n"):
            if kind and line:
                yield start, start + len(line), kind
            start += len(line) + 1

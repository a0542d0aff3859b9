"""From a spec's code to its syntax tree, by the grammar in `grammar/`."""

import re
import zlib
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from pickle import UnpicklingError

import lark
from lark import Lark, Token, UnexpectedCharacters, UnexpectedToken
from lark.parsers.lalr_interactive_parser import InteractiveParser

from cadsl.formats.output import replace_atomically
from cadsl.language.syntax.layout import lay_out
from cadsl.language.syntax.literate import extract_code
from cadsl.language.syntax.lookahead import settle_words
from cadsl.language.syntax.mistakes import describe_misplaced_token, describe_stray_character
from cadsl.language.syntax.source import Source, Syntax
from cadsl.language.syntax.words import END, RESERVED
from cadsl.model.errors import CadslError


@cache
def load_grammar() -> Lark:
    """The parser. Building its tables takes longer than most runs, so they are kept.

    They lie in the grammar package's own `__pycache__`, as safe as the bytecode beside them, under
    a name that changes with the grammar and with Lark. Where that folder cannot be written, each
    process builds them.
    """
    package = files("cadsl_grammar")
    text = (package / "cadsl.lark").read_text(encoding="utf-8")
    name = f"lark-{lark.__version__}-{zlib.crc32(text.encode()):08x}.tables"
    tables = Path(str(package), "__pycache__", name)
    with suppress(OSError, EOFError, UnpicklingError), tables.open("rb") as file:
        return Lark.load(file)
    parser = Lark(text, parser="lalr", lexer="basic", propagate_positions=True, tree_class=Syntax)
    with suppress(OSError, CadslError):
        tables.parent.mkdir(exist_ok=True)
        with replace_atomically(tables) as scratch, scratch.open("wb") as file:
            parser.save(file)
    return parser


def parse(source: Source) -> Syntax:
    """The syntax tree, whose children are the statements."""
    parser = load_grammar().parse_interactive(extract_code(source, _is_statement) + "\n")
    try:
        tokens = lay_out(parser.lexer_thread.lex(parser.parser_state), source)
    except UnexpectedCharacters as error:
        place = source.place(error.line, error.column)
        raise CadslError(describe_stray_character(place), place) from None
    settle_words(tokens)
    for position, token in enumerate(tokens):
        if not try_feeding(parser, token):
            raise _build_refusal(parser, tokens, position, source)
    tree = parser.feed_eof()
    for statement in tree.children:
        if statement.data == "lone_import":  # Short for `rule = import "FILE"`.
            statement.data, statement.children = "rule", [None, *statement.children]
    return tree


def try_feeding(parser: InteractiveParser, token: Token) -> bool:
    """Feed the parser a token if it fits. A keyword that does not may still fit as a name."""
    if token.type not in parser.choices() and token.isidentifier() and token not in RESERVED:
        token.type = "NAME"
    try:
        parser.feed_token(token)
    except UnexpectedToken:
        return False
    return True


def _is_statement(line: str) -> bool:
    """Whether a line is a statement, or the start of one up to a brace or a long text."""
    head, *rest = re.split(r'(?<=\{)|(?=""")', line, maxsplit=1)
    if len(words := head.split()) < 2 or words[0] not in list_statement_keywords():
        return False
    parser = load_grammar().parse_interactive(head if rest else head + "\n")
    try:
        return all(
            try_feeding(parser, token) for token in parser.lexer_thread.lex(parser.parser_state)
        )
    except UnexpectedCharacters:
        return False


@cache
def list_statement_keywords() -> frozenset[str]:
    return frozenset(list_expected(load_grammar().parse_interactive("")))


def _build_refusal(
    parser: InteractiveParser, tokens: list[Token], position: int, source: Source
) -> CadslError:
    token = tokens[position]
    found, place = token.value, source.locate(token)
    if token.type == END:
        last = tokens[position - 1]
        found, place = "", source.place(last.end_line or 1, last.end_column or 1)
    return CadslError(describe_misplaced_token(found, list_expected(parser), place), place)


def list_expected(parser: InteractiveParser) -> set[str]:
    return {_spell(name) for name in parser.accepts() - {"$END"}}


def _spell(terminal: str) -> str:
    """A keyword's or symbol's own text, and for any other terminal its name."""
    pattern = load_grammar().get_terminal(terminal).pattern
    return pattern.value if pattern.type == "str" else terminal

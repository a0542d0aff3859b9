"""What line breaks and spaces mean: where a statement ends, and where a picture's entries do."""

from collections.abc import Iterable

from lark import Token

from cadsl.language.syntax.mistakes import describe_unclosed_bracket
from cadsl.language.syntax.source import Source
from cadsl.language.syntax.words import END, RESERVED
from cadsl.model import limits
from cadsl.model.errors import CadslError

CLOSERS = {"(": ")", "[": "]", "{": "}"}
_JOINERS = {"+", "*", "/", "//", "%", "^", "==", "!=", "<", "<=", ">", ">=", "..", "->", "|", ";;"}
_JOINERS |= {"&", "<<", ">>", *RESERVED} - {"not", "let"}
_GOES_ON_AFTER = {*_JOINERS, *CLOSERS, "-", "not", ",", ":", "="}
_GOES_ON_BEFORE = {*_JOINERS, *CLOSERS.values()}


def lay_out(lexed: Iterable[Token], source: Source) -> list[Token]:
    """The tokens with one END after each statement and commas between a picture's entries.

    A line goes on inside round brackets, after an operator or a comma, and before an operator.
    """
    tokens = _count_tokens(lexed, source)
    kept: list[Token] = []
    opened: list[Token] = []
    for token, following, after in zip(
        tokens, [*tokens[1:], None], [*tokens[2:], None, None], strict=False
    ):
        within = opened[-1].value if opened else ""
        if token.type == END:
            if kept and _ends_line(kept[-1], token, following, after, within):
                kept.append(token)
            continue
        if within == "[" and _starts_entry(kept[-1], token, following):
            kept.append(Token.new_borrow_pos("COMMA", ",", token))
        if token.value in CLOSERS:
            opened.append(token)
            limits.NESTING.check(len(opened), source.locate(token))
        elif token.value in CLOSERS.values():
            _close(opened, token, source)
            if kept and kept[-1].value == ",":
                kept.pop()
        kept.append(token)
    if opened:
        raise _describe_never_closed(opened[-1], source)
    return kept


def _count_tokens(lexed: Iterable[Token], source: Source) -> list[Token]:
    tokens = []
    for token in lexed:
        tokens.append(token)
        if len(tokens) > limits.SPEC_TOKENS.most:
            limits.SPEC_TOKENS.check(len(tokens), source.locate(token))
    return tokens


def _ends_line(
    last: Token, end: Token, following: Token | None, after: Token | None, within: str
) -> bool:
    if last.type == END or last.value in CLOSERS:
        return False
    if following is None:
        return True
    if end.startswith(";"):
        return following.value not in CLOSERS.values()
    goes_on = (
        within == "("
        or (last.value in _GOES_ON_AFTER and (within, last.value) != ("[", ","))
        or following.value in _GOES_ON_BEFORE
        or (following.value == "-" and _is_apart(following, after))
        or (following.value == "{" and not within)
    )
    return not goes_on


def _starts_entry(last: Token, token: Token, following: Token | None) -> bool:
    """Whether a space parts two entries of a row, as in `[a -1]` but not in `[a - 1]`."""
    if last.type == END or last.value in _GOES_ON_AFTER or not _is_apart(last, token):
        return False
    if token.value == "-":
        return not _is_apart(token, following)
    return token.value not in _GOES_ON_BEFORE and token.type not in ("COMMA", "STRING")


def _is_apart(first: Token, second: Token | None) -> bool:
    return second is None or first.end_pos != second.start_pos


def _close(opened: list[Token], closer: Token, source: Source) -> None:
    """Take the closer's bracket off the stack. One that closes nothing is left to the parser."""
    if any(CLOSERS[bracket] == closer for bracket in opened):
        if CLOSERS[opened[-1]] != closer:
            raise _describe_never_closed(opened[-1], source)
        opened.pop()


def _describe_never_closed(bracket: Token, source: Source) -> CadslError:
    place = source.locate(bracket)
    return CadslError(describe_unclosed_bracket(bracket, CLOSERS[bracket], place), place)

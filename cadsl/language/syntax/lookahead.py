"""Words whose meaning shows only in what follows them, further on than the parser looks."""

from collections.abc import Iterator

from lark import Token

from cadsl.language.syntax.words import RESERVED, SHAPE_WORDS

_OPERATOR_WORDS = {*RESERVED, "over", "xor"}


def settle_words(tokens: list[Token]) -> None:
    """Make plain names of `sum` and `count` before an expression, and of a measure `conserved`."""
    for position, token in enumerate(tokens[:-1]):
        if token.type == "_SUM":
            is_name = not _begins_region(*tokens[position + 2 : position + 4])
        elif token.type == "_COUNT":
            is_name = _has_condition(list(_list_outermost(tokens, position + 2)))
        else:
            following = tokens[position + 1]
            is_name = token == "conserved" and (
                following in RESERVED or not following.isidentifier()
            )
        if is_name:
            token.type = "NAME"


def _begins_region(first: Token, second: str = "") -> bool:
    if first.value in (")", "{", "[", *SHAPE_WORDS):
        return True
    is_word = second.isidentifier() and second not in _OPERATOR_WORDS
    is_name = first.isidentifier() and first not in RESERVED
    return is_name and (second == ")" or is_word or second[:1].isdecimal())


def _has_condition(tokens: list[Token]) -> bool:
    """Whether the arguments of `count` are more than a list of states."""
    joiners = ("in", "not", "or", ",", "|", "..")
    for before, token in zip([",", *tokens], tokens, strict=False):
        is_over = token == "over" and before not in joiners
        if is_over or token.type in ("COMPARE", "_OTHER") or token == "and":
            return True
    return False


def _list_outermost(tokens: list[Token], start: int) -> Iterator[Token]:
    """The tokens from `start` to the bracket that closes them, but for those in others."""
    depth = 0
    for token in map(tokens.__getitem__, range(start, len(tokens))):
        depth -= token in (")", "]", "}")
        if depth < 0:
            return
        if not depth:
            yield token
        depth += token in ("(", "[", "{")

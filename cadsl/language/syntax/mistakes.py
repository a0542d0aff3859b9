"""Syntax errors in the user's terms."""

import re
import unicodedata
from collections.abc import Set

from cadsl.formats.text import quote
from cadsl.language.syntax import common_mistakes as common
from cadsl.language.syntax.words import END, RESERVED
from cadsl.model.errors import Location, suggest_spelling

_CONTEXT = 200
"""The characters on each side of a mistake that patterns see, which bounds their backtracking."""
_KINDS = {
    "NAME": "a name",
    "NUMBER": "a number",
    "STRING": "text in quotes",
    "SIZE": "a size such as `64 x 32`",
    END: "the end of the line",
}
_OPERATORS = {"+", "-", "*", "/", "//", "%", "^", "COMPARE", "and", "or", "not", "in", "if"}
_OPERATORS |= {"&", "xor", "SHIFT"}
_OPERANDS = {"NAME", "NUMBER", "STRING", "(", "[", "{", "-", "+", "_", "not", "_COUNT", "_SUM"}
_OPERANDS |= {"_OTHER"}


def describe_stray_character(place: Location) -> str:
    """The message for a character that begins no token."""
    character = place.source_line[place.column - 1]
    described = unicodedata.name(character, f"U+{ord(character):04X}").lower()
    shown = f"`{character}` ({described})" if character.isprintable() else described
    return _find_advice(common.STRAY_CHARACTERS, place, set()) or f"a spec has no use for {shown}"


def describe_unclosed_bracket(bracket: str, closer: str, place: Location) -> str:
    """The message for a bracket that has no partner."""
    is_swallowed = re.search(r"(?<!\")#[0-9a-fA-F]{3}", place.source_line[place.column :])
    advice = common.BARE_COLOR if is_swallowed else f"add `{closer}`"
    return f"this `{bracket}` is never closed; {advice}"


def describe_misplaced_token(found: str, expected: Set[str], place: Location) -> str:
    """The message for a token, or the end of a line if `found` is empty, that fits nowhere.

    `expected` holds the keywords and symbols that would fit, and the names of other terminals.
    """
    keywords = {word for word in expected if len(word) > 1 and word.islower()}
    if found.lower() in keywords:
        return f"keywords are in lower case: write `{found.lower()}`"
    heading = f"unexpected {quote(found)}" if found else "the line ends too soon"
    is_word, begins_statement = found.isidentifier(), "rule" in expected
    guess = suggest_spelling(found, keywords - _OPERATORS) if is_word else ""
    if guess and begins_statement and not re.match(r"\w+\s*(=|->)", place.source_line.lstrip()):
        return heading + guess
    if advice := _find_advice(common.MISPLACED_TOKENS, place, expected):
        return f"{heading}: {advice}"
    if guess:
        return heading + guess
    if begins_statement:
        return f"{heading}: a statement begins with {_list_expected(expected)}; {common.PROSE}"
    if found in RESERVED and "NAME" in expected:
        return f"{heading}: a name or a value belongs here, and `{found}` is a reserved word"
    if is_word and "when" in expected:
        return f"{heading}: a condition follows the word `when`; {common.CLAUSE}"
    return f"{heading}; expected {_list_expected(expected)}"


def _find_advice(
    mistakes: tuple[common.Mistake, ...], place: Location, expected: Set[str]
) -> str | None:
    line, column = place.source_line, place.column - 1
    marked = (
        line[max(0, column - _CONTEXT) : column] + common.HERE + line[column : column + _CONTEXT]
    )
    for mistake in mistakes:
        if mistake.wanted in (None, *expected) and re.search(mistake.shape, marked, re.I):
            return mistake.advice
    return None


def _list_expected(expected: Set[str]) -> str:
    """What would fit, with whole families of tokens under one word."""
    families = []
    for family, word in ((_OPERANDS, "an expression"), (_OPERATORS, "an operator")):
        if len(family & expected) > len(family) // 2:
            expected = expected - family - {"not", "(", "|", ".."}
            families.append(word)
    spelled = [f"`{token}`" for token in sorted(expected - {"×"}) if not token.isupper()]
    *others, last = *spelled, *families, *(_KINDS[kind] for kind in _KINDS if kind in expected)
    return f"{', '.join(others)} or {last}" if others else last

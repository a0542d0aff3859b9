"""The words that fit at the cursor. The parser says which keywords do, and whether a name does."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import takewhile

from lark import Token
from lsprotocol.types import CompletionItem, CompletionItemKind

from cadsl.language.syntax.layout import CLOSERS, lay_out
from cadsl.language.syntax.lookahead import settle_words
from cadsl.language.syntax.parser import list_expected, load_grammar, try_feeding
from cadsl.language.syntax.words import END
from cadsl.lsp.document import get_span
from cadsl.lsp.outline import NAMING_KEYWORDS, Outline
from cadsl.lsp.vocabulary import load_vocabulary
from cadsl.model.errors import CadslError

_ICONS = {
    "state": CompletionItemKind.EnumMember,
    "layer": CompletionItemKind.Field,
    "param": CompletionItemKind.Constant,
    "function": CompletionItemKind.Function,
    "neighborhood": CompletionItemKind.Struct,
    "rule": CompletionItemKind.Class,
    "keyword": CompletionItemKind.Keyword,
}
_VALUES = ("state", "layer", "param", "let", "measure", "function", "argument")

_MOST_PARSED = 1000
"""Tokens parsed for one completion, in under a tenth of a second. Past that, one line will do."""


def list_completions(outline: Outline, offset: int) -> list[CompletionItem]:
    """The words that could stand at an offset, the spec's own first. The editor filters them."""
    document = outline.document
    if not document.is_in_code(offset):
        return []
    word = document.find_token(offset)
    start = get_span(word)[0] if word and word.isidentifier() else offset
    before = [token for token in outline.find_statement(start) if get_span(token)[0] < start]
    expected = _find_expected(before, start, outline)
    words = [
        *(_list_names(before, expected, outline, start) if "NAME" in expected else ()),
        *_label("keyword", expected & load_vocabulary().keywords),
    ]
    kinds = dict(reversed(words))
    return [
        CompletionItem(
            word,
            kind=_ICONS.get(kinds[word], CompletionItemKind.Variable),
            detail=kinds[word],
            sort_text=f"{rank:06}",
        )
        for rank, word in enumerate(dict(words))
    ]


def _find_expected(before: list[Token], start: int, outline: Outline) -> set[str]:
    """What the grammar takes after the tokens, or after those of them that make sense."""
    line = len(before) - len(_list_last_line(before))
    attempts = [before]
    earlier = [token.value for token in before[:line]]
    if earlier.count("{") > earlier.count("}"):
        attempts.append(before[: earlier.index("{") + 1] + before[line:])
    attempts.append(before[line:])
    for tokens in attempts:
        with suppress(CadslError):
            if len(tokens) <= _MOST_PARSED and (expected := _parse_up_to(start, tokens, outline)):
                return expected
    return {"NAME", "(", *load_vocabulary().connectives}


def _list_last_line(tokens: list[Token]) -> list[Token]:
    return list(takewhile(lambda token: token.type != END, reversed(tokens)))[::-1]


def _parse_up_to(start: int, tokens: list[Token], outline: Outline) -> set[str]:
    """What may follow the tokens, as `list_expected` spells it; nothing if they do not parse."""
    cursor = Token("NAME", "cursor", start, end_pos=start)
    closers: list[Token] = []
    for token in tokens:
        if token in CLOSERS:
            closers.append(Token("", CLOSERS[token]))
        elif closers and token == closers[-1]:
            closers.pop()
    parser = load_grammar().parse_interactive("")
    whole = [*(token.update() for token in tokens), cursor, *reversed(closers)]
    laid = lay_out(whole, outline.document.source)
    settle_words(laid)
    for token in laid:
        if token is cursor:
            break
        if not try_feeding(parser, token.update()):
            return set()
    return list_expected(parser)


def _list_names(
    before: list[Token], expected: set[str], outline: Outline, offset: int
) -> Iterator[tuple[str, str]]:
    """The names that fit, each with its kind. The grammar has one terminal for them all."""

    def list_defined(*kinds: str) -> list[tuple[str, str]]:
        found = (definition for definition in outline.definitions if definition.holds_at(offset))
        return [(d.name.value, d.kind) for d in found if d.kind in kinds]

    vocabulary = load_vocabulary()
    statement, last = (before[0].value, before[-1].value) if before else ("", "")
    in_sum = [token.value for token in before[-2:]] == ["sum", "("]
    takes_value = "(" in expected or in_sum
    takes_region = "[" in expected and not takes_value
    if takes_value and last != "in" and statement != "states":
        yield from list_defined(*_VALUES)
        yield from _label("built in", vocabulary.built_ins)
        yield from _label("function", vocabulary.functions)
    elif takes_value:
        yield from list_defined("param", "let", *(["state"] if last == "in" else []))
    if takes_region or in_sum:
        yield from list_defined("neighborhood")
        yield from _label("neighborhood", vocabulary.shapes)
    if statement == "rule" and last in ("->", "{", ",") and "to" in _list_last_line(before):
        yield from _label("keyword", vocabulary.moves)
    if statement == "expect" == last:
        yield from list_defined("rule")
    if takes_value or takes_region or last in NAMING_KEYWORDS:
        return
    if last in ("update", "with", "per"):
        words = {"update": vocabulary.schemes, "with": {"self"}, "per": vocabulary.units}
        yield from _label("keyword", words[last])
    elif "import" in expected:
        yield from _label("keyword", vocabulary.families)
    elif statement in ("step", "allocate"):
        yield from list_defined("rule")
        yield from _label("keyword", vocabulary.phases if statement == "step" else ())
    elif last == "init":
        yield from list_defined("layer")


def _label(kind: str, words: Iterable[str]) -> list[tuple[str, str]]:
    return [(word, kind) for word in sorted(words)]

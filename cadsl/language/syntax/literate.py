"""Literate specs: the program is what stands in a Markdown file's `ca` fences."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from cadsl.formats.text import locate_line, quote
from cadsl.language.syntax.source import Source
from cadsl.model import limits
from cadsl.model.errors import CadslError

CODE_TAGS = ("ca", "cadsl")
_SHOWN_ONLY = "ca-example"
_FENCE_OR_COMMENT = re.compile(
    r"^[ \t]*+(?:(?P<marks>`{3,}+|~{3,}+)(?P<info>[^`\n]*+)$|(?P<comment><!--))", re.M
)
_LINE = re.compile(r"^[ \t>]*+(?P<text>[^\s#][^\n]{0,500})", re.M)
_RULE_HEAD = re.compile(r"rule(\s+[^\W\d]\w*\s*(=|$)|(\s+\w+)?\s*\{)")
_MATHEMATICA = re.compile(r"\s*+\{\s*+\{[\s{]*+-?\d")


class Part(NamedTuple):
    """A stretch of the text: a fence's content with its tag, or prose, whose tag is None."""

    start: int
    end: int
    tag: str | None


def extract_code(source: Source, is_statement: Callable[[str], bool]) -> str:
    """The program, with empty lines in place of all else so that line numbers stay true.

    A line that is left out but `is_statement` is refused, lest a rule vanish unnoticed.
    """
    text = source.text
    if _MATHEMATICA.match(text):
        raise _make_error(
            source,
            text.index("{"),
            "this is a Mathematica list of cells, like CellPyLib's test data, and no spec; "
            "to use it as frames, give the file the extension .txt",
        )
    parts = list(split_parts(source))
    if len(parts) == 1:
        return text
    pieces, open_braces = [], 0
    for part in parts:
        if part.tag in CODE_TAGS:
            pieces.append(text[part.start : part.end])
            open_braces += pieces[-1].count("{") - pieces[-1].count("}")
            continue
        pieces.append("\n" * text.count("\n", part.start, part.end))
        holds_clauses = open_braces > 0 and part.tag is not None
        for line in _LINE.finditer(text, part.start, part.end) if part.tag != _SHOWN_ONLY else ():
            words = line["text"]
            if _RULE_HEAD.match(words) or is_statement(words) or (holds_clauses and "->" in words):
                raise _make_error(source, line.start("text"), _describe_lost_code(part.tag))
    if not any(part.tag in CODE_TAGS for part in parts):
        raise _make_error(source, parts[0].end, "no fence here is tagged `ca`; open one with ```ca")
    return "".join(pieces)


def split_parts(source: Source) -> Iterator[Part]:
    """Prose by turns with fenced blocks and HTML comments. A fence's own lines are prose."""
    text, start, opening = source.text, 0, None
    for number, mark in enumerate(_FENCE_OR_COMMENT.finditer(text)):
        limits.SPEC_TOKENS.check(number)
        if mark.start() < start:
            continue
        if opening is None and mark["comment"]:
            yield Part(start, mark.start(), None)
            start = text.find("-->", mark.end())
            if start < 0:
                raise _make_error(source, mark.start("comment"), "this `<!--` has no `-->`")
            yield Part(mark.start(), start, _SHOWN_ONLY)
        elif opening is None:
            yield Part(start, mark.end(), None)
            start, opening = mark.end(), mark
        elif (mark["marks"] or "").startswith(opening["marks"]):
            if mark["info"].strip():
                message = f"this fence opens within another; close that with {opening['marks']}"
                raise _make_error(source, mark.start("marks"), message)
            yield Part(start, mark.start(), _read_tag(opening))
            start, opening = mark.start(), None
    yield Part(start, len(text), None if opening is None else _read_tag(opening))


def _read_tag(fence: re.Match[str]) -> str:
    """The language that an opening fence names, also in Pandoc's form `{.ca}`."""
    word = re.search(r"[\w-]+", fence["info"])
    return word[0].lower() if word else ""


def _describe_lost_code(tag: str | None) -> str:
    cause = f"its fence is tagged {quote(tag)}" if tag else "its fence has no tag"
    return (
        f"this looks like code, but {'it stands outside every fence' if tag is None else cause}; "
        f"put it in a ```ca fence to run it, or in a ```{_SHOWN_ONLY} fence only to show it"
    )


def _make_error(source: Source, position: int, message: str) -> CadslError:
    return CadslError(message, locate_line(source.name, source.text, position))

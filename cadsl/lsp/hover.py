"""What is shown for the word under the pointer."""

import re
from dataclasses import dataclass

from lark import Token

from cadsl.language.reading.expressions.neighborhoods import DEFAULT
from cadsl.language.reading.schedules import UNNAMED_RULE
from cadsl.lsp.answers import Description
from cadsl.lsp.document import get_span
from cadsl.lsp.outline import Outline
from cadsl.lsp.vocabulary import load_vocabulary

_MOST_LINES, _MOST_CHARACTERS = 6, 400
"""How much of a definition is quoted, so that a long table leaves room for what follows."""


@dataclass(frozen=True)
class Topic:
    """What a word stands for: a name of some kind, local to `rule` if any, and its definition."""

    name: str
    kind: str
    rule: str | None
    code: str


def find_topic(outline: Outline, word: Token) -> Topic | None:
    """The name that a word is. The keywords `rule` and `neighborhood` stand for their statement."""
    statement = outline.find_statement(get_span(word)[0])
    defined = (outline.find_definition(token) for token in statement[1:2])
    own = next((d.name.value for d in defined if d and d.name is statement[1]), None)
    if word is statement[0] and word == "rule":
        return Topic(own or UNNAMED_RULE, "rule", None, f"rule {own or ''}")
    if statement[0] == "neighborhood" and not own and word in statement[:2]:
        return Topic(DEFAULT, "neighborhood", None, "neighborhood")
    definition = outline.find_definition(word)
    if definition is None:
        is_built_in = word in load_vocabulary().built_ins
        return Topic(word.value, "built in", None, word.value) if is_built_in else None
    if definition.kind == "rule":
        return Topic(word.value, "rule", None, f"rule {word}")
    rule = (own or UNNAMED_RULE) if definition.scope and statement[0] == "rule" else None
    code = outline.document.code[slice(*definition.span)]
    return Topic(word.value, definition.kind, rule, _shorten(code))


def format_hover(topic: Topic, description: Description, is_outdated: bool) -> str:
    """Markdown with the definition, the values and the picture."""
    parts = [_fence(topic.code.strip(), "cadsl")]
    if description.values:
        parts.append(f"`{topic.name}`: {description.values}" if topic.name else description.values)
    if description.picture:
        parts.append(_fence(description.picture, "text"))
    if is_outdated and len(parts) > 1:
        parts.append("*As of the last text without errors.*")
    return "\n\n".join(parts)


def _shorten(code: str) -> str:
    head = "\n".join(code[:_MOST_CHARACTERS].split("\n")[:_MOST_LINES])
    return head if head == code else f"{head} …"


def _fence(text: str, language: str) -> str:
    """A fenced block that no backticks in the text can close."""
    marks = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
    return f"{marks}{language}\n{text}\n{marks}"

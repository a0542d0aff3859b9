"""Syntax highlighting for `.ca` code, in Rich and wherever else Pygments is used.

`editors/generate.py` makes the TextMate grammar from the same patterns, so they keep to what both
Python and Oniguruma read.
"""

from typing import ClassVar

from pygments.lexer import RegexLexer
from pygments.token import Comment, Keyword, Name, Number, Operator, Punctuation, String, Text

from cadsl.render.words import BUILT_INS, CONNECTIVES, QUALIFIERS, STATEMENTS

_NAME = r"[^\W\d]\w*"


def match_any(words: str) -> str:
    """A pattern for any one of some words that spaces part."""
    return rf"(?:{'|'.join(words.split())})\b"


PATTERNS = [
    (r"#.*", Comment.Single),
    (r'"[^"\n]*"|\'[^\'\n]*\'', String),
    (rf"(?<=\brule[ \t])(?!as\b){_NAME}", Name.Class),
    (match_any(STATEMENTS + CONNECTIVES), Keyword),
    (match_any(QUALIFIERS), Keyword.Constant),
    (match_any(BUILT_INS), Name.Builtin),
    (rf"{_NAME}(?=\()", Name.Function),
    (_NAME, Name),
    (r"\d+(?:x\d+)+|[123]d\b|\d[\d_]*(?:\.\d+)?(?:[eE][-+]?\d+)?", Number),
    (r"->|\.\.|[-+*/%^<>=!|&×]", Operator),
    (r"[(){}\[\],:;.]", Punctuation),
]
"""The tokens that stay within a line. The first pattern that matches wins."""


class CadslLexer(RegexLexer):  # type: ignore[misc]
    """The code of a spec: a bare `.ca` file, or what stands in one of its fences."""

    name = "cadsl"
    aliases: ClassVar = ["ca", "cadsl", "ca-example"]
    filenames: ClassVar = ["*.ca"]

    tokens: ClassVar = {
        "root": [(r"\s+", Text.Whitespace), (r'"""[\s\S]*?"""', String), *PATTERNS, (r".", Text)]
    }

"""Write the highlighters' word lists and the TextMate grammars: `python editors/generate.py`.

Run it after a change to the grammar's keywords, the reader's names or the Pygments lexer.
"""

import json
import textwrap
from pathlib import Path

from pygments.token import Comment, Keyword, Name, Number, Operator, Punctuation, String

ROOT = Path(__file__).parents[1]
WORDS = ROOT / "cadsl/render/words.py"
SYNTAXES = ROOT / "editors/vscode/syntaxes"

SCOPES = {
    Comment.Single: "comment.line.number-sign",
    String: "string.quoted",
    Name.Class: "entity.name.type",
    Keyword: "keyword.control",
    Keyword.Constant: "constant.language",
    Name.Builtin: "variable.language",
    Name.Function: "entity.name.function",
    Name: "variable.other",
    Number: "constant.numeric",
    Operator: "keyword.operator",
    Punctuation: "punctuation",
}
_FENCE = r"^[ \t]*(?:`{3,}|~{3,})"
_NOTICE = "Written by editors/generate.py. Do not edit."


def format_words() -> str:
    """The module of words for the lexer, which may not import the language itself."""
    from cadsl.lsp.vocabulary import load_vocabulary

    vocabulary = load_vocabulary()
    groups = {
        "STATEMENTS": vocabulary.statements,
        "CONNECTIVES": vocabulary.connectives,
        "QUALIFIERS": vocabulary.qualifiers,
        # Single letters are more often a spec's own names than coordinates.
        "BUILT_INS": {"_", *(name for name in vocabulary.built_ins if len(name) > 1)},
    }
    lists = (
        f'{name} = """\n{textwrap.fill(" ".join(sorted(words)), 100)}\n"""\n'
        for name, words in groups.items()
    )
    return f'"""The words that are highlighted. {_NOTICE}"""\n\n' + "".join(lists)


def format_grammars() -> dict[Path, str]:
    """The grammar of `.ca` files, and the one that Markdown gains for its `ca` fences."""
    from cadsl.render.lexer import PATTERNS, CadslLexer, match_any
    from cadsl.render.words import STATEMENTS

    code = [
        {"name": f"{SCOPES[String]}.triple.cadsl", "begin": '"""', "end": '"""'},
        *({"name": f"{SCOPES[kind]}.cadsl", "match": pattern} for pattern, kind in PATTERNS),
    ]
    # A grammar sees one line at a time. So a file is bare from its first statement on, and literate
    # from its first fence on. Before either, `#` may begin a comment or a heading.
    literate = {
        "name": "meta.literate.cadsl",
        "begin": f"(?={_FENCE})",
        "end": "(?!)",
        "patterns": [{"include": "#fence"}, {"include": "text.html.markdown"}],
    }
    bare = {
        "begin": rf"^(?=[ \t]*{match_any(STATEMENTS)})",
        "end": f"(?={_FENCE})",
        "patterns": [{"include": "#code"}],
    }
    heading = {"name": f"{SCOPES[Comment.Single]}.cadsl", "match": r"^[ \t]*#.*"}
    tags = "|".join(CadslLexer.aliases)
    mark = {"name": "punctuation.definition.markdown"}
    fence = {
        "name": "markup.fenced_code.block.markdown",
        "begin": rf"(?:^|\G)[ \t]*(`{{3,}}|~{{3,}})[ \t{{.]*((?i:{tags}))(?![\w-])[^`]*$",
        "beginCaptures": {"1": mark, "2": {"name": "fenced_code.block.language.markdown"}},
        "end": r"(?:^|\G)[ \t]*(\1[`~]*)\s*$",
        "endCaptures": {"1": mark},
        "patterns": [
            {
                # `while` ends the code at the fence, even within a string that was left open.
                "begin": r"(?:^|\G)(?![ \t]*(?:`{3,}|~{3,}))(?=.)",
                "while": r"(?:^|\G)(?![ \t]*(?:`{3,}|~{3,})\s*$)",
                "contentName": "meta.embedded.block.cadsl",
                "patterns": [{"include": "#code"}],
            }
        ],
    }
    grammars = {
        "cadsl": {
            "scopeName": "source.cadsl",
            "patterns": [literate, bare, heading],
            "repository": {"code": {"patterns": code}, "fence": fence},
        },
        "markdown": {
            "scopeName": "markdown.cadsl.codeblock",
            "injectionSelector": ", ".join(
                f"L:{scope} -markup.fenced_code -comment"
                for scope in ("text.html.markdown", literate["name"])
            ),
            "patterns": [{"include": "source.cadsl#fence"}],
        },
    }
    return {
        SYNTAXES / f"{name}.tmLanguage.json": json.dumps({"comment": _NOTICE} | grammar, indent=2)
        + "\n"
        for name, grammar in grammars.items()
    }


if __name__ == "__main__":
    WORDS.write_text(format_words(), encoding="utf-8")  # First, since the lexer imports it.
    for path, text in format_grammars().items():
        path.write_text(text, encoding="utf-8")

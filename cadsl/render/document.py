"""A literate spec as it reads: Markdown prose and highlighted code."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pygments.token import Token
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.padding import Padding
from rich.text import Text

from cadsl.render.palette import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, TEAL

if TYPE_CHECKING:
    import markdown_it.token

_MOST_COLUMNS = 400

_STYLES = {
    Token.Comment: f"italic {GREY}",
    Token.Keyword: f"bold {PURPLE}",
    Token.Keyword.Constant: TEAL,
    Token.Name.Builtin: BLUE,
    Token.Name.Function: BLUE,
    Token.Name.Class: "bold",
    Token.Literal.Number: ORANGE,
    Token.Literal.String: GREEN,
    Token.Operator: RED,
}
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def highlight_code(code: str, most_lines: int = 200) -> Text:
    """DSL in colours that suit dark and light backgrounds. Long tables are cut short."""
    from cadsl.render.lexer import CadslLexer

    lines = _CONTROLS.sub("", code).strip("\n").split("\n")
    shown = [
        line[:_MOST_COLUMNS] + "…" * (len(line) > _MOST_COLUMNS) for line in lines[:most_lines]
    ]
    text = Text(tab_size=4)
    for token, word in CadslLexer(ensurenl=False).get_tokens("\n".join(shown)):
        kinds = [kind for kind in token.split() if kind in _STYLES]
        text.append(word, _STYLES[kinds[-1]] if kinds else None)
    if len(lines) > most_lines:
        text.append(f"\n… {len(lines) - most_lines:,} more lines", "dim")
    return text


@dataclass(frozen=True)
class Prose:
    """Parsed Markdown."""

    tokens: list["markdown_it.token.Token"]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        from rich.markdown import Markdown
        from rich.theme import Theme

        markdown = Markdown("", code_theme="ansi_dark", hyperlinks=False)
        markdown.parsed = self.tokens
        with console.use_theme(Theme({"markdown.code": TEAL})):
            yield from list(console.render(markdown, options))

    def _repr_html_(self) -> str:
        parser = _make_parser()
        return parser.renderer.render(self.tokens, parser.options, {})


def split_document(text: str) -> list[RenderableType]:
    """The stretches of prose and of code in a spec's text, in order."""
    tokens = _make_parser().parse(_CONTROLS.sub("", text))
    if not any(token.type == "fence" for token in tokens):
        return [highlight_code(text)]
    parts: list[RenderableType] = []
    for token in tokens:
        if token.type == "fence" and token.level == 0 and _is_dsl(token.info):
            parts.append(Padding(highlight_code(token.content), (0, 0, 0, 4), expand=False))
        elif parts and isinstance(parts[-1], Prose):
            parts[-1].tokens.append(token)
        else:
            parts.append(Prose([token]))
    return parts


def _is_dsl(tag: str) -> bool:
    return re.match(r"\W*(ca|cadsl)\b", tag.lower()) is not None


def _make_parser() -> "markdown_it.MarkdownIt":
    """Markdown in which HTML stays text, and which fetches no images."""
    from markdown_it import MarkdownIt

    return MarkdownIt("js-default").disable("image")

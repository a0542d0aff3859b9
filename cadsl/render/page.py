"""Pages: a sequence of parts that shows itself in a terminal and in a notebook."""

from dataclasses import dataclass
from html import escape

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.text import Text

from cadsl.render.notebook import render_html

_WIDEST = 100


@dataclass(frozen=True)
class Heading:
    """The title of the part that follows."""

    title: str

    def __rich__(self) -> Text:
        return Text(self.title, "bold")

    def _repr_html_(self) -> str:
        return f"<h4>{escape(self.title)}</h4>"


@dataclass(frozen=True, repr=False)
class Page:
    """Parts with space between them."""

    parts: tuple[RenderableType, ...]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        options = options.update_width(min(options.max_width, _WIDEST))
        for before, part in zip((None, *self.parts), self.parts, strict=False):
            if before is not None and not isinstance(before, Heading):
                yield Text()
            yield from console.render(part, options)

    def _repr_html_(self) -> str:
        return render_html(*self.parts)

    def __repr__(self) -> str:
        return f"<Page of {len(self.parts)} parts>"

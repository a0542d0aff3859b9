"""HTML for Jupyter. All text in it is escaped, and it loads nothing from elsewhere."""

import io
from base64 import b64encode
from collections.abc import Iterator
from html import escape
from typing import Any

import numpy as np
from rich.console import Console, Group, RenderableType
from rich.segment import Segment
from rich.style import Style

from cadsl.render.palette import GREY
from cadsl.render.shading import Coloring

_COLUMNS = 100
_TEXT = "font-family:'DejaVu Sans Mono',Menlo,Consolas,monospace;line-height:1.25;margin:.5em 0"
_IMAGE = f"image-rendering:pixelated;max-width:100%;border:1px solid {GREY}"


class Displayed:
    """A view that a notebook shows at once, and not a second time if it ends that cell."""

    def __init__(self, view: Any) -> None:
        from IPython import get_ipython

        self._view, self._shell, self._cell = view, get_ipython(), None
        self._ipython_display_()
        self._cell = self._shell.execution_count

    def _repr_html_(self) -> str:
        return self._view._repr_html_()

    def _ipython_display_(self) -> None:
        from IPython.display import display

        if self._shell.execution_count != self._cell:
            display({"text/html": self._repr_html_(), "text/plain": repr(self._view)}, raw=True)


def render_html(*renderables: RenderableType) -> str:
    """Rich renderables as HTML. Those with a `_repr_html_` of their own are left to it."""
    return f"<div>{''.join(map(_render_part, renderables))}</div>"


def render_image_html(
    sheets: Iterator[np.ndarray], coloring: Coloring, caption: str, moving: bool
) -> str:
    """Planes of indices as an animation or, if not `moving`, the first of them as a picture."""
    from cadsl.render.images import save_gif, save_png

    file = io.BytesIO()
    if moving:
        save_gif(file, sheets, coloring)
    else:
        save_png(file, next(sheets), coloring)
    source = f"data:image/{'gif' if moving else 'png'};base64,{b64encode(file.getvalue()).decode()}"
    return f'<div>{escape(caption)}</div><img src="{source}" style="{_IMAGE}" alt="cells">'


def _render_part(renderable: RenderableType) -> str:
    if isinstance(renderable, Group):
        return render_html(*renderable.renderables)
    if own := getattr(renderable, "_repr_html_", None):
        return own()
    console = Console(
        file=io.StringIO(), width=_COLUMNS, force_terminal=True, force_jupyter=False,
        color_system="truecolor", no_color=False, markup=False, emoji=False, highlight=False,
    )  # fmt: skip
    spans = (
        _render_span(text, style) for text, style, _ in Segment.simplify(console.render(renderable))
    )
    return f'<pre style="{_TEXT}">{"".join(spans)}</pre>'


def _render_span(text: str, style: Style | None) -> str:
    rules = style.get_html_style() if style else ""
    return f'<span style="{rules}">{escape(text)}</span>' if rules else escape(text)

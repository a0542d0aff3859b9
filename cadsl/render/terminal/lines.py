"""Lines of coloured text, and the two ways in which they reach a terminal."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from rich.color import Color, ColorSystem
from rich.segment import Segment, Segments
from rich.style import Style

RESET = "\x1b[0m"


class Stripe(NamedTuple):
    """Narrow characters that each have their own two colours; None is the terminal's own.

    As Rich segments, a frame of many colours would take longer to print than it is on screen.
    """

    text: str
    fronts: list[str | None]
    backs: list[str | None]

    @property
    def cell_length(self) -> int:
        """The columns that it takes, under the name that a segment has for them."""
        return len(self.text)

    def segments(self) -> Iterator[Segment]:
        """A segment for each stretch in one pair of colours."""
        for colors, chars in groupby(zip(*self, strict=True), itemgetter(1, 2)):
            yield Segment("".join(map(itemgetter(0), chars)), make_ink(*colors))

    def encode(self, system: ColorSystem) -> str:
        """The text with an escape code wherever one of the colours changes."""
        parts, front, back = [], None, None
        for char, new_front, new_back in zip(*self, strict=True):
            if new_front != front:
                parts.append(_switch(front := new_front, True, system))
            if new_back != back:
                parts.append(_switch(back := new_back, False, system))
            parts.append(char)
        return "".join(parts) + RESET


Line = list[Segment | Stripe]


@lru_cache(maxsize=4096)
def make_ink(front: str | None, back: str | None = None) -> Style:
    """The style with these colours."""
    return Style(color=front, bgcolor=back)


def measure_length(line: Line) -> int:
    """The columns that a line takes."""
    return sum(part.cell_length for part in line)


def measure_width(lines: Sequence[Line]) -> int:
    """The columns that the longest line takes."""
    return max(map(measure_length, lines), default=0)


def make_printable(lines: Iterable[Line]) -> Segments:
    """Lines as something that a console prints."""
    segments: list[Segment] = []
    for line in lines:
        for part in (*line, Segment.line()):
            segments += part.segments() if isinstance(part, Stripe) else [part]
    return Segments(segments)


def encode_line(line: Line, system: ColorSystem) -> str:
    """A line with its escape codes, for writing straight to a terminal."""
    return "".join(
        part.encode(system)
        if isinstance(part, Stripe)
        else (part.style or Style.null()).render(part.text, color_system=system)
        for part in line
    )


@cache
def _switch(color: str | None, is_front: bool, system: ColorSystem) -> str:
    codes = Color.parse(color or "default").downgrade(system).get_ansi_codes(is_front)
    return f"\x1b[{';'.join(codes)}m"

"""The one exception that bad input raises, and the place that it points at."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_LONGEST_WORD = 60
"""Words are compared only so far, since that takes the square of their length."""
_EXCERPT = 100
"""The characters of a source line that a message shows."""


@dataclass(frozen=True)
class Location:
    """A place in a file as written. Lines and columns count from 1; 0 means unknown."""

    file: str
    line: int = 0
    column: int = 0
    source_line: str = ""

    def __str__(self) -> str:
        return ":".join(str(part) for part in (self.file, self.line, self.column) if part)

    def excerpt(self) -> str:
        """The source line, cut short around the column, with a caret beneath."""
        skipped = max(0, self.column - _EXCERPT + 20)
        shown = self.source_line.replace("\t", " ")[skipped : skipped + _EXCERPT]
        caret = f"\n    {'^':>{self.column - skipped}}" if self.column else ""
        return f"    {shown}{caret}"


class CadslError(Exception):
    """Input that cadsl cannot use. The message names the cause and, where known, a fix."""

    def __init__(self, message: str, location: Location | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.location = location

    def at(self, location: Location | None) -> "CadslError":
        """This error, placed at `location` unless it has a place already."""
        self.location = self.location or location
        return self

    def __str__(self) -> str:
        if self.location is None:
            return self.message
        heading = f"{self.location}: {self.message}"
        return f"{heading}\n{self.location.excerpt()}" if self.location.source_line else heading

    def _render_traceback_(self) -> list[str]:
        """What IPython shows. The mistake is in the input, so cadsl's own calls are left out."""
        return [f"{type(self).__name__}: {self}"]


class LimitError(CadslError):
    """Input that is well formed but past one of the limits in `cadsl.model.limits`."""


@contextmanager
def blame(location: Location | None, context: str = "") -> Iterator[None]:
    """Give an error in the block this place, unless it has one, and `context` before its words."""
    try:
        yield
    except CadslError as error:
        error.message = context + error.message
        raise error.at(location) from None


def suggest_spelling(word: str, known: Iterable[str]) -> str:
    """A suffix for a message that offers the nearest known word, or nothing if none is near."""
    from difflib import get_close_matches

    spellings = {name[:_LONGEST_WORD].lower(): name for name in known}
    nearest = get_close_matches(word[:_LONGEST_WORD].lower(), spellings, n=1)
    return f"; did you mean `{spellings[nearest[0]]}`?" if nearest else ""


def suggest_or_list(word: str, known: Collection[str], plural: str) -> str:
    """The same or, if none is near, a list of all the known words, which are `plural`."""
    listed = f"; the {plural} are {', '.join(known)}" if known else f"; there are no {plural}"
    return suggest_spelling(word, known) or listed

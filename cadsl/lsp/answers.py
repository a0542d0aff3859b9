"""What the process that reads a spec hands back to the server."""

from dataclasses import dataclass

from cadsl.model.errors import Location


@dataclass(frozen=True)
class Problem:
    """An error or a dead clause. With no line of its own, it belongs at the keyword `statement`."""

    message: str
    location: Location | None = None
    is_dead_clause: bool = False
    statement: str | None = None


@dataclass(frozen=True)
class Description:
    """A name's values in a few words, and its picture in plain text. Either may be empty."""

    values: str = ""
    picture: str = ""

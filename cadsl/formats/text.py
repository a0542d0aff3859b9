"""Reading a text file within a limit, and pointing at places in it."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from cadsl.model import limits
from cadsl.model.errors import CadslError, LimitError, Location, blame

_GZIP_MAGIC = b"\x1f\x8b"
_FILLED_LINE = re.compile(r"\S[^\n]*")


@contextmanager
def blame_file(name: Path | str) -> Iterator[None]:
    """Blame the file for system errors in the block, and for our own that have no place yet."""
    with blame(Location(str(name))):
        try:
            yield
        except FileNotFoundError as error:
            raise CadslError("there is no such file") from error
        except OSError as error:
            raise CadslError(f"cannot read: {error.strerror or error}") from error


def _read_bytes(path: Path, limit: limits.Limit) -> bytes:
    """A file's content, unpacked if it is gzipped, whatever its name says."""
    with blame_file(path), path.open("rb") as file:
        packed = file.peek(2).startswith(_GZIP_MAGIC)
        try:
            content = (gzip.GzipFile(fileobj=file) if packed else file).read(limit.most + 1)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise CadslError("this gzip file is truncated or damaged") from error
        if len(content) > limit.most:
            raise LimitError(f"{limit.name}: this file is past the limit of {limit.most:,}")
        return content


def read_text(path: Path, limit: limits.Limit = limits.SPEC_BYTES, errors: str = "strict") -> str:
    """A UTF-8 file with every line ending made `\\n`.

    `errors="replace"` suits formats whose content is ASCII and whose comments are in any encoding.
    """
    content = _read_bytes(path, limit)
    if b"\0" in content:
        raise CadslError("this is a binary file or UTF-16, not UTF-8 text", Location(str(path)))
    try:
        text = content.decode("utf-8-sig", errors)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise CadslError("this is not UTF-8 text; save it so", Location(str(path), line)) from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def locate_line(name: str, text: str, position: int) -> Location:
    """The line and column of a position in a text."""
    start = text.rfind("\n", 0, position) + 1
    end = text.find("\n", position)
    line = text[start : len(text) if end < 0 else end]
    return Location(name, text.count("\n", 0, start) + 1, position - start + 1, line)


class Line(NamedTuple):
    """A line without the white space around it, and where it starts in its text."""

    text: str
    position: int


def list_filled_lines(text: str, start: int = 0, end: int | None = None) -> Iterator[Line]:
    """The lines between two positions that are not blank."""
    for found in _FILLED_LINE.finditer(text, start, len(text) if end is None else end):
        yield Line(found[0].rstrip(), found.start())


def parse_integer(word: str) -> int:
    """The whole number that a word spells in decimal."""
    if not re.fullmatch(r"[-+]?[0-9]+", word):
        raise CadslError(f"expected a whole number, not {quote(word)}")
    limits.LITERAL_DIGITS.check(len(word))
    return int(word)


def quote(text: str, most: int = 40) -> str:
    """A user's text, short enough for a message."""
    return f"`{text}`" if len(text) <= most else f"`{text[:most]}…`"

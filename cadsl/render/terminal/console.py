"""The consoles that every command prints on."""

import codecs
import io
import locale
import os
import sys
import unicodedata
from functools import lru_cache, partial
from typing import NamedTuple, TextIO

from rich.console import Console

_RESPELL = "cadsl.respell"
_ASCII_SPELLINGS = {
    **dict(zip("×·−–—✓✗•█▁▂▃▄▅▆▇", "x----+-*#_.:-=+*", strict=True)),
    **{"→": "->", "…": "...", "±": "+-", "≤": "<=", "≥": ">=", "≈": "~", "λ": "lambda"},
}


class Consoles(NamedTuple):
    """Results go to `out`; progress and errors go to `err`."""

    out: Console
    err: Console


def get_consoles() -> Consoles:
    """Consoles on the standard streams. They read no markup, so users' text stays text."""
    return _make_consoles(sys.stdout, sys.stderr)


def is_plain(console: Console) -> bool:
    """Whether pictures must be plain text, with no colour, block characters or animation."""
    return (
        not console.is_terminal
        or console.color_system is None
        or console.no_color
        or console.options.ascii_only
    )


@lru_cache(maxsize=1)
def _make_consoles(out: TextIO, err: TextIO) -> Consoles:
    return Consoles(open_console(out), open_console(err))


def open_console(stream: TextIO) -> Console:
    """A console that never fails on a character, and sends no styles where text must be plain."""
    if isinstance(stream, io.TextIOWrapper):
        # In the C locale Python writes UTF-8 of its own accord, which the terminal may not read.
        is_chosen = "PYTHONIOENCODING" in os.environ or "PYTHONUTF8" in os.environ
        is_c = codecs.lookup(locale.getencoding()).name == "ascii" and not is_chosen
        stream.reconfigure(encoding="ascii" if is_c else None, errors=_RESPELL)
    make = partial(Console, file=stream, markup=False, emoji=False, highlight=False)
    return make(color_system=None) if is_plain(console := make()) else console


def _respell(error: UnicodeError) -> tuple[str, int]:
    """ASCII for characters that a stream's encoding lacks."""
    assert isinstance(error, UnicodeEncodeError)
    spellings = (
        _ASCII_SPELLINGS.get(char)
        or unicodedata.normalize("NFKD", char).encode("ascii", "ignore").decode()
        or "?"
        for char in error.object[error.start : error.end]
    )
    return "".join(spellings), error.end


codecs.register_error(_RESPELL, _respell)

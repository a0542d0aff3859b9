"""Pattern files of every kind, told apart by their content as Golly does."""

import gzip
import re
from collections.abc import Callable
from pathlib import Path

from cadsl.formats.patterns.macrocell import parse_macrocell
from cadsl.formats.patterns.pattern_file import PatternFile
from cadsl.formats.patterns.plaintext import parse_cells, parse_life_105, parse_life_106
from cadsl.formats.patterns.rle import format_rle, parse_rle
from cadsl.formats.rules.golly.export import format_rule_string
from cadsl.formats.text import read_text
from cadsl.model import limits
from cadsl.model.automaton import Automaton
from cadsl.model.errors import CadslError, Location
from cadsl.model.pattern import Pattern

_Parser = Callable[[str, str], PatternFile]
_BY_SUFFIX: dict[str, _Parser | None] = {
    ".rle": parse_rle,
    ".cells": parse_cells,
    ".lif": None,
    ".life": None,
    ".mc": None,
    ".mcl": None,
}
"""The parser for a file whose content does not say. The other kinds always start with a tag."""

_BY_CONTENT: dict[str, _Parser] = {
    r"\s*+\[M2\]": parse_macrocell,
    r"\s*+#(?i:life) 1\.06": parse_life_106,
    r"\s*+#(?i:life) 1\.05": parse_life_105,
    r"(?:\s*+#.*+)*+\s*+[xX][ \t]*=": parse_rle,
    r"\s*+!.*+\n\s*+[!.O*]": parse_cells,
}


def is_pattern_file(path: Path) -> bool:
    """Whether the name is that of a pattern, gzipped or not."""
    return _get_suffix(path) in _BY_SUFFIX


def read_pattern(path: Path) -> PatternFile:
    """The pattern in an RLE, `.cells`, Life 1.05, Life 1.06 or macrocell file."""
    text = read_text(path, limits.TEXT_BYTES, errors="replace")
    tagged = (parser for start, parser in _BY_CONTENT.items() if re.match(start, text))
    parser = next(tagged, _BY_SUFFIX.get(_get_suffix(path)))
    if text.startswith("#MCell"):
        message = "cadsl does not read MCell files; open it in Golly and save it as RLE"
    elif parser is None:
        message = "this is no pattern: it lacks an RLE header, `#Life 1.05`, `#Life 1.06` or `[M2]`"
    else:
        return parser(text, str(path))
    raise CadslError(message, Location(str(path)))


def write_rle(path: Path, pattern: Pattern, automaton: Automaton, stem: str) -> None:
    """Write a pattern with the automaton's rule and topology, gzipped if the name says so."""
    content = format_rle(pattern, format_rule_string(automaton, stem)).encode()
    packed = path.suffix.lower() == ".gz"
    path.write_bytes(gzip.compress(content, compresslevel=6, mtime=0) if packed else content)


def _get_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix

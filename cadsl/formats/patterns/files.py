"""Pattern files of every kind, told apart by their content as Golly does."""

import gzip
import re
from collections.abc import Callable
from pathlib import Path

from cadsl.formats.patterns.macrocell import format_macrocell, parse_macrocell
from cadsl.formats.patterns.mcell import parse_mcell
from cadsl.formats.patterns.pattern_file import PatternFile
from cadsl.formats.patterns.plaintext import parse_cells, parse_life_105, parse_life_106
from cadsl.formats.patterns.rle import format_rle, parse_rle
from cadsl.formats.rules.golly_export import describe_pattern_rule
from cadsl.formats.text import read_text
from cadsl.model import limits
from cadsl.model.automaton import Automaton
from cadsl.model.cells.pattern import Pattern
from cadsl.model.cells.quadtree import Quadtree
from cadsl.model.errors import CadslError, Location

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
    r"\s*+#P .*+\n[.*]++\n": parse_life_105,
    r"\s*+#MCell": parse_mcell,
    r"(?:\s*+#.*+)*+\s*+[xX][ \t]*=": parse_rle,
    r"\s*+!.*+\n\s*+[!.O*]": parse_cells,
}

_REFUSED = {
    ".rle3": "this is a pattern of Golly's 3D.lua (`.rle3`), a format that cadsl lacks",
    ".zip": "this is a zip archive; unpack it, and open a file from it",
    ".lua": "this is a Lua script; run it in Golly, and save the pattern as RLE",
}
"""What else Golly's collection holds, and what to say of it."""


def is_pattern_file(path: Path) -> bool:
    """Whether the name is that of a pattern, gzipped or not."""
    return _get_suffix(path) in _BY_SUFFIX.keys() | _REFUSED


def read_pattern(path: Path) -> PatternFile:
    """The pattern in an RLE, `.cells`, Life 1.05, Life 1.06, MCell or macrocell file."""
    if refusal := _REFUSED.get(_get_suffix(path)):
        raise CadslError(refusal, Location(str(path)))
    text = read_text(path, limits.TEXT_BYTES, errors="replace")
    if re.match(r"\s*+3D version", text):
        raise CadslError(_REFUSED[".rle3"], Location(str(path)))
    tagged = (parser for start, parser in _BY_CONTENT.items() if re.match(start, text))
    parser = next(tagged, _BY_SUFFIX.get(_get_suffix(path)))
    if parser is None:
        tags = "an RLE header, `#Life 1.05`, `#Life 1.06`, `#MCell` or `[M2]`"
        raise CadslError(f"this is no pattern: it lacks {tags}", Location(str(path)))
    return parser(text, str(path))


def write_rle(path: Path, pattern: Pattern, automaton: Automaton, stem: str) -> None:
    """Write a pattern with the automaton's rule and topology, gzipped if the name says so."""
    header, definition, is_swapped = describe_pattern_rule(automaton, stem)
    _write_text(path, format_rle(pattern, header, is_swapped) + definition)


def write_macrocell(path: Path, tree: Quadtree, automaton: Automaton, stem: str) -> None:
    """As `write_rle`, in a file that grows with the tree's nodes and not with its cells."""
    header, _, is_swapped = describe_pattern_rule(automaton, stem)
    if is_swapped:
        raise CadslError(
            "Golly swaps the cells of this B0 rule, which only RLE can say; write .rle"
        )
    _write_text(path, format_macrocell(tree, header, len(automaton.states)))


def _write_text(path: Path, text: str) -> None:
    content = text.encode()
    packed = path.suffix.lower() == ".gz"
    path.write_bytes(gzip.compress(content, compresslevel=6, mtime=0) if packed else content)


def _get_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix

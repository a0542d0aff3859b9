"""Golly's `.rule` files: their sections, `@TREE` and `@COLORS`."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cadsl.formats.rules.golly.table import TREE_ORDERS, TableReader
from cadsl.formats.rules.imported import ImportedRule, check_state_count
from cadsl.formats.rules.strings.lifelike import SUFFIXES
from cadsl.formats.text import (
    Line,
    blame_file,
    list_filled_lines,
    locate_line,
    parse_integer,
    quote,
    read_text,
)
from cadsl.model import limits
from cadsl.model.diagram import Diagram
from cadsl.model.errors import CadslError
from cadsl.model.expr import Cell, Table
from cadsl.model.neighborhood import CENTRE, Neighborhood, Offset
from cadsl.model.rule import Clause, Rule
from cadsl.model.states import States

_HEADING = re.compile(r"^[ \t]*@([A-Za-z]+)", re.MULTILINE)
_RULE_HEADING = re.compile(r"^[ \t]*+@RULE[ \t]+(\S+)", re.MULTILINE)
_DEFINITIONS = {"TABLE", "TREE"}
_TREE_SETTINGS = ("num_states", "num_neighbors", "num_nodes")


class RuleText(NamedTuple):
    """A rule's name, and the file and text whose sections from `start` on define it."""

    name: str
    path: Path
    text: str
    start: int = 0


def read_rule_file(path: Path, dims: int | None = None) -> ImportedRule:
    """The rule in a file. A `oneDimensional` table runs on each row unless `dims` is 1."""
    return parse_rule_text(RuleText(path.stem, path, read_text(path, errors="replace")), dims)


def find_embedded_rule(text: str, start: int, path: Path) -> RuleText | None:
    """The `@RULE` that follows the cells in a pattern file, if it has more than colours."""
    found = _RULE_HEADING.search(text, start)
    if not found:
        return None
    limits.SPEC_BYTES.check(len(text) - found.start())
    if not _split_sections(text, found.start()).keys() & _DEFINITIONS:
        return None
    return RuleText(found[1], path, text, found.start())


def parse_rule_text(source: RuleText, dims: int | None = None) -> ImportedRule:
    """The rule of the first `@TABLE` or `@TREE` in a text."""
    golly_name, path, text, start = source
    with blame_file(path):
        sections = _split_sections(text, start)
        kind = next((name for name in sections if name in _DEFINITIONS), None)
        if kind is None:
            raise CadslError("this has no @TABLE or @TREE section, so it holds no Golly rule")
        reader = TableReader() if kind == "TABLE" else _TreeReader()
        for line in sections[kind]:
            try:
                reader.read(line.text)
            except CadslError as error:
                raise error.at(locate_line(str(path), text, line.position)) from None
        places, diagram = reader.finish()
    k = diagram.arities[0]
    states = States(tuple(range(k)), colors=_read_colors(sections.get("COLORS", ()), k))
    name = re.sub(r"\W|^(?=\d)", "_", golly_name)
    rule = Rule(
        name, (Clause(None, Table(tuple(map(Cell, places)), diagram)),), golly_name=golly_name
    )
    neighbors = set(places) - {CENTRE}
    shapes = (shape for shape in SUFFIXES.values() if set(shape.weights) == neighbors)
    dims = 1 if dims == 1 and len(neighbors) == 2 else 2
    return ImportedRule(rule, states, dims, next(shapes, Neighborhood.of(neighbors)), path=path)


def _split_sections(text: str, start: int) -> dict[str, Iterator[Line]]:
    """The lines of the first section of each name, without comments."""
    headings = list(_HEADING.finditer(text, start))
    sections: dict[str, Iterator[Line]] = {}
    for heading, following in zip(headings, [*headings[1:], None], strict=False):
        lines = list_filled_lines(text, heading.start(), following.start() if following else None)
        next(lines)
        sections.setdefault(heading[1].upper(), _strip_comments(lines))
    return sections


def _strip_comments(lines: Iterable[Line]) -> Iterator[Line]:
    for line in lines:
        if code := line.text.partition("#")[0].rstrip():
            yield Line(code, line.position)


class _TreeReader:
    """Takes the lines of a `@TREE` one by one. Each node is filed under its depth."""

    def __init__(self) -> None:
        self.settings: dict[str, int] = {}
        self.nodes: list[tuple[int, int]] = []
        """The depth of each node and its place among the nodes of that depth."""
        self.levels: dict[int, list[list[int]]] = {}

    def read(self, line: str) -> None:
        key, equals, value = (part.strip() for part in line.partition("="))
        if not equals:
            self._read_node(*map(parse_integer, line.split()))
        elif key.lower() not in _TREE_SETTINGS or self.nodes:
            raise CadslError(f"a tree starts with {', '.join(_TREE_SETTINGS)}, not {quote(key)}")
        else:
            self.settings[key.lower()] = parse_integer(value)

    def _find_shape(self) -> tuple[int, tuple[Offset, ...]]:
        for key in _TREE_SETTINGS:
            if key not in self.settings:
                raise CadslError(f"the tree needs `{key}=` before its first node")
        if self.settings["num_neighbors"] not in TREE_ORDERS:
            raise CadslError("the tree's num_neighbors must be 4 or 8")
        return check_state_count(self.settings["num_states"]), TREE_ORDERS[
            self.settings["num_neighbors"]
        ]

    def _read_node(self, depth: int, *branches: int) -> None:
        k, places = self._find_shape()
        if len(branches) != k or not 1 <= depth <= len(places):
            raise CadslError(f"a node is a depth from 1 to {len(places)} and {k} more numbers")
        for branch in branches:
            if depth == 1 and not 0 <= branch < k:
                raise CadslError(f"{branch} is no state; the states are 0 to {k - 1}")
            if depth > 1 and not (
                0 <= branch < len(self.nodes) and self.nodes[branch][0] == depth - 1
            ):
                raise CadslError(f"{branch} is no earlier node of depth {depth - 1}")
        level = self.levels.setdefault(depth, [])
        self.nodes.append((depth, len(level)))
        level.append([branch if depth == 1 else self.nodes[branch][1] for branch in branches])

    def finish(self) -> tuple[tuple[Offset, ...], Diagram]:
        _, places = self._find_shape()
        if len(self.nodes) != self.settings["num_nodes"]:
            raise CadslError(
                f"the tree has {len(self.nodes)} nodes, not the {self.settings['num_nodes']} that "
                "it states; is the file truncated?"
            )
        if not self.nodes or self.nodes[-1][0] != len(places):
            raise CadslError(f"the tree's last node must be its root, of depth {len(places)}")
        levels, reached = [], np.array([self.nodes[-1][1]])
        for depth in range(len(places), 0, -1):
            level = np.array(self.levels[depth])[reached]
            reached, renumbered = np.unique(level, return_inverse=True)
            levels.append(level if depth == 1 else renumbered.reshape(level.shape))
        return places, Diagram(levels).reduce()


def _read_colors(lines: Iterable[Line], k: int) -> tuple[str | None, ...]:
    """Lines give a state and its colour, or the two ends of a gradient over the live states."""
    colors: dict[int, Iterable[int]] = {}
    for line in lines:
        leading = re.match(r"(?:[0-9]{1,3}\b\s*){4,6}", line.text)
        numbers = [int(word) % 256 for word in leading[0].split()] if leading else []
        if len(numbers) == 6:
            colors |= enumerate(np.linspace(numbers[:3], numbers[3:], k - 1).round(), start=1)
        elif numbers:
            colors[numbers[0]] = numbers[1:4]
    texts = {state: "#" + bytes(map(int, color)).hex() for state, color in colors.items()}
    return tuple(texts.get(state) for state in range(k)) if texts else ()

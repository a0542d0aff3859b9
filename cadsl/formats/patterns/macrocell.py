"""Golly's macrocell files: quadtrees with shared nodes, measured before they are expanded."""

import re
from typing import NamedTuple

import numpy as np

from cadsl.formats.patterns.pattern_file import PatternFile, make_flat_pattern
from cadsl.formats.text import blame_file, list_filled_lines, locate_line, parse_integer
from cadsl.model import limits
from cadsl.model.errors import CadslError, Location
from cadsl.model.neighborhood import make_offset

_LEAF_LEVEL = 3


class _QuadNode(NamedTuple):
    """A square of side 2^level: its population, and the box of its live cells within it.

    Each of `parts` is a node that is not empty, and how far its box lies from this one's.
    """

    level: int
    population: int = 0
    left: int = 0
    top: int = 0
    width: int = 0
    height: int = 0
    parts: tuple[tuple[int, int, int], ...] = ()


_CELLS = [_QuadNode(0), *[_QuadNode(0, 1, 0, 0, 1, 1)] * 255]
"""The nodes start with a single cell in each state. The file's node n comes n places later."""


def parse_macrocell(text: str, name: str) -> PatternFile:
    """The pattern in a macrocell text, with two states or more."""
    nodes, rule, location = list(_CELLS), None, Location(name)
    limits.TEXT_LINES.check(text.count("\n"), location)
    for line in list_filled_lines(text):
        try:
            if line.text.startswith("#R"):
                rule, location = line.text[2:].strip(), locate_line(name, text, line.position)
            elif line.text[0] in ".*$":
                nodes.append(_read_leaf(line.text, nodes))
            elif line.text[0] not in "#[":
                nodes.append(
                    _read_branch([parse_integer(word) for word in line.text.split()], nodes)
                )
        except CadslError as error:
            raise error.at(locate_line(name, text, line.position)) from None
    with blame_file(name):
        root = nodes[-1] if len(nodes) > len(_CELLS) else nodes[0]
        _check_whole(nodes)
        half = 2**root.level // 2  # The south-east quarter starts at (0, 1).
        position = make_offset(root.left - half, root.top - half + 1)
        limits.MAGNITUDE.check(max(map(abs, position)))
        return PatternFile(
            make_flat_pattern(*_expand(nodes, root)), rule or None, location, position
        )


def _read_leaf(line: str, nodes: list[_QuadNode]) -> _QuadNode:
    if not re.fullmatch(r"(?:[.*]{0,8}\$){0,7}[.*]{0,8}\$?", line):
        raise CadslError("a leaf is at most 8 rows of at most 8 `.` and `*`, each ended by `$`")
    rows = enumerate(line.split("$"))
    cells = [(1, x, y) for y, row in rows for x, cell in enumerate(row) if cell == "*"]
    return _join_nodes(_LEAF_LEVEL, cells, nodes)


def _read_branch(numbers: list[int], nodes: list[_QuadNode]) -> _QuadNode:
    if len(numbers) != 5 or min(numbers) < 0 or numbers[0] < 1:
        raise CadslError("a node is its level and its four quarters; is the file truncated?")
    level, *quarters = numbers
    limits.NESTING.check(level)
    half, parts = 1 << (level - 1), []
    for place, number in enumerate(quarters):
        if number:
            part = number if level == 1 else number + len(_CELLS) - 1
            if part >= len(nodes) or nodes[part].level != level - 1:
                what = "state" if level == 1 else f"earlier node of level {level - 1}"
                raise CadslError(f"{number} is no {what}")
            parts.append((part, place % 2 * half, place // 2 * half))
    return _join_nodes(level, parts, nodes)


def _join_nodes(
    level: int, squares: list[tuple[int, int, int]], nodes: list[_QuadNode]
) -> _QuadNode:
    """The node made of some others, each with the corner of its square."""
    boxes = [(n, x + nodes[n].left, y + nodes[n].top) for n, x, y in squares if nodes[n].population]
    if not boxes:
        return _QuadNode(level)
    left, top = min(x for _, x, _ in boxes), min(y for _, _, y in boxes)
    parts = tuple((n, x - left, y - top) for n, x, y in boxes)
    width = max(x + nodes[n].width for n, x, _ in parts)
    height = max(y + nodes[n].height for n, _, y in parts)
    population = sum(nodes[n].population for n, _, _ in parts)
    limits.PATTERN_CELLS.check(population)
    limits.GRID_SIDE.check(max(width, height))
    return _QuadNode(level, population, left, top, width, height, parts)


def _check_whole(nodes: list[_QuadNode]) -> None:
    """Children come first, so a file that is cut short ends in a node that omits earlier ones."""
    used = {part for node in nodes for part, _, _ in node.parts}
    if any(nodes[n].population and n not in used for n in range(len(_CELLS), len(nodes) - 1)):
        raise CadslError("the last node does not hold all the others; is the file truncated?")


def _expand(nodes: list[_QuadNode], root: _QuadNode) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The x, y and state of every live cell, found a level at a time from the root down."""
    parts = np.array([part for node in nodes for part in node.parts], np.int32).reshape(-1, 3)
    sizes = np.array([len(node.parts) for node in nodes], np.int32)
    firsts = np.cumsum(sizes, dtype=np.int32) - sizes
    which = np.full(min(root.population, 1), len(nodes) - 1)
    x = y = np.zeros(len(which), np.int32)
    cells = []
    while len(which):
        is_cell = which < len(_CELLS)
        cells.append((x[is_cell], y[is_cell], which[is_cell]))
        counts = sizes[which]
        chosen = np.repeat(firsts[which] - (np.cumsum(counts, dtype=np.int32) - counts), counts)
        which, dx, dy = parts[chosen + np.arange(len(chosen), dtype=np.int32)].T
        x, y = np.repeat(x, counts) + dx, np.repeat(y, counts) + dy
    x, y, states = map(np.concatenate, zip((x, y, which), *cells, strict=True))
    return x, y, states

"""Golly's macrocell files: quadtrees with shared nodes, which are read and written as they are."""

import re
from dataclasses import replace

import numpy as np

from cadsl.formats.patterns.pattern_file import PatternFile
from cadsl.formats.rules.topology import find_golly_origin, split_suffix
from cadsl.formats.text import blame_file, list_filled_lines, locate_line, parse_integer
from cadsl.model import limits
from cadsl.model.cells.pattern import Pattern
from cadsl.model.cells.quadtree import LEAF_SIDE, Quadtree, join_squares
from cadsl.model.errors import CadslError, Location

_LEAF_LEVEL = 3
_LEAF = re.compile(r"(?:[.*]{0,8}\$){0,7}[.*]{0,8}\$?")
_GENERATION = re.compile(r"#G[ \t]*([0-9]+)")
_PLAIN_BRANCH = re.compile(r"[1-9][0-9]?(?: [0-9]{1,9}){4}")
_TWO_STATE_RULE = re.compile(r"W[0-9]+$|MAP|[^/]*/[^/]*$")
"""The rules of Golly's algorithms for two states. Only those take leaves of `.` and `*`."""


def parse_macrocell(text: str, name: str) -> PatternFile:
    """The pattern in a macrocell text, with two states or more."""
    nodes, rule, location = _FileNodes(), None, Location(name)
    generation = 0
    limits.TEXT_LINES.check(text.count("\n"), location)
    for line in list_filled_lines(text):
        try:
            if line.text.startswith("#R"):
                rule, location = line.text[2:].strip(), locate_line(name, text, line.position)
            elif found := _GENERATION.fullmatch(line.text):
                generation = parse_integer(found[1])
            elif line.text[0] in ".*$":
                nodes.add_leaf(line.text)
            elif line.text[0] not in "#[":
                nodes.add_branch(line.text)
        except CadslError as error:
            raise error.at(locate_line(name, text, line.position)) from None
    with blame_file(name):
        pattern = Pattern.of_tree(nodes.build_tree().move(0, 1))
    loose = replace(pattern, corner=None)
    return PatternFile(loose, rule or None, location, pattern.corner, generation)


class _FileNodes:
    """The nodes of a file, numbered from 1. A node of level n is a square of side 2^n."""

    def __init__(self) -> None:
        self._levels, self._quarters, self._is_empty = [0], [[0, 0, 0, 0]], [True]
        self._pictures: dict[int, str] = {}

    def add_leaf(self, line: str) -> None:
        if not _LEAF.fullmatch(line):
            raise CadslError("a leaf is at most 8 rows of at most 8 `.` and `*`, each ended by `$`")
        rows = "".join(row.ljust(LEAF_SIDE) for row in line.split("$")[:LEAF_SIDE])
        self._pictures[len(self._levels)] = rows.ljust(LEAF_SIDE**2)
        self._add(_LEAF_LEVEL, self._quarters[0], "*" not in line)

    def add_branch(self, line: str) -> None:
        parse = int if _PLAIN_BRANCH.fullmatch(line) else parse_integer
        numbers = list(map(parse, line.split(maxsplit=6)[:6]))
        if len(numbers) != 5 or min(numbers) < 0 or numbers[0] < 1:
            raise CadslError("a node is its level and its four quarters; is the file truncated?")
        level, *quarters = numbers
        limits.NESTING.check(level)
        limits.TREE_SIDE.check(1 << level)
        is_empty = True
        for number in filter(None, quarters):
            if level == 1 and number >= limits.STATES.most:
                raise CadslError(f"{number} is no state")
            if level > 1 and (number >= len(self._levels) or self._levels[number] != level - 1):
                raise CadslError(f"{number} is no earlier node of level {level - 1}")
            is_empty = is_empty and level > 1 and self._is_empty[number]
        self._add(level, quarters, is_empty)

    def _add(self, level: int, quarters: list[int], is_empty: bool) -> None:
        self._levels.append(level)
        self._quarters.append(quarters)
        self._is_empty.append(is_empty)

    def build_tree(self) -> Quadtree:
        """The tree of the last node, centred on the origin."""
        levels, quarters = np.array(self._levels), np.array(self._quarters).reshape(-1, 2, 2)
        is_spare = np.array(self._is_empty)
        is_spare[quarters[levels > 1]] = is_spare[-1] = True
        if not is_spare.all():  # Children come first, so a file that is cut short shows thus.
            raise CadslError("the last node does not hold all the others; is the file truncated?")
        ranks = np.zeros(len(levels), np.int32)
        squares, branches = np.arange(limits.STATES.most, dtype=np.uint8).reshape(-1, 1, 1), []
        for level in range(1, levels[-1] + 1):
            members = np.append(0, np.flatnonzero(levels == level))
            ranks[members] = np.arange(len(members))
            children = quarters[members] if level == 1 else ranks[quarters[members]]
            if level > _LEAF_LEVEL:
                branches.append(children)
            else:
                squares = join_squares(squares[children])
        if levels[-1] >= _LEAF_LEVEL:
            marks = np.frombuffer("".join(self._pictures.values()).encode(), np.uint8) == ord("*")
            squares[ranks[list(self._pictures)]] = marks.reshape(-1, LEAF_SIDE, LEAF_SIDE)
        half = (1 << int(levels[-1])) // 2
        if branches:
            return Quadtree.of_levels(squares, branches, (-half, -half))
        root = squares[-1 if half else 0]
        return Quadtree.of_cells(np.argwhere(root)[:, ::-1] - half, root[root != 0])


def format_macrocell(tree: Quadtree, rule: str | None, states: int) -> str:
    """A whole macrocell file. The cells keep their places on the rule's grid."""
    x, y, _ = find_golly_origin(rule)
    tree = tree.resize_leaves(LEAF_SIDE).lay_in_plane().share_nodes()
    tree = tree.centre_on(x, y + 1)  # In Golly, the root's last quarter starts at (0, 1).
    lines = ["[M2] (cadsl)", *([f"#R {rule}"] if rule else [])]
    heading = len(lines)
    if states <= 2 and (rule is None or _TWO_STATE_RULE.match(split_suffix(rule)[0])):
        tree = tree.share_nodes()
        lines += _format_leaves(tree.leaves[1:])
    else:
        tree = tree.resize_leaves(2).share_nodes()
        lines += _format_branches(1, tree.leaves[1:])
    before = 0
    for level, nodes in enumerate(tree.branches, start=tree.leaf_side.bit_length()):
        numbers, before = (nodes[1:] + before) * (nodes[1:] != 0), len(lines) - heading
        lines += _format_branches(level, numbers)
    return "\n".join([*lines, ""])


def _format_leaves(leaves: np.ndarray) -> list[str]:
    spelled = [
        f"{bits:08b}".rstrip("0").replace("0", ".").replace("1", "*") + "$" for bits in range(256)
    ]
    rows = np.packbits(leaves).reshape(-1, LEAF_SIDE).tolist()
    return ["".join(map(spelled.__getitem__, leaf)).rstrip("$") + "$" for leaf in rows]


def _format_branches(level: int, nodes: np.ndarray) -> list[str]:
    return [f"{level} {a} {b} {c} {d}" for a, b, c, d in nodes.reshape(-1, 4).tolist()]

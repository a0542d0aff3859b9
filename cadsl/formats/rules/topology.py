"""Golly's suffixes for bounded grids, such as `:T30,20`."""

import re

from cadsl.formats.text import parse_integer, quote
from cadsl.model.errors import CadslError
from cadsl.model.grid import Edge, Grid
from cadsl.model.neighborhood import Offset, make_offset

_SUFFIX = re.compile(r":\s*+((?:[A-Za-z][-+*,0-9 ]*+)?)$")
_SIDES = re.compile(r"([0-9]*)(?:[-+]0+)?(?:,([0-9]*)(?:[-+]0+)?)?")
_EDGES = {"T": Edge("periodic"), "P": Edge("fixed", 0)}
_TWISTED = {"K": "Klein bottle", "C": "cross-surface", "S": "sphere"}


def split_suffix(text: str) -> tuple[str, str]:
    """A rule string without its topology, and the topology without its colon."""
    found = _SUFFIX.search(text)
    return (text[: found.start()].strip(), found[1].replace(" ", "")) if found else (text, "")


def read_topology(suffix: str) -> Grid | None:
    """The grid of a suffix such as `T30,20`, or None for no suffix. A side of 0 is unbounded."""
    if not suffix:
        return None
    letter, shown = suffix[0].upper(), quote(f":{suffix}")
    is_shifted = letter == "T" and re.search("[-+]0*[1-9]", suffix)
    lacking = _TWISTED.get(letter) or ("shifted torus" if is_shifted else "")
    if lacking:
        raise CadslError(f"{shown} is a {lacking}, a topology that cadsl lacks; it has :T and :P")
    if letter not in _EDGES or not _SIDES.fullmatch(suffix, 1):
        raise CadslError(f"{shown} is no topology; a torus is `:T30,20` and a plane `:P30,20`")
    size = parse_sides(suffix)
    return Grid(size, tuple(_EDGES[letter] if side else Edge("infinite") for side in size))


def parse_sides(suffix: str) -> tuple[int, int]:
    """The width and height in a suffix. A width left out is 0, and a height is the width."""
    width, height = (*re.findall(r"[A-Za-z,]([0-9]*)", suffix), "", "")[:2]
    return parse_integer(width or "0"), parse_integer(height or width or "0")


def format_topology_suffix(grid: Grid, first_state: int) -> str | None:
    """The suffix for a 1-D or 2-D grid, colon included, or None if Golly has no such edges."""
    bounded = {edge for edge in grid.edges if edge.kind != "infinite"}
    if not bounded:
        return ""
    sides = [
        0 if edge.kind == "infinite" else side
        for side, edge in zip(grid.size, grid.edges, strict=True)
    ]
    width, height = (*sides, 1)[:2]
    if bounded == {Edge("periodic")}:
        return f":T{width},{height}"
    if bounded <= {Edge("fixed", first_state), Edge("fixed")}:
        return f":P{width},{height}"
    return None


def find_golly_origin(rule: str | None) -> Offset:
    """The cell that Golly calls (0, 0) on the grid of a rule string: the middle one."""
    return make_offset(*(side // 2 for side in parse_sides(split_suffix(rule or "")[1])))

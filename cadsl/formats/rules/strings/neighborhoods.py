"""What follows `N` in a Larger than Life or HROT rule: a letter, or cells in hexadecimal."""

import re
from collections.abc import Callable
from typing import NamedTuple

from cadsl.formats.text import quote
from cadsl.model import limits
from cadsl.model.errors import CadslError
from cadsl.model.neighborhood import CENTRE, Neighborhood, Offset, Shape, make_offset

SHAPES: dict[str, Shape] = {"M": "box", "N": "diamond", "C": "disc", "H": "hex"}
_FIGURES: dict[str, Callable[[int, int, int], bool]] = {
    "+": lambda dx, dy, r: dx == 0 or dy == 0,
    "X": lambda dx, dy, r: abs(dx) == abs(dy),
    "*": lambda dx, dy, r: dx == 0 or dy == 0 or abs(dx) == abs(dy),
    "#": lambda dx, dy, r: abs(dx) == 1 or abs(dy) == 1,
    "B": lambda dx, dy, r: (dx + dy) % 2 == 1,
    "D": lambda dx, dy, r: (dx + dy) % 2 == 0,
    "2": lambda dx, dy, r: dx * dx + dy * dy <= r * r,
    "A": lambda dx, dy, r: dx == 0 or dy == 0 or dx == dy,
    "3": lambda dx, dy, r: max(dx, dy) == 0 == dx * dy or dx == dy > 0,
}
"""Cross, saltire, star, hash, two checkerboards, Euclidean disc, asterisk and tripod."""

_CUSTOM = re.compile(r"@(?P<cells>[0-9A-F]*)(?P<grid>[HL]?)")
_WEIGHTED = re.compile(r"W(?P<cells>[0-9A-F]*)(?:,(?P<states>[0-9A-F]*))?(?P<grid>[HL]?)")
_HEAVIEST = 127
"""Two hexadecimal digits hold a sign and seven bits."""


class CountedCells(NamedTuple):
    """The cells that a rule counts, and what each state adds if it is not just 1 for a live cell.

    On a triangular grid, `cells` is upside down wherever x + y is odd.
    """

    cells: Neighborhood
    state_weights: tuple[int, ...] = ()
    is_triangular: bool = False


def read_neighborhood(text: str, radius: int, centre: bool) -> CountedCells:
    """The neighborhood that an upper-case text such as `M`, `@A5` or `W121202121` stands for."""
    if radius < 1:
        raise CadslError("the range after `R` is at least 1")
    limits.RADIUS.check(radius)
    if text in SHAPES:
        return CountedCells(Neighborhood(SHAPES[text], 2, radius, centre))
    if text in _FIGURES:
        cells = {p: _FIGURES[text](p[0], p[1], radius) for p in _list_box(radius)}
        return CountedCells(Neighborhood.of({**cells, CENTRE: centre}))
    if text == "G":
        return CountedCells(_make_gaussian(radius, centre))
    if text == "L":
        return CountedCells(_make_triangular(radius, centre), is_triangular=True)
    if found := _CUSTOM.fullmatch(text):
        return CountedCells(_read_custom(found["cells"], radius, centre), (), found["grid"] == "L")
    if found := _WEIGHTED.fullmatch(text):
        by_state = tuple(int(digit, 16) for digit in found["states"] or "")
        return CountedCells(_read_weights(found["cells"], radius), by_state, found["grid"] == "L")
    known = " ".join(f"N{letter}" for letter in [*SHAPES, *_FIGURES, *"GL"])
    raise CadslError(
        f"{quote('N' + text)} is no neighborhood; Golly has {known}, "
        "and N@ or NW with hexadecimal digits"
    )


def find_letter(around: Neighborhood) -> str | None:
    """The letter of some listed cells without their centre, if they make a figure that has one."""
    radius = max(around.reach)
    return next((c for c in _FIGURES if read_neighborhood(c, radius, False).cells == around), None)


def format_cells(around: Neighborhood) -> str | None:
    """Cells around the centre after `@`, or weights after `W`; None if a weight is too large."""
    box = _list_box(max(around.reach))
    if set(around.weights.values()) == {1}:
        bits = "".join(str(around.weights.get(place, 0)) for place in box if place != CENTRE)
        return f"@{int(bits, 2):0{len(bits) // 4}x}"
    weights = [around.weights.get(place, 0) for place in box]
    if max(map(abs, weights)) > _HEAVIEST:
        return None
    return "W" + bytes(w if w >= 0 else _HEAVIEST + 1 - w for w in weights).hex()


def turn_upside_down(counted: CountedCells) -> CountedCells:
    """What the other cells of a triangular grid count."""
    cells = {make_offset(dx, -dy): w for (dx, dy, _), w in counted.cells.weights.items()}
    return counted._replace(cells=Neighborhood.of(cells))


def _list_box(radius: int) -> list[Offset]:
    return list(Neighborhood("box", 2, radius, centre=True).weights)


def _make_gaussian(radius: int, centre: bool) -> Neighborhood:
    """Weights that rise towards the centre. Golly always counts that, and once more under `M1`."""
    peak = radius + 1
    weights = {p: (peak - abs(p[0])) * (peak - abs(p[1])) for p in _list_box(radius)}
    return Neighborhood.of({**weights, CENTRE: weights[CENTRE] + centre})


def _make_triangular(radius: int, centre: bool) -> Neighborhood:
    """The triangles within `radius` rings of one that points down, each stored as a cell."""
    limits.RADIUS.check(2 * radius)
    halves = {dy: 2 * radius - max(dy, -dy - 1) for dy in range(-radius, radius + 1)}
    cells = {make_offset(dx, dy): 1 for dy, half in halves.items() for dx in range(-half, half + 1)}
    return Neighborhood.of({**cells, CENTRE: centre})


def _read_custom(digits: str, radius: int, centre: bool) -> Neighborhood:
    """A bit for each cell of the box but the centre, in reading order."""
    needed = radius * (radius + 1)
    if len(digits) != needed:
        raise CadslError(f"`N@` takes {needed} digits at range {radius}, not {len(digits)}")
    bits = map(int, f"{int(digits, 16):0{4 * needed}b}")
    cells = dict(zip(Neighborhood("box", 2, radius).weights, bits, strict=True))
    return Neighborhood.of({**cells, CENTRE: centre})


def _read_weights(digits: str, radius: int) -> Neighborhood:
    """One digit or two for each cell of the box, in reading order. The highest bit is a sign."""
    size = (2 * radius + 1) ** 2
    if len(digits) not in (size, 2 * size):
        raise CadslError(
            f"`NW` takes {size} or {2 * size} digits at range {radius}, not {len(digits)}"
        )
    width = len(digits) // size
    sign = 16**width // 2
    codes = (int(digits[at : at + width], 16) for at in range(0, len(digits), width))
    weights = (code if code < sign else sign - code for code in codes)
    return Neighborhood.of(dict(zip(_list_box(radius), weights, strict=True)))

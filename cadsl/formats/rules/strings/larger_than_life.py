"""Rule strings of any radius: Larger than Life and higher-range outer-totalistic (HROT)."""

import re
from collections.abc import Callable, Sequence

from cadsl.formats.rules.imported import ImportedRule
from cadsl.formats.rules.strings.birth_survival import Range, make_counting_rule
from cadsl.formats.text import parse_integer, quote
from cadsl.model import limits
from cadsl.model.errors import CadslError
from cadsl.model.neighborhood import CENTRE, Neighborhood, Shape, make_offset

SHAPES: dict[str, Shape] = {"M": "box", "N": "diamond", "C": "disc", "H": "hex"}
_FIGURES: dict[str, Callable[[int, int, int], bool]] = {
    "+": lambda dx, dy, r: dx == 0 or dy == 0,
    "X": lambda dx, dy, r: abs(dx) == abs(dy),
    "*": lambda dx, dy, r: dx == 0 or dy == 0 or abs(dx) == abs(dy),
    "#": lambda dx, dy, r: abs(dx) == 1 or abs(dy) == 1,
    "B": lambda dx, dy, r: (dx + dy) % 2 == 1,
    "D": lambda dx, dy, r: (dx + dy) % 2 == 0,
    "2": lambda dx, dy, r: dx * dx + dy * dy <= r * r,
}
"""HROT's cross, saltire, star, hash, two checkerboards and Euclidean disc."""

_RULE = re.compile(
    r"R(?P<radius>[0-9]+),C(?P<states>[0-9]+),(?:M(?P<middle>[01]),)?"
    r"S(?P<survivals>[-0-9.,]*),B(?P<births>[-0-9.,]*?)(?:,N(?P<shape>.+))?"
)
_EVANS = re.compile(r"([0-9]+),([0-9]+),([0-9]+),([0-9]+),([0-9]+)")


def read_larger_than_life(text: str) -> ImportedRule | None:
    """The rule of `R5,C0,M1,S34..58,B34..45,NM`, `R2,C2,S6-9,B7-8` or `5,34,45,34,58`, or None."""
    if evans := _EVANS.fullmatch(text):
        text = evans.expand(r"R\1,C0,M1,S\4..\5,B\2..\3,NM")
    found = _RULE.fullmatch(text.upper())
    if not found:
        if re.match(r"[Rr][0-9]+,", text):
            raise CadslError(
                f"{quote(text)} is neither Larger than Life, as `R5,C0,M1,S34..58,B34..45,NM`, "
                "nor HROT, as `R2,C2,S6-9,B7-8`"
            )
        return None
    around = _parse_neighborhood(
        found["shape"] or "M", parse_integer(found["radius"]), found["middle"] == "1"
    )
    most = around.size + (found["middle"] == "0")  # Golly lets the limits of M0 count the centre.
    births, survivals = (_parse_ranges(found[part], most) for part in ("births", "survivals"))
    return make_counting_rule(births, survivals, max(2, parse_integer(found["states"])), around)


def format_larger_than_life(
    births: Sequence[Range], survivals: Sequence[Range], k: int, radius: int, letter: str
) -> str:
    """Larger than Life if it can say the rule, or else HROT. Counts here leave out the centre."""
    if len(births) == 1 and len(survivals) <= 1 and letter != "H":
        low, high = (end + 1 for end in (survivals[0] if survivals else (-1, -1)))
        counts = f"S{low}..{high},B{births[0][0]}..{births[0][1]}"
        return f"R{radius},C{0 if k == 2 else k},M1,{counts},N{letter}"
    s, b = (
        ",".join(str(low) if low == high else f"{low}-{high}" for low, high in ranges)
        for ranges in (survivals, births)
    )
    return f"R{radius},C{k},S{s},B{b}" + ("" if letter == "M" else f",N{letter}")


def _parse_neighborhood(letter: str, radius: int, centre: bool) -> Neighborhood:
    if radius < 1:
        raise CadslError("the range after `R` is at least 1")
    limits.RADIUS.check(radius)
    if letter in SHAPES:
        return Neighborhood(SHAPES[letter], 2, radius, centre)
    if letter not in _FIGURES:
        known = ", ".join(f"N{letter}" for letter in [*SHAPES, *_FIGURES])
        raise CadslError(f"cadsl lacks the neighborhood {quote('N' + letter)}; it has {known}")
    side = range(-radius, radius + 1)
    cells = {
        make_offset(dx, dy): 1 for dy in side for dx in side if _FIGURES[letter](dx, dy, radius)
    }
    return Neighborhood.of({**cells, CENTRE: centre})


def _parse_ranges(text: str, most: int) -> list[Range]:
    ranges = []
    for item in filter(None, text.split(",")):
        ends = [parse_integer(end) for end in re.split(r"\.\.|-", item, maxsplit=1)]
        if not 0 <= ends[0] <= ends[-1] <= most:
            raise CadslError(f"{quote(item)} is no range of counts from 0 to {most}")
        ranges.append((ends[0], ends[-1]))
    return ranges

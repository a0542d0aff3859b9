"""Rule strings of any radius: Larger than Life and higher-range outer-totalistic (HROT)."""

import re
from collections.abc import Sequence
from dataclasses import replace

from cadsl.formats.rules.imported import ImportedRule
from cadsl.formats.rules.strings.birth_survival import Range, make_counting_rule
from cadsl.formats.rules.strings.neighborhoods import (
    CountedCells,
    read_neighborhood,
    turn_upside_down,
)
from cadsl.formats.text import parse_integer, quote
from cadsl.model import limits
from cadsl.model.errors import CadslError

_RULE = re.compile(
    r"R(?P<radius>[0-9]+),C(?P<states>[0-9]+),(?:M(?P<middle>[01]),)?"
    r"S(?P<survivals>[-0-9.,]*),B(?P<births>[-0-9.,]*?)(?:,N(?P<shape>.+))?"
)
_TERMS_PER_RANGE = 3
"""The fewest terms that testing one listed count adds to a rule: it, `==` and `or`."""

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
    k, middle = max(2, parse_integer(found["states"])), found["middle"]
    counted = read_neighborhood(
        found["shape"] or "M", parse_integer(found["radius"]), middle == "1"
    )
    if len(counted.state_weights) not in (0, k):
        raise CadslError(f"this rule has {k} states, but weights for {len(counted.state_weights)}")
    most = counted.cells.weight_range[1] * max(counted.state_weights, default=1)
    if middle == "0" or (middle == "1" and (found["shape"] or "").startswith("W")):
        most += 1  # Golly lets the limits count a centre that the rule does not.
    births, survivals = (_parse_ranges(found[part], most) for part in ("births", "survivals"))

    def make_rule(counted: CountedCells) -> ImportedRule:
        return make_counting_rule(births, survivals, k, counted.cells, counted.state_weights)

    imported = make_rule(counted)
    if not counted.is_triangular:
        return imported
    odd_rule = replace(make_rule(turn_upside_down(counted)).rule, name="odd")
    return replace(imported, rule=replace(imported.rule, name="even"), odd_rule=odd_rule)


def format_larger_than_life(
    births: Sequence[Range], survivals: Sequence[Range], k: int, radius: int, shape: str
) -> str:
    """Larger than Life where every Golly reads that, or else HROT. Counts leave out the centre."""
    if len(births) == len(survivals) == 1 and births[0][0] and shape in ("M", "N", "C"):
        low, high = (end + 1 for end in survivals[0])
        counts = f"S{low}..{high},B{births[0][0]}..{births[0][1]}"
        return f"R{radius},C{0 if k == 2 else k},M1,{counts},N{shape}"
    s, b = (
        ",".join(str(low) if low == high else f"{low}-{high}" for low, high in ranges)
        for ranges in (survivals, births)
    )
    return f"R{radius},C{k},S{s},B{b}" + ("" if shape == "M" else f",N{shape}")


def _parse_ranges(text: str, most: int) -> list[Range]:
    limits.EXPRESSION_NODES.check(_TERMS_PER_RANGE * text.count(","))
    ranges = []
    for item in filter(None, text.split(",")):
        ends = [parse_integer(end) for end in re.split(r"\.\.|-", item, maxsplit=1)]
        if not 0 <= ends[0] <= ends[-1] <= most:
            raise CadslError(f"{quote(item)} is no range of counts from 0 to {most}")
        ranges.append((ends[0], ends[-1]))
    return ranges

"""Rule strings of radius 1: Life-like, Generations, isotropic, MAP and Golly's `W` rules."""

import base64
import re
from collections.abc import Iterable

import numpy as np

from cadsl.formats.rules.imported import ImportedRule
from cadsl.formats.rules.strings.birth_survival import make_counting_rule, make_positional_rule
from cadsl.formats.rules.strings.isotropic import CALLAHAN, HENSEL
from cadsl.formats.text import parse_integer
from cadsl.model.core.reduction import find_ranges
from cadsl.model.errors import CadslError
from cadsl.model.neighborhood import Neighborhood

MOORE = Neighborhood("box", 2, 1)
SUFFIXES = {"V": Neighborhood("diamond", 2, 1), "H": Neighborhood("hex", 2, 1), "": MOORE}

_LETTERINGS = {MOORE: HENSEL, SUFFIXES["H"]: CALLAHAN}

_LIST = r"(?:[0-9]-?[aceijkmnopqrtwyz]*+)*+"
_BIRTH_AND_SURVIVAL = re.compile(
    rf"""(?:g(?P<states_before>[0-9]+)[/_]?)?
    (?P<first_tag>[bs]?)(?P<first>{_LIST})
    (?P<slash>[/_]?)(?P<second_tag>[bs]?)(?P<second>{_LIST})
    (?P<shape_before>[vh]?)(?:[/_][cg]?(?P<states>[0-9]+))?(?P<shape>[vh]?)""",
    re.VERBOSE,
)
_MAP = re.compile(r"(?i:map)(?P<bits>[A-Za-z0-9+/=]+)")
_MAP_LENGTHS = {86: MOORE, 22: SUFFIXES["H"], 6: SUFFIXES["V"]}
_QUICKLIFE_HEX = (5, 6, 2, 3, 4, 0, 1)
"""The bit of a two-state hexagonal MAP, from the highest, that NW, N, W, C, E, S and SE have."""


def read_birth_and_survival(text: str) -> ImportedRule | None:
    """The rule of a string such as `B3/S23`, `345/2/4` or `B2-a/S12`, or None if it is none."""
    found = _BIRTH_AND_SURVIVAL.fullmatch(text.lower())
    if not found or not (found["first_tag"] or found["slash"] or found["second_tag"]):
        return None
    if found["first_tag"] and found["first_tag"] == found["second_tag"]:
        raise CadslError(f"this has two `{found['first_tag'].upper()}` lists; Life is `B3/S23`")
    lists = [found["first"], found["second"]]
    if found["first_tag"] != "b" and found["second_tag"] != "s":
        lists.reverse()
    k = parse_integer(found["states"] or found["states_before"] or "2")
    around = SUFFIXES[(found["shape"] or found["shape_before"]).upper()]
    births, survivals = ([int(digit) for digit in re.findall("[0-9]", part)] for part in lists)
    if (most := max([0, *births, *survivals])) > around.size:
        raise CadslError(f"a cell cannot have {most} live neighbors out of {around.size}")
    if not re.search("[a-z]", "".join(lists)):
        return make_counting_rule(find_ranges(births), find_ranges(survivals), k, around)
    if around not in _LETTERINGS:
        raise CadslError("letters go with the Moore and hexagonal neighborhoods, not with V")
    lettering = _LETTERINGS[around]
    return make_positional_rule(lettering.build_table(*map(lettering.read, lists)), k, around)


def format_birth_and_survival(births: str, survivals: str, k: int, suffix: str = "") -> str:
    """Golly's spelling of a rule with these two lists."""
    return f"B{births}/S{survivals}{suffix}" if k == 2 else f"{survivals}/{births}/{k}{suffix}"


def read_map(text: str, is_quicklife: bool = True) -> ImportedRule | None:
    """The rule of `MAP` and a table in base64, or None. A number of states may follow a slash.

    Cells come in reading order, but for Golly's QuickLife, which has hexagons upside down and
    takes the rules that have no slash.
    """
    found = _MAP.fullmatch(text)
    if not found:
        return None
    for length, around in _MAP_LENGTHS.items():
        parts = re.fullmatch(rf"([^=]{{{length}}})(?:==)?(?:/([0-9]+))?", found["bits"])
        if parts:
            bits = np.unpackbits(np.frombuffer(base64.b64decode(parts[1] + "=="), np.uint8))
            lives = bits.reshape((2,) * (around.size + 1))
            if is_quicklife and not parts[2] and around == SUFFIXES["H"]:
                lives = lives.transpose(_QUICKLIFE_HEX)
            return make_positional_rule(lives, parse_integer(parts[2] or "2"), around)
    if not text.startswith("MAP"):
        return None
    raise CadslError(f"a MAP rule has 86, 22 or 6 base64 characters, not {len(found['bits'])}")


def format_map(lives: Iterable[int], k: int) -> str:
    """The MAP string of a table's entries."""
    bits = base64.b64encode(np.packbits(list(lives)).tobytes()).decode().rstrip("=")
    return f"MAP{bits}" if k == 2 else f"MAP{bits}/{k}"


def read_drawing_rule(text: str) -> ImportedRule | None:
    """Golly's `W30`: live cells stay, and each row draws the elementary rule's next row below."""
    found = re.fullmatch(r"[Ww]([0-9]+)", text)
    if not found:
        return None
    code = parse_integer(found[1])
    if code > 254 or code % 2:
        raise CadslError(
            f"Golly's W rules are even and below 255; the 1-D rule itself is `wolfram {code}`"
        )
    north_west, north, north_east, _, centre, *_ = np.indices((2,) * 9)
    lives = centre | code >> (4 * north_west + 2 * north + north_east) & 1
    return make_positional_rule(lives, 2, MOORE)

"""Wolfram's codes: a rule's outcomes as the digits of one number."""

import re
from collections.abc import Sequence
from dataclasses import replace

from cadsl.formats.rules.imported import ImportedRule, check_state_count
from cadsl.formats.text import parse_integer, quote
from cadsl.model import limits
from cadsl.model.errors import CadslError, suggest_spelling
from cadsl.model.expr import SELF, Expr, Sum, apply, lookup
from cadsl.model.neighborhood import CENTRE, Neighborhood, Shape
from cadsl.model.rule import Clause, Rule
from cadsl.model.states import States

FAMILIES = ("wolfram", "totalistic", "outer_totalistic")
SHAPES: dict[str, Shape] = {"moore": "box", "von_neumann": "diamond", "hex": "hex"}
_NUMERIC_OPTIONS = ("radius", "states")


def read_code(
    text: str, states: int | None, dims: int | None, neighborhood: Neighborhood | None
) -> ImportedRule | None:
    """The rule of a text such as `totalistic 777 states 3`, or None if it names no family.

    The other arguments fill in what the text leaves open.
    """
    family, *words = re.split(r"\s+", text.lower())
    family = family.replace("-", "_")
    if family not in FAMILIES:
        return None
    if not words:
        raise CadslError(f"`{family}` needs a code, as in `{family} 30`")
    code = parse_integer(words[0])
    numbers, shape = _parse_options(words[1:])
    k = check_state_count(numbers.get("states", states or 2))

    usual_dims = 2 if shape or family == "outer_totalistic" else 1
    if family == "wolfram" and not (shape or neighborhood):
        dims = 1
    dims = dims or (neighborhood and _infer_dims(neighborhood)) or usual_dims
    around = _parse_neighborhood(shape, numbers.get("radius"), dims, neighborhood)
    index, cases = _build_index(family, k, around)
    outcome = lookup(_split_digits(code, k, cases, family), index)

    notation = None
    if dims == usual_dims and around.shape == SHAPES[shape or "moore"]:
        stated = {"radius": around.radius, "states": k}
        usual = {"radius": 1, "states": 2}
        shown = [f"{key} {n}" for key, n in stated.items() if key in numbers or n != usual[key]]
        notation = " ".join(filter(None, [family, str(code), shape, *shown]))
        notation = f'"{notation}"' if shape else notation
    rule = Rule("rule", (Clause(None, outcome),), notation)
    return ImportedRule(rule, States.numbered(k), dims, around)


def compute_code(outcomes: Sequence[int], k: int) -> int:
    """The code whose digits in base k, lowest first, are the outcomes."""
    code = 0
    for outcome in reversed(outcomes):
        code = code * k + outcome
    return code


def _parse_options(words: list[str]) -> tuple[dict[str, int], str | None]:
    numbers, shape = {}, None
    remaining = iter(words)
    for word in remaining:
        if word in SHAPES:
            shape = word
        elif word in _NUMERIC_OPTIONS:
            numbers[word] = parse_integer(next(remaining, "nothing"))
        else:
            hint = suggest_spelling(word, [*_NUMERIC_OPTIONS, *SHAPES])
            raise CadslError(
                f"after a code come `radius R`, `states K` or a neighborhood's name, "
                f"not {quote(word)}{hint}"
            )
    return numbers, shape


def _infer_dims(neighborhood: Neighborhood) -> int:
    return neighborhood.dims or max(a + 1 for a in range(3) if neighborhood.reach[a] or a == 0)


def _parse_neighborhood(
    shape: str | None, radius: int | None, dims: int, declared: Neighborhood | None
) -> Neighborhood:
    if radius is not None and radius < 1:
        raise CadslError("a code's radius is at least 1")
    if shape == "hex" and dims != 2:
        raise CadslError(f"`hex` is 2-D, but the grid is {dims}-D")
    if shape or declared is None or (radius and declared.shape == "cells"):
        return Neighborhood(SHAPES[shape or "moore"], dims, radius or 1)
    return replace(declared, radius=radius) if radius else declared


def _build_index(family: str, k: int, around: Neighborhood) -> tuple[Expr, int]:
    """The expression that picks a digit of the code, and how many digits there are to pick."""
    if family == "wolfram":
        cells = list(
            around.weights if around.shape == "cells" else _set_centre(around, True).weights
        )
        limits.DIAGRAM_ENTRIES.check(k ** min(len(cells), 200))
        weights = {place: k**i for i, place in enumerate(reversed(cells))}
        return Sum(Neighborhood.of(weights)), k ** len(cells)
    summed = _set_centre(around, family == "totalistic")
    negative, positive = summed.weight_range
    if negative:
        raise CadslError(f"a {family} code needs a neighborhood with no negative weights")
    sums = positive * (k - 1) + 1
    if family == "totalistic":
        return Sum(summed), sums
    return apply("+", apply("*", k, Sum(summed)), SELF), k * sums


def _set_centre(around: Neighborhood, centre: bool) -> Neighborhood:
    """The neighborhood with its centre or without."""
    if around.shape != "cells":
        return replace(around, centre=centre)
    return Neighborhood.of({**around.weights, CENTRE: centre * around.weights.get(CENTRE, 1)})


def _split_digits(code: int, k: int, cases: int, family: str) -> list[int]:
    limits.DIAGRAM_ENTRIES.check(cases)
    digits = [0] * cases
    rest = code
    for case in range(cases):
        if rest <= 0:
            break
        rest, digits[case] = divmod(rest, k)
    if rest:
        last = str(k**cases - 1) if cases <= 32 and k <= 4 else f"{k}^{cases} - 1"
        raise CadslError(
            f"with {k} states and this neighborhood, {family} codes run from 0 to {last}, "
            f"which leaves out {quote(str(code))}; give the `radius R` or `states K` that you mean"
        )
    return digits

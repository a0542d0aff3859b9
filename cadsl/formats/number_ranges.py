"""The values that a sweep gives a param, written as in `1,2,5..7` or `1.5..3:0.1`."""

import re
from collections.abc import Iterable
from decimal import Decimal
from itertools import islice
from numbers import Integral, Real
from typing import Any

from cadsl.formats.text import quote
from cadsl.model import limits
from cadsl.model.errors import CadslError

_NUMBER = r"[-+]?(?:\d{1,99}(?:\.\d{1,99})?|\.\d{1,99})(?:[eE][-+]?\d{1,2})?"
_RANGE = re.compile(rf"({_NUMBER})(?:\s*\.\.\s*({_NUMBER})(?:\s*:\s*({_NUMBER}))?)?")


def parse_param_values(name: str, given: Any) -> list[int | float]:
    """The values of a param: a number, several, or a text such as `1.5..3:0.1` or `1,2,5..7`."""
    if isinstance(given, str):
        values = list_numbers(given, f"--set {name}")
    else:
        values = limit_items(given if isinstance(given, Iterable) else [given])
        if not all(isinstance(value, Real) for value in values):
            raise CadslError(f"the values of `{name}` must be numbers")
    return [int(value) if isinstance(value, Integral) else float(value) for value in values]


def list_numbers(text: str, what: str) -> list[int | float]:
    """Ranges are stepped in decimal, so that each value is the one that its digits would give."""
    values: list[int | float] = []
    for item in text.split(","):
        if not (found := _RANGE.fullmatch(item.strip())):
            raise CadslError(f"{what}: cannot read {quote(item)}; write 2, 1..5 or 1.5..3:0.1")
        first, last, step = map(Decimal, (found[1], found[2] or found[1], found[3] or 1))
        if not step or (last - first) * step < 0:
            raise CadslError(f"{what}: {quote(item)} never reaches its end")
        limits.SWEEP_SETTINGS.check(len(values) + int((last - first) / step) + 1)
        places = range(int((last - first) / step) + 1)
        if all(re.fullmatch(r"[-+]?\d+", part) for part in found.groups() if part):
            values += [int(first) + i * int(step) for i in places]
        else:
            values += [float(first + i * step) for i in places]
    return values


def limit_items(items: Iterable[Any]) -> list[Any]:
    """The items, unless they are more than a sweep can take."""
    listed = list(islice(items, limits.SWEEP_SETTINGS.most + 1))
    limits.SWEEP_SETTINGS.check(len(listed))
    return listed

"""Sets of rules for a sweep: ranges of codes, lists, files, and random draws from a family."""

import random
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from math import log10
from numbers import Integral
from pathlib import Path
from typing import Any

from cadsl.formats.number_ranges import limit_items, list_numbers
from cadsl.formats.rules.strings.isotropic import HENSEL
from cadsl.formats.rules.wolfram_codes import FAMILIES
from cadsl.formats.text import quote, read_text
from cadsl.model import limits
from cadsl.model.errors import CadslError, Location, suggest_or_list

CodeSize = Callable[[str], tuple[int, int]]
"""For a code such as `totalistic 0 states 3`, its base and how many digits it can have."""

_CODES = re.compile(
    rf"(?:({'|'.join(FAMILIES)})\s+)?(\d(?:[\d.:,\s]*\d)?)(\s+[a-z][a-z_\d\s]*)?", re.IGNORECASE
)
_RANDOM = re.compile(r"random\s+(\d{1,20})\s+([\w-]+)(.*)", re.IGNORECASE)
_ALL = re.compile(r"all\s+([\w-]+)(.*)", re.IGNORECASE)
_RULE_WITH_COMMAS = re.compile(r"R\d+,.*", re.IGNORECASE)
_LISTED_RULE = re.compile(r"[^,:]+(?::[^,]*(?:,[\d+*-]+(?=\s*(?:,|$)))?)?")
"""A rule between commas. Its topology, such as `:T30,20`, may hold one."""
_COUNTS = [(count, "") for count in range(9)]
_ARRANGEMENTS = [(count, letter) for count in range(9) for letter in HENSEL.list_letters(count)]


def read_rule_set(given: Any, seed: int, code_size: CodeSize) -> list[str | int]:
    """The rules in a set, or in several. A number stands for that Wolfram code."""
    sets = [given] if isinstance(given, str | Path | Integral) else limit_items(given)
    return limit_items(
        rule for item in sets for rule in _list_rules(str(item).strip(), seed, code_size)
    )


def _list_rules(text: str, seed: int, code_size: CodeSize) -> Iterable[str | int]:
    if text.lower().endswith(".txt"):
        lines = (line.strip() for line in read_text(Path(text)).splitlines())
        rules = [line for line in lines if line and not line.startswith("#")]
        if not rules:
            raise CadslError("this lists no rule", Location(text))
        return [int(rule) if re.fullmatch(r"[0-9]{1,99}", rule) else rule for rule in rules]
    if text.lower().startswith("random "):
        if not (wish := _RANDOM.fullmatch(text)):
            raise CadslError(f"cannot read {quote(text)}; write it as `random 100 life-like`")
        return _draw_rules(
            int(wish[1]), *_describe_family(wish[2].lower(), wish[3], code_size), seed
        )
    if whole := _ALL.fullmatch(text):
        size, spell = _describe_family(whole[1].lower(), whole[2], code_size)
        limits.SWEEP_SETTINGS.check(size)
        return map(spell, range(size))
    if (codes := _CODES.fullmatch(text)) and (".." in text or "," in text or not codes[1]):
        family, options = codes[1], (codes[3] or "").strip()
        numbers = list_numbers(codes[2], "--rules")
        if not (family or options):
            return [n if isinstance(n, int) else str(n) for n in numbers]
        return [f"{family or 'wolfram'} {n} {options}".strip() for n in numbers]
    parts = [part.strip() for part in _LISTED_RULE.findall(text)]
    if len(parts) <= 1 or _RULE_WITH_COMMAS.fullmatch(text):
        return [text]
    return [rule for part in parts if part for rule in _list_rules(part, seed, code_size)]


def _draw_rules(
    count: int, size: int, spell: Callable[[int], str | int], seed: int
) -> list[str | int]:
    """Distinct rules, all as likely. Asking for more keeps the first ones."""
    limits.SWEEP_SETTINGS.check(count)
    if count > size:
        raise CadslError(f"this family has only {size:,} rules")
    rng, codes = random.Random(seed), dict[int, None]()
    while len(codes) < count:
        codes[rng.randrange(size)] = None
    return [spell(code) for code in codes]


def _describe_family(
    name: str, options: str, code_size: CodeSize
) -> tuple[int, Callable[[int], str | int]]:
    """How many rules a family has, and the rule with each number."""
    options = " ".join(["", *options.split()])
    if name in FAMILIES:
        base, digits = code_size(f"{name} 0{options}")
        limits.LITERAL_DIGITS.check(digits * log10(base))
        return base**digits, lambda code: f"{name} {code}{options}"
    states = re.fullmatch(r"(?: states (\d+))?" if name == "generations" else "()", options)
    named: dict[str, tuple[int, Callable[[int], str | int]]] = {
        "elementary": (256, lambda code: code),
        "life-like": _enumerate_life_like(_COUNTS, ""),
        "generations": _enumerate_life_like(_COUNTS, f"/{(states and states[1]) or 3}"),
        "isotropic": _enumerate_life_like(_ARRANGEMENTS, ""),
    }
    if name not in named:
        hint = suggest_or_list(name, [*named, *FAMILIES], "families")
        raise CadslError(f"no family of rules {quote(name)}{hint}")
    if not states:
        raise CadslError(f"`{name}` rules do not take {quote(options.strip())}")
    return named[name]


def _enumerate_life_like(
    cases: list[tuple[int, str]], suffix: str
) -> tuple[int, Callable[[int], str]]:
    """Rules with a bit for each case of survival and birth, but for birth from nothing."""

    @lru_cache(maxsize=1024)
    def format_cases(bits: int) -> str:
        chosen = [case for i, case in enumerate(cases) if bits >> i & 1]
        if cases is _COUNTS:
            return "".join(str(count) for count, _ in chosen)
        return HENSEL.format(frozenset(chosen))

    def spell(code: int) -> str:
        births, survivals = divmod(code, 1 << len(cases))
        return f"B{format_cases(births << 1)}/S{format_cases(survivals)}{suffix}"

    return 1 << (2 * len(cases) - 1), spell

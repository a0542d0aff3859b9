"""Telling the notations of rule strings apart."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from cadsl.formats.rules.imported import ImportedRule
from cadsl.formats.rules.strings.annotated import FAMILIES, annotate_rule
from cadsl.formats.rules.strings.larger_than_life import read_larger_than_life
from cadsl.formats.rules.strings.lifelike import (
    read_birth_and_survival,
    read_drawing_rule,
    read_map,
)

GOLLY_DEFAULT = "B3/S23"
"""The rule of a pattern file that names none, or that says `Life`."""

_ANNOTATED = re.compile(rf"(.+)({'|'.join(FAMILIES)})", re.IGNORECASE)


def read_rule_string(name: str) -> ImportedRule | None:
    """The rule of a string without its topology, or None if it is in no notation."""
    text = GOLLY_DEFAULT if name.lower() == "life" else "".join(name.split())
    imported = _read_annotated(text) or _read_first(
        text, (read_larger_than_life, read_birth_and_survival, read_drawing_rule, read_map)
    )
    if imported is None:
        return None
    if imported.odd_rule:
        return replace(imported, rule=replace(imported.rule, golly_name=text))
    return replace(imported, rule=replace(imported.rule, notation=f'"{text}"'))


def _read_annotated(text: str) -> ImportedRule | None:
    found = _ANNOTATED.fullmatch(text)
    if not found:
        return None
    named = re.sub(r"(?i)^life(?=[hv]?$)", GOLLY_DEFAULT, found[1])
    base = _read_first(named, (read_birth_and_survival, _read_map_in_reading_order))
    return base and annotate_rule(base, found[2].lower())


def _read_map_in_reading_order(text: str) -> ImportedRule | None:
    return read_map(text, is_quicklife=False)


def _read_first(
    text: str, readers: Sequence[Callable[[str], ImportedRule | None]]
) -> ImportedRule | None:
    return next(filter(None, (read(text) for read in readers)), None)

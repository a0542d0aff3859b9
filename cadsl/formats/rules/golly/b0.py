"""How Golly's patterns mean a B0 rule, under which cells are born with no live neighbor.

Golly keeps the background dead by swapping live and dead cells: in every generation if the
background would stay alive, and in the odd ones if it would flash.
"""

import re
from dataclasses import replace
from typing import Literal

from cadsl.formats.rules.imported import ImportedRule
from cadsl.formats.rules.probe import Probe
from cadsl.formats.text import quote
from cadsl.model.core.relabel import relabel
from cadsl.model.errors import CadslError
from cadsl.model.grid import Grid
from cadsl.model.rule import Rule
from cadsl.model.states import States

LITERAL = "literal-"
"""Before a pattern's rule string: take it as `--rule` would. Golly refuses such a name."""

Background = Literal["dead", "alive", "flashing"]

_UNSOUND = re.compile(r"[0-9]+,|R.*,(?:M1|N[WG])", re.IGNORECASE)
"""The rules that count the centre or have weights, whose cells Golly swaps wrongly."""


def find_background(rule: Rule, states: States, dims: int) -> Background:
    """What an empty grid becomes. With more than two states, Golly swaps nothing."""
    if len(states) != 2:
        return "dead"
    probe = Probe.of(rule, states, dims)
    if not probe.evaluate_uniform(0):
        return "dead"
    return "alive" if probe.evaluate_uniform(1) else "flashing"


def find_disagreement(name: str, background: Background, grid: Grid | None) -> str | None:
    """Why Golly's run of a rule string is not the rule's own, even with its cells swapped."""
    if background != "dead" and _UNSOUND.match(name):
        return "Golly does not emulate B0 faithfully where the centre or weights count"
    if background == "flashing" and grid and any(edge.kind == "fixed" for edge in grid.edges):
        return "under a B0 rule, Golly lets the edges of a bounded plane flash, which cadsl lacks"
    return None


def emulate_b0(imported: ImportedRule, name: str, generation: int) -> ImportedRule:
    """The rule that a pattern's cells follow as they are drawn, given the string that it names."""
    background = find_background(imported.rule, imported.states, imported.dims)
    if cause := find_disagreement(name, background, imported.grid):
        raise CadslError(f"{cause}; for the rule as it is written, say {quote(LITERAL + name)}")
    if background == "alive":
        return _swap_states(imported, name)
    if background == "flashing" and generation % 2:
        return _swap_states(imported, None)
    return imported


def _swap_states(imported: ImportedRule, golly_name: str | None) -> ImportedRule:
    def swap(rule: Rule) -> Rule:
        return replace(relabel(rule, States((1, 0))), notation=None, golly_name=golly_name)

    odd_rule = imported.odd_rule and swap(imported.odd_rule)
    return replace(imported, rule=swap(imported.rule), odd_rule=odd_rule)

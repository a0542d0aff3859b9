"""Automata as Golly takes them: a `.rule` file, and the rule string of an RLE header."""

import re
from dataclasses import replace
from typing import NamedTuple

from cadsl.formats.rules.golly.b0 import LITERAL, find_background, find_disagreement
from cadsl.formats.rules.golly.table import TREE_ORDERS
from cadsl.formats.rules.naming import find_golly_name
from cadsl.formats.rules.reader import read_pattern_rule
from cadsl.formats.rules.strings.reader import read_rule_string
from cadsl.formats.rules.topology import format_topology_suffix, parse_sides, split_suffix
from cadsl.formats.rules.wolfram_codes import FAMILIES
from cadsl.formats.text import quote
from cadsl.model.automaton import Automaton
from cadsl.model.core.decision import decide_by_cell
from cadsl.model.diagram import Diagram
from cadsl.model.errors import CadslError
from cadsl.model.program import Transition, lower
from cadsl.model.verify import is_same_rule

_TAKEN = re.compile(
    rf"[bsw_]*[0-9].*|jvn29|nobili32|hutton32|{LITERAL}.*|{'|'.join(FAMILIES)}|", re.IGNORECASE
)
"""Names besides cadsl's rule strings that Golly or cadsl would not look up as a file."""


def format_rule_file(automaton: Automaton, name: str) -> str:
    """The text of `name`.rule. Golly's states are the automaton's, numbered in order from 0."""
    if not re.fullmatch(r"[A-Za-z0-9_+-]+", name):
        raise CadslError(f"Golly's rule names have letters, digits, - and _, unlike {quote(name)}")
    if lacking := _find_what_golly_lacks(automaton):
        raise CadslError(f"Golly's rule files cannot hold {lacking}")
    if _is_another_rule(name, automaton):
        raise CadslError(
            f"Golly would take {quote(name)} for a rule string; name the file otherwise"
        )
    step = lower(automaton).stages[0].transitions[0]
    if max(step.reach) > 1:
        string = _find_string(automaton)
        raise CadslError(
            f"Golly's rule files reach 1 cell, and this rule has radius {max(step.reach)}"
            + (f"; Golly runs it as the rule string {string}" if string else "")
        )
    tree = _build_tree(step)
    if tree(*[0] * len(tree.levels)):
        raise CadslError(
            "Golly's rule files cannot hold a B0 rule, in which cells leave the first state with "
            "no neighbor in any other"
        )
    sections = [
        _describe(automaton, name),
        _format_tree_section(tree),
        _format_colors_section(automaton),
    ]
    return "\n".join("\n".join(lines) + "\n" for lines in sections if lines)


class PatternRule(NamedTuple):
    """How a pattern file gives an automaton's rule.

    `header` follows `rule =`, topology included. `definition` is the `@RULE` of a rule that has no
    string. If `is_swapped`, the file must show live cells as dead, and dead ones as alive.
    """

    header: str
    definition: str = ""
    is_swapped: bool = False


def describe_pattern_rule(automaton: Automaton, stem: str) -> PatternRule:
    """The automaton's rule for a pattern file. Golly runs it identically, or else refuses its name.

    A rule that no string describes goes by the `.rule` file that it came from, or else by `stem`,
    the name that its own such file would have. That gets a prefix where Golly would take it for
    some other rule, or cannot hold this one.
    """
    suffix = format_topology_suffix(automaton.grid, automaton.states.values[0])
    if suffix is None:
        raise CadslError(
            "RLE cannot name these edges: Golly has the torus, dead edges and the infinite plane. "
            "Choose one of those with --boundary, or write .npy"
        )
    rule = automaton.first_rule
    for prefix in ("", LITERAL):
        if rule.golly_name and _is_read_from(prefix + rule.golly_name + suffix, automaton):
            return PatternRule(prefix + rule.golly_name + suffix)
    if string := _find_string(automaton):
        return _describe_string(automaton, string, suffix)
    name = re.sub(r"[^A-Za-z0-9_+-]", "_", rule.golly_name or stem)
    name = f"cadsl-{name}" if _is_taken(name) else name
    try:
        return PatternRule(name + suffix, format_rule_file(automaton, name))
    except CadslError:
        return PatternRule(f"cadsl-{name.removeprefix('cadsl-')}{suffix}")


def _is_read_from(header: str, automaton: Automaton) -> bool:
    """Whether a pattern with this rule string gives the very rules of the automaton."""
    try:
        if read_rule_string(split_suffix(header.removeprefix(LITERAL))[0]) is None:
            return False
        again = read_pattern_rule(header).build_automaton(automaton.grid)
    except CadslError:
        return False
    return replace(again, neighborhoods=automaton.neighborhoods) == automaton


def _find_string(automaton: Automaton) -> str | None:
    if _find_what_golly_lacks(automaton):
        return None
    rule = automaton.first_rule
    notation = (rule.notation or "").strip('"')
    if re.search("(?i),N[G@W]", notation):  # The plainest name may have thousands of digits.
        return notation
    found = find_golly_name(rule, automaton.states, automaton.grid.dims) or notation
    return found if read_rule_string(found) else None


def _describe_string(automaton: Automaton, string: str, suffix: str) -> PatternRule:
    grid, rule = automaton.grid, automaton.first_rule
    background = find_background(rule, automaton.states, grid.dims)
    is_torus = all(edge.kind == "periodic" for edge in grid.edges)
    reach = max(lower(automaton).reach)
    # Golly's Larger than Life widens any side that is under twice the radius, even one of 0.
    is_widened = suffix and string.startswith("R") and min(parse_sides(suffix)) < 2 * reach
    if (
        is_widened
        or find_disagreement(string, background, grid)
        or (background == "alive" and not is_torus)
    ):
        return PatternRule(LITERAL + string + suffix)
    return PatternRule(string + suffix, is_swapped=background == "alive")


def _is_another_rule(name: str, automaton: Automaton) -> bool:
    """Whether a file's name is a rule string, which Golly prefers, and not that of this rule."""
    try:
        other = read_rule_string(name) if name.lower() != "life" else None
    except CadslError:
        return False
    states, dims = automaton.states, automaton.grid.dims
    if other is None:
        return False
    if (len(other.states), other.dims) != (len(states), dims):
        return True
    return not is_same_rule(other.fit_to(states, dims), automaton.first_rule, states, dims)


def _is_taken(name: str) -> bool:
    """Whether Golly or cadsl might find a rule of its own under the name."""
    try:
        return bool(_TAKEN.fullmatch(name) or read_rule_string(name))
    except CadslError:
        return True


def _find_what_golly_lacks(automaton: Automaton) -> str | None:
    program = lower(automaton)
    program.require_plain("Golly")
    features = {
        "a 3-D rule": program.dims == 3,
        f"`update {program.scheme}`": program.scheme != "synchronous",
        "an allocation of several rules": program.is_allocated,
        "a step of several phases": len(program.stages) > 1,
        "a stochastic rule": program.is_random,
        "a rule that reads the previous frame": "previous" in program.planes,
        "outside cells": program.states.outside is not None,
        "a rule of one state": len(program.states) < 2,
    }
    return next((feature for feature, is_used in features.items() if is_used), None)


def _build_tree(step: Transition) -> Diagram:
    """The diagram over the von Neumann cells if they are enough, or else over the Moore cells."""
    cells = {place for read in step.reads for place in read.neighborhood.weights}
    order = TREE_ORDERS[4 if cells <= set(TREE_ORDERS[4]) else 8]
    decision = decide_by_cell(step.outcomes, step.states, order)
    return decision.diagram.reduce(decision.leaves[:, 0])


def _describe(automaton: Automaton, name: str) -> list[str]:
    states = automaton.states
    lines = [f"@RULE {name}", "", "Written by cadsl."]
    if states.names or not states.are_indices:
        lines += [f"State {i} is {states.name(value)}." for i, value in enumerate(states.values)]
    if automaton.grid.dims == 1:
        lines.append("The rule is 1-D, so each row is a world of its own.")
    suffix = format_topology_suffix(automaton.grid, states.values[0])
    if suffix is None:
        lines.append("Golly lacks the spec's edges, so runs agree only away from them.")
    elif suffix and all(automaton.grid.size):
        lines.append(f"For the spec's grid, set the rule to {name}{suffix}")
    return lines


def _format_tree_section(tree: Diagram) -> list[str]:
    lines = [
        "@TREE",
        "",
        f"num_states={tree.arities[0]}",
        f"num_neighbors={len(tree.levels) - 1}",
        f"num_nodes={tree.nodes}",
    ]
    first_below = written = 0
    for depth, level in enumerate(reversed(tree.levels), start=1):
        lines += [" ".join(map(str, [depth, *node])) for node in (level + first_below).tolist()]
        first_below, written = written, written + len(level)
    return lines


def _format_colors_section(automaton: Automaton) -> list[str]:
    lines = [
        " ".join(map(str, [state, *bytes.fromhex(color[1:])]))
        for state, color in enumerate(automaton.states.colors)
        if color
    ]
    return ["@COLORS", "", *lines] if lines else []

"""Automata as Golly takes them: a `.rule` file, and the rule string of an RLE header."""

import re

from cadsl.formats.rules.golly.table import TREE_ORDERS
from cadsl.formats.rules.naming import find_golly_name
from cadsl.formats.rules.topology import format_topology_suffix
from cadsl.formats.text import quote
from cadsl.model.automaton import Automaton
from cadsl.model.decision import decide_by_cell
from cadsl.model.diagram import Diagram
from cadsl.model.errors import CadslError
from cadsl.model.program import Transition, lower
from cadsl.model.rule import Rule


def format_rule_file(automaton: Automaton, name: str) -> str:
    """The text of `name`.rule. Golly's states are the automaton's, numbered in order from 0."""
    if not re.fullmatch(r"[A-Za-z0-9_+-]+", name):
        raise CadslError(f"Golly's rule names have letters, digits, - and _, unlike {quote(name)}")
    if lacking := _find_what_golly_lacks(automaton):
        raise CadslError(f"Golly's rule files cannot hold {lacking}")
    step = lower(automaton).stages[0].transitions[0]
    if max(step.reach) > 1:
        string = find_golly_name(_get_first_rule(automaton), automaton.states, automaton.grid.dims)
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


def format_rule_string(automaton: Automaton, stem: str) -> str:
    """What follows `rule =` in an RLE header, topology included.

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
    rule, name = _get_first_rule(automaton), re.sub(r"[^A-Za-z0-9_+-]", "_", stem)
    is_plain = _find_what_golly_lacks(automaton) is None
    if is_plain and (known := find_golly_name(rule, automaton.states, automaton.grid.dims)):
        return known + suffix
    if is_plain and rule.golly_file:
        return rule.golly_file + suffix
    is_own_name = is_plain and not re.fullmatch(r"(?i)life|[bsw]?[0-9].*", name)
    return (name if is_own_name else f"cadsl-{name}") + suffix


def _get_first_rule(automaton: Automaton) -> Rule:
    return automaton.rules[automaton.phases[0] if automaton.phases else 0]


def _find_what_golly_lacks(automaton: Automaton) -> str | None:
    program = lower(automaton)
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
    return decision.diagram.reduced(decision.leaves[:, 0])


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

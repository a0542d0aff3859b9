"""Cells that must stay as they are, such as those of a reserve."""

from dataclasses import replace

import numpy as np

from cadsl.model.arrays import FrozenArray
from cadsl.model.automaton import Automaton
from cadsl.model.core.reduction import make_truth, test_all
from cadsl.model.errors import CadslError
from cadsl.model.expr import Other, apply
from cadsl.model.layer import Layer
from cadsl.model.rule import Clause, Rule

_MASK = "protected cells"
"""The name of the mask's layer, which no spec can use."""


def protect_cells(automaton: Automaton, mask: np.ndarray) -> Automaton:
    """The automaton whose rules pass over the cells that a mask `[t, z, y, x]` marks.

    Their neighbors still see them. No move begins or ends in one.
    """
    if automaton.update.scheme in ("margolus", "second_order"):
        raise CadslError(f"cells cannot be protected under `update {automaton.update.scheme}`")
    if any(rule.is_block for rule in automaton.rules):
        raise CadslError("cells cannot be protected from a rule of blocks")
    layer = Layer(_MASK, (0, 1), is_given=True, values=FrozenArray(mask.view(np.uint8)))
    is_open = apply("==", layer.read, 0)

    def restrict(clause: Clause) -> Clause:
        tests = [is_open, Other(is_open)] if clause.partner else [is_open]
        own = [] if clause.guard is None else [make_truth(clause.guard)]
        return replace(clause, guard=test_all([*tests, *own]))

    rules = tuple(Rule(rule.name, tuple(map(restrict, rule.clauses))) for rule in automaton.rules)
    return replace(automaton, rules=rules, layers=(*automaton.layers, layer))

"""Proving a layered automaton sound: states are states, and whole layers stay in their ranges."""

from collections.abc import Sequence

from cadsl.model import limits
from cadsl.model.automaton import ALLOCATED, Automaton
from cadsl.model.core.evaluate import REAL, ROUNDED, ROUNDINGS, find_bounds
from cadsl.model.core.faults import check_reads_fit, list_bad_chances, list_undefined
from cadsl.model.core.reduction import fold, test_all, test_among, to_core
from cadsl.model.errors import CadslError, blame
from cadsl.model.expr import (
    FALSE,
    TRUE,
    Apply,
    Clusters,
    Const,
    Coordinate,
    Expr,
    Read,
    Total,
    contains,
    walk,
)
from cadsl.model.layer import Layer
from cadsl.model.layered.cases import Case, list_cases
from cadsl.model.layered.passes import STATE
from cadsl.model.layered.planes import Builder
from cadsl.model.layered.proving import is_impossible, list_possible_rows
from cadsl.model.layered.unfolding import check_unbound, unfold
from cadsl.model.neighborhood import CENTRE
from cadsl.model.rule import Clause, Rule


def verify_layered(automaton: Automaton) -> None:
    """Raise a `CadslError`, placed at the clause or the layer, unless the automaton can run."""
    if automaton.grid.is_infinite:
        raise CadslError(
            f"an infinite grid cannot hold {automaton.layered_feature}; give it a size"
        )
    for stage, manner in enumerate(automaton.manners):
        phase = automaton.phases[stage]
        rules = automaton.rules if phase == ALLOCATED else [automaton.rules[phase]]
        if manner == "at random" and any(rule.is_block for rule in rules):
            raise CadslError("`at random` picks a cell, so it does not suit a rule of blocks")
    for number, layer in enumerate(automaton.layers):
        if layer.initial is not None:
            with blame(layer.location):
                _check_start_order(layer.initial, automaton.layers[number + 1 :])
                builder = Builder(automaton)
                start = {CENTRE: {layer.name: check_unbound(unfold(layer.initial, builder))}}
                _verify_case(Case(TRUE, ((TRUE, start),)), TRUE, builder)
                _verify_defined(TRUE, builder.stored, TRUE, builder)
    for rule in automaton.rules:
        _verify_rule(rule, automaton, Builder(automaton))


def _check_start_order(initial: Expr, later: Sequence[Layer]) -> None:
    read = {node.plane for node in walk([initial]) if isinstance(node, Read)}
    for layer in later:
        if layer.initial is not None and layer.name in read:
            raise CadslError(f"this layer's start reads `{layer.name}`, so declare that one first")


def _verify_rule(rule: Rule, automaton: Automaton, builder: Builder) -> None:
    unmatched: Expr = TRUE
    for clause in rule.clauses:
        with blame(clause.location):
            _check_form(clause, automaton)
            known = len(builder.stored)
            cases = list_cases(clause, builder, rule.is_block)
            _verify_defined(TRUE, builder.stored[known:], TRUE, builder)
            for case in cases:
                _verify_case(case, unmatched, builder)
        unmatched = test_all([unmatched, *(fold("not", builder.to_core(c.guard)) for c in cases)])


def _check_form(clause: Clause, automaton: Automaton) -> None:
    variables = {layer.name for layer in automaton.variable_layers}
    for assignment in clause.assignments:
        if assignment.layer not in variables:
            raise CadslError(f"the layer `{assignment.layer}` is given, so no rule may change it")
        if clause.is_block or (assignment.to_other and clause.partner is None):
            raise CadslError("a clause assigns to its own cell and, in a move, to `other`")
    if clause.partner is not None:
        limits.MOVE_NEIGHBORS.check(clause.partner.neighborhood.size)
        weights = clause.partner.neighborhood.weights
        if CENTRE in weights or not all(isinstance(w, int) and w > 0 for w in weights.values()):
            raise CadslError(
                "a move's neighbors leave out the cell, and have whole weights above 0"
            )
        if automaton.update.scheme == "second_order":
            raise CadslError("moves do not go with `update second_order`")
    for node in walk(clause.expressions()):
        if isinstance(node, Clusters):
            raise CadslError(f"`{node.op}` is for measures, not for rules")


def _verify_case(case: Case, unmatched: Expr, builder: Builder) -> None:
    states = builder.states
    chances = [chance for chance, _ in case.options]
    values = [item for _, change in case.options for new in change.values() for item in new.items()]
    guard, *parts = to_core([case.guard, *chances, *(v for _, v in values)], states, builder.dims)
    _verify_defined(guard, parts, unmatched, builder)
    reached = test_all([unmatched, builder.to_core(case.guard)])
    _verify_chances(parts[: len(chances)], reached, builder)
    for plane, value in dict.fromkeys(values):
        _verify_value(plane, builder.to_core(value), reached, builder)


def _verify_defined(guard: Expr, parts: Sequence[Expr], unmatched: Expr, builder: Builder) -> None:
    check_reads_fit([guard, *parts], builder.dims)
    for message, fault in list_undefined(guard, parts, whole_only=True):
        if fault is not FALSE and not is_impossible(test_all([unmatched, fault]), builder.states):
            raise CadslError(message)


def _verify_chances(chances: Sequence[Expr], reached: Expr, builder: Builder) -> None:
    """Probabilities that read only states are proved sound. Others are cut off as a run goes."""
    if all(isinstance(node, Const | Total) or node.children for node in walk(chances)):
        for message, fault in list_bad_chances(chances):
            if fault is not FALSE and not is_impossible(test_all([reached, fault]), builder.states):
                raise CadslError(message)


def _verify_value(plane: str, value: Expr, reached: Expr, builder: Builder) -> None:
    states, allowed = builder.states, builder.buffers[plane].bounds
    if allowed is None:
        return
    low, high = bounds = find_bounds([value])[value]
    subject = "the outcome" if plane == STATE else f"`{plane}`"
    if bounds == REAL:
        raise CadslError(f"{subject} is a whole number, and this is real; use `floor` or `round`")
    if plane == STATE:
        faults = {
            high if low in states.values else low: fold("not", test_among(value, states.values))
        }
        limit = f"no state; the states are {states.describe()}"
        if len(states) == 1:
            limit = "no state; declare `states`, or assign a layer with `LAYER = VALUE`"
    else:
        _verify_roundings(plane, value, reached, builder)
        faults = {high: fold(">", value, allowed[1]), low: fold("<", value, allowed[0])}
        limit = f"outside {allowed[0]}..{allowed[1]}; bound it with `when`, `min`, `clamp` or `%`"
    if contains([value], Coordinate):
        limit += " (a proof holds for a grid of any size, and for any step)"
    for extreme, fault in faults.items():
        if not is_impossible(test_all([reached, fault]), states):
            rows = list_possible_rows([test_all([reached, fault]), value], states)
            shown = extreme if rows is None else rows[rows[:, 0].argmax(), 1]
            raise CadslError(f"{subject} can be {shown}, which is {limit}")


def _verify_roundings(plane: str, value: Expr, reached: Expr, builder: Builder) -> None:
    """Rounding stops at `ROUNDED`, so a layer that goes higher must not count on it."""
    if (builder.buffers[plane].bounds or REAL)[1] <= ROUNDED:
        return
    for node in walk([value]):
        if isinstance(node, Apply) and node.op in ROUNDINGS:
            fault = test_all([reached, fold(">", node.args[0], ROUNDED + 1)])
            if not is_impossible(fault, builder.states):
                raise CadslError(
                    f"`{node.op}` gives at most {ROUNDED}, and `{plane}` may need more; "
                    "use `//` on whole numbers, or bound the real one with `min`"
                )
